"""Cutting arrays down in step, so that they still fit together."""

from collections.abc import Sequence
from math import prod

Shape = tuple[int, ...]


def corners(shapes: Sequence[Shape], most: int) -> list[tuple[slice, ...]]:
    """The part of each to keep, of `most` elements at most. Axes of one length stay so."""
    kept = {length: length for shape in shapes for length in shape}

    def size(shape: Shape) -> int:
        return prod(kept[length] for length in shape)

    while shapes and size(largest := max(shapes, key=size)) > most:
        kept[max(largest, key=kept.__getitem__)] //= 2
    return [tuple(slice(kept[length]) for length in shape) for shape in shapes]
