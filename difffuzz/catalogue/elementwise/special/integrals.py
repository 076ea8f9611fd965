"""Exponential, trigonometric and Fresnel integrals, and the dilogarithm."""

from math import inf
from typing import Any

from flint import acb

from difffuzz.catalogue.elementwise.special.declare import (
    JAX,
    SCIPY,
    defined_if,
    in_scipys,
    require,
    special,
)
from difffuzz.exact.functions import QUARTER_TURNS, Function, odd
from difffuzz.exact.number import Ball, Number
from difffuzz.generate.domains import positive
from difffuzz.model.dtypes import DTYPES
from difffuzz.ops.api import LEADING, Api
from difffuzz.ops.op import Formula


def expn(x: Number, *, n: int) -> Any:
    require(not x.plain < 0)
    at_zero = inf if n <= 1 else lambda: 1 / acb(n - 1).real
    return Function(lambda y: y.expint(n), {0: at_zero, inf: 0})(x)


def right_half(function: Function) -> Formula:
    """For a function that is complex on the negative reals, where the libraries differ."""

    def formula(x: Number) -> Number:
        defined_if(x.is_complex or not x.plain < 0)
        return function(x)

    return formula


def expi(z: Number) -> Number:
    defined_if(not (z.is_complex and z.plain.imag == 0 and z.plain.real < 0))  # its branch cut
    return Function(lambda y: y.ei(), {0: -inf, inf: inf, -inf: 0}, is_pole=is_complex_zero)(z)


def is_complex_zero(z: complex) -> bool:
    return isinstance(z, complex) and z == 0


def spence(z: Ball) -> Ball:
    value = acb(1 - z).polylog(2)
    return value if isinstance(z, acb) else value.real


def fresnel(item: int) -> list[Api]:
    return [
        Api(f"{JAX}.fresnel", item=item, domain=lambda x: not abs(x) > 10),
        Api(f"{SCIPY}.fresnel", item=item),
    ]


def sici(item: int) -> list[Api]:
    return [Api(path, item=item) for path in in_scipys("sici")]


OPS = [
    special("expi", expi, *in_scipys("expi"), dtypes=DTYPES),
    special(
        "exp1",
        right_half(Function(lambda z: z.expint(1), {0: inf, inf: 0}, is_pole=is_complex_zero)),
        *in_scipys("exp1"),
        operands=(positive,),
        dtypes=DTYPES,
    ),
    special(
        "expn",
        expn,
        *(Api(path, options={"n": LEADING}) for path in in_scipys("expn")),
        operands=(positive,),
        orders={"n": (2, 0, 1, 3, 5, 10, 20, 60)},
    ),
    special(
        "si",
        Function(lambda z: z.si(), QUARTER_TURNS),
        *sici(0),
        dtypes=DTYPES,
    ),
    special(
        "ci",
        right_half(Function(lambda z: z.ci(), {0: -inf, inf: 0}, is_pole=is_complex_zero)),
        *sici(1),
        operands=(positive,),
        dtypes=DTYPES,
    ),
    special("fresnel_s", Function(lambda z: z.fresnel_s(), odd(0.5)), *fresnel(0), dtypes=DTYPES),
    special("fresnel_c", Function(lambda z: z.fresnel_c(), odd(0.5)), *fresnel(1), dtypes=DTYPES),
    special(
        "spence",
        Function(spence, {inf: -inf}, (0, inf)),
        *in_scipys("spence"),
        operands=(positive,),
        dtypes=DTYPES,
    ),
]
