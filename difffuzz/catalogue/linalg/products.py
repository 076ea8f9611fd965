"""Sums of products."""

from collections.abc import Callable
from math import prod
from string import ascii_letters
from typing import Any

import numpy as np

from difffuzz.catalogue.sparse.products import addmm
from difffuzz.exact.number import Number
from difffuzz.exact.terms import dot, each, product, running_total
from difffuzz.generate import shapes
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import (
    MATRICES,
    MAX_VAST,
    WITH_AXES,
    Drawing,
    arrays,
    drawing,
    with_side,
)
from difffuzz.model.case import Case
from difffuzz.model.dtypes import INEXACT, NUMBERS, Array, Shape
from difffuzz.ops import gathers
from difffuzz.ops.api import of_ranks, spelled
from difffuzz.ops.gathers import Gathered, check_size, need
from difffuzz.ops.op import Accuracy, Op, ResultDtype, family

MAX_FACTOR = 2**14
EQUATIONS = (
    *("ij,jk->ik", "ij->ji", "ii->", "ii->i", "ij->", "ij->j", "i,i->", "i,j->ij", "ij,ij->i"),
    *("ij,kj->ki", "bij,bjk->bik", "bij,jk->kib", "iij->j", "ijk,jl->lk", "ij,k->ik", "iji,j->i"),
    *("i,ij,j->", "ij,jk,kl->il", "bi,oij,bj->bo", "ijkl,klm->imj", "i,i,i->i"),
)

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


def chained(*factors: Array) -> Gathered:
    need(len(factors) > 1, "it takes two factors at least")
    words = (ascii_letters[i : i + 2] for i in range(len(factors)))
    return contracted(f"{','.join(words)}->a{ascii_letters[len(factors)]}", *factors)


def vectors(a: Array, b: Array) -> Gathered:
    need(a.ndim == 1 and a.shape == b.shape, "these are not vectors of one length")
    return Gathered((), [a, b])


def along(a: Array, b: Array, *, axis: int) -> Gathered:
    need(a.ndim == b.ndim and a.shape[axis] == b.shape[axis], "the vectors differ in length")
    return gathers.reductions(a, b, axis=axis)


def crossed(a: Array, b: Array, *, axis: int) -> Gathered:
    need(a.ndim == b.ndim and a.shape[axis] == b.shape[axis] == 3, "the vectors are not of three")
    return gathers.broadcast(*(np.roll(x, -step, axis) for x in (a, b) for step in (1, 2)))


def conjugate_dot(a: Array, b: Array) -> Any:
    return dot(np.conjugate(a), b)


def powers(a: Array) -> Gathered:
    need(a.ndim == 1 and a.size > 1, "it is not a vector")
    shape = (a.size, a.size)
    return Gathered(shape, [np.broadcast_to(a[:, None], shape)], lambda at: (at[1],))


def power(exponent: int, x: Number) -> Any:
    return product(np.array([x] * exponent, object))


def in_shapes(choose: Callable[[Drawing], Any]) -> Any:
    return drawing(lambda d: ([d.array(shape) for shape in choose(d)], {}))


def matmul_shapes(d: Drawing) -> Any:
    return shapes.draw_product_shapes(d.draw, 65 if d.scope.is_small else MAX_FACTOR)


def chain_shapes(d: Drawing) -> list[Shape]:
    sides = [d.side() for _ in range(d.pick(4, 3, 5))]
    return [(sides[i], sides[i + 1]) for i in range(len(sides) - 1)]


def addmm_shapes(d: Drawing) -> list[Shape]:
    rows, inner, columns = d.shape([3], MAX_FACTOR)
    batch = d.pick((), (), (d.side(),))
    return [
        d.broadcastable((*batch, rows, columns)),
        (*batch, rows, inner),
        (*batch, inner, columns),
    ]


def inner_shapes(d: Drawing) -> list[Shape]:
    length = d.shape([1])
    return [(*d.shape([0, 1, 2], most=0), *length) for _ in range(2)]


@drawing
def with_shared_axes(d: Drawing) -> Drawn:
    left, shared, right = (d.shape([1, 0, 1, 2], most) for most in (0, 65, 0))
    return [d.array(left + shared), d.array(shared + right)], {"axes": len(shared)}


@drawing
def with_equation(d: Drawing) -> Drawn:
    equation = d.pick(*EQUATIONS)
    sides = {letter: d.side(0) for letter in sorted(set(equation)) if letter.isalpha()}
    words = equation.partition("->")[0].split(",")
    return [d.array(tuple(sides[x] for x in word)) for word in words], {"equation": equation}


@drawing
def in_threes(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 129)
    axis = d.axis(shape)
    other = tuple(1 if d.sometimes() else side for side in shape)
    return [d.array(with_side(x, axis, 3)) for x in (shape, other)], {"axis": axis}


def inner_product(name: str, formula: Any, *apis: str) -> Op:
    drawn = arrays(2, [1], MAX_VAST // 2)
    return products(name, formula, *apis, arguments=drawn, gather=vectors, is_order_free=True)


def is_a_matrix(case: Case) -> bool:
    return len(case.operands[0].shape) == 2


def has_one_meaning(case: Case) -> bool:
    """A sum of nothing is 0, but that sum times an infinity is NaN."""
    is_any_empty = any(not operand.size for operand in case.operands)
    return not is_any_empty or all(np.isfinite(x.values).all() for x in case.operands)


# Its partial sums are rounded to the dtype, and it may sum before it multiplies.
IN_STAGES: dict[str, Any] = {
    "accuracy": Accuracy.STEPS,
    "dtypes": NUMBERS,
    "finite_only": True,
    "requires": has_one_meaning,
}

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
        "addmm",
        addmm,
        spelled(
            "torch.addmm(a, b, c, alpha=alpha, beta=beta)",
            takes=lambda case: len(case.operands[1].shape) == 2,
        ),
        spelled(
            "torch.baddbmm(a, b, c, alpha=alpha, beta=beta)",
            takes=lambda case: len(case.operands[1].shape) == 3,
        ),
        arguments=in_shapes(addmm_shapes),
        gather=gathers.addend_row_and_column,
        dtypes=NUMBERS,
        choices={"alpha": (2, -1), "beta": (2, -1, 0)},
    ),
    inner_product("dot", dot, "torch.dot", "xp.dot", "jax.lax.dot"),
    inner_product("vdot", conjugate_dot, "torch.vdot", "xp.vdot"),
    products(
        "vecdot",
        conjugate_dot,
        "torch.linalg.vecdot(a, b, dim=axis)",
        "xp.vecdot(a, b, axis=axis)",
        "xp.linalg.vecdot(a, b, axis=axis)",
        arguments=arrays(2, WITH_AXES, axis=Drawing.axis),
        gather=along,
        accuracy=Accuracy.STEPS,
        dtypes=INEXACT,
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
        "torch.outer",
        "xp.outer",
        "xp.linalg.outer",
        arguments=in_shapes(lambda d: [d.shape([1], 65), d.shape([1], 65)]),
        gather=lambda a, b: contracted("i,j->ij", a, b),
    ),
    products(
        "kron",
        lambda a, b: a * b,
        "torch.kron",
        "xp.kron",
        arguments=in_shapes(lambda d: [d.shape([2, 2, 1, 3], 33) for _ in range(2)]),
        gather=kron,
    ),
    products(
        "tensordot",
        dot,
        "torch.tensordot(a, b, axes)",
        "xp.tensordot(a, b, axes)",
        "xp.linalg.tensordot(a, b, axes=axes)",
        arguments=with_shared_axes,
        gather=tensordot,
        accuracy=Accuracy.STEPS,
        dtypes=NUMBERS,
    ),
    products(
        "einsum",
        sum_of_products,
        "torch.einsum(equation, *arrays)",
        "xp.einsum(equation, *arrays)",
        arguments=with_equation,
        gather=lambda *operands, equation: contracted(equation, *operands),
        choices={"equation": EQUATIONS},
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
        **IN_STAGES,
    ),
    products(
        "multi_dot",
        sum_of_products,
        "torch.linalg.multi_dot(arrays)",
        "xp.linalg.multi_dot(arrays)",
        arguments=in_shapes(chain_shapes),
        gather=chained,
        **IN_STAGES,
    ),
    products(
        "trace",
        running_total,
        spelled("torch.trace", takes=is_a_matrix),
        "xp.trace(a, k, -2, -1)",
        "xp.linalg.trace(a, offset=k)",
        arguments=arrays(ranks=MATRICES),
        gather=lambda a, *, k=0: gathers.reduction(np.diagonal(a, k, -2, -1), axis=-1),
        accuracy=Accuracy.STEPS,
        dtypes=NUMBERS,
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
        choices={"k": (1, -1, 7)},
    ),
    products(
        "cross",
        lambda a1, a2, b1, b2: a1 * b2 - a2 * b1,
        "torch.linalg.cross(a, b, dim=axis)",
        "xp.cross(a, b, axis=axis)",
        "xp.linalg.cross(a, b, axis=axis)",
        arguments=in_threes,
        gather=crossed,
        accuracy=Accuracy.STEPS,
        dtypes=NUMBERS,
    ),
    products(
        "vander",
        power,
        "torch.linalg.vander",
        "xp.vander(a, increasing=True)",
        arguments=arrays(ranks=[1], most=17, least=2),
        gather=powers,
        accuracy=Accuracy.STEPS,
        dtypes=INEXACT,
        result_dtype=ResultDtype.UNRULED,
    ),
]
