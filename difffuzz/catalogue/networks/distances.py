"""Lengths, distances and angles of vectors, kept from zero by an epsilon."""

from typing import Any

import numpy as np

from difffuzz.catalogue.linalg.norms import distance
from difffuzz.catalogue.networks.declare import each_one_in_three, perhaps
from difffuzz.catalogue.networks.windows import layer
from difffuzz.exact import terms
from difffuzz.exact.number import Number
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, arrays, drawing
from difffuzz.model.dtypes import Array
from difffuzz.ops import gathers
from difffuzz.ops.gathers import Gathered, need


def length(vector: Array, p: Any = 2) -> Any:
    return distance(vector, np.zeros(len(vector), object), p=p)


def normalize(x: Number, fibre: Array, *, p: Any = 2, eps: float = 1e-12) -> Any:
    return x / terms.maximum(length(fibre, p), eps)


def cosine_similarity(x: Array, y: Array, *, eps: float = 1e-8) -> Any:
    left, right = (each / terms.maximum(length(each), eps) for each in (x, y))
    return terms.dot(left, right)


def pairwise_distance(x: Array, y: Array, *, p: Any = 2, eps: float = 1e-6) -> Any:
    return distance(x + eps, y, p=p)


def pairs_along(a: Array, b: Array, *, axis: int) -> Gathered:
    return gathers.reductions(a, b, axis=axis)


def pairs_of_points(a: Array, b: Array, *, keepdims: bool = False) -> Gathered:
    need(a.ndim and a.shape[-1:] == b.shape[-1:], "the points differ in length")
    return gathers.reductions(a, b, axis=-1, keepdims=keepdims)


@drawing
def with_points(d: Drawing) -> Drawn:
    shape = d.shape([2, 1], least=1)
    other = shape[-1:] if d.sometimes() else shape
    return [d.array(shape), d.array(other)], each_one_in_three(d, keepdims=True, eps=0.25)


@drawing
def with_directions(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES)
    operands = [d.array(shape), d.array(d.broadcastable(shape))]
    return operands, {"axis": d.axis(shape), **each_one_in_three(d, eps=d.pick(4.0, 0.5))}


OPS = [
    layer(
        "pairwise_distance",
        pairwise_distance,
        "F.pairwise_distance(a, b, p=p, eps=eps, keepdim=keepdims)",
        arguments=with_points,
        gather=pairs_of_points,
        choices={"p": (1, 3, "inf")},
    ),
    layer(
        "normalize",
        normalize,
        "F.normalize(a, p=p, dim=axis, eps=eps)",
        arguments=arrays(ranks=WITH_AXES, axis=Drawing.axis, eps=perhaps(4.0, 0.5)),
        gather=gathers.with_fibre,
        choices={"p": (1, 3, "inf")},
    ),
    layer(
        "cosine_similarity",
        cosine_similarity,
        "F.cosine_similarity(a, b, dim=axis, eps=eps)",
        arguments=with_directions,
        gather=pairs_along,
    ),
]
