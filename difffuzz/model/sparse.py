"""A sparse array, described without reference to any library."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Self

import numpy as np

from difffuzz.model.dtypes import Array, Shape, dtype_name
from difffuzz.model.errors import InvalidCase

LAYOUTS = ("coo", "csr", "csc", "bsr", "bsc", "dia", "lil", "dok")  # plainest first
COMPRESSED = ("csr", "csc", "bsr", "bsc")
BLOCKED = ("bsr", "bsc")
BY_COLUMN = ("csc", "bsc")
CANONICAL_MATRICES = ("dia", "lil", "dok")  # these cannot hold duplicates or an order


@dataclass(frozen=True, eq=False)
class Sparse:
    """Stored entries, in storage order. Duplicates add up.

    `coords` has a row for each entry and a column for each sparse axis, counted in blocks where
    there are blocks. `values[i]` holds entry i: its block, then the trailing dense axes. In a
    compressed layout, sparse axes before the last two are batch axes.
    """

    layout: str
    shape: Shape
    coords: Array
    values: Array
    block: Shape = ()
    uncoalesced: bool = False  # the library is not told that these COO entries are canonical

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise InvalidCase(f"a {self.layout} array {problem}")

    @property
    def dtype(self) -> str:
        return dtype_name(self.values.dtype)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def sparse_axes(self) -> int:
        return int(self.coords.shape[1])

    @property
    def dense_shape(self) -> Shape:
        return self.shape[self.sparse_axes :]

    @property
    def batch_shape(self) -> Shape:
        return self.shape[: max(self.sparse_axes - 2, 0)] if self.layout in COMPRESSED else ()

    @cached_property
    def grid(self) -> Shape:
        """The range of each column of `coords`."""
        sides = _block_sides(self.block, self.sparse_axes)
        return tuple(length // side for length, side in zip(self.shape, sides, strict=False))

    @cached_property
    def _ranks(self) -> list[tuple[int, ...]]:
        return [tuple(row) for row in _in_storage_order(self.coords, self.layout).tolist()]

    @property
    def is_sorted(self) -> bool:
        return self._ranks == sorted(self._ranks)

    @property
    def has_duplicates(self) -> bool:
        return len(set(self._ranks)) < len(self._ranks)

    @cached_property
    def is_canonical(self) -> bool:
        return self.is_sorted and not self.has_duplicates

    @property
    def is_coalesced(self) -> bool:
        return self.is_canonical and not self.uncoalesced

    @cached_property
    def element_coords(self) -> Array:
        """For each element of `values.ravel()`, its coordinates in the whole array."""
        return element_coords(self.coords, self.block, self.dense_shape)

    @cached_property
    def element_positions(self) -> Array:
        """For each element of `values.ravel()`, its flat position in the whole array."""
        return flat_positions(self.element_coords, self.shape)

    @property
    def repeating_unit(self) -> Array:
        return self.values.ravel()

    def to_dense(self) -> Array:
        return scatter(self.shape, self.element_positions, self.values.ravel())

    def with_values(self, values: Array) -> Self:
        return replace(self, values=values)

    def compressed_indices(self) -> tuple[Array, Array]:
        """Where each row (or column) starts, and each entry's other index, batch axes first."""
        coords = _in_storage_order(self.coords, self.layout)
        if self.sparse_axes == 1:
            return np.array([0, len(coords)]), coords[:, 0]
        lines = self.grid[-1 if self.layout in BY_COLUMN else -2]
        batches = coords.reshape(prod(self.batch_shape), -1, self.sparse_axes)
        starts = np.array([np.searchsorted(batch[:, -2], range(lines + 1)) for batch in batches])
        return (
            starts.reshape(*self.batch_shape, lines + 1),
            batches[..., -1].reshape(*self.batch_shape, batches.shape[1]),
        )

    def _problem(self) -> str | None:
        if self.layout not in LAYOUTS:
            return "is not a known layout"
        fewest, most = {"coo": (0, len(self.shape)), "csr": (1, len(self.shape))}.get(
            self.layout, (2, len(self.shape))
        )
        if not fewest <= self.sparse_axes <= most:
            return f"of shape {self.shape} cannot have {self.sparse_axes} sparse axes"
        if len(self.block) != (2 if self.layout in BLOCKED else 0) or 0 in self.block:
            return f"cannot have blocks of {self.block}"
        sides = _block_sides(self.block, self.sparse_axes)
        if any(length % side for length, side in zip(self.shape, sides, strict=False)):
            return f"of shape {self.shape} does not divide into blocks of {self.block}"
        if self.values.shape != (len(self.coords), *self.block, *self.dense_shape):
            return "has values that do not match its coordinates"
        if ((self.coords < 0) | (self.coords >= np.array(self.grid, np.int64))).any():
            return "has a coordinate out of range"
        if self.uncoalesced and self.layout != "coo":
            return "cannot be marked uncoalesced"
        if self.layout in CANONICAL_MATRICES and not (
            self.is_canonical and len(self.shape) == 2 and self.sparse_axes == 2
        ):
            return "must be a matrix with sorted, distinct entries"
        return self._compression_problem() if self.layout in COMPRESSED else None

    def _compression_problem(self) -> str | None:
        lines = [rank[:-1] for rank in self._ranks]
        if lines != sorted(lines):
            return "must keep the entries of each row or column together, in order"
        if self.sparse_axes == 1 and self.dense_shape:
            return "with one sparse axis cannot have dense axes"
        counts = Counter(line[:-1] for line in lines)
        batches = prod(self.batch_shape)
        if batches == 0 or (counts and (len(counts) < batches or len(set(counts.values())) > 1)):
            return "needs at least one batch, and the same number of entries in each"
        return None


def arrange(
    layout: str, shape: Shape, coords: Array, values: Array, block: Shape = (), *, sort: bool
) -> Sparse:
    """Store these entries sorted, or else as near their given order as the layout allows."""
    ranks = _in_storage_order(coords, layout)
    if not sort:
        ranks = ranks[:, :-1] if layout in COMPRESSED else ranks[:, :0]
    order = np.lexsort(ranks.T[::-1]) if ranks.shape[1] else np.arange(len(coords))
    return Sparse(layout, shape, coords[order], values[order], block)


def element_coords(coords: Array, block: Shape, dense_shape: Shape) -> Array:
    """Expand the coordinates of entries into those of each element that the entries hold."""
    entries, sparse_axes = coords.shape
    inner = np.argwhere(np.ones((*block, *dense_shape), bool))
    offsets = np.zeros((len(inner), sparse_axes + len(dense_shape)), np.int64)
    offsets[:, sparse_axes - len(block) :] = inner
    origins = np.zeros((entries, offsets.shape[1]), np.int64)
    origins[:, :sparse_axes] = coords * np.array(_block_sides(block, sparse_axes), np.int64)
    return (origins[:, None] + offsets).reshape(entries * len(inner), offsets.shape[1])


def flat_positions(coords: Array, shape: Shape) -> Array:
    strides = np.array([prod(shape[axis + 1 :]) for axis in range(len(shape))], np.int64)
    return np.asarray(coords @ strides)


def scatter(shape: Shape, positions: Array, values: Array) -> Array:
    """A dense array with these values at these flat positions; repeats add up."""
    dense = np.zeros(prod(shape), values.dtype)
    firsts = np.unique(positions, return_index=True)[1]
    dense[positions[firsts]] = values[firsts]
    if len(firsts) < len(positions):
        with np.errstate(all="ignore"):
            for repeat in np.delete(np.arange(len(positions)), firsts):
                dense[positions[repeat]] += values[repeat]
    return dense.reshape(shape)


def _block_sides(block: Shape, sparse_axes: int) -> Shape:
    return (1,) * (sparse_axes - len(block)) + block


def _in_storage_order(coords: Array, layout: str) -> Array:
    """The columns of `coords`, most significant first."""
    if layout not in BY_COLUMN:
        return coords
    return np.concatenate([coords[:, :-2], coords[:, :-3:-1]], axis=1)
