"""What a cell of a histogram holds."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from difffuzz.catalogue.reductions.declare import kept
from difffuzz.exact.number import AnyOf, Number, Undecided, Unspecified
from difffuzz.exact.terms import count, running_total
from difffuzz.model.dtypes import Array, float_format, is_inexact

EDGE_EPS = 4  # of the span: a number so near an edge may fall on either side


class Bin(NamedTuple):
    """Of one axis. It has its left edge, and the last has both."""

    left: Any
    right: Any
    ends: tuple[Any, Any]  # of all the bins
    width: Number
    margin: float = 0  # by which rounding may move an inner edge
    is_exact: bool = True  # a number that is right on such an edge is in no doubt

    def spans(self, x: Any) -> bool:
        return bool(self.ends[0] <= x <= self.ends[1])

    def has(self, x: Any) -> bool | None:
        """None where the rounding of an edge decides."""
        if not self.spans(x):
            return False
        for edge in (self.left, self.right) if self.margin else ():
            is_near = edge not in self.ends and abs(x - edge) <= self.margin
            if is_near and not (x == edge and self.is_exact):
                return None
        return bool(self.left <= x < self.right or x == self.right == self.ends[1])


def ends_of(column: Array, span: Sequence[int] | None) -> tuple[Number, Number]:
    if span:
        return Number.of(span[0]), Number.of(span[1])
    if not (len(column) and all(x.is_finite for x in column)):
        raise Unspecified("the numbers have no finite range")
    low, high = (choose(column, key=lambda x: x.plain) for choose in (min, max))
    if low.plain == high.plain:
        raise Unspecified("no docs say how a range of one number is widened")
    return low, high


def equal_edge(place: int, bins: int, low: Any, high: Any) -> Any:
    return low + (high - low) * place / bins


def equal_bin(place: int, bins: int, column: Array, span: Sequence[int] | None) -> Bin:
    ends = ends_of(column, span)
    low, high = (Fraction(x.plain) for x in ends)
    dtype = column[0].dtype if len(column) else "float32"
    limits = float_format(dtype if is_inexact(dtype) else "float32")
    reach = max(abs(low), abs(high), high - low)
    if not span and not limits.tiny / limits.eps < reach < limits.largest / (2 * bins):
        raise Unspecified("the bins' widths may leave the dtype's range")
    grain = max(low.denominator, high.denominator) * bins
    return Bin(
        equal_edge(place, bins, low, high),
        equal_edge(place + 1, bins, low, high),
        (ends[0].plain, ends[1].plain),
        equal_edge(place + 1, bins, *ends) - equal_edge(place, bins, *ends),
        margin=EDGE_EPS * limits.eps * float(reach),
        is_exact=bins.bit_count() == 1 and reach * grain <= 2**limits.digits,
    )


def bin_between(place: int, edges: Array) -> Bin:
    left, right = edges[place : place + 2]
    return Bin(left.plain, right.plain, (edges[0].plain, edges[-1].plain), right - left)


def content(
    cell: Sequence[Bin], columns: Sequence[Array], weights: Array | None, *, density: bool
) -> Any:
    """`columns` has the points' coordinates, along one axis each."""
    rows = zip(*columns, strict=True)
    points = [list(zip(cell, (x.plain for x in row), strict=True)) for row in rows]
    tests = [[side.has(x) for side, x in point] for point in points]
    surely, perhaps = [all(x) for x in tests], [False not in x for x in tests]

    def amount(flags: Sequence[bool]) -> Any:
        if weights is None:
            return count(kept(columns[0], flags))
        return running_total(kept(weights, flags))

    if weights is None and not density:
        return AnyOf(range(amount(surely), amount(perhaps) + 1))
    if surely != perhaps:
        raise Undecided("rounding decides which side of an edge a number falls on")
    if not density:
        return amount(surely)
    whole = Number.of(amount([all(side.spans(x) for side, x in point) for point in points]))
    if not (whole.is_finite and abs(whole.value) > 0):
        raise Unspecified("weights that add up to nothing, or to no number")
    share = amount(surely) / whole
    for side in cell:
        share = share / side.width
    return share
