"""Which target gets the next task, and whether that is to search or to shrink."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import inf

from difffuzz.backends.compiler import compiler_of
from difffuzz.backends.dialect import Dialect
from difffuzz.engine.budget import Budget
from difffuzz.engine.plan import Plan
from difffuzz.engine.program_mix import share_of
from difffuzz.engine.promise import popularity, promise_of, value_of
from difffuzz.engine.shrink_queue import ShrinkQueue
from difffuzz.engine.target import FuzzTarget, TargetState
from difffuzz.engine.tasks import SearchTask, ShrinkTask, Task, TaskResult
from difffuzz.engine.timer import RunTimer
from difffuzz.investigate.writer import CorpusWriter
from difffuzz.model.finding import Finding
from difffuzz.model.program import PROGRAM
from difffuzz.registry import REGISTRY

TASK_SECONDS = 1.0
TASK_CASES = 60
FIRST_LOOK_SHARE = 0.1  # of a run: the first tasks are short, so that it reaches every op
MAX_FIRST_LOOK_SECONDS = 0.25  # a failure waits for its task to end
# The first derivative and the first compile load much. So quicker cases get this head start.
START_SECONDS, MAX_START_SHARE = 2.0, 0.1
MIN_SHRINKING_SHARE = 0.25  # beside the first looks, so that findings come from the start
TARGETS_FOR_A_TASK = 100  # sorting thousands takes as long as a task, so one sort serves several
MAX_EMPTY_TASKS = 20  # before it is taken that no program can be made of these ops and dtypes


class Scheduler:
    """Gives each task to the target that has had the least effort for what it is worth."""

    def __init__(
        self, plan: Plan, writer: CorpusWriter, states: Iterable[TargetState] = ()
    ) -> None:
        self._plan, self._budget, self._writer = plan, plan.budget, writer
        self._targets = {state.name: self._target(state) for state in states}
        self._next: list[tuple[FuzzTarget, bool]] = []  # what is left of the best of the last sort

    @property
    def targets(self) -> Sequence[FuzzTarget]:
        return list(self._targets.values())

    def admit(
        self, backends: Sequence[str], jobs: int, earlier: Iterable[TargetState] = ()
    ) -> None:
        """Add the targets that a runner with these backends can work on. Values come first.

        Each goes on from where `earlier` runs left it."""
        plan, (index, count) = self._plan, self._plan.share
        if plan.programs:
            for name, check in product(backends, plan.checks):
                state = TargetState(PROGRAM, check, bool(plan.dialects[name].gpu), plan.share, name)
                self._targets.setdefault(state.name, self._target(state))
            return
        wanted = [
            (op, check, on_gpu)
            for check in plan.checks
            for op in plan.ops
            for on_gpu in (False, True)
            if check in plan.checks_of(REGISTRY.ops[op])
            and self._users(op, check, on_gpu, backends)
        ]
        known, left = {name[:3] for name in self._targets}, {x.name: x for x in earlier}
        # An exhaustive run is all edge cases, which one runner works through in order.
        copies = -(-jobs // len(wanted)) if plan.exhaustive and wanted else 1
        for each in wanted:
            for copy in range(0 if each in known else copies):
                state = TargetState(*each, (index + copy * count, count * copies))
                self._targets[state.name] = self._target(left.get(state.name, state))

    def deal(self, cases_done: int) -> None:
        """Share out the cases that are left, once all else is done: so timing decides nothing."""
        if self._budget.counts_time:
            return
        live = [target for target in self.targets if not target.is_exhausted]
        if any(x.quota > 0 for x in live) or any(x.running or x.queue for x in self.targets):
            return
        for place, target in enumerate(live):
            target.quota = math.ceil((self._budget.cases - cases_done - place) / len(live))

    def next_task(
        self, backends: Sequence[str], timer: RunTimer, jobs: int, pending: Sequence[str] = ()
    ) -> tuple[FuzzTarget, Task] | None:
        """For a runner with these backends, if there is anything for it to do."""
        for target, shrinks in self._candidates(timer, jobs):
            state = target.state
            if state.compiler:
                users = tuple(name for name in backends if name == state.compiler)
            else:
                users = self._users(state.op, state.check, state.on_gpu, backends)
            if not users:
                continue
            if shrinks and not all(failure.backend in users for failure in target.queue):
                continue
            plan = replace(self._plan, share=state.share)
            shared = plan, state.op, state.check, users, self._writer.known(state.op)
            task: Task
            if shrinks:
                task = ShrinkTask(*shared, target.queue.take_all())
            else:
                task = SearchTask(
                    *shared,
                    seed=repr((plan.seed, *state.name, state.searches)),
                    budget=self._task_budget(target, timer, jobs),
                    edge_cases_done=None if target.is_running_edge_cases else state.edge_cases_done,
                    spent=dict(state.spent),
                    exhausted=frozenset(state.exhausted),
                    seconds_left=timer.left_to_shrink,
                )
                needs_compiles = plan.favours_compiled or "random" in state.exhausted
                if pending:
                    task = task.before_all_are_ready()
                elif not needs_compiles and self._is_starting:
                    task = task.for_a_first_finding()
                state.searches += 1
            task = replace(task, pending=self._users(state.op, state.check, state.on_gpu, pending))
            target.running.append(task)
            return target, task
        return None

    def take_back(self, target: FuzzTarget, task: Task) -> None:
        """A task that was lost."""
        target.running.remove(task)
        target.queue.add(task.failures if isinstance(task, ShrinkTask) else ())
        target.losses += 1

    def finish(self, target: FuzzTarget, task: Task, result: TaskResult) -> None:
        target.running.remove(task)
        self._writer.record(task.op, result.cache, result.updates)
        entries = () if self._plan.programs else task.known.entries.values()
        found = (each for each in result.updates if isinstance(each, Finding))
        target.absorb(result, sum(value_of(each, entries) for each in found))
        if target.is_all_refused and task.check == "gradient" and len(self._targets) > 1:
            target.give_up()
        if self._plan.programs and target.empty_tasks >= MAX_EMPTY_TASKS:
            target.give_up()

    @property
    def _is_starting(self) -> bool:
        seconds = min(START_SECONDS, MAX_START_SHARE * self._budget.seconds)
        return self._plan.may_start_early and sum(x.searched for x in self.targets) < seconds

    def _target(self, state: TargetState) -> FuzzTarget:
        slow = [name for name, dialect in self._plan.dialects.items() if dialect.compiles]
        quota = inf if self._budget.cases == inf else 0
        return FuzzTarget(state, self._budget, ShrinkQueue(slow), quota=quota)

    def _candidates(self, timer: RunTimer, jobs: int) -> Iterator[tuple[FuzzTarget, bool]]:
        """The best first, each with whether it is to shrink."""
        while self._next:
            target, shrinks = self._next.pop()
            if self._may_shrink(target, timer) if shrinks else self._may_search(target, timer):
                yield target, shrinks
        best = self._sorted(timer, jobs)
        if self._plan.is_a_survey:
            self._next = best[1 : len(self._targets) // TARGETS_FOR_A_TASK][::-1]
        yield from best

    def _sorted(self, timer: RunTimer, jobs: int) -> list[tuple[FuzzTarget, bool]]:
        targets, head_start, first_look = self.targets, 0.0, 0.0
        if self._budget.counts_time:
            promise = self._shares() if self._plan.programs else promise_of(targets)
            head_start = _shrinking_head_start(targets)
            first_look = self._first_look(jobs) if self._plan.is_a_survey else 0
        else:  # an op's tasks come one by one, in an order that no other op's progress changes
            busy = {target.state.op for target in targets if target.running}
            targets = [target for target in targets if target.state.op not in busy]
            promise = dict.fromkeys(targets, 1.0)
        costs = {
            (x, True): x.shrink_cost / self._weight(x) - head_start
            for x in targets
            if self._may_shrink(x, timer)
        }
        costs |= {
            (x, False): (x.search_cost + first_look) / promise[x] / self._weight(x)
            for x in targets
            if self._may_search(x, timer)
        }
        if self._is_starting:
            return sorted(costs, key=lambda each: (each[0].state.check != "value", costs[each]))
        return sorted(costs, key=costs.__getitem__)

    def _weight(self, target: FuzzTarget) -> float:
        return popularity(target.state.op) if self._plan.is_a_survey else 1

    def _shares(self) -> dict[FuzzTarget, float]:
        """Of the time for programs."""
        return {
            x: compiler_of(self._plan.dialects[x.state.compiler]).share * share_of(x.state.check)
            for x in self.targets
        }

    def _may_search(self, target: FuzzTarget, timer: RunTimer) -> bool:
        is_waiting = self._plan.exhaustive and target.is_running_edge_cases
        is_blocked = target.is_exhausted or is_waiting or target.has_unsettled_hang
        return target.quota > 0 and not is_blocked and timer.left > 0

    def _may_shrink(self, target: FuzzTarget, timer: RunTimer) -> bool:
        if not (target.queue and timer.left_to_shrink):
            return False
        return target.is_due_to_shrink or not (target.running or self._may_search(target, timer))

    def _first_look(self, jobs: int) -> float:
        even = self._budget.seconds * jobs * FIRST_LOOK_SHARE / len(self._targets)
        return min(even, TASK_SECONDS if self._plan.programs else MAX_FIRST_LOOK_SECONDS)

    def _task_budget(self, target: FuzzTarget, timer: RunTimer, jobs: int) -> Budget:
        seconds = min(TASK_SECONDS, timer.left, max(self._first_look(jobs), target.searched))
        return self._budget.for_task(min(target.quota, TASK_CASES), seconds)

    def _users(self, op: str, check: str, on_gpu: bool, backends: Sequence[str]) -> tuple[str, ...]:
        """Those that take part. On a GPU, the quick ones do too, to screen its results."""
        able: dict[str, Dialect] = {
            name: dialect
            for name in backends
            if self._plan.searches(dialect := self._plan.dialects[name], REGISTRY.ops[op])
            and (check == "value" or dialect.transforms)
        }
        own = [name for name, dialect in able.items() if bool(dialect.gpu) == on_gpu]
        quick = [name for name, x in able.items() if on_gpu and own and not (x.gpu or x.compiles)]
        return (*quick, *own)


def _shrinking_head_start(targets: Sequence[FuzzTarget]) -> float:
    """A target with no task yet costs next to nothing, and would come before all shrinking."""
    shrunk, searched = sum(x.shrunk for x in targets), sum(x.searched for x in targets)
    is_behind = shrunk < MIN_SHRINKING_SHARE * searched
    return TASK_SECONDS if is_behind and any(not x.state.searches for x in targets) else 0
