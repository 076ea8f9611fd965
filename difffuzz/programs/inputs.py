"""The shapes and numbers of a program's inputs. Faults of compilers show on ordinary ones."""

from math import prod

import numpy as np

from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array, Shape, cast, is_inexact, repeated

MAX_INPUT_ELEMENTS = 2**12
MAX_DISTINCT = 127  # a longer array repeats them, which keeps an entry small
_RANKS = (2, 2, 2, 2, 1, 1, 3, 3, 3, 4, 4)
_SIDES = (3, 2, 4, 3, 2, 4, 5, 6, 1)
# Loops are vectorised and tiled from about 8 elements on, and have a remainder unless they divide.
_LONG_SIDES = (8, 9, 12, 16, 17, 20, 31, 32, 33, 40, 64, 70)


def draw_shape(d: Drawing, rank: int | None = None) -> Shape:
    """Often two sides are equal, so that an array fits its own transpose."""
    shape = [d.pick(*_SIDES) for _ in range(d.pick(*_RANKS) if rank is None else rank)]
    for _ in range(d.pick(0, 0, 0, 1, 1, 2) if shape else 0):
        shape[d.integer(0, len(shape) - 1)] = d.pick(*_LONG_SIDES)
    if len(shape) > 1 and d.sometimes():
        shape[-2] = shape[-1]
    while prod(shape) > MAX_INPUT_ELEMENTS:
        shape[shape.index(max(shape))] //= 2
    return tuple(shape)


def draw_values(d: Drawing, shape: Shape, dtype: str) -> Array:
    rng, count = d.rng(), min(prod(shape), MAX_DISTINCT)
    values: Array
    if dtype == "bool":
        values = rng.random(count) < 0.5
    elif not is_inexact(dtype):
        most = d.pick(9, 9, 3, 100)
        values = rng.integers(0 if dtype[0] == "u" or d.sometimes() else -most, most + 1, count)
    else:
        match d.pick("normal", "normal", "whole", "positive", "fractions"):
            case "normal":
                values = np.round(rng.normal(0, 1.5, count), 2)
            case "whole":
                values = rng.integers(-9, 10, count)
            case "positive":
                values = np.round(rng.uniform(0.25, 4, count), 2)
            case "fractions":
                values = np.round(rng.uniform(0.05, 0.95, count), 2)
    return repeated(cast(values, dtype), shape)


def shuffled(d: Drawing, values: Array, shape: Shape) -> Array:
    """Other contents for an input, which stay in the domain of whatever takes it."""
    return repeated(d.rng().permutation(values.ravel()[:MAX_DISTINCT]), shape)
