"""Normalisations. Each element is given with the group of elements that it is measured against."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from difffuzz.catalogue.linalg.norms import distance
from difffuzz.catalogue.networks.windows import layer
from difffuzz.exact import terms
from difffuzz.exact.number import Number
from difffuzz.exact.terms import mean, sqrt, squared
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import MAX_LONG, WITH_AXES, Drawing, arrays, drawing
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops import gathers
from difffuzz.ops.gathers import Gathered, need

EPS = {"eps": (1e-5, 1e-3, 0.25)}
AFFINE = "weight=b, bias=c, eps=eps"


def grouped(a: Array, axes: Shape, *affine: Array | None) -> Gathered:
    """Groups run over the axes. The weight and the bias, if any, broadcast to the array."""
    groups = gathers.reduction(a, axis=axes, keepdims=True).pieces[0]
    need(groups.shape[-1], "a group is empty")
    pieces = [a, np.broadcast_to(groups, (*a.shape, groups.shape[-1]))]
    return Gathered(
        a.shape, pieces + [np.broadcast_to(x, a.shape) for x in affine if x is not None]
    )


def by_channel(a: Array, *vectors: Array | None) -> list[Array | None]:
    need(all(x is None or x.shape == a.shape[1:2] for x in vectors), "not one for each channel")
    return [x if x is None else x.reshape(-1, *(1,) * (a.ndim - 2)) for x in vectors]


def over_last(a: Array, b: Array | None = None, c: Array | None = None, *, count: int) -> Gathered:
    need(0 < count <= a.ndim, "there are not so many axes")
    need(all(x is None or x.shape == a.shape[-count:] for x in (b, c)), "the weights do not fit")
    return grouped(a, tuple(range(-count, 0)), b, c)


def over_batch(a: Array, b: Array | None = None, c: Array | None = None) -> Gathered:
    return grouped(a, (0, *range(2, a.ndim)), *by_channel(a, b, c))


def over_space(a: Array, b: Array | None = None, c: Array | None = None) -> Gathered:
    return grouped(a, tuple(range(2, a.ndim)), *by_channel(a, b, c))


def over_groups(
    a: Array, b: Array | None = None, c: Array | None = None, *, groups: int
) -> Gathered:
    need(
        groups > 0 and a.size and a.shape[1] % groups == 0, "the groups do not divide the channels"
    )
    gathers.check_size(a.size * a[0].size // groups, 2**24)
    members = np.repeat(a.reshape(len(a), groups, -1), a.shape[1] // groups, 1)
    piece = gathers.spread(a.shape, members, 1, a.ndim - 2)
    affine = [np.broadcast_to(x, a.shape) for x in by_channel(a, b, c) if x is not None]
    return Gathered(a.shape, [a, piece, *affine])


def standardised(x: Number, group: Array, weight: Any = 1, bias: Any = 0, *, eps: float) -> Any:
    centre = terms.running_total(group) / len(group)
    spread = sqrt(terms.running_total(squared(group - centre)) / len(group) + eps)
    return (x - centre) / spread * weight + bias


def rms_norm(x: Number, group: Array, weight: Any = 1, *, eps: float) -> Any:
    return x / sqrt(mean(squared(group)) + eps) * weight


def near_channels(a: Array, *, size: int) -> Gathered:
    need(a.ndim > 2 and a.size, "it has no spatial axis")
    widths = [(0, 0), (size // 2, (size - 1) // 2)] + [(0, 0)] * (a.ndim - 2)
    framed = np.pad(a, widths, constant_values=gathers.NOTHING)
    return Gathered(a.shape, [a, sliding_window_view(framed, size, 1)])


def local_response(x: Number, near: Array, *, alpha: float = 1e-4, beta: float = 0.75) -> Any:
    return x / terms.exp(terms.log(1 + mean(squared(near)) * alpha) * beta)


def length(vector: Array, p: Any = 2) -> Any:
    return distance(vector, np.zeros(len(vector), object), p=p)


def normalize(x: Number, fibre: Array, *, p: Any = 2) -> Any:
    return x / terms.maximum(length(fibre, p), 1e-12)


def cosine_similarity(x: Array, y: Array) -> Any:
    left, right = (each / terms.maximum(length(each), 1e-8) for each in (x, y))
    return terms.dot(left, right)


def with_last_axes(most_affine: int) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        shape = d.shape(WITH_AXES, MAX_LONG, least=1)
        count = d.integer(1, min(len(shape), 2))
        affine = [d.array(shape[-count:]) for _ in range(d.integer(0, most_affine))]
        return [d.array(shape), *affine], {"count": count}

    return drawing(draw)


def with_channels(*, in_groups: bool = False) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        batch, channels, *space = d.shape([3, 3, 4, 5], least=1)
        groups = d.pick(1, 2, 3) if in_groups else 1
        affine = [d.array((channels * groups,)) for _ in range(d.integer(0, 2))]
        image = d.array((batch, channels * groups, *space))
        return [image, *affine], {"groups": groups} if in_groups else {}

    return drawing(draw)


def pairs_along(a: Array, b: Array, *, axis: int) -> Gathered:
    need(a.shape == b.shape, "the shapes differ")
    return gathers.reductions(a, b, axis=axis)


OPS = [
    layer(
        "layer_norm",
        standardised,
        f"F.layer_norm(a, shapes[0][-count:], {AFFINE})",
        'jax.nn.standardize(a, tuple(range(-count, 0)), epsilon=eps, algorithm="stable")',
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
        arguments=with_channels(),
        gather=over_batch,
        choices=EPS,
    ),
    layer(
        "instance_norm",
        standardised,
        f"F.instance_norm(a, {AFFINE})",
        arguments=with_channels(),
        gather=over_space,
        choices=EPS,
    ),
    layer(
        "group_norm",
        standardised,
        f"F.group_norm(a, groups, {AFFINE})",
        arguments=with_channels(in_groups=True),
        gather=over_groups,
        choices=EPS,
    ),
    layer(
        "local_response_norm",
        local_response,
        "F.local_response_norm(a, size, alpha=alpha, beta=beta)",
        arguments=arrays(ranks=[3, 4, 5], least=1),
        gather=near_channels,
        choices={"size": (2, 1, 3, 5), "alpha": (0.5,), "beta": (0.5, 2.0)},
    ),
    layer(
        "pairwise_distance",
        lambda x, y, *, p=2: distance(x + 1e-6, y, p=p),
        "F.pairwise_distance(a, b, p=p)",
        arguments=arrays(2, [2, 1], least=1),
        gather=lambda a, b: pairs_along(a, b, axis=-1),
        choices={"p": (1, 3, "inf")},
    ),
    layer(
        "normalize",
        normalize,
        "F.normalize(a, p=p, dim=axis)",
        arguments=arrays(ranks=WITH_AXES, axis=Drawing.axis),
        gather=gathers.with_fibre,
        choices={"p": (1, 3, "inf")},
    ),
    layer(
        "cosine_similarity",
        cosine_similarity,
        "F.cosine_similarity(a, b, dim=axis)",
        arguments=arrays(2, WITH_AXES, axis=Drawing.axis),
        gather=pairs_along,
    ),
]
