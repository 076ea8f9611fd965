"""Covariances, correlations and fits of what is not masked."""

from dataclasses import replace
from typing import Any

import numpy as np

from difffuzz.catalogue import fitting
from difffuzz.catalogue.masked.declare import MASKED, is_masked, masked
from difffuzz.catalogue.masked.drawing import last_array, masked_array, with_mask
from difffuzz.catalogue.masked.moments import check_divisible
from difffuzz.exact.number import Unspecified
from difffuzz.exact.terms import dot, running_total, sqrt, stored
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case, Dense, Index, Operand
from difffuzz.model.dtypes import FULL_FLOATS, NUMBERS, Array
from difffuzz.ops import gathers
from difffuzz.ops.gathers import NOTHING, Gathered, need
from difffuzz.ops.op import Accuracy
from difffuzz.oracles.reference import Reference

_LEAST_SPREAD = 2.0**-10  # of a variable, beside its size


@drawing
def observations(d: Drawing) -> Drawn:
    options = d.some(rowvar=False)
    count, variables = d.integer(3, 9), d.integer(2, 4)
    shape = d.pick(*[(count, variables) if options else (variables, count)] * 2, (count,))
    second = last_array(d, d.array(shape)) if len(shape) == 1 or d.sometimes() else []
    return [*masked_array(d, shape), *second], options


def pairs_of_variables(a: Array, b: Array | None = None, *, rowvar: bool = True) -> Gathered:
    """The docs give two arrays of one shape a common mask."""
    need(a.ndim in (1, 2) and min(a.shape) > 1, "it takes two observations at least")
    tables = [a]
    if b is not None:
        need(a.shape == b.shape, "the shapes differ")
        tables = [np.where(is_masked(a) | is_masked(b), NOTHING, x) for x in (a, b)]
    rows = np.vstack([x if rowvar else x.T for x in tables])
    need(len(rows) > 1, "it takes two variables at least")
    return gathers.row_and_column(rows, rows.T)


def covariance(x: Array, y: Array, *, bias: bool = False, ddof: int | None = None) -> Any:
    """Each variable has one mean, of all its observations. The sum is over those that both have."""
    both = [p.stored and q.stored for p, q in zip(x, y, strict=True)]
    freedom = sum(both) - (int(not bias) if ddof is None else ddof)
    if not any(both):
        return MASKED
    if freedom <= 0:
        raise Unspecified("no degrees of freedom")
    check_divisible(np.append(stored(x), stored(y)), 2)
    left, right = (z[both] - running_total(stored(z)) / len(stored(z)) for z in (x, y))
    return dot(left, np.conjugate(right)) / freedom


def spread_of(x: Array) -> Any:
    spread = covariance(x, x)
    if not spread.stored:
        return MASKED
    size = max(abs(each.value) for each in x)
    if not 2.0**-200 < size * _LEAST_SPREAD < abs(spread.value).sqrt():
        raise Unspecified("a variable that hardly varies")
    return sqrt(abs(spread))


def correlation(x: Array, y: Array) -> Any:
    if [each.stored for each in x] != [each.stored for each in y]:
        raise Unspecified("there are several estimates for variables with different gaps")
    spreads = spread_of(x), spread_of(y)
    return covariance(x, y) / spreads[0] / spreads[1] if spreads[0].stored else MASKED


def is_beyond_one(x: Array, y: Array) -> bool:
    """Whichever estimate it is, a coefficient of correlation lies between -1 and 1."""
    spread_of(x), spread_of(y)
    return False


@drawing
def points_with_gaps(d: Drawing) -> Drawn:
    (x, y), options = fitting.draw_points(d, spare=5)
    weights = options.pop("w", None)
    operands: list[Operand] = []
    for array in (x, y, weights) if isinstance(weights, Dense) else (x, y):
        numbers, hidden = with_mask(d, array)  # type: ignore[arg-type]
        if hidden.values.mean() > 0.3:  # too little would be left to fit
            numbers, hidden = array, Index(d.rng().random(array.shape) < 0.1)
        operands += [numbers, hidden]
    return operands, options


def usable_points(x: Array, y: Array, w: Array | None = None) -> Array:
    """Given masks. The docs leave out a point if any part of it is masked."""
    return np.asarray(~(x | y.reshape(len(x), -1).any(1) | (False if w is None else w)))


def fitted(
    x: Array, y: Array, w: Array | None = None, *, deg: int, output: str = "coefficients"
) -> Gathered:
    fitting.shape_of_fit(x, y, deg=deg, output=output, w=w)
    kept = usable_points(*(is_masked(each) for each in (x, y, w) if each is not None))
    weights = None if w is None else w[kept]
    return fitting.fit_gather(x[kept], y[kept], deg=deg, output=output, w=weights)


def polyfit(*operands: Array, deg: int, output: str = "coefficients", rcond: Any = None) -> Any:
    kept = usable_points(*operands[1::2])
    x, y, *w = (each[kept] for each in operands[::2])
    return fitting.polyfit(x, y, deg=deg, output=output, rcond=rcond, w=w[0] if w else None)


def is_well_posed(case: Case) -> bool:
    operands = [x.values for x in case.operands]
    if len(operands) % 2:
        return False
    kept = usable_points(*operands[1::2])
    return fitting.is_well_posed(case, *(x[kept] for x in operands[::4]))


OBSERVED: dict[str, Any] = {"accuracy": Accuracy.STEPS, "dtypes": NUMBERS}
CORRCOEF = "ma.corrcoef(x, y, rowvar=rowvar, allow_masked=True)"

OPS = [
    masked(
        "cov",
        observations,
        pairs_of_variables,
        covariance,
        "ma.cov(x, y, rowvar=rowvar, bias=bias, allow_masked=True, ddof=ddof)",
        choices={"bias": (True,), "ddof": (0, 1, 2)},
        **OBSERVED,
    ),
    masked("corrcoef", observations, pairs_of_variables, correlation, CORRCOEF, **OBSERVED),
    masked(
        "corrcoef_beyond_one",
        observations,
        pairs_of_variables,
        is_beyond_one,
        f"abs({CORRCOEF}.filled(0)) > 1.001",
        gives_mask=False,
        dtypes=FULL_FLOATS,
    ),
    replace(
        masked(
            "polyfit",
            points_with_gaps,
            fitted,
            lambda: None,
            fitting.spelling("ma.polyfit(x, y, deg, rcond=rcond, w=z, {})"),
            gives_mask=False,
            dtypes=FULL_FLOATS,
            choices=fitting.CHOICES,
            requires=is_well_posed,
            is_structured=True,
        ),
        formula=None,
        oracles=[Reference(polyfit)],
    ),
]
