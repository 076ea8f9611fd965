"""Reductions over runs of neighbours, whose lengths or starts an array of indices gives."""

import math
from typing import Any

import numpy as np

from difffuzz.catalogue.reductions.declare import given, reduction
from difffuzz.catalogue.reductions.extremes import extreme
from difffuzz.catalogue.reductions.selection import led_by
from difffuzz.exact.number import Number, Unspecified
from difffuzz.exact.terms import product, running_total, stored
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Index
from difffuzz.model.dtypes import FLOATS, Array, cast
from difffuzz.ops import gathers
from difffuzz.ops.gathers import NOTHING, Gathered, Indices, need


def between(a: Array, axis: int, starts: Array, stops: Array) -> Gathered:
    """The last axis of the bounds runs over the segments. Any others are the first of `a`."""
    axis %= a.ndim
    shape, fibres = gathers.fibres(a, axis, starts.shape[-1])
    starts, stops = (x.reshape(*x.shape, *(1,) * (a.ndim - axis)) for x in (starts, stops))
    places = np.arange(a.shape[axis])
    return Gathered(shape, [np.where((starts <= places) & (places < stops), fibres, NOTHING)])


@drawing
def segmented(d: Drawing) -> Drawn:
    shape = d.shape([1, 1, 2, 2, 3], 129, least=1)
    axis = d.integer(0, len(shape) - 1)
    cuts = np.sort(d.rng().integers(0, shape[axis] + 1, (*shape[:axis], d.side() + 1)))
    cuts[..., 0], cuts[..., -1] = 0, shape[axis]
    options = given(axis=axis, initial=d.pick(None, None, 3, -2.5, 0))
    options |= d.some(by_offsets=True, unsafe=True)
    bounds = cuts if "by_offsets" in options else np.diff(cuts)
    return [d.array(shape), Index(cast(bounds, d.pick("int64", "int32")))], options


def in_segments(
    a: Array, b: Indices, *, axis: int, by_offsets: bool = False, unsafe: bool = False
) -> Gathered:
    need(axis == b.ndim - 1 < a.ndim and b.shape[:-1] == a.shape[:axis], "the shapes do not fit")
    cuts = b if by_offsets else np.insert(np.cumsum(b, -1), 0, 0, -1)
    need(a.size and cuts.shape[-1] > 1 and (np.diff(cuts) >= 0).all(), "these are no segments")
    need((cuts[..., [0, -1]] == [0, a.shape[axis]]).all(), "the segments do not cover the axis")
    return between(a, axis, cuts[..., :-1], cuts[..., 1:])


def segment_reduce(numbers: Array, *, reduce: str, initial: float | None = None) -> Any:
    terms = led_by(initial, stored(numbers))
    match reduce:
        case "sum":
            return running_total(terms)
        case "prod":
            return product(terms)
        case "mean":
            if initial and len(terms) > 1:
                raise Unspecified("no docs say how `initial` counts in a mean")
            return running_total(terms) / max(len(stored(numbers)), initial is not None)
    choose, identity = (max, -math.inf) if reduce == "max" else (min, math.inf)
    return extreme(choose, [Number.of(identity), *terms])


SEGMENT_REDUCE = "torch.segment_reduce(a, reduce, {}=b, axis=axis, unsafe=unsafe, initial=initial)"

OPS = [
    reduction(
        "segment_reduce",
        segment_reduce,
        f"{SEGMENT_REDUCE.format('offsets')} if by_offsets else {SEGMENT_REDUCE.format('lengths')}",
        arguments=segmented,
        gather=in_segments,
        dtypes=FLOATS,
        choices={"reduce": ("sum", "mean", "max", "min", "prod")},
        is_order_free=False,
    )
]
