"""A runner in a process of its own. The referee's precision is global, so threads will not do."""

import contextlib
import os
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

# On a cluster, nothing else tells a job that its run has been killed.
MAX_IDLE_SECONDS = 120
_PACKAGES = str(Path(__file__).parents[3])
_START = f"import sys; sys.path[0] = sys.argv[1]; from {__name__} import serve; serve()"


class RunnerProcess:
    """Its process starts when it is first asked, and again after it has ended."""

    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def answer(self, request: RunnerRequest) -> RunnerReply:
        """Raises Lost."""
        if self._running and self._running[0].poll() is not None:
            self.close()
        _, connection = self._running = self._running or _start()
        try:
            connection.send(request)
            reply: RunnerReply | Exception = connection.recv()
        except (EOFError, OSError):
            self.close()
            raise Lost("a job was ended from outside") from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        """Its libraries end when it does."""
        running, self._running = self._running, None
        if running:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(running[0].pid, signal.SIGKILL)
            running[0].communicate()


def _start() -> tuple[subprocess.Popen[bytes], Connection]:
    ours, theirs = socket.socketpair()
    with ours, theirs:
        process = subprocess.Popen(
            [sys.executable, "-c", _START, _PACKAGES, str(theirs.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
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
            except Lost as lost:
                reply = lost
            except Exception:
                reply = RuntimeError(f"in a job:\n{traceback.format_exc()}")
            connection.send(reply)


def _end_with_the_owner() -> None:
    """It holds our stdin and never writes to it."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)
