"""Medians, quantiles and the mode."""

import math
from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import Any

from difffuzz.catalogue.reductions.declare import (
    KEEPDIMS,
    NUMPY_AXES,
    TORCH_AXES,
    in_numpy,
    of_some,
    reduction,
)
from difffuzz.exact.number import NAN, AnyOf, Unspecified
from difffuzz.exact.order import ranked
from difffuzz.generate.drawing import MAX_LONG, WITH_AXES, Drawing, arrays, perhaps_axis
from difffuzz.model.dtypes import FLOATS, REALS, Array
from difffuzz.ops.op import Accuracy, Op, ResultDtype

ORDERING: dict[str, Any] = {
    "arguments": arrays(most=MAX_LONG, axis=perhaps_axis),
    "gather": of_some,
    "is_order_free": False,
}
QUANTILES = {
    **KEEPDIMS,
    # Each times a length is exact, so that there is no doubt which neighbours are meant.
    "q": (0.5, 0.25, 0.75, 0.0, 1.0, 0.125, 0.875),
    "method": ("linear", "lower", "higher", "midpoint", "nearest"),
}


def quantile(numbers: Array, *, q: float, method: str = "linear") -> Any:
    place = q * (len(numbers) - 1)
    share = place % 1
    low, high = ranked(numbers, math.floor(place), math.ceil(place))
    if method == "nearest" and share == 0.5:
        raise Unspecified("the libraries break this tie each in its own way")
    if not share or method == "lower" or (method == "nearest" and share < 0.5):
        return low
    if method in ("higher", "nearest"):
        return high
    if not (low.is_finite and high.is_finite):
        raise Unspecified("a point between an infinity and another number")
    return low + (high - low) * (share if method == "linear" else 0.5)


def median(numbers: Array) -> Any:
    low, high = ranked(numbers, (len(numbers) - 1) // 2, len(numbers) // 2)
    return (low + high) / 2


def lower_median(numbers: Array) -> Any:
    return ranked(numbers, (len(numbers) - 1) // 2)[0]


def minding_nan(formula: Callable[..., Any], *, skips: bool) -> Callable[..., Any]:
    @wraps(formula)
    def minded(numbers: Array, **options: Any) -> Any:
        present = [x for x in numbers if not x.is_nan]
        is_lost = not present or (len(present) < len(numbers) and not skips)
        return NAN if is_lost else formula(present, **options)

    return minded


def statistics(nan: str) -> list[Op]:
    """`nan` is the prefix of those that skip NaN, or empty."""
    details = {**ORDERING, "dtypes": FLOATS if nan else REALS}
    lower = f"torch.{nan}median"
    return [
        reduction(
            f"{nan}median",
            minding_nan(median, skips=bool(nan)),
            in_numpy(f"{nan}median"),
            **details,
        ),
        reduction(
            f"lower_{nan}median",
            minding_nan(lower_median, skips=bool(nan)),
            f"{lower}(a) if axis is None else {lower}(a, axis, keepdim=keepdims)[0]",
            accuracy=Accuracy.EXACT,
            result_dtype=ResultDtype.COMMON,
            requires=lambda case: "axis" in case.options or not case.options,
            **details,
        ),
        reduction(
            f"{nan}quantile",
            minding_nan(quantile, skips=bool(nan)),
            f"torch.{nan}quantile(a, q, {TORCH_AXES}, interpolation=method)",
            f"xp.{nan}quantile(a, q, {NUMPY_AXES}, method=method)",
            f"xp.{nan}percentile(a, 100 * q, {NUMPY_AXES}, method=method)",
            choices=QUANTILES,
            result_dtype=ResultDtype.UNRULED,
            **details,
        ),
    ]


def mode(numbers: Array) -> AnyOf:
    counts = Counter(x.plain for x in numbers)
    most = max(counts.values())
    return AnyOf(sorted(value for value, count in counts.items() if count == most))


OPS = [
    *statistics(""),
    *statistics("nan"),
    reduction(
        "mode",
        mode,
        "torch.mode(a, axis, keepdim=keepdims)[0]",
        f"scipy.stats.mode(a, {NUMPY_AXES})[0]",
        accuracy=Accuracy.EXACT,
        dtypes=REALS,
        result_dtype=ResultDtype.COMMON,
        requires=lambda case: "axis" in case.options,
        differentiable=False,
        finite_only=True,
        **ORDERING | {"arguments": arrays(ranks=WITH_AXES, most=MAX_LONG, axis=Drawing.axis)},
    ),
]
