"""The values that a distribution's parameter can have, and those that are mostly tried."""

from dataclasses import dataclass
from math import inf, isfinite
from typing import Any

from numpy.random import Generator

_ROUND = (1, 1, 2, 2, 3, 0.5, 0, -1, 1.5, 4, 5, 0.25, -0.5, -2, 0.75, 10)  # where formulas branch
_MAX_DECADES = 3  # by which an extreme value is beyond the usual ones, or near an end


@dataclass(frozen=True)
class Parameter:
    low: float
    high: float
    usual: tuple[float, float]
    ends: str = "()"  # "[)" if `low` is allowed too, and so on
    is_whole: bool = False

    def allows(self, x: Any) -> bool:
        """Of a float or a ball."""
        is_above = x >= self.low if self.ends[0] == "[" else x > self.low
        return bool(is_above and (x <= self.high if self.ends[1] == "]" else x < self.high))

    def ordinary(self, rng: Generator, round_share: float = 0.3) -> float:
        low, high = self.usual
        if self.is_whole:
            return float(low + int((high - low + 1) * rng.random() ** 1.5))
        round_ones = [x for x in _ROUND if low <= x <= high and self.allows(x)]
        if round_ones and rng.random() < round_share:
            return float(rng.choice(round_ones))
        if low > 0 and self.high == inf:
            return float(low * (high / low) ** rng.random())
        return rng.uniform(low, high)

    def extreme(self, rng: Generator) -> float:
        """At an end of its domain, or toward one."""
        side, start = int(rng.integers(2)), self.ordinary(rng)
        end, factor = (self.low, self.high)[side], 10 ** rng.uniform(0.5, _MAX_DECADES)
        if not isfinite(end):
            far = start + (1 if side else -1) * (factor**0.5 if self.is_whole else factor) * 3
            return float(round(far)) if self.is_whole else far
        if self.is_whole or (self.allows(end) and rng.random() < 0.5):
            return float(end)
        return end + (start - end) / factor**2

    def invalid(self, rng: Generator) -> float:
        beyond = [self.low, self.low - 1, self.high, self.high + 1, float("nan")]
        return float(rng.choice([x for x in beyond if abs(x) != inf and not self.allows(x)]))


def real(usual: tuple[float, float] = (-4, 4)) -> Parameter:
    return Parameter(-inf, inf, usual)


def above(low: float, usual: tuple[float, float] | None = None) -> Parameter:
    return Parameter(low, inf, usual or (low + 0.3, low + 12))


def at_least(low: float, usual: tuple[float, float] | None = None) -> Parameter:
    return Parameter(low, inf, usual or (low + 0.3, low + 12), "[)")


def between(low: float, high: float, ends: str = "()") -> Parameter:
    margin = (high - low) / 20
    return Parameter(low, high, (low + margin, high - margin), ends)


def whole(low: float = 0, usual: tuple[int, int] = (1, 25)) -> Parameter:
    return Parameter(low, inf, usual, "[)", is_whole=True)


REAL, POSITIVE, NOT_NEGATIVE = real(), above(0), at_least(0)
PROBABILITY, COUNT = between(0, 1, "[]"), whole()
