"""Spatial transformers: a grid of points, and an image's values at them."""

from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from difffuzz.catalogue.networks.declare import check, cubic
from difffuzz.catalogue.networks.pooling import MAX_RESIZED
from difffuzz.catalogue.networks.windows import layer
from difffuzz.exact import terms
from difffuzz.exact.number import Moved, Number
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape, cast, float_format
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.gathers import Gathered, need, spread
from difffuzz.ops.op import Accuracy, Scale

MODES = ("bilinear", "nearest", "bicubic")  # in the order of torch's numbers for them
PADDINGS = ("zeros", "border", "reflection")
FAR = 8  # from the centre. Further out, no pixel is in reach even of an image of one


@drawing
def image_and_grid(d: Drawing) -> Drawn:
    count, batch, channels = d.pick(2, 2, 3), d.integer(1, 2), d.integer(1, 3)
    sides = d.integers(count, 1, 3 if d.scope.is_small else 6)
    longest = d.pick(2, 3, 1, *(() if d.scope.is_small else (9, 17)))
    shape = (batch, *d.integers(count - 1, 1, 3), longest, count)
    reach = d.pick(1, 1.5, 1.5, 4)
    points = d.rng().uniform(-reach, reach, shape)
    if d.sometimes():
        points = np.round(points * 4) / 4  # the corners, and the centres and edges of pixels
    elif d.sometimes() and d.flip():
        points.flat[0] = np.nan
    grid = d.array(shape) if d.sometimes() else d.holding(points)
    options = {"mode": d.pick(*MODES[: 5 - count]), "padding_mode": d.pick(*PADDINGS)}
    return [d.array((batch, channels, *sides)), grid], options


def plane_and_point(a: Array, b: Array, *, mode: str = "bilinear") -> Gathered:
    count = a.ndim - 2
    need(count in (2, 3) and a.size and b.size and b.ndim == a.ndim, "the ranks differ")
    need(len(a) == len(b) and b.shape[-1] == count, "the grid does not fit")
    need(count == 2 or mode != "bicubic", "a volume has no bicubic mode")
    shape = (*a.shape[:2], *b.shape[1:-1])
    point = np.broadcast_to(b[:, None, ..., ::-1], (*shape, count))  # a grid has x first
    return Gathered(shape, [spread(shape, a, count, count), point])


def coordinate(x: Number, padding_mode: str) -> Number:
    """The docs read NaN as -1."""
    check(x.is_finite or x.is_nan, "a point at infinity")
    if x.is_nan:
        return Number.of(-1)
    is_far = abs(x.plain) > FAR and padding_mode != "reflection"
    return Number.of(FAR if x.plain > 0 else -FAR) if is_far else x


def neighbours(x: Number, side: int, mode: str, *, is_aligned: bool) -> list[tuple[int, Any]]:
    """The places along one axis that a point reads, with their weights."""
    place = (x + 1) * (side - 1) / 2 if is_aligned else ((x + 1) * side - 1) / 2
    edge = (place.value + (0.5 if mode == "nearest" else 0)).mid()
    low = int(edge.floor().mid().unique_fmpz())
    if x.dtype and (mode == "nearest" or isinstance(x, Moved)) and (side > 1 or not is_aligned):
        slack = 2 * float_format(x.dtype).eps * side * (1 + abs(float(x.plain)))
        check(slack < edge - low < 1 - slack, "rounding decides between which pixels it lies")
    if mode == "nearest":
        return [(low, 1)]
    if mode == "bilinear":
        return [(low, low + 1 - place), (low + 1, place - low)]
    distances = (place - (low - 1), place - low, low + 1 - place, low + 2 - place)
    return [(at, cubic(each, -0.75)) for at, each in enumerate(distances, low - 1)]


def inside(at: int, side: int, padding_mode: str, *, is_aligned: bool) -> int | None:
    """The pixel that stands for a place, if any does."""
    if padding_mode == "zeros":
        return at if 0 <= at < side else None
    if padding_mode == "border":
        return min(max(at, 0), side - 1)
    # The mirrors stand at the centres of the outer pixels, or at their edges.
    period = max(2 * (side - is_aligned), 1)
    return min(at % period, period - at % period - (not is_aligned))


def grid_sample(
    plane: Any,
    point: Array,
    *,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Any:
    check(all(x.is_finite for x in plane.flat), "a weight of zero may meet an inf or NaN")
    for x in point:
        side, blend = len(plane), plane[0] * 0
        near = neighbours(coordinate(x, padding_mode), side, mode, is_aligned=align_corners)
        for at, weight in near:
            if (pixel := inside(at, side, padding_mode, is_aligned=align_corners)) is not None:
                blend = blend + plane[pixel] * weight
        plane = blend
    return plane


def of_plane(plane: Array, point: Array, *, padding_mode: str = "zeros") -> Scale:
    """A place is off by a few eps of itself, and a neighbour can be as large as any."""
    most = arb(max(abs(x.plain) for x in plane.flat))
    reach = max(1, *(abs(coordinate(x, padding_mode).plain) for x in point))
    return Scale(most * sum(plane.shape) * reach, most.min(arb(1)))


def sampler(name: str, *ranks: int) -> list[Api]:
    """These have no docs, and so promise nothing of NaN."""

    def takes(case: Case) -> bool:
        grid = cast(case.operands[1].values, "float64")
        return grid.ndim in ranks and not np.isnan(grid).any()

    numbers = f"{MODES}.index(mode), {PADDINGS}.index(padding_mode)"
    return spelled(f"torch.{name}(a, b, {numbers}, align_corners)", takes=takes)


@drawing
def with_transforms(d: Drawing) -> Drawn:
    count, batch = d.pick(2, 3), d.integer(1, 3)
    sides = tuple(d.pick(2, 3, 4, 1, *(() if d.scope.is_small else (5, 9))) for _ in range(count))
    return [d.array((batch, count, count + 1))], {"size": (batch, d.integer(1, 3), *sides)}


def row_of_transform(a: Array, *, size: Shape) -> Gathered:
    count = len(size) - 2
    need(count in (2, 3) and a.shape == (size[0], count, count + 1), "the transform does not fit")
    need(all(0 < side <= MAX_RESIZED for side in size), "a size is out of range")
    shape = (size[0], *size[2:], count)
    rows = np.broadcast_to(np.expand_dims(a, tuple(range(1, count + 1))), (*shape, count + 1))
    return Gathered(shape, [rows], lambda at: (at[1:-1], size[2:]))


def affine_grid(at: Shape, sides: Shape, row: Array, *, align_corners: bool = False) -> Any:
    check(not align_corners or min(sides) > 1, "the docs call a lone aligned pixel ill-defined")
    shares = (
        Fraction(2 * place, side - 1) if align_corners else Fraction(2 * place + 1, side)
        for place, side in zip(at, sides, strict=True)
    )
    point = [Number.of(share) * 1 - 1 for share in shares]  # the factor rounds it
    return terms.dot(row, np.array([*point[::-1], 1]))


OPS = [
    layer(
        "grid_sample",
        grid_sample,
        "F.grid_sample(a, b, mode=mode, padding_mode=padding_mode, align_corners=align_corners)",
        sampler("grid_sampler", 4, 5),
        sampler("grid_sampler_2d", 4),
        sampler("grid_sampler_3d", 5),
        arguments=image_and_grid,
        gather=plane_and_point,
        accuracy=Accuracy.NORMWISE,
        scale=of_plane,
        choices={"mode": MODES, "padding_mode": PADDINGS, "align_corners": (True, False)},
        finite_only=False,
        is_structured=True,
    ),
    layer(
        "affine_grid",
        affine_grid,
        "F.affine_grid(a, size, align_corners=align_corners)",
        "torch.affine_grid_generator(a, size, align_corners)",
        arguments=with_transforms,
        gather=row_of_transform,
        choices={"align_corners": (True, False)},
    ),
]
