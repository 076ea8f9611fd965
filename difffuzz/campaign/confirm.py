"""From a shrunk case to a finding: see it again in a fresh process, and learn what it needs."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from difffuzz.backends.backend import HANG_SECONDS, Backend
from difffuzz.backends.pool import Pool
from difffuzz.campaign import describe
from difffuzz.campaign.probe import Probe
from difffuzz.campaign.shrinking.candidates import Failure
from difffuzz.campaign.shrinking.shrinker import Shrinker
from difffuzz.campaign.survey import survey
from difffuzz.campaign.suspect import CHANCES, Suspect, is_same_symptom
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.errors import CannotRun
from difffuzz.model.finding import Answer, Finding
from difffuzz.model.outcome import Returned
from difffuzz.model.verdict import Key

PROBE_SECONDS = 4.0  # for trying the shrunk case in other dtypes and layouts
CONFIRMATIONS = 5


class Confirmer:
    def __init__(self, pool: Pool, backends: Sequence[Backend], dtypes: Sequence[str]) -> None:
        self._pool, self._backends, self._dtypes = pool, backends, dtypes

    def confirm(
        self, suspect: Suspect, quick: Suspect, shrunk: Failure, key: Key
    ) -> Finding | None:
        """Run the snippet's own text in a fresh process, and write up what it shows."""
        backend = suspect.backend
        if key.is_numeric:
            self._pool.without_vectors(backend)  # it can start meanwhile
        probe = Probe(Shrinker(shrunk, quick.faults, time.monotonic() + PROBE_SECONDS))
        layouts, needs = probe.layouts(), [*probe.order(), *probe.rank()]
        modes = probe.modes()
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
            summary=describe.summary(fault, trial.case, headline),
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
            modes=modes,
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
        if not failure.fault.key.is_numeric:
            return False
        scalar = Suspect(self._pool.without_vectors(suspect.backend), suspect.api, repeats=CHANCES)
        try:
            outcome, verdict = scalar.examine(failure.trial, failure.fault.at)
        except CannotRun:
            return False
        return isinstance(outcome, Returned) and not verdict.faults
