"""Activations that read all the elements along an axis."""

from collections.abc import Sequence
from math import inf
from typing import Any

from flint import arb

from difffuzz.catalogue.elementwise.activations import TORCH, sigmoid
from difffuzz.catalogue.keywords import NUMPY_AXIS_KEYWORDS, TORCH_AXIS_KEYWORDS
from difffuzz.exact.functions import exp
from difffuzz.exact.number import NAN, Ball, Number, Unspecified
from difffuzz.generate import arguments
from difffuzz.model.dtypes import FLOATS, Array
from difffuzz.ops import gathers
from difffuzz.ops.api import Api
from difffuzz.ops.op import Accuracy, Formula, Op

AXIS = {"axis": "axis"}
STANDARDIZE_EPSILON = 1e-5


def peak_and_rest(numbers: Array) -> tuple[Ball, Ball]:
    """The largest finite number, and what the others add to it in log-sum-exp."""
    *others, peak = sorted((x.value for x in numbers if x.is_finite), key=lambda x: x.mid())
    return peak, sum(((x - peak).exp() for x in others), arb(0)).log1p()


def logsumexp(numbers: Array) -> Any:
    specials = {x.plain for x in numbers if not x.is_finite}
    if any(x.is_nan for x in numbers):
        return NAN
    if inf in specials or not any(x.is_finite for x in numbers):
        return max(specials, default=-inf)
    return sum(peak_and_rest(numbers))


def logmeanexp(numbers: Array) -> Number:
    if len(numbers) == 0:
        raise Unspecified("the mean of nothing")
    return Number.of(logsumexp(numbers)) - Number(arb(len(numbers)).log())


def log_softmax(x: Number, fibre: Any) -> Number:
    if any(each.is_nan for each in fibre):
        return NAN
    if any(each.plain == inf for each in fibre) or not any(each.is_finite for each in fibre):
        raise Unspecified("inf - inf")
    peak, rest = peak_and_rest(fibre)
    return x - Number(peak) - Number(rest)


def negated(x: Number) -> Number:
    return Number(-x.value, plain=-x.plain)


def standardize(x: Number, fibre: Array) -> Number:
    if not all(each.is_finite for each in fibre):
        return NAN
    return centred_on(sum(each.value for each in fibre) / len(fibre), x, fibre)


def centred_on(mean: Ball, x: Number, fibre: Array) -> Number:
    variance: Ball = sum((each.value - mean) * (each.value - mean) for each in fibre) / len(fibre)
    return Number((x.value - mean) / (variance + STANDARDIZE_EPSILON).sqrt())


def along_axis(name: str, formula: Formula, apis: Sequence[Api]) -> Op:
    drawn, gather = arguments.dense_along_axis, gathers.with_fibre
    return Op(name, "activation", drawn, gather, formula, Accuracy.FUNCTION, apis, FLOATS)


def folding(name: str, family: str, formula: Formula, *apis: Api) -> Op:
    drawn, gather = arguments.short_reduction, gathers.reduction
    return Op(name, family, drawn, gather, formula, Accuracy.FUNCTION, apis, FLOATS)


def everywhere(name: str) -> list[Api]:
    others = ("jax.nn", "jax.scipy.special", "scipy.special")
    return [
        Api(f"{TORCH}.{name}", options={"axis": "dim"}),
        *(Api(f"{module}.{name}", options=AXIS) for module in others),
    ]


OPS = [
    along_axis("softmax", lambda x, fibre: exp(log_softmax(x, fibre)), everywhere("softmax")),
    along_axis(
        "softmin",
        lambda x, fibre: exp(log_softmax(negated(x), [negated(each) for each in fibre])),
        [Api(f"{TORCH}.softmin", options={"axis": "dim"})],
    ),
    along_axis("log_softmax", log_softmax, everywhere("log_softmax")),
    along_axis(
        "standardize",
        standardize,
        # Its docs say that the default algorithm gives up accuracy for speed.
        [Api("jax.nn.standardize", options=AXIS, fixed={"algorithm": "stable"})],
    ),
    Op(
        "glu",
        "activation",
        arguments.dense_in_halves,
        gathers.halves,
        lambda value, gate: value * sigmoid(gate),
        Accuracy.FUNCTION,
        [Api(f"{TORCH}.glu", options={"axis": "dim"}), Api("jax.nn.glu", options=AXIS)],
        FLOATS,
    ),
    folding(
        "logsumexp",
        "special",
        logsumexp,
        Api("torch.logsumexp", options=TORCH_AXIS_KEYWORDS),
        Api("jax.scipy.special.logsumexp", options=NUMPY_AXIS_KEYWORDS),
        Api("scipy.special.logsumexp", options=NUMPY_AXIS_KEYWORDS),
    ),
    folding(
        "logmeanexp",
        "activation",
        logmeanexp,
        Api("jax.nn.logmeanexp", options=NUMPY_AXIS_KEYWORDS),
    ),
]
