"""Pooling."""

from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.networks.declare import check, each_one_in_three
from difffuzz.catalogue.networks.windows import (
    draw_image,
    in_lax,
    layer,
    per_axis,
    sliding,
    windows,
    without_batch,
)
from difffuzz.catalogue.reductions.extremes import extreme
from difffuzz.exact import terms
from difffuzz.exact.number import Unspecified
from difffuzz.exact.terms import running_total, stored
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import HALVES, Array, Shape
from difffuzz.ops.api import spelled, when
from difffuzz.ops.gathers import Gather, Gathered, need
from difffuzz.ops.op import Accuracy, Formula, Op

MAX_RESIZED = 64
MAX_POOL = "a, kernel, stride, padding=padding, dilation=dilation, ceil_mode=ceil_mode"


def with_pools(count: int, *, dilates: bool) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        kernel = d.integers(count, 1, 3)
        options = d.some(padding=tuple(d.integer(0, side // 2) for side in kernel))
        options |= d.some(dilation=d.integers(count, 1, 2)) if dilates else {}
        options |= (
            each_one_in_three(d, divisor_override=d.pick(5, 1, -2))
            if count > 1 and not dilates
            else {}
        )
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


def max_windows(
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


def with_indices(name: str, arguments: str, item: str) -> list[str]:
    """torch's own namespace has it for one axis alone."""
    calls = [f"F.{name}_with_indices({arguments}, return_indices=True)"]
    if name.endswith("1d"):
        calls += [f"torch.{name}{'' if 'adaptive' in name else '_with_indices'}({arguments})"]
    return [f"{call}[{item}]" for call in calls]


def max_pool(count: int) -> Op:
    return layer(
        f"max_pool{count}d",
        largest,
        f"F.max_pool{count}d({MAX_POOL})",
        reduce_window(
            count, "-inf", "max", f"window_dilation=(1, 1) + {in_lax(count)['dilation']}"
        ),
        *with_indices(f"max_pool{count}d", MAX_POOL, "0"),
        arguments=with_pools(count, dilates=True),
        gather=max_windows,
        accuracy=Accuracy.EXACT,
        requires=of_rank(count),
        choices={"ceil_mode": (True,)},
        finite_only=False,
    )


def average(
    covered: int, window: Array, *, count_include_pad: bool = True, divisor_override: int = 0
) -> Any:
    count = covered if count_include_pad else len(stored(window))
    return running_total(window) / (divisor_override or count)


def average_windows(
    a: Array, *, kernel: Shape, stride: Shape, padding: Shape | None = None, ceil_mode: bool = False
) -> Gathered:
    places = pools(a, kernel, stride, padding, None, ceil_mode)
    ends = np.add(a.shape[2:], per_axis(a.ndim - 2, padding, 0))
    covered = [(x < end).sum(1).tolist() for x, end in zip(places, ends, strict=True)]
    piece = windows(a, places)
    return Gathered(
        piece.shape[:-1], [piece], lambda at: (prod(map(list.__getitem__, covered, at[2:])),)
    )


def avg_pool(count: int) -> Op:
    more = "padding=padding, ceil_mode=ceil_mode, count_include_pad=count_include_pad"
    more += ", divisor_override=divisor_override" * (count > 1)
    return layer(
        f"avg_pool{count}d",
        average,
        f"F.avg_pool{count}d(a, kernel, stride, {more})",
        f"{reduce_window(count, '0.0', 'add')} / prod(kernel)",
        arguments=with_pools(count, dilates=False),
        gather=average_windows,
        requires=of_rank(count),
        choices={"ceil_mode": (True,), "count_include_pad": (False,)},
        finite_only=False,
    )


def uniform_pool(kind: str, formula: Formula, windows_of: Gather, *more: str, **details: Any) -> Op:
    """As most models call it: one number for all axes, and perhaps no stride or no batch."""

    def draw(d: Drawing) -> Drawn:
        # On the CPU, torch averages no volume of a half type.
        counts = (2, 1, 2, 1, 2, 1, 3) if d.dtype in HALVES else (2, 1, 3)
        count, kernel = d.pick(*counts), d.pick(2, 3)
        options = d.some(stride=d.integer(1, 3), padding=1) | each_one_in_three(
            d, **dict.fromkeys(more, 2)
        )
        image = draw_image(d, count, d.pick(1, 2, 3), (kernel + len(more) * (kernel - 1),) * count)
        return [d.array(image[d.pick(0, 0, 1) :])], {"count": count, "kernel": kernel, **options}

    def gather(
        a: Array,
        *,
        count: int,
        kernel: int,
        stride: int | None = None,
        padding: int = 0,
        dilation: int = 1,
        ceil_mode: bool = False,
    ) -> Gathered:
        images = a[None] if a.ndim == count + 1 else a
        need(0 < count < 4 and images.ndim == count + 2 and a.size, "the rank is off")
        sides = {"kernel": kernel, "stride": kernel if stride is None else stride}
        sides |= {"padding": padding} | ({"dilation": dilation} if dilation != 1 else {})
        options = {name: (side,) * count for name, side in sides.items()}
        gathered = windows_of(images, ceil_mode=ceil_mode, **options)
        return gathered if images is a else without_batch(gathered)

    keywords = ", ".join(f"{name}={name}" for name in ("stride", "padding", "ceil_mode", *more))
    return layer(
        f"uniform_{kind}_pool",
        formula,
        *(
            spelled(
                f"F.{kind}_pool{x}d(a, kernel, {keywords})", implies="count", takes=when(count=x)
            )
            for x in (1, 2, 3)
        ),
        arguments=drawing(draw),
        gather=gather,
        choices={"ceil_mode": (True,)},
        finite_only=False,
        **details,
    )


def power_average(window: Array, *, p: Any) -> Any:
    """Its docs take the root of the sum of the powers, signs and all."""
    numbers = stored(window)
    if p == "inf":
        return terms.maximum(*abs(numbers))
    powers = running_total(np.prod([numbers] * p, axis=0)) / len(numbers) * len(numbers)
    check(p % 2 == 0 or p == 1 or powers.value >= 0, "a root of what may be negative")
    return powers if p == 1 else terms.root(powers, p)


def lp_pool(count: int) -> Op:
    def draw(d: Drawing) -> Drawn:
        kernel = d.integers(count, 1, 3)
        image = d.array(draw_image(d, count, d.pick(1, 2, 3), kernel))
        return [image], {"kernel": kernel, **d.some(stride=d.integers(count, 1, 3))}

    def gather(
        a: Array, *, kernel: Shape, stride: Shape | None = None, ceil_mode: bool = False
    ) -> Gathered:
        stride = kernel if stride is None else stride
        return max_windows(a, kernel=kernel, stride=stride, ceil_mode=ceil_mode)

    kernel = "kernel[0]" if count == 1 else "kernel"
    return layer(
        f"lp_pool{count}d",
        power_average,
        f"F.lp_pool{count}d(a, p, {kernel}, stride=stride, ceil_mode=ceil_mode)",
        arguments=drawing(draw),
        gather=gather,
        requires=of_rank(count),
        choices={"p": (2, 1, 3, 4, "inf"), "ceil_mode": (True,)},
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
    name = f"adaptive_{kind}_pool{count}d"
    averaging = [f"torch.{name}(a, size)"] if count == 1 else []
    return layer(
        name,
        largest if kind == "max" else lambda window: average(len(stored(window)), window),
        f"F.{name}(a, size)",
        *(with_indices(name, "a, size", "0") if kind == "max" else averaging),
        arguments=with_size(count),
        gather=adaptive_windows,
        accuracy=Accuracy.EXACT if kind == "max" else Accuracy.STEPS,
        requires=of_rank(count),
        finite_only=False,
    )


OPS = [
    *map(max_pool, (1, 2, 3)),
    *map(avg_pool, (1, 2, 3)),
    *(adaptive(kind, count) for kind in ("avg", "max") for count in (1, 2, 3)),
    uniform_pool("max", largest, max_windows, "dilation", accuracy=Accuracy.EXACT),
    uniform_pool("avg", average, average_windows),
    *map(lp_pool, (1, 2, 3)),
]
