"""Other numbers for a sample: first of its own scale, then extreme ones."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from difffuzz.generate import regions
from difffuzz.model.dtypes import Array, dtype_name, float_format
from difffuzz.model.vectors import is_float, size_of, typical
from difffuzz.usercode.check.inputs.sample import Leaf, Sample

Change = Callable[[Generator, Array], Array]
Extreme = Callable[[Generator, Array, float], Array]  # the float is the largest scale

# Enough for exp to leave any dtype's range. Fourth powers stay within it, so float16 gets less.
MAX_SCALE = 1e4
JITTER = 2.0**-6


def jittered(rng: Generator, numbers: Array, share: float = JITTER) -> Array:
    """Zeros stay, and a large mean keeps its small spread."""
    spread = float(np.ptp(numbers)) if numbers.size and np.isfinite(numbers).all() else 0
    reach = np.where(np.isfinite(numbers), np.minimum(np.abs(numbers), spread or np.inf), 0)
    return np.asarray(numbers + share * reach * rng.uniform(-1, 1, numbers.size))


def jittered_alike(rng: Generator, numbers: Array) -> Array:
    """Equal numbers stay equal."""
    distinct, places = np.unique(numbers, return_inverse=True)
    return np.asarray(jittered(rng, distinct)[places])


def jittered_widely(rng: Generator, numbers: Array) -> Array:
    return jittered(rng, numbers, 0.25)


def redrawn(rng: Generator, numbers: Array) -> Array:
    mean = numbers.mean() if numbers.size else 0
    spread = numbers.std() if numbers.size else 0
    return np.asarray(mean + rng.standard_normal(numbers.size) * (spread or abs(mean) or 1))


def scaled_slightly(rng: Generator, numbers: Array) -> Array:
    return np.asarray(jittered_widely(rng, numbers) * 2 ** rng.uniform(-2, 2))


def scaled(rng: Generator, numbers: Array, max_scale: float) -> Array:
    return np.asarray(redrawn(rng, numbers) * max_scale ** rng.uniform(-1, 1))


def shifted(rng: Generator, numbers: Array, max_scale: float) -> Array:
    return np.asarray(numbers + _large_number(rng, numbers, max_scale))


def with_an_outlier(rng: Generator, numbers: Array, max_scale: float) -> Array:
    """The ends of an array are where a slice is off by one."""
    numbers = numbers.copy()
    if numbers.size:
        numbers[rng.choice([0, -1, *rng.integers(numbers.size, size=2)])] = _large_number(
            rng, numbers, max_scale
        )
    return numbers


def with_zeros(rng: Generator, numbers: Array, max_scale: float) -> Array:
    return np.asarray(numbers * (rng.random(numbers.size) < rng.choice([0, 0.5, 0.9])))


def with_ties(rng: Generator, numbers: Array, max_scale: float) -> Array:
    region = (regions.few_valued, regions.whole)[rng.integers(2)]
    return np.asarray(region(rng, numbers.size, "float64") * typical(numbers))


_NEAR: tuple[Change, ...] = (jittered_widely, redrawn, redrawn, scaled_slightly)
_EXTREME: tuple[Extreme, ...] = (
    *(scaled, scaled, shifted, with_zeros, with_ties),
    *(with_an_outlier,) * 3,
)


def near(sample: Sample, rng: Generator) -> Sample:
    def vary(leaf: Leaf) -> Leaf:
        # New entries would not keep a matrix definite, or far from singular.
        is_matrix = leaf.domain.structure in ("symmetric", "triangular")
        change = jittered if is_matrix else _NEAR[rng.integers(len(_NEAR))]
        return leaf.perturbed(lambda numbers: change(rng, numbers))

    return replace(sample.with_inputs(vary), stage="near")


def extreme(sample: Sample, rng: Generator) -> Sample:
    """In one of its arrays, or now and then in all."""
    floats = [leaf for leaf in sample.inputs.values() if is_float(leaf.values)]
    chosen = floats if not floats or rng.random() < 0.25 else [floats[rng.integers(len(floats))]]
    change = _EXTREME[rng.integers(len(_EXTREME))]

    def vary(leaf: Leaf) -> Leaf:
        if leaf not in chosen:
            return leaf
        max_scale = min(MAX_SCALE, float_format(dtype_name(leaf.values.dtype)).largest ** 0.25)
        return leaf.perturbed(lambda numbers: change(rng, numbers, max_scale))

    return replace(sample.with_inputs(vary), stage="extreme")


def _large_number(rng: Generator, numbers: Array, max_scale: float) -> float:
    return float(
        rng.choice([-1, 1]) * max_scale ** rng.uniform(0.4, 1) * min(size_of(numbers) or 1, 1)
    )
