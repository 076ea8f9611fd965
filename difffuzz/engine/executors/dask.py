"""Runners on a Dask cluster: one job for each thread of each worker."""

import logging
import secrets
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from difffuzz import __version__
from difffuzz.engine.executors.base import Executor
from difffuzz.engine.executors.process import RunnerProcess
from difffuzz.engine.tasks import Lost, RunnerReply, RunnerRequest
from difffuzz.model.errors import BadInput, CannotRun

CONNECTION_SECONDS = 10
CENSUS_SECONDS = 1.0  # between two looks at which workers there are

_JOBS: dict[tuple[str, str], RunnerProcess] = {}  # in a Dask worker: by run and name


class DaskExecutor(Executor):
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise BadInput("--scheduler needs Dask: pip install 'difffuzz[dask]'") from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # we report what matters
        try:
            self._client: Any = distributed.Client(
                address, timeout=CONNECTION_SECONDS, set_as_default=False
            )
        except (ValueError, TypeError) as error:
            raise BadInput(f"{address!r} is not a scheduler's address: {error}") from None
        except (OSError, RuntimeError):
            raise CannotRun(f"no Dask scheduler answers at {address}") from None
        self._run = secrets.token_hex(8)
        self._workers: dict[str, str] = {}  # by job
        self._counted = -CENSUS_SECONDS
        self._tasks: dict[str, Any] = {}  # by job

    def jobs(self) -> Sequence[str]:
        if time.monotonic() > self._counted + CENSUS_SECONDS:
            try:
                threads = self._client.nthreads()
            except (OSError, RuntimeError, AttributeError):
                raise CannotRun("the Dask scheduler has gone; `--resume` goes on") from None
            self._workers = {f"{x}#{i}": x for x, count in threads.items() for i in range(count)}
            self._counted = time.monotonic()
            for job in self._tasks.keys() - self._workers.keys():
                self._tasks.pop(job).cancel()  # it would wait for its worker for ever
        return list(self._workers)

    def ask(self, job: str, request: RunnerRequest) -> Future[RunnerReply]:
        future: Future[RunnerReply] = Future()

        def hand_over(task: Any) -> None:
            try:
                future.set_result(task.result())
            except (CannotRun, RuntimeError) as error:
                future.set_exception(error)
            except BaseException as error:  # Dask has many ways to say that a worker has gone
                future.set_exception(Lost(f"{type(error).__name__}: {error}"))

        arguments = (__version__, self._run, job, _Sealed(request))
        task = self._client.submit(_answer, *arguments, workers=[self._workers[job]], pure=False)
        task.add_done_callback(hand_over)
        self._tasks[job] = task
        return future

    def close(self) -> None:
        with suppress(Exception):  # the jobs end by themselves, once they have been idle
            self._client.run(_close_runners, self._run, on_error="ignore")
        self._client.close()


class _Sealed:
    """Dask would take a dataclass apart, in search of tasks."""

    def __init__(self, request: RunnerRequest) -> None:
        self.request = request


def _answer(version: str, run: str, job: str, sealed: _Sealed) -> RunnerReply:
    if version != __version__:
        raise CannotRun(f"a Dask worker has difffuzz {__version__}, and this is {version}")
    return _JOBS.setdefault((run, job), RunnerProcess()).answer(sealed.request)


def _close_runners(run: str) -> None:
    for name in [name for name in _JOBS if name[0] == run]:
        _JOBS.pop(name).close()
