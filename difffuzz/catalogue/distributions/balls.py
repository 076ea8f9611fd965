"""Functions of balls that many densities share. Each also takes Python's numbers."""

from typing import Any

from flint import arb

from difffuzz.exact.functions import normal_cdf
from difffuzz.exact.number import Ball, Unspecified

INFINITY = arb.pos_inf()


def pi() -> Ball:
    return arb.pi()


def euler() -> Ball:
    return arb.const_euler()


def exp(x: Any) -> Ball:
    return arb(0) if x == -INFINITY else INFINITY if x == INFINITY else arb(x).exp()


def log(x: Any) -> Ball:
    return -INFINITY if x == 0 else INFINITY if x == INFINITY else arb(x).log()


def sqrt(x: Any) -> Ball:
    return arb(x).sqrt()


def square(x: Ball) -> Ball:
    """Unlike `x**2`, it is finite for a ball that holds zero."""
    return x * x


def gamma(x: Any) -> Ball:
    return arb(x).gamma()


def log_gamma(x: Any) -> Ball:
    return arb(x).lgamma()


def log_beta(a: Any, b: Any) -> Ball:
    return log_gamma(a) + log_gamma(b) - log_gamma(a + b)


def log_choose(n: Any, k: Any) -> Ball:
    return log_gamma(n + 1) - log_gamma(k + 1) - log_gamma(n - k + 1)


def xlogy(x: Any, y: Any) -> Ball:
    """The logarithm of `y**x`, with its limit where `y` is zero."""
    if x == 0:
        return arb(0)
    if y == 0:
        return -INFINITY if x > 0 else INFINITY if x < 0 else arb.nan()
    return x * log(y)


def lower_gamma(a: Any, x: Any) -> Ball:
    """Regularised, as `scipy.special.gammainc` is."""
    return arb(x).gamma_lower(a, regularized=1)


def upper_gamma(a: Any, x: Any) -> Ball:
    return arb(x).gamma_upper(a, regularized=1)


def lower_beta(a: Any, b: Any, x: Any) -> Ball:
    """Regularised, as `scipy.special.betainc` is."""
    return arb(x).beta_lower(a, b, regularized=1)


def normal_logpdf(x: Ball) -> Ball:
    return -(x * x + log(2 * pi())) / 2


def normal_pdf(x: Ball) -> Ball:
    return normal_logpdf(x).exp()


def normal_sf(x: Ball) -> Ball:
    return normal_cdf(-x)


def normal_ppf(q: Ball) -> Ball:
    return -sqrt(2) * (2 * q).erfcinv()


def only_if(condition: object) -> bool:
    """For a mode that may not be unique, or not a maximum, as in `only_if(a > 1) and a - 1`."""
    if not condition:
        raise Unspecified("it has no one value at these parameters")
    return True
