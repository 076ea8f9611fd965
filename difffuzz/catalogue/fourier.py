"""Fourier transforms, by their defining sums. They are judged normwise."""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import lcm, log2, prod
from typing import Any

import numpy as np
from flint import acb, arb, ctx, fmpq
from numpy.lib.array_utils import normalize_axis_tuple

from difffuzz.catalogue.hints import HINTS, hinted
from difffuzz.exact.number import Ball
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import MAX_LONG, WITH_AXES, Drawing, drawing, with_side
from difffuzz.model.case import Case
from difffuzz.model.dtypes import (
    COMPLEXES,
    FULL_FLOATS,
    FULL_PRECISION,
    Array,
    Shape,
)
from difffuzz.ops.api import spelled, when
from difffuzz.ops.gathers import Gathered, check_size, need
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

        def along_the_last(a: Array, *, s: Shape | None = None) -> Gathered:
            """All of the axes, or as many as there are lengths. A length of -1 is the input's."""
            axes = tuple(range(-(len(s) if s else a.ndim), 0))
            need(axes and s != (), "there is nothing to transform")
            need(not (s and s[-1] == -1 and self.real_side == "output"), "the libraries disagree")
            whole = s and tuple(a.shape[i] if n == -1 else n for i, n in zip(axes, s, strict=True))
            return self.gather(a, axes, whole)

        by_default = self._op("n", along_the_last, last_axes, "s=s", "s=s")
        return [
            self._op("", along_one, one_axis, "n=n, dim=axis", "n=n, axis=axis"),
            self._op("2", along_two, several_axes(2), "s=s, dim=axes", "s=s, axes=axes"),
            self._op("n", along_any, several_axes(0), "s=s, dim=axes", "s=s, axes=axes"),
            replace(by_default, name=f"{self.name}n_default_axes"),
        ]

    def _in_lax(self, suffix: str) -> list[str]:
        if "h" in self.name or suffix == "n":
            return []
        last = "2 * shapes[0][-1] - 2" if self.real_side == "output" else "shapes[0][-1]"
        lengths = f"(shapes[0][-2], {last})" if suffix else f"({last},)"
        return [f'jax.lax.fft(a, "{self.name}", {lengths})']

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
            *self._in_lax(suffix),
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
        is_by_default = count == 2 and d.integer(0, 2) == 2
        return [d.array(shape)], lengths if is_by_default else {"axes": axes, **lengths}

    return drawing(draw)


@drawing
def last_axes(d: Drawing) -> Drawn:
    shape = d.shape([2, 2, 3, 3, 1], least=1)
    lengths = (-1 if d.sometimes() else d.integer(1, 7) for _ in range(d.integer(1, len(shape))))
    return [d.array(shape)], d.some(s=tuple(lengths))


_TRANSFORMS = (
    Transform("fft", is_inverse=False),
    Transform("ifft", is_inverse=True),
    Transform("rfft", is_inverse=False, real_side="input"),
    Transform("irfft", is_inverse=True, real_side="output"),
    Transform("hfft", is_inverse=False, real_side="output"),
    Transform("ihfft", is_inverse=True, real_side="input"),
)

_BY_NAME = {x.name + suffix: x for x in _TRANSFORMS for suffix in ("", "2", "n")}


def with_hints() -> Op:
    """Each of SciPy's transforms along its default axes, on several threads or in place."""

    def gather(a: Array, *, function: str) -> Gathered:
        count = {"2": 2, "n": a.ndim}.get(function[-1], 1)
        need(count, "there is nothing to transform")
        return _BY_NAME[function].gather(a, tuple(range(-count, 0)), None)

    def formula(at: Shape, lengths: Shape, x: Array, *, function: str) -> Ball:
        return _BY_NAME[function].formula(at, lengths, x)

    def scale(at: Shape, lengths: Shape, x: Array, *, function: str) -> Scale:
        return _BY_NAME[function].scale(at, lengths, x)

    def draw(d: Drawing) -> Drawn:
        is_real = d.dtype in FULL_FLOATS
        names = [x for x, y in _BY_NAME.items() if is_real or y.real_side != "input"]
        names += [x for x in names if _BY_NAME[x].real_side == "input"] * 2
        return [d.array(d.integers(d.pick(2, 3), 2, 4))], {"function": d.pick(*names)}

    def fits(case: Case) -> bool:
        takes_reals = _BY_NAME[str(case.options["function"])].real_side == "input"
        return case.dtype in FULL_FLOATS or not takes_reals

    return fourier(
        "fft_with_hints",
        formula,
        *(
            hinted(
                f"scipy.fft.{x}(a, workers=workers)",
                "x",
                checks=False,
                implies="function",
                takes=when(function=x),
            )
            for x in _BY_NAME
        ),
        arguments=drawing(draw),
        gather=gather,
        scale=scale,
        requires=fits,
        result_dtype=ResultDtype.UNRULED,
        choices={"function": tuple(_BY_NAME), "workers": (2,), "overwrite": HINTS["overwrite"]},
    )


OPS = [*(op for transform in _TRANSFORMS for op in transform.ops()), with_hints()]
