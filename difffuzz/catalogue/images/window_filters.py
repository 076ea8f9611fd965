"""Filters over a box or a footprint: its mean, a rank in it, or the caller's function of it."""

from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.defined import given, with_options_of
from difffuzz.catalogue.images.declare import (
    WHOLE,
    Options,
    draw_mask,
    draw_pixels,
    draw_shape,
    image_op,
    writing,
)
from difffuzz.catalogue.images.windows import (
    EDGES,
    EDGES_BY_AXIS,
    FOOTPRINT,
    MODES,
    axes_of,
    draw_axes,
    draw_edges,
    draw_line,
    draw_origin,
    draw_sides,
    draw_size,
    footprint_of,
    in_order,
    windows,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape, component
from difffuzz.ops.gathers import ArrayOption, need
from difffuzz.ops.op import ResultDtype

_SEPARABLE = ("uniform_filter", "minimum_filter", "maximum_filter")


@with_options_of(windows)
def neighbours(
    a: Array,
    *,
    function: str,
    size: int | Shape | None = None,
    footprint: ArrayOption = None,
    axis: int = -1,
    axes: Shape | None = None,
    **edges: Any,
) -> Array:
    along = axes_of(a, (axis,) if function.endswith("1d") else axes)
    if function == "generic_filter" or (footprint is not None and function != "vectorized_filter"):
        in_order(along)
    need(isinstance(size, int) or not function.endswith("1d"), "a line has one length")
    size = 3 if size is None and function == "uniform_filter" else size
    chosen = footprint_of(size, footprint, len(along))
    return windows(a, chosen.shape, along, **edges)[..., chosen.ravel()]


def draw_window(d: Drawing, function: str, shape: Shape) -> tuple[Array, Options]:
    """The footprint, and the options that place it."""
    is_line = function.endswith("1d")
    has_footprint = not is_line and function != "uniform_filter" and d.flip()
    any_order = function == "vectorized_filter" or not (has_footprint or "generic" in function)
    count, options = (
        draw_line(d, shape) if is_line else draw_axes(d, len(shape), any_order=any_order)
    )
    if has_footprint:
        options["footprint"] = draw_mask(d, sides := draw_sides(d, count))
    elif function == "uniform_filter" and d.sometimes():
        sides = (3,) * count
    else:
        sides, size = draw_size(d, count)
        options["size"] = sides[0] if is_line else size
    options |= draw_origin(d, sides)
    options |= draw_edges(d, count if function in _SEPARABLE and not has_footprint else 0)
    return options["footprint"].values if has_footprint else np.ones(sides), options


@with_options_of(neighbours)
def ranked(a: Array, *, place: int = 0, percentile: float = 50.0, **window: Any) -> Array:
    ordered = np.sort(neighbours(a, **window))
    count = ordered.shape[-1]
    need(abs(percentile) <= 100, "there is no such percentile")
    share = percentile + 100 * (percentile < 0)
    places = {
        "minimum": 0,
        "maximum": -1,
        "median": count // 2,
        "rank": place,
        "percentile": min(int(count * share / 100), count - 1),
    }
    return ordered[..., places[window["function"].partition("_")[0]]]


def draw_ranked(d: Drawing, function: str) -> Drawn:
    shape = draw_shape(d)
    footprint, options = draw_window(d, function, shape)
    if function == "rank_filter":
        count = np.count_nonzero(footprint)
        options["place"] = int(d.rng().integers(-count, count))
    if function == "percentile_filter":
        options["percentile"] = d.pick(30.0, 75.0, -20.0, 50.0, 99.0, 12.5, -65.0, 100.0, 0.0)
    return [draw_pixels(d, shape)], options


@with_options_of(neighbours)
def averaged(a: Array, *, valid: bool = False, batch: int | None = None, **window: Any) -> Any:
    """The caller's function weighs each pixel by its place, so that their order shows."""
    seen = neighbours(a, **window)
    if window["function"].startswith("uniform"):
        return seen.mean(-1)
    result = 2 * seen @ np.arange(1, seen.shape[-1] + 1) + 1
    if valid:
        need("origin" not in window, "a window that stays inside has no origin")
        along = axes_of(a, window.get("axes"))
        sides = footprint_of(window.get("size"), window.get("footprint"), len(along)).shape
        for axis, side in zip(along, sides, strict=True):
            result = result.take(np.arange(a.shape[axis] - side + 1) + side // 2, axis)
        need(result.size, "the window does not fit")
    return result


def draw_averaged(d: Drawing, function: str) -> Drawn:
    if "generic" in function:
        d.dtype = component(d.dtype)
    shape = draw_shape(d)
    footprint, options = draw_window(d, function, shape)
    if function == "vectorized_filter":
        # In KiB: enough for one slice of the windows, and seldom for all.
        options |= d.some(batch=min(prod(shape) // min(shape) * footprint.size // 64 + 1, 400))
        if "origin" not in options and d.flip():
            options["valid"] = True
    return [draw_pixels(d, shape)], options


_PLACED = "origin=origin, axes=axes"
_LINE = f"axis=axis, {EDGES}, origin=origin"
_EXTRAS = "extra_arguments=(2,), extra_keywords={'bias': 1}"
_OF_WINDOW = "lambda x, gain, *, bias: gain * x @ numpy.arange(1, x.size + 1) + bias"
_OF_LINE = (
    "lambda x, y, gain, *, bias: "
    "numpy.copyto(y, gain * numpy.correlate(x, numpy.arange(1, size + 1)) + bias)"
)
_OF_WINDOWS = (
    "lambda x, **along: "
    "2 * (x * numpy.ones(x.shape[rank:]).cumsum().reshape(x.shape[rank:])).sum(**along) + 1"
)
_VECTORIZED = (
    "mode='valid' if valid else omitted if mode == 'reflect' else mode, "
    "cval=cval if cval and 'constant' in mode and not valid else omitted, "
    f"batch_memory={given('batch', '1024 * batch')}"
)
_SHARED: Options = {
    "choices": {"mode": MODES},
    "flags": ["buffered"],
    "result_dtype": ResultDtype.FIRST,
}

OPS = [
    image_op(
        "rank_filter",
        ranked,
        draw_ranked,
        {
            "median_filter": writing(f"a, {FOOTPRINT}, {EDGES}, {_PLACED}"),
            "rank_filter": writing(f"a, place, {FOOTPRINT}, {EDGES}, {_PLACED}"),
            "percentile_filter": writing(f"a, percentile, {FOOTPRINT}, {EDGES}, {_PLACED}"),
            "minimum_filter maximum_filter": writing(f"a, {FOOTPRINT}, {EDGES_BY_AXIS}, {_PLACED}"),
            "minimum_filter1d maximum_filter1d": writing(f"a, size, {_LINE}"),
        },
        dtypes=(*FULL_FLOATS, *WHOLE, "bool"),
        **_SHARED,
    ),
    image_op(
        "window_filter",
        averaged,
        draw_averaged,
        {
            "uniform_filter": writing(f"a, size=size, {EDGES_BY_AXIS}, {_PLACED}"),
            "uniform_filter1d": writing(f"a, size, {_LINE}"),
            "generic_filter": writing(
                f"a, {_OF_WINDOW}, {FOOTPRINT}, {EDGES}, {_PLACED}, {_EXTRAS}"
            ),
            "generic_filter1d": writing(f"a, {_OF_LINE}, size, {_LINE}, {_EXTRAS}"),
            "vectorized_filter": writing(
                f"a, {_OF_WINDOWS}, {FOOTPRINT}, {_VECTORIZED}, {_PLACED}"
            ),
        },
        **_SHARED,
    ),
]
