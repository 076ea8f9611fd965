"""Cutting arrays down in step, so that they still fit together."""

from collections.abc import Sequence
from math import prod

Shape = tuple[int, ...]


def crop_slices(shapes: Sequence[Shape], max_elements: int) -> list[tuple[slice, ...]]:
    """The leading part of each to keep. Axes that had the same length still do."""
    kept = {length: length for shape in shapes for length in shape}

    def size(shape: Shape) -> int:
        return prod(kept[length] for length in shape)

    while shapes and size(largest := max(shapes, key=size)) > max_elements:
        kept[max(largest, key=kept.__getitem__)] //= 2
    return [tuple(slice(kept[length]) for length in shape) for shape in shapes]
