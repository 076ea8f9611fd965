"""What the declarations of layers and losses share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from difffuzz.exact import steps
from difffuzz.exact.number import Number, Unspecified
from difffuzz.exact.terms import is_less
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import Array, Shape, repeated
from difffuzz.ops.gathers import NOTHING, check_size

PERIOD = 251  # of a long operand, which has to repeat itself to be counted and saved


def check(condition: Any, otherwise: str) -> None:
    if not condition:
        raise Unspecified(otherwise)


@contextmanager
def in_float32_range() -> Iterator[None]:
    """For steps that a kernel takes in float32 when it is given float16: none may overflow."""
    rounding = steps.in_force()
    had_left = rounding is not None and rounding.left_range
    yield
    if rounding and rounding.limits.largest < rounding.accumulator.largest**0.5:
        rounding.left_range = had_left


def cubic(x: Any, slope: Any) -> Any:
    """Keys's convolution kernel, at a distance. The slope is that at 1."""
    if is_less(x, 1):
        return (x * (slope + 2) - (slope + 3)) * x * x + 1
    return (((x - 5) * x + 8) * x - 4) * slope if is_less(x, 2) else 0


def or_one(weight: Any) -> Any:
    """A weight that is padding stands for none."""
    return weight if Number.of(weight).stored else 1


def or_nothing(operand: Array | None, shape: Shape) -> Array:
    """A piece from an optional operand that broadcasts: padding, if the case lacks it."""
    return np.broadcast_to(NOTHING if operand is None else operand, shape)


def collected(items: Array, places: Array, count: int) -> Array:
    """A row for each of so many places, of the items that go there. A negative place drops one."""
    is_kept = places.ravel() >= 0
    order = np.argsort(places.ravel()[is_kept], kind="stable")
    items, places = items.ravel()[is_kept][order], places.ravel()[is_kept][order]
    ranks = np.arange(len(places)) - np.searchsorted(places, places)
    width = int(ranks.max(initial=0)) + 1
    check_size(count * width)
    rows = np.full((count, width), NOTHING)
    rows[places, ranks] = items
    return rows


def each_one_in_three(d: Drawing, **options: Any) -> dict[str, Any]:
    """Each a third of the time, which leaves cases for the APIs that lack them."""
    return {name: value for name, value in options.items() if d.pick(False, False, True)}


def perhaps(*values: float) -> Callable[[Drawing, Shape], float | None]:
    return lambda d, _: d.pick(None, None, *values)


def draw_weights(d: Drawing, shape: Shape) -> Dense:
    """Positive, of one order of size, and exact in any dtype."""
    return d.holding(repeated(d.rng().integers(1, 9, PERIOD) / 4, shape))


def draw_normal(d: Drawing, shape: Shape) -> Dense:
    return d.holding(repeated(d.rng().standard_normal(PERIOD), shape))
