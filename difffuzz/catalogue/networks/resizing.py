"""Resizing. Along each axis, a new pixel is a weighted sum of old ones."""

from collections.abc import Callable
from fractions import Fraction
from math import ceil, floor
from typing import Any

from flint import arb

from difffuzz.catalogue.networks.declare import check, cubic, each_one_in_three
from difffuzz.catalogue.networks.pooling import check_sizes, with_size
from difffuzz.catalogue.networks.windows import draw_image, layer
from difffuzz.exact.number import Number, Unspecified
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import spelled, when
from difffuzz.ops.gathers import Gathered, need, spread
from difffuzz.ops.op import Accuracy, Scale

HALF = Fraction(1, 2)
LINEAR = ("linear", "bilinear", "trilinear")
PIECEWISE_CONSTANT = ("nearest", "nearest-exact", "area")
Weights = list[tuple[int, Any]]  # old places along an axis, and what each counts for


def nearest(at: int, ratio: Fraction, *, is_exact: bool) -> int:
    source = (at + HALF * is_exact) * ratio
    if source and source.denominator == 1 and ratio.denominator.bit_count() > 1:
        raise Unspecified("the rounding of the scale decides which neighbour is nearest")
    return floor(source)


def triangle(x: Fraction) -> Any:
    return max(1 - abs(x), 0)


def lanczos(x: Fraction) -> Any:
    ball = Number.of(x).value
    return Number(ball.sinc_pi() * (ball / 3).sinc_pi() if abs(x) < 3 else arb(0))


# By mode, the radius and the kernel with which Pillow filters. torch's docs promise its results.
FILTERS: dict[str, tuple[int, Callable[[Fraction], Any]]] = {
    "bilinear": (1, triangle),
    "bicubic": (2, lambda x: cubic(abs(x), -HALF)),
    "lanczos": (3, lanczos),
}


def filtered(at: int, old: int, ratio: Fraction, mode: str) -> Weights:
    radius, kernel = FILTERS[mode]
    centre, stretch = (at + HALF) * ratio - HALF, max(ratio, Fraction(1))
    near = [x for x in range(old) if abs(x - centre) < radius * stretch]
    weights = [kernel((x - centre) / stretch) for x in near]
    return [(x, weight / sum(weights)) for x, weight in zip(near, weights, strict=True)]


def weights_along(
    at: int, old: int, new: int, ratio: Fraction, mode: str, *, is_aligned: bool
) -> Weights:
    if mode.startswith("nearest"):
        return [(nearest(at, ratio, is_exact=mode != "nearest"), 1)]
    if mode == "area":
        covered = range(floor(at * ratio), ceil((at + 1) * ratio))
        return [(x, Fraction(1, len(covered))) for x in covered]
    aligned = Fraction(at * (old - 1), max(new - 1, 1))
    source = aligned if is_aligned else (at + HALF) * ratio - HALF
    radius = 2 if mode == "bicubic" else 1
    near = range(floor(source) + 1 - radius, floor(source) + 1 + radius)
    kernel = (lambda x: cubic(abs(x), Fraction(-3, 4))) if mode == "bicubic" else triangle
    return [(min(max(x, 0), old - 1), kernel(x - source)) for x in near]


def weighted(plane: Any, weights: Weights) -> Any:
    return sum(plane[source] * weight for source, weight in weights)


def planes(a: Array, *, size: Shape) -> Gathered:
    check_sizes(a, size)
    shape = (*a.shape[:2], *size)
    return Gathered(shape, [spread(shape, a, len(size), len(size))], lambda at: (at[2:], size))


def interpolate(at: Shape, size: Shape, plane: Any, *, mode: str) -> Any:
    return resample(at, size, plane, mode=mode, align_corners=mode == "aligned")


def of_plane(at: Shape, size: Shape, plane: Array) -> Scale:
    """A place is off by a few eps of the side, and a neighbour can be as large as any."""
    most = arb(max(abs(x.plain) for x in plane.flat))
    return Scale(most * sum(plane.shape), most)


def factors(scale_factor: Any, count: int) -> list[Fraction]:
    """It is one number, or a whole one for each axis."""
    each = scale_factor if isinstance(scale_factor, tuple) else (scale_factor,) * count
    need(all(x > 0 and Fraction(x).denominator <= 64 for x in each), "rounding decides the size")
    return list(map(Fraction, each))


def resample(
    at: Shape,
    size: Shape,
    plane: Any,
    *,
    mode: str = "nearest",
    scale_factor: float | None = None,
    recompute_scale_factor: bool = False,
    align_corners: bool = False,
    antialias: bool = False,
) -> Any:
    ratios = list(map(Fraction, plane.shape, size))
    if scale_factor and not (recompute_scale_factor or align_corners or mode == "area"):
        given = [1 / x for x in factors(scale_factor, len(size))]
        shortcuts = (1, HALF) if mode.startswith("nearest") else (1,)
        check(
            all(x == y or x not in shortcuts for x, y in zip(ratios, given, strict=True)),
            "some kernels copy an axis that keeps or doubles its length, whatever the factor",
        )
        ratios = given
    for place, new, ratio in zip(at, size, ratios, strict=True):
        if antialias:
            weights = filtered(place, len(plane), ratio, mode)
        else:
            weights = weights_along(place, len(plane), new, ratio, mode, is_aligned=align_corners)
        plane = weighted(plane, weights)
    return plane


def resampled(
    a: Array,
    *,
    size: Shape | None = None,
    scale_factor: float | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    antialias: bool = False,
) -> Gathered:
    count = a.ndim - 2
    need((size is None) != (scale_factor is None), "it takes a size or a factor")
    need(mode in modes_for(count), "the mode is for another rank")
    need(mode in FILTERS if antialias else mode != "lanczos", "the mode has no such filter")
    need(not (align_corners and (antialias or mode in PIECEWISE_CONSTANT)), "it has no corners")
    if size is None:
        scaled = zip(a.shape[2:], factors(scale_factor, count), strict=True)
        size = tuple(floor(side * factor) for side, factor in scaled)
    return planes(a, size=size)


def modes_for(count: int) -> tuple[str, ...]:
    smooth = ("bilinear", "bicubic", "lanczos") if count == 2 else ()
    return (LINEAR[count - 1], *smooth, *PIECEWISE_CONSTANT)


@drawing
def with_size_or_factor(d: Drawing) -> Drawn:
    count = d.pick(2, 2, 2, 1, 3)
    mode = d.pick("nearest", *modes_for(count), LINEAR[count - 1])
    options: dict[str, Any] = {"mode": mode}
    if mode == "lanczos" or (mode in FILTERS and d.pick(False, True, False)):
        options["antialias"] = True
    elif mode not in PIECEWISE_CONSTANT:
        options["align_corners"] = d.pick(True, False)
    if d.flip():
        options["size"] = d.integers(count, 1, 4 if d.scope.is_small else 24 // count)
    else:
        options["scale_factor"] = d.pick(2.0, 1.5, 0.5, 0.75, 1.75, d.integers(count, 1, 3))
        options |= each_one_in_three(d, recompute_scale_factor=True)
    return [d.array(draw_image(d, count, d.pick(1, 2, 4), (2,) * count))], options


def is_aligned_bilinear(case: Case) -> bool:
    return case.options.get("mode") == "bilinear" and bool(case.options.get("align_corners"))


_LINEAR = '("linear", "bilinear", "trilinear")[len(size) - 1]'

_SIZE = "a, size=size, scale_factor=scale_factor"
_METHOD = '{"bicubic": "cubic", "lanczos": "lanczos3"}.get(mode, "linear")'

OPS = [
    layer(
        "interpolate",
        interpolate,
        'F.interpolate(a, size, mode=mode) if mode[:7] == "nearest" else '
        f'F.interpolate(a, size, mode={_LINEAR}, align_corners=mode == "aligned")',
        spelled(
            "jax.image.resize(a, shapes[0][:2] + size, mode[:7], antialias=False)",
            takes=lambda case: case.options["mode"] in ("linear", "nearest-exact"),
        ),
        arguments=with_size(1, 2, 2, 3),
        gather=planes,
        accuracy=Accuracy.NORMWISE,
        scale=of_plane,
        choices={"mode": ("linear", "aligned", "nearest", "nearest-exact")},
    ),
    # With torch's own options, where `interpolate` has those that the libraries share.
    layer(
        "resample",
        resample,
        f"F.interpolate({_SIZE}, mode=mode, align_corners=align_corners, "
        "recompute_scale_factor=recompute_scale_factor, antialias=antialias)",
        f"F.upsample({_SIZE}, mode=mode, align_corners=align_corners)",
        spelled(f"F.upsample_nearest({_SIZE})", implies="mode", takes=when(mode="nearest")),
        spelled(
            f"F.upsample_bilinear({_SIZE})", implies="mode align_corners", takes=is_aligned_bilinear
        ),
        spelled(
            f'jax.image.resize(a, shapes[0][:2] + size, {_METHOD}, antialias, precision="highest")',
            takes=lambda case: bool(case.options.get("antialias")),
        ),
        arguments=with_size_or_factor,
        gather=resampled,
        accuracy=Accuracy.NORMWISE,
        scale=of_plane,
        choices={"mode": (*PIECEWISE_CONSTANT, *LINEAR, "bicubic", "lanczos")},
    ),
]
