"""Runners on this machine."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace

from difffuzz.engine.executors.base import Executor
from difffuzz.engine.executors.process import RunnerProcess
from difffuzz.engine.plan import Plan
from difffuzz.engine.runner import Runner
from difffuzz.engine.tasks import (
    InternalError,
    Lost,
    RunnerReady,
    RunnerReply,
    RunnerRequest,
    Start,
)
from difffuzz.machine.capacity import usable_cores, usable_memory
from difffuzz.machine.gpu import free_gpu_memory, has_gpu

JOB_BYTES = 2**31 * 7 // 8  # with its libraries
# For each CUDA backend of a job, on the device and again on the host: its context, the kernels
# that it loads, and its arrays. This is an estimate, which no GPU has tested.
GPU_BACKEND_BYTES = 2**31
HEAD_START_SECONDS = 3.0  # at most


def local_executor(plan: Plan, asked_for: int | None, warn: Callable[[str], None]) -> Executor:
    """By default one job for each core, as far as the memory goes. The GPU may have room for
    fewer. The others then do without it, or are left out if it was asked for."""
    jobs = asked_for or min(usable_cores(), max(usable_memory() // JOB_BYTES, 1))
    jobs = min(jobs, 1 if plan.programs else len(plan.ops)) if plan.cases else jobs
    on_gpu = _jobs_on_the_gpu(plan, jobs)
    if on_gpu < jobs and not plan.on_any_gpu:
        if asked_for:
            warn(f"the GPU has room for {on_gpu} of the {jobs} jobs, so the others are left out")
        jobs = on_gpu
    if jobs == 1:
        return InlineExecutor()
    # A plug-in's import may have started anything, and no thread or device survives a fork.
    may_fork = not plan.plugins and threading.active_count() == 1
    return ProcessExecutor(jobs, on_gpu, may_fork)


def _jobs_on_the_gpu(plan: Plan, jobs: int) -> int:
    backends = sum(bool(dialect.gpu) for dialect in plan.dialects.values())
    if not backends or (plan.on_any_gpu and not has_gpu()):
        return jobs
    room = min(free_gpu_memory() or 0, usable_memory() - jobs * JOB_BYTES // 2)
    return min(max(room // (backends * GPU_BACKEND_BYTES), 1), jobs)


class InlineExecutor(Executor):
    """The coordinator does each task itself."""

    def __init__(self) -> None:
        self._runner = Runner()

    def jobs(self) -> Sequence[str]:
        return ["1"]

    def ask(self, job: str, request: RunnerRequest) -> Future[RunnerReply]:
        future: Future[RunnerReply] = Future()
        try:
            future.set_result(self._runner.answer(request))
        except (Lost, InternalError) as problem:
            future.set_exception(problem)
        return future

    def close(self) -> None:
        self._runner.close()


class ProcessExecutor(Executor):
    """The first job has the cores to itself until its libraries are ready."""

    def __init__(self, count: int, on_gpu: int, may_fork: bool = False) -> None:
        self._jobs = {str(i + 1): RunnerProcess(sees_gpu=i < on_gpu) for i in range(count)}
        self._first_has_started, self._is_closed = threading.Event(), False
        for job in self._jobs.values() if may_fork else ():
            job.fork()

    def jobs(self) -> Sequence[str]:
        return list(self._jobs)

    def ask(self, job: str, request: RunnerRequest) -> Future[RunnerReply]:
        """It waits in a thread, one that does not hold up the coordinator's exit."""
        future: Future[RunnerReply] = Future()

        def wait() -> None:
            try:
                future.set_result(self._answer(job, request))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=wait, daemon=True).start()
        return future

    def close(self) -> None:
        self._is_closed = True
        for job in self._jobs.values():
            job.close()

    def _answer(self, job: str, request: RunnerRequest) -> RunnerReply:
        if job != "1" and isinstance(request, Start):
            self._first_has_started.wait(HEAD_START_SECONDS)
            request = replace(request, one_by_one=True)
        if self._is_closed:
            raise Lost("the run is over")
        reply = self._jobs[job].answer(request)
        ready = reply if isinstance(reply, RunnerReady) else reply.ready
        if ready and not ready.pending:
            self._first_has_started.set()
        return reply
