"""Keeping a program well formed when it is changed."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from difffuzz.model.case import Dense, Scalar
from difffuzz.model.program import Input, Program, Step
from difffuzz.programs.baseline import Baseline


def with_true_numbers(program: Program) -> Program:
    """Each number that comes from another input gets the values that it now has."""
    inputs = {each.name: each for each in program.inputs}
    for given in sorted(program.inputs, key=lambda each: bool(each.formula)):
        if given.source:
            inputs[given.name] = _worked_out(given, inputs.get(given.source))
    return replace(program, inputs=tuple(inputs.values()))


def as_a_constant(number: Input) -> Input:
    values = number.values[-1:] * len(number.values)
    return replace(number, values=values, is_constant=True, size_of=None, formula=None)


def _worked_out(number: Input, source: Input | None) -> Input:
    if source and number.formula:
        return replace(number, values=tuple(map(number.formula.of, source.values)))
    if source and number.size_of and (axis := number.size_of[1]) < len(source.first.shape):
        return replace(number, values=tuple(Scalar(np.array(x.shape[axis])) for x in source.values))
    return as_a_constant(number)


def pruned(program: Program, *, keeps_writes: bool = True) -> Program:
    """Without the steps and inputs that nothing needs. A write may be needed by way of a view."""
    existing = set(program.names)
    outputs = tuple(dict.fromkeys(x for x in program.outputs if x in existing))
    needed, steps = set(outputs), list[Step]()
    for step in reversed(program.steps):
        if (step.writes and keeps_writes) or step.result in needed:
            steps.insert(0, step)
            needed.update(step.reads)
    for given in sorted(program.inputs, key=lambda each: not each.formula):
        needed |= {given.source} if given.source and given.name in needed else set()
    inputs = tuple(each for each in program.inputs if each.name in needed)
    return with_true_numbers(replace(program, inputs=inputs, steps=tuple(steps), outputs=outputs))


def with_step(program: Program, old: Step, new: Step | None) -> Program:
    """An edit that is composed with others may find the step gone. It then does nothing."""
    steps = (new if step is old else step for step in program.steps)
    return replace(program, steps=tuple(filter(None, steps)))


def with_input(program: Program, name: str, change: Callable[[Input], Input]) -> Program:
    return replace(
        program, inputs=tuple(change(x) if x.name == name else x for x in program.inputs)
    )


def with_each_value(given: Input, change: Callable[[Dense], Dense]) -> Input:
    return replace(given, values=tuple(map(change, given.values)))


def renumbered(program: Program) -> Program:
    """Its inputs become x1, x2 and so on, and what its steps make y1, y2."""
    given = [each.name for each in program.inputs]
    shown_first = sorted(program.inputs, key=lambda x: x.is_number and not x.is_passed)
    names = {x.name: f"x{number}" for number, x in enumerate(shown_first, 1)}
    made = (name for name in program.names if name not in given)
    return program.renamed(names | {name: f"y{number}" for number, name in enumerate(made, 1)})


def fed_in(program: Program, baseline: Baseline, step: Step) -> Program:
    """An input with the step's eager result takes its place."""
    if step not in program.steps:
        return program
    place = baseline.program.steps.index(step)
    values = tuple(Dense(x.executed[place].result.values) for x in baseline.traces)
    is_written = any(x.writes and x.result == step.result for x in program.steps)
    has_gradient = bool(baseline.program.differentiated) and "float" in values[0].dtype
    given = Input(step.result, values, needs_gradient=has_gradient and not is_written)
    return replace(
        with_step(program, step, None),
        inputs=(*program.inputs, given),
        outputs=tuple(name for name in program.outputs if name != step.result),
    )
