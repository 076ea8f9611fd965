"""Distributions of a category, and of the counts of several."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from difffuzz.catalogue.multivariate.algebra import (
    diagonal_matrix,
    lgamma,
    log_softmax,
    normalised,
    times,
)
from difffuzz.catalogue.multivariate.calls import ANY, in_jax, in_scipy, in_torch
from difffuzz.catalogue.multivariate.declare import Quantity, law
from difffuzz.catalogue.multivariate.parts import COUNTS, POSITIVE, WEIGHTS, Setting
from difffuzz.exact.number import Number, Unspecified
from difffuzz.exact.terms import exp, log, total
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import when
from difffuzz.ops.op import Op

GIVEN = {"given": ("probs", "logits")}
CHANCES = 'probs={0} if given == "probs" else omitted, logits={0} if given == "logits" else omitted'
_TRIALS = {"n": (5, 1, 2, 3, 8, 20)}
_SUMMED_TO_ONE = "{0} / {0}.sum(-1, keepdims=True)"
_WHOLE = "{x}.astype(int)"
_IMPOSSIBLE = Number.of(-inf)


def _draw_chances(s: Setting, shape: Shape) -> Array:
    weights = WEIGHTS.draw(s, shape)
    with np.errstate(divide="ignore"):
        return np.log(weights) * 2 if s.known["given"] == "logits" else weights


def are_chances(x: Array, *, given: str) -> Any:
    return np.isfinite(x.max(-1)).all() if given == "logits" else WEIGHTS.admits(x)


CHANCE = WEIGHTS._replace(draw=_draw_chances, admits=lambda x: x < inf)
_CATEGORY = COUNTS._replace(axes="", draw=lambda s, shape: s.rng.integers(0, s.known["k"], shape))
_URN = COUNTS._replace(draw=lambda s, shape: s.rng.integers(0, 900 if s.is_extreme else 14, shape))


def log_chances(x: Array, given: str) -> Array:
    return log_softmax(x) if given == "logits" else np.asarray(log(normalised(x)))


def _of_logs(function: Callable[..., Any], *rest: Any) -> Quantity:
    def formula(first: Array, *others: Any, given: str, n: int = 1) -> Any:
        return function(log_chances(first, given), n, *others)

    return Quantity(formula, *rest)


def _entropy(logs: Array) -> Any:
    return -total(times(exp(logs), logs))


def _divergence(first: Array, second: Array, *, given: str) -> Any:
    logs, others = log_chances(first, given), log_chances(second, given)
    return total(times(exp(logs), logs - others))


def _likeliest(chances: Array) -> int:
    *_, second, best = sorted([-inf, *(x.plain for x in chances)])
    if best - second < 1e-4 * max(abs(best), 1):
        raise Unspecified("two are about as likely")
    return [x.plain for x in chances].index(best)


def _one_hot_mode(chances: Array) -> Any:
    return np.array([Number.of(int(i == _likeliest(chances))) for i in range(len(chances))])


def _log_orders(x: Array) -> Any:
    """Of the number of orders in which these counts can come."""
    return lgamma(total(x) + 1) - total(lgamma(x + 1))


def _add_up_to(x: Array, n: int) -> bool:
    return bool(sum(count.plain for count in x) == n)


def _multinomial_log_density(logs: Array, n: int, x: Array) -> Any:
    return _log_orders(x) + total(times(x, logs)) if _add_up_to(x, n) else _IMPOSSIBLE


def _covariance(chances: Array) -> Any:
    return diagonal_matrix(chances) - np.outer(chances, chances)


def _multinomial_entropy(logs: Array, n: int) -> Any:
    counts = np.array([Number.of(x) for x in range(n + 1)])
    factorials = lgamma(counts + 1)
    ways = factorials[-1] - factorials - factorials[::-1]
    expected = Number.of(0)
    for one, others in ((x, total(exp(np.delete(logs, i)))) for i, x in enumerate(logs)):
        weights = ways + times(counts, one) + times(counts[::-1], log(others))
        expected += total(exp(weights) * factorials)
    return n * _entropy(logs) - factorials[-1] + expected


def _polya_log_density(alpha: Array, x: Array, *, n: int) -> Any:
    if not _add_up_to(x, n):
        return _IMPOSSIBLE
    whole = lgamma(total(alpha) + n) - lgamma(total(alpha))
    return _log_orders(x) + total(lgamma(alpha + x) - lgamma(alpha)) - whole


def _urn_log_density(urn: Array, x: Array, *, n: int) -> Any:
    if not _add_up_to(x, n) or any(i.plain > j.plain for i, j in zip(x, urn, strict=True)):
        return _IMPOSSIBLE
    return _log_orders(x) + _log_orders(urn - x) - _log_orders(urn)


def _moments(spread: Callable[[Number, int], Any]) -> dict[str, Quantity]:
    """Of counts whose covariance is that of a multinomial, times a function of the total weight."""

    def covariance(weights: Array, *, n: int) -> Any:
        return _covariance(normalised(weights)) * (n * spread(total(weights), n))

    return {
        "mean": Quantity(lambda weights, *, n: normalised(weights) * n, "k"),
        "variance": Quantity(lambda weights, *, n: covariance(weights, n=n).diagonal(), "k"),
        "covariance": Quantity(covariance, "kk"),
    }


def _has_n_trials(case: Case) -> bool:
    """torch's `log_prob` takes the number of trials from the counts."""
    return all((x.values.round().sum(-1) == case.options["n"]).all() for x in case.operands[1:])


_OF_COUNTS = {
    "mean": _of_logs(lambda logs, n: exp(logs) * n, "k"),
    "variance": _of_logs(lambda logs, n: _covariance(exp(logs)).diagonal() * n, "k"),
    "probs": _of_logs(lambda logs, n: exp(logs), "k"),
    "logits": _of_logs(lambda logs, n: logs, "k"),
}
_OF_ONE = {
    **_OF_COUNTS,
    "log_density": _of_logs(
        lambda logs, n, x: logs[x.plain], "", (_CATEGORY,), lambda a, x: x.round() < a.shape[-1]
    ),
    "entropy": _of_logs(lambda logs, n: _entropy(logs)),
    "kl": Quantity(_divergence, "", (CHANCE,), lambda a, b, *, given: are_chances(b, given=given)),
}


def _of_one(name: str, mode: Quantity, *calls: Any) -> Op:
    quantities = {**_OF_ONE, "mode": mode}
    return law(name, (CHANCE,), quantities, *calls, always=GIVEN, requires=are_chances)


_MODE = in_torch("Categorical", CHANCES, "mode")[0]

OPS = [
    _of_one(
        "categorical",
        Quantity(lambda chances: Number.of(_likeliest(chances))),
        *in_torch("Categorical", CHANCES, "log_prob entropy perplexity probs logits kl"),
        _MODE._replace(template=f"{_MODE.template}.to(a.dtype)"),
    ),
    _of_one(
        "one_hot_categorical",
        Quantity(_one_hot_mode, "k"),
        *in_torch(
            "OneHotCategorical",
            CHANCES,
            "log_prob mean mode variance entropy probs logits kl",
            point="F.one_hot({x}.long(), shapes[0][-1]).to(a.dtype)",
        ),
    ),
    law(
        "multinomial",
        (CHANCE,),
        {
            **_OF_COUNTS,
            "log_density": _of_logs(_multinomial_log_density, "", (COUNTS,)),
            "covariance": _of_logs(lambda logs, n: _covariance(exp(logs)) * n, "kk"),
            "entropy": _of_logs(_multinomial_entropy),
        },
        *in_torch(
            "Multinomial",
            f"n, {CHANCES}",
            "log_prob mean variance entropy probs logits",
            takes=_has_n_trials,
        ),
        *in_scipy(
            "multinomial",
            f"n, {_SUMMED_TO_ONE}",
            "logpmf pmf mean cov entropy",
            ANY,
            takes=when(given="probs"),
        ),
        *in_jax(
            "multinomial",
            f"{{1}}.astype(int), n, {_SUMMED_TO_ONE}",
            "logpmf pmf",
            takes=when(given="probs"),
        ),
        always={"given": ("probs", "probs", "logits"), **_TRIALS},
        least=2,
        requires=are_chances,
    ),
    law(
        "dirichlet_multinomial",
        (POSITIVE.over("k"),),
        {
            "log_density": Quantity(_polya_log_density, "", (COUNTS,)),
            **_moments(lambda whole, n: (whole + n) / (whole + 1)),
        },
        *in_scipy("dirichlet_multinomial", "{0}, n", "logpmf pmf mean var cov", ANY),
        always=_TRIALS,
    ),
    law(
        "multivariate_hypergeometric",
        (_URN,),
        {
            "log_density": Quantity(_urn_log_density, "", (COUNTS,)),
            **_moments(lambda whole, n: (whole - n) / (whole - 1)),
        },
        *in_scipy(
            "multivariate_hypergeom",
            "{0}.astype(int), n",
            "logpmf pmf mean var cov",
            ANY,
            point=_WHOLE,
        ),
        always=_TRIALS,
        requires=lambda urn, *, n: urn.round().sum(-1) >= max(n, 2),
    ),
]
