"""The search: run a case everywhere, judge it, and after each turn look into what is new."""

import random
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from itertools import chain, islice

from difffuzz.backends.backend import Backend
from difffuzz.backends.pool import Pool
from difffuzz.campaign.confirm import Confirmer
from difffuzz.campaign.events import Emit, Progress, Started, Trouble
from difffuzz.campaign.investigate import Investigator, Recurrence, Unconfirmed
from difffuzz.campaign.lane import Call, Lane
from difffuzz.campaign.ledger import Ledger
from difffuzz.campaign.plan import Clock, Plan
from difffuzz.campaign.supply import Supply
from difffuzz.campaign.tally import Sighting, Tally
from difffuzz.corpus.store import Corpus
from difffuzz.judge import traits
from difffuzz.judge.trial import Trial
from difffuzz.model.errors import CannotRun
from difffuzz.model.finding import Finding
from difffuzz.model.verdict import SEVERITIES, Key
from difffuzz.ops import CATALOGUE
from difffuzz.ops.op import Op

# A turn is time spent on one op. Short runs over many ops take shorter turns, to reach them all.
TURN_SECONDS = 1.0
TURN_CASES = 60  # in a run that is not timed
MOST_ATTEMPTS = 3  # at confirming sightings with one key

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
    _Search(plan, emit, ops, backends, ledger, investigator).run()


class _Search:
    def __init__(
        self,
        plan: Plan,
        emit: Emit,
        ops: Sequence[Op],
        backends: Sequence[Backend],
        ledger: Ledger,
        investigator: Investigator,
    ) -> None:
        self._plan, self._emit, self._ledger, self._investigator = plan, emit, ledger, investigator
        self._lanes = {each: Lane(each, always_widens=plan.exhaustive) for each in backends}
        seeds = random.Random(plan.seed)
        self._supplies = {op: Supply(op, plan, backends, seeds.getrandbits(64)) for op in ops}
        self._portions = sum(each.portions for each in self._supplies.values() if plan.exhaustive)
        self._turn_seconds = min(TURN_SECONDS, (plan.seconds or 1e9) / len(ops) / 2)
        self._turn_cases = min(TURN_CASES, -(-(plan.cases or 10**9) // len(ops)))
        self._attempts: dict[Key, int] = {}
        self._clock = Clock(plan.seconds)
        self._tally = Tally()
        self._started = 0  # cases, whether or not a library ran them

    def run(self) -> None:
        while self._supplies:
            for op in list(self._supplies):
                before = self._started
                self._take_turn(op)
                if self._started == before:
                    del self._supplies[op]
                self._report_progress(op.name)
                if self._clock.is_up and self._started * self._plan.share[1] < self._portions:
                    self._emit(Trouble("the time ran out before every value was tried"))
                if self._clock.is_up or self._tally.cases == self._plan.cases:
                    return

    def _take_turn(self, op: Op) -> None:
        supply = self._supplies[op]
        lanes = [lane for lane in self._lanes.values() if lane.backend.apis(op)]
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
        with self._clock.stopped():
            for sighting in sorted(sightings, key=_urgency):
                self._look_into(sighting)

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
        suspect, failure = sighting
        key, backend = failure.fault.key, suspect.backend
        result: Finding | Recurrence | Unconfirmed
        if cause := self._ledger.cause_of(failure) or (key.is_hang and self._ledger.hang_like(key)):
            result = Recurrence(cause)
        elif self._attempts.get(key, 0) >= MOST_ATTEMPTS:
            result = Unconfirmed(key)
        elif self._clock.is_grace_over:
            self._tally.unexamined[key.api] += 1
            return
        else:
            self._report_progress(f"shrinking a fault of {key.api}")
            result = self._investigator.investigate(suspect, failure)

        match result:
            case Unconfirmed():
                self._attempts[key] = self._attempts.get(key, 0) + 1
                self._tally.unconfirmed[key.api] += 1
            case Recurrence(cause, dtype, extent):
                self._ledger.recur(cause, backend.environment, dtype, extent)
            case Finding():
                self._ledger.add(result)
        if key.is_hang:
            self._lanes[backend].hangs.add(result.key)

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


def _urgency(sighting: Sighting) -> tuple[int, ...]:
    """Quick shrinks first, so that the first report comes soon; then the worst and the plainest."""
    suspect, failure = sighting
    key, severity = failure.fault.key, SEVERITIES.index(failure.fault.severity)
    is_slight = traits.SLIGHT in key.traits
    return suspect.backend.dialect.compiles, key.is_hang, severity, is_slight, len(key.traits)
