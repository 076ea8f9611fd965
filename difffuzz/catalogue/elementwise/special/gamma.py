"""The gamma function and its relatives."""

import math
from math import inf, nan
from typing import Any

from flint import acb, arb

from difffuzz.catalogue.elementwise.special import limits
from difffuzz.catalogue.elementwise.special.declare import (
    JAX,
    SCIPY,
    TORCH,
    defined_if,
    in_all,
    in_scipys,
    of_finite,
    require,
    special,
)
from difffuzz.exact.functions import Function, even, is_natural
from difffuzz.exact.number import NAN, POLE, Ball, Number
from difffuzz.generate.domains import anywhere, moderate, moderate_positive, positive, probability
from difffuzz.model.dtypes import DTYPES
from difffuzz.ops.api import LEADING, POSITIONAL, Api
from difffuzz.ops.op import Accuracy, Formula

NEGLIGIBLE_LOG = -1400  # of a number far below any dtype's smallest


def is_pole(z: complex) -> bool:
    """Of gamma. At a real zero, the sign chooses a side and so a limit."""
    return is_natural(-z) and (z != 0 or isinstance(z, complex))


def gammaln(x: Ball) -> Any:
    if x > 0:
        return x.lgamma()
    return inf if x.is_integer() else acb(x).lgamma().real


def gammasgn(x: Ball) -> int:
    return 1 if x > 0 or (x.floor() / 2).is_integer() else -1


def factorial(n: Number) -> Number:
    defined_if(not n.plain < 0)
    return Function(lambda x: (x + 1).gamma(), {inf: inf})(n)


def multigammaln(a: Number, *, d: int) -> Any:
    if not a.is_finite and not a.plain < 0:
        return a
    require(a.plain > (d - 1) / 2)
    return arb.pi().log() * d * (d - 1) / 4 + sum((a.value - i / 2).lgamma() for i in range(d))


digamma = Function(lambda z: z.digamma(), {inf: inf}, at_zeros=(-inf, inf), is_pole=is_pole)


def polygamma(x: Number, *, n: int) -> Any:
    if n == 0:
        return POLE if x.is_zero else digamma(x)
    if x.is_finite and is_natural(-x.plain):
        return inf if n % 2 else POLE
    return Function(lambda y: (-1) ** (n + 1) * math.factorial(n) * hurwitz(n + 1, y), {inf: 0})(x)


def hurwitz(s: int, q: Ball) -> Ball:
    """Arb adds the terms one by one up to a positive `q`. Reflection takes three steps."""
    if q > 0:
        return arb(s).zeta(q)
    rest = q - q.floor()
    return arb(s).zeta(rest) + (-1) ** s * (arb(s).zeta(1 - rest) - arb(s).zeta(1 - q))


@of_finite(limits.zeta)
def zeta(s: Number, q: Number) -> Any:
    defined_if(s.plain >= 1 and (q.plain > 0 or s.plain % 1 == 0))
    if s.plain == 1 or is_natural(-q.plain):
        return POLE
    return s.value.zeta(q.value) if q.plain > 0 else hurwitz(int(s.plain), q.value)


def incomplete_gamma(*, upper: bool) -> Formula:
    def formula(a: Number, x: Number) -> Any:
        if a.is_nan or x.is_nan:
            return NAN
        require(a.plain >= 0 and x.plain >= 0 and not a.plain == x.plain == 0)
        defined_if(not a.plain == x.plain == inf)
        is_left = x.plain < a.plain
        tail = _gamma_tail(a, x, is_left)
        return 1 - tail if is_left == upper else tail

    return formula


def _gamma_tail(a: Number, x: Number, is_left: bool) -> Ball:
    if a.is_zero or x.is_zero or not (a.is_finite and x.is_finite):
        return arb(0)
    shape, end = a.value, x.value
    if shape * (end / shape).log() - end + shape < NEGLIGIBLE_LOG:  # Chernoff's bound
        return arb(0, arb(NEGLIGIBLE_LOG).exp())
    return (end.gamma_lower if is_left else end.gamma_upper)(shape, regularized=1)


@of_finite(limits.beta)
def beta(a: Number, b: Number) -> Ball:
    defined_if(not is_natural(-a.plain) and not is_natural(-b.plain))
    return a.value.gamma() * b.value.gamma() * (a.value + b.value).rgamma()


@of_finite(limits.betaln)
def betaln(a: Number, b: Number) -> Any:
    defined_if(not is_natural(-a.plain) and not is_natural(-b.plain))
    total = gammaln(a.value + b.value)
    return -inf if isinstance(total, float) else gammaln(a.value) + gammaln(b.value) - total


def betainc(a: Number, b: Number, x: Number) -> Any:
    require(not (a.plain <= 0 or b.plain <= 0 or x.plain < 0 or x.plain > 1))
    return _regularised_beta(a, b, x)


@of_finite(limits.betainc)
def _regularised_beta(a: Number, b: Number, x: Number) -> Any:
    if x.plain in (0, 1):
        return x.plain
    return x.value.beta_lower(a.value, b.value, regularized=1)


@of_finite(limits.poch)
def poch(z: Number, m: Number) -> Ball:
    if is_natural(m.plain):
        return z.value.rising(int(m.plain))
    end = z.value + m.value
    defined_if(not (end <= 0 and end.is_integer()))
    return end.gamma() * z.value.rgamma()


@of_finite(limits.comb)
def comb(things: Number, taken: Number, *, repetition: bool = False) -> Any:
    n, k = things.value, taken.value
    if repetition:
        defined_if(things.plain >= 1 and taken.plain >= 1)
        n = n + k - 1
    elif not 0 <= taken.plain <= things.plain:
        return 0
    return (n + 1).gamma() * (k + 1).rgamma() * (n - k + 1).rgamma()


def incomplete(name: str) -> list[Api | str]:
    in_jax = Api(f"{JAX}.{name}", domain=lambda a, x: a != 0)
    return [f"{TORCH}.{name}", in_jax, f"{SCIPY}.{name}"]


OPS = [
    special(
        "gamma",
        Function(lambda z: z.gamma(), {inf: inf, -inf: nan}, at_zeros=(inf, -inf), is_pole=is_pole),
        *in_scipys("gamma"),
        dtypes=DTYPES,
    ),
    special("gammaln", Function(gammaln, even(inf)), *in_all("gammaln")),
    special(
        "loggamma",
        Function(lambda z: z.lgamma(), {0: inf, inf: inf}, (0, inf), is_pole=is_pole),
        *in_scipys("loggamma"),
        operands=(positive,),
        dtypes=DTYPES,
    ),
    special(
        "gammasgn",
        Function(gammasgn, {inf: 1, -inf: nan}, at_zeros=(1, -1), is_pole=is_pole),
        *in_scipys("gammasgn"),
        accuracy=Accuracy.EXACT,
    ),
    special("factorial", factorial, *in_scipys("factorial"), operands=(positive,)),
    special(
        "multigammaln",
        multigammaln,
        *(Api(path, options={"d": POSITIONAL}) for path in in_all("multigammaln")),
        operands=(positive,),
        orders={"d": (2, 1, 3, 5, 10)},
    ),
    special("digamma", digamma, *in_all("digamma"), "jax.lax.digamma", dtypes=DTYPES),
    special(
        "polygamma",
        polygamma,
        *(Api(path, options={"n": LEADING}) for path in in_all("polygamma")),
        "jax.lax.polygamma(float(n), a)",
        orders={"n": (1, 2, 3, 0, 4, 5, 10, 40)},
    ),
    special("zeta", zeta, *in_all("zeta"), "jax.lax.zeta", operands=(moderate_positive, anywhere)),
    special(
        "gammainc",
        incomplete_gamma(upper=False),
        *incomplete("gammainc"),
        operands=(positive, positive),
    ),
    special(
        "gammaincc",
        incomplete_gamma(upper=True),
        *incomplete("gammaincc"),
        operands=(positive, positive),
    ),
    special("beta", beta, *in_scipys("beta"), operands=(anywhere, anywhere)),
    special("betaln", betaln, *in_scipys("betaln"), operands=(anywhere, anywhere)),
    special(
        "betainc",
        betainc,
        *in_scipys("betainc"),
        operands=(moderate_positive, moderate_positive, probability),
    ),
    special("poch", poch, *in_scipys("poch"), operands=(anywhere, moderate)),
    special(
        "comb",
        comb,
        *(Api(path, options={"repetition": "repetition"}) for path in in_scipys("comb")),
        operands=(positive, moderate_positive),
        options={"repetition": (True,)},
    ),
]
