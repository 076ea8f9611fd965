"""Gathers: which inputs each element of a result depends on.

A gather only moves elements about, so it runs on arrays of positions, and mostly makes views.
That one description lets the referee work out a single element of a large result, and lets the
shrinker cut away what that element does not need. Options are keyword-only parameters.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from math import prod
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from difffuzz.model.dtypes import Array, Shape
from difffuzz.model.errors import TooLarge
from difffuzz.ops.options import signature

NOTHING = -1  # the position of padding, which reads as a zero that is not stored
MAX_GATHERED = 2**20  # elements of a result
Indices = Annotated[Array, "the values of an Index operand, and not its positions"]
ArrayOption = Annotated[Array | None, "an option that is an operand, such as `weights=`"]


class Gathered(NamedTuple):
    shape: Shape  # of the result
    pieces: Sequence[Array]  # each has that shape, then axes over one element's inputs
    # From an element's index, what the formula is told before it gets the pieces.
    given: Callable[[Shape], tuple[Any, ...]] | None = None


Gather = Callable[..., Gathered]


def check_size(elements: int, most: int = MAX_GATHERED) -> None:
    if elements > most:
        raise TooLarge(f"{elements:,} elements are more than the limit of {most:,}")


def need(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def wrappable(indices: Array) -> Array:
    """NumPy wraps an index by subtracting again and again, which for a huge one never ends."""
    need(np.abs(indices.astype(float)).max(initial=0) <= MAX_GATHERED, "an index is too far out")
    return indices


def moving(function: Callable[..., Any]) -> Gather:
    """The gather of a function that only moves elements about, and fills in with zeros."""

    @wraps(function)
    def gather(first: Array, *others: Array, **options: Any) -> Gathered:
        return broadcast(np.asarray(function(first, *others, **options)))

    return gather


def reading_everything(shape_of: Callable[..., Shape]) -> Gather:
    """The gather of an op each of whose elements may depend on every input.

    `shape_of` takes what a gather takes, and gives the result's shape or raises ValueError.
    """
    indices = index_places(shape_of)

    @wraps(shape_of)
    def gather(*operands: Array, **options: Any) -> Gathered:
        shape = shape_of(*operands, **options)
        arrays = [x for place, x in enumerate(operands) if place not in indices]
        arrays += [x for x in options.values() if isinstance(x, np.ndarray)]
        return Gathered(shape, [np.broadcast_to(x.ravel(), (*shape, x.size)) for x in arrays])

    return gather


def index_places(gather: Callable[..., Any]) -> list[int]:
    parameters = enumerate(signature(gather).parameters.values())
    return [place for place, x in parameters if x.annotation in (Indices, Indices | None)]


def padded(function: Callable[..., Array], *arrays: Array) -> Array:
    """Apply a NumPy function that fills in with zeros, so that those become NOTHING."""
    return function(*(x - NOTHING for x in arrays)) + NOTHING


def spread(shape: Shape, array: Array, core: int, fresh: int) -> Array:
    """A piece that gives each element the last `core` axes, whatever its last `fresh` indices."""
    split = array.ndim - core
    batch, whole = array.shape[:split], array.shape[split:]
    return np.broadcast_to(array.reshape(*batch, *(1,) * fresh, *whole), (*shape, *whole))


def broadcast(*operands: Array) -> Gathered:
    pieces = np.broadcast_arrays(*operands)
    return Gathered(pieces[0].shape, pieces)


def same_shape(a: Array, b: Array) -> Gathered:
    if a.shape != b.shape:
        raise ValueError("the shapes differ")
    return broadcast(a, b)


def reduction(a: Array, *, axis: int | Shape | None = None, keepdims: bool = False) -> Gathered:
    axes = tuple(range(a.ndim)) if axis is None else normalize_axis_tuple(axis, a.ndim)
    if axis == ():
        raise ValueError("the libraries disagree on what no axes mean")
    shape = tuple(1 if i in axes else n for i, n in enumerate(a.shape) if keepdims or i not in axes)
    reduced_last = np.moveaxis(a, axes, range(a.ndim - len(axes), a.ndim))
    return Gathered(shape, [reduced_last.reshape(*shape, prod(a.shape[i] for i in axes))])


def reductions(
    a: Array, *others: Array, axis: int | Shape | None = None, keepdims: bool = False
) -> Gathered:
    """Of several operands, once they are broadcast together."""
    each = [reduction(x, axis=axis, keepdims=keepdims) for x in np.broadcast_arrays(a, *others)]
    return Gathered(each[0].shape, [x.pieces[0] for x in each])


def fibres(a: Array, axis: int, length: int) -> tuple[Shape, Array]:
    """The shape with the axis at another length, and the piece with each element's whole fibre."""
    need(length >= 0, "the axis is too short")
    lines = np.expand_dims(np.moveaxis(a, axis, -1), axis % a.ndim)
    shape = tuple(length if i == axis % a.ndim else side for i, side in enumerate(a.shape))
    return shape, np.broadcast_to(lines, (*shape, a.shape[axis]))


def with_fibre(a: Array, *, axis: int) -> Gathered:
    """Each element, and all the elements in line with it along the axis."""
    return Gathered(a.shape, [a, fibres(a, axis, a.shape[axis])[1]])


def halves(a: Array, *, axis: int) -> Gathered:
    return broadcast(*np.split(a, 2, axis))


def row_and_column(a: Array, b: Array) -> Gathered:
    """The factors of a matrix product, with `matmul`'s rules for vectors and batches."""
    if a.ndim == 0 or b.ndim == 0 or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        raise ValueError("the inner sides differ")
    columns = b if b.ndim == 1 else np.swapaxes(b, -1, -2)
    if a.ndim > 1 and b.ndim > 1:
        a, columns = a[..., :, None, :], columns[..., None, :, :]
    pieces = np.broadcast_arrays(a, columns)
    return Gathered(pieces[0].shape[:-1], pieces)


def addend_row_and_column(addend: Array, a: Array, b: Array) -> Gathered:
    if a.ndim < 2 or b.ndim < 2:
        raise ValueError("the factors are not matrices")
    shape, factors, _ = row_and_column(a, b)
    return Gathered(shape, [np.broadcast_to(addend, shape), *factors])


def swapped(a: Array, *, axis1: int, axis2: int) -> Gathered:
    return broadcast(np.swapaxes(a, axis1, axis2))


def permuted(a: Array, *, axes: Shape) -> Gathered:
    return broadcast(np.transpose(a, tuple(axes)))


def reshaped(a: Array, *, shape: Shape) -> Gathered:
    if min(shape, default=0) < -1:
        raise ValueError("a side is negative")
    return broadcast(a.reshape(shape))


def selected(a: Array, *, axis: int, index: Shape) -> Gathered:
    side = a.shape[axis]
    if not all(-side <= place < side for place in index):
        raise IndexError("an index is out of range")
    return broadcast(np.take(a, np.array(index, np.int64), axis))


def joined(a: Array, *others: Array, axis: int) -> Gathered:
    return broadcast(np.concatenate([a, *others], axis))


def in_blocks(a: Array, *, block: Shape) -> Gathered:
    if min(block) < 1 or any(side % n for side, n in zip(a.shape[-2:], block, strict=True)):
        raise ValueError("the blocks do not tile the matrix")
    return broadcast(a)
