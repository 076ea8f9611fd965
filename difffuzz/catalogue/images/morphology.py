"""Erosion and dilation, of grey and of binary images, and what is made of the two."""

from collections.abc import Callable
from typing import Any

import numpy as np

from difffuzz.catalogue.defined import with_options_of
from difffuzz.catalogue.images.declare import (
    WHOLE,
    Options,
    draw_buffer,
    draw_mask,
    draw_pixels,
    draw_shape,
    held_like,
    image_op,
    writing,
)
from difffuzz.catalogue.images.windows import (
    EDGES,
    FOOTPRINT,
    MODES,
    axes_of,
    draw_axes,
    draw_edges,
    draw_origin,
    draw_sides,
    draw_size,
    footprint_of,
    in_order,
    per_axis,
    windows,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape
from difffuzz.ops.gathers import ArrayOption, check_size, need
from difffuzz.ops.op import ResultDtype

BINARY_DTYPES = ("bool", "float32", "float64", "int64", "uint8")
MAX_STEPS = 40


@with_options_of(windows)
def grey(
    a: Array,
    *,
    function: str,
    size: int | Shape | None = None,
    footprint: ArrayOption = None,
    structure: ArrayOption = None,
    axes: Shape | None = None,
    **edges: Any,
) -> Array:
    along = in_order(axes_of(a, axes))
    if structure is not None and footprint is None:
        footprint = np.ones(structure.shape)
    chosen = footprint_of(size, footprint, len(along))
    need(structure is None or a.dtype.kind in "fi", "the dtype has no negative offsets")
    heights = 0.0 if structure is None else structure[chosen] + 0.0

    def eroded(x: Array) -> Any:
        seen = windows(x, chosen.shape, along, **edges)[..., chosen.ravel()]
        return held_like((seen - heights).min(-1), a)

    def dilated(x: Array) -> Any:
        seen = windows(x, chosen.shape, along, True, **edges)[..., chosen.ravel()]
        return held_like((seen + heights).max(-1), a)

    wide = a + 0.0
    results: dict[str, Callable[[], Array]] = {
        "grey_erosion": lambda: eroded(a),
        "grey_dilation": lambda: dilated(a),
        "grey_opening": lambda: dilated(eroded(a)),
        "grey_closing": lambda: eroded(dilated(a)),
        "morphological_gradient": lambda: dilated(a) - (eroded(a) + 0.0),
        "morphological_laplace": lambda: (dilated(a) - wide) + (eroded(a) - wide),
        "white_tophat": lambda: wide - dilated(eroded(a)),
        "black_tophat": lambda: eroded(dilated(a)) - wide,
    }
    result = results[function]()
    if structure is not None and a.dtype.kind == "f":
        largest = max(np.abs(a).max(), np.abs(structure).max())
        need(np.abs(result).max() > largest / 20, "only the rounding of the offsets is left")
    return held_like(result, a)


def draw_grey(d: Drawing, function: str) -> Drawn:
    shape = draw_shape(d)
    count, options = draw_axes(d, len(shape), any_order=False)
    sides, size = draw_size(d, count)
    if d.flip():
        options["footprint"] = draw_mask(d, sides)
    if d.dtype[0] in "fi" and d.flip():
        options["structure"] = draw_pixels(d, sides, is_tame=True)
    if not options.keys() & {"footprint", "structure"}:
        options["size"] = size
    return [draw_pixels(d, shape, is_tame=True)], options | draw_origin(d, sides) | draw_edges(d)


def within_steps(rank: int, connectivity: int = 1) -> Any:
    """The neighbours that differ from the centre along at most so many axes."""
    check_size(3**rank)
    return np.abs(np.indices((3,) * rank) - 1).sum(0) <= connectivity


def repeated(step: Callable[[Array], Array], image: Array, times: int) -> Array:
    """Under once means until nothing changes."""
    for _ in range(times if times > 0 else MAX_STEPS):
        image, before = step(image), image
        if (image == before).all():
            return image
    need(times > 0, "it never settles")
    return image


def binary(
    a: Array,
    *,
    function: str,
    structure: ArrayOption = None,
    misses: ArrayOption = None,
    mask: ArrayOption = None,
    repeats: int = 1,
    border_value: int = 0,
    origin: int | Shape = 0,
    origin2: int | Shape | None = None,
    axes: Shape | None = None,
) -> Any:
    along, image = in_order(axes_of(a, axes)), a != 0
    element = within_steps(len(along)) if structure is None else structure != 0
    need(mask is None or mask.shape == a.shape, "the mask does not fit")
    free = True if mask is None else mask != 0
    if function == "binary_fill_holes":  # the background floods in from outside
        image, free, border_value = np.zeros_like(image), ~image, 1

    def seen(x: Array, chosen: Array, at: int | Shape, is_reversed: bool = False) -> Array:
        edges: Options = {"origin": at, "mode": "constant", "cval": border_value}
        return windows(x, chosen.shape, along, is_reversed, **edges)[..., chosen.ravel()]

    def erode(x: Array) -> Array:
        return np.where(free, seen(x, element, origin).all(-1), x)

    def dilate(x: Array) -> Array:
        return np.where(free, seen(x, element, origin, True).any(-1), x)

    match function:
        case "binary_erosion" | "binary_dilation":
            return repeated(erode if function == "binary_erosion" else dilate, image, repeats)
        case "binary_opening":
            return repeated(dilate, repeated(erode, image, repeats), repeats)
        case "binary_closing":
            return repeated(erode, repeated(dilate, image, repeats), repeats)
        case "binary_propagation":
            return repeated(dilate, image, 0)
        case "binary_fill_holes":
            return ~repeated(dilate, image, 0)
    absent = ~element if misses is None else misses != 0
    return erode(image) & ~seen(image, absent, origin if origin2 is None else origin2).any(-1)


def draw_binary(d: Drawing, function: str) -> Drawn:
    shape = tuple(side + d.pick(2, 0) for side in draw_shape(d))
    count, options = draw_axes(d, len(shape), any_order=False)
    sides = (3,) * count
    if d.integer(0, 2):
        sides = d.pick(sides, d.integers(count, 1, 3), draw_sides(d, count))
        options["structure"] = draw_mask(d, sides, d.pick(0.5, 0.2, 0.9))
    options |= draw_origin(d, sides) | draw_buffer(d)
    # So that the result is seldom all of one colour.
    shares = {"dilation": 0.15, "propagation": 0.1, "closing": 0.3, "erosion": 0.9, "opening": 0.8}
    image = draw_mask(d, shape, d.pick(shares.get(function.removeprefix("binary_"), 0.7), 0.5))
    if function == "binary_hit_or_miss":
        if d.integer(0, 2):
            others = d.pick(sides, d.integers(count, 1, 3))
            options["misses"] = draw_mask(d, others, 0.1)
            options |= draw_origin(d, others, "origin2")
    elif function != "binary_fill_holes":
        options |= d.some(border_value=1) | ({"mask": draw_mask(d, shape, 0.7)} if d.flip() else {})
        if function != "binary_propagation":
            options |= d.some(repeats=d.pick(2, 3, 0, -1), brute_force=True)
    return [image], options


def structuring_element(
    a: Array | None = None,
    *,
    function: str,
    dimensions: int = 1,
    connectivity: int = 1,
    repeats: int = 1,
    origin: int | Shape | None = None,
) -> Any:
    """With `origin`, the new one follows the flattened element."""
    need((a is None) == (function == "generate_binary_structure"), "only one takes an element")
    if a is None:
        need(1 <= connectivity <= dimensions, "there is no such element")
        return within_steps(dimensions, connectivity)
    need(a.ndim and 0 < repeats < 5 and (origin is None or repeats > 1), "it is not iterated")
    check_size(a.size**repeats)
    sums = steps = np.argwhere(a)
    for _ in range(repeats - 1):
        sums = (sums[:, None] + steps).reshape(-1, a.ndim)
    grown = np.zeros([repeats * (side - 1) + 1 for side in a.shape], bool)
    grown[tuple(sums.T)] = True
    if origin is None:
        return grown
    return np.append(grown, repeats * np.array(per_axis(origin, a.ndim)))


def draw_element(d: Drawing, function: str) -> Drawn:
    if function == "generate_binary_structure":
        dimensions = int(d.rng().integers(1, 8))
        return [], {"dimensions": dimensions, "connectivity": d.integer(1, dimensions)}
    sides, repeats = d.integers(d.integer(1, 2), 1, 4), d.pick(2, 3, 1, 4)
    options = draw_origin(d, sides) if repeats > 1 else {}
    d.dtype = "bool"
    return [draw_mask(d, sides)], options | {"repeats": repeats}


_ELEMENT = "a, structure=structure, origin=origin, axes=axes"
_BOUNDED = f"{_ELEMENT}, mask=mask, border_value=border_value"

OPS = [
    image_op(
        "grey_morphology",
        grey,
        draw_grey,
        {
            "grey_erosion grey_dilation grey_opening grey_closing morphological_gradient "
            "morphological_laplace white_tophat black_tophat": writing(
                f"{_ELEMENT}, {FOOTPRINT}, {EDGES}"
            )
        },
        choices={"mode": MODES},
        flags=["buffered"],
        dtypes=(*FULL_FLOATS, *WHOLE, "bool"),
        result_dtype=ResultDtype.FIRST,
    ),
    image_op(
        "binary_morphology",
        binary,
        draw_binary,
        {
            "binary_erosion binary_dilation binary_opening binary_closing": writing(
                f"{_BOUNDED}, iterations=repeats, brute_force=brute_force"
            ),
            "binary_propagation": writing(_BOUNDED),
            "binary_fill_holes": writing(_ELEMENT),
            "binary_hit_or_miss": writing(
                "a, structure1=structure, structure2=misses, origin1=origin, origin2=origin2, "
                "axes=axes"
            ),
        },
        flags=["buffered", "brute_force"],
        dtypes=BINARY_DTYPES,
        result_dtype=ResultDtype.BOOL,
    ),
    image_op(
        "structuring_element",
        structuring_element,
        draw_element,
        {
            "generate_binary_structure": "FUNCTION(dimensions, connectivity)",
            "iterate_structure": "FUNCTION(a, repeats) if origin is None "
            "else numpy.append(*FUNCTION(a, repeats, origin=origin))",
        },
        dtypes=("bool", "int64"),
    ),
]
