"""Strategies for shapes and axes."""

from collections.abc import Sequence
from math import prod

from hypothesis import strategies as st

from difffuzz.generate.values import sometimes
from difffuzz.model.dtypes import Shape

SIDES = st.sampled_from([2, 3, 1, 4, 2, 3, 1, 4, 2, 3, 1, 4, 5, 6, 6, 0])
# Both sides of vector widths and block sizes: a value can be right alone and wrong among 16.
LENGTHS = [2**power + step for power in range(3, 23) for step in (-1, 0, 1)]

SPARSE_RANKS = (2, 2, 2, 2, 2, 2, 2, 1, 1, 3, 3, 3, 4, 0)
DENSE_RANKS = (1, 1, 1, 2, 2, 3, 4, 0)
_SHORT_SIDES = st.sampled_from([2, 1, 2, 1, 3])  # where there are more than four


def draw_shape(draw: st.DrawFn, ranks: Sequence[int], most: int, *, long: bool = False) -> Shape:
    """A small shape; with `long`, or now and then, one axis grows toward `most` elements."""
    rank = draw(st.sampled_from(ranks))
    shape = [draw(SIDES if rank <= 4 else _SHORT_SIDES) for _ in range(rank)]
    if shape and (long or sometimes(draw)):
        axis = draw(st.integers(0, len(shape) - 1))
        rest = max(prod(shape[:axis] + shape[axis + 1 :]), 1)
        if fitting := [length for length in LENGTHS if length * rest <= most]:
            shape[axis] = draw(st.sampled_from(fitting))
    return tuple(shape)


def draw_broadcastable(draw: st.DrawFn, shape: Shape) -> Shape:
    """`shape` itself more often than not; else a shape that broadcasts to it."""
    if draw(st.integers(0, 2)) < 2:
        return shape
    kept = shape[draw(st.integers(0, len(shape))) :] if draw(st.booleans()) else shape
    return tuple(1 if draw(st.booleans()) else side for side in kept)


def draw_axis(draw: st.DrawFn, rank: int) -> int:
    axes: list[int] = [*range(rank), *range(-rank, 0)]
    return draw(st.sampled_from(axes))


def draw_axes(draw: st.DrawFn, rank: int) -> int | tuple[int, ...]:
    """One axis, or a tuple of distinct ones in any order."""
    if draw(st.booleans()):
        return draw_axis(draw, rank)
    axes = draw(st.permutations(range(rank)))[: draw(st.integers(1, rank))]
    return tuple(axis - rank if sometimes(draw) else axis for axis in axes)


def draw_divisor(draw: st.DrawFn, number: int) -> int:
    divisors = [factor for factor in range(1, number + 1) if number % factor == 0]
    return draw(st.sampled_from(divisors or [1, 2]))


def draw_reshaped(draw: st.DrawFn, shape: Shape) -> Shape:
    """Another shape with as many elements, perhaps with a -1 in it."""
    sides, left = [], prod(shape)
    for _ in range(draw(st.sampled_from([1, 0, 1, 2]))):
        sides.append(draw_divisor(draw, left))
        left //= sides[-1]
    sides.append(-1 if sometimes(draw) else left)
    return tuple(draw(st.permutations(sides)))


def draw_product_shapes(draw: st.DrawFn, most: int) -> tuple[Shape, Shape]:
    """The shapes of two factors: mostly matrices, also vectors and batches."""
    rows, inner, columns = draw_shape(draw, [3], most)
    left, right = (rows, inner), (inner, columns)
    match draw(st.sampled_from(["matrices"] * 5 + ["batches", "batches", "vectors", "vectors"])):
        case "batches":
            batch = draw_shape(draw, [1, 1, 2], most=0)
            return (
                draw_broadcastable(draw, batch) + left,
                draw_broadcastable(draw, batch) + right,
            )
        case "vectors":
            return draw(st.sampled_from([(left, (inner,)), ((inner,), right), ((inner,),) * 2]))
    return left, right
