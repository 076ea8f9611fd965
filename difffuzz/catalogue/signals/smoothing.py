"""Filters of a neighbourhood: by rank, by its moments, and by a fitted polynomial."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from math import perm
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from difffuzz.catalogue.signals.declare import defined, in_single, passing
from difffuzz.catalogue.signals.samples import samples, sides, signals, uniform
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import FULL_FLOATS, FULL_PRECISION, Array, Shape
from difffuzz.ops.api import of_ranks, spelled
from difffuzz.ops.gathers import need

RANKED = (*FULL_FLOATS, "int64", "int16", "uint8")
# NumPy's names for the ways in which a Savitzky-Golay filter extends a signal.
EXTENSIONS = {"mirror": "reflect", "nearest": "edge", "wrap": "wrap", "constant": "constant"}


def neighbours(x: Array, shape: Shape) -> Array:
    """Those of each element, along a new last axis. Outside there are zeros."""
    need(0 < x.ndim <= 3, "it takes a few axes")
    padded = np.pad(x, [(side // 2,) * 2 for side in shape])
    return sliding_window_view(padded, shape).reshape(*x.shape, -1)


def medfilt(x: Array, *, size: int | Shape | None = None) -> Any:
    return np.median(neighbours(x, sides(size, x.ndim)), axis=-1)


def order_filter(x: Array, domain: Array, *, place: int) -> Array:
    need(x.ndim == domain.ndim and place >= 0, "the domain does not fit")
    return np.sort(neighbours(x, sides(domain.shape, x.ndim))[..., domain.ravel() != 0])[..., place]


def wiener(x: Array, *, size: int | Shape | None = None, noise: float | None = None) -> Array:
    around = neighbours(x, sides(size, x.ndim))
    mean, variance = around.mean(-1), around.var(-1)
    need(variance.mean() > np.mean(x**2) / 100, "the variance is mostly rounding")
    power = variance.mean() if noise is None else noise
    return np.asarray(mean + (x - mean) * (1 - power / np.maximum(variance, power)))


def image_and_size(d: Drawing) -> Drawn:
    shape = d.integers(d.pick(2, 2, 1, 3), 1, 6)
    size = tuple(d.pick(3, 1, 5) for _ in shape) if d.flip() else d.pick(3, 5, 1, 7)
    return [samples(d, *shape)], d.some(size=size)


def image_and_domain(d: Drawing) -> Drawn:
    shape = d.integers(d.pick(2, 2, 1, 3), 1, 6)
    domain = d.rng().random([d.pick(3, 1, 5) for _ in shape]) < 0.7
    return [samples(d, *shape), d.holding(domain)], {"place": d.integer(0, int(domain.sum()) - 1)}


def fitted_at(place: float, width: int, degree: int, deriv: int, delta: float) -> Array:
    """The weights that give a derivative of the polynomial fitted to a window, at a place in it."""
    need(0 <= degree < width <= 15 and degree <= 5 and deriv >= 0, "there is no such fit")
    if deriv > degree:
        return np.zeros(width)
    powers = np.vander((np.arange(width) - place) / width, degree + 1, increasing=True)
    return np.asarray(np.linalg.pinv(powers)[deriv] * perm(deriv) / (width * delta) ** deriv)


def savgol_coeffs(
    delta: Array,
    *,
    width: int,
    degree: int,
    deriv: int = 0,
    pos: int | None = None,
    use: str = "conv",
) -> Array:
    need(delta.ndim == 0 and delta > 0 and 0 <= (pos or 0) < width, "there is no such place")
    weights = fitted_at((width - 1) / 2 if pos is None else pos, width, degree, deriv, float(delta))
    return weights[::-1] if use == "conv" else weights


def savgol_filter(
    x: Array,
    *,
    width: int,
    degree: int,
    deriv: int = 0,
    delta: float = 1.0,
    axis: int = -1,
    mode: str = "interp",
    cval: float = 0.0,
) -> Array:
    """The docs do not say on which side an even window has its extra sample."""
    x = np.moveaxis(x, axis, -1)
    weights = partial(fitted_at, width=width, degree=degree, deriv=deriv, delta=delta)
    y, other = (smoothed(x, weights, width, n // 2, mode, cval) for n in (width, width - 1))
    need(np.allclose(y, other, rtol=1e-9, atol=1e-9), "it matters where the window lies")
    need(deriv > degree or np.abs(y).max() > np.abs(x).max() / 1e4, "it is mostly rounding")
    return np.moveaxis(y, 0, axis)


def smoothed(
    x: Array, weights_at: Callable[[int], Array], width: int, before: int, mode: str, cval: float
) -> Array:
    """With so many of a window's samples `before` the one that it is for."""
    starts = np.arange(x.shape[-1])
    if mode == "interp":
        need(width <= x.shape[-1], "the window is longer than the signal")
        places, starts = starts, np.clip(starts - before, 0, x.shape[-1] - width)
    else:
        places, sides = starts + before, [(0, 0)] * (x.ndim - 1) + [(before, width - 1 - before)]
        x = np.pad(x - cval, sides, EXTENSIONS[mode]) + cval  # type: ignore[call-overload]
    weights = {at: weights_at(at) for at in set(places - starts)}
    pairs = zip(places, starts, strict=True)
    return np.array([x[..., i : i + width] @ weights[at - i] for at, i in pairs])


def a_fit(d: Drawing, width: int) -> dict[str, Any]:
    degree = d.integer(0, min(width - 1, 4))
    return {"width": width, "degree": degree, **d.some(deriv=d.integer(1, degree + 1))}


def spacing_and_fit(d: Drawing) -> Drawn:
    width = d.integer(1, 11)
    return [uniform(d, 0.25, 3)], a_fit(d, width) | d.some(pos=d.integer(0, width - 1))


def signals_and_fit(d: Drawing) -> Drawn:
    if d.sometimes():  # any window gives a polynomial back, wherever it lies
        fit = a_fit(d, width := d.pick(4, 2, 6, 8))
        coefficients = d.integers(fit["degree"] + 1, -3, 3)
        curve = np.polyval(coefficients, np.arange(width + d.integer(0, 4)))
        return [d.holding(curve)], fit | {"mode": "interp"}
    width = d.pick(5, 3, 7, 9, 1)
    x, options = signals(d, d.integer(1, width) if d.sometimes() else width + d.integer(0, 8))
    return [x], options | a_fit(d, width)


def without_trend(x: Array, trend: str) -> Array:
    """Along the last axis."""
    x = x - x.mean(-1, keepdims=True)
    time = np.arange(x.shape[-1]) - (x.shape[-1] - 1) / 2
    if trend == "constant" or len(time) == 1:
        return np.asarray(x)
    return np.asarray(x - (x @ time)[..., None] * time / (time @ time))


def detrend(x: Array, *, axis: int = -1, trend: str = "linear", bp: int | Shape = 0) -> Array:
    x = np.moveaxis(x, axis, -1)
    breaks = sorted({0, x.shape[-1], *(np.ravel(bp) if trend == "linear" else ())})
    need(breaks[0] == 0 and breaks[-1] == x.shape[-1], "a break lies outside")
    need(trend == "constant" or np.diff(breaks).max() > 2, "nothing but rounding would be left")
    pieces = [without_trend(x[..., start:end], trend) for start, end in pairwise(breaks)]
    return np.moveaxis(np.concatenate(pieces, -1), -1, axis)


def signals_and_breaks(d: Drawing) -> Drawn:
    x, options = signals(d, length := d.integer(1, 4) if d.sometimes() else d.integer(5, 14))
    breaks = d.integers(d.integer(1, 3), 0, length) if d.flip() else d.integer(1, length)
    return [x], options | d.some(bp=breaks)


OPS = [
    defined(
        "medfilt",
        medfilt,
        image_and_size,
        "scipy.signal.medfilt(a, kernel_size=size)",
        spelled("scipy.signal.medfilt2d(a, kernel_size=size)", takes=of_ranks(2)),
        dtypes=RANKED,
    ),
    defined(
        "order_filter",
        order_filter,
        image_and_domain,
        "scipy.signal.order_filter(a, b, place)",
        dtypes=RANKED,
    ),
    defined(
        "wiener",
        wiener,
        image_and_size,
        "scipy.signal.wiener(a, mysize=size, noise=noise)",
        choices={"noise": (0.5, 4.0, 30.0)},
        dtypes=(*FULL_FLOATS, "int64"),
    ),
    defined(
        "savgol_coeffs",
        savgol_coeffs,
        spacing_and_fit,
        in_single(
            f"scipy.signal.savgol_coeffs(width, degree, delta=float(a), {passing('deriv pos use')})"
        ),
        choices={"use": ("conv", "dot")},
    ),
    defined(
        "savgol_filter",
        savgol_filter,
        signals_and_fit,
        in_single(
            f"scipy.signal.savgol_filter(a, width, degree, {passing('deriv delta axis mode cval')})"
        ),
        choices={"mode": ("interp", *EXTENSIONS), "delta": (0.5, 2.0), "cval": (1.5, -4.0)},
        dtypes=FULL_FLOATS,
    ),
    defined(
        "detrend",
        detrend,
        signals_and_breaks,
        "scipy.signal.detrend(a.copy() if overwrite else a, axis=axis, type=trend, bp=bp, "
        "overwrite_data=overwrite)",
        "jax.scipy.signal.detrend(a, axis=axis, type=trend, bp=bp)",
        choices={"trend": ("linear", "constant"), "overwrite": (True,)},
        dtypes=FULL_PRECISION,
        is_traced=True,
    ),
]
