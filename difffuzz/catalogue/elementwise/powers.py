"""Powers, and the other functions of two numbers that C99 and the array API standard define."""

import math
from math import inf
from typing import Any

from flint import acb, arb

from difffuzz.catalogue.elementwise.declare import TWO, elementwise, named
from difffuzz.exact.functions import log, log_add_exp
from difffuzz.exact.number import NAN, Number, Unspecified, signed
from difffuzz.generate.domains import anywhere, exponent, moderate
from difffuzz.generate.elementwise import Argument
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_FLOATS, NUMBERS, ORDERED, REALS, kind
from difffuzz.ops.api import Api
from difffuzz.ops.op import Accuracy, Formula, ResultDtype


def power(base: Number, by: Number) -> Number | int:
    if not (isinstance(base.plain, int) and isinstance(by.plain, int)):
        return float_power(base, by)
    if by.plain < 0:
        raise Unspecified("an integer to a negative power")
    return pow(base.plain, by.plain, 2**64)  # every integer dtype wraps at a divisor of this


def float_power(base: Number, by: Number) -> Number:
    if base.is_complex or by.is_complex:
        if not (base.is_finite and by.is_finite) or base.is_zero:
            raise Unspecified("the array API standard lets a library do better than exp(y log x)")
        as_complex = Number(acb(base.value), plain=complex(base.plain))
        return Number((by.value * log(as_complex).value).exp())
    is_odd = by.plain % 2 == 1
    if base.is_zero and by.plain < 0:
        return Number.of(-inf if base.signbit and is_odd else inf)
    if base.is_zero or not (base.is_finite and by.is_finite):
        # The parity of a large integer would not survive as a float.
        stand_in = math.copysign(2 - is_odd, by.plain) if by.plain and by.plain % 1 == 0 else None
        return signed(math.pow(base.plain, by.plain if stand_in is None else stand_in))
    if base.plain < 0 and by.plain % 1:
        return NAN
    size = (by.value * abs(base.value).log()).exp()
    return Number(-size if base.plain < 0 and is_odd else size)


def ldexp(x: Number, by: Number) -> Number:
    if not by.is_finite:
        return x * (0 if by.value < 0 else by)
    whole = math.floor(by.plain)
    return x * Number(arb((1, whole)) * arb(2) ** (by.value - whole))


def by_whole_numbers(case: Case) -> bool:
    return kind(case.operands[1].dtype) == "integer"


def is_of_whole_arrays(case: Case) -> bool:
    return len(case.arrays) == 2 and by_whole_numbers(case)


def atan2(y: Number, x: Number) -> Number:
    if y.is_nan or x.is_nan:
        return NAN
    if y.is_zero or not (y.is_finite and x.is_finite):
        eighths = round(math.atan2(y.plain, x.plain) / math.pi * 4)
        return Number(arb.pi() * eighths / 4) if eighths else signed(-0.0 if y.signbit else 0.0)
    return Number(arb.atan2(y.value, x.value))


def hypot(a: Number, b: Number) -> Any:
    if a.is_finite and b.is_finite:
        return abs(acb(a.value, b.value))
    return math.hypot(a.plain, b.plain)


def log_of_sum(log_of_base: Any) -> Formula:
    def formula(a: Number, b: Number) -> Any:
        if a.is_nan or b.is_nan:
            return NAN
        if not (a.is_finite and b.is_finite):
            return max(a, b, key=lambda each: each.plain)
        scale = log_of_base()
        return log_add_exp(a.value * scale, b.value * scale) / scale

    return formula


OPS = [
    elementwise(
        "pow",
        power,
        *named("pow", lax=None),
        Api("jax.lax.pow", promotes=False),
        operands=(anywhere, moderate),
        dtypes=NUMBERS,
        result_dtype=ResultDtype.COMMON,
    ),
    elementwise(
        "float_power",
        float_power,
        *named("float_power", lax=None),
        operands=(anywhere, moderate),
        dtypes=NUMBERS,
        result_dtype=ResultDtype.UNRULED,
    ),
    elementwise(
        "ldexp",
        ldexp,
        *named("ldexp", lax=None),
        operands=(
            anywhere,
            Argument(exponent, lambda dtype: ("int32", dtype, "int64", "int8", *FULL_FLOATS)),
        ),
        accuracy=lambda case: Accuracy.EXACT if by_whole_numbers(case) else Accuracy.FUNCTION,
        dtypes=REALS,
        result_dtype=ResultDtype.UNRULED,
        requires=lambda case: kind(case.operands[0].dtype) == "float" or is_of_whole_arrays(case),
    ),
    elementwise("atan2", atan2, *named("atan2"), operands=TWO, dtypes=ORDERED),
    elementwise("hypot", hypot, *named("hypot", lax=None), operands=TWO, dtypes=REALS),
    elementwise(
        "logaddexp",
        log_of_sum(lambda: 1),
        *named("logaddexp", lax=None),
        operands=TWO,
        dtypes=REALS,
    ),
    elementwise(
        "logaddexp2",
        log_of_sum(arb.const_log2),
        *named("logaddexp2", lax=None),
        operands=TWO,
        dtypes=REALS,
    ),
]
