"""Changing the rate of a signal: through its spectrum, or through a low-pass filter."""

from math import gcd
from typing import Any

import numpy as np

from difffuzz.catalogue.signals.declare import defined, in_single, passing
from difffuzz.catalogue.signals.fir_design import windowed_sinc
from difffuzz.catalogue.signals.iir_design import chebyshev_poles, ripple_factor
from difffuzz.catalogue.signals.recursions import filtered, there_and_back
from difffuzz.catalogue.signals.samples import (
    WINDOWS,
    check_vectors,
    real,
    samples,
    signals,
    taper,
    uniform,
    window_named,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import FULL_PRECISION, Array
from difffuzz.ops.gathers import ArrayOption, need

PADS: dict[str, dict[str, Any]] = {
    **{mode: {"mode": mode} for mode in ("constant", "symmetric", "reflect", "edge", "wrap")},
    "antireflect": {"mode": "reflect", "reflect_type": "odd"},
}
MODES = (*PADS, "antisymmetric", "smooth", "line")
LEVELS: dict[str, Any] = {
    "mean": np.mean,
    "median": np.median,
    "minimum": np.min,
    "maximum": np.max,
}
MAX_FACTOR = 8


def from_spectrum(spectrum: Array, count: int) -> Array:
    """So many samples of one period, with the frequencies that both rates can hold."""
    need(count > 0, "it needs a sample")
    n = spectrum.shape[-1]
    k = np.arange(-(min(n, count) // 2), min(n, count) // 2 + 1)
    shares = np.where(2 * np.abs(k) == n, 0.5, 1)  # an unpaired frequency is half of each sign
    waves = np.exp(2j * np.pi * (np.outer(k, np.arange(count)) % count) / count)
    return np.asarray(spectrum[..., k % n] * shares @ waves / n)


def resample(
    x: Array,
    *,
    count: int,
    times: ArrayOption = None,
    axis: int = 0,
    window: str | None = None,
    taps: ArrayOption = None,
    domain: str = "time",
) -> list[Array]:
    x = np.moveaxis(x, axis, -1)
    n = x.shape[-1]
    gains = np.fft.fftshift(taper(window or "boxcar", n)) if taps is None else taps
    need(gains.shape == (n,) and np.isrealobj(gains), "the window does not fit")
    y = from_spectrum((np.fft.fft(x) if domain == "time" else x) * gains, count)
    y = np.moveaxis(y.real if domain == "time" and np.isrealobj(x) else y, -1, axis)
    need(np.abs(y).max() > np.abs(x).max() / 1000, "it is mostly rounding")
    if times is None:
        return [y]
    check_vectors(times)
    return [y, times[0] + (times[1] - times[0]) * n / count * np.arange(count)]


def signals_and_count(d: Drawing) -> Drawn:
    x, options = signals(d, n := d.integer(1, 12), 0)
    if d.sometimes():
        options["taps"] = uniform(d, 0.25, 2, n)
    if n > 1 and d.sometimes():
        options["times"] = real(d, d.integer(-3, 3) + np.arange(n) * d.pick(0.5, 3))
    else:
        options["part"] = 0
    return [x], {**options, "count": d.integer(1, 16)}


def extended(x: Array, margin: int, mode: str, cval: float) -> Array:
    """Along the last axis."""
    n = x.shape[-1]
    places = np.arange(-margin, n + margin)
    if mode in PADS:
        level = cval if mode == "constant" else 0
        return np.asarray(
            np.pad(x - level, [(0, 0)] * (x.ndim - 1) + [(margin,) * 2], **PADS[mode]) + level
        )
    if mode == "antisymmetric":
        return np.concatenate([x, -x[..., ::-1]], -1)[..., places % (2 * n)]
    need(n > 1, "one sample gives no slope")
    reach, nearest = 1 if mode == "smooth" else n - 1, np.clip(places, 0, n - 1)
    before, after = x[..., [reach]] - x[..., :1], x[..., -1:] - x[..., [-1 - reach]]
    return np.asarray(
        x[..., nearest] + np.where(places < 0, before, after) / reach * (places - nearest)
    )


def polyphase(taps: Array, x: Array, up: int, places: Array, mode: str, cval: float) -> Array:
    """At these places, the convolution with the signal that has zeros between its samples."""
    check_vectors(taps)
    margin = len(taps) // up + 1
    lags = places - up * np.arange(-margin, x.shape[-1] + margin)[:, None]
    weights = np.where((lags >= 0) & (lags < len(taps)), taps[lags % len(taps)], 0)
    return np.asarray(extended(x, margin, mode, cval) @ weights)


def check_factors(*factors: int) -> None:
    need(all(0 < x <= MAX_FACTOR for x in factors), "a factor is out of range")


def upfirdn(
    taps: Array,
    x: Array,
    *,
    up: int = 1,
    down: int = 1,
    axis: int = -1,
    mode: str = "constant",
    cval: float = 0.0,
) -> Array:
    check_factors(up, down)
    x = np.moveaxis(x, axis, -1)
    places = np.arange(0, (x.shape[-1] - 1) * up + len(taps), down)
    return np.moveaxis(polyphase(taps, x, up, places, mode, cval), -1, axis)


def taps_and_signals(d: Drawing) -> Drawn:
    x, options = signals(d, d.integer(1, 10))
    return [samples(d, d.integer(1, 9)), x], options | d.some(
        up=d.integer(2, 4), down=d.integer(2, 4)
    )


def resample_poly(
    x: Array,
    *,
    up: int,
    down: int,
    axis: int = 0,
    window: str | None = None,
    taps: ArrayOption = None,
    padtype: str = "constant",
    cval: float | None = None,
) -> Array:
    check_factors(up, down)
    need(cval is None or padtype == "constant", "only a constant has a value")
    need(np.isrealobj(x) or padtype in (*MODES, "mean"), "complex numbers have no order")
    x, up, down = np.moveaxis(x, axis, -1), up // gcd(up, down), down // gcd(up, down)
    if up == down:
        return np.moveaxis(x, -1, axis)
    if taps is None:
        rate = max(up, down)
        shape = taper(window or "kaiser", 20 * rate + 1, is_periodic=False)
        taps = windowed_sinc(shape, np.array([1 / rate]))
    need(len(taps) % 2 == 1, "an even filter has no middle")
    # A level of the signal's own is taken off first, so that the filter's ripple leaves it alone.
    level = LEVELS[padtype](x, axis=-1, keepdims=True) if padtype in LEVELS else 0
    places = np.arange(0, x.shape[-1] * up, down) + len(taps) // 2
    mode = "constant" if padtype in LEVELS else padtype
    return np.moveaxis(
        polyphase(up * taps, x - level, up, places, mode, cval or 0) + level, -1, axis
    )


def signals_and_ratio(d: Drawing) -> Drawn:
    x, options = signals(d, d.integer(2, 12), 0)
    if d.sometimes():
        options["taps"] = uniform(d, -1, 1, d.pick(3, 5, 9, 1))
    padtype = d.pick(*MODES, *LEVELS) if d.flip() else "constant"
    options |= d.some(cval=d.pick(1.5, -4.0)) if padtype == "constant" else {"padtype": padtype}
    return [x], {**options, "up": d.integer(1, 6), "down": d.integer(1, 6)}


def decimate(
    x: Array,
    *,
    factor: int,
    order: int | None = None,
    ftype: str = "iir",
    axis: int = -1,
    zero_phase: bool = True,
) -> Array:
    need(1 < factor <= MAX_FACTOR and (order is None or 0 < order <= 10), "there is no such filter")
    if ftype == "fir":
        shape = taper("hamming", (order or 20 * factor) + 1, is_periodic=False)
        taps = windowed_sinc(shape, np.array([1 / factor]))
        if zero_phase:
            return resample_poly(x, up=1, down=factor, axis=axis, taps=taps)
        y = np.moveaxis(upfirdn(taps, x, axis=axis), axis, 0)[: x.shape[axis]]
        return np.moveaxis(y[::factor], 0, axis)
    order = order or 8
    analog = chebyshev_poles(order, ripple_factor(0.05)) * np.tan(0.4 * np.pi / factor)
    poles = (1 + analog) / (1 - analog)
    stages = [(np.full(2, (1 - pole) / 2), np.array([1, -pole])) for pole in poles]
    y, gain = np.moveaxis(x, axis, 0), 1 if order % 2 else 10 ** (-0.05 / 20)
    if zero_phase:
        y = there_and_back(stages, y, "odd", 3 * (order + 1)) * gain
    else:
        for stage in stages:
            y = filtered(stage, y)[0]
    return np.moveaxis(y.real[::factor] * gain, 0, axis)


def signals_and_factor(d: Drawing) -> Drawn:
    order: dict[str, Any] = d.some(order=d.integer(1, 6))
    x, options = signals(d, 3 * (order.get("order", 8) + 1) + d.integer(1, 8))
    return [x], {**options, **order, **d.some(zero_phase=False), "factor": d.integer(2, 5)}


_WINDOW = f"window={window_named()} if taps is None else taps"

OPS = [
    defined(
        "fourier_resample",
        resample,
        signals_and_count,
        f"found = scipy.signal.resample(a, count, t=times, {passing('axis domain')}, {_WINDOW}); "
        "found if times is None else found[part]",
        parts=(0, 1),
        choices={"window": WINDOWS, "domain": ("time", "freq")},
        dtypes=FULL_PRECISION,
    ),
    defined(
        "upfirdn",
        upfirdn,
        taps_and_signals,
        f"scipy.signal.upfirdn(a, b, {passing('up down axis mode cval')})",
        choices={"mode": MODES, "cval": (1.5, -4.0)},
        dtypes=FULL_PRECISION,
    ),
    defined(
        "resample_poly",
        resample_poly,
        signals_and_ratio,
        f"scipy.signal.resample_poly(a, up, down, {passing('axis padtype cval')}, {_WINDOW})",
        choices={"window": WINDOWS, "padtype": (*MODES, *LEVELS)},
        dtypes=(*FULL_PRECISION, "int64"),
    ),
    defined(
        "decimate",
        decimate,
        signals_and_factor,
        in_single(f"scipy.signal.decimate(a, factor, n=order, {passing('ftype axis zero_phase')})"),
        choices={"ftype": ("iir", "fir")},
    ),
]
