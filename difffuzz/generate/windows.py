"""Stretches of the floats, which Hypothesis draws and NumPy fills with many numbers at once."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from difffuzz.generate.primitives import integers
from difffuzz.model.dtypes import Array, float_format

ORDINARY_OCTAVES = 7  # to either side of 1: most windows lie there, as most changes of formula do
PLACES = 2**12  # in an octave, at which a window can be centred
MAX_REACH, MIN_REACH = 2, -14  # 2 to these powers, in octaves


class Window(NamedTuple):
    is_negative: bool
    centre: float  # the octave
    reach: float  # to either side, in octaves

    def filled(self, rng: Generator, length: int, dtype: str) -> Array:
        """Floats that are evenly spaced in it, from a random start and in a random order."""
        limits, unsigned = float_format(dtype), np.dtype(f"u{np.dtype(dtype).itemsize}")
        one, last = (int(np.array(x, dtype).view(unsigned)) for x in (1, limits.largest))
        low, high = (
            min(max(one + int(octave * 2 ** (limits.digits - 1)), 0), last)
            for octave in (self.centre - self.reach, self.centre + self.reach)
        )
        count, bits = high - low + 1, np.roll(_shuffled(length, unsigned), rng.integers(length))
        if count < length:
            bits %= count
        else:
            stride = (count // length - 1) | 1  # odd, so that the last bits vary too
            low += int(rng.integers(count - stride * (length - 1)))
            bits *= stride
        bits += low + (self.is_negative << (8 * unsigned.itemsize - 1))
        return bits.view(dtype)


@cache
def _shuffled(length: int, unsigned: np.dtype[Any]) -> Array:
    return np.random.default_rng(0).permutation(length).astype(unsigned)


@st.composite
def windows(draw: st.DrawFn, dtype: str) -> Window:
    """All from integers, each of which Hypothesis can move on its own to raise a target."""
    is_far = draw(st.integers(0, 3)) == 3
    octaves = int(math.log2(float_format(dtype).largest)) if is_far else ORDINARY_OCTAVES
    centre = draw(integers(-octaves, octaves)) + draw(integers(0, PLACES)) / PLACES
    halvings = draw(st.integers(0, MAX_REACH - MIN_REACH)) if draw(st.booleans()) else 0
    return Window(draw(st.booleans()), centre, 2.0 ** (MAX_REACH - halvings) * (8 if is_far else 1))
