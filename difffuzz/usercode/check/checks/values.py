"""Judging values: against another function, a run in float64, and another way to run."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from difffuzz.model.dtypes import Array, dtype_name, float_format
from difffuzz.model.vectors import is_float, reals, size_of
from difffuzz.model.verdict import Severity
from difffuzz.usercode.check.checks.failure import Flaw, Test
from difffuzz.usercode.check.checks.observation import Observation, alike, distance, shapes_of
from difffuzz.usercode.check.function.under_test import Results
from difffuzz.usercode.check.inputs.trees import Path
from difffuzz.usercode.check.libraries.base import Way

# In roundings, each of which counts the function's condition.
BETWEEN_FUNCTIONS = 32
FROM_FLOAT64 = 1024
IN_HALF_TYPES = 4
DRIFTS = 4
# A result within this factor of overflow may overflow on the way.
RANGE_MARGIN = 1024
# A float64 result this much smaller than the float32 one is a zero, and both are its rounding.
NOISE_RATIO = 2.0**-22
GROSS, NEGLIGIBLE = 0.1, 1e-3  # shares of a result, and of the inputs


def against(ours: Observation, theirs: Observation) -> Iterator[Flaw]:
    """Both run in float64 if they can, so that a slight difference of meaning stands out."""
    other = theirs.subject.name
    if shapes_of(ours.results) != shapes_of(theirs.results):
        got, want = (_shapes_text(each.results) for each in (ours, theirs))
        cause = f"returns {got} where {other} returns {want}"
        yield Flaw("shape", "wrong", cause, ours.sample, got, want)
        return
    best = (ours.wide, theirs.wide) if ours.wide and theirs.wide else (ours.results, theirs.results)
    for path, its in zip(ours.results, theirs.results, strict=True):
        flaw = partial(_flaw, "against", ours, path, theirs.results[its])
        if (position := _lost(ours, path, theirs.results[its], either=True)) is not None:
            seen = flaw(position, severity_of_loss(ours), "")
            yield replace(seen, cause=f"gives {seen.got:.3g} where {other} gives {seen.want:.3g}")
            continue
        left, right = best[0][path], best[1][its]
        if distance(left, right) <= ours.eps * ours.size(path) * is_float(left):
            continue
        noise = ours.rounding(path) + theirs.rounding(its)
        drift = ours.drift(path) + theirs.drift(its)
        allowed = _roundings(ours, BETWEEN_FUNCTIONS) * noise + DRIFTS * drift
        if (gap := distance(left, right)) > allowed:
            how = _difference_text(left, right, gap)
            seen = flaw(_worst(left, right), "wrong", f"differs from {other}: {how}")
            yield replace(seen, allowed=gap / 2, may_be_chance=True)


def against_float64(ours: Observation) -> Iterator[Flaw]:
    """Lost digits count only on ordinary inputs: on extreme ones nearly any function loses some."""
    for path, wide in (ours.wide or {}).items():
        flaw, result = partial(_flaw, "float64", ours, path, wide), ours.results[path]
        dtype = dtype_name(result.dtype)
        if (position := _lost(ours, path, wide, either=False)) is not None:
            cause = f"a step leaves the range of {dtype}; a run in float64 gets through"
            yield flaw(position, severity_of_loss(ours), cause)
            continue
        drift, size = ours.drift(path), ours.size(path)
        is_noise = size < NOISE_RATIO * drift
        if is_noise or not (
            ours.sample.is_ordinary and is_float(result) and drift > ours.eps * size
        ):
            continue
        if drift > _roundings(ours, FROM_FLOAT64) * ours.rounding(path):
            inputs = max(size_of(reals(leaf.values)) for leaf in ours.sample.leaves.values())
            is_gross = drift > max(GROSS * size, NEGLIGIBLE * min(inputs, 1))
            cause = f"loses digits in {dtype}: {drift / size:.2g} of its size, by a run in float64"
            seen = flaw(_worst(result, wide), "wrong" if is_gross else "precision", cause)
            yield replace(seen, allowed=drift / 2, may_be_chance=True)


def against_way(ours: Observation, way: Way, theirs: Results) -> Iterator[Flaw]:
    if shapes_of(ours.results) != shapes_of(theirs):
        got, want = _shapes_text(ours.results), _shapes_text(theirs)
        cause = f"returns {got}, but {want} {way.name}"
        yield Flaw("shape", "wrong", cause, ours.sample, got, want, way=way)
        return
    for (path, result), other in zip(ours.results.items(), theirs.values(), strict=True):
        if (gap := distance(result, other)) <= ours.eps * ours.size(path) * is_float(result):
            continue
        if gap > _roundings(ours, FROM_FLOAT64) * ours.rounding(path) + DRIFTS * ours.drift(path):
            cause = f"gives another result {way.name}"
            seen = _flaw("way", ours, path, other, _worst(result, other), "wrong", cause)
            yield replace(seen, allowed=gap / 2, way=way, may_be_chance=True)


def _flaw(
    test: Test,
    ours: Observation,
    path: Path,
    other: Array,
    position: int,
    severity: Severity,
    cause: str,
) -> Flaw:
    got, want = (float(x[position]) for x in alike(ours.results[path], other))
    allowed = max(abs(want), ours.size(path)) * GROSS
    return Flaw(test, severity, cause, ours.sample, got, want, allowed, path, position=position)


def _lost(ours: Observation, path: Path, other: Array, *, either: bool) -> int | None:
    """Where our result is not finite and the other is. With `either`, the reverse counts too,
    on ordinary inputs."""
    result = ours.results[path]
    if not is_float(result):
        return None
    got, want = alike(result, other)
    most = float_format(dtype_name(result.dtype)).largest / RANGE_MARGIN
    if size_of(want) > most:
        return None
    is_lost = ~np.isfinite(got) & np.isfinite(want)
    if either and ours.sample.is_ordinary:
        is_lost |= ~np.isfinite(want) & (got != want) & (np.isnan(got) != np.isnan(want))
        is_lost |= np.isinf(want) & (got != want)
    return int(is_lost.argmax()) if is_lost.any() else None


def severity_of_loss(ours: Observation) -> Severity:
    return "wrong" if ours.sample.is_ordinary else "range"


def _roundings(ours: Observation, usual: int) -> int:
    return IN_HALF_TYPES if ours.is_half else usual


def _worst(left: Array, right: Array) -> int:
    gaps = np.abs(np.subtract(*alike(left, right)))
    return int(np.where(np.isfinite(gaps), gaps, 0).argmax())


def _difference_text(left: Array, right: Array, gap: float) -> str:
    ours, theirs = (np.nan_to_num(x, posinf=0, neginf=0) for x in alike(left, right))
    if not theirs.any():
        return f"by {gap:.2g} where that gives 0"
    factor = ours @ theirs / (theirs @ theirs)
    if np.count_nonzero(theirs) > 1 and size_of(ours - factor * theirs) < 1e-3 * gap:
        return f"it is {factor:.4g} times that"
    return f"by {gap / size_of(theirs):.2g} of its size"


def _shapes_text(results: Results) -> str:
    shapes = shapes_of(results)
    return f"shape{'s' * (len(shapes) != 1)} {', '.join(map(str, shapes)) or 'of no array'}"
