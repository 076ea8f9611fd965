"""Geometric transforms, each of which says where in the image a pixel of the result lies."""

from math import cos, prod, radians, sin
from typing import Any

import numpy as np

from difffuzz.catalogue.defined import MAX_OPERAND, given, with_options_of
from difffuzz.catalogue.images.declare import (
    draw_eighths,
    draw_pixels,
    draw_shape,
    from_eighths,
    image_op,
    in_eighths,
    writing,
)
from difffuzz.catalogue.images.splines import (
    CLOSE,
    SAMPLED_DTYPES,
    SAMPLING,
    draw_sampling,
    sampled,
)
from difffuzz.catalogue.images.windows import MODES, axes_of
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Index
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import Indices, check_size, need
from difffuzz.ops.op import ResultDtype


def places_in(shape: Any) -> Array:
    """With a last axis over each pixel's indices."""
    need(len(shape) and min(shape) > 0, "the result is empty")
    check_size(prod(shape), MAX_OPERAND)
    return np.moveaxis(np.indices(shape), 0, -1)


def affine(shape: Shape, matrix: Array, offset: Array) -> Any:
    """The matrix may be a diagonal, or have a last column that overrules the offset."""
    rank = len(offset)
    if matrix.ndim == 1:
        matrix = np.diag(matrix)
    if matrix.shape[1] == len(shape) + 1:
        need(len(matrix) == rank or list(matrix[-1]) == [0] * rank + [1], "it is not affine")
        matrix, offset = matrix[:rank, :-1], matrix[:rank, -1]
    need(len(matrix) == rank, "it needs a row for each axis")
    return places_in(shape) @ matrix.T + offset


def zoomed(shape: Shape, factors: Array, grid_mode: bool) -> Any:
    old = np.array(shape)
    need((old * factors % 1 != 0.5).all(), "a side may round either way")
    new = np.round(old * factors).astype(int)
    if grid_mode:
        return (places_in(new) + 0.5) * old / new - 0.5
    return places_in(new) * (old - 1) / np.maximum(new - 1, 1)


def rotated(a: Array, angle: int, plane: Shape, reshape: bool, sampling: dict[str, Any]) -> Array:
    """Each plane alone, about its centre."""
    need(len(plane) == 2, "it turns in a plane")
    c, s = cos(radians(angle)), sin(radians(angle))
    matrix = np.array([[c, s], [-s, c]])
    matrix = matrix if angle % 90 else np.round(matrix)
    planes = np.moveaxis(a, sorted(plane), (-2, -1))
    old = np.array(planes.shape[-2:])
    new = np.round(np.abs(matrix) @ old).astype(int) if reshape else old
    points = (places_in(new) - (new - 1) / 2) @ matrix.T + (old - 1) / 2
    if angle % 90 and sampling.get("mode", "constant") in ("constant", "wrap"):
        gaps = np.abs([points, points - old + 1])
        need(gaps.min() > CLOSE, "rounding decides whether a pixel is inside")
    each = [sampled(x, np.moveaxis(points, -1, 0), **sampling) for x in planes.reshape(-1, *old)]
    return np.moveaxis(np.reshape(each, (*planes.shape[:-2], *new)), (-2, -1), sorted(plane))


@with_options_of(sampled)
def transform(
    a: Array,
    b: Indices | None = None,
    *,
    function: str,
    by: Shape | None = None,
    output_shape: Shape | None = None,
    grid_mode: bool = False,
    angle: int = 0,
    axes: Shape = (1, 0),
    reshape: bool = True,
    **sampling: Any,
) -> Array:
    """`b` is the matrix, and `by` the offset, shift or zoom. Both count eighths, to be exact."""
    if function == "rotate":
        return rotated(a, angle, axes_of(a, axes), reshape, sampling)
    need(by or function not in ("shift", "zoom"), "it needs an amount")
    amounts = from_eighths(by or (0,), a.ndim)
    if function == "shift":
        points = places_in(a.shape) - amounts
    elif function == "zoom":
        is_warned_of = grid_mode and sampling.get("mode", "constant") in ("constant", "wrap")
        need(not is_warned_of, "SciPy asks for the mode's `grid-` twin")
        points = zoomed(a.shape, amounts, grid_mode)
    else:
        need(np.ndim(b) in (1, 2), "it needs a matrix")  # type: ignore[arg-type]
        points = affine(output_shape or a.shape, np.asarray(b) / 8, amounts)
    return sampled(a, np.moveaxis(points, -1, 0), **sampling)


def draw_matrix(d: Drawing, rows: int, columns: int, form: str) -> Index:
    rng = d.rng()
    matrix = 8 * np.eye(rows, columns, dtype=np.int64) + rng.integers(-5, 4, (rows, columns))
    if form == "diagonal":
        return Index(matrix.diagonal().copy())
    if form != "linear":
        matrix = np.column_stack([matrix, rng.integers(-12, 13, rows)])
    return Index(np.vstack([matrix, [0] * rows + [8]]) if form == "homogeneous" else matrix)


def draw_transform(d: Drawing, function: str) -> Drawn:
    shape = draw_shape(d, (2, 2, 3) if function == "rotate" else (2, 2, 1, 1, 3))
    image, options, rank = draw_pixels(d, shape, is_tame=True), draw_sampling(d), len(shape)
    if function == "rotate":
        options["angle"] = d.pick(25, 90, -70, 45, 180, 133, 270, -10, 0, 380)
        return [image], options | d.some(axes=d.axes(shape, 2), reshape=False)
    if function == "zoom":
        options["by"] = draw_eighths(d, rank, 5, 12 if rank == 3 else 24)
        return [image], options | d.some(grid_mode=True)
    by = draw_eighths(d, rank, *d.pick((-12, 12), (-50, 50)))
    if function == "shift":
        return [image], options | {"by": by}
    is_affine = function == "affine_transform"
    options |= d.some(by=by, output_shape=draw_shape(d, (rank,) if is_affine else (1, 2)))
    form = d.pick("linear", "diagonal", "affine", "homogeneous") if is_affine else "linear"
    return [image, draw_matrix(d, rank, len(options.get("output_shape", shape)), form)], options


_BY = in_eighths("by")
_MAPPING = (
    "lambda place, matrix, *, start: tuple(matrix @ place + start), extra_arguments=(b / 8,), "
    f"extra_keywords={{'start': {_BY} if by else 0}}"
)

OPS = [
    image_op(
        "image_transform",
        transform,
        draw_transform,
        {
            "shift": writing(f"a, {_BY}, {SAMPLING}"),
            "zoom": writing(f"a, {_BY}, {SAMPLING}, grid_mode=grid_mode"),
            "rotate": writing(f"a, angle, axes=axes, reshape=reshape, {SAMPLING}"),
            "affine_transform": writing(
                f"a, b / 8, offset={given('by', _BY)}, output_shape=output_shape, {SAMPLING}"
            ),
            "geometric_transform": writing(f"a, {_MAPPING}, output_shape=output_shape, {SAMPLING}"),
        },
        choices={"mode": MODES},
        flags=["buffered"],
        dtypes=SAMPLED_DTYPES,
        result_dtype=ResultDtype.FIRST,
    )
]
