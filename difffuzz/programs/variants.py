"""Variants of the steps that a compiler has rewritten.

A wrong rewrite is mostly right: for a positive factor, say, or the last axis. Once one has been
seen, small changes to its steps keep it going and try its other cases.
"""

from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from hypothesis import strategies as st

from difffuzz.generate.draw import RUN_LENGTH, examples
from difffuzz.generate.drawing import Drawing, with_side
from difffuzz.generate.scope import Scope
from difffuzz.model.case import Dense, Scalar
from difffuzz.model.dtypes import cast
from difffuzz.model.errors import InvalidCase
from difffuzz.model.options import Option
from difffuzz.model.program import Input, Program, Step
from difffuzz.programs import inputs
from difffuzz.programs.baseline import Baseline
from difffuzz.programs.compiling import Rewrite
from difffuzz.programs.editing import (
    fed_in,
    pruned,
    with_each_value,
    with_input,
    with_step,
    with_true_numbers,
)
from difffuzz.registry import REGISTRY

VARIANTS = 8  # of a rewrite, each time that it is due
MAX_DUE = 5  # after one batch of programs
# In how many batches it has been seen by then. One step alone has few cases to try.
_DUE_AT, _ALONE_DUE_AT = (1, 2, 3, 4, 8, 16, 64, 256), (1, 8, 64)
_USUAL_NUMBERS = (2, 0.5, -1, -2, 3, 0)


def due_for_variants(rewrites: Iterable[Rewrite], seen: MutableMapping[str, int]) -> list[Rewrite]:
    """It counts them as seen, but for those that are due and have to wait for the rarer ones.
    Symbolic sizes would make variants too slow."""
    due: list[Rewrite] = []
    by_name = {each.name: each for each in rewrites if not each.baseline.program.is_resized}
    for each in sorted(by_name.values(), key=lambda x: (len(x.results) < 2, seen.get(x.name, 0))):
        times = seen.get(each.name, 0) + 1
        is_due = times in (_DUE_AT if len(each.results) > 1 else _ALONE_DUE_AT)
        if not (is_due and len(due) == MAX_DUE):
            seen[each.name] = times
            due += [each] * is_due
    return due


def draw_variants(
    rewrites: Sequence[Rewrite], dtypes: tuple[str, ...], seed: int
) -> list[Baseline]:
    found = (_variants_of(x, dtypes, seed + place) for place, x in enumerate(rewrites))
    return [baseline for variants in found for baseline in variants]


def _variants_of(rewrite: Rewrite, dtypes: tuple[str, ...], seed: int) -> Iterator[Baseline]:
    if not (steps := excerpt(rewrite)).steps:
        return  # it has changed only a constant
    strategy = st.composite(_draw_variant)(steps, dtypes)
    texts = set()
    for program in examples(strategy, 2 * (RUN_LENGTH - 1), seed):
        with suppress(InvalidCase):
            baseline = Baseline.of(program, rewrite.baseline.backend)
            kinds = tuple((x.first.shape, x.first.dtype) for x in program.inputs)
            if (text := (*baseline.traces[0].lines, *program.outputs, kinds)) not in texts:
                texts.add(text)
                yield baseline
        if len(texts) == VARIANTS:
            return


def excerpt(rewrite: Rewrite) -> Program:
    """The changed steps, with those that the rewrite may have looked at."""
    whole = program = rewrite.baseline.program
    changed = [step for step in whole.steps if step.result in rewrite.results]
    wanted, ops = {x for step in changed for x in step.reads}, {step.op for step in changed}
    for step in whole.steps:
        if not (step.result in wanted or step.op in ops or step.writes or step.by_caller):
            program = fed_in(program, rewrite.baseline, step)
    read = {name for step in program.steps for name in step.reads}
    made = (step.result for step in program.compiled_steps if not step.writes)
    return pruned(replace(program, outputs=(*program.outputs, *(x for x in made if x not in read))))


def _draw_variant(draw: st.DrawFn, program: Program, dtypes: tuple[str, ...]) -> Program:
    d = Drawing(draw, Scope(dtypes, ()))
    for given in (each for each in program.inputs if each.is_number and d.flip()):
        program = _with_other_number(d, program, given)
    for step in (each for each in program.steps if each.options and d.flip()):
        program = with_step(program, step, _with_other_options(d, step))
    for change in (_other_side, _other_side, _other_dtype, _another_output):
        program = change(d, program) if d.sometimes() else program
    is_refilled = d.flip()
    for given in filter(_is_free, program.inputs):
        program = _with_values(program, given, partial(_refilled, d, is_new=is_refilled))
    return with_true_numbers(program)


def _is_free(given: Input) -> bool:
    return type(given.first) is Dense and not given.is_constant


def _with_values(program: Program, given: Input, change: Callable[[Dense], Dense]) -> Program:
    return with_input(program, given.name, partial(with_each_value, change=change))


def _refilled(d: Drawing, value: Dense, *, is_new: bool) -> Dense:
    """New numbers may leave an op's domain, which the old ones in another order do not."""
    if is_new or not value.size:
        return value.with_values(inputs.draw_values(d, value.shape, value.dtype))
    return value.with_values(inputs.shuffled(d, value.values, value.shape))


def _with_other_number(d: Drawing, program: Program, given: Input) -> Program:
    """A number that is passed still differs from call to call."""
    old = given.first.values.item()
    new = d.pick(-old, old + 1, old - 1, *_USUAL_NUMBERS)
    return _with_values(program, given, lambda x: Scalar(np.array(x.values.item() - old + new)))


def _with_other_options(d: Drawing, step: Step) -> Step:
    op, options = REGISTRY.ops[step.op], dict(step.options)
    names = [*options, *(x for x in op.choices if op.api(step.api).has(x))]
    for name in dict.fromkeys([d.pick(*names), d.pick(*names)]):
        options[name] = d.pick(*op.choices[name]) if name in op.choices else _near(d, options[name])
    return replace(step, options=options)


def _near(d: Drawing, option: Option) -> Option:
    if isinstance(option, bool):
        return not option
    if isinstance(option, int):
        return option + d.pick(1, -1, 1, 2, -2)
    if isinstance(option, tuple) and option:
        if d.flip():
            return tuple(d.draw(st.permutations(option)))
        place = d.integer(0, len(option) - 1)
        return with_side(option, place, option[place] + d.pick(1, -1))
    return -option if isinstance(option, float) else option


def _other_side(d: Drawing, program: Program) -> Program:
    """Of one input: it is then broadcast, or unlike its neighbours."""
    if not (arrays := [x for x in program.inputs if _is_free(x) and x.first.size > 1]):
        return program
    given = d.pick(*arrays)
    axis, is_one = d.axis(given.first.shape), d.flip()

    def resized(value: Dense) -> Dense:
        shape = with_side(value.shape, axis, 1 if is_one else value.shape[axis] + 2)
        return Dense(inputs.shuffled(d, value.values, shape))

    return _with_values(program, given, resized)


def _other_dtype(d: Drawing, program: Program) -> Program:
    for given in filter(_is_free, program.inputs):
        if given.first.dtype != "bool" and not given.needs_gradient:
            program = _with_values(program, given, lambda x: x.with_values(cast(x.values, d.dtype)))
    return program


def _another_output(d: Drawing, program: Program) -> Program:
    """A rewrite may forget that what it changes has other readers."""
    name = d.pick(*program.names[::-1][:3])
    is_new = not program.input(name) and name not in (*program.outputs, *program.parameters)
    return replace(program, outputs=(*program.outputs, name)) if is_new else program
