"""A runner in a process of its own. The referee's precision is global, so threads will not do."""

import contextlib
import math
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import BinaryIO, NamedTuple

import psutil

from difffuzz.engine.runner import Runner
from difffuzz.engine.tasks import InternalError, Lost, RunnerReply, RunnerRequest
from difffuzz.machine.gpu import NO_GPU
from difffuzz.machine.memory import with_any_cap
from difffuzz.machine.processes import cause_of_death, outside_cause
from difffuzz.machine.waiting import Stopped, answers_within
from difffuzz.model.errors import BadInput

# On a cluster, nothing else tells a job that its run has been killed.
MAX_IDLE_SECONDS = 120
_PACKAGES = str(Path(__file__).parents[3])
# Imports make no garbage, so collecting it would only delay the start.
_START = f"""import gc, sys
sys.path[0] = sys.argv[1]
gc.disable()
from {__name__} import serve
serve(int(sys.argv[2]))"""


class _Running(NamedTuple):
    process: psutil.Process
    connection: Connection
    stdin: BinaryIO  # never written to. The process ends when it is closed


class RunnerProcess:
    """Its process starts when it is first asked, and again after it has ended."""

    def __init__(self, *, sees_gpu: bool = True) -> None:
        self._settings = {} if sees_gpu else NO_GPU
        self._running: _Running | None = None

    def fork(self) -> None:
        """Start now, as a copy of this process, which saves loading the catalogue again."""
        self._running = _fork(self._settings)

    def answer(self, request: RunnerRequest) -> RunnerReply:
        """Raises Lost."""
        reply: RunnerReply | Exception = pickle.loads(self.relay(pickle.dumps(request)))
        if isinstance(reply, Exception):
            raise reply
        return reply

    def relay(self, request: bytes) -> bytes:
        """Both pickled, as they may name an op that only the runner has loaded. Raises Lost."""
        if self._running and _exit_status(self._running.process, 0) is not None:
            self.close()
        process, connection, _ = self._running = self._running or _spawn(self._settings)
        try:
            connection.send_bytes(request)
            answers_within(connection, process.pid, math.inf)
            return connection.recv_bytes()
        except Stopped as stopped:
            self.close()
            raise Lost(f"a job {stopped}") from None
        except (EOFError, OSError):
            status = _exit_status(process, 1) or 0  # its socket closes before it has quite ended
            self.close()
            cause = outside_cause(status) or with_any_cap(f"died ({cause_of_death(status)})")
            raise Lost(f"a job {cause}") from None

    def close(self) -> None:
        """Its libraries end when it does."""
        running, self._running = self._running, None
        if running:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(running.process.pid, signal.SIGKILL)
            running.stdin.close()
            with contextlib.suppress(psutil.Error):
                running.process.kill()  # it may not yet have made its group
            running.process.wait()


def _exit_status(process: psutil.Process, seconds: float) -> int | None:
    with contextlib.suppress(psutil.TimeoutExpired):
        return int(process.wait(seconds) or 0)
    return None


def _spawn(settings: Mapping[str, str]) -> _Running:
    ours, theirs = socket.socketpair()
    with ours, theirs:
        process = psutil.Popen(
            [sys.executable, "-c", _START, _PACKAGES, str(theirs.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env={**os.environ, **settings},
            pass_fds=[theirs.fileno()],
            start_new_session=True,  # Ctrl-C is for the coordinator
        )
        return _Running(process, Connection(ours.detach()), process.stdin)


def _fork(settings: Mapping[str, str]) -> _Running:
    """It gets the same streams, session and environment as one that is spawned."""
    (ours, theirs), (stdin, to_stdin) = socket.socketpair(), os.pipe()
    if not (pid := os.fork()):
        try:
            os.setsid()
            os.environ.update(settings)
            os.dup2(stdin, 0)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            os.close(to_stdin)
            ours.close()
            serve(theirs.fileno())
        finally:
            os._exit(1)
    os.close(stdin)
    theirs.close()
    return _Running(psutil.Process(pid), Connection(ours.detach()), os.fdopen(to_stdin, "wb"))


def serve(descriptor: int) -> None:
    threading.Thread(target=_end_with_the_owner, daemon=True).start()
    connection, runner = Connection(descriptor), Runner()
    with contextlib.suppress(EOFError, ConnectionError):
        while connection.poll(MAX_IDLE_SECONDS):
            request = connection.recv()
            reply: RunnerReply | Exception
            try:
                reply = runner.answer(request)
            except (Lost, BadInput, InternalError) as problem:
                reply = problem
            except Exception:
                reply = RuntimeError(f"in a job:\n{traceback.format_exc()}")
            connection.send(reply)


def _end_with_the_owner() -> None:
    """It holds our stdin and never writes to it."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)
