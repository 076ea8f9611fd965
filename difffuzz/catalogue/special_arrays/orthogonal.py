"""The classical orthogonal polynomials and their Gauss rules, from their recurrences."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import factorial
from typing import Any, NamedTuple

import numpy as np
from flint import arb, arb_poly

from difffuzz.catalogue.special_arrays.declare import Routine, lists, routines
from difffuzz.catalogue.special_arrays.numerics import root_near
from difffuzz.catalogue.special_arrays.spans import Span, or_complex, within
from difffuzz.exact.number import Ball

EXPONENTS = (0.5, 2.0, 0.0, -0.25, 1.0, 3.5, -0.75, 10.0)  # in the weight function
DEGREES = (3, 2, 0, 1, *range(4, 13), 15, 20)
POINTS = (3, 2, 1, *range(4, 25), 33, 60)


class System(NamedTuple):
    """Its monic polynomials have p[k + 1] = (x - shift) p[k] - product p[k - 1]."""

    steps: list[tuple[Ball, Ball]]  # the shifts and the products, up to the degree
    mass: Ball  # of the weight function
    leading: Any  # the coefficient, in the usual normalisation

    def monic(self, x: Any) -> tuple[Any, Any]:
        """The polynomial, and the one before it."""
        value, before = 1, 0
        for shift, product in self.steps:
            value, before = (x - shift) * value - product * before, value
        return value, before

    def mapped(self, scale: float, offset: float, mass: Ball, leading: Any) -> "System":
        steps = [(offset + scale * x, scale**2 * y) for x, y in self.steps]
        return System(steps, mass, leading)


def jacobi(n: int, alpha: float, beta: float) -> System:
    a, b = arb(alpha), arb(beta)

    def step(k: int) -> tuple[Ball, Ball]:
        s = 2 * k + a + b
        if k == 0:
            return (b - a) / (s + 2), arb(0)
        last = (k + a + b) / (s - 1) if k > 1 else 1
        return (b * b - a * a) / (s * (s + 2)), 4 * k * (k + a) * (k + b) * last / (s * s * (s + 1))

    mass = 2 ** (a + b + 1) * (a + 1).gamma() * (b + 1).gamma() * (a + b + 2).rgamma()
    leading = (n + a + b + 1).rising(n) / (factorial(n) * 2**n)
    return System([step(k) for k in range(n)], mass, leading)


def gegenbauer(n: int, alpha: float) -> System:
    leading = 2**n * arb(alpha + 0.5).rising(n) / factorial(n)
    return jacobi(n, alpha, alpha)._replace(leading=leading)


def laguerre(n: int, alpha: float = 0) -> System:
    steps = [(arb(2 * k + alpha + 1), arb(k * (k + alpha))) for k in range(n)]
    return System(steps, arb(alpha + 1).gamma(), arb((-1) ** n) / factorial(n))


def hermite(n: int, variance: float) -> System:
    steps = [(arb(0), arb(k * variance)) for k in range(n)]
    return System(steps, (2 * variance * arb.pi()).sqrt(), arb(variance) ** -n)


def chebyt(n: int) -> System:
    return jacobi(n, -0.5, -0.5)._replace(leading=2 ** max(n - 1, 0))


def chebyu(n: int) -> System:
    return jacobi(n, 0.5, 0.5)._replace(leading=2**n)


def legendre(n: int) -> System:
    return jacobi(n, 0, 0)


def shifted(system: System, mass: Ball) -> System:
    return system.mapped(0.5, 0.5, mass, system.leading * 2 ** len(system.steps))


def sh_jacobi(n: int, alpha: float, beta: float) -> System:
    system = jacobi(n, alpha, beta)
    return system.mapped(0.5, 0.5, system.mass / 2 ** arb(alpha + beta + 1), 1)


class Family(NamedTuple):
    system: Callable[..., System]
    span: Span
    exponents: tuple[str, ...] = ()
    passed: str = ""  # SciPy's parameters, in terms of those

    def at(self, n: int, alpha: float | None, beta: float | None) -> System:
        return self.system(n, *(alpha, beta)[: len(self.exponents)])

    def needs(self, n: tuple[int, ...]) -> dict[str, Any]:
        return {"n": n, **dict.fromkeys(self.exponents, EXPONENTS)}


ABOUT_ONE, ABOUT_UNIT, HALF_LINE = within(1.25), Span(-0.25, 1.25), Span(-2, 60)
ONE, BOTH = ("alpha",), ("alpha", "beta")
FAMILIES = {
    "legendre": Family(legendre, ABOUT_ONE),
    "chebyt": Family(chebyt, ABOUT_ONE),
    "chebyu": Family(chebyu, ABOUT_ONE),
    "chebyc": Family(lambda n: chebyt(n).mapped(2, 0, 2 * arb.pi(), 1 if n else 2), within(2.5)),
    "chebys": Family(lambda n: chebyu(n).mapped(2, 0, arb.pi(), 1), within(2.5)),
    "jacobi": Family(jacobi, ABOUT_ONE, BOTH, "alpha, beta,"),
    "gegenbauer": Family(gegenbauer, ABOUT_ONE, ONE, "alpha + 0.5,"),
    "laguerre": Family(laguerre, HALF_LINE),
    "genlaguerre": Family(laguerre, HALF_LINE, ONE, "alpha,"),
    "hermite": Family(partial(hermite, variance=0.5), within(10)),
    "hermitenorm": Family(partial(hermite, variance=1), within(10)),
    "sh_legendre": Family(lambda n: shifted(legendre(n), arb(1)), ABOUT_UNIT),
    "sh_chebyt": Family(lambda n: shifted(chebyt(n), arb.pi()), ABOUT_UNIT),
    "sh_chebyu": Family(lambda n: shifted(chebyu(n), arb.pi() / 8), ABOUT_UNIT),
    "sh_jacobi": Family(sh_jacobi, ABOUT_UNIT, BOTH, "alpha + beta + 1, beta + 1,"),
}


def value(
    family: Family, x: Any, *, n: int, alpha: Any = None, beta: Any = None, monic: bool = False
) -> Any:
    system = family.at(n, alpha, beta)
    return system.monic(x)[0] * arb(1 if monic else system.leading)


def coefficients(
    family: Family, *, n: int, alpha: Any = None, beta: Any = None, monic: bool = False
) -> list[Ball]:
    polynomial = value(family, arb_poly([0, 1]), n=n, alpha=alpha, beta=beta, monic=monic)
    return list(reversed(polynomial.coeffs())) if n else [polynomial]


def gauss_rule(
    family: Family, *, n: int, alpha: Any = None, beta: Any = None, mu: bool = False
) -> list[Ball]:
    """The nodes, then the weights, and then their sum if it is asked for."""
    system = family.at(n, alpha, beta)
    shifts, products = np.array([list(map(float, x)) for x in system.steps]).T
    guesses = np.linalg.eigvalsh(np.diag(shifts) + np.diag(np.sqrt(products[1:]), -1))
    polynomial, before = system.monic(arb_poly([0, 1]))
    nodes, slope = [root_near(polynomial, arb(x)) for x in guesses], polynomial.derivative()
    shares = [(1 / (slope(x) * (before(x) if n > 1 else 1))).mid() for x in nodes]
    total = sum(shares)
    return [*nodes, *(system.mass * x / total for x in shares), *[system.mass] * mu]


def evaluated(name: str, family: Family, call: str = "") -> Routine:
    call = call or f"{{}}(n, {family.passed} a)"
    spans = [or_complex(family.span)]
    return Routine(name, partial(value, family), spans, call=call, needs=family.needs(DEGREES))


def as_object(name: str, family: Family, formula: Any, use: str, *spans: Span) -> Routine:
    return Routine(
        name,
        partial(formula, family),
        spans,
        call=f"{{}}(n, {family.passed} monic=monic){use}",
        needs=family.needs(DEGREES),
        may_take={"monic": (True,)},
    )


def quadrature(name: str, family: Family) -> Routine:
    return Routine(
        f"roots_{name}",
        partial(gauss_rule, family),
        call=f"ns.hstack({{}}(n, {family.passed} mu=mu))",
        needs=family.needs(POINTS + (151,) * ("hermite" in name)),  # past its change of method
        may_take={"mu": (True,)},
        axes=lambda *, n, mu=False: (2 * n + mu,),
    )


# torch has the others too, so each of those is an elementwise op.
EVALUATED = ("chebyc", "chebys", "jacobi", "gegenbauer", "genlaguerre", "sh_legendre", "sh_jacobi")

OPS = [
    routines(
        "orthogonal_polynomial",
        *(evaluated(f"eval_{name}", FAMILIES[name]) for name in EVALUATED),
        evaluated(
            "assoc_laguerre", FAMILIES["genlaguerre"], "{}(a, n, k=alpha if alpha else omitted)"
        ),
    ),
    routines(
        "orthopoly_value",
        *(as_object(name, x, value, "(a)", x.span) for name, x in FAMILIES.items()),
        dtypes=("float64",),
    ),
    lists(
        "orthopoly_coefficients",
        *(
            replace(as_object(name, x, coefficients, ".coeffs"), axes=lambda *, n: (n + 1,))
            for name, x in FAMILIES.items()
        ),
    ),
    lists("gauss_quadrature", *(quadrature(name, x) for name, x in FAMILIES.items())),
]
