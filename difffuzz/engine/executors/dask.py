"""Runners on a Dask cluster: one job for each thread of each worker."""

import logging
import pickle
import pkgutil
import secrets
import time
from collections.abc import Callable, Sequence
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
            distributed.comm.registry.get_backend(distributed.comm.parse_address(address)[0])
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
                reply = pickle.loads(task.result())
                (future.set_exception if isinstance(reply, Exception) else future.set_result)(reply)
            except ImportError as error:
                problem = f"a Dask worker lacks difffuzz {__version__}; install it there ({error})"
                future.set_exception(CannotRun(problem))
            except BaseException as error:  # Dask has many ways to say that a worker has gone
                future.set_exception(Lost(f"{type(error).__name__}: {error}"))

        arguments = (__version__, self._run, job, pickle.dumps(request))
        where = [self._workers[job]]
        task = self._client.submit(_by_name(_answer), *arguments, workers=where, pure=False)
        task.add_done_callback(hand_over)
        self._tasks[job] = task
        return future

    def close(self) -> None:
        with suppress(Exception):  # the jobs end by themselves, once they have been idle
            self._client.run(_by_name(_close_runners), self._run, on_error="ignore")
        self._client.close()


def _by_name(function: Callable[..., Any]) -> Callable[..., Any]:
    """The scheduler unpickles each task. This stand-in lets it do so without difffuzz."""
    name = f"{function.__module__}:{function.__name__}"
    return lambda *arguments: pkgutil.resolve_name(name)(*arguments)


def _answer(version: str, run: str, job: str, request: bytes) -> bytes:
    try:
        if version != __version__:
            raise CannotRun(f"a Dask worker has difffuzz {__version__}, and this is {version}")
        return _JOBS.setdefault((run, job), RunnerProcess()).relay(request)
    except (CannotRun, Lost) as error:
        return pickle.dumps(error)


def _close_runners(run: str) -> None:
    for name in [name for name in _JOBS if name[0] == run]:
        _JOBS.pop(name).close()
