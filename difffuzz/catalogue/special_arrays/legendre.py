"""Legendre functions and spherical harmonics, alone and in tables, with their derivatives."""

from collections.abc import Callable
from functools import partial
from math import factorial, prod
from typing import Any

from flint import acb, arb

from difffuzz.catalogue.special_arrays.declare import Routine, routines
from difffuzz.catalogue.special_arrays.numerics import derivative, with_slope
from difffuzz.catalogue.special_arrays.spans import Span, counts, or_complex, within
from difffuzz.exact.number import Ball
from difffuzz.ops.options import Choices, options_for

POLAR, AZIMUTH, POINT = Span(0, 3.125), Span(0, 6.25), within(1.5)
DEGREES = {"n": (3, 2, 0, 1, 4, 7, 12)}
SLOPES: Choices = {"diff_n": (1, 2, 0)}
# Of a harmonic's value, gradient and Hessian, by `part`: the orders in its two angles.
PARTIALS = ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (1, 1), (0, 2))
PART = (
    "y if not diff_n else y[0] if part == 0 else y[1][..., part - 1] if part < 3"
    " else y[2][..., (part - 3) // 2, (part - 3) % 2]"
)


def associated(n: int, m: int, z: Ball, sine: Ball, phase: int) -> Ball:
    """`sine` is the square root of 1 - z**2 or z**2 - 1 that has the cut where it is wanted."""
    order = abs(m)
    if order > n:
        return arb(0)
    value = prod(range(1, 2 * order, 2)) * sine**order * z.gegenbauer_c(n - order, order + 0.5)
    return value * factorial(n - order) / factorial(n + order) if m < 0 else value * phase**m


def normaliser(n: int, m: int) -> Ball:
    return (arb((2 * n + 1) * factorial(n - m)) / (2 * factorial(n + m))).sqrt()


def legendre_p(order: int, n: int, z: Ball) -> Ball:
    return arb(0) if order > n else derivative(lambda x: x.legendre_p(n), z, order)


def assoc_legendre_p(
    order: int, n: int, m: int, z: Ball, *, branch_cut: int = 2, norm: bool = False
) -> Ball:
    def value(x: Ball) -> Ball:
        if branch_cut == 2:
            return associated(n, m, x, (1 - x * x).sqrt() if m else 1, -1)
        return associated(n, m, x, x * (1 - 1 / (x * x)).sqrt() if m else 1, 1)

    if abs(m) > n:
        return 0 if m > 0 else None
    if isinstance(z, arb) and m:
        is_off_cut = abs(z) < 1 if branch_cut == 2 else abs(z) > 1
        if not (is_off_cut or (abs(z) == 1 and not order)):
            return None
    return derivative(value, z, order) * (normaliser(n, m) if norm else 1)


def sph_legendre_p(order: int, n: int, m: int, polar: Ball) -> Ball:
    if abs(m) > n:
        return arb(0)
    slope = derivative(lambda x: associated(n, m, x.cos(), x.sin(), -1), polar, order)
    return slope * normaliser(n, m) / (2 * arb.pi()).sqrt()


def harmonic(n: int, m: int, polar: Ball, azimuth: Ball, *, part: int) -> Ball:
    by_polar, by_azimuth = PARTIALS[part]
    wave = acb(0, m) ** by_azimuth * acb(0, m * azimuth).exp()
    return sph_legendre_p(by_polar, n, m, polar) * wave


def signed(place: int, m: int) -> int:
    """A table has the orders from 0 to m, and then from -m to -1."""
    return place if place <= m else place - 2 * m - 1


def alone_and_all(
    name: str, formula: Callable[..., Ball], span: Span, keywords: str = "", **more: Any
) -> list[Routine]:
    """Of a function of a degree and an order."""

    def alone(
        order: int, x: Ball, *, n: int, m: int, branch_cut: int = 2, norm: bool = False
    ) -> Ball:
        chosen = options_for(formula, {"branch_cut": branch_cut, "norm": norm})
        return formula(order, n, m, x, **chosen)

    def of_all(
        order: int, n: int, place: int, x: Ball, *, m: int, branch_cut: int = 2, norm: bool = False
    ) -> Ball:
        return alone(order, x, n=n, m=signed(place, m), branch_cut=branch_cut, norm=norm)

    shared: dict[str, Any] = {
        "call": f"{{}}(n, m, a, {keywords} diff_n=diff_n)",
        "may_take": {**SLOPES, **more},
    }
    return [
        Routine(
            name,
            alone,
            [span],
            needs={**DEGREES, "m": (1, 0, 2, -1, -2, 3)},
            axes=lambda *, diff_n=0: (diff_n + 1,),
            **shared,
        ),
        Routine(
            f"{name}_all",
            of_all,
            [span],
            needs={"n": (3, 2, 0, 1, 5), "m": (1, 0, 2, 3)},
            axes=lambda *, n, m, diff_n=0: (diff_n + 1, n + 1, 2 * m + 1),
            **shared,
        ),
    ]


def of_harmonics(
    name: str, formula: Callable[..., Ball], m: tuple[int, ...], **details: Any
) -> Routine:
    return Routine(
        name,
        formula,
        [POLAR, AZIMUTH],
        call=f"y = {{}}(n, m, a, b, diff_n=diff_n)\n{PART}",
        needs={"n": (3, 2, 0, 1, 5), "m": m, "part": (0, 0, 0, 0, 1, 2, 1, 2, 3, 4, 5, 6)},
        may_take={"diff_n": (2, 1, 2, 0)},
        agree=lambda *, part, diff_n=0: part < (1, 3, 7)[diff_n],
        **details,
    )


def lpmv(m: int, v: Ball, x: Ball) -> Ball:
    """The docs define it by m derivatives, so for no negative order."""
    if v.is_integer():
        n = int(v.unique_fmpz())
        return associated(max(n, -n - 1), m, x, (1 - x * x).sqrt(), -1)
    return x.legendre_p(v, m) if abs(x) < 1 else None


def legendre_q(n: int, z: Ball) -> Ball:
    """On the real axis, the mean of its values on the two sides."""
    ratio = (z + 1) / (z - 1)
    before, value = 0, (abs(ratio) if isinstance(z, arb) else ratio).log() / 2
    for k in range(n):
        before, value = value, ((2 * k + 1) * z * value - (k * before if k else 1)) / (k + 1)
    return value


def assoc_legendre_q(m: int, n: int, x: Ball) -> Ball:
    phase = -1 if abs(x) < 1 else 1
    return (phase * abs(1 - x * x).sqrt()) ** m * derivative(partial(legendre_q, n), x, m)


def lqn(n: int, z: Ball, *, item: int) -> Ball:
    return None if z * z == 1 else derivative(partial(legendre_q, n), z, item)


def lqmn(m: int, n: int, x: Ball, *, item: int) -> Ball:
    """The docs do not say which square root it takes below -1."""
    is_open = abs(x) == 1 or (x < -1 and m % 2)
    return None if is_open else with_slope(assoc_legendre_q)(m, n, x, item=item)


OF_A_DEGREE: dict[str, Any] = {
    "call": "{}(n, a, diff_n=diff_n)",
    "needs": DEGREES,
    "may_take": SLOPES,
}

OPS = [
    routines(
        "legendre_function",
        Routine(
            "legendre_p",
            lambda order, z, *, n: legendre_p(order, n, z),
            [POINT],
            axes=lambda *, diff_n=0: (diff_n + 1,),
            **OF_A_DEGREE,
        ),
        Routine(
            "legendre_p_all",
            legendre_p,
            [POINT],
            axes=lambda *, n, diff_n=0: (diff_n + 1, n + 1),
            **OF_A_DEGREE,
        ),
        *alone_and_all(
            "assoc_legendre_p",
            assoc_legendre_p,
            or_complex(POINT),
            "branch_cut=branch_cut, norm=norm,",
            branch_cut=(3, 2),
            norm=(True,),
        ),
        Routine("lpmv", lpmv, [counts(0, 8), within(30), within(1)]),
        Routine(
            "lqn",
            lqn,
            [or_complex(within(2))],
            call="{}(n, a)[item]",
            results=2,
            needs=DEGREES,
            axes=lambda *, n: (n + 1,),
            in_float64=True,
        ),
        Routine(
            "lqmn",
            lqmn,
            [within(2)],
            call="{}(m, n, a)[item]",
            results=2,
            needs={"n": (3, 2, 0, 1, 5), "m": (1, 0, 2, 3)},
            agree=lambda *, n, m: m <= n,
            axes=lambda *, n, m: (m + 1, n + 1),
            in_float64=True,
        ),
    ),
    routines(
        "spherical_harmonic",
        *alone_and_all("sph_legendre_p", sph_legendre_p, POLAR),
        of_harmonics(
            "sph_harm_y",
            lambda *angles, n, m, part: harmonic(n, m, *angles, part=part),
            (1, 0, 2, -1, -2),
        ),
        of_harmonics(
            "sph_harm_y_all",
            lambda n, place, *angles, m, part: harmonic(n, signed(place, m), *angles, part=part),
            (1, 0, 2, 3),
            axes=lambda *, n, m: (n + 1, 2 * m + 1),
        ),
    ),
    routines(
        "spherical_harmonic_by_element",
        Routine(
            "sph_harm_y",
            lambda n, m, *angles: harmonic(n, m, *angles, part=0) if abs(m) <= n else None,
            [counts(0, 8), counts(-3, 3), POLAR, AZIMUTH],
            call="{}(a.astype(int), b.astype(int), c, d)",
            takes_vectors=True,
            in_float64=True,
            modules=("scipy.special", "jax.scipy.special"),
        ),
    ),
]
