"""Comparisons, extremes, quotients and powers of sparse arrays, element by element."""

from typing import Any

from difffuzz.catalogue.elementwise.operators import COMPARISONS
from difffuzz.catalogue.indexing.declare import number
from difffuzz.catalogue.sparse.declare import SCIPY, is_sparse, method, sparsified
from difffuzz.catalogue.sparse.methods import (
    MOSTLY_MATRICES,
    OR_MATRIX,
    SELF,
    WIDENED,
    call,
    chosen,
    converts_soundly,
    draw_array,
    draw_sides,
    on_a_copy,
    one_array,
    scipy_op,
)
from difffuzz.exact.number import Number
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import SCALAR_DTYPES, Case, Dense, Operand, Scalar
from difffuzz.model.dtypes import FULL_PRECISION, NUMBERS, ORDERED, cast, is_inexact, kind
from difffuzz.ops.api import POSITIONAL, Api
from difffuzz.ops.gathers import broadcast
from difffuzz.ops.op import Accuracy, ResultDtype
from difffuzz.registry import REGISTRY

EXTREMES, COMPONENTS = ("maximum", "minimum"), ("real", "imag")


@drawing
def array_and_other(d: Drawing) -> Drawn:
    a = draw_array(d, draw_sides(d, MOSTLY_MATRICES))
    other: Operand
    match d.pick("sparse", "sparse", "dense", "number", "stored number"):
        case "sparse":
            other = draw_array(d, a.shape)
        case "dense":
            other = Dense(draw_array(d, d.broadcastable(a.shape) or a.shape).to_dense())
        case "stored number":
            one = d.pick(*a.values.ravel()[:3], 0)
            other = Scalar(cast(one, SCALAR_DTYPES[kind(d.dtype)]))
        case _:
            other = number(d)
    return [a, other], {}


def are_alike(case: Case) -> bool:
    """In one dtype. Two sparse arrays of different shapes are simply unequal."""
    a, b = case.operands
    is_one_dtype = kind(b.dtype) == kind(a.dtype) and len({x.dtype for x in case.arrays}) == 1
    return is_sparse(0)(case) and is_one_dtype and (a.shape == b.shape or not is_sparse(1)(case))


def as_if_dense(*numbers: Number, function: str) -> Any:
    formula: Any = REGISTRY.ops[function].formula
    return formula(*numbers)


def power(x: Number, *, n: float) -> Any:
    return as_if_dense(x, Number.of(n, dtype=x.dtype), function="pow")


def has_sound_power(case: Case) -> bool:
    is_defined = is_inexact(case.dtype) or isinstance(case.options["n"], int)
    return is_sparse(0)(case) and is_defined and converts_soundly(case)


def in_place(name: str, symbol: str, *, of_number: bool) -> Api:
    def takes(case: Case) -> bool:
        fits = isinstance(case.operands[1], Scalar) if of_number else is_sparse(1)(case)
        return fits and are_alike(case) and (symbol != "/" or is_inexact(case.dtype))

    return call(f"__i{name}__", on_a_copy(f"written {symbol}= b", "a"), takes=takes)


OPS = [
    scipy_op(
        "compare",
        array_and_other,
        broadcast,
        *(chosen(f"__{name}__", f"{SELF} {symbol} b") for name, symbol in COMPARISONS.items()),
        formula=as_if_dense,
        dtypes=ORDERED,
        result_dtype=ResultDtype.BOOL,
        requires=are_alike,
        choices={"function": tuple(COMPARISONS), **OR_MATRIX},
    ),
    scipy_op(
        "maximum_or_minimum",
        array_and_other,
        broadcast,
        *(chosen(name, f"{SELF}.{name}(b)") for name in EXTREMES),
        formula=as_if_dense,
        dtypes=ORDERED,
        requires=are_alike,
        choices={"function": EXTREMES, **OR_MATRIX},
    ),
    scipy_op(
        "quotient",
        array_and_other,
        broadcast,
        call("__truediv__", f"{SELF} / b"),
        formula=lambda a, b: a / b,
        accuracy=Accuracy.PRODUCTS,
        dtypes=FULL_PRECISION,
        requires=lambda case: are_alike(case) and case.operands[1].shape != (),
        choices=OR_MATRIX,
    ),
    scipy_op(
        "power",
        one_array(),
        broadcast,
        call("power", f"{SELF}.power(n, dtype=dtype)"),
        call("__pow__", "a ** n", "matrix"),
        sparsified(
            "jax.lax.integer_pow",
            options={"n": POSITIONAL, "matrix": None},
            takes=lambda case: isinstance(case.options["n"], int) and is_sparse(0, "coo")(case),
        ),
        formula=power,
        accuracy=Accuracy.FUNCTION,
        dtypes=NUMBERS,
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
        requires=has_sound_power,
        choices={"n": (2, 3, 1, 4, 0.5, 2.5), "dtype": WIDENED["dtype"][:1], **OR_MATRIX},
    ),
    scipy_op(
        "component",
        one_array(),
        broadcast,
        *(chosen(name, f"{SELF}.{name}") for name in COMPONENTS),
        formula=as_if_dense,
        dtypes=FULL_PRECISION,
        result_dtype=ResultDtype.COMPONENT,
        choices={"function": COMPONENTS, **OR_MATRIX},
    ),
]

APIS = {
    "sparse_add": [in_place("add", "+", of_number=False)],
    "sparse_sub": [in_place("sub", "-", of_number=False)],
    "sparse_mul": [method(f"{SCIPY}.multiply"), in_place("mul", "*", of_number=True)],
    "sparse_div": [in_place("truediv", "/", of_number=True)],
    "sparse_conj": [method(f"{SCIPY}.conjugate")],
    "sparse_round": [call("__round__", "round(a)")],
}
