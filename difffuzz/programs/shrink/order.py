"""Which of two programs is the simpler."""

import numpy as np

from difffuzz.model.case import Dense
from difffuzz.model.dtypes import DTYPES, cast
from difffuzz.model.numerals import period
from difffuzz.model.program import Program, Step
from difffuzz.programs.motif import StandIn
from difffuzz.registry import REGISTRY


def stand_ins() -> list[StandIn]:
    """The plainest first."""
    return [each for motif in REGISTRY.motifs for each in motif.stand_ins]


def complexity(program: Program) -> tuple[float, ...]:
    steps, inputs = program.steps, program.inputs
    values = [value for each in inputs for value in each.values]
    return (
        program.calls,
        program.is_dynamic,
        bool(program.differentiated),
        len(steps),
        sum((step.form != "call") + step.by_caller for step in steps),
        len(program.outputs),
        sum(map(_rank_of_op, steps)),
        sum(len(x.options) + len(x.passed_options) + len(x.arguments) for x in steps),
        sum((each.is_constant != each.is_number) + bool(each.formula) for each in inputs),
        sum(each.is_updated for each in inputs),
        sum(value.view != "contiguous" for value in values) + len(program.differentiated),
        sum(DTYPES.index(value.dtype) for value in values),
        sum(step.api != first_api(step) for step in steps),
        sum(value.size + len(value.shape) for value in values),
        sum(map(_length_in_digits, values)),
    )


def first_api(step: Step) -> str:
    """Its op's main one in the same library."""
    op = REGISTRY.ops[step.op]
    return next(api.name for api in op.apis if api.library == op.api(step.api).library)


def _rank_of_op(step: Step) -> int:
    names = [each.op for each in stand_ins()]
    return names.index(step.op) if step.op in names else len(names)


def _length_in_digits(value: Dense) -> int:
    numbers = cast(value.values.ravel()[: period(value.values)], "float64")
    return sum(len(np.format_float_positional(x, 3, trim="-")) for x in numbers)
