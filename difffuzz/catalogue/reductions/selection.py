"""`where=` and `initial=`: which terms a reduction has. The mask is the operand `b`."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.reductions.declare import converts_soundly, given, kept
from difffuzz.catalogue.reductions.operands import ChooseAxes, Fill, holds, one_in_four, summands
from difffuzz.exact.number import Number
from difffuzz.exact.terms import Counted
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import MAX_SHORT, MAX_VAST, Drawing, drawing, perhaps_axes
from difffuzz.model.case import Case, Index
from difffuzz.model.dtypes import Array, Shape, repeated
from difffuzz.ops import gathers
from difffuzz.ops.gathers import Gathered, Indices, need
from difffuzz.ops.op import Formula

WHERE = "where=b"
WHERE_AND_INITIAL = "where=b, initial=initial"
_INITIALS = (3, -2, 2.5, 0, 1, 100, -100)
_LONG_MASK_PERIOD = 13  # the referee reads each pairing of a number and a flag once

Fold = Callable[[Array], Any]


def draw_mask(d: Drawing, shape: Shape) -> Index:
    shape = d.broadcastable(shape)
    period = prod(shape) if prod(shape) <= MAX_SHORT else _LONG_MASK_PERIOD
    return Index(repeated(d.rng().random(period) < 0.65, shape))


def selecting(
    *,
    has_initial: bool = False,
    has_identity: bool = True,
    most: int = MAX_VAST,
    axes: ChooseAxes = perhaps_axes,
    fill: Fill = Drawing.array,
) -> Arguments:
    """A fold with no identity takes a mask only beside `initial`."""

    def draw(d: Drawing) -> Drawn:
        a = summands(d, fill, most)
        masks = [draw_mask(d, a.shape)] if one_in_four(d) else []
        options = given(axis=axes(d, a.shape))
        if has_initial and (d.sometimes() or (masks and not has_identity)):
            options["initial"] = d.pick(*(x for x in _INITIALS if holds(d.dtype, x)))
        return [a, *masks], options

    return drawing(draw)


def where_true(
    a: Array, b: Indices | None = None, *, axis: int | Shape | None = None, keepdims: bool = False
) -> Gathered:
    """The flags are read as inputs, so that a long row can still be counted."""
    if b is None:
        return gathers.reduction(a, axis=axis, keepdims=keepdims)
    need(b.dtype == bool, "the mask is not of booleans")
    flags = np.broadcast_to(a.size + np.arange(b.size).reshape(b.shape), a.shape)
    return gathers.reductions(a, flags, axis=axis, keepdims=keepdims)


def where_any_left(
    a: Array,
    b: Indices | None = None,
    *,
    axis: int | Shape | None = None,
    keepdims: bool = False,
    initial: float | None = None,
) -> Gathered:
    """For a fold with no identity."""
    gathered = where_true(a, b, axis=axis, keepdims=keepdims)
    has_terms = b is None and gathered.pieces[0].shape[-1]
    need(has_terms or initial is not None, "there may be nothing to reduce")
    return gathered


def selected(numbers: Array, mask: Array | None) -> Array:
    return numbers if mask is None else kept(numbers, (flag.plain for flag in mask))


def led_by(initial: float | None, numbers: Array) -> Array:
    if initial is None:
        return numbers
    longer = np.array([Number.of(initial), *numbers], object).view(type(numbers))
    if isinstance(longer, Counted) and isinstance(numbers, Counted):
        longer.counts = [1, *numbers.counts]
    return longer


def of_selected(fold: Fold) -> Formula:
    return lambda numbers, mask=None: fold(selected(numbers, mask))


def from_initial(fold: Fold) -> Formula:
    def formula(numbers: Array, mask: Array | None = None, *, initial: float | None = None) -> Any:
        return fold(led_by(initial, selected(numbers, mask)))

    return formula


def has_sound_options(case: Case) -> bool:
    """The libraries convert `initial`, each to a dtype of its own choice."""
    initial = case.options.get("initial", 0)
    dtypes = (case.dtype, str(case.options.get("dtype", case.dtype)))
    is_held = isinstance(initial, int | float) and all(holds(x, initial) for x in dtypes)
    return is_held and converts_soundly(case)
