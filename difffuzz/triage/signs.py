"""Signs of a common cause in what entries already record. Reading them runs no library."""

import math
import re
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

from difffuzz.judge.caveats import finite_sizes, got_and_want
from difffuzz.judge.traits import OF_VALUES, OPTION, WRT
from difffuzz.model.dtypes import float_format, is_inexact
from difffuzz.model.finding import Entry
from difffuzz.model.verdict import USER, Key
from difffuzz.ops.selection import is_known
from difffuzz.registry import REGISTRY
from difffuzz.triage.priority import MODERATE, PLAIN
from difffuzz.triage.probe import inputs_of, is_on_a_cut, size

_SOURCE_LINE = re.compile(r'"[\w.]+":\d+')
_NUMBER = re.compile(r"\d[\d.]*(?:e[+-]\d+)?")
MECHANISM = "both fail"  # how evidence starts that says why
MIN_BLOCK = 8  # of a kernel
_ELEMENTARY = ("unary", "binary")
_SATURATING = ("unary", "activation")


class Sign(NamedTuple):
    mark: Hashable  # entries of one library that share it have one cause
    evidence: str


def sign_of_cause(key: Key, got: str) -> Hashable:
    """Entries have one cause if they fail on one line of source, whatever their ops. So do two
    APIs of one op that fail alike on the same class of input, as one calls the other."""
    if key.symptom == "internal assertion" and (line := _SOURCE_LINE.search(got)):
        return key.library, line[0]
    return key if key.library == USER else replace(key, api="")


def kin_of(entry: Entry) -> tuple[str, str, str]:
    """Only entries that have the same are ever joined across ops."""
    family = op.family if (op := REGISTRY.ops.get(entry.key.op)) else entry.key.op
    return entry.key.library, entry.key.variant, "unary" if family in _ELEMENTARY else family


def signs(entry: Entry) -> Iterator[Sign]:
    key = entry.key
    is_line = not isinstance(mark := sign_of_cause(key, entry.mismatch.got), Key)
    yield Sign(mark, "the same line of source" if is_line else "the same failure in another API")
    if key.library == USER and (longest := entry.case.longest_side) > MIN_BLOCK:
        mark = key.api, key.order, key.library_has_it, longest
        yield Sign(mark, f"both need an axis of {longest}")
    if entry.case.program or key.library == USER or not is_known(key):
        return
    for read in (*_OF_ANY, *(_OF_NUMBERS if key.is_numeric else ())):
        yield from (Sign((kin_of(entry), mark), evidence) for mark, evidence in read(entry))


def _flaw(entry: Entry) -> Iterator[Sign]:
    key = entry.key
    if key.check in ("dtype", "mutation", "structure") and (needs := _structure(key)):
        mark = key.check, key.symptom, needs, key.check == "dtype" and entry.mismatch.got
        yield Sign(mark, "the same flaw, on the same kind of operand")


def _far_input(entry: Entry) -> Iterator[Sign]:
    """The shrinker leaves round numbers, so two faults that stop at one stop for one reason."""
    point, key = inputs_of(entry), entry.key
    if not (point and is_far_out(entry)):
        return
    mark: Hashable = repr(point), entry.case.dtype, key.order, key.symptom
    yield Sign(mark, "both shrank to the same far-out input")
    if not key.traits & {"inf", "nan"}:
        symptom = "overflow" if key.symptom in ("inf", "nan") else key.is_numeric
        is_large = finite_sizes(entry.case).max() > MODERATE
        mark = key.op, key.order, key.check, symptom, "complex" in key.traits, is_large
        yield Sign(mark, "one op fails alike at two far-out inputs")


def _at_zero(entry: Entry) -> Iterator[Sign]:
    """A branch for zero that gives the right value has the wrong slopes, of every order."""
    key = entry.key
    if key.check == "gradient" and (point := inputs_of(entry)) and not all(point):
        yield Sign((_stem(key.op), "zero"), "both are derivatives at zero, of like functions")


def _hang(entry: Entry) -> Iterator[Sign]:
    if (key := entry.key).is_hang:
        mark = _stem(key.op), key.traits - {"long", "negative"}
        yield Sign(mark, "like functions give no answer on one class of input")


def _stem(op: str) -> str:
    """What `i0` and `i1` share, or `expi` and `expn`."""
    return re.sub(r"\d", "", op)[:3]


def is_far_out(entry: Entry) -> bool:
    return any(0 < x < 1 / MODERATE or x > MODERATE for x in finite_sizes(entry.case).tolist())


def _caveat(entry: Entry) -> Iterator[Sign]:
    if caveat := entry.mismatch.caveat:
        for word in (_stem(entry.key.op), *(x for x in entry.key.op.split("_") if len(x) > 5)):
            yield Sign((caveat.name, word), "like functions, of which the docs give one warning")


def _odd_input(entry: Entry) -> Iterator[Sign]:
    """The shrinker rounds what it can, so a number with three digits left is one that matters."""
    limits = float_format(entry.case.dtype if is_inexact(entry.case.dtype) else "float64")
    for number in (x.real for x in inputs_of(entry) or () if math.isfinite(x.real)):
        is_round = float(f"{number:.2g}") == float(f"{number:.6g}")
        if not is_round and abs(number) < limits.largest / 2 and abs(number) > limits.tiny * 0.9:
            yield Sign(number, "both need the same particular number")


def _saturation(entry: Entry) -> Iterator[Sign]:
    if (
        entry.key.order
        and _is_a_difference_from_1(entry)
        and kin_of(entry)[2] in _SATURATING
        and inputs_of(entry)
        and 4 < finite_sizes(entry.case).max(initial=0) < PLAIN
    ):
        yield Sign("tail", f"{MECHANISM} where the value has saturated")


def _is_a_difference_from_1(entry: Entry) -> bool:
    if not (numbers := got_and_want(entry.mismatch)):
        return False
    (got, want), limits = numbers, float_format(str(entry.mismatch.result_dtype))
    return size(want) < 0.01 and size(got - want) <= 8 * limits.eps


def _structure(key: Key) -> frozenset[str]:
    others = (x for x in key.traits if not x.startswith((OPTION, WRT)))
    return frozenset(others).difference(OF_VALUES, ["several-sparse"])


def _digits(entry: Entry) -> Iterator[Sign]:
    got, want = entry.mismatch.got, entry.mismatch.want
    if any(len(re.sub(r"e.*|\D", "", x).strip("0")) >= 6 for x in (got, want)):
        yield Sign((got, want), "the same wrong digits")


def _thresholds(entry: Entry) -> Iterator[Sign]:
    """Where the failing range ends, if that is where some step would leave the dtype's range."""
    is_derivative, sizes = bool(entry.key.order), finite_sizes(entry.case)
    if not (sizes[sizes > 0] < 1 / MODERATE).any() and sizes.max(initial=0) < 80:
        return  # it fails well inside that end too
    for extent in (x for x in entry.extents if is_inexact(x.dtype)):
        ends = [float(x) for x in _NUMBER.findall(extent.range)]
        for threshold, slack, step in _steps(extent.dtype, entry.key.order):
            is_possible = len(entry.case.operands) == 1 or "exponential" not in step
            if is_possible and any(threshold / slack <= end <= threshold * slack for end in ends):
                yield Sign((step, is_derivative), f"{MECHANISM} once {step} is out of range")


def _same_end(entry: Entry) -> Iterator[Sign]:
    """Of a value's failing range. That of a derivative often ends where the referee stops."""
    for extent in (x for x in entry.extents if is_inexact(x.dtype) and not entry.key.order):
        limits = float_format(extent.dtype)
        for end in map(float, () if "at least" in extent.range else _NUMBER.findall(extent.range)):
            is_inside = limits.tiny * 1.1 < end < limits.largest / 1.1
            if is_inside and not 1 / MODERATE <= end <= MODERATE and is_far_out(entry):
                mark = extent.dtype, end, len(entry.case.operands)
                yield Sign(mark, "their failing ranges end at the same number")


def _few_digits(entry: Entry) -> Iterator[Sign]:
    """The shrinker prefers float32, so a case in a half type needs one."""
    key, dtype = entry.key, entry.case.dtype
    if not inputs_of(entry) or is_far_out(entry) or key.traits & {"inf", "nan"}:
        return
    if is_inexact(dtype) and float_format(dtype).is_half:
        yield Sign((key.api, key.order, "half"), "one function fails only in half types")
    elif key.symptom == "inaccurate":
        yield Sign((key.api, key.order, "digits"), "one function loses digits on ordinary numbers")


def _early_overflow(entry: Entry) -> Iterator[Sign]:
    if (numbers := got_and_want(entry.mismatch)) and entry.key.symptom == "inf":
        largest = float_format(str(entry.mismatch.result_dtype)).largest
        if largest / PLAIN < size(numbers[1]) < math.inf:
            yield Sign((_stem(entry.key.op), "early"), "like functions overflow a little too soon")


def _side_of_a_cut(entry: Entry) -> Iterator[Sign]:
    if is_on_a_cut(entry) and not entry.key.order and (numbers := got_and_want(entry.mismatch)):
        got, want = numbers
        if min(size(got - x * want.conjugate()) for x in (1, -1)) < size(want) / PLAIN:
            yield Sign("cut", f"{MECHANISM} by ignoring the sign of a zero on a branch cut")


def _steps(dtype: str, order: int) -> Iterator[tuple[float, float, str]]:
    """Each with the input at which it does, and by what factor a range's end may miss that."""
    limits = float_format(dtype)
    least = limits.tiny * limits.eps
    for edge in (
        limits.largest,
        1 / limits.largest,
        limits.tiny,
        1 / limits.tiny,
        least / 2 or least,
    ):
        yield abs(math.log(edge)), 1.002, "the exponential of an input"
        for power in range(2, (2, 3, 5, 5)[order]):
            yield edge ** (1 / power), 1.05 if power == 2 else 2, "a power of an input"
    for edge in (1 / limits.largest, least):
        yield edge, 1.05, "an input's reciprocal or half"


def _of_a_method(entry: Entry) -> Iterator[Sign]:
    """Classes inherit methods, as distributions do. One that is at fault fails alike in each."""
    api, numbers = REGISTRY.ops[entry.key.op].api(entry.key.api), got_and_want(entry.mismatch)
    if not (api.functions and numbers and "quantity" in entry.case.options):
        return
    (got, want), limits = numbers, float_format(str(entry.mismatch.result_dtype))
    method = api.path.rpartition(".")[2]
    if "inf" in entry.key.traits:
        how = "on an infinite input"
    elif want != want:
        how = "where there is no true value"
    elif got == -math.inf and want.real < math.log(limits.eps):
        how = "as the logarithm of what was rounded to 0"
    elif _is_a_difference_from_1(entry):
        how = "as a difference from 1"
    else:
        return
    yield Sign((method, entry.key.order, how), f"{MECHANISM} in the same method, {how}")


_OF_ANY = (_far_input, _odd_input, _at_zero, _hang, _flaw, _caveat)
_OF_NUMBERS = (
    *(_digits, _side_of_a_cut, _thresholds, _same_end, _early_overflow, _saturation),
    *(_few_digits, _of_a_method),
)
