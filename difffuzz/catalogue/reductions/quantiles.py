"""Medians, quantiles and the mode."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from functools import wraps
from itertools import accumulate
from typing import Any

from difffuzz.catalogue.reductions.declare import (
    KEEPDIMS,
    MAX_PAST_HALF,
    NUMPY_AXES,
    TORCH_AXES,
    has_one_axis,
    has_one_axis_at_most,
    in_numpy,
    of_some,
    reduction,
    without_nan,
)
from difffuzz.catalogue.reductions.operands import fill_for, one_array, with_ties
from difffuzz.exact.number import NAN, AnyOf, Number, Unspecified
from difffuzz.exact.order import order, place_of, ranked
from difffuzz.exact.terms import Counted, count
from difffuzz.generate.drawing import WITH_AXES, Drawing, perhaps_axes, perhaps_axis
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_FLOATS, REALS, Array
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.op import Accuracy, Op, ResultDtype

# Each times a length is exact, so that there is no doubt which neighbours are meant.
SHARES = (0.5, 0.25, 0.75, 0.0, 1.0, 0.125, 0.875)
TORCH_METHODS = ("linear", "lower", "higher", "midpoint", "nearest")
JAX_METHODS = (*TORCH_METHODS, "inverted_cdf")
# Hyndman and Fan's alpha and beta, for the methods that draw lines between the points.
PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (Fraction(0), Fraction(1)),
    "hazen": (Fraction(1, 2),) * 2,
    "weibull": (Fraction(0),) * 2,
    "median_unbiased": (Fraction(1, 3),) * 2,
    "normal_unbiased": (Fraction(3, 8),) * 2,
}
METHODS = (*JAX_METHODS, "averaged_inverted_cdf", "closest_observation", *PLOTTING_POSITIONS)


def at_ranks(numbers: Array, *ranks: int) -> list[Number]:
    if not isinstance(numbers, Counted):
        return ranked(numbers, *ranks)
    places = order(numbers)
    ends = list(accumulate(numbers.counts[place] for place in places))
    return [numbers[places[bisect_right(ends, rank)]] for rank in ranks]


def rank_of(q: Fraction, length: int, method: str) -> Fraction | int:
    """From 0. It may lie between two ranks, or past either end."""
    if method in PLOTTING_POSITIONS:
        alpha, beta = PLOTTING_POSITIONS[method]
        return q * (length + 1 - alpha - beta) + alpha - 1
    linear, below = q * (length - 1), q * length
    if method == "nearest" and linear.denominator == 2:
        raise Unspecified("the libraries break this tie each in its own way")
    ranks: dict[str, Fraction | int] = {
        "linear": linear,
        "lower": math.floor(linear),
        "higher": math.ceil(linear),
        "midpoint": Fraction(math.floor(linear) + math.ceil(linear), 2),
        "nearest": round(linear),
        "inverted_cdf": math.ceil(below) - 1,
        "averaged_inverted_cdf": Fraction(math.ceil(below) - 1 + math.floor(below), 2),
        "closest_observation": round(below) - 1,
    }
    return ranks[method]


def quantile(numbers: Array, *, q: float, method: str = "linear") -> Any:
    rank = min(max(rank_of(Fraction(q), count(numbers), method), 0), count(numbers) - 1)
    low, high = at_ranks(numbers, math.floor(rank), math.ceil(rank))
    share: Any = Fraction(rank % 1)
    if method == "median_unbiased":  # no float holds its thirds, so its rank is rounded
        if not share:
            raise Unspecified("rounding decides which neighbours are meant")
        share = Number.of(rank) * 1 - math.floor(rank)
    elif not share:
        return low
    if not (low.is_finite and high.is_finite):
        raise Unspecified("a point between an infinity and another number")
    return low + (high - low) * share


def median(numbers: Array) -> Any:
    low, high = at_ranks(numbers, (count(numbers) - 1) // 2, count(numbers) // 2)
    return (low + high) / 2


def lower_median(numbers: Array) -> Any:
    return at_ranks(numbers, (count(numbers) - 1) // 2)[0]


def minding_nan(formula: Callable[..., Any], *, skips: bool) -> Callable[..., Any]:
    @wraps(formula)
    def minded(numbers: Array, **options: Any) -> Any:
        present = without_nan(numbers)
        is_lost = not len(present) or (len(present) < len(numbers) and not skips)
        return NAN if is_lost else formula(present, **options)

    return minded


def with_methods(methods: tuple[str, ...]) -> Callable[[Case], bool]:
    return lambda case: case.options.get("method", "linear") in methods


def quantile_apis(nan: str, q: str, numpy_a: str = "a", numpy_more: str = "") -> list[list[Api]]:
    def is_for_torch(case: Case) -> bool:
        has_kernel = case.dtype in FULL_FLOATS and has_one_axis_at_most(case)
        return has_kernel and with_methods(TORCH_METHODS)(case)

    in_torch = f"torch.{nan}quantile(a, {q}, {TORCH_AXES}, interpolation=method)"
    apis = [spelled(in_torch, takes=is_for_torch)]
    for name, share in ((f"{nan}quantile", q), (f"{nan}percentile", f"100 * {q}")):
        rest = f"{share}, {NUMPY_AXES}, method=method"
        apis.append(spelled(f"jax.numpy.{name}(a, {rest})", takes=with_methods(JAX_METHODS)))
        apis.append(spelled(f"numpy.{name}({numpy_a}, {rest}, {numpy_more})"))
    return apis


def statistics(nan: str) -> list[Op]:
    """`nan` is the prefix of those that skip NaN, or empty."""
    skips, fill, lower = bool(nan), fill_for(nan), f"torch.{nan}median"
    middle, lower_middle = (minding_nan(x, skips=skips) for x in (median, lower_median))
    details: dict[str, Any] = {
        "arguments": one_array(fill, perhaps_axes, most=MAX_PAST_HALF),
        "gather": of_some,
        "dtypes": REALS,
    }
    return [
        reduction(f"{nan}median", middle, in_numpy(f"{nan}median"), **details),
        reduction(
            f"{nan}median_overwriting",
            middle,
            f"numpy.{nan}median(a.copy(), {NUMPY_AXES}, overwrite_input=True)",
            **details,
        ),
        reduction(
            f"lower_{nan}median",
            lower_middle,
            f"{lower}(a) if axis is None else {lower}(a, axis, keepdim=keepdims)[0]",
            accuracy=Accuracy.EXACT,
            result_dtype=ResultDtype.COMMON,
            requires=lambda case: "axis" in case.options or not case.options,
            **details | {"arguments": one_array(fill, perhaps_axis, most=MAX_PAST_HALF)},
        ),
        reduction(
            f"lower_{nan}median_indices",
            lambda numbers: place_of(lower_middle(numbers), numbers),
            f"{lower}(a, axis, keepdim=keepdims)[1]",
            **PLACE | {"arguments": one_array(fill, Drawing.axis, WITH_AXES)},
        ),
        reduction(
            f"{nan}quantile",
            minding_nan(quantile, skips=skips),
            *quantile_apis(nan, "q"),
            choices={**KEEPDIMS, "q": SHARES, "method": METHODS},
            result_dtype=ResultDtype.UNRULED,
            **details,
        ),
    ]


def modes(numbers: Array) -> list[Any]:
    counts = Counter(x.plain for x in numbers)
    most = max(counts.values())
    return sorted(value for value, times in counts.items() if times == most)


def places_of_modes(numbers: Array) -> AnyOf:
    values = set(modes(numbers))
    return AnyOf([place for place, x in enumerate(numbers) if x.plain in values])


PLACE: dict[str, Any] = {
    "arguments": one_array(with_ties, Drawing.axis, WITH_AXES),
    "gather": of_some,
    "accuracy": Accuracy.EXACT,
    "dtypes": REALS,
    "result_dtype": ResultDtype.WHOLE,
    "requires": has_one_axis,
    "is_order_free": False,
}

OPS = [
    *statistics(""),
    *statistics("nan"),
    reduction(
        "mode",
        lambda numbers: AnyOf(modes(numbers)),
        "torch.mode(a, axis, keepdim=keepdims)[0]",
        f"scipy.stats.mode(a, {NUMPY_AXES})[0]",
        differentiable=False,
        finite_only=True,
        **PLACE | {"result_dtype": ResultDtype.COMMON},
    ),
    reduction(
        "mode_indices",
        places_of_modes,
        "torch.mode(a, axis, keepdim=keepdims)[1]",
        finite_only=True,
        **PLACE,
    ),
]
