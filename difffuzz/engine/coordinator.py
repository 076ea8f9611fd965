"""Handing out tasks to an executor's runners, and gathering what comes of them."""

import time
from collections import Counter, defaultdict
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

from difffuzz.corpus.store import Corpus
from difffuzz.corpus.tried import RESULTS, Tried, TriedKey, add_tried
from difffuzz.engine.checkpoint import Checkpoint, CheckpointStore
from difffuzz.engine.events import Emit, Progress, Started
from difffuzz.engine.executors.base import Executor
from difffuzz.engine.scheduler import Scheduler
from difffuzz.engine.sources.edge_cases import portions
from difffuzz.engine.target import FuzzTarget
from difffuzz.engine.tasks import (
    Await,
    InternalError,
    Lost,
    RunnerReady,
    RunnerReply,
    RunnerRequest,
    ShrinkTask,
    Start,
    Task,
    TaskResult,
)
from difffuzz.engine.timer import RunTimer
from difffuzz.investigate.events import Trouble
from difffuzz.investigate.writer import CorpusWriter
from difffuzz.model.errors import BadInput, CannotRun
from difffuzz.model.finding import Environment
from difffuzz.registry import REGISTRY

# Between checkpoints: at least so long, and so many times as long as the last one took to write.
CHECKPOINT_SECONDS = 0.5
CHECKPOINT_RATIO = 100
MAX_LOSSES = 3  # in a row, of one target's tasks or of one job's starts
MAX_WARNINGS = 10  # of what the machine did; the summary has the rest
MAX_JOBLESS_SECONDS = 60.0  # of waiting for a cluster to have a worker
_GONE = "a Dask worker has gone"


class _Assignment(NamedTuple):
    job: str
    work: tuple[FuzzTarget, Task] | None  # None while the job starts its libraries


def search(start: Checkpoint, corpus: Corpus, executor: Executor, emit: Emit) -> None:
    """Raises CannotRun if there is no library to run."""
    _Coordinator(start, corpus, executor, emit).run()


class _Coordinator:
    def __init__(self, start: Checkpoint, corpus: Corpus, executor: Executor, emit: Emit) -> None:
        self._start, self._plan, self._executor, self._emit = start, start.plan, executor, emit
        self._corpus = corpus
        self._checkpoints = CheckpointStore(corpus.folder)
        self._writer = CorpusWriter(corpus, emit, before_adding=self._keep_checkpoint)
        self._scheduler = Scheduler(start.plan, self._writer, start.targets)
        self._statistics = start.statistics
        self._timer: RunTimer | None = None  # until a job has started its libraries
        self._environments: list[Environment] = []  # of the first to do so
        self._backends: dict[str, list[str]] = {}  # by job
        self._pending: dict[str, list[str]] = {}  # by job, the backends that it is still starting
        self._failed_starts: dict[str, int] = {}  # by job
        self._assignments: dict[Future[RunnerReply], _Assignment] = {}
        self._problems: dict[str, None] = {}
        self._next_save = 0.0

    def run(self) -> None:
        try:
            while self._hand_out():
                for future in wait(self._assignments, 1, FIRST_COMPLETED).done:
                    self._gather(future)
                if time.monotonic() > self._next_save:
                    self._save()
        finally:
            self._save()
        if not self._timer:
            raise CannotRun("; ".join(self._problems) or "no backend has these ops")
        self._checkpoints.forget(self._plan)
        self._record_tried()
        for target in self._scheduler.targets:
            self._statistics.unexamined.update(failure.mismatch.key.api for failure in target.queue)
        if self._plan.exhaustive and not all(x.is_exhausted for x in self._scheduler.targets):
            self._emit(Trouble("the time ran out before every value was tried"))
        self._report_progress("")

    def _hand_out(self) -> bool:
        """Give each idle job something to do. Returns whether any is at work."""
        jobs = self._jobs()
        for future, assignment in list(self._assignments.items()):
            if assignment.job not in jobs:
                self._lose(self._assignments.pop(future), _GONE)
        for job in self._backends.keys() - set(jobs):
            self._lose(_Assignment(job, None), _GONE)
        self._scheduler.deal(self._statistics.cases)
        for job in (
            x for x in jobs if all(assignment.job != x for assignment in self._assignments.values())
        ):
            self._assign(job, len(jobs))
        # Once all is done, there is no need to wait for a job that is still starting.
        is_done = self._timer and any(map(self._backends.get, jobs))
        return any(assignment.work or not is_done for assignment in self._assignments.values())

    def _assign(self, job: str, jobs: int) -> None:
        if job not in self._backends:
            is_first = not (self._timer or self._assignments or self._start.targets)
            self._ask(job, Start(self._plan, may_be_early=is_first and self._plan.may_start_early))
            return
        pending = self._pending[job]
        # The run's time counts from when all the libraries can use it.
        timer = self._timer or (RunTimer(self._plan.budget.seconds) if pending else None)
        if timer and (work := self._scheduler.next_task(self._backends[job], timer, jobs, pending)):
            doing = "shrinking a fault of " if isinstance(work[1], ShrinkTask) else ""
            self._report_progress(doing + work[1].op)
            self._ask(job, work[1], work)
        elif pending:
            self._ask(job, Await())

    def _ask(
        self, job: str, request: RunnerRequest, work: tuple[FuzzTarget, Task] | None = None
    ) -> None:
        self._assignments[self._executor.ask(job, request)] = _Assignment(job, work)

    def _jobs(self) -> list[str]:
        ends = time.monotonic() + MAX_JOBLESS_SECONDS
        while not (jobs := list(self._executor.jobs())):
            self._warn("the cluster has no worker; waiting for one")
            if time.monotonic() > ends:
                raise CannotRun(f"the cluster has had no worker for {MAX_JOBLESS_SECONDS:g} s")
            time.sleep(0.2)
        return jobs

    def _gather(self, future: Future[RunnerReply]) -> None:
        assignment = self._assignments.pop(future)
        try:
            reply = future.result()
        except Lost as lost:
            self._lose(assignment, str(lost))
            return
        except InternalError as error:
            assert assignment.work
            self._abandon(*assignment.work, error)
            return
        if isinstance(reply, RunnerReady):
            self._welcome(assignment.job, reply)
        elif assignment.work:
            if reply.ready:
                self._welcome(assignment.job, reply.ready)
            self._absorb(*assignment.work, reply)

    def _welcome(self, job: str, ready: RunnerReady) -> None:
        self._backends[job] = [environment.backend for environment in ready.environments]
        self._pending[job] = ready.pending
        self._failed_starts.pop(job, None)
        plan, environments = self._plan, self._environments or ready.environments
        earlier = self._checkpoints.surveyed(plan, environments) if plan.is_a_survey else ()
        self._scheduler.admit(self._backends[job], len(self._executor.jobs()), earlier)
        if ready.pending:
            return
        if not (self._scheduler.targets and ready.environments):
            self._problems |= dict.fromkeys(ready.problems)
            return
        for problem in ready.problems:
            self._warn(f"{problem}; going on without it")
        if not self._timer:
            start, self._environments = self._start, ready.environments
            self._timer = RunTimer(self._plan.budget.seconds, start.elapsed, start.stopped)
            self._emit(Started(ready.environments, self._timer.searched if start.targets else 0))
            for dedup_key, key in self._checkpoints.shrank_to(ready.environments):
                self._writer.caches[key.op].shrank_to[dedup_key] = key
            for key, is_new in start.reported:
                self._writer.report_again(key, is_new)

    def _absorb(self, target: FuzzTarget, task: Task, result: TaskResult) -> None:
        for incident in result.statistics.incidents.keys() - self._statistics.incidents.keys():
            if len(self._problems) < MAX_WARNINGS:
                self._warn(f"{incident}; going on")
        self._statistics.absorb(result.statistics)
        if self._timer:
            self._timer.stopped += result.seconds_shrinking / len(self._backends)
        self._scheduler.finish(target, task, result)

    def _lose(self, assignment: _Assignment, cause: str) -> None:
        self._backends.pop(assignment.job, None)  # so that it starts its libraries anew
        self._warn(f"{cause}; going on")
        self._statistics.incidents[cause] += 1
        if not assignment.work:
            self._failed_starts[assignment.job] = self._failed_starts.get(assignment.job, 0) + 1
            if self._failed_starts[assignment.job] >= MAX_LOSSES:
                self._backends[assignment.job] = []
            return
        target, task = assignment.work
        self._scheduler.take_back(target, task)
        if target.losses >= MAX_LOSSES:
            self._warn(f"giving up on {task.op}, as {MAX_LOSSES} tasks in a row were lost")
            self._give_up(target)

    def _abandon(self, target: FuzzTarget, task: Task, error: InternalError) -> None:
        cause = f"difffuzz itself failed on {task.op} ({error})"
        self._statistics.incidents[cause] += 1
        self._scheduler.take_back(target, task)
        if task.plan.programs and target.losses < MAX_LOSSES:  # the next task draws others
            self._warn(f"{cause}; going on with other programs")
            return
        alone = "with --cases" if task.plan.programs else "of it alone"
        self._warn(f"{cause}; giving that op up. A run {alone} prints the traceback")
        self._give_up(target)

    def _give_up(self, target: FuzzTarget) -> None:
        target.give_up()
        self._statistics.unexamined.update(x.mismatch.key.api for x in target.queue.take_all())

    def _warn(self, message: str) -> None:
        if message not in self._problems:
            self._problems[message] = None
            self._emit(Trouble(message))

    def _save(self) -> None:
        if not self._timer:
            return
        start, environments = time.monotonic(), self._environments
        self._keep_checkpoint()
        self._checkpoints.keep_shrank_to(environments, self._writer.caches)
        if self._plan.is_a_survey:
            states = (target.state for target in self._scheduler.targets)
            self._checkpoints.keep_surveyed(self._plan, environments, states)
        took = time.monotonic() - start
        self._next_save = start + max(CHECKPOINT_SECONDS, CHECKPOINT_RATIO * took)

    def _keep_checkpoint(self) -> None:
        assert self._timer
        targets = [target.state.to_resume_from() for target in self._scheduler.targets]
        reported = list(self._writer.reported.items())
        now = Checkpoint(self._plan, self._timer.elapsed, self._timer.stopped, targets, reported)
        self._checkpoints.keep(now.with_statistics(self._statistics))

    def _record_tried(self) -> None:
        if self._corpus.only_grows:
            return
        tried: Tried = defaultdict(Counter)
        for (*key, how), calls in self._statistics.tried.items():
            if how in RESULTS:
                tried[TriedKey(*key)][how] += calls
        try:
            add_tried(self._corpus, tried)
        except BadInput as problem:
            self._warn(str(problem))

    def _report_progress(self, doing: str) -> None:
        plan, searched = self._plan, self._timer.searched if self._timer else 0
        shares = [plan.budget.share_used(self._statistics.cases, searched)]
        if plan.exhaustive:
            states = [target.state for target in self._scheduler.targets]
            every = sum(portions(REGISTRY.ops[x.op], x.check, plan) / x.share[1] for x in states)
            shares.append(sum(x.edge_cases_done for x in states) / every)
        self._emit(Progress(min(max(shares), 1), doing, self._statistics, searched))
