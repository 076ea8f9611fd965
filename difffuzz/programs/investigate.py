"""From a failing program to a new finding, or to the entry that its fault already has."""

from dataclasses import replace

from difffuzz.backends.spec import Spec
from difffuzz.investigate.investigator import Shared, Unconfirmed
from difffuzz.investigate.known import KnownFailures, Recurred
from difffuzz.model.errors import InvalidCase
from difffuzz.model.finding import Finding
from difffuzz.model.verdict import Key
from difffuzz.programs.baseline import Baseline
from difffuzz.programs.compiling import run_alone
from difffuzz.programs.confirm import confirmed
from difffuzz.programs.failure import ProgramFailure
from difffuzz.programs.shrink.shrinker import ProgramShrinker

SHRINK_SECONDS = 90.0
CRASH_SHRINK_SECONDS = 30.0  # each candidate that crashes takes its whole pack with it
# Shrinks that must have led to an entry, before a program that holds all of that entry's steps is
# taken for it without one. A common fault would take up all the time otherwise.
TIMES_TO_TRUST = 2


class ProgramInvestigator:
    def __init__(self, known: KnownFailures, other_install: Spec | None = None) -> None:
        """A fault that the other install has too is of no interest."""
        self._known, self._other_install = known, other_install

    def investigate(self, failure: ProgramFailure) -> Finding | Recurred | Unconfirmed | Shared:
        if self._other_install and _shows_on(self._other_install, failure):
            return Shared(failure.key)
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
            if not (conclusion := Recurred(entry, where) if entry else confirmed(shrunk)):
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


def _shows_on(install: Spec, failure: ProgramFailure) -> bool:
    """In the same element, as one program may hold an old fault and a new one."""
    backend = failure.backend.pool.get(install.with_variant(failure.backend.dialect.variant).name)
    try:
        eager = Baseline.of(failure.program, backend)
    except InvalidCase:
        return False
    there = ProgramFailure.of(eager, run_alone(eager, backend.compiler.layers[-1]))
    return there is not None and there.is_like(failure) and _place(there) == _place(failure)


def _place(failure: ProgramFailure) -> object:
    return (failure.call, failure.mismatch.operand, failure.mismatch.at)


def _cheapest_layer(failure: ProgramFailure) -> str:
    """The first at which it shows. The last is where it was seen, and is not tried again."""
    compiler = failure.backend.compiler
    *earlier, last = compiler.layers
    for layer in filter(None, [*earlier, compiler.screen]):
        there = ProgramFailure.of(failure.baseline, run_alone(failure.baseline, layer))
        if there and there.is_like(failure):
            return layer
    return last
