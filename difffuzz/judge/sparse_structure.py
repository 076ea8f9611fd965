"""Whether a library's sparse array is well formed, and what it holds."""

from dataclasses import dataclass
from math import prod

import numpy as np

from difffuzz.model.dtypes import Array
from difffuzz.model.outcome import NonArray, RawSparse, Result
from difffuzz.model.sparse import BY_COLUMN, element_coords, flat_positions, scatter

INCONSISTENT = "inconsistent parts"
OUT_OF_RANGE = "index out of range"
UNSORTED = "unsorted indices"
REPEATED = "repeated indices"
SYMPTOMS = (INCONSISTENT, OUT_OF_RANGE, UNSORTED, REPEATED)


@dataclass(frozen=True)
class Inspection:
    defects: dict[str, str]  # by symptom, what was seen
    dense: Array | None  # None if it is too malformed to have a meaning


def dense(result: Result) -> Array | None:
    """What a result holds, if it has a meaning."""
    if isinstance(result, RawSparse):
        return inspect(result).dense
    return None if isinstance(result, NonArray) else result


def inspect(stored: RawSparse, must_be_canonical: bool = False) -> Inspection:
    is_coo = stored.starts is None
    batch_axes = stored.indices.ndim - (2 if is_coo else 1)
    entries = stored.indices.shape[max(batch_axes, 0)] if stored.indices.ndim else 0
    axes = stored.indices.shape[-1] if is_coo else min(len(stored.shape), 2)
    batch, rest = stored.shape[:batch_axes], stored.shape[batch_axes:]
    sides = stored.block or (1,) * axes
    grid = [length // max(side, 1) for length, side in zip(rest, sides, strict=False)]
    if problem := _mismatch(stored, batch, entries, grid, axes):
        return Inspection({INCONSISTENT: problem}, None)

    defects: dict[str, str] = {}
    dense = np.zeros(stored.shape, stored.values.dtype)
    for place in np.ndindex(*batch):
        ranks = _entries(stored, place, axes)
        coords = ranks[:, ::-1] if stored.layout in BY_COLUMN else ranks
        inside = ((coords >= 0) & (coords < np.array(grid, np.int64))).all(axis=1)
        if not (stored.padded or inside.all()):
            return Inspection({OUT_OF_RANGE: _text(coords[~inside])}, None)
        if stored.padded and axes == 0:  # with no index to put out of range, padding is a zero
            inside = stored.values[place].reshape(entries, prod(rest)).astype(bool).any(axis=1)
        listed = [tuple(rank) for rank in ranks[inside].tolist()]
        if (stored.claims_sorted or must_be_canonical) and listed != sorted(listed):
            defects[UNSORTED] = _text(coords[inside])
        if (stored.claims_unique or must_be_canonical) and len(set(listed)) < len(listed):
            defects[REPEATED] = _text(coords[inside])
        elements = element_coords(coords[inside], stored.block, rest[axes:])
        values = stored.values[place][: len(coords)][inside].ravel()
        dense[place] = scatter(rest, flat_positions(elements, rest), values)
    # Where there are no elements, nothing can depend on their order.
    return Inspection(defects if dense.size else {}, dense)


def coords_of(stored: RawSparse) -> Array:
    """Of its entries, in storage order. There are none if it is a batch."""
    if stored.indices.ndim != (2 if stored.starts is None else 1):
        return np.zeros((0, 0), np.int64)
    ranks = _entries(stored, (), min(len(stored.shape), 2))
    return ranks[:, ::-1] if stored.layout in BY_COLUMN else ranks


def _mismatch(
    stored: RawSparse, batch: tuple[int, ...], entries: int, grid: list[int], axes: int
) -> str | None:
    """What is wrong with the sizes of the parts, if anything."""
    values_shape = (*batch, entries, *stored.block, *stored.shape[len(batch) + axes :])
    if len(grid) < axes or stored.indices.shape[: len(batch)] != batch:
        return f"indices of shape {stored.indices.shape} for an array of shape {stored.shape}"
    if stored.values.shape != values_shape:
        return f"values of shape {stored.values.shape} where {values_shape} is due"
    if stored.starts is None:
        return None
    lines = grid[stored.layout in BY_COLUMN] if axes == 2 else 1
    if stored.starts.shape != (*batch, lines + 1):
        return f"offsets of shape {stored.starts.shape} where {(*batch, lines + 1)} is due"
    for starts in stored.starts.reshape(prod(batch), lines + 1).tolist():
        ends_well = starts[-1] <= entries if stored.padded else starts[-1] == entries
        if starts[0] != 0 or starts != sorted(starts) or not ends_well:
            return f"offsets {starts[:12]} for {entries} entries"
    return None


def _entries(stored: RawSparse, place: tuple[int, ...], axes: int) -> Array:
    """The coordinates of one batch's entries, the most significant column first."""
    indices = stored.indices[place].astype(np.int64)
    if stored.starts is None:
        return np.asarray(indices)
    starts = stored.starts[place]
    lines = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return np.stack([lines, indices[: len(lines)]], axis=1)[:, -axes:]


def _text(coords: Array) -> str:
    shown = " ".join(str(tuple(row)) for row in coords[:8].tolist())
    return f"entries at {shown}{' ...' if len(coords) > 8 else ''}"
