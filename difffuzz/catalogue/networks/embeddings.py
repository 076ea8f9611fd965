"""Looking up rows of a table: in bags of any lengths, and backward.

`padding_idx` and `scale_grad_by_freq` make a lookup's gradient differ from its derivative. So that
gradient is an op of its own, and the ops that are differentiated do not have those effects.
"""

from fractions import Fraction
from typing import Any

import numpy as np

from difffuzz.catalogue.networks.declare import (
    collected,
    draw_weights,
    each_one_in_three,
    or_one,
)
from difffuzz.catalogue.networks.windows import layer
from difffuzz.catalogue.reductions.extremes import extreme
from difffuzz.exact.number import Number
from difffuzz.exact.terms import running_total, stored
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Index
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import NOTHING, ArrayOption, Gathered, Indices, check_size, need
from difffuzz.ops.op import Op

MODES = ("sum", "mean", "max")  # in the order of torch's numbers for them


def draw_table(d: Drawing) -> Shape:
    return d.integer(2, 6), *d.shape([1], most=65, least=1)


def draw_padding(d: Drawing, rows: int) -> dict[str, Any]:
    return d.some(padding_idx=d.integer(-rows, rows - 1))


def is_padding(a: Array, b: Array, padding_idx: int | None) -> Array:
    need(a.ndim == 2 and a.size, "the table is not a matrix")
    need(((b >= 0) & (b < len(a))).all(), "an index is out of range")
    return np.asarray(b == (NOTHING if padding_idx is None else range(len(a))[padding_idx]))


def bags_of(b: Array, offsets: Array, *, include_last_offset: bool) -> tuple[Array, int]:
    """The bag that each index is in, and how many bags there are."""
    need(b.ndim == offsets.ndim == 1 and b.dtype == offsets.dtype, "these are not bags")
    ends = offsets if include_last_offset else np.concatenate([offsets, [len(b)]])
    need(len(ends) > 1 and (ends[0], ends[-1]) == (0, len(b)), "the bags do not span the indices")
    return np.repeat(np.arange(len(ends) - 1), np.diff(ends)), len(ends) - 1


def draw_bags(d: Drawing, modes: tuple[str, ...]) -> tuple[list[Any], dict[str, Any], int]:
    """A table, indices and offsets; the options; and the number of bags, some of them empty."""
    table, bags = draw_table(d), d.integer(1, 4)
    indices = d.index(d.pick((5,), (8,), d.shape([1], 129)), table[0])
    options = {"mode": d.pick(*modes), **draw_padding(d, table[0])}
    options |= each_one_in_three(d, include_last_offset=True)
    starts = np.sort(d.rng().integers(0, indices.size + 1, bags - 1))
    offsets = [0, *starts, *[indices.size] * ("include_last_offset" in options)]
    if options["mode"] == "sum" and d.flip():
        options["weights"] = draw_weights(d, indices.shape)
    return [d.array(table), indices, Index(np.array(offsets, indices.dtype))], options, bags


def picked(operand: Array | None, members: Array) -> Array:
    """Its items at these places, of which some are padding."""
    if operand is None:
        return np.full_like(members, NOTHING)
    return np.concatenate([operand, np.full((1, *operand.shape[1:]), NOTHING)])[members]


def ragged_bags(
    a: Array,
    b: Indices,
    c: Indices,
    *,
    mode: str,
    weights: ArrayOption = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Gathered:
    need(weights is None or (weights.shape, mode) == (b.shape, "sum"), "only a sum takes weights")
    bag, count = bags_of(b, c, include_last_offset=include_last_offset)
    members = collected(np.arange(len(b)), np.where(is_padding(a, b, padding_idx), -1, bag), count)
    check_size(members.size * a.shape[1])
    columns = picked(a[b], members).mT
    factors = np.broadcast_to(picked(weights, members)[:, None], columns.shape)
    return Gathered(columns.shape[:2], [columns, factors])


def weighted_sum(numbers: Array, weights: Array, divisors: Any) -> Any:
    rows = zip(numbers, weights, np.broadcast_to(divisors, numbers.shape).tolist(), strict=True)
    parts = [x * or_one(weight) * Fraction(1, n) for x, weight, n in rows if x.stored]
    return running_total(np.array(parts, object))


def bagged(numbers: Array, weights: Array, *, mode: str) -> Any:
    if not (count := len(stored(numbers))):
        return Number.of(0)
    if mode == "max":
        return extreme(max, stored(numbers))
    return weighted_sum(numbers, weights, count if mode == "mean" else 1)


def sent_back(
    a: Array, rows: Array, cotangents: Array, weights: Array | None, divisors: Array
) -> Gathered:
    """Each index sends its row of cotangents to its row of the table, unless that is negative."""
    members = collected(np.arange(len(rows)), rows, len(a))
    check_size(members.size * a.shape[1])
    columns = picked(cotangents, members).mT
    factors = np.broadcast_to(picked(weights, members)[:, None], columns.shape)
    return Gathered(a.shape, [columns, factors], lambda at: (picked(divisors, members[at[0]]),))


def summed(divisors: Array, cotangents: Array, weights: Array) -> Any:
    return weighted_sum(cotangents, weights, divisors)


def frequencies(b: Array, *, are_counted: bool) -> Array:
    return np.bincount(b)[b] if are_counted else np.ones_like(b)


def lookup_backward(
    a: Array,
    b: Indices,
    c: Array,
    *,
    padding_idx: int | None = None,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Gathered:
    rows = np.where(is_padding(a, b, padding_idx), -1, b).ravel()
    need(c.shape == (*b.shape, a.shape[1]), "the cotangent does not fit")
    divisors = frequencies(b.ravel(), are_counted=scale_grad_by_freq)
    return sent_back(a, rows, c.reshape(b.size, a.shape[1]), None, divisors)


def bags_backward(
    a: Array,
    b: Indices,
    c: Indices,
    d: Array,
    *,
    mode: str,
    weights: ArrayOption = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Gathered:
    need(weights is None or (weights.shape, mode) == (b.shape, "sum"), "only a sum takes weights")
    is_left_out = is_padding(a, b, padding_idx)
    bag, count = bags_of(b, c, include_last_offset=include_last_offset)
    need(d.shape == (count, a.shape[1]), "the cotangent does not fit")
    sizes = np.bincount(bag[~is_left_out], minlength=count)[bag] if mode == "mean" else 1
    divisors = frequencies(b, are_counted=scale_grad_by_freq) * sizes
    return sent_back(a, np.where(is_left_out, -1, b), d[bag], weights, divisors)


def draw_backward_options(d: Drawing) -> dict[str, Any]:
    """torch has no sparse gradient that is scaled."""
    return d.pick({}, {"scale_grad_by_freq": True}, {"sparse": True})


@drawing
def lookup_and_cotangent(d: Drawing) -> Drawn:
    table = draw_table(d)
    indices = d.index(d.shape([1, 2, 2, 3, 0], 513), table[0])
    options = draw_padding(d, table[0]) | draw_backward_options(d)
    return [d.array(table), indices, d.array((*indices.shape, table[1]))], options


@drawing
def bags_and_cotangent(d: Drawing) -> Drawn:
    operands, options, bags = draw_bags(d, MODES[:2])
    return [*operands, d.array((bags, operands[0].shape[1]))], options | draw_backward_options(d)


_BAGS = "per_sample_weights=weights, include_last_offset=include_last_offset"
_BACKWARD = "scale_grad_by_freq=scale_grad_by_freq, sparse=sparse"
PADDING_ROW = "-1 if padding_idx is None else padding_idx % shapes[0][0]"


def in_bags(table: str, *, is_backward: bool) -> list[str]:
    """torch's own function takes `padding_idx` only if it is given every argument."""
    scaled = "scale_grad_by_freq, {}, sparse" if is_backward else "False, {}, False"
    options = scaled.format(f"{MODES}.index(mode)")
    options += ", weights, include_last_offset, padding_idx"
    more = f", {_BACKWARD}" * is_backward
    return [
        f"F.embedding_bag(b, {table}, c, mode=mode, {_BAGS}, padding_idx=padding_idx{more})",
        f"torch.embedding_bag({table}, b, c, {options})[0]",
    ]


def gradient(name: str, *calls: str, cotangent: str, **details: Any) -> Op:
    spellings = [
        f"table = a.detach().requires_grad_(); rows = {call}; "
        f"torch.autograd.grad(rows, table, {cotangent})[0].to_dense()"
        for call in calls
    ]
    return layer(name, summed, *spellings, differentiable=False, **details)


OPS = [
    layer(
        "ragged_embedding_bag",
        bagged,
        *in_bags("a", is_backward=False),
        arguments=drawing(lambda d: draw_bags(d, MODES)[:2]),
        gather=ragged_bags,
        choices={"mode": MODES},
    ),
    gradient(
        "embedding_gradient",
        f"F.embedding(b, table, padding_idx=padding_idx, {_BACKWARD})",
        f"torch.embedding(table, b, {PADDING_ROW}, {_BACKWARD})",
        cotangent="c",
        arguments=lookup_and_cotangent,
        gather=lookup_backward,
    ),
    gradient(
        "embedding_bag_gradient",
        *in_bags("table", is_backward=True),
        cotangent="d",
        arguments=bags_and_cotangent,
        gather=bags_backward,
        choices={"mode": MODES[:2]},
    ),
]
