"""JAX's `standardize`, by its accurate algorithm."""

from difffuzz.exact.number import NAN, Ball, Number
from difffuzz.generate import arguments
from difffuzz.model.dtypes import FLOATS, Array
from difffuzz.ops import gathers
from difffuzz.ops.api import Api
from difffuzz.ops.op import Accuracy, Op

EPSILON = 1e-5


def standardize(x: Number, fibre: Array) -> Number:
    if not all(each.is_finite for each in fibre):
        return NAN
    return centred_on(sum(each.value for each in fibre) / len(fibre), x, fibre)


def centred_on(mean: Ball, x: Number, fibre: Array) -> Number:
    variance: Ball = sum((each.value - mean) * (each.value - mean) for each in fibre) / len(fibre)
    return Number((x.value - mean) / (variance + EPSILON).sqrt())


OPS = [
    Op(
        "standardize",
        "activation",
        arguments.dense_along_axis,
        gathers.with_fibre,
        standardize,
        Accuracy.FUNCTION,
        [Api("jax.nn.standardize", options={"axis": "axis"}, fixed={"algorithm": "stable"})],
        FLOATS,
    ),
]
