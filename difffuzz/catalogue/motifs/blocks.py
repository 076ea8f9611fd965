"""The blocks that networks are made of, each a little off its textbook form.

Compilers look for the textbook form, and put a fused kernel in its place. They go wrong where they
take something that only resembles it for the real thing.
"""

import math
from dataclasses import replace

from hypothesis import strategies as st

from difffuzz.catalogue.motifs import groups
from difffuzz.catalogue.motifs.links import AVG_POOL, CONV, MAX_POOL, link
from difffuzz.catalogue.motifs.values import one_of, step
from difffuzz.model.dtypes import Shape, is_inexact
from difffuzz.programs.builder import Builder
from difffuzz.programs.motif import Motif


def floats(b: Builder, *ranks: int) -> str:
    return b.live(lambda x: is_inexact(x.dtype) and len(x.shape) in ranks, rank=ranks[0])


def beside(b: Builder, array: str, shape: Shape) -> str:
    return b.like(shape, b.value(array).dtype, other_than=array)


def last_axis(b: Builder, array: str) -> int:
    """Or, as often, any."""
    return -1 if b.flip() else b.axis(b.value(array).shape or (1,))


def now_and_then_changed(b: Builder, array: str) -> str:
    return step(b, groups.ELEMENTWISE, array) if b.integer(0, 7) == 7 else array


def scaled(b: Builder, array: str) -> str:
    factor = b.number(b.pick(2.0, 0.5, 8**0.5, 3)) if b.integer(0, 3) else b.number()
    return b.call(b.pick("div", "mul"), array, factor) if b.integer(0, 3) else array


def attention(b: Builder) -> str:
    query = floats(b, 4, 3)
    *batch, rows, width = b.value(query).shape
    key, value = (beside(b, query, (*batch, length, width)) for length in [b.pick(rows, 3)] * 2)
    scores = scaled(b, b.call("matmul", query, b.call("swapaxes", key, axis1=-2, axis2=-1)))
    shape = b.value(scores).shape
    match b.pick("none", "none", "bias", "mask"):
        case "bias":
            scores = b.call("add", scores, beside(b, scores, b.broadcastable(shape)))
        case "mask":
            mask = b.fresh(b.pick(shape[-2:], shape[-1:], shape), "bool")
            hidden = b.number(b.pick(-math.inf, -1e4, 0.0))
            scores = b.call(one_of(b, ("masked_fill", "where")), scores, hidden, mask)
    weights = b.call("softmax", now_and_then_changed(b, scores), axis=last_axis(b, scores))
    return b.call("matmul", now_and_then_changed(b, weights), value)


def softmax_by_hand(b: Builder) -> str:
    array = scaled(b, floats(b, 2, 1, 3, 4))
    axis = last_axis(b, array)
    largest = b.call(b.pick("amax", "amax", "amin", "mean"), array, axis=axis, keepdims=True)
    powers = b.call("exp", now_and_then_changed(b, b.call("sub", array, largest)))
    total = b.call(
        "sum", powers, axis=last_axis(b, array) if b.sometimes() else axis, keepdims=True
    )
    return b.call("div", powers, total) if b.integer(0, 2) else b.call("log", total)


def normalisation_by_hand(b: Builder) -> str:
    array = floats(b, 2, 3, 4)
    axis = last_axis(b, array)
    centred = array
    if b.flip():
        centred = b.call("sub", array, b.call("mean", array, axis=axis, keepdims=True))
    axis = last_axis(b, array) if b.sometimes() else axis
    if b.flip():
        spread = b.call("var", array, ddof=b.pick(0, 1), axis=axis, keepdims=True)
    else:
        spread = b.call("mean", b.call("pow", centred, b.number(2)), axis=axis, keepdims=True)
    spread = b.call("add", spread, b.number(b.pick(1e-5, 0.5)))
    op, root = b.pick(("mul", "rsqrt"), ("div", "sqrt"))
    return b.call(op, centred, b.call(root, spread))


def dense_layer(b: Builder) -> str:
    array = floats(b, 2, 3)
    inner, columns = b.value(array).shape[-1], b.pick(3, 1, 8, b.value(array).shape[-1])
    if b.flip():
        weight = b.call("swapaxes", beside(b, array, (columns, inner)), axis1=0, axis2=1)
    else:
        weight = beside(b, array, (inner, columns))
    product = b.call("matmul", array, weight)
    if b.sometimes():
        product = scaled(b, product)
    shape = b.value(product).shape
    bias = beside(b, product, b.pick(shape[-1:], shape[-1:], b.broadcastable(shape)))
    summed = b.add(b.drawn(b.pick("add", "add", "sub"), product)) if b.sometimes() else product
    summed = b.call(b.pick("add", "add", "sub", "mul"), *b.pick((summed, bias), (bias, summed)))
    return step(b, groups.ACTIVATIONS, summed) if b.flip() else summed


def convolution(b: Builder) -> str:
    """With what a compiler folds into it, before and after."""
    features = link(b, CONV, perhaps_padded(b)) if b.integer(0, 3) else _any_convolution(b)
    for ops in (groups.NORMALISATIONS + groups.ARITHMETIC, groups.ACTIVATIONS):
        features = link(b, one_of(b, ops), features) if b.flip() else features
    return link(b, b.pick(MAX_POOL, AVG_POOL), features) if b.sometimes() else features


def _any_convolution(b: Builder) -> str:
    b.may_start_anew = True
    return step(b, groups.CONVOLUTIONS, floats(b, 4, 3))


def perhaps_padded(b: Builder) -> str:
    image = floats(b, 4, 3)
    return link(b, "pad", image) if b.integer(0, 2) else image


def pooling(b: Builder) -> str:
    b.may_start_anew = True
    return step(b, groups.POOLINGS, floats(b, 4, 3))


def padded_pooling(b: Builder) -> str:
    return link(b, b.pick(MAX_POOL, AVG_POOL), link(b, "pad", floats(b, 4, 3)))


def split_and_joined(b: Builder) -> str:
    """As in a gated unit or a rotary embedding. The parts may come back in another order."""
    array = b.live(lambda x: max(x.shape, default=0) > 1)
    shape = b.value(array).shape
    axis = b.pick(*(i for i, side in enumerate(shape) if side > 1), len(shape) - 1)
    first, *others = b.pick(shape[axis] // 2, b.integer(1, shape[axis] - 1)), *[1] * b.sometimes()
    sizes = (first, *others, shape[axis] - first - len(others))
    parts, split = [b.call("split", array, sizes=sizes, axis=axis, part=0)], b.last_step
    for part in range(1, len(sizes)):
        parts.append(b.add(replace(split, result="", options={**split.options, "part": part})))
    if b.sometimes():
        parts[0] = step(b, ("neg", *groups.ACTIVATIONS), parts[0])
    parts = list(b.draw(st.permutations(parts)))
    return b.call(b.pick("concatenate", "concatenate", "stack"), *parts, axis=b.pick(axis, axis, 0))


MOTIFS = [
    Motif(attention, 2, themes={"rewrites": 2}),
    Motif(softmax_by_hand, themes={"rewrites": 1, "loops": 1}),
    Motif(normalisation_by_hand, themes={"rewrites": 1, "loops": 1}),
    Motif(dense_layer, 2, themes={"rewrites": 3}),
    Motif(convolution, themes={"rewrites": 16, "loops": 2, "gradients": 2}),
    Motif(padded_pooling, themes={"rewrites": 7, "loops": 1, "gradients": 1}),
    Motif(pooling, 5, themes={"loops": 8, "symbols": 2, "gradients": 5}),
    Motif(split_and_joined, themes={"rewrites": 9, "loops": 1, "symbols": 1}),
]
