"""Signs of a common cause in where a result goes wrong, and in what it comes to."""

import math
import re
from collections.abc import Iterator

from difffuzz.judge.caveats import finite_sizes, got_and_want
from difffuzz.model.dtypes import float_format, is_inexact
from difffuzz.model.finding import Entry
from difffuzz.model.sparse import LAYOUTS
from difffuzz.registry import REGISTRY
from difffuzz.triage.facts import MODERATE, PLAIN
from difffuzz.triage.kin import (
    MECHANISM,
    Sign,
    is_elementary,
    is_far_out,
    kin_of,
    stem,
)
from difffuzz.triage.probe import inputs_of, is_at_zero, is_elementwise, is_on_a_cut, size

_NUMBER = re.compile(r"\d[\d.]*(?:e[+-]\d+)?")
_SATURATING = ("unary", "activation")


def _digits(entry: Entry) -> Iterator[Sign]:
    got, want = entry.mismatch.got, entry.mismatch.want
    if any(len(re.sub(r"e.*|\D", "", x).strip("0")) >= 6 for x in (got, want)):
        yield Sign((got, want), "the same wrong digits")


def _side_of_a_cut(entry: Entry) -> Iterator[Sign]:
    if is_on_a_cut(entry) and not entry.key.order and (numbers := got_and_want(entry.mismatch)):
        got, want = numbers
        if min(size(got - x * want.conjugate()) for x in (1, -1)) < size(want) / PLAIN:
            yield Sign("cut", f"{MECHANISM} by ignoring the sign of a zero on a branch cut")


def _thresholds(entry: Entry) -> Iterator[Sign]:
    """Where the failing range ends, if that is where some step would leave the dtype's range."""
    is_derivative, sizes = bool(entry.key.order), finite_sizes(entry.case)
    if not (sizes[sizes > 0] < 1 / MODERATE).any() and sizes.max(initial=0) < 80:
        return  # it fails well inside that end too
    # A special function of several arguments, or with an order, has too many steps to tell.
    is_short = len(entry.case.operands) == 1 and "n" not in entry.case.options
    for extent in (x for x in entry.extents if is_inexact(x.dtype)):
        ends = [float(x) for x in _NUMBER.findall(extent.range)]
        for threshold, slack, step in _steps(extent.dtype, entry.key.order):
            is_usual = "reciprocal" in step or ("power" in step and is_elementary(entry))
            is_near = any(threshold / slack <= end <= threshold * slack for end in ends)
            if is_near and (is_short or is_usual):
                yield Sign((step, is_derivative), f"{MECHANISM} once {step} is out of range")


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


def _same_end(entry: Entry) -> Iterator[Sign]:
    """Of a value's failing range. That of a derivative often ends where the referee stops."""
    for extent in (x for x in entry.extents if is_inexact(x.dtype) and not entry.key.order):
        limits = float_format(extent.dtype)
        for end in map(float, () if "at least" in extent.range else _NUMBER.findall(extent.range)):
            is_inside = limits.tiny * 1.1 < end < limits.largest / 1.1
            if is_inside and not 1 / MODERATE <= end <= MODERATE and is_far_out(entry):
                mark = extent.dtype, end, len(entry.case.operands)
                yield Sign(mark, "their failing ranges end at the same number")


def _early_overflow(entry: Entry) -> Iterator[Sign]:
    if (numbers := got_and_want(entry.mismatch)) and entry.key.symptom == "inf":
        largest = float_format(str(entry.mismatch.result_dtype)).largest
        if largest / PLAIN < size(numbers[1]) < math.inf:
            yield Sign((stem(entry.key.op), "early"), "like functions overflow a little too soon")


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


def _few_digits(entry: Entry) -> Iterator[Sign]:
    """The shrinker prefers float32, so a case in a half type needs one."""
    key, dtype = entry.key, entry.case.dtype
    if is_far_out(entry) or key.traits & {"inf", "nan", "long", *LAYOUTS}:
        return
    if is_inexact(dtype) and float_format(dtype).is_half:
        yield Sign((key.api, key.order, "half"), "one function fails only in half types")
    elif key.symptom == "inaccurate":
        yield Sign((key.api, key.order, "digits"), "one function loses digits on ordinary numbers")
        if is_elementwise(entry):  # as polynomials of the first and the second kind are
            mark = re.sub(r"_.$", "", key.op), key.order, "digits"
            yield Sign(mark, "two kinds of one function lose digits on ordinary numbers")


def _slopes_of_one_side(entry: Entry) -> Iterator[Sign]:
    """A derivative's formula holds those of lower orders, and its neighbours' are like it."""
    key = entry.key
    is_of_one = is_elementwise(entry) and len(entry.case.operands) == 1
    if key.order and is_of_one and not is_at_zero(entry):
        for side in key.traits & {"small", "large"}:
            mark = re.sub(r"\d.?$", "", key.op), side, key.traits & {"complex", "negative"}
            yield Sign(mark, f"like functions have wrong slopes at {side} inputs")


def _elementary(entry: Entry) -> Iterator[Sign]:
    """Its formula is of a step or two, so that there is little to go wrong in two ways."""
    key = entry.key
    if is_elementary(entry) and not key.order and entry.mismatch.severity != "precision":
        is_complex = "complex" in key.traits
        if not is_complex or key.traits & {"inf", "nan"}:
            yield Sign((key.op, is_complex), "one elementary function fails at two odd inputs")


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


OF_NUMBERS = (
    *(_digits, _side_of_a_cut, _thresholds, _same_end, _early_overflow, _saturation),
    *(_few_digits, _slopes_of_one_side, _elementary, _of_a_method),
)
