"""Parabolic cylinder functions, and others of the confluent hypergeometric kind."""

from itertools import count
from math import inf
from typing import Any

from flint import acb, arb

from difffuzz.catalogue.elementwise.special.error import erfcx
from difffuzz.catalogue.special_arrays.cylinders import PAIRS_OF_A_NUMBER, by_fractional_order
from difffuzz.catalogue.special_arrays.declare import Routine, each_of, routines
from difffuzz.catalogue.special_arrays.numerics import negligible, with_slope
from difffuzz.catalogue.special_arrays.spans import Span, or_complex, up_to, within
from difffuzz.exact.number import Ball

ORDER, POINT = within(12), within(12)
INSIDE_FIVE = within(4.875)  # "accurate only for |a|, |x| < 5"


def weber(a: Ball, x: Ball, value: Ball, slope: Ball, turn: Any = 1) -> Ball:
    """The solution of y'' = ((turn * x)**2 / 4 + a) y with this value and slope at 0."""
    z, start = turn * x * x / 2, a / turn / 2
    even, odd = z.hypgeom_1f1(start + 0.25, 0.5), x * z.hypgeom_1f1(start + 0.75, 1.5)
    return (-z / 2).exp() * (value * even + slope * odd)


def cylinder_d(v: Any, x: Ball) -> Ball:
    half, size = arb(v) / 2, (arb.pi() * 2 ** arb(v)).sqrt()
    slope = -size * arb(2).sqrt() * (-half).rgamma()
    return weber(-2 * half - 0.5, x, size * (0.5 - half).rgamma(), slope)


def cylinder_v(v: Ball, x: Ball) -> Ball:
    """DLMF's V(-v - 1/2, x)."""
    value = 2 ** (-v / 2) * (1 + v / 2).sin_pi() * (1 + v / 2).rgamma()
    slope = 2 ** ((1 - v) / 2) * ((1 + v) / 2).sin_pi() * ((1 + v) / 2).rgamma()
    return weber(-v - 0.5, x, value, slope)


def cylinder_w(a: Ball, x: Ball) -> Ball:
    ratio = abs(acb(0.25, a / 2).gamma() / acb(0.75, a / 2).gamma()).sqrt()
    return weber(a, x, ratio / arb(8).root(4), -1 / ratio / arb(2).root(4), acb(0, 1)).real


def wright_bessel(a: Ball, b: Ball, x: Ball) -> Ball:
    total, power = b.rgamma(), arb(1)
    for k in count(1):
        power *= x / k
        total += (term := power * (a * k + b).rgamma())
        if not (k < x or term > total * negligible()):
            break
    return total


def log_wright_bessel(a: Ball, b: Ball, x: Ball) -> Any:
    return -inf if (value := wright_bessel(a, b, x)) == 0 else value.log()


def hyp0f1(v: Ball, z: Ball) -> Ball:
    return None if v <= 0 and v.is_integer() else z.hypgeom_0f1(v)


def voigt_profile(x: Ball, sigma: Ball, gamma: Ball) -> Any:
    if sigma == 0 and gamma == 0:
        return inf if x == 0 else 0
    if sigma == 0:
        return gamma / arb.pi() / (x * x + gamma * gamma)
    width = sigma * arb(2).sqrt()
    if gamma == 0:
        return (-((x / width) ** 2)).exp() / width / arb.pi().sqrt()
    return erfcx(acb(gamma, -x) / width).real / width / arb.pi().sqrt()


WRIGHT = [Span(0, 10), Span(0, 40), Span(0, 100)]

OPS = [
    routines(
        "parabolic_cylinder",
        Routine("pbdv", with_slope(cylinder_d), [ORDER, POINT], results=2),
        Routine("pbvv", with_slope(cylinder_v), [ORDER, POINT], results=2),
        Routine("pbwa", with_slope(cylinder_w), [INSIDE_FIVE, INSIDE_FIVE], results=2),
        by_fractional_order("pbdv_seq", cylinder_d, POINT),
        by_fractional_order("pbvv_seq", cylinder_v, POINT),
        Routine(
            "pbdn_seq",
            with_slope(cylinder_d),
            [or_complex(POINT)],
            call=each_of("{}(n, x)[item]"),
            needs={"n": (3, 1, 2, 4, 7, 12, 5, 0)},
            axes=lambda *, n: (n + 1,),
            **PAIRS_OF_A_NUMBER,
        ),
    ),
    routines(
        "confluent",
        Routine("hyp0f1", hyp0f1, [within(50), or_complex(within(200))]),
        Routine("hyperu", lambda a, b, x: x.hypgeom_u(a, b), [ORDER, ORDER, up_to(100)]),
        Routine("wright_bessel", wright_bessel, WRIGHT),
        Routine("log_wright_bessel", log_wright_bessel, WRIGHT),
        Routine("voigt_profile", voigt_profile, [within(100), Span(0, 20), Span(0, 20)]),
    ),
]
