"""Making a small case of any op long, along the axes that have to grow together."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice, product
from math import prod

import numpy as np
from numpy.random import Generator

from difffuzz.generate import blocks
from difffuzz.generate.values import MAX_DISTINCT
from difffuzz.model.case import Case, Dense, Index, Operand
from difffuzz.model.dtypes import FLOATS, Array, cast, repeated
from difffuzz.model.views import EXPANDED_AXES, View, fits

MAX_STRETCHED = 2**18  # elements, in all operands
MAX_GROUPS = 48  # of axes, that are tried for one dimension
TRIAL_FACTOR = 7
MASKED_SHARE, FEATURED_SHARE, STRIDED_SHARE = 0.2, 0.35, 0.3
_STRIDED: tuple[View, ...] = ("narrowed", "swapped", "swapped", "transposed", "sliced")

Axis = tuple[int, int]  # an operand's place, and one of its axes
Dimension = tuple[Axis, ...]  # axes that keep one length


class Stretcher:
    """Only the op knows which axes belong together, so that is found by asking what is valid."""

    def __init__(
        self, case: Case, is_valid: Callable[[Case], bool], rng: Generator, *, is_structured: bool
    ) -> None:
        self._case = replace(case, aliases=(), context="plain")
        self._is_valid, self._rng, self._is_structured = is_valid, rng, is_structured
        self._axes = [(x, y) for x, z in enumerate(case.operands) for y in range(len(z.shape))]
        self._dimensions: dict[Axis, list[Dimension]] = {}

    def stretched(self) -> Case | None:
        """One dimension is long, and up to two more are as long as a block."""
        rng, lengths = self._rng, dict[Axis, int]()
        for place in rng.permutation(len(self._axes))[: rng.choice([1, 1, 2, 3, 4])]:
            dimension = self._dimension_of(self._axes[place])
            if dimension and not lengths.keys() & set(dimension):
                lengths |= self._lengthened(dimension, lengths)
        if not lengths:
            return None
        tiled = self._tiled(lengths)
        return next(filter(self._is_valid, self._refilled(tiled, next(iter(lengths)))), tiled)

    def _dimension_of(self, axis: Axis) -> Dimension | None:
        """The fewest axes that can grow with it, or else the most, as in self-attention."""
        if axis not in self._dimensions:
            groups = sorted(islice(self._groups_with(axis), MAX_GROUPS**2), key=len)
            groups = list(dict.fromkeys(groups[: MAX_GROUPS // 2] + groups[-MAX_GROUPS // 2 :]))
            trial = TRIAL_FACTOR * self._length(axis)
            grown = ((x, self._tiled(dict.fromkeys(x, trial))) for x in groups)
            self._dimensions[axis] = [group for group, case in grown if self._is_valid(case)]
        valid = self._dimensions[axis]
        return valid[-1 if self._rng.random() < 0.3 else 0] if valid else None

    def _groups_with(self, axis: Axis) -> Iterator[Dimension]:
        """From each operand, none of its axes of that length, one of them, or the last two."""
        choices = []
        for place in range(len(self._case.operands)):
            alike = [
                x for x in self._axes if x[0] == place and self._length(x) == self._length(axis)
            ]
            own: list[Dimension] = [(), *((x,) for x in alike), tuple(alike[-2:])]
            choices.append([x for x in dict.fromkeys(own) if place != axis[0] or axis in x])
        return (sum(parts, ()) for parts in product(*choices))

    def _lengthened(self, dimension: Dimension, lengths: Mapping[Axis, int]) -> dict[Axis, int]:
        """Empty if no length fits. One may have to stay a multiple of the old, as for groups."""
        powers = blocks.SHORT_POWERS if lengths else blocks.LONG_POWERS
        most, old = 2**17, self._length(dimension[0])
        while length := blocks.length_by_a_block(self._rng, powers, most):
            for each in dict.fromkeys([length, length + -length % old]):
                tried = {**lengths, **dict.fromkeys(dimension, each)}
                is_small = sum(map(prod, self._shapes(tried))) <= MAX_STRETCHED
                if is_small and self._is_valid(self._tiled(tried)):
                    return tried
            most = length // 2
        return {}

    def _length(self, axis: Axis) -> int:
        return self._case.operands[axis[0]].shape[axis[1]]

    def _shapes(self, lengths: Mapping[Axis, int]) -> list[tuple[int, ...]]:
        return [
            tuple(lengths.get((place, axis), side) for axis, side in enumerate(operand.shape))
            for place, operand in enumerate(self._case.operands)
        ]

    def _tiled(self, lengths: Mapping[Axis, int]) -> Case:
        case = self._case
        for (place, axis), length in lengths.items():
            operand = case.operands[place]
            values = np.take(operand.values, np.arange(length) % operand.shape[axis], axis)
            case = case.with_operand(place, operand.with_values(values))
        return case

    def _refilled(self, tiled: Case, long: Axis) -> Iterator[Case]:
        """With new numbers. Indices may now reach as far as one of the lengths, or may not."""
        rng = self._rng
        common = blocks.SCALES[rng.integers(len(blocks.SCALES))] if rng.random() < 0.6 else None
        operands = [
            self._laid_out(self._with_new_numbers(x, common, long[1] if place == long[0] else None))
            for place, x in enumerate(tiled.operands)
        ]
        has_indices = any(isinstance(x, Index) and x.dtype != "bool" for x in operands)
        sides = {side for x in tiled.arrays for side in x.shape} if has_indices else set()
        for end in sorted(sides, reverse=True):
            yield replace(tiled, operands=tuple(self._reaching(x, end) for x in operands))
        yield replace(tiled, operands=tuple(operands))

    def _with_new_numbers(
        self, operand: Operand, scale: tuple[float, float] | None, long_axis: int | None
    ) -> Operand:
        rng, shape = self._rng, operand.shape
        if shape and operand.dtype == "bool" and isinstance(operand, Index):
            return operand.with_values(~blocks.hidden(rng, shape, -1))
        if not shape or operand.dtype not in FLOATS:
            return operand
        old = cast(operand.values, "float64")
        scale = scale or blocks.SCALES[rng.integers(len(blocks.SCALES))]
        values = blocks.numbers(rng, shape, scale)
        if long_axis is not None and rng.random() < FEATURED_SHARE:
            values = blocks.with_a_feature(rng, values, long_axis)
        is_a_mask = self._is_structured and (old == -np.inf).any()
        if self._is_structured:
            values = _within_the_range_of(old, values)
        elif long_axis is not None and rng.random() < MASKED_SHARE:
            is_a_mask = True
        if is_a_mask and values.size <= blocks.MAX_UNREPEATED:
            axis = -1 if self._is_structured or long_axis is None else long_axis
            values = np.where(blocks.hidden(rng, shape, axis), -np.inf, values)
        return operand.with_values(cast(values, operand.dtype))

    def _reaching(self, operand: Operand, end: int) -> Operand:
        """A few stay, as a negative one or an option's may mean "ignore this"."""
        if not isinstance(operand, Index) or operand.dtype == "bool":
            return operand
        count, rng = min(operand.size, MAX_DISTINCT), self._rng
        old = operand.values.ravel()[:count]
        new = np.where(rng.random(count) < 0.2, end - 1, rng.integers(end, size=count))
        mixed = np.where((old < 0) | (rng.random(count) < 0.2), old, new)
        return operand.with_values(cast(repeated(mixed, operand.shape), operand.dtype))

    def _laid_out(self, operand: Operand) -> Operand:
        if type(operand) is not Dense:
            return operand
        view = operand.view
        if view in EXPANDED_AXES and operand.size > MAX_DISTINCT:
            view = "contiguous"
        if self._rng.random() < STRIDED_SHARE:
            view = _STRIDED[self._rng.integers(len(_STRIDED))]
        return replace(operand, view=view) if fits(view, operand.shape) else operand


def _within_the_range_of(old: Array, values: Array) -> Array:
    """A structured op's operand may hold probabilities or weights."""
    finite = old[np.isfinite(old)]
    if not finite.size or finite.min() < 0 < finite.max():
        return values
    sizes = np.abs(values) % 1 if np.abs(finite).max() <= 1 else np.abs(values)
    return np.asarray(np.maximum(sizes, 0.01 * finite.all()).round(2) * np.sign(finite.sum() or 1))
