"""An image as a sum of B-splines: their coefficients, and its value between the pixels."""

from typing import Any

import numpy as np

from difffuzz.catalogue.defined import defined, with_options_of
from difffuzz.catalogue.images.declare import (
    FAMILY,
    Options,
    draw_buffer,
    draw_cval,
    draw_pixels,
    draw_shape,
    held_like,
    image_op,
    writing,
)
from difffuzz.catalogue.images.windows import MODES, SYNONYMS, axes_of, draw_line, folded
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import FULL_PRECISION, Array, Shape, cast, component, is_inexact
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import check_size, need
from difffuzz.ops.op import ResultDtype

MAX_ORDER = 5
# Two modes have no finite system of equations, so SciPy first carries the image on this far.
MARGIN = 12
CLOSE = 1e-9  # to a jump, so that rounding picks the side

SAMPLED_DTYPES = (*FULL_PRECISION, "int32", "int16")
SAMPLING = "order=order, mode=mode, cval=cval, prefilter=prefilter"
_JAX_MODES = {x: x for x in ("nearest", "mirror", "reflect")}
_JAX_MODES |= {"grid-constant": "constant", "grid-wrap": "wrap"}


def b_spline(x: Array, order: int) -> Any:
    if order == 0:
        return 1.0 * ((x >= -0.5) & (x < 0.5))
    reach = (order + 1) / 2
    rising, falling = b_spline(x + 0.5, order - 1), b_spline(x - 0.5, order - 1)
    return ((reach + x) * rising + (reach - x) * falling) / order


def weights_at(x: Array, side: int, order: int, mode: str) -> Array:
    """Of each coefficient along an axis, and last of the constant, at each coordinate."""
    need(0 <= order <= MAX_ORDER, "there is no such order")
    places = np.floor(x).astype(int)[:, None] + np.arange(-3, 5)
    weights = np.zeros((len(x), side + 1))
    rows = np.arange(len(x))[:, None]
    np.add.at(weights, (rows, folded(places, side, mode)), b_spline(x[:, None] - places, order))
    return weights


def coefficients(a: Array, order: int, mode: str, along: Shape) -> Array:
    """Those whose spline goes through the pixels. They repeat past the edges in one of 3 ways."""
    ways = {"grid-wrap": "wrap", **dict.fromkeys(["reflect", "grid-mirror", "nearest"], "reflect")}
    for axis in along:
        side = a.shape[axis]
        conditions = weights_at(np.arange(side), side, order, ways.get(mode, "mirror"))[:, :-1]
        a = np.moveaxis(np.tensordot(np.linalg.inv(conditions), a, (1, axis)), 0, axis)
    return a


def sampled(
    a: Array,
    coordinates: Array,
    *,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
) -> Array:
    need(a.ndim and coordinates.shape[:1] == (a.ndim,), "it needs a coordinate for each axis")
    need(coordinates.dtype.kind == "f" and np.abs(coordinates).max() < 2**10, "they are too far")
    points, last = coordinates.reshape(a.ndim, -1), np.array(a.shape)[:, None] - 1
    is_outside = (points < 0) | (points > last)
    if mode == "wrap":  # the last pixel lies on the first
        points = np.where(is_outside, points % np.maximum(last, 1) * (last > 0), points)
        is_seam = is_outside & (last > 0) & (np.minimum(points, last - points) < CLOSE)
        need(not is_seam.any(), "either pixel may be chosen where they overlap")
    need(order or (np.abs(points % 1 - 0.5) > CLOSE).all(), "two pixels are as near")
    held_like(np.array(cval), a)

    image = a + 0.0
    if prefilter and order > 1:
        if mode in ("nearest", "grid-constant"):
            need((np.abs(points - last / 2) <= last / 2 + MARGIN - 3).all(), "they are too far")
            check_size(int(np.prod(last + 1 + 2 * MARGIN)))
            is_edge, points = mode == "nearest", points + MARGIN
            image = (
                np.pad(image, MARGIN, "edge") if is_edge else np.pad(image - cval, MARGIN) + cval
            )
        image = coefficients(image, order, mode, axes_of(a, None))
    beyond = "mirror" if mode in ("constant", "wrap") else SYNONYMS.get(mode, mode)
    pairs = zip(points, image.shape, strict=True)
    first, *others = (weights_at(x, side, order, beyond) for x, side in pairs)
    result = np.tensordot(first, np.pad(image, (0, 1), constant_values=cval), 1)
    for weights in others:
        result = np.einsum("pi,pi...->p...", weights, result)
    if mode == "constant":
        result = np.where(is_outside.any(0), cval, result)
    if a.dtype.kind == "i":
        need((np.abs(result % 1 - 0.5) > 1e-3).all(), "it may round either way")
        result = held_like(np.round(result), a)
    return result.reshape(coordinates.shape[1:])


def draw_sampling(d: Drawing) -> Options:
    rng, options = d.rng(), draw_cval(d) | draw_buffer(d)
    options |= {"order": int(rng.integers(MAX_ORDER + 1))} if rng.random() < 0.8 else {}
    options |= {"mode": str(rng.choice(MODES))} if rng.random() < 0.7 else {}
    return options | ({"prefilter": False} if rng.random() < 0.2 else {})


@with_options_of(sampled)
def map_coordinates(a: Array, b: Array, **sampling: Any) -> Array:
    need(b.ndim > 1, "the coordinates are no arrays")
    return sampled(a, b, **sampling)


def draw_coordinates(d: Drawing) -> Drawn:
    shape, rng, options = draw_shape(d), d.rng(), draw_sampling(d)
    if d.integer(0, 2) == 0:
        options = {"order": d.integer(0, 1), "mode": d.pick(*_JAX_MODES), **draw_cval(d)}
    reach, count = d.pick(1.5, 0, 7), d.pick((6,), (2, 3), (11,))
    points = np.array([rng.uniform(-reach, side - 1 + reach, count) for side in shape])
    if d.sometimes():
        points = np.round(points * (scale := d.pick(1, 4))) / scale
    dtype = component(d.dtype) if is_inexact(d.dtype) else "float64"
    return [draw_pixels(d, shape, is_tame=True), Dense(cast(points, dtype))], options


def is_in_jax(case: Case) -> bool:
    return case.options.get("order") in (0, 1) and case.options.get("mode") in _JAX_MODES


def spline_filter(
    a: Array, *, function: str, order: int = 3, axis: int = -1, mode: str = "mirror"
) -> Array:
    along = axes_of(a, (axis,) if function.endswith("1d") else None)
    return coefficients(a, order, mode, along)


def draw_spline_filter(d: Drawing, function: str) -> Drawn:
    shape = draw_shape(d)
    options = draw_line(d, shape)[1] if function.endswith("1d") else {}
    options |= {} if d.sometimes() else {"order": d.integer(2, MAX_ORDER)}
    return [draw_pixels(d, shape)], options | draw_buffer(d)


_MAP = "scipy.ndimage.map_coordinates"

OPS = [
    defined(
        "map_coordinates",
        FAMILY,
        map_coordinates,
        draw_coordinates,
        [
            *spelled(writing(f"a, b, {SAMPLING}").replace("FUNCTION", _MAP), path=_MAP),
            *spelled(
                f"jax.{_MAP}(a, list(b), order, cval=cval, "
                f"mode=omitted if mode == 'grid-constant' else {_JAX_MODES}[mode])",
                takes=is_in_jax,
            ),
        ],
        shape=lambda a, b: b.shape[1:],
        flags=["buffered"],
        choices={"mode": MODES},
        dtypes=SAMPLED_DTYPES,
        result_dtype=ResultDtype.FIRST,
    ),
    image_op(
        "spline_filter",
        spline_filter,
        draw_spline_filter,
        {
            "spline_filter": writing("a, order=order, mode=mode"),
            "spline_filter1d": writing("a, order=order, axis=axis, mode=mode"),
        },
        choices={"mode": MODES},
        flags=["buffered"],
    ),
]
