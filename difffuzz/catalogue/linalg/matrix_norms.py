"""Norms and condition numbers of matrices."""

from dataclasses import replace
from typing import Any

import numpy as np
from flint import arb

from difffuzz.catalogue.linalg.declare import (
    converts_floats,
    least_singular_value,
    of_matrices,
    rectangles,
    size_of,
    square,
)
from difffuzz.catalogue.linalg.spectra import of_any_matrix, of_singular_values
from difffuzz.exact.matrices import Matrix, frobenius, inverse, singular_values
from difffuzz.exact.number import Ball
from difffuzz.generate import matrices as drawn
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Op, ResultDtype, Scale

ORDERS = ("fro", 1, "inf", 2, "nuc", -1, "-inf", -2)
SPECTRAL = (2, -2)


def matrix_norm(a: Matrix, *, ord: Any = "fro") -> Ball:
    if ord == "fro":
        return sum((abs(x) * abs(x) for x in a.entries()), arb(0)).nonnegative_part().sqrt()
    if ord in (2, -2, "nuc"):
        sizes = singular_values(a)
    else:
        sizes = [sum(map(abs, line)) for line in (a.transpose() if ord in (1, -1) else a).tolist()]
    if ord == "nuc":
        return sum(sizes)
    return (min if str(ord).startswith("-") else max)(sizes, key=arb.mid)


def of_norm(a: Matrix, *, ord: Any = "fro") -> Scale:
    scale = of_singular_values(a) if ord in (2, -2, "nuc") else Scale(size_of(a), frobenius(a))
    return scale._replace(size=scale.size * arb(max(a.nrows(), a.ncols())).sqrt())


def cond(a: Matrix, *, ord: Any = 2) -> Ball:
    if ord in SPECTRAL:
        return matrix_norm(a, ord=ord) / matrix_norm(a, ord=-ord)
    return matrix_norm(a, ord=ord) * matrix_norm(inverse(a), ord=ord)


def cond_shape(a: Shape, *, ord: Any = 2) -> Shape:
    return of_any_matrix(a if ord in SPECTRAL else square(a))


def of_cond(a: Matrix, *, eps: float) -> Scale:
    least = least_singular_value(a, eps)
    return Scale((size_of(a) / least) ** 2, of_singular_values(a).length)


def over_any_axes(op: Op) -> Op:
    """The op of matrices that may lie along other axes than the last two."""

    def gather(a: Array, *, axis: Shape = (-2, -1), keepdims: bool = False) -> Gathered:
        need(np.shape(axis) == (2,), "a matrix has two axes")
        (piece,) = op.gather(np.moveaxis(a, axis, (-2, -1))).pieces
        if keepdims:
            piece = np.expand_dims(piece, tuple(x % a.ndim for x in axis))
        return Gathered(piece.shape[:-2], [piece], lambda at: ((),))

    return replace(op, gather=gather)


@drawing
def along_two_axes(d: Drawing) -> Drawn:
    (a,), _ = rectangles(d.draw, d.scope)
    if d.flip():
        return [a], {}
    axis = d.axes(a.shape, 2)
    return [a.with_values(np.moveaxis(a.values, (-2, -1), axis).copy())], {"axis": axis}


@drawing
def mostly_squares(d: Drawing) -> Drawn:
    rows = drawn.draw_side(d)
    columns = drawn.draw_side(d) if d.sometimes() else rows
    return [drawn.draw_matrices(d, (*drawn.draw_batch(d, rows), rows, columns))], {}


def is_nuclear(case: Case) -> bool:
    return case.options.get("ord") == "nuc"


def is_named(case: Case) -> bool:
    """A number would make `torch.norm` a norm of vectors."""
    return case.options.get("ord", "fro") in ("fro", "nuc")


TORCH_AXES = "dim=tuple(axis), keepdim=keepdims"

OPS = [
    over_any_axes(
        of_matrices(
            "matrix_norm",
            matrix_norm,
            "torch.linalg.matrix_norm(a, ord=ord, dim=axis, keepdim=keepdims, dtype=dtype)",
            "xp.linalg.matrix_norm(a, ord=ord, keepdims=keepdims)",
            f"torch.linalg.norm(a, ord=ord, {TORCH_AXES}, dtype=dtype)",
            "xp.linalg.norm(a, ord=ord, axis=tuple(axis), keepdims=keepdims)",
            spelled(f"torch.norm(a, p=ord, {TORCH_AXES}, dtype=dtype)", takes=is_named),
            spelled(f"torch.nuclear_norm(a, {TORCH_AXES})", implies="ord", takes=is_nuclear),
            arguments=along_two_axes,
            shape=of_any_matrix,
            scale=of_norm,
            result_dtype=ResultDtype.COMPONENT,
            choices={"ord": (*ORDERS, "nuc"), "keepdims": (True,), "dtype": ("float64",)},
            requires=converts_floats,
        )
    ),
    of_matrices(
        "cond",
        cond,
        "torch.linalg.cond(a, p=ord)",
        "xp.linalg.cond(a, p=ord)",
        arguments=mostly_squares,
        shape=cond_shape,
        scale=of_cond,
        result_dtype=ResultDtype.COMPONENT,
        choices={"ord": ORDERS},
    ),
]
