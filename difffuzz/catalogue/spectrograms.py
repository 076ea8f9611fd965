"""The short-time Fourier transform and its inverse, by their defining sums."""

from typing import Any

import numpy as np
from flint import arb
from numpy.lib.stride_tricks import sliding_window_view

from difffuzz.catalogue.fourier import fourier, fourier_sum, length_of
from difffuzz.exact.number import Ball
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import COMPLEXES, FULL_FLOATS, Array, as_complex, cast, component
from difffuzz.model.options import Option
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import NOTHING, Gathered, check_size, need, spread
from difffuzz.ops.op import ResultDtype, Scale

# torch's names for NumPy's ways to pad.
PAD_MODES = {"reflect": "reflect", "constant": "constant", "replicate": "edge", "circular": "wrap"}
MAX_FRAME = 2**10


def has_positive_window(case: Case) -> bool:
    """SciPy and JAX divide by its sum, and every library's inverse by sums of its squares."""
    return all(
        x.dtype in FULL_FLOATS and ((x.values > 2**-6) & (x.values < 2**6)).all()
        for x in case.operands[1:]
    )


def draw_window(d: Drawing, width: int, least: int) -> Dense:
    return Dense(cast(d.rng().integers(least, 9, width) / 8, component(d.dtype)))


def in_a_frame(window: Array, length: int) -> Array:
    """A shorter window lies in the middle."""
    need(window.ndim == 1 and 1 < window.size <= length <= MAX_FRAME, "the window does not fit")
    before = (length - window.size) // 2
    return np.pad(window, (before, length - window.size - before), constant_values=NOTHING)


@drawing
def signal_and_window(d: Drawing) -> Drawn:
    width = d.pick(4, 2, 6, 8, 5, 16)
    signal = d.array((*d.pick((), (), (2,)), width + d.integer(0, 3 * width)))
    options: dict[str, Option] = {"hop": d.pick(d.integer(1, width), max(width // 4, 1))}
    if d.dtype in FULL_FLOATS and d.flip():  # as all the libraries have it
        return [signal, draw_window(d, width, 1)], options
    options |= d.some(normalized=True, onesided=False)
    options |= {"onesided": False} if d.dtype in COMPLEXES else {}
    if d.flip():
        options |= {"center": True, **d.some(pad_mode=d.pick(*PAD_MODES))}
    elif d.flip():
        options["align_to_window"] = True
    if d.sometimes():
        return [signal], {**options, "n_fft": width}
    if d.flip():
        return [signal, draw_window(d, d.integer(2, width), 1)], {**options, "n_fft": width}
    return [signal, draw_window(d, width, 1)], options


def frames(
    a: Array,
    b: Array | None = None,
    *,
    hop: int,
    n_fft: int | None = None,
    center: bool = False,
    pad_mode: str = "reflect",
    onesided: bool = True,
    align_to_window: bool = False,
) -> Gathered:
    """With `align_to_window` it is the window, and not the frame, that starts at each hop."""
    width = n_fft or (0 if b is None else b.size)
    need(0 < a.ndim <= 2 and 0 < hop <= width <= MAX_FRAME, "the frames do not cover it")
    need(not (center and align_to_window), "it cannot be aligned both ways")
    windows = [] if b is None else [in_a_frame(b, width)]
    batch = [(0, 0)] * (a.ndim - 1)
    if center:
        need(width // 2 < a.shape[-1], "it is too short to reflect")
        mode: Any = PAD_MODES[pad_mode]
        a = np.pad(a - NOTHING, [*batch, (width // 2,) * 2], mode) + NOTHING
    elif align_to_window and b is not None:
        need((width - b.size) % 2 == 0, "the window has no middle")
        a = np.pad(a, [*batch, ((width - b.size) // 2,) * 2], constant_values=NOTHING)
    cut = sliding_window_view(a, width, -1)[..., None, ::hop, :]
    shape = (*a.shape[:-1], width // 2 + 1 if onesided else width, cut.shape[-2])
    pieces = [np.broadcast_to(x, (*shape, width)) for x in (cut, *windows)]
    return Gathered(shape, pieces, lambda at: (at[-2],))


def is_sound_signal(case: Case) -> bool:
    is_whole = case.dtype in FULL_FLOATS or case.options.get("onesided") is False
    return is_whole and has_positive_window(case)


def stft(frequency: int, frame: Array, window: Any = 1, *, normalized: bool = False) -> Ball:
    total = fourier_sum(frame * window, (frequency,), frame.shape, -1)
    return total / arb(len(frame)).sqrt() if normalized else total


def of_frame(frequency: int, frame: Array, window: Array | None = None) -> Scale:
    if window is None:
        return Scale(length_of(frame) * len(frame), length_of(frame))
    size = length_of(frame * window) * len(frame)
    return Scale(size, length_of(frame).min(length_of(window)))


def spectra_and_window(*, onesided: bool) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        is_plain = onesided and d.integer(0, 2) == 0  # as all the libraries have it
        width, count = d.pick(4, 2, 6, 8, *(() if is_plain else (5, 7))), d.integer(2, 5)
        d.dtype = as_complex(d.dtype)
        spectra = d.array((*d.pick((), (), (2,)), width // 2 + 1 if onesided else width, count))
        if is_plain:
            return [spectra, draw_window(d, width, 4)], {"hop": d.integer(1, width)}
        options: dict[str, Option] = d.some(center=True, normalized=True)
        window = width
        if "center" in options and d.flip():
            window, options["n_fft"] = max(width - d.integer(1, 2), 2), width
        hop = d.pick(d.integer(1, window // 2), max(width // 4, 1))
        options |= {"hop": hop, **d.some(length=d.integer(1, hop * (count - 1) + 1))}
        return [spectra, draw_window(d, window, 4)], options

    return drawing(draw)


def overlapping(*, onesided: bool) -> Any:
    def gather(
        a: Array,
        b: Array,
        *,
        hop: int,
        n_fft: int | None = None,
        center: bool = False,
        length: int | None = None,
    ) -> Gathered:
        window = in_a_frame(b, width := n_fft or b.size)
        bins = width // 2 + 1 if onesided else width
        need(1 < a.ndim <= 3 and a.shape[-2] == bins, "the window does not fit")
        need(0 < hop <= b.size and a.size, "the frames do not cover it")
        check_size(whole := width + hop * (a.shape[-1] - 1))
        start = width // 2 * center
        shape = (*a.shape[:-2], whole - 2 * start if length is None else length)
        covered = {i * hop + at for i in range(a.shape[-1]) for at in np.flatnonzero(window >= 0)}
        need(0 < shape[-1] <= whole, "there is no such length")
        need(covered.issuperset(range(start, start + shape[-1])), "the windows leave a gap")
        pieces = [spread(shape, a, 2, 1), spread(shape, window, 1, len(shape))]
        return Gathered(shape, pieces, lambda at: (start + at[-1], hop))

    return gather


def istft(time: int, hop: int, spectra: Array, window: Array, *, normalized: bool = False) -> Ball:
    return overlap_and_add(time, hop, spectra, window, normalized, is_half=True)


def complex_istft(
    time: int, hop: int, spectra: Array, window: Array, *, normalized: bool = False
) -> Ball:
    return overlap_and_add(time, hop, spectra, window, normalized, is_half=False)


def overlap_and_add(
    time: int, hop: int, spectra: Array, window: Array, normalized: bool, *, is_half: bool
) -> Ball:
    width = len(window)
    places = [(x, time - hop * i) for i, x in enumerate(spectra.T) if 0 <= time - hop * i < width]
    weights = [window[at].value for _, at in places]
    sums = [fourier_sum(x, (at,), window.shape, 1, is_half=is_half) for x, at in places]
    divisor = arb(width).sqrt() if normalized else width
    return np.dot(sums, weights) / np.dot(weights, weights) / divisor


def of_spectra(
    time: int, hop: int, spectra: Array, window: Array, *, normalized: bool = False
) -> Scale:
    least = min(x.value.mid() for x in window if x.stored)
    gain = 4 * arb(len(window) if normalized else 1).sqrt()
    return Scale(length_of(spectra) * gain / least, length_of(spectra).min(least))


def has_even_window(case: Case) -> bool:
    return case.operands[1].size % 2 == 0


_SEGMENTS = "window=b, nperseg=shapes[1][0], noverlap=shapes[1][0] - hop"
# torch's default hop is a quarter of a frame, so that one goes unsaid. It centres by default.
_WIDTH = "(n_fft or shapes[1][0])"
_FRAMES = (
    f"{_WIDTH}, None if hop == {_WIDTH} // 4 else hop, "
    "win_length=shapes[1][0] if n_fft and shapes[1:] else None, window=b, "
    "center=center or False, normalized=normalized"
)
_INVERSE: dict[str, Any] = {
    "scale": of_spectra,
    "requires": lambda case: case.dtype in COMPLEXES and has_positive_window(case),
    "is_structured": True,
}

OPS = [
    fourier(
        "stft",
        stft,
        f"torch.stft(a, {_FRAMES}, pad_mode=pad_mode, onesided=onesided, return_complex=True, "
        "align_to_window=align_to_window)",
        f"sp.signal.stft(a, {_SEGMENTS}, boundary=None, padded=False)[2] * b.sum()",
        arguments=signal_and_window,
        gather=frames,
        scale=of_frame,
        result_dtype=ResultDtype.COMPLEX,
        requires=is_sound_signal,
        choices={"pad_mode": tuple(PAD_MODES)},
        is_structured=True,
    ),
    fourier(
        "istft",
        istft,
        f"torch.istft(a, {_FRAMES}, length=length)",
        spelled(
            f"sp.signal.istft(a / b.sum(), {_SEGMENTS}, boundary=False)[1]", takes=has_even_window
        ),
        arguments=spectra_and_window(onesided=True),
        gather=overlapping(onesided=True),
        result_dtype=ResultDtype.COMPONENT,
        **_INVERSE,
    ),
    fourier(
        "complex_istft",
        complex_istft,
        f"torch.istft(a, {_FRAMES}, onesided=False, length=length, return_complex=True)",
        arguments=spectra_and_window(onesided=False),
        gather=overlapping(onesided=False),
        result_dtype=ResultDtype.COMPLEX,
        **_INVERSE,
    ),
]
