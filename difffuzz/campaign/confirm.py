"""From a shrunk case to a finding: see it again in a fresh process, and learn what it needs."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from difffuzz.backends.backend import HANG_SECONDS, Backend
from difffuzz.campaign import describe, headline
from difffuzz.campaign.probe import Probe
from difffuzz.campaign.shrinking.candidates import Failure
from difffuzz.campaign.shrinking.shrinker import Shrinker
from difffuzz.campaign.survey import survey
from difffuzz.campaign.suspect import CHANCES, Suspect, is_same_symptom
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.errors import CannotRun
from difffuzz.model.finding import Finding
from difffuzz.model.outcome import Outcome, Refused, Returned
from difffuzz.model.verdict import Key, Verdict

PROBE_SECONDS = 4.0  # for trying the shrunk case in other dtypes and layouts
CONFIRMATIONS = 5


class Confirmer:
    def __init__(self, backends: Sequence[Backend], dtypes: Sequence[str]) -> None:
        self._backends, self._dtypes = backends, dtypes

    def confirm(
        self, suspect: Suspect, quick: Suspect, shrunk: Failure, key: Key
    ) -> Finding | None:
        """Run the snippet's own text in a fresh process, and write up what it shows."""
        backend = suspect.backend
        probe = Probe(Shrinker(shrunk, quick.faults, time.monotonic() + PROBE_SECONDS))
        layouts, needs = probe.layouts(), [*probe.order(), *probe.rank()]
        modes = probe.modes()
        by_dtype = probe.dtypes(self._worth_probing(suspect, shrunk))
        if shrunk.case.dtype not in self._dtypes:
            asked_for = (by_dtype[name] for name in self._dtypes if name in by_dtype)
            shrunk = next((x for x in asked_for if is_same_symptom(x.fault, shrunk.fault)), shrunk)
        trial, at = shrunk.trial, shrunk.fault.at

        backend.refresh()
        literally = replace(suspect, spelled_out=True)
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
        others = list(self._others(suspect, Failure(trial, fault)))
        sharing = (
            other.backend.environment
            for other, _, its in others
            if other.api is suspect.api and any(is_same_symptom(x, fault) for x in its.faults)
        )
        return Finding(
            fault,
            trial.case,
            summary=headline.summary(fault, trial.case, layouts),
            truth=describe.truth(trial, fault),
            answers=(
                describe.answer(suspect, trial, fault, outcome, verdict),
                *(describe.answer(other, trial, fault, its, ruled) for other, its, ruled in others),
            ),
            needs=(*headline.conditions(fault, trial.case), *needs, *layouts),
            dtypes=tuple(name for name in DTYPES if name in by_dtype),
            seen=(backend.environment, *sharing),
            hits=len(hits),
            tries=tries,
            modes=modes,
            extents=(extent,) if is_steady and (extent := survey(quick, shrunk)) else (),
            needs_vectors=is_steady and _needs_vectors(suspect, shrunk),
        )

    def _worth_probing(self, suspect: Suspect, shrunk: Failure) -> list[str]:
        """Those asked for come first. Where each costs a compile, the search has to find them."""
        is_costly = suspect.backend.dialect.compiles and shrunk.trial.op.elementwise
        if is_costly and shrunk.case.dtype in self._dtypes:
            return []
        return list(dict.fromkeys([*self._dtypes, *(() if is_costly else DTYPES)]))

    def _others(
        self, guilty: Suspect, failure: Failure
    ) -> Iterator[tuple[Suspect, Outcome, Verdict]]:
        """What every other API and backend makes of the shrunk case."""
        trial, at = failure.trial, failure.fault.at
        for backend in dict.fromkeys(filter(None, [guilty.plain, *self._backends])):
            is_own = backend is guilty.backend
            apis = [
                x for x in backend.apis(trial.op, trial.case) if not (is_own and x is guilty.api)
            ]
            if backend.label and guilty.api.library in backend.dialect.libraries:
                apis = [api for api in apis if api is guilty.api]
            suspects = (Suspect(backend, api, HANG_SECONDS / 2) for api in apis)
            results = [(suspect, *suspect.examine(trial, at)) for suspect in suspects]
            # One refusal says enough, and none is needed beside an answer.
            given = [result for result in results if not isinstance(result[1], Refused)]
            yield from given or results[: not is_own]


def _needs_vectors(suspect: Suspect, failure: Failure) -> bool:
    """Only a wrong value may: faults of memory come and go for reasons of their own."""
    dialect = suspect.backend.dialect
    if not failure.fault.key.is_numeric or dialect.gpu or dialect.demands:
        return False
    try:
        with suspect.backend.without_vectors() as backend:
            scalar = Suspect(backend, suspect.api, repeats=CHANCES)
            outcome, verdict = scalar.examine(failure.trial, failure.fault.at)
    except CannotRun:
        return False
    return isinstance(outcome, Returned) and not verdict.faults
