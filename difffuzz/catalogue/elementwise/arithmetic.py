"""Arithmetic. Special values follow IEEE 754 and the array API standard."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from difffuzz.catalogue.elementwise.declare import (
    TWO,
    exact,
    exact_if_real,
    has_only_integers,
    is_complex,
    named,
)
from difffuzz.exact.number import COMPLEX_INFINITY, NAN, Number, Unspecified, signed
from difffuzz.model.case import Case, Scalar
from difffuzz.model.dtypes import INTEGERS, NUMBERS, REALS, integer_range, is_inexact
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.op import Accuracy, Formula, ResultDtype

ALPHA = {"alpha": (2, -1, 3, 0.5, -0.25)}


def ieee(operation: Callable[[Any, Any], Any], a: Number, b: Number) -> Any:
    """The exact result, with the sign that a zero has to have."""
    if not isinstance(a, Number):  # the judge is after the magnitudes
        return operation(a, b)
    result = operation(a, b)
    if result.is_zero and not result.is_complex and None not in (a.plain, b.plain):
        return signed(0.0 * operation(float(a.plain), float(b.plain)))
    return result


def additive(operation: Callable[[Any, Any], Any]) -> Formula:
    def formula(a: Number, b: Number, *, alpha: float = 1) -> Any:
        if alpha != 1:
            return operation(a, b * alpha)
        are_complex = isinstance(a, Number) and a.is_complex and b.is_complex
        if are_complex and not (a.is_finite and b.is_finite):
            return operation(a.plain, b.plain)  # part by part
        return ieee(operation, a, b)

    return formula


def scaled(case: Case) -> Accuracy:
    return Accuracy.PRODUCTS if "alpha" in case.options else Accuracy.EXACT


def has_sound_alpha(case: Case) -> bool:
    has_bools = any(operand.dtype == "bool" for operand in case.operands)
    alpha = case.options.get("alpha")
    is_of_a_kind = isinstance(alpha, int) or is_inexact(case.dtype)
    return alpha is None or (alpha != 0 and is_of_a_kind and not has_bools)


def multiplied(case: Case) -> Accuracy:
    return Accuracy.PRODUCTS if is_complex(case) else Accuracy.EXACT


def divide(a: Number, b: Number) -> Any:
    if (a.is_complex or b.is_complex) and b.is_zero and a.is_finite and not a.is_zero:
        return COMPLEX_INFINITY  # C99 G.5.1
    return ieee(operator.truediv, a, b)


def negative(x: Number) -> Number:
    return signed(-float(x.plain)) if x.is_zero and not x.is_complex else -x


def check_integer_division(a: Number, b: Number) -> None:
    if isinstance(a.plain, int) and isinstance(b.plain, int) and b.plain == 0:
        raise Unspecified("integer division by zero")


def whole_quotient(to_whole: Callable[[Fraction], int]) -> Formula:
    def formula(a: Number, b: Number) -> Any:
        check_integer_division(a, b)
        if math.isinf(a.plain) or math.isinf(b.plain):
            raise Unspecified("the array API standard allows Python's results beside IEEE's")
        if a.is_nan or b.is_nan or b.is_zero:
            return a / b
        quotient = to_whole(Fraction(a.plain) / Fraction(b.plain))
        return _unless_overflowing(quotient, a) if b.plain == -1 else quotient

    return formula


def leftover(to_whole: Callable[[Fraction], int]) -> Formula:
    """The remainder after a quotient that is rounded in this way."""

    def formula(a: Number, b: Number) -> Any:
        check_integer_division(a, b)
        if not a.is_finite or b.is_nan or b.is_zero:
            return NAN
        follows_divisor = to_whole is math.floor
        if a.is_zero:
            return signed(math.copysign(0, b.plain if follows_divisor else a.plain))
        if not b.is_finite:
            return b if follows_divisor and a.signbit != b.signbit else a
        dividend, divisor = Fraction(a.plain), Fraction(b.plain)
        rest = dividend - to_whole(dividend / divisor) * divisor
        return rest if rest or follows_divisor else signed(math.copysign(0, a.plain))

    return formula


def _unless_overflowing(result: int, *operands: Number) -> int:
    """C99 leaves signed overflow open. The libraries agree to wrap sums and products only."""
    for each in operands:
        if each.dtype in INTEGERS and result > integer_range(each.dtype)[1]:
            raise Unspecified("the result does not fit")
    return result


def divmod_item(item: int) -> list[Api]:
    return spelled("xp.divmod", item=item)


def subtracts_an_array(case: Case) -> bool:
    return not isinstance(case.operands[1], Scalar)


def has_floats(case: Case) -> bool:
    return is_inexact(case.dtype)


OPS = [
    exact("neg", negative, *named("negative", torch="neg", lax="neg"), dtypes=NUMBERS),
    exact("positive", lambda x: x, *named("positive", lax=None), dtypes=NUMBERS),
    exact(
        "square",
        lambda x: ieee(operator.mul, x, x),
        *named("square"),
        accuracy=multiplied,
        dtypes=NUMBERS,
    ),
    exact(
        "reciprocal",
        lambda x: divide(Number.of(1), x),
        *named("reciprocal")[:-1],
        Api("numpy.reciprocal", takes=has_floats),  # it divides integers as integers
        accuracy=exact_if_real,
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
    ),
    exact(
        "add",
        additive(operator.add),
        Api("torch.add", options={"alpha": "alpha"}),
        *named("add")[1:],
        operands=TWO,
        options=ALPHA,
        accuracy=scaled,
        requires=has_sound_alpha,
    ),
    exact(
        "sub",
        additive(operator.sub),
        Api("torch.sub", options={"alpha": "alpha"}),
        *named("subtract", lax="sub")[1:],
        *spelled("torch.rsub(b, a, alpha=alpha)", takes=subtracts_an_array),
        operands=TWO,
        options=ALPHA,
        accuracy=scaled,
        dtypes=NUMBERS,
        requires=has_sound_alpha,
    ),
    exact(
        "mul",
        lambda a, b: ieee(operator.mul, a, b),
        *named("multiply", torch="mul", lax=None),
        Api("jax.lax.mul", options={"dtype": "out_dtype"}),
        operands=TWO,
        accuracy=multiplied,
    ),
    exact(
        "div",
        divide,
        *named("divide", torch="div", lax=None),
        Api("jax.lax.div", takes=lambda case: is_inexact(case.dtype)),
        operands=TWO,
        accuracy=exact_if_real,
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
    ),
    exact(
        "floor_divide",
        whole_quotient(math.floor),
        *named("floor_divide", lax=None),
        Api("torch.div", fixed={"rounding_mode": "floor"}),
        *divmod_item(0),
        operands=TWO,
        accuracy=Accuracy.QUOTIENT,
        dtypes=REALS,
    ),
    exact(
        "trunc_divide",
        whole_quotient(math.trunc),
        Api("torch.div", fixed={"rounding_mode": "trunc"}),
        Api("jax.lax.div", takes=has_only_integers),
        operands=TWO,
        accuracy=Accuracy.QUOTIENT,
        dtypes=REALS,
    ),
    exact(
        "remainder",
        leftover(math.floor),
        *named("remainder", lax=None),
        *divmod_item(1),
        operands=TWO,
        dtypes=REALS,
    ),
    exact("fmod", leftover(math.trunc), *named("fmod", lax="rem"), operands=TWO, dtypes=REALS),
    exact(
        "gcd",
        lambda a, b: _unless_overflowing(math.gcd(a.plain, b.plain), a, b),
        *named("gcd", lax=None),
        operands=TWO,
        dtypes=INTEGERS,
        requires=has_only_integers,
    ),
    exact(
        "lcm",
        lambda a, b: _unless_overflowing(math.lcm(a.plain, b.plain), a, b),
        *named("lcm", lax=None),
        operands=TWO,
        dtypes=INTEGERS,
        requires=has_only_integers,
    ),
]
