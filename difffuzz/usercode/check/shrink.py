"""Making the sample of a failure smaller and its numbers rounder."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.errors import HypothesisException

from difffuzz.model.dtypes import Array, repeated
from difffuzz.model.vectors import is_float, reals, typical
from difffuzz.shrink.candidates import chunks
from difffuzz.usercode.check.checks.failure import Failure
from difffuzz.usercode.check.inputs import trees
from difffuzz.usercode.check.inputs.sample import ARGUMENTS, Leaf, Sample

Reproduce = Callable[[Failure, Sample], Failure | None]

MAX_SHRINK_SECONDS = 10.0
MAX_PERIOD = 16  # an array that has to stay large is made to repeat up to this many numbers


def shrunk(failure: Failure, reproduce: Reproduce) -> Failure:
    deadline = time.monotonic() + MAX_SHRINK_SECONDS
    passes = (_fewer_items, _shorter_axes, _plainer_layouts, _simpler_cotangents, _simpler_numbers)
    for shrink_pass in (*passes, *passes[:2]):
        while time.monotonic() < deadline:
            simpler = (x for x in shrink_pass(failure.sample) if _cost(x) < _cost(failure.sample))
            in_time = (x for x in simpler if time.monotonic() < deadline)
            if not (step := next(filter(None, (reproduce(failure, x) for x in in_time)), None)):
                break
            failure = step
    return failure


def shrunk_by_hypothesis(
    failure: Failure, reproduce: Reproduce, strategy: st.SearchStrategy[Sample]
) -> Failure:
    """No public call shrinks a given value, so Hypothesis has to find the fault anew."""
    deadline, found = time.monotonic() + MAX_SHRINK_SECONDS, [failure]

    def fails(drawn: Sample) -> bool:
        sample = replace(failure.sample, arguments=drawn.arguments)
        if time.monotonic() < deadline and (reproduced := reproduce(failure, sample)):
            found.append(reproduced)
            return True
        return False

    settings = hypothesis.settings(database=None, max_examples=500, deadline=None)
    with suppress(HypothesisException):
        hypothesis.find(strategy, fails, settings=settings, random=random.Random(0))
    return min(reversed(found), key=lambda each: _cost(each.sample))


def _cost(sample: Sample) -> tuple[int, ...]:
    """Lower is simpler: fewer arrays, then fewer elements, a plainer layout, and fewer digits."""
    runs = (np.unique(reals(x.values)[:256]) for x in sample.inputs.values())
    digits = sum(len(f"{x:.6g}") for x in chain(sample.cotangent, *runs))
    return (
        len(sample.inputs),
        sample.elements,
        (sample.view != "contiguous") + sample.is_poisoned,
        digits,
    )


def _fewer_items(sample: Sample) -> Iterator[Sample]:
    """Lists of one length lose the same items."""
    lengths = {len(x) for x in _lists(sample.arguments)}
    for length in lengths:
        for cut in chunks(length):
            yield replace(sample, arguments=_without(sample.arguments, length, cut))


def _lists(tree: Any) -> Iterator[list[Any]]:
    if _is_list_of_arrays(tree):
        yield tree
    elif isinstance(tree, list | tuple | dict):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from _lists(item)


def _without(tree: Any, length: int, cut: range) -> Any:
    if _is_list_of_arrays(tree):
        return [x for i, x in enumerate(tree) if len(tree) != length or i not in cut]
    if isinstance(tree, dict):
        return {key: _without(item, length, cut) for key, item in tree.items()}
    is_plain = type(tree) in (list, tuple)
    return type(tree)(_without(item, length, cut) for item in tree) if is_plain else tree


def _is_list_of_arrays(tree: Any) -> bool:
    return isinstance(tree, list) and any(isinstance(x, Leaf) for _, x in trees.leaves(tree))


def _shorter_axes(sample: Sample) -> Iterator[Sample]:
    """Cut axes of one name together. Then cut an example's singly: they may match by accident."""
    axes = [
        (path, axis, name, leaf.values.shape[axis])
        for path, leaf in sample.inputs.items()
        for axis, name in enumerate(leaf.axes)
        if name
    ]
    groups = [[x for x in axes if x[2:] == kind] for kind in dict.fromkeys(x[2:] for x in axes)]
    groups += [[x] for group in groups if len(group) > 1 for x in group if x[2].isdigit()]
    for group in groups:
        (path, _, name, length), *_ = group
        least = sample.leaves[path].ranges.get(name, [0])[0]
        # Halving a long axis can lose a fault that needs a part of a block.
        kept = (2**power + 1 for power in range(length.bit_length()) if length > MAX_PERIOD)
        for cut in (*(range(x, length) for x in kept if x < length), *chunks(length)):
            if length - len(cut) >= least:
                yield sample.with_leaves(partial(_cropped, group, cut))


def _cropped(group: list[Any], cut: range, path: trees.KeyPath, leaf: Leaf) -> Leaf:
    values, (*_, name, length) = leaf.values, group[0]
    for axis in (axis for place, axis, *_ in group if place == path):
        values = np.delete(values, cut, axis)
    if leaf.domain.bound == name:
        values = np.asarray(np.minimum(values, length - len(cut) - 1))
    is_changed = values is not leaf.values
    return leaf.with_values(values).perturbed(lambda numbers: numbers) if is_changed else leaf


def _plainer_layouts(sample: Sample) -> Iterator[Sample]:
    yield from (sample.plainly_laid_out, replace(sample, view="contiguous"))
    yield replace(sample, is_poisoned=False)


def _simpler_cotangents(sample: Sample) -> Iterator[Sample]:
    return (replace(sample, cotangent=x) for x in ((1.0,), (2.0,), (1.0, 2.0), (1.0, 2.0, 3.0)))


def _simpler_numbers(sample: Sample) -> Iterator[Sample]:
    for path, leaf in sample.leaves.items():
        if path[0] == ARGUMENTS and is_float(leaf.values):
            for change in _simpler(reals(leaf.values)):
                yield sample.with_leaf(path, leaf.perturbed(lambda _, new=change: new))  # type: ignore[misc]


def _simpler(numbers: Array) -> Iterator[Array]:
    unit = 10.0 ** round(np.log10(typical(numbers)))
    counted = np.arange(numbers.size) % 9 + 1.0
    for simple in (counted, counted * unit, np.copysign(counted * unit, numbers)):
        yield np.where(np.isfinite(numbers), simple, numbers)  # a mask stays
    for period in (1, 2, 3, 7, MAX_PERIOD) if numbers.size > MAX_PERIOD else ():
        yield repeated(numbers[:period], numbers.shape)
    distinct, places = np.unique(numbers, return_inverse=True)
    for digits in (1, 2, 3) if distinct.size < 2**12 else ():
        yield np.array([float(f"{x:.{digits}g}") for x in distinct])[places]
    for position in range(numbers.size if numbers.size <= MAX_PERIOD else 0):
        for plain in (1, float(f"{numbers[position]:.1g}")):
            yield np.where(np.arange(numbers.size) == position, plain, numbers)
