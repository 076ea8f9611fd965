"""Sliding windows over the spatial axes of an array of (batch, channels, ...)."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import FLOATS, Array, Shape
from difffuzz.model.options import Option
from difffuzz.ops.gathers import NOTHING, Gathered, check_size, need
from difffuzz.ops.op import Accuracy, family

MAX_STEP = 8  # of a stride, a padding, a dilation or a kernel's side

layer = family("nn", accuracy=Accuracy.STEPS, dtypes=FLOATS, finite_only=True)


def per_axis(count: int, value: Shape | None, default: int) -> Shape:
    sides = (default,) * count if value is None else tuple(value)
    need(len(sides) == count, "an option does not have a number for each spatial axis")
    need(all(default <= side <= MAX_STEP for side in sides), "an option is out of range")
    return sides


def sliding(
    side: int, kernel: int, stride: int, padding: int, dilation: int, *, ceil: bool = False
) -> Array:
    """For each window along one axis, the places that it reads. They may lie in the padding."""
    room = side + 2 * padding - dilation * (kernel - 1) - 1
    need(room >= 0 and side and kernel, "the kernel does not fit")
    count = (-(-room // stride) if ceil else room // stride) + 1
    if ceil and (count - 1) * stride >= side + padding:
        count -= 1  # torch drops a window that would start in the padding
    return np.asarray(np.arange(count)[:, None] * stride - padding + np.arange(kernel) * dilation)


def windows(a: Array, places: Sequence[Array]) -> Array:
    """(batch, channels, *windows, kernel), from each spatial axis's (windows, kernel) of places."""
    count = len(places)
    need(a.ndim == count + 2, f"it takes {count} spatial axes")
    check_size(prod(a.shape[:2]) * prod(x.size for x in places))
    # One more place at the end of each axis stands for all that are out of range.
    framed = np.pad(a, [(0, 0)] * 2 + [(0, 1)] * count, constant_values=NOTHING)
    indices: list[Any] = [...]
    for axis, (each, side) in enumerate(zip(places, a.shape[2:], strict=True)):
        shape = [1] * (2 * count)
        shape[axis], shape[count + axis] = each.shape
        indices.append(np.where((each >= 0) & (each < side), each, side).reshape(shape))
    cut: Array = framed[tuple(indices)]
    return cut.reshape(*cut.shape[: count + 2], prod(x.shape[1] for x in places))


def without_batch(gathered: Gathered) -> Gathered:
    """Of an operand that was given a batch of one."""
    shape, pieces, given = gathered
    told = None if given is None else lambda at: given((0, *at))
    return Gathered(shape[1:], [piece[0] for piece in pieces], told)


def draw_image(d: Drawing, count: int, channels: int, least: Shape = ()) -> Shape:
    """A shape whose spatial sides are no less than these."""
    spare = d.shape([count], 129 // channels)
    most = 2 if d.scope.is_small and count > 1 else 129
    sides = (low + min(more, most) for low, more in zip(least or (1,) * count, spare, strict=True))
    return d.pick(1, 2, 1, 3), channels, *sides


def draw_geometry(d: Drawing, count: int) -> dict[str, Option]:
    return d.some(
        stride=d.integers(count, 1, 3),
        padding=d.integers(count, 0, 2),
        dilation=d.integers(count, 1, 2),
    )


def in_lax(count: int) -> dict[str, str]:
    """The options as `jax.lax` takes them, for templates."""
    return {
        "stride": f"(stride or (1,) * {count})",
        "padding": f"[(x, x) for x in padding or (0,) * {count}]",
        "dilation": f"(dilation or (1,) * {count})",
    }
