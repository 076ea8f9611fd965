"""What torch does on purpose that differs from the exact result."""

import math
from collections.abc import Iterator
from typing import Any

from difffuzz.model.dtypes import cast, float_format, kind
from difffuzz.ops.op import Accuracy
from difffuzz.oracles.referee.conventions import Stage, convention
from difffuzz.oracles.referee.expectation import Expectation
from difffuzz.oracles.referee.flushing import flushings


@convention(
    "bfloat16 flushed",
    "torch may multiply bfloat16 matrices in oneDNN, which treats subnormal numbers as zero.",
    "https://docs.rs/crate/onednn-src/0.1.13/source/oneDNN/src/common/bfloat16.cpp",
    Stage.INPUTS,
    libraries=("torch",),
)
def _bfloat16_flushed(expectation: Expectation) -> Iterator[Expectation]:
    is_product = expectation.accuracy is Accuracy.PRODUCTS and len(expectation.case.arrays) > 1
    is_dense = not expectation.case.sparse_operands
    if expectation.dtype == "bfloat16" and is_product and is_dense:
        yield from flushings(expectation)


@convention(
    "softplus threshold",
    "Where its input times `beta` is over `threshold`, torch's softplus returns that input.",
    "https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.softplus.html",
    Stage.FORMULA,
    libraries=("torch",),
    covers_derivatives=True,
)
def _softplus_threshold(expectation: Expectation) -> Iterator[Expectation]:
    element = expectation.element
    options: dict[str, Any] = {"beta": 1, "threshold": 20, **expectation.case.options}
    if expectation.case.op == "softplus":
        scaled = cast(next(element.inputs).value * options["beta"], expectation.accumulator)
        is_on_the_edge = expectation.case.derivatives and scaled == options["threshold"]
        if scaled > options["threshold"] or is_on_the_edge:
            yield expectation.with_formula(lambda x: x)


@convention(
    "Sleef overflow",
    "On the CPU, torch's `sinh` and `cosh` may round a very large result to infinity.",
    "https://docs.pytorch.org/docs/stable/generated/torch.sinh.html",
    Stage.FORMULA,
    libraries=("torch",),
)
def _sleef_overflow(expectation: Expectation) -> Iterator[Expectation]:
    """Sleef halves `exp` of the input, so this is the last octave."""
    element = expectation.element
    if expectation.api.path in ("torch.sinh", "torch.cosh") and kind(expectation.dtype) == "float":
        truth = element.truth
        if truth.is_finite and abs(truth.value) > float_format(expectation.accumulator).largest / 2:
            infinity = math.inf if truth.value > 0 else -math.inf
            yield expectation.with_formula(lambda _: infinity)


@convention(
    "flat at a zero power sum",
    "Where the powers in a window add up to zero, torch's LP pooling has a gradient of 0.",
    "https://docs.pytorch.org/docs/stable/generated/torch.nn.LPPool1d.html",
    Stage.FORMULA,
    libraries=("torch",),
    covers_derivatives=True,
)
def _flat_at_a_zero_power_sum(expectation: Expectation) -> Iterator[Expectation]:
    if expectation.case.op.startswith("lp_pool") and expectation.element.truth.value == 0:
        yield expectation.with_formula(lambda *_: 0)


CONVENTIONS = [_bfloat16_flushed, _softplus_threshold, _sleef_overflow, _flat_at_a_zero_power_sum]
