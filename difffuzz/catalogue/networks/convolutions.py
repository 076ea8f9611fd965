"""Convolutions, their transposes, and the patches that they read."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.networks.windows import (
    draw_geometry,
    draw_image,
    in_lax,
    layer,
    per_axis,
    sliding,
    windows,
)
from difffuzz.exact.terms import running_total
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import INEXACT, Array, Shape, cast
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, check_size, need
from difffuzz.ops.op import Accuracy, Op, unchanged

GEOMETRY = "stride=stride, padding=padding, dilation=dilation"


def with_kernels(count: int, *, is_transposed: bool) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        groups = d.pick(1, 1, 2, 3)
        wide = () if d.scope.is_small else (3, 8, 17)  # the widths of vector kernels
        inputs, outputs = d.pick(1, 2, *wide), d.pick(2, 1, *wide[:2])
        kernel, options = d.integers(count, 1, 3), draw_geometry(d, count)
        least = () if is_transposed else tuple(2 * side - 1 for side in kernel)
        channels = (groups * inputs, outputs) if is_transposed else (groups * outputs, inputs)
        operands = [
            d.array(draw_image(d, count, groups * inputs, least)),
            d.array(channels + kernel),
        ]
        if is_transposed and "stride" in options:
            strides: Any = options["stride"]
            options |= d.some(output_padding=tuple(d.integer(0, x - 1) for x in strides))
        bias = [d.array((groups * outputs,))] if d.pick(False, False, True) else []
        return operands + bias, options | ({"groups": groups} if groups > 1 else {})

    return drawing(draw)


def with_weights(
    a: Array, weights: Array, bias: Array | None, places: Sequence[Array], groups: int
) -> Gathered:
    """`weights` is (outputs, inputs of a group, *kernel)."""
    batch, channels, *spatial, kernel = (patches := windows(a, places)).shape
    outputs, inputs = weights.shape[:2]
    need(
        groups > 0 and channels == groups * inputs and outputs % groups == 0, "the channels differ"
    )
    need(a.size and weights.size and (bias is None or bias.shape == (outputs,)), "a side is off")
    shape, terms = (batch, outputs, *spatial), inputs * kernel
    check_size(prod(shape) * terms)
    by_group = np.moveaxis(patches.reshape(batch, groups, inputs, *spatial, kernel), 2, -2)
    read = np.repeat(by_group.reshape(batch, groups, *spatial, terms), outputs // groups, 1)
    ones = (1,) * len(spatial)
    pieces = [read, np.broadcast_to(weights.reshape(outputs, *ones, terms), read.shape)]
    added = [] if bias is None else [np.broadcast_to(bias.reshape(outputs, *ones), shape)]
    return Gathered(shape, pieces + added)


def geometry(
    count: int, stride: Shape | None, padding: Shape | None, dilation: Shape | None
) -> list[Shape]:
    return [per_axis(count, stride, 1), per_axis(count, padding, 0), per_axis(count, dilation, 1)]


def affine(row: Array, weights: Array, bias: Any = None) -> Any:
    """A kernel may start its sum from the bias."""
    return running_total(np.append(row * weights, [] if bias is None else [bias]))


def convolution(count: int) -> Op:
    def gather(
        a: Array,
        b: Array,
        c: Array | None = None,
        *,
        stride: Shape | None = None,
        padding: Shape | None = None,
        dilation: Shape | None = None,
        groups: int = 1,
    ) -> Gathered:
        axes = zip(
            a.shape[2:], b.shape[2:], *geometry(count, stride, padding, dilation), strict=True
        )
        return with_weights(a, b, c, [sliding(*each) for each in axes], groups)

    lax = "{stride}, {padding}, rhs_dilation={dilation}".format(**in_lax(count))
    return layer(
        f"conv{count}d",
        affine,
        f"F.conv{count}d(a, b, bias=c, {GEOMETRY}, groups=groups)",
        f"jax.lax.conv_general_dilated(a, b, {lax}, feature_group_count=groups)",
        arguments=with_kernels(count, is_transposed=False),
        gather=gather,
        dtypes=INEXACT,
    )


def spreading(side: int, kernel: int, stride: int, padding: int, dilation: int, more: int) -> Array:
    """For each output along one axis, the input that each weight carries to it, if any."""
    length = (side - 1) * stride - 2 * padding + dilation * (kernel - 1) + more + 1
    need(length > 0 and more < stride, "the padding is too large")
    offsets = np.arange(length)[:, None] + padding - np.arange(kernel) * dilation
    return np.where(offsets % stride == 0, offsets // stride, -1)


def transposed_convolution(count: int) -> Op:
    def gather(
        a: Array,
        b: Array,
        c: Array | None = None,
        *,
        stride: Shape | None = None,
        padding: Shape | None = None,
        dilation: Shape | None = None,
        output_padding: Shape | None = None,
        groups: int = 1,
    ) -> Gathered:
        options = [*geometry(count, stride, padding, dilation), per_axis(count, output_padding, 0)]
        places = [spreading(*each) for each in zip(a.shape[2:], b.shape[2:], *options, strict=True)]
        inputs, outputs, *kernel = b.shape
        by_group = b.reshape(groups, inputs // groups, outputs, *kernel).swapaxes(1, 2)
        return with_weights(a, by_group.reshape(groups * outputs, -1, *kernel), c, places, groups)

    lax, zeros, axes = in_lax(count), f"(0,) * {count}", "DHW"[-count:]
    each = f"zip(shapes[1][2:], {lax['dilation']}, padding or {zeros}, output_padding or {zeros})"
    widths = f"[(j * (k - 1) - p, j * (k - 1) - p + more) for k, j, p, more in {each}]"
    return layer(
        f"conv_transpose{count}d",
        affine,
        f"F.conv_transpose{count}d(a, b, bias=c, {GEOMETRY}, "
        "output_padding=output_padding, groups=groups)",
        f"jax.lax.conv_transpose(a, b, {lax['stride']}, {widths}, {lax['dilation']}, "
        f'("NC{axes}", "OI{axes}", "NC{axes}"), transpose_kernel=True)',
        arguments=with_kernels(count, is_transposed=True),
        gather=gather,
        dtypes=INEXACT,
    )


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


_PATCHES = "kernel, {stride}, {padding}, rhs_dilation={dilation}".format(**in_lax(2))

OPS = [
    *map(convolution, (1, 2, 3)),
    *map(transposed_convolution, (1, 2, 3)),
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
]
