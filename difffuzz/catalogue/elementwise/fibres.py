"""Drawing and gathering for activations along some axes, of which a mask may hide a part."""

import numpy as np

from difffuzz.generate.arguments import MAX_ALONG_AXIS, Arguments, Drawn, reduction_options
from difffuzz.generate.drawing import ANY_RANK, WITH_AXES, Drawing, drawing
from difffuzz.model.case import Dense, Index
from difffuzz.model.dtypes import Array, Shape, is_inexact
from difffuzz.ops import gathers
from difffuzz.ops.gathers import NOTHING, Gathered, Indices, need


def mostly_floats(d: Drawing, shape: Shape) -> Dense:
    if not is_inexact(d.dtype):
        d.dtype = d.scope.draw_dtype(d.draw)
    return d.array(shape)


def perhaps_mask(d: Drawing, shape: Shape) -> list[Index]:
    if not d.sometimes():
        return []
    return [Index(np.asarray(d.rng().random(d.broadcastable(shape)) < 0.7))]


def one_axis_or_more(d: Drawing, shape: Shape) -> int | Shape:
    return d.axes(shape) if len(shape) > 1 and d.sometimes() else d.axis(shape)


def along_axes(*, is_plain: bool) -> Arguments:
    """A plain case has one axis, and no mask."""

    def draw(d: Drawing) -> Drawn:
        a = mostly_floats(d, shape := d.shape(WITH_AXES, MAX_ALONG_AXIS))
        if is_plain:
            return [a], {"axis": d.axis(shape)}
        return [a, *perhaps_mask(d, shape)], {"axis": one_axis_or_more(d, shape)}

    return drawing(draw)


@drawing
def over_axes(d: Drawing) -> Drawn:
    shape = d.shape(ANY_RANK, MAX_ALONG_AXIS)
    return [mostly_floats(d, shape), *perhaps_mask(d, shape)], reduction_options(d.draw, shape)


def masked(a: Array, mask: Array | None) -> Array:
    if mask is None:
        return a
    need(mask.dtype == bool, "the mask is not of booleans")
    return np.where(np.broadcast_to(mask, a.shape), a, NOTHING)


def fibres(a: Array, axis: int | Shape) -> Array:
    """For each element, all those that differ from it only along these axes."""
    (rows,) = gathers.reduction(a, axis=axis, keepdims=True).pieces
    return np.broadcast_to(rows, (*a.shape, rows.shape[-1]))


def with_masked_fibre(a: Array, mask: Indices | None = None, *, axis: int | Shape) -> Gathered:
    shown = masked(a, mask)
    return Gathered(a.shape, [shown, fibres(shown, axis)])


def masked_reduction(
    a: Array,
    mask: Indices | None = None,
    *,
    axis: int | Shape | None = None,
    keepdims: bool = False,
) -> Gathered:
    return gathers.reduction(masked(a, mask), axis=axis, keepdims=keepdims)
