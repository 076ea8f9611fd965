"""Inverses and solutions of tensors, which are those of the matrices that they flatten to."""

from collections.abc import Callable
from dataclasses import replace
from math import isqrt, prod
from typing import Any

import numpy as np

from difffuzz.catalogue.linalg.declare import mostly_regular, of_matrices, square
from difffuzz.catalogue.linalg.solves import of_solution, square_solution
from difffuzz.exact.matrices import inverse, solve
from difffuzz.generate import matrices as drawn
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import Gather, Gathered, need
from difffuzz.ops.op import Op

SPLITS = (
    *(((2, 2), (4,)), ((1, 3), (3,)), ((2, 1), (1, 2)), ((2, 3), (3, 2))),
    *(((4,), (2, 2)), ((6,), (3, 2)), ((2, 1, 2), (4,)), ((2, 2), (2, 2))),
)


def in_shape(shape: Shape, inner: Gathered) -> Gathered:
    """What was gathered for a matrix or a vector, for the tensor that has its elements."""
    pieces = [x.reshape(*shape, *x.shape[len(inner.shape) :]) for x in inner.pieces]
    places = np.argwhere(np.ones(inner.shape)).reshape(*shape, len(inner.shape))
    return Gathered(shape, pieces, lambda at: (tuple(places[at].tolist()),))


def inverted(of_matrix: Gather) -> Gather:
    def gather(a: Array, *, ind: int = 2) -> Gathered:
        left, right = a.shape[:ind], a.shape[ind:]
        need(ind > 0 and right and prod(left) == prod(right) > 0, "the tensor is not square")
        return in_shape(right + left, of_matrix(a.reshape(isqrt(a.size), -1)))

    return gather


def solved(of_matrix: Gather) -> Gather:
    def gather(a: Array, b: Array, *, axes: Shape = ()) -> Gathered:
        need(min(axes, default=0) >= 0, "an axis is negative")
        a = np.moveaxis(a, axes, range(-len(axes), 0))
        left, right = a.shape[: b.ndim], a.shape[b.ndim :]
        need(left and right and left == b.shape, "the sides differ")
        need(b.size == prod(right) > 0, "the tensor is not square")
        return in_shape(right, of_matrix(a.reshape(b.size, -1), b.ravel()))

    return gather


def square_tensor(d: Drawing) -> tuple[Array, Shape]:
    left, right = d.pick(*SPLITS)
    return drawn.draw_matrices(d, (prod(left),) * 2, mostly_regular(d, np.asarray)).values.reshape(
        left + right
    ), left


@drawing
def with_split(d: Drawing) -> Drawn:
    values, left = square_tensor(d)
    return [d.holding(values)], {} if len(left) == 2 else {"ind": len(left)}


@drawing
def with_right_side(d: Drawing) -> Drawn:
    values, left = square_tensor(d)
    b = d.holding(drawn.draw_matrices(d, (prod(left), 1)).values.reshape(left))
    if d.flip():
        return [d.holding(values), b], {}
    axes = tuple(axis % values.ndim for axis in d.axes(values.shape))
    return [d.holding(np.moveaxis(values, range(-len(axes), 0), axes)), b], {"axes": axes}


def of_tensors(*parts: Any, lift: Callable[[Gather], Gather], **details: Any) -> Op:
    op = of_matrices(*parts, scale=of_solution, **details)
    return replace(op, gather=lift(op.gather))


OPS = [
    of_tensors(
        "tensorinv",
        inverse,
        "torch.linalg.tensorinv(a, ind=ind)",
        "xp.linalg.tensorinv(a, ind=ind)",
        arguments=with_split,
        shape=square,
        lift=inverted,
    ),
    of_tensors(
        "tensorsolve",
        solve,
        "torch.linalg.tensorsolve(a, b, dims=axes)",
        "xp.linalg.tensorsolve(a, b, axes=axes)",
        arguments=with_right_side,
        shape=square_solution,
        lift=solved,
    ),
]
