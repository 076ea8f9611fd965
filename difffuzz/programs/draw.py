"""Drawing whole programs: their steps, their outputs, and the calls to make of them."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

import numpy as np
from hypothesis import strategies as st
from hypothesis.errors import Flaky

from difffuzz.backends.backend import Backend
from difffuzz.backends.compiler import apis_for_programs
from difffuzz.backends.dialect import Dialect
from difffuzz.generate.draw import RUN_LENGTH, examples
from difffuzz.generate.primitives import SEEDS
from difffuzz.generate.scope import Scope
from difffuzz.model.case import Dense, Index, Scalar
from difffuzz.model.dtypes import INEXACT, is_inexact, repeated
from difffuzz.model.errors import InvalidCase
from difffuzz.model.program import MAX_CALLS, Program
from difffuzz.ops.steps import can_be_a_step
from difffuzz.programs import inputs
from difffuzz.programs.baseline import Baseline
from difffuzz.programs.builder import Builder
from difffuzz.programs.editing import with_each_value, with_true_numbers
from difffuzz.programs.motif import Motif, Theme
from difffuzz.registry import REGISTRY

LENGTHS = (4, 3, 5, 2, 6, 3, 4, 5, 7, 8, 10, 12)  # a motif of several steps may go past these,
MAX_LENGTH = 14  # but not past this
MAX_MISSES = 12  # motifs that add nothing, before a program is left as it is
MISSES_TO_START_ANEW = 4
THEMES: tuple[Theme | None, ...] = (None, None, "memory", "memory", "loops", "loops", "rewrites")

# How a program is called after the first time: not at all; with other numbers in its arrays; with
# other sizes and Python numbers too; or that, having been compiled for any sizes from the start.
Calling = Literal["once", "other values", "other sizes", "dynamic"]
RESIZED: tuple[Calling, ...] = ("other sizes", "dynamic")


@dataclass(frozen=True)
class ProgramScope:
    ops: Collection[str]
    dtypes: tuple[str, ...]
    calling: Calling = "once"
    has_gradients: bool = False
    lengths: tuple[int, ...] = LENGTHS
    themes: tuple[Theme | None, ...] = THEMES
    max_steps: int = MAX_LENGTH


@cache
def ops_for(dialect: Dialect, names: tuple[str, ...]) -> Collection[str]:
    """Those of these ops that its programs can have, in order."""
    return dict.fromkeys(
        op.name
        for op in map(REGISTRY.ops.__getitem__, names)
        if can_be_a_step(op) and apis_for_programs(dialect, op)
    )


def draw_programs(backend: Backend, scope: ProgramScope, count: int, seed: int) -> list[Baseline]:
    """Up to so many distinct ones, each with what it does eagerly."""
    strategy = st.composite(_draw_program)(backend, scope)
    try:
        drawn = examples(strategy, max(count, RUN_LENGTH - 1), seed)
    except Flaky:  # a library has answered one step in two ways, which the plain search is for
        return []
    return list({tuple(x.traces[0].lines): x for x in drawn if x}.values())[:count]


def _draw_program(draw: st.DrawFn, backend: Backend, scope: ProgramScope) -> Baseline | None:
    b = Builder(draw, Scope(scope.dtypes, ()), backend, scope.ops, scope.max_steps)
    b.is_resized = scope.calling in RESIZED
    themes = list(scope.themes)
    if scope.has_gradients:
        themes += ["gradients"] * (len(themes) // 2)
        b.dtype = b.dtype if is_inexact(b.dtype) else b.scope.within(INEXACT).draw_dtype(draw)
    _add_steps(b, b.pick(*scope.lengths), b.pick(*themes))
    program = replace(b.trace.program, outputs=_outputs(b), is_dynamic=scope.calling == "dynamic")
    if scope.has_gradients:
        program = _with_gradients(b, program)
    calls = [replace(b.trace, program=program)]
    for call in _further_calls(b, program, scope.calling) if program.steps else ():
        with suppress(InvalidCase):
            trace = type(b.trace).of(call, backend)
            calls += [trace] if trace.lines == b.trace.lines else []
        if len(calls) == (MAX_CALLS - 1 if b.is_resized else 2):
            break
    with suppress(InvalidCase):
        return Baseline.of_traces(calls)
    return None


def _weighted(b: Builder, theme: Theme | None) -> list[Motif]:
    usable = (x for x in REGISTRY.motifs if x.form in b.compiler.forms)
    return [x for x in usable for _ in range(x.themes.get(theme, 0) if theme else x.weight)]


def _add_steps(b: Builder, length: int, theme: Theme | None) -> None:
    """A fault needs several steps of a sort to meet, which they seldom do in an even mix."""
    every, themed = _weighted(b, None), _weighted(b, theme)
    misses = 0
    while (before := len(b.trace.executed)) < length and misses < MAX_MISSES:
        if not (number := b.draw(SEEDS)):
            return  # Hypothesis ends some examples in zeros, which would all make the same steps
        b.may_start_anew = not before or misses >= MISSES_TO_START_ANEW
        motifs = every if b.sometimes() or not themed else themed
        with suppress(InvalidCase):
            motifs[number % len(motifs)].add(b)
        misses = misses + 1 if len(b.trace.executed) == before else 0


def _outputs(b: Builder) -> tuple[str, ...]:
    """What nothing has read, what has been written through a view, and in some programs others too.

    A value that is returned cannot be fused away, but may wrongly share its memory.
    """
    program, arrays = b.trace.program, b.trace.arrays
    made = list(dict.fromkeys(x.result for x in program.compiled_steps if not x.writes))
    read = {name for step in program.steps if not step.writes for name in step.reads}
    read |= {x for step in program.steps for x in step.arguments if x != step.result}
    targets = (arrays[step.result] for step in program.steps if step.writes)
    bases = {next((x for x in made if arrays[x].overlaps(target)), "") for target in targets}
    returns_more = b.flip()
    return tuple(x for x in made if x not in read or x in bases or (returns_more and b.flip()))


def _with_gradients(b: Builder, program: Program) -> Program:
    """By most of the inputs. One that is written to stays out, as a model's buffers do."""
    arrays = b.trace.arrays
    targets = [arrays[step.result] for step in program.steps if step.writes]
    able = [
        x.name
        for x in program.inputs
        if x.is_passed and type(x.first) is Dense and is_inexact(x.first.dtype)
        if not any(target.overlaps(arrays[x.name]) for target in targets)
    ]
    chosen = [name for name in able if not b.sometimes()] or able
    marked = (replace(x, needs_gradient=x.name in chosen) for x in program.inputs)
    return replace(program, inputs=tuple(marked))


def _further_calls(b: Builder, program: Program, calling: Calling) -> Iterator[Program]:
    """The most wanted first. Many will not be sound.

    A compiler may specialise on a size or a number until it has changed twice. One side grows
    wherever it is found, which keeps most programs valid.
    """
    if calling in RESIZED:
        shapes = (each.first.shape for each in program.inputs if each.is_passed)
        sides = sorted({side for shape in shapes for side in shape if side > 1})
        read = [each.first.values.item() for each in program.inputs if each.size_of]
        for side in (*[*read, *b.draw(st.permutations(sides))][:2], None):
            for more in (b.pick(1, 2), b.pick(3, 5, 13)):
                yield _with_inputs(program, partial(_grown, b, side, more))
    if calling != "once":
        yield from (
            _with_inputs(program, partial(_refilled, b))
            for _ in range(1 if b.compiler.sketches else 2)
        )


def _with_inputs(program: Program, change: Callable[[Dense], Dense]) -> Program:
    changed = (with_each_value(x, change) if x.is_passed else x for x in program.inputs)
    return with_true_numbers(replace(program, inputs=tuple(changed)))


def _grown(b: Builder, side: int | None, more: int, value: Dense) -> Dense:
    if isinstance(value, Scalar):
        return value if value.dtype == "bool" else Scalar(np.array(value.values + more))
    shape = tuple(x + more if x == side else x for x in value.shape)
    if isinstance(value, Index) or not value.size:
        return value.with_values(repeated(value.values, shape))
    return value.with_values(inputs.shuffled(b, value.values, shape))


def _refilled(b: Builder, value: Dense) -> Dense:
    is_free = type(value) is Dense
    return value.with_values(inputs.draw_values(b, value.shape, value.dtype)) if is_free else value
