"""Filters that weigh the pixels of a window: correlations, Gaussians and derivatives."""

from functools import reduce
from typing import Any

import numpy as np

from difffuzz.catalogue.defined import with_options_of
from difffuzz.catalogue.images.declare import (
    Options,
    draw_eighths,
    draw_pixels,
    draw_shape,
    from_eighths,
    image_op,
    in_eighths,
    writing,
)
from difffuzz.catalogue.images.windows import (
    EDGES,
    EDGES_BY_AXIS,
    MODES,
    axes_of,
    draw_axes,
    draw_edges,
    draw_line,
    draw_origin,
    draw_sides,
    in_order,
    modes_of,
    per_axis,
    windows,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array, Shape, component
from difffuzz.ops.gathers import need
from difffuzz.ops.op import ResultDtype

SLOPE, CURVATURE = [-1, 0, 1], [1, -2, 1]
SMOOTHING = {"sobel": [1, 2, 1], "prewitt": [1, 1, 1]}


@with_options_of(windows)
def correlation(
    a: Array, b: Array, *, function: str, axis: int = -1, axes: Shape | None = None, **edges: Any
) -> Any:
    along = in_order(axes_of(a, (axis,) if function.endswith("1d") else axes))
    is_convolution = function.startswith("convolve")
    weights = b if is_convolution else b.conj()
    return windows(a, b.shape, along, is_convolution, **edges) @ weights.ravel()


def draw_correlation(d: Drawing, function: str) -> Drawn:
    shape = draw_shape(d)
    is_line = function.endswith("1d")
    count, options = draw_line(d, shape) if is_line else draw_axes(d, len(shape), any_order=False)
    sides, dtype = draw_sides(d, count), d.dtype
    d.dtype = d.pick(dtype, dtype, component(dtype))
    image = draw_pixels(d, shape)
    d.dtype = d.pick(dtype, dtype, component(dtype))
    weights = draw_pixels(d, sides).values
    with np.errstate(all="ignore"):  # symmetric and antisymmetric ones have code of their own
        weights = weights + d.pick(0, 0, 1, -1) * np.flip(weights)
    return [image, d.holding(weights)], options | draw_origin(d, sides) | draw_edges(d)


def gaussian_weights(sigma: float, order: int, radius: int) -> Any:
    """A derivative of the Gaussian, which is scaled so that its own samples add up to 1."""
    need(sigma > 0 and order >= 0 and radius >= 0, "there is no such kernel")
    x = np.arange(-radius, radius + 1) / sigma
    bell = np.exp(-x * x / 2)
    factor = np.polynomial.hermite_e.hermeval(x, [0] * order + [1]) / (-sigma) ** order
    return factor * bell / bell.sum()


def gaussian(
    a: Array,
    *,
    function: str,
    sigma: Shape,
    order: int | Shape = 0,
    truncate: float = 4.0,
    radius: int | Shape | None = None,
    axis: int = -1,
    axes: Shape | None = None,
    mode: str = "reflect",
    modes: Shape | None = None,
    cval: float = 0.0,
) -> Any:
    """One axis after another, as the docs have it. That shows where `cval` is not 0."""
    along = axes_of(a, (axis,) if function.endswith("1d") else axes)
    count = len(along)
    sigmas, names = from_eighths(sigma, count), modes_of(count, mode, modes)
    need(0 < truncate < 9, "the kernel is too long")
    need(radius is not None or (truncate * sigmas % 1 != 0.5).all(), "the radius is a tie")
    rounded = tuple(round(truncate * x) for x in sigmas)
    radii = per_axis(rounded if radius is None else radius, count)

    def smoothed(orders: Any, names: list[str]) -> Array:
        image = a
        for i, name in enumerate(names):
            if sigmas[i] or orders[i] or count == 1:
                weights = gaussian_weights(sigmas[i], orders[i], radii[i])
                seen = windows(image, weights.shape, along[i : i + 1], True, mode=name, cval=cval)
                image = seen @ weights
        return image

    if function.startswith("gaussian_filter"):
        return smoothed(per_axis(order, count), names)
    if cval:
        in_order(along)
    # As in `generic_laplace`, an axis's mode is that of its whole term.
    terms = zip(np.eye(count, dtype=int), names, strict=True)
    if function == "gaussian_laplace":
        return sum(smoothed(2 * unit, [name] * count) for unit, name in terms)
    need(a.dtype.kind == "f", "a complex gradient has no documented magnitude")
    return np.sqrt(sum(smoothed(unit, [name] * count) ** 2 for unit, name in terms))


def draw_gaussian(d: Drawing, function: str) -> Drawn:
    shape = draw_shape(d)
    is_line = function.endswith("1d")
    count, options = draw_line(d, shape) if is_line else draw_axes(d, len(shape), any_order=True)
    if function.endswith("magnitude"):
        d.dtype = component(d.dtype)

    def whole(most: int) -> int | Shape:
        return d.integer(0, most) if is_line or d.flip() else d.integers(count, 0, most)

    sigma = draw_eighths(d, count, 4, 16)
    options |= d.some(truncate=d.pick(1.3, 2.9, 2.2)) | draw_edges(d, 0 if is_line else count)
    if "truncate" not in options:  # an odd one would put the radius on a tie
        sigma = tuple(x + x % 2 for x in sigma)
    if d.sometimes():
        options["radius"] = whole(5)
    if function.startswith("gaussian_filter") and d.flip():
        options["order"] = whole(3)
    elif function == "gaussian_filter" and len(sigma) > 1 and d.sometimes():
        sigma = (0, *sigma[1:])
    return [draw_pixels(d, shape)], options | {"sigma": sigma}


def derivative(
    a: Array,
    *,
    function: str,
    axis: int = -1,
    axes: Shape | None = None,
    mode: str = "reflect",
    modes: Shape | None = None,
    cval: float = 0.0,
) -> Any:
    along = axes_of(a, axes)
    if function in SMOOTHING:
        factors = [SMOOTHING[function]] * a.ndim
        factors[axis] = SLOPE
        weights = reduce(np.kron, map(np.array, factors))
        return windows(a, (3,) * a.ndim, along, mode=mode, modes=modes, cval=cval) @ weights
    pairs = zip(along, modes_of(len(along), mode, modes), strict=True)
    lines = [windows(a, (3,), (x,), mode=name, cval=cval) for x, name in pairs]
    if function == "laplace":
        return sum(x @ CURVATURE for x in lines)
    if function == "generic_laplace":
        return sum(x @ _STENCIL for x in lines)
    need(a.dtype.kind == "f", "a complex gradient has no documented magnitude")
    return np.sqrt(sum((x @ _STENCIL) ** 2 for x in lines))


def draw_derivative(d: Drawing, function: str) -> Drawn:
    shape = draw_shape(d)
    options: Options
    if function in SMOOTHING:
        count, options = len(shape), draw_line(d, shape)[1]
    else:
        count, options = draw_axes(d, len(shape), any_order=True)
    if function.endswith("magnitude"):
        d.dtype = component(d.dtype)
    return [draw_pixels(d, shape)], options | draw_edges(d, count)


_STENCIL = [1, -3, 4]  # lopsided, and put together from both kinds of extra argument
_CALLBACK = (
    "lambda x, *rest, last: scipy.ndimage.correlate1d(x, [1, rest[4], last], *rest[:4]), "
    "extra_arguments=(-3,), extra_keywords={'last': 4}"
)
_BELL = f"a, {in_eighths('sigma')}, truncate=truncate, radius=radius"
_SHARED: Options = {
    "choices": {"mode": MODES},
    "flags": ["buffered"],
    "result_dtype": ResultDtype.FIRST,
}

OPS = [
    image_op(
        "image_correlation",
        correlation,
        draw_correlation,
        {
            "correlate convolve": writing(f"a, b, {EDGES}, origin=origin, axes=axes"),
            "correlate1d convolve1d": writing(f"a, b, axis=axis, {EDGES}, origin=origin"),
        },
        **_SHARED,
    ),
    image_op(
        "gaussian_filter",
        gaussian,
        draw_gaussian,
        {
            "gaussian_filter": writing(f"{_BELL}, order=order, {EDGES_BY_AXIS}, axes=axes"),
            "gaussian_filter1d": writing(f"{_BELL}, order=order, {EDGES}, axis=axis"),
            "gaussian_laplace gaussian_gradient_magnitude": writing(
                f"{_BELL}, {EDGES_BY_AXIS}, axes=axes"
            ),
        },
        **_SHARED,
    ),
    image_op(
        "derivative_filter",
        derivative,
        draw_derivative,
        {
            "sobel prewitt": writing(f"a, axis=axis, {EDGES_BY_AXIS}"),
            "laplace": writing(f"a, {EDGES_BY_AXIS}, axes=axes"),
            "generic_laplace generic_gradient_magnitude": writing(
                f"a, {_CALLBACK}, {EDGES_BY_AXIS}, axes=axes"
            ),
        },
        **_SHARED,
    ),
]
