"""Predicates, comparisons, choices and bitwise ops."""

import cmath
import math
import operator
from collections.abc import Callable
from typing import Any

from difffuzz.catalogue.elementwise.declare import (
    ONE,
    THREE,
    TWO,
    exact,
    has_only_integers,
    named,
    on_plain,
    starts_with_an_array,
)
from difffuzz.exact.number import NAN, Number, Undecided, Unspecified
from difffuzz.generate.domains import anywhere, bit_count
from difffuzz.generate.elementwise import Argument
from difffuzz.model.case import Case
from difffuzz.model.dtypes import DTYPES, INTEGERS, ORDERED, float_format, is_inexact, numpy_dtype
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.op import Formula, Op, ResultDtype

BITS = (*INTEGERS, "bool")
TOLERANCES = {name: name for name in ("rtol", "atol", "equal_nan")}
ROUNDINGS_IN_ISCLOSE = 4


def predicate(
    name: str, test: Formula, dtypes: tuple[str, ...] = DTYPES, operands: Any = ONE
) -> Op:
    apis = named(name, lax=None)
    return exact(
        name, on_plain(test), *apis, operands=operands, dtypes=dtypes, result_dtype=ResultDtype.BOOL
    )


def comparison(name: str, in_numpy: str, dtypes: tuple[str, ...] = ORDERED) -> Op:
    apis = named(in_numpy, torch=name, lax=name)
    test = on_plain(getattr(operator, name))
    return exact(name, test, *apis, operands=TWO, dtypes=dtypes, result_dtype=ResultDtype.BOOL)


def bitwise(name: str, formula: Formula, *apis: str, **details: Any) -> Op:
    details = {"operands": TWO, "dtypes": BITS, "requires": has_only_integers, **details}
    return exact(name, formula, *(apis or named(name)), **details)


def signbit(x: float) -> bool:
    if x != x:
        raise Unspecified("a conversion need not keep the sign of a NaN")
    return math.copysign(1, x) < 0


def isclose(
    a: Number, b: Number, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    if a.is_nan or b.is_nan:
        return equal_nan and a.is_nan and b.is_nan
    if a.plain == b.plain or not (a.is_finite and b.is_finite):
        return bool(a.plain == b.plain)
    gap, tolerance = abs(a.value - b.value), abs(b.value) * rtol + atol
    for each in (a, b):
        # The formula is worked out in floats, and integers are converted first.
        limits = float_format(each.dtype if is_inexact(each.dtype) else "float32")
        size = tolerance if is_inexact(each.dtype) else abs(each.value)
        if abs(gap - tolerance) < (size * limits.eps + limits.smallest) * ROUNDINGS_IN_ISCLOSE:
            raise Undecided("rounding decides which side of the tolerance it falls on")
    return bool(gap < tolerance)


def extreme(choose: Callable[..., Any], *, skips_nan: bool = False) -> Formula:
    def formula(a: Any, b: Any) -> Any:
        if a != a or b != b:
            return NAN if not skips_nan else b if a != a else a
        return choose(a, b)

    return on_plain(formula)


def clamp(x: float, low: float, high: float) -> Any:
    return NAN if any(each != each for each in (x, low, high)) else min(max(x, low), high)


def shift(operation: Callable[[int, int], int]) -> Formula:
    def formula(x: Number, by: Number) -> int:
        if not 0 <= by.plain < 8 * min(numpy_dtype(each.dtype).itemsize for each in (x, by)):
            raise Unspecified("a shift by a negative count, or by the width or more")
        return operation(x.plain, by.plain)

    return formula


def one_sided(bound: str) -> list[Api]:
    calls = (f"{path}(a, {bound}=b)" for path in named("clip", torch="clamp", lax=None))
    apis = (spelled(call, takes=starts_with_an_array, is_secondary=True) for call in calls)
    return [api for each in apis for api in each]


def is_a_choice(case: Case) -> bool:
    return case.operands[2].dtype == "bool" and case.arrays[0] is not case.operands[2]


OPS = [
    predicate("isfinite", lambda x: cmath.isfinite(x)),
    predicate("isinf", lambda x: cmath.isinf(x)),
    predicate("isnan", lambda x: x != x),
    predicate("isposinf", lambda x: x == math.inf, ORDERED),
    predicate("isneginf", lambda x: x == -math.inf, ORDERED),
    predicate("isreal", lambda x: x.imag == 0),
    exact(
        "iscomplex",
        on_plain(lambda x: x.imag != 0),
        "xp.iscomplex",
        result_dtype=ResultDtype.BOOL,
    ),
    predicate("signbit", signbit, ORDERED),
    predicate("logical_not", lambda x: not x),
    predicate("logical_and", lambda a, b: bool(a and b), operands=TWO),
    predicate("logical_or", lambda a, b: bool(a or b), operands=TWO),
    predicate("logical_xor", lambda a, b: bool(a) != bool(b), operands=TWO),
    comparison("eq", "equal", DTYPES),
    comparison("ne", "not_equal", DTYPES),
    comparison("lt", "less"),
    comparison("le", "less_equal"),
    comparison("gt", "greater"),
    comparison("ge", "greater_equal"),
    exact(
        "isclose",
        isclose,
        *(Api(path, options=TOLERANCES) for path in named("isclose", lax=None)),
        operands=TWO,
        options={"rtol": (0.25, 0.0, 0.001), "atol": (2.0, 0.0, 0.125), "equal_nan": (True,)},
        result_dtype=ResultDtype.BOOL,
    ),
    exact(
        "maximum",
        extreme(max),
        *named("maximum", lax="max"),
        "torch.clamp_min",
        *one_sided("min"),
        operands=TWO,
        dtypes=ORDERED,
    ),
    exact(
        "minimum",
        extreme(min),
        *named("minimum", lax="min"),
        "torch.clamp_max",
        *one_sided("max"),
        operands=TWO,
        dtypes=ORDERED,
    ),
    exact(
        "fmax", extreme(max, skips_nan=True), *named("fmax", lax=None), operands=TWO, dtypes=ORDERED
    ),
    exact(
        "fmin", extreme(min, skips_nan=True), *named("fmin", lax=None), operands=TWO, dtypes=ORDERED
    ),
    exact(
        "clamp",
        on_plain(clamp),
        *named("clip", torch="clamp", lax=None),
        operands=THREE,
        dtypes=ORDERED,
        requires=starts_with_an_array,
    ),
    exact(
        "heaviside",
        on_plain(lambda x, at_zero: NAN if x != x else at_zero if x == 0 else x > 0),
        *named("heaviside", lax=None),
        operands=TWO,
        dtypes=ORDERED,
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
    ),
    exact(
        "where",
        lambda a, b, condition: a if condition.plain else b,
        *(f"{path}(c, a, b)" for path in named("where", lax=None)),
        operands=(anywhere, anywhere, Argument(dtypes=lambda _: ["bool"])),
        requires=is_a_choice,
    ),
    bitwise("bitwise_not", on_plain(lambda x: not x if isinstance(x, bool) else ~x), operands=ONE),
    bitwise("bitwise_and", on_plain(operator.and_)),
    bitwise("bitwise_or", on_plain(operator.or_)),
    bitwise("bitwise_xor", on_plain(operator.xor)),
    bitwise(
        "bitwise_left_shift",
        shift(operator.lshift),
        *named("bitwise_left_shift", lax="shift_left"),
        operands=(anywhere, bit_count),
        dtypes=INTEGERS,
    ),
    bitwise(
        "bitwise_right_shift",
        shift(operator.rshift),
        *named("bitwise_right_shift", lax=None),
        operands=(anywhere, bit_count),
        dtypes=INTEGERS,
    ),
]
