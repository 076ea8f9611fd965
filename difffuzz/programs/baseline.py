"""What a program does eagerly, which is what its compiled form has to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from difffuzz.backends.backend import Backend
from difffuzz.backends.program_script import ProgramWriter, subject_text
from difffuzz.model.dtypes import Shape
from difffuzz.model.errors import InvalidCase
from difffuzz.model.program import Program, Subject
from difffuzz.programs.observe import Observed, observe_eagerly
from difffuzz.programs.sketch import Sketch
from difffuzz.programs.trace import Trace

Observation = Mapping[Subject, Observed]  # of one call


@dataclass(frozen=True, eq=False)
class Baseline:
    program: Program
    traces: Sequence[Trace]  # for each call
    eager: Sequence[Observation]

    @classmethod
    def of(cls, program: Program, backend: Backend, kind: type[Trace] = Trace) -> Self:
        """Raises InvalidCase unless each call is sound."""
        return cls.of_traces([kind.of(call, backend) for call in program.each_call()])

    @classmethod
    def of_traces(cls, traces: Sequence[Trace]) -> Self:
        """Raises InvalidCase unless they are calls of one function."""
        calls = zip(*(trace.program.inputs for trace in traces), strict=True)
        inputs = (replace(each[0], values=tuple(x.first for x in each)) for each in calls)
        program = replace(traces[0].program, inputs=tuple(inputs))
        traces = traces[: program.calls]
        if not (program.compiled_steps and program.subjects):
            raise InvalidCase("there is nothing to compile, or nothing to compare")
        lines = ProgramWriter(traces[0].backend.dialect).lines(program)
        if any(trace.lines != lines for trace in traces):
            raise InvalidCase("its calls are not of one function")
        if program.differentiated:
            return cls(program, traces, [_with_gradients(trace) for trace in traces])
        subjects = program.subjects
        return cls(
            program, traces, [{x: trace.arrays[x.name] for x in subjects} for trace in traces]
        )

    @property
    def is_sketched(self) -> bool:
        return isinstance(self.traces[0], Sketch)

    @property
    def backend(self) -> Backend:
        return self.traces[0].backend


def quickest_trace(backend: Backend) -> type[Trace]:
    return Sketch if backend.compiler.sketches else Trace


def _with_gradients(trace: Trace) -> Observation:
    backend, program = trace.backend, trace.program
    writer = ProgramWriter(backend.dialect)
    call = writer.call(program, trace.lines, "program", 0, shapes_in(trace))
    subjects = [subject_text(program, each) for each in program.subjects]
    if isinstance(trace, Sketch):
        run = writer.compiler.unoptimised(call, subjects)
    else:
        run = [*writer.compiler.eagerly(program.steps, call), f"keep({', '.join(subjects)})"]
    backend.preload(backend.dialect.tape_needs)
    script = [*writer.definition(program, trace.lines), *run]
    return by_call(program, observe_eagerly(backend, script, writer.arrays))[0]


def shapes_in(trace: Trace) -> dict[str, Shape]:
    return {name: array.values.shape for name, array in trace.arrays.items()}


def calling(
    writer: ProgramWriter,
    program: Program,
    lines: Sequence[str],
    function: str,
    shapes: Sequence[Mapping[str, Shape]],
) -> list[str]:
    """Lines that make each call, and keep its subjects. There are `shapes` for each."""
    keep = f"keep({', '.join(subject_text(program, each) for each in program.subjects)})"
    calls = (writer.call(program, lines, function, *each) for each in enumerate(shapes))
    return [line for call in calls for line in (*call, keep)]


def by_call(program: Program, kept: Sequence[Observed]) -> list[Observation]:
    subjects, count = program.subjects, len(program.subjects)
    starts = range(0, len(kept), count)
    return [dict(zip(subjects, kept[i : i + count], strict=True)) for i in starts]
