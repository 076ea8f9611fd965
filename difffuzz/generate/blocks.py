"""Lengths and contents that break code which works through an axis in blocks."""

from math import prod

import numpy as np
from numpy.random import Generator

from difffuzz.generate.values import MAX_DISTINCT
from difffuzz.model.dtypes import Array, Shape, repeated

SHORT_POWERS, LONG_POWERS = range(4, 8), range(5, 17)
# A larger array has to repeat itself, or its entry could not be saved.
MAX_UNREPEATED = 2**16 + 2**10
# Each is a centre and a spread. Terms of one sign make a sum grow until it drops the next,
# and equal ones are all rounded the same way.
SCALES = (
    *((0, 1), (0, 1), (0, 1), (0, 1), (0, 0.2), (0, 4), (0, 30), (0, 300)),
    *((1, 0.25), (1, 0.25), (1, 0.02), (0.3, 0), (100, 1), (-100, 1)),
)


def length_by_a_block(rng: Generator, powers: range, most: int) -> int | None:
    """A power of two, one beside it, or one that leaves a part of a block over."""
    if not (fitting := [power for power in powers if 2**power < most]):
        return None
    block = 2 ** int(rng.choice(fitting))
    beside = [0, 0, 0, 1, 1, -1, block // 2, int(rng.integers(2, block))]
    return min(block + int(rng.choice(beside)), most)


def numbers(rng: Generator, shape: Shape, scale: tuple[float, float]) -> Array:
    """They have two decimals, which are short to write and fill every dtype's digits."""
    return repeated(rng.normal(*scale, min(prod(shape), MAX_DISTINCT)).round(2), shape)


def hidden(rng: Generator, shape: Shape, axis: int) -> Array:
    """A mask that hides the start of each row, its end, places all over it, or one whole row."""
    length, kind = shape[axis], rng.integers(5 if prod(shape) <= MAX_UNREPEATED else 4)
    if kind == 3:
        return repeated(rng.random(MAX_DISTINCT) < 0.4, shape)
    places = np.arange(length)
    cut = rng.choice([length - 1, length // 2, int(rng.integers(length))])
    row = places >= length - cut if kind == 2 else places < cut
    mask = np.broadcast_to(row, np.moveaxis(np.empty(shape, bool), axis, -1).shape).copy()
    if kind == 4:
        mask[tuple(rng.integers(side) for side in mask.shape[:-1])] = True
    return np.ascontiguousarray(np.moveaxis(mask, -1, axis))


def with_a_feature(rng: Generator, values: Array, axis: int) -> Array:
    """A running maximum or sum has to cope with what comes in a late block."""
    if values.size > MAX_UNREPEATED:
        return values
    rows, length = np.moveaxis(values.copy(), axis, -1), values.shape[axis]
    place = rng.choice([length - 1, 0, int(rng.integers(length))])
    match rng.integers(4):
        case 0 | 1:
            rows[..., place] += rng.choice([5, 20, 100, 300, -100])
        case 2:
            rows += np.linspace(0, rng.choice([5, 20, 200, -200]), length)
        case 3:
            rows[..., place] = 0
    return np.ascontiguousarray(np.moveaxis(rows, -1, axis).round(2))
