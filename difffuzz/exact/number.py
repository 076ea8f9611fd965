"""The numbers that exact definitions compute with."""

import cmath
import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, cast

import numpy as np
from flint import acb, arb, fmpq

from difffuzz.exact import steps
from difffuzz.model.dtypes import PyNumber

Ball = Any  # python-flint's `arb` or `acb`
Offset = tuple[float | Fraction, bool, int]  # a number, whether it is imaginary, and its exponent
_OVERFLOW = 2**1024 - 2**970  # the least number that no float is nearest to


class Undecided(Exception):
    """An oracle cannot say whether a result is right."""

    @property
    def text(self) -> str:
        return f"{'no right value' if isinstance(self, Unspecified) else 'undecided'}: {self}"


class OutOfReach(Undecided):
    """There is a right value, but working it out takes too long or too many bits."""


class Unspecified(Undecided):
    """There is no right value: mathematics, the standards and the docs leave it open."""


class Unsettled(Unspecified):
    """Nor does any standard or doc say that libraries may differ here, so they are compared."""


class StandIn:
    """What a formula can be run on in place of numbers. It does the arithmetic with one."""

    __slots__ = ()


class Number:
    """A ball that surely holds the true value, or a Python number with an inf or NaN in it.

    Arb has no use for infinities, so arithmetic with those follows IEEE 754. An input also
    knows its dtype and its `plain` Python value, which keeps the sign of a zero.
    """

    __slots__ = ("dtype", "plain", "stored", "value")

    def __init__(self, value: Any, stored: bool = True, plain: Any = None, dtype: str = "") -> None:
        self.value, self.plain, self.dtype = value, plain, dtype
        self.stored = stored  # false for an input element that a sparse array leaves out

    @staticmethod
    def of(value: "Operand | Ball", stored: bool = True, dtype: str = "") -> "Number":
        if isinstance(value, Number):
            return value
        if isinstance(value, int):
            return Number(arb(int(value)), stored, value, dtype)
        if isinstance(value, float | complex):
            ball = acb if isinstance(value, complex) else arb
            return Number(ball(value) if cmath.isfinite(value) else value, stored, value, dtype)
        if isinstance(value, Fraction):
            return Number(arb(fmpq(value.numerator, value.denominator)))
        return Number(value)

    @property
    def is_finite(self) -> bool:
        return not isinstance(self.value, float | complex)

    @property
    def is_nan(self) -> bool:
        return not self.is_finite and cmath.isnan(self.value)

    @property
    def is_zero(self) -> bool:
        return self.is_finite and self.value.is_zero()

    @property
    def is_complex(self) -> bool:
        return isinstance(self.value, acb | complex)

    @property
    def signbit(self) -> bool:
        """Of a real input."""
        return self.plain is not None and math.copysign(1, self.plain) < 0

    @property
    def real(self) -> "Number":
        """Of an input."""
        return self._part(self.value.real, self.plain.real) if self.is_complex else self

    @property
    def imag(self) -> "Number":
        """Of an input."""
        return self._part(self.value.imag, self.plain.imag) if self.is_complex else Number.of(0.0)

    @property
    def identity(self) -> Any:
        """Of an input: a key that is equal only for the same number."""
        return self.plain

    def _part(self, value: Any, plain: float) -> "Number":
        return Number(value, plain=plain) if self.is_finite else Number.of(plain)

    def __add__(self, other: Any) -> "Number":
        return _combine(operator.add, self, other)

    def __sub__(self, other: Any) -> "Number":
        return _combine(operator.sub, self, other)

    def __mul__(self, other: Any) -> "Number":
        return _combine(operator.mul, self, other)

    def __truediv__(self, other: Any) -> "Number":
        if not isinstance(other, np.ndarray) and (other := Number.of(other)).is_zero:
            return _by_ieee(operator.truediv, self, other)
        return _combine(operator.truediv, self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: PyNumber) -> Any:
        return Number.of(other) - self

    def __rtruediv__(self, other: PyNumber) -> Any:
        return Number.of(other) / self

    def __neg__(self) -> "Number":
        return Number(-self.value)

    def __abs__(self) -> "Number":
        return Number(abs(self.value))

    def conjugate(self) -> "Number":
        return Number(self.value.conjugate()) if self.is_complex else self

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.value})"


class Moved(Number):
    """An input, a little way off. A real one's `plain` is a Fraction, so as to stay exact."""

    __slots__ = ("_offsets", "_plain", "_start")

    def __init__(self, start: Number, offsets: Sequence[Offset]) -> None:
        self.stored, self.dtype, self.value = start.stored, start.dtype, start.value
        self._start, self._offsets = start.plain, offsets
        self._plain: Any = None
        for by, imaginary, exponent in offsets:
            step = Number.of(by).value * arb((1, exponent))
            self.value = self.value + (acb(0, step) if imaginary else step)

    @property
    def plain(self) -> Any:
        if self._plain is None:
            parts = [self._start.real, self._start.imag]
            for by, imaginary, exponent in self._offsets:
                parts[imaginary] = _shifted(parts[imaginary], by, exponent)
            self._plain = complex(*map(float, parts)) if self.is_complex else parts[0]
        return self._plain

    @property
    def identity(self) -> Any:
        return self._start, *self._offsets

    def __reduce__(self) -> tuple[Any, ...]:
        return Number, (self.value, self.stored, self.plain, self.dtype)


class AbsorbingZero(Number):
    """A zero that stays zero whatever it is multiplied or divided by."""

    def __init__(self, stored: bool) -> None:
        super().__init__(arb(0), stored, 0)

    def __mul__(self, other: "Operand") -> Number:
        return self

    def __truediv__(self, other: "Operand") -> Number:
        return self

    # Python asks a subclass on the right first, so this also covers `number * zero`.
    __rmul__ = __mul__


class SignedZero(Number):
    """A result whose sign a standard fixes. Any other zero may come with either sign."""

    def __init__(self, negative: bool) -> None:
        super().__init__(arb(0), plain=-0.0 if negative else 0.0)


class Pole(Number):
    """Where a function has no one limit, NaN and either infinity will do, but no number will."""


class AnyOf(Number):
    """Where several results are right, as for the place of one of two equal numbers."""

    def __init__(self, choices: Sequence[PyNumber]) -> None:
        super().__init__(Number.of(choices[0]).value, plain=choices[0])
        self.choices = choices


Operand = Number | PyNumber | Fraction
NAN = Number(math.nan)
POLE = Pole(math.nan)
# C99 G.3: a complex number with one infinite part is an infinity, whatever the other part is.
COMPLEX_INFINITY = Number(complex(math.inf, math.nan))


def signed(value: float) -> Number:
    """The float, with its sign binding even if it is zero."""
    return SignedZero(math.copysign(1, value) < 0) if value == 0 else Number.of(value)


def _shifted(start: float | Fraction, by: float | Fraction, exponent: int) -> float | Fraction:
    """Exactly `start + by * 2**exponent`, unless that overflows. Integers are the quickest way."""
    (top, bottom), (step_top, step_bottom) = start.as_integer_ratio(), by.as_integer_ratio()
    step_top, step_bottom = step_top << max(exponent, 0), step_bottom << max(-exponent, 0)
    top, bottom = top * step_bottom + step_top * bottom, bottom * step_bottom
    return Fraction(top, bottom) if abs(top) < _OVERFLOW * bottom else start


def _combine(operation: Callable[[Any, Any], Any], left: Number, other: Any) -> Number:
    if isinstance(other, np.ndarray | StandIn):  # an array applies it to each of its elements
        return cast(Number, NotImplemented)
    right = Number.of(other)
    if not (left.is_finite and right.is_finite):
        return _by_ieee(operation, left, right)
    ball, rounding = operation(left.value, right.value), steps.in_force()
    return Number(rounding.step(ball) if rounding else ball)


def _by_ieee(operation: Callable[[Any, Any], Any], left: Number, right: Number) -> Number:
    """Beside an infinity, or over zero, only the sign of a finite number matters."""
    if left.is_complex or right.is_complex:
        raise Unspecified("complex arithmetic with an infinity or NaN")
    additive = operation in (operator.add, operator.sub)
    stand_ins = [
        x.value if not x.is_finite else 0.0 if additive else _sign(x) for x in (left, right)
    ]
    with np.errstate(all="ignore"):
        return Number.of(float(operation(*map(np.float64, stand_ins))))


def _sign(number: Number) -> float:
    ball = number.value
    if ball.is_zero():
        return -0.0 if number.signbit else 0.0
    if ball > 0 or ball < 0:
        return 1.0 if ball > 0 else -1.0
    raise Undecided("a sign that the ball does not settle")
