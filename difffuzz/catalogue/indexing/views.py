"""torch's views of a tensor, and the functions that write through one into a copy."""

from collections.abc import Callable
from functools import wraps
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.lib.stride_tricks import sliding_window_view

from difffuzz.catalogue.indexing.declare import indexing, method, move
from difffuzz.catalogue.indexing.filling import OFFSETS, diagonal
from difffuzz.exact.terms import total
from difffuzz.generate import shapes
from difffuzz.generate.drawing import MATRICES, MAX_LONG, WITH_AXES, Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import NUMBERS, Array, Shape
from difffuzz.model.options import Option
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, check_size, need
from difffuzz.ops.op import Accuracy, Op, ResultDtype, Spelling

Draw = Callable[[Drawing], tuple[Shape, dict[str, Option]]]  # a shape, and options that fit it
View = Callable[..., Any]


def of_one_array(draw: Draw) -> Any:
    def arguments(d: Drawing) -> Any:
        shape, options = draw(d)
        return [d.array(shape)], options

    return drawing(arguments)


def viewing(name: str, draw: Draw, view: View, *apis: Spelling, **details: Any) -> Op:
    return move(name, of_one_array(draw), view, *apis, **details)


def embedding(name: str, draw: Draw, view: View, *apis: Spelling, **details: Any) -> Op:
    """`a`, with `b` in place of its view."""

    def arguments(d: Drawing) -> Any:
        shape, options = draw(d)
        return [d.array(shape), d.array(view(np.empty(shape), **options).shape)], options

    @wraps(view)
    def embedded(a: Array, b: Array, **options: Any) -> Array:
        places, result = np.asarray(view(a, **options)), a.copy()
        need(places.shape == b.shape, "the source does not fit the view")
        need(np.unique(places).size == places.size, "the view overlaps itself")
        result.flat[places.ravel()] = b.ravel()
        return result

    return move(name, drawing(arguments), embedded, *apis, **details)


def at_an_index(d: Drawing) -> Any:
    shape = d.shape(WITH_AXES, least=1)
    axis = d.axis(shape)
    return shape, {"axis": axis, "place": d.integer(-shape[axis], shape[axis] - 1)}


def select(a: Array, *, axis: int, place: int) -> Any:
    return np.take(a, int(place), axis)


def with_slice(d: Drawing) -> Any:
    """Its ends may count from the back, or lie outside."""
    shape = d.shape(WITH_AXES)
    axis = d.axis(shape)
    side = shape[axis]
    start, stop = d.integer(0, side // 2), d.integer(side // 2, side + 1)
    start, stop = (x - side - d.integer(0, 1) if d.sometimes() else x for x in (start, stop))
    return shape, {"axis": axis, **d.some(start=start, stop=stop, step=d.pick(2, 3, 1, 7))}


def sliced(
    a: Array, *, axis: int, start: int | None = None, stop: int | None = None, step: int = 1
) -> Any:
    need(step > 0, "the step is not positive")
    return np.take(a, np.arange(a.shape[axis])[start:stop:step], axis)


def slice_inverse(a: Array, **options: Any) -> Array:
    sliced(a, **options)
    return a


def with_plane(d: Drawing) -> Any:
    shape = d.shape(MATRICES)
    return shape, {"axes": d.axes(shape, 2), "k": d.pick(0, *OFFSETS["k"])}


def with_strides(d: Drawing) -> Any:
    rank = d.pick(2, 1, 3)
    sides, strides, offset = d.integers(rank, 1, 3), d.integers(rank, 0, 5), d.integer(0, 3)
    return fitting(d, sides, strides, offset)


def with_distinct_strides(d: Drawing) -> Any:
    sides = d.integers(d.pick(2, 1, 3), 1, 3)
    strides, reach = [0] * len(sides), 1
    for axis in d.axes(sides, len(sides)):
        strides[axis] = reach + d.integer(0, 1)
        reach = strides[axis] * sides[axis]
    return fitting(d, sides, tuple(strides), d.integer(0, 3))


def fitting(d: Drawing, sides: Shape, strides: Shape, offset: int) -> Any:
    needed = offset + 1 + int(np.dot(np.subtract(sides, 1), strides))
    columns = d.side()
    shape = d.pick((needed + d.integer(0, 2),), (-(-needed // columns), columns))
    return shape, {"shape": sides, "strides": strides, **({"offset": offset} if offset else {})}


def as_strided(a: Array, *, shape: Shape, strides: Shape, offset: int = 0) -> Any:
    need(min(*shape, *strides, offset) >= 0, "a side or a stride is negative")
    check_size(prod(shape))
    steps = zip(np.indices(shape, sparse=True), strides, strict=True)
    return a.ravel()[sum((places * stride for places, stride in steps), offset)]


def is_contiguous(case: Case) -> bool:
    """Strides count in the memory beneath the first operand."""
    return getattr(case.operands[0], "view", "") == "contiguous" and "vmap" not in case.context


def with_windows(d: Drawing) -> Any:
    shape = d.shape(WITH_AXES, 65, least=1)
    axis = d.axis(shape)
    return shape, {"axis": axis, "size": d.integer(1, shape[axis]), "step": d.pick(1, 2, 3, 5)}


def windows(a: Array, *, axis: int, size: int, step: int = 1) -> Any:
    check_size(a.size * size)
    every = sliding_window_view(a, int(size), int(axis))
    return sliced(every, axis=axis % a.ndim, step=step)


def with_run_of_axes(d: Drawing) -> Any:
    shape = d.shape((3, 4, 2, 5, 1))
    first, last = sorted((d.axis(shape), d.axis(shape)), key=lambda axis: axis % len(shape))
    return shape, d.some(axis1=first, axis2=last)


def flatten(a: Array, *, axis1: int = 0, axis2: int = -1) -> Array:
    first, last = (normalize_axis_index(axis, a.ndim) for axis in (axis1, axis2))
    need(first <= last, "the axes are not in order")
    return a.reshape(*a.shape[:first], prod(a.shape[first : last + 1]), *a.shape[last + 1 :])


def with_factors(d: Drawing) -> Any:
    shape, sides = d.shape(WITH_AXES, 33), d.integers(d.pick(2, 3, 1), 1, 4)
    axis = d.axis(shape)
    shape = tuple(prod(sides) if i == axis % len(shape) else x for i, x in enumerate(shape))
    return shape, {"axis": axis, "sides": shapes.draw_reshaped(d.draw, sides)}


def unflatten(a: Array, *, axis: int, sides: Shape) -> Any:
    need(min(sides) >= -1, "a side is negative")
    return np.take(a, np.arange(a.shape[axis]).reshape(sides), axis)


def with_expansion(d: Drawing) -> Any:
    wanted = d.shape()
    shape = tuple(1 if d.flip() else x for x in wanted[d.integer(0, 2) :])
    fresh = len(wanted) - len(shape)
    return shape, {"shape": (*wanted[:fresh], *(d.pick(x, x, -1) for x in wanted[fresh:]))}


def expand(a: Array, *, shape: Shape) -> Array:
    """A side of -1 stays as it is."""
    own = (-1,) * (len(shape) - a.ndim) + a.shape
    return np.broadcast_to(a, [x if y == -1 else y for x, y in zip(own, shape, strict=True)])


def with_smaller_shape(d: Drawing) -> Any:
    shape = d.shape(WITH_AXES, MAX_LONG)
    return shape, {"shape": tuple(1 if d.flip() else x for x in shape[d.integer(0, 2) :])}


def summed_to(a: Array, *, shape: Shape) -> Gathered:
    need(np.broadcast_shapes(shape, a.shape) == a.shape, "the shape does not broadcast")
    sides = (1,) * (a.ndim - len(shape)) + shape
    axes = tuple(axis for axis, side in enumerate(sides) if side == 1)
    terms = gathers.reduction(a, axis=axes).pieces[0] if axes else a[..., None]
    return Gathered(shape, [terms.reshape(*shape, terms.shape[-1])])


_SLICE = "dim=axis, start=start, end=stop, step=step"
_STRIDES = "shape, strides, storage_offset=offset"

OPS = [
    viewing(
        "select_index",
        at_an_index,
        select,
        "torch.select(a, axis, place)",
        "torch.select_copy(a, axis, place)",
    ),
    embedding("select_scatter", at_an_index, select, "torch.select_scatter(a, b, axis, place)"),
    viewing(
        "slice_axis",
        with_slice,
        sliced,
        f"torch.slice_copy(a, {_SLICE})",
    ),
    embedding("slice_scatter", with_slice, sliced, f"torch.slice_scatter(a, b, {_SLICE})"),
    viewing(
        "slice_inverse",
        with_slice,
        wraps(sliced)(slice_inverse),
        f"torch.slice_inverse(torch.ops.aten.slice(a, {_SLICE}), a, {_SLICE})",
        differentiable=False,  # only the slice is on the tape
        requires=is_contiguous,
    ),
    embedding(
        "diagonal_scatter",
        with_plane,
        diagonal,
        "torch.diagonal_scatter(a, b, k, axes[0], axes[1])",
    ),
    viewing(
        "as_strided",
        with_strides,
        as_strided,
        f"torch.as_strided(a, {_STRIDES})",
        f"torch.as_strided_copy(a, {_STRIDES})",
        requires=is_contiguous,
    ),
    embedding(
        "as_strided_scatter",
        with_distinct_strides,
        as_strided,
        f"torch.as_strided_scatter(a, b, {_STRIDES})",
        requires=is_contiguous,
    ),
    viewing(
        "sliding_windows",
        with_windows,
        windows,
        method("a.unfold(axis, size, step)"),
        "torch.unfold_copy(a, axis, size, step)",
        spelled(
            "numpy.lib.stride_tricks.sliding_window_view(a, size, axis)",
            implies="step",
            takes=lambda case: case.options.get("step", 1) == 1,
        ),
    ),
    viewing(
        "flatten", with_run_of_axes, flatten, "torch.flatten(a, start_dim=axis1, end_dim=axis2)"
    ),
    viewing("unflatten", with_factors, unflatten, "torch.unflatten(a, axis, sides)"),
    viewing(
        "expand", with_expansion, expand, method("a.expand(shape)"), "torch.expand_copy(a, shape)"
    ),
    indexing(
        "sum_to_size",
        lambda terms: total(terms),
        method("a.sum_to_size(shape)"),
        arguments=of_one_array(with_smaller_shape),
        gather=summed_to,
        accuracy=Accuracy.SUMMATION,
        dtypes=NUMBERS,
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
    ),
]
