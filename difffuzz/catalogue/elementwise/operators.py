"""The operators of torch's tensors. Many are written in Python, and not as the function is."""

from dataclasses import replace
from typing import Any

import numpy as np

from difffuzz.generate.forms import can_be_overwritten
from difffuzz.model.case import Case, Scalar
from difffuzz.model.dtypes import is_inexact
from difffuzz.ops.api import Api

# By op: the name in the methods, and the sign.
ARITHMETIC = {
    "add": ("add", "+"),
    "sub": ("sub", "-"),
    "mul": ("mul", "*"),
    "div": ("truediv", "/"),
    "floor_divide": ("floordiv", "//"),
    "remainder": ("mod", "%"),
    "pow": ("pow", "**"),
    "bitwise_and": ("and", "&"),
    "bitwise_or": ("or", "|"),
    "bitwise_xor": ("xor", "^"),
    "bitwise_left_shift": ("lshift", "<<"),
    "bitwise_right_shift": ("rshift", ">>"),
}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
UNARY = {
    "neg": ("neg", "-a"),
    "positive": ("pos", "+a"),
    "abs": ("abs", "abs(a)"),
    "bitwise_not": ("invert", "~a"),
}


def has_tensor_first(case: Case) -> bool:
    return not isinstance(case.operands[0], Scalar)


def fits_in_first(case: Case) -> bool:
    shape = np.broadcast_shapes(*(x.shape for x in case.operands))
    fits = can_be_overwritten(replace(case, target="in-place"), shape)
    return fits and (case.op != "div" or is_inexact(case.dtype))


def operator(name: str, template: str, **details: Any) -> Api:
    details = {"takes": has_tensor_first, **details}
    return Api(f"torch.Tensor.__{name}__", template=template, **details)


def in_three_forms(name: str, sign: str) -> list[Api]:
    return [
        operator(name, f"a {sign} b"),
        operator(f"r{name}", f"a {sign} b", takes=lambda case: not has_tensor_first(case)),
        operator(f"i{name}", f"a.clone().__i{name}__(b)", takes=fits_in_first),
    ]


APIS = {
    **{op: in_three_forms(*each) for op, each in ARITHMETIC.items()},
    **{op: [operator(op, f"a {sign} b")] for op, sign in COMPARISONS.items()},
    **{op: [operator(*each)] for op, each in UNARY.items()},
    "matmul": [
        operator("matmul", "a @ b", promotes=False),
        operator("rmatmul", "b.__rmatmul__(a)", promotes=False),
    ],
}
