"""Error against input, as coordinates for an SVG. Both axes are logarithmic."""

import math
from typing import NamedTuple

from difffuzz.diagnose.error_curves import Curves

LEFT, RIGHT, TOP, BOTTOM = 62, 388, 30, 160
NOT_FINITE = 12  # the height of errors that are no number
_MIN_DECADES = 3


class Tick(NamedTuple):
    at: int
    label: str


class Plot(NamedTuple):
    name: str
    paths: dict[str, str]  # by API
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    marker: int | None


def plot(curves: Curves) -> Plot:
    low, high = (math.log10(abs(curves.inputs[end])) for end in (0, -1))
    finite = [x for errors in curves.errors.values() for x in errors if x and x < math.inf]
    decades = max(math.ceil(math.log10(1 + max(finite, default=0))), _MIN_DECADES)

    def x_of(size: float) -> int:
        return round(LEFT + (RIGHT - LEFT) * (math.log10(abs(size)) - low) / (high - low))

    def y_of(error: float) -> int:
        if error == math.inf:
            return NOT_FINITE
        return round(BOTTOM - (BOTTOM - TOP) * math.log10(1 + error) / decades)

    def path(errors: list[float | None]) -> str:
        """A point with no neighbour is a line of no length, which shows as a dot."""
        steps, before = [], None
        for size, error in zip(curves.inputs, errors, strict=True):
            if error is not None:
                point = f"{x_of(size)} {y_of(error)}"
                steps.append(f"M{point}h0" if before is None else f"L{point}")
            before = error
        return "".join(steps)

    sign = -1 if curves.inputs[0] < 0 else 1
    across = range(math.ceil(low), math.floor(high) + 1, math.ceil((high - low) / 5))
    up = range(decades, 0, -math.ceil(decades / 4))
    return Plot(
        curves.name,
        {api: path(errors) for api, errors in curves.errors.items()},
        [Tick(x_of(10.0**power), _power(power, sign)) for power in across],
        [
            Tick(BOTTOM, "0"),
            *(Tick(y_of(10.0**power), _power(power)) for power in up),
            Tick(NOT_FINITE, "inf, NaN"),
        ],
        None if curves.own is None else x_of(curves.own),
    )


def _power(power: int, sign: int = 1) -> str:
    return f"{sign * 10.0**power:g}" if abs(power) < 4 else f"{sign}e{power}"
