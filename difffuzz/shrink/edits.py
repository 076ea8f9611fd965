"""Changes to one operand. Each raises InvalidCase where the layout cannot follow."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from difffuzz.model.case import SCALAR_DTYPES, Dense, Index, Operand, Scalar
from difffuzz.model.dtypes import Array, Shape, cast, kind
from difffuzz.model.errors import InvalidCase
from difffuzz.model.sparse import BLOCKED, Sparse, arrange


def take(operand: Operand, axis: int, keep: Sequence[int] | Array) -> Operand:
    """Keep these places along the axis. A place may be kept more than once."""
    if isinstance(operand, Dense):
        return _reshaped(operand, np.take(operand.values, keep, axis))
    new_places = defaultdict(list)
    for new, old in enumerate(keep):
        new_places[old].append(new)
    old_places = operand.element_coords[:, axis].tolist()
    rows = np.array([row for row, old in enumerate(old_places) for _ in new_places[old]], np.int64)
    coords = operand.element_coords[rows]
    coords[:, axis] = [new for old in old_places for new in new_places[old]]
    shape = (*operand.shape[:axis], len(keep), *operand.shape[axis + 1 :])
    return _rebuilt(operand, shape, coords, operand.values.ravel()[rows], operand.sparse_axes)


def without_axis(operand: Operand, axis: int) -> Operand:
    """The axis must have length 1."""
    if isinstance(operand, Dense):
        return _reshaped(operand, operand.values.squeeze(axis))
    shape = operand.shape[:axis] + operand.shape[axis + 1 :]
    coords = np.delete(operand.element_coords, axis, axis=1)
    sparse_axes = max(operand.sparse_axes - (axis < operand.sparse_axes), min(len(shape), 1))
    return _rebuilt(operand, shape, coords, operand.values.ravel(), sparse_axes)


def with_leading_axis(operand: Operand) -> Operand:
    if isinstance(operand, Dense):
        return _reshaped(operand, operand.values[None])
    coords = np.insert(operand.coords, 0, 0, axis=1)
    return replace(operand, shape=(1, *operand.shape), coords=coords)


def broadcast_to(operand: Operand, shape: Shape) -> Operand:
    if isinstance(operand, Scalar):
        return operand
    while len(operand.shape) < len(shape):
        operand = with_leading_axis(operand)
    for axis, side in enumerate(shape):
        if operand.shape[axis] == 1 != side:
            operand = take(operand, axis, [0] * side)
    return operand


def filled(operand: Operand, shape: Shape, *, flat: bool = False) -> Operand:
    """Ones in every place of this shape, stored in the same way; if `flat`, entry by entry."""
    values = np.ones(shape, operand.values.dtype)
    if isinstance(operand, Dense):
        return operand.with_values(values)
    sparse_axes = len(shape) if flat else operand.sparse_axes
    block = (1,) * len(operand.block) if flat else operand.block
    return _rebuilt(operand, shape, np.argwhere(values), values.ravel(), sparse_axes, block=block)


def in_layout(array: Sparse, layout: str, *, hybrid: bool = True) -> Sparse:
    """The same elements in this layout, with blocks of 1x1 if it has blocks."""
    sparse_axes = array.sparse_axes if hybrid else len(array.shape)
    if layout != "coo" and array.layout == "coo":
        array = canonical(array)
    block = (1, 1) if layout in BLOCKED else ()
    elements = (array.element_coords, array.values.ravel())
    return _rebuilt(array, array.shape, *elements, sparse_axes, layout, block)


def in_order(array: Sparse) -> Sparse:
    return arrange(array.layout, array.shape, array.coords, array.values, array.block, sort=True)


def without_duplicates(array: Sparse) -> Sparse:
    firsts = np.sort(np.unique(array.element_positions, return_index=True)[1])
    values = array.to_dense().ravel()[array.element_positions[firsts]]
    return _rebuilt(array, array.shape, array.element_coords[firsts], values, array.sparse_axes)


def canonical(array: Sparse) -> Sparse:
    return in_order(without_duplicates(array))


def without_entries(array: Sparse, dropped: Sequence[int]) -> Sparse:
    coords, values = (np.delete(part, dropped, axis=0) for part in (array.coords, array.values))
    return replace(array, coords=coords, values=values)


def in_dtype(operand: Operand, dtype: str) -> Operand:
    if isinstance(operand, Index):
        return operand
    held = SCALAR_DTYPES[kind(dtype)] if isinstance(operand, Scalar) else dtype
    return operand.with_values(cast(operand.values, held))


def _reshaped(like: Dense, values: Array) -> Dense:
    return Dense(values) if isinstance(like, Scalar) else like.with_values(values)


def _rebuilt(
    like: Sparse,
    shape: Shape,
    coords: Array,
    values: Array,
    sparse_axes: int,
    layout: str | None = None,
    block: Shape | None = None,
) -> Sparse:
    """Gather single elements back into entries, keeping their order and their duplicates."""
    layout, block = layout or like.layout, like.block if block is None else block
    if sparse_axes < len(block) or (layout != "coo" and sparse_axes == 0):
        raise InvalidCase(f"too few axes for {layout}")
    outer = sparse_axes - len(block)
    entries: dict[tuple[Shape, int], Array] = {}
    copies: Counter[Shape] = Counter()
    for coord, value in zip(map(tuple, coords.tolist()), values, strict=True):
        split = [divmod(at, side) for at, side in zip(coord[outer:], block, strict=False)]
        entry = (*coord[:outer], *(whole for whole, _ in split)), copies[coord]
        copies[coord] += 1
        if entry not in entries:
            entries[entry] = np.zeros((*block, *shape[sparse_axes:]), values.dtype)
        entries[entry][(*(rest for _, rest in split), *coord[sparse_axes:])] = value
    array = arrange(
        layout,
        shape,
        np.array([cell for cell, _ in entries], np.int64).reshape(len(entries), sparse_axes),
        np.array([*entries.values()], values.dtype).reshape(
            len(entries), *block, *shape[sparse_axes:]
        ),
        block,
        sort=like.is_sorted,
    )
    return replace(array, uncoalesced=like.uncoalesced and layout == "coo")
