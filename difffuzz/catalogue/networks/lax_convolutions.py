"""XLA's convolutions, in any layout of their axes.

A layout has a word for the input, the kernel and the result. The spatial axes of all three go in
the kernel's order. Gathers work on (N, C, *spatial) and (O, I, *spatial), and move axes at the end.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from difffuzz.catalogue.elementwise.declare import is_complex
from difffuzz.catalogue.lax_arguments import PRECISION, PREFERRED, WIDE_REALS, widens
from difffuzz.catalogue.networks.lax_windows import (
    PADDING,
    PADDINGS,
    draw_sliding,
    places_read,
    reach,
)
from difffuzz.catalogue.networks.windows import layer, per_axis, windows
from difffuzz.exact.terms import dot
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import NUMBERS, Array, Shape, cast
from difffuzz.ops.api import spelled, when
from difffuzz.ops.forwarding import forwarding
from difffuzz.ops.gathers import Gathered, check_size, need
from difffuzz.ops.op import Accuracy, unchanged

LAYOUTS = (
    *("default", "NHC HIO NHC", "NCH OIH NHC", "HNC IOH CHN", "CHN OHI HCN"),
    *("NHWC HWIO NHWC", "NCHW OIHW NCHW", "NCHW HWOI NHWC", "NHWC OIWH NCHW", "WCNH IHOW CWHN"),
    *("NHWDC HWDIO NHWDC", "DNWCH OWIDH HCDNW"),
)
# A complex convolution adds its operands' parts before it multiplies, so no wider sum can help it.
CHOICES = {**PRECISION, "dtype": WIDE_REALS, "padding": PADDINGS, "layout": LAYOUTS}


class Layout(NamedTuple):
    """For each array, where its axes lie, in the order that gathers work in."""

    input: Shape
    kernel: Shape
    result: Shape

    @classmethod
    def of(cls, layout: str, rank: int, *, channels_last: bool = False) -> "Layout":
        need(3 <= rank <= 5, "it takes one to three spatial axes")
        if layout == "default":
            axes = "HWD"[: rank - 2]
            layout = ("N{0}C {0}IO N{0}C" if channels_last else "NC{0} OI{0} NC{0}").format(axes)
        words = layout.split()
        spatial = words[1].replace("O", "").replace("I", "")
        pairs = zip(words, ("NC", "OI", "NC"), strict=True)
        return cls(*(tuple(map(word.index, first + spatial)) for word, first in pairs))

    def laid_out(self, *pieces: Array) -> Gathered:
        moved = [np.moveaxis(x, range(len(self.result)), self.result) for x in pieces]
        return Gathered(moved[0].shape[: len(self.result)], moved)


def draw_layout(d: Drawing, count: int) -> str:
    fitting = [x for x in LAYOUTS if len(x.split()[0]) == count + 2 and x != "default"]
    return "default" if d.sometimes() else d.pick(*fitting)


def draw_array(d: Drawing, sides: Shape, axes: Shape) -> Dense:
    return d.array(tuple(sides[axes.index(axis)] for axis in range(len(axes))))


def draw_count(d: Drawing) -> int:
    return d.pick(2, 1, 2, 1, 3)


def patches(a: Array, places: Sequence[Array], groups: int = 1) -> Array:
    """(batch, groups, *windows, terms), where a group's channels vary slowest among the terms."""
    batch, channels, *spatial, kernel = (cut := windows(a, places)).shape
    need(a.size and groups > 0, "there is nothing to read")
    by_group = cut.reshape(batch, groups, channels // groups, *spatial, kernel)
    return np.moveaxis(by_group, 2, -2).reshape(batch, groups, *spatial, -1)


def with_weights(read: Array, weights: Array, layout: Layout) -> Gathered:
    """`weights` is (outputs, *windows or ones, terms). Each group has its share of the outputs."""
    share, rest = divmod(len(weights), read.shape[1])
    need(share and not rest and read.shape[-1] == weights.shape[-1], "the channels differ")
    check_size(read.size * share)
    return layout.laid_out(*np.broadcast_arrays(np.repeat(read, share, 1), weights))


def shared(kernel: Array) -> Array:
    return kernel.reshape(len(kernel), *[1] * (kernel.ndim - 2), -1)


@drawing
def with_kernel(d: Drawing) -> Drawn:
    """Now and then with only those options that the simpler functions have."""
    count, form = draw_count(d), d.pick("general", "general", "dilated", "plain")
    sides, kernel, options = draw_sliding(d, count, dilates=form != "plain")
    options["layout"] = draw_layout(d, count) if form == "general" else "default"
    if form == "general":
        options |= d.pick({}, {"groups": d.pick(2, 3)}, {"batch_groups": d.pick(2, 3)})
    groups, batch_groups = options.get("groups", 1), options.get("batch_groups", 1)
    batch, inputs, outputs = d.integer(1, 2), d.pick(2, 1, 3), d.pick(2, 1, 3)
    layout = Layout.of(options["layout"], count + 2)
    return [
        draw_array(d, (batch * batch_groups, inputs * groups, *sides), layout.input),
        draw_array(d, (outputs * groups * batch_groups, inputs, *kernel), layout.kernel),
    ], options


@forwarding(places_read)
def convolution(
    a: Array, b: Array, *, layout: str, groups: int = 1, batch_groups: int = 1, **sliding: Any
) -> Gathered:
    axes = Layout.of(layout, a.ndim)
    image, kernel = a.transpose(axes.input), b.transpose(axes.kernel)
    need(min(groups, batch_groups) == 1, "only one of the two can be grouped")
    # A group of the batch meets its own share of the outputs, as a group of channels does.
    image = np.concatenate(np.split(image, batch_groups), axis=1)
    places = places_read(image.shape[2:], kernel.shape[2:], **sliding)
    return with_weights(patches(image, places, groups * batch_groups), shared(kernel), axes)


@drawing
def with_unshared_kernels(d: Drawing) -> Drawn:
    count = draw_count(d)
    sides, kernel, options = draw_sliding(d, count)
    try:
        spatial = tuple(map(len, places_read(sides, kernel, **options)))
    except ValueError:
        spatial = sides  # no such case is valid
    layout = Layout.of(name := draw_layout(d, count), count + 2)
    inputs = d.pick(2, 1) if count < 3 else 1
    return [
        draw_array(d, (d.integer(1, 2), inputs, *sides), layout.input),
        draw_array(d, (d.pick(2, 1, 3), inputs * prod(kernel), *spatial), layout.kernel),
    ], {"kernel": kernel, "layout": name, **options}


@forwarding(places_read)
def local(a: Array, b: Array, *, kernel: Shape, layout: str, **sliding: Any) -> Gathered:
    axes = Layout.of(layout, a.ndim)
    image, weights = a.transpose(axes.input), np.moveaxis(b.transpose(axes.kernel), 1, -1)
    read = patches(image, places_read(image.shape[2:], kernel, **sliding))
    need(read.shape[2:] == weights.shape[1:], "it takes a kernel for each window")
    return with_weights(read, weights, axes)


@drawing
def with_patches(d: Drawing) -> Drawn:
    count = draw_count(d)
    sides, kernel, options = draw_sliding(d, count)
    layout = Layout.of(name := draw_layout(d, count), count + 2)
    image = draw_array(d, (d.integer(1, 2), d.pick(2, 1, 3), *sides), layout.input)
    return [image], {"kernel": kernel, "layout": name, **options}


@forwarding(places_read)
def as_channels(a: Array, *, kernel: Shape, layout: str, **sliding: Any) -> Gathered:
    axes = Layout.of(layout, a.ndim)
    image = a.transpose(axes.input)
    read = patches(image, places_read(image.shape[2:], kernel, **sliding))
    return axes.laid_out(np.moveaxis(read[:, 0], -1, 1))


def is_finite(case: Case) -> bool:
    """JAX makes its patches by a convolution, in which an infinity meets zeros."""
    values = cast(case.operands[0].values, "complex128")
    with np.errstate(all="ignore"):  # the sum of a complex number's parts may be one too
        return bool(np.isfinite(cast(values.real + values.imag, case.dtype)).all())


@drawing
def with_transposed_kernel(d: Drawing) -> Drawn:
    count, padding = draw_count(d), d.pick("SAME", "VALID", "widths")
    options: dict[str, Any] = {"padding": padding, "stride": d.integers(count, 1, 3)}
    options |= d.some(dilation=d.integers(count, 1, 2), flipped=True, consistent=True)
    options |= {"widths": d.integers(2 * count, 0, 2)} if padding == "widths" else {}
    layout = Layout.of(name := draw_layout(d, count), count + 2, channels_last=True)
    inputs, outputs = d.pick(2, 1, 3), d.pick(2, 1, 3)
    channels = (inputs, outputs) if "flipped" in options else (outputs, inputs)
    return [
        draw_array(d, (d.integer(1, 2), inputs, *d.integers(count, 1, 5 - count)), layout.input),
        draw_array(d, channels + d.integers(count, 1, 5 - count), layout.kernel),
    ], {"layout": name, **options}


def undoing(padding: str, span: int, stride: int) -> tuple[int, int]:
    """The widths with which it is the gradient of a convolution that has this padding."""
    if padding == "VALID":
        return span - 1, max(span, stride) - 1
    low = span - 1 - max(span - stride, 0) // 2
    return low, span + stride - 2 - low


def transposed(
    a: Array,
    b: Array,
    *,
    layout: str,
    padding: str,
    stride: Shape,
    widths: Shape | None = None,
    dilation: Shape | None = None,
    flipped: bool = False,
    consistent: bool = False,
) -> Gathered:
    axes = Layout.of(layout, a.ndim, channels_last=True)
    image, kernel = a.transpose(axes.input), b.transpose(axes.kernel)
    if flipped:
        kernel = np.flip(kernel, tuple(range(2, kernel.ndim))).swapaxes(0, 1)
    sizes = kernel.shape[2:]
    spans = list(map(reach, sizes, per_axis(len(sizes), dilation, 1)))
    need((padding == "widths") == bool(widths), "widths go with no name of a padding")
    if not widths:
        widths = sum((undoing(padding, *each) for each in zip(spans, stride, strict=True)), ())
    elif consistent:
        widths = tuple(spans[i // 2] - 1 - width for i, width in enumerate(widths))
    places = places_read(
        image.shape[2:],
        sizes,
        padding="widths",
        widths=widths,
        base_dilation=stride,
        dilation=dilation,
    )
    return with_weights(patches(image, places), shared(kernel), axes)


_SLIDING = f"stride or (1,) * (rank - 2), {PADDING}"
_LAYOUT = 'dimension_numbers=None if layout == "default" else tuple(layout.split())'
_DILATED = f"lhs_dilation=base_dilation, rhs_dilation=dilation, {_LAYOUT}"
_IN_DEFAULT_LAYOUT: dict[str, Any] = {"implies": "layout", "takes": when(layout="default")}

OPS = [
    layer(
        "conv_general",
        dot,
        f"jax.lax.conv_general_dilated(a, b, {_SLIDING}, {_DILATED}, "
        f"feature_group_count=groups, batch_group_count=batch_groups, {PREFERRED})",
        spelled(
            f"jax.lax.conv_with_general_padding(a, b, {_SLIDING}, base_dilation, dilation, "
            f"{PREFERRED})",
            **_IN_DEFAULT_LAYOUT,
        ),
        spelled(f"jax.lax.conv(a, b, {_SLIDING}, {PREFERRED})", **_IN_DEFAULT_LAYOUT),
        arguments=with_kernel,
        gather=convolution,
        dtypes=NUMBERS,
        choices=CHOICES,
        requires=widens,
    ),
    layer(
        "conv_general_transpose",
        dot,
        f"jax.lax.conv_transpose(a, b, stride, {PADDING}, rhs_dilation=dilation, {_LAYOUT}, "
        f"transpose_kernel=flipped, use_consistent_padding=consistent, {PREFERRED})",
        arguments=with_transposed_kernel,
        gather=transposed,
        dtypes=NUMBERS,
        choices={**CHOICES, "padding": ("VALID", "SAME", "widths")},
        requires=widens,
    ),
    layer(
        "conv_local",
        dot,
        f"jax.lax.conv_general_dilated_local(a, b, {_SLIDING}, kernel, {_DILATED}, "
        "precision=precision)",
        arguments=with_unshared_kernels,
        gather=local,
        dtypes=NUMBERS,
        choices={**PRECISION, "padding": PADDINGS, "layout": LAYOUTS},
    ),
    layer(
        "conv_patches",
        unchanged,
        spelled(
            f"jax.lax.conv_general_dilated_patches(a, kernel, {_SLIDING}, {_DILATED}, "
            "precision=jax.lax.Precision.HIGHEST if precision else None, "
            "preferred_element_type=dtype)",
            takes=is_finite,
        ),
        arguments=with_patches,
        gather=as_channels,
        accuracy=lambda case: Accuracy.STEPS if is_complex(case) else Accuracy.EXACT,
        dtypes=NUMBERS,
        choices=CHOICES,
        requires=widens,
    ),
]
