"""`logsumexp` with weights, which may be negative."""

import numpy as np

from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, drawing, perhaps_axes
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape
from difffuzz.ops.gathers import Gathered, need, reductions
from difffuzz.ops.op import Op
from difffuzz.oracles.reference import Reference

PLAIN = "sp.special.logsumexp(a, axis=axis, b=b, keepdims=keepdims)"
SIGNED = "sp.special.logsumexp(a, axis=axis, b=b, keepdims=keepdims, return_sign=True)[item]"


@drawing
def terms_and_weights(d: Drawing) -> Drawn:
    shape, rng = d.shape(WITH_AXES, 65, least=1), d.rng()
    terms = rng.normal(d.pick(0, 0, 500, -500), d.pick(1, 3), shape)
    own = d.broadcastable(shape)
    weights = rng.uniform(d.pick(0, -1, -3), 3, own) * (rng.random(own) > 0.1)
    axis = perhaps_axes(d, shape)
    options = d.some(keepdims=True) | ({} if axis is None else {"axis": axis})
    return [d.holding(terms), d.holding(weights)], options


def gather(
    a: Array, b: Array, *, axis: int | Shape | None = None, keepdims: bool = False
) -> Gathered:
    need(a.ndim and a.size and np.broadcast_shapes(a.shape, b.shape) == a.shape, "no such terms")
    return reductions(a, b, axis=axis, keepdims=keepdims)


def weighted_logsumexp(
    a: Array,
    b: Array,
    *,
    axis: int | Shape | None = None,
    keepdims: bool = False,
    item: int | None = None,
) -> Array | None:
    """With an `item`, the log of the sum's size, or its sign."""
    peak = np.max(a, axis, keepdims=True)
    if np.any(peak - a > 60):
        return None  # a term may underflow, and yet be the only one with a weight
    total = np.sum(b * np.exp(a - peak), axis, keepdims=True)
    result = np.sign(total) if item else peak + np.log(total if item is None else abs(total))
    return np.asarray(result if keepdims else np.squeeze(result, axis))


OPS = [
    Op(
        "weighted_logsumexp",
        "special",
        terms_and_weights,
        gather,
        spellings=[f"{PLAIN} if item is None else {SIGNED}"],
        oracles=[Reference(weighted_logsumexp)],
        choices={"item": (0, 1)},
        dtypes=FULL_FLOATS,
        is_structured=True,
        differentiable=False,
    )
]
