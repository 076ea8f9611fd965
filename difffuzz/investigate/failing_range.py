"""The range of inputs in which an elementwise fault shows, and its worst point there."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from difffuzz.exact.number import Number
from difffuzz.execute.failure import Failure
from difffuzz.execute.implementation import Implementation
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.error import error_in_ulp
from difffuzz.model import numerals
from difffuzz.model.case import operand_names
from difffuzz.model.clock import NEVER
from difffuzz.model.dtypes import cast, component, float_format, integer_range, is_inexact, kind
from difffuzz.model.finding import FailingRange, Point

RANGE_SECONDS = 0.6  # for each input
MAX_MISSES = 3  # in a row: lost digits come and go from one input to the next
BISECTIONS = 9
SAMPLES = 12  # inside a range, for its worst point and to see whether it has gaps
_FIRST_STEP = 2.0**-9  # in octaves; each step is twice the last
_NUMBERS = ("inaccurate", "wrong number")  # one cause shades from one into the other


def failing_range(implementation: Implementation, failure: Failure) -> FailingRange | None:
    return _RangeSearch(implementation, failure).extent() if failure.is_of_one_point else None


class _Axis(NamedTuple):
    """One real number of the wrong element's inputs."""

    name: str
    place: int
    part: str  # "real" or "imag"
    dtype: str
    start: float


@dataclass(frozen=True)
class _Span:
    """Sizes of one sign. An end is None where the fault lasts to the end of the dtype's range."""

    low: float | None
    high: float | None


class _RangeSearch:
    def __init__(self, implementation: Implementation, failure: Failure) -> None:
        self._implementation, self._start = implementation, failure
        self._failures = [failure]
        self._deadline = NEVER

    def extent(self) -> FailingRange:
        ranges = [text for axis in self._axes() if (text := self._range(axis))]
        if all(text.startswith("any ") for text in ranges):
            ranges = []  # the fault is not about the numbers
        worst = max(self._failures, key=_badness)
        return FailingRange(self._start.case.dtype, "; ".join(ranges), _point(worst))

    def _axes(self) -> Iterator[_Axis]:
        inputs = self._start.judge.expected.reads(self._start.mismatch.at or ())
        names = operand_names(self._start.case)
        for place, given in enumerate(inputs):
            is_complex = kind(given.dtype) == "complex"
            for part in ("real", "imag")[: 1 + is_complex]:
                start = getattr(given.value, part)
                if given.dtype != "bool" and start and math.isfinite(start):
                    name = f"{names[place]}.{part}" if is_complex else names[place]
                    yield _Axis(name, place, part, component(given.dtype), start)

    def _range(self, axis: _Axis) -> str:
        sign, size = math.copysign(1, axis.start), abs(axis.start)
        least, most = _sizes(axis.dtype, size)
        self._deadline = self._implementation.backend.clock.deadline(RANGE_SECONDS)

        def fails(size: float) -> bool:
            return self._fails(axis, sign * size)

        span = _Span(_edge(fails, size, least), _edge(fails, size, most))
        low, high = (math.log2(end) for end in (span.low or least, span.high or most))
        inside = [_clamped(x, least, most) for x in np.linspace(low, high, SAMPLES + 2)[1:-1]]
        failing = list(filter(fails, inside))
        has_gaps = len(failing) < len(inside)
        is_mirrored = not axis.dtype.startswith("u") and all(
            self._fails(axis, -sign * each) for each in (size, *failing[1::5])
        )
        text = _span_text(axis, span, 0 if is_mirrored else sign)
        if self._deadline.has_passed:
            return f"{text}, at least"
        return f"{text}, in places" if has_gaps and " = " not in text else text

    def _fails(self, axis: _Axis, value: float) -> bool:
        if self._deadline.has_passed:
            return False
        judge, mismatch = self._start.judge, self._start.mismatch
        operand = judge.case.operands[axis.place]
        values = operand.values.copy()
        flat = values.reshape(-1)
        target = getattr(flat, axis.part) if kind(operand.dtype) == "complex" else flat
        number = value if is_inexact(axis.dtype) else _nearest_integer(value, axis.dtype)
        target[self._start.reads()[axis.place][0]] = cast(number, axis.dtype)
        varied = CaseJudge(
            judge.op, judge.case.with_operand(axis.place, operand.with_values(values))
        )
        _, verdict = self._implementation.examine(varied, mismatch.at, alone=True)
        symptoms = _NUMBERS if mismatch.key.symptom in _NUMBERS else (mismatch.key.symptom,)
        same = [each for each in verdict.mismatches if each.key.symptom in symptoms]
        self._failures += [Failure(varied, each) for each in same]
        return bool(same)


def _sizes(dtype: str, start: float) -> tuple[float, float]:
    """The least and the most. Subnormal numbers are left out, unless the fault starts there."""
    if not is_inexact(dtype):
        return 1, max(integer_range(dtype)[1], start)
    limits = float_format(dtype)
    return limits.tiny if start >= limits.tiny else limits.smallest, limits.largest


def _nearest_integer(value: float, dtype: str) -> int:
    low, high = integer_range(dtype)
    return min(max(round(value), low), high)


def _clamped(octave: float, least: float, most: float) -> float:
    return min(max(2.0 ** min(float(octave), 1023.999), least), most)


def _edge(fails: Callable[[float], bool], start: float, end: float) -> float | None:
    """The last size that fails on the way from `start` to `end`; None if `end` does."""
    origin, bounds = math.log2(start), (min(start, end), max(start, end))
    direction = 1 if end > start else -1

    def at(distance: float) -> float:
        return _clamped(origin + direction * distance, *bounds) if distance else start

    inner, distance, misses = 0.0, _FIRST_STEP, list[float]()
    reach = abs(math.log2(end) - origin)
    while len(misses) < MAX_MISSES:
        if distance >= reach and fails(end):
            return None
        if distance < reach and fails(at(distance)):
            inner, misses = distance, []
        else:
            misses.append(min(distance, reach))
        if distance >= reach:
            break
        distance *= 2
    outer = misses[0]
    for _ in range(BISECTIONS + max(math.frexp(outer)[1], 0)):
        middle = (inner + outer) / 2
        inner, outer = (middle, outer) if fails(at(middle)) else (inner, middle)
    return at(inner)


def _span_text(axis: _Axis, span: _Span, sign: float) -> str:
    """A sign of 0 stands for both."""
    name = axis.name if sign else f"|{axis.name}|"
    is_narrow = span.low and span.high and span.high < 1.1 * span.low

    def text(size: float) -> str:
        value = (sign or 1) * size
        if not is_inexact(axis.dtype) or 1000 <= size < 1e6:
            return str(round(value))
        return f"{value:.{4 if is_narrow or 999 < size < 1000 else 3}g}"

    _, most = _sizes(axis.dtype, abs(axis.start))
    if span.low is not None and text(span.low) == text(span.high or most):
        return f"{name} = {text(span.low)} or near it"
    if span.high is not None:
        ends = ["0" if span.low is None else text(span.low), text(span.high)]
        return f"{name} from {' to '.join(ends[:: -1 if sign < 0 else 1])}"
    if span.low is None and not sign:
        return f"any {axis.name}"
    return f"{name} {'below' if sign < 0 else 'above'} {0 if span.low is None else text(span.low)}"


def _badness(failure: Failure) -> tuple[float, float]:
    """The relative error, to a digit or two. Among equals, the more ordinary result is worse."""
    _, want = failure.got_and_want
    size = max(abs(want.real), abs(want.imag))
    oddness = abs(math.log(size)) if 0 < size < math.inf else math.inf
    return float(f"{failure.relative_error:.2g}"), -oddness


def _point(failure: Failure) -> Point:
    mismatch, (got, want) = failure.mismatch, failure.got_and_want
    expected, at = failure.judge.expected, mismatch.at or ()
    inputs = tuple(numerals.shown(each.value, each.dtype) for each in expected.reads(at))
    truth = expected.truth(at) if mismatch.oracle == "exact" else Number.of(want)
    ulps = error_in_ulp(got, truth, str(mismatch.result_dtype))
    rounded = float(f"{ulps:.3g}") if ulps is not None and ulps < 1e308 else None
    return Point(inputs, mismatch.got, mismatch.want, rounded)
