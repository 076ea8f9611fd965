"""Derivatives of an exact definition, by central differences with ever smaller steps."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import chain, product
from math import prod
from typing import NamedTuple

from flint import arb

from difffuzz.exact.number import Ball, Number, OutOfReach, Unspecified
from difffuzz.exact.rounding import BEYOND_ANY_DTYPE, evaluate

# A step is the scale over 2 to one of these powers.
HALVINGS = (48, 96, 192, 384, 768)
# Where two estimates agree so closely, the finer is good to far more digits than any dtype has.
_AGREEMENT = 2.0**-32
_LEAP = 2.0**8  # a change by this factor from one step to the next is no convergence
_SPARE_BITS = 100


class Shift(NamedTuple):
    """A small move of one input, to a place that no dtype need hold: by `by` * 2 ** `exponent`."""

    position: int
    by: float | Fraction
    imaginary: bool = False
    exponent: int = 0


Move = tuple[Shift, ...]
_Corner = tuple[tuple[int, float, bool], ...]


def scaled(move: Move, factor: float) -> Move:
    return tuple(shift._replace(by=shift.by * factor) for shift in move)


@dataclass(frozen=True)
class Differences:
    """The derivative of `function` along each of the directions in turn."""

    function: Callable[[Move], Number]  # its value after a move, at the current precision
    directions: tuple[Move, ...]
    scale: int  # over 2 ** scale, the function is not expected to change its ways
    negligible: Ball  # a derivative under this is as good as zero

    def limit(self) -> Number:
        """At a kink, the mean of the slopes. Raises Unspecified at a jump, a pole or an edge."""
        coarse, leaps = self._quotient(HALVINGS[0]), 0
        for halvings in HALVINGS[1:]:
            fine = self._quotient(halvings)
            before, after = abs(coarse), abs(fine)
            if abs(fine - coarse) < after * _AGREEMENT + 4 * self.negligible:
                return Number(fine)
            # One leap may only mean that the first step was across a nearby pole.
            leaps = leaps + 1 if after > before * _LEAP else 0
            if leaps == 2 or after > BEYOND_ANY_DTYPE:
                raise Unspecified("a jump or a pole has no derivative")
            coarse = fine
        if after * _LEAP < before:
            return Number.of(0)
        raise OutOfReach("the differences do not settle")

    def kink(self, centre: Ball, sides: Sequence[Move]) -> Ball | None:
        """How far the slopes on these sides stay from the limit, however near. None if smooth."""
        coarse = self._spread(centre, sides, HALVINGS[1])
        if not coarse > abs(centre) * _AGREEMENT + 4 * self.negligible:
            return None
        fine = self._spread(centre, sides, HALVINGS[2])
        if not fine * _LEAP > coarse:
            return None
        if fine > coarse * _LEAP:
            raise Unspecified("the slopes nearby have no bound")
        return fine

    def _spread(self, centre: Ball, sides: Sequence[Move], halvings: int) -> Ball:
        spread = arb(0)
        for side in sides:
            try:
                spread = spread.max(abs(self._quotient(halvings, side) - centre).upper())
            except Unspecified:  # that side is outside the domain
                continue
        return spread

    def _quotient(self, halvings: int, side: Move = ()) -> Ball:
        """`side` is where to take it, in steps from the point itself."""
        exponent, order = self.scale - halvings, len(self.directions)
        corners = [
            (tuple(Shift(*place, exponent) for place in corner), weight)
            for corner, weight in _corners(self.directions, side)
        ]

        def quotient() -> Ball:
            total = sum(self._finite(corner) * weight for corner, weight in corners)
            return total * arb((1, -order * (exponent + 1)))

        bits = order * halvings + _SPARE_BITS
        return evaluate(quotient, least_precision=bits, negligible=self.negligible).value

    def _finite(self, move: Move) -> Ball:
        value = self.function(move)
        if not value.is_finite:
            raise Unspecified("a pole, or the edge of the domain")
        return value.value


@lru_cache(256)
def _corners(directions: tuple[Move, ...], side: Move) -> list[tuple[_Corner, int]]:
    """Where a central difference looks, in steps, and with what weight. The sums are exact, as
    directions have few digits."""
    weights: Counter[_Corner] = Counter()
    for signs in product((1, -1), repeat=len(directions)):
        totals: defaultdict[tuple[int, bool], float] = defaultdict(float)
        for shift in chain(side, *map(scaled, directions, signs)):
            totals[shift.position, shift.imaginary] += shift.by
        corner = tuple((position, by, part) for (position, part), by in totals.items() if by)
        weights[corner] += prod(signs)
    return list(weights.items())
