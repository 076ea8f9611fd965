"""How far a compiler may move a program's results, by rounding in other places than eager does.

The program is run eagerly in float64, and then again with its inputs and the result of every step
disturbed by somewhat more than their own dtypes' rounding. Fusing, reassociating and keeping more
digits all stay within what that does. A tie, a comparison of near equals or a `floor` at a whole
number makes such runs jump, and then no value is held to be the right one.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from difffuzz.backends.program_script import ProgramWriter
from difffuzz.model.dtypes import FLOATS, Array, cast, is_inexact
from difffuzz.model.program import Input, Program, Step
from difffuzz.programs.baseline import Observation, by_call, calling, shapes_in
from difffuzz.programs.observe import observe_eagerly
from difffuzz.programs.trace import Executed, Trace

# Of a number's size. It is 4 roundings in a half type, and far more in the others, where a compiler
# has its own approximations of the special functions.
NOISE = {"float64": 2.0**-38, "float32": 2.0**-17, "float16": 2.0**-9, "bfloat16": 2.0**-6}


class Noise:
    """Random disturbances. Two with one seed and opposite signs fall on both sides of any tie."""

    def __init__(self, seed: int, sign: int) -> None:
        self._rng, self.sign = np.random.default_rng(seed), sign

    def like(self, values: Array, size: float) -> Array:
        return np.asarray(self.sign * size * self._rng.uniform(-1, 1, values.shape))


def in_float64(trace: Trace) -> Observation:
    """Raises InvalidCase."""
    return _run(trace, Noise(0, 0))


def disturbed_runs(trace: Trace, pairs: int) -> list[Observation]:
    """Raises InvalidCase."""
    return [_run(trace, Noise(seed, sign)) for seed, sign in product(range(pairs), (1, -1))]


def largest(*arrays: Array) -> float:
    """Of their finite numbers."""
    sizes = (np.abs(cast(each, "float64")) for each in arrays)
    return max((float(x.max(initial=0, where=np.isfinite(x))) for x in sizes), default=0)


def _run(trace: Trace, noise: Noise) -> Observation:
    writer = ProgramWriter(trace.backend.dialect)
    program = replace(
        trace.program,
        inputs=tuple(_widened_input(each, noise) for each in trace.program.inputs),
        steps=tuple(map(_widened_step, trace.program.steps)),
    )
    lines = [
        "; ".join([_line(writer, program, step, done), *_disturbance(writer, step, done, noise)])
        for step, done in zip(program.steps, trace.executed, strict=True)
    ]
    call = calling(writer, program, lines, "program", [shapes_in(trace)])
    script = writer.definition(program, lines) + writer.compiler.eagerly(program.steps, call)
    return by_call(program, observe_eagerly(trace.backend, script, writer.arrays))[0]


def _widened_input(given: Input, noise: Noise) -> Input:
    if given.is_number or not is_inexact(given.first.dtype):
        return given
    values = cast(given.first.values, "float64")
    values = values + noise.like(values, NOISE[given.first.dtype] * largest(values))
    return replace(given, values=(given.first.with_values(np.asarray(values)),))


def _widened_step(step: Step) -> Step:
    is_narrow = step.options.get("dtype") in FLOATS
    return replace(step, options={**step.options, "dtype": "float64"}) if is_narrow else step


def _line(writer: ProgramWriter, program: Program, step: Step, done: Executed) -> str:
    if step.options == done.call.options:
        return done.line
    return writer.line(program, step, replace(done.call, options=step.options))


def _disturbance(writer: ProgramWriter, step: Step, done: Executed, noise: Noise) -> list[str]:
    """One part is a factor, which disturbs the backward pass too. The other is in proportion to
    the step's largest number, as the error of a sum is."""
    name, values = step.result, done.result.values
    if done.is_view or not is_inexact(done.result.dtype):
        return []
    floats = [x for x in done.call.arrays if is_inexact(x.dtype)]
    size = max(NOISE[dtype] for dtype in (done.result.dtype, *(x.dtype for x in floats)))
    reach = size * largest(values, *(x.values for x in floats))
    addend, factor = noise.like(values, reach), 1 + noise.like(values, size)
    if step.writes:
        return [writer.compiler.added_in_place(name, writer.array(addend))]
    if noise.sign < 0:
        # What nearly cancels may come to exactly 0, which a division or a test of truth can tell.
        is_kept = (values == 0) | (np.abs(cast(values, "complex128")) > reach)
        addend, factor = addend * is_kept, factor * is_kept
    texts = (writer.array(np.asarray(each)) for each in (factor, addend))
    return [f"{name} = {name} * {next(texts)} + {next(texts)}"]
