"""A second opinion on an eager gradient, which the oracles of single steps do not see."""

from dataclasses import replace

import numpy as np

from difffuzz.backends.program_script import loss_weights
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import Array, cast, is_inexact
from difffuzz.model.errors import InvalidCase
from difffuzz.model.verdict import Mismatch
from difffuzz.programs.editing import with_input
from difffuzz.programs.rounding import in_float64
from difffuzz.programs.trace import Trace
from difffuzz.registry import REGISTRY

STEP = 1e-6  # of a central difference, on ordinary numbers in float64
NEAR = 0.1  # of the gap between the two gradients


def sides_with_the_compiler(trace: Trace, mismatch: Mismatch) -> bool:
    """Whether the slope of the eager loss is the compiled gradient, and so not the eager one."""
    if mismatch.operand is None or mismatch.at is None or _stops_a_gradient(trace):
        return False
    name = trace.program.subjects[mismatch.operand].name
    values = cast(trace.arrays[name].values, "float64")
    step = np.zeros_like(values)
    step[mismatch.at] = STEP
    try:
        as_laid_out = _loss(trace)
        above, below = (
            _loss(_with_values(trace, name, np.asarray(values + x))) for x in (step, -step)
        )
    except InvalidCase:
        return False
    got, want = float(mismatch.got), float(mismatch.want)
    # One element can only be moved in a contiguous copy, which `as_strided` would read otherwise.
    is_the_same_loss = np.isclose((above + below) / 2, as_laid_out, rtol=1e-9, atol=1e-9)
    slope = (above - below) / (2 * STEP)
    is_near = abs(slope - got) <= NEAR * min(max(abs(got), 1), abs(got - want))
    return bool(is_the_same_loss and is_near)


def _stops_a_gradient(trace: Trace) -> bool:
    """As `detach` does on purpose."""
    floats = (x.call.op for x in trace.executed if is_inexact(x.result.dtype) and x.call.operands)
    return not all(REGISTRY.ops[op].differentiable for op in floats)


def _with_values(trace: Trace, name: str, values: Array) -> Trace:
    program = with_input(trace.program, name, lambda x: replace(x, values=(Dense(values),)))
    return replace(trace, program=program)


def _loss(trace: Trace) -> float:
    results = [x.values for subject, x in in_float64(trace).items() if subject.role == "result"]
    return sum(float((cast(x, "float64") * loss_weights(x.shape)).sum()) for x in results)
