"""What the ops of images share: how an image is drawn, and how a call is written."""

from functools import partial
from typing import Any

import numpy as np

from difffuzz.catalogue.defined import several
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import Array, Shape, is_inexact, kind
from difffuzz.ops.gathers import need

FAMILY = "image"
WHOLE = ("int64", "int32", "int16", "uint8", "uint16")
Options = dict[str, Any]

image_op = partial(several, "scipy.ndimage", FAMILY)


def writing(arguments: str) -> str:
    """A call that, with the flag `buffered`, writes to an `output` that holds other numbers."""
    return (
        "if buffered:\n"
        f"    out = numpy.ones_like(FUNCTION({arguments}))\n"
        f"    FUNCTION({arguments}, output=out)\n"
        "    out\n"
        "else:\n"
        f"    FUNCTION({arguments})"
    )


def in_eighths(option: str) -> str:
    """An option's tuple holds only whole numbers. One of them stands for a number for all axes."""
    return f"({option}[0] / 8 if len({option}) == 1 else [x / 8 for x in {option}])"


def from_eighths(eighths: Shape, count: int) -> Array:
    return np.broadcast_to(np.array(eighths) / 8, count)


def draw_eighths(d: Drawing, count: int, low: int, high: int) -> Shape:
    return tuple(d.rng().integers(low, high + 1, d.pick(count, count, 1)).tolist())


def draw_shape(d: Drawing, ranks: Shape = (2, 2, 1, 1, 3)) -> Shape:
    rank, rng = d.pick(*ranks), d.rng()
    longest = {1: 18, 2: 8}.get(rank, 5)
    sides = np.where(rng.random(rank) < 0.15, 1, rng.integers(2, longest + 1, rank))
    return tuple(sides.tolist())


def draw_pixels(d: Drawing, shape: Shape, *, is_tame: bool = False) -> Dense:
    """Mostly ordinary numbers, as a reference says nothing of the others."""
    rng = d.rng()
    if not is_tame and rng.random() < 0.1:
        return d.array(shape)
    if d.dtype == "bool":
        return draw_mask(d, shape)
    if not is_inexact(d.dtype) or rng.random() < 0.2:
        low, high = (0, rng.choice([10, 250])) if d.dtype.startswith("u") else (-9, 10)
        return d.holding(rng.integers(low, high, shape))
    real, imaginary = 3 * rng.standard_normal((2, *shape))
    return d.holding(real + 1j * imaginary if kind(d.dtype) == "complex" else real)


def draw_mask(d: Drawing, shape: Shape, share: float = 0.6) -> Dense:
    """Of zeros and ones, and not of zeros alone."""
    rng = d.rng()
    mask = rng.random(shape) < share
    mask.flat[rng.integers(mask.size)] = True
    return d.holding(mask)


def draw_buffer(d: Drawing) -> Options:
    return {"buffered": True} if d.sometimes() else {}


def draw_cval(d: Drawing) -> Options:
    if d.dtype == "bool":
        return d.some(cval=1.0)
    return d.some(cval=d.pick(2.5, -1.25) if is_inexact(d.dtype) else d.pick(3.0, 7.0))


def held_like(result: Array, a: Array) -> Array:
    """In the dtype of a whole image. The docs do not say what becomes of what that cannot hold."""
    if a.dtype.kind in "fc":
        return result
    held = np.asarray(result).astype(a.dtype)
    need((held == result).all(), "the dtype cannot hold it")
    return held
