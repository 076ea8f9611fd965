"""Differences, slopes and the areas under curves."""

from typing import Any

import numpy as np

from difffuzz.catalogue.reductions.declare import laid_along
from difffuzz.catalogue.reductions.operands import (
    is_comparable_in_one_dtype,
    one_in_four,
    perhaps_python,
)
from difffuzz.catalogue.reductions.scans import prefixes, scan, windows
from difffuzz.exact.number import Unspecified
from difffuzz.exact.terms import running_total, stored
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_LONG, WITH_AXES, Drawing, drawing, with_side
from difffuzz.model.case import Case
from difffuzz.model.dtypes import NUMBERS, Array, Shape, is_inexact, kind
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import ArrayOption, Gathered, need
from difffuzz.ops.op import ResultDtype

ENDS = ("prepend", "append")
WITH_ENDS = "prepend=prepend, append=append"


@drawing
def with_ends(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, MAX_LONG)
    options: dict[str, Any] = {"axis": (axis := d.axis(shape))}
    for name in ENDS:
        if d.pick(False, False, True):
            end = d.array(() if one_in_four(d) else with_side(shape, axis, d.side()))
            options[name] = perhaps_python(d, end)
    return [d.array(shape)], options


def neighbours(
    a: Array, *, axis: int, n: int = 1, prepend: ArrayOption = None, append: ArrayOption = None
) -> Gathered:
    need(n or (prepend is None and append is None), "no docs say if no differences keep the ends")
    one_slice = with_side(a.shape, axis, 1)
    parts = (x for x in (prepend, a, append) if x is not None)
    joined = np.concatenate([x if x.ndim else np.broadcast_to(x, one_slice) for x in parts], axis)
    piece = windows(joined, axis, n + 1)
    return Gathered(piece.shape[:-1], [piece])


def difference(run: Array) -> Any:
    if run[0].dtype == "bool":  # their difference is whether they differ
        return sum(x.plain for i, x in enumerate(run) if (len(run) - 1) & i == i) % 2
    return np.diff(run, len(run) - 1)[0]


def even_slope(place: int, y: Array, spacing: float, edge_order: int) -> Any:
    """Central inside, and one-sided at the ends."""
    if 0 < place < len(y) - 1:
        return (y[place + 1] - y[place - 1]) / (2 * spacing)
    sign, y = (-1, y[::-1]) if place else (1, y)
    if edge_order == 1:
        return (y[1] - y[0]) * sign / spacing
    return (y[1] * 4 - y[0] * 3 - y[2]) * sign / (2 * spacing)


def uneven_slope(place: int, y: Array, x: Array, edge_order: int) -> Any:
    """Of the parabola through three points; or at an end, of the line through two."""
    places = [each.plain for each in x]
    if any(isinstance(each, complex) for each in places):
        raise Unspecified("the points are not real")
    if sorted(set(places)) not in (places, places[::-1]):
        raise Unspecified("the points do not go one way")
    if edge_order == 1 and place in (0, len(y) - 1):
        i, j = (-2, -1) if place else (0, 1)
        return (y[j] - y[i]) / (x[j] - x[i])
    return sum(
        y[i] * (((x[place] - x[j]) + (x[place] - x[k])) / ((x[i] - x[j]) * (x[i] - x[k])))
        for i, j, k in ((0, 1, 2), (1, 0, 2), (2, 0, 1))
    )


def slope(
    place: int, y: Array, x: Array | None = None, *, spacing: float = 1.0, edge_order: int = 1
) -> Any:
    if x is None:
        return even_slope(place, y, spacing, edge_order)
    return uneven_slope(place, y, x, edge_order)


def slope_in_grid(place: int, y: Array, *, axis: int, spacings: Shape, edge_order: int = 1) -> Any:
    return even_slope(place, y, spacings[axis], edge_order)


def near_each(a: Array, b: Array | None = None, *, axis: int, edge_order: int = 1) -> Gathered:
    side = a.shape[axis]
    need(side > edge_order and (b is None or b.shape == (side,)), "the axis does not fit")
    starts = np.clip(np.arange(side) - 1, 0, max(side - 3, 0))
    lines = [a] if b is None else [a, laid_along(b, a.shape, axis)]
    pieces = [np.take(windows(x, axis, min(side, 3)), starts, axis % a.ndim) for x in lines]
    return Gathered(a.shape, pieces, lambda at: (at[axis] - int(starts[at[axis]]),))


def near_each_in_grid(a: Array, *, axis: int, spacings: Shape, edge_order: int = 1) -> Gathered:
    need(1 < a.ndim == len(spacings) and min(spacings) > 0, "one spacing for each of several axes")
    need(min(a.shape) > edge_order, "an axis is too short")
    return near_each(a, axis=axis, edge_order=edge_order)


@drawing
def sampled(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, MAX_LONG, least=2)
    axis = d.axis(shape)
    if kind(d.dtype) == "complex" or shape[axis] > 32 or d.flip():
        return [d.array(shape)], {"axis": axis}
    places = np.cumsum(d.rng().choice([1, 1, 2, 3], shape[axis]))
    x = d.holding(places / 4 if is_inexact(d.dtype) else places)
    x = d.array(x.shape, np.sort) if one_in_four(d) else x
    return [d.array(shape), d.holding(x.values[:: -1 if one_in_four(d) else 1])], {"axis": axis}


@drawing
def sampled_on_grid(d: Drawing) -> Drawn:
    shape = d.shape([2, 2, 3], least=d.pick(3, 2))
    return [d.array(shape)], {"axis": d.axis(shape), "spacings": d.integers(len(shape), 1, 5)}


def has_one_spacing(case: Case) -> bool:
    is_spaced_twice = len(case.operands) > 1 and "spacing" in case.options
    return is_comparable_in_one_dtype(case) and not is_spaced_twice


@drawing
def curves(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES)
    axis = d.axis(shape)
    places = [] if d.pick(False, False, True) else [d.array(d.pick(shape, (shape[axis],)))]
    return [d.array(shape), *places], {"axis": axis}


def area(y: Array, x: Array | None = None, *, dx: float = 1.0) -> Any:
    y, widths = stored(y), dx if x is None else np.diff(stored(x))
    return running_total((y[1:] + y[:-1]) * widths) / 2


def heights_and_places(a: Array, b: Array | None, axis: int, dx: float) -> list[Array]:
    need(b is None or dx == 1, "the points are spaced twice")
    return [a] if b is None else [a, laid_along(b, a.shape, axis)]


def whole_curves(a: Array, b: Array | None = None, *, axis: int, dx: float = 1.0) -> Gathered:
    return gathers.reductions(*heights_and_places(a, b, axis, dx), axis=axis)


def curves_so_far(a: Array, b: Array | None = None, *, axis: int, dx: float = 1.0) -> Gathered:
    need(a.shape[axis], "there is no curve")
    rest = (*(slice(None),) * (axis % a.ndim), slice(1, None))
    pieces = [prefixes(x, axis=axis).pieces[0][rest] for x in heights_and_places(a, b, axis, dx)]
    return Gathered(pieces[0].shape[:-1], pieces)


def in_scipy(name: str) -> Any:
    call = f"scipy.integrate.{name}(a, x=b, dx=dx, axis=axis)"
    return spelled(call, takes=lambda case: is_inexact(case.dtype))


SLOPE: dict[str, Any] = {"dtypes": NUMBERS, "finite_only": True}
CURVE: dict[str, Any] = {
    "arguments": curves,
    "choices": {"dx": (0.5, 3.0, 0.1)},
    "dtypes": NUMBERS,
    "requires": is_comparable_in_one_dtype,
    "finite_only": True,
}

OPS = [
    scan(
        "diff",
        difference,
        f"torch.diff(a, n=n, dim=axis, {WITH_ENDS})",
        f"jax.numpy.diff(a, n=n, axis=axis, {WITH_ENDS})",
        # It makes an array of a Python number, whose dtype then counts in full.
        spelled(
            f"numpy.diff(a, n=n, axis=axis, {WITH_ENDS})",
            takes=lambda case: all(x.dtype == case.dtype for x in case.operands),
        ),
        arguments=with_ends,
        gather=neighbours,
        result_dtype=ResultDtype.COMMON,
        choices={"n": (2, 3, 0)},
        requires=is_comparable_in_one_dtype,
        scalars=ENDS,
    ),
    scan(
        "gradient",
        slope,
        "torch.gradient(a, spacing=spacing if len(shapes) == 1 else [b], dim=axis, "
        "edge_order=edge_order)[0]",
        "xp.gradient(a, spacing if len(shapes) == 1 else b, axis=axis, edge_order=edge_order)",
        arguments=sampled,
        gather=near_each,
        choices={"spacing": (0.5, 3.0), "edge_order": (2,)},
        requires=has_one_spacing,
        **SLOPE,
    ),
    scan(
        "gradient_on_grid",
        slope_in_grid,
        "torch.gradient(a, spacing=list(spacings), edge_order=edge_order)[axis]",
        "jax.numpy.gradient(a, *spacings)[axis]",
        "numpy.gradient(a, *spacings, edge_order=edge_order)[axis]",
        arguments=sampled_on_grid,
        gather=near_each_in_grid,
        choices={"edge_order": (2,)},
        **SLOPE,
    ),
    scan(
        "trapezoid",
        area,
        "torch.trapezoid(a, x=b, dx=dx, dim=axis)",
        "xp.trapezoid(a, x=b, dx=dx, axis=axis)",
        in_scipy("trapezoid"),
        gather=whole_curves,
        **CURVE,
    ),
    scan(
        "cumulative_trapezoid",
        area,
        "torch.cumulative_trapezoid(a, x=b, dx=dx, dim=axis)",
        in_scipy("cumulative_trapezoid"),
        gather=curves_so_far,
        **CURVE,
    ),
]
