"""The pixels that a filter reads at each place, with the image carried on past its edges."""

from math import prod

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from difffuzz.catalogue.defined import given
from difffuzz.catalogue.images.declare import Options, draw_buffer, draw_cval, held_like
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import check_size, need

SYNONYMS = {"grid-mirror": "reflect", "grid-constant": "constant", "grid-wrap": "wrap"}
MODES = ("reflect", "constant", "nearest", "mirror", "wrap", *SYNONYMS)

EDGES = "mode=mode, cval=cval"
# The option `modes` has a place in MODES for each axis, and overrules `mode`.
EDGES_BY_AXIS = (
    f"mode=[{MODES}[i] for i in modes] if modes else omitted if mode == 'reflect' else mode, "
    "cval=cval"
)
FOOTPRINT = f"size=size, footprint={given('footprint', 'footprint != 0')}"


def folded(places: Array, side: int, mode: str) -> Array:
    """The pixel that each place repeats. `side` itself stands for the constant."""
    match SYNONYMS.get(mode, mode):
        case "nearest":
            return np.clip(places, 0, side - 1)
        case "wrap":
            return places % side
        case "reflect":
            return np.asarray(np.minimum(places % (2 * side), (-1 - places) % (2 * side)))
        case "mirror":
            period = max(2 * side - 2, 1)
            return np.asarray(np.minimum(places % period, -places % period))
    return np.where((places >= 0) & (places < side), places, side)


def per_axis(value: int | Shape, count: int) -> Shape:
    each = value if isinstance(value, tuple) else (value,) * count
    need(len(each) == count, "it needs one for each axis")
    return each


def axes_of(a: Array, axes: Shape | None) -> Shape:
    need(a.ndim and axes != (), "there is no axis to filter")
    return tuple(range(a.ndim)) if axes is None else normalize_axis_tuple(axes, a.ndim)


def in_order(axes: Shape) -> Shape:
    """The docs do not say which way round an array of weights lies on axes in another order."""
    need(list(axes) == sorted(axes), "the axes are out of order")
    return axes


def modes_of(count: int, mode: str, modes: Shape | None) -> list[str]:
    return [mode] * count if modes is None else [MODES[i] for i in per_axis(modes, count)]


def windows(
    a: Array,
    sides: Shape,
    along: Shape,
    is_reversed: bool = False,
    *,
    origin: int | Shape = 0,
    mode: str = "reflect",
    modes: Shape | None = None,
    cval: float = 0.0,
) -> Array:
    """With a last axis over each pixel's window. Convolution and dilation read it in reverse."""
    check_size(a.size * prod(sides))
    origins, names = per_axis(origin, len(along)), modes_of(len(along), mode, modes)
    constant = held_like(np.array(cval), a)
    for axis, side, shift, name in zip(along, sides, origins, names, strict=True):
        centre, length = side // 2 + shift, a.shape[axis]
        need(0 <= centre < side, "the origin is outside the window")
        places = np.arange(length + side - 1) - (side - 1 - centre if is_reversed else centre)
        with_constant = np.insert(a, length, constant, axis)
        a = with_constant.take(folded(places, length, name), axis)
    found = sliding_window_view(a, sides, along)
    flat: Array = found.reshape(*found.shape[: a.ndim], -1)
    return flat[..., ::-1] if is_reversed else flat


def footprint_of(size: int | Shape | None, footprint: Array | None, count: int) -> Array:
    need((size is None) != (footprint is None), "it takes a size or a footprint")
    if footprint is None:
        check_size(prod(sides := per_axis(size or 0, count)))
        footprint = np.ones(sides)
    need(footprint.any(), "the footprint is empty")
    return footprint.astype(bool)


def draw_axes(d: Drawing, rank: int, *, any_order: bool) -> tuple[int, Options]:
    """How many axes are filtered, and the option that says which."""
    if d.flip():
        return rank, {}
    axes = d.axes((1,) * rank)
    return len(axes), {"axes": axes if any_order else tuple(sorted(axes, key=lambda x: x % rank))}


def draw_line(d: Drawing, shape: Shape) -> tuple[int, Options]:
    return 1, {} if d.sometimes() else {"axis": d.axis(shape)}


def draw_sides(d: Drawing, count: int) -> Shape:
    """Even and odd, and now and then several times as long as a short axis."""
    rng = d.rng()
    sides = rng.choice([1, 2, 3, 3, 4, 5], count)
    if count < 3 and rng.random() < 0.2:
        sides[rng.integers(count)] = rng.integers(6, 20)
    return tuple(sides.tolist())


def draw_size(d: Drawing, count: int) -> tuple[Shape, int | Shape]:
    sides = draw_sides(d, count)
    return ((sides[0],) * count, sides[0]) if d.integer(0, 2) == 0 else (sides, sides)


def draw_origin(d: Drawing, sides: Shape, name: str = "origin") -> Options:
    rng = d.rng()
    if rng.random() < 0.4:
        return {}
    if len(sides) == 1 or rng.random() < 0.3:
        return {name: int(rng.integers(min(sides))) - min(sides) // 2}
    return {name: tuple(int(rng.integers(side)) - side // 2 for side in sides)}


def draw_edges(d: Drawing, modes: int = 0) -> Options:
    """With `modes`, that many axes may each have their own."""
    rng, options = d.rng(), draw_cval(d) | draw_buffer(d)
    if modes and rng.random() < 0.25:
        return options | {"modes": tuple(rng.integers(len(MODES), size=modes).tolist())}
    return options | ({"mode": str(rng.choice(MODES))} if rng.random() < 0.7 else {})
