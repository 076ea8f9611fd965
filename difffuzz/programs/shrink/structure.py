"""Edits that take calls and steps away."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial

from difffuzz.model.program import Program, Step
from difffuzz.programs.editing import fed_in, pruned, with_step
from difffuzz.programs.failure import ProgramFailure

Edit = Callable[[Program], Program]


def fewer_calls(failure: ProgramFailure) -> Iterator[Edit]:
    last = failure.call
    for calls in dict.fromkeys([(last,), (0, last), tuple(range(last + 1))]):
        for is_dynamic in {False, failure.program.is_dynamic}:
            yield partial(_called, calls=calls, is_dynamic=is_dynamic, of=failure.program.calls)
    yield _without_gradients
    yield _with_the_first_arrays


def single_outputs(failure: ProgramFailure) -> Iterator[Edit]:
    """Most of a program has nothing to do with the array that is wrong."""
    program, place = failure.program, failure.mismatch.operand
    subjects = program.subjects if place is None else [program.subjects[place]]
    for role, name in subjects:
        yield partial(replace, outputs=(name,) if role == "result" else ())
        if role == "result":
            yield partial(_what_leads_to, name=name)


def single_steps(failure: ProgramFailure) -> Iterator[Edit]:
    """Many faults are of one step, and this finds those in one compile."""
    for step in failure.program.compiled_steps:
        yield partial(_only, failure=failure, kept=[step])


def fewer_steps(failure: ProgramFailure) -> Iterator[Edit]:
    program = failure.program
    for place, step in enumerate(program.steps):
        if not step.by_caller:
            yield partial(_only, failure=failure, kept=program.steps[: place + 1])
        if step.writes:
            yield partial(with_step, old=step, new=None)
            continue
        yield partial(fed_in, baseline=failure.baseline, step=step)
        for name in dict.fromkeys(step.arguments):
            if not (given := program.input(name)) or not given.is_number:
                yield partial(_bypassed, step=step, by=name)
    for name in program.outputs:
        yield partial(_without_output, name=name)


def _called(program: Program, calls: tuple[int, ...], is_dynamic: bool, of: int) -> Program:
    if program.calls != of:
        return program  # another edit has chosen its calls
    return replace(program.with_calls(calls), is_dynamic=is_dynamic)


def _without_gradients(program: Program) -> Program:
    return replace(program, inputs=tuple(replace(x, needs_gradient=False) for x in program.inputs))


def _with_the_first_arrays(program: Program) -> Program:
    """In every call, so that only its Python numbers change."""
    inputs = (
        x if x.is_number else replace(x, values=(x.first,) * program.calls) for x in program.inputs
    )
    return replace(program, inputs=tuple(inputs))


def _what_leads_to(program: Program, name: str) -> Program:
    return pruned(replace(program, outputs=(name,)), keeps_writes=False)


def _without_output(program: Program, name: str) -> Program:
    return replace(program, outputs=tuple(x for x in program.outputs if x != name))


def _only(program: Program, failure: ProgramFailure, kept: Collection[Step]) -> Program:
    """These steps, with the last one's result as the output."""
    *_, last = kept
    before = failure.program.steps[: failure.program.steps.index(last)]
    for step in program.steps:
        if step not in kept:
            is_needed = step in before and not step.writes
            program = (
                fed_in(program, failure.baseline, step)
                if is_needed
                else with_step(program, step, None)
            )
    is_an_input = last.result in program.parameters and last.writes
    return replace(program, outputs=() if is_an_input else (last.result,))


def _bypassed(program: Program, step: Step, by: str) -> Program:
    """One of its arguments takes its place."""
    steps = (x for x in program.steps if x.writes or x.result != step.result)
    names = {step.result: by}
    return replace(
        program,
        steps=tuple(x.renamed(names) if step.result in x.reads else x for x in steps),
        outputs=tuple(names.get(name, name) for name in program.outputs),
    )
