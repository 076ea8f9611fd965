"""Cutting an image into patches and putting it together again; shuffling pixels and channels."""

from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.indexing.declare import move
from difffuzz.catalogue.networks.convolutions import GEOMETRY, geometry
from difffuzz.catalogue.networks.declare import collected
from difffuzz.catalogue.networks.windows import (
    draw_geometry,
    draw_image,
    in_lax,
    layer,
    per_axis,
    sliding,
    windows,
    without_batch,
)
from difffuzz.exact.terms import running_total
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape, cast
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, check_size, need
from difffuzz.ops.op import Accuracy, unchanged


@drawing
def with_patches(d: Drawing) -> Drawn:
    kernel = d.integers(2, 1, 3)
    image = draw_image(d, 2, d.pick(1, 2, 3), tuple(2 * side - 1 for side in kernel))
    return [d.array(image)], {"kernel": kernel, **draw_geometry(d, 2)}


def patches(
    a: Array,
    *,
    kernel: Shape,
    stride: Shape | None = None,
    padding: Shape | None = None,
    dilation: Shape | None = None,
) -> Gathered:
    axes = zip(
        a.shape[2:], per_axis(2, kernel, 1), *geometry(2, stride, padding, dilation), strict=True
    )
    cut = np.moveaxis(windows(a, [sliding(*each) for each in axes]), -1, 2)
    return gathers.broadcast(cut.reshape(len(a), prod(cut.shape[1:3]), prod(cut.shape[3:])))


def is_finite(case: Case) -> bool:
    """JAX makes its patches by a convolution, in which an infinity meets zeros."""
    return bool(np.isfinite(cast(case.operands[0].repeating_unit, "float64")).all())


@drawing
def with_columns(d: Drawing) -> Drawn:
    kernel = d.integers(2, 1, 3)
    image = draw_image(d, 2, d.pick(1, 2), tuple(2 * side - 1 for side in kernel))
    options: dict[str, Any] = {"kernel": kernel, **draw_geometry(d, 2)}
    columns = patches(np.zeros(image, int), **options).shape
    return [d.array(columns[d.pick(0, 0, 0, 1) :])], {"size": image[2:], **options}


def folded(
    a: Array,
    *,
    size: Shape,
    kernel: Shape,
    stride: Shape | None = None,
    padding: Shape | None = None,
    dilation: Shape | None = None,
) -> Gathered:
    """Each pixel reads the places to which `unfold` would have copied it."""
    columns = a[None] if a.ndim == 2 else a
    need(a.size and columns.ndim == 3 and len(size) == 2, "these are not columns of patches")
    shape = (len(columns), columns.shape[1] // prod(kernel), *size)
    check_size(prod(shape))
    image = np.arange(prod(shape)).reshape(shape)
    cut = patches(image, kernel=kernel, stride=stride, padding=padding, dilation=dilation)
    need(cut.shape == columns.shape, "the patches do not fit the size")
    piece = collected(columns, cut.pieces[0], image.size)
    gathered = Gathered(shape, [piece.reshape(*shape, piece.shape[1])])
    return gathered if columns is a else without_batch(gathered)


@drawing
def in_tiles(d: Drawing) -> Drawn:
    factor = d.pick(2, 3, 1)
    *leading, rows, columns = d.shape([4, 4, 3, 5], 129, least=1)
    return [d.array((*leading, rows * factor, columns * factor))], {"factor": factor}


def pixel_unshuffle(a: Array, *, factor: int) -> Array:
    need(factor > 0 and a.size, "there are no tiles")
    *batch, channels, rows, columns = a.shape
    tiles = a.reshape(*batch, channels, rows // factor, factor, columns // factor, factor)
    deep = np.moveaxis(tiles, (-3, -1), (-4, -3))
    return deep.reshape(*batch, channels * factor**2, *deep.shape[-2:])


@drawing
def in_groups(d: Drawing) -> Drawn:
    groups = d.pick(2, 3, 4, 1)
    batch, each, *space = d.shape([4, 4, 3, 5], 129, least=1)
    return [d.array((batch, groups * each, *space))], {"groups": groups}


def channel_shuffle(a: Array, *, groups: int) -> Array:
    need(groups > 0 and a.size and a.ndim > 2, "there are no groups")
    by_group = a.reshape(len(a), groups, a.shape[1] // groups, *a.shape[2:])
    return by_group.swapaxes(1, 2).reshape(a.shape)


_PATCHES = "kernel, {stride}, {padding}, rhs_dilation={dilation}".format(**in_lax(2))

OPS = [
    layer(
        "unfold",
        unchanged,
        f"F.unfold(a, kernel, {GEOMETRY})",
        spelled(
            f"jax.lax.conv_general_dilated_patches(a, {_PATCHES})"
            ".reshape(shapes[0][0], shapes[0][1] * prod(kernel), -1)",
            takes=is_finite,
        ),
        arguments=with_patches,
        gather=patches,
        accuracy=Accuracy.EXACT,
        finite_only=False,
    ),
    layer(
        "fold",
        running_total,
        f"F.fold(a, size, kernel, {GEOMETRY})",
        arguments=with_columns,
        gather=folded,
        finite_only=False,
    ),
    move(
        "pixel_unshuffle",
        in_tiles,
        pixel_unshuffle,
        "F.pixel_unshuffle(a, factor)",
        "torch.pixel_unshuffle(a, factor)",
    ),
    move(
        "channel_shuffle",
        in_groups,
        channel_shuffle,
        "F.channel_shuffle(a, groups)",
        "torch.channel_shuffle(a, groups)",
        "torch.native_channel_shuffle(a, groups)",
    ),
]
