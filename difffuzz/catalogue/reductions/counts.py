"""Counts of whole numbers, and a hash."""

import struct
from functools import reduce
from operator import xor
from typing import Any

import numpy as np

from difffuzz.catalogue.reductions.declare import in_torch, reduction
from difffuzz.exact.number import Number
from difffuzz.exact.terms import running_total, stored, with_counts
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_LONG, Drawing, drawing
from difffuzz.model.dtypes import ORDERED, REALS, Array
from difffuzz.ops.gathers import NOTHING, Gathered, Indices, check_size, need
from difffuzz.ops.op import Accuracy, ResultDtype


@drawing
def binned(d: Drawing) -> Drawn:
    shape, is_for_jax = d.shape([1], MAX_LONG), d.sometimes()
    bins = d.index(shape, d.pick(3, 8, 40), start=-2 if is_for_jax and d.flip() else 0)
    options = d.some(length=d.pick(2, 6, 50)) if is_for_jax else {}
    return [bins, *([d.array(shape)] if d.flip() else [])], options


def in_bins(
    a: Indices, b: Array | None = None, *, minlength: int = 0, length: int | None = None
) -> Gathered:
    """JAX alone takes a `length`, and negative bins, which it documents as the first."""
    need(a.ndim == 1 and (b is None or b.shape == a.shape), "these are not vectors of one length")
    need(length is None or length >= minlength, "the lengths contradict each other")
    a = np.maximum(a, 0)
    if length is None:
        length = max(int(a.max(initial=-1)) + 1, minlength)
    check_size(length * max(a.size, 1))
    is_in = a == np.arange(length)[:, None]
    if b is None:
        return Gathered((length,), [], lambda at: (int(is_in[at].sum()),))
    return Gathered((length,), [np.where(is_in, b, NOTHING)])


def bincount(weights: Any) -> Any:
    if isinstance(weights, int):
        return weights
    return running_total(stored(weights))


def bits(x: Number) -> int:
    """Once it is widened to 64 of them."""
    if isinstance(x.plain, float):
        return int.from_bytes(struct.pack(">d", x.plain), "big")
    return int(x.plain) % 2**64


def xor_of_bits(numbers: Array) -> int:
    return reduce(xor, (bits(x) for x, times in with_counts(numbers) if times % 2), 0)


OPS = [
    reduction(
        "bincount",
        bincount,
        "torch.bincount(a, weights=b, minlength=minlength)",
        "jax.numpy.bincount(a, weights=b, minlength=minlength, length=length)",
        "numpy.bincount(a, weights=b, minlength=minlength)",
        arguments=binned,
        gather=in_bins,
        dtypes=REALS,
        result_dtype=ResultDtype.WHOLE,
        choices={"minlength": (5, 50)},
        is_order_free=False,
    ),
    reduction(
        "hash_tensor",
        xor_of_bits,
        in_torch("hash_tensor", "mode=0"),
        accuracy=Accuracy.EXACT,
        dtypes=ORDERED,
        result_dtype=ResultDtype.WHOLE,
    ),
]
