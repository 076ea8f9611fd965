"""What the ops of interpolation share: how places and values are drawn.

A place is a whole number of eighths, so a template has `a / 8`. An oracle moves floats to see what
rounding explains, and could then say nothing of a point that lies right on a knot or an end.
"""

from functools import partial
from typing import Any

import numpy as np

from difffuzz.catalogue.defined import several
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Dense, Index
from difffuzz.model.dtypes import Array, Shape, cast, component, kind
from difffuzz.ops.gathers import need

FAMILY = "interpolation"
MODULE = "scipy.interpolate"
MAX_PLACE = 2**10
Options = dict[str, Any]

interpolation_op = partial(several, MODULE, FAMILY)

LEFT_OUT = {
    "it only raises, as it was removed": [f"{MODULE}.interp2d"],
    "a base class that is not meant to be instantiated": [f"{MODULE}.BivariateSpline"],
}


def places(eighths: Array) -> Array:
    need(np.abs(eighths).max() <= MAX_PLACE, "a place is too far out")
    return eighths / 8


def increasing(eighths: Array, least: int = 2) -> Array:
    """Evenly enough for a dense system to keep its digits."""
    need(eighths.ndim == 1 and len(eighths) >= least, "there are too few places")
    gaps = np.diff(eighths)
    need(((gaps >= 2) & (gaps <= 32)).all(), "the places do not increase steadily")
    return places(eighths)


def along(values: Array, axis: int, count: int) -> Array:
    """With that axis first."""
    need(values.shape[axis] == count, "it needs a value at each place")
    return np.moveaxis(values, axis, 0)


def at_axis(result: Array, shape: Shape, axis: int) -> Array:
    """From a first axis over the points, to their own shape where the data's axis was."""
    axis %= result.ndim
    moved = np.moveaxis(result, 0, axis)
    return moved.reshape(moved.shape[:axis] + shape + moved.shape[axis + 1 :])


def column(x: Array, like: Array) -> Array:
    return x.reshape(-1, *(1,) * (like.ndim - 1))


def solved(matrix: Array, right: Array, most: float = 1e4) -> Array:
    """By least squares if there are more rows than columns."""
    flat, _, _, singular = np.linalg.lstsq(matrix, right.reshape(len(matrix), -1))
    is_determined = len(singular) == matrix.shape[1] and singular[0] < most * singular[-1]
    need(is_determined, "the conditions do not determine it well")
    return flat.reshape(-1, *right.shape[1:])


def weights_of(w: Array | None, count: int) -> Array:
    if w is None:
        return np.ones(count)
    is_moderate = w.dtype.kind == "f" and ((w > 0.1) & (w < 10)).all()
    need(w.shape == (count,) and is_moderate, "the weights do not fit")
    return w


def index(eighths: Any) -> Index:
    return Index(np.array(eighths, np.int64))


def draw_places(d: Drawing, count: int) -> Array:
    """Even numbers, so that a point can lie halfway between two."""
    rng = d.rng()
    gaps = 2 * rng.integers(2, 7, 1 if rng.random() < 0.15 else count) * np.ones(count, int)
    ends = np.cumsum(gaps)
    return np.asarray(ends - ends[count // 2] + 2 * rng.integers(-4, 5))


def draw_points(d: Drawing, knots: Array, reach: int = 5, shape: Shape = (7,)) -> Array:
    """Mostly between the knots; also on them, at both ends, and up to `reach` outside."""
    rng, low, high = d.rng(), knots.min(), knots.max()
    kinds = [
        rng.integers(low, high + 1, shape),
        rng.choice(knots, shape),
        rng.choice([low, high], shape),
        rng.choice([low - reach, high], shape) + rng.integers(0, reach + 1, shape),
    ]
    return np.asarray(np.choose(rng.choice(4, shape, p=[0.55, 0.1, 0.1, 0.25]), kinds))


def draw_values(d: Drawing, shape: Shape) -> Dense:
    """Now and then small whole numbers, which give flat stretches and equal slopes."""
    rng = d.rng()
    if rng.random() < 0.15:
        return d.holding(rng.integers(-2, 4, shape))
    real, imaginary = rng.standard_normal((2, *shape)) * rng.choice([1, 3, 3, 20])
    return d.holding(real + 1j * imaginary if kind(d.dtype) == "complex" else real)


def draw_batch(d: Drawing, *core: int, usual: int = 0) -> tuple[Dense, Options]:
    """Values with these sides, perhaps among other axes, and the option that says where."""
    others = d.pick((), (), (2,), (3, 2))
    axis = d.integer(0, len(others))
    values = draw_values(d, (*others[:axis], *core, *others[axis:]))
    if axis == usual % (len(others) + 1) and not d.sometimes():
        return values, {}
    return values, {"axis": axis - (len(others) + 1) * (len(core) == 1 and d.sometimes())}


def draw_weights(d: Drawing, count: int) -> Options:
    weights = cast(d.rng().uniform(0.4, 2.5, count), component(d.dtype))
    return {"w": Dense(weights)} if d.flip() else {}
