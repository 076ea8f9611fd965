"""Convolutions and their transposes."""

from collections.abc import Sequence
from math import gcd, prod
from typing import Any

import numpy as np

from difffuzz.catalogue.networks.declare import each_one_in_three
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
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import INEXACT, Array, Shape
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.gathers import Gathered, check_size, need
from difffuzz.ops.op import Op

GEOMETRY = "stride=stride, padding=padding, dilation=dilation"


def with_kernels(count: int, *, is_transposed: bool) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        groups = d.pick(1, 1, 2, 3)
        wide = () if d.scope.is_small else (3, 8, 17)  # the widths of vector kernels
        inputs, outputs = d.pick(1, 2, *wide), d.pick(2, 1, *wide[:2])
        if d.scope.shape and len(d.scope.shape) == count + 2 and d.scope.shape[1]:  # a step's
            groups = gcd(groups, d.scope.shape[1])
            inputs = d.scope.shape[1] // groups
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


def in_general(count: int, *, is_transposed: bool) -> str:
    zeros, lax = f"(0,) * {count}", in_lax(count)
    more = f"output_padding or {zeros}" if is_transposed else zeros
    options = f"{lax['stride']}, padding or {zeros}, {lax['dilation']}, {is_transposed}, {more}"
    return f"torch.convolution(a, b, c, {options}, groups)"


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
        in_general(count, is_transposed=False),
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
        in_general(count, is_transposed=True),
        arguments=with_kernels(count, is_transposed=True),
        gather=gather,
        dtypes=INEXACT,
    )


@drawing
def with_named_padding(d: Drawing) -> Drawn:
    count, groups, inputs, outputs = d.pick(2, 1, 3), *d.integers(3, 1, 2)
    kernel, padding = d.integers(count, 1, 4 - count // 3), d.pick("same", "valid", "same", 1)
    options: dict[str, Any] = {
        "padding": padding,
        **each_one_in_three(d, groups=groups, dilation=2),
    }
    options |= {} if padding == "same" else d.some(stride=d.integer(2, 3))
    groups, dilation = options.get("groups", 1), options.get("dilation", 1)
    least = () if padding == "same" else tuple(dilation * (side - 1) + 1 for side in kernel)
    image = draw_image(d, count, groups * inputs, least)[d.pick(0, 0, 1) :]
    bias = [d.array((groups * outputs,))] if d.flip() else []
    return [d.array(image), d.array((groups * outputs, inputs, *kernel)), *bias], options


def uniformly(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    padding: Any,
    stride: int = 1,
    dilation: int = 1,
    groups: int = 1,
) -> Gathered:
    """With one stride, padding and dilation for all axes, and perhaps no batch."""
    need(2 < b.ndim < 6 and (stride == 1 or padding != "same"), "torch has no such convolution")
    per_axis(2, (stride, dilation), 1)
    images = a if a.ndim == b.ndim else a[None]

    def along(side: int, kernel: int) -> Array:
        if padding != "same":
            return sliding(side, kernel, stride, 0 if padding == "valid" else padding, dilation)
        reach = dilation * (kernel - 1)  # if it is odd, the far end gets more
        return sliding(side + reach, kernel, 1, 0, dilation) - reach // 2

    places = [along(*each) for each in zip(images.shape[2:], b.shape[2:], strict=True)]
    gathered = with_weights(images, b, c, places, groups)
    return gathered if images is a else without_batch(gathered)


def of_kernel_rank(count: int) -> list[Api]:
    return spelled(
        f"F.conv{count}d(a, b, bias=c, {GEOMETRY}, groups=groups)",
        takes=lambda case: len(case.operands[1].shape) == count + 2,
    )


@drawing
def with_time_first(d: Drawing) -> Drawn:
    kernel, inputs, outputs = d.integer(1, 4), d.side(), d.side()
    batch, _, time = draw_image(d, 1, inputs, (kernel,))
    shapes = (time, batch, inputs), (kernel, inputs, outputs), (outputs,)
    return [d.array(shape) for shape in shapes], d.some(pad=d.integer(1, 3))


def time_first(a: Array, b: Array, c: Array, *, pad: int = 0) -> Gathered:
    places = [sliding(len(a), len(b), 1, per_axis(1, (pad,), 0)[0], 1)]
    gathered = with_weights(a.transpose(1, 2, 0), b.transpose(2, 1, 0), c, places, 1)
    pieces = [np.moveaxis(piece, 2, 0) for piece in gathered.pieces]
    return Gathered(pieces[-1].shape, pieces)


OPS = [
    *map(convolution, (1, 2, 3)),
    *map(transposed_convolution, (1, 2, 3)),
    layer(
        "uniform_conv",
        affine,
        *map(of_kernel_rank, (1, 2, 3)),
        arguments=with_named_padding,
        gather=uniformly,
        dtypes=INEXACT,
        choices={"padding": ("same", "valid", 0, 1, 2)},
    ),
    layer(
        "conv_tbc",
        affine,
        "torch.conv_tbc(a, b, c, pad=pad)",
        "F.conv_tbc(a, b, c, pad=pad)",
        arguments=with_time_first,
        gather=time_first,
    ),
]
