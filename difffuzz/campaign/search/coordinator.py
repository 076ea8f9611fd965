"""Handing out turns to a crew, and gathering what comes of them."""

import time
from collections import Counter, defaultdict
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import NamedTuple

from difffuzz.campaign.events import Emit, Progress, Started, Trouble
from difffuzz.campaign.registrar import Registrar
from difffuzz.campaign.search.clock import Clock
from difffuzz.campaign.search.crew import Crew
from difffuzz.campaign.search.memory import Checkpoint, Memory
from difffuzz.campaign.search.opening import portions
from difffuzz.campaign.search.schedule import Schedule
from difffuzz.campaign.search.strand import Strand
from difffuzz.campaign.search.turn import SOURCES, Greeting, Lost, Reply, Report, Turn
from difffuzz.corpus.store import Corpus
from difffuzz.corpus.tried import Subject, Tried, add_tried
from difffuzz.model.errors import BadInput, CannotRun
from difffuzz.model.finding import Environment
from difffuzz.ops import CATALOGUE

# Between checkpoints: at least so long, and so many times as long as the last one took to write.
CHECKPOINT_SECONDS = 0.5
CHECKPOINT_RATIO = 100
MOST_LOSSES = 3  # in a row, of one strand's turns or of one job's starts
MOST_JOBLESS_SECONDS = 60.0  # of waiting for a cluster to have a worker
_GONE = "a Dask worker has gone"


class _Task(NamedTuple):
    job: str
    work: tuple[Strand, Turn] | None  # None while the job starts its libraries


def search(start: Checkpoint, corpus: Corpus, crew: Crew, emit: Emit) -> None:
    """Raises CannotRun if there is no library to run."""
    _Coordinator(start, corpus, crew, emit).run()


class _Coordinator:
    def __init__(self, start: Checkpoint, corpus: Corpus, crew: Crew, emit: Emit) -> None:
        self._start, self._plan, self._crew, self._emit = start, start.plan, crew, emit
        self._corpus = corpus
        self._memory, self._registrar = Memory(corpus.folder), Registrar(corpus, emit)
        self._schedule = Schedule(start.plan, self._registrar, start.marks)
        self._tally = start.tally
        self._clock: Clock | None = None  # until a job has started its libraries
        self._environments: list[Environment] = []  # of the first to do so
        self._backends: dict[str, list[str]] = {}  # by job
        self._failed_starts: dict[str, int] = {}  # by job
        self._tasks: dict[Future[Reply], _Task] = {}
        self._problems: dict[str, None] = {}
        self._next_save = 0.0

    def run(self) -> None:
        try:
            while self._hand_out():
                for future in wait(self._tasks, 1, FIRST_COMPLETED).done:
                    self._gather(future)
                if time.monotonic() > self._next_save:
                    self._save()
        finally:
            self._save()
        if not self._clock:
            raise CannotRun("; ".join(self._problems) or "no backend has these ops")
        self._memory.forget(self._plan)
        self._record_tried()
        for strand in self._schedule.strands:
            self._tally.unexamined.update(lead.fault.key.api for lead in strand.backlog)
        if self._plan.exhaustive and not all(x.is_dry for x in self._schedule.strands):
            self._emit(Trouble("the time ran out before every value was tried"))
        self._report_progress("")

    def _hand_out(self) -> bool:
        """Give each idle job something to do. Returns whether any is at work."""
        jobs = self._jobs()
        for future, task in list(self._tasks.items()):
            if task.job not in jobs:
                self._lose(self._tasks.pop(future), _GONE)
        for job in self._backends.keys() - set(jobs):
            self._lose(_Task(job, None), _GONE)
        if self._plan.cases:
            self._schedule.deal(self._plan.cases - self._tally.cases)
        for job in (x for x in jobs if all(task.job != x for task in self._tasks.values())):
            if job not in self._backends:
                self._tasks[self._crew.ask(job, self._plan)] = _Task(job, None)
            elif self._clock and (
                work := self._schedule.next_turn(self._backends[job], self._clock, len(jobs))
            ):
                doing = "shrinking a fault of " if work[1].leads else ""
                self._report_progress(doing + work[1].op)
                self._tasks[self._crew.ask(job, work[1])] = _Task(job, work)
        # Once all is done, there is no need to wait for a job that is still starting.
        is_done = self._clock and any(map(self._backends.get, jobs))
        return any(task.work or not is_done for task in self._tasks.values())

    def _jobs(self) -> list[str]:
        ends = time.monotonic() + MOST_JOBLESS_SECONDS
        while not (jobs := list(self._crew.jobs())):
            self._warn("the cluster has no worker; waiting for one")
            if time.monotonic() > ends:
                raise CannotRun(f"the cluster has had no worker for {MOST_JOBLESS_SECONDS:g} s")
            time.sleep(0.2)
        return jobs

    def _gather(self, future: Future[Reply]) -> None:
        task = self._tasks.pop(future)
        try:
            reply = future.result()
        except Lost as lost:
            self._lose(task, str(lost))
            return
        if isinstance(reply, Greeting):
            self._welcome(task.job, reply)
        elif task.work:
            self._absorb(*task.work, reply)

    def _welcome(self, job: str, greeting: Greeting) -> None:
        self._backends[job] = [environment.backend for environment in greeting.environments]
        self._schedule.admit(self._backends[job], len(self._crew.jobs()))
        if not (self._schedule.strands and greeting.environments):
            self._problems |= dict.fromkeys(greeting.problems)
            return
        for problem in greeting.problems:
            self._warn(f"{problem}; going on without it")
        if not self._clock:
            start, self._environments = self._start, greeting.environments
            self._clock = Clock(self._plan.seconds, start.elapsed, start.stopped)
            self._emit(Started(greeting.environments, self._clock.searched if start.marks else 0))
            for likeness, cause in self._memory.causes(greeting.environments):
                self._registrar.mutings[cause.op].causes[likeness] = cause
            for key, is_new in start.reported:
                self._registrar.report_again(key, is_new)

    def _absorb(self, strand: Strand, turn: Turn, report: Report) -> None:
        self._tally.absorb(report.tally)
        if self._clock:
            self._clock.stopped += report.spent["shrinking"] / len(self._backends)
        self._schedule.finish(strand, turn, report)

    def _lose(self, task: _Task, cause: str) -> None:
        self._backends.pop(task.job, None)  # so that it starts its libraries anew
        self._warn(f"{cause}; going on")
        if not task.work:
            self._failed_starts[task.job] = self._failed_starts.get(task.job, 0) + 1
            if self._failed_starts[task.job] >= MOST_LOSSES:
                self._backends[task.job] = []
            return
        strand, turn = task.work
        self._schedule.take_back(strand, turn)
        if strand.losses >= MOST_LOSSES:
            self._warn(f"giving up on {turn.op}, as {MOST_LOSSES} turns in a row were lost")
            strand.mark.dry |= set(SOURCES)
            self._tally.unexamined.update(x.fault.key.api for x in strand.backlog.take_all())

    def _warn(self, message: str) -> None:
        if message not in self._problems:
            self._problems[message] = None
            self._emit(Trouble(message))

    def _save(self) -> None:
        if not self._clock:
            return
        start = time.monotonic()
        # Leads are not kept, so the cases that gave them have to be run again.
        marks = [
            x if x.settled == x.opened else replace(x, opened=x.settled, dry=x.dry - {"opening"})
            for x in (strand.mark for strand in self._schedule.strands)
        ]
        reported = list(self._registrar.reported.items())
        now = Checkpoint(self._plan, self._clock.elapsed, self._clock.stopped, marks, reported)
        self._memory.keep(now.with_tally(self._tally))
        self._memory.keep_causes(self._environments, self._registrar.mutings)
        took = time.monotonic() - start
        self._next_save = start + max(CHECKPOINT_SECONDS, CHECKPOINT_RATIO * took)

    def _record_tried(self) -> None:
        tried: Tried = defaultdict(Counter)
        for (*subject, how), calls in self._tally.tried.items():
            tried[Subject(*subject)][how] += calls
        try:
            add_tried(self._corpus, tried)
        except BadInput as problem:
            self._warn(str(problem))

    def _report_progress(self, doing: str) -> None:
        plan, marks = self._plan, [strand.mark for strand in self._schedule.strands]
        searched = self._clock.searched if self._clock else 0
        shares = [
            searched / plan.seconds if plan.seconds else 0,
            self._tally.cases / plan.cases if plan.cases else 0,
        ]
        if plan.exhaustive:
            due = sum(portions(CATALOGUE[x.op], x.check, plan) / x.share[1] for x in marks)
            shares.append(sum(x.opened for x in marks) / due)
        self._emit(Progress(min(max(shares), 1), doing, self._tally, searched))
