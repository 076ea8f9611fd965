"""Distributions of covariances, of correlations, and of a mean with its variance."""

from typing import Any

import numpy as np

from difffuzz.catalogue.multivariate.algebra import (
    cholesky,
    factor_of,
    inverse,
    lgamma,
    log_det,
    log_pi,
    log_two_pi,
    multidigamma,
    multigammaln,
    sum_of_squares,
    whitened,
)
from difffuzz.catalogue.multivariate.calls import ANY, ROWS, Call, in_scipy, in_torch
from difffuzz.catalogue.multivariate.declare import Quantity, law
from difffuzz.catalogue.multivariate.normal import IN_TORCH, given_as, torch_matrix
from difffuzz.catalogue.multivariate.parts import (
    CORRELATION_FACTOR,
    DEFINITE,
    POSITIVE,
    REAL,
    above,
)
from difffuzz.exact.number import Number, Unspecified
from difffuzz.exact.terms import is_less, log, total
from difffuzz.model.dtypes import Array

_PARAMETERS = (above(lambda sizes: sizes["k"] - 1), DEFINITE)


def _df_over(excess: int) -> Any:
    return lambda df, scale, *others: df > scale.shape[-1] + excess


def _scale(matrix: Array, given: str) -> Array:
    factor = factor_of(matrix, given)
    return np.asarray(factor @ factor.T)


def _log_volume(df: Number, k: int) -> Any:
    return df * k / 2 * log(2) + multigammaln(df / 2, k)


def _log_density(df: Number, matrix: Array, x: Array, *, given: str = "") -> Any:
    k, factor, root = len(x), factor_of(matrix, given), cholesky(x)
    trace = sum_of_squares(whitened(factor, root))
    return ((df - (k + 1)) * log_det(root) - trace - df * log_det(factor)) / 2 - _log_volume(df, k)


def _entropy(df: Number, matrix: Array, *, given: str = "") -> Any:
    k = len(matrix)
    spread = (k + 1) * (log_det(factor_of(matrix, given)) + k * log(2))
    rest = df * k - (df - (k + 1)) * multidigamma(df / 2, k)
    return multigammaln(df / 2, k) + (spread + rest) / 2


def _variance(df: Number, matrix: Array, *, given: str = "") -> Any:
    scale = _scale(matrix, given)
    return (scale * scale + np.outer(scale.diagonal(), scale.diagonal())) * df


def _divergence(df: Number, a: Array, other_df: Number, b: Array, *, given: str = "") -> Any:
    k, factor, other = len(a), factor_of(a, given), factor_of(b, given)
    trace, ratio = sum_of_squares(whitened(other, factor)), log_det(other) - log_det(factor)
    shift = df * multidigamma(df / 2, k) - other_df * multidigamma(df / 2, k)
    volumes = multigammaln(other_df / 2, k) - multigammaln(df / 2, k)
    return (other_df * ratio + df * (trace - k) + shift) / 2 + volumes


def _inverse_log_density(df: Number, scale: Array, x: Array) -> Any:
    k, factor, root = len(x), cholesky(scale), cholesky(x)
    trace = sum_of_squares(whitened(root, factor))
    return (df * log_det(factor) - (df + (k + 1)) * log_det(root) - trace) / 2 - _log_volume(df, k)


def _inverse_entropy(df: Number, scale: Array) -> Any:
    k = len(scale)
    spread = (k + 1) * (log_det(cholesky(scale)) - k * log(2))
    rest = df * k - (df + (k + 1)) * multidigamma(df / 2, k)
    return multigammaln(df / 2, k) + (spread + rest) / 2


def _inverse_variance(df: Number, scale: Array) -> Any:
    free, products = df - len(scale), np.outer(scale.diagonal(), scale.diagonal())
    spread = scale * scale * (free + 1) + products * (free - 1)
    return spread / (free * (free - 1) * (free - 1) * (free - 3))


def _lkj_log_density(concentration: Number, factor: Array) -> Any:
    k = len(factor)
    rows = np.arange(1.0, k)
    powers = 2 * concentration + (k - 3 - rows)
    spheres = log_pi() * (rows / 2) + lgamma(concentration + (k - 1 - rows) / 2)
    volume = total(spheres) - (k - 1) * lgamma(concentration + (k - 1) / 2)
    return total(powers * log(factor.diagonal()[1:])) - volume


def _joint_log_density(mu: Any, weight: Any, a: Any, b: Any, x: Any, variance: Any) -> Any:
    exponent = (2 * b + weight * (x - mu) * (x - mu)) / (2 * variance)
    scale = (log(weight) - log_two_pi()) / 2 + a * log(b) - lgamma(a)
    return scale - (a + 1.5) * log(variance) - exponent


def _joint_mean(mu: Any, weight: Any, a: Any, b: Any) -> Any:
    return [mu, b / (a - 1)]


def _joint_variance(mu: Any, weight: Any, a: Any, b: Any) -> Any:
    if not is_less(2, a):
        raise Unspecified("the variance has no variance")
    return [b / ((a - 1) * weight), b * b / ((a - 1) * (a - 1) * (a - 2))]


def _both(method: str, quantity: str) -> Call:
    path = f"scipy.stats.normal_inverse_gamma.{method}"
    return Call(path, quantity, f"ns.stack({path}({{0}}, {{1}}, {{2}}, {{3}}), -1)")


_SCIPY = "logpdf pdf mean mode var entropy"
_SCALE = (
    '{0}.item(), {1}.diagonal() if given == "diagonal" else {1}'  # a vector is read as a matrix
)

OPS = [
    law(
        "wishart",
        _PARAMETERS,
        {
            "log_density": Quantity(_log_density, "", (DEFINITE,)),
            "mean": Quantity(lambda df, x, *, given="": _scale(x, given) * df, "kk"),
            "mode": Quantity(
                lambda df, x, *, given="": _scale(x, given) * (df - (len(x) + 1)),
                "kk",
                requires=_df_over(1),
            ),
            "variance": Quantity(_variance, "kk"),
            "entropy": Quantity(_entropy),
            "covariance": Quantity(lambda df, x, *, given="": _scale(x, given), "kk"),
            "precision": Quantity(lambda df, x, *, given="": inverse(factor_of(x, given)), "kk"),
            "scale_tril": Quantity(lambda df, x, *, given="": factor_of(x, given), "kk"),
            "kl": Quantity(_divergence, "", _PARAMETERS, lambda a, b, c, d: c > d.shape[-1] - 1),
        },
        *in_torch(
            "Wishart",
            f"{{0}}, {torch_matrix('{1}')}",
            "log_prob mean mode variance entropy covariance_matrix precision_matrix scale_tril kl",
            takes=given_as(*IN_TORCH),
        ),
        # SciPy has the batch last.
        *in_scipy("wishart", _SCALE, _SCIPY, ROWS, point="{x}.T", takes=given_as("diagonal")),
        choices={"given": (*IN_TORCH, "diagonal")},
        requires=_df_over(-1),
    ),
    law(
        "inverse_wishart",
        _PARAMETERS,
        {
            "log_density": Quantity(_inverse_log_density, "", (DEFINITE,)),
            "mean": Quantity(lambda df, x: x / (df - (len(x) + 1)), "kk", requires=_df_over(1)),
            "mode": Quantity(lambda df, x: x / (df + (len(x) + 1)), "kk"),
            "variance": Quantity(_inverse_variance, "kk", requires=_df_over(3)),
            "entropy": Quantity(_inverse_entropy),
        },
        *in_scipy("invwishart", "{0}.item(), {1}", _SCIPY, ROWS, point="{x}.T"),
        least=2,
        requires=_df_over(-1),
    ),
    law(
        "lkj_cholesky",
        (POSITIVE,),
        {"log_density": Quantity(_lkj_log_density, "", (CORRELATION_FACTOR,))},
        *in_torch("LKJCholesky", "shapes[1][-1], {0}", "log_prob"),
        least=2,
    ),
    law(
        "normal_inverse_gamma",
        (REAL, POSITIVE, above(lambda sizes: 0.5), POSITIVE),
        {
            "log_density": Quantity(_joint_log_density, "", (REAL, POSITIVE)),
            "mean": Quantity(_joint_mean, "2", requires=lambda mu, weight, a, b: a > 1),
            "variance": Quantity(_joint_variance, "2"),
        },
        *in_scipy("normal_inverse_gamma", "{0}, {1}, {2}, {3}", "logpdf pdf", ANY, point="e, f"),
        _both("mean", "mean"),
        _both("var", "variance"),
    ),
]
