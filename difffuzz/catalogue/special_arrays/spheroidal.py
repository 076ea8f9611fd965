"""Spheroidal wave functions, from the eigenproblem of their expansion in Legendre functions.

The notation and the normalisation are Flammer's, as in chapter 21 of Abramowitz and Stegun.
"""

from functools import partial
from math import perm, prod

import numpy as np
from flint import arb

from difffuzz.catalogue.special_arrays.declare import Routine, each_of, routines
from difffuzz.catalogue.special_arrays.numerics import Row, bessel_ladder, derivative, eigenpair
from difffuzz.catalogue.special_arrays.spans import Span, counts, within
from difffuzz.exact.number import Ball
from difffuzz.model.dtypes import Array
from difffuzz.ops.op import Op

PROLATE, OBLATE = 1, -1
TERMS = 28
# The series of the second kind converges only as the powers of 1 / x**2 do.
TERMS_OF_SECOND_KIND, FAR_ENOUGH = 90, 1.5
MODE = [counts(0, 4), counts(0, 8), Span(1 / 8, 10)]


def solution(
    sign: int, m: int, n: int, c: Ball, terms: int = TERMS
) -> tuple[Ball, dict[int, Ball]]:
    """The characteristic value, and the coefficient of each degree m + r."""
    square, steps = sign * c * c, range((n - m) % 2, 2 * terms, 2)

    def row(r: int) -> Row:
        eigenvalue, twice = (m + r) * (m + r + 1), 2 * (m + r)
        return Row(
            square * (r * (r - 1)) / ((twice - 3) * (twice - 1)),
            eigenvalue + square * (2 * eigenvalue - 2 * m * m - 1) / ((twice - 1) * (twice + 3)),
            square * ((2 * m + r + 2) * (2 * m + r + 1)) / ((twice + 3) * (twice + 5)),
        )

    value, vector = eigenpair([row(r) for r in steps], (n - m) // 2)
    return value, dict(zip(steps, vector, strict=True))


def characteristic_value(sign: int, m: int, n: int, c: Ball) -> Ball:
    return solution(sign, m, n, c)[0] if m <= n else None


def angular(sign: int, m: int, n: int, c: Ball, x: Ball, *, item: int) -> Ball:
    """At 0 it has the value, or else the slope, of the Legendre function that it tends to."""
    if m > n:
        return None
    terms, is_odd = solution(sign, m, n, c)[1].items(), (n - m) % 2

    def at_zero(r: int) -> Ball:
        return arb(0).gegenbauer_c(r - is_odd, m + 0.5 + is_odd)

    def series(y: Ball) -> Ball:
        return (1 - y * y).sqrt() ** m * sum(d * y.gegenbauer_c(r, m + 0.5) for r, d in terms)

    scale = prod(range(1, 2 * m, 2)) * at_zero(n - m) / sum(d * at_zero(r) for r, d in terms)
    return scale * derivative(series, x, item)


def radial(sign: int, kind: int, m: int, n: int, c: Ball, x: Ball, *, item: int) -> Ball:
    if m > n:
        return None
    count = TERMS if kind == 1 else TERMS_OF_SECOND_KIND
    weights = {r: d * perm(2 * m + r, 2 * m) for r, d in solution(sign, m, n, c, count)[1].items()}

    def series(y: Ball) -> Ball:
        bessel = bessel_ladder(kind, c * y, m + 0.5, 2 * count)
        total = sum((1 - (r + m - n) % 4) * w * bessel[r] for r, w in weights.items())
        return (1 - sign / (y * y)).sqrt() ** m * (arb.pi() / (2 * c * y)).sqrt() * total

    return derivative(series, x, item) / sum(weights.values())


def lesser_first(m: Array, n: Array, *others: Array) -> tuple[Array, ...]:
    return np.minimum(m, n), np.maximum(m, n), *others


def spheroidal(name: str, prefix: str, sign: int, nearest: float) -> Op:
    waves = {
        "ang1": (partial(angular, sign), within(1 - 2.0**-10)),
        "rad1": (partial(radial, sign, 1), Span(nearest, 10)),
        "rad2": (partial(radial, sign, 2), Span(FAR_ENOUGH, 10)),
    }
    given_its_value = f"{{}}(a, b, c, scipy.special.{prefix}_cv(a, b, c), d)[item]"
    return routines(
        name,
        Routine(f"{prefix}_cv", partial(characteristic_value, sign), MODE, adjust=lesser_first),
        Routine(
            f"{prefix}_cv_seq",
            lambda step, c, *, m: characteristic_value(sign, m, m + step, c),
            MODE[2:],
            call=each_of("{}(m, m + more, x)"),
            needs={"m": range(5), "more": (2, 0, 1, 3, 8)},
            axes=lambda *, more: (more + 1,),
            is_scalar=True,
            in_float64=True,
        ),
        *(
            Routine(
                f"{prefix}_{wave}{suffix}",
                formula,
                [*MODE, span],
                call=call,
                results=2,
                adjust=lesser_first,
                in_float64=True,  # each rests on the characteristic value, which tries float32
            )
            for wave, (formula, span) in waves.items()
            for suffix, call in (("", ""), ("_cv", given_its_value))
        ),
    )


OPS = [
    spheroidal("prolate_spheroidal", "pro", PROLATE, 1 + 2.0**-6),
    spheroidal("oblate_spheroidal", "obl", OBLATE, 2.0**-6),
]
