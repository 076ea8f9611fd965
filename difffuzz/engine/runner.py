"""The side of a search that does the work: it takes one task after another."""

import gc
import time
from collections.abc import Sequence
from itertools import product

from hypothesis import strategies as st

from difffuzz.backends.backend import Backend
from difffuzz.backends.installer import install
from difffuzz.backends.pool import Pool
from difffuzz.backends.spec import Spec
from difffuzz.engine.plan import Plan
from difffuzz.engine.program_loop import run_programs
from difffuzz.engine.search_loop import run_search
from difffuzz.engine.shrink_loop import run_shrink, sort_out
from difffuzz.engine.tasks import (
    Await,
    InternalError,
    Lost,
    RunnerReady,
    RunnerReply,
    RunnerRequest,
    SearchTask,
    ShrinkTask,
    Start,
    Task,
    TaskResult,
)
from difffuzz.exact.deadline import end_an_idle_child
from difffuzz.generate.draw import examples, keep_hypothesis_out_of_the_users_folder
from difffuzz.machine.capacity import usable_cores
from difffuzz.machine.gpu import has_gpu
from difffuzz.machine.memory import with_any_cap
from difffuzz.model.dtypes import numpy_dtype
from difffuzz.model.errors import BadInput, CannotRun
from difffuzz.ops.stand_ins import StandIn
from difffuzz.registry import REGISTRY

POLL_SECONDS = 0.02
WARM_UP_EXAMPLES = 50  # enough for Hypothesis to gather the constants that it now and then draws


class Runner:
    """It keeps its libraries running between tasks, and nothing else."""

    def __init__(self) -> None:
        self._pool = Pool([])
        self._problems: list[str] = []  # of the backends that it has not even tried to start
        self._is_early = False  # it has said that some are pending
        keep_hypothesis_out_of_the_users_folder()

    def answer(self, request: RunnerRequest) -> RunnerReply:
        """Raises Lost; or BadInput, if the user's code does not load."""
        if isinstance(request, Start):
            return self._start(request)
        if isinstance(request, Await):
            return self._readiness()
        try:
            result = run_task(request, self._pool)
            if self._is_early:
                result.exhausted.clear()  # the libraries to come may take more
                # A run names its libraries before it reports anything.
                result.ready = self._readiness(() if result.updates else self._pool.importing())
            return result
        except CannotRun as problem:
            self.close()
            raise Lost(str(problem)) from None
        except MemoryError:
            self.close()
            raise Lost(with_any_cap("a job ran out of memory")) from None
        except Exception as error:
            plan = request.plan
            if not (plan.is_a_survey or (plan.programs and plan.budget.counts_time)):
                raise
            raise InternalError(f"{type(error).__name__}: {error}") from None

    def close(self) -> None:
        self._pool.close()

    def _start(self, start: Start) -> RunnerReady:
        plan, cores = start.plan, usable_cores()
        if plan.plugins:
            REGISTRY.load_plugins(plan.plugins)
        REGISTRY.folders |= dict.fromkeys(plan.folders)
        self.close()
        names, self._problems = _installed(plan)
        self._pool = Pool(names, plan.stand_ins, at_once=False)
        # A search can begin without those that compile, so the others get the cores first.
        in_order = sorted(names, key=lambda name: bool(plan.dialects[name].compiles))
        in_order = [] if start.one_by_one else in_order
        self._pool.start(in_order[:cores] if start.may_be_early else in_order)
        _warm_up(plan)
        self._pool.start(in_order)
        most_pending = max(min(len(names), cores) - 1, 0)
        while start.may_be_early and len(self._pool.importing()) > most_pending:
            time.sleep(POLL_SECONDS)
        ready = self._readiness(self._pool.importing() if start.may_be_early else ())
        for environment, stand_in in product(ready.environments, plan.stand_ins):
            _import(self._pool.get(environment.backend), stand_in)
        return ready

    def _readiness(self, pending: Sequence[str] = ()) -> RunnerReady:
        problems, self._is_early = list(self._problems), bool(pending)
        backends = self._pool.ready(lambda problem: problems.append(str(problem)), pending)
        return RunnerReady([backend.environment for backend in backends], problems, list(pending))


def _installed(plan: Plan) -> tuple[list[str], list[str]]:
    """The backends that this machine can start, and the problems of the others."""
    names, problems = [], []
    for name in plan.backends:
        try:
            if plan.baseline and (release := Spec.parse(plan.baseline).release):
                install(release, lambda _: None)
            spec = Spec.parse(name)
            if spec.release:
                install(spec.release, lambda _: None, for_gpu=bool(spec.dialect.gpu))
            if not (spec.dialect.gpu and plan.on_any_gpu) or has_gpu():
                names.append(name)
        except (BadInput, CannotRun) as problem:
            problems.append(str(problem))
    return names, problems


def _warm_up(plan: Plan) -> None:
    """Load what the first task would, while the libraries are being imported."""
    for dtype in plan.dtypes:  # bfloat16 takes a second to import
        numpy_dtype(dtype)
    assert REGISTRY.ops
    examples(st.integers(), WARM_UP_EXAMPLES, 0)  # an old Hypothesis warns if this follows a freeze
    gc.freeze()  # none of it ever becomes garbage
    gc.enable()


def _import(backend: Backend, stand_in: StandIn) -> None:
    """So that a wrong name or a missing module gets one message, before any search."""
    api = stand_in.api_in(stand_in.ops()[0])
    if api and api.library in backend.dialect.libraries and (problem := backend.load(api)):
        raise BadInput(f"{stand_in.source} does not load: {problem.message}")


def run_task(task: Task, pool: Pool) -> TaskResult:
    result = TaskResult(task.known.cache, task.known.updates)
    with pool.timed_by(task.plan.budget.clock()):
        if isinstance(task, ShrinkTask):
            run_shrink(task, pool, result)
        elif isinstance(task, SearchTask) and task.plan.programs:
            run_programs(task, pool, result)
        elif isinstance(task, SearchTask):
            sort_out(task, run_search(task, pool, result), pool, result)
    result.statistics.incidents += pool.take_incidents()
    end_an_idle_child()
    return result
