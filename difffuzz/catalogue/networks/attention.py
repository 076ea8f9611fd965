"""Scaled dot-product attention. The operands are (batch, heads, positions, width), as in torch."""

from math import inf, prod
from typing import Any

import numpy as np

from difffuzz.catalogue.networks.declare import check, draw_normal, each_one_in_three, or_nothing
from difffuzz.catalogue.networks.windows import layer
from difffuzz.exact import terms
from difffuzz.exact.number import NAN, Number
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case, Dense, Index
from difffuzz.model.dtypes import Array, Shape, cast
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import ArrayOption, Gathered, Indices, need
from difffuzz.ops.options import options_for

# Queries, keys and widths on both sides of the blocks in which fused kernels work.
BLOCKS = ((33, 17, 8), (2, 65, 16), (65, 33, 4), (3, 513, 2), (193, 9, 2), (9, 8, 64))


def draw_operand(d: Drawing, shape: Shape, kind: str) -> Dense:
    """Larger scores would leave all the weight on one key."""
    if kind == "any":
        return d.array(shape)
    values = d.rng().standard_normal(shape)
    if kind == "with NaN" and d.flip():
        values.flat[d.integer(0, values.size - 1)] = np.nan
    return d.holding(values)


def draw_mask(d: Drawing, scores: Shape) -> Array:
    """Some hide every key from a query."""
    shape = d.pick(scores[-2:], scores, (*scores[:1], *(1,) * (len(scores) - 2), scores[-1]))
    mask = d.rng().random(shape) < 0.6
    mask[..., d.integer(0, shape[-1] - 1)] = True
    if d.sometimes():
        mask[..., d.integer(0, shape[-2] - 1), :] = False
    return mask


def draw_reach(d: Drawing, scores: Shape) -> dict[str, Any]:
    """JAX's ways to say which keys a query sees."""
    batch, (queries, keys) = prod(scores[:-3]), scores[-2:]
    return d.some(
        query_lengths=d.integers(batch, 1, queries),
        key_lengths=d.integers(batch, 1, keys),
        window=d.integers(2, 0, 3),
    )


@drawing
def queries_keys_and_values(d: Drawing) -> Drawn:
    batch, heads = d.pick((1,), (2,), (2,), ()), d.integer(1, 2)
    is_large = not d.scope.is_small and d.sometimes()
    queries, keys, width = d.pick(*BLOCKS) if is_large else d.shape([3], 129, least=1)
    options = each_one_in_three(d, is_causal=True, enable_gqa=True, scale=d.pick(0.5, 2.0))
    scores = (*batch, heads * (d.pick(2, 3) if "enable_gqa" in options else 1), queries, keys)
    sides = [(*scores[:-1], width), (*batch, heads, keys, width), (*batch, heads, keys, width)]
    if d.sometimes():
        sides[2] = (*sides[2][:-1], d.side())
    kind = d.pick("normal", "normal", "normal", "with NaN", "any")
    operands = [draw_operand(d, shape, kind) for shape in sides]
    extra = d.pick("", "mask", "bias", "", "mask", "bias", "reach", "mask bias reach", "dropout")
    if "mask" in extra:
        operands.append(Index(draw_mask(d, scores)))
    if "bias" in extra:
        mask = draw_mask(d, scores)
        hidden = d.pick(0, -inf, -inf, -1e4)
        options["bias"] = d.holding(np.where(mask, d.rng().standard_normal(mask.shape), hidden))
    options |= draw_reach(d, scores) if "reach" in extra else {}
    return operands, options | ({"dropout_p": d.pick(1.0, 0.0)} if extra == "dropout" else {})


def visible(
    a: Array,
    b: Array,
    mask: Array | None,
    *,
    is_causal: bool = False,
    query_lengths: Shape | None = None,
    key_lengths: Shape | None = None,
    window: Shape | None = None,
) -> Array:
    """For each query, which keys it sees."""
    shape = (*a.shape[:-1], b.shape[-2])
    gathers.check_size(prod(shape))
    queries, keys = np.indices(shape[-2:], sparse=True)
    seen = np.broadcast_to(True if mask is None else mask, shape)
    need(seen.dtype == bool, "the mask is not boolean")
    seen = seen & (keys <= queries) if is_causal else seen
    if window is not None:
        before, after = window
        need(min(window) >= 0, "the window is negative")
        seen = seen & (queries - before <= keys) & (keys <= queries + after)
    for lengths, places in ((query_lengths, queries), (key_lengths, keys)):
        if lengths is not None:
            need(min(lengths) > 0 and max(lengths) <= places.size, "a length is out of range")
            seen = seen & (places < np.reshape(lengths, (*shape[:-3], 1, 1, 1)))
    return seen


def attended(
    a: Array,
    b: Array,
    c: Array,
    d: Indices | None = None,
    *,
    bias: ArrayOption = None,
    is_causal: bool = False,
    enable_gqa: bool = False,
    query_lengths: Shape | None = None,
    key_lengths: Shape | None = None,
    window: Shape | None = None,
) -> Gathered:
    """For each element its query, all the keys, its column of the values, and its biases."""
    need(a.ndim in (3, 4) and a.size and b.size and c.size, "these are not heads")
    need(b.shape[:-1] == c.shape[:-1], "the keys and values differ")
    if enable_gqa:
        gathers.check_size(max(b.size, c.size) * (a.shape[-3] // b.shape[-3]))
        b, c = (np.repeat(x, a.shape[-3] // x.shape[-3], -3) for x in (b, c))
    need(a.shape[:-2] == b.shape[:-2] and a.shape[-1] == b.shape[-1], "the sides differ")
    lengths = {"query_lengths": query_lengths, "key_lengths": key_lengths}
    seen = visible(a, b, d, is_causal=is_causal, window=window, **lengths)
    shape = (*a.shape[:-1], c.shape[-1])
    pieces = [
        gathers.spread(shape, a, 1, 1),
        gathers.spread(shape, b, 2, 2),
        np.broadcast_to(c.mT[..., None, :, :], (*shape, c.shape[-2])),
    ]
    pieces += [] if bias is None else [gathers.spread(shape, or_nothing(bias, seen.shape), 1, 1)]
    return Gathered(shape, pieces, lambda at: (seen[at[:-1]],))


def scores_of(query: Array, keys: Array, biases: Any, scale: float | None) -> Array:
    factor = 1 / terms.sqrt(Number.of(len(query))) if scale is None else scale
    scores = np.array([terms.dot(query, key) * factor for key in keys])
    return scores if biases is None else scores + biases


def attention(
    seen: Array,
    query: Array,
    keys: Array,
    values: Array,
    biases: Any = None,
    *,
    scale: float | None = None,
    dropout_p: float = 0.0,
) -> Any:
    """A NaN that a query sees is its result. One that is hidden from it may leak, or not."""
    check(dropout_p in (0, 1), "it is random")
    added = [] if biases is None else [x for x in biases if x.plain != -inf]
    odd = [x for x in (*query, *keys.flat, *values, *added) if not x.is_finite]
    if biases is not None:
        seen = seen & [x.plain != -inf for x in biases]
        biases = biases[seen]
    keys, values = keys[seen], values[seen]
    if odd:
        read = (*query, *keys.flat, *values, *(() if biases is None else biases))
        is_plain = seen.any() and not dropout_p and all(x.is_nan for x in odd)
        check(is_plain and any(x.is_nan for x in read), "each kernel makes something else of it")
        return NAN
    if dropout_p or not seen.any():
        return Number.of(0)  # so that padding spoils no batch, torch gives this since 2.5
    scores = scores_of(query, keys, biases, scale)
    weights = terms.exp(scores - Number(terms.maximum(*scores).value.mid()))
    return terms.dot(weights / terms.running_total(weights), values)


def normalisers(
    a: Array, b: Array, c: Array, *, bias: ArrayOption = None, is_causal: bool = False
) -> Gathered:
    need(b.shape == c.shape, "the keys and values differ")
    whole = attended(a, b, c, bias=bias, is_causal=is_causal)
    query, keys, _, *biases = (np.moveaxis(piece, a.ndim - 1, 0)[0] for piece in whole.pieces)
    seen = visible(a, b, None, is_causal=is_causal)
    return Gathered(a.shape[:-1], [query, keys, *biases], lambda at: (seen[at],))


def log_normaliser(
    seen: Array, query: Array, keys: Array, biases: Any = None, *, scale: float | None = None
) -> Any:
    return terms.logsumexp(scores_of(query, keys, biases, scale)[seen], in_sequence=True)


@drawing
def with_plain_heads(d: Drawing) -> Drawn:
    batch, heads, queries, keys, width = d.integers(5, 1, 3)
    operands = [draw_normal(d, (batch, heads, count, width)) for count in (queries, keys, keys)]
    return operands, d.some(bias=draw_normal(d, (queries, keys)))  # type: ignore[arg-type]


def has_one_mask(case: Case) -> bool:
    """torch has one argument for both kinds, and its docs allow neither beside `is_causal`."""
    return len(case.operands) + bool(case.options.get("is_causal")) <= 4


def suits_jax(case: Case) -> bool:
    """Its source has the softmax in float32. Its docs say nothing of a query that sees no key."""
    (a, b, c, *mask), named = case.as_arguments([x.values for x in case.operands])
    options: dict[str, Any] = {**options_for(visible, case.options), "query_lengths": None}
    seen = visible(a, b, mask[0] if mask else None, **options)
    seen = seen & (cast(named.get("bias", 0), "float64") != -inf)
    return case.dtype != "float64" and b.shape == c.shape and bool(seen.any(-1).all())


def in_jax(more: str) -> str:
    operands = ", ".join(f"{name}.swapaxes(-3, -2)" for name in "abc")
    return f"jax.nn.dot_product_attention({operands}, bias=bias, {_OPTIONS}, {more})"


_OPTIONS = "is_causal=is_causal, scale=scale"
_MASKS = "mask=d, local_window_size=window, implementation=implementation"
_LENGTHS = ", ".join(
    f'{keyword}_seq_lengths=jax.numpy.array({name}, "int32") if {name} else omitted'
    for keyword, name in (("query", "query_lengths"), ("key_value", "key_lengths"))
)

OPS = [
    layer(
        "attention",
        attention,
        spelled(
            "F.scaled_dot_product_attention(a, b, c, attn_mask=bias, attn_mask=d, "
            f"dropout_p=dropout_p, {_OPTIONS}, enable_gqa=enable_gqa)",
            implies="implementation",
            takes=has_one_mask,
        ),
        spelled(
            in_jax(f"{_MASKS}, {_LENGTHS}") + ".swapaxes(-3, -2)",
            implies="enable_gqa",
            takes=suits_jax,
        ),
        arguments=queries_keys_and_values,
        gather=attended,
        choices={"implementation": ("xla",)},
        finite_only=False,
        is_structured=True,
    ),
    layer(
        "attention_residual",
        log_normaliser,
        f"{in_jax('return_residual=True')}[1].swapaxes(-2, -1)",
        arguments=with_plain_heads,
        gather=normalisers,
        choices={"is_causal": (True,), "scale": (0.5, 2.0)},
        dtypes=("float32", "float16", "bfloat16"),
        differentiable=False,  # its source stops the gradient
        is_structured=True,
    ),
]
