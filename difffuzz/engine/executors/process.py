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
from multiprocessing.connection import Connection
from pathlib import Path

from difffuzz.engine.runner import Runner
from difffuzz.engine.tasks import Lost, RunnerReply, RunnerRequest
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
serve()"""


class RunnerProcess:
    """Its process starts when it is first asked, and again after it has ended."""

    def __init__(self, *, sees_gpu: bool = True) -> None:
        self._environment = None if sees_gpu else {**os.environ, **NO_GPU}
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def answer(self, request: RunnerRequest) -> RunnerReply:
        """Raises Lost."""
        reply: RunnerReply | Exception = pickle.loads(self.relay(pickle.dumps(request)))
        if isinstance(reply, Exception):
            raise reply
        return reply

    def relay(self, request: bytes) -> bytes:
        """Both pickled, as they may name an op that only the runner has loaded. Raises Lost."""
        if self._running and self._running[0].poll() is not None:
            self.close()
        process, connection = self._running = self._running or _start(self._environment)
        try:
            connection.send_bytes(request)
            answers_within(connection, process.pid, math.inf)
            return connection.recv_bytes()
        except Stopped as stopped:
            self.close()
            raise Lost(f"a job {stopped}") from None
        except (EOFError, OSError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)  # its socket closes before it has quite ended
            self.close()
            status = process.returncode
            cause = outside_cause(status) or with_any_cap(f"died ({cause_of_death(status)})")
            raise Lost(f"a job {cause}") from None

    def close(self) -> None:
        """Its libraries end when it does."""
        running, self._running = self._running, None
        if running:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(running[0].pid, signal.SIGKILL)
            running[0].communicate()


def _start(environment: dict[str, str] | None) -> tuple[subprocess.Popen[bytes], Connection]:
    ours, theirs = socket.socketpair()
    with ours, theirs:
        process = subprocess.Popen(
            [sys.executable, "-c", _START, _PACKAGES, str(theirs.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env=environment,
            pass_fds=[theirs.fileno()],
            start_new_session=True,  # Ctrl-C is for the coordinator
        )
        return process, Connection(ours.detach())


def serve() -> None:
    threading.Thread(target=_end_with_the_owner, daemon=True).start()
    connection, runner = Connection(int(sys.argv[2])), Runner()
    with contextlib.suppress(EOFError, ConnectionError):
        while connection.poll(MAX_IDLE_SECONDS):
            request = connection.recv()
            reply: RunnerReply | Exception
            try:
                reply = runner.answer(request)
            except (Lost, BadInput) as problem:
                reply = problem
            except Exception:
                reply = RuntimeError(f"in a job:\n{traceback.format_exc()}")
            connection.send(reply)


def _end_with_the_owner() -> None:
    """It holds our stdin and never writes to it."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)
