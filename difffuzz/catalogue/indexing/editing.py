"""An array made longer or shorter."""

from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from difffuzz.catalogue.indexing.declare import check_range, mask, method, move, number, writing
from difffuzz.catalogue.indexing.joining import nearly_of_one_dtype
from difffuzz.catalogue.indexing.masks import has_no_subnormal, with_zeros
from difffuzz.catalogue.indexing.views import is_contiguous
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, arrays, drawing, with_side
from difffuzz.model.case import Index
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Indices, check_size, need, padded


@drawing
def with_more(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 129)
    if d.flip():
        return [d.array(shape), d.array(d.shape(WITH_AXES, 33))], {}
    axis = d.axis(shape)
    return nearly_of_one_dtype(d, shape, with_side(shape, axis, d.side(0))), {"axis": axis}


@drawing
def with_insertions(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 65)
    axis, count = d.axis(shape), d.side()
    options = {} if d.sometimes() else {"axis": axis}
    side = shape[axis] if options else prod(shape)
    if d.sometimes():
        return [d.array(shape), d.index((), side + 1, -side), number(d)], options
    inserted = d.broadcastable(with_side(shape, axis, count) if options else (count,))
    return [d.array(shape), d.index((count,), side + 1, -side), d.array(inserted)], options


def insert(a: Array, b: Indices, c: Array, *, axis: int | None = None) -> Array:
    side = a.size if axis is None else a.shape[axis]
    check_range(b, side + 1, -side)
    return np.insert(a, b, c, axis)


@drawing
def with_deletions(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 129, least=1)
    axis = d.axis(shape)
    options: dict[str, Any] = {} if d.sometimes() else {"axis": axis}
    side = shape[axis] if options else prod(shape)
    if d.sometimes():
        distinct = Index(d.rng().permutation(side)[: d.side()])
        return [d.array(shape), distinct], {**options, "are_distinct": True}
    gone = mask(d, (side,)) if d.sometimes() else d.index(d.pick((1,), (2,), (3,), ()), side, -side)
    return [d.array(shape), gone], options


def delete(a: Array, b: Indices, *, axis: int | None = None, are_distinct: bool = False) -> Array:
    result = np.delete(a, b, axis)
    gone = a.size - result.size if axis is None else a.shape[axis] - result.shape[axis]
    need(b.ndim <= 1 and (not are_distinct or gone == b.size), "the indices are not as promised")
    return result


def resize(a: Array, *, shape: Shape) -> Array:
    check_size(prod(shape))
    return padded(lambda x: np.resize(x, shape), a)


def first_elements(a: Array, *, shape: Shape) -> Array:
    need(prod(shape) <= a.size, "the new memory would be left unset")
    return resize(a, shape=shape)


@drawing
def with_margins(d: Drawing) -> Drawn:
    shape = d.shape((1, 1, 2, 2, 3), 33)
    widths = [d.integers(2, 0, 2) for _ in shape]
    a = with_zeros(d, shape)
    return [a.with_values(np.pad(a.values, widths))], d.some(axis=d.axis(shape))


def trim_zeros(
    a: Array, *, trim: str = "fb", axis: int | Shape | None = None, values: list[Array]
) -> Array:
    need(a.ndim and axis != (), "there is no axis to trim")
    places = np.argwhere(values[0] != 0)
    for each in range(a.ndim) if axis is None else normalize_axis_tuple(axis, a.ndim):
        kept = np.arange(a.shape[each] if len(places) else 0)
        kept = kept[kept >= places[:, each].min(initial=a.size)] if "f" in trim else kept
        kept = kept[kept <= places[:, each].max(initial=0)] if "b" in trim else kept
        a = np.take(a, kept, each)
    return a


OPS = [
    move(
        "append",
        with_more,
        lambda a, b, *, axis=None: np.append(a, b, axis),
        "xp.append(a, b, axis=axis)",
        "xp.concatenate([a, b], axis)",
    ),
    move("insert", with_insertions, insert, "xp.insert(a, b, c, axis=axis)", **writing("c")),
    move(
        "delete",
        with_deletions,
        delete,
        "jax.numpy.delete(a, b, axis=axis, assume_unique_indices=are_distinct)",
        spelled("numpy.delete(a, b, axis=axis)", implies="are_distinct"),
    ),
    move(
        "resize_cyclically",
        arrays(most=65, shape=lambda d, _: d.shape(most=129)),
        resize,
        "xp.resize(a, shape)",
    ),
    move(
        "resize_in_place",
        arrays(ranks=(2, 3, 1), least=2, shape=lambda d, _: d.integers(d.integer(0, 3), 1, 3)),
        first_elements,
        method("a.clone().resize_(shape)"),
        method("a.clone().resize_as_(a.new_zeros(shape))"),
        "torch.resize_as_(a.clone(), a.new_zeros(shape))",
        requires=is_contiguous,
        differentiable=False,
    ),
    move(
        "trim_zeros",
        with_margins,
        trim_zeros,
        spelled("jax.numpy.trim_zeros(a, trim=trim, axis=axis)", takes=has_no_subnormal),
        "numpy.trim_zeros(a, trim=trim, axis=axis)",
        choices={"trim": ("f", "b", "fb")},
        differentiable=False,
    ),
]
