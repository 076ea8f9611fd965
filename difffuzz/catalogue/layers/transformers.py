"""The Transformer's layers and stacks.

`a` is the sequence that is transformed, with its `mask` and `padding`. `c` is what a decoder
attends to, with `memory_mask` and `memory_padding`. A whole Transformer encodes it first, with
`source_mask`.
"""

from functools import partial
from typing import Any

import numpy as np

from difffuzz.catalogue.layers import attention, masks
from difffuzz.catalogue.layers.declare import (
    AUTOGRAD,
    MODE,
    Weights,
    check_layer,
    draw_weights,
    forward,
    is_certain,
    module,
    ordinary,
    passing,
)
from difffuzz.catalogue.layers.transformer_blocks import ACTIVATIONS, Blocks
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import ArrayOption, need
from difffuzz.ops.op import Op

DEFAULT_DROPOUT = 0.1
_MASKS_BY_HINT = {
    "is_causal": "mask",
    "memory_is_causal": "memory_mask",
    "source_is_causal": "source_mask",
}


def transformed(
    part: str,
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    heads: int,
    feedforward: int,
    activation: str = "relu",
    layer_norm_eps: float = 1e-5,
    norm_first: bool = False,
    bias: bool = True,
    batch_first: bool = False,
    training: bool = False,
    dropout: float = DEFAULT_DROPOUT,
    masking: str = "bool",
    depth: int = 1,
    encoder_depth: int = 1,
    has_norm: bool = False,
    custom: str = "",
    mask: Array | None = None,
    padding: Array | None = None,
    memory_mask: Array | None = None,
    memory_padding: Array | None = None,
    source_mask: Array | None = None,
) -> Array | None:
    kept = 1 - dropout * training
    blocks = Blocks(heads, feedforward, activation, layer_norm_eps, norm_first, kept)
    weights, added = Weights(b, has_bias=bias), partial(masks.added_to_scores, masking, heads)
    inputs = [attention.batch_leading(a, batch_first), added(mask, padding)]
    if c is not None:
        memory = attention.batch_leading(c, batch_first)
        if part == "Transformer":
            source = (memory, added(source_mask, memory_padding))
            memory = blocks.stack(
                weights.of("encoder"), encoder_depth, custom != "encoder", *source
            )
            weights, has_norm = weights.of("decoder"), custom != "decoder"
        inputs += [memory, added(memory_mask, memory_padding)]

    if part.endswith("Layer"):
        x = blocks.layer(weights, *inputs)
    else:
        x = blocks.stack(weights, depth, has_norm, *inputs)
    if part == "TransformerEncoder" and padding is not None and masking != "added":
        x = np.where(padding[..., None] > 0, 0, x)
    return attention.if_defined(attention.laid_out_as(a, x, batch_first))


def shape_of_encoded(
    a: Array,
    b: Array,
    *,
    heads: int,
    feedforward: int,
    batch_first: bool = False,
    is_causal: bool = False,
    mask: ArrayOption = None,
    padding: ArrayOption = None,
) -> Shape:
    batch, length = attention.batch_and_length(a, batch_first)
    check_layer(a, b, heads, feedforward, *a.shape)
    need(a.shape[-1] % heads == 0, "the heads do not divide the features")
    masks.check_masks(mask, padding, batch, heads, length, length)
    return a.shape


def shape_of_decoded(
    a: Array,
    b: Array,
    c: Array,
    *,
    heads: int,
    feedforward: int,
    batch_first: bool = False,
    is_causal: bool = False,
    memory_is_causal: bool = False,
    mask: ArrayOption = None,
    padding: ArrayOption = None,
    memory_mask: ArrayOption = None,
    memory_padding: ArrayOption = None,
    source_is_causal: bool = False,
    source_mask: ArrayOption = None,
) -> Shape:
    shape = partial(shape_of_encoded, heads=heads, feedforward=feedforward, batch_first=batch_first)
    shape(c, b, mask=source_mask)
    batch, queries = attention.batch_and_length(a, batch_first)
    batch_of_keys, keys = attention.batch_and_length(c, batch_first)
    need((batch, a.shape[-1]) == (batch_of_keys, c.shape[-1]), "the memory does not fit")
    masks.check_masks(memory_mask, memory_padding, batch, heads, queries, keys)
    return shape(a, b, mask=mask, padding=padding)


def draw_sequences(part: str, d: Drawing) -> Drawn:
    way, batch, length = attention.draw_way(d), attention.draw_batch(d), attention.draw_length(d)
    (heads, width), batch_first = attention.draw_heads(d, way), "batch_first" in way
    options = {"heads": heads, "feedforward": d.pick(5, 2, 16), **way}

    def sequences(length: int) -> Any:
        return ordinary(d, attention.sequences_shape(batch, length, width, batch_first))

    def draw_masks(prefix: str, queries: int, keys: int) -> dict[str, Any]:
        names = (f"{prefix}mask", f"{prefix}padding", f"{prefix}is_causal")
        return masks.draw_masks(d, names, batch, heads, queries, keys)

    operands = [sequences(length), draw_weights(d, width)]
    options |= draw_masks("", length, length)
    if "Encoder" not in part:
        operands.append(sequences(keys := attention.draw_length(d)))
        options |= draw_masks("memory_", length, keys)
        if part == "Transformer":
            options |= draw_masks("source_", keys, keys)
            options.pop("source_padding", None)
    if options.keys() & _MASKS_BY_HINT:
        options["masking"] = d.pick("bool", "infinite")
    return operands, options


def _is_valid(case: Case) -> bool:
    if case.options.get("mask_check") is False:  # it promises that padding is at the end
        hidden = masks.hidden_by(case, "padding")
        if hidden is not None and (hidden[..., :-1] > hidden[..., 1:]).any():
            return False
    are_true = all(masks.is_true_hint(case, *each) for each in _MASKS_BY_HINT.items())
    return are_true and is_certain(case, DEFAULT_DROPOUT) and masks.are_constant_unless_added(case)


_SHARED = (
    "dim_feedforward=feedforward, "
    'activation=torch.tanh if activation == "tanh" else torch.nn.GELU("tanh") '
    'if activation == "tanh gelu" else activation if activation else omitted, '
    f"{passing('dropout layer_norm_eps batch_first norm_first bias')}, dtype=a.dtype"
)
_NORM = (
    "norm=torch.nn.LayerNorm(shapes[0][-1], layer_norm_eps or 1e-5, bias=bias) "
    "if has_norm else omitted"
)
_DECODER_KEYWORDS = (
    f"tgt_mask={masks.passed('mask')}, tgt_key_padding_mask={masks.passed('padding')}, "
    f"memory_mask={masks.passed('memory_mask')}, "
    f"memory_key_padding_mask={masks.passed('memory_padding')}, "
    "tgt_is_causal=is_causal, memory_is_causal=memory_is_causal"
)
_ENCODER_KEYWORDS = (
    f"{{}}={masks.passed('mask')}, src_key_padding_mask={masks.passed('padding')}, "
    "is_causal=is_causal"
)
_WHOLE_KEYWORDS = (
    f"src_mask={masks.passed('source_mask')}, src_is_causal=source_is_causal, "
    f"src_key_padding_mask={masks.passed('memory_padding')}, {_DECODER_KEYWORDS}"
)
_ENCODED = forward("a", _ENCODER_KEYWORDS.format("mask"))
# The stack may leave padded places out of its work, and so has no promised output there.
_ENCODED_IN_PLACES = (
    f'{_ENCODED} if padding is None or masking == "added" else {_ENCODED}.masked_fill('
    "(padding.T if rank == 3 and not batch_first else padding).unsqueeze(-1) > 0, 0)"
)


def _one(side: str) -> str:
    return f"torch.nn.Transformer{side}Layer(shapes[0][-1], heads, {_SHARED})"


def _custom(side: str, depth: str) -> str:
    """A stack with no last norm, where the default one has it."""
    stack = f"torch.nn.Transformer{side}({_one(side)}, {depth} or 1)"
    return f'custom_{side.lower()}={stack} if custom == "{side.lower()}" else omitted'


def part_of_transformer(name: str, part: str, arguments: str, call: str, **choices: Any) -> Op:
    path = f"torch.nn.{part}"
    template = f"layer = {path}({arguments}).train(training or False)\n{call}"
    return module(
        name,
        partial(transformed, part),
        shape_of_encoded if "Encoder" in part else shape_of_decoded,
        spelled(template, path=path),
        arguments=drawing(partial(draw_sequences, part)),
        choices={
            "activation": tuple(ACTIVATIONS),
            "layer_norm_eps": (0.25, 1.0),
            "norm_first": (True,),
            "bias": (False, True),
            **masks.MASKING,
            **MODE,
            **AUTOGRAD,
            **choices,
        },
        requires=_is_valid,
    )


_LAYER = f"shapes[0][-1], heads, {_SHARED}"
_DEPTHS = (2, 3)

OPS = [
    part_of_transformer(
        "transformer_encoder_layer",
        "TransformerEncoderLayer",
        _LAYER,
        forward("a", _ENCODER_KEYWORDS.format("src_mask")),
    ),
    part_of_transformer(
        "transformer_decoder_layer",
        "TransformerDecoderLayer",
        _LAYER,
        forward("a, c", _DECODER_KEYWORDS),
    ),
    part_of_transformer(
        "transformer_encoder",
        "TransformerEncoder",
        f"{_one('Encoder')}, depth or 1, {_NORM}, {passing('enable_nested_tensor mask_check')}",
        _ENCODED_IN_PLACES,
        depth=_DEPTHS,
        has_norm=(True,),
        enable_nested_tensor=(True, False),
        mask_check=(True, False),
    ),
    part_of_transformer(
        "transformer_decoder",
        "TransformerDecoder",
        f"{_one('Decoder')}, depth or 1, {_NORM}",
        forward("a, c", _DECODER_KEYWORDS),
        depth=_DEPTHS,
        has_norm=(True,),
    ),
    part_of_transformer(
        "transformer",
        "Transformer",
        f"shapes[0][-1], heads, encoder_depth or 1, depth or 1, {_SHARED}, "
        f"{_custom('Encoder', 'encoder_depth')}, {_custom('Decoder', 'depth')}",
        forward("c, a", _WHOLE_KEYWORDS),
        depth=(2,),
        encoder_depth=(2,),
        custom=("encoder", "decoder"),
    ),
]
