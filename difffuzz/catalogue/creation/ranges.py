"""Evenly spaced numbers, and their powers."""

from fractions import Fraction
from math import ceil, floor
from typing import Any

import numpy as np
from flint import arb

from difffuzz.catalogue.creation.declare import IN_FLOAT64, LENGTHS, creation, indexed, made
from difffuzz.exact.number import Ball, Number, Unspecified
from difffuzz.exact.terms import exp, log
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import FLOATS, FULL_FLOATS, Array, kind
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Op


def stepping(*, start: float, stop: float, step: float, dtype: str) -> Gathered:
    """All three are short binary fractions, so that the length is beyond doubt."""
    need((stop - start) * step > 0, "the range is empty")
    need(kind(dtype) == "float" or not (start % 1 or stop % 1 or step % 1), "a fraction")
    return indexed(ceil((stop - start) / step))


def stepping_to(*, start: float, stop: float, step: float, dtype: str) -> Gathered:
    stepping(start=start, stop=stop, step=step, dtype=dtype)
    return indexed(floor((stop - start) / step) + 1)


def stepped(name: str, gather: Any, *paths: str) -> Op:
    return made(
        name,
        lambda i, *, start, step: start + i * Fraction(step),
        *(f"{path}(start, stop, step, dtype=dtype)" for path in paths),
        gather=gather,
        size=lambda i, *, start, stop: max(abs(start), abs(stop)) / 4,
        dtypes=(*FLOATS, "int64", "int32", "int16"),
        choices={
            "start": (0, 1, -7, 100, 0.5),
            "stop": (5, 17, 0, -20, 1000, 8.25),
            "step": (1, 2, 3, -1, -7, 0.25, 1.5),
        },
        open_choices=("start", "stop"),
    )


def evenly(i: int, *, start: float, stop: float, n: int) -> Ball:
    return start + (arb(stop) - start) * i / max(n - 1, 1)


def logspace(i: int, *, start: float, stop: float, n: int, base: float = 10.0) -> Ball:
    return arb(base) ** evenly(i, start=start, stop=stop, n=n)


def of_logspace(i: int, *, start: float, stop: float, n: int, base: float = 10.0) -> Ball:
    reach = max(abs(start), abs(stop)) * abs(arb(base).log())
    return logspace(i, start=start, stop=stop, n=n, base=base) * (1 + reach)


def frequencies(name: str, *, is_half: bool) -> Op:
    def frequency(i: int, *, n: int, spacing: float = 1.0) -> Ball:
        return arb(i if is_half or 2 * i < n else i - n) / n / spacing

    return made(
        name,
        frequency,
        *(f"{x}.fft.{name}(n, d=spacing, dtype=dtype)" for x in ("torch", "jax.numpy")),
        *(spelled(f"{x}.fft.{name}(n, d=spacing)", **IN_FLOAT64) for x in ("numpy", "scipy")),
        gather=lambda *, n, dtype: indexed(n // 2 + 1 if is_half else n),
        size=frequency,
        dtypes=FULL_FLOATS,
        choices={"n": tuple(n for n in LENGTHS if n), "spacing": (0.5, 0.1, 3.0)},
    )


def spacing(*, start: float, stop: float, n: int, endpoint: bool = True) -> Ball:
    return (arb(stop) - start) / (n - endpoint)


def ends(draw_numbers: Any) -> Arguments:
    """Two arrays that broadcast, and the new axis that runs from one to the other."""

    def draw(d: Drawing) -> Drawn:
        shape = d.shape((0, 1, 2), 17)
        arrays = draw_numbers(d, [shape, d.broadcastable(shape)][:: d.pick(1, -1)])
        return arrays, {"dtype": d.dtype, **d.some(new_axis=d.axis((*shape, 1)))}

    return drawing(draw)


def exponents(d: Drawing, shapes: Any) -> Any:
    return [d.holding(d.rng().uniform(-6, 6, shape)) for shape in shapes]


def of_one_sign(d: Drawing, shapes: Any) -> Any:
    sign = d.pick(1, 1, -1)
    return [d.holding(sign * 10**x.values) for x in exponents(d, shapes)]


def with_fraction(
    a: Array, b: Array, *, n: int, dtype: str, endpoint: bool = True, new_axis: int = 0
) -> Gathered:
    """Both ends, and how far an element is along the way."""
    lines = [np.moveaxis(np.repeat(x[None], n, 0), 0, new_axis) for x in np.broadcast_arrays(a, b)]
    return Gathered(
        lines[0].shape, lines, lambda at: (Fraction(at[new_axis], max(n - endpoint, 1)),)
    )


def linear(fraction: Fraction, start: Number, stop: Number) -> Any:
    return start + (stop - start) * fraction


def logarithmic(fraction: Fraction, start: Number, stop: Number, *, base: float = 10.0) -> Any:
    return exp(linear(fraction, start, stop) * log(base))


def geometric(fraction: Fraction, start: Number, stop: Number) -> Any:
    if not start.plain * stop.plain > 0:
        raise Unspecified("no real progression joins them")
    size = exp(linear(fraction, log(abs(start)), log(abs(stop))))
    return size if start.plain > 0 else -size


def between(name: str, formula: Any, numbers: Any, **choices: Any) -> Op:
    keywords = "".join(f"{x}={x}, " for x in ("endpoint", *choices))
    return creation(
        f"{name}_between",
        formula,
        f"xp.{name}(a, b, n, {keywords} axis=new_axis, dtype=dtype)",
        arguments=ends(numbers),
        gather=with_fraction,
        dtypes=FULL_FLOATS,
        choices={"n": LENGTHS[:8], "endpoint": (False,), "dtype": FULL_FLOATS, **choices},
        requires=lambda case: all(x.dtype == case.options["dtype"] for x in case.arrays),
        finite_only=True,
        is_structured=formula is not linear,
    )


ENDS = {"start": (0.0, 1.0, -3.0, 0.1, 7.5), "stop": (1.0, 5.0, 0.0, -2.5, 0.3), "n": LENGTHS}

OPS = [
    stepped("arange", stepping, "torch.arange", "xp.arange"),
    stepped("range_inclusive", stepping_to, "torch.range"),
    made(
        "linspace",
        evenly,
        *(f"{module}.linspace(start, stop, n, dtype=dtype)" for module in ("torch", "xp")),
        size=lambda i, *, start, stop: max(abs(start), abs(stop)),
        dtypes=FLOATS,
        choices=ENDS,
    ),
    made(
        "logspace",
        logspace,
        *(f"{x}.logspace(start, stop, n, base=base, dtype=dtype)" for x in ("torch", "xp")),
        size=of_logspace,
        dtypes=FULL_FLOATS,
        choices={**ENDS, "base": (2.0, 0.5, 3.7)},
    ),
    made(
        "linspace_step",
        spacing,
        "xp.linspace(start, stop, n, endpoint=endpoint, retstep=True, dtype=dtype)[1]",
        gather=lambda *, dtype: indexed(),
        size=lambda *, start, stop, n: max(abs(start), abs(stop)) / n,
        dtypes=("float64",),
        choices={**ENDS, "n": tuple(n for n in LENGTHS if n > 1), "endpoint": (False,)},
    ),
    between("linspace", linear, lambda d, shapes: [d.array(shape) for shape in shapes]),
    between("logspace", logarithmic, exponents, base=(2.0, 0.5, 3.7)),
    between("geomspace", geometric, of_one_sign),
    frequencies("fftfreq", is_half=False),
    frequencies("rfftfreq", is_half=True),
]
