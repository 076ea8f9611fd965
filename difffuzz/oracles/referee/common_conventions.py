"""What every library may do on purpose that differs from the exact result."""

import cmath
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from difffuzz.exact.number import NAN, Number
from difffuzz.exact.rounding import round_to
from difffuzz.judge.inputs import Input
from difffuzz.model.dtypes import as_complex, cast, component, is_inexact, kind
from difffuzz.ops.op import Accuracy
from difffuzz.oracles.referee.conventions import Stage, convention
from difffuzz.oracles.referee.expectation import Expectation, accumulator_for


@convention(
    "promotion",
    "Operands are first converted to their common dtype or the result's, or to float32 on the way.",
    "https://data-apis.org/array-api/latest/API_specification/type_promotion.html",
    Stage.CONVERSION,
    covers_derivatives=True,
)
def _promotion(expectation: Expectation) -> Iterator[Expectation]:
    if _compares_integers_exactly(expectation):
        return
    targets = [expectation.dtype if is_inexact(expectation.dtype) else None, expectation.common]
    for target in dict.fromkeys(filter(None, targets)):
        if any(each.dtype != target for each in expectation.element.inputs):
            yield expectation.reread(partial(_converted, dtype=target))
            if (halfway := accumulator_for(target)) != target:
                yield (first := expectation.reread(partial(_converted, dtype=halfway)))
                yield first.reread(partial(_converted, dtype=target))


@convention(
    "half accumulator",
    "Sparse kernels, and scaling by `alpha`, promise no partial results wider than the dtype.",
    "https://docs.pytorch.org/docs/stable/notes/numerical_accuracy.html",
    Stage.CONVERSION,
)
def _half_accumulator(expectation: Expectation) -> Iterator[Expectation]:
    is_unpromised = expectation.case.sparse_operands or "alpha" in expectation.case.options
    if is_unpromised and expectation.accumulator != expectation.dtype:
        yield replace(expectation, accumulator=expectation.dtype)


@convention(
    "unstored zero",
    "An unstored zero takes no part in a product, so inf and NaN do not turn it into NaN.",
    "https://github.com/scipy/scipy/issues/7532",
    Stage.FORMULA,
)
def _unstored_zero(expectation: Expectation) -> Iterator[Expectation]:
    if expectation.case.sparse_operands and not all(x.stored for x in expectation.element.inputs):
        yield replace(expectation, element=replace(expectation.element, zeros_absorb=True))


@convention(
    "duplicates one by one",
    "A product may take each duplicate alone, so that (2 - 1) times inf becomes inf - inf.",
    "https://docs.pytorch.org/docs/stable/sparse.html#uncoalesced-sparse-coo-tensors",
    Stage.FORMULA,
)
def _duplicates_one_by_one(expectation: Expectation) -> Iterator[Expectation]:
    element = expectation.element
    if expectation.accuracy is not Accuracy.PRODUCTS or element.truth.is_finite:
        return
    if any(_can_cancel(each) for each in element.inputs):
        yield expectation.with_formula(lambda *_: NAN)


@convention(
    "quotient rounded first",
    "A whole quotient of floats may come from the rounded one, so 1 // 0.1 may be 10 as well as 9.",
    "https://data-apis.org/array-api/draft/API_specification/generated/array_api.floor_divide.html",
    Stage.FORMULA,
)
def _quotient_rounded_first(expectation: Expectation) -> Iterator[Expectation]:
    element = expectation.element
    if expectation.accuracy is Accuracy.QUOTIENT and is_inexact(expectation.dtype):
        quotient = replace(element, formula=lambda a, b: a / b).truth
        for dtype in dict.fromkeys([expectation.dtype, expectation.accumulator]):
            rounded = Number.of(round_to(quotient, dtype))
            whole = partial(_ignoring, element.formula, rounded, Number.of(1.0))
            yield expectation.with_formula(whole)


def _compares_integers_exactly(expectation: Expectation) -> bool:
    """NumPy does, even where no dtype holds both: see NEP 50."""
    is_comparison = expectation.case.op in ("eq", "ne", "lt", "le", "gt", "ge")
    are_integers = not any(is_inexact(x.dtype) for x in expectation.case.operands)
    return is_comparison and are_integers and expectation.api.library == "numpy"


def _ignoring(formula: Callable[..., Any], dividend: Number, divisor: Number, *_: Number) -> Any:
    return formula(dividend, divisor) if dividend.is_finite else dividend


def _converted(given: Input, dtype: str) -> Input:
    """Its precision may fall, but it stays the kind of number that it is."""
    if is_inexact(given.dtype) and not is_inexact(dtype):
        return given
    target = as_complex(dtype) if kind(given.dtype) == "complex" else component(dtype)
    parts = tuple(cast(cast(part, given.dtype), target).item() for part in given.parts)
    return replace(given, dtype=target, parts=parts)


def _can_cancel(given: Input) -> bool:
    reals = [part.real for part in given.parts if cmath.isfinite(part)]
    return len(given.parts) > 1 and bool(reals) and min(reals) <= 0 <= max(reals)


CONVENTIONS = [
    _promotion,
    _half_accumulator,
    _unstored_zero,
    _duplicates_one_by_one,
    _quotient_rounded_first,
]
