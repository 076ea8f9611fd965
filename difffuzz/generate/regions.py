"""Regions of a dtype's values. None is here for the sake of a known bug."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from difffuzz.model.dtypes import (
    Array,
    cast,
    component,
    dtype_name,
    float_format,
    integer_range,
    is_inexact,
    kind,
    numpy_dtype,
)

Region = Callable[[Generator, int, str], Array]
# Moves most of an array's values to where an op has something to say about them.
Domain = Callable[[Generator, Array], Array]


def whole(rng: Generator, size: int, dtype: str) -> Array:
    return rng.integers(1, 10, size) * _signs(rng, size, dtype)


def ordinary(rng: Generator, size: int, dtype: str) -> Array:
    return np.asarray(rng.standard_normal(size) * rng.choice([0.3, 1, 3, 10, 30]))


def special(rng: Generator, size: int, dtype: str) -> Array:
    limits = float_format(dtype)
    magnitudes = [0, 1, math.inf, math.nan, limits.largest, limits.tiny, limits.smallest]
    return np.asarray(rng.choice(magnitudes, size) * _signs(rng, size, dtype))


def any_bits(rng: Generator, size: int, dtype: str) -> Array:
    return np.frombuffer(rng.bytes(size * numpy_dtype(dtype).itemsize), numpy_dtype(dtype))


def log_uniform(rng: Generator, size: int, dtype: str) -> Array:
    reach = min(math.log2(float_format(dtype).largest), rng.choice([8, 30, 2000]))
    return np.asarray(2 ** rng.uniform(-reach, reach, size) * _signs(rng, size, dtype))


def landmarks(dtype: str) -> list[float]:
    limits = float_format(dtype)
    return [
        *range(1, 9),
        *(turns * math.pi / 2 for turns in range(1, 5)),
        *(2.0**bits for bits in (-1, 7, 8, 15, 24, 31, 53, 63)),
        *(f(end) for f in (math.log, math.sqrt) for end in (limits.largest, limits.tiny)),
    ]


def near_landmarks(rng: Generator, size: int, dtype: str) -> Array:
    limits = float_format(dtype)
    distance = np.exp(rng.uniform(math.log(limits.eps / 2), math.log(0.05), size))
    near = rng.choice(landmarks(dtype), size) * (1 + distance * _signs(rng, size, dtype))
    return np.asarray(near * _signs(rng, size, dtype))


def range_ends(rng: Generator, size: int, dtype: str) -> Array:
    """Just inside the normal numbers, where a step of an op may leave them."""
    limits = float_format(dtype)
    inward = 2 ** rng.uniform(0, limits.digits / 3, size)
    ends = np.where(rng.random(size) < 0.5, limits.tiny * inward, limits.largest / inward)
    return np.asarray(ends * _signs(rng, size, dtype))


def round_numbers(rng: Generator, size: int, dtype: str) -> Array:
    """Whole numbers and halves, into the thousands: poles, ties and orders lie there."""
    halves = np.round(2 ** rng.uniform(0, 12, size))
    return np.asarray(
        np.where(rng.random(size) < 0.5, halves, halves / 2) * _signs(rng, size, dtype)
    )


def offset(rng: Generator, size: int, dtype: str) -> Array:
    """A large mean with a small spread."""
    return np.asarray(rng.choice([-1, 1]) * 10 ** rng.uniform(1, 4) + rng.standard_normal(size))


def few_valued(rng: Generator, size: int, dtype: str) -> Array:
    """Constant, or full of ties."""
    return np.asarray(rng.choice(ordinary(rng, int(rng.integers(1, 4)), dtype), size))


def quantised(rng: Generator, size: int, dtype: str) -> Array:
    return np.asarray(rng.integers(0, 256, size) / rng.choice([1, 255]))


def integer_edges(rng: Generator, size: int, dtype: str) -> Array:
    low, high = integer_range(dtype)
    centres = (low, 0, high, 2**7, 2**8, 2**15, 2**24, 2**31, 2**53)
    edges = [centre + step for centre in centres for step in (-1, 0, 1)]
    return rng.choice(np.array([edge for edge in edges if low <= edge <= high], dtype), size)


def coin_flips(rng: Generator, size: int, dtype: str) -> Array:
    return rng.random(size) < 0.7


# A repeated region is drawn more often. Faults of structure show best in plain numbers.
_FLOAT_REGIONS = (
    *(whole, whole, ordinary, ordinary, ordinary, special, special),
    *(any_bits, log_uniform, near_landmarks, offset, few_valued, quantised),
)
_REGIONS: dict[str, Sequence[Region]] = {
    "float": _FLOAT_REGIONS,
    "complex": _FLOAT_REGIONS,
    "integer": (whole, whole, whole, integer_edges, any_bits),
    "bool": (coin_flips,),
}


# An elementwise op's faults lie in its numbers.
_VARIED_FLOAT_REGIONS = (
    *(whole, ordinary, ordinary, special, any_bits, log_uniform, log_uniform),
    *(near_landmarks, near_landmarks, range_ends, round_numbers, offset),
)


def regions_of(dtype: str, *, varied: bool = False) -> Sequence[Region]:
    return _VARIED_FLOAT_REGIONS if varied and is_inexact(dtype) else _REGIONS[kind(dtype)]


def expand(
    regions: Sequence[Region], seed: int, size: int, dtype: str, domain: Domain | None = None
) -> Array:
    """`size` values, mostly from the first region, with the others sprinkled in."""
    rng = np.random.default_rng(seed)
    if kind(dtype) != "complex":
        values = _mix(regions, rng, size, dtype)
        with np.errstate(all="ignore"):
            return without_nan_payloads(cast(domain(rng, values), dtype)) if domain else values
    parts = _mix(regions, rng, 2 * size, component(dtype))
    if domain is None:
        parts[~np.isfinite(parts)] = 0  # only elementwise ops have rules for complex infinities
    else:
        on_axis = rng.random(2 * size) < 0.1  # where the branch cuts lie
        parts[on_axis] = np.copysign(0, parts[on_axis])
    return without_nan_payloads(parts).view(dtype)


def alike(first: Array, other: Array, seed: int) -> Array:
    """`other`, with a third of its floats tied to those of `first`, close, or of the same size."""
    dtype = dtype_name(other.dtype)
    if first.shape != other.shape or first.dtype != other.dtype or not is_inexact(dtype):
        return other
    rng = np.random.default_rng(seed)
    near = 1 + float_format(dtype).eps * 2 ** rng.uniform(0, 8, other.shape)
    kinds = rng.integers(0, 4, other.shape)
    factors = np.select([kinds == 0, kinds == 1], [1, near], 2 ** rng.uniform(-2, 2, other.shape))
    with np.errstate(all="ignore"):
        tied = cast(cast(first, "complex128") * factors, dtype)
        is_tied = (rng.random(other.shape) < 1 / 3) & np.isfinite(tied)
    return np.where(is_tied, tied, other)


def _mix(regions: Sequence[Region], rng: Generator, size: int, dtype: str) -> Array:
    with np.errstate(all="ignore"):
        values, *others = (cast(region(rng, size, dtype), dtype) for region in regions)
        for other in others:
            chosen = rng.random(size) < rng.choice([0.5, 1.5 / max(size, 3)])
            values[chosen] = other[chosen]
        return without_nan_payloads(values)


def without_nan_payloads(values: Array) -> Array:
    """A snippet can only spell the usual NaN."""
    nans = values != values
    if nans.any():
        values[nans] = np.nan
    return values


def _signs(rng: Generator, size: int, dtype: str) -> Array:
    return np.ones(size, int) if dtype.startswith("u") else rng.integers(0, 2, size) * 2 - 1
