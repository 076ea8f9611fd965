"""Passes for elementwise ops, whose faults mostly need one number from each operand."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from difffuzz.execute.failure import Failure
from difffuzz.judge.traits import MIDDLING, ordinary_range
from difffuzz.model.case import Case, Dense, Scalar
from difffuzz.model.dtypes import Array, cast, component, is_inexact, kind

MAX_TRIED_ALONE = 300  # elements that are tried alone for a crash
MAX_PAIRED = 16
_ORDINARY_SIZES = (1, 2, 3, 0.5, 5, 10, 0.1, MIDDLING - 2, 0.04)
_OUTWARD = (1.5, 2, 3, 5, 10, 100, 1e4, 1e8)


def few_elements(failure: Failure) -> Iterator[Case]:
    """The wrong element. A crash names none, so each is tried alone, repeated, and in pairs.

    That meets one hang, where halving the arrays would meet one at each step.
    """
    case, shape, at = failure.case, failure.judge.dependencies.shape, failure.mismatch.at
    if not failure.judge.op.elementwise or 0 in shape:
        return
    columns = [np.broadcast_to(operand.values, shape).ravel() for operand in case.operands]

    def only(places: Sequence[int]) -> Case:
        pairs = zip(case.operands, columns, strict=True)
        operands = (x if isinstance(x, Scalar) else Dense(row[list(places)]) for x, row in pairs)
        derivatives = (
            replace(x, direction=tuple(x.direction[i % len(x.direction)] for i in places[:2]))
            for x in case.derivatives
        )
        return replace(case, operands=tuple(operands), derivatives=tuple(derivatives))

    if at is not None:
        outputs = failure.judge.expected.outputs(at)[:MAX_PAIRED]
        yield from (only([int(np.ravel_multi_index(each, shape))]) for each in outputs)
    elif failure.mismatch.key.check == "crash" and len(columns[0]) > 2:
        doubtful = _most_extreme_first(columns)[:MAX_TRIED_ALONE]
        yield from (only([place]) for place in doubtful)
        yield from (only([place] * len(columns[0])) for place in doubtful)
        spread = doubtful[:: math.ceil(len(doubtful) / MAX_PAIRED)]
        yield from map(only, combinations(spread, 2))


def plainer_class(failure: Failure) -> Iterator[Case]:
    """Move each real number of the wrong element's inputs into a plainer class, if only just."""
    case = failure.case
    if not failure.is_of_one_point:
        return
    for place, (operand, (position,)) in enumerate(
        zip(case.operands, failure.reads(), strict=True)
    ):
        width = 2 if kind(operand.dtype) == "complex" else 1
        dtype = component(operand.dtype)
        parts = operand.values.ravel().view(operand.values.real.dtype)
        for part in range(position * width, (position + 1) * width):
            for value in _in_plainer_classes(parts[part].item(), dtype):
                changed = parts.copy()
                changed[part] = cast(value, dtype)
                values = changed.view(operand.values.dtype).reshape(operand.shape)
                yield case.with_operand(place, operand.with_values(values))


def further_out(failure: Failure) -> Iterator[Case]:
    """Each real operand in turn, at round numbers that lie ever further from 1."""
    case = failure.case
    for place, operand in enumerate(case.operands if failure.is_of_one_point else ()):
        value = operand.values.item(0)
        if operand.size == 1 and isinstance(value, float) and math.isfinite(value):
            for factor in _OUTWARD if abs(value) > 1 else (x**-2 for x in _OUTWARD):
                moved = cast(float(f"{value * factor:.1g}"), operand.dtype).reshape(operand.shape)
                yield case.with_operand(place, operand.with_values(moved))


def _in_plainer_classes(value: float, dtype: str) -> Iterator[float]:
    if not is_inexact(dtype) or value in (1, 2):
        return
    low, high = ordinary_range(dtype)
    edges = (
        [high * 0.99]
        if abs(value) > high
        else [low * 1.01, 0, 5 * low**2]
        if abs(value) < low
        else []
    )
    sizes = [*_ORDINARY_SIZES, *edges]
    yield from (*sizes, abs(value), *(-size for size in sizes))


def _most_extreme_first(columns: Sequence[Array]) -> list[int]:
    """The places of the distinct rows. Where time grows with a number, these take longest."""
    rows = np.stack([cast(column, "complex128") for column in columns], -1)
    firsts = np.unique(rows.view(f"V{rows[0].nbytes}"), return_index=True)[1]
    with np.errstate(all="ignore"):
        oddness = np.nan_to_num(np.abs(np.log(np.abs(rows[firsts]))), posinf=0).sum(-1)
    return [int(place) for place in firsts[np.argsort(-oddness, kind="stable")]]
