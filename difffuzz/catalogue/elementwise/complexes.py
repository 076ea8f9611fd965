"""Making complex numbers of real ones, and real ones of complex ones."""

from typing import Any

import numpy as np
from flint import acb

from difffuzz.catalogue.elementwise.declare import ARRAY, TWO, elementwise, exact, of_one_dtype
from difffuzz.exact.number import Number, Unspecified
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.domains import positive
from difffuzz.generate.drawing import WITH_AXES, Drawing, drawing
from difffuzz.generate.elementwise import Argument
from difffuzz.model.dtypes import COMPLEXES, FULL_FLOATS, Array, float_format
from difffuzz.ops.gathers import Gathered
from difffuzz.ops.op import Accuracy, Op, ResultDtype

DEFAULT_TOL = 100


def from_parts(real: Number, imag: Number) -> Any:
    if real.is_finite and imag.is_finite:
        return acb(real.value, imag.value)
    return complex(real.plain, imag.plain)


def polar(size: Number, angle: Number) -> Any:
    if not (size.is_finite and angle.is_finite) or size.plain < 0:
        raise Unspecified("as for C++'s polar, it is undefined")
    return size.value * acb(0, angle.value).exp()


def negligible(tol: float, dtype: str) -> float:
    """A tolerance over 1 counts in eps."""
    return tol * float_format(dtype).eps if tol > 1 else tol


@drawing
def nearly_real(d: Drawing) -> Drawn:
    """The largest imaginary part is a little under the tolerance, on it, or a little over."""
    shape, tol = d.shape(WITH_AXES, 33), d.pick(DEFAULT_TOL, DEFAULT_TOL, 1000, 4, 1, 0.25)
    shares = d.rng().uniform(-1, 1, shape)
    shares /= np.abs(shares).max(initial=0.001)
    imag = shares * negligible(tol, d.dtype) * d.pick(0.75, 1, 0.01, 1.5, 0.9375)
    values = d.array(shape).values.real + 1j * imag
    return [d.holding(values)], {} if tol == DEFAULT_TOL else {"tol": tol}


def with_all_others(a: Array) -> Gathered:
    return Gathered(a.shape, [a, np.broadcast_to(a.ravel(), (*a.shape, a.size))])


def real_if_close(x: Number, numbers: Array, *, tol: float = DEFAULT_TOL) -> Number:
    bound = negligible(tol, x.dtype)
    return x.real if all(abs(each.plain.imag) < bound for each in numbers) else x


OF_TWO_REALS: dict[str, Any] = {"dtypes": FULL_FLOATS, "requires": of_one_dtype}

OPS = [
    exact(
        "complex",
        from_parts,
        "torch.complex",
        "jax.lax.complex",
        operands=TWO,
        result_dtype=ResultDtype.UNRULED,
        **OF_TWO_REALS,
    ),
    elementwise(
        "polar",
        polar,
        "torch.polar",
        operands=(Argument(positive, may_be_number=False), ARRAY),
        result_dtype=ResultDtype.COMPLEX,
        **OF_TWO_REALS,
    ),
    Op(
        "real_if_close",
        "reduction",
        nearly_real,
        with_all_others,
        real_if_close,
        Accuracy.EXACT,
        # Made complex again, so that a part which was dropped shows as a wrong number.
        ["numpy.real_if_close(a, tol=tol).astype(a.dtype)"],
        COMPLEXES,
        differentiable=False,
        is_structured=True,
    ),
]
