"""Exponentials, logarithms, roots and the trigonometric functions.

Special values follow C99, Annexes F and G. CPython's `cmath` holds the tables of Annex G.
"""

import cmath
from math import inf, nan
from operator import methodcaller
from typing import Any

from flint import arb

from difffuzz.catalogue.elementwise.declare import ONE, elementwise, named
from difffuzz.exact.functions import QUARTER_TURNS, Function, Limit, even, exp, log, log1p, odd
from difffuzz.exact.number import Ball
from difffuzz.generate.domains import positive, within_one
from difffuzz.model.dtypes import ORDERED
from difffuzz.ops.op import Op

UNBOUNDED = odd(inf)
NO_LIMIT = even(nan)


def c99(name: str, at: dict[float, Limit], domain: Any = (-inf, inf), **details: Any) -> Op:
    """A function that C99, Arb and the libraries all call by this name."""
    function = Function(
        methodcaller(name), at, domain, signed_cuts=True, table=getattr(cmath, name), **details
    )
    operands = (within_one,) if domain == (-1, 1) else (positive,) if domain[0] >= 0 else ONE
    return elementwise(name, function, *named(name), operands=operands)


def logarithm(base: int) -> Op:
    function = Function(
        lambda z: z.log() / arb(base).log(),
        log.at,
        log.domain,
        signed_cuts=True,
        infinite_at=[0],
        table=lambda z: _scaled(cmath.log(z), 1 / cmath.log(base).real),
    )
    name = f"log{base}"
    return elementwise(name, function, *named(name, lax=None), operands=(positive,))


def _scaled(z: complex, factor: float) -> complex:
    return complex(z.real * factor, z.imag * factor)


def exp2(z: Ball) -> Ball:
    return (z * arb.const_log2()).exp()


OPS = [
    elementwise("exp", exp, *named("exp")),
    elementwise("exp2", Function(exp2, exp.at), *named("exp2"), "scipy.special.exp2"),
    elementwise(
        "expm1",
        Function(
            methodcaller("expm1"),
            {inf: inf, -inf: -1},
            keeps_sign=True,
            table=lambda z: cmath.exp(z) - 1,
        ),
        *named("expm1"),
        "scipy.special.expm1",
    ),
    elementwise("log", log, *named("log"), operands=(positive,)),
    elementwise("log1p", log1p, *named("log1p"), "scipy.special.log1p"),
    logarithm(2),
    logarithm(10),
    c99("sqrt", {inf: inf}, (0, inf), keeps_sign=True),
    elementwise(
        "rsqrt",
        Function(
            methodcaller("rsqrt"),
            {inf: 0},
            (0, inf),
            at_zeros=(inf, -inf),
            signed_cuts=True,
            infinite_at=[0],
        ),
        "torch.rsqrt",
        "jax.lax.rsqrt",
        operands=(positive,),
    ),
    elementwise(
        "cbrt",
        Function(lambda x: x.sgn() * abs(x).root(3), {0: 0, **UNBOUNDED}, keeps_sign=True),
        *named("cbrt")[1:],
        dtypes=ORDERED,
    ),
    c99("sin", NO_LIMIT, keeps_sign=True),
    c99("cos", NO_LIMIT),
    c99("tan", NO_LIMIT, keeps_sign=True),
    c99("asin", {}, (-1, 1), keeps_sign=True),
    c99("acos", {}, (-1, 1)),
    c99("atan", QUARTER_TURNS, keeps_sign=True, infinite_at=[1j, -1j]),
    c99("sinh", UNBOUNDED, keeps_sign=True),
    c99("cosh", even(inf)),
    elementwise(
        "tanh",
        Function(methodcaller("tanh"), odd(1), keeps_sign=True, table=cmath.tanh),
        *named("tanh"),
        "jax.nn.tanh",
    ),
    c99("asinh", UNBOUNDED, keeps_sign=True),
    c99("acosh", {inf: inf}, (1, inf)),
    c99("atanh", odd(inf, at=1), (-1, 1), keeps_sign=True, infinite_at=[1, -1]),
    elementwise(
        "sinc",
        Function(methodcaller("sinc_pi"), even(0)),
        *named("sinc", lax=None),
        "scipy.special.sinc",
    ),
    elementwise(
        "deg2rad",
        Function(lambda x: x * arb.pi() / 180, UNBOUNDED),
        *named("deg2rad", lax=None),
        dtypes=ORDERED,
    ),
    elementwise(
        "rad2deg",
        Function(lambda x: x * 180 / arb.pi(), UNBOUNDED),
        *named("rad2deg", lax=None),
        dtypes=ORDERED,
    ),
]
