"""Filters with a finite response: by a window, by least squares, and by the least worst error."""

from math import ceil, factorial, log2
from typing import Any

import numpy as np

from difffuzz.catalogue.signals.declare import defined, in_single, passing, where
from difffuzz.catalogue.signals.samples import (
    RATES,
    WINDOWS,
    check_stable,
    check_vectors,
    polynomial,
    real,
    some_arrays,
    taper,
    uniform,
    window_named,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import ArrayOption, need

PASSES_ZERO = {"lowpass": True, "highpass": False, "bandpass": False, "bandstop": True}


def offsets(count: int) -> Array:
    need(0 < count <= 256, "there is no such filter")
    return np.arange(count) - (count - 1) / 2


def windowed_sinc(window: Array, edges: Array, pass_zero: bool = True, scale: bool = True) -> Array:
    """The edges are shares of the Nyquist frequency."""
    need((np.diff([0, *edges, 1]) > 0.01).all(), "the edges do not rise")
    ends = [*[0][:pass_zero], *edges]
    need(len(ends) % 2 == 0 or len(window) % 2, "an even filter stops the Nyquist frequency")
    bands, at = np.reshape([*ends, 1][: (len(ends) + 1) // 2 * 2], (-1, 2)), offsets(len(window))
    taps = window * sum(high * np.sinc(high * at) - low * np.sinc(low * at) for low, high in bands)
    low, high = bands[0]
    gain = taps @ np.cos(np.pi * at * (0 if low == 0 else 1 if high == 1 else (low + high) / 2))
    need(abs(gain) > 0.01, "the window leaves nothing")
    return np.asarray(taps / gain if scale else taps)


def kaiser_beta(decibels: Any) -> Any:
    if decibels > 50:
        return 0.1102 * (decibels - 8.7)
    return 0.5842 * max(decibels - 21, 0) ** 0.4 + 0.07886 * max(decibels - 21, 0)


def kaiser_atten(count: int, width: Any) -> Any:
    return 2.285 * (count - 1) * np.pi * width + 7.95


def kaiser_rules(first: Array, second: Array | None = None, *, rule: str, count: int = 1) -> Any:
    """They take the loss in decibels, or the width of the transition, or both."""
    need(first.ndim == 0 and (second is None) != (rule == "ord"), "it takes other numbers")
    if rule == "atten":
        return kaiser_atten(count, first)
    if second is None:
        return kaiser_beta(first)
    need(first >= 8 and second.ndim == 0 and second > 0, "the rule does not hold")
    return [ceil((first - 7.95) / (2.285 * np.pi * second) + 1), kaiser_beta(first)]


def loss_and_width(d: Drawing) -> Drawn:
    rule, width = d.pick("beta", "atten", "ord"), uniform(d, 0.02, 0.5)
    if rule == "atten":
        return [width], {"rule": rule, "count": d.integer(1, 60)}
    decibels = real(d, d.pick(50, 21, 8)) if d.sometimes() else uniform(d, 8, 80)
    return [decibels] if rule == "beta" else [decibels, width], {"rule": rule}


def firwin(
    cutoff: Array,
    *,
    count: int,
    width: float | None = None,
    window: str | None = None,
    pass_zero: bool | str = True,
    scale: bool = True,
    fs: float = 2.0,
) -> Array:
    need(cutoff.ndim < 2 and count > 0 and (width is None or width > 0), "there is no such filter")
    if isinstance(pass_zero, str):
        need(pass_zero.startswith("band") == (cutoff.size > 1), "the edges do not fit")
        pass_zero = PASSES_ZERO[pass_zero]
    shape = taper(window or "hamming", count, is_periodic=False)
    if width is not None:
        shape = np.kaiser(count, kaiser_beta(kaiser_atten(count, 2 * width / fs)))
    return windowed_sinc(shape, 2 * cutoff.ravel() / fs, pass_zero, scale)


def firwin_2d(
    cutoff: Array,
    *,
    counts: Shape,
    down: str,
    across: str,
    pass_zero: bool = True,
    scale: bool = True,
    fs: float = 2.0,
) -> Array:
    column, row = (
        firwin(cutoff, count=count, window=window, pass_zero=pass_zero, scale=scale, fs=fs)
        for count, window in zip(counts, (down, across), strict=True)
    )
    return np.outer(column, row)


def rising(d: Drawing, count: int) -> tuple[Array, dict[str, Any]]:
    """Frequencies from 0 to the Nyquist frequency, and perhaps the rate."""
    options: dict[str, Any] = d.some(fs=d.pick(*RATES))
    sums = np.cumsum([0, *d.rng().uniform(1, 2, count - 1)])
    return sums / sums[-1] * options.get("fs", 2) / 2, options


def cutoffs(d: Drawing) -> Drawn:
    edges, options = rising(d, d.pick(3, 3, 4, 4, 5, 6))
    if d.sometimes():
        options["width"] = float(edges[-1]) * d.pick(0.25, 0.5, 0.0625)
    return [real(d, edges[1:-1].squeeze())], {**options, "count": d.integer(1, 21)}


def cutoffs_and_counts(d: Drawing) -> Drawn:
    edges, options = rising(d, d.pick(3, 3, 4))
    options |= d.some(pass_zero=False, scale=False) if d.sometimes() else {}
    return [real(d, edges[1:-1].squeeze())], {**options, "counts": d.integers(2, 3, 9)}


def firwin2(
    knots: Array,
    gains: Array,
    *,
    count: int,
    nfreqs: int | None = None,
    window: str | None = None,
    antisymmetric: bool = False,
    fs: float = 2.0,
) -> Array:
    check_vectors(knots, gains)
    need(knots[0] == 0 and knots[-1] == fs / 2 and (np.diff(knots) > 0).all(), "they do not rise")
    stops_nyquist = antisymmetric == count % 2
    need(not (antisymmetric and gains[0]) and not (stops_nyquist and gains[-1]), "it cannot pass")
    grid = np.linspace(0, 1, 1 + 2 ** ceil(log2(count)) if nfreqs is None else nfreqs)
    need(2 < count < len(grid), "the grid is too coarse")
    wanted = np.interp(grid, 2 * knots / fs, gains) * np.where(grid % 1 == 0, 0.5, 1)
    phases = np.pi * np.outer(offsets(count), grid)
    taps = (-np.sin(phases) if antisymmetric else np.cos(phases)) @ wanted / (len(grid) - 1)
    return np.asarray(taps * taper(window or "hamming", count, is_periodic=False))


def knots_and_gains(d: Drawing) -> Drawn:
    knots, options = rising(d, d.integer(3, 6))
    count, is_odd, gains = d.integer(3, 20), d.flip(), d.rng().uniform(0.1, 2, len(knots))
    gains[[0, -1]] *= [not is_odd, is_odd != count % 2]
    options |= d.some(nfreqs=count + d.integer(1, 20)) | ({"antisymmetric": True} if is_odd else {})
    return [real(d, knots), real(d, gains)], {**options, "count": count}


def check_bands(edges: Array, weight: Array | None, fs: float) -> None:
    need(edges.ndim == 1 and len(edges) % 2 == 0, "the edges are not in pairs")
    need(
        edges[0] >= 0 and edges[-1] <= fs / 2 and (np.diff(edges) > fs / 64).all(),
        "they do not rise",
    )
    need(
        weight is None or (weight.shape == edges[::2].shape and weight.min() > 0), "a weight is off"
    )


def firls(
    edges: Array, gains: Array, *, count: int, weight: ArrayOption = None, fs: float = 2.0
) -> Array:
    """Gauss's rule turns the integral of the squared error into a sum."""
    check_bands(edges, weight, fs)
    need(count % 2 and count < 24 and gains.shape == edges.shape, "there is no such filter")
    nodes, shares = np.polynomial.legendre.leggauss(32)
    at, wanted = (x[::2, None] + np.diff(x)[::2, None] * (nodes + 1) / 2 for x in (edges, gains))
    root = np.sqrt(
        np.outer(np.diff(edges)[::2] * (1 if weight is None else weight), shares)
    ).ravel()
    waves = np.cos(2 * np.pi / fs * np.outer(at, offsets(count))) * root[:, None]
    need(np.linalg.cond(waves[:, count // 2 :]) < 1000, "the bands leave too much free")
    return np.asarray(np.linalg.lstsq(waves, wanted.ravel() * root, 1e-8)[0])


def sloping_bands(d: Drawing) -> Drawn:
    edges, options = rising(d, 2 * (bands := d.integer(1, 3)))
    options |= some_arrays(d, weight=uniform(d, 0.25, 8, bands))
    gains = uniform(d, 0, 2, 2 * bands)
    return [real(d, edges), gains], {**options, "count": 2 * d.integer(0, 6) + 1}


def remez(
    edges: Array,
    gains: Array,
    *,
    count: int,
    weight: ArrayOption = None,
    kind: str = "bandpass",
    fs: float = 1.0,
) -> list[int]:
    """Its length, and the promise that its error alternates as only the best filter's does."""
    check_bands(edges, weight, fs)
    need(4 < count < 16 and gains.shape == edges[::2].shape, "there is no such filter")
    need(edges[0] > 0 and edges[-1] < fs / 2, "some filters can pass nothing at an end")
    if kind == "bandpass":
        need(len(gains) > 1 and np.abs(np.diff(gains)).min() > 0.25, "it would have no error")
    else:
        need(len(gains) == 1 and gains[0] > 0 and np.ptp(edges) > 0.35 * fs, "it takes a wide band")
    return [count, True]


def flat_bands(d: Drawing) -> Drawn:
    kind, rng = d.pick("bandpass", "bandpass", "hilbert", "differentiator"), d.rng()
    options: dict[str, Any] = {"count": d.integer(5, 14), **d.some(fs=d.pick(*RATES))}
    bands = d.integer(2, 3) if kind == "bandpass" else 1
    inner = np.repeat(np.arange(1, bands) / bands / 2, 2) + np.tile([-0.03, 0.03], bands - 1)
    edges = np.array([0.02, *inner, 0.46]) + rng.uniform(-0.01, 0.01, 2 * bands)
    gains = (np.arange(bands) + (bands == 1 or d.flip())) % 2 * rng.uniform(0.5, 2)
    options |= some_arrays(d, weight=uniform(d, 0.5, 4, bands))
    return [real(d, edges * options.get("fs", 1)), real(d, gains)], {**options, "kind": kind}


# By de la Vallee Poussin's theorem, errors that alternate so often are as large as the best one.
ALTERNATES = (
    "at = ns.linspace(a[::2], a[1::2], 256).T / fs; "
    "phases = 2 * ns.pi * at[..., None] * (ns.arange(count) - (count - 1) / 2); "
    "gain = ns.cos(phases) @ taps if kind == 'bandpass' else abs(ns.sin(phases) @ taps); "
    "error = (gain / at if kind == 'differentiator' else gain) - b[:, None]; "
    "error = error if weight is None else error * weight[:, None]; "
    "turns = ns.count_nonzero(ns.diff(error[abs(error) > 0.7 * abs(error).max()] > 0)); "
    "ns.array([len(taps), turns >= (count + (kind == 'bandpass')) // 2])"
)


def minimum_phase(taps: Array, *, half: bool = True) -> Array:
    """Of the linear-phase filter that these taps make with their own reverse."""
    check_stable(taps * 1.5 ** np.arange(taps.size))  # so that its cepstrum soon dies away
    need(len(taps) > 1, "it is too short")
    return np.asarray(taps * np.sign(taps[0]) if half else np.convolve(taps, taps))


def gammatone(
    centre: Array, *, ftype: str, fs: float, order: int = 4, count: int | None = None
) -> list[Any]:
    need(centre.ndim == 0 and 0 < centre < fs / 2 and 0 < order < 9, "there is no such filter")
    decay = 2 * np.pi * 1.019 * (centre / 9.26449 + 24.7) / fs  # from the ear's bandwidth
    turn = 2 * np.pi * centre / fs
    if ftype == "fir":
        at = np.arange(max(int(fs * 0.015), 15) if count is None else count)
        need(1 < len(at) < 1000, "there is no such filter")
        size = 2 * decay**order / factorial(order - 1)
        return [size * at ** (order - 1) * np.exp(-decay * at) * np.cos(turn * at), [1.0]]
    pole = np.exp(-decay + 1j * turn)
    poles = np.array([pole, pole.conj()])
    gain = abs(np.mean((1 - poles * np.exp(-1j * turn)) ** -4))
    return [np.poly([pole] * 4).real / gain, np.poly(np.repeat(poles, 4)).real]


def pitch(d: Drawing) -> Drawn:
    fs, ftype = d.pick(2000.0, 800.0, 8000.0), d.pick("fir", "iir")
    options = d.some(order=d.integer(1, 6), count=d.integer(2, 40)) if ftype == "fir" else {}
    return [uniform(d, fs / 20, fs / 2.2)], {**options, "fs": fs, "ftype": ftype}


_WINDOW = f"window={window_named()}"

OPS = [
    defined(
        "firwin",
        firwin,
        cutoffs,
        f"scipy.signal.firwin(count, a, {_WINDOW}, {passing('width pass_zero scale fs')})",
        choices={"window": WINDOWS, "pass_zero": (False, False, *PASSES_ZERO), "scale": (False,)},
    ),
    defined(
        "firwin_2d",
        firwin_2d,
        cutoffs_and_counts,
        f"scipy.signal.firwin_2d(counts, (down, across), fc=a, {passing('fs pass_zero scale')})",
        choices={"down": WINDOWS[:5], "across": WINDOWS[:5]},
    ),
    defined(
        "firwin2",
        firwin2,
        knots_and_gains,
        f"scipy.signal.firwin2(count, a, b, {_WINDOW}, {passing('nfreqs antisymmetric fs')})",
        choices={"window": WINDOWS},
    ),
    defined(
        "firls",
        firls,
        sloping_bands,
        in_single(f"scipy.signal.firls(count, a, b, {passing('weight fs')})"),
    ),
    defined(
        "remez",
        remez,
        flat_bands,
        "taps = scipy.signal.remez(count, a, b, type=omitted if kind == 'bandpass' else kind, "
        f"{passing('weight fs maxiter grid_density')}); {ALTERNATES}",
        choices={
            "kind": ("bandpass", "hilbert", "differentiator"),
            "maxiter": (50,),
            "grid_density": (32,),
        },
    ),
    defined(
        "minimum_phase",
        minimum_phase,
        lambda d: ([polynomial(d, d.integer(1, 5), 0.6)], d.some(half=False)),
        in_single(
            f"scipy.signal.minimum_phase(ns.convolve(a, a[::-1]), {passing('method n_fft half')})"
        ),
        choices={"method": ("homomorphic",), "n_fft": (128, 255)},
    ),
    defined(
        "kaiser_rules",
        kaiser_rules,
        loss_and_width,
        where("ns.float64(scipy.signal.kaiser_beta(float(a)))", rule="beta"),
        where("ns.float64(scipy.signal.kaiser_atten(count, float(a)))", rule="atten"),
        where("ns.array(scipy.signal.kaiserord(float(a), float(b)))", rule="ord"),
        choices={"rule": ("beta", "atten", "ord")},
    ),
    defined(
        "gammatone",
        gammatone,
        pitch,
        in_single("scipy.signal.gammatone(a, ftype, order=order, numtaps=count, fs=fs)[part]"),
        parts=(0, 0, 1),
        choices={"ftype": ("fir", "iir")},
    ),
]
