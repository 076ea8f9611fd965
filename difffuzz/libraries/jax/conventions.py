"""What JAX does on purpose that differs from the exact result."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import NoReturn

from difffuzz.catalogue.elementwise.standardize import centred_on
from difffuzz.exact.number import Unspecified
from difffuzz.exact.rounding import round_to, ulp
from difffuzz.model.dtypes import float_format
from difffuzz.ops.op import Accuracy
from difffuzz.oracles.referee.conditioning import INPUT_ULPS
from difffuzz.oracles.referee.conventions import Stage, convention
from difffuzz.oracles.referee.expectation import Expectation
from difffuzz.oracles.referee.flushing import flushings, smallest_normal


@convention(
    "subnormals flushed",
    "XLA treats subnormal numbers as zero, going in and coming out.",
    "https://github.com/jax-ml/jax/issues/16200",
    Stage.INPUTS,
    libraries=("jax",),
)
def _subnormals_flushed(expectation: Expectation) -> Iterator[Expectation]:
    yield from (flushed := list(flushings(expectation)))
    is_function = expectation.accuracy is Accuracy.FUNCTION and expectation.dtype != "float16"
    if is_function and flushed[-1].element is not expectation.element:
        # A function's steps see the zero, and its bit tricks the number.
        yield expectation.with_formula(_unspecified)


@convention(
    "subnormal remainder",
    "XLA takes a division whose remainder is subnormal to come out even.",
    "https://github.com/jax-ml/jax/issues/16200",
    Stage.INPUTS,
    libraries=("jax",),
)
def _subnormal_remainder(expectation: Expectation) -> Iterator[Expectation]:
    element = expectation.element
    if expectation.flushes and expectation.case.op in ("remainder", "floor_divide"):
        a, b = (each.value.real for each in element.inputs)
        is_a_division = b and math.isfinite(a) and math.isfinite(b)
        if is_a_division and 0 < abs(math.fmod(a, b)) < smallest_normal(expectation.accumulator):
            whole = 0 if expectation.case.op == "remainder" else round(Fraction(a) / Fraction(b))
            yield expectation.with_formula(lambda *_: whole)


@convention(
    "rounded mean",
    "JAX's `standardize` subtracts `x.mean()`, which the dtype holds to a few ULP.",
    "https://docs.jax.dev/en/latest/_autosummary/jax.nn.standardize.html",
    Stage.FORMULA,
    libraries=("jax",),
)
def _rounded_mean(expectation: Expectation) -> Iterator[Expectation]:
    element = expectation.element
    is_plain = expectation.api.path == "jax.nn.standardize" and len(element.pieces) == 2
    if is_plain and element.truth.is_finite:
        mean = replace(element, formula=lambda _, fibre: sum(fibre) / len(fibre)).truth
        nearest = round_to(mean, expectation.dtype).real
        gap = ulp(nearest, float_format(expectation.dtype))
        means = [nearest + steps * gap for steps in range(-INPUT_ULPS, INPUT_ULPS + 1)]
        for held in (
            [0]
            if expectation.flushes and abs(nearest) < smallest_normal(expectation.dtype)
            else means
        ):
            yield expectation.with_formula(partial(centred_on, held))


def _unspecified(*_: object) -> NoReturn:
    raise Unspecified("XLA promises nothing of a function of a subnormal number")


@convention(
    "default float",
    "`jax.scipy.stats` may convert a result that was computed in float32 to the default float.",
    "https://github.com/jax-ml/jax/blob/main/jax/_src/scipy/stats/norm.py",
    Stage.RESULT_DTYPE,
    libraries=("jax",),
)
def _default_float(expectation: Expectation) -> Iterator[Expectation]:
    is_widened = (expectation.case.dtype, expectation.dtype) == ("float32", "float64")
    if is_widened and expectation.api.path.startswith("jax.scipy.stats."):
        yield replace(expectation, dtype="float32", accumulator="float32")


CONVENTIONS = [_subnormals_flushed, _subnormal_remainder, _rounded_mean, _default_float]
