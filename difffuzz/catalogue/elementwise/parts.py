"""The parts of a number: its sign, size, angle, whole part, fraction and bits."""

import math
from math import inf
from typing import Any

from flint import arb

from difffuzz.catalogue.elementwise.declare import (
    TWO,
    elementwise,
    exact,
    exact_if_real,
    named,
    on_plain,
    starts_with_an_array,
)
from difffuzz.catalogue.elementwise.powers import atan2
from difffuzz.exact.functions import Function, odd, round_half_even, truncate
from difffuzz.exact.number import NAN, Number, SignedZero, Unsettled, Unspecified, signed
from difffuzz.exact.rounding import round_to, ulp
from difffuzz.model.case import Case
from difffuzz.model.dtypes import (
    FLOATS,
    INTEGERS,
    NUMBERS,
    ORDERED,
    REALS,
    float_format,
    is_inexact,
)
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.op import Accuracy, Op, ResultDtype

DECIMALS = {"decimals": "decimals"}
REPLACEMENTS = {name: name for name in ("nan", "posinf", "neginf")}

nearest_whole = Function(round_half_even, odd(inf), keeps_sign=True)


def absolute(x: Number) -> Number:
    return SignedZero(negative=False) if x.is_zero else abs(x)


def sign(x: Number) -> Number | int:
    if not x.is_complex:
        return NAN if x.is_nan else (x.plain > 0) - (x.plain < 0)
    return 0 if x.is_zero else x / abs(x)


def angle(x: Number, *, deg: bool = False) -> Number:
    if x.is_zero and not x.is_complex and x.signbit:
        raise Unspecified("NumPy takes -0 for a negative number, and torch does not")
    radians = atan2(x.imag, x.real)
    return radians * Number(180 / arb.pi()) if deg else radians


def rounded(x: Number, *, decimals: int = 0) -> Number:
    if decimals == 0 or not x.is_finite:
        return nearest_whole(x)
    scale = 10 ** abs(decimals)
    if decimals < 0:
        whole = round_half_even(x.value / scale) * scale
        if x.dtype in INTEGERS and not whole == round_to(Number(whole), x.dtype):
            raise Unspecified("the result does not fit")
        return Number(whole)
    if not is_inexact(x.dtype):
        return x
    if abs(x.plain) * scale > float_format(x.dtype).largest:
        raise Unspecified("torch and NumPy document that scaling may overflow")
    return Number(round_half_even(x.value * scale) / scale)


def has_sound_decimals(case: Case) -> bool:
    return case.options.get("decimals", 0) in range(-4, 5)


def fraction(x: float) -> float:
    if math.isinf(x):
        raise Unspecified("C99's modf gives 0, and the formula in torch's docs gives NaN")
    return x if x != x else x - math.trunc(x)


def mantissa(x: Number) -> Number:
    if not x.is_finite or x.is_zero:
        return x
    significand, exponent = x.value.mid().man_exp()
    return Number(x.value * arb((1, -exponent - significand.bit_length())))


def binary_exponent(x: float) -> int:
    if not math.isfinite(x):
        raise Unspecified("C99 leaves it open")
    return math.frexp(x)[1]


def nan_to_num(
    x: Number, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Any:
    if x.is_finite:
        return x
    largest = float_format(x.dtype).largest
    ends = {
        inf: largest if posinf is None else posinf,
        -inf: -largest if neginf is None else neginf,
    }
    real, imag = (nan if y != y else ends.get(y, y) for y in (x.plain.real, x.plain.imag))
    return complex(real, imag) if x.is_complex else real


def copysign(size: float, direction: float) -> Number:
    if direction != direction:
        raise Unspecified("a conversion need not keep the sign of a NaN")
    value = -abs(size) if math.copysign(1, direction) < 0 else abs(size)
    return Number.of(value) if value else signed(math.copysign(0, direction))


def nextafter(start: Number, target: Number) -> Number | float:
    x, toward, limits = start.plain, target.plain, float_format(start.dtype)
    if start.is_nan or target.is_nan:
        return NAN
    if x == toward:
        return signed(toward)
    if math.isinf(x):
        return math.copysign(limits.largest, x)
    grows = x == 0 or (toward > x) == (x > 0)
    # Below a power of two the floats lie twice as close.
    gap = ulp(x if grows else math.nextafter(x, 0), limits)
    return float(x + gap if toward > x else x - gap)


def spacing(x: Number) -> Number | float:
    """The step away from zero."""
    if not x.is_finite:
        return NAN
    if x.signbit and (x.is_zero or x.dtype == "float16"):
        raise Unsettled("the docs do not say which neighbour is meant, and NumPy steps up here")
    limits = float_format(x.dtype if is_inexact(x.dtype) else "float64")
    return math.copysign(inf if abs(x.plain) == limits.largest else ulp(x.plain, limits), x.plain)


def rounding(name: str, on_ball: Any, *others: str, lax: str | None = "") -> Op:
    function = Function(on_ball, odd(inf), keeps_sign=True)
    apis = [*named(name, lax=lax), *others]
    return exact(name, function, *apis, dtypes=REALS, result_dtype=ResultDtype.COMMON_IF_INEXACT)


def frexp(item: int) -> list[Api]:
    return [Api(path, item=item) for path in named("frexp", lax=None)]


OPS = [
    exact(
        "abs",
        absolute,
        *named("abs"),
        accuracy=exact_if_real,
        dtypes=NUMBERS,
        result_dtype=ResultDtype.COMPONENT,
    ),
    exact("fabs", absolute, "xp.fabs", dtypes=ORDERED, result_dtype=ResultDtype.COMMON_IF_INEXACT),
    exact("sign", sign, *named("sign"), "torch.sgn", accuracy=exact_if_real, dtypes=NUMBERS),
    elementwise(
        "angle",
        angle,
        "torch.angle",
        *spelled("xp.angle(a, deg=deg)"),
        options={"deg": (True,)},
        result_dtype=ResultDtype.UNRULED,
    ),
    exact(
        "conj",
        lambda x: x.conjugate(),
        *named("conj"),
        "torch.conj_physical",
        dtypes=NUMBERS,
        result_dtype=ResultDtype.UNRULED,
    ),
    exact(
        "real", lambda x: x.real, *named("real"), dtypes=NUMBERS, result_dtype=ResultDtype.COMPONENT
    ),
    exact(
        "imag", lambda x: x.imag, *named("imag"), dtypes=NUMBERS, result_dtype=ResultDtype.COMPONENT
    ),
    rounding("ceil", arb.ceil),
    rounding("floor", arb.floor),
    rounding("trunc", truncate, "numpy.fix", lax=None),
    exact(
        "round",
        rounded,
        *(Api(path, options=DECIMALS) for path in named("round", lax=None)),
        "jax.lax.round(a, jax.lax.RoundingMethod.TO_NEAREST_EVEN)",
        "jax.numpy.rint",
        "numpy.rint",
        "scipy.special.round",
        options={"decimals": (2, 1, 3, -1, -2)},
        accuracy=lambda case: Accuracy.FUNCTION if "decimals" in case.options else Accuracy.EXACT,
        dtypes=REALS,
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
        requires=has_sound_decimals,
    ),
    exact(
        "frac",
        on_plain(fraction),
        "torch.frac",
        Api("jax.numpy.modf", item=0),
        Api("numpy.modf", item=0),
        dtypes=FLOATS,
    ),
    exact("frexp", mantissa, *frexp(0), dtypes=FLOATS),
    exact(
        "frexp_exponent",
        on_plain(binary_exponent),
        *frexp(1),
        dtypes=FLOATS,
        result_dtype=ResultDtype.UNRULED,
        differentiable=False,
    ),
    exact(
        "nan_to_num",
        nan_to_num,
        *(Api(path, options=REPLACEMENTS) for path in named("nan_to_num", lax=None)),
        options={"nan": (2.0, -0.5), "posinf": (3.0, 0.0), "neginf": (-4.0, 0.0)},
    ),
    exact(
        "copysign",
        on_plain(copysign),
        *named("copysign", lax=None),
        operands=TWO,
        dtypes=ORDERED,
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
    ),
    exact(
        "nextafter",
        nextafter,
        *named("nextafter"),
        operands=TWO,
        dtypes=FLOATS,
        requires=lambda case: (
            starts_with_an_array(case) and len({x.dtype for x in case.arrays}) == 1
        ),
        differentiable=False,
    ),
    exact(
        "spacing",
        spacing,
        "xp.spacing",
        dtypes=REALS,
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
        differentiable=False,
    ),
]
