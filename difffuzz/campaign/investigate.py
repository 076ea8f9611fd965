"""From the first sight of a fault to a new finding, or to the entry that it already has."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from difffuzz.backends.backend import HANG_SECONDS
from difffuzz.campaign.confirm import Confirmer
from difffuzz.campaign.inheritance import is_inherited
from difffuzz.campaign.ledger import Ledger, Recurred
from difffuzz.campaign.shrinking.candidates import Failure
from difffuzz.campaign.shrinking.shrinker import Shrinker
from difffuzz.campaign.survey import survey
from difffuzz.campaign.suspect import CHANCES, Suspect, as_garbage, is_same_symptom
from difffuzz.judge import traits
from difffuzz.judge.trial import Trial
from difffuzz.model.finding import Finding
from difffuzz.model.verdict import Key
from difffuzz.ops.op import Op

SHRINK_SECONDS = 12.0
MOST_FAILURES = 3  # to confirm sightings with one key
# The wait for each call while a fault is shrunk. A hang is then confirmed with a wait so much
# longer than a replay's that the replay cannot fail to see it.
PROMPT_SECONDS = 0.25
HANG_CONFIRMATION_SECONDS = 2 * HANG_SECONDS

Path = Sequence[Failure]  # from a sighting to what it shrank to


class Unconfirmed(NamedTuple):
    key: Key


class Inherited(NamedTuple):
    """A wrong derivative that follows from a fault of a lower order."""

    key: Key


Result = Finding | Recurred | Unconfirmed | Inherited


class Investigator:
    def __init__(self, ledger: Ledger, confirmer: Confirmer) -> None:
        self._ledger, self._confirmer = ledger, confirmer

    def recognise(self, suspect: Suspect, sighting: Failure) -> Result | None:
        """What a sighting is, if that takes no experiment."""
        ledger, key = self._ledger, sighting.fault.key
        if cause := ledger.cause_of(sighting) or (key.is_hang and ledger.hang_like(key)):
            return self._noted(Recurred(cause, suspect.backend.environment))
        if ledger.is_dismissed(sighting):
            return Inherited(key)
        return Unconfirmed(key) if ledger.muting.failures.get(key, 0) >= MOST_FAILURES else None

    def investigate(self, suspect: Suspect, sighting: Failure) -> Result:
        if known := self.recognise(suspect, sighting):
            return known
        result, failures = self._experiment(suspect, sighting), self._ledger.muting.failures
        if isinstance(result, Unconfirmed):
            failures[sighting.fault.key] = failures.get(sighting.fault.key, 0) + 1
        return self._noted(result)

    def _noted(self, result: Result) -> Result:
        if isinstance(result, Finding | Recurred):
            self._ledger.note(result)
        return result

    def _experiment(self, suspect: Suspect, sighting: Failure) -> Result:
        if (quick := _reproducing(suspect, sighting)) is None:
            return Unconfirmed(sighting.fault.key)
        compiles = suspect.backend.dialect.compiles
        patience = compiles.patience if compiles else 1
        patience *= 2 if sighting.fault.key.is_hang else 1  # each step costs a wait and a process
        deadline = time.monotonic() + SHRINK_SECONDS * patience
        path = self._like_sibling(quick, sighting) or self._shrink(quick, sighting, deadline)
        is_new = not self._entry_for(path[-1])
        if is_new and self._is_inherited(quick, path[-1]):
            self._ledger.dismiss(path)
            return Inherited(sighting.fault.key)
        if is_new and self._is_garbage(quick, path[-1]):
            # Which garbage comes out, if any does, says nothing about the cause: go on regardless.
            suspect = replace(suspect, gives_garbage=True)
            quick = replace(suspect, repeats=CHANCES)
            path += self._shrink(quick, _as_garbage(path[-1]), deadline)

        result: Finding | Recurred | None
        if cause := self._entry_for(path[-1]):
            result = _recurrence(quick, self._ledger.entries[cause], path)
        elif not (result := self._first_confirmed(suspect, quick, path)):
            return Unconfirmed(path[-1].fault.key)
        self._ledger.mute(path, result.key)
        return result

    def _like_sibling(self, suspect: Suspect, sighting: Failure) -> list[Failure]:
        """One API often calls another. It then gives the very same number on the other's entry."""
        entry = self._ledger.in_sibling(sighting)
        if not entry or not entry.key.is_numeric or entry.is_intermittent:
            return []
        trial, key = Trial(sighting.trial.op, entry.case), replace(entry.key, api=suspect.api.name)
        for fault in suspect.faults(trial, entry.fault.at):
            shrunk = Failure(trial, fault)
            if fault.got == entry.fault.got and _entry_key(shrunk, fault.key) == key:
                # The range in the sighting's dtype is surveyed from the last step that has it.
                cut = Shrinker(sighting, suspect.faults, time.monotonic() + SHRINK_SECONDS)
                cut.shrink(lambda each: each.case.elements <= entry.case.elements)
                return [*cut.path, shrunk]
        return []

    def _shrink(self, suspect: Suspect, start: Failure, deadline: float) -> list[Failure]:
        shrinker = Shrinker(start, suspect.faults, deadline)
        shrunk = shrinker.shrink(
            lambda each: bool(self._ledger.cause_of(each)) or self._ledger.is_dismissed(each)
        )
        return [*shrinker.path, shrunk]

    def _entry_for(self, shrunk: Failure) -> Key | None:
        """An error may be the fringe of a known one in the same class of input."""
        keys = (
            _entry_key(shrunk, key) for key in _grosser_first(shrunk.trial.op, shrunk.fault.key)
        )
        known = (key for key in keys if key in self._ledger.entries)
        return self._ledger.cause_of(shrunk) or next(known, None)

    def _first_confirmed(
        self, suspect: Suspect, quick: Suspect, path: Path
    ) -> Finding | Recurred | None:
        candidates = [path[-1]]
        if path[-1].fault.key.is_hang:
            # It may have shrunk to a call that is merely slow.
            steps = list(dict.fromkeys(path))
            candidates += [steps[len(steps) // 2], steps[min(1, len(steps) - 1)]]
            suspect = replace(suspect, seconds=HANG_CONFIRMATION_SECONDS)
        for shrunk in dict.fromkeys(candidates):
            if (key := _entry_key(shrunk, shrunk.fault.key)) in self._ledger.entries:
                return Recurred(key, suspect.backend.environment)
            if finding := self._confirmer.confirm(suspect, quick, shrunk, key):
                return _recurrence(quick, finding, path).applied_to(finding)
        return None

    def _is_inherited(self, suspect: Suspect, shrunk: Failure) -> bool:
        if self._ledger.is_dismissed(shrunk):
            return True
        key = shrunk.fault.key
        own = (x for x in self._ledger.entries if (x.op, x.api) == (key.op, key.api))
        is_known = any(each.is_numeric and each.order < key.order for each in own)
        return is_inherited(suspect, shrunk, has_fault_beneath=is_known)

    def _is_garbage(self, suspect: Suspect, failure: Failure) -> bool:
        """Whether identical calls give different wrong values, or are known to."""
        fault = failure.fault
        if not fault.key.is_numeric:
            return False
        if not suspect.backend.dialect.compiles:
            suspect.backend.refresh()  # one process may hand out the same stale memory every time
        again = (each for _ in range(CHANCES) for each in suspect.faults(failure.trial, fault.at))
        is_known = self._entry_for(_as_garbage(failure)) is not None
        return is_known or any(each.at == fault.at and each.got != fault.got for each in again)


def _reproducing(suspect: Suspect, sighting: Failure) -> Suspect | None:
    """The quickest way to call the suspect that shows the fault again, if any does."""
    trial, fault = sighting.trial, sighting.fault
    quick = replace(suspect, seconds=PROMPT_SECONDS)
    if all(quick.shows(trial, fault) for _ in range(1 if fault.key.is_hang else 2)):
        return quick
    persistent = replace(quick if fault.key.is_hang else suspect, repeats=CHANCES)
    return persistent if persistent.shows(trial, fault) else None


def _recurrence(suspect: Suspect, entry: Finding, path: Path) -> Recurred:
    """What the dtype of the sighting adds to the entry."""
    dtype, where = path[0].case.dtype, suspect.backend.environment
    plainest = next(each for each in reversed(path) if each.case.dtype == dtype)
    is_surveyed = any(each.dtype == dtype for each in entry.extents)
    if is_surveyed or not is_same_symptom(plainest.fault, entry.fault):
        return Recurred(entry.key, where)
    extent = None if entry.is_intermittent else survey(suspect, plainest)
    is_news = extent or dtype not in entry.dtypes
    return Recurred(entry.key, where, dtype if is_news else None, extent)


def _grosser_first(op: Op, key: Key) -> Iterator[Key]:
    """The key comes last. Before it, those of a gross error, and of an error in a lower order.

    The traits of a whole matrix or axis say too little for that last: a singular one has none.
    """
    gross = replace(key, traits=key.traits - {traits.SLIGHT})
    if key.order > 1 and key.is_numeric and (op.elementwise or op.is_sparse):
        for held in traits.of_first_order(key.traits):
            yield from _grosser_first(op, replace(key, order=1, traits=held))
    yield from (gross, key)


def _as_garbage(failure: Failure) -> Failure:
    return replace(failure, fault=as_garbage(failure.fault))


def _entry_key(shrunk: Failure, key: Key) -> Key:
    return replace(key, traits=traits.coarsened(shrunk.trial.op, key.traits))
