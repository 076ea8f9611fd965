"""Run a formula on these instead of numbers to learn how much rounding can add to it."""

from dataclasses import dataclass
from typing import Any

from flint import arb

from difffuzz.exact.number import Number, StandIn


@dataclass(frozen=True, slots=True)
class Magnitude(StandIn):
    """What is known of a sum of products, whatever the order in which it is worked out."""

    size: Any  # the sum of the terms' absolute values
    reach: Any  # no partial product or partial sum is larger
    terms: int  # how many terms are not zero
    stored: bool = True

    @staticmethod
    def of(value: "Operand", stored: bool = True) -> "Magnitude":
        if isinstance(value, Magnitude):
            return value
        number = Number.of(value)
        size = abs(number.value) if number.is_finite else arb(0)
        return Magnitude(size, size.max(arb(1)), int(not size.is_zero()), stored)

    def __add__(self, other: "Operand") -> "Magnitude":
        addend = Magnitude.of(other)
        size = self.size + addend.size
        reach = size.max(self.reach).max(addend.reach)
        return Magnitude(size, reach, self.terms + addend.terms)

    def __mul__(self, other: "Operand") -> "Magnitude":
        factor = Magnitude.of(other)
        size = self.size * factor.size
        return Magnitude(size, self.reach * factor.reach, self.terms * factor.terms)

    def __truediv__(self, other: "Operand") -> "Magnitude":
        divisor = Magnitude.of(other)
        return self * Magnitude.of(Number(1 / divisor.size) if divisor.terms else 0)

    def conjugate(self) -> "Magnitude":
        return self

    def times(self, count: int) -> "Magnitude":
        """The sum of so many like it."""
        size = self.size * count
        return Magnitude(size, size.max(self.reach), self.terms * count)

    __radd__ = __sub__ = __add__
    __rmul__ = __mul__


Operand = Magnitude | Number | int
