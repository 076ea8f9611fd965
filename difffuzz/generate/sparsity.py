"""Strategies for sparse arrays: layout, pattern, and the quirks of storage."""

from collections.abc import Callable
from dataclasses import replace
from math import prod

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from difffuzz.generate.primitives import SEEDS
from difffuzz.generate.shapes import draw_divisor
from difffuzz.generate.values import draw_values, sometimes
from difffuzz.model.dtypes import Array, Shape, cast, dtype_name, is_inexact
from difffuzz.model.sparse import BLOCKED, CANONICAL_MATRICES, COMPRESSED, Sparse, arrange

# From each cell's row and column, which cells are stored.
Pattern = Callable[[Generator, Array, Array], Array]

_PATTERNS: dict[str, Pattern] = {
    "scattered": lambda rng, row, column: rng.random(row.shape) < 0.5,
    "full": lambda rng, row, column: row >= 0,
    "thin": lambda rng, row, column: rng.random(row.shape) < 0.2,
    "thick": lambda rng, row, column: rng.random(row.shape) < 0.8,
    "one entry": lambda rng, row, column: rng.permutation(row.size).reshape(row.shape) == 0,
    "diagonal": lambda rng, row, column: row == column,
    "banded": lambda rng, row, column: abs(column - row - rng.integers(-1, 2)) <= 1,
    "blocks": lambda rng, row, column: (row // 2 + column // 2) % 2 == rng.integers(2),
    "empty rows": lambda rng, row, column: (rng.random(len(row)) < 0.5)[row],
    "empty": lambda rng, row, column: row < 0,
}
PATTERN_NAMES = st.sampled_from(list(_PATTERNS))
_QUIRKS = st.sampled_from(
    [()] * 6
    + [("duplicates",), ("unsorted",), ("stored zeros",), ("uncoalesced",)]
    + [("duplicates", "unsorted"), ("duplicates", "unsorted", "stored zeros")]
)


def holds(layout: str, shape: Shape) -> bool:
    """Whether the layout can hold an array of this shape."""
    if layout in CANONICAL_MATRICES:
        return len(shape) == 2
    return len(shape) >= {"coo": 0, "csr": 1}.get(layout, 2)


def draw_sparse(draw: st.DrawFn, shape: Shape, dtype: str, layout: str) -> Sparse:
    sparse_axes = _draw_sparse_axes(draw, shape, layout)
    grid = shape[:sparse_axes]
    block: Shape = ()
    if layout in BLOCKED:
        block = (draw_divisor(draw, grid[-2]), draw_divisor(draw, grid[-1]))
        grid = (*grid[:-2], grid[-2] // block[0], grid[-1] // block[1])

    rng = np.random.default_rng(draw(SEEDS))
    quirks = draw(_QUIRKS)
    batch_axes = max(sparse_axes - 2, 0) if layout in COMPRESSED else 0
    coords = np.argwhere(pattern_mask(draw(PATTERN_NAMES), rng, grid, batch_axes))
    values = draw_values(draw, (len(coords), *block, *shape[sparse_axes:]), dtype)
    if "stored zeros" in quirks:
        values[rng.random(len(coords)) < 0.4] = 0
    if layout in CANONICAL_MATRICES:
        return arrange(layout, shape, coords, values, sort=True)

    if "duplicates" in quirks:
        batches = prod(grid[:batch_axes])
        chosen = np.tile(rng.random(len(coords) // batches) < 0.5, batches)
        values[chosen], rest = _split(rng, values[chosen])
        coords, values = np.concatenate([coords, coords[chosen]]), np.concatenate([values, rest])
    if "unsorted" in quirks:
        order = rng.permutation(len(coords))
        coords, values = coords[order], values[order]
    array = arrange(layout, shape, coords, values, block, sort="unsorted" not in quirks)
    return replace(array, uncoalesced=layout == "coo" and "uncoalesced" in quirks)


def pattern_mask(name: str, rng: Generator, grid: Shape, batch_axes: int = 0) -> Array:
    """Which cells of the grid are stored. Every batch stores as many as the others."""
    cells = grid[batch_axes:]
    row, column = np.indices((prod(cells[:-1]), cells[-1] if cells else 1))
    first = _PATTERNS[name](rng, row, column).ravel()
    others = [rng.permutation(first) for _ in range(prod(grid[:batch_axes]) - 1)]
    return np.stack([first, *others]).reshape(grid)


def _draw_sparse_axes(draw: st.DrawFn, shape: Shape, layout: str) -> int:
    """How many leading axes are sparse; a hybrid array keeps the rest dense."""
    rank = len(shape)
    if layout == "coo":
        return draw(st.integers(1, rank)) if rank and sometimes(draw) else rank
    if rank <= 2:
        return rank
    # Each batch carries its own indices, so there has to be a batch.
    return draw(st.sampled_from([n for n in range(rank, 1, -1) if 0 not in shape[: n - 2]]))


def _split(rng: Generator, values: Array) -> tuple[Array, Array]:
    """Two parts whose sum is exactly `values`, so that the array has one meaning."""
    dtype = dtype_name(values.dtype)
    if dtype == "bool":
        return values, np.zeros_like(values)
    cancelling = rng.random() < 0.4 and not dtype.startswith("u")
    with np.errstate(all="ignore"):
        if is_inexact(dtype):
            # Subtracting a number within a factor of two is exact (Sterbenz).
            first = cast(values * (2 if cancelling else 0.75), dtype)
            usable = np.isfinite(first)
        else:
            first = values * 2 if cancelling else values // 2
            usable = first // 2 == values if cancelling else np.ones(values.shape, bool)
        first = np.where(usable, first, values)
        return first, np.where(usable, values - first, np.zeros_like(values))
