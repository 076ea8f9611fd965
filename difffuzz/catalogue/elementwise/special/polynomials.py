"""Orthogonal polynomials and spherical harmonics."""

from collections.abc import Callable
from math import inf, pi
from typing import Any

from flint import acb, arb

from difffuzz.catalogue.elementwise.declare import of_one_dtype
from difffuzz.catalogue.elementwise.special.declare import (
    JAX,
    SCIPY,
    TORCH,
    defined_if,
    require,
    special,
)
from difffuzz.exact.functions import Function
from difffuzz.exact.number import Ball, Number
from difffuzz.generate.domains import angle_up_to, anywhere, probability, within_one
from difffuzz.generate.regions import Domain
from difffuzz.model.case import Case
from difffuzz.ops.api import LEADING, POSITIONAL, Api
from difffuzz.ops.op import Op, ResultDtype

DEGREES = {"n": (3, 0, 1, 2, 4, 7, 5, 20, 6, 150, 10, 60)}


def polynomial(
    name: str,
    in_scipy: str | None,
    on_ball: Callable[[Ball, int], Ball],
    domain: Domain = anywhere,
    rising_side: int = 1,
) -> Op:
    """At an infinity it goes as (`rising_side` * x) ** n."""

    def formula(x: Number, *, n: int) -> Number:
        if n == 0 and not x.is_finite:
            defined_if(not x.is_nan)
            return Number.of(1)
        limits = {rising_side * inf: inf, -rising_side * inf: (-1) ** n * inf}
        return Function(lambda y: on_ball(y, n), limits)(x)

    return special(
        name,
        formula,
        Api(f"{TORCH}.{name}", options={"n": POSITIONAL}),
        *([Api(f"{SCIPY}.eval_{in_scipy}", options={"n": LEADING})] if in_scipy else []),
        operands=(domain,),
        orders=DEGREES,
    )


def chebyshev_v(x: Ball, n: int) -> Ball:
    return x.chebyshev_u(n) - (x.chebyshev_u(n - 1) if n else 0)


def chebyshev_w(x: Ball, n: int) -> Ball:
    return x.chebyshev_u(n) + (x.chebyshev_u(n - 1) if n else 0)


def chebyshev(kind: str, in_scipy: str | None, on_ball: Callable[[Ball, int], Ball]) -> list[Op]:
    """On [-1, 1], and shifted to [0, 1]."""
    name = f"chebyshev_polynomial_{kind}"
    return [
        polynomial(name, in_scipy, on_ball, within_one),
        polynomial(
            f"shifted_{name}",
            in_scipy and f"sh_{in_scipy}",
            lambda x, n: on_ball(2 * x - 1, n),
            probability,
        ),
    ]


def hermite_he(x: Ball, n: int) -> Ball:
    root = arb(2).sqrt()
    return (x / root).hermite_h(n) / root**n


def sph_harm_y(polar: Number, azimuth: Number, *, n: int, m: int) -> Any:
    require(0 <= polar.plain <= pi and 0 <= azimuth.plain <= 2 * pi)
    return acb.spherical_y(n, m, polar.value, azimuth.value)


def is_a_harmonic(case: Case) -> bool:
    match case.options["n"], case.options["m"]:
        case int(degree), int(order):
            return abs(order) <= degree and of_one_dtype(case)
    return False


def are_vectors(case: Case) -> bool:
    return len(case.operands[0].shape) == 1 and case.operands[0].shape == case.operands[1].shape


OPS = [
    *chebyshev("t", "chebyt", arb.chebyshev_t),
    *chebyshev("u", "chebyu", arb.chebyshev_u),
    *chebyshev("v", None, chebyshev_v),
    *chebyshev("w", None, chebyshev_w),
    polynomial("hermite_polynomial_h", "hermite", arb.hermite_h),
    polynomial("hermite_polynomial_he", "hermitenorm", hermite_he),
    polynomial("laguerre_polynomial_l", "laguerre", arb.laguerre_l, rising_side=-1),
    polynomial("legendre_polynomial_p", "legendre", arb.legendre_p, within_one),
    special(
        "sph_harm_y",
        sph_harm_y,
        Api(
            f"{JAX}.sph_harm_y",
            takes=are_vectors,
            template=f"{JAX}.sph_harm_y(ns.full(a.shape, n), ns.full(a.shape, m), a, b, n_max=n)",
        ),
        Api(f"{SCIPY}.sph_harm_y", options={"n": LEADING, "m": LEADING}),
        operands=(angle_up_to(pi), angle_up_to(2 * pi)),
        orders={"n": (2, 3, 1, 10, 0, 40), "m": (1, 0, 2, -1, -2)},
        dtypes=("float32", "float64"),
        result_dtype=ResultDtype.UNRULED,
        requires=is_a_harmonic,
    ),
]
