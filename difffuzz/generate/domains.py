"""Where an argument of an elementwise op mostly lies. A few values always stray outside."""

import numpy as np
from numpy.random import Generator

from difffuzz.generate.regions import Domain
from difffuzz.model.dtypes import Array

STRAYS = 0.1
# The order of a special function. Further out, few libraries try and the referee often stalls.
MODERATE = (2.0**-20, 2.0**10)
IMMODERATE_STRAYS = 0.01


def anywhere(rng: Generator, values: Array) -> Array:
    return values


def positive(rng: Generator, values: Array) -> Array:
    return np.where(rng.random(values.size) < STRAYS, values, np.abs(values))


def within_one(rng: Generator, values: Array) -> Array:
    if values.dtype.kind in "biu":
        return values
    stays = (rng.random(values.size) < STRAYS) | ~(np.abs(values) > 1)
    return np.where(stays, values, 1 / values)


def probability(rng: Generator, values: Array) -> Array:
    return within_one(rng, positive(rng, values))


def moderate(rng: Generator, values: Array) -> Array:
    low, high = MODERATE
    sizes = np.abs(values.astype(np.float64))
    is_extreme = np.isfinite(sizes) & (sizes > 0) & ((sizes < low) | (sizes > high))
    moves = is_extreme & (rng.random(values.size) > IMMODERATE_STRAYS)
    nearer = (high ** rng.uniform(-0.2, 1, values.size)).astype(values.dtype)
    return np.where(moves, np.where(values < 0, -nearer, nearer), values) if moves.any() else values


def moderate_positive(rng: Generator, values: Array) -> Array:
    return positive(rng, moderate(rng, values))


def angle_up_to(end: float) -> Domain:
    return lambda rng, values: np.where(np.isfinite(values), np.abs(values) % end, values)


def exponent(rng: Generator, values: Array) -> Array:
    values = moderate(rng, values)
    if values.dtype.kind in "biu":
        return values
    return np.where(rng.random(values.size) < STRAYS, values, np.rint(values))


def bit_count(rng: Generator, values: Array) -> Array:
    return np.where(rng.random(values.size) < STRAYS, values, values % (8 * values.itemsize))
