"""The limits of functions of several real numbers, of which one or more is infinite.

Each gives None where there is no limit, or where it depends on the path. The sections are DLMF's.
"""

from collections.abc import Callable
from math import inf, isinf
from typing import Any

from difffuzz.exact.functions import is_natural, normal_cdf
from difffuzz.exact.number import Number

Limits = Callable[..., Any]


def _signed_as_gamma(x: float) -> float:
    return inf if x > 0 or x // 1 % 2 == 0 else -inf


def beta(a: Number, b: Number) -> Any:
    """It goes as gamma(a) / b ** a, by 5.11.12."""
    least = min(a.plain, b.plain)
    if least == -inf or is_natural(-least):
        return None
    return 0 if least > 0 else _signed_as_gamma(least)


def betaln(a: Number, b: Number) -> Any:
    limit = beta(a, b)
    return None if limit is None else inf if limit else -inf


def betainc(a: Number, b: Number, x: Number) -> Any:
    """The distribution gathers at 1 as `a` grows, and at 0 as `b` does."""
    if x.plain in (0, 1):
        return x.plain
    return None if a.plain == b.plain else int(b.plain == inf)


def poch(z: Number, m: Number) -> Any:
    """It goes as z ** m, by 5.11.12."""
    if m.is_finite and z.plain == inf:
        return inf if m.plain > 0 else int(m.is_zero)
    if m.is_finite and m.plain % 1 == 0:
        return int(m.is_zero) if m.plain <= 0 else -inf if m.plain % 2 else inf
    if m.plain == inf and z.plain > -inf:
        return 0 if is_natural(-z.plain) else _signed_as_gamma(z.plain)
    return None


def comb(things: Number, taken: Number, *, repetition: bool = False) -> Any:
    if repetition or things.plain == taken.plain == inf:
        return None
    return 0 if not 0 <= taken.plain <= things.plain else 1 if taken.is_zero else inf


def zeta(s: Number, q: Number) -> Any:
    """Its first term, q ** -s, outgrows the rest as `s` grows. In `q`, see 25.11.43."""
    if not (s.plain > 1 and q.plain > 0):
        return None
    return 0 if q.plain > 1 else 1 if q.plain == 1 else inf


def owens_t(h: Number, a: Number) -> Any:
    if not h.is_finite:
        return 0
    return normal_cdf(-abs(h.value)) / (2 if a.plain > 0 else -2)


def box_cox(logged: Number, power: Number) -> Any:
    """Of expm1(power * logged) / power."""
    if logged.is_zero:
        return 0
    sign = 1 if logged.value > 0 else -1
    if sign * power.plain >= 0:
        return sign * inf
    return 0 if isinf(power.plain) else -1 / power.value


def hyp1f1(a: Number, b: Number, x: Number) -> Any:
    """By 13.7.1, and by its series."""
    if not (a.plain > 0 and b.plain > 0) or sum(not each.is_finite for each in (a, b, x)) > 1:
        return None
    if x.is_zero or not b.is_finite:
        return 1
    return inf if x.plain > 0 else 0 if a.is_finite else None


def hyp2f1(a: Number, b: Number, c: Number, x: Number) -> Any:
    """By 15.8.2 and 15.12.2."""
    if not (0 < a.plain < inf and 0 < b.plain < inf and c.plain > 0 and x.plain <= 1):
        return None
    return 1 if x.is_finite else 0 if c.is_finite else None


def bessel(far_out: float, of_high_order: float | None) -> Limits:
    """By 10.17 and 10.40 in the argument, and by 10.19 and 10.41 in the order."""

    def limits(v: Number, z: Number) -> Any:
        if v.is_finite:
            return far_out if z.plain == inf else None
        return of_high_order if v.plain == inf and 0 < z.plain < inf else None

    return limits
