"""A spectrum times the Fourier transform of a Gaussian, a box, an ellipsoid or a shift."""

from typing import Any

import numpy as np

from difffuzz.catalogue.images.declare import (
    draw_buffer,
    draw_eighths,
    draw_pixels,
    draw_shape,
    from_eighths,
    image_op,
    in_eighths,
    writing,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import need

MAX_WIDTH = 5  # so that the nodes below resolve every wave
_NODES = 48


def of_ball(turns: Array, rank: int) -> Any:
    """The mean of a plane wave over a ball of width 1, slice by slice."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    angles = (nodes + 1) * np.pi / 2
    slices = weights * np.sin(angles) ** rank
    return np.cos(np.pi * turns[..., None] * np.cos(angles)) @ slices / slices.sum()


def fourier_filter(a: Array, *, function: str, width: Shape, n: int = -1, axis: int = -1) -> Any:
    """With `n`, the axis holds the half spectrum of so many real numbers."""
    need(a.ndim and max(map(abs, width)) <= 8 * MAX_WIDTH, "there is no such filter")
    frequencies = [np.fft.fftfreq(side) for side in a.shape]
    if n >= 0:
        need(n and a.shape[axis] == n // 2 + 1, "it is no half spectrum")
        frequencies[axis] = np.fft.rfftfreq(n)
    turns = np.stack(np.meshgrid(*frequencies, indexing="ij"), -1) * from_eighths(width, a.ndim)
    match function:
        case "fourier_gaussian":
            return a * np.exp(-2 * np.pi**2 * (turns**2).sum(-1))
        case "fourier_uniform":
            return a * np.sinc(turns).prod(-1)
        case "fourier_ellipsoid":
            return a * of_ball(np.linalg.norm(turns, axis=-1), a.ndim)
    return a * np.exp(-2j * np.pi * turns.sum(-1))


def draw_fourier_filter(d: Drawing, function: str) -> Drawn:
    shape = draw_shape(d)
    low, high = {"fourier_gaussian": (1, 12), "fourier_shift": (-30, 30)}.get(function, (8, 36))
    options = {"width": draw_eighths(d, len(shape), low, high), **draw_buffer(d)}
    axis = d.pick(-1, d.axis(shape))
    if d.flip():
        options["n"] = max(2 * shape[axis] - d.integer(1, 2), 1)
    return [draw_pixels(d, shape, is_tame=True)], options | ({} if axis == -1 else {"axis": axis})


OPS = [
    image_op(
        "fourier_filter",
        fourier_filter,
        draw_fourier_filter,
        {
            "fourier_gaussian fourier_uniform fourier_ellipsoid fourier_shift": writing(
                f"a, {in_eighths('width')}, n=n, axis=axis"
            )
        },
        flags=["buffered"],
    )
]
