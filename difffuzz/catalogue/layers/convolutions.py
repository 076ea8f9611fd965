"""The convolution layers, which pad in ways of their own and may work out their own shapes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from difffuzz.catalogue.layers.declare import (
    Weights,
    check_layer,
    draw_weights,
    module,
    ordinary,
    passing,
    perhaps_one_number,
    weights_of,
)
from difffuzz.catalogue.networks.convolutions import geometry
from difffuzz.catalogue.networks.windows import draw_geometry, per_axis
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import INEXACT, Array, Shape
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.gathers import need
from difffuzz.ops.op import Op

# By torch's name for a way to pad, NumPy's.
MODES: dict[str, Any] = {
    "zeros": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}


def widths(kernel: Shape, padding: Shape, dilation: Shape, word: str) -> list[tuple[int, int]]:
    """Before and after each axis. Where "same" needs an odd number, the spare one goes after."""
    if word != "same":
        return [(each, each) for each in padding]
    reaches = (step * (side - 1) for side, step in zip(kernel, dilation, strict=True))
    return [(reach // 2, reach - reach // 2) for reach in reaches]


def met_by(offset: Shape, counts: Shape, stride: Shape, dilation: Shape) -> tuple[Any, ...]:
    """The index of the places that one weight of the kernel meets."""
    axes = zip(offset, counts, stride, dilation, strict=True)
    return ..., *(slice(k * gap, k * gap + n * step, step) for k, n, step, gap in axes)


def windows_along(sides: Shape, kernel: Shape, stride: Shape, dilation: Shape) -> Shape:
    axes = zip(sides, kernel, stride, dilation, strict=True)
    return tuple((side - gap * (k - 1) - 1) // step + 1 for side, k, step, gap in axes)


def by_group(a: Array, count: int, groups: int) -> Array:
    """(batch, groups, channels of a group, *space), whether or not it has a batch."""
    return a.reshape(-1, groups, a.shape[-count - 1] // groups, *a.shape[-count:])


def biased(y: Array, a: Array, count: int, bias: Array) -> Array:
    y = y.reshape(*a.shape[: -count - 1], -1, *y.shape[-count:])
    return np.asarray(y + bias.reshape(-1, *(1,) * count))


def convolved(
    a: Array,
    b: Array,
    *,
    outputs: int,
    kernel: Shape,
    stride: Shape | None = None,
    padding: Shape | None = None,
    dilation: Shape | None = None,
    groups: int = 1,
    bias: bool = True,
    padding_word: str = "",
    padding_mode: str = "zeros",
) -> Array:
    count, weights = len(kernel), Weights(b, has_bias=bias)
    stride, padding, dilation = geometry(count, stride, padding, dilation)
    frame = [(0, 0)] * 3 + widths(kernel, padding, dilation, padding_word)
    x = np.pad(by_group(a, count, groups), frame, MODES[padding_mode])
    counts = windows_along(x.shape[3:], kernel, stride, dilation)
    matrices = weights.array("weight", groups, outputs // groups, x.shape[2], *kernel)
    terms = (
        np.einsum("goi,bgi...->bgo...", matrices[..., *at], x[met_by(at, counts, stride, dilation)])
        for at in np.ndindex(kernel)
    )
    return biased(np.asarray(sum(terms)), a, count, weights.bias("bias", outputs))


def spread_out(
    a: Array,
    b: Array,
    *,
    outputs: int,
    kernel: Shape,
    stride: Shape | None = None,
    padding: Shape | None = None,
    dilation: Shape | None = None,
    output_padding: Shape | None = None,
    groups: int = 1,
    bias: bool = True,
) -> Array:
    count, weights = len(kernel), Weights(b, has_bias=bias)
    stride, padding, dilation = geometry(count, stride, padding, dilation)
    x = by_group(a, count, groups)
    sides = spread_sides(a, kernel, stride, (0,) * count, dilation, output_padding)
    y = np.zeros((len(x), groups, outputs // groups, *sides), x.dtype)
    matrices = weights.array("weight", groups, x.shape[2], outputs // groups, *kernel)
    for at in np.ndindex(kernel):
        term = np.einsum("gio,bgi...->bgo...", matrices[..., *at], x)
        y[met_by(at, x.shape[3:], stride, dilation)] += term
    inner: list[Any] = [slice(cut, side - cut) for cut, side in zip(padding, sides, strict=True)]
    return biased(y[..., *inner], a, count, weights.bias("bias", outputs))


def spread_sides(
    a: Array, kernel: Shape, stride: Shape, padding: Shape, dilation: Shape, more: Shape | None
) -> Shape:
    more = per_axis(len(kernel), more, 0)
    need(all(x < step for x, step in zip(more, stride, strict=True)), "the padding is too large")
    axes = zip(a.shape[-len(kernel) :], kernel, stride, padding, dilation, more, strict=True)
    return tuple((n - 1) * step - 2 * p + gap * (k - 1) + x + 1 for n, k, step, p, gap, x in axes)


def with_sides(a: Array, b: Array, outputs: int, groups: int, sides: Shape) -> Shape:
    *batch, channels = a.shape[: -len(sides)]
    check_layer(a, b, outputs, groups, channels)
    need(len(batch) < 2 and min(sides) > 0, "the kernel does not fit")
    need(channels % groups == outputs % groups == 0, "the groups do not divide the channels")
    return (*batch, outputs, *sides)


def shape_of_convolved(
    count: int,
    a: Array,
    b: Array,
    *,
    outputs: int,
    kernel: Shape,
    stride: Shape | None = None,
    padding: Shape | None = None,
    dilation: Shape | None = None,
    groups: int = 1,
    padding_word: str = "",
    padding_mode: str = "zeros",
) -> Shape:
    need(not (padding_word and padding), "the padding is given twice")
    need(not (padding_word == "same" and stride), 'the padding "same" takes no stride')
    stride, padding, dilation = geometry(count, stride, padding, dilation)
    frame = np.array(widths(per_axis(count, kernel, 1), padding, dilation, padding_word))
    spare = np.array(a.shape[-count:]) - frame[:, 1]
    need(spare.min() >= {"reflect": 1, "circular": 0}.get(padding_mode, -np.inf), "it is too short")
    framed = tuple((a.shape[-count:] + frame.sum(1)).tolist())
    return with_sides(a, b, outputs, groups, windows_along(framed, kernel, stride, dilation))


def shape_of_spread(
    count: int,
    a: Array,
    b: Array,
    *,
    outputs: int,
    kernel: Shape,
    stride: Shape | None = None,
    padding: Shape | None = None,
    dilation: Shape | None = None,
    output_padding: Shape | None = None,
    groups: int = 1,
) -> Shape:
    stride, padding, dilation = geometry(count, stride, padding, dilation)
    sides = spread_sides(a, per_axis(count, kernel, 1), stride, padding, dilation, output_padding)
    return with_sides(a, b, outputs, groups, sides)


def draw_image(count: int, is_transposed: bool, d: Drawing) -> Drawn:
    groups, kernel = d.pick(1, 1, 2, 3), d.integers(count, 1, 4 if count == 1 else 3)
    inputs, outputs = d.pick(2, 1, *(() if d.scope.is_small else (8,))), d.pick(2, 3, 1)
    options: dict[str, Any] = {"outputs": groups * outputs, "kernel": kernel}
    options |= draw_geometry(d, count) | ({"groups": groups} if groups > 1 else {})
    if is_transposed:
        sides = d.integers(count, 2, 4)
        if "stride" in options:
            options |= d.some(output_padding=tuple(d.integer(0, x - 1) for x in options["stride"]))
    else:
        sides = tuple(2 * side - 1 + d.integer(0, 2) for side in kernel)
        options["padding_mode"] = d.pick(*MODES)
        options["padding_word"] = d.pick("", "", "", "same", "same", "valid")
        if options["padding_word"]:
            options.pop("padding", None)
            options.pop("stride", None)
        elif options["padding_mode"] != "zeros":
            options["padding"] = d.integers(count, 1, 2)
    image = ordinary(d, (*d.pick((2,), (1,), ()), groups * inputs, *sides))
    return [image, draw_weights(d, inputs * kernel[0])], options


def _spellings(name: str, count: int, keywords: str, size: str = "") -> Iterator[list[Api]]:
    options = passing("stride dilation groups bias")
    shared = f"outputs, {perhaps_one_number('kernel')}, {options}, {keywords}, dtype=a.dtype"
    call = f"torch.func.functional_call(layer, {weights_of('layer')}, (a, {size}))"
    yield spelled(f"layer = torch.nn.{name}(shapes[0][-{count + 1}], {shared})\n{call}")
    # Its first call makes its parameters.
    yield spelled(f"layer = torch.nn.Lazy{name}({shared})\n(layer(a), {call})[1]")


def convolution(count: int) -> Op:
    padding = "padding_word if padding_word else padding if padding else omitted"
    return module(
        f"conv{count}d_layer",
        convolved,
        partial(shape_of_convolved, count),
        *_spellings(f"Conv{count}d", count, f"padding={padding}, padding_mode=padding_mode"),
        arguments=drawing(partial(draw_image, count, False)),
        choices={
            "bias": (False,),
            "padding_word": ("", "same", "valid"),
            "padding_mode": (*MODES,),
        },
        dtypes=INEXACT,
    )


def transposed_convolution(count: int) -> Op:
    """With `by_size`, the layer is told the size of its output, and works out what to add."""
    ones, zeros = f"(1,) * {count}", f"(0,) * {count}"
    axes = (
        f"zip(shapes[0][-{count}:], kernel, stride or {ones}, padding or {zeros}, "
        f"dilation or {ones}, output_padding or {zeros})"
    )
    size = f"[(n - 1) * s - 2 * p + j * (k - 1) + more + 1 for n, k, s, p, j, more in {axes}]"
    more = "output_padding if output_padding and not by_size else omitted"
    return module(
        f"conv_transpose{count}d_layer",
        spread_out,
        partial(shape_of_spread, count),
        *_spellings(
            f"ConvTranspose{count}d",
            count,
            f'padding=padding, output_padding={more}, padding_mode="zeros"',
            f"{size} if by_size else omitted",
        ),
        arguments=drawing(partial(draw_image, count, True)),
        choices={"bias": (False,), "by_size": (True,)},
        dtypes=INEXACT,
    )


OPS = [*map(convolution, (1, 2, 3)), *map(transposed_convolution, (1, 2, 3))]
