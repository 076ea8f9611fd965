"""Activations that read all the elements along an axis."""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np
from flint import arb

from difffuzz.catalogue.elementwise.activations import TORCH, sigmoid
from difffuzz.catalogue.elementwise.fibres import (
    along_axes,
    masked_reduction,
    over_axes,
    with_masked_fibre,
)
from difffuzz.catalogue.elementwise.rare_options import WithRareOptions
from difffuzz.exact.functions import exp
from difffuzz.exact.number import NAN, Ball, Number, Unspecified
from difffuzz.exact.terms import stored
from difffuzz.generate import arguments
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FLOATS, REALS, Array
from difffuzz.ops import gathers
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.op import Accuracy, Formula, Op, ResultDtype, Spelling

OF_REALS = (REALS, ResultDtype.COMMON_IF_INEXACT)


def peak_and_rest(numbers: Array) -> tuple[Ball, Ball]:
    """The largest finite number, and what the others add to it in log-sum-exp."""
    *others, peak = sorted((x.value for x in numbers if x.is_finite), key=lambda x: x.mid())
    return peak, sum(((x - peak).exp() for x in others), arb(0)).log1p()


def logsumexp(numbers: Array) -> Any:
    numbers = stored(numbers)
    specials = {x.plain for x in numbers if not x.is_finite}
    if any(x.is_nan for x in numbers):
        return NAN
    if inf in specials or not any(x.is_finite for x in numbers):
        return max(specials, default=-inf)
    return sum(peak_and_rest(numbers))


def logmeanexp(numbers: Array) -> Number:
    if not (count := len(stored(numbers))):
        raise Unspecified("the mean of nothing")
    return Number.of(logsumexp(numbers)) - Number(arb(count).log())


def log_softmax(x: Number, fibre: Array) -> Number:
    if not x.stored:
        return Number.of(-inf)
    fibre = stored(fibre)
    if any(each.is_nan for each in fibre):
        return NAN
    if any(each.plain == inf for each in fibre) or not any(each.is_finite for each in fibre):
        raise Unspecified("inf - inf")
    peak, rest = peak_and_rest(fibre)
    return x - Number(peak) - Number(rest)


def softmax(x: Number, fibre: Array) -> Number:
    return exp(log_softmax(x, fibre))


def softmin(x: Number, fibre: Array) -> Number:
    def negated(y: Number) -> Number:
        return Number(-y.value, y.stored, -y.plain)

    return softmax(negated(x), np.fromiter(map(negated, fibre), object))


def along_one_axis(case: Case) -> bool:
    return isinstance(case.options["axis"], int)


def in_torch(name: str) -> list[Api]:
    return spelled(f"F.{name}(a, dim=axis, dtype=dtype)", takes=along_one_axis)


def everywhere(name: str) -> list[Spelling]:
    masked = f"jax.nn.{name}(a, axis=axis, where=b)"
    return [in_torch(name), masked, f"sp.special.{name}(a, axis=axis)"]


def normalising(formula: Formula, apis: Sequence[Spelling], *, is_plain: bool = False) -> Op:
    drawn = along_axes(is_plain=is_plain)
    return WithRareOptions(
        formula.__name__,
        "activation",
        drawn,
        with_masked_fibre,
        formula,
        Accuracy.FUNCTION,
        apis,
        *OF_REALS,
        choices={"dtype": FLOATS},
    )


def folding(family: str, formula: Formula, *apis: str) -> Op:
    name, gather = formula.__name__, masked_reduction
    return Op(name, family, over_axes, gather, formula, Accuracy.FUNCTION, apis, *OF_REALS)


OPS = [
    normalising(softmax, everywhere("softmax")),
    normalising(softmin, in_torch("softmin"), is_plain=True),
    normalising(log_softmax, everywhere("log_softmax")),
    Op(
        "glu",
        "activation",
        arguments.dense_in_halves,
        gathers.halves,
        lambda value, gate: value * sigmoid(gate),
        Accuracy.FUNCTION,
        [Api(f"{TORCH}.glu", options={"axis": "dim"}), Api("jax.nn.glu", options={"axis": "axis"})],
        FLOATS,
    ),
    folding(
        "special",
        logsumexp,
        "torch.logsumexp(a, dim=axis, keepdim=keepdims)",
        "jax.scipy.special.logsumexp(a, axis=axis, keepdims=keepdims, where=b)",
        "scipy.special.logsumexp(a, axis=axis, keepdims=keepdims)",
    ),
    folding(
        "activation", logmeanexp, "jax.nn.logmeanexp(a, axis=axis, where=b, keepdims=keepdims)"
    ),
]
