"""Incomplete elliptic integrals, Carlson's, and Jacobi's functions."""

from collections.abc import Callable

from flint import acb, arb

from difffuzz.catalogue.special_arrays.declare import Routine, routines
from difffuzz.catalogue.special_arrays.numerics import negligible
from difffuzz.catalogue.special_arrays.spans import UNIT, Span, or_complex, up_to, within
from difffuzz.exact.number import Ball

PARAMETER = Span(-50, 1 - 2.0**-20)
POSITIVE, NOT_NEGATIVE = or_complex(up_to(200)), or_complex(Span(0, 200))


def real_on_reals(function: Callable[..., Ball]) -> Callable[..., Ball]:
    def formula(*numbers: Ball) -> Ball:
        value = function(*map(acb, numbers))
        return value.real if all(isinstance(x, arb) for x in numbers) else value

    return formula


def amplitude(u: Ball, m: Ball) -> Ball:
    """By the arithmetic-geometric mean, as in DLMF 22.20(ii)."""
    if m == 1:
        return u.sinh().atan()
    a, b, c, moduli = arb(1), (1 - m).sqrt(), m.sqrt(), []
    while c > negligible():
        a, b = (a + b) / 2, (a * b).sqrt()
        c = c * c / (4 * a)
        moduli.append(c / a)
    angle = 2 ** len(moduli) * a * u
    for modulus in reversed(moduli):
        angle = (angle + (modulus * angle.sin()).asin()) / 2
    return angle


def ellipj(u: Ball, m: Ball) -> tuple[Ball, ...]:
    angle = amplitude(u, m)
    return angle.sin(), angle.cos(), (1 - m * angle.sin() ** 2).sqrt(), angle


def elliprc(x: Ball, y: Ball) -> Ball:
    if y == 0 or (isinstance(y, arb) and isinstance(x, acb)):
        return None
    if isinstance(y, arb) and y < 0:  # the principal value, by DLMF 19.2.20
        return (x / (x - y)).sqrt() * elliprc(x - y, -y)
    return real_on_reals(acb.elliptic_rf)(x, y, y)


OPS = [
    routines(
        "elliptic",
        Routine("ellipkinc", real_on_reals(acb.elliptic_f), [within(100), PARAMETER]),
        Routine("ellipeinc", real_on_reals(acb.elliptic_e_inc), [within(100), PARAMETER]),
        Routine("ellipj", ellipj, [within(50), UNIT], results=4),
        Routine("elliprc", elliprc, [NOT_NEGATIVE, or_complex(within(200))]),
        Routine("elliprf", real_on_reals(acb.elliptic_rf), [NOT_NEGATIVE, POSITIVE, POSITIVE]),
        Routine("elliprd", real_on_reals(acb.elliptic_rd), [NOT_NEGATIVE, POSITIVE, POSITIVE]),
        Routine("elliprg", real_on_reals(acb.elliptic_rg), [NOT_NEGATIVE, POSITIVE, POSITIVE]),
        Routine("elliprj", real_on_reals(acb.elliptic_rj), [NOT_NEGATIVE, *[POSITIVE] * 3]),
    )
]
