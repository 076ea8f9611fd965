"""Strategies for the numbers in an array."""

from functools import cache
from math import prod

from hypothesis import strategies as st

from difffuzz.generate.primitives import SEEDS, floats, one_of_many
from difffuzz.generate.regions import Domain, Region, expand, regions_of, without_nan_payloads
from difffuzz.model.case import SCALAR_DTYPES, Dense, Scalar
from difffuzz.model.dtypes import Array, Shape, cast, kind, repeated

# A larger array repeats these, so that even an array that will not shrink makes a small entry.
MAX_DISTINCT = 4093
# A very long one repeats fewer, as the referee reads each of them once.
MAX_DISTINCT_IF_VAST = 251
VAST = 2**14
# Hypothesis takes about as long over one float as NumPy does over a whole recipe.
MAX_DRAWN_SINGLY = 4

_ONE_IN_FIVE = st.sampled_from([False] * 4 + [True])
_DRAWN_SINGLY = ("float16", "float32", "float64")


def sometimes(draw: st.DrawFn) -> bool:
    return draw(_ONE_IN_FIVE)


def draw_values(draw: st.DrawFn, shape: Shape, dtype: str, domain: Domain | None = None) -> Array:
    size = prod(shape)
    if size <= MAX_DRAWN_SINGLY and dtype in _DRAWN_SINGLY and sometimes(draw):
        values = without_nan_payloads(cast([draw(floats(dtype)) for _ in range(size)], dtype))
    else:
        recipe = draw(_recipes(dtype, varied=domain is not None))
        values = expand(recipe, draw(SEEDS), distinct_in(size), dtype, domain)
    return repeated(values, shape)


def distinct_in(size: int) -> int:
    return min(size, MAX_DISTINCT if size < VAST else MAX_DISTINCT_IF_VAST)


def draw_dense(draw: st.DrawFn, shape: Shape, dtype: str, domain: Domain | None = None) -> Dense:
    return Dense(draw_values(draw, shape, dtype, domain))


def draw_scalar(draw: st.DrawFn, beside: str, domain: Domain | None = None) -> Scalar:
    """A Python number to go with an array of dtype `beside`; now and then of another kind."""
    source = draw(st.sampled_from(["float64", "int8"])) if sometimes(draw) else beside
    return Scalar(cast(draw_values(draw, (), source, domain), SCALAR_DTYPES[kind(source)]))


@cache
def _recipes(dtype: str, varied: bool) -> st.SearchStrategy[tuple[Region, ...]]:
    regions = regions_of(dtype, varied=varied)
    pure = [(region,) for region in regions] * len(regions)
    mixed = [(first, second) for first in regions for second in regions]
    return one_of_many(pure + mixed)
