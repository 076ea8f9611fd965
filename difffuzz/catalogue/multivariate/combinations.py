"""Distributions that are made of normal ones: products, mixtures, images and kernel estimates."""

from collections.abc import Callable
from typing import Any

import numpy as np

from difffuzz.catalogue.multivariate import normal
from difffuzz.catalogue.multivariate.algebra import (
    cholesky,
    diagonal_matrix,
    log_two_pi,
    normal_cdf,
    normalised,
    sum_of_squares,
)
from difffuzz.catalogue.multivariate.calls import SINGLE, TORCH, Batches, Call, in_torch
from difffuzz.catalogue.multivariate.declare import Quantity, law
from difffuzz.catalogue.multivariate.parts import (
    DEFINITE,
    LOCATION,
    POSITIVE_WEIGHTS,
    REAL,
    SCALE,
    VECTOR,
)
from difffuzz.exact.number import Number
from difffuzz.exact.terms import exp, log, logsumexp, sqrt, total
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array

_NORMALS = (VECTOR, SCALE.over("k"))
_LISTED = Batches(0, 1, least=1)
BANDWIDTH = 0.75


def normal_log_density(mean: Any, scale: Any, x: Any) -> Any:
    z = (x - mean) / scale
    return -(z * z + log_two_pi()) / 2 - log(scale)


def _independent_divergence(mean: Array, scale: Array, other_mean: Array, other: Array) -> Any:
    return normal.divergence(mean, diagonal_matrix(scale), other_mean, diagonal_matrix(other))


def _mixture_log_density(weights: Array, means: Array, scales: Array, x: Any) -> Any:
    rows = normal_log_density(means, scales, x).reshape(len(weights), -1)
    return logsumexp(log(normalised(weights)) + np.array([total(row) for row in rows]))


def _mixture_mean(weights: Array, means: Array, scales: Array) -> Any:
    return normalised(weights) @ means


def _mixture_variance(weights: Array, means: Array, scales: Array) -> Any:
    offsets = means - _mixture_mean(weights, means, scales)
    return normalised(weights) @ (scales * scales + offsets * offsets)


def _cdf(z: Any) -> Any:
    """As torch has it, with the rounding of a number near 1."""
    return (1 + (2 * normal_cdf(z) - 1)) / 2


def _mixture_cdf(weights: Array, means: Array, scales: Array, x: Number) -> Any:
    return normalised(weights) @ _cdf((x - means) / scales)


def _mixture(name: str, event: str, component: str, methods: str) -> Any:
    def has_one_batch(case: Case) -> bool:
        weights, means, scales = (x.shape for x in case.operands[:3])
        return means == scales and weights[:-1] in ((), means[: -1 - len(event)])

    point = (LOCATION.over(event),)
    return law(
        name,
        (POSITIVE_WEIGHTS.over("m"), LOCATION.over(f"m{event}"), SCALE.over(f"m{event}")),
        {
            "log_density": Quantity(_mixture_log_density, "", point),
            "cdf": Quantity(_mixture_cdf, "", point),
            "mean": Quantity(_mixture_mean, event),
            "variance": Quantity(_mixture_variance, event),
        },
        *in_torch(
            "MixtureSameFamily",
            f"{TORCH}.Categorical({{0}}), {component}",
            methods,
            takes=has_one_batch,
        ),
    )


def _image_log_density(mean: Any, scale: Any, shift: Any, factor: Any, y: Any) -> Any:
    """Of `exp(shift + factor * x)`, where x is normal."""
    x = (log(y) - shift) / factor
    return normal_log_density(mean, scale, x) - log(abs(factor)) - log(y)


def _image_cdf(mean: Any, scale: Any, shift: Any, factor: Any, y: Any) -> Any:
    below = _cdf(((log(y) - shift) / factor - mean) / scale)
    return 0.5 + (below - 0.5) * (1 if factor.plain > 0 else -1)


def _kernel(data: Array, weights: Array, bandwidth: str, is_weighted: bool) -> tuple[Array, Array]:
    """The weight of each kernel, and their covariance."""
    k, count = data.shape
    weights = normalised(weights if is_weighted else np.full(count, Number.of(1)))
    share, offsets = sum_of_squares(weights), data - (data @ weights)[:, None]
    effective = (k + 2) / 4 / share if bandwidth == "silverman" else 1 / share
    factor = BANDWIDTH if bandwidth == "number" else exp(-log(effective) / (k + 4))
    return weights, (offsets * weights) @ offsets.T * (factor * factor / (1 - share))


def _of_kernels(function: Callable[..., Any], *more: Any) -> Quantity:
    def formula(data: Array, w: Array, *rest: Any, bandwidth: str = "", weighted: bool) -> Any:
        return function(data.T, *_kernel(data, w, bandwidth, weighted), *rest)

    return Quantity(formula, "", more)


def _estimate(centres: Array, weights: Array, covariance: Array, x: Array) -> Any:
    factor = cholesky(covariance)
    return logsumexp(log(weights) + np.array([normal.log_density(y, factor, x) for y in centres]))


def _overlap(centres: Array, weights: Array, covariance: Array, mean: Array, other: Array) -> Any:
    return exp(_estimate(centres, weights, covariance + other, mean))


def _mass(
    data: Array, weights: Array, low: Number, high: Number, *, bandwidth: str = "", weighted: bool
) -> Any:
    """Of the first row of the data."""
    weights, covariance = _kernel(data[:1], weights, bandwidth, weighted)
    ends = [normal_cdf((x - data[0]) / sqrt(covariance[0, 0])) for x in (low, high)]
    return weights @ (ends[1] - ends[0])


def _kde(method: str, quantity: str, given: str, batches: Batches, data: str = "{0}") -> list[Call]:
    rule = f'{BANDWIDTH} if bandwidth == "number" else bandwidth if bandwidth else omitted'
    made = f"gaussian_kde({data}, bw_method={rule}, weights={{1}} if weighted else omitted)"
    return [
        Call(f"{x}.gaussian_kde.{method}", quantity, f"{x}.{made}.{method}({given})", batches)
        for x in ("scipy.stats", "jax.scipy.stats")
    ]


def _is_spread_out(data: Array, weights: Array) -> Any:
    offsets = data - data.mean(-1, keepdims=True)
    return np.all(DEFINITE.admits(offsets @ offsets.mT)) and weights.min() > weights.max() / 100


_COMPONENTS = f"{TORCH}.Normal({{1}}, {{2}})"
_MILD = POSITIVE_WEIGHTS.over("")

OPS = [
    law(
        "independent",
        _NORMALS,
        {
            "log_density": Quantity(lambda *x: total(normal_log_density(*x)), "", (VECTOR,)),
            "mean": Quantity(lambda mean, scale: mean, "k"),
            "mode": Quantity(lambda mean, scale: mean, "k"),
            "variance": Quantity(lambda mean, scale: scale * scale, "k"),
            "entropy": Quantity(lambda mean, scale: normal.entropy(diagonal_matrix(scale))),
            "kl": Quantity(_independent_divergence, "", _NORMALS),
        },
        *in_torch(
            "Independent",
            f"{TORCH}.Normal({{0}}, {{1}}), 1",
            "log_prob mean mode variance entropy kl",
        ),
    ),
    _mixture("mixture_same_family", "", _COMPONENTS, "log_prob cdf mean variance"),
    _mixture(
        "mixture_of_vectors",
        "k",
        f"{TORCH}.Independent({_COMPONENTS}, 1)",
        "log_prob mean variance",
    ),
    law(
        "transformed_distribution",
        (REAL, _MILD, REAL, REAL._replace(admits=lambda x: np.isfinite(x) & (x != 0))),
        {
            "log_density": Quantity(_image_log_density, "", (_MILD,)),
            "cdf": Quantity(_image_cdf, "", (_MILD,)),
        },
        *in_torch(
            "TransformedDistribution",
            f"{TORCH}.Normal({{0}}, {{1}}), "
            f"[{TORCH}.AffineTransform({{2}}, {{3}}), {TORCH}.ExpTransform()]",
            "log_prob cdf",
        ),
    ),
    law(
        "gaussian_kde",
        (LOCATION.over("ks"), POSITIVE_WEIGHTS.over("s")),
        {
            "log_density": _of_kernels(_estimate, VECTOR),
            "overlap": _of_kernels(_overlap, VECTOR, DEFINITE),
            "mass": Quantity(_mass, "", (LOCATION, LOCATION)),
        },
        *_kde("logpdf", "log_density", "{2}.T", _LISTED),
        *_kde("pdf", "density", "{2}.T", _LISTED),
        *_kde("evaluate", "density", "{2}.T", _LISTED),
        *_kde("integrate_gaussian", "overlap", "{2}, {3}", SINGLE),
        *_kde("integrate_box_1d", "mass", "{2}, {3}", Batches(0, 0), "{0}[0]"),
        always={"weighted": (False, True)},
        choices={"bandwidth": ("scott", "silverman", "number")},
        requires=_is_spread_out,
    ),
]
