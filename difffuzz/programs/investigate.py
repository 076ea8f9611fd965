"""From a failing program to a new finding, or to the entry that its fault already has."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from difffuzz.backends.program_script import ProgramWriter
from difffuzz.execute.crashes import obstacle_to_compiling
from difffuzz.investigate.investigator import Unconfirmed
from difffuzz.investigate.known import KnownFailures, Recurred
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.errors import InvalidCase
from difffuzz.model.finding import Answer, Finding
from difffuzz.model.outcome import Refused
from difffuzz.model.verdict import Key, Ruling
from difffuzz.programs import describe, rounding
from difffuzz.programs.baseline import Baseline
from difffuzz.programs.compiling import ProgramOutcome, run_alone
from difffuzz.programs.editing import renumbered
from difffuzz.programs.failure import ProgramFailure
from difffuzz.programs.judge import MANY_PAIRS
from difffuzz.programs.shrink.shrinker import ProgramShrinker

SHRINK_SECONDS = 60.0
CRASH_SHRINK_SECONDS = 15.0  # each candidate that crashes takes its whole pack with it
CONFIRMATIONS = 2
# Shrinks that must have led to an entry, before a program that holds all of that entry's steps is
# taken for it without one. A common fault would take up all the time otherwise.
TIMES_TO_TRUST = 2


class ProgramInvestigator:
    def __init__(self, known: KnownFailures) -> None:
        self._known = known

    def investigate(self, failure: ProgramFailure) -> Finding | Recurred | Unconfirmed:
        where = failure.backend.environment
        conclusion: Finding | Recurred | None
        if entry := self._entry_of(failure) or self._entry_within(failure):
            conclusion = Recurred(entry, where)
        else:
            seconds = CRASH_SHRINK_SECONDS if failure.is_crash else SHRINK_SECONDS
            deadline = failure.backend.clock.deadline(seconds)
            shrinker = ProgramShrinker(failure, _cheapest_layer(failure), deadline)
            shrunk = shrinker.shrink(lambda each: bool(self._entry_of(each)))
            entry = self._entry_of(shrunk)
            if not (conclusion := Recurred(entry, where) if entry else _confirmed(shrunk)):
                return Unconfirmed(shrunk.key)
            if conclusion.key in self._known.entries:  # it may have changed its key when run alone
                conclusion = Recurred(conclusion.key, where)
            self._remember(shrinker.path, conclusion.key)
        self._known.update(conclusion)
        return conclusion

    def _entry_of(self, failure: ProgramFailure) -> Key | None:
        known = self._known
        key = known.cache.shrank_to.get((failure.key, None), failure.key)
        return key if key in known.entries else None

    def _entry_within(self, failure: ProgramFailure) -> Key | None:
        for (key, traits), times in self._known.cache.reached.items():
            is_alike = replace(key, traits=failure.key.traits) == failure.key
            is_trusted = times >= TIMES_TO_TRUST and key.variant == failure.key.variant
            if is_alike and is_trusted and traits <= failure.traits and key in self._known.entries:
                return key
        return None

    def _remember(self, path: list[ProgramFailure], entry: Key) -> None:
        cache, reached = self._known.cache, (entry, frozenset(path[-1].traits))
        cache.shrank_to.update({(each.key, None): entry for each in path})
        cache.reached[reached] = cache.reached.get(reached, 0) + 1


def _cheapest_layer(failure: ProgramFailure) -> str:
    """The first at which it shows. The last is where it was seen, and is not tried again."""
    *earlier, last = ProgramWriter(failure.backend.dialect).compiler.layers
    for layer in earlier:
        there = ProgramFailure.of(failure.baseline, run_alone(failure.baseline, layer))
        if there and there.is_like(failure):
            return layer
    return last


def _confirmed(shrunk: ProgramFailure) -> Finding | None:
    """Run the snippet's own text in a fresh process, and write up what it shows."""
    backend, program = shrunk.backend, renumbered(shrunk.program)
    layers = ProgramWriter(backend.dialect).compiler.layers
    hits = []
    for _ in range(CONFIRMATIONS):
        with backend.as_in_a_snippet(), suppress(InvalidCase):
            baseline = Baseline.of(
                program.with_calls(range(program.calls if shrunk.is_crash else shrunk.call + 1)),
                backend,
            )
            outcome = run_alone(baseline, layers[-1], spelled_out=True)
            failure = ProgramFailure.of(baseline, outcome, MANY_PAIRS)
            is_in_last_call = failure and (
                failure.is_crash or failure.call == baseline.program.calls - 1
            )
            if failure and is_in_last_call and not failure.is_excused:
                hits.append((failure, outcome))
    if not hits or (hits[0][0].is_crash and obstacle_to_compiling(backend)):
        return None
    failure, outcome = hits[0]
    program, mismatch = failure.program, replace(failure.mismatch, key=failure.key)
    stopped = list(_stopped_early(failure))
    layer = next((name for name, x in stopped if x.ruling == "wrong"), layers[-1])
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
        seen=(backend.environment,),
        hits=len(hits),
        tries=CONFIRMATIONS,
        layer=layer,
    )


def _stopped_early(failure: ProgramFailure) -> Iterator[tuple[str, Answer]]:
    """What each earlier layer of the compiler gives."""
    for layer in ProgramWriter(failure.backend.dialect).compiler.layers[:-1]:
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
