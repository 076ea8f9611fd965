"""What a task does with failures: it settles the known ones, and shrinks or queues the others."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from difffuzz.backends.backend import Backend
from difffuzz.backends.pool import Pool
from difffuzz.backends.spec import Spec
from difffuzz.engine.shrink_queue import MAX_ALIKE, Likeness, QueuedFailure, likeness
from difffuzz.engine.tasks import ShrinkTask, Task, TaskResult
from difffuzz.execute.failure import Failure
from difffuzz.investigate.confirm import Confirmer
from difffuzz.investigate.investigator import (
    Conclusion,
    Inherited,
    Investigator,
    Shared,
    Unconfirmed,
)
from difffuzz.model.finding import Finding

MAX_QUEUED_ELEMENTS = 2**16  # a larger case is shrunk at once, and not kept in memory
SHRINK_TASK_SECONDS = 1.0  # after which it starts on no further failure


def sort_out(task: Task, failures: Iterable[Failure], pool: Pool, result: TaskResult) -> None:
    """After a search. Those that need experiments go into the result, to be queued."""
    settle, seen = _settler(task, pool, result), Counter[Likeness]()
    for failure in failures:
        seen[kind := likeness(failure)] += 1
        is_too_large = failure.case.elements > MAX_QUEUED_ELEMENTS
        if seen[kind] <= MAX_ALIKE and not settle(failure, is_too_large):
            result.failures.append(QueuedFailure.of(failure))


def run_shrink(task: ShrinkTask, pool: Pool, result: TaskResult) -> None:
    """Shrink until the task's time is up, or there is a finding to hand in."""
    settle, deadline = _settler(task, pool, result), pool.clock.deadline(SHRINK_TASK_SECONDS)
    is_over = False
    for queued in task.failures:
        if not (conclusion := settle(queued.restored(), not is_over)):
            result.failures.append(queued)
        is_over = is_over or isinstance(conclusion, Finding) or deadline.has_passed


def _answering(task: Task, pool: Pool) -> list[Backend]:
    """The task's, and those that were not yet ready when it was handed out."""
    late = (x for x in pool.ready(lambda problem: None) if x.name in task.pending)
    return [*map(pool.get, task.backends), *late]


def _settler(
    task: Task, pool: Pool, result: TaskResult
) -> Callable[[Failure, bool], Conclusion | None]:
    """A function of a failure and of whether it may be shrunk, which keeps the accounts."""
    backends = partial(_answering, task, pool)
    baseline = Spec.parse(task.plan.baseline) if task.plan.baseline else None
    investigator = Investigator(task.known, pool, Confirmer(backends, task.plan.dtypes), baseline)

    def settle(failure: Failure, may_shrink: bool) -> Conclusion | None:
        start, start_on_the_wall = pool.clock.now(), time.monotonic()
        conclusion = investigator.investigate(failure, may_shrink=may_shrink)
        if isinstance(conclusion, Unconfirmed):
            result.statistics.unconfirmed[failure.mismatch.key.api] += 1
        result.statistics.inherited += isinstance(conclusion, Inherited)
        result.statistics.shared += isinstance(conclusion, Shared)
        result.spent["shrinking"] += pool.clock.now() - start
        result.seconds_shrinking += time.monotonic() - start_on_the_wall
        return conclusion

    return settle
