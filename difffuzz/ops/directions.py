"""The tangents and cotangents of a case, as arrays."""

import numpy as np

from difffuzz.model.case import Case, Dense, Operand, Scalar
from difffuzz.model.derivative import Derivative
from difffuzz.model.dtypes import Array, Shape, as_complex, cast, component, is_inexact, kind
from difffuzz.ops.op import Op, ResultDtype


def directions(op: Op, case: Case, shape: Shape) -> list[Operand]:
    """One for each derivative. `shape` is that of the op's result.

    A direction that goes with a sparse operand is zero wherever that operand stores nothing.
    """
    found: list[Operand] = []
    like: Operand | None = None  # the operand whose shape the result has so far, if any has
    for derivative in case.derivatives:
        operand = case.operands[derivative.wrt]
        if derivative.mode == "forward":
            found.append(_like(operand, derivative))
            continue
        if like is None:
            found.append(Dense(_filled(derivative, shape, _cotangent_dtype(op, case, derivative))))
        else:
            found.append(Dense(_like(like, derivative).to_dense()))
        like = operand
    return found


def evident_dtype(op: Op, case: Case) -> str | None:
    """The dtype of the op's result, where every library has the same idea of it."""
    dtypes = {array.dtype for array in case.arrays} - {"bool"}
    has_complex_number = any(isinstance(x, Scalar) and x.values.imag.any() for x in case.operands)
    if len(dtypes) > 1 or has_complex_number or op.result_dtype is ResultDtype.UNRULED:
        return None
    dtype = str(case.options.get("dtype", *dtypes))
    return {ResultDtype.COMPONENT: component, ResultDtype.COMPLEX: as_complex}.get(
        op.result_dtype, str
    )(dtype)


def _cotangent_dtype(op: Op, case: Case, derivative: Derivative) -> str:
    """Where it is not evident, the script converts the cotangent to the dtype that it finds."""
    if dtype := evident_dtype(op, case):
        return dtype
    dtype = next(array.dtype for array in case.arrays if is_inexact(array.dtype))
    has_complex = any(kind(operand.dtype) == "complex" for operand in case.operands)
    may_be_complex = has_complex or op.result_dtype is ResultDtype.UNRULED
    is_complex = may_be_complex and any(number.imag for number in derivative.direction)
    return as_complex(dtype) if is_complex else component(dtype)


def _like(operand: Operand, derivative: Derivative) -> Operand:
    """It never repeats itself as an expanded operand does, so that a plain call has the same."""
    values = _filled(derivative, operand.values.shape, operand.dtype)
    return Dense(values) if isinstance(operand, Dense) else operand.with_values(values)


def _filled(derivative: Derivative, shape: Shape, dtype: str) -> Array:
    return np.resize(cast(derivative.direction, dtype), shape)
