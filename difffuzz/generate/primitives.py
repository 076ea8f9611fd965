"""Strategies for single numbers, which a seed draws alike wherever difffuzz is installed.

Hypothesis collects the constants of every module outside site-packages, and mixes them into
`st.floats`, and into `st.integers` and `st.sampled_from` once those reach 100. With them, what a
seed draws would depend on the user's own code, and on whether difffuzz runs from a clone.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import TypeVar

import numpy as np
from hypothesis import strategies as st

from difffuzz.model.dtypes import float_format, numpy_dtype

T = TypeVar("T")

_MAX_PLAIN = 99  # Hypothesis collects no integer as small as this
_FAR = 3**50  # nobody writes a constant near it


@cache
def integers(low: int, high: int) -> st.SearchStrategy[int]:
    """Use it in place of `st.integers` wherever a bound can reach 100."""
    if max(-low, high) <= _MAX_PLAIN:
        return st.integers(low, high)
    return st.integers(_FAR + low, _FAR + high).map(lambda number: number - _FAR)


def one_of_many(choices: Sequence[T]) -> st.SearchStrategy[T]:
    """Use it in place of `st.sampled_from` where there can be over 100 choices."""
    return integers(0, len(choices) - 1).map(choices.__getitem__)


SEEDS = integers(0, 2**32 - 1)


@cache
def floats(dtype: str) -> st.SearchStrategy[float]:
    """Any bits, a whole number, or a number that floating point makes awkward."""
    limits, size = float_format(dtype), numpy_dtype(dtype).itemsize
    awkward = [
        *(0.0, math.inf, math.nan, limits.smallest, limits.tiny, limits.largest, limits.eps),
        *(0.5, 1 / 3, 1.1, 1.5, 1.9, 1e-5, 1e7, 1 - limits.eps / 2, 2 + 2 * limits.eps),
        *(2.0**limits.digits - 1, 2.0**limits.digits),
    ]
    return st.one_of(
        integers(0, 256**size - 1).map(lambda bits: np.array(bits, f"u{size}").view(dtype).item()),
        st.builds(math.ldexp, st.integers(-_MAX_PLAIN, _MAX_PLAIN), st.integers(0, 56)),
        st.sampled_from([*awkward, *(-each for each in awkward)]),
    )
