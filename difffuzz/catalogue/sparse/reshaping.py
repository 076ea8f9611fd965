"""Other shapes of a sparse array, its triangles and its diagonals."""

from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.indexing.declare import number
from difffuzz.catalogue.sparse.constructors import diagonal_length
from difffuzz.catalogue.sparse.declare import is_sparse, sparsified
from difffuzz.catalogue.sparse.methods import (
    COPIED,
    IN_A_FORMAT,
    MOSTLY_MATRICES,
    OR_MATRIX,
    SELF,
    SPMATRIX,
    as_matrix,
    call,
    chosen,
    draw_array,
    draw_sides,
    in_format,
    is_matrix,
    on_a_copy,
    one_array,
    scipy_op,
)
from difffuzz.exact.terms import total
from difffuzz.generate import shapes
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape, kind
from difffuzz.ops.gathers import NOTHING, Gathered, broadcast, check_size, need, padded, reduction
from difffuzz.ops.op import Accuracy, ResultDtype


@drawing
def array_and_same_size(d: Drawing) -> Drawn:
    sides = draw_sides(d, MOSTLY_MATRICES)
    rows = shapes.draw_divisor(d.draw, prod(sides))
    matrix = d.pick((rows, prod(sides) // rows), (-1, rows))
    shape = shapes.draw_reshaped(d.draw, sides) if d.sometimes() else matrix
    return [draw_array(d, sides)], {"shape": shape}


def read_in_order(a: Array, *, shape: Shape, order: Any = "C", matrix: bool = False) -> Gathered:
    need(shape and min(shape) >= -1, "that is no shape")
    need(len(shape) == 2 or not matrix, "a matrix has two axes")
    return broadcast(a.reshape(shape, order=order))


@drawing
def array_and_other_size(d: Drawing) -> Drawn:
    sides = draw_sides(d, (2,) * 7 + (1,))
    return [draw_array(d, sides)], {"shape": tuple(max(x + d.integer(-3, 3), 1) for x in sides)}


def cropped_or_padded(a: Array, *, shape: Shape) -> Gathered:
    check_size(prod(shape))
    shared = tuple(slice(min(pair)) for pair in zip(a.shape, shape, strict=True))
    result = np.full(shape, NOTHING)
    result[shared] = a[shared]
    return broadcast(result)


@drawing
def array_and_new_axis(d: Drawing) -> Drawn:
    sides = draw_sides(d, (2, 2, 1, 3))
    return [draw_array(d, sides)], {} if d.sometimes() else {"axis": d.axis((*sides, 1))}


@drawing
def matrix_and_offset(d: Drawing) -> Drawn:
    rows, columns = draw_sides(d)
    options = {} if d.sometimes() else {"k": d.integer(-rows, columns)}
    return [draw_array(d, (rows, columns))], options


def triangle(a: Array, *, function: str, k: int = 0) -> Gathered:
    need(a.ndim == 2, "it is not a matrix")
    return broadcast(padded(lambda x: getattr(np, function)(x, k), a))


def diagonal(a: Array, *, k: int = 0) -> Gathered:
    need(a.ndim == 2, "it is not a matrix")
    return broadcast(np.diagonal(a, k))


@drawing
def matrix_and_new_diagonal(d: Drawing) -> Drawn:
    rows, columns = d.shape([2], 200, least=d.pick(3, 2, 1))
    k = d.integer(1 - rows, columns - 1) * d.pick(1, 1, 0)
    length = max(diagonal_length((rows, columns), k) + d.pick(0, 0, -1, 2), 1)
    values = number(d) if d.sometimes() else d.array((length,))
    return [draw_array(d, (rows, columns)), values], {"k": k} if k else {}


def with_diagonal(a: Array, b: Array, *, k: int = 0) -> Gathered:
    """Too few values leave the rest as it is, and too many are ignored."""
    need(a.ndim == 2 and b.ndim <= 1 and diagonal_length(a.shape, k) > 0, "there is no diagonal")
    result, places = a.copy(), np.arange(diagonal_length(a.shape, k))[: b.size if b.ndim else None]
    result[places + max(-k, 0), places + max(k, 0)] = b[places] if b.ndim else b
    return broadcast(result)


def writes_its_own_kind(case: Case) -> bool:
    return is_sparse(0)(case) and kind(case.operands[1].dtype) == kind(case.dtype)


UNLESS_COPIED = "a if copy else a.copy(), copy=copy"  # it may otherwise work in place

OPS = [
    scipy_op(
        "reshape_in_order",
        array_and_same_size,
        read_in_order,
        call("reshape", f"{SELF}.reshape(shape, order=order, copy=copy)"),
        call(
            f"{SPMATRIX}.set_shape",
            on_a_copy("written.set_shape(shape)", as_matrix("a")),
            "matrix copy",
            takes=lambda case: is_matrix(case) and np.size(case.options["shape"]) == 2,
        ),
        choices={"order": ("C", "F"), **COPIED, **OR_MATRIX},
    ),
    scipy_op(
        "crop_or_pad",
        array_and_other_size,
        cropped_or_padded,
        call("resize", on_a_copy("written.resize(shape)")),
        choices=OR_MATRIX,
    ),
    scipy_op(
        "reverse_axes",
        one_array(),
        lambda a: broadcast(a.T),
        call("transpose", f"{SELF}.transpose(copy=copy)"),
        call("scipy.sparse.permute_dims", f"scipy.sparse.permute_dims({UNLESS_COPIED})", "matrix"),
        call(f"{SPMATRIX}.getH", f"{as_matrix('a')}.getH().conj()", "matrix", takes=is_matrix),
        choices={**COPIED, **OR_MATRIX},
    ),
    scipy_op(
        "expand_dims",
        array_and_new_axis,
        lambda a, *, axis=0: broadcast(np.expand_dims(a, int(axis))),
        "scipy.sparse.expand_dims(a, axis=axis)",
        sparsified(
            "jax.numpy.expand_dims",
            options={"axis": "axis"},
            takes=lambda case: "axis" in case.options and is_sparse(0, "coo")(case),
        ),
    ),
    scipy_op(
        "triangle",
        matrix_and_offset,
        triangle,
        *(
            chosen(path, in_format(f"{path}({SELF}, k=k, format=format)"))
            for path in ("scipy.sparse.tril", "scipy.sparse.triu")
        ),
        choices={"function": ("tril", "triu"), **IN_A_FORMAT, **OR_MATRIX},
    ),
    scipy_op(
        "diagonal",
        matrix_and_offset,
        diagonal,
        call("diagonal", f"{SELF}.diagonal(k=k)"),
        choices=OR_MATRIX,
    ),
    scipy_op(
        "trace",
        matrix_and_offset,
        lambda a, *, k=0: reduction(diagonal(a, k=k).pieces[0]),
        call("trace", f"{SELF}.trace(offset=k)"),
        formula=total,
        accuracy=Accuracy.PRODUCTS,
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
        choices=OR_MATRIX,
    ),
    scipy_op(
        "setdiag",
        matrix_and_new_diagonal,
        with_diagonal,
        call("setdiag", on_a_copy("written.setdiag(b, k=k)")),
        result_dtype=ResultDtype.FIRST,
        requires=lambda case: writes_its_own_kind(case) and not is_sparse(1)(case),
        choices=OR_MATRIX,
    ),
]

APIS = {"sparse_permute": ["scipy.sparse.permute_dims(a, axes, copy=True)"]}
