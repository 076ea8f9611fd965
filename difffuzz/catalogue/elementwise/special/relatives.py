"""SciPy's relatives of gamma, the error function, and the complete and hyperbolic integrals."""

from math import inf
from typing import Any

import numpy as np
from flint import acb, arb
from numpy.random import Generator

from difffuzz.catalogue.elementwise.special.declare import SCIPY, require, special
from difffuzz.catalogue.elementwise.special.elementary import in_scipy, of_balls
from difffuzz.catalogue.elementwise.special.integrals import is_complex_zero
from difffuzz.exact.functions import Function, odd
from difffuzz.exact.number import NAN, Ball, Number
from difffuzz.generate.domains import moderate, positive, probability, within_one
from difffuzz.model.dtypes import DTYPES, Array
from difffuzz.ops.api import Api


def negative(rng: Generator, values: Array) -> Array:
    return values if values.dtype.kind in "bu" else -positive(rng, values)


def below_one(rng: Generator, values: Array) -> Array:
    return np.where(values < 0, values, within_one(rng, values))


def up_to_two(rng: Generator, values: Array) -> Array:
    values = probability(rng, values)
    return np.where(rng.random(values.size) < 0.5, values, 2 - values)


def ndtri_exp(y: Ball) -> Ball:
    return arb(2).sqrt() * ((-2 * y.expm1()).erfcinv() if y > -0.5 else -(2 * y.exp()).erfcinv())


def zetac(s: Ball) -> Ball:
    return s.zeta(2) if s > 1 else s.zeta() - 1


def binom(x: Ball, y: Ball) -> Any:
    if x < 0 and x.is_integer():
        return NAN  # as its docs say, since the limit depends on the path
    return (x + 1).gamma() * (y + 1).rgamma() * (x - y + 1).rgamma()


def agm(a: Ball, b: Ball) -> Any:
    if a * b < 0:
        return NAN
    return abs(a).agm(abs(b)) * (-1 if a < 0 else 1)


def ellipkm1(p: Ball) -> Ball:
    return arb.pi() / 2 / p.sqrt().agm(1)


cosh_integral = Function(lambda z: z.chi(), {0: -inf, inf: inf}, is_pole=is_complex_zero)


def chi(x: Number) -> Number:
    """Of a negative real number, the docs give the real part."""
    if x.is_complex:
        require(not (x.plain.imag == 0 and x.plain.real < 0))
    return cosh_integral(x if x.is_complex else abs(x))


OPS = [
    in_scipy("erfi", Function(lambda z: z.erfi(), odd(inf)), dtypes=DTYPES),
    in_scipy("erfcinv", Function(arb.erfcinv, {0: inf, 2: -inf}, (0, 2)), operands=(up_to_two,)),
    in_scipy(
        "ndtri_exp",
        Function(ndtri_exp, {0: inf, -inf: -inf}, (-inf, 0)),
        operands=(negative,),
    ),
    in_scipy("rgamma", Function(lambda z: z.rgamma(), {inf: 0}), dtypes=DTYPES),
    in_scipy("zetac", Function(zetac, {1: inf, inf: 0}), operands=(moderate,)),
    in_scipy("binom", of_balls(binom), operands=(moderate, moderate)),
    in_scipy("agm", of_balls(agm), operands=(positive, positive)),
    in_scipy(
        "ellipk",
        Function(lambda m: ellipkm1(1 - m), {1: inf, -inf: 0}, (-inf, 1)),
        operands=(below_one,),
    ),
    in_scipy("ellipkm1", Function(ellipkm1, {0: inf, inf: 0}, (0, inf)), operands=(positive,)),
    in_scipy(
        "ellipe",
        Function(lambda m: acb(m).elliptic_e().real, {1: 1, -inf: inf}, (-inf, 1)),
        operands=(below_one,),
    ),
    special(
        "sinh_integral",
        Function(lambda z: z.shi(), odd(inf)),
        Api(f"{SCIPY}.shichi", item=0),
        dtypes=DTYPES,
    ),
    special("cosh_integral", chi, Api(f"{SCIPY}.shichi", item=1), dtypes=DTYPES),
]
