"""XLA's sliding windows, with uneven or negative padding and gaps in the array, and their folds."""

from math import inf
from typing import Any

import numpy as np

from difffuzz.catalogue.networks.windows import MAX_STEP, layer, per_axis, windows
from difffuzz.catalogue.reductions.monoids import MONOIDS, OPAQUE
from difffuzz.exact.terms import stored
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import REALS, Array, Shape, integer_range, kind
from difffuzz.ops.forwarding import forwarding
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Op

PADDINGS = ("VALID", "SAME", "SAME_LOWER", "widths")
PADDING = 'pairs(widths) if padding == "widths" else padding'  # in a template
_STRIDES = 'stride if padding == "widths" else stride or (1,) * rank'  # a name needs them given


def reach(kernel: int, dilation: int) -> int:
    return (kernel - 1) * dilation + 1


def named_widths(padding: str, side: int, span: int, stride: int) -> tuple[int, int]:
    """SAME gives one window for each stride, and pads more at the end than at the start."""
    total = 0 if padding == "VALID" else max((side - 1) // stride * stride + span - side, 0)
    less, more = total // 2, total - total // 2
    return (more, less) if padding == "SAME_LOWER" else (less, more)


def places_read(
    sides: Shape,
    kernel: Shape,
    *,
    padding: str,
    widths: Shape | None = None,
    stride: Shape | None = None,
    base_dilation: Shape | None = None,
    dilation: Shape | None = None,
) -> list[Array]:
    """For each axis, the places that each window reads. A gap or the padding is out of range."""
    count = len(sides)
    need(len(widths or ()) == 2 * count * (padding == "widths"), "the widths do not fit the axes")
    need(all(abs(x) <= 2 * MAX_STEP for x in widths or ()), "a width is out of range")
    need(widths or not base_dilation, "no name of a padding is defined for an array with gaps")
    steps = (per_axis(count, x, 1) for x in (kernel, stride, base_dilation, dilation))
    places = []
    for axis, (side, size, step, gap, spacing) in enumerate(zip(sides, *steps, strict=True)):
        span = reach(size, spacing)
        low, high = widths[2 * axis :][:2] if widths else named_widths(padding, side, span, step)
        starts = np.arange(-low, reach(side, gap) + high - span + 1, step)
        need(side and len(starts), "the kernel does not fit")
        source, rest = np.divmod(starts[:, None] + np.arange(size) * spacing, gap)
        places.append(np.where(rest == 0, source, -1))
    return places


def draw_sliding(
    d: Drawing, count: int, *, dilates: bool = True
) -> tuple[Shape, Shape, dict[str, Any]]:
    """An array's sides, a kernel's, and the options of `places_read`."""
    padding, kernel = d.pick("widths", *PADDINGS), d.integers(count, 1, 4 if count == 1 else 3)
    options: dict[str, Any] = {"padding": padding, **d.some(stride=d.integers(count, 1, 3))}
    options |= d.some(dilation=d.integers(count, 1, 2)) if dilates else {}
    spans = map(reach, kernel, options.get("dilation", (1,) * count))
    spare = 2 if d.scope.is_small or count > 2 else 6 // count + 1
    sides = tuple(span + d.integer(0, spare) for span in spans)
    if padding == "widths":
        options["widths"] = tuple(d.pick(1, 0, 2, 3, -1) for _ in range(2 * count))
        options |= d.some(base_dilation=d.integers(count, 1, 3)) if dilates else {}
    return sides, kernel, options


@drawing
def with_window(d: Drawing) -> Drawn:
    sides, kernel, options = draw_sliding(d, d.pick(2, 1, 2, 3))
    return [d.array(sides)], {"kernel": kernel, **options}


@forwarding(places_read)
def each_window(a: Array, *, kernel: Shape, **sliding: Any) -> Gathered:
    need(a.ndim, "there is no axis")
    piece = windows(a[None, None], places_read(a.shape, kernel, **sliding))[0, 0]
    return Gathered(piece.shape[:-1], [piece])


def reduce_window(name: str) -> Op:
    monoid = MONOIDS[name]

    def formula(window: Array) -> Any:
        if len(numbers := stored(window)) or name in ("add", "mul"):
            return monoid.fold(numbers)
        dtype = window[0].dtype
        least, most = integer_range(dtype) if kind(dtype) == "integer" else (-inf, inf)
        return least if name == "max" else most

    return layer(
        f"reduce_window_{name}",
        formula,
        f"jax.lax.reduce_window(a, {monoid.arguments}, kernel, window_strides={_STRIDES}, "
        f"padding={PADDING}, base_dilation=base_dilation, window_dilation=dilation)",
        arguments=with_window,
        gather=each_window,
        accuracy=monoid.accuracy,
        dtypes=REALS,
        choices={"padding": PADDINGS, **OPAQUE},
        finite_only=False,
    )


OPS = [reduce_window(name) for name in ("add", "mul", "max", "min")]
