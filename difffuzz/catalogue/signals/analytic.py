"""Analytic signals, envelopes, and the z-transform along an arc."""

from typing import Any

import numpy as np

from difffuzz.catalogue.signals.declare import DOUBLES, defined, in_single, or_none, passing
from difffuzz.catalogue.signals.resampling import from_spectrum
from difffuzz.catalogue.signals.samples import RATES, real, samples, signals, some_arrays
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import COMPLEXES, FULL_FLOATS, FULL_PRECISION, Array, Shape
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import ArrayOption, need


def bins(length: int) -> Array:
    return np.rint(np.fft.fftfreq(length) * length).astype(int)


def hilbert(x: Array, *, length: int | None = None, axis: int = -1) -> Array:
    """Positive frequencies count twice and negative ones not at all. An unpaired one stays."""
    spectrum = np.fft.fft(np.moveaxis(x, axis, -1), length)
    k = bins(spectrum.shape[-1])
    return np.moveaxis(np.fft.ifft(spectrum * (1 + np.sign(k) * (2 * k != -len(k)))), -1, axis)


def hilbert2(x: Array, *, lengths: int | Shape | None = None, axes: Shape = (-2, -1)) -> Array:
    need(len(np.lib.array_utils.normalize_axis_tuple(axes, x.ndim)) == 2, "it takes two axes")
    for axis, length in zip(axes, np.broadcast_to(np.array(lengths), 2), strict=True):
        x = hilbert(x, length=length, axis=axis)
    return x


def signals_and_length(d: Drawing) -> Drawn:
    x, options = signals(d, d.integer(1, 12))
    return [x], options | d.some(length=d.integer(1, 14))


def images_and_lengths(d: Drawing) -> Drawn:
    shape = tuple(d.pick(3, 5, 1, 7, 4, 2) for _ in range(d.pick(2, 2, 3)))
    lengths = d.integers(2, 1, 7) if d.flip() else d.integer(1, 7)
    return [samples(d, *shape)], d.some(lengths=lengths, axes=d.axes(shape, 2))


def envelope(
    z: Array,
    *,
    low: int | None = None,
    high: int | None = None,
    n_out: int | None = None,
    squared: bool = False,
    residual: str = "lowpass",
    axis: int = -1,
) -> Array:
    spectrum, is_real = np.fft.fft(np.moveaxis(z, axis, -1)), np.isrealobj(z)
    n = spectrum.shape[-1]
    low, high = 1 if low is None else low, (n + 1) // 2 if high is None else high
    count = n if n_out is None else n_out
    need((0 if is_real else -(n // 2)) <= low < high <= (n + 1) // 2, "there is no such band")
    need(count >= high - low, "the envelope would lose some of the band")
    k = bins(n)
    band = spectrum * ((low <= k) & (k < high)) * np.where(is_real & (k > 0), 2, 1)
    size = np.abs(band @ np.exp(2j * np.pi * np.outer(k, np.arange(count)) / count) / n)
    found = np.moveaxis(size**2 if squared else size, -1, axis)
    if residual == "none":
        return np.asarray(found)
    # The unpaired frequency counts as negative, but no real signal has any below a band from 0.
    k = np.where(is_real & ((2 * k != -n) | (low == 0)), np.abs(k), k)
    rest = from_spectrum(spectrum * ((k < low) | ((k >= high) & (residual == "all"))), count)
    return np.stack([found, np.moveaxis(rest.real if is_real else rest, -1, axis)])


def signals_and_band(d: Drawing) -> Drawn:
    x, options = signals(d, n := d.integer(3, 14))
    low = d.integer(-(n // 2) if d.dtype in COMPLEXES else 0, (n - 1) // 2)
    band = d.some(low=low, high=d.integer(low + 1, (n + 1) // 2))
    return [x], options | band | d.some(n_out=d.integer(n // 2, 2 * n), squared=True)


def transform_at(x: Array, points: Array, axis: int) -> Array:
    x = np.moveaxis(x, axis, -1)
    return np.moveaxis(x @ points ** -np.arange(x.shape[-1])[:, None], -1, axis)


def czt(
    x: Array,
    *,
    count: int | None = None,
    ratio: ArrayOption = None,
    start: ArrayOption = None,
    axis: int = -1,
) -> Array:
    count = x.shape[axis] if count is None else count
    step = np.exp(-2j * np.pi / count) if ratio is None else complex(ratio)
    need(count > 0 and abs(abs(step) - 1) < 0.02, "a steep spiral loses its digits")
    first = 1 if start is None else complex(start)
    return transform_at(x, first * step ** -np.arange(count), axis)


def signals_and_spiral(d: Drawing) -> Drawn:
    x, options = signals(d, d.integer(1, 12))
    rng = d.rng()
    ratio, start = (
        Dense(np.array(np.exp(rng.uniform(-reach, reach) + 1j * rng.uniform(-3, 3))))
        for reach in (0.01, 0.2)
    )
    options |= d.some(count=d.integer(1, 12)) | some_arrays(d, ratio=ratio, start=start)
    return [x], options


def zoom_fft(
    x: Array,
    band: Array,
    *,
    count: int | None = None,
    fs: float = 2.0,
    endpoint: bool = False,
    axis: int = -1,
) -> Array:
    count = x.shape[axis] if count is None else count
    need(count > endpoint and band.shape in ((), (2,)) and np.isrealobj(band), "it is no range")
    low, high = band if band.ndim else (0, band)
    turns = np.linspace(low, high, count, endpoint=endpoint) / fs
    return transform_at(x, np.exp(2j * np.pi * turns), axis)


def signals_and_range(d: Drawing) -> Drawn:
    x, options = signals(d, d.integer(1, 12))
    ends: Any = np.sort(d.rng().uniform(0, 1, 2))
    options |= d.some(count=d.integer(1, 12), endpoint=True)
    return [x, real(d, ends if d.flip() else ends[1])], options


OPS = [
    defined(
        "hilbert_transform",
        hilbert,
        signals_and_length,
        "scipy.signal.hilbert(a, N=length, axis=axis)",
        dtypes=(*FULL_FLOATS, "int64"),
    ),
    defined(
        "hilbert_transform2",
        hilbert2,
        images_and_lengths,
        "scipy.signal.hilbert2(a, N=lengths, axes=axes)",
        dtypes=FULL_FLOATS,
    ),
    defined(
        "envelope",
        envelope,
        signals_and_band,
        "scipy.signal.envelope(a, bp_in=omitted if (low, high) == (None, None) else "
        f"(1 if low is None else low, high), {passing('n_out squared axis')}, "
        f"{or_none('residual', 'lowpass')})",
        choices={"residual": ("lowpass", "all", "none")},
        dtypes=FULL_PRECISION,
    ),
    defined(
        "czt",
        czt,
        signals_and_spiral,
        in_single("scipy.signal.czt(a, m=count, w=ratio, a=start, axis=axis)", "complex64"),
        spelled(
            in_single(
                "points = scipy.signal.czt_points(count or shapes[0][0], w=ratio, a=start); "
                "ns.polyval(a[::-1], 1 / points)",
                "complex64",
            ),
            takes=lambda case: len(case.operands[0].shape) == 1,
        ),
        dtypes=DOUBLES,
    ),
    defined(
        "zoom_fft",
        zoom_fft,
        signals_and_range,
        in_single(
            f"scipy.signal.zoom_fft(a, b.tolist(), m=count, {passing('fs endpoint axis')})",
            "complex64",
        ),
        choices={"fs": RATES[:3]},
        dtypes=DOUBLES,
    ),
]
