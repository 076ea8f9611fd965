"""Drawing masked arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import ANY_RANK, MAX_SHORT, Drawing, drawing
from difffuzz.model.case import Dense, Index, Operand
from difffuzz.model.dtypes import Array, Shape, float_format, integer_range, is_inexact
from difffuzz.model.options import Option

_PATTERNS = ("some", "some", "some", "some", "one", "one", "slices", "none", "none", "all")


def mask(d: Drawing, shape: Shape) -> Index:
    rng, pattern = d.rng(), d.pick(*_PATTERNS)
    hidden = np.full(shape, pattern == "all")
    if pattern == "some":
        hidden[...] = rng.random(shape) < rng.choice([0.2, 0.4, 0.6])
    elif pattern == "one" and hidden.size:
        hidden.flat[rng.integers(hidden.size)] = True
    elif pattern == "slices" and shape:
        slices = np.moveaxis(hidden, rng.integers(len(shape)), 0)
        slices[rng.random(len(slices)) < 0.4] = True
    return Index(hidden)


def with_mask(d: Drawing, array: Dense) -> list[Operand]:
    """The array and a mask. Under a mask there often lies a NaN, or a number that stands out."""
    hidden, values = mask(d, array.shape), array.values.copy()
    if d.flip():
        values[hidden.values] = d.pick(*_placeholders(array.dtype))
    return [array.with_values(values), hidden]


def masked_array(d: Drawing, shape: Shape) -> list[Operand]:
    return with_mask(d, d.array(shape))


def last_array(d: Drawing, array: Dense) -> list[Operand]:
    """A call's last operand is now and then a plain array."""
    return [array] if d.sometimes() else with_mask(d, array)


def with_ties(d: Drawing, shape: Shape, among: Array) -> Dense:
    """An array, about half of whose numbers are among these."""
    array, rng = d.array(shape), d.rng()
    if not among.size:
        return array
    ties = rng.choice(among.ravel(), shape)
    return array.with_values(np.where(rng.random(shape) < 0.5, ties, array.values))


def one_array(
    ranks: Sequence[int] = ANY_RANK,
    most: int = MAX_SHORT,
    least: int = 1,
    **options: Callable[[Drawing, Any], Option | None],
) -> Arguments:
    """One masked array. Each option is drawn given its shape."""

    def draw(d: Drawing) -> Drawn:
        shape = d.shape(ranks, most, least)
        drawn = {name: choose(d, shape) for name, choose in options.items()}
        return masked_array(d, shape), {name: x for name, x in drawn.items() if x is not None}

    return drawing(draw)


def _placeholders(dtype: str) -> tuple[Any, ...]:
    if is_inexact(dtype):
        return np.nan, np.nan, np.inf, -float_format(dtype).largest, -9999, 0
    return (True, False) if dtype == "bool" else (*integer_range(dtype), 0)
