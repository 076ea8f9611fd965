"""From the first sight of a fault to a finding: shrink, confirm, and learn what it needs."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from difffuzz.backends.backend import HANG_SECONDS, Backend
from difffuzz.backends.pool import Pool
from difffuzz.campaign import describe
from difffuzz.campaign.ledger import Ledger
from difffuzz.campaign.probe import Probe
from difffuzz.campaign.shrinking.candidates import Failure
from difffuzz.campaign.shrinking.shrinker import Shrinker
from difffuzz.campaign.survey import survey
from difffuzz.campaign.suspect import Suspect, as_garbage, is_same_symptom
from difffuzz.judge import traits
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.errors import CannotRun
from difffuzz.model.finding import Answer, Extent, Finding
from difffuzz.model.outcome import Returned
from difffuzz.model.verdict import Key

SHRINK_SECONDS = 12.0
PROBE_SECONDS = 4.0  # for trying the shrunk case in other dtypes and layouts
CHANCES = 8  # for a fault to show again; one that misses them all is counted, not reported
CONFIRMATIONS = 5
# The wait for each call while a fault is shrunk. A hang is then confirmed with a wait so much
# longer than a replay's that the replay cannot fail to see it.
PROMPT_SECONDS = 0.25
HANG_CONFIRMATION_SECONDS = 2 * HANG_SECONDS


class Recurrence(NamedTuple):
    """A fault that has an entry, perhaps in a dtype of which the entry knows too little."""

    key: Key
    dtype: str | None = None
    extent: Extent | None = None


class Unconfirmed(NamedTuple):
    key: Key


class Investigator:
    def __init__(
        self, pool: Pool, backends: Sequence[Backend], dtypes: Sequence[str], ledger: Ledger
    ) -> None:
        self._pool, self._backends, self._dtypes, self._ledger = pool, backends, dtypes, ledger

    def investigate(
        self, suspect: Suspect, sighting: Failure
    ) -> Finding | Recurrence | Unconfirmed:
        quick = replace(suspect, seconds=PROMPT_SECONDS)
        shows = partial(quick.shows, sighting.trial, sighting.fault)
        if not (shows() and (sighting.fault.key.is_hang or shows())):
            quick = suspect if not sighting.fault.key.is_hang else quick  # it may just be slow
            shows = partial(quick.shows, sighting.trial, sighting.fault)
            if not any(shows() for _ in range(CHANCES)):
                return Unconfirmed(sighting.fault.key)
            quick = replace(quick, repeats=CHANCES)

        deadline = time.monotonic() + SHRINK_SECONDS
        path = self._shrink(quick, sighting, deadline)
        if not self._entry_for(path[-1]) and self._is_garbage(quick, path[-1]):
            # Which garbage comes out, if any does, says nothing about the cause: go on regardless.
            suspect = replace(suspect, gives_garbage=True)
            quick = replace(suspect, repeats=CHANCES)
            path += self._shrink(
                quick, replace(path[-1], fault=as_garbage(path[-1].fault)), deadline
            )

        result: Finding | Recurrence | None
        if cause := self._entry_for(path[-1]):
            result = self._recurrence(quick, cause, path)
        elif not (result := self._first_confirmed(suspect, quick, path)):
            return Unconfirmed(path[-1].fault.key)
        self._ledger.mute(path, result.key)
        return result

    def _shrink(self, suspect: Suspect, start: Failure, deadline: float) -> list[Failure]:
        shrinker = Shrinker(start, suspect.faults, deadline)
        shrunk = shrinker.shrink(lambda failure: bool(self._ledger.cause_of(failure)))
        return [*shrinker.path, shrunk]

    def _entry_for(self, shrunk: Failure) -> Key | None:
        key = _entry_key(shrunk)
        return self._ledger.cause_of(shrunk) or (key if key in self._ledger.entries else None)

    def _recurrence(self, suspect: Suspect, cause: Key, path: Sequence[Failure]) -> Recurrence:
        entry, dtype = self._ledger.entries[cause], path[0].case.dtype
        plainest = next(each for each in reversed(path) if each.case.dtype == dtype)
        if any(each.dtype == dtype for each in entry.extents):
            return Recurrence(cause)
        if not is_same_symptom(plainest.fault, entry.fault):
            return Recurrence(cause)
        extent = survey(suspect, plainest) if not entry.is_intermittent else None
        return Recurrence(cause, dtype if extent or dtype not in entry.dtypes else None, extent)

    def _first_confirmed(
        self, suspect: Suspect, quick: Suspect, path: Sequence[Failure]
    ) -> Finding | Recurrence | None:
        """A hang may have shrunk to a call that is merely slow, so there it backs up the path."""
        is_hang = path[-1].fault.key.is_hang
        patient = replace(suspect, seconds=HANG_CONFIRMATION_SECONDS) if is_hang else suspect
        steps = list(dict.fromkeys(path))
        retreats = [steps[len(steps) // 2], steps[min(1, len(steps) - 1)]] if is_hang else []
        for shrunk in dict.fromkeys([path[-1], *retreats]):
            if (key := _entry_key(shrunk)) in self._ledger.entries:
                return Recurrence(key)
            if finding := self._confirm(patient, quick, shrunk):
                first = path[0].case.dtype
                plainest = next(each for each in reversed(path) if each.case.dtype == first)
                if first != finding.case.dtype and is_same_symptom(plainest.fault, finding.fault):
                    extent = None if finding.is_intermittent else survey(quick, plainest)
                    return finding.also_in(first, extent)
                return finding
        return None

    def _is_garbage(self, suspect: Suspect, failure: Failure) -> bool:
        """Whether identical calls give different wrong values, or are known to."""
        fault = failure.fault
        if fault.key.check != "value":
            return False
        if not suspect.backend.dialect.compiles:
            suspect.backend.refresh()  # one process may hand out the same stale memory every time
        again = (each for _ in range(CHANCES) for each in suspect.faults(failure.trial, fault.at))
        is_known = self._entry_for(replace(failure, fault=as_garbage(fault))) is not None
        return is_known or any(each.at == fault.at and each.got != fault.got for each in again)

    def _confirm(self, suspect: Suspect, quick: Suspect, shrunk: Failure) -> Finding | None:
        """Run the snippet's own text in a fresh process, and write up what it shows."""
        backend, key = suspect.backend, _entry_key(shrunk)
        if key.check == "value":
            self._pool.without_vectors(backend)  # it can start meanwhile
        probe = Probe(Shrinker(shrunk, quick.faults, time.monotonic() + PROBE_SECONDS))
        layouts, needs = probe.layouts(), [*probe.order(), *probe.rank()]
        by_dtype = probe.dtypes(self._worth_probing(suspect, shrunk))
        if shrunk.case.dtype not in self._dtypes:
            asked_for = (by_dtype[name] for name in self._dtypes if name in by_dtype)
            shrunk = next((x for x in asked_for if is_same_symptom(x.fault, shrunk.fault)), shrunk)
        trial, at = shrunk.trial, shrunk.fault.at

        literally = replace(suspect, backend=self._pool.fresh(backend), spelled_out=True)
        tries = 1 if key.is_hang else CONFIRMATIONS * quick.repeats
        hits = [
            (replace(fault, key=key), outcome, verdict)
            for outcome, verdict in (literally.examine(trial, at) for _ in range(tries))
            for fault in verdict.faults
            if is_same_symptom(fault, shrunk.fault) and fault.at == at
        ]
        if not hits:
            return None
        fault, outcome, verdict = hits[0]
        is_steady = len(hits) == tries and not suspect.gives_garbage
        conditions = describe.conditions(fault, trial.case)
        # The plainest layout goes without saying in a summary.
        is_plain = all(array.layout == "coo" for array in trial.case.sparse_operands)
        headline = conditions if is_plain else [*layouts, *conditions]
        return Finding(
            fault,
            trial.case,
            summary=describe.summary(fault, headline),
            truth=describe.truth(trial, fault),
            answers=(
                describe.answer(suspect.api, trial, fault, outcome, verdict),
                *self._other_answers(suspect, Failure(trial, fault)),
            ),
            needs=(*conditions, *needs, *layouts),
            dtypes=tuple(name for name in DTYPES if name in by_dtype),
            seen=(backend.environment,),
            hits=len(hits),
            tries=tries,
            needs_vectors=is_steady and self._needs_vectors(suspect, shrunk),
            extents=(extent,) if is_steady and (extent := survey(quick, shrunk)) else (),
        )

    def _worth_probing(self, suspect: Suspect, shrunk: Failure) -> list[str]:
        """Those asked for come first. Where each costs a compile, the search has to find them."""
        is_costly = suspect.backend.dialect.compiles and shrunk.trial.op.elementwise
        if is_costly and shrunk.case.dtype in self._dtypes:
            return []
        return list(dict.fromkeys([*self._dtypes, *(() if is_costly else DTYPES)]))

    def _other_answers(self, guilty: Suspect, failure: Failure) -> Iterator[Answer]:
        trial, fault, wait = failure.trial, failure.fault, HANG_SECONDS / 2
        for backend in self._backends:
            apis = [api for api in backend.apis(trial.op, trial.case) if api is not guilty.api]
            answers = [
                describe.answer(
                    api, trial, fault, *Suspect(backend, api, wait).examine(trial, fault.at)
                )
                for api in apis
            ]
            # One refusal says enough, and none is needed beside an answer.
            given = [answer for answer in answers if answer.ruling != "refuses"]
            yield from given or answers[: backend is not guilty.backend]

    def _needs_vectors(self, suspect: Suspect, failure: Failure) -> bool:
        """Asked only of wrong values: faults of memory come and go for reasons of their own."""
        if failure.fault.key.check != "value":
            return False
        scalar = Suspect(self._pool.without_vectors(suspect.backend), suspect.api, repeats=CHANCES)
        try:
            outcome, verdict = scalar.examine(failure.trial, failure.fault.at)
        except CannotRun:
            return False
        return isinstance(outcome, Returned) and not verdict.faults


def _entry_key(shrunk: Failure) -> Key:
    key = shrunk.fault.key
    return replace(key, traits=traits.coarsened(shrunk.trial.op, key.traits))
