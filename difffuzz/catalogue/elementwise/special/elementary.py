"""Elementary functions in the forms that keep their digits, and Lambert's."""

from collections.abc import Callable
from math import inf
from typing import Any

from flint import acb, arb

from difffuzz.catalogue.elementwise.declare import THREE
from difffuzz.catalogue.elementwise.special.declare import SCIPY, defined_if, require, special
from difffuzz.exact.functions import Function
from difffuzz.exact.number import POLE, Ball, Number
from difffuzz.generate.domains import anywhere, moderate, positive
from difffuzz.model.dtypes import DTYPES, FULL_FLOATS
from difffuzz.ops.api import POSITIONAL, Api
from difffuzz.ops.op import Formula, Op, ResultDtype

DEFAULT_TOLERANCE = 1e-8


def in_scipy(name: str, formula: Formula, **details: Any) -> Op:
    return special(name, formula, f"{SCIPY}.{name}", **details)


def of_balls(formula: Callable[..., Any]) -> Formula:
    """For a function whose docs say nothing of infinities and NaN."""

    def of_numbers(*numbers: Number) -> Any:
        require(all(x.is_finite for x in numbers))
        return formula(*(x.value for x in numbers))

    return of_numbers


def half_turns(degrees: Ball) -> Ball:
    """Reduced first, as 180 does not divide exactly."""
    return (degrees - 360 * (degrees / 360).mid().floor()) / 180


def quotient(over: Ball, under: Ball) -> Any:
    return POLE if under == 0 else over / under


def powm1(x: Ball, y: Ball) -> Any:
    if y == 0 or x == 0:
        return 0 if y == 0 else -1 if y > 0 else POLE
    require(x > 0 or y.is_integer())
    logged = y * abs(x).log()
    return logged.expm1() if x > 0 or (y / 2).is_integer() else -logged.exp() - 1


def unboxed(y: Ball, power: Ball) -> Ball:
    """The logarithm of what the Box-Cox transform takes to `y`."""
    require(not power * y <= -1)
    return y if power == 0 else (power * y).log1p() / power


def pseudo_huber(delta: Ball, r: Ball) -> Ball:
    require(delta > 0)
    return r * r / (1 + (1 + (r / delta) ** 2).sqrt())


def diric(x: Number, *, n: int) -> Any:
    require(x.is_finite)
    return (x.value / 2).cos().chebyshev_u(n - 1) / n


def lambertw(z: Number, *, k: int = 0, tol: float = DEFAULT_TOLERANCE) -> Any:
    require(z.is_finite and 0 < tol <= DEFAULT_TOLERANCE and abs(k) < 2**31)
    defined_if(not (z.is_complex and z.plain.imag == 0 and z.plain.real < 0))  # its branch cuts
    if z.is_zero:
        return POLE if k else 0
    return acb(z.value).lambertw(k)


def wrightomega(z: Ball) -> Ball:
    if isinstance(z, arb):
        return z.exp().lambertw()
    require(abs(z.imag) < 2**31)
    unwinding = ((z.imag - arb.pi()) / (2 * arb.pi())).ceil().unique_fmpz()
    return acb(arb.nan()) if unwinding is None else z.exp().lambertw(unwinding)


APIS = {"cbrt": [f"{SCIPY}.cbrt"]}


def of_degrees(name: str, formula: Formula) -> Op:
    """Beyond 1e14 SciPy signals that it has no result."""
    return special(name, formula, Api(f"{SCIPY}.{name}", domain=lambda x: not abs(x) > 1e14))


OPS = [
    in_scipy("exp10", Function(lambda x: arb(10) ** x, {inf: inf, -inf: 0})),
    in_scipy("exprel", Function(lambda x: x.expm1() / x, {0: 1, inf: inf, -inf: 0})),
    in_scipy("cosm1", Function(lambda x: -2 * (x / 2).sin() ** 2)),
    of_degrees("sindg", Function(lambda x: half_turns(x).sin_pi())),
    of_degrees("cosdg", Function(lambda x: half_turns(x).cos_pi())),
    of_degrees("tandg", Function(lambda x: quotient(*half_turns(x).sin_cos_pi()))),
    of_degrees("cotdg", Function(lambda x: quotient(*half_turns(x).sin_cos_pi()[::-1]))),
    in_scipy(
        "radian", of_balls(lambda d, m, s: (d + m / 60 + s / 3600) * arb.pi() / 180), operands=THREE
    ),
    in_scipy("powm1", of_balls(powm1), operands=(positive, moderate)),
    in_scipy("inv_boxcox", of_balls(lambda *x: unboxed(*x).exp()), operands=(anywhere, moderate)),
    in_scipy(
        "inv_boxcox1p", of_balls(lambda *x: unboxed(*x).expm1()), operands=(anywhere, moderate)
    ),
    in_scipy("pseudo_huber", of_balls(pseudo_huber), operands=(positive, anywhere)),
    special(
        "diric",
        diric,
        Api(f"{SCIPY}.diric", options={"n": POSITIONAL}),
        operands=(moderate,),
        orders={"n": (3, 2, 1, 4, 7, 8, 50)},
        dtypes=FULL_FLOATS,
    ),
    special(
        "lambertw",
        lambertw,
        Api(f"{SCIPY}.lambertw", options={"k": "k", "tol": "tol"}),
        options={"k": (-1, 1, 2, -5), "tol": (1e-12,)},
        dtypes=DTYPES,
        result_dtype=ResultDtype.UNRULED,
    ),
    in_scipy("wrightomega", Function(wrightomega, {inf: inf, -inf: 0}), dtypes=DTYPES),
]
