"""What a turn makes of sightings: known faults are noted, and the others shrunk."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence

from difffuzz.backends.backend import Backend
from difffuzz.backends.pool import Pool
from difffuzz.campaign.confirm import Confirmer
from difffuzz.campaign.investigate import Inherited, Investigator, Result, Unconfirmed
from difffuzz.campaign.ledger import Recurred, Reproduced
from difffuzz.campaign.replay import suspect_for
from difffuzz.campaign.search.backlog import MOST_ALIKE, Lead
from difffuzz.campaign.search.turn import Report, Turn
from difffuzz.campaign.shrinking.candidates import Failure
from difffuzz.campaign.suspect import Suspect
from difffuzz.campaign.tally import Sighting
from difffuzz.judge.trial import Trial
from difffuzz.model.finding import Finding
from difffuzz.model.verdict import Key
from difffuzz.ops import CATALOGUE

MOST_WAITING_ELEMENTS = 2**16  # a larger case is shrunk at once, and not kept in memory


class Inquiry:
    def __init__(self, turn: Turn, pool: Pool, backends: Sequence[Backend], report: Report) -> None:
        self._turn, self._pool, self._report = turn, pool, report
        self._op, self._ledger = CATALOGUE[turn.op], turn.ledger
        self._investigator = Investigator(turn.ledger, Confirmer(backends, turn.plan.dtypes))

    def sort_out(self, sightings: Iterable[Sighting]) -> None:
        """Those that need experiments become leads."""
        seen: Counter[tuple[Key, str, Backend]] = Counter()
        for sighting in sightings:
            case, fault = sighting.failure.case, sighting.failure.fault
            backend = sighting.suspect.backend
            seen[kind := (fault.key, case.dtype, backend)] += 1
            is_urgent = case.elements > MOST_WAITING_ELEMENTS
            if seen[kind] <= MOST_ALIKE and not self._settle(sighting, may_experiment=is_urgent):
                is_slow = bool(backend.dialect.compiles)
                self._report.leads.append(Lead(backend.name, is_slow, case, fault))

    def follow_up(self) -> None:
        """The turn's leads, until its time is up or there is a finding to hand in."""
        ends, is_over = time.monotonic() + self._turn.seconds, False
        for lead in self._turn.leads:
            suspect = Suspect(self._pool.get(lead.backend), self._op.api(lead.fault.key.api))
            sighting = Sighting(suspect, Failure(Trial(self._op, lead.case), lead.fault))
            result = self._settle(sighting, may_experiment=not is_over)
            self._report.leads += [] if result else [lead]
            is_over = is_over or isinstance(result, Finding) or time.monotonic() > ends

    def _settle(self, sighting: Sighting, *, may_experiment: bool) -> Result | None:
        start, backend = time.monotonic(), sighting.suspect.backend
        suspect, failure = sighting.attributed(self._pool.plain(backend))
        look = self._investigator.investigate if may_experiment else self._investigator.recognise
        match result := look(suspect, failure):
            case Unconfirmed():
                self._report.tally.unconfirmed[failure.fault.key.api] += 1
            case Inherited():
                self._report.tally.inherited += 1
            case Recurred(key):
                self._try_entry(key, backend)
        if result and failure.fault.key.is_hang:
            self._ledger.muting.hangs.add((result.key, backend.name))
        self._report.spent["shrinking"] += time.monotonic() - start
        return result

    def _try_entry(self, key: Key, backend: Backend) -> None:
        """Two faults can share a key, so an entry lists a backend only where its case fails."""
        entry, replayed = self._ledger.entries[key], self._ledger.muting.replayed
        if backend.environment not in entry.seen and (key, backend.name) not in replayed:
            replayed.add((key, backend.name))
            if suspect_for(entry, backend).shows(Trial(self._op, entry.case), entry.fault):
                self._ledger.note(Reproduced(key, backend.environment))
