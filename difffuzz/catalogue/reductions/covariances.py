"""Covariances and correlations. The operand `b` is how often each observation was made."""

from typing import Any

import numpy as np

from difffuzz.catalogue.reductions.declare import (
    FLOAT_DTYPE,
    converts_soundly,
    minds_gaps,
    reduction,
    with_gaps,
)
from difffuzz.catalogue.reductions.operands import one_in_four
from difffuzz.exact.number import Number, Unspecified
from difffuzz.exact.terms import dot, each, running_total, sqrt
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.values import draw_values
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import NUMBERS, Array, component, is_inexact, kind
from difffuzz.ops import gathers
from difffuzz.ops.gathers import ArrayOption, Gathered, Indices, need, spread
from difffuzz.ops.op import ResultDtype

LAYOUT = "y=y, rowvar=rowvar, dtype=dtype"
WEIGHTS = "fweights=b, aweights=aweights"


def observations(*, has_weights: bool) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        variables, length = d.shape([2], least=2)
        options: dict[str, Any] = {"rowvar": False} if one_in_four(d) else {}

        def table(count: int) -> Dense:
            shape = (length, count) if "rowvar" in options else (count, length)
            return d.array((length,) if d.sometimes() else shape)

        operands = [table(variables)]
        if one_in_four(d):
            options["y"] = table(d.side())
        if has_weights and one_in_four(d):
            operands.append(d.index((length,), 5))
        if has_weights and one_in_four(d):
            dtype = component(d.dtype) if is_inexact(d.dtype) else "float64"
            if dtype in d.scope.dtypes:
                options["aweights"] = Dense(np.abs(draw_values(d.draw, (length,), dtype)))
        return operands, options

    return drawing(draw)


def pairs_of_variables(a: Array, *, y: ArrayOption = None, rowvar: bool = True) -> Gathered:
    tables = [x for x in (a, y) if x is not None]
    need(all(x.ndim in (1, 2) and x.size for x in tables), "these are not tables")
    rows = np.vstack([x if rowvar else x.T for x in tables])
    need(rows.shape[1] > 1, "it takes two observations at least")
    return Gathered((), [rows[0]] * 2) if len(rows) == 1 else gathers.row_and_column(rows, rows.T)


def weighted_pairs(
    a: Array,
    b: Indices | None = None,
    *,
    y: ArrayOption = None,
    aweights: ArrayOption = None,
    rowvar: bool = True,
) -> Gathered:
    shape, pair, _ = pairs_of_variables(a, y=y, rowvar=rowvar)
    weights = [x for x in (b, aweights) if x is not None]
    need(all(x.shape == pair[0].shape[-1:] for x in weights), "one weight for each observation")
    need(b is None or (b >= 0).all(), "a frequency is negative")
    aweights = None if aweights is None else spread(shape, aweights, 1, len(shape))
    return with_gaps(shape, *pair, aweights, told=lambda at: (b,))


def has_sound_operands(case: Case) -> bool:
    _, arrays = case.as_arguments(case.operands)
    if weights := arrays.get("aweights"):
        is_narrower = is_inexact(case.dtype) and weights.dtype != component(case.dtype)
        if kind(weights.dtype) != "float" or is_narrower or (weights.values < 0).any():
            return False
    return arrays.get("y", case).dtype == case.dtype and converts_soundly(case)


def over(amount: Any, divisor: Any) -> Any:
    if not Number.of(divisor).value > 0:
        raise Unspecified("no weight, no spread, or no degrees of freedom")
    return amount / divisor


def covariance(frequencies: Any, x: Array, y: Array, weights: Any, *, ddof: int) -> Any:
    if frequencies is None and weights is None:
        centred, other = (z - running_total(z) / len(z) for z in (x, y))
        return over(dot(centred, np.conjugate(other)), len(x) - ddof)
    times = 1 if frequencies is None else each(Number.of, frequencies.astype(object))
    shares: Any = times if weights is None else weights * times
    whole = running_total(shares)
    centred, other = (z - over(dot(z, shares), whole) for z in (x, y))
    lost = 1 if weights is None else dot(shares, weights) / whole
    return over(dot(centred * shares, np.conjugate(other)), whole - lost * ddof)


def by_bias(frequencies: Any, x: Array, y: Array, weights: Any, *, bias: bool = False) -> Any:
    return covariance(frequencies, x, y, weights, ddof=0 if bias else 1)


def correlation(x: Array, y: Array) -> Any:
    first, second = (sqrt(abs(covariance(None, z, z, None, ddof=1))) for z in (x, y))
    return over(over(covariance(None, x, y, None, ddof=1), first), second)


OBSERVED: dict[str, Any] = {
    "arguments": observations(has_weights=True),
    "gather": weighted_pairs,
    "dtypes": NUMBERS,
    "result_dtype": ResultDtype.UNRULED,
    "requires": has_sound_operands,
    "finite_only": True,
    "is_order_free": False,
}

OPS = [
    reduction(
        "cov",
        minds_gaps(covariance),
        f"torch.cov(a, correction=ddof, {WEIGHTS})",
        f"xp.cov(a, ddof=ddof, {WEIGHTS}, {LAYOUT})",
        choices={"ddof": (1, 0, 2), **FLOAT_DTYPE},
        **OBSERVED,
    ),
    reduction(
        "cov_by_bias",
        minds_gaps(by_bias),
        f"torch.cov(a, {WEIGHTS})",
        f"xp.cov(a, bias=bias, {WEIGHTS}, {LAYOUT})",
        choices={"bias": (True,), **FLOAT_DTYPE},
        **OBSERVED,
    ),
    reduction(
        "corrcoef",
        correlation,
        "torch.corrcoef(a)",
        f"xp.corrcoef(a, {LAYOUT})",
        choices=FLOAT_DTYPE,
        **OBSERVED | {"arguments": observations(has_weights=False), "gather": pairs_of_variables},
    ),
]
