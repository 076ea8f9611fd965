"""The steps of a program as single calls, which their ops can check and their APIs can spell."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from difffuzz.model.case import OPERAND_NAMES, Case, Dense, Index, Scalar
from difffuzz.model.dtypes import Shape
from difffuzz.model.errors import InvalidCase
from difffuzz.model.program import Program, Step
from difffuzz.ops.gathers import check_size
from difffuzz.ops.op import Op
from difffuzz.registry import REGISTRY

MAX_VALUE_ELEMENTS = 2**16  # of any one array of a program


class Plan(NamedTuple):
    """What is known of a program's first call without running it."""

    calls: list[Case]  # of each step, with zeros for the arrays that steps have made
    shapes: dict[str, Shape]  # of each variable, at the end


def can_be_a_step(op: Op) -> bool:
    """A compiler has to know the shape of its result, and may draw other random numbers."""
    is_random = op.family == "sampler"
    is_choosy = op.family == "distribution"  # another step's result is seldom in its domain
    return not (op.is_sparse or op.state or op.has_data_dependent_shape or is_random or is_choosy)


def call_of(step: Step, values: Mapping[str, Dense]) -> Case:
    """Of a loop, its first turn. Raises InvalidCase."""
    op, operands = REGISTRY.ops[step.op], [values[name] for name in step.arguments]
    if step.form == "scan":
        if len(operands) < 2 or not (operands[1].shape and operands[1].size):
            raise InvalidCase("a scan needs rows to run over")
        operands[1] = Dense(operands[1].values[0, ...])
    for place, x in enumerate(operands):
        is_option = place >= len(operands) - len(step.array_options)
        is_index = isinstance(x, Index) if is_option else place in op.index_places
        operands[place] = (Index if is_index else Scalar if type(x) is Scalar else Dense)(x.values)
    return Case(step.op, tuple(operands), step.options, array_options=step.array_options)


def has_a_fixed_shape(call: Case) -> bool:
    """Whether its result would have the same shape with zeros for all its indices."""
    if not any(isinstance(x, Index) for x in call.operands):
        return True
    operands = (
        Index(np.zeros_like(x.values)) if isinstance(x, Index) else x for x in call.operands
    )
    try:
        return _shape_of(replace(call, operands=tuple(operands))) == _shape_of(call)
    except InvalidCase:  # they have to be distinct, say
        return True


def shape_after(step: Step, values: Mapping[str, Dense], of_call: Shape) -> Shape:
    rows = values[step.arguments[1]].shape[:1] if step.form == "scan" else ()
    return rows + of_call


def plan(program: Program) -> Plan:
    """Raises InvalidCase unless it is safe to write out and to run."""
    values = {each.name: each.first for each in program.inputs}
    _check_inputs(program)
    calls = []
    for number, step in enumerate(program.steps, 1):
        try:
            _check_step(program, step, values)
            calls.append(call := call_of(step, values))
            shape = shape_after(step, values, _shape_of(call))
            check_size(int(np.prod(shape)), MAX_VALUE_ELEMENTS)
        except InvalidCase as problem:
            raise InvalidCase(f"step {number}: {problem}") from None
        values[step.result] = Dense(np.zeros(shape, np.int64))
    if not set(program.outputs) <= values.keys():
        raise InvalidCase("an output of the program does not exist")
    return Plan(calls, {name: x.shape for name, x in values.items()})


def shapes_by_call(program: Program) -> list[dict[str, Shape]]:
    """Raises InvalidCase."""
    return [plan(call).shapes for call in program.each_call()]


def _check_inputs(program: Program) -> None:
    if len({each.name for each in program.inputs}) < len(program.inputs):
        raise InvalidCase("two inputs have one name")
    for each in program.inputs:
        if len(each.values) != program.calls:
            raise InvalidCase(f"{each.name} is not given for each call")
        if each.size_of:
            array = program.input(each.size_of[0])
            if not (each.is_number and array and each.size_of[1] < len(array.first.shape)):
                raise InvalidCase(f"{each.name} is not the size of an input's axis")
        if each.formula:
            number = program.input(each.formula.number)
            is_direct = number and number.is_number and not (number.formula or each.size_of)
            if not (each.is_number and is_direct and each.formula.constant):
                raise InvalidCase(f"{each.name} is not worked out from another of the numbers")


def _check_step(program: Program, step: Step, values: Mapping[str, Dense]) -> None:
    if step.op not in REGISTRY.ops or not can_be_a_step(op := REGISTRY.ops[step.op]):
        raise InvalidCase(f"this difffuzz has no op called {step.op[:40]!r} for programs")
    op.api(step.api)
    if not set(step.reads) <= values.keys() or (step.result in values) != step.writes:
        raise InvalidCase("it reads a variable that does not exist yet, or makes one that does")
    if not 0 <= len(step.arguments) - len(step.array_options) <= len(OPERAND_NAMES):
        raise InvalidCase("it has too few arguments, or too many")
    if (step.form != "call" and not step.arguments) or (step.form == "cond") != bool(
        step.condition
    ):
        raise InvalidCase(f"its arguments are not those of the form {step.form}")
    if step.by_caller and step.writes:
        raise InvalidCase("the caller only reads")
    numbers = {each.name for each in program.inputs if each.is_number}
    if not all(
        option in step.options and x in numbers for option, x in step.passed_options.items()
    ):
        raise InvalidCase("only a Python number can be passed for an option that it has")


def _shape_of(call: Case) -> Shape:
    op = REGISTRY.ops[call.op]
    op.check_options(call)
    try:
        return op.gathered(call).shape
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise InvalidCase(f"{op.name} does not take these arguments: {error}") from None
