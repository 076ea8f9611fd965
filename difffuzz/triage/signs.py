"""Signs of a common cause in what entries already record. Reading them runs no library."""

import math
import re
from collections.abc import Hashable, Iterator
from dataclasses import replace

from difffuzz.judge.traits import OF_VALUES, OPTION, WRT
from difffuzz.model.dtypes import float_format, is_inexact
from difffuzz.model.finding import Entry
from difffuzz.model.sparse import LAYOUTS
from difffuzz.model.verdict import USER, Key
from difffuzz.ops.selection import is_known
from difffuzz.triage.facts import MODERATE
from difffuzz.triage.kin import (
    Sign,
    is_elementary,
    is_far_out,
    is_large,
    kin_of,
    stem,
)
from difffuzz.triage.probe import inputs_of, is_at_zero, is_elementwise
from difffuzz.triage.signs_of_numbers import OF_NUMBERS

_SOURCE_LINE = re.compile(r'"[\w.]+":\d+')
MIN_BLOCK = 8  # of a kernel


def sign_of_cause(key: Key, got: str) -> Hashable:
    """Entries have one cause if they fail on one line of source, whatever their ops. So do two
    APIs of one op that fail alike on the same class of input, as one calls the other."""
    if key.symptom == "internal assertion" and (line := _SOURCE_LINE.search(got)):
        return key.library, line[0]
    return key if key.library == USER else replace(key, api="")


def signs(entry: Entry) -> Iterator[Sign]:
    key = entry.key
    is_line = not isinstance(mark := sign_of_cause(key, entry.mismatch.got), Key)
    yield Sign(mark, "the same line of source" if is_line else "the same failure in another API")
    if key.library == USER and (longest := entry.case.longest_side) > MIN_BLOCK:
        mark = key.api, key.order, key.library_has_it, longest
        yield Sign(mark, f"both need an axis of {longest}")
    if entry.case.program or key.library == USER or not is_known(key):
        return
    for read in (*_OF_ANY, *(OF_NUMBERS if key.is_numeric else ())):
        yield from (Sign((kin_of(entry), mark), evidence) for mark, evidence in read(entry))


def _far_input(entry: Entry) -> Iterator[Sign]:
    """The shrinker leaves round numbers, so two faults that stop at one stop for one reason."""
    point, key = inputs_of(entry), entry.key
    if not (point and is_far_out(entry)):
        return
    mark: Hashable = repr(point), entry.case.dtype, key.order, key.symptom
    yield Sign(mark, "both shrank to the same far-out input")
    if key.traits & {"inf", "nan"}:
        return
    symptom = "overflow" if key.symptom in ("inf", "nan") else key.is_numeric
    mark = key.op, key.order, key.check, symptom, _region(entry)
    yield Sign(mark, "one op fails alike at two far-out inputs")
    if not is_elementwise(entry):
        return
    if key.is_numeric and (key.order or is_elementary(entry)):
        mark = key.op, key.order, "complex" in key.traits, len(point) == 1 and is_large(entry)
        yield Sign(mark, "one short formula fails at two far-out inputs")
    for word in (x for x in key.op.split("_") if len(x) > 2):
        mark = "pow" if word == "power" else word, key.order, symptom, _region(entry)
        yield Sign(mark, "like functions fail alike at far-out inputs")


def _region(entry: Entry) -> Hashable:
    """A special function has other code for each."""
    is_far_below_0 = any(x.real < -MODERATE and not x.imag for x in inputs_of(entry) or ())
    return "complex" in entry.key.traits, is_large(entry), is_far_below_0


def _odd_input(entry: Entry) -> Iterator[Sign]:
    """The shrinker rounds what it can, so a number with three digits left is one that matters."""
    limits = float_format(entry.case.dtype if is_inexact(entry.case.dtype) else "float64")
    for number in (x.real for x in inputs_of(entry) or () if math.isfinite(x.real)):
        is_round = float(f"{number:.2g}") == float(f"{number:.6g}")
        if not is_round and abs(number) < limits.largest / 2 and abs(number) > limits.tiny * 0.9:
            yield Sign(number, "both need the same particular number")


def _at_zero(entry: Entry) -> Iterator[Sign]:
    """A branch for zero that gives the right value has the wrong slopes, of every order."""
    key = entry.key
    if key.check == "gradient" and is_at_zero(entry) and not is_far_out(entry):
        mark = stem(key.op), tuple(x == 0 for x in inputs_of(entry) or ())
        yield Sign(mark, "both are derivatives at zero, of like functions")


def _hang(entry: Entry) -> Iterator[Sign]:
    if (key := entry.key).is_hang:
        mark = stem(key.op), key.traits - {"long", "negative"}
        yield Sign(mark, "like functions give no answer on one class of input")


def _flaw(entry: Entry) -> Iterator[Sign]:
    key = entry.key
    if key.check in ("dtype", "mutation", "structure") and (needs := _structure(key)):
        mark = key.check, key.symptom, needs, key.check == "dtype" and entry.mismatch.got
        yield Sign(mark, "the same flaw, on the same kind of operand")


def _structure(key: Key) -> frozenset[str]:
    others = (x for x in key.traits if not x.startswith((OPTION, WRT)))
    return frozenset(others).difference(OF_VALUES, ["several-sparse"])


def _caveat(entry: Entry) -> Iterator[Sign]:
    if caveat := entry.mismatch.caveat:
        for word in (stem(entry.key.op), *(x for x in entry.key.op.split("_") if len(x) > 5)):
            yield Sign(
                (caveat.name, word, is_large(entry)),
                "like functions, of which the docs give one warning",
            )


def _unwritten_out(entry: Entry) -> Iterator[Sign]:
    if entry.key.traits - {"complex"} == {"out"}:
        yield Sign(("out", entry.key.symptom), "like functions mistreat `out` in one way")


def _in_any_layout(entry: Entry) -> Iterator[Sign]:
    key = entry.key
    needs = key.traits - {*LAYOUTS, "several-sparse", "nothing-stored"}
    if needs != key.traits and len(needs) > 1:
        yield Sign(
            (needs, key.check, key.order, key.symptom),
            "sparse ops fail alike on the same kind of operand",
        )


_OF_ANY = (_far_input, _odd_input, _at_zero, _hang, _flaw, _caveat, _unwritten_out, _in_any_layout)
