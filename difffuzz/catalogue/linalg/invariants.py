"""Where the signs, order or pivots of factors are free, they are held to invariants.

The call works an invariant out with the library's own product, and its derivative so passes
through the factorisation's.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from difffuzz.catalogue.linalg.declare import (
    SYMMETRIC,
    gap,
    least_singular_value,
    of_matrices,
    rectangles,
    size_of,
    square,
    squares,
)
from difffuzz.exact import matrices
from difffuzz.exact.matrices import Matrix, adjoint, frobenius, identity, singular_values
from difffuzz.exact.number import Ball
from difffuzz.generate import matrices as drawn
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.gathers import need
from difffuzz.ops.op import Op, Scale

PIVOT_GROWTH = 4
READS = ("lower", "upper", "both")


def backward_error(a: Matrix) -> Ball:
    return size_of(a) * PIVOT_GROWTH


class Invariant(NamedTuple):
    text: str  # what the call makes of the factors
    truth: Callable[[Matrix], Any]
    sides: str  # of the result: m for the matrix's rows, n for its columns, k for the fewer
    size: Callable[[Matrix], Ball] = backward_error


def _shape(sides: str, rows: int, columns: int) -> Shape:
    return tuple({"m": rows, "n": columns, "k": min(rows, columns)}[x] for x in sides)


def the_matrix(text: str) -> Invariant:
    return Invariant(text, lambda a: a, "mn")


def the_identity(text: str, sides: str = "kk") -> Invariant:
    def truth(a: Matrix) -> Matrix:
        return identity(*_shape(sides, a.nrows(), a.ncols()))

    return Invariant(text, truth, sides, lambda a: arb(a.nrows() + a.ncols()))


def zeros(text: str, sides: str = "kk") -> Invariant:
    return Invariant(text, lambda a: the_identity(text, sides).truth(a) * 0, sides)


def the_gram_matrix(text: str) -> Invariant:
    return Invariant(
        text, lambda a: adjoint(a) * a, "nn", lambda a: 2 * backward_error(a) * frobenius(a)
    )


def as_read(a: Matrix, reads: str) -> Matrix:
    """The Hermitian matrix that one triangle stands for, or the mean of both."""
    if reads == "both":
        return matrices.hermitian(a)
    kept = matrices.triangle(a, upper=reads == "upper")
    diagonal = matrices.triangle(kept, upper=reads != "upper")
    return matrices.hermitian(kept * 2 - diagonal)


def in_one_triangle(then: Callable[[Array], Array], choices: Sequence[str] = READS) -> Arguments:
    """Matrices that have the structure only as they are read. The rest is junk."""

    def draw(d: Drawing) -> Drawn:
        (a,), _ = squares(then, to_invert=True)(d.draw, replace(d.scope, dtypes=(d.dtype,)))
        reads, size = d.pick(*choices), np.nan_to_num(abs(a.values)).max(initial=0)
        junk = np.triu(d.rng().uniform(-1, 1, a.shape), 1) * size
        added = {"lower": junk, "upper": junk.mT, "both": junk - junk.mT}[reads]
        with np.errstate(all="ignore"):
            return [d.holding(a.values + added)], {"reads": reads}

    return drawing(draw)


def factorisation(
    name: str,
    calls: Sequence[str | Sequence[Api]],
    invariants: Mapping[str, Invariant],
    length: Callable[[Matrix], Ball] | None = None,
    *,
    is_square: bool = False,
    is_symmetric: bool = False,
    needs_full_rank: bool = False,
    **details: Any,
) -> Op:
    """Each call unpacks factors, and the option `invariant` says what is then made of them.

    `length` is that of its `Scale`. Without one, it is not differentiated.
    """

    def shape(a: Shape, *, invariant: str) -> Shape:
        need(len(a) == 2, "it is not a matrix")
        return _shape(invariants[invariant].sides, *(square(a) if is_square or is_symmetric else a))

    def truth(a: Matrix, *, invariant: str) -> Any:
        return invariants[invariant].truth(matrices.hermitian(a) if is_symmetric else a)

    def truth_as_read(a: Matrix, *, invariant: str, reads: str) -> Any:
        return invariants[invariant].truth(as_read(a, reads))

    def scale(a: Matrix, *, invariant: str, eps: float) -> Scale:
        if needs_full_rank:
            least_singular_value(a, eps)
        return Scale(invariants[invariant].size(a), length(a) if length else arb(0))

    choices = {"invariant": tuple(invariants), **details.pop("choices", {})}
    *others, (_, last) = invariants.items()
    choice = "".join(f'({x.text}) if invariant == "{key}" else ' for key, x in others)
    apis = (api for x in calls for api in (spelled(x) if isinstance(x, str) else x))
    shared = {"arguments": squares() if is_square else rectangles}
    shared |= {"arguments": squares(drawn.hermitian), **SYMMETRIC} if is_symmetric else {}
    return of_matrices(
        name,
        truth_as_read if "reads" in choices else truth,
        *(replace(api, template=f"{api.template}; {choice}({last.text})") for api in apis),
        shape=shape,
        scale=scale,
        choices=choices,
        differentiable=bool(length),
        **shared | details,
    )


def from_dependence(a: Matrix) -> Ball:
    """How far its leading columns are from being dependent."""
    values = singular_values(matrices.leading_columns(a))
    return gap([*values[-1:], arb(0)], a)


def from_equal_singular_values(a: Matrix) -> Ball:
    return gap([*singular_values(a), arb(0)], a)


def from_equal_eigenvalues(a: Matrix) -> Ball:
    """Less than their gap, as the eigenvectors of a matrix that is not normal move faster."""
    least = gap(matrices.rough_eigenvalues(a), a)
    return least * (least / frobenius(a)) ** 2 if least > 0 else least
