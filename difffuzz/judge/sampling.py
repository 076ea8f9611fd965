"""Which elements of a large result are worth an oracle's time."""

import zlib
from collections.abc import Sequence
from functools import reduce

import numpy as np

from difffuzz.model.dtypes import Array, cast, dtype_name, float_format, is_inexact

AGREEMENT_ULPS = 2
FROM_EACH_REGION = 3
MAX_SORTED = 4096  # of a longer list of elements, a sample is sorted into regions


def choose(result: Array, others: Sequence[Array], most: int) -> list[int]:
    """Up to `most` flat positions: doubtful from each region first, then values on which all agree.

    The others are what the other libraries gave, and this one in a wider dtype. All of them can be
    wrong together, and there may be none, so agreement lowers the odds of a look but never rules
    it out.
    """
    if result.size <= most:
        return list(range(result.size))
    result = result.ravel()
    rng = np.random.default_rng(zlib.crc32(result[:MAX_SORTED].tobytes()))
    doubtful = [x for other in others for x in _doubtful(result, other.ravel(), rng)[: most // 2]]
    sample = rng.choice(result.size, min(result.size, MAX_SORTED), replace=False)
    by_region = sample[_spread(_regions(cast(result[sample], "complex128")))]
    ends = [result.size - 1, 0]  # where vector loops hand over to scalar ones
    ordered = [*dict.fromkeys(doubtful)][: (most + 1) // 2]
    ordered += [*ends, *by_region[: most // 4], *sample[:most]]
    return [int(position) for position in dict.fromkeys(ordered)][:most]


def ulps_apart(results: Sequence[Array]) -> Array:
    """For each element, how many floats lie between the furthest of these results of one dtype.

    It is a vast number where signs differ, or only some are NaN.
    """
    first, *others = results
    unsigned = f"u{first.itemsize}"
    bits = [each.view(unsigned) for each in results]
    gaps = reduce(np.maximum, bits) - reduce(np.minimum, bits)
    if (is_nan := np.isnan(first)).any():
        gaps *= ~reduce(np.logical_and, map(np.isnan, others), is_nan)
    return np.asarray(gaps)


def _doubtful(result: Array, other: Array, rng: np.random.Generator) -> list[int]:
    """Where they differ: a few from each pair of regions and each size of gap, widest first."""
    dtype = dtype_name(result.dtype)
    with np.errstate(all="ignore"):
        other = cast(other, dtype) if is_inexact(dtype) else other
        places = np.flatnonzero((result != other) & ((result == result) | (other == other)))
        ours, theirs = (
            x[places] if dtype == "float32" else cast(x[places], "complex128")
            for x in (result, other)
        )
        gaps = np.nan_to_num(np.abs(ours - theirs) / np.abs(ours), nan=1, posinf=1)
    if is_inexact(dtype):
        wide = np.flatnonzero(gaps > AGREEMENT_ULPS * float_format(dtype).eps)
        places, ours, theirs, gaps = places[wide], ours[wide], theirs[wide], gaps[wide]
    sample = rng.choice(len(places), min(len(places), MAX_SORTED), replace=False)
    sample = np.append(sample, [gaps.argmax()] if len(gaps) else []).astype(int)
    closeness = np.clip(-np.frexp(gaps[sample])[1] // 3, 0, None).astype(np.int64)
    classes = (closeness * 2**16 + _regions(ours[sample])) * 2**16 + _regions(theirs[sample])
    ranked = _spread(classes)
    return [int(x) for x in places[sample[ranked[np.argsort(closeness[ranked], kind="stable")]]]]


def _regions(values: Array) -> Array:
    """A small integer for each class of value: NaN, infinite, zero, or a sign and a size."""
    real = values.real
    size = np.frexp(np.where(np.isfinite(real), real, 0))[1] // 8 + 200
    special = [np.isnan(real), np.isinf(real), real == 0]
    return np.asarray(np.select(special, [0, 1, 2], size).astype(np.int64) * 2 + (real < 0))


def _spread(regions: Array) -> Array:
    """Places in `regions`: the first of each region, then the second of each, and so on."""
    order = np.argsort(regions, kind="stable")
    rank = np.arange(len(order)) - np.searchsorted(regions[order], regions[order])
    few = rank < FROM_EACH_REGION
    return np.asarray(order[few][np.lexsort((order[few], rank[few]))])
