"""Fourier transforms, by their defining sums. They are judged normwise."""

from dataclasses import dataclass
from functools import lru_cache
from math import lcm, log2, prod
from typing import Any

import numpy as np
from flint import acb, arb, ctx, fmpq
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from difffuzz.exact.number import Ball
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import MAX_LONG, WITH_AXES, Drawing, drawing, with_side
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import (
    COMPLEXES,
    FULL_FLOATS,
    FULL_PRECISION,
    Array,
    Shape,
    as_complex,
    cast,
    component,
)
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, check_size, need, spread
from difffuzz.ops.op import Accuracy, Op, ResultDtype, Scale, family

NORMS = {"norm": ("backward", "ortho", "forward")}
AWKWARD_LENGTHS = (11, 13, 30, 49, 97, 121, 210, 509)  # primes, their squares and their products

fourier = family("fft", accuracy=Accuracy.NORMWISE, dtypes=FULL_PRECISION, finite_only=True)


@lru_cache(64)
def roots_of_unity(count: int, precision: int) -> list[Ball]:
    return [acb(*arb.sin_cos_pi_fmpq(fmpq(2 * i, count))[::-1]) for i in range(count)]


def fourier_sum(x: Array, at: Shape, lengths: Shape, sign: int, *, is_half: bool = False) -> Ball:
    """With `is_half`, `x` is half of a Hermitian array along its last axis, and the sum is real."""
    period = lcm(*lengths)
    roots, places = roots_of_unity(period, ctx.prec), np.indices(x.shape)
    steps = [sign * k * (period // n) for k, n in zip(at, lengths, strict=True)]
    phases = (np.tensordot(steps, places, 1) % period).ravel().tolist()
    terms = [number.value * roots[phase] for number, phase in zip(x.flat, phases, strict=True)]
    if not is_half:
        return sum(terms, acb(0))
    is_mirrored = (2 * places[-1] % lengths[-1] != 0).ravel().tolist()
    return sum((x.real * (1 + y) for x, y in zip(terms, is_mirrored, strict=True)), arb(0))


def length_of(x: Array) -> Ball:
    return sum((abs(number.value) ** 2 for number in x.flat), arb(0)).sqrt()


def fits_every_pass(case: Case) -> bool:
    """NumPy writes each axis's pass into `out`, and so documents that it does not go with `s`."""
    return case.target == "new" or "s" not in case.options


@dataclass(frozen=True)
class Transform:
    name: str
    is_inverse: bool
    real_side: str = ""  # "input" or "output", where the other side is only half given

    def gather(self, a: Array, axes: Shape, lengths: Shape | None) -> Gathered:
        axes = normalize_axis_tuple(axes, a.ndim)
        given = [a.shape[axis] for axis in axes]
        if lengths is None:
            lengths = (*given[:-1], 2 * given[-1] - 2 if self.real_side == "output" else given[-1])
        need(
            min(*lengths, *given) > 0 and len(lengths) == len(axes), "there is nothing to transform"
        )
        halved = (*lengths[:-1], lengths[-1] // 2 + 1)
        read, written = (halved if self.real_side == x else lengths for x in ("output", "input"))

        shape, whole = a.shape, tuple(lengths)
        for axis, side in zip(axes, written, strict=True):
            shape = with_side(shape, axis, side)
        check_size(prod(shape))
        cropped: Any = (..., *map(slice, read))
        block = np.moveaxis(a, axes, range(-len(axes), 0))[cropped]
        batch = [1 if axis in axes else side for axis, side in enumerate(shape)]
        core = block.shape[-len(axes) :]
        piece = np.broadcast_to(block.reshape(*batch, *core), shape + core)
        return Gathered(shape, [piece], lambda at: (tuple(at[axis] for axis in axes), whole))

    def factor(self, count: int, norm: str) -> Ball:
        if norm == "ortho":
            return 1 / arb(count).sqrt()
        return 1 / arb(count if self.is_inverse == (norm == "backward") else 1)

    def formula(self, at: Shape, lengths: Shape, x: Array, *, norm: str = "backward") -> Ball:
        sign, is_half = 1 if self.is_inverse else -1, self.real_side == "output"
        return fourier_sum(x, at, lengths, sign, is_half=is_half) * self.factor(prod(lengths), norm)

    def scale(self, at: Shape, lengths: Shape, x: Array, *, norm: str = "backward") -> Scale:
        """The norm of the whole result, for each level of the transform."""
        count, length = prod(lengths), length_of(x)
        size = length * arb(count).sqrt() * self.factor(count, norm) * (1 + log2(count) / 4)
        return Scale(size, length)

    def ops(self) -> list[Op]:
        def along_one(a: Array, *, axis: int = -1, n: int | None = None) -> Gathered:
            return self.gather(a, (axis,), None if n is None else (n,))

        def along_two(a: Array, *, axes: Shape = (-2, -1), s: Shape | None = None) -> Gathered:
            need(len(axes) == 2, "it takes two axes")
            return self.gather(a, axes, s)

        def along_any(a: Array, *, axes: Shape, s: Shape | None = None) -> Gathered:
            return self.gather(a, tuple(axes), s)

        return [
            self._op("", along_one, one_axis, "n=n, dim=axis", "n=n, axis=axis"),
            self._op("2", along_two, several_axes(2), "s=s, dim=axes", "s=s, axes=axes"),
            self._op("n", along_any, several_axes(0), "s=s, dim=axes", "s=s, axes=axes"),
        ]

    def _op(self, suffix: str, gather: Any, arguments: Arguments, ours: str, theirs: str) -> Op:
        name = self.name + suffix
        call = f"fft.{name}(a, {theirs}, norm=norm)"
        numpy = spelled(f"numpy.{call}", takes=fits_every_pass)
        return fourier(
            name,
            self.formula,
            f"torch.fft.{name}(a, {ours}, norm=norm)",
            *([] if suffix and "h" in name else [f"jax.numpy.{call}", numpy]),
            f"scipy.{call}",
            *([f'jax.lax.fft(a, "{name}", shapes[0][-1:])'] if name in ("fft", "ifft") else []),
            arguments=arguments,
            gather=gather,
            scale=self.scale,
            dtypes={"input": FULL_FLOATS, "output": COMPLEXES}.get(self.real_side, FULL_PRECISION),
            result_dtype=ResultDtype.COMPONENT
            if self.real_side == "output"
            else ResultDtype.COMPLEX,
            choices=NORMS,
        )


@drawing
def one_axis(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, MAX_LONG, least=1)
    axis = d.axis(shape)
    if d.sometimes() and prod(shape) < 16 and not d.scope.is_small:
        shape = with_side(shape, axis, d.pick(*AWKWARD_LENGTHS))
    length = d.some(n=d.integer(1, min(2 * shape[axis] + 1, MAX_LONG)))
    return [d.array(shape)], {**length, **({} if axis == -1 else {"axis": axis})}


def several_axes(count: int) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        shape = d.shape([2, 2, 3, 3, 4], least=1)
        axes = d.axes(shape, count)
        lengths = d.some(s=tuple(d.integer(1, min(2 * shape[axis], 12)) for axis in axes))
        return [d.array(shape)], {"axes": axes, **lengths}

    return drawing(draw)


@drawing
def signal_and_window(d: Drawing) -> Drawn:
    width = d.pick(4, 2, 6, 8, 5, 16)
    signal = d.array((*d.pick((), (), (2,)), width + d.integer(0, 3 * width)))
    return [signal, d.holding(d.rng().integers(1, 9, width) / 8)], {"hop": d.integer(1, width)}


def has_positive_window(case: Case) -> bool:
    """SciPy and JAX divide by its sum, and every library's inverse by sums of its squares."""
    window = case.operands[1]
    is_real = window.dtype in FULL_FLOATS
    return is_real and bool(((window.values > 2**-6) & (window.values < 2**6)).all())


def frames(a: Array, b: Array, *, hop: int) -> Gathered:
    need(a.ndim <= 2 and b.ndim == 1 and 0 < hop <= b.size > 1, "the frames do not cover it")
    cut = sliding_window_view(a, b.size, -1)[..., None, ::hop, :]
    shape = (*a.shape[:-1], b.size // 2 + 1, cut.shape[-2])
    pieces = [np.broadcast_to(x, (*shape, b.size)) for x in (cut, b)]
    return Gathered(shape, pieces, lambda at: (at[-2],))


def stft(frequency: int, frame: Array, window: Array) -> Ball:
    return fourier_sum(frame * window, (frequency,), frame.shape, -1)


def of_frame(frequency: int, frame: Array, window: Array) -> Scale:
    size = length_of(frame * window) * len(frame)
    return Scale(size, length_of(frame).min(length_of(window)))


@drawing
def spectra_and_window(d: Drawing) -> Drawn:
    width = d.pick(4, 2, 6, 8)
    d.dtype = as_complex(d.dtype)
    spectra = d.array((*d.pick((), (), (2,)), width // 2 + 1, d.integer(2, 5)))
    window = Dense(cast(d.rng().integers(4, 9, width) / 8, component(d.dtype)))
    return [spectra, window], {"hop": d.integer(1, width)}


def overlapping(a: Array, b: Array, *, hop: int) -> Gathered:
    need(1 < a.ndim <= 3 and b.shape == (2 * a.shape[-2] - 2,), "the window does not fit")
    need(0 < hop <= b.size and a.size, "the frames do not cover it")
    shape = (*a.shape[:-2], b.size + hop * (a.shape[-1] - 1))
    return Gathered(
        shape, [spread(shape, a, 2, 1), spread(shape, b, 1, len(shape))], lambda at: (at[-1], hop)
    )


def istft(time: int, hop: int, spectra: Array, window: Array) -> Ball:
    places = [
        (x, time - hop * i) for i, x in enumerate(spectra.T) if 0 <= time - hop * i < len(window)
    ]
    weights = [window[at].value for _, at in places]
    sums = [fourier_sum(x, (at,), window.shape, 1, is_half=True) for x, at in places]
    return np.dot(sums, weights) / np.dot(weights, weights) / len(window)


def of_spectra(time: int, hop: int, spectra: Array, window: Array) -> Scale:
    least = min(x.value.mid() for x in window)
    return Scale(length_of(spectra) * 4 / least, length_of(spectra).min(least))


_TRANSFORMS = (
    Transform("fft", is_inverse=False),
    Transform("ifft", is_inverse=True),
    Transform("rfft", is_inverse=False, real_side="input"),
    Transform("irfft", is_inverse=True, real_side="output"),
    Transform("hfft", is_inverse=False, real_side="output"),
    Transform("ihfft", is_inverse=True, real_side="input"),
)
_SEGMENTS = "window=b, nperseg=shapes[1][0], noverlap=shapes[1][0] - hop"

OPS = [
    *(op for transform in _TRANSFORMS for op in transform.ops()),
    fourier(
        "stft",
        stft,
        "torch.stft(a, shapes[1][0], hop, window=b, center=False, return_complex=True)",
        f"sp.signal.stft(a, {_SEGMENTS}, boundary=None, padded=False)[2] * b.sum()",
        arguments=signal_and_window,
        gather=frames,
        scale=of_frame,
        dtypes=FULL_FLOATS,
        result_dtype=ResultDtype.COMPLEX,
        requires=has_positive_window,
        is_structured=True,
    ),
    fourier(
        "istft",
        istft,
        "torch.istft(a, shapes[1][0], hop, window=b, center=False)",
        f"sp.signal.istft(a / b.sum(), {_SEGMENTS}, boundary=False)[1]",
        arguments=spectra_and_window,
        gather=overlapping,
        scale=of_spectra,
        result_dtype=ResultDtype.COMPONENT,
        requires=lambda case: case.dtype in COMPLEXES and has_positive_window(case),
        is_structured=True,
    ),
]
