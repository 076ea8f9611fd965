"""Sorting several arrays by some of them, and the approximate top of one."""

from typing import Any

from difffuzz.exact.number import Moved, Number, Unspecified
from difffuzz.exact.order import key, order, ranked
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, drawing
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import FLOATS, ORDERED, Array, Shape
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Accuracy, Op, family

# An approximate search takes the best of each of so many bins, so a shorter one misses nothing.
BINS = 128

sorting = family("sorting", accuracy=Accuracy.EXACT)


def with_ties(d: Drawing, shape: Shape) -> Dense:
    """Only a tie shows whether a sort is stable, or looks at its next key."""
    if d.sometimes():
        return d.array(shape)
    return d.holding(d.rng().choice(d.array((d.pick(3, 2, 6),)).values, shape))


@drawing
def with_keys(d: Drawing) -> Drawn:
    shape, count = d.shape(WITH_AXES, 129), d.pick(2, 3, 2, 1)
    keys = d.integer(1, count)
    operands = [with_ties(d, shape) if i < keys else d.array(shape) for i in range(count)]
    options = {"axis": d.axis(shape), "part": d.integer(0, count - 1)}
    return operands, {**options, **({"keys": keys} if keys > 1 else {})}


def in_line(*arrays: Array, axis: int, part: int, keys: int = 1) -> Gathered:
    """The fibre that is asked for, and then those of the keys."""
    shape = arrays[part].shape
    need(all(x.shape == shape for x in arrays), "the shapes differ")
    need(part >= 0 and 0 < keys <= len(arrays), "there are not so many operands")
    pieces = [gathers.fibres(x, axis, shape[axis])[1] for x in (arrays[part], *arrays[:keys])]
    return Gathered(shape, pieces, lambda at: (at[axis],))


def by_keys(rank: int, carried: Array, *keys: Array, stable: bool = True) -> Any:
    rows = [tuple(map(key, row)) for row in zip(*keys, strict=True)]
    place = sorted(range(len(rows)), key=rows.__getitem__)[rank]
    for fibre in keys:
        if any(isinstance(x, Moved) for x in fibre):
            ranked(fibre, order(fibre).index(place))  # it refuses a derivative at a tie
    tied = [x for x, row in zip(carried, rows, strict=True) if row == rows[place]]
    if not stable and len({key(x) for x in tied}) > 1:
        raise Unspecified("equal keys may come in any order")
    return carried[place]


@drawing
def with_count(d: Drawing) -> Drawn:
    shape = tuple(side + d.integer(0, 3) for side in d.shape((1, 2, 2, 3), 65, least=1))
    axis = d.axis(shape)
    return [d.array(shape)], {"axis": axis, "k": d.integer(1, shape[axis])}


def first_ranks(a: Array, *, axis: int, k: int) -> Gathered:
    need(0 < k <= a.shape[axis] <= BINS, "there are too few, or too many to be sure of")
    shape, piece = gathers.fibres(a, axis, k)
    return Gathered(shape, [piece], lambda at: (at[axis],))


def approximate(end: str) -> Op:
    """Indices are judged by the numbers at them. A result that is not aggregated is sorted."""

    def formula(rank: int, fibre: Array) -> Number:
        if any(x.is_nan for x in fibre):
            raise Unspecified("NaN has no place among numbers")
        return ranked(fibre, rank, descending=end == "max")[0]

    found = (
        f"jax.lax.approx_{end}_k(a, k, axis, recall_target=recall, "
        "reduction_input_size_override=whole, aggregate_to_topk=aggregate)"
    )
    return sorting(
        f"approx_{end}_k",
        formula,
        f"best = ns.take_along_axis(a, {found}[1], axis) if by_index else {found}[0]; "
        "best if aggregate is None else "
        f"ns.take(ns.sort(best, axis, descending={end == 'max'}), ns.arange(k), axis)",
        arguments=with_count,
        gather=first_ranks,
        dtypes=FLOATS,
        choices={"by_index": (True,), "aggregate": (False,), "recall": (1.0, 0.5), "whole": (999,)},
    )


OPS = [
    sorting(
        "sort_by_keys",
        by_keys,
        "jax.lax.sort(arrays, axis, is_stable=stable, num_keys=keys)[part]",
        spelled(
            "jax.lax.sort_key_val(a, b, axis, is_stable=stable)[part]",
            takes=lambda case: len(case.operands) == 2,
        ),
        arguments=with_keys,
        gather=in_line,
        dtypes=ORDERED,
        choices={"stable": (True, False)},
    ),
    approximate("max"),
    approximate("min"),
]
