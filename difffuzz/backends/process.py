"""The driver's end of a worker process."""

import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from multiprocessing.connection import Connection
from typing import Any

from difffuzz.backends import worker
from difffuzz.model.errors import CannotRun
from difffuzz.model.outcome import Crashed

STARTUP_SECONDS = 300  # a cold import of torch from a network disk, and its first compile
# JAX keeps megabytes for every shape that it has compiled. Only a new process returns them.
MAX_GROWTH_BYTES = 2**28
BUFFER_BYTES = 2**20  # so that a long array crosses in one go


class WorkerProcess:
    """Starts importing the library at once, in the background."""

    def __init__(
        self, name: str, python: str | None, start: dict[str, Any], environment: Mapping[str, str]
    ) -> None:
        """`start` tells the worker its library, and the lines to run before it forks."""
        if not hasattr(os, "fork"):
            raise CannotRun("workers need fork, which this system lacks; on Windows, use WSL")
        worker.keep_freed_memory()
        self.max_growth = MAX_GROWTH_BYTES
        self._name = name
        self._channel, theirs = socket.socketpair()
        with theirs:
            try:
                self._supervisor = subprocess.Popen(
                    [python or sys.executable, worker.__file__, str(theirs.fileno())],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,  # LAPACK and glibc print their complaints
                    stderr=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    env=environment,
                    start_new_session=True,  # Ctrl-C is for the driver; the group is ours to kill
                )
            except OSError as error:
                self._channel.close()
                raise CannotRun(f"{name} does not start: {error.strerror}") from None
        self._control = Connection(os.dup(self._channel.fileno()))
        self._child: Connection | None = None
        self._child_environment: Mapping[str, str] = {}
        self._memory_at_start: int | None = None
        self._preloaded: set[str] = set()
        self._seen_by_child: set[str] = set()
        with contextlib.suppress(OSError):  # `greeting` reports a worker that is already gone
            worker.send(self._control, start)

    def greeting(self) -> dict[str, Any]:
        """Wait for the import. Call this once, before any request."""
        try:
            if not self._control.poll(STARTUP_SECONDS):
                raise CannotRun(f"{self._name} took over {STARTUP_SECONDS} s to start")
            greeting: dict[str, Any] = worker.receive(self._control)
        except (EOFError, OSError):
            raise CannotRun(
                f"the process of {self._name} died as it started. "
                "It takes Python 3.7 or later, with NumPy"
            ) from None
        if "error" in greeting:
            raise CannotRun(f"{self._name} does not {greeting['stage']}: {greeting['error']}")
        return greeting

    def ask(self, request: dict[str, Any], seconds: float) -> dict[str, Any] | Crashed:
        is_new, child = self._child is None, self._child or self._fork()
        try:
            if is_new:
                worker.send(child, dict(self._child_environment))
            worker.send(child, request)
            if not _is_readable(child, seconds):
                self.drop_child()
                return Crashed("hang", f"no answer in {seconds:.3g} s")
            reply: dict[str, Any] = worker.receive(child)
        except (EOFError, OSError, ValueError):  # the last, if it garbled its own reply
            return Crashed("died", cause_of_death(self.drop_child()))
        self._memory_at_start = self._memory_at_start or reply["memory"]
        if reply["memory"] - self._memory_at_start > self.max_growth:
            self.drop_child()
        return reply

    def is_new_to_child(self, subject: str) -> bool:
        """For its user to know what the child has cached. From now on it is not new."""
        is_new = subject not in self._seen_by_child
        self._seen_by_child.add(subject)
        return is_new

    def preload(self, modules: tuple[str, ...]) -> None:
        """Import these once, for all children to come."""
        if self._preloaded.issuperset(modules):
            return
        self._preloaded.update(modules)
        self.drop_child()
        try:
            self._channel.sendall(b"?")
            worker.send(self._control, modules)
            worker.receive(self._control)
        except (EOFError, OSError):
            raise self._lost() from None

    @contextlib.contextmanager
    def in_environment(self, overrides: Mapping[str, str]) -> Iterator[None]:
        """Meanwhile, requests go to children that set these after the import."""
        self.drop_child()
        self._child_environment = overrides
        try:
            yield
        finally:
            self._child_environment = {}
            self.drop_child()

    def drop_child(self) -> int:
        """End the child, so that the next request gets a fresh one. Returns its exit status."""
        child, self._child, self._memory_at_start = self._child, None, None
        self._seen_by_child.clear()
        if child is None:
            return 0
        with child:
            try:
                worker.send(self._control, "end it")
                return int(worker.receive(self._control))
            except (EOFError, OSError):
                raise self._lost() from None

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._supervisor.pid, signal.SIGKILL)
        self._supervisor.communicate()
        self._channel.close()
        self._control.close()

    def _fork(self) -> Connection:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            for end in (ours, theirs):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BUFFER_BYTES)
            try:
                socket.send_fds(self._channel, [b"!"], [theirs.fileno()])
            except OSError:
                raise self._lost() from None
            self._child = Connection(ours.detach())
        return self._child

    def _lost(self) -> CannotRun:
        return CannotRun(f"the {self._name} worker was ended from outside")


def _is_readable(connection: Connection, seconds: float) -> bool:
    """As `Connection.poll`, which takes as long as a small call does."""
    poller = select.poll()
    poller.register(connection, select.POLLIN)
    return bool(poller.poll(1000 * seconds))


def cause_of_death(status: int) -> str:
    if status >= 0:
        return f"exit status {status}"
    return next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
