"""Experiments that say whether two entries have one cause. Each gives its evidence, or None."""

import cmath
import math
from collections.abc import Hashable, Iterator
from dataclasses import replace

from difffuzz.judge.traits import MODE, OF_VALUES, OPTION, SLIGHT, WRT
from difffuzz.model.dtypes import float_format, is_inexact
from difffuzz.model.finding import Entry
from difffuzz.triage.facts import PLAIN
from difffuzz.triage.kin import MECHANISM, is_far_out, is_large
from difffuzz.triage.probe import Point, Prober, is_at_zero, is_on_a_cut, point_of

_STOPS = (0.5, 0.25, 0.75, 0.08, 0.92)  # on the way from one input to another
_NOT_FINITE = frozenset({"inf", "nan"})
ON_SPECIAL_INPUT = f"{MECHANISM} only on a special input, and one on the other's"
UP_TO_A_SPECIAL_INPUT = f"{MECHANISM} on a range that runs up to a special input"


def in_one_op(prober: Prober, first: Entry, second: Entry) -> str | None:
    for one, other in ((first, second), (second, first)):
        if one.key.api != other.key.api and not _gives_the_same(prober, one, other):
            continue
        if point_of(one) and point_of(other):
            if not _have_own_causes(one, other) and _is_one_range(prober, one, other):
                is_to_the_end = _is_special(one) != _is_special(other)
                return (
                    UP_TO_A_SPECIAL_INPUT if is_to_the_end else "all inputs between them fail too"
                )
        elif _needs(one) <= _needs(other) and _is_alike(one, other) and _needs(one):
            return "one has all that the other needs, and fails alike"
    return None


def across_ops(prober: Prober, first: Entry, second: Entry) -> str | None:
    """Of entries that are of one `class_of_input`."""
    pairs = (first, second), (second, first)
    if not (point_of(first) and point_of(second)):
        needs = _needs(first)
        if needs == {"scaled"} and _are_named_alike(first, second):
            return "like functions both fail only on numbers that are scaled far from 1"
        is_telling = any(not x.startswith(MODE) for x in needs) or _are_named_alike(first, second)
        is_shared = is_telling and any(_takes_over(prober, *pair) for pair in pairs)
        return "one fails alike on the other's operands" if is_shared else None
    results = (_fails_alike(prober, *pair) for pair in pairs)
    if _is_special(first):
        is_shared = any(results) and all(_fails_only_there(prober, x) for x in (first, second))
        return ON_SPECIAL_INPUT if is_shared else None
    is_broad = SLIGHT in first.key.traits or first.case.options or second.case.options
    if is_broad and not _are_named_alike(first, second):
        return None  # such a call may fail nearly anywhere
    return "each fails alike on the other's input" if all(results) else None


def class_of_input(entry: Entry) -> Hashable:
    """An input's sign, and just how far out it lies, differ from one op to the next."""
    key = entry.key
    if not point_of(entry):
        return _needs(entry), key.check == "crash" and key.symptom
    traits = frozenset(
        x for x in key.traits if x not in OF_VALUES and not x.startswith((OPTION, WRT))
    )
    is_special = _is_special(entry)
    # Complex functions have so many special values that one oversight has several symptoms.
    symptom = "" if is_special and "complex" in traits else key.symptom
    return traits, is_special, symptom, not is_special and is_far_out(entry) and is_large(entry)


def _is_special(entry: Entry) -> bool:
    return bool(entry.key.traits & _NOT_FINITE)


def _have_own_causes(one: Entry, other: Entry) -> bool:
    """Though their failing ranges touch. A branch for zero or a pole lies amid lost digits, and a
    missing case for infinity just past an overflow. Each operand has its own slope."""
    if _is_special(one) != _is_special(other):
        return any("huge" in x.key.traits for x in (one, other))
    if one.key.order == other.key.order > 0 and not (is_far_out(one) and is_far_out(other)):
        return _slope_in(one) != _slope_in(other)
    pairs = (one, other), (other, one)
    return any(x.key.symptom == "inaccurate" and "inf" in y.mismatch.want for x, y in pairs)


def _slope_in(entry: Entry) -> Hashable:
    return is_at_zero(entry), frozenset(x for x in entry.key.traits if x.startswith(WRT))


def _fails_only_there(prober: Prober, entry: Entry) -> bool:
    """Else an infinity is only the end of a range, and an overflow the cause."""
    if "inf" not in entry.key.traits or "complex" in entry.key.traits:
        return True
    largest = float_format(entry.case.dtype).largest
    point = [complex(max(min(x.real, largest), -largest)) for x in point_of(entry) or ()]
    return not prober.at(entry, point).fails


def _gives_the_same(prober: Prober, entry: Entry, other: Entry) -> bool:
    """Whether the other's API gives this entry's wrong answer on its case."""
    as_other = replace(entry.mismatch, key=replace(entry.key, api=other.key.api))
    found = prober.on_case(replace(entry, mismatch=as_other), entry.case).mismatch
    return found is not None and found.got == entry.mismatch.got


def _is_alike(one: Entry, other: Entry) -> bool:
    """A kernel that reads its operands wrongly may die, or give anything."""
    if one.key.order != other.key.order:
        return False
    if one.key.check == other.key.check:
        return one.key.check != "crash" or one.key.symptom == other.key.symptom
    is_refusal = "internal assertion" in (one.key.symptom, other.key.symptom)
    return _needs(one) == _needs(other) and len(_needs(one)) > 1 and not is_refusal


def _needs(entry: Entry) -> frozenset[str]:
    """What sets its call apart. Numbers count only by being far from 1, on either side."""
    traits = {x for x in entry.key.traits if x not in OF_VALUES and not x.startswith(WRT)}
    is_scaled = is_far_out(entry)
    traits -= {x for x in traits if x == "complex" or x.startswith(OPTION)} if is_scaled else set()
    return frozenset(
        traits | (entry.key.traits & _NOT_FINITE) | ({"scaled"} if is_scaled else set())
    )


def _takes_over(prober: Prober, entry: Entry, other: Entry) -> bool:
    """Whether the entry's call fails alike on the other's operands."""
    if len(entry.case.operands) != len(other.case.operands) or entry.key.is_hang:
        return False
    found = prober.on_case(entry, replace(entry.case, operands=other.case.operands))
    return found.mismatch is not None and found.mismatch.has_symptom_of(entry.mismatch)


def _fails_alike(prober: Prober, entry: Entry, other: Entry) -> bool:
    found = (prober.at(entry, x).mismatch for x in _counterparts(other, entry))
    return any(x and x.has_symptom_of(entry.mismatch) for x in found)


def _are_named_alike(first: Entry, second: Entry) -> bool:
    """Such as `bessel_j0` and `bessel_y1`, which a library writes from one pattern."""
    ours, theirs = ({x for x in each.key.op.split("_") if len(x) > 2} for each in (first, second))
    return any(x in y or y in x for x in ours for y in theirs)


def _is_one_range(prober: Prober, start: Entry, end: Entry) -> bool:
    """Whether `end`'s call fails at `start`'s input, or its mirror image, and all the way back."""
    if (start.key.order > end.key.order) or bool(start.key.order) != bool(end.key.order):
        return False
    if {start.key.symptom, end.key.symptom} in ({"inaccurate", "nan"}, {"inaccurate", "inf"}):
        return False  # lost digits often border on an overflow, and are another fault
    if is_on_a_cut(start) != is_on_a_cut(end):
        return False
    target = point_of(end) or ()
    for point in _counterparts(start, end):
        for source in _mirrored(point, target):
            if prober.at(end, source).fails and _fails_between(prober, end, source, target):
                return True
    return False


def _counterparts(entry: Entry, other: Entry) -> Iterator[Point]:
    """The entry's input, and that which lies as far through the range of the other's dtype."""
    point, dtypes = point_of(entry) or (), (entry.case.dtype, other.case.dtype)
    yield point
    if all(map(is_inexact, dtypes)):
        ours, theirs = (math.log(float_format(x).largest) for x in dtypes)

        def scaled(x: float) -> float:
            is_far = math.isfinite(x) and x and not 1 / PLAIN < abs(x) < PLAIN
            power = min(math.log(abs(x)) * theirs / ours, theirs - 0.01) if is_far else 0
            return math.copysign(math.exp(power), x) if is_far else x

        if ours != theirs:
            yield [complex(scaled(x.real), scaled(x.imag)) for x in point]


def _mirrored(point: Point, target: Point) -> Iterator[Point]:
    """With the target's signs: as it is, and with its operands or its parts swapped."""
    swapped = [complex(x.imag, x.real) for x in point] if any(x.imag for x in target) else point
    for each in dict.fromkeys(
        map(tuple, (point, point[::-1] if len(point) == 2 else point, swapped))
    ):
        if len(each) == len(target):
            yield [
                complex(math.copysign(x.real, y.real), math.copysign(x.imag, y.imag))
                for x, y in zip(each, target, strict=True)
            ]


def _fails_between(prober: Prober, entry: Entry, source: Point, target: Point) -> bool:
    """Lost digits come and go from one input to the next, so there a stop may be passed."""
    if any(cmath.isnan(x) != cmath.isnan(y) for x, y in zip(source, target, strict=True)):
        return False
    spare = (entry.key.symptom == "inaccurate") + (SLIGHT in entry.key.traits)
    dtype, failures = entry.case.dtype if is_inexact(entry.case.dtype) else "float32", 0
    for share in _STOPS:
        point = [
            complex(_between(x.real, y.real, share, dtype), _between(x.imag, y.imag, share, dtype))
            for x, y in zip(source, target, strict=True)
        ]
        result = prober.at(entry, point).result
        failures += result == "fails"
        if (spare := spare - (result == "passes")) < 0:
            return False
    return failures >= 2


def _between(x: float, y: float, share: float, dtype: str) -> float:
    """Geometrically. Zero and infinity stand for the ends of the dtype's range."""
    if x == y or x != x or y != y:
        return y
    limits = float_format(dtype)
    low, high = (math.log(min(max(abs(z), limits.tiny), limits.largest)) for z in (x, y))
    return math.copysign(math.exp(low + (high - low) * share - 1e-7), y)
