"""`jax.image`: each new pixel is a weighted mean of the old ones about the place it comes from."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial

import numpy as np

from difffuzz.catalogue.lax_arguments import PRECISION, shuffled
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import FLOATS, FULL_FLOATS, NUMBERS, Array, Shape
from difffuzz.ops.gathers import need, reading_everything
from difffuzz.ops.op import Op, ResultDtype
from difffuzz.ops.options import Choices
from difffuzz.oracles.reference import Reference

MAX_SIDE = 64
MAX_SCALE = 16


def triangle(x: Array) -> Array:
    return np.where(x < 1, 1 - x, 0)


def cubic(slope: float, x: Array) -> Array:
    """Keys's, with this slope at 1."""
    inner, outer = (x - 1) * ((slope + 2) * x**2 - x - 1), slope * (x - 1) * (x - 2) ** 2
    return np.where(x < 1, inner, np.where(x < 2, outer, 0))


def lanczos(radius: int, x: Array) -> Array:
    return np.where(x < radius, np.sinc(x) * np.sinc(x / radius), 0)


AS_IN_TORCH = ("cubic-pytorch", "bicubic-pytorch")
KERNELS: dict[str, Callable[[Array], Array]] = {
    **dict.fromkeys(("linear", "bilinear", "trilinear", "triangle"), triangle),
    **dict.fromkeys(("cubic", "bicubic", "tricubic", *AS_IN_TORCH), partial(cubic, -0.5)),
    "lanczos3": partial(lanczos, 3),
    "lanczos5": partial(lanczos, 5),
}
METHODS = (*KERNELS, "area")
_DRAWN = (*METHODS, "lanczos3", "lanczos5", "area", "area")  # these have only one name each


def weights(
    old: int, new: int, scale: float, shift: float, method: str, antialias: bool
) -> Array | None:
    """(new, old). A pixel's centre is at its index plus a half."""
    centres = (np.arange(new)[:, None] + 0.5 - shift) / scale
    is_inside, pixels = (centres >= 0) & (centres <= old), np.arange(old)
    if method in AS_IN_TORCH and not antialias:
        if not is_inside.all():
            return None  # the docs promise both zeros and the padded edge there
        padded = np.arange(-2, old + 2)
        nearest_pixels = np.eye(old)[padded.clip(0, old - 1)]
        return np.asarray(cubic(-0.75, abs(padded + 0.5 - centres)) @ nearest_pixels)
    if method == "area":
        ends = [np.clip(centres + side / scale, pixels, pixels + 1) for side in (-0.5, 0.5)]
        raw = ends[1] - ends[0]
    else:
        raw = KERNELS[method](abs(pixels + 0.5 - centres) * (min(scale, 1) if antialias else 1))
    return np.where(is_inside, raw / raw.sum(1, keepdims=True), 0)


def scale_and_translate(
    image: Array,
    scales: Array,
    shifts: Array,
    *,
    shape: Shape,
    axes: Shape,
    method: str,
    antialias: bool = True,
) -> Array | None:
    for axis, scale, shift in zip(axes, scales, shifts, strict=True):
        matrix = weights(image.shape[axis], shape[axis], scale, shift, method, antialias)
        if matrix is None:
            return None
        image = np.moveaxis(np.tensordot(matrix, image, (1, axis)), 0, axis)
    return image


def nearest(image: Array, shape: Shape) -> Array | None:
    for axis, (old, new) in enumerate(zip(image.shape, shape, strict=True)):
        sources, rests = np.divmod((2 * np.arange(new) + 1) * old, 2 * new)
        if not rests.all() and Fraction(old, new).denominator.bit_count() > 1:
            return None  # the rounding of the scale decides which neighbour is nearest
        image = image.take(sources, axis)
    return image


def resize(image: Array, *, shape: Shape, method: str, antialias: bool = True) -> Array | None:
    if method == "nearest":
        return nearest(image, shape)
    scales, axes = np.divide(shape, image.shape), tuple(range(image.ndim))
    return scale_and_translate(
        image, scales, 0 * scales, shape=shape, axes=axes, method=method, antialias=antialias
    )


def resized_shape(a: Array, *, shape: Shape, method: str, antialias: bool = True) -> Shape:
    need(0 < a.ndim == len(shape), "it takes a side for each axis")
    need(all(0 < side <= MAX_SIDE for side in a.shape + shape), "a side is out of range")
    return shape


def warped_shape(
    a: Array, b: Array, c: Array, *, shape: Shape, axes: Shape, method: str, antialias: bool = True
) -> Shape:
    moved = np.lib.array_utils.normalize_axis_tuple(axes, a.ndim)
    need(b.shape == c.shape == (len(moved),), "it takes a scale and a shift for each axis")
    sides = enumerate(zip(a.shape, shape, strict=True))
    need(all(old == new or axis in moved for axis, (old, new) in sides), "another axis changes")
    return resized_shape(a, shape=shape, method=method)


@drawing
def with_new_shape(d: Drawing) -> Drawn:
    rank = d.pick(2, 1, 2, 3)
    old, new = (d.integers(rank, 1, 5 if d.scope.is_small else 24 // rank) for _ in range(2))
    shape = tuple(x if d.sometimes() else y for x, y in zip(old, new, strict=True))
    return [d.array(old)], {"shape": shape, "method": d.pick(*_DRAWN, "nearest", "nearest")}


@drawing
def with_warp(d: Drawing) -> Drawn:
    """Of few sides, as outside `jit` each of its many steps is compiled for each."""
    rank = d.pick(2, 1, 2, 3)
    axes = shuffled(d, range(rank))[: d.integer(1, 2)]
    old = tuple(d.pick(4, 7) if axis in axes else 2 for axis in range(rank))
    shape = tuple(d.pick(5, 3) if axis in axes else 2 for axis in range(rank))
    rng, dtype = d.rng(), "float64" if d.dtype == "float64" else "float32"
    stretch, shifts = rng.uniform(0.6, 1.8, len(axes)), rng.uniform(-1.5, 1, len(axes))
    scales = stretch * [shape[axis] / old[axis] for axis in axes]
    if d.sometimes():
        scales, shifts = np.ceil(scales * 2) / 2, np.round(shifts * 2) / 2
    return [d.array(old), *(Dense(x.astype(dtype)) for x in (scales, shifts))], {
        "shape": shape,
        "axes": tuple(axis - rank if d.sometimes() else axis for axis in axes),
        "method": d.pick(*_DRAWN),
    }


def has_sound_warp(case: Case) -> bool:
    scales, shifts = (x.values for x in case.operands[1:])
    return all(x.dtype in FULL_FLOATS for x in case.operands[1:]) and bool(
        ((scales >= 1 / MAX_SCALE) & (scales <= MAX_SCALE) & (abs(shifts) <= MAX_SIDE)).all()
    )


_OPTIONS = "method, antialias=antialias, precision=precision"
_CHOICES: Choices = {"antialias": (False,), **PRECISION}

OPS = [
    Op(
        "image_resize",
        "nn",
        with_new_shape,
        reading_everything(resized_shape),
        spellings=[f"jax.image.resize(a, shape, {_OPTIONS})"],
        oracles=[Reference(resize)],
        dtypes=NUMBERS,
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
        choices={"method": (*METHODS, "nearest"), **_CHOICES},
    ),
    Op(
        "scale_and_translate",
        "nn",
        with_warp,
        reading_everything(warped_shape),
        spellings=[f"jax.image.scale_and_translate(a, shape, axes, b, c, {_OPTIONS})"],
        oracles=[Reference(scale_and_translate)],
        dtypes=FLOATS,
        result_dtype=ResultDtype.FIRST,
        requires=has_sound_warp,
        is_structured=True,
        choices={"method": METHODS, **_CHOICES},
    ),
]
