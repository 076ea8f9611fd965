"""The discrete cosine and sine transforms, by their defining sums. They are judged normwise."""

from dataclasses import dataclass
from functools import lru_cache, partial
from math import log2, prod
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq
from numpy.lib.array_utils import normalize_axis_tuple

from difffuzz.catalogue.fourier import NORMS, Transform, fourier, length_of, one_axis
from difffuzz.catalogue.hints import HINTS, hinted
from difffuzz.exact.number import Ball
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import Api, spelled, when
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Op, Scale

CROPPING = Transform("", is_inverse=False)  # they crop and pad as a complex transform does
INVERSE_TYPES = {1: 1, 2: 3, 3: 2, 4: 4}


@lru_cache(256)
def weights(is_sine: bool, type: int, count: int, k: int, is_orthogonal: bool, prec: int) -> Array:
    """What each input counts for in output `k`, with no normalisation."""
    period = logical_size(is_sine, type, count)

    def place(index: int, is_staggered: bool) -> fmpq:
        return fmpq(2 * index + 1, 2) if is_staggered else fmpq(index + is_sine)

    def is_on_a_mirror(x: fmpq) -> bool:
        """Such a sample comes once in a period, and any other twice."""
        return bool(x == 0 or 2 * x == period)

    output, root = place(k, type in (3, 4)), arb(2).sqrt()
    factor = 1 / root if is_orthogonal and is_on_a_mirror(output) else arb(1)
    row = np.empty(count, object)
    for n in range(count):
        given = place(n, type in (2, 4))
        share = 2 if not is_on_a_mirror(given) else root if is_orthogonal else 1
        row[n] = arb.sin_cos_pi_fmpq(2 * given * output / period)[not is_sine] * share * factor
    return row


def logical_size(is_sine: bool, type: int, count: int) -> int:
    return 2 * count if type > 1 else 2 * (count + 1 if is_sine else count - 1)


@dataclass(frozen=True)
class RealTransform:
    name: str
    is_sine: bool

    def factor(self, lengths: Shape, type: int, norm: str, inverse: bool) -> Ball:
        size = arb(prod(logical_size(self.is_sine, type, n) for n in lengths))
        return 1 / (
            size.sqrt() if norm == "ortho" else size if inverse == (norm == "backward") else arb(1)
        )

    def formula(
        self,
        at: Shape,
        lengths: Shape,
        x: Array,
        *,
        inverse: bool,
        type: int = 2,
        norm: str = "backward",
        orthogonalize: bool | None = None,
    ) -> Ball:
        is_orthogonal = norm == "ortho" if orthogonalize is None else orthogonalize
        applied = INVERSE_TYPES[type] if inverse else type
        total = np.reshape([number.value for number in x.flat], x.shape)
        for k, count in zip(reversed(at), reversed(lengths), strict=True):
            row = weights(self.is_sine, applied, count, k, is_orthogonal, ctx.prec)
            total = total @ row[: total.shape[-1]]
        return total * self.factor(lengths, type, norm, inverse)

    def scale(
        self,
        at: Shape,
        lengths: Shape,
        x: Array,
        *,
        inverse: bool,
        type: int = 2,
        norm: str = "backward",
    ) -> Scale:
        """The norm of the whole result, for each level of the transform."""
        size, length = prod(logical_size(self.is_sine, type, n) for n in lengths), length_of(x)
        growth = arb(size).sqrt() * self.factor(lengths, type, norm, inverse)
        return Scale(length * growth * (1 + log2(size) / 4), length)

    def spellings(self, suffix: str, keywords: str) -> list[list[Api]]:
        found = []
        for prefix in ("", "i"):
            call = f"fft.{prefix}{self.name}{suffix}(a, type=type, {keywords}, norm=norm"
            found.append(
                hinted(
                    f"scipy.{call}, workers=workers, orthogonalize=orthogonalize)",
                    "x",
                    checks=False,
                    implies="inverse",
                    takes=when(inverse=bool(prefix)),
                )
            )
            if not self.is_sine:
                found.append(
                    spelled(
                        f"jax.scipy.{call})",
                        implies="inverse workers overwrite",
                        takes=partial(is_in_jax, inverse=bool(prefix)),
                    )
                )
        return found

    def op(self, suffix: str, keywords: str, **details: Any) -> Op:
        return fourier(
            self.name + suffix,
            self.formula,
            *self.spellings(suffix, keywords),
            scale=self.scale,
            choices={
                "inverse": (False, True),
                "type": (2, 1, 3, 4),
                **NORMS,
                "orthogonalize": (True, False),
                "workers": (2,),
                "overwrite": HINTS["overwrite"],
            },
            **details,
        )


def is_in_jax(case: Case, *, inverse: bool) -> bool:
    has_lengths = -1 not in np.ravel(case.options.get("s", ()))
    has_norm = case.options.get("norm") != "forward"
    return when(type=2, inverse=inverse)(case) and has_norm and has_lengths


def gathered(a: Array, axes: Shape, lengths: Shape, type: int) -> Gathered:
    need(axes and (type > 1 or min(lengths) > 1), "there is too little to transform")
    return CROPPING.gather(a, axes, lengths)


def along_one(a: Array, *, axis: int = -1, n: int | None = None, type: int = 2) -> Gathered:
    return gathered(a, (axis,), (a.shape[axis] if n is None else n,), type)


def along_any(
    a: Array, *, axes: Shape | int | None = None, s: Shape | int | None = None, type: int = 2
) -> Gathered:
    """By default, all axes or as many as there are lengths. A length of -1 is the input's."""
    given = None if s is None else np.ravel(s).tolist()
    last = range(-(a.ndim if given is None else len(given)), 0)
    chosen = normalize_axis_tuple(last if axes is None else axes, a.ndim)
    pairs = zip(chosen, [-1] * len(chosen) if given is None else given, strict=True)
    return gathered(a, chosen, tuple(a.shape[i] if n == -1 else n for i, n in pairs), type)


@drawing
def some_axes(d: Drawing) -> Drawn:
    shape = d.shape([2, 2, 3, 3, 1, 4], least=d.pick(2, 1))
    axes = d.axes(shape)
    lengths = tuple(-1 if d.sometimes() and d.flip() else d.integer(1, 7) for _ in axes)
    if len(axes) == 1 and d.sometimes():
        return [d.array(shape)], d.some(axes=axes[0], s=lengths[0])
    return [d.array(shape)], d.some(axes=axes, s=lengths)


OPS = [
    op
    for transform in (RealTransform("dct", is_sine=False), RealTransform("dst", is_sine=True))
    for op in (
        transform.op("", "n=n, axis=axis", arguments=one_axis, gather=along_one),
        transform.op("n", "s=s, axes=axes", arguments=some_axes, gather=along_any),
    )
]
