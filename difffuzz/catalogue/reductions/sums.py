"""Sums, products, means and moments."""

from collections.abc import Callable
from typing import Any

import numpy as np

from difffuzz.catalogue.reductions.declare import (
    KEEPDIMS,
    NUMPY_AXES,
    TORCH_AXES,
    in_all,
    in_numpy,
    reduction,
)
from difffuzz.exact import terms
from difffuzz.exact.number import NAN, Number, Unspecified
from difffuzz.exact.terms import count, each, mean, product, running_total, sqrt, squared, total
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_LONG, Drawing, arrays, drawing, perhaps_axis
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FLOATS, INEXACT, Array, kind
from difffuzz.ops import gathers
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Accuracy, ResultDtype


def converts_floats(case: Case) -> bool:
    return "dtype" not in case.options or kind(case.dtype) == "float"


IN_A_DTYPE: dict[str, Any] = {
    "choices": {**KEEPDIMS, "dtype": ("float64", "float32")},
    "requires": converts_floats,
}
MOMENT: dict[str, Any] = {
    "choices": {**KEEPDIMS, "ddof": (0, 1, 2)},
    "result_dtype": ResultDtype.COMPONENT,
}


def without_nan(numbers: Array, instead: Any) -> Any:
    return each(lambda x: Number.of(instead) if x.is_nan else x, numbers)


def present(numbers: Array) -> int:
    return count(numbers, lambda x: not x.is_nan)


def nanmean(numbers: Array) -> Any:
    return total(without_nan(numbers, 0)) / present(numbers)


def per_freedom(amount: Any, freedom: int) -> Any:
    if freedom <= 0:
        raise Unspecified("no degrees of freedom")
    return amount / freedom


def deviations(numbers: Array) -> tuple[Any, int]:
    """From the mean, and how many count."""
    return numbers - mean(numbers), count(numbers)


def nan_deviations(numbers: Array) -> tuple[Any, int]:
    if any(not x.is_finite and not x.is_nan for x in numbers):
        return numbers * NAN, present(numbers)
    return without_nan(numbers - nanmean(numbers), 0), present(numbers)


def variance(numbers: Array, *, ddof: int) -> Any:
    spread, size = deviations(numbers)
    return per_freedom(total(squared(spread)), size - ddof)


def nanvariance(numbers: Array, *, ddof: int) -> Any:
    spread, size = nan_deviations(numbers)
    return per_freedom(total(squared(spread)), size - ddof)


def deviation_of(centred: Callable[[Array], tuple[Any, int]]) -> Callable[..., Any]:
    """It is a norm, so its squares may no more leave the dtype's range than a norm's."""

    def formula(numbers: Array, *, ddof: int) -> Any:
        spread, size = centred(numbers)
        return terms.norm(spread) * sqrt(per_freedom(Number.of(1), size - ddof))

    return formula


def covariance(x: Array, y: Array, *, ddof: int) -> Any:
    centred, other = (each - running_total(each) / len(each) for each in (x, y))
    return per_freedom(terms.dot(centred, np.conjugate(other)), len(x) - ddof)


def correlation(x: Array, y: Array) -> Any:
    spreads = [sqrt(abs(covariance(each, each, ddof=1))) for each in (x, y)]
    if any(each.is_finite and not each.value > 0 for each in spreads):
        raise Unspecified("a variable that does not vary")
    return covariance(x, y, ddof=1) / spreads[0] / spreads[1]


def pairs_of_rows(a: Array) -> Gathered:
    need(a.ndim == 2 and min(a.shape) > 1, "it takes two variables and two observations at least")
    return gathers.row_and_column(a, a.T)


@drawing
def weighted(d: Drawing) -> Drawn:
    shape = d.shape(most=MAX_LONG, least=1)
    axis = perhaps_axis(d, shape)
    return [d.array(shape), d.array(shape, np.abs)], {} if axis is None else {"axis": axis}


def average(numbers: Array, weights: Array) -> Any:
    if not abs((whole := total(weights)).value) > 0:
        raise Unspecified("weights that add up to nothing")
    return total(numbers * weights) / whole


def with_weights(
    a: Array, b: Array, *, axis: int | None = None, keepdims: bool = False
) -> Gathered:
    need(a.shape == b.shape, "the shapes differ")
    return gathers.reductions(a, b, axis=axis, keepdims=keepdims)


OBSERVED: dict[str, Any] = {
    "arguments": arrays(ranks=[2], least=2),
    "gather": pairs_of_rows,
    "dtypes": INEXACT,
    "result_dtype": ResultDtype.UNRULED,
    "finite_only": True,
    "is_order_free": False,
}

OPS = [
    reduction(
        "sum",
        lambda numbers: total(numbers),
        *in_all("sum", "dtype=dtype"),
        accuracy=Accuracy.SUMMATION,
        **IN_A_DTYPE,
    ),
    reduction(
        "nansum", lambda x: total(without_nan(x, 0)), *in_all("nansum", "dtype=dtype"), **IN_A_DTYPE
    ),
    reduction("mean", mean, *in_all("mean", "dtype=dtype"), **IN_A_DTYPE),
    reduction("nanmean", nanmean, *in_all("nanmean"), dtypes=INEXACT),
    reduction("prod", product, *in_all("prod", "dtype=dtype"), **IN_A_DTYPE),
    reduction("nanprod", lambda x: product(without_nan(x, 1)), in_numpy("nanprod"), dtypes=INEXACT),
    reduction(
        "var",
        variance,
        f"torch.var(a, {TORCH_AXES}, correction=ddof)",
        in_numpy("var", "ddof=ddof"),
        **MOMENT,
    ),
    reduction(
        "std",
        deviation_of(deviations),
        f"torch.std(a, {TORCH_AXES}, correction=ddof)",
        in_numpy("std", "ddof=ddof"),
        **MOMENT,
    ),
    reduction("nanvar", nanvariance, in_numpy("nanvar", "ddof=ddof"), dtypes=FLOATS, **MOMENT),
    reduction(
        "nanstd",
        deviation_of(nan_deviations),
        in_numpy("nanstd", "ddof=ddof"),
        dtypes=FLOATS,
        **MOMENT,
    ),
    reduction(
        "average",
        average,
        f"xp.average(a, weights=b, {NUMPY_AXES})",
        arguments=weighted,
        gather=with_weights,
        dtypes=INEXACT,
        finite_only=True,
    ),
    reduction(
        "cov",
        covariance,
        "torch.cov(a, correction=ddof)",
        "xp.cov(a, ddof=ddof)",
        choices={"ddof": (1, 0)},
        **OBSERVED,
    ),
    reduction("corrcoef", correlation, "torch.corrcoef", "xp.corrcoef", choices={}, **OBSERVED),
]
