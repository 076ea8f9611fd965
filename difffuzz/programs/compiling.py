"""Running programs compiled. Much of a compile's cost is fixed, so several share one function."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from difffuzz.backends.exceptions import Halted
from difffuzz.backends.program_script import ProgramWriter, indented
from difffuzz.model.outcome import Crashed, Obstructed, Refused
from difffuzz.model.program import Program, Subject
from difffuzz.programs.baseline import Baseline, Observation, by_call, calling, shapes_in
from difffuzz.programs.observe import Finished, observe

ProgramOutcome = Sequence[Observation] | Refused | Crashed  # of one program, in all its calls

_MEMBER = re.compile(r"\bp(\d+)_([xy]\d+)")  # a variable of a pack, with its program's number
_LINE = re.compile(r'"<program>", line (\d+), in program')


class Rewrite(NamedTuple):
    """A change that a compiler has made to a program's graph."""

    name: str  # the same for others of its kind
    baseline: Baseline
    results: frozenset[str]  # of the steps that it has changed


OnRewrite = Callable[[Rewrite], object]


def run_alone(baseline: Baseline, layer: str, *, spelled_out: bool = False) -> ProgramOutcome:
    """As its snippet would."""
    writer = ProgramWriter(baseline.backend.dialect, spelled_out=spelled_out)
    program, shapes = baseline.program, list(map(shapes_in, baseline.traces))
    lines = baseline.traces[0].lines
    script = [
        *writer.definition(program, lines),
        *writer.compiler.start,
        *writer.compiler.wrapping(layer, is_dynamic=program.is_dynamic),
        *calling(writer, program, lines, "compiled", shapes),
    ]
    run = observe(baseline.backend, script, writer.arrays, writer.compiler.max_seconds)
    baseline.backend.clock.charge(writer.compiler.typical_seconds * 3)
    return run.outcome if isinstance(run, Halted) else by_call(program, run.kept)


def run_packed(
    baselines: Sequence[Baseline], layer: str, on_rewrite: OnRewrite = lambda rewrite: None
) -> list[ProgramOutcome]:
    """A fault that shows here may be another program's doing, so it has to be seen alone too."""
    outcomes: dict[Baseline, ProgramOutcome] = {}
    for (_, is_resized), alike in groupby(sorted(baselines, key=_kind), _kind):
        group = list(alike)
        compiler = group[0].backend.compiler
        size = compiler.pack_size if layer == compiler.layers[-1] else compiler.screened_pack_size
        size = compiler.resized_pack_size if is_resized else size
        for start in range(0, len(group), size):
            outcomes |= _run_pack(group[start : start + size], layer, on_rewrite)
    return [outcomes[each] for each in baselines]


def _kind(baseline: Baseline) -> tuple[bool, bool]:
    return baseline.program.is_dynamic, baseline.program.is_resized


def _run_pack(
    pack: Sequence[Baseline], layer: str, on_rewrite: OnRewrite
) -> dict[Baseline, ProgramOutcome]:
    if len(pack) <= 1:
        return {each: run_alone(each, layer) for each in pack}
    backend, calls = pack[0].backend, max(each.program.calls for each in pack)
    writer, joined = ProgramWriter(backend.dialect), _joined(pack, calls)
    compiler, lines = writer.compiler, writer.lines(joined)
    shapes = [
        {
            _name_in_pack(number, name): shape
            for number, each in enumerate(pack)
            for name, shape in shapes_in(each.traces[min(call, len(each.traces) - 1)]).items()
        }
        for call in range(calls)
    ]
    script = [
        *writer.definition(joined, lines),
        *compiler.start,
        *compiler.wrapping(layer, is_dynamic=joined.is_dynamic),
        f"with adapter.compiling_a_pack(recompiles={joined.is_resized}):",
        *indented(calling(writer, joined, lines, "compiled", shapes)),
    ]
    run = observe(backend, script, writer.arrays, 2 * compiler.max_seconds)
    backend.clock.charge(compiler.typical_seconds * len(pack))
    if isinstance(run, Halted):
        if isinstance(run.outcome, Obstructed):
            return dict.fromkeys(pack, run.outcome)
        again = partial(_run_pack, layer=layer, on_rewrite=on_rewrite)
        return _run_in_parts(pack, again, _culprit(run.error, script))
    for rewrite in _rewrites(run, pack, script):
        on_rewrite(rewrite)
    observations = by_call(joined, run.kept)
    return {each: _part_of(observations, number, each.program) for number, each in enumerate(pack)}


def _name_in_pack(number: int, name: str) -> str:
    return f"p{number}_{name}"


def _joined(pack: Sequence[Baseline], calls: int) -> Program:
    """One that has fewer calls than the others repeats its last."""
    parts = []
    for number, program in enumerate(each.program for each in pack):
        padded = program.with_calls([min(call, program.calls - 1) for call in range(calls)])
        parts.append(padded.renamed({x: _name_in_pack(number, x) for x in program.names}))
    return Program(
        tuple(each for part in parts for each in part.inputs),
        tuple(step for part in parts for step in part.steps),
        tuple(name for part in parts for name in part.outputs),
        parts[0].is_dynamic,
    )


def _part_of(calls: Sequence[Observation], number: int, program: Program) -> list[Observation]:
    own = {x: Subject(x.role, _name_in_pack(number, x.name)) for x in program.subjects}
    return [{x: call[in_pack] for x, in_pack in own.items()} for call in calls[: program.calls]]


def _rewrites(run: Finished, pack: Sequence[Baseline], script: Sequence[str]) -> Iterator[Rewrite]:
    for name, lines in run.rewrites:
        members = list(filter(None, (_MEMBER.search(script[line - 1]) for line in lines)))
        if len({member[1] for member in members}) == 1:  # or else only the pack has it
            yield Rewrite(name, pack[int(members[0][1])], frozenset(x[2] for x in members))


def _culprit(error: str, script: Sequence[str]) -> int | None:
    """The number of the program that an error points to, if it does."""
    lines = [script[int(number) - 1] for number in _LINE.findall(error)]
    member = _MEMBER.search(lines[-1] if lines else error)
    return int(member[1]) if member else None


def _run_in_parts(
    pack: Sequence[Baseline],
    run: Callable[[Sequence[Baseline]], dict[Baseline, ProgramOutcome]],
    culprit: int | None,
) -> dict[Baseline, ProgramOutcome]:
    """An error may point to the wrong program. Halving then finds the right one."""
    outcomes = {} if culprit is None else run([pack[culprit]])
    rest = [each for each in pack if each not in outcomes]
    is_found = any(isinstance(each, Refused | Crashed) for each in outcomes.values())
    middle = 0 if is_found else len(rest) // 2
    return outcomes | run(rest[:middle]) | run(rest[middle:])
