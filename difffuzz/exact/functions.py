"""Functions of one exact number, with their limits, poles, domains and branch cuts."""

import cmath
import math
from collections.abc import Callable, Container, Mapping
from dataclasses import KW_ONLY, dataclass, field
from math import inf

from flint import acb, arb

from difffuzz.exact.number import (
    COMPLEX_INFINITY,
    NAN,
    POLE,
    Ball,
    Number,
    SignedZero,
    Unsettled,
    Unspecified,
)

Limit = float | Callable[[], Ball]  # a function, for a constant that depends on the precision


@dataclass(frozen=True, eq=False)
class Function:
    """`on_ball` inside the domain, and NaN outside. `at` holds the limits and the signed poles.

    An infinity that `at` leaves out has no right value.
    """

    on_ball: Callable[[Ball], Ball]
    at: Mapping[float, Limit] = field(default_factory=dict)
    domain: tuple[float, float] = (-inf, inf)
    _: KW_ONLY
    at_zeros: tuple[float, float] | None = None  # the limits at +0 and at -0, where they differ
    keeps_sign: bool = False  # a result of zero has the sign of the input
    is_pole: Callable[[complex], bool] | None = None
    # What C99's Annex G adds for complex input:
    signed_cuts: bool = False  # on a branch cut, the sign of the zero part chooses the side
    infinite_at: Container[complex] = ()
    table: Callable[[complex], complex] | None = None  # for input with an inf or NaN in it

    def __call__(self, x: Number) -> Number:
        if self._is_at_a_pole(x):
            return POLE
        result = self._of_complex(x) if x.is_complex else self._of_real(x)
        is_signed = self.keeps_sign and result.is_zero and not x.is_complex
        return SignedZero(x.signbit) if is_signed else result

    def _is_at_a_pole(self, x: Number) -> bool:
        if not self.is_pole:  # then `plain` need not be worked out, which is slow for a moved input
            return False
        return x.plain is not None and cmath.isfinite(x.plain) and self.is_pole(x.plain)

    def _of_real(self, x: Number) -> Number:
        if self.at_zeros and x.is_zero:
            return Number.of(self.at_zeros[x.signbit])
        for point, limit in self.at.items():
            if math.isfinite(point) == x.is_finite and x.value == point:
                return Number.of(limit() if callable(limit) else limit)
        low, high = self.domain
        if x.is_nan or x.value < low or x.value > high:
            return NAN
        if not x.is_finite:
            raise Unsettled("no limit at infinity")
        return Number.of(self.on_ball(x.value))

    def _of_complex(self, z: Number) -> Number:
        if not z.is_finite:
            return self._from_table(z.value)
        if z.plain in self.infinite_at:
            return COMPLEX_INFINITY
        value = acb(self.on_ball(z.value))
        sided = _on_its_side(self.on_ball, z, value)
        if not self.signed_cuts and not _on_its_side(self.on_ball, z, value, -1).overlaps(sided):
            raise Unsettled("on a branch cut")
        return Number(sided)

    def _from_table(self, z: complex) -> Number:
        if self.table is None:
            raise Unsettled("a complex infinity or NaN")
        try:
            return Number.of(self.table(z))
        except (ValueError, OverflowError):  # where C99 raises "invalid" and leaves signs open
            raise Unspecified("a complex infinity") from None


def _on_its_side(function: Callable[[Ball], Ball], z: Number, value: Ball, side: int = 1) -> Ball:
    """The limit from the side of an axis that the sign of a zero part names, or from the other.

    Across a cut the values are mirror images, so a look just off the axis tells which is meant.
    """
    real, imag = z.plain.real, z.plain.imag
    if real and imag:
        return value
    step = arb(min(abs(real + imag), 1) or 1) * 2.0**-60 * side
    if imag == 0:
        off_axis, mirrored = acb(0, step * math.copysign(1, imag)), value.conjugate()
    else:
        off_axis, mirrored = acb(step * math.copysign(1, real)), -value.conjugate()
    if mirrored.overlaps(value):
        return value
    nearby = function(z.value + off_axis)
    to_value, to_mirrored = abs(nearby - value), abs(nearby - mirrored)
    if to_mirrored * 2**10 < to_value:
        return mirrored
    return value if to_value.is_finite() and to_value < to_mirrored * 2**11 else acb(arb.nan())


def odd(limit: float, at: float = inf) -> dict[float, Limit]:
    """The limits of an odd function at `at` and `-at`."""
    return {at: limit, -at: -limit}


def even(limit: float) -> dict[float, Limit]:
    return {inf: limit, -inf: limit}


QUARTER_TURNS: dict[float, Limit] = {inf: lambda: arb.pi() / 2, -inf: lambda: -arb.pi() / 2}


def is_natural(x: complex) -> bool:
    """Whether it is one of 0, 1, 2 and so on."""
    return x.imag == 0 and x.real >= 0 and x.real % 1 == 0


def truncate(x: Ball) -> Ball:
    return x.floor() if x >= 0 else x.ceil()


def round_half_even(x: Ball) -> Ball:
    if x.is_integer():
        return x
    below = x.floor()
    twice_fraction = 2 * (x - below)
    is_tie_to_below = twice_fraction == 1 and (below / 2).is_integer()
    return below if twice_fraction < 1 or is_tie_to_below else below + 1


def log_add_exp(a: Ball, b: Ball) -> Ball:
    return a.max(b) + (-abs(a - b)).exp().log1p()


def normal_cdf(x: Ball) -> Ball:
    return (-x / arb(2).sqrt()).erfc() / 2


def logistic(x: Ball) -> Ball:
    return 1 / (1 + (-x).exp())


exp = Function(lambda z: z.exp(), {inf: inf, -inf: 0}, table=cmath.exp)
log = Function(
    lambda z: z.log(),
    {0: -inf, inf: inf},
    (0, inf),
    signed_cuts=True,
    infinite_at=[0],
    table=cmath.log,
)
log1p = Function(
    lambda z: z.log1p(),
    {-1: -inf, inf: inf},
    (-1, inf),
    keeps_sign=True,
    signed_cuts=True,
    infinite_at=[-1],
    table=cmath.log,  # the 1 makes no difference to an infinity
)
