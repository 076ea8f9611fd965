"""The optimisers that scale each element's step by the size of its past gradients."""

from functools import partial
from math import prod, sqrt

import numpy as np

from difffuzz.catalogue.optimisers.declare import (
    BETAS,
    DECAY,
    MAXIMIZE,
    numbered,
    optimiser,
    ordinary_gradients,
    pair,
    root,
)
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import FLOATS, Array, FloatFormat, Shape


def blend(average: Array, new: Array, kept: float) -> Array:
    return kept * average + (1 - kept) * new


def decayed(x: Array, g: Array, lr: float, decay: float, is_decoupled: bool) -> tuple[Array, Array]:
    """The parameter and the gradient, of which one takes the weight decay."""
    return (x * (1 - lr * decay), g) if is_decoupled else (x, g + decay * x)


def adam(
    x: Array,
    gradients: Array,
    *,
    limits: FloatFormat,
    lr: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 0,
    amsgrad: bool = False,
    decoupled_weight_decay: bool = False,
) -> Array:
    m = v = used = np.zeros_like(x)
    for t, g in numbered(gradients):
        x, g = decayed(x, g, lr, weight_decay, decoupled_weight_decay)
        m, v = blend(m, g, beta1), blend(v, g * g, beta2)
        used = np.maximum(used, v) if amsgrad else v
        x = x - lr * m / (1 - beta1**t) / (root(used, limits) / sqrt(1 - beta2**t) + eps)
    return x


def sparse_adam(
    x: Array,
    gradients: Array,
    *,
    limits: FloatFormat,
    lr: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
) -> Array:
    """Adam where the gradient is not zero. As in section 2 of its paper, `eps` is not corrected."""
    x, m, v = x.copy(), np.zeros_like(x), np.zeros_like(x)
    for t, g in numbered(gradients):
        at = g != 0
        m[at], v[at] = blend(m, g, beta1)[at], blend(v, g * g, beta2)[at]
        x[at] -= lr * sqrt(1 - beta2**t) / (1 - beta1**t) * m[at] / (root(v[at], limits) + eps)
    return x


def with_zeros(d: Drawing, shape: Shape) -> Dense:
    return d.holding(np.where(d.rng().random(shape) < 0.6, ordinary_gradients(d, shape).values, 0))


def adamax(
    x: Array,
    gradients: Array,
    *,
    limits: FloatFormat,
    lr: float = 2e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 0,
) -> Array:
    m = u = np.zeros_like(x)
    for t, g in numbered(gradients):
        g = g + weight_decay * x
        m, u = blend(m, g, beta1), np.maximum(beta2 * u, np.abs(g) + eps)
        x = x - lr * m / (1 - beta1**t) / root(u * u, limits)
    return x


def nadam(
    x: Array,
    gradients: Array,
    *,
    limits: FloatFormat,
    lr: float = 2e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 0,
    momentum_decay: float = 4e-3,
    decoupled_weight_decay: bool = False,
) -> Array:
    mu = [beta1 * (1 - 0.96 ** (t * momentum_decay) / 2) for t in range(1, len(gradients) + 2)]
    m = v = np.zeros_like(x)
    for t, g in numbered(gradients):
        x, g = decayed(x, g, lr, weight_decay, decoupled_weight_decay)
        m, v = blend(m, g, beta1), blend(v, g * g, beta2)
        ahead = mu[t] * m / (1 - prod(mu[: t + 1])) + (1 - mu[t - 1]) * g / (1 - prod(mu[:t]))
        x = x - lr * ahead / (root(v, limits) / sqrt(1 - beta2**t) + eps)
    return x


def radam(
    x: Array,
    gradients: Array,
    *,
    limits: FloatFormat,
    lr: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 0,
    decoupled_weight_decay: bool = False,
) -> Array:
    m = v = np.zeros_like(x)
    most = 2 / (1 - beta2) - 1
    for t, g in numbered(gradients):
        x, g = decayed(x, g, lr, weight_decay, decoupled_weight_decay)
        m, v = blend(m, g, beta1), blend(v, g * g, beta2)
        step, rho = lr * m / (1 - beta1**t), most - 2 * t * beta2**t / (1 - beta2**t)
        if rho > 5:
            rectifier = sqrt((rho - 4) * (rho - 2) * most / ((most - 4) * (most - 2) * rho))
            step = step * rectifier * sqrt(1 - beta2**t) / (root(v, limits) + eps)
        x = x - step
    return x


def adagrad(
    x: Array,
    gradients: Array,
    *,
    limits: FloatFormat,
    lr: float = 1e-2,
    lr_decay: float = 0,
    weight_decay: float = 0,
    initial_accumulator_value: float = 0,
    eps: float = 1e-10,
) -> Array:
    squares = np.full_like(x, initial_accumulator_value)
    for t, g in numbered(gradients):
        g = g + weight_decay * x
        squares = squares + g * g
        x = x - lr / (1 + (t - 1) * lr_decay) * g / (root(squares, limits) + eps)
    return x


def adadelta(
    x: Array,
    gradients: Array,
    *,
    limits: FloatFormat,
    lr: float = 1.0,
    rho: float = 0.9,
    eps: float = 1e-6,
    weight_decay: float = 0,
) -> Array:
    v = u = np.zeros_like(x)
    for g in gradients:
        g = g + weight_decay * x
        v = blend(v, g * g, rho)
        delta = root(u + eps, limits) / root(v + eps, limits) * g
        u, x = blend(u, delta * delta, rho), x - lr * delta
    return x


def rmsprop(
    x: Array,
    gradients: Array,
    *,
    limits: FloatFormat,
    lr: float = 1e-2,
    alpha: float = 0.99,
    eps: float = 1e-8,
    weight_decay: float = 0,
    momentum: float = 0,
    centered: bool = False,
) -> Array:
    v = mean = velocity = np.zeros_like(x)
    for g in gradients:
        g = g + weight_decay * x
        v, mean = blend(v, g * g, alpha), blend(mean, g, alpha)
        spread = root(v - mean * mean if centered else v, limits)
        velocity = momentum * velocity + g / (spread + eps)
        x = x - lr * velocity
    return x


_COMMON = {"eps": (0.5, 0.125), **DECAY, **MAXIMIZE}
_DECOUPLED = {"decoupled_weight_decay": (True,)}
_AMSGRAD = {"amsgrad": (True,)}
_FUSED = "foreach fused differentiable capturable"

with_betas = partial(optimiser, spelling=pair("betas", "beta1", "beta2", (0.9, 0.999)))

OPS = [
    with_betas("Adam", adam, BETAS | _COMMON | _AMSGRAD | _DECOUPLED, ways=_FUSED),
    with_betas(
        "AdamW",
        partial(adam, weight_decay=1e-2, decoupled_weight_decay=True),
        BETAS | _COMMON | _AMSGRAD,
        ways=_FUSED,
    ),
    with_betas(
        "SparseAdam",
        sparse_adam,
        BETAS | MAXIMIZE | {"eps": _COMMON["eps"]},
        ways="",
        gradient="to_sparse()",
        gradients=with_zeros,
        dtypes=FLOATS,
    ),
    with_betas("Adamax", adamax, BETAS | _COMMON),
    with_betas("NAdam", nadam, BETAS | _COMMON | _DECOUPLED | {"momentum_decay": (8.0, 2.0, 0.0)}),
    # Under a `beta2` of 2/3 it never rectifies.
    with_betas("RAdam", radam, BETAS | _COMMON | _DECOUPLED | {"beta2": (0.875, 0.75, 0.96875)}),
    optimiser(
        "Adagrad",
        adagrad,
        _COMMON | {"lr_decay": (0.5, 2.0), "initial_accumulator_value": (1.0, 4.0)},
        ways="foreach fused differentiable",
    ),
    optimiser("Adadelta", adadelta, _COMMON | {"rho": (0.5, 0.75)}),
    optimiser(
        "RMSprop",
        rmsprop,
        _COMMON | {"alpha": (0.5, 0.75), "momentum": (0.5,), "centered": (True,)},
    ),
]
