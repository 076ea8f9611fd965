"""Ellipsoidal harmonics: Lamé's polynomials, and two integrals of them."""

from flint import arb, arb_poly

from difffuzz.catalogue.special_arrays.declare import Routine, routines
from difffuzz.catalogue.special_arrays.numerics import OfBall, Row, eigenpair
from difffuzz.catalogue.special_arrays.spans import Span, counts, within
from difffuzz.exact.number import Ball
from difffuzz.model.dtypes import Array

HARMONIC = [Span(1, 4), Span(4.5, 16), counts(0, 6), counts(1, 13)]
NODES = 64  # enough for 90 bits, as the spans keep the singularities apart
SIGNS = (-1, 1)


def species(n: int, p: int) -> tuple[tuple[int, int, int], int, int]:
    """Which of s, sqrt(s**2 - h2) and sqrt(s**2 - k2) are factors of the function.

    Then the degree of the rest in s**2, and its place among those of its species.
    """
    place = p - 1
    for by_h, by_k in ((0, 0), (1, 0), (0, 1), (1, 1)):
        degree, by_s = divmod(n - by_h - by_k, 2)
        if place <= degree:
            break
        place -= degree + 1
    return (by_s, by_h, by_k), degree, place


def lame(h2: Ball, k2: Ball, n: int, p: int) -> tuple[tuple[int, int, int], OfBall]:
    """The factors, and the monic polynomial in s**2, which solves Heun's equation."""
    factors, degree, place = species(n, p)
    at_0, at_h, at_k = (each + 0.5 for each in factors)
    total, linear = at_0 + at_h + at_k, at_0 * (h2 + k2) + at_h * k2 + at_k * h2
    rows = [
        Row(
            (j - 1) * (j - 2 + total) - degree * (degree - 1 + total),
            -j * ((j - 1) * (h2 + k2) + linear),
            h2 * k2 * (j + 1) * (j + at_0),
        )
        for j in range(degree + 1)
    ]
    coefficients = eigenpair(rows, degree - place)[1]  # the eigenvalue falls as p rises
    return factors, arb_poly([x / coefficients[-1] for x in coefficients])


def squared(h2: Ball, k2: Ball, n: int, p: int) -> OfBall:
    """Its square, as a function of s**2."""
    (by_s, by_h, by_k), rest = lame(h2, k2, n, p)
    return lambda t: t**by_s * abs(t - h2) ** by_h * abs(t - k2) ** by_k * rest(t) ** 2


def first_kind(
    h2: Ball, k2: Ball, n: int, p: int, s: Ball, *, signm: int = 1, signn: int = 1
) -> Ball:
    if p > 2 * n + 1:
        return None
    (by_s, by_h, by_k), rest = lame(h2, k2, n, p)
    roots = signm * abs(s * s - h2).sqrt(), signn * abs(s * s - k2).sqrt()
    return s**by_s * roots[0] ** by_h * roots[1] ** by_k * rest(s * s)


def second_kind(h2: Ball, k2: Ball, n: int, p: int, s: Ball) -> Ball:
    if p > 2 * n + 1:
        return None
    square, area = squared(h2, k2, n, p), arb(0)
    for k in range(NODES):
        node, weight = arb.legendre_p_root(NODES, k, weight=True)
        t = (2 * s / (1 + node)) ** 2
        area += weight / (2 * s) / square(t) / ((1 - k2 / t) * (1 - h2 / t)).sqrt()
    return (2 * n + 1) * first_kind(h2, k2, n, p, s) * area


def normal(h2: Ball, k2: Ball, n: int, p: int) -> Ball:
    """The double integral falls into single ones in s**2, which suit Chebyshev's rule."""
    if p > 2 * n + 1:
        return None
    square = squared(h2, k2, n, p)

    def moments(low: Ball, high: Ball, third: Ball) -> tuple[Ball, Ball]:
        cosines = ((arb(k + 0.5) / NODES).cos_pi() for k in range(NODES))
        nodes = [(low + high + (high - low) * x) / 2 for x in cosines]
        terms = [(t, square(t) / abs(t - third).sqrt() * arb.pi() / (2 * NODES)) for t in nodes]
        return sum(y for _, y in terms), sum(t * y for t, y in terms)

    inner, outer = moments(0, h2, k2), moments(h2, k2, 0)
    return 8 * (inner[0] * outer[1] - inner[1] * outer[0])


def of_its_degree(h2: Array, k2: Array, n: Array, p: Array, *rest: Array) -> tuple[Array, ...]:
    return h2, k2, n, 2 * n + 1 - (p - 1) % (2 * n + 1), *rest


OPS = [
    routines(
        "ellipsoidal_harmonic",
        Routine(
            "ellip_harm",
            first_kind,
            [*HARMONIC, within(20)],
            call="{}(a, b, c, d, e, signm=signm, signn=signn)",
            may_take={"signm": SIGNS, "signn": SIGNS},
            adjust=of_its_degree,
        ),
        Routine("ellip_harm_2", second_kind, [*HARMONIC, Span(5, 20)], adjust=of_its_degree),
        Routine("ellip_normal", normal, HARMONIC, adjust=of_its_degree),
        dtypes=("float64",),
    )
]
