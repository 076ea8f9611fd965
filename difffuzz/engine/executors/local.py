"""Runners on this machine."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from difffuzz.engine.executors.base import Executor
from difffuzz.engine.executors.process import RunnerProcess
from difffuzz.engine.runner import Runner
from difffuzz.engine.tasks import Lost, RunnerReply, RunnerRequest

JOB_BYTES = 2**31 * 7 // 8  # with its libraries
_CGROUP = Path("/sys/fs/cgroup")


def local_executor(jobs: int) -> Executor:
    return InlineExecutor() if jobs == 1 else ProcessExecutor(jobs)


def jobs_available() -> int:
    """One for each core that this process may use, as far as the memory goes."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // JOB_BYTES)
    with suppress(ValueError, OSError):  # a container's limits; "max" where it has none
        limits.append(int((_CGROUP / "memory.max").read_text()) // JOB_BYTES)
    with suppress(ValueError, OSError):
        quota, period = map(int, (_CGROUP / "cpu.max").read_text().split())
        limits.append(round(quota / period))
    return max(min(limits), 1)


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
        except Lost as lost:
            future.set_exception(lost)
        return future

    def close(self) -> None:
        self._runner.close()


class ProcessExecutor(Executor):
    def __init__(self, count: int) -> None:
        self._jobs = {str(number + 1): RunnerProcess() for number in range(count)}

    def jobs(self) -> Sequence[str]:
        return list(self._jobs)

    def ask(self, job: str, request: RunnerRequest) -> Future[RunnerReply]:
        """It waits in a thread, one that does not hold up the coordinator's exit."""
        future: Future[RunnerReply] = Future()

        def wait() -> None:
            try:
                future.set_result(self._jobs[job].answer(request))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=wait, daemon=True).start()
        return future

    def close(self) -> None:
        for job in self._jobs.values():
            job.close()
