"""Polynomials, by their coefficients. The highest power comes first."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from difffuzz.catalogue.convolution import convolve, has_one_dtype, sliding
from difffuzz.catalogue.reductions.operands import has_no_subnormals
from difffuzz.exact.number import Number, Unspecified
from difffuzz.exact.terms import product
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.values import draw_scalar
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import FULL_FLOATS, NUMBERS, Array, cast
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import NOTHING, ArrayOption, Gathered, broadcast, need, spread
from difffuzz.ops.op import Accuracy, ResultDtype, family, unchanged

MAX_COEFFICIENTS = 33
MAX_ORDER = 8  # of an integral

polynomial = family(
    "polynomial", dtypes=NUMBERS, result_dtype=ResultDtype.UNRULED, finite_only=True
)


def coefficients(d: Drawing, most: int = MAX_COEFFICIENTS) -> Dense:
    return d.array(d.shape([1], most, least=1))


def vectors(count: int, most: int = MAX_COEFFICIENTS) -> Arguments:
    return drawing(lambda d: ([coefficients(d, most) for _ in range(count)], {}))


def with_zeros(d: Drawing, array: Dense) -> Dense:
    """Now and then it starts or ends with zeros."""
    return array.with_values(np.pad(array.values, (d.pick(0, 0, 1, 2), d.pick(0, 0, 0, 1))))


def check_vectors(*arrays: Array) -> None:
    need(all(x.ndim == 1 and 0 < x.size <= 2 * MAX_COEFFICIENTS for x in arrays), "no polynomial")


def reading_all(length: int, *arrays: Array) -> Gathered:
    """Each coefficient of the result gets its place, and the whole of each operand."""
    return Gathered((length,), [spread((length,), x, x.ndim, 1) for x in arrays], lambda at: at)


def leading_zeros(values: Array) -> int:
    return len(values) - len(np.trim_zeros(cast(values, "complex128"), "f"))


def has_no_leading_zeros(case: Case) -> bool:
    return not any(leading_zeros(x.values) for x in case.operands)


def has_no_subnormal_terms(case: Case) -> bool:
    """JAX takes them for zeros, which here would change the result's shape."""
    return all(has_no_subnormals(replace(case, operands=(x,))) for x in case.operands)


def aligned(a: Array, b: Array) -> Gathered:
    check_vectors(a, b)
    length = max(a.size, b.size)
    return broadcast(*(np.pad(x, (length - x.size, 0), constant_values=NOTHING) for x in (a, b)))


def multiplied(a: Array, b: Array) -> Gathered:
    return sliding("convolve")(a, b)


def trimmed_and_multiplied(a: Array, b: Array, *, values: list[Array]) -> Gathered:
    check_vectors(a, b)
    pairs = zip((a, b), values, strict=True)
    return multiplied(*(x[min(leading_zeros(numbers), x.size - 1) :] for x, numbers in pairs))


def long_division(dividend: Any, divisor: Any) -> tuple[list[Any], list[Any]]:
    """The quotient, and a remainder that is one shorter than the divisor, if that can be."""
    quotient, rest = [], list(dividend)
    while len(rest) >= len(divisor):
        quotient.append(factor := rest.pop(0) * (1 / divisor[0]))
        for i, x in enumerate(divisor[1:]):
            rest[i] = rest[i] - factor * x
    return quotient or [0], rest


def divided(a: Array, b: Array, *, output: str) -> Gathered:
    check_vectors(a, b)
    length = max(a.size - b.size + 1, 1) if output == "quotient" else min(a.size, b.size - 1)
    need(length, "a constant leaves no remainder")
    return reading_all(length, a, b)


def polydiv(place: int, a: Array, b: Array, *, output: str) -> Any:
    if b[0].is_zero:
        raise Unspecified("the divisor starts with a zero")
    return long_division(a, b)[output == "remainder"][place]


@drawing
def whole_dividend_and_monic_divisor(d: Drawing) -> Drawn:
    rng, degree = d.rng(), d.integer(1, 4)
    divisor = [1, *rng.integers(-2, 3, degree)]
    rest = np.pad(rng.integers(1, 6, kept := d.integer(1, degree)), (degree - kept, 0))
    dividend = np.convolve(rng.integers(1, 4, d.integer(1, 3)), divisor)
    dividend[-degree:] += rest
    return [d.holding(dividend), d.holding(divisor)], {}


def trimmed_remainder(a: Array, b: Array, *, values: list[Array]) -> Gathered:
    """Where no step rounds, so that it is plain which coefficients are zero."""
    check_vectors(a, b)
    is_whole = all((np.abs(x) < 2**8).all() and (x % 1 == 0).all() for x in values)
    need(is_whole and values[1][0] == 1 and a.size <= b.size + 2, "a step may round")
    need(np.abs(values[1]).max() <= 4, "a step may round")
    rest = long_division(*([Fraction(x) for x in each.tolist()] for each in values))[1]
    need(any(rest), "the libraries disagree on the length of a zero")
    rest = rest[next(i for i, x in enumerate(rest) if x) :]
    return Gathered((len(rest),), [], lambda at: (rest[at[0]],))


def differentiated(a: Array, *, m: int = 1) -> Gathered:
    check_vectors(a)
    kept = a[: max(a.size - m, 0)]
    return Gathered(kept.shape, [kept], lambda at: (a.size - 1 - at[0],))


def falling_product(start: int, count: int) -> Any:
    return product(np.array([max(start - i, 1) for i in range(count)], object))


def polyder(power: int, x: Number, *, m: int = 1) -> Any:
    return x * falling_product(power, m)


@drawing
def with_constants(d: Drawing) -> Drawn:
    order = d.pick(1, 1, 2, 3, 0)
    constants = {"k": d.array(d.pick((order,), (order,), ()))} if order and d.flip() else {}
    return [coefficients(d)], {"m": order, **constants}


def integrated(a: Array, *, m: int, k: ArrayOption = None) -> Gathered:
    check_vectors(a)
    need(0 <= m <= MAX_ORDER and (k is None or k.shape in ((), (m,))), "the constants do not fit")
    terms = np.append(a, np.broadcast_to(NOTHING if k is None else k, m))
    return Gathered(terms.shape, [terms], lambda at: (terms.size - 1 - at[0], m))


def polyint(power: int, order: int, x: Number) -> Any:
    return x / falling_product(power, order)


@drawing
def coefficients_and_points(d: Drawing) -> Drawn:
    points = draw_scalar(d.draw, d.dtype) if d.sometimes() else d.array(d.shape())
    return [coefficients(d), points], {}


def at_each_point(a: Array, b: Array) -> Gathered:
    check_vectors(a)
    return Gathered(b.shape, [spread(b.shape, a, 1, b.ndim), b])


def polyval(terms: Array, x: Number) -> Any:
    result = terms[0]
    for term in terms[1:]:
        result = result * x + term
    return result


# The libraries keep different numbers of a remainder's leading zeros.
_LENGTH = "min(shapes[0][0], shapes[1][0] - 1)"
REMAINDER = f"ns.concatenate([ns.zeros({_LENGTH}, r.dtype), r])[-{_LENGTH}:]"
TERMWISE: dict[str, Any] = {
    "arguments": vectors(2),
    "gather": aligned,
    "accuracy": Accuracy.EXACT,
    "result_dtype": ResultDtype.COMMON,
    "finite_only": False,
    "requires": has_one_dtype,
}

OPS = [
    polynomial("polyadd", lambda x, y: x + y, "xp.polyadd", **TERMWISE),
    polynomial("polysub", lambda x, y: x - y, "xp.polysub", **TERMWISE),
    polynomial(
        "polymul",
        convolve,
        "jax.numpy.polymul",
        spelled("numpy.polymul", takes=has_no_leading_zeros),
        arguments=vectors(2),
        gather=multiplied,
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
    ),
    polynomial(
        "polymul_trimmed",
        convolve,
        "jax.numpy.polymul(a, b, trim_leading_zeros=True)",
        "numpy.polymul",
        arguments=drawing(lambda d: ([with_zeros(d, coefficients(d)) for _ in range(2)], {})),
        gather=trimmed_and_multiplied,
        requires=has_no_subnormal_terms,
        differentiable=False,
    ),
    polynomial(
        "polydiv",
        polydiv,
        f"q, r = xp.polydiv(a, b); q if output == 'quotient' else {REMAINDER}",
        arguments=vectors(2, 9),
        gather=divided,
        choices={"output": ("quotient", "remainder")},
    ),
    polynomial(
        "polydiv_trimmed",
        unchanged,
        "jax.numpy.polydiv(a, b, trim_leading_zeros=True)[1]",
        "numpy.polydiv(a, b)[1]",
        arguments=whole_dividend_and_monic_divisor,
        gather=trimmed_remainder,
        accuracy=Accuracy.EXACT,
        dtypes=(*FULL_FLOATS, "int64", "int32"),
        differentiable=False,
    ),
    polynomial(
        "polyder",
        polyder,
        "xp.polyder(a, m=m)",
        arguments=vectors(1),
        gather=differentiated,
        choices={"m": (2, 3, 0)},
    ),
    polynomial(
        "polyint", polyint, "xp.polyint(a, m, k=k)", arguments=with_constants, gather=integrated
    ),
    polynomial(
        "polyval",
        polyval,
        "jax.numpy.polyval(a, b, unroll=unroll)",
        "numpy.polyval(a, b)",
        arguments=coefficients_and_points,
        gather=at_each_point,
        choices={"unroll": (1, 3)},
        scalars=("b",),
    ),
]
