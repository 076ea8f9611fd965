"""Mathieu's functions, from the eigenproblem of their Fourier coefficients (DLMF 28.4)."""

from functools import partial

from flint import arb

from difffuzz.catalogue.special_arrays.declare import Routine, lists, routines
from difffuzz.catalogue.special_arrays.numerics import Row, bessel_ladder, derivative, eigenpair
from difffuzz.catalogue.special_arrays.spans import Span, counts, within
from difffuzz.exact.number import Ball

EVEN, ODD = 1, -1
TERMS = 36
LISTED = 7  # coefficients; SciPy gives more, by a rule that it does not document
ORDERS = {EVEN: counts(0, 12), ODD: counts(1, 12)}


def harmonics(parity: int, m: int) -> range:
    first = m % 2 or (0 if parity == EVEN else 2)
    return range(first, first + 2 * TERMS, 2)


def solution(parity: int, m: int, q: Ball) -> tuple[Ball, list[Ball]]:
    """The characteristic value and the coefficients. ce(0) and the slope of se(0) are positive."""
    orders = harmonics(parity, m)
    rows = [Row(q, k * k, q) for k in orders]
    if orders[0] == 0:
        rows[1] = Row(2 * q, 4, q)
    elif orders[0] == 1:
        rows[0] = Row(q, 1 + parity * q, q)
    value, vector = eigenpair(rows, orders.index(m))
    terms = list(zip(orders, vector, strict=True))
    norm = arb(sum(x * x * (1 if k else 2) for k, x in terms)).sqrt()
    sign = arb(sum(x * (1 if parity == EVEN else k) for k, x in terms)).sgn()
    return value, [x * sign / norm for x in vector]


def characteristic_value(parity: int, m: int, q: Ball) -> Ball:
    return arb(m * m) if q == 0 else solution(parity, m, q)[0]


def angular(parity: int, m: int, q: Ball, degrees: Ball, *, item: int) -> Ball:
    """The derivative is by the angle in radians."""
    terms = zip(harmonics(parity, m), solution(parity, m, q)[1], strict=True)
    phase = (item - (parity == ODD)) / 2
    return sum(x * k**item * (k * degrees / 180 + phase).cos_pi() for k, x in terms)


def radial(parity: int, kind: int, m: int, q: Ball, x: Ball, *, item: int) -> Ball:
    """By products of Bessel functions, DLMF 28.24.1 to 28.24.4. Its argument is no angle."""
    orders, coefficients = harmonics(parity, m), solution(parity, m, q)[1]
    shift = orders[0]

    def series(z: Ball) -> Ball:
        inner = bessel_ladder(1, q.sqrt() / z.exp(), 0, TERMS + shift)
        outer = bessel_ladder(kind, q.sqrt() * z.exp(), 0, TERMS + shift)
        return sum(
            (-1) ** k
            * weight
            * (inner[k] * outer[k + shift] + parity * inner[k + shift] * outer[k])
            for k, weight in enumerate(coefficients)
        )

    scale = (-1) ** orders.index(m) * coefficients[0] * (1 if shift else 2)
    return derivative(series, x, item) / scale


def of_parity(parity: int, letter: str, value: str) -> list[Routine]:
    order = ORDERS[parity]
    return [
        Routine(f"mathieu_{value}", partial(characteristic_value, parity), [order, within(50)]),
        Routine(
            f"mathieu_{letter}em",
            partial(angular, parity),
            [order, within(50), within(200)],
            results=2,
        ),
        *(
            Routine(
                f"mathieu_mod{letter}em{kind}",
                partial(radial, parity, kind),
                [order, Span(0.25, 25), Span(1 / 16, 2)],
                results=2,
            )
            for kind in (1, 2)
        ),
    ]


def coefficients(parity: int, name: str) -> Routine:
    return Routine(
        name,
        lambda *, m, q: solution(parity, m, arb(q))[1][:LISTED],
        call=f"{{}}(m, q)[:{LISTED}]",
        needs={"m": range(parity == ODD, 11), "q": (1.0, 0.5, 2.0, 5.0, 0.125, 10.0, 25.0)},
        axes=lambda: (LISTED,),
    )


OPS = [
    routines("mathieu", *of_parity(EVEN, "c", "a"), *of_parity(ODD, "s", "b")),
    lists(
        "mathieu_coefficients",
        coefficients(EVEN, "mathieu_even_coef"),
        coefficients(ODD, "mathieu_odd_coef"),
    ),
]
