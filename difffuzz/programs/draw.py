"""Drawing whole programs: their steps, their outputs, and the calls to make of them."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
from hypothesis import strategies as st
from hypothesis.errors import Flaky

from difffuzz.backends.backend import Backend
from difffuzz.backends.compiler import compiler_of
from difffuzz.backends.dialect import Dialect
from difffuzz.generate.draw import RUN_LENGTH, examples
from difffuzz.generate.primitives import SEEDS, integers
from difffuzz.generate.scope import Scope
from difffuzz.model.case import Dense, Index, Scalar
from difffuzz.model.dtypes import is_inexact, repeated
from difffuzz.model.errors import InvalidCase
from difffuzz.model.program import Input, Program
from difffuzz.ops.steps import can_be_a_step
from difffuzz.programs import inputs
from difffuzz.programs.baseline import Baseline
from difffuzz.programs.builder import Builder
from difffuzz.programs.editing import with_true_sizes
from difffuzz.registry import REGISTRY

LENGTHS = (4, 3, 5, 2, 6, 3, 4, 5, 7, 8, 10, 12)  # a motif of several steps may go past these,
MAX_LENGTH = 14  # but not past this
MAX_MISSES = 12  # motifs that add nothing, before a program is left as it is
MISSES_TO_START_ANEW = 4

# How a program is called after the first time: not at all; with other numbers in its arrays; with
# other sizes and Python numbers too; or that, having been compiled for any sizes from the start.
Calling = Literal["once", "other values", "other sizes", "dynamic"]


@dataclass(frozen=True)
class ProgramScope:
    ops: Collection[str]
    dtypes: tuple[str, ...]
    calling: Calling = "once"
    has_gradients: bool = False
    lengths: tuple[int, ...] = LENGTHS
    max_steps: int = MAX_LENGTH


@cache
def ops_for(dialect: Dialect, names: tuple[str, ...]) -> Collection[str]:
    """Those of these ops that its programs can have, in order."""
    compiler = compiler_of(dialect)
    return dict.fromkeys(
        op.name
        for op in map(REGISTRY.ops.__getitem__, names)
        if can_be_a_step(op)
        if any(api.library in dialect.libraries and compiler.takes(api) for api in op.apis)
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
    if not draw(SEEDS):
        return None  # every run of Hypothesis opens with this example, which is then thrown away
    b = Builder(draw, Scope(scope.dtypes, ()), backend, scope.ops, scope.max_steps)
    _add_steps(b, b.pick(*scope.lengths))
    program = replace(b.trace.program, outputs=_outputs(b))
    if scope.has_gradients:
        program = _with_gradients(b, program)
    wishes = [program] if scope.calling == "once" else [_called_again(b, program, "other values")]
    if scope.calling in ("other sizes", "dynamic"):
        wishes = [_called_again(b, program, x) for x in (scope.calling, "other numbers")] + wishes
    for wish in (*wishes, program):
        with suppress(InvalidCase):
            wish = replace(wish, is_dynamic=scope.calling == "dynamic")
            return Baseline.of(wish, backend, type(b.trace), b.trace)
    return None


def _add_steps(b: Builder, length: int) -> None:
    motifs = [x for x in REGISTRY.motifs if x.form in b.compiler.forms for _ in range(x.weight)]
    misses = 0
    while (before := len(b.trace.executed)) < length and misses < MAX_MISSES:
        b.may_start_anew = not before or misses >= MISSES_TO_START_ANEW
        with suppress(InvalidCase):
            motifs[b.draw(integers(0, len(motifs) - 1))].add(b)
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
    returns_more = b.pick(False, False, True)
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


def _called_again(b: Builder, program: Program, how: str) -> Program:
    """A compiler may specialise on a size or a number until it has changed, so those get two more
    calls. One side grows wherever it is found, which keeps most programs valid."""
    arrays = [x.first for x in program.inputs if x.is_passed]
    sides = sorted({side for x in arrays for side in x.shape if side > 1})
    grown = b.pick(*sides) if sides and how in ("other sizes", "dynamic") else None
    increases = [0] if how == "other values" else [b.pick(1, 2), b.pick(3, 5, 13)]
    later = (
        replace(x, values=(x.first, *(_varied(b, x, grown, more) for more in increases)))
        for x in program.inputs
    )
    return with_true_sizes(replace(program, inputs=tuple(later)))


def _varied(b: Builder, given: Input, grown: int | None, more: int) -> Dense:
    first = given.first
    if not given.is_passed:
        return first
    if isinstance(first, Scalar):
        return first.with_values(np.array(first.values + more))
    shape = tuple(side + more if side == grown else side for side in first.shape)
    if isinstance(first, Index) or not first.size:
        return first.with_values(repeated(first.values, shape))
    return first.with_values(inputs.shuffled(b, first.values, shape))
