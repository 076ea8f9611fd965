"""Solves and inverses that are told the matrix's structure, or that are given its factors."""

from typing import Any

import numpy as np

from difffuzz.catalogue.hints import MAY_OVERWRITE, hinted
from difffuzz.catalogue.linalg.problems import drawings
from difffuzz.catalogue.linalg.problems.declare import (
    choosing,
    problem,
    provided,
    regular,
    shape_of,
    sides_of,
)
from difffuzz.catalogue.linalg.problems.drawings import held, normal, with_junk
from difffuzz.catalogue.linalg.problems.storage import mirrored, positive_definite
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.matrices import adjoint, hermitian
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape, kind
from difffuzz.ops.api import when
from difffuzz.ops.op import ResultDtype

ALL = 99
# How many diagonals there may be under the main one, and over it.
BANDS = {
    "diagonal": (0, 0),
    "upper triangular": (0, ALL),
    "lower triangular": (ALL, 0),
    "tridiagonal": (1, 1),
}
IN_JAX = ("gen", "sym", "her", "pos")
OF_INVERSES = (*IN_JAX, "general", "diagonal", "upper triangular", "lower triangular")
OF_SOLVES = (*OF_INVERSES, "tridiagonal", "banded", "symmetric", "hermitian", "positive definite")
MIRRORED = ("sym", "her", "pos")  # by their first letters
TRANSPOSES = (1, 2, 0, "T", "C", "N")


def within(a: Array, below: int, above: int) -> Array:
    return np.tril(np.triu(a, -below), above)


def structured(d: Drawing, structure: str, *shape: int) -> Array:
    a = normal(d, *shape)
    if structure.startswith("pos"):
        return drawings.definite(d, *shape)
    if structure.startswith(MIRRORED):
        return hermitian(a) if structure.startswith("her") else np.asarray(a + a.mT)
    widths = (2, 1) if structure == "banded" else BANDS.get(structure, (ALL, ALL))
    return within(a + 3 * np.eye(shape[-1]), *widths)


def assuming(structures: tuple[str, ...], *, is_system: bool) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        batch, side, options = drawings.batch(d), drawings.side(d), d.some(lower=True)
        if d.flip():  # it is to be detected in each matrix, unless an assumption is added later
            each = [structured(d, d.pick(*OF_SOLVES), side, side) for _ in np.ndindex(batch)]
            a = np.reshape(each, (*batch, side, side))
        else:
            options["assume_a"] = structure = d.pick(*IN_JAX, *structures)
            a = structured(d, structure, *batch, side, side)
            if structure.startswith(MIRRORED):
                a = with_junk(d, a, lower="lower" in options)
        if not is_system:
            return held(d, a, **options)
        if kind(d.dtype) == "float" and d.pick(False, False, True):
            options["transposed"] = True
        return held(d, a, drawings.right_side(d, batch, side), **options)

    return drawing(draw)


def as_assumed(a: Array, assume_a: str, lower: bool) -> Array:
    if not assume_a.startswith(MIRRORED):
        provided((within(a, *BANDS.get(assume_a, (ALL, ALL))) == a).all())
        return regular(a)
    whole = mirrored(a, lower=lower, hermitian=not assume_a.startswith("sym"))
    return positive_definite(whole) if assume_a.startswith("pos") else regular(whole)


def inverse(a: Array, *, assume_a: str = "gen", lower: bool = False) -> Array:
    return np.linalg.inv(as_assumed(a, assume_a, lower))


def solve(
    a: Array, b: Array, *, assume_a: str = "gen", lower: bool = False, transposed: bool = False
) -> Array:
    whole = as_assumed(a, assume_a, lower)
    return np.linalg.solve(whole.T if transposed else whole, b)


def inverse_shape(a: Shape, *, lower: bool = False) -> Shape:
    return shape_of("nn", sides_of("nn", a))


def solution_shape(a: Shape, b: Shape, *, lower: bool = False, transposed: bool = False) -> Shape:
    return shape_of("nk", sides_of("nn nk?", a, b))


def has_the_same_batch(case: Case) -> bool:
    """Otherwise the libraries disagree on whether the right side is a batch of vectors."""
    a, b = case.operands
    return a.shape[:-2] == b.shape[:-2]


@drawing
def factored_systems(d: Drawing) -> Drawn:
    batch, side, by = drawings.batch(d), drawings.side(d), d.pick("lu", "triangle", "cholesky")
    options = {} if by == "lu" else d.some(lower=True)
    a = structured(d, "pos" if by == "cholesky" else "gen", *batch, side, side)
    if by == "cholesky":
        a = with_junk(d, a, lower=bool(options))
    if by == "triangle":
        options |= d.some(unit=True)
    a = normal(d, *a.shape) if by == "lu" else a
    return held(d, a, drawings.right_side(d, batch, side), by=by, **options)


def factored_shape(
    a: Shape, b: Shape, *, by: str, lower: bool = False, unit: bool = False
) -> Shape:
    return solution_shape(a, b)


def solve_by_factors(
    a: Array, b: Array, *, by: str, trans: int | str = 0, lower: bool = False, unit: bool = False
) -> Array:
    if by == "cholesky":
        return solve(a, b, assume_a="pos", lower=lower)
    if by == "triangle":
        a = np.tril(a, -unit) if lower else np.triu(a, unit)
        a = a + unit * np.eye(len(a))
    a = a.T if trans in (1, "T") else adjoint(a) if trans in (2, "C") else a
    return np.linalg.solve(regular(a), b)


def factor(a: Array, *, lower: bool = False) -> Array:
    return np.linalg.cholesky(as_assumed(a, "pos", lower), upper=not lower)


@drawing
def definite_triangles(d: Drawing) -> Drawn:
    options, side = d.some(lower=True), drawings.side(d)
    a = drawings.definite(d, *drawings.batch(d), side, side)
    return held(d, drawings.scaled(d, with_junk(d, a, lower=bool(options))), **options)


def measure(a: Array, *, by: str) -> Any:
    return np.linalg.det(regular(a)) if by == "det" else np.linalg.norm(a)


def measure_shape(a: Shape, *, by: str) -> Shape:
    return inverse_shape(a)[:0]


ASSUMED = "assume_a=assume_a, lower=lower"
BY_LU = "sp.linalg.lu_solve(sp.linalg.lu_factor(a), b, trans=trans)"
LU: dict[str, Any] = {
    "implies": "by",
    "takes": lambda case: when(by="lu")(case) and case.options.get("trans", 0) in (0, 1, 2),
}

OPS = [
    problem(
        "solve_assuming",
        solve,
        hinted(f"scipy.linalg.solve(a, b, {ASSUMED}, transposed=transposed)", "a b"),
        hinted(
            f"jax.scipy.linalg.solve(a, b, {ASSUMED}, debug={MAY_OVERWRITE})",
            "a b",
            takes=lambda case: case.options.get("assume_a", "gen") in IN_JAX,
        ),
        arguments=assuming(OF_SOLVES, is_system=True),
        shape=solution_shape,
        requires=has_the_same_batch,
        choices={"assume_a": OF_SOLVES},
    ),
    problem(
        "inv_assuming",
        inverse,
        hinted(f"scipy.linalg.inv(a, {ASSUMED})", "a"),
        hinted(
            "jax.scipy.linalg.inv(a)",
            "a",
            implies="assume_a lower",
            takes=lambda case: not str(case.options.get("assume_a")).startswith(MIRRORED),
        ),
        arguments=assuming(OF_INVERSES, is_system=False),
        shape=inverse_shape,
        choices={"assume_a": OF_INVERSES},
    ),
    problem(
        "solve_by_factors",
        solve_by_factors,
        hinted(BY_LU, "b", **LU),
        hinted(
            "sp.linalg.solve_triangular(a, b, trans=trans, lower=lower, unit_diagonal=unit)",
            "b",
            **choosing("by", "triangle"),
        ),
        hinted(
            "sp.linalg.cho_solve(sp.linalg.cho_factor(a, lower=lower), b)",
            "b",
            **choosing("by", "cholesky"),
        ),
        arguments=factored_systems,
        shape=factored_shape,
        requires=has_the_same_batch,
        choices={"by": ("lu", "triangle", "cholesky"), "trans": TRANSPOSES},
    ),
    problem(
        "cholesky_of_triangle",
        factor,
        hinted("sp.linalg.cholesky(a, lower=lower)", "a"),
        hinted(
            "r, is_lower = sp.linalg.cho_factor(a, lower=lower); "
            "ns.where(ns.all(is_lower), ns.tril(r), ns.triu(r))",
            "a",
        ),
        arguments=definite_triangles,
        shape=inverse_shape,
    ),
    problem(
        "measure_with_hints",
        measure,
        hinted("sp.linalg.det(a)", "a", **choosing("by", "det")),
        hinted(
            "scipy.linalg.norm(a, axis=omitted if rank == 2 else (-2, -1))",
            **choosing("by", "norm"),
        ),
        arguments=drawings.squares(entries=normal),
        shape=measure_shape,
        result_dtype=ResultDtype.UNRULED,
        choices={"by": ("det", "norm")},
    ),
]
