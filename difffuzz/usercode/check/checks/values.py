"""Checking values: against another function, a run in float64, and other execution modes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from difffuzz.backends.runtime import ExecutionMode
from difffuzz.model.dtypes import Array, dtype_name, float_format
from difffuzz.model.vectors import is_float, reals, size_of
from difffuzz.model.verdict import Severity
from difffuzz.usercode.check.checks.failure import Failure, FailureKind
from difffuzz.usercode.check.checks.observation import (
    Observation,
    as_reals,
    distance,
    paired,
    shapes_of,
)
from difffuzz.usercode.check.function.under_test import Results
from difffuzz.usercode.check.inputs.layouts import masks_of, mirrored, unmasked
from difffuzz.usercode.check.inputs.trees import KeyPath, keys_in

# Tolerances, in units of `Observation.rounding`, which includes the function's conditioning.
BETWEEN_FUNCTIONS = 32
FROM_FLOAT64 = 1024
IN_HALF_TYPES = 4
WIDE_GAPS = 4  # added to a tolerance, in units of `Observation.wide_gap`
# A result within this factor of overflow may overflow on the way.
RANGE_MARGIN = 1024
# A float64 result this much smaller than the float32 one is a zero, and both are its rounding.
NOISE_RATIO = 2.0**-22
FINITE_MASKS = (2.0**13, 2.0**14)  # each dtype holds them
GROSS, NEGLIGIBLE = 0.1, 1e-3  # errors, as shares of the result and of the inputs


def against(ours: Observation, theirs: Observation) -> Iterator[Failure]:
    """Both run in float64 if they can, so that a slight difference of meaning stands out."""
    other = theirs.function.name
    if failure := _other_structure(ours, theirs):
        yield failure
        return
    best = (ours.wide, theirs.wide) if ours.wide and theirs.wide else (ours.results, theirs.results)
    for path, their_path in zip(ours.results, paired(ours.results, theirs.results), strict=True):
        their_result = theirs.results[their_path]
        make_failure = partial(_failure, "against", ours, path, their_result)
        if (position := _first_nonfinite(ours, path, their_result, either=True)) is not None:
            failure = make_failure(position, severity_of_nonfinite(ours), "")
            cause = f"gives {failure.got:.3g} where {other} gives {failure.want:.3g}"
            yield replace(failure, cause=cause)
            continue
        left, right = best[0][path], best[1][their_path]
        if distance(left, right) <= ours.eps * ours.size(path) * is_float(left):
            continue
        noise = ours.rounding(path) + theirs.rounding(their_path)
        wide_gap = ours.wide_gap(path) + theirs.wide_gap(their_path)
        allowed = _roundings(ours, BETWEEN_FUNCTIONS) * noise + WIDE_GAPS * wide_gap
        if (gap := distance(left, right)) > allowed:
            how = _difference_text(left, right, gap)
            failure = make_failure(_worst(left, right), "wrong", f"differs from {other}: {how}")
            yield replace(failure, allowed=gap / 2, may_be_spurious=True)


def _other_structure(ours: Observation, theirs: Observation) -> Failure | None:
    """A dict may stand for a tuple, but not for a dict with other keys."""
    got, want = (sorted(filter(None, map(keys_in, x.results))) for x in (ours, theirs))
    if got and want and got != want:
        texts = [f"the keys {', '.join(map('.'.join, each))}" for each in (got, want)]
    else:
        in_order = {x: theirs.results[x] for x in paired(ours.results, theirs.results)}
        if shapes_of(ours.results) == shapes_of(in_order):
            return None
        texts = [_shapes_text(each) for each in (ours.results, in_order)]
    cause = f"returns {texts[0]} where {theirs.function.name} returns {texts[1]}"
    return Failure("shape", "wrong", cause, ours.sample, texts[0], texts[1])


def against_a_finite_mask(ours: Observation) -> Iterator[Failure]:
    """Many functions have no value at -inf. One that takes a mask at one end of a row, and to which
    a very negative number is the same, should take it at the other end too."""
    if not (masks_of(ours.sample) and _has_nan(ours.results)):
        return
    function, sample = ours.function, ours.sample
    near, far = (function.results(unmasked(sample, -x)) for x in FINITE_MASKS)
    if _has_nan(function.results(mirrored(sample))) or _has_nan(near) or _has_nan(far):
        return
    for path, result in near.items():
        position = _first_nonfinite(ours, path, result, either=False)
        is_hidden = distance(result, far[path]) <= ours.eps * ours.size(path)
        if position is not None and is_hidden:
            cause = "gives NaN for a mask of -inf at one end of a row, and not at the other"
            yield _failure("mask", ours, path, result, position, "wrong", cause)


def _has_nan(results: Results) -> bool:
    return any(np.isnan(reals(each)).any() for each in results.values())


def against_float64(ours: Observation) -> Iterator[Failure]:
    """Lost digits count only on ordinary inputs: on extreme ones nearly any function loses some."""
    for path, wide in (ours.wide or {}).items():
        make_failure, result = partial(_failure, "float64", ours, path, wide), ours.results[path]
        dtype = dtype_name(result.dtype)
        if (position := _first_nonfinite(ours, path, wide, either=False)) is not None:
            cause = f"a step leaves the range of {dtype}; a run in float64 gets through"
            yield make_failure(position, severity_of_nonfinite(ours), cause)
            continue
        gap, size = ours.wide_gap(path), ours.size(path)
        is_noise = size < NOISE_RATIO * gap
        is_ordinary = ours.sample.is_ordinary or ours.sample.is_long
        if is_noise or not (is_ordinary and is_float(result) and gap > ours.eps * size):
            continue
        if gap > _roundings(ours, FROM_FLOAT64) * ours.rounding(path):
            inputs = max(size_of(reals(leaf.values)) for leaf in ours.sample.leaves.values())
            is_gross = gap > max(GROSS * size, NEGLIGIBLE * min(inputs, 1))
            severity: Severity = "wrong" if is_gross else "precision"
            cause = f"loses digits in {dtype}: {gap / size:.2g} of its size, by a run in float64"
            failure = make_failure(_worst(result, wide), severity, cause)
            yield replace(failure, allowed=gap / 2, may_be_spurious=True)


def against_mode(ours: Observation, mode: ExecutionMode, theirs: Results) -> Iterator[Failure]:
    for failure in _between_ways(ours, theirs, "way", mode.name, trusts_theirs=mode.is_eager):
        yield replace(failure, mode=mode)


def against_plain_layout(ours: Observation) -> Iterator[Failure]:
    if ours.sample.view != "contiguous" or ours.sample.is_poisoned:
        theirs = ours.function.results(ours.sample.plainly_laid_out)
        way = "on contiguous inputs in clean memory"
        yield from _between_ways(ours, theirs, "layout", way, trusts_theirs=True)


def _between_ways(
    ours: Observation, theirs: Results, kind: FailureKind, way: str, *, trusts_theirs: bool
) -> Iterator[Failure]:
    if shapes_of(ours.results) != shapes_of(theirs):
        got, want = _shapes_text(ours.results), _shapes_text(theirs)
        of_shapes: FailureKind = "shape" if kind == "way" else kind
        yield Failure(
            of_shapes, "wrong", f"returns {got}, but {want} {way}", ours.sample, got, want
        )
        return
    cause = f"gives another result {way}"
    for (path, result), other in zip(ours.results.items(), theirs.values(), strict=True):
        # On extreme inputs, either way may overflow where the other does not.
        is_clear = trusts_theirs and (ours.sample.is_ordinary or ours.sample.is_long)
        position = _first_nonfinite(ours, path, other, either=False) if is_clear else None
        if position is not None:
            yield _failure(kind, ours, path, other, position, "wrong", cause)
        if (gap := distance(result, other)) <= ours.eps * ours.size(path) * is_float(result):
            continue
        noise = _roundings(ours, FROM_FLOAT64) * ours.rounding(path)
        if gap > noise + WIDE_GAPS * ours.wide_gap(path):
            failure = _failure(kind, ours, path, other, _worst(result, other), "wrong", cause)
            yield replace(failure, allowed=gap / 2, may_be_spurious=True)


def _failure(
    kind: FailureKind,
    ours: Observation,
    path: KeyPath,
    other: Array,
    position: int,
    severity: Severity,
    cause: str,
) -> Failure:
    got, want = (float(x[position]) for x in as_reals(ours.results[path], other))
    allowed = max(abs(want), ours.size(path)) * GROSS
    return Failure(kind, severity, cause, ours.sample, got, want, allowed, path, position=position)


def _first_nonfinite(ours: Observation, path: KeyPath, other: Array, *, either: bool) -> int | None:
    """Where our result is not finite and the other is. With `either`, the reverse counts too,
    on ordinary inputs."""
    result = ours.results[path]
    if not is_float(result):
        return None
    got, want = as_reals(result, other)
    limit = float_format(dtype_name(result.dtype)).largest / RANGE_MARGIN
    if size_of(want) > limit:
        return None
    is_nonfinite = ~np.isfinite(got) & np.isfinite(want)
    if either and ours.sample.is_ordinary:
        is_nonfinite |= ~np.isfinite(want) & (got != want) & (np.isnan(got) != np.isnan(want))
        is_nonfinite |= np.isinf(want) & (got != want)
    if ours.sample.stage == "extreme" and (masks := masks_of(ours.sample)):
        # What a function makes of -inf itself is its own affair, but not of the numbers beside it.
        is_elementwise = any(x.values.shape == result.shape for x in ours.sample.inputs.values())
        is_nonfinite &= np.isnan(got) & (is_nonfinite.sum() > masks or not is_elementwise)
    return int(is_nonfinite.argmax()) if is_nonfinite.any() else None


def severity_of_nonfinite(ours: Observation) -> Severity:
    return "wrong" if ours.sample.is_ordinary else "range"


def _roundings(ours: Observation, usual: int) -> int:
    return IN_HALF_TYPES if ours.is_half else usual


def _worst(left: Array, right: Array) -> int:
    gaps = np.abs(np.subtract(*as_reals(left, right)))
    return int(np.where(np.isfinite(gaps), gaps, 0).argmax())


def _difference_text(left: Array, right: Array, gap: float) -> str:
    ours, theirs = (np.nan_to_num(x, posinf=0, neginf=0) for x in as_reals(left, right))
    if not theirs.any():
        return f"by {gap:.2g} where that gives 0"
    factor = ours @ theirs / (theirs @ theirs)
    if np.count_nonzero(theirs) > 1 and size_of(ours - factor * theirs) < 1e-3 * gap:
        return f"it is {factor:.4g} times that"
    return f"by {gap / size_of(theirs):.2g} of its size"


def _shapes_text(results: Results) -> str:
    shapes = shapes_of(results)
    return f"shape{'s' * (len(shapes) != 1)} {', '.join(map(str, shapes)) or 'of no array'}"
