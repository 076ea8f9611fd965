"""Where max pooling found each maximum, and putting numbers back there."""

from collections.abc import Callable
from functools import wraps
from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.networks.declare import collected, each_one_in_three
from difffuzz.catalogue.networks.pooling import (
    MAX_POOL,
    adaptive_windows,
    largest,
    max_windows,
    of_rank,
    with_indices,
    with_pools,
    with_size,
)
from difffuzz.catalogue.networks.windows import layer, per_axis
from difffuzz.exact.number import AnyOf
from difffuzz.exact.order import key
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Index
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops import gathers
from difffuzz.ops.gathers import Gathered, Indices, need
from difffuzz.ops.op import Accuracy, Op, ResultDtype, unchanged


def with_places(windows_of: Callable[..., Gathered]) -> Callable[..., Gathered]:
    """The formula also learns where in its plane each number of the window lies."""

    @wraps(windows_of)
    def gather(a: Array, **options: Any) -> Gathered:
        shape, (piece,), _ = windows_of(a, **options)
        return Gathered(shape, [piece], lambda at: ((piece[at] % prod(a.shape[2:])).tolist(),))

    return gather


def largest_or_its_place(places: list[int], window: Array, *, part: int) -> Any:
    """The docs do not say which of several equal numbers is taken."""
    best = largest(window)
    pairs = zip(places, window, strict=True)
    return AnyOf([at for at, x in pairs if x.stored and key(x) == key(best)]) if part else best


def indexed(
    name: str, call: str, count: int, arguments: Arguments, windows_of: Any, **choices: Any
) -> Op:
    return layer(
        f"{name}_with_indices",
        largest_or_its_place,
        f"F.{name}({call}, return_indices=True)[part]",
        *with_indices(name, call, "part"),
        arguments=arguments,
        gather=with_places(windows_of),
        accuracy=Accuracy.EXACT,
        result_dtype=ResultDtype.UNRULED,
        requires=of_rank(count),
        choices={"part": (1, 0), **choices},
        finite_only=False,
        differentiable=False,  # the op without indices has the same APIs, for that
    )


def unpooled_size(
    sides: Shape, kernel: Shape, stride: Shape | None, padding: Shape | None
) -> Shape:
    count = len(sides)
    options = ((kernel, 1), (kernel if stride is None else stride, 1), (padding, 0))
    axes = zip(sides, *(per_axis(count, *each) for each in options), strict=True)
    return tuple((side - 1) * step + width - 2 * pad for side, width, step, pad in axes)


def unpooled(
    a: Array,
    b: Indices,
    *,
    kernel: Shape,
    stride: Shape | None = None,
    padding: Shape | None = None,
    size: Shape | None = None,
) -> Gathered:
    need(a.shape == b.shape, "the shapes differ")
    size = unpooled_size(a.shape[2:], kernel, stride, padding) if size is None else size
    need(len(size) == a.ndim - 2 and min(size) > 0, "the size does not fit")
    need(b.size and b.min() >= 0 and b.max() < prod(size), "an index is out of range")
    planes = prod(a.shape[:2])
    places = b.reshape(planes, -1) + np.arange(planes)[:, None] * prod(size)
    piece = collected(a, places, planes * prod(size))
    need(piece.shape[1] == 1, "of several numbers with one index, any may be kept")
    return gathers.broadcast(piece.reshape(*a.shape[:2], *size))


def max_unpool(count: int) -> Op:
    def draw(d: Drawing) -> Drawn:
        shape, kernel = (*d.integers(2, 1, 3), *d.integers(count, 1, 3)), d.integers(count, 2, 3)
        options = each_one_in_three(
            d, stride=d.integers(count, 1, 3), padding=tuple(x - 2 for x in kernel)
        )
        size = unpooled_size(shape[2:], kernel, options.get("stride"), options.get("padding"))
        if d.pick(False, False, True):
            steps = options.get("stride", kernel)
            size = tuple(x + d.integer(0, step - 1) for x, step in zip(size, steps, strict=True))
            options["size"] = size
        rng, taken = d.rng(), prod(shape[2:])
        places = [rng.permutation(prod(size))[:taken] for _ in range(prod(shape[:2]))]
        return [d.array(shape), Index(np.reshape(places, shape))], {"kernel": kernel, **options}

    return layer(
        f"max_unpool{count}d",
        unchanged,
        f"F.max_unpool{count}d(a, b, kernel, stride=stride, padding=padding, output_size=size)",
        arguments=drawing(draw),
        gather=unpooled,
        accuracy=Accuracy.EXACT,
        requires=of_rank(count),
        finite_only=False,
    )


OPS = [
    op
    for n in (1, 2, 3)
    for op in (
        indexed(
            f"max_pool{n}d",
            MAX_POOL,
            n,
            with_pools(n, dilates=True),
            max_windows,
            ceil_mode=(True,),
        ),
        indexed(f"adaptive_max_pool{n}d", "a, size", n, with_size(n), adaptive_windows),
        max_unpool(n),
    )
]
