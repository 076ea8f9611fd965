"""The search: run a case everywhere, judge it, and after each turn look into what is new."""

import math
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from itertools import chain, islice

from difffuzz.backends.backend import Backend
from difffuzz.backends.pool import Pool
from difffuzz.campaign.backlog import Backlog
from difffuzz.campaign.confirm import Confirmer
from difffuzz.campaign.events import Emit, Progress, Started, Trouble
from difffuzz.campaign.investigate import Inherited, Investigator, Recurrence, Result, Unconfirmed
from difffuzz.campaign.lane import Call, Lane
from difffuzz.campaign.ledger import Ledger
from difffuzz.campaign.plan import Clock, Plan
from difffuzz.campaign.replay import suspect_for
from difffuzz.campaign.strand import Strand
from difffuzz.campaign.supply import Supply
from difffuzz.campaign.tally import Sighting, Tally
from difffuzz.corpus.store import Corpus
from difffuzz.judge.trial import Trial
from difffuzz.model.errors import CannotRun
from difffuzz.model.finding import Finding
from difffuzz.model.verdict import Key
from difffuzz.ops import CATALOGUE
from difffuzz.ops.op import Op

# A turn is time spent on one check of one op. Short runs take shorter turns, to reach every op.
TURN_SECONDS = 1.0
TURN_CASES = 60  # in a run that is not timed
MOST_ATTEMPTS = 3  # at confirming sightings with one key
MOST_REFUSED = 300  # cases, from the first on, before an op is taken to have no derivative

Batch = tuple[Trial, list[Call]]


def search(plan: Plan, emit: Emit) -> None:
    """Raises CannotRun if there is no library to run."""
    with Pool(plan.backends) as pool:
        search_with(pool, plan, emit)


def search_with(pool: Pool, plan: Plan, emit: Emit) -> None:
    ledger = Ledger(Corpus(plan.corpus), emit)
    missing: list[CannotRun] = []
    backends = pool.ready(missing.append)
    ops = [CATALOGUE[name] for name in plan.ops]
    ops = [op for op in ops if any(backend.apis(op) for backend in backends)]
    if not ops:
        raise CannotRun("; ".join(map(str, missing)) or "no backend has these ops")
    for problem in missing:
        emit(Trouble(f"{problem}; going on without it"))
    emit(Started([backend.environment for backend in backends]))
    investigator = Investigator(ledger, Confirmer(pool, backends, plan.dtypes))
    _Search(plan, emit, ops, pool, backends, ledger, investigator).run()


class _Search:
    def __init__(
        self,
        plan: Plan,
        emit: Emit,
        ops: Sequence[Op],
        pool: Pool,
        backends: Sequence[Backend],
        ledger: Ledger,
        investigator: Investigator,
    ) -> None:
        self._plan, self._emit, self._ledger, self._investigator = plan, emit, ledger, investigator
        self._pool = pool
        self._lanes = {each: Lane(each, always_widens=plan.exhaustive) for each in backends}
        seeds = random.Random(plan.seed)
        supplies = (
            Supply(op, check, plan, backends, seeds.getrandbits(64))
            for op in ops
            for check in plan.checks_of(op)
        )
        self._strands = [Strand(each) for each in supplies if each.backends]
        self._portions = sum(each.supply.portions for each in self._strands if plan.exhaustive)
        turns = max(len(self._strands), 1)
        self._turn_seconds = min(TURN_SECONDS, (plan.seconds or 1e9) / turns / 2)
        self._turn_cases = min(TURN_CASES, -(-(plan.cases or 10**9) // turns))
        self._attempts: dict[Key, int] = {}
        self._tried_on: set[tuple[Key, Backend]] = set()
        self._clock = Clock(plan.seconds)
        self._grace_each = self._clock.grace / turns
        self._tally = Tally()
        self._started = 0  # cases, whether or not a library ran them

    def run(self) -> None:
        while self._strands and not self._is_over:
            strand = min(self._strands, key=lambda each: each.spent(self._grace_each))
            is_timed, before = not self._plan.cases, self._started
            if strand.is_due_to_search:
                start = time.monotonic()
                strand.backlog.add(self._take_turn(strand.supply))
                strand.is_dry = self._started == before or self._has_no_derivative(strand.supply)
                strand.searched += time.monotonic() - start if is_timed else 1
            start = time.monotonic()
            ends = start + self._turn_seconds if is_timed else math.inf
            while strand.is_due_to_shrink and time.monotonic() < ends:
                self._look_into(strand.backlog.pop())
            strand.shrunk += time.monotonic() - start if is_timed else 0
            if strand.is_dry and not strand.backlog:
                self._strands.remove(strand)
            self._report_progress(strand.supply.op.name)
        for sighting in Backlog(x for each in self._strands for x in each.backlog):
            self._look_into(sighting)
        if self._clock.is_up and self._started * self._plan.share[1] < self._portions:
            self._emit(Trouble("the time ran out before every value was tried"))
        self._report_progress("")

    @property
    def _is_over(self) -> bool:
        return self._clock.is_up or self._tally.cases == self._plan.cases

    def _has_no_derivative(self, supply: Supply) -> bool:
        counts: Counter[str] = Counter()
        for (op, _, check, how), calls in self._tally.calls.items():
            counts[how] += calls if (op, check) == (supply.op.name, "gradient") else 0
        is_all_refused = sum(counts.values()) == counts["refused"] >= MOST_REFUSED
        return is_all_refused and supply.check == "gradient" and len(self._strands) > 1

    def _take_turn(self, supply: Supply) -> list[Sighting]:
        lanes = [self._lanes[backend] for backend in supply.backends]
        if self._plan.cases:
            count = min(self._turn_cases, self._plan.cases - self._tally.cases)
            batches = _in_step(islice(chain(supply.fixed, supply.drawn), count), lanes)
        else:
            batches = self._for_a_while(supply, lanes)
        sightings: list[Sighting] = []
        for trial, calls in batches:
            self._started += 1
            sightings += self._tally.judge(trial, calls)
            if self._plan.cases and any(call.hung for call in calls):
                break  # so that it can be shrunk, and avoided, before it costs more
        return sightings

    def _for_a_while(self, supply: Supply, lanes: Sequence[Lane]) -> Iterator[Batch]:
        ends = time.monotonic() + self._turn_seconds

        def is_over() -> bool:
            return time.monotonic() > ends or self._clock.is_up

        for batch in _in_step(supply.fixed, lanes):
            yield batch
            if is_over():
                return
        # Backends that compile get through what they can, while the others go on.
        quick, slow = _by_speed(lanes)
        trial, futures = _start(next(supply.refills, None), slow)
        while True:
            fresh = next(supply.drawn, None) if quick else None
            if fresh:
                yield fresh, [call for lane in quick for call in lane.work(fresh)]
            is_last = is_over()
            if trial and (is_last or not fresh or all(future.done() for future in futures)):
                done, calls = trial, [call for future in futures for call in future.result()]
                trial, futures = _start(None if is_last else next(supply.refills, None), slow)
                yield done, calls + [call for lane in quick for call in lane.work(done)]
            if is_last or not (trial or fresh):
                return

    def _look_into(self, sighting: Sighting) -> None:
        backend = sighting.suspect.backend
        suspect, failure = sighting.attributed(self._pool.plain(backend))
        key = failure.fault.key
        result: Result
        if cause := self._ledger.cause_of(failure) or (key.is_hang and self._ledger.hang_like(key)):
            result = Recurrence(cause)
        elif self._ledger.is_dismissed(failure):
            result = Inherited(key)
        elif self._attempts.get(key, 0) >= MOST_ATTEMPTS:
            result = Unconfirmed(key)
        elif self._clock.is_grace_over:
            self._tally.unexamined[key.api] += 1
            return
        else:
            self._report_progress(f"shrinking a fault of {suspect.label}")
            with self._clock.stopped():
                result = self._investigator.investigate(suspect, failure)

        match result:
            case Unconfirmed():
                self._attempts[key] = self._attempts.get(key, 0) + 1
                self._tally.unconfirmed[key.api] += 1
            case Inherited():
                self._tally.inherited += 1
            case Recurrence(cause, dtype, extent):
                self._ledger.recur(cause, backend.environment, dtype, extent)
                self._try_entry(cause, backend)
            case Finding():
                self._ledger.add(result)
        if key.is_hang:
            self._lanes[backend].hangs.add(result.key)

    def _try_entry(self, key: Key, backend: Backend) -> None:
        """Two faults can share a key, so an entry lists a backend only where its case fails."""
        entry = self._ledger.entries[key]
        if backend.environment not in entry.seen and (key, backend) not in self._tried_on:
            self._tried_on.add((key, backend))
            trial = Trial(CATALOGUE[key.op], entry.case)
            if suspect_for(entry, backend).shows(trial, entry.fault):
                self._ledger.also_seen(key, backend.environment)

    def _report_progress(self, doing: str) -> None:
        plan = self._plan
        done = max(
            self._clock.searched / plan.seconds if plan.seconds else 0,
            self._tally.cases / plan.cases if plan.cases else 0,
            self._started * plan.share[1] / self._portions if plan.exhaustive else 0,
        )
        self._emit(Progress(min(done, 1), doing, self._tally.copy()))


def _by_speed(lanes: Sequence[Lane]) -> tuple[list[Lane], list[Lane]]:
    slow = [lane for lane in lanes if lane.backend.dialect.compiles]
    return [lane for lane in lanes if lane not in slow], slow


def _start(
    trial: Trial | None, lanes: Sequence[Lane]
) -> tuple[Trial | None, list[Future[list[Call]]]]:
    return trial, [lane.start(trial) for lane in lanes] if trial else []


def _in_step(trials: Iterator[Trial], lanes: Sequence[Lane]) -> Iterator[Batch]:
    """Every lane runs every case, so that a seed always gives the same run."""
    quick, slow = _by_speed(lanes)
    for trial in trials:
        _, futures = _start(trial, slow)
        calls = [call for lane in quick for call in lane.work(trial)]
        yield trial, calls + [call for future in futures for call in future.result()]
