"""From the roots of a polynomial to its coefficients, and back."""

from math import comb
from typing import Any

import numpy as np
from flint import arb

from difffuzz.catalogue.fourier import length_of
from difffuzz.catalogue.polynomials import (
    check_vectors,
    has_no_subnormal_terms,
    leading_zeros,
    polynomial,
    reading_all,
    vectors,
    with_zeros,
)
from difffuzz.exact.number import Number
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import FULL_PRECISION, INEXACT, Array
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Accuracy, Scale

MAX_ROOTS = 8


def of_roots(a: Array) -> Gathered:
    need(a.ndim == 1 and 0 < a.size <= MAX_ROOTS, "it takes a few roots")
    return reading_all(a.size + 1, a)


def poly(place: int, roots: Array) -> Any:
    terms: list[Any] = [Number.of(1)]
    for root in roots:
        terms = [x - root * y for x, y in zip([*terms, 0], [0, *terms], strict=True)]
    return terms[place]


@drawing
def square_matrix(d: Drawing) -> Drawn:
    return [d.array((d.integer(1, 4),) * 2)], {}


def of_matrix(a: Array) -> Gathered:
    need(a.ndim == 2 and 0 < len(a) == a.shape[1] <= MAX_ROOTS, "it takes a small square matrix")
    return reading_all(len(a) + 1, a)


def characteristic(place: int, matrix: Array) -> Any:
    """By the Faddeev-LeVerrier recurrence."""
    term, power = Number.of(1), matrix * 0
    for k in range(1, place + 1):
        power = np.dot(matrix, power) + matrix * term
        term = -np.trace(power) / k
    return term


def of_characteristic(place: int, matrix: Array) -> Scale:
    size = length_of(matrix)
    return Scale(size**place * comb(len(matrix), place) * max(place, 1) * len(matrix), size)


@drawing
def padded_with_zeros(d: Drawing) -> Drawn:
    array = d.array((d.integer(2, 5),))
    if d.sometimes():
        return [array], {"strip_zeros": False}
    return [with_zeros(d, array)], {}


def one_for_each_root(a: Array, *, values: list[Array], strip_zeros: bool = True) -> Gathered:
    check_vectors(a)
    start = leading_zeros(values[0])
    need(strip_zeros or not start, "some of the roots would be NaN")
    need(1 < a.size - start <= MAX_ROOTS, "it takes a few roots")
    return reading_all(a.size - start - 1, a[start:])


def power_sum(place: int, terms: Array) -> Any:
    """Of the roots, by Newton's identities. These sums determine the roots, in whatever order."""
    monic, sums = terms / terms[0], []  # type: ignore[var-annotated]
    for k in range(1, place + 2):
        sums.append(-sum((monic[i] * sums[k - i - 1] for i in range(1, k)), monic[k] * k))
    return sums[place]


def of_companion(place: int, terms: Array) -> Scale:
    """The roots are the eigenvalues of a matrix with this norm."""
    size = length_of(terms / terms[0]) + len(terms) ** 0.5
    return Scale(size ** (place + 1) * (place + 1) * len(terms), arb(0))


POWER_SUMS = "ns.cumprod(ns.tile(r, (len(r), 1)), 0).sum(1)"
# Eigenvalues have no derivative where they meet, although these functions of them do.
BY_EIGENVALUES: dict[str, Any] = {
    "accuracy": Accuracy.NORMWISE,
    "dtypes": FULL_PRECISION,
    "differentiable": False,
}


OPS = [
    polynomial(
        "poly", poly, "xp.poly", arguments=vectors(1, MAX_ROOTS), gather=of_roots, dtypes=INEXACT
    ),
    polynomial(
        "characteristic_polynomial",
        characteristic,
        "xp.poly",
        arguments=square_matrix,
        gather=of_matrix,
        scale=of_characteristic,
        **BY_EIGENVALUES,
    ),
    polynomial(
        "roots",
        power_sum,
        f"r = jax.numpy.roots(a, strip_zeros=strip_zeros); {POWER_SUMS}",
        f"r = numpy.roots(a); {POWER_SUMS}",
        arguments=padded_with_zeros,
        gather=one_for_each_root,
        scale=of_companion,
        requires=has_no_subnormal_terms,
        **BY_EIGENVALUES,
    ),
]
