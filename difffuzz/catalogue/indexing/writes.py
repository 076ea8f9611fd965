"""What becomes of an element to which any number of others are written."""

from typing import Any

import numpy as np

from difffuzz.catalogue.reductions.extremes import extreme
from difffuzz.exact.number import Number, Unspecified
from difffuzz.exact.terms import product, running_total, stored
from difffuzz.model.dtypes import Array, is_inexact
from difffuzz.ops.gathers import NOTHING, Gathered, check_size


def written(a: Array, places: Array, sources: Array) -> Gathered:
    """Each element of the first operand, and the sources whose place it is. NOTHING is no place."""
    check_size(np.size(places))
    sources = np.broadcast_to(sources, np.shape(places))[places != NOTHING]
    places = np.asarray(places)[places != NOTHING]
    order = np.argsort(places, kind="stable")
    places, sources = places[order], sources[order]
    turns = np.arange(places.size) - np.searchsorted(places, places)
    most = int(turns.max(initial=0)) + 1
    check_size(a.size * most)
    table = np.full((a.size, most), NOTHING)
    table[places, turns] = sources
    return Gathered(a.shape, [a, table.reshape(*a.shape, most)])


def overwritten(x: Number, sources: Array) -> Any:
    sources = stored(sources)
    if len({repr(each.plain) for each in sources}) > 1:
        raise Unspecified("any of several writes may come last")
    return sources[0] if len(sources) else x


def combined(x: Number, sources: Array, *, reduce: str, include_self: bool = True) -> Any:
    if not len(numbers := stored(sources)):
        return x
    numbers = np.append(numbers, np.array([x] * include_self, object))
    if reduce in ("amax", "amin"):
        return extreme(max if reduce == "amax" else min, numbers)
    if reduce == "mean":
        if not is_inexact(x.dtype):
            raise Unspecified("the docs do not say how a mean of integers is rounded")
        return running_total(numbers) / len(numbers)
    return product(numbers) if reduce == "prod" else running_total(numbers)


def added(x: Number, sources: Array) -> Any:
    return combined(x, sources, reduce="sum")
