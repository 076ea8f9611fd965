"""Softmax and its kin over more terms than a half type can count, as over a large vocabulary.

The referee would read the whole axis for each element, so these are held to float64.
"""

from collections.abc import Callable

import numpy as np

from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.values import MAX_DISTINCT_IF_VAST
from difffuzz.model.dtypes import FLOATS, HALVES, Array, repeated
from difffuzz.ops import gathers
from difffuzz.ops.gathers import Gather, Gathered
from difffuzz.ops.op import Op
from difffuzz.oracles.reference import Reference

LENGTHS = (2100, 4100, 70_000, 140_000)  # past float16's last odd number, and its largest
# A wider dtype may add up in sequence, and would drift further than its tolerance over those.
SHORTER = (130, 300, 1030)


@drawing
def many_terms(d: Drawing) -> Drawn:
    """Close to each other, so that every term counts."""
    length, others = d.pick(*(LENGTHS if d.dtype in HALVES else SHORTER)), d.pick(1, 2)
    shape, axis = d.pick(((others, length), -1), ((length, others), 0))
    numbers = d.rng().normal(d.pick(0, 3, -20), d.pick(0.01, 0.25, 1), MAX_DISTINCT_IF_VAST)
    return [d.holding(repeated(numbers, shape))], {"axis": axis}


def along(a: Array, *, axis: int) -> Gathered:
    return gathers.reduction(a, axis=axis)


def log_softmax(a: Array, *, axis: int) -> Array:
    shifted = a - a.max(axis, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis, keepdims=True)))


def logsumexp(a: Array, *, axis: int) -> Array:
    return np.asarray(a.max(axis) - log_softmax(a, axis=axis).max(axis))


def long(name: str, gather: Gather, reference: Callable[..., Array], *spellings: str) -> Op:
    return Op(
        f"long_{name}",
        "activation",
        many_terms,
        gather,
        spellings=spellings,
        dtypes=FLOATS,
        requires=lambda case: case.elements > 0,
        differentiable=False,
        is_structured=True,
        oracles=[Reference(reference)],
    )


OPS = [
    long(
        "softmax",
        along,
        lambda a, *, axis: np.ones_like(a.sum(axis)),
        # Each share is too small to judge, but they have to add up to 1.
        "F.softmax(a, dim=axis).double().sum(axis).to(a.dtype)",
        "jax.nn.softmax(a, axis=axis).astype('float64').sum(axis).astype(a.dtype)",
    ),
    long(
        "log_softmax",
        along,
        lambda a, *, axis: log_softmax(a, axis=axis).max(axis),
        "F.log_softmax(a, dim=axis).amax(axis)",
        "jax.nn.log_softmax(a, axis=axis).max(axis)",
    ),
    long(
        "logsumexp",
        along,
        logsumexp,
        "torch.logsumexp(a, dim=axis)",
        "jax.scipy.special.logsumexp(a, axis=axis)",
    ),
]
