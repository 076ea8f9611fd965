"""Spectra of overlapping segments, with the options and defaults that SciPy and JAX share."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from difffuzz.catalogue.signals.declare import defined, or_none, passing
from difffuzz.catalogue.signals.recursions import PADS
from difffuzz.catalogue.signals.samples import (
    RATES,
    WINDOWS,
    samples,
    signals,
    taper,
    window_named,
)
from difffuzz.catalogue.signals.smoothing import without_trend
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, with_side
from difffuzz.model.case import Case
from difffuzz.model.dtypes import COMPLEXES, FULL_FLOATS, FULL_PRECISION, Array, as_complex
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import need
from difffuzz.ops.op import Op, Spelling

DEFAULT_SEGMENT = 256
BOUNDARIES = {"zeros": {"mode": "constant"}, **PADS}


class Segments:
    """How a signal of some length is cut up, and each piece transformed. Time is the last axis."""

    def __init__(
        self,
        length: int,
        *,
        fs: float = 1.0,
        window: str = "hann",
        nperseg: int = DEFAULT_SEGMENT,
        noverlap: int | None = None,
        nfft: int | None = None,
        detrend: str = "constant",
        sides: str = "one",
        scaling: str = "density",
    ) -> None:
        self.width, self.fs, self.detrend = min(nperseg, length), fs, detrend
        self.hop = self.width - (self.width // 2 if noverlap is None else noverlap)
        self.nfft, self.is_half = self.width if nfft is None else nfft, sides == "one"
        need(0 < self.hop <= self.width <= self.nfft and self.width > 2, "they do not cover it")
        taps = taper(window, self.width)
        self.taps = taps / (taps.sum() if scaling == "spectrum" else np.sqrt(fs * taps @ taps))
        self.frequencies = (np.fft.rfftfreq if self.is_half else np.fft.fftfreq)(self.nfft) * fs

    def spectra(self, x: Array) -> Array:
        """By frequency and then by segment."""
        cut = sliding_window_view(x, self.width, -1)[..., :: self.hop, :]
        cut = cut if self.detrend == "none" else without_trend(cut, self.detrend)
        return np.fft.fft(cut * self.taps, self.nfft)[..., : len(self.frequencies)].mT

    def powers(self, x: Array, y: Array) -> Array:
        """One side stands for both, where a frequency has a negative."""
        is_paired = self.is_half & (2 * np.arange(len(self.frequencies)) % self.nfft != 0)
        return np.asarray(self.spectra(x).conj() * self.spectra(y) * (1 + is_paired[:, None]))

    def times(self, spectra: Array, start: float) -> Array:
        return (start + self.hop * np.arange(spectra.shape[-1])) / self.fs


def averaged(powers: Array, average: str) -> Any:
    if average == "mean":
        return powers.mean(-1)
    # The median of so many exponential variables, in units of their mean.
    bias = sum((-1) ** k / (k + 1) for k in range((powers.shape[-1] - 1) // 2 * 2 + 1))
    return (np.median(powers.real, -1) + 1j * np.median(powers.imag, -1)) / bias


def csd(x: Array, y: Array, *, axis: int = -1, average: str = "mean", **how: Any) -> list[Array]:
    """The shorter signal goes on with zeros."""
    need(x.ndim == y.ndim, "the ranks differ")
    length = max(x.shape[axis], y.shape[axis])
    x, y = (
        np.pad(np.moveaxis(z, axis, -1), [(0, 0)] * (z.ndim - 1) + [(0, length - z.shape[axis])])
        for z in (x, y)
    )
    cut = Segments(length, **how)
    return [cut.frequencies, np.moveaxis(averaged(cut.powers(x, y), average), -1, axis)]


def welch(x: Array, *, axis: int = -1, average: str = "mean", **how: Any) -> list[Array]:
    return [each.real for each in csd(x, x, axis=axis, average=average, **how)]


def periodogram(x: Array, *, axis: int = -1, **how: Any) -> list[Array]:
    length = min(x.shape[axis], int(how.get("nfft") or x.shape[axis]))
    how = {"window": "boxcar", **how, "nperseg": length}
    return welch(np.take(x, range(length), axis), axis=axis, **how)


def coherence(x: Array, y: Array, *, axis: int = -1, **how: Any) -> list[Array]:
    need(x.shape == y.shape, "the signals differ in shape")
    frequencies, cross = csd(x, y, axis=axis, **how)
    powers = [welch(z, axis=axis, **how)[1] for z in (x, y)]
    for power, z in zip(powers, (x, y), strict=True):
        need(power.min() * how.get("fs", 1) > np.mean(z**2) / 1e5, "a power is mostly rounding")
    return [frequencies, np.abs(cross) ** 2 / powers[0] / powers[1]]


def spectrogram(x: Array, *, axis: int = -1, mode: str = "psd", **how: Any) -> list[Array]:
    """An angle is judged as a point on the unit circle, since it may be off by whole turns."""
    axis, x = axis % x.ndim, np.moveaxis(x, axis, -1)
    overlap = min(how.get("nperseg", DEFAULT_SEGMENT), x.shape[-1]) // 8
    cut = Segments(x.shape[-1], **{"window": "tukey", "noverlap": overlap, **how})
    found = cut.powers(x, x).real if mode == "psd" else cut.spectra(x)
    if mode in ("angle", "phase"):
        need(np.abs(found).min() > np.abs(x).max() * cut.taps.max() / 1000, "it has no angle")
        found = np.sign(found)
    found = np.abs(found) if mode == "magnitude" else found
    return [cut.frequencies, cut.times(found, cut.width / 2), np.moveaxis(found, -2, axis)]


def stft(
    x: Array, *, axis: int = -1, boundary: str = "zeros", padded: bool = True, **how: Any
) -> list[Array]:
    axis, x = axis % x.ndim, np.moveaxis(x, axis, -1)
    cut = Segments(x.shape[-1], **{"detrend": "none", "scaling": "spectrum", **how})
    batch, edge = [(0, 0)] * (x.ndim - 1), 0 if boundary == "none" else cut.width // 2
    x = np.pad(x, [*batch, (edge, edge)], **BOUNDARIES[boundary])
    found = cut.spectra(np.pad(x, [*batch, (0, (cut.width - x.shape[-1]) % cut.hop * padded)]))
    start = cut.width / 2 if boundary == "none" else 0
    return [cut.frequencies, cut.times(found, start), np.moveaxis(found, -2, axis)]


def istft(
    spectra: Array,
    *,
    time_axis: int = -1,
    freq_axis: int = -2,
    boundary: bool = True,
    **how: Any,
) -> list[Array]:
    time_axis, freq_axis = np.lib.array_utils.normalize_axis_tuple(
        (time_axis, freq_axis), spectra.ndim
    )
    spectra = np.moveaxis(spectra, (time_axis, freq_axis), (-2, -1))
    is_half, (count, bins) = how.get("sides", "one") == "one", spectra.shape[-2:]
    how = {"nperseg": 2 * (bins - 1) if is_half else bins, "scaling": "spectrum", **how}
    cut = Segments(how["nperseg"], **how)
    need(len(cut.frequencies) == bins, "the spectra are of another length")
    pieces = (np.fft.irfft if is_half else np.fft.ifft)(spectra, cut.nfft)[..., : cut.width]
    length, edge = cut.width + cut.hop * (count - 1), cut.width // 2 * boundary
    x, weights = np.zeros((*spectra.shape[:-2], length), pieces.dtype), np.zeros(length)
    for i in range(count):
        x[..., i * cut.hop :][..., : cut.width] += pieces[..., i, :] * cut.taps
        weights[i * cut.hop :][: cut.width] += cut.taps**2
    x, weights = x[..., edge : length - edge], weights[edge : length - edge]
    need(weights.min() > cut.taps.max() ** 2 / 200, "the windows leave a gap")
    times = np.arange(len(weights)) / cut.fs
    return [times, np.moveaxis(x / weights, -1, time_axis - (freq_axis < time_axis))]


def segmented(d: Drawing, *, is_whole: bool = False, has_sides: bool = True) -> Drawn:
    """Now and then a signal is long enough for the default segment to matter."""
    width = d.integer(3, 9)
    options: dict[str, Any] = {}
    if not (is_whole or d.scope.is_small) and d.sometimes():
        x, width = samples(d, d.integer(260, 600)), DEFAULT_SEGMENT
    elif is_whole or d.integer(0, 7) == 7:
        x, options = signals(d, width)
    else:
        x, options = signals(d, width + d.integer(0, 16))
        options["nperseg"] = width
    if not is_whole:
        options |= d.some(noverlap=d.integer(0, min(width - 1, 200)))
    options |= d.some(nfft=width + d.integer(-2 * is_whole, 5))
    if d.dtype in COMPLEXES:
        options["sides"] = d.pick("two", "implied")
    elif has_sides:
        options["sides"] = d.pick("one", "one", "two")
    return [x], options


def two_segmented(d: Drawing, *, are_alike: bool = False) -> Drawn:
    (x,), options = segmented(d, has_sides=not are_alike)
    axis: Any = options.get("axis", -1)
    shape = x.shape
    if not are_alike and d.sometimes():
        shape = with_side(shape, axis, max(shape[axis] + d.pick(-2, 3), 1))
    elif not are_alike and d.sometimes():
        shape = with_side((1,) * len(shape), axis, shape[axis])
    return [x, samples(d, *shape)], options


def spectra_of_segments(d: Drawing) -> Drawn:
    d.dtype, sides = as_complex(d.dtype), d.pick("one", "one", "two")
    width = d.pick(3, 5, 7) if d.sometimes() else d.pick(4, 6, 8)
    options: dict[str, Any] = {"sides": sides, **d.some(noverlap=d.integer(1, width - 1))}
    if d.sometimes():
        options |= {"nperseg": width, "nfft": width + d.integer(0, 4)}
    elif d.flip() or (width % 2 and sides == "one"):
        options["nperseg"] = width
    nfft = options.get("nfft", width)
    shape = (*d.pick((), (), (2,)), nfft // 2 + 1 if sides == "one" else nfft, d.integer(2, 5))
    spectra = samples(d, *shape)
    if d.flip():
        options["freq_axis"], options["time_axis"] = axes = d.axes(shape, 2)
        spectra = d.holding(np.moveaxis(spectra.values, (-2, -1), axes))
    return [spectra], options | d.some(boundary=False)


def has_fitting_sides(case: Case) -> bool:
    """A complex signal has two, whether or not the call asks for them."""
    sides = case.options.get("sides", "one")
    return sides == "two" or (sides == "implied") == (case.dtype in COMPLEXES)


CHOICES: dict[str, Any] = {
    "fs": RATES,
    "window": WINDOWS,
    "detrend": ("constant", "linear", "none"),
    "sides": ("one", "two", "implied"),
    "scaling": ("density", "spectrum"),
}
_CUT = f"{passing('fs nfft')}, window={window_named()}"
_OVERLAP = f"{_CUT}, {passing('nperseg noverlap')}"
_TREND = "axis=axis, detrend=omitted if detrend is None else detrend != 'none' and detrend"
_SIDES = "False if sides == 'two' else omitted"
_SPECTRA = f"{_TREND}, return_onesided={_SIDES}"
_AVERAGED = f"{_OVERLAP}, {_SPECTRA}, {passing('scaling average')}"
_STFT = f"a, {_OVERLAP}, {_SPECTRA}, {or_none('boundary', 'zeros')}, padded=padded"
_ISTFT = f"a, {_OVERLAP}, input_onesided={_SIDES}, {passing('boundary time_axis freq_axis')}"
_SCALED = "scaling=omitted if scaling is None else 'psd' if scaling == 'density' else scaling"
_USUAL: dict[str, Any] = {
    "dtypes": FULL_PRECISION,
    "parts": (1, 1, 1, 0),
    "requires": has_fitting_sides,
}


def estimate(
    name: str, definition: Any, draw: Any, *spellings: Spelling, lacks: str = "", **details: Any
) -> Op:
    """Its definition hands the options of `Segments` on."""
    choices = {key: x for key, x in CHOICES.items() if key not in lacks.split()}
    lengths = [x for x in ("nperseg", "noverlap", "nfft") if x not in lacks.split()]
    return defined(
        name,
        definition,
        draw,
        *spellings,
        handed_on=[*choices, *lengths],
        choices=choices | details.pop("choices", {}),
        **_USUAL | details,
    )


def are_as_long(case: Case) -> bool:
    axis: Any = case.options.get("axis", -1)
    return len({x.shape[axis] for x in case.operands}) == 1


OPS = [
    estimate(
        "welch",
        welch,
        segmented,
        f"sp.signal.welch(a, {_AVERAGED})[part]",
        choices={"average": ("mean", "median")},
        is_traced=True,
    ),
    estimate(
        "csd",
        csd,
        two_segmented,
        f"scipy.signal.csd(a, b, {_AVERAGED})[part]",
        spelled(f"jax.scipy.signal.csd(a, b, {_AVERAGED})[part]", takes=are_as_long),
        choices={"average": ("mean", "median")},
        is_traced=True,
    ),
    estimate(
        "periodogram",
        periodogram,
        lambda d: segmented(d, is_whole=True),
        f"scipy.signal.periodogram(a, {_CUT}, {_SPECTRA}, scaling=scaling)[part]",
        lacks="nperseg noverlap",
    ),
    estimate(
        "coherence",
        coherence,
        lambda d: two_segmented(d, are_alike=True),
        f"scipy.signal.coherence(a, b, {_OVERLAP}, {_TREND})[part]",
        lacks="sides scaling",
        dtypes=FULL_FLOATS,
    ),
    estimate(
        "spectrogram",
        spectrogram,
        segmented,
        f"found = scipy.signal.spectrogram(a, {_OVERLAP}, {_SPECTRA}, {passing('scaling mode')}); "
        "ns.exp(1j * found[2]) if part == 2 and mode in ('angle', 'phase') else found[part]",
        choices={"mode": ("psd", "complex", "magnitude", "angle", "phase")},
        parts=(2, 2, 2, 2, 1, 0),
    ),
    estimate(
        "segment_spectra",
        stft,
        segmented,
        f"scipy.signal.stft({_STFT}, {_SCALED})[part]",
        f"jax.scipy.signal.stft({_STFT})[part]",
        choices={"boundary": tuple(BOUNDARIES), "padded": (False,)},
        parts=(2, 2, 2, 2, 1, 0),
        is_traced=True,
    ),
    estimate(
        "joined_segments",
        istft,
        spectra_of_segments,
        f"scipy.signal.istft({_ISTFT}, {_SCALED})[part]",
        f"jax.scipy.signal.istft({_ISTFT})[part]",
        lacks="detrend",
        requires=lambda case: case.dtype in COMPLEXES and case.options.get("sides") != "implied",
        is_traced=True,
    ),
]
