"""Logarithms as statistics uses them."""

from math import inf
from typing import Any

from flint import arb

from difffuzz.catalogue.elementwise.declare import TWO
from difffuzz.catalogue.elementwise.special import limits
from difffuzz.catalogue.elementwise.special.declare import (
    TORCH,
    defined_if,
    in_all,
    in_scipys,
    require,
    special,
)
from difffuzz.exact.functions import Function, log, log1p
from difffuzz.exact.number import NAN, Number
from difffuzz.generate.domains import anywhere, moderate, positive, probability
from difffuzz.ops.api import Api
from difffuzz.ops.op import Formula

entr = Function(lambda x: -x * x.log() if x > 0 else -inf, {0: 0, inf: -inf, -inf: -inf})
plain_logit = Function(lambda p: (p / (1 - p)).log(), {0: -inf, 1: inf}, (0, 1))


def logit(p: Number, *, eps: float | None = None) -> Number:
    if eps is None or p.is_nan:
        return plain_logit(p)
    require(0 < eps < 0.5)
    return plain_logit(Number(arb(p.value).max(arb(eps)).min(1 - arb(eps))))


def times(logarithm: Function) -> Formula:
    """x times the logarithm of y, where a zero x wins over anything but NaN."""
    return lambda x, y: 0 if x.is_zero and not y.is_nan else x * logarithm(y)


def rel_entr(p: Number, q: Number) -> Any:
    # By the formula in the docs a NaN gives inf, as "otherwise", and by custom it gives NaN.
    defined_if(not (p.is_nan or q.is_nan or p.plain == q.plain == inf))
    if not (p.plain > 0 and q.plain > 0):
        return 0 if p.plain == 0 and q.plain >= 0 else inf
    if p.is_finite and q.is_finite:
        return p.value * (p.value / q.value).log()
    return -inf if p.is_finite else inf


def kl_div(p: Number, q: Number) -> Any:
    entropy = Number.of(rel_entr(p, q))
    return entropy - p + q if entropy.is_finite else inf


def box_cox(logarithm: Function) -> Formula:
    def formula(x: Number, power: Number) -> Any:
        logged = logarithm(x)
        if power.is_nan:
            defined_if(not logged.is_zero)  # there it is 0, whatever the power is
        if logged.is_nan or power.is_nan:
            return NAN
        if not (logged.is_finite and power.is_finite):
            return limits.box_cox(logged, power)
        return logged if power.is_zero else (power.value * logged.value).expm1() / power.value

    return formula


def above_in_jax(name: str, least: float) -> list[Api | str]:
    """JAX's docs define it only where its first argument is over that."""
    in_jax, in_scipy = in_scipys(name)
    return [Api(in_jax, domain=lambda x, _: not x <= least), in_scipy]


OPS = [
    special("entr", entr, *in_all("entr"), operands=(positive,)),
    special(
        "logit",
        logit,
        Api(f"{TORCH}.logit", options={"eps": "eps"}),
        *in_scipys("logit"),
        operands=(probability,),
        options={"eps": (0.125, 2.0**-7)},
    ),
    special("xlogy", times(log), *in_all("xlogy"), operands=(anywhere, positive)),
    special("xlog1py", times(log1p), *in_all("xlog1py"), operands=TWO),
    special("rel_entr", rel_entr, *in_scipys("rel_entr"), operands=(positive, positive)),
    special(
        "kl_div",
        kl_div,
        *in_scipys("kl_div"),
        operands=(positive, positive),
    ),
    special("boxcox", box_cox(log), *above_in_jax("boxcox", 0), operands=(positive, moderate)),
    special(
        "boxcox1p", box_cox(log1p), *above_in_jax("boxcox1p", -1), operands=(anywhere, moderate)
    ),
]
