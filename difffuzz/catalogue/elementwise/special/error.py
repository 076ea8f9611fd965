"""The error function and its relatives."""

from math import inf
from typing import Any

from flint import acb, arb

from difffuzz.catalogue.elementwise.declare import TWO
from difffuzz.catalogue.elementwise.special import limits
from difffuzz.catalogue.elementwise.special.declare import in_all, in_scipys, of_finite, special
from difffuzz.exact.functions import Function, even, normal_cdf, odd
from difffuzz.exact.number import Ball, Number, Unsettled
from difffuzz.generate.domains import probability, within_one
from difffuzz.model.dtypes import DTYPES
from difffuzz.ops.op import ResultDtype

erf = Function(lambda z: z.erf(), odd(1), keeps_sign=True)


def erfcx(z: Ball) -> Ball:
    if z.real > 8:  # the product below would cancel thousands of bits
        return (z * z).hypgeom_u(0.5, 0.5) / arb.pi().sqrt()
    return (z * z).exp() * z.erfc()


def log_ndtr(x: Ball) -> Ball:
    return (-normal_cdf(-x)).log1p() if x > 0 else normal_cdf(x).log()


def wofz(z: Number) -> Any:
    if z.plain in (inf, -inf):
        return 0
    if not z.is_finite:
        raise Unsettled("a complex infinity or NaN")
    return erfcx(acb(z.value) * -1j)


@of_finite(limits.owens_t)
def owens_t(h: Number, a: Number) -> Ball:
    size, slope = abs(h.value), abs(a.value)
    if abs(a.plain) <= 1:
        value = _owens_integral(size, slope)
    else:
        near, far = normal_cdf(-size), normal_cdf(-size * slope)
        value = (near + far) / 2 - near * far - _owens_integral(size * slope, 1 / slope)
    return -value if a.plain < 0 else value


def _owens_integral(h: Ball, a: Ball) -> Ball:
    """By quadrature. Past 14 / h the integrand is under 2^-140 of its start."""
    if h > 60:
        return arb(0, (1, -2000))
    end = (14 / h).mid() if h * a > 14 else a
    area = acb.integral(
        lambda t, _: (-((h * end * t) ** 2) / 2).exp() / (1 + (end * t) ** 2),
        0,
        1,
        rel_tol=2.0**-90,
    )
    return (area.real + arb(0, (1, -130))) * end * (-h * h / 2).exp() / (2 * arb.pi())


OPS = [
    special("erf", erf, *in_all("erf"), "jax.lax.erf", dtypes=DTYPES),
    special(
        "erfc",
        Function(lambda z: z.erfc(), {inf: 0, -inf: 2}),
        *in_all("erfc"),
        "jax.lax.erfc",
        dtypes=DTYPES,
    ),
    special("erfcx", Function(erfcx, {inf: 0, -inf: inf}), *in_all("erfcx"), dtypes=DTYPES),
    special(
        "erfinv",
        Function(arb.erfinv, odd(inf, at=1), (-1, 1)),
        *in_all("erfinv"),
        operands=(within_one,),
    ),
    special("ndtr", Function(normal_cdf, {-inf: 0, inf: 1}), *in_all("ndtr")),
    special("log_ndtr", Function(log_ndtr, {-inf: -inf, inf: 0}), *in_all("log_ndtr")),
    special(
        "ndtri",
        Function(lambda p: -arb(2).sqrt() * (2 * p).erfcinv(), {0: -inf, 1: inf}, (0, 1)),
        *in_all("ndtri"),
        operands=(probability,),
    ),
    special(
        "dawsn",
        Function(lambda z: z * (-z * z).hypgeom_1f1(1, 1.5), even(0)),
        *in_scipys("dawsn"),
        dtypes=DTYPES,
    ),
    special("wofz", wofz, *in_scipys("wofz"), dtypes=DTYPES, result_dtype=ResultDtype.UNRULED),
    special("owens_t", owens_t, *in_scipys("owens_t"), operands=TWO),
]
