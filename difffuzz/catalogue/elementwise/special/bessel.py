"""Bessel functions, of fixed and of any order, and Airy's."""

from collections.abc import Callable
from math import inf
from typing import Any

from flint import acb, arb

from difffuzz.catalogue.elementwise.special import limits
from difffuzz.catalogue.elementwise.special.declare import (
    JAX,
    SCIPY,
    TORCH,
    in_all,
    of_finite,
    require,
    special,
)
from difffuzz.exact.functions import Function, even, is_natural, odd
from difffuzz.exact.number import NAN, POLE, Ball, Number
from difffuzz.generate.domains import anywhere, moderate, positive
from difffuzz.generate.elementwise import Argument
from difffuzz.model.case import Case
from difffuzz.model.dtypes import COMPLEXES, FLOATS, component, kind
from difffuzz.ops.api import LEADING, Api
from difffuzz.ops.op import Op, ResultDtype

OfOrder = Callable[[Ball, Any], Ball]  # of the argument and the order
HALF_LINE = (0, inf)
ORDER = Argument(moderate, lambda dtype: [component(dtype)])
# As the argument grows, and as the order does.
LIMITS: dict[str, tuple[float, float | None]] = {
    **dict.fromkeys(["jv", "jve", "ive"], (0, 0)),
    **dict.fromkeys(["yv", "yve"], (0, -inf)),
    **dict.fromkeys(["kv", "kve"], (0, inf)),
    **dict.fromkeys(["hankel1", "hankel2"], (0, None)),
    "iv": (inf, 0),
}
SPHERICAL_ORDERS = {"n": (1, 0, 2, 3, 5, 10, 30, 100)}


def first_kind(z: Ball, v: Any) -> Ball:
    return z.bessel_j(v)


def second_kind(z: Ball, v: Any) -> Ball:
    return z.bessel_y(v)


def modified_first(z: Ball, v: Any) -> Ball:
    return z.bessel_i(v)


def modified_second(z: Ball, v: Any) -> Ball:
    return z.bessel_k(v)


def scaled_first(z: Ball, v: Any) -> Ball:
    if isinstance(z, arb) and z > 0:
        return z.bessel_i(v, scaled=True)
    return z.bessel_i(v) * (-abs(z.real)).exp()


def scaled_second(z: Ball, v: Any) -> Ball:
    return z.bessel_k(v, scaled=True)


def damped(function: OfOrder) -> OfOrder:
    return lambda z, v: function(z, v) * (-abs(z.imag)).exp()


def hankel(sign: int) -> OfOrder:
    return lambda z, v: acb(z).bessel_j(v) + acb(0, sign) * acb(z).bessel_y(v)


def regular_at_zero(v: float) -> Any:
    return 1 if v == 0 else 0 if v > 0 or is_natural(-v) else POLE


def singular_at_zero(v: float) -> Any:
    return 0 if v < 0 and v % 1 == 0.5 else POLE  # there Y is a multiple of J


def of_any_order(
    name: str, function: OfOrder, at_zero: Callable[[float], Any], *others: Api, **details: Any
) -> Op:
    """Real arguments below zero give real values only for J and I of whole order."""
    is_regular = at_zero is regular_at_zero

    @of_finite(limits.bessel(*LIMITS[name]))
    def formula(v: Number, z: Number) -> Any:
        if z.is_zero:
            return at_zero(v.plain)
        if z.plain.imag != 0 or z.plain.real > 0:
            return function(z.value, v.value)
        require(is_regular and v.plain % 1 == 0)
        return function(-z.value, int(v.plain)) * (-1 if v.plain % 2 else 1)

    def has_real_order(case: Case) -> bool:
        return kind(case.operands[0].dtype) != "complex"

    operands = (ORDER, Argument(positive, lambda dtype: [dtype]))
    details |= {"operands": operands, "dtypes": FLOATS + COMPLEXES, "requires": has_real_order}
    return special(name, formula, f"{SCIPY}.{name}", *others, **details)


def of_whole_order(name: str) -> Api:
    return Api(f"{SCIPY}.{name}", domain=lambda v, z: v % 1 == 0 and abs(v) < 2**31)


def of_order(n: int, function: OfOrder, at: Any, domain: Any = (-inf, inf)) -> Function:
    return Function(lambda x: function(abs(x), n) * (-1 if n and x < 0 else 1), at, domain)


def spherical(letter: str, function: OfOrder, at_zero: Any, at_inf: float) -> Op:
    def formula(x: Number, *, n: int) -> Any:
        if x.is_nan:
            return NAN
        require(x.plain >= 0)
        if x.is_zero:
            return at_zero(n)
        return (
            function(x.value, n + 0.5) * (arb.pi() / 2 / x.value).sqrt() if x.is_finite else at_inf
        )

    name = f"spherical_{letter}n"
    api = Api(f"{SCIPY}.{name}", options={"n": LEADING})
    return special(name, formula, api, operands=(positive,), orders=SPHERICAL_ORDERS)


def bessel_jn(x: Number, *, n: int) -> Number:
    return Function(lambda y: abs(y).bessel_j(n) * (-1 if n % 2 and y < 0 else 1), even(0))(x)


def in_torch_and_scipy(name: str, function: Function, in_scipy: str) -> Op:
    operands = (positive if function.domain == HALF_LINE else anywhere,)
    return special(name, function, f"{TORCH}.{name}", f"{SCIPY}.{in_scipy}", operands=operands)


FALLING, RISING = {0: inf, inf: 0}, {0: -inf, inf: 0}

OPS = [
    special(
        "i0",
        of_order(0, modified_first, even(inf)),
        *in_all("i0"),
        f"{TORCH}.modified_bessel_i0",
        "jax.numpy.i0",
        "numpy.i0",
    ),
    special(
        "i1", of_order(1, modified_first, odd(inf)), *in_all("i1"), f"{TORCH}.modified_bessel_i1"
    ),
    special("i0e", of_order(0, scaled_first, even(0)), *in_all("i0e")),
    special("i1e", of_order(1, scaled_first, even(0)), *in_all("i1e")),
    in_torch_and_scipy("bessel_j0", of_order(0, first_kind, even(0)), "j0"),
    in_torch_and_scipy("bessel_j1", of_order(1, first_kind, even(0)), "j1"),
    in_torch_and_scipy("bessel_y0", of_order(0, second_kind, RISING, HALF_LINE), "y0"),
    in_torch_and_scipy("bessel_y1", of_order(1, second_kind, RISING, HALF_LINE), "y1"),
    in_torch_and_scipy(
        "modified_bessel_k0", of_order(0, modified_second, FALLING, HALF_LINE), "k0"
    ),
    in_torch_and_scipy(
        "modified_bessel_k1", of_order(1, modified_second, FALLING, HALF_LINE), "k1"
    ),
    in_torch_and_scipy(
        "scaled_modified_bessel_k0", of_order(0, scaled_second, FALLING, HALF_LINE), "k0e"
    ),
    in_torch_and_scipy(
        "scaled_modified_bessel_k1", of_order(1, scaled_second, FALLING, HALF_LINE), "k1e"
    ),
    special(
        "spherical_bessel_j0",
        Function(arb.sinc, even(0)),
        f"{TORCH}.spherical_bessel_j0",
        f"{SCIPY}.spherical_jn(0, a)",
    ),
    special(
        "airy_ai", Function(arb.airy_ai, even(0)), f"{TORCH}.airy_ai", Api(f"{SCIPY}.airy", item=0)
    ),
    special(
        "bessel_jn",
        bessel_jn,
        # Further out, the rule in its docs asks for more than the default of 50 iterations.
        Api(f"{JAX}.bessel_jn", options={"n": "v"}, item=-1, domain=lambda x: not abs(x) > 10),
        orders={"n": (1, 0, 2, 5, 10)},
        dtypes=("float32", "float64"),
        requires=lambda case: case.options["n"] in range(11),
    ),
    of_any_order("jv", first_kind, regular_at_zero),
    of_any_order("yv", second_kind, singular_at_zero, of_whole_order("yn")),
    of_any_order("iv", modified_first, regular_at_zero),
    of_any_order("kv", modified_second, lambda v: POLE, of_whole_order("kn")),
    of_any_order("jve", damped(first_kind), regular_at_zero),
    of_any_order("yve", damped(second_kind), singular_at_zero),
    of_any_order("ive", scaled_first, regular_at_zero),
    of_any_order("kve", scaled_second, lambda v: POLE),
    of_any_order("hankel1", hankel(1), lambda v: POLE, result_dtype=ResultDtype.UNRULED),
    of_any_order("hankel2", hankel(-1), lambda v: POLE, result_dtype=ResultDtype.UNRULED),
    spherical("j", first_kind, regular_at_zero, 0),
    spherical("y", second_kind, lambda n: POLE, 0),
    spherical("i", modified_first, regular_at_zero, inf),
    spherical("k", modified_second, lambda n: POLE, 0),
]
