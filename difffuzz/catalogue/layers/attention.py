"""Multi-head attention. `a` is the queries, and the keys and values too unless those are given."""

from typing import Any

import numpy as np

from difffuzz.catalogue.layers import masks
from difffuzz.catalogue.layers.declare import (
    AUTOGRAD,
    MODE,
    Weights,
    check_layer,
    draw_mode,
    draw_weights,
    forward,
    is_certain,
    minding_autograd,
    module,
    ordinary,
    passing,
    softmax,
    tracked_weights_of,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import spelled, when
from difffuzz.ops.gathers import ArrayOption, need

_ON_FAST_PATH = {"training": False, "batch_first": True, "bias": True, "autograd": "off"}


def batch_leading(x: Array, batch_first: bool) -> Array:
    return x[None] if x.ndim == 2 else x if batch_first else x.swapaxes(0, 1)


def laid_out_as(a: Array, x: Array, batch_first: bool) -> Array:
    """It undoes `batch_leading`."""
    return x[0] if a.ndim == 2 else x if batch_first else x.swapaxes(0, 1)


def batch_and_length(a: Array, batch_first: bool) -> tuple[Shape, int]:
    need(a.ndim in (2, 3), "it takes a sequence or a batch of them")
    batch, length, _ = batch_leading(a, batch_first).shape
    return (batch,)[: a.ndim - 2], length


def projected(weights: Weights, heads: int, *inputs: Array) -> list[Array]:
    """The queries, keys and values, each as (batch, heads, places, features)."""
    width = inputs[0].shape[-1]
    if all(x.shape[-1] == width for x in inputs):
        matrices = list(weights.array("in_proj_weight", 3, width, width))
    else:
        named = zip("qkv", inputs, strict=True)
        matrices = [weights.array(f"{name}_proj_weight", width, x.shape[-1]) for name, x in named]
    biases = weights.bias("in_proj_bias", 3 * width).reshape(3, width)
    maps = zip(inputs, matrices, biases, strict=True)
    return [by_head(x @ matrix.T + bias, heads) for x, matrix, bias in maps]


def by_head(x: Array, heads: int) -> Array:
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def shares_of(queries: Array, keys: Array, added: Array) -> Array:
    """They are NaN for a query from which every key is hidden."""
    return softmax(queries @ keys.mT / np.sqrt(queries.shape[-1]) + added)


def mixed(weights: Weights, shares: Array, values: Array) -> Array:
    joined = (shares @ values).swapaxes(1, 2)
    joined = joined.reshape(*joined.shape[:2], -1)
    return weights.of("out_proj").linear(joined, joined.shape[-1])


def if_defined(result: Array) -> Array | None:
    """The docs do not say what a query gets that may attend to nothing."""
    return None if np.isnan(result).any() else result


def multi_head_attention(
    a: Array,
    b: Array,
    *,
    heads: int,
    bias: bool = True,
    add_bias_kv: bool = False,
    add_zero_attn: bool = False,
    batch_first: bool = False,
    masking: str = "bool",
    training: bool = False,
    dropout: float = 0.0,
    output: str = "values",
    key: Array | None = None,
    value: Array | None = None,
    static: Array | None = None,
    mask: Array | None = None,
    padding: Array | None = None,
) -> Array | None:
    weights, key = Weights(b, has_bias=bias), a if key is None else key
    inputs = (batch_leading(x, batch_first) for x in (a, key, key if value is None else value))
    queries, *memory = projected(weights, heads, *inputs)
    if static is not None:
        memory = list(static.reshape(2, *memory[0].shape))
    added = masks.added_to_scores(masking, heads, mask, padding) + np.zeros(memory[0].shape[2])

    learnt = [
        by_head(weights.array(name, 1, 1, a.shape[-1]), heads) for name in ("bias_k", "bias_v")
    ]
    for extras in [learnt] * add_bias_kv + [[0 * x for x in learnt]] * add_zero_attn:
        pairs = zip(memory, extras, strict=True)
        memory = [np.concatenate([x, extra.repeat(len(x), 0)], 2) for x, extra in pairs]
        added = np.pad(added, [(0, 0)] * 3 + [(0, 1)])

    shares = shares_of(queries, memory[0], added) * (1 - dropout * training)
    if output == "values":
        return if_defined(laid_out_as(a, mixed(weights, shares, memory[1]), batch_first))
    shares = shares.mean(1) if output == "weights" else shares
    return if_defined(shares[0] if a.ndim == 2 else shares)


def shape_of_attention(
    a: Array,
    b: Array,
    *,
    heads: int,
    add_bias_kv: bool = False,
    add_zero_attn: bool = False,
    batch_first: bool = False,
    is_causal: bool = False,
    need_weights: bool = True,
    output: str = "values",
    key: ArrayOption = None,
    value: ArrayOption = None,
    static: ArrayOption = None,
    mask: ArrayOption = None,
    padding: ArrayOption = None,
) -> Shape:
    """`static` is the keys and the values as they are once projected, one above the other."""
    batch, queries = batch_and_length(a, batch_first)
    batch_of_keys, keys = batch_and_length(key := a if key is None else key, batch_first)
    value = key if value is None else value
    check_layer(a, b, heads, keys, *a.shape, key.shape[-1], value.shape[-1])
    need(batch == batch_of_keys and key.shape[:-1] == value.shape[:-1], "the inputs do not fit")
    need(a.shape[-1] % heads == 0, "the heads do not divide the features")
    masks.check_masks(mask, padding, batch, heads, queries, keys)
    if static is not None:
        projections = (2, heads * (batch or (1,))[0], keys, a.shape[-1] // heads)
        need(static.shape == projections and not add_bias_kv, "the static keys do not fit")
    if output == "values":
        return a.shape
    need(need_weights, "no weights are asked for")
    by_heads = (heads,) * (output == "weights by head")
    return (*batch, *by_heads, queries, keys + add_bias_kv + add_zero_attn)


def draw_way(d: Drawing) -> dict[str, Any]:
    """A fast path needs so many things at once that they are drawn together."""
    if not d.scope.is_small and d.pick(False, False, True):
        return dict(_ON_FAST_PATH)
    return draw_mode(d) | d.some(batch_first=True)


def draw_heads(d: Drawing, way: dict[str, Any]) -> tuple[int, int]:
    """How many, and their features together. A fast path needs an even number."""
    heads = d.pick(2, 4) if way == _ON_FAST_PATH else d.pick(2, 1, 3, 4)
    each = d.pick(2, 3, *(() if d.scope.is_small else (4, 9)))
    return heads, heads * each * (1 + (heads == 1))


def draw_batch(d: Drawing) -> Shape:
    return d.pick((2,), (3,), (2,), (1,), ())


def draw_length(d: Drawing) -> int:
    return d.pick(3, 4, 2, 1, *(() if d.scope.is_small else (5, 17)))


def sequences_shape(batch: Shape, length: int, width: int, batch_first: bool) -> Shape:
    return (*batch, length, width) if batch_first else (length, *batch, width)


@drawing
def with_memory(d: Drawing) -> Drawn:
    way, batch, queries = draw_way(d), draw_batch(d), draw_length(d)
    (heads, width), keys, batch_first = draw_heads(d, way), queries, "batch_first" in way
    options = {"heads": heads, **way}
    if way != _ON_FAST_PATH:
        options |= d.some(add_bias_kv=True, add_zero_attn=True)
        if d.pick(True, True, False):
            keys = draw_length(d)
            for name in ("key", "value")[: d.pick(2, 1)]:
                shape = sequences_shape(batch, keys, d.pick(width, width, 3, 5), batch_first)
                options[name] = ordinary(d, shape)
        if not (batch_first or "add_bias_kv" in options) and d.sometimes():
            shape = (2, heads * (batch or (1,))[0], keys, width // heads)
            options["static"] = ordinary(d, shape)
    options |= masks.draw_masks(d, ("mask", "padding", "is_causal"), batch, heads, queries, keys)
    options |= {"masking": d.pick("bool", "infinite")} if "is_causal" in options else {}
    options |= d.pick({"output": "values", "need_weights": False}, {})
    sequences = ordinary(d, sequences_shape(batch, queries, width, batch_first))
    return [sequences, draw_weights(d, width)], options


def _is_valid(case: Case) -> bool:
    is_true = masks.is_true_hint(case, "is_causal", "mask")
    return is_true and is_certain(case) and masks.are_constant_unless_added(case)


_KEY = "(a if key is None else key)"
_VALUE = f"({_KEY} if value is None else value)"
_LAYER = (
    "torch.nn.MultiheadAttention(shapes[0][-1], heads, "
    f"{passing('dropout bias add_bias_kv add_zero_attn batch_first')}, "
    "kdim=omitted if key is None else key.shape[-1], "
    f"vdim=omitted if key is None and value is None else {_VALUE}.shape[-1], dtype=a.dtype)"
)
_KEYWORDS = (
    f"key_padding_mask={masks.passed('padding')}, attn_mask={masks.passed('mask')}, "
    'average_attn_weights=False if output == "weights by head" else omitted, '
    + passing("need_weights is_causal")
)
_CHOSEN = '[0 if output == "values" else 1]'
_FUNCTION = "torch.nn.functional.multi_head_attention_forward"
_THROUGH_FUNCTION = f"""
weights = {tracked_weights_of(_LAYER)}
{minding_autograd(_FUNCTION)}(
    a, {_KEY}, {_VALUE}, shapes[0][-1], heads,
    weights.get("in_proj_weight"), weights.get("in_proj_bias"),
    weights.get("bias_k"), weights.get("bias_v"),
    add_zero_attn, dropout or 0.0, weights["out_proj.weight"], weights.get("out_proj.bias"),
    training=training or False, use_separate_proj_weight="q_proj_weight" in weights,
    q_proj_weight=weights.get("q_proj_weight"), k_proj_weight=weights.get("k_proj_weight"),
    v_proj_weight=weights.get("v_proj_weight"),
    static_k=omitted if static is None else static[0],
    static_v=omitted if static is None else static[1],
    {_KEYWORDS},
){_CHOSEN}
"""
_THROUGH_LAYER = f"""
layer = {_LAYER}.train(training or False)
{forward(f"a, {_KEY}, {_VALUE}", _KEYWORDS)}{_CHOSEN}
"""

OPS = [
    module(
        "multi_head_attention",
        multi_head_attention,
        shape_of_attention,
        spelled(_THROUGH_LAYER, path="torch.nn.MultiheadAttention"),
        spelled(_THROUGH_FUNCTION, path=_FUNCTION, takes=when(batch_first=False)),
        arguments=with_memory,
        choices={
            "bias": (False, True),
            "output": ("values", "weights", "weights by head"),
            **masks.MASKING,
            **MODE,
            **AUTOGRAD,
        },
        requires=_is_valid,
    )
]
