"""Writing by indices along one axis."""

from collections.abc import Callable
from typing import Any

import numpy as np

from difffuzz.catalogue.indexing.declare import (
    check_range,
    indexing,
    move,
    number,
    on_a_copy,
    one_value,
    writing,
)
from difffuzz.catalogue.indexing.selecting import (
    corner,
    gather_corner,
    in_range,
    is_aligned,
    take_along_axis,
    with_nothing_last,
    within,
)
from difffuzz.catalogue.indexing.writes import added, combined, overwritten, written
from difffuzz.exact.number import Number
from difffuzz.exact.terms import stored
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, drawing, with_side
from difffuzz.model.case import Case, Index
from difffuzz.model.dtypes import NUMBERS, REALS, Array, Shape
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, Indices, need
from difffuzz.ops.op import Accuracy, Op

CROWDS = (33, 300, 700, 2500)  # of sources for one element: more than a half type can count
ACCUMULATING: dict[str, Any] = {"accuracy": Accuracy.STEPS, "dtypes": NUMBERS}


def crowded(d: Drawing) -> Drawn:
    side, count = d.pick(1, 2), d.pick(*CROWDS)
    return [d.array((side,)), d.index((count,), side), d.array((count,))], {"axis": 0}


def is_crowded(d: Drawing) -> bool:
    return not d.scope.is_small and d.sometimes() and d.flip()


def distinct_along(d: Drawing, shape: Shape, axis: int, side: int) -> Index:
    """No longer along the axis than they can be without repeats."""
    every = d.rng().random(with_side(shape, axis, side)).argsort(axis)
    return Index(np.take(every, range(min(shape[axis], side)), axis))


def element_by_element(*, accumulates: bool = True, takes_number: bool = False) -> Arguments:
    """The indices may cover only a corner of the array, and of the source."""

    def draw(d: Drawing) -> Drawn:
        if accumulates and is_crowded(d):
            return crowded(d)
        shape = d.shape(WITH_AXES, 129, least=1)
        axis = d.axis(shape)
        sides = within(d, shape, axis)
        index = d.index(sides, shape[axis])
        if not (accumulates or d.sometimes()):
            index = distinct_along(d, sides, axis, shape[axis])
        spare = d.pick(0, 0, 2)
        source = d.array(tuple(side + d.integer(0, spare) for side in index.shape))
        source = number(d) if takes_number and d.sometimes() else source
        return [d.array(shape), index, source], {"axis": axis}

    return drawing(draw)


def scattered(a: Array, b: Indices, c: Array, *, axis: int) -> Gathered:
    return written(a, gather_corner(a, b, axis=axis), corner(c, b.shape) if c.ndim else c)


def has_gradient(case: Case) -> bool:
    """torch documents it only for a source in the shape of the indices."""
    _, index, source = case.operands
    return source.shape == index.shape or not (case.derivatives and source.shape)


def fits_exactly(case: Case) -> bool:
    return is_aligned(case) and case.operands[2].shape in (case.operands[1].shape, ())


@drawing
def line_by_line(d: Drawing) -> Drawn:
    """The indices and the values broadcast. With a mode, some indices lie past the end."""
    shape = d.shape(WITH_AXES, 129, least=1)
    axis, drops = d.axis(shape), d.sometimes()
    sides = with_side(tuple(1 if d.flip() else x for x in shape), axis, d.side())
    index = distinct_along(d, sides, axis, shape[axis] + 2 * drops)
    if not drops and d.flip():
        index = Index(index.values - shape[axis])
    values = d.array(d.broadcastable(with_side(shape, axis, index.shape[axis])))
    return [d.array(shape), index, values], {"axis": axis, **({"drops": True} if drops else {})}


def put_along_axis(a: Array, b: Indices, c: Array, *, axis: int, drops: bool = False) -> Gathered:
    indices = in_range(b, a.shape[axis], "drop" if drops else "raise")
    places = take_along_axis(with_nothing_last(a, axis), indices, axis=axis)
    need(places.shape == with_side(a.shape, axis, b.shape[axis]), "the indices do not fit")
    return written(a, places, c)


def slice_by_slice(*, accumulates: bool = True) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        if accumulates and is_crowded(d):
            return crowded(d)
        shape = d.shape(WITH_AXES, 129, least=1)
        axis = d.axis(shape)
        index = d.index(d.shape([1], 33), shape[axis])
        index = index if accumulates else distinct_along(d, index.shape, 0, shape[axis])
        return [d.array(shape), index, d.array(with_side(shape, axis, index.size))], {"axis": axis}

    return drawing(draw)


def scattered_slices(a: Array, b: Indices, c: Array, *, axis: int) -> Gathered:
    check_range(b, a.shape[axis])
    need(b.ndim == 1 and c.shape == with_side(a.shape, axis, b.size), "the source does not fit")
    return written(a, np.take(a, b, axis), c)


def scaled_and_added(x: Number, sources: Array, *, alpha: int = 1) -> Any:
    return added(x, sources if alpha == 1 else stored(sources) * alpha)


@drawing
def with_one_value(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 129, least=1)
    axis = d.axis(shape)
    index = d.index(d.pick((1,), (2,), (3,), (), (0,)), shape[axis], d.pick(0, -shape[axis]))
    return [d.array(shape), index, one_value(d)], {"axis": axis}


def index_fill(a: Array, b: Indices, c: Array, *, axis: int) -> Array:
    check_range(b, a.shape[axis], -a.shape[axis])
    need(b.ndim <= 1 and not c.ndim, "the indices are no vector, or the value is no number")
    return np.where(np.isin(a, np.take(a, b, axis)), c, a)


def scattering(name: str, formula: Callable[..., Any], *apis: Any, **details: Any) -> Op:
    details = {"arguments": element_by_element(), "gather": scattered, **details}
    return indexing(name, formula, *apis, **details)


def in_torch(call: str) -> Any:
    return spelled(f"torch.{call}", takes=has_gradient)


BY_SLICES: dict[str, Any] = {"arguments": slice_by_slice(), "gather": scattered_slices}

OPS = [
    scattering(
        "scatter",
        overwritten,
        in_torch("scatter(a, axis, b, c)"),
        spelled("jax.numpy.put_along_axis(a, b, c, axis, inplace=False)", takes=fits_exactly),
        spelled(on_a_copy("numpy.put_along_axis(written, b, c, axis)"), takes=fits_exactly),
        arguments=element_by_element(accumulates=False, takes_number=True),
        **writing("c"),
    ),
    scattering("scatter_add", added, in_torch("scatter_add(a, axis, b, c)"), **ACCUMULATING),
    scattering(
        "scatter_reduce",
        combined,
        in_torch("scatter_reduce(a, axis, b, c, reduce, include_self=include_self)"),
        accuracy=Accuracy.STEPS,
        dtypes=REALS,
        choices={"reduce": ("sum", "prod", "amax", "amin", "mean"), "include_self": (False,)},
    ),
    scattering(
        "scatter_combining",
        lambda x, sources, *, reduce: combined(x, sources, reduce=reduce),
        'torch.scatter(a, axis, b, c, reduce="add" if reduce == "sum" else "multiply")',
        arguments=element_by_element(takes_number=True),
        choices={"reduce": ("sum", "prod")},
        differentiable=False,
        **ACCUMULATING,
        **writing("c"),
    ),
    scattering(
        "put_along_axis",
        overwritten,
        'jax.numpy.put_along_axis(a, b, c, axis, False, mode="drop" if drops else None)',
        on_a_copy("numpy.put_along_axis(written, b, c, axis)"),
        arguments=line_by_line,
        gather=put_along_axis,
        **writing(),
    ),
    scattering(
        "index_add",
        scaled_and_added,
        "torch.index_add(a, axis, b, c, alpha=alpha)",
        choices={"alpha": (2, 3, -1)},
        **BY_SLICES,
        **ACCUMULATING,
    ),
    scattering(
        "index_reduce",
        combined,
        "torch.index_reduce(a, axis, b, c, reduce, include_self=include_self)",
        accuracy=Accuracy.STEPS,
        dtypes=REALS,
        choices={"reduce": ("prod", "mean", "amax", "amin"), "include_self": (False,)},
        **BY_SLICES,
    ),
    scattering(
        "index_copy",
        overwritten,
        "torch.index_copy(a, axis, b, c)",
        arguments=slice_by_slice(accumulates=False),
        gather=scattered_slices,
    ),
    move(
        "index_fill", with_one_value, index_fill, "torch.index_fill(a, axis, b, c)", **writing("c")
    ),
]
