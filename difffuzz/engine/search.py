"""The state of one search task, through which its sources run their cases."""

import random
from collections.abc import Sequence

from difffuzz.backends.backend import Backend
from difffuzz.backends.pool import Pool
from difffuzz.corpus.history import is_back
from difffuzz.engine.budget import SOURCES
from difffuzz.engine.tasks import SearchTask, TaskResult
from difffuzz.execute.backend_runner import Attempt, BackendRunner
from difffuzz.execute.failure import Failure
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.verdict import Verdict
from difffuzz.registry import REGISTRY

# A known hang still costs time, so cases like it may cost only this share.
MAX_HANG_SHARE = 0.1


class Search:
    def __init__(self, task: SearchTask, pool: Pool, result: TaskResult) -> None:
        self.task, self.result, self.clock = task, result, pool.clock
        self.op, self.random = REGISTRY.ops[task.op], random.Random(task.seed)
        self.dtypes = task.plan.dtypes_of(self.op, task.check)
        self.runners = [self._runner(pool.get(name)) for name in task.backends]
        self.failures: list[Failure] = []
        self.has_hung = False

    @property
    def cases_left(self) -> float:
        return self.task.budget.cases - self.result.cases_started

    def run(self, judge: CaseJudge, runners: Sequence[BackendRunner]) -> list[Attempt]:
        """Give a case to every API of these backends, and judge what comes back."""
        attempts = [attempt for runner in runners for attempt in runner.attempts(judge)]
        self.record(judge, attempts)
        return attempts

    def record(self, judge: CaseJudge, attempts: Sequence[Attempt]) -> None:
        """Judge calls that have been made. Their results screen each other."""
        wider = [each.wider for each in attempts if each.wider][:1]
        verdicts = []
        for attempt in attempts:
            backend, api = attempt.implementation.backend, attempt.implementation.api
            others = [*wider, *(x.outcome for x in attempts if x.outcome and x is not attempt)]
            outcome = attempt.outcome
            verdict = judge.verdict(api, outcome, backend, others=others) if outcome else Verdict()
            self.failures += [Failure(judge, each, backend.name) for each in verdict.mismatches]
            self.has_hung |= attempt.hung
            if attempt.hung:  # one that is to be expected is never shrunk, so it is noted here
                self.task.known.cache.slow |= {(x.key, backend.name) for x in verdict.expected}
            verdicts.append(verdict)
        self.result.cases_started += 1
        self.result.statistics.count_case(judge, attempts, verdicts)

    def _runner(self, backend: Backend) -> BackendRunner:
        task = self.task
        slow = [key for key, name in task.known.cache.slow if name == backend.name]
        searched = sum(task.spent.get(source, 0) for source in SOURCES)
        allowed = MAX_HANG_SHARE * searched - task.spent.get("hangs", 0)
        entries = (x for x in task.known.entries.values() if backend.environment in x.seen)
        unfixed = (x for x in entries if not is_back(x, backend.environment))
        crashes = [x.mismatch for x in unfixed if x.key.check == "crash"]
        widens = task.plan.exhaustive
        paces = task.budget.counts_time and not widens
        return BackendRunner(
            backend, crashes, slow, allowed, always_widens=widens, keeps_pace=paces
        )
