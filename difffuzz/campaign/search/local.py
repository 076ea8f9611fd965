"""A crew on this machine."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from difffuzz.campaign.search.crew import Crew
from difffuzz.campaign.search.job import Job
from difffuzz.campaign.search.runner import Runner
from difffuzz.campaign.search.turn import Lost, Reply, Request

JOB_BYTES = 2**31 * 7 // 8  # with its libraries
_CGROUP = Path("/sys/fs/cgroup")


def local_crew(jobs: int) -> Crew:
    return _Alone() if jobs == 1 else _Processes(jobs)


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


class _Alone(Crew):
    """The coordinator takes each turn itself."""

    def __init__(self) -> None:
        self._runner = Runner()

    def jobs(self) -> Sequence[str]:
        return ["1"]

    def ask(self, job: str, request: Request) -> Future[Reply]:
        future: Future[Reply] = Future()
        try:
            future.set_result(self._runner.answer(request))
        except Lost as lost:
            future.set_exception(lost)
        return future

    def close(self) -> None:
        self._runner.close()


class _Processes(Crew):
    def __init__(self, count: int) -> None:
        self._jobs = {str(number + 1): Job() for number in range(count)}

    def jobs(self) -> Sequence[str]:
        return list(self._jobs)

    def ask(self, job: str, request: Request) -> Future[Reply]:
        """It waits in a thread, one that does not hold up the coordinator's exit."""
        future: Future[Reply] = Future()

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
