"""A case to and from its stored form, bit for bit."""

import sys
import typing
from collections.abc import Sequence
from dataclasses import replace
from math import prod

import msgspec
import numpy as np

from difffuzz.corpus import schema
from difffuzz.model import numerals
from difffuzz.model.case import (
    OPERAND_NAMES,
    SCALAR_DTYPES,
    Alias,
    Case,
    Dense,
    Index,
    Operand,
    Scalar,
)
from difffuzz.model.derivative import Derivative
from difffuzz.model.dtypes import DTYPES, Array, Shape, cast, is_inexact, numpy_dtype, repeated
from difffuzz.model.program import Formula, Input, Program, Step
from difffuzz.model.sparse import LAYOUTS, Sparse
from difffuzz.ops.op import MAX_ELEMENTS
from difffuzz.ops.steps import MAX_VALUE_ELEMENTS

_MAX_WRITTEN_OUT = 12  # a longer array that repeats itself is stored once over
_DENSE_LAYOUTS: dict[type, str] = {Scalar: "scalar", Index: "index"}
_Word = typing.TypeVar("_Word", bound=str)


def _interned(word: _Word) -> _Word:
    """msgspec omits a default only if it is the same object, and a job's process sends a copy."""
    return typing.cast("_Word", sys.intern(word))


def encode_case(case: Case) -> tuple[schema.Case, schema.CaseExtension | None]:
    """What format 1 can hold of it, and the rest."""
    derivatives = tuple(map(encode_derivative, case.derivatives))
    operands = [encode_operand(operand) for operand in case.operands]
    rest = msgspec.convert(replace(case, program=None), schema.CaseExtension, from_attributes=True)
    rest.program = _encode_program(case.program) if case.program else None
    stored = schema.Case(operands, dict(case.options), derivatives, _interned(case.target))
    return stored, None if rest == schema.CaseExtension() else rest


def decode_case(op: str, stored: schema.Case, rest: schema.CaseExtension | None) -> Case:
    """Raises ValueError. Whether it is a case of its op is for the op to say."""
    rest, count = rest or schema.CaseExtension(), len(stored.operands)
    if len(set(rest.array_options)) != len(rest.array_options) or len(rest.array_options) > count:
        raise ValueError("`array_options` must name distinct operands")
    if rest.program:
        return _decode_program(rest.program, stored.operands).as_case
    if count > len(OPERAND_NAMES):
        raise ValueError(f"a call has at most {len(OPERAND_NAMES)} operands")
    return Case(
        op,
        tuple(map(decode_operand, stored.operands)),
        stored.options,
        tuple(map(decode_derivative, stored.derivatives)),
        stored.target,
        rest.array_options,
        tuple(Alias(each.operand, each.base, each.how) for each in rest.aliases),
        rest.iterations,
        context=rest.context,
        cotangent_view=rest.cotangent_view,
    )


def _encode_program(program: Program) -> schema.Program:
    inputs = (
        schema.Input(
            x.name,
            tuple(map(encode_operand, x.values[1:])),
            x.is_constant,
            x.size_of,
            x.needs_gradient,
            x.formula,
            x.is_updated,
        )
        for x in program.inputs
    )
    steps = (schema.Step(**vars(replace(x, form=_interned(x.form)))) for x in program.steps)
    return schema.Program(tuple(inputs), tuple(steps), program.outputs, program.is_dynamic)


def _decode_program(stored: schema.Program, operands: Sequence[schema.Operand]) -> Program:
    if len(stored.inputs) != len(operands):
        raise ValueError("a program needs an operand for each of its inputs")
    inputs = []
    for x, first in zip(stored.inputs, operands, strict=True):
        values = tuple(map(_decode_input, (first, *x.later)))
        formula = x.formula and Formula(*x.formula)
        details = x.is_constant, x.size_of, x.needs_gradient, formula, x.is_updated
        inputs.append(Input(x.name, values, *details))
    steps = (Step(**msgspec.structs.asdict(step)) for step in stored.steps)
    return Program(tuple(inputs), tuple(steps), stored.outputs, stored.is_dynamic)


def _decode_input(stored: schema.Operand) -> Dense:
    _check_size(stored.shape, MAX_VALUE_ELEMENTS)
    if not isinstance(operand := decode_operand(stored), Dense):
        raise ValueError("the inputs of a program are dense")
    return operand


def encode_operand(operand: Operand) -> schema.Operand:
    values = operand.values.ravel()
    period = numerals.period(values)
    repeat = values.size > _MAX_WRITTEN_OUT and period < values.size
    stored = schema.Operand(
        layout=_DENSE_LAYOUTS.get(type(operand), "dense"),
        dtype=operand.dtype,
        shape=operand.shape,
        values=numerals.write_all(values[:period] if repeat else values),
        repeat=repeat,
    )
    if isinstance(operand, Sparse):
        stored.layout, stored.sparse_axes = operand.layout, operand.sparse_axes
        stored.coords = [tuple(row) for row in operand.coords.tolist()]
        stored.block, stored.uncoalesced = operand.block, operand.uncoalesced
    else:
        stored.view = _interned(operand.view)
    return stored


def decode_operand(stored: schema.Operand) -> Operand:
    """Raises ValueError."""
    if stored.dtype not in DTYPES:
        raise ValueError(f"{stored.dtype[:40]!r} is not a dtype")
    _check_size(stored.shape)
    if stored.layout == "dense":
        return Dense(_values(stored, stored.shape), stored.view)
    if stored.layout == "index":
        if is_inexact(stored.dtype):
            raise ValueError("an index must have whole numbers or truth values")
        return Index(_values(stored, stored.shape), stored.view)
    if stored.layout == "scalar":
        if stored.shape or stored.dtype not in SCALAR_DTYPES.values():
            raise ValueError("a scalar must have no axes, and the dtype of a Python number")
        return Scalar(_values(stored, ()))
    if stored.layout not in LAYOUTS:
        raise ValueError(f"{stored.layout[:40]!r} is not a layout")
    coords, axes = stored.coords, stored.sparse_axes
    if coords is None or axes is None or any(len(row) != axes for row in coords):
        raise ValueError("a sparse operand needs `sparse_axes`, and `coords` of that length")
    return Sparse(
        stored.layout,
        stored.shape,
        np.array(coords, np.int64).reshape(len(coords), axes),
        _values(stored, (len(coords), *stored.block, *stored.shape[axes:])),
        stored.block,
        stored.uncoalesced,
    )


def encode_derivative(derivative: Derivative) -> schema.Derivative:
    numbers = [
        numerals.write(x, "complex128" if x.imag else "float64") for x in derivative.direction
    ]
    return schema.Derivative(derivative.mode, derivative.wrt, numbers)


def decode_derivative(stored: schema.Derivative) -> Derivative:
    """Raises ValueError."""
    dtypes = ("complex128" if text.endswith("j") else "float64" for text in stored.direction)
    numbers = [numerals.read(*each).item() for each in zip(stored.direction, dtypes, strict=True)]
    parts = np.array(numbers, np.complex128).view(np.float64)
    if not (np.isfinite(parts) & (cast(cast(parts, "float16"), "bfloat16") == parts)).all():
        raise ValueError("a direction must have finite numbers that every float dtype holds")
    return Derivative(stored.mode, stored.wrt, tuple(numbers))


def _values(stored: schema.Operand, shape: Shape) -> Array:
    _check_size(shape)
    size, listed = prod(shape), len(stored.values)
    if not (0 < listed <= size if stored.repeat else listed == size):
        raise ValueError(f"an operand lists {listed} values where it needs {size}")
    data = b"".join(numerals.read(text, stored.dtype).tobytes() for text in stored.values)
    return repeated(np.frombuffer(data, numpy_dtype(stored.dtype)), shape)


def _check_size(shape: Shape, most: int = MAX_ELEMENTS) -> None:
    # An empty axis must not hide how long the others are.
    if prod(side or 1 for side in shape) > most:
        raise ValueError(f"shape {shape} is over the limit of {most:,} elements")
