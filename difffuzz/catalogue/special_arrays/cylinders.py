"""Relatives of the Bessel functions: their derivatives and integrals, Kelvin's and Struve's."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

from flint import acb, arb

from difffuzz.catalogue.elementwise.special import bessel
from difffuzz.catalogue.special_arrays.declare import Routine, each_of, routines
from difffuzz.catalogue.special_arrays.numerics import derivative, negligible, with_slope
from difffuzz.catalogue.special_arrays.spans import Span, counts, or_complex, up_to, within
from difffuzz.exact.number import Ball

POSITIVE, ORDER = up_to(50), within(20)
KINDS = {
    "j": bessel.first_kind,
    "y": bessel.second_kind,
    "i": bessel.modified_first,
    "k": bessel.modified_second,
}
KELVIN = ("ber", "bei", "ker", "kei", "berp", "beip", "kerp", "keip")


def of_derivatives(name: str, function: bessel.OfOrder) -> Routine:
    def formula(v: Ball, z: Ball, *, n: int = 1) -> Ball:
        return derivative(lambda x: function(x, v), z, n)

    spans = [ORDER, or_complex(POSITIVE)]
    return Routine(name, formula, spans, call="{}(a, b, n=n)", may_take={"n": (2, 0, 1, 3, 4)})


def scaled_hankel(sign: int, v: Ball, z: Ball) -> Ball:
    return bessel.hankel(sign)(z, v) * (acb(0, -sign) * z).exp()


def spherical(letter: str, n: int, z: Ball) -> Ball:
    return KINDS[letter](z, n + 0.5) * (arb.pi() / 2 / z).sqrt()


def spherical_slope(letter: str) -> Routine:
    return Routine(
        f"spherical_{letter}n",
        lambda n, z: derivative(partial(spherical, letter, n), z),
        [counts(0, 30), or_complex(POSITIVE)],
        call="{}(a, b, derivative=True)",
        in_float64=True,  # or else it widens a result that it has worked out in float32
    )


def airye(z: Ball) -> tuple[Any, ...]:
    ai, ai_slope, bi, bi_slope = z.airy()
    if isinstance(z, arb) and z < 0:
        return None, None, bi, bi_slope  # the factor of the first two is not real
    exponent = 2 * z * z.sqrt() / 3
    rising, falling = exponent.exp(), (-abs(exponent.real)).exp()
    return ai * rising, ai_slope * rising, bi * falling, bi_slope * falling


def kelvin(x: Ball, *, item: int) -> Ball:
    """ber + i bei, ker + i kei, or the derivative of either."""
    turn = acb(0.25).exp_pi_i()
    function, order = (acb.bessel_i, acb.bessel_k)[item % 2], item // 2
    return function(x * turn, order) * (turn * (-1) ** item if order else 1)


def kelvin_part(name: str, x: Ball) -> Ball:
    item, is_imaginary = divmod(KELVIN.index(name), 2)
    value = kelvin(x, item=item)
    return value.imag if is_imaginary else value.real


def struve(sign: int, v: Any, x: Ball) -> Ball:
    """H for the sign -1, and L for 1. Below zero, only those of whole order are real."""
    if not (x > 0 or (x < 0 and arb(v).is_integer())):
        return None
    series = (sign * x * x / 4).hypgeom([1], [1.5, v + 1.5], regularized=True)
    return (x / 2) ** (v + 1) * series


def struve_integral(sign: int, x: Ball) -> Ball:
    return x * x / arb.pi() * (sign * x * x / 4).hypgeom([1, 1], [1.5, 1.5, 2])


def struve_tail(x: Ball) -> Ball:
    return arb.pi() / 2 - 2 * x / arb.pi() * (-x * x / 4).hypgeom([1, 0.5], [1.5, 1.5, 1.5])


def integral(letters: str, x: Ball, *, item: int) -> Ball:
    """Of the function of order 0, by DLMF 10.22.2 and 10.43.2."""
    letter = letters[item]
    sign, function = -1 if letter in "jy" else 1, KINDS[letter]
    slope = function(x, 1) * (1 if letter == "i" else -1)
    cross = sign * function(x, 0) * struve(sign, 1, x) - slope * struve(sign, 0, x)
    return x * (function(x, 0) + arb.pi() / 2 * cross)


def integrals_over_t(sign: int, x: Ball) -> tuple[Ball, Ball]:
    """By DLMF 10.22.39 and 10.22.40, or 10.43.4 and 10.43.5."""
    regular = x * x / 8 * (sign * x * x / 4).hypgeom([1, 1], [2, 2, 2])
    logged = (x / 2).log() + arb.const_euler()
    total, term, harmonic = logged**2 / 2 + arb.pi() ** 2 / (24 if sign > 0 else -12), 1, 0
    for k in count(1):
        term, harmonic = term * sign * (x / 2 / k) ** 2, harmonic + arb(1) / k
        total -= term * (harmonic + arb(1) / (2 * k) - logged) / (2 * k)
        if not abs(term) > negligible():
            break
    return regular, total if sign > 0 else -2 / arb.pi() * total


def airy_integral(x: Ball, *, item: int) -> Ball:
    """The series from 0, term by term."""
    sign, third = -1 if item > 1 else 1, arb(1) / 3
    value, slope = arb(0).airy()[2 * (item % 2) :][:2]
    cube = sign * x**3 / 9
    even = x * cube.hypgeom([third], [2 * third, 4 * third])
    odd = sign * x * x / 2 * cube.hypgeom([2 * third], [4 * third, 5 * third])
    return value * even + slope * odd


def besselpoly(a: Ball, power: Ball, v: Ball) -> Ball:
    half = (power + v + 1) / 2
    return a**v / (2 * half) * (v + 1).rgamma() * (-a * a).hypgeom([half], [v + 1, half + 1])


def modified_fresnel(sign: int, x: Ball) -> tuple[Ball, Ball]:
    turn = acb(sign / 4).exp_pi_i()
    tail = (x / turn).erfc() / 2
    return arb.pi().sqrt() * turn * tail, acb(0, -sign * x * x).exp() * tail


def riccati(letter: str) -> Routine:
    return Routine(
        f"riccati_{letter}n",
        with_slope(lambda n, x: x * spherical(letter, n, x)),
        [POSITIVE],
        call=each_of("{}(n, x)[item]"),
        needs={"n": (3, 0, 1, 2, 7, 20)},
        axes=lambda *, n: (n + 1,),
        **PAIRS_OF_A_NUMBER,
    )


def by_fractional_order(name: str, function: Callable[[Ball, Ball], Ball], span: Span) -> Routine:
    """Its orders go in whole steps, up to `v`."""

    def formula(step: int, x: Ball, *, v: float, item: int) -> Ball:
        return derivative(partial(function, arb(step + v % 1)), x, item)

    return Routine(
        name,
        formula,
        [span],
        call=each_of("{}(v, x)[item]"),
        needs={"v": (2.5, 3.0, 1.0, 1.25, 4.75, 2.0, 7.0, 9.5, 0.5)},
        axes=lambda *, v: (int(v) + 1,),
        **PAIRS_OF_A_NUMBER,
    )


PAIRS_OF_A_NUMBER: dict[str, Any] = {"results": 2, "is_scalar": True, "in_float64": True}

OPS = [
    routines(
        "bessel_derivative",
        *(of_derivatives(f"{letter}vp", function) for letter, function in KINDS.items()),
        of_derivatives("h1vp", bessel.hankel(1)),
        of_derivatives("h2vp", bessel.hankel(-1)),
        *map(spherical_slope, KINDS),
    ),
    routines(
        "bessel_relative",
        Routine("hankel1e", partial(scaled_hankel, 1), [ORDER, or_complex(POSITIVE)]),
        Routine("hankel2e", partial(scaled_hankel, -1), [ORDER, or_complex(POSITIVE)]),
        Routine("airy", lambda z: tuple(z.airy()), [or_complex(within(30))], results=4),
        Routine("airye", airye, [or_complex(Span(-20, 100))], results=4),
        Routine("struve", partial(struve, -1), [ORDER, Span(-4, 100)]),
        Routine("modstruve", partial(struve, 1), [ORDER, Span(-4, 50)]),
        Routine("modfresnelp", partial(modified_fresnel, 1), [within(20)], results=2),
        Routine("modfresnelm", partial(modified_fresnel, -1), [within(20)], results=2),
    ),
    routines(
        "kelvin",
        Routine("kelvin", kelvin, [POSITIVE], results=4),
        *(
            Routine(name, partial(kelvin_part, name), [within(50) if name < "k" else POSITIVE])
            for name in KELVIN
        ),
    ),
    routines(
        "bessel_integral",
        Routine("itj0y0", partial(integral, "jy"), [POSITIVE], results=2),
        Routine("iti0k0", partial(integral, "ik"), [POSITIVE], results=2),
        Routine("it2j0y0", partial(integrals_over_t, -1), [POSITIVE], results=2),
        Routine("it2i0k0", partial(integrals_over_t, 1), [POSITIVE], results=2),
        Routine("itstruve0", partial(struve_integral, -1), [within(50)]),
        Routine("itmodstruve0", partial(struve_integral, 1), [within(50)]),
        Routine("it2struve0", struve_tail, [within(50)]),
        Routine("itairy", airy_integral, [within(20)], results=4),
        Routine("besselpoly", besselpoly, [up_to(4), Span(0, 20), Span(0, 20)]),
    ),
    routines(
        "bessel_sequence",
        riccati("j"),
        riccati("y"),
        by_fractional_order(
            "lmbda", lambda v, x: (-x * x / 4).hypgeom_0f1(v + 1), span=Span(0, 50)
        ),
        Routine(
            "bessel_jn",
            lambda n, x: x.bessel_j(n),
            [Span(1, 20)],
            call="{}(a, v=n, n_iter=n_iter)",
            needs={"n": (3, 0, 1, 8), "n_iter": (60, 80)},
            axes=lambda *, n: (n + 1,),
            in_float64=True,
            modules=("jax.scipy.special",),
        ),
    ),
]
