"""Hermitian eigenproblems: generalised, banded and tridiagonal, with a selection of values."""

from collections.abc import Callable
from typing import Any

import numpy as np

from difffuzz.catalogue.hints import hinted
from difffuzz.catalogue.linalg.problems import drawings, storage
from difffuzz.catalogue.linalg.problems.banded import half_bands
from difffuzz.catalogue.linalg.problems.declare import (
    MARGIN,
    Invariant,
    Sides,
    decomposition,
    provided,
    regular,
    sides_of,
    sizeable,
)
from difffuzz.catalogue.linalg.problems.drawings import Options, held, normal, with_junk
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.matrices import adjoint, hermitian
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape
from difffuzz.ops.api import of_ranks, when
from difffuzz.ops.gathers import need

Pairs = tuple[Array, Array]  # eigenvalues, and their vectors as columns


def of_dense(a: Array, b: Array | None = None, *, lower: bool = True, type: int = 1) -> Pairs:
    a = storage.mirrored(a, lower=lower)
    if b is None:
        return np.linalg.eigh(a)
    b = storage.positive_definite(regular(storage.mirrored(b, lower=lower), 1 / MARGIN))
    inverse = np.linalg.inv(factor := np.linalg.cholesky(b))
    left = inverse if type == 1 else adjoint(factor)
    values, vectors = np.linalg.eigh(left @ a @ adjoint(left))
    return values, (factor if type == 3 else adjoint(inverse)) @ vectors


def of_bands(a: Array, *, lower: bool = False) -> Pairs:
    return np.linalg.eigh(storage.from_half_bands(a, lower=lower))


def of_diagonals(a: Array, b: Array) -> Pairs:
    return np.linalg.eigh(np.diag(a) + np.diag(b, -1))


def selected(values: Array, places: Shape | None, between: Shape | None) -> Array:
    """Which are chosen. They have to stand clear of the others, and of the interval's ends."""
    order, least = np.arange(len(values)), abs(values).max() * MARGIN
    is_chosen = (places[0] <= order) & (order <= places[1]) if places else order >= 0
    if between:
        provided((abs(np.subtract.outer(values, between)) > least / 8).all())
        is_chosen = (between[0] < values) & (values <= between[1])
    provided((np.subtract.outer(values[is_chosen], values[~is_chosen]) ** 2 > least**2).all())
    return np.asarray(is_chosen)


def invariants(solve: Callable[..., Pairs]) -> dict[str, Invariant]:
    """Those of the vectors are square however many are chosen, and do not mind their phases."""

    def truth(make: Callable[[Array, Array], Array], *, has_values: bool = True) -> Any:
        def of_problem(
            *operands: Array,
            places: Shape | None = None,
            between: Shape | None = None,
            lower: bool | None = None,
            type: int | None = None,
        ) -> Array:
            given = {"lower": lower, "type": type}
            w, v = solve(*operands, **{name: x for name, x in given.items() if x is not None})
            is_chosen = selected(w, places, between)
            if has_values and is_chosen.any():
                sizeable(w[is_chosen], abs(w).max())
            result = make(w[is_chosen], v[:, is_chosen])
            return np.pad(result, (0, len(w) - len(result))) if between else result

        return of_problem

    padded = "ns.pad(w, (0, shapes[0][-1] - w.size))"
    return {
        "values": Invariant(f"w if between is None else {padded}", truth(lambda w, v: w), "k"),
        "product": Invariant(
            "(v * w[..., None, :]) @ v.mT.conj()", truth(lambda w, v: v * w @ adjoint(v)), "nn"
        ),
        "projector": Invariant(
            "v @ v.mT.conj()", truth(lambda w, v: v @ adjoint(v), has_values=False), "nn"
        ),
    }


def with_count(sides: Sides, places: Shape | None, between: Shape | None) -> Sides:
    need(places is None or between is None, "there are two selections")
    first, last = (0, sides["n"] - 1) if places is None else places
    low, high = (0, 1) if between is None else between
    need(0 <= first <= last < sides["n"] and low < high, "the selection is empty or out of range")
    return sides | {"k": last + 1 - first}


def dense_sides(
    a: Shape,
    b: Shape | None = None,
    *,
    places: Shape | None = None,
    between: Shape | None = None,
    lower: bool = True,
    alone: bool = False,
) -> Sides:
    return with_count(sides_of("nn nn", a, b), places, between)


def banded_sides(
    a: Shape,
    *,
    places: Shape | None = None,
    between: Shape | None = None,
    lower: bool = False,
    alone: bool = False,
) -> Sides:
    return with_count(sides_of("wn", a), places, between)


def tridiagonal_sides(
    a: Shape,
    b: Shape,
    *,
    places: Shape | None = None,
    between: Shape | None = None,
    alone: bool = False,
) -> Sides:
    need(len(a) == 1 and b == (a[0] - 1,), "the diagonals do not fit")
    return with_count(sides_of("n", a), places, between)


def selection(d: Drawing, batch: Shape, side: int) -> Options:
    """With `alone`, only the values are asked for."""
    first, low = d.integer(0, side - 1), d.integer(-3, 1)
    by_place: Options = {"places": (first, d.integer(first, side - 1))}
    by_value: Options = {"between": (low, low + d.integer(1, 4))}
    options = dict(d.pick({}, by_place, {} if batch else by_value))
    if d.flip():
        options |= {"invariant": "values", **d.some(alone=True)}
    return options


@drawing
def dense_problems(d: Drawing) -> Drawn:
    batch, side, options = drawings.batch(d), drawings.side(d), d.some(lower=d.flip())
    shape, lower = (*batch, side, side), bool(options.get("lower", True))
    arrays = [hermitian(drawings.varied(d, *shape)) / 2, drawings.definite(d, *shape)]
    arrays = [with_junk(d, x, lower=lower) for x in arrays[: d.pick(1, 2)]]
    return held(d, *arrays, **options, **selection(d, batch, side))


@drawing
def banded_problems(d: Drawing) -> Drawn:
    bands, options = half_bands(d, is_definite=False)
    return held(d, bands, **options, **selection(d, bands.shape[:-2], bands.shape[-1]))


@drawing
def tridiagonal_problems(d: Drawing) -> Drawn:
    batch, side = drawings.batch(d), drawings.side(d, 2)
    diagonal, beside = normal(d, *batch, side), normal(d, *batch, side - 1)
    if d.sometimes():  # it then falls into blocks
        beside[..., d.integer(0, side - 2)] = 0
    return held(d, diagonal, beside, **selection(d, batch, side))


def is_selecting(case: Case) -> bool:
    return "places" in case.options or "between" in case.options


def fits(core: int) -> Callable[[Case], bool]:
    """In a batch, an interval would hold different numbers of values."""

    def test(case: Case) -> bool:
        is_one = all(len(x.shape) == core for x in case.operands)
        has_no_vectors = case.options["invariant"] == "values" or not case.options.get("alone")
        return has_no_vectors and (is_one or "between" not in case.options)

    return test


def suits_its_driver(case: Case) -> bool:
    driver = str(case.options.get("driver", ""))
    has_vectors = case.options["invariant"] != "values" or not case.options.get("alone")
    if driver in ("", "d", "stevd", "stev", "sterf") and "driver" in case.options:
        return not is_selecting(case) and not (driver == "sterf" and has_vectors)
    return driver != "r" or len(case.operands) == 1


def giving_pairs(call: str) -> str:
    return f"w = {call[:-1]}, eigvals_only=alone); w, v = (w, None) if alone else w"


VALUES: dict[str, Any] = {"implies": "alone", "takes": when(invariant="values")}
DENSE = (
    "a, b=b, lower=lower, type=type, subset_by_index=places, subset_by_value=between, "
    'driver=omitted if driver is None else ("ev" if b is None else "gv") + driver'
)
PLACES = 'select="i" if places else "v" if between else omitted'
SELECT = f"{PLACES}, select_range=places if places else between if between else omitted"
TOLERANCE = "tol=1e-18 if tight else omitted"
TRIDIAGONAL = f"a, b, {SELECT}, {TOLERANCE}, lapack_driver=driver"
MOST_VALUES = "max_ev=shapes[0][-1] if counted else omitted"
BANDED = f"a, lower=lower, {SELECT}"

OPS = [
    decomposition(
        "eigh_selected",
        [
            hinted(giving_pairs(f"scipy.linalg.eigh({DENSE})"), "a b"),
            hinted(f"w = scipy.linalg.eigvalsh({DENSE})", "a b", **VALUES),
            hinted(
                giving_pairs("jax.scipy.linalg.eigh(a, lower=lower)"),
                "a b",
                implies="driver type",
                takes=lambda case: len(case.operands) == 1 and not is_selecting(case),
            ),
        ],
        invariants(of_dense),
        arguments=dense_problems,
        sides=dense_sides,
        requires=lambda case: fits(2)(case) and suits_its_driver(case),
        # The driver's name is "ev" or "gv" and then this.
        choices={"type": (2, 3, 1), "driver": ("x", "d", "r", "")},
    ),
    decomposition(
        "eigh_banded",
        [
            hinted(
                giving_pairs(f"scipy.linalg.eig_banded({BANDED}, {MOST_VALUES})"),
                "a_band",
            ),
            hinted(f"w = scipy.linalg.eigvals_banded({BANDED})", "a_band", **VALUES),
        ],
        invariants(of_bands),
        arguments=banded_problems,
        sides=banded_sides,
        requires=fits(2),
        choices={"counted": (True,)},
    ),
    decomposition(
        "eigh_tridiagonal",
        [
            hinted(giving_pairs(f"scipy.linalg.eigh_tridiagonal({TRIDIAGONAL})")),
            hinted(f"w = scipy.linalg.eigvalsh_tridiagonal({TRIDIAGONAL})", **VALUES),
            hinted(
                giving_pairs(f"jax.scipy.linalg.eigh_tridiagonal(a, b, {SELECT}, {TOLERANCE})"),
                checks=False,
                implies="driver",
                takes=lambda case: "between" not in case.options and of_ranks(1, 1)(case),
            ),
        ],
        invariants(of_diagonals),
        arguments=tridiagonal_problems,
        sides=tridiagonal_sides,
        cores=(1, 1),
        dtypes=FULL_FLOATS,
        requires=lambda case: fits(1)(case) and suits_its_driver(case),
        choices={"driver": ("stemr", "stebz", "stev", "stevd", "sterf", "auto"), "tight": (True,)},
    ),
]
