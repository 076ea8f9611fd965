"""Normalisations. Each element is given with the group of elements that it is measured against."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from difffuzz.catalogue.networks.declare import in_float32_range, or_one, perhaps
from difffuzz.catalogue.networks.windows import layer
from difffuzz.exact import terms
from difffuzz.exact.number import Number
from difffuzz.exact.terms import mean, sqrt, squared
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import MAX_LONG, WITH_AXES, Drawing, arrays, drawing
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import Array, Shape, cast
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import NOTHING, ArrayOption, Gathered, need

EPS = {"eps": (1e-5, 1e-3, 0.25)}
# A bias follows the weight, or comes alone as an option. So a case has one of the two at most.
AFFINE = "weight=b, bias=bias, bias=c, eps=eps"


def grouped(a: Array, axes: Shape, *affine: Array | None) -> Gathered:
    """Groups run over the axes. The weight and the bias, if any, broadcast to the array."""
    groups = gathers.reduction(a, axis=axes, keepdims=True).pieces[0]
    need(groups.shape[-1], "a group is empty")
    pieces = [a, np.broadcast_to(groups, (*a.shape, groups.shape[-1]))]
    return Gathered(
        a.shape, pieces + [np.broadcast_to(x, a.shape) for x in affine if x is not None]
    )


def weight_and_bias(b: Array | None, c: Array | None, bias: Array | None) -> list[Array | None]:
    need(b is None or bias is None, "a bias is an option only where there is no weight")
    return [b, c] if bias is None else [np.full_like(bias, NOTHING), bias]


def by_channel(a: Array, *vectors: Array | None) -> list[Array | None]:
    need(all(x is None or x.shape == a.shape[1:2] for x in vectors), "not one for each channel")
    return [x if x is None else x.reshape(-1, *(1,) * (a.ndim - 2)) for x in vectors]


def over_last(
    a: Array,
    b: Array | None = None,
    c: Array | None = None,
    *,
    count: int,
    bias: ArrayOption = None,
) -> Gathered:
    b, c = weight_and_bias(b, c, bias)
    need(0 < count <= a.ndim, "there are not so many axes")
    need(all(x is None or x.shape == a.shape[-count:] for x in (b, c)), "the weights do not fit")
    return grouped(a, tuple(range(-count, 0)), b, c)


def over_batch(
    a: Array, b: Array | None = None, c: Array | None = None, *, bias: ArrayOption = None
) -> Gathered:
    return grouped(a, (0, *range(2, a.ndim)), *by_channel(a, *weight_and_bias(b, c, bias)))


def over_space(
    a: Array, b: Array | None = None, c: Array | None = None, *, bias: ArrayOption = None
) -> Gathered:
    return grouped(a, tuple(range(2, a.ndim)), *by_channel(a, *weight_and_bias(b, c, bias)))


def over_groups(
    a: Array,
    b: Array | None = None,
    c: Array | None = None,
    *,
    groups: int,
    bias: ArrayOption = None,
) -> Gathered:
    b, c = weight_and_bias(b, c, bias)
    need(
        groups > 0 and a.size and a.shape[1] % groups == 0, "the groups do not divide the channels"
    )
    gathers.check_size(a.size * a[0].size // groups, 2**24)
    members = np.repeat(a.reshape(len(a), groups, -1), a.shape[1] // groups, 1)
    piece = gathers.spread(a.shape, members, 1, a.ndim - 2)
    affine = [np.broadcast_to(x, a.shape) for x in by_channel(a, b, c) if x is not None]
    return Gathered(a.shape, [a, piece, *affine])


@in_float32_range()
def standardised(x: Number, group: Array, weight: Any = 1, bias: Any = 0, *, eps: float) -> Any:
    centre = terms.running_total(group) / len(group)
    spread = sqrt(terms.running_total(squared(group - centre)) / len(group) + eps)
    return (x - centre) / spread * or_one(weight) + bias


@in_float32_range()
def rms_norm(x: Number, group: Array, weight: Any = 1, *, eps: float) -> Any:
    return x / sqrt(mean(squared(group)) + eps) * weight


def near_channels(a: Array, *, size: int) -> Gathered:
    need(a.ndim > 2 and a.size, "it has no spatial axis")
    widths = [(0, 0), (size // 2, (size - 1) // 2)] + [(0, 0)] * (a.ndim - 2)
    framed = np.pad(a, widths, constant_values=gathers.NOTHING)
    return Gathered(a.shape, [a, sliding_window_view(framed, size, 1)])


def local_response(
    x: Number, near: Array, *, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Any:
    return x / terms.exp(terms.log(k + mean(squared(near)) * alpha) * beta)


def draw_input(d: Drawing, shape: Shape) -> Dense:
    """Now and then its squares overflow float16, or its mean dwarfs its spread."""
    if not d.sometimes():
        return d.array(shape)
    centre, spread = d.pick((0, 300), (1000, 1), (0, 1e4), (1e5, 30), (0, 1e12))
    return d.holding(d.rng().normal(centre, spread, shape))


def draw_lone_bias(d: Drawing, shape: Shape, affine: list[Dense]) -> dict[str, Dense]:
    return {"bias": d.array(shape)} if not affine and d.flip() else {}


def with_last_axes(most_affine: int) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        shape = d.shape(WITH_AXES, MAX_LONG, least=1)
        count = d.integer(1, min(len(shape), 2))
        affine = [d.array(shape[-count:]) for _ in range(d.integer(0, most_affine))]
        bias = draw_lone_bias(d, shape[-count:], affine) if most_affine > 1 else {}
        return [draw_input(d, shape), *affine], {"count": count, **bias}

    return drawing(draw)


def with_channels(*ranks: int, in_groups: bool = False) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        batch, channels, *space = d.shape([3, 3, 4, 5, *ranks], MAX_LONG, least=1)
        groups = d.pick(1, 2, 3) if in_groups else 1
        affine = [d.array((channels * groups,)) for _ in range(d.integer(0, 2))]
        image = draw_input(d, (batch, channels * groups, *space))
        bias = draw_lone_bias(d, (channels * groups,), affine)
        return [image, *affine], {"groups": groups, **bias} if in_groups else bias

    return drawing(draw)


def has_squares_in_range(case: Case) -> bool:
    """JAX stays in float16, where torch widens it. The op `standardize` judges what overflows."""
    sizes = np.abs(cast(case.operands[0].values, "float64"))
    return case.dtype != "float16" or not (sizes > 64).any()


OPS = [
    layer(
        "layer_norm",
        standardised,
        f"F.layer_norm(a, shapes[0][-count:], {AFFINE})",
        spelled(
            'jax.nn.standardize(a, tuple(range(-count, 0)), epsilon=eps, algorithm="stable")',
            takes=has_squares_in_range,
        ),
        arguments=with_last_axes(2),
        gather=over_last,
        choices=EPS,
    ),
    layer(
        "rms_norm",
        rms_norm,
        "F.rms_norm(a, shapes[0][-count:], weight=b, eps=eps)",
        arguments=with_last_axes(1),
        gather=over_last,
        choices=EPS,
    ),
    layer(
        "batch_norm",
        standardised,
        f"F.batch_norm(a, None, None, training=True, {AFFINE})",
        "torch.batch_norm(a, b, c, None, None, True, 0.1, eps, False)",
        arguments=with_channels(2),
        gather=over_batch,
        choices=EPS,
    ),
    layer(
        "instance_norm",
        standardised,
        f"F.instance_norm(a, {AFFINE})",
        "torch.instance_norm(a, b, c, None, None, True, 0.1, eps, False)",
        arguments=with_channels(),
        gather=over_space,
        choices=EPS,
    ),
    layer(
        "group_norm",
        standardised,
        f"F.group_norm(a, groups, {AFFINE})",
        arguments=with_channels(2, in_groups=True),
        gather=over_groups,
        choices=EPS,
    ),
    layer(
        "local_response_norm",
        local_response,
        "F.local_response_norm(a, size, alpha=alpha, beta=beta, k=k)",
        arguments=arrays(ranks=[3, 4, 5], least=1, k=perhaps(2.0, 0.5)),
        gather=near_channels,
        choices={"size": (2, 1, 3, 5), "alpha": (0.5,), "beta": (0.5, 2.0)},
    ),
]
