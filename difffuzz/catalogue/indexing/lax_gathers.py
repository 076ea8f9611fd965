"""XLA's gather and scatters, which read or write a window at each of many starts.

The two mirror each other, so their dimension numbers go by the same names here:

    window_dims    the axes of what is read or written that run along a window
    dropped_dims   the operand's axes along which a window is one thin, and has no axis
    index_map      the operand's axis for each number of a start
    operand_batch  the operand's axes that go in step with the axes `index_batch` of the starts
"""

from math import nan, prod
from typing import Any, Literal

import numpy as np

from difffuzz.catalogue.indexing.declare import indexing
from difffuzz.catalogue.lax_arguments import check_axes, draw_starts, shuffled
from difffuzz.catalogue.reductions.monoids import MONOIDS
from difffuzz.exact.number import Number, Unspecified
from difffuzz.exact.terms import stored
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import DTYPES, NUMBERS, REALS, Array, Shape, integer_range, kind
from difffuzz.ops import gathers
from difffuzz.ops.forwarding import forwarding
from difffuzz.ops.gathers import NOTHING, Gathered, Indices, check_size, need
from difffuzz.ops.op import Accuracy, Formula, Op

CHECKED = ("clip", "fill", "drop")
MODES = ("default", *CHECKED, "promise_in_bounds")


def windows(
    a: Array,
    b: Indices,
    *,
    sizes: Shape,
    window_dims: Shape,
    dropped_dims: Shape,
    index_map: Shape,
    mode: str,
    operand_batch: Shape = (),
    index_batch: Shape = (),
    is_sorted: bool = False,
    is_unique: bool = False,
) -> Gathered:
    """A window that is partly out of range, and is not clipped, holds NOTHING."""
    *points, _ = b.shape
    thin = dropped_dims + operand_batch
    kept = [axis for axis in range(a.ndim) if axis not in thin]
    for axes in (thin, index_map + operand_batch):
        check_axes(axes, a.ndim)
    check_axes(index_batch, len(points))
    check_axes(window_dims, len(points) + len(kept))
    need(all(map(is_ascending, (window_dims, dropped_dims, operand_batch))), "axes out of order")
    need(all(0 < x <= side for x, side in zip(sizes, a.shape, strict=True)), "a window is too big")
    need(b.dtype != bool and all(sizes[axis] == 1 for axis in thin), "a thin axis is not")
    check_size(prod(points) * prod(sizes))

    grid = np.indices((*points, *(sizes[axis] for axis in kept)))
    places = np.zeros((a.ndim, *grid.shape[1:]), np.int64)
    places[kept] = grid[len(points) :]
    for own, theirs in zip(operand_batch, index_batch, strict=True):
        need(a.shape[own] == points[theirs], "the batches differ")
        places[own] = grid[theirs]
    is_inside = np.ones(grid.shape[1:], bool)
    starts = np.moveaxis(b.astype(object), -1, 0).reshape(b.shape[-1], *points, *[1] * len(kept))
    for axis, start in zip(index_map, starts, strict=True):
        clipped = np.asarray(np.clip(np.array(start, object), 0, a.shape[axis] - sizes[axis]))
        places[axis] += clipped.astype(np.int64)
        is_inside &= clipped == start

    read = np.where(is_inside | (mode == "clip"), a[tuple(places)], NOTHING)
    need(mode in CHECKED or is_inside.all(), "a start is out of range")
    need(not is_sorted or are_sorted(b, index_map, operand_batch), "the starts are not sorted")
    need(not is_unique or are_distinct(read), "the windows overlap")
    return gathers.broadcast(np.moveaxis(read, range(len(points), read.ndim), window_dims))


def is_ascending(items: Any) -> bool:
    return list(items) == sorted(items)


def are_sorted(starts: Array, index_map: Shape, operand_batch: Shape) -> bool:
    """On any reading of the word."""
    rows = starts.reshape(-1, len(index_map)).tolist()
    return is_ascending(rows) and is_ascending(index_map) and not operand_batch


def are_distinct(read: Array) -> bool:
    return len(np.unique(read)) == read.size


def with_windows(use: Literal["gather", "scatter", "apply"]) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        shape = tuple(x + d.integer(0, 2) for x in d.shape((2, 1, 2, 3, 3, 4), 65, least=1))
        a, axes = d.array(shape), shuffled(d, range(len(shape)))
        batched = min(d.pick(0, 0, 1, 2), len(shape) - 1)
        batch, others = tuple(sorted(axes[:batched])), axes[batched:]
        index_map = others[: d.integer(1, len(others))]
        dropped = tuple(sorted(axis for axis in others if d.flip()))
        sizes = tuple(
            1 if axis in batch + dropped else d.integer(1, min(side, 3))
            for axis, side in enumerate(shape)
        )
        sides = [*(shape[axis] for axis in batch), *d.integers(d.pick(1, 1, 2, 0), 1, 4)]
        order = shuffled(d, range(len(sides)))
        points, kept = tuple(sides[i] for i in order), len(others) - len(dropped)
        mode = d.pick(*MODES)
        ends = [shape[axis] - sizes[axis] for axis in index_map]
        b = draw_starts(d, (*points, len(ends)), 0, ends, may_stray=mode in CHECKED)
        options: dict[str, Any] = {
            "window_dims": tuple(sorted(shuffled(d, range(len(points) + kept))[:kept])),
            "dropped_dims": dropped,
            "index_map": index_map,
            "mode": mode,
        }
        if batch:
            options |= {
                "operand_batch": batch,
                "index_batch": tuple(map(order.index, range(batched))),
            }
        elif is_ascending(index_map) and d.flip():
            rows = sorted(b.values.reshape(-1, len(ends)).tolist())
            b = b.with_values(np.array(rows, b.dtype).reshape(b.shape))
            options["is_sorted"] = True
        (read,) = windows(np.arange(a.size).reshape(shape), b.values, sizes=sizes, **options).pieces
        options |= d.some(is_unique=True) if are_distinct(read) else {}
        if use == "scatter":
            return [a, b, d.array(read.shape)], options
        return [a, b], options | ({"sizes": sizes} if use == "gather" else {"updates": read.shape})

    return drawing(draw)


def or_filling(x: Number, *, fill_value: int | None = None) -> Any:
    if x.stored or fill_value is not None:
        return x if x.stored else fill_value
    if kind(x.dtype) == "integer":
        least, most = integer_range(x.dtype)
        return least or most
    return {"bool": True, "float": nan, "complex": complex(nan, 0)}[kind(x.dtype)]


def writes(a: Array, b: Array, updates: Shape, numbers: dict[str, Any]) -> Array:
    """For each element of `a`, the flat places of the updates to it, padded with NOTHING."""
    thin = numbers["dropped_dims"] + numbers.get("operand_batch", ())
    kept = (axis for axis in range(a.ndim) if axis not in thin)
    sides = dict(zip(kept, (updates[i] for i in numbers["window_dims"]), strict=True))
    sizes = tuple(sides.get(axis, 1) for axis in range(a.ndim))
    (targets,) = windows(a, b, sizes=sizes, **numbers).pieces
    need(targets.shape == updates, "the updates do not fit the starts")
    most = int(np.bincount(targets[targets != NOTHING], minlength=1).max())
    check_size(a.size * most)
    table, counts = np.full((a.size, most), NOTHING), [0] * a.size
    for place, target in enumerate(targets.ravel().tolist()):
        if target != NOTHING:
            table[target, counts[target]] = place
            counts[target] += 1
    return table.reshape(*a.shape, most)


@forwarding(windows, but="sizes")
def scattered(a: Array, b: Indices, c: Array, **numbers: Any) -> Gathered:
    """Each element, and the numbers that are written to it."""
    return Gathered(a.shape, [a, np.append(c, NOTHING)[writes(a, b, c.shape, numbers)]])


@forwarding(windows, but="sizes")
def visited(a: Array, b: Indices, *, updates: Shape, **numbers: Any) -> Gathered:
    counts = (writes(a, b, updates, numbers) != NOTHING).sum(-1)
    return Gathered(a.shape, [a], lambda at: (int(counts[at]),))


def overwritten(x: Number, written: Array) -> Any:
    if len(numbers := stored(written)) > 1:
        raise Unspecified("any of several writes may come last")
    return numbers[0] if len(numbers) else x


def folded(monoid: str, change: Formula = lambda written: written) -> Formula:
    def formula(x: Number, written: Array) -> Any:
        numbers = stored(written)
        return MONOIDS[monoid].fold(np.append(change(numbers), [x])) if len(numbers) else x

    return formula


def applied(times: int, x: Number) -> Number:
    for _ in range(times):
        x = x * 2 + 1
    return x


def in_lax(name: str) -> str:
    """The arguments from the dimension numbers on."""
    batches = "start" if name == "Gather" else "scatter"
    return (
        f"jax.lax.{name}DimensionNumbers(window_dims, dropped_dims, index_map, "
        f"operand_batching_dims=operand_batch, {batches}_indices_batching_dims=index_batch), "
        "indices_are_sorted=is_sorted, unique_indices=is_unique, "
        'mode=None if mode == "default" else mode'
    )


def scatter(name: str, formula: Formula, dtypes: tuple[str, ...], accuracy: Accuracy) -> Op:
    return indexing(
        f"window_{name}",
        formula,
        f"jax.lax.{name}(a, b, c, {in_lax('Scatter')})",
        arguments=with_windows("scatter"),
        gather=scattered,
        accuracy=accuracy,
        dtypes=dtypes,
        choices={"mode": MODES},
    )


OPS = [
    indexing(
        "window_gather",
        or_filling,
        f"jax.lax.gather(a, b, {in_lax('Gather')}, slice_sizes=sizes, fill_value=fill_value)",
        arguments=with_windows("gather"),
        gather=windows,
        choices={"mode": MODES, "fill_value": (7, 0)},
    ),
    scatter("scatter", overwritten, DTYPES, Accuracy.EXACT),
    scatter("scatter_add", folded("add"), NUMBERS, Accuracy.STEPS),
    scatter("scatter_sub", folded("add", np.negative), NUMBERS, Accuracy.STEPS),
    scatter("scatter_mul", folded("mul"), NUMBERS, Accuracy.STEPS),
    scatter("scatter_max", folded("max"), REALS, Accuracy.EXACT),
    scatter("scatter_min", folded("min"), REALS, Accuracy.EXACT),
    indexing(
        "window_scatter_apply",
        applied,
        f"jax.lax.scatter_apply(a, b, lambda x: x * 2 + 1, {in_lax('Scatter')}, "
        "update_shape=updates)",
        arguments=with_windows("apply"),
        gather=visited,
        accuracy=Accuracy.STEPS,
        dtypes=NUMBERS,
        choices={"mode": MODES},
        differentiable=False,  # its docs say so
    ),
]
