"""Diagonals, triangles and padding: ops that fill in around an array's elements."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.indexing.declare import indexing, move, or_else
from difffuzz.catalogue.reductions.extremes import extreme
from difffuzz.exact.terms import running_total, stored
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MATRICES, Drawing, arrays, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FLOATS, NUMBERS, Array, Shape
from difffuzz.ops.api import spelled, when
from difffuzz.ops.gathers import NOTHING, Gathered, check_size, moving, need, padded
from difffuzz.ops.op import Accuracy, Op

OFFSETS = {"k": (1, -1, 2, -2, 7, -7)}
NUMPY_MODES: dict[str, Any] = {
    "constant": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
    "symmetric": "symmetric",
}


def about_diagonal(name: str, ranks: Shape) -> Op:
    def function(a: Array, *, k: int = 0) -> Array:
        need(a.ndim in ranks or a.ndim > max(ranks) > 2, "the libraries disagree on this rank")
        check_size(a.size**2 if name == "diagflat" or a.ndim == 1 else 0)
        return padded(partial(getattr(np, name), k=k), a)

    apis = (f"{module}.{name}(a, k)" for module in ("torch", "xp"))
    return move(name, arrays(ranks=ranks, most=65), function, *apis, choices=OFFSETS)


def diag_embed(a: Array, *, k: int = 0, axes: Shape = (-2, -1)) -> Array:
    places = np.arange(a.shape[-1])
    side = len(places) + abs(k)
    check_size(prod(a.shape[:-1]) * side**2)
    result = np.full((*a.shape[:-1], side, side), NOTHING)
    result[..., places + max(-k, 0), places + max(k, 0)] = a
    return np.moveaxis(result, (-2, -1), axes)


def diagonal(a: Array, *, axes: Shape, k: int = 0) -> Array:
    first, second = axes
    return np.diagonal(a, k, first, second)


@drawing
def with_widths(d: Drawing) -> Drawn:
    """torch pads in other ways than with a constant only all axes but the first one or two."""
    shape = d.shape([2, 3, 3, 4, 1], 129, least=1)
    axes = d.integer(max(len(shape) - 2, 1), max(len(shape) - 1, 1))
    if d.sometimes():
        widths = d.integers(2 * d.integer(1, len(shape)), d.pick(-1, -2, 0), 3)
        return [d.array(shape)], {"widths": widths, "mode": "constant"}
    return [d.array(shape)], {"widths": d.integers(2 * axes, 0, d.pick(1, 2, 4))}


def pad(a: Array, *, widths: Shape, mode: str = "constant", value: int = 0) -> Array:
    """`widths` is before and after, for each of the last axes. A negative one crops."""
    need(widths and max(widths) <= 8 and (mode == "constant" or not value), "no such padding")
    pairs = np.reshape(((0, 0) * a.ndim + widths)[-2 * a.ndim :], (-1, 2))
    need(len(widths) % 2 == 0 and len(widths) <= 2 * a.ndim, "the widths do not fit the axes")
    check_size(prod(np.add(a.shape, pairs.sum(1)).tolist()))
    cropped = np.maximum(-pairs, 0)
    need(mode == "constant" or not cropped.any(), "the docs do not say what is then repeated")
    need((cropped.sum(1) <= a.shape).all(), "more is cropped than there is")
    a = a[tuple(map(slice, cropped[:, 0], a.shape - cropped[:, 1]))]
    return padded(partial(np.pad, pad_width=pairs + cropped, mode=NUMPY_MODES[mode]), a)


@drawing
def with_two_widths(d: Drawing) -> Drawn:
    return [d.array(d.shape([1, 2, 3], 65, least=1))], {"widths": d.integers(2, 0, 4)}


def beside_lines(a: Array, *, widths: Shape, length: int | None = None) -> Gathered:
    """Along the last axis. An element of the padding reads the `length` nearest to it."""
    (before, after), side = widths, a.shape[-1]
    need(side and 0 <= min(widths) <= max(widths) <= 8, "no such padding")
    check_size(a.size * (side + before + after))
    places, own = np.arange(-before, side + after)[:, None], np.arange(side)
    reach = length or side
    reads = np.where(
        places < 0, own < reach, np.where(places < side, own == places, own >= side - reach)
    )
    lines = np.where(reads, a[..., None, :], NOTHING)
    return Gathered(lines.shape[:-1], [lines])


def statistic(line: Array, *, mode: str) -> Any:
    if len(numbers := stored(line)) == 1:
        return numbers[0]
    if mode == "mean":
        return running_total(numbers) / len(numbers)
    return extreme(max if mode == "maximum" else min, numbers)


def has_torch_mode(case: Case) -> bool:
    return case.options.get("mode") != "symmetric"


_TORCH_WIDTHS = "sum(pairs(widths)[::-1], ())"
_ALL_WIDTHS = "[(0, 0)] * (rank - len(widths) // 2) + pairs(widths)"

OPS = [
    about_diagonal("diag", (1, 2)),
    about_diagonal("diagflat", (1, 2)),
    about_diagonal("tril", MATRICES),
    about_diagonal("triu", MATRICES),
    move(
        "diag_embed",
        arrays(
            ranks=[1, 2, 3],
            most=33,
            axes=lambda d, shape: d.axes((*shape, 1), 2) if d.flip() else None,
        ),
        diag_embed,
        "torch.diag_embed(a, k, axes[0], axes[1])",
        choices=OFFSETS,
    ),
    move(
        "diagonal",
        arrays(ranks=MATRICES, axes=lambda d, shape: d.axes(shape, 2) if d.flip() else (-2, -1)),
        diagonal,
        "torch.diagonal(a, k, axes[0], axes[1])",
        "xp.diagonal(a, k, axes[0], axes[1])",
        spelled("xp.linalg.diagonal(a, offset=k)", implies="axes", takes=when(axes=(-2, -1))),
        "torch.diagonal_copy(a, k, axes[0], axes[1])",
        "torch.linalg.diagonal(a, offset=k, dim1=axes[0], dim2=axes[1])",
        choices=OFFSETS,
    ),
    indexing(
        "pad",
        or_else,
        spelled(f"F.pad(a, {_TORCH_WIDTHS}, mode=mode, value=value)", takes=has_torch_mode),
        f"xp.pad(a, {_ALL_WIDTHS}, {NUMPY_MODES}[mode], constant_values=value)",
        spelled(
            f"jax.lax.pad(a, ns.array(value, a.dtype), [x + (0,) for x in {_ALL_WIDTHS}])",
            implies="mode",
            takes=when(mode="constant"),
        ),
        spelled(
            f"torch.constant_pad_nd(a, {_TORCH_WIDTHS}, value=value)",
            implies="mode",
            takes=when(mode="constant"),
        ),
        arguments=with_widths,
        gather=moving(pad),
        dtypes=NUMBERS,
        choices={"mode": tuple(NUMPY_MODES), "value": (3,)},
        open_choices=("value",),
    ),
    indexing(
        "pad_with_statistic",
        statistic,
        f"xp.pad(a, {_ALL_WIDTHS}, mode, stat_length=length)",
        arguments=with_two_widths,
        gather=beside_lines,
        accuracy=lambda case: Accuracy.STEPS if case.options["mode"] == "mean" else Accuracy.EXACT,
        dtypes=FLOATS,
        choices={"mode": ("maximum", "minimum", "mean"), "length": (2, 1, 3)},
    ),
]
