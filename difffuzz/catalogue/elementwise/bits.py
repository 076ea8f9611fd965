"""Ops on the bits of a number, which depend on how many its dtype has."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from difffuzz.catalogue.elementwise.declare import TWO, exact, of_one_dtype
from difffuzz.exact.number import Number, Unspecified, signed
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.domains import anywhere, bit_count
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import FLOATS, INTEGERS, REALS, Array, cast, float_format, numpy_dtype
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, need, spread
from difffuzz.ops.op import Accuracy, Formula, Op, ResultDtype


def width(dtype: str) -> int:
    return 8 * numpy_dtype(dtype).itemsize


def as_unsigned(x: Number) -> int:
    return int(x.plain % 2 ** width(x.dtype))


def as_signed(x: Number) -> int:
    bits, end = as_unsigned(x), 1 << width(x.dtype)
    return bits - end if 2 * bits >= end else bits


def right_shift(read: Formula) -> Formula:
    def formula(x: Number, by: Number) -> Any:
        if not 0 <= by.plain < width(x.dtype):
            raise Unspecified("a shift by a negative count, or by the width or more")
        return read(x) >> by.plain

    return formula


def of_bits(name: str, formula: Formula, **details: Any) -> Op:
    details = {"dtypes": INTEGERS, "requires": of_one_dtype, **details}
    return exact(name, formula, f"jax.lax.{name}", **details)


def reduce_precision(x: Number, *, exponent_bits: int, mantissa_bits: int) -> Any:
    """It rounds to even, and the narrower format has no subnormal numbers."""
    if not x.is_finite or x.is_zero:
        return signed(x.plain)
    if abs(x.plain) < float_format(x.dtype).tiny:
        raise Unspecified("a subnormal number has no fixed count of digits")
    gap = Fraction(2) ** (math.frexp(x.plain)[1] - 1 - mantissa_bits)
    rounded, bias = round(Fraction(x.plain) / gap) * gap, 2 ** (exponent_bits - 1) - 1
    if abs(rounded) >= 2 ** (bias + 1):
        return math.copysign(math.inf, x.plain)
    return rounded if abs(rounded) >= Fraction(2) ** (1 - bias) else 0


@drawing
def with_other_dtype(d: Drawing) -> Drawn:
    dtype, shape = d.pick(*REALS), d.shape(most=65)
    joined = width(dtype) // width(d.dtype)
    return [d.array((*shape, joined) if joined > 1 else shape)], {"source": d.dtype, "dtype": dtype}


def same_bytes(a: Array, *, source: str, dtype: str) -> Gathered:
    """A narrower dtype adds a last axis, and a wider one uses it up."""
    joined, parts = width(dtype) // width(source), width(source) // width(dtype)
    if parts > 1:
        shape = (*a.shape, parts)
        return Gathered(shape, [spread(shape, a[..., None], 1, 1)], lambda at: at[-1:])
    rows = a if joined > 1 else a[..., None]
    need(rows.shape[-1] == joined, "the last axis does not fill the wider dtype")
    return Gathered(rows.shape[:-1], [rows], lambda at: (0,))


def bitcast(part: int, numbers: Array, *, source: str, dtype: str) -> Any:
    if any(x.is_nan for x in numbers):
        raise Unspecified("a NaN has many patterns of bits")
    data = b"".join(cast(x.plain, source).tobytes() for x in numbers)
    number = np.frombuffer(data, numpy_dtype(dtype)).item(part)
    return signed(number) if isinstance(number, float) else number


OPS = [
    exact(
        "bitwise_count",
        lambda x: abs(int(x.plain)).bit_count(),
        "jax.numpy.bitwise_count",
        "numpy.bitwise_count",
        dtypes=(*INTEGERS, "bool"),
        result_dtype=ResultDtype.WHOLE,
    ),
    of_bits("population_count", lambda x: as_unsigned(x).bit_count()),
    of_bits("clz", lambda x: width(x.dtype) - as_unsigned(x).bit_length()),
    of_bits("mulhi", lambda a, b: a.plain * b.plain >> width(a.dtype), operands=TWO),
    of_bits("shift_right_logical", right_shift(as_unsigned), operands=(anywhere, bit_count)),
    of_bits("shift_right_arithmetic", right_shift(as_signed), operands=(anywhere, bit_count)),
    exact(
        "reduce_precision",
        reduce_precision,
        "jax.lax.reduce_precision(a, exponent_bits, mantissa_bits)",
        orders={"exponent_bits": (5, 8, 4, 3, 2, 11), "mantissa_bits": (3, 2, 1, 7, 10, 23, 52)},
        dtypes=FLOATS,
        requires=lambda case: case.options["exponent_bits"] in range(16),
        differentiable=False,
    ),
    Op(
        "bitcast",
        "indexing",
        with_other_dtype,
        same_bytes,
        bitcast,
        Accuracy.EXACT,
        [spelled("jax.lax.bitcast_convert_type(a, dtype)", implies="source")],
        REALS,
        requires=lambda case: case.options["source"] == case.dtype,
        differentiable=False,
        choices={"source": REALS, "dtype": REALS},
    ),
]
