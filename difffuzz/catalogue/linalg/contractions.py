"""Products whose caller says which axes are summed, and products of many factors."""

from string import ascii_letters, ascii_uppercase
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from difffuzz.catalogue.linalg.products import (
    IN_STEPS,
    contracted,
    in_shapes,
    products,
    sum_of_products,
    tensordot,
)
from difffuzz.exact.terms import dot
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import ResultDtype

EQUATIONS = (
    *("ij,jk->ik", "ij->ji", "ii->", "ii->i", "ij->", "ij->j", "i,i->", "i,j->ij", "ij,ij->i"),
    *("ij,kj->ki", "bij,bjk->bik", "bij,jk->kib", "iij->j", "ijk,jl->lk", "ij,k->ik", "iji,j->i"),
    *("i,ij,j->", "ij,jk,kl->il", "bi,oij,bj->bo", "ijkl,klm->imj", "i,i,i->i"),
    *("...ij,...jk->...ik", "...i,...i->...", "i...j,j->...i", "...ii->...i", "i...,...j->j...i"),
    *("kj,ji", "ji", "ii", "j...,ji", "bhqd,bhkd->bhqk"),
)
ELLIPSIS = "..."


def einsum(*operands: Array, equation: str) -> Gathered:
    """The axes of an ellipsis broadcast, and get capital letters."""
    inputs, arrow, output = equation.partition("->")
    if not arrow:
        output = ELLIPSIS + "".join(
            sorted(x for x in inputs if x.isalpha() and inputs.count(x) < 2)
        )
    words, arrays = inputs.split(","), list(operands)
    need(len(words) == len(arrays), "the equation has other operands")
    spans = {
        place: (word.index(ELLIPSIS), arrays[place].ndim - len(word.partition(ELLIPSIS)[2]))
        for place, word in enumerate(words)
        if ELLIPSIS in word
    }
    batch = np.broadcast_shapes(*(arrays[place].shape[i:j] for place, (i, j) in spans.items()))
    for place, (i, j) in spans.items():
        need(i <= j, "an operand has too few axes")
        x = np.expand_dims(arrays[place], tuple(range(i, len(batch) - j + 2 * i)))
        arrays[place] = np.broadcast_to(x, (*x.shape[:i], *batch, *x.shape[i + len(batch) :]))
    explicit = f"{inputs}->{output}".replace(ELLIPSIS, ascii_uppercase[: len(batch)])
    return contracted(explicit, *arrays)


def paired(a: Array, b: Array, *, axes1: Shape, axes2: Shape) -> Gathered:
    count = len(normalize_axis_tuple(axes1, a.ndim))
    last, first = np.moveaxis(a, axes1, range(-count, 0)), np.moveaxis(b, axes2, range(count))
    return tensordot(last, first, axes=count)


def last_and_second_last(a: Array, b: Array) -> Gathered:
    if not (a.ndim and b.ndim):
        return tensordot(a, b, axes=0)
    return paired(a, b, axes1=(-1,), axes2=(max(b.ndim - 2, 0),))


def chained(*factors: Array) -> Gathered:
    """The first and the last may be vectors."""
    need(len(factors) > 1, "it takes two factors at least")
    words = [ascii_letters[i : i + 2] for i in range(len(factors))]
    rows = words[0][0] * (factors[0].ndim > 1)
    columns = words[-1][1] * (factors[-1].ndim > 1)
    words[0], words[-1] = rows + words[0][1], words[-1][0] + columns
    return contracted(f"{','.join(words)}->{rows}{columns}", *factors)


def chain_shapes(d: Drawing) -> list[Shape]:
    sides = [d.side() for _ in range(d.pick(4, 3, 5))]
    first, *middle, last = [(sides[i], sides[i + 1]) for i in range(len(sides) - 1)]
    return [first[1:] if d.sometimes() else first, *middle, last[:1] if d.sometimes() else last]


def dot_shapes(d: Drawing) -> list[Shape]:
    left, right = (d.shape([2, 2, 3, 3, 1, 0], 65) for _ in range(2))
    return [left, (*right[:-2], left[-1], *right[1:][-1:]) if left and right else right]


@drawing
def with_shared_axes(d: Drawing) -> Drawn:
    left, shared, right = (d.shape([1, 0, 1, 2], most) for most in (0, 65, 0))
    return [d.array(left + shared), d.array(shared + right)], {"axes": len(shared)}


@drawing
def with_paired_axes(d: Drawing) -> Drawn:
    shared, operands, options = d.shape([1, 2, 2], 33), [], {}
    for name in ("axes1", "axes2"):
        array = d.array(shared + d.shape([1, 0, 1, 2], most=0))
        options[name] = d.axes(array.shape, len(shared))
        operands.append(d.holding(np.moveaxis(array.values, range(len(shared)), options[name])))
    return operands, options


@drawing
def with_equation(d: Drawing) -> Drawn:
    equation = d.pick(*EQUATIONS)
    sides = {letter: d.side(0) for letter in sorted(set(equation)) if letter.isalpha()}
    batch = d.shape([1, 2, 0], most=0) if ELLIPSIS in equation else ()

    def shape_of(word: str) -> Shape:
        before, dots, after = word.partition(ELLIPSIS)
        between = d.broadcastable(batch) if dots else ()
        return (*(sides[x] for x in before), *between, *(sides[x] for x in after))

    words = equation.partition("->")[0].split(",")
    return [d.array(shape_of(word)) for word in words], {"equation": equation}


def has_one_meaning(case: Case) -> bool:
    """A sum of nothing is 0, but that sum times an infinity is NaN."""
    is_any_empty = any(not operand.size for operand in case.operands)
    return not is_any_empty or all(np.isfinite(x.values).all() for x in case.operands)


def are_matrices(case: Case) -> bool:
    return all(len(x.shape) == 2 for x in case.operands)


def counts_from_the_start(case: Case) -> bool:
    return all(axis >= 0 for axes in case.options.values() for axis in np.ravel(axes))


# Its partial sums are rounded to the dtype, and it may sum before it multiplies.
IN_STAGES: dict[str, Any] = {**IN_STEPS, "finite_only": True, "requires": has_one_meaning}

OPS = [
    products(
        "tensordot",
        dot,
        "torch.tensordot(a, b, axes)",
        "xp.tensordot(a, b, axes)",
        "xp.linalg.tensordot(a, b, axes=axes)",
        arguments=with_shared_axes,
        gather=tensordot,
        **IN_STEPS,
    ),
    products(
        "tensordot_by_axes",
        dot,
        "torch.tensordot(a, b, (list(axes1), list(axes2)))",
        "xp.tensordot(a, b, (axes1, axes2))",
        "xp.linalg.tensordot(a, b, axes=(axes1, axes2))",
        spelled(
            "jax.lax.dot(a, b, dimension_numbers=((axes1, axes2), ((), ())))",
            takes=counts_from_the_start,
        ),
        arguments=with_paired_axes,
        gather=paired,
        **IN_STEPS,
    ),
    products(
        "dot_of_arrays",
        dot,
        "xp.dot",
        arguments=in_shapes(dot_shapes),
        gather=last_and_second_last,
        **IN_STEPS,
    ),
    products(
        "einsum",
        sum_of_products,
        "torch.einsum(equation, *arrays)",
        "xp.einsum(equation, *arrays, optimize=optimize)",
        arguments=with_equation,
        gather=einsum,
        choices={"equation": EQUATIONS, "optimize": (True, "greedy", "optimal")},
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
        **IN_STAGES,
    ),
    products(
        "multi_dot",
        sum_of_products,
        "torch.linalg.multi_dot(arrays)",
        "xp.linalg.multi_dot(arrays)",
        spelled("torch.chain_matmul(*arrays)", takes=are_matrices),
        arguments=in_shapes(chain_shapes),
        gather=chained,
        **IN_STAGES,
    ),
]
