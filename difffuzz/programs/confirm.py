"""From a shrunk program to a finding: see it again alone, and learn which layer is guilty."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from difffuzz.backends.backend import Backend
from difffuzz.execute.crashes import obstacle_to_compiling
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.errors import InvalidCase
from difffuzz.model.finding import Answer, Finding
from difffuzz.model.outcome import Refused
from difffuzz.model.program import Program
from difffuzz.model.verdict import Ruling
from difffuzz.programs import describe, rounding
from difffuzz.programs.baseline import Baseline
from difffuzz.programs.compiling import ProgramOutcome, run_alone
from difffuzz.programs.editing import renumbered
from difffuzz.programs.failure import ProgramFailure
from difffuzz.programs.judge import MANY_PAIRS

CONFIRMATIONS = 2


def confirmed(shrunk: ProgramFailure) -> Finding | None:
    calls = shrunk.program.calls if shrunk.is_crash else shrunk.call + 1
    program = renumbered(shrunk.program).with_calls(range(calls))
    hits = list(filter(None, (_seen_alone(program, shrunk.backend) for _ in range(CONFIRMATIONS))))
    if not hits or (hits[0][0].is_crash and obstacle_to_compiling(shrunk.backend)):
        return None
    return _finding(*hits[0], hits=len(hits))


def _seen_alone(program: Program, backend: Backend) -> tuple[ProgramFailure, ProgramOutcome] | None:
    """It runs the snippet's own text in a fresh process. A snippet looks at the last call."""
    with backend.as_in_a_snippet(), suppress(InvalidCase):
        baseline = Baseline.of(program, backend)
        outcome = run_alone(baseline, backend.compiler.layers[-1], spelled_out=True)
        failure = ProgramFailure.of(baseline, outcome, MANY_PAIRS)
        if failure and (failure.is_crash or failure.call == program.calls - 1):
            return None if failure.is_excused else (failure, outcome)
    return None


def _finding(failure: ProgramFailure, outcome: ProgramOutcome, hits: int) -> Finding:
    program, mismatch = failure.program, replace(failure.mismatch, key=failure.key)
    stopped = list(_stopped_early(failure))
    layer = next(
        (name for name, x in stopped if x.ruling == "wrong"), failure.backend.compiler.layers[-1]
    )
    guilty = Answer(mismatch.key.api, describe.outcome_text(program, mismatch, outcome), "wrong")
    dtypes = {array.dtype for array in failure.baseline.traces[0].arrays.values()}
    return Finding(
        mismatch,
        program.as_case,
        summary=describe.summary(failure),
        truth=describe.outcome_text(program, mismatch, failure.baseline.eager),
        answers=(guilty, *(answer for _, answer in stopped), *_in_float64(failure)),
        needs=tuple(describe.needs(failure, layer)),
        dtypes=tuple(name for name in DTYPES if name in dtypes),
        seen=(failure.backend.environment,),
        hits=hits,
        tries=CONFIRMATIONS,
        layer=layer,
    )


def _stopped_early(failure: ProgramFailure) -> Iterator[tuple[str, Answer]]:
    """What each earlier layer of the compiler gives."""
    for layer in failure.backend.compiler.layers[:-1]:
        outcome = run_alone(failure.baseline, layer, spelled_out=True)
        text = describe.outcome_text(failure.program, failure.mismatch, outcome)
        yield layer, Answer(f"{failure.key.api} up to {layer}", text, _ruling(failure, outcome))


def _ruling(failure: ProgramFailure, outcome: ProgramOutcome) -> Ruling:
    if isinstance(outcome, Refused):
        return "refuses"
    return "wrong" if ProgramFailure.of(failure.baseline, outcome) else "right"


def _in_float64(failure: ProgramFailure) -> Iterator[Answer]:
    """It shows that the eager value is no accident of rounding."""
    if failure.key.is_numeric:
        wide = [rounding.in_float64(failure.baseline.traces[-1])]
        yield Answer(
            "eager, in float64",
            describe.outcome_text(failure.program, failure.mismatch, wide),
            "right",
        )
