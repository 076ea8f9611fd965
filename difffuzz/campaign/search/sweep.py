"""A turn of searching: run cases on the backends, and judge what comes back."""

import random
import time
from collections.abc import Iterable, Iterator, Sequence

from difffuzz.backends.backend import Backend
from difffuzz.campaign.lane import Call, Lane
from difffuzz.campaign.search.opening import opening
from difffuzz.campaign.search.sieve import Sieve, sieved_dtypes
from difffuzz.campaign.search.supply import Supply
from difffuzz.campaign.search.turn import SHARES, SOURCES, Report, Source, Turn
from difffuzz.campaign.tally import Sighting
from difffuzz.judge.trial import Trial
from difffuzz.model.outcome import Returned
from difffuzz.ops import CATALOGUE

FIRST_COMPILE_SECONDS = 0.1  # are counted ahead, or that one case could use up a short look
# Muting a hang does not stop it from costing time, so cases like it may cost only this share.
MOST_HANG_SHARE = 0.1
# Drawing a case of so few elements costs more than judging it, so it is used for a second time.
MOST_REFILLED = 64

Batch = tuple[Trial, list[Call]]


class Sweep:
    def __init__(self, turn: Turn, backends: Sequence[Backend], report: Report) -> None:
        self._turn, self._report = turn, report
        self._op, self._random = CATALOGUE[turn.op], random.Random(turn.seed)
        self._dtypes = turn.plan.dtypes_of(self._op, turn.check)
        self._supply = Supply(self._op, turn.check, self._dtypes, self._random)
        self._lanes = [self._lane(backend) for backend in backends]
        self._sightings: list[Sighting] = []

    def run(self) -> list[Sighting]:
        turn, report = self._turn, self._report
        streams = {name: x for name, x in self._streams().items() if name not in turn.dry}
        report.dry |= set(SOURCES) - set(streams) - {"opening"}
        ends = time.monotonic() + turn.seconds
        while streams:
            source, start = min(streams, key=self._lead_of), time.monotonic()
            if (batch := next(streams[source], None)) is None:
                report.dry.add(source)
                del streams[source]
            else:
                report.started += 1
                self._judge(batch)
            report.spent[source] += time.monotonic() - start
            is_over = report.started == turn.cases if turn.cases else time.monotonic() > ends
            # A hang has to be shrunk, and so avoided, before it costs more.
            if is_over or (batch and _has_hung(batch)):
                break
        report.spent["hangs"] = sum(lane.seconds_hung for lane in self._lanes)
        return self._sightings

    def _judge(self, batch: Batch) -> None:
        self._sightings += self._report.tally.judge(*batch)

    def _streams(self) -> dict[Source, Iterator[Batch]]:
        turn, lanes = self._turn, self._lanes
        streams: dict[Source, Iterator[Batch]] = {}
        if turn.opened is not None:
            streams["opening"] = _run(self._opening(turn.opened), lanes)
        if turn.cases:  # every lane runs every case, so that a seed always gives the same run
            streams["drawn"] = _run(self._supply.drawn([x.backend for x in lanes]), lanes)
        elif not turn.plan.exhaustive:
            streams |= {
                "drawn": self._drawn(),
                "compiled": self._compiled(),
                "sieved": self._sieved(),
            }
        return streams

    def _lead_of(self, source: Source) -> float:
        """How far it is ahead of its share. The opening comes before all else."""
        seconds = self._turn.spent.get(source, 0) + self._report.spent[source]
        seconds += FIRST_COMPILE_SECONDS if source == "compiled" else 0
        return seconds / SHARES[source] if source in SHARES else -1

    def _opening(self, done: int) -> Iterator[Trial]:
        for trial in opening(self._op, self._turn.check, self._turn.plan, done):
            self._report.opened += 1
            yield trial

    def _drawn(self) -> Iterator[Batch]:
        quick = [lane for lane in self._lanes if not lane.backend.dialect.compiles]
        for trial, calls in _run(self._supply.drawn([lane.backend for lane in quick]), quick):
            yield trial, calls
            is_cheap = trial.case.elements <= MOST_REFILLED and not trial.case.derivatives
            if is_cheap and _is_answered(calls):
                yield from _run(self._supply.refills(trial.case, 1), quick)

    def _compiled(self) -> Iterator[Batch]:
        """Each case, then other contents for its shapes. The quick backends run these too."""
        slow = {x.backend: how for x in self._lanes if (how := x.backend.dialect.compiles)}
        start = time.monotonic()
        for trial, calls in _run(self._supply.drawn(list(slow)), self._lanes):
            is_compiled = _is_answered(call for call in calls if call.suspect.backend in slow)
            count = max(how.refills for how in slow.values()) if is_compiled else 0
            # The next turn draws afresh, so refills get as long as the compile took before it can.
            ends = 2 * time.monotonic() - start
            refills = _run(self._supply.refills(trial.case, count), self._lanes)
            last = trial, calls
            while time.monotonic() < ends and not _has_hung(last) and (more := next(refills, None)):
                self._judge(last)
                last = more
            yield last
            yield from refills
            start = time.monotonic()

    def _sieved(self) -> Iterator[Batch]:
        arguments = self._op.elementwise
        may_hang = any(not key.order for key, _ in self._turn.ledger.muting.hangs)
        if not arguments or self._turn.check != "value" or may_hang:
            return
        dtypes = sieved_dtypes(self._op, self._dtypes)
        while dtypes:
            dtype = self._random.choice(dtypes)
            sieve = Sieve(self._op, arguments, dtype, self._lanes, self._random)
            picked, worst = sieve.run(self._report.tally)
            if picked:
                self._judge(next(_run([picked], self._lanes)))
            if not picked or sieve.has_hung:
                dtypes = [] if sieve.has_hung else [x for x in dtypes if x != dtype]
                self._report.dry |= set() if dtypes else {"sieved"}
            if worst:
                yield worst

    def _lane(self, backend: Backend) -> Lane:
        turn = self._turn
        hangs = [key for key, name in turn.ledger.muting.hangs if name == backend.name]
        searched = sum(turn.spent.get(source, 0) for source in SOURCES)
        allowed = MOST_HANG_SHARE * searched - turn.spent.get("hangs", 0)
        return Lane(backend, hangs, allowed, always_widens=turn.plan.exhaustive)


def _run(trials: Iterable[Trial], lanes: Sequence[Lane]) -> Iterator[Batch]:
    return ((trial, [call for lane in lanes for call in lane.work(trial)]) for trial in trials)


def _is_answered(calls: Iterable[Call]) -> bool:
    return any(isinstance(call.outcome, Returned) for call in calls)


def _has_hung(batch: Batch) -> bool:
    return any(call.hung for call in batch[1])
