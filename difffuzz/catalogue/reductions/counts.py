"""Histograms and counts."""

from fractions import Fraction
from typing import Any

import numpy as np

from difffuzz.exact.number import AnyOf, Number
from difffuzz.exact.terms import running_total
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_LONG, Drawing, arrays, drawing
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape, float_format
from difffuzz.ops.gathers import NOTHING, Gathered, Indices, check_size, need, spread
from difffuzz.ops.op import Accuracy, ResultDtype, family

BINS = {"bins": (4, 1, 8, 7, 10), "span": ((0, 8), (-4, 4), (-1, 10), (0, 256))}
EDGE_EPS = 4  # of the span: a number so near an edge may fall on either side

counting = family(
    "reduction", accuracy=Accuracy.EXACT, dtypes=FULL_FLOATS, result_dtype=ResultDtype.WHOLE
)


def is_in_bin(x: Number, place: int, bins: int, span: Shape) -> bool | None:
    """None where the rounding of an edge decides. The last bin has both of its edges."""
    low, high = span
    width = Fraction(high - low, bins)
    left, right = low + place * width, low + (place + 1) * width
    are_exact = width.denominator.bit_count() == 1
    margin = EDGE_EPS * float_format(x.dtype).eps * (high - low)
    for edge in (left, right):
        if abs(x.plain - edge) <= margin and not (x.plain == edge and (are_exact or edge in span)):
            return None
    return bool(left <= x.plain < right or x.plain == right == high)


def histogram(cell: Shape, points: Array, *, bins: int, span: Shape) -> AnyOf:
    rows = points.reshape(len(points), len(cell))
    tests = [[is_in_bin(*each, bins, span) for each in zip(row, cell, strict=True)] for row in rows]
    return AnyOf(range(sum(map(all, tests)), sum(False not in each for each in tests) + 1))


def in_cells(a: Array, *, bins: int) -> Gathered:
    need(a.ndim == 1 or (a.ndim == 2 and 1 <= a.shape[1] <= 3), "these are not points")
    shape = (bins,) * (a.shape[1] if a.ndim == 2 else 1)
    return Gathered(shape, [spread(shape, a, a.ndim, len(shape))], lambda at: (at,))


def in_bins(a: Indices, b: Array | None = None, *, minlength: int = 0) -> Gathered:
    need(a.ndim == 1 and (b is None or b.shape == a.shape), "these are not vectors of one length")
    need((a >= 0).all(), "a bin is negative")
    length = max(int(a.max(initial=-1)) + 1, minlength)
    check_size(length * a.size)
    is_in = a == np.arange(length)[:, None]
    if b is None:
        return Gathered((length,), [], lambda at: (int(is_in[at].sum()),))
    return Gathered((length,), [np.where(is_in, b, NOTHING)])


def bincount(weights: Any) -> Any:
    return weights if isinstance(weights, int) else running_total(weights)


@drawing
def binned(d: Drawing) -> Drawn:
    shape = d.shape([1], MAX_LONG)
    return [d.index(shape, d.pick(3, 8, 40)), *([d.array(shape)] if d.flip() else [])], {}


OPS = [
    counting(
        "histogram",
        histogram,
        "torch.histogram(a, bins, range=span)[0]",
        "xp.histogram(a, bins, range=span)[0]",
        "torch.histc(a, bins, span[0], span[1])",
        arguments=arrays(ranks=[1]),
        gather=in_cells,
        choices=BINS,
        requires=lambda case: len(case.operands[0].shape) == 1,
        finite_only=True,
    ),
    counting(
        "histogramdd",
        histogram,
        "torch.histogramdd(a, [bins] * shapes[0][1], range=span * shapes[0][1])[0]",
        "xp.histogramdd(a, bins, range=[span] * shapes[0][1])[0]",
        arguments=drawing(lambda d: ([d.array((*d.shape([1], 65), d.pick(2, 1, 3)))], {})),
        gather=in_cells,
        choices=BINS,
        requires=lambda case: len(case.operands[0].shape) == 2,
        finite_only=True,
    ),
    counting(
        "bincount",
        bincount,
        "torch.bincount(a, weights=b, minlength=minlength)",
        "xp.bincount(a, weights=b, minlength=minlength)",
        arguments=binned,
        gather=in_bins,
        accuracy=Accuracy.STEPS,
        dtypes=(*FULL_FLOATS, "int64"),
        choices={"minlength": (5, 50)},
        requires=lambda case: all(x.dtype in FULL_FLOATS for x in case.arrays),
    ),
]
