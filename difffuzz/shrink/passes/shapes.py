"""Passes that make arrays smaller, and options plainer."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, islice

import numpy as np

from difffuzz.execute.failure import Failure
from difffuzz.generate.values import VAST
from difffuzz.model.case import Case, Index, Operand, Scalar
from difffuzz.model.dtypes import cast, is_inexact
from difffuzz.model.errors import InvalidCase
from difffuzz.model.options import Option
from difffuzz.model.sparse import Sparse
from difffuzz.ops.op import Op
from difffuzz.shrink import edits
from difffuzz.shrink.candidates import all_then_each, chunks, edited, if_sparse

Axis = tuple[int, int]  # an operand's place, and one of its axes
Options = Mapping[str, Option]
_MAX_GROUPS = 64
_MAX_TRUNCATED_GROUPS = 8


def isolate(failure: Failure) -> Iterator[Case]:
    """Keep only what the wrong element depends on; or else a corner of each operand."""
    reads = failure.reads()

    def cut(place: int, operand: Operand) -> Operand:
        if operand.shape and reads[place]:
            for axis, used in enumerate(np.unravel_index(reads[place], operand.shape)):
                operand = edits.take(operand, axis, np.unique(used).tolist())
        return operand

    def corner(side: int, _: int, operand: Operand) -> Operand:
        for axis, length in enumerate(operand.shape):
            operand = edits.take(operand, axis, range(side)) if length > side else operand
        return operand

    for edit in (cut, partial(corner, 1), partial(corner, 2), partial(corner, 4)):
        for case in edited(failure.case, edit):
            yield from _made_valid(failure, case)


def truncate(failure: Failure) -> Iterator[Case]:
    """Halving a long axis can lose a fault that needs a part of a block. So this keeps one end of
    it, shortest first, at lengths just past each power of two."""
    case = failure.case
    for length, axes in sorted(_axes_by_length(case).items(), reverse=True):
        for kept in (1, *(2**power + 1 for power in range((length - 2).bit_length()))):
            for keep in (range(kept), range(length - kept, length)) if kept < length else ():
                for group in islice(_groups(axes), _MAX_TRUNCATED_GROUPS):
                    for cut in _along(case, group, partial(_kept, keep=keep)):
                        yield _with_indices_below(kept, length, cut, failure.judge.op)


def _kept(operand: Operand, axis: int, keep: range) -> Operand:
    return edits.take(operand, axis, np.array(keep))


def _with_indices_below(kept: int, length: int, case: Case, op: Op) -> Case:
    """They may point along the axis that was cut, as a row's class does."""
    if op.is_valid(case):
        return case
    operands = (
        x.with_values(np.where((kept <= x.values) & (x.values < length), kept - 1, x.values))
        if isinstance(x, Index) and x.dtype != "bool"
        else x
        for x in case.operands
    )
    return replace(case, operands=tuple(operands))


def crop(failure: Failure) -> Iterator[Case]:
    """Delete the same places from axes of the same length, as those tend to belong together."""
    case = failure.case
    blocks = {side for array in case.sparse_operands for side in array.block}
    for length, axes in sorted(_axes_by_length(case).items(), reverse=True):
        # A vast array stays a formula only if it is cut at its end, and each try is costly.
        ends = (range(length - length // parts, length) for parts in (2, 4))
        for chunk in ends if length > VAST else chunks(length, blocks):
            keep = np.r_[: chunk.start, chunk.stop : length]
            for group in _groups(axes):
                for cropped in _along(case, group, partial(edits.take, keep=keep)):
                    yield from _made_valid(failure, cropped)


def drop_axes(failure: Failure) -> Iterator[Case]:
    case = failure.case
    for group in _groups(_axes_by_length(case)[1]):
        options = dict(case.options)
        rank = len(case.operands[0].shape)
        for gone, axis in enumerate(axis for place, axis in reversed(group) if place == 0):
            options = _renumbered(options, axis, rank - gone)
        for smaller in _along(case, group, edits.without_axis):
            yield from _made_valid(failure, replace(smaller, options=options))


def drop_operands(failure: Failure) -> Iterator[Case]:
    operands = failure.case.operands
    varied = {each.wrt for each in failure.case.derivatives}
    for place in range(max(varied, default=-1) + 1, len(operands) if len(operands) > 1 else 0):
        yield failure.case.without_operand(place)


def ordinary_shapes(failure: Failure) -> Iterator[Case]:
    """Grow out of broadcasting, of 0-d arrays and of empty axes."""
    case, shape = failure.case, failure.judge.dependencies.shape
    if all(len(operand.shape) <= len(shape) for operand in case.operands):
        yield from all_then_each(case, lambda operand: edits.broadcast_to(operand, shape))
    for promoted in all_then_each(case, lambda x: x if x.shape else edits.with_leading_axis(x)):
        yield from _made_valid(failure, promoted)

    def lengthened(side: int, operand: Operand, axis: int) -> Operand:
        return edits.filled(operand, (*operand.shape[:axis], side, *operand.shape[axis + 1 :]))

    def emptied(array: Sparse) -> Sparse:
        return edits.without_entries(array, range(len(array.coords)))

    for side in (1, 2):
        for group in _groups(_axes_by_length(case)[0]):
            for grown in _along(case, group, partial(lengthened, side)):
                for each in (grown, *all_then_each(grown, if_sparse(emptied))):
                    yield from _made_valid(failure, each)


def flatten(failure: Failure) -> Iterator[Case]:
    """A fault that needs many elements seldom minds their shape: line up the stored ones."""

    def in_a_row(rank: int, _: int, operand: Operand) -> Operand:
        if isinstance(operand, Scalar):
            return operand
        row = edits.filled(operand, (*(1,) * (rank - 1), operand.values.size), flat=True)
        return row.with_values(operand.values.reshape(row.values.shape))

    for rank in (1, 2):
        for case in edited(failure.case, partial(in_a_row, rank)):
            yield from _made_valid(failure, case)


def plainer_options(failure: Failure) -> Iterator[Case]:
    case = failure.case
    return (replace(case, options=options) for options in _varied(failure.judge.op, case.options))


def folded_options(failure: Failure) -> Iterator[Case]:
    """An option may only have been a factor that took an input to where the fault is."""
    case = failure.case
    for name, value in case.options.items() if failure.judge.op.elementwise else ():
        first = case.operands[0]
        if isinstance(value, float) and is_inexact(first.dtype):
            rest = {other: x for other, x in case.options.items() if other != name}
            with np.errstate(all="ignore"):
                scaled = first.with_values(cast(first.values * value, first.dtype))
            yield replace(case.with_operand(0, scaled), options=rest)


def _made_valid(failure: Failure, case: Case) -> Iterator[Case]:
    """The case, or if its options no longer fit its shapes, a few with options that do."""
    op = failure.judge.op
    variants = (replace(case, options=options) for options in _varied(op, case.options))
    if op.is_valid(case):
        yield case
    else:
        yield from islice((each for each in variants if op.is_valid(each)), 4)


def _varied(op: Op, options: Options) -> Iterator[Options]:
    for name, value in options.items():
        yield {other: options[other] for other in options if other != name}
        yield from ({**options, name: x} for x in op.choices.get(name) or _plainer(value))


def _plainer(value: Option) -> Iterator[Option]:
    if isinstance(value, bool | float | str):
        return
    if isinstance(value, int):
        yield from (0, 1, 2, -1, value // 2, abs(value) - 1)
        return
    yield from value if len(value) == 1 else ()
    for chunk in chunks(len(value)):
        yield value[: chunk.start] + value[chunk.stop :]
    yield from (tuple(sorted(value)), (0,) * len(value), (1,) * len(value), (0,), (-1,))
    yield tuple(each - (each > 0) for each in value)
    for place in range(len(value) if len(value) <= 6 else 0):
        yield from ((*value[:place], new, *value[place + 1 :]) for new in (0, 1, 2, -1))


def _renumbered(options: Options, gone: int, rank: int) -> dict[str, Option]:
    """The options once an axis is gone. Those that name axes start with "ax"."""

    def moved(axis: int) -> int:
        return min(axis % rank - (axis % rank > gone), max(rank - 2, 0))

    def renumbered(value: Option) -> Option:
        if isinstance(value, tuple):
            return tuple(moved(axis) for axis in value if axis % rank != gone)
        return moved(int(value))

    return {name: renumbered(x) if name.startswith("ax") else x for name, x in options.items()}


def _axes_by_length(case: Case) -> dict[int, list[Axis]]:
    axes = defaultdict(list)
    for place, operand in enumerate(case.operands):
        for axis, length in enumerate(operand.shape):
            axes[length].append((place, axis))
    return axes


def _groups(axes: Sequence[Axis]) -> Iterator[tuple[Axis, ...]]:
    """All of them together, then the small groups, which are the likeliest to belong together."""
    sizes = dict.fromkeys([len(axes), 2, 1, *range(3, len(axes))])
    return islice((group for n in sizes if n for group in combinations(axes, n)), _MAX_GROUPS)


def _along(case: Case, group: Sequence[Axis], edit: Callable[..., Operand]) -> Iterator[Case]:
    try:
        for place, axis in reversed(group):
            case = case.with_operand(place, edit(case.operands[place], axis))
    except InvalidCase:
        return
    yield case
