"""Convolutions and correlations in any number of dimensions, by their defining sums."""

from typing import Any

import numpy as np
from flint import arb

from difffuzz.catalogue.fourier import length_of
from difffuzz.catalogue.signals.declare import defined, passing
from difffuzz.catalogue.signals.samples import check_vectors, samples
from difffuzz.exact.terms import dot
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_PRECISION, Array, Shape, is_inexact
from difffuzz.ops.api import spelled, when
from difffuzz.ops.gathers import Gathered, need, spread
from difffuzz.ops.op import Accuracy, Op, ResultDtype, Scale, family

MODES = ("full", "same", "valid")
MAX_WHOLE = 2**8  # so that no sum wraps, and a transform gives each to the nearest whole number
OUTSIDE = -1

# For each axis, the places in the signal and those in the kernel that meet in one element.
Meeting = tuple[tuple[Shape, Shape], ...]

sliding = family(
    "signal",
    dtypes=(*FULL_PRECISION, "int64", "int32"),
    result_dtype=ResultDtype.COMMON_IF_INEXACT,
    finite_only=True,
)


def operands(d: Drawing, first: list[int], second: list[int]) -> list[Any]:
    is_plain = not is_inexact(d.dtype) or d.flip()
    return [samples(d, *x) if is_plain else d.array(tuple(x)) for x in (first, second)]


def two_shapes(d: Drawing, rank: int) -> list[list[int]]:
    """Mostly one fits in the other. A long axis is what overlap-add cuts into blocks."""
    large = list(d.integers(rank, 1, 9 - 2 * rank + (rank == 1) * 9))
    small = [d.integer(1, 5 if d.sometimes() else min(x, 5)) for x in large]
    if rank < 3 and not d.scope.is_small and d.sometimes():
        large[d.integer(0, rank - 1)] = d.integer(20, 120 // rank**2)
    return [small, large] if d.integer(0, 3) == 3 else [large, small]


@drawing
def two_arrays(d: Drawing) -> Drawn:
    return operands(d, *two_shapes(d, d.pick(1, 2, 2, 3))), {}


@drawing
def two_arrays_and_axes(d: Drawing) -> Drawn:
    first, second = two_shapes(d, rank := d.pick(1, 2, 2, 3))
    if d.integer(0, 2):
        return operands(d, first, second), {}
    axes = d.axes(tuple(first))
    for axis in set(range(rank)) - {x % rank for x in axes}:
        second[axis] = 1 if d.sometimes() else first[axis]
    return operands(d, first, second), {"axes": axes}


@drawing
def two_images(d: Drawing) -> Drawn:
    return operands(d, *two_shapes(d, 2)), {}


def span(signal: int, kernel: int, mode: str, *, is_late: bool = False) -> range:
    """The part of the full result that a mode keeps. An even kernel has two middles."""
    if mode == "same":
        return range(start := (kernel - 1 + is_late) // 2, start + signal)
    if mode == "valid":
        return range(min(signal, kernel) - 1, max(signal, kernel))
    return range(signal + kernel - 1)


def beyond(places: Array, length: int, boundary: str) -> Array:
    if boundary == "wrap":
        return places % length
    if boundary == "symm":
        return np.asarray(np.minimum(places % (2 * length), (-1 - places) % (2 * length)))
    return np.where((places >= 0) & (places < length), places, OUTSIDE)


def meetings(
    a: Array, b: Array, mode: str, axes: Shape | None, boundary: str = "fill", is_late: bool = False
) -> Gathered:
    need(a.ndim == b.ndim > 0 and a.size and b.size, "the ranks differ, or one is empty")
    slid = np.lib.array_utils.normalize_axis_tuple(range(a.ndim) if axes is None else axes, a.ndim)
    gaps = [a.shape[axis] - b.shape[axis] for axis in slid]
    need(gaps and (mode != "valid" or min(gaps) >= 0 or max(gaps) <= 0), "neither fits")
    lengths = list(enumerate(zip(a.shape, b.shape, strict=True)))
    need(all(axis in slid or m in (1, n) for axis, (n, m) in lengths), "the batches differ")
    spans = [span(n, m if axis in slid else 1, mode, is_late=is_late) for axis, (n, m) in lengths]
    ends = "fill" if mode == "valid" else boundary

    def meeting(axis: int, place: int) -> tuple[Shape, Shape]:
        if axis not in slid:
            return (place,), (place % b.shape[axis],)
        taps = np.arange(b.shape[axis])
        return tuple(beyond(spans[axis][place] - taps, a.shape[axis], ends)), tuple(taps)

    shape = tuple(map(len, spans))
    pieces = [spread(shape, x, x.ndim, x.ndim) for x in (a, b)]
    return Gathered(shape, pieces, lambda at: (tuple(map(meeting, range(len(at)), at)),))


def in_any_rank(a: Array, b: Array, *, mode: str = "full") -> Gathered:
    return meetings(a, b, mode, None)


def along_axes(a: Array, b: Array, *, mode: str = "full", axes: Shape | None = None) -> Gathered:
    return meetings(a, b, mode, axes)


def in_images(*, is_late: bool) -> Any:
    def gather(a: Array, b: Array, *, mode: str = "full", boundary: str = "fill") -> Gathered:
        need(a.ndim == 2, "it takes matrices")
        return meetings(a, b, mode, None, boundary, is_late)

    return gather


def convolve(
    meeting: Meeting, a: Array, b: Array, *, mode: str = "full", fillvalue: int = 0
) -> Any:
    places, taps = (np.ix_(*each) for each in zip(*meeting, strict=True))
    is_inside = np.min(np.broadcast_arrays(*places), axis=0) != OUTSIDE
    row, column = a[places][is_inside], b[taps][is_inside]
    if fillvalue and mode != "valid":
        filled = b[taps][~is_inside]
        row, column = np.append(row, filled * 0 + fillvalue), np.append(column, filled)
    return dot(row, column)


def correlate(
    meeting: Meeting, a: Array, b: Array, *, mode: str = "full", fillvalue: int = 0
) -> Any:
    return convolve(meeting, a, np.conjugate(np.flip(b)), mode=mode, fillvalue=fillvalue)


def of_both(meeting: Meeting, a: Array, b: Array) -> Scale:
    """A transform spreads its rounding over the whole result."""
    lengths = length_of(a), length_of(b)
    return Scale(lengths[0] * lengths[1] * arb(b.size).sqrt(), lengths[0].min(lengths[1]))


def has_small_integers(case: Case) -> bool:
    whole = (x.values for x in case.operands if not is_inexact(x.dtype))
    return all(((x > -MAX_WHOLE) & (x < MAX_WHOLE)).all() for x in whole)


def by_any_method(name: str, formula: Any, *more: str, **details: Any) -> Op:
    return sliding(
        f"signal_{name}",
        lambda meeting, a, b: formula(meeting, a, b),
        f"scipy.signal.{name}(a, b, {passing('mode method')})",
        f"jax.scipy.signal.{name}(a, b, {passing('mode method precision')})",
        *more,
        accuracy=Accuracy.NORMWISE,
        scale=of_both,
        requires=has_small_integers,
        choices={"mode": MODES, "method": ("direct", "fft", "auto"), "precision": ("highest",)},
        **details,
    )


def of_images(name: str, formula: Any) -> Op:
    return sliding(
        f"signal_{name}2d",
        formula,
        f"scipy.signal.{name}2d(a, b, {passing('mode boundary fillvalue')})",
        spelled(
            f"jax.scipy.signal.{name}2d(a, b, {passing('mode boundary fillvalue precision')})",
            takes=when(boundary="fill", fillvalue=0),
        ),
        arguments=two_images,
        gather=in_images(is_late=name == "correlate"),  # as the notes in its docs say
        requires=has_small_integers,
        choices={
            "mode": MODES,
            "boundary": ("fill", "wrap", "symm"),
            "fillvalue": (0, 2, -3),
            "precision": ("highest",),
        },
    )


def two_vectors(d: Drawing) -> Drawn:
    return [d.holding(np.ones(d.integer(1, 12))) for _ in range(2)], {}


def lags(a: Array, b: Array, *, mode: str = "full") -> Array:
    """One for each element of their correlation."""
    check_vectors(a, b)
    return np.asarray(np.subtract(span(len(a), len(b), mode), len(b) - 1))


OPS = [
    by_any_method(
        "convolve",
        convolve,
        f"sp.signal.fftconvolve(a, b, {passing('mode axes')})",
        f"scipy.signal.oaconvolve(a, b, {passing('mode axes')})",
        arguments=two_arrays_and_axes,
        gather=along_axes,
    ),
    by_any_method("correlate", correlate, arguments=two_arrays, gather=in_any_rank),
    of_images("convolve", convolve),
    of_images("correlate", correlate),
    defined(
        "correlation_lags",
        lags,
        two_vectors,
        "scipy.signal.correlation_lags(len(a), len(b), mode=mode)",
        choices={"mode": MODES},
    ),
]
