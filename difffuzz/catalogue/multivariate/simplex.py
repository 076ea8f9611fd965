"""Distributions on the simplex and on the sphere."""

from typing import Any

import numpy as np
from flint import arb

from difffuzz.catalogue.multivariate.algebra import (
    as_one_step,
    diagonal_matrix,
    digamma,
    lgamma,
    log_softmax,
    log_two_pi,
    normalised,
)
from difffuzz.catalogue.multivariate.calls import ROWS, in_jax, in_scipy, in_torch
from difffuzz.catalogue.multivariate.combinations import normal_log_density
from difffuzz.catalogue.multivariate.counts import CHANCES, GIVEN, log_chances
from difffuzz.catalogue.multivariate.declare import Quantity, law
from difffuzz.catalogue.multivariate.parts import (
    DIRECTION,
    OPEN_SIMPLEX,
    POSITIVE,
    POSITIVE_WEIGHTS,
    REAL,
    SIMPLEX,
)
from difffuzz.catalogue.multivariate.transforms import stick_log_det, unbroken
from difffuzz.exact.number import Number, Unspecified
from difffuzz.exact.terms import dot, is_less, log, total
from difffuzz.model.dtypes import Array

MAX_KAPPA = 2**17
_CONCENTRATIONS = POSITIVE.over("k")
_MILD = POSITIVE_WEIGHTS.over("")
# SciPy and JAX have the components first, and can do without the last.
_COLUMNS = "{1}.T[:-1] if short else {1}.T"


def _log_beta(alpha: Array) -> Any:
    return total(lgamma(alpha)) - lgamma(total(alpha))


def _log_density(alpha: Array, x: Array, *, short: bool = False) -> Any:
    if any(y.is_zero and (short or not is_less(1, a)) for a, y in zip(alpha, x, strict=True)):
        raise Unspecified("the simplex may be open")
    x = np.append(x[:-1], 1 - total(x[:-1])) if short else x
    return total((alpha - 1) * log(x)) - _log_beta(alpha)


def _mode(alpha: Array) -> Array:
    if not all(is_less(1, x) for x in alpha):
        raise Unspecified("the density has no peak inside the simplex")
    return normalised(alpha - 1)


def _covariance(alpha: Array) -> Any:
    mean = normalised(alpha)
    return (diagonal_matrix(mean) - np.outer(mean, mean)) / (total(alpha) + 1)


def _entropy(alpha: Array) -> Any:
    whole = total(alpha)
    of_parts = total((alpha - 1) * digamma(alpha))
    return _log_beta(alpha) + (whole - len(alpha)) * digamma(whole) - of_parts


def _divergence(alpha: Array, other: Array) -> Any:
    mean_logs = digamma(alpha) - digamma(total(alpha))
    return _log_beta(other) - _log_beta(alpha) + total((alpha - other) * mean_logs)


def _relaxed_log_density(temperature: Number, chances: Array, x: Array, *, given: str) -> Any:
    scores = log_softmax(log_chances(chances, given) - log(x) * temperature)
    return lgamma(len(x)) + (len(x) - 1) * log(temperature) + total(scores - log(x))


def _logistic_normal_log_density(mean: Array, scale: Array, point: Array) -> Any:
    x = unbroken(point)
    return total(normal_log_density(mean, scale, x)) - stick_log_det(x)


def _scaled_bessel(order: float, kappa: Number) -> Any:
    """It changes slowly, so the radius of its argument is passed on as a share."""

    def on_ball(x: Any) -> Any:
        share = x.rad() / x.mid() * (order + 1)
        return x.mid().bessel_i(order, scaled=True) * arb(1, share.upper())

    return as_one_step(on_ball)(kappa)


def _log_peak(k: int, kappa: Number) -> Any:
    """Of a von Mises-Fisher density, less `kappa`."""
    bessel = log(_scaled_bessel(k / 2 - 1, kappa)) + kappa
    return (k / 2 - 1) * log(kappa) - k / 2 * log_two_pi() - bessel


def _spherical_entropy(mu: Array, kappa: Number) -> Any:
    k = len(mu)
    length = _scaled_bessel(k / 2, kappa) / _scaled_bessel(k / 2 - 1, kappa)
    return -_log_peak(k, kappa) - kappa * length


OPS = [
    law(
        "dirichlet",
        (_CONCENTRATIONS,),
        {
            "log_density": Quantity(_log_density, "", (SIMPLEX,)),
            "mean": Quantity(normalised, "k"),
            "mode": Quantity(_mode, "k"),
            "variance": Quantity(lambda alpha: _covariance(alpha).diagonal(), "k"),
            "covariance": Quantity(_covariance, "kk"),
            "entropy": Quantity(_entropy),
            "kl": Quantity(_divergence, "", (_CONCENTRATIONS,)),
        },
        *in_torch("Dirichlet", "{0}", "log_prob mean mode variance entropy kl"),
        *in_scipy("dirichlet", "{0}", "logpdf pdf mean var cov entropy", ROWS, point=_COLUMNS),
        *in_jax("dirichlet", f"{_COLUMNS}, {{0}}", "logpdf pdf", ROWS),
        least=2,
    ),
    law(
        "relaxed_one_hot",
        (_MILD, POSITIVE_WEIGHTS),
        {"log_density": Quantity(_relaxed_log_density, "", (OPEN_SIMPLEX,))},
        *in_torch(
            "RelaxedOneHotCategorical",
            f"{{0}}, {CHANCES.replace('{0}', '{1}')}",
            "log_prob",
            takes=lambda case: not case.operands[0].shape,  # there is one temperature
        ),
        always=GIVEN,
        least=2,
    ),
    law(
        "logistic_normal",
        (REAL.over("j"), _MILD.over("j")),
        {"log_density": Quantity(_logistic_normal_log_density, "", (OPEN_SIMPLEX,))},
        *in_torch("LogisticNormal", "{0}, {1}", "log_prob"),
        least=2,
    ),
    law(
        "von_mises_fisher",
        (DIRECTION, POSITIVE),
        {
            "log_density": Quantity(
                lambda mu, kappa, x: _log_peak(len(x), kappa) + kappa * dot(mu, x), "", (DIRECTION,)
            ),
            "entropy": Quantity(_spherical_entropy),
        },
        *in_scipy("vonmises_fisher", "{0}, {1}.item()", "logpdf pdf entropy"),
        least=2,
        requires=lambda mu, kappa: kappa < MAX_KAPPA,
    ),
]
