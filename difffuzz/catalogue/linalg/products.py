"""Sums of products."""

from collections.abc import Callable
from math import prod
from string import ascii_letters
from typing import Any

import numpy as np

from difffuzz.exact.terms import dot, each, product, running_total
from difffuzz.generate import shapes
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_VAST, WITH_AXES, Drawing, drawing, with_side
from difffuzz.model.dtypes import NUMBERS, Array, Shape
from difffuzz.ops import gathers
from difffuzz.ops.api import of_ranks, spelled
from difffuzz.ops.gathers import Gathered, check_size, need
from difffuzz.ops.op import Accuracy, family

MAX_FACTOR = 2**14
IN_STEPS: dict[str, Any] = {"accuracy": Accuracy.STEPS, "dtypes": NUMBERS}

products = family("linalg", accuracy=Accuracy.PRODUCTS)


def contracted(equation: str, *operands: Array) -> Gathered:
    """For each element, a row from each operand, over all values of the letters that are summed."""
    inputs, output = equation.split("->")
    words, sides = inputs.split(","), dict[str, int]()
    for word, operand in zip(words, operands, strict=True):
        for letter, side in zip(word, operand.shape, strict=True):
            need(sides.setdefault(letter, side) == side, "the sides differ")
    letters = [*output, *(letter for letter in sides if letter not in output)]
    whole = [sides[letter] for letter in letters]
    check_size(prod(whole))
    grid = dict(zip(letters, np.indices(whole, sparse=True), strict=True))
    shape, terms = tuple(whole[: len(output)]), prod(whole[len(output) :])
    picked = (x[tuple(map(grid.get, word))] for word, x in zip(words, operands, strict=True))
    return Gathered(shape, [np.broadcast_to(x, whole).reshape(*shape, terms) for x in picked])


def sum_of_products(first: Array, *others: Array) -> Any:
    """A library may multiply the factors in any order."""
    return running_total(each(lambda *factors: product(np.array(factors)), first, *others))


def tensordot(a: Array, b: Array, *, axes: int) -> Gathered:
    need(0 <= axes <= min(a.ndim, b.ndim), "there are not so many axes")
    kept = a.ndim - axes
    left, right = ascii_letters[: a.ndim], ascii_letters[kept : kept + b.ndim]
    return contracted(f"{left},{right}->{left[:kept]}{right[axes:]}", a, b)


def kron(a: Array, b: Array) -> Gathered:
    check_size(a.size * b.size)
    pieces = [np.kron(a, np.ones_like(b)), np.kron(np.ones_like(a), b)]
    return Gathered(pieces[0].shape, pieces)


def vectors(a: Array, b: Array) -> Gathered:
    need(a.ndim == 1 and a.shape == b.shape, "these are not vectors of one length")
    return Gathered((), [a, b])


def along(a: Array, b: Array, *, axis: int, keepdims: bool = False) -> Gathered:
    """Where the ranks differ, only an axis that counts from the end has one meaning."""
    need(a.ndim == b.ndim or axis < 0, "the axis is not the same in both")
    need(a.shape[axis] == b.shape[axis], "the vectors differ in length")
    return gathers.reductions(a, b, axis=axis, keepdims=keepdims)


def matrix_and_vector(a: Array, b: Array) -> Gathered:
    need(a.ndim > 1 and b.ndim, "these are not a matrix and a vector")
    return along(a, b[..., None, :], axis=-1)


def vector_and_matrix(a: Array, b: Array) -> Gathered:
    shape, (columns, vector), _ = matrix_and_vector(b.mT, a)
    return Gathered(shape, [vector, columns])


def conjugate_dot(a: Array, b: Array) -> Any:
    return dot(np.conjugate(a), b)


def in_shapes(choose: Callable[[Drawing], Any]) -> Any:
    return drawing(lambda d: ([d.array(shape) for shape in choose(d)], {}))


def matmul_shapes(d: Drawing) -> Any:
    return shapes.draw_product_shapes(d.draw, 65 if d.scope.is_small else MAX_FACTOR)


def matvec_shapes(d: Drawing) -> list[Shape]:
    batch, (rows, inner) = d.shape([0, 1, 1, 2], most=0), d.shape([2])
    return [(*d.broadcastable(batch), rows, inner), (*d.broadcastable(batch), inner)]


def vecmat_shapes(d: Drawing) -> list[Shape]:
    (*batch, columns, inner), vector = matvec_shapes(d)
    return [vector, (*batch, inner, columns)]


def vdot_shapes(d: Drawing) -> list[Shape]:
    shape = d.shape([1, 1, 1, 2, 3], MAX_VAST // 2)
    return [shape, shape[:: d.pick(1, -1)]]


def inner_shapes(d: Drawing) -> list[Shape]:
    length = d.shape([1])
    return [(*d.shape([0, 1, 2], most=0), *length) for _ in range(2)]


@drawing
def vectors_along_axis(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES)
    axis = d.axis(shape)
    other = with_side(tuple(1 if d.sometimes() else side for side in shape), axis, shape[axis])
    if axis < 0 and d.sometimes():
        other = other[axis:]
    operands = [d.array(x) for x in (shape, other)[:: d.pick(1, -1)]]
    return operands, {"axis": axis, **({"keepdims": True} if d.sometimes() else {})}


OPS = [
    products(
        "matmul",
        dot,
        spelled("torch.matmul", promotes=False),
        "xp.matmul",
        "xp.linalg.matmul",
        spelled("torch.mm", takes=of_ranks(2, 2), promotes=False),
        spelled("torch.mv", takes=of_ranks(2, 1), promotes=False),
        spelled("torch.bmm", takes=of_ranks(3, 3), promotes=False),
        arguments=in_shapes(matmul_shapes),
        gather=gathers.row_and_column,
    ),
    products(
        "matvec", dot, "xp.matvec", arguments=in_shapes(matvec_shapes), gather=matrix_and_vector
    ),
    products(
        "vecmat",
        conjugate_dot,
        "xp.vecmat",
        arguments=in_shapes(vecmat_shapes),
        gather=vector_and_matrix,
    ),
    products(
        "dot",
        dot,
        "torch.dot",
        "xp.dot",
        "jax.lax.dot",
        arguments=in_shapes(lambda d: [d.shape([1], MAX_VAST // 2)] * 2),
        gather=vectors,
        is_order_free=True,
    ),
    products(
        "vdot",
        conjugate_dot,
        spelled("torch.vdot", takes=of_ranks(1, 1)),
        "xp.vdot",
        arguments=in_shapes(vdot_shapes),
        gather=lambda a, b: vectors(a.ravel(), b.ravel()),
        is_order_free=True,
    ),
    products(
        "vecdot",
        conjugate_dot,
        "torch.linalg.vecdot(a, b, dim=axis)",
        "jax.numpy.vecdot(a, b, axis=axis)",
        "numpy.vecdot(a, b, axis=axis, keepdims=keepdims)",
        "xp.linalg.vecdot(a, b, axis=axis)",
        arguments=vectors_along_axis,
        gather=along,
        **IN_STEPS,
    ),
    products(
        "inner",
        dot,
        "torch.inner",
        "xp.inner",
        arguments=in_shapes(inner_shapes),
        gather=lambda a, b: tensordot(a, np.moveaxis(b, -1, 0), axes=1),
        accuracy=Accuracy.STEPS,
    ),
    products(
        "outer",
        dot,
        spelled("torch.outer", takes=of_ranks(1, 1)),
        "xp.outer",
        spelled("xp.linalg.outer", takes=of_ranks(1, 1)),
        arguments=in_shapes(lambda d: [d.shape([1, 1, 1, 1, 2], 65) for _ in range(2)]),
        gather=lambda a, b: contracted("i,j->ij", a.ravel(), b.ravel()),
    ),
    products(
        "kron",
        lambda a, b: a * b,
        "torch.kron",
        "xp.kron",
        arguments=in_shapes(lambda d: [d.shape([2, 2, 1, 3], 33) for _ in range(2)]),
        gather=kron,
    ),
]
