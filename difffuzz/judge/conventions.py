"""What libraries do on purpose that differs from the exact result.

A convention does not loosen a check. It offers the referee another question: the other
reading of the inputs, or the other way to compute, that the library documents. The result must
then answer that one. Conventions combine, in the order of the table.
"""

import cmath
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any, NoReturn

from difffuzz.exact.number import NAN, Number, Unspecified
from difffuzz.exact.rounding import round_to, ulp
from difffuzz.judge.conditioning import SLACK_ULPS
from difffuzz.judge.inputs import Input
from difffuzz.judge.question import Question, accumulator_for
from difffuzz.model.case import Case
from difffuzz.model.dtypes import as_complex, cast, component, float_format, is_inexact, kind
from difffuzz.ops.elementwise.softmax import centred_on
from difffuzz.ops.op import Accuracy

Amendments = Callable[[Question], Iterator[Question]]


@dataclass(frozen=True)
class Convention:
    name: str
    reason: str
    link: str
    amendments: Amendments
    covers_derivatives: bool  # what it offers is another function of the inputs, with its own slope


CONVENTIONS: list[Convention] = []


def convention(
    name: str, reason: str, link: str, *, covers_derivatives: bool = False
) -> Callable[[Amendments], Amendments]:
    def register(amendments: Amendments) -> Amendments:
        CONVENTIONS.append(Convention(name, reason, link, amendments, covers_derivatives))
        return amendments

    return register


@convention(
    "widened afterwards",
    "SciPy may upcast a result that was computed in the operands' common dtype.",
    "https://github.com/scipy/scipy/blob/main/scipy/sparse/_sputils.py",
)
def _widened_afterwards(question: Question) -> Iterator[Question]:
    if question.due != question.dtype and question.api.library == "scipy":
        yield replace(question, dtype=question.due, accumulator=accumulator_for(question.due))
        if is_inexact(question.due):
            yield replace(question, accumulator=question.due)


@convention(
    "promotion",
    "Operands are first converted to their common dtype or the result's, or to float32 on the way.",
    "https://data-apis.org/array-api/latest/API_specification/type_promotion.html",
    covers_derivatives=True,
)
def _promotion(question: Question) -> Iterator[Question]:
    targets = [question.dtype if is_inexact(question.dtype) else None, question.common]
    for target in dict.fromkeys(filter(None, targets)):
        if any(each.dtype != target for each in question.element.inputs):
            yield _reread(question, partial(_converted, dtype=target))
            if (halfway := accumulator_for(target)) != target:
                yield (first := _reread(question, partial(_converted, dtype=halfway)))
                yield _reread(first, partial(_converted, dtype=target))


@convention(
    "half accumulator",
    "Sparse kernels, and scaling by `alpha`, promise no partial results wider than the dtype.",
    "https://docs.pytorch.org/docs/stable/notes/numerical_accuracy.html",
)
def _half_accumulator(question: Question) -> Iterator[Question]:
    is_unpromised = question.case.sparse_operands or "alpha" in question.case.options
    if is_unpromised and question.accumulator != question.dtype:
        yield replace(question, accumulator=question.dtype)


@convention(
    "subnormals flushed",
    "XLA treats subnormal numbers as zero, going in and coming out.",
    "https://github.com/jax-ml/jax/issues/16200",
)
def _subnormals_flushed(question: Question) -> Iterator[Question]:
    if question.api.library == "jax":
        yield from (flushings := list(_flushings(question)))
        is_function = question.accuracy is Accuracy.FUNCTION and question.dtype != "float16"
        if is_function and flushings[-1].element is not question.element:
            # A function's steps see the zero, and its bit tricks the number.
            yield replace(question, element=replace(question.element, formula=_open_question))


@convention(
    "bfloat16 flushed",
    "torch may multiply bfloat16 matrices in oneDNN, which treats subnormal numbers as zero.",
    "https://docs.rs/crate/onednn-src/0.1.13/source/oneDNN/src/common/bfloat16.cpp",
)
def _bfloat16_flushed(question: Question) -> Iterator[Question]:
    is_product = question.accuracy is Accuracy.PRODUCTS and len(question.case.arrays) > 1
    is_dense = not question.case.sparse_operands
    if (question.api.library, question.dtype) == ("torch", "bfloat16") and is_product and is_dense:
        yield from _flushings(question)


@convention(
    "subnormal remainder",
    "XLA takes a division whose remainder is subnormal to come out even.",
    "https://github.com/jax-ml/jax/issues/16200",
)
def _subnormal_remainder(question: Question) -> Iterator[Question]:
    element = question.element
    if question.flushes and question.case.op in ("remainder", "floor_divide"):
        a, b = (each.value.real for each in element.inputs)
        is_a_division = b and math.isfinite(a) and math.isfinite(b)
        if is_a_division and 0 < abs(math.fmod(a, b)) < _tiny(question.accumulator):
            whole = 0 if question.case.op == "remainder" else round(Fraction(a) / Fraction(b))
            yield replace(question, element=replace(element, formula=lambda *_: whole))


@convention(
    "stored zero skipped",
    "SciPy's COO products skip a stored zero, and its DIA arrays drop one when converted.",
    "https://github.com/scipy/scipy/blob/main/scipy/sparse/sparsetools/coo.h",
)
def _stored_zero_skipped(question: Question) -> Iterator[Question]:
    def skipped(given: Input) -> Input:
        is_skipped = given.layout in ("coo", "dia") and given.value == 0
        return replace(given, parts=()) if is_skipped else given

    if question.api.library == "scipy" and question.case.sparse_operands:
        yield _reread(question, skipped)


@convention(
    "unstored zero",
    "An unstored zero takes no part in a product, so inf and NaN do not turn it into NaN.",
    "https://github.com/scipy/scipy/issues/7532",
)
def _unstored_zero(question: Question) -> Iterator[Question]:
    if question.case.sparse_operands and not all(x.stored for x in question.element.inputs):
        yield replace(question, element=replace(question.element, zeros_absorb=True))


@convention(
    "duplicates one by one",
    "A product may take each duplicate alone, so that (2 - 1) times inf becomes inf - inf.",
    "https://docs.pytorch.org/docs/stable/sparse.html#uncoalesced-sparse-coo-tensors",
)
def _duplicates_one_by_one(question: Question) -> Iterator[Question]:
    element = question.element
    if question.accuracy is not Accuracy.PRODUCTS or element.truth.is_finite:
        return
    if any(_can_cancel(each) for each in element.inputs):
        yield replace(question, element=replace(element, formula=lambda *_: NAN))


@convention(
    "sequential sum",
    "NumPy sums pairwise only along the fast axis; along others it adds one by one, in the dtype.",
    "https://numpy.org/doc/stable/reference/generated/numpy.sum.html",
)
def _sequential_sum(question: Question) -> Iterator[Question]:
    is_summed = question.accuracy in (Accuracy.SUMMATION, Accuracy.STEPS)
    if question.api.library not in ("numpy", "scipy") or not (is_summed and question.case.arrays):
        return
    if question.case.views or _skips_a_faster_axis(question.case):
        if question.accuracy is Accuracy.STEPS:
            yield replace(question, in_sequence=True)
        else:
            yield replace(question, accuracy=Accuracy.PRODUCTS, accumulator=question.dtype)


@convention(
    "softplus threshold",
    "Where its input times `beta` is over `threshold`, torch's softplus returns that input.",
    "https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.softplus.html",
    covers_derivatives=True,
)
def _softplus_threshold(question: Question) -> Iterator[Question]:
    element = question.element
    options: dict[str, Any] = {"beta": 1, "threshold": 20, **question.case.options}
    if question.api.path == "torch.nn.functional.softplus":
        scaled = cast(next(element.inputs).value * options["beta"], question.accumulator)
        is_on_the_edge = question.case.derivatives and scaled == options["threshold"]
        if scaled > options["threshold"] or is_on_the_edge:
            yield replace(question, element=replace(element, formula=lambda x: x))


@convention(
    "Sleef overflow",
    "On the CPU, torch's `sinh` and `cosh` may round a very large result to infinity.",
    "https://docs.pytorch.org/docs/stable/generated/torch.sinh.html",
)
def _sleef_overflow(question: Question) -> Iterator[Question]:
    """Sleef halves `exp` of the input, so this is the last octave."""
    element = question.element
    if question.api.path in ("torch.sinh", "torch.cosh") and kind(question.dtype) == "float":
        truth = element.truth
        if truth.is_finite and abs(truth.value) > float_format(question.accumulator).largest / 2:
            infinity = math.inf if truth.value > 0 else -math.inf
            yield replace(question, element=replace(element, formula=lambda _: infinity))


@convention(
    "quotient rounded first",
    "A whole quotient of floats may come from the rounded one, so 1 // 0.1 may be 10 as well as 9.",
    "https://data-apis.org/array-api/draft/API_specification/generated/array_api.floor_divide.html",
)
def _quotient_rounded_first(question: Question) -> Iterator[Question]:
    element = question.element
    if question.accuracy is Accuracy.QUOTIENT and is_inexact(question.dtype):
        quotient = replace(element, formula=lambda a, b: a / b).truth
        for dtype in dict.fromkeys([question.dtype, question.accumulator]):
            rounded = Number.of(round_to(quotient, dtype))
            whole = partial(_ignoring, element.formula, rounded, Number.of(1.0))
            yield replace(question, element=replace(element, formula=whole))


@convention(
    "rounded mean",
    "JAX's `standardize` subtracts `x.mean()`, which the dtype holds to a few ULP.",
    "https://docs.jax.dev/en/latest/_autosummary/jax.nn.standardize.html",
)
def _rounded_mean(question: Question) -> Iterator[Question]:
    element = question.element
    if question.api.path == "jax.nn.standardize" and element.truth.is_finite:
        mean = replace(element, formula=lambda _, fibre: sum(fibre) / len(fibre)).truth
        nearest = round_to(mean, question.dtype).real
        gap = ulp(nearest, float_format(question.dtype))
        means = [nearest + steps * gap for steps in range(-SLACK_ULPS, SLACK_ULPS + 1)]
        for held in [0] if question.flushes and abs(nearest) < _tiny(question.dtype) else means:
            yield replace(question, element=replace(element, formula=partial(centred_on, held)))


def _skips_a_faster_axis(case: Case) -> bool:
    shape, axis = case.operands[0].shape, case.options.get("axis")
    if not isinstance(axis, int | tuple):
        return False
    summed = {each % len(shape) for each in (axis if isinstance(axis, tuple) else [axis])}
    return any(i not in summed and side > 1 for i, side in enumerate(shape) if i > min(summed))


def _open_question(*_: object) -> NoReturn:
    raise Unspecified("XLA promises nothing of a function of a subnormal number")


def _ignoring(formula: Callable[..., Any], dividend: Number, divisor: Number, *_: Number) -> Any:
    return formula(dividend, divisor) if dividend.is_finite else dividend


def _reread(question: Question, change: Callable[..., Input]) -> Question:
    return replace(question, element=question.element.reread(change))


def _converted(given: Input, dtype: str) -> Input:
    """Its precision may fall, but it stays the kind of number that it is."""
    if is_inexact(given.dtype) and not is_inexact(dtype):
        return given
    target = as_complex(dtype) if kind(given.dtype) == "complex" else component(dtype)
    parts = tuple(cast(cast(part, given.dtype), target).item() for part in given.parts)
    return replace(given, dtype=target, parts=parts)


def _tiny(dtype: str) -> float:
    return float_format(dtype).tiny if is_inexact(dtype) else 0


def _flushings(question: Question) -> Iterator[Question]:
    """Of its result alone, and then of its inputs too, if any is subnormal."""
    yield replace(question, flushes=True)
    if (flushed := _reread(question, _flushed)).element is not question.element:
        yield replace(flushed, flushes=True)


def _flushed(given: Input) -> Input:
    tiny = _tiny(given.dtype)

    def flush(part: Any) -> Any:
        if isinstance(part, complex):
            return complex(flush(part.real), flush(part.imag))
        return math.copysign(0, part) if abs(part) < tiny else part

    is_small = any(0 < abs(x) < tiny for part in given.parts for x in (part.real, part.imag))
    return replace(given, parts=tuple(map(flush, given.parts))) if is_small else given


def _can_cancel(given: Input) -> bool:
    reals = [part.real for part in given.parts if cmath.isfinite(part)]
    return len(given.parts) > 1 and bool(reals) and min(reals) <= 0 <= max(reals)
