"""Keeping a program well formed when it is changed."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from difffuzz.model.case import Dense, Scalar
from difffuzz.model.program import Input, Program, Step


def with_true_sizes(program: Program) -> Program:
    """Each input that is the size of another gets that one's, or a constant if the axis is gone."""

    def updated(given: Input) -> Input:
        if not given.size_of:
            return given
        array, axis = program.input(given.size_of[0]), given.size_of[1]
        if not array or axis >= len(array.first.shape):
            return replace(
                given, values=given.values[:1] * program.calls, is_constant=True, size_of=None
            )
        return replace(given, values=tuple(Scalar(np.array(x.shape[axis])) for x in array.values))

    return replace(program, inputs=tuple(map(updated, program.inputs)))


def pruned(program: Program, *, keeps_writes: bool = True) -> Program:
    """Without the steps and inputs that nothing needs. A write may be needed by way of a view."""
    existing = set(program.names)
    outputs = tuple(dict.fromkeys(x for x in program.outputs if x in existing))
    needed, steps = set(outputs), list[Step]()
    for step in reversed(program.steps):
        if (step.writes and keeps_writes) or step.result in needed:
            steps.insert(0, step)
            needed.update(step.reads)
    needed |= {x.size_of[0] for x in program.inputs if x.size_of and x.name in needed}
    inputs = tuple(each for each in program.inputs if each.name in needed)
    return with_true_sizes(replace(program, inputs=inputs, steps=tuple(steps), outputs=outputs))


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
