"""The optimisers that take a parameter as a matrix, and not element by element."""

from math import sqrt

import numpy as np

from difffuzz.catalogue.optimisers.declare import (
    DECAY,
    MAXIMIZE,
    Unsaid,
    numbered,
    optimiser,
    pair,
)
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import FLOATS, Array, FloatFormat, Shape
from difffuzz.ops.op import ResultDtype

_COEFFICIENTS = {"quintic": (1.875, -1.25, 0.375), "cubic": (1.5, -0.5, 0.0)}


def rms(x: Array) -> float:
    return float(np.sqrt(np.mean(x * x)))


def adafactor(
    x: Array,
    gradients: Array,
    *,
    limits: FloatFormat,
    lr: float = 1e-2,
    beta2_decay: float = -0.8,
    eps1: float | None = None,
    eps2: float = 1e-3,
    clipping: float = 1.0,
    weight_decay: float = 0,
) -> Array:
    least, v = eps1 or limits.eps, np.zeros_like(x)
    for t, g in numbered(gradients):
        rate = max(eps2, rms(x)) * min(lr, 1 / sqrt(t))
        estimate = v = v + (g * g - v) * t**beta2_decay
        if x.ndim > 1:  # the sums of a running average are the running averages of the sums
            if (v.mean((-2, -1)) < least).any():
                raise Unsaid("the docs hold the sum of the squares to eps1, and torch their mean")
            rows, columns = v.sum(-1, keepdims=True), v.sum(-2, keepdims=True)
            estimate = rows * columns / rows.sum(-2, keepdims=True)
        update = g / np.maximum(np.sqrt(estimate), least)
        x = x * (1 - lr * weight_decay) - rate * update / max(1, rms(update) / clipping)
    return x


def muon(
    x: Array,
    gradients: Array,
    *,
    lr: float = 1e-3,
    weight_decay: float = 0.1,
    momentum: float = 0.95,
    nesterov: bool = True,
    polynomial: str = "",
    eps: float = 1e-7,
    ns_steps: int = 5,
    adjust_lr_fn: str = "original",
) -> Array:
    """The Newton-Schulz iteration is a polynomial of each singular value."""
    first, third, fifth = _COEFFICIENTS.get(polynomial, (3.4445, -4.775, 2.0315))
    rows, columns = x.shape
    is_original = adjust_lr_fn == "original"
    adjustment = sqrt(max(1, rows / columns)) if is_original else 0.2 * sqrt(max(rows, columns))
    velocity = np.zeros_like(x)
    for g in gradients:
        velocity = momentum * velocity + g
        # `eps` is the least norm of the running average, which is the sum scaled down.
        average = (1 - momentum) * (g + momentum * velocity if nesterov else velocity)
        if not np.isfinite(average).all():
            raise Unsaid("there are no singular values")
        left, sizes, right = np.linalg.svd(average, full_matrices=False)
        sizes = sizes / max(float(np.linalg.norm(average)), eps)
        for _ in range(ns_steps):
            sizes = first * sizes + third * sizes**3 + fifth * sizes**5
        x = x * (1 - lr * weight_decay) - lr * adjustment * (left * sizes) @ right
    return x


def matrix_shape(d: Drawing) -> Shape:
    return d.pick(2, 3, 1, 5, 17), d.pick(3, 2, 1, 8, 33)


OPS = [
    optimiser(
        "Adafactor",
        adafactor,
        {
            "beta2_decay": (-0.5, -2.0),
            "eps1": (1.0,),
            "eps2": (1.0,),
            "clipping": (2.0, 1.125),
            **DECAY,
            **MAXIMIZE,
        },
        ways="foreach",
        spelling=pair("eps", "eps1", "eps2", (None, 1e-3)) | {"clipping": "d=clipping"},
        dtypes=FLOATS,
    ),
    optimiser(
        "Muon",
        muon,
        {
            "momentum": (0.5, 0.75),
            "nesterov": (False, True),
            "polynomial": tuple(_COEFFICIENTS),
            "eps": (64.0,),
            "ns_steps": (1, 2, 3),
            "adjust_lr_fn": ("original", "match_rms_adamw"),
            **DECAY,
        },
        ways="",
        spelling={
            "polynomial": f"ns_coefficients={_COEFFICIENTS}[polynomial] if polynomial else omitted"
        },
        then=".bfloat16()",  # it iterates in that dtype, so its steps have no more digits
        shapes=matrix_shape,
        requires=lambda case: all(len(x.shape) == 2 for x in case.operands[::2]),
        dtypes=FLOATS,
        result_dtype=ResultDtype.UNRULED,
    ),
]
