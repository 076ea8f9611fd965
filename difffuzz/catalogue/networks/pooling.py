"""Pooling and resizing."""

from fractions import Fraction
from math import floor, prod
from typing import Any

import numpy as np
from flint import arb

from difffuzz.catalogue.networks.windows import (
    draw_image,
    in_lax,
    layer,
    per_axis,
    sliding,
    windows,
)
from difffuzz.catalogue.reductions.extremes import extreme
from difffuzz.exact.number import Unspecified
from difffuzz.exact.terms import running_total, stored
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, need, spread
from difffuzz.ops.op import Accuracy, Op, Scale

MAX_RESIZED = 64


def with_pools(count: int, *, dilates: bool) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        kernel = d.integers(count, 1, 3)
        options = d.some(padding=tuple(d.integer(0, side // 2) for side in kernel))
        options |= d.some(dilation=d.integers(count, 1, 2)) if dilates else {}
        least = tuple(2 * side - 1 if dilates else side for side in kernel)
        image = draw_image(d, count, d.pick(1, 2, 3, 9), least)
        return [d.array(image)], {"kernel": kernel, "stride": d.integers(count, 1, 3), **options}

    return drawing(draw)


def pools(
    a: Array,
    kernel: Shape,
    stride: Shape,
    padding: Shape | None,
    dilation: Shape | None,
    ceil: bool,
) -> list[Array]:
    count = a.ndim - 2
    options = [per_axis(count, *x) for x in ((kernel, 1), (stride, 1), (padding, 0), (dilation, 1))]
    need(all(2 * x <= side for x, side in zip(options[2], kernel, strict=True)), "too much padding")
    return [sliding(*each, ceil=ceil) for each in zip(a.shape[2:], *options, strict=True)]


def largest(window: Array) -> Any:
    if not len(numbers := stored(window)):
        raise Unspecified("a window that holds only padding")
    return extreme(max, numbers)


def reduce_window(count: int, start: str, function: str, more: str = "") -> str:
    padding = f"[(0, 0)] * 2 + {in_lax(count)['padding']}"
    sizes = f"(1, 1) + kernel, (1, 1) + stride, {padding}"
    return f"jax.lax.reduce_window(a, {start}, jax.lax.{function}, {sizes}, {more})"


def of_rank(count: int) -> Any:
    return lambda case: len(case.operands[0].shape) == count + 2 and case.elements > 0


def max_pool(count: int) -> Op:
    def gather(
        a: Array,
        *,
        kernel: Shape,
        stride: Shape,
        padding: Shape | None = None,
        dilation: Shape | None = None,
        ceil_mode: bool = False,
    ) -> Gathered:
        piece = windows(a, pools(a, kernel, stride, padding, dilation, ceil_mode))
        return Gathered(piece.shape[:-1], [piece])

    return layer(
        f"max_pool{count}d",
        largest,
        f"F.max_pool{count}d(a, kernel, stride, "
        "padding=padding, dilation=dilation, ceil_mode=ceil_mode)",
        reduce_window(
            count, "-inf", "max", f"window_dilation=(1, 1) + {in_lax(count)['dilation']}"
        ),
        arguments=with_pools(count, dilates=True),
        gather=gather,
        accuracy=Accuracy.EXACT,
        requires=of_rank(count),
        choices={"ceil_mode": (True,)},
        finite_only=False,
    )


def average(covered: int, window: Array, *, count_include_pad: bool = True) -> Any:
    return running_total(window) / (covered if count_include_pad else len(stored(window)))


def avg_pool(count: int) -> Op:
    def gather(
        a: Array,
        *,
        kernel: Shape,
        stride: Shape,
        padding: Shape | None = None,
        ceil_mode: bool = False,
    ) -> Gathered:
        places = pools(a, kernel, stride, padding, None, ceil_mode)
        ends = np.add(a.shape[2:], per_axis(count, padding, 0))
        covered = [(x < end).sum(1).tolist() for x, end in zip(places, ends, strict=True)]
        piece = windows(a, places)
        return Gathered(
            piece.shape[:-1], [piece], lambda at: (prod(map(list.__getitem__, covered, at[2:])),)
        )

    more = "padding=padding, ceil_mode=ceil_mode, count_include_pad=count_include_pad"
    return layer(
        f"avg_pool{count}d",
        average,
        f"F.avg_pool{count}d(a, kernel, stride, {more})",
        f"{reduce_window(count, '0.0', 'add')} / prod(kernel)",
        arguments=with_pools(count, dilates=False),
        gather=gather,
        requires=of_rank(count),
        choices={"ceil_mode": (True,), "count_include_pad": (False,)},
        finite_only=False,
    )


def with_size(*counts: int) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        count = d.pick(*counts)
        most = 4 if d.scope.is_small else 24 // count
        return [d.array(draw_image(d, count, d.pick(1, 2, 4)))], {
            "size": d.integers(count, 1, most)
        }

    return drawing(draw)


def check_sizes(a: Array, size: Shape) -> None:
    need(a.size and 0 < len(size) == a.ndim - 2 <= 3, "it takes a size for each spatial axis")
    need(all(0 < side <= MAX_RESIZED for side in size), "a size is out of range")


def adaptive_windows(a: Array, *, size: Shape) -> Gathered:
    check_sizes(a, size)
    places = []
    for side, count in zip(a.shape[2:], size, strict=True):
        starts, ends = np.arange(count) * side // count, -(-np.arange(1, count + 1) * side // count)
        each = starts[:, None] + np.arange((ends - starts).max())
        places.append(np.where(each < ends[:, None], each, -1))
    piece = windows(a, places)
    return Gathered(piece.shape[:-1], [piece])


def adaptive(kind: str, count: int) -> Op:
    return layer(
        f"adaptive_{kind}_pool{count}d",
        largest if kind == "max" else lambda window: average(len(stored(window)), window),
        f"F.adaptive_{kind}_pool{count}d(a, size)",
        arguments=with_size(count),
        gather=adaptive_windows,
        accuracy=Accuracy.EXACT if kind == "max" else Accuracy.STEPS,
        requires=of_rank(count),
        finite_only=False,
    )


def planes(a: Array, *, size: Shape) -> Gathered:
    check_sizes(a, size)
    shape = (*a.shape[:2], *size)
    return Gathered(shape, [spread(shape, a, len(size), len(size))], lambda at: (at[2:], size))


def weights_along(at: int, old: int, new: int, mode: str) -> dict[int, Fraction]:
    ratio = Fraction(old, new)
    if mode.startswith("nearest"):
        source = (at + Fraction(mode == "nearest-exact", 2)) * ratio
        if source and source.denominator == 1 and ratio.denominator.bit_count() > 1:
            raise Unspecified("the rounding of the scale decides which neighbour is nearest")
        return {floor(source): Fraction(1)}
    centred = max((at + Fraction(1, 2)) * ratio - Fraction(1, 2), Fraction(0))
    source = Fraction(at * (old - 1), max(new - 1, 1)) if mode == "aligned" else centred
    low = floor(source)
    return {low: Fraction(1)} if low == old - 1 else {low: low + 1 - source, low + 1: source - low}


def interpolate(at: Shape, size: Shape, plane: Any, *, mode: str) -> Any:
    for place, new in zip(at, size, strict=True):
        weights = weights_along(place, len(plane), new, mode)
        plane = sum(plane[source] * weight for source, weight in weights.items())
    return plane


def of_plane(at: Shape, size: Shape, plane: Array) -> Scale:
    """A place is off by a few eps of the side, and a neighbour can be as large as any."""
    most = arb(max(abs(x.plain) for x in plane.flat))
    return Scale(most * sum(plane.shape), most)


_LINEAR = '("linear", "bilinear", "trilinear")[len(size) - 1]'

OPS = [
    *map(max_pool, (1, 2, 3)),
    *map(avg_pool, (1, 2, 3)),
    *(adaptive(kind, count) for kind in ("avg", "max") for count in (1, 2, 3)),
    layer(
        "interpolate",
        interpolate,
        'F.interpolate(a, size, mode=mode) if mode[:7] == "nearest" else '
        f'F.interpolate(a, size, mode={_LINEAR}, align_corners=mode == "aligned")',
        spelled(
            "jax.image.resize(a, shapes[0][:2] + size, mode[:7], antialias=False)",
            takes=lambda case: case.options["mode"] in ("linear", "nearest-exact"),
        ),
        arguments=with_size(1, 2, 2, 3),
        gather=planes,
        accuracy=Accuracy.NORMWISE,
        scale=of_plane,
        choices={"mode": ("linear", "aligned", "nearest", "nearest-exact")},
    ),
]
