"""The driver's end of a worker process."""

import contextlib
import os
import signal
import socket
import struct
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from difffuzz.backends import worker
from difffuzz.machine.memory import Cap, memory_cap, with_any_cap
from difffuzz.machine.processes import (
    MAX_INTERRUPTIONS,
    cause_of_death,
    outside_cause,
    require_fork,
)
from difffuzz.machine.waiting import MAX_STOPPED_SECONDS, Stopped, answers_within
from difffuzz.model.errors import CannotRun
from difffuzz.model.outcome import Crashed, Obstructed

STARTUP_SECONDS = 300  # a cold import of torch from a network disk, and its first compile
STEP_SECONDS = 15
STUCK_BYTES = 2**26  # with less to spare, OpenBLAS may ask for its buffers for ever
# JAX keeps megabytes for every shape that it has compiled. Only a new process returns them.
MAX_GROWTH_BYTES = 2**28
BUFFER_BYTES = 2**20  # so that a long array crosses in one go

T = TypeVar("T")


class _Interrupted(Exception):
    """A process was killed or stopped from outside, so its work says nothing. Do it again."""


class WorkerProcess:
    """A supervisor, which imports the library, and a child of it, which makes the calls.

    It starts importing at once, in the background. Either process is replaced if it is killed or
    stopped from outside, and `incidents` counts that.
    """

    def __init__(
        self, name: str, python: str | None, start: dict[str, Any], environment: Mapping[str, str]
    ) -> None:
        """`start` tells the worker its library, and the lines to run before it forks."""
        require_fork()
        worker.keep_freed_memory()
        self.max_growth = MAX_GROWTH_BYTES
        self.incidents: Counter[str] = Counter()
        self._name, self._python, self._start, self._environment = name, python, start, environment
        self._child: Connection | None = None
        self._child_pid = self._memory_at_start = 0
        self._child_environment: Mapping[str, str] = {}
        self._seen_by_child: set[str] = set()
        self._wanted_modules: dict[str, None] = {}
        self._start_supervisor()

    @property
    def is_importing(self) -> bool:
        return self._greeting is None and not (self._control.closed or self._control.poll())

    def greeting(self) -> dict[str, Any]:
        """Wait for the import. Raises CannotRun."""
        greeting = self._persisting(self._await_greeting)
        if isinstance(greeting, Obstructed):
            raise CannotRun(f"{self._name} cannot work here: {greeting.message}")
        return greeting

    def ask(self, request: dict[str, Any], seconds: float) -> dict[str, Any] | Crashed | Obstructed:
        return self._persisting(lambda: self._ask_once(request, seconds))

    def is_known_to_child(self, subject: str) -> bool:
        return subject in self._seen_by_child

    def is_new_to_child(self, subject: str) -> bool:
        """For its user to know what the child has cached. From now on it is not new."""
        is_new = subject not in self._seen_by_child
        self._seen_by_child.add(subject)
        return is_new

    def memory_cap(self) -> Cap | None:
        return memory_cap(self._child_pid if self._child else self._supervisor.pid)

    def preload(self, modules: tuple[str, ...]) -> None:
        """Have these imported once, for all children to come."""
        if not all(module in self._wanted_modules for module in modules):
            self._wanted_modules |= dict.fromkeys(modules)
            self.drop_child()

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

    def drop_child(self) -> None:
        """End the child, so that the next request gets a fresh one."""
        try:
            self._end_child()
        except _Interrupted as interruption:
            self._count(interruption)

    def close(self) -> None:
        if self._control.closed:
            return
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._supervisor.pid, signal.SIGKILL)
        self._supervisor.communicate()
        self._channel.close()
        self._control.close()
        if self._child:
            self._child.close()

    def _persisting(self, work: Callable[[], T]) -> T | Obstructed:
        for _ in range(MAX_INTERRUPTIONS):
            try:
                return work()
            except _Interrupted as interruption:
                self._count(last := interruption)
        return Obstructed(f"its worker {last}, {MAX_INTERRUPTIONS} times in a row")

    def _count(self, interruption: _Interrupted) -> None:
        self.incidents[f"the {self._name} worker {interruption}"] += 1

    def _ask_once(self, request: dict[str, Any], seconds: float) -> dict[str, Any] | Crashed:
        is_new, child = self._child is None, self._child or self._fork()
        try:
            if is_new:
                worker.send(child, dict(self._child_environment))
            worker.send(child, request)
            if not answers_within(child, self._child_pid, seconds):
                self._end_child()
                return Crashed("hang", f"no answer in {seconds:.3g} s")
            reply: dict[str, Any] = worker.receive(child)
        except (Stopped, BlockingIOError):  # the second, in the middle of a long message
            self._end_child()
            raise _Interrupted(Stopped()) from None
        except (EOFError, OSError, ValueError):  # the last, if it garbled its own reply
            status = self._end_child()
            if cause := outside_cause(status):
                raise _Interrupted(cause) from None
            return Crashed("died", cause_of_death(status))
        self._memory_at_start = self._memory_at_start or reply["memory"]
        if reply["memory"] - self._memory_at_start > self.max_growth:
            self.drop_child()
        return reply

    def _fork(self) -> Connection:
        self._await_greeting()
        ours, theirs = socket.socketpair()
        with ours, theirs, self._talking_to_the_supervisor():
            for end in (ours, theirs):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BUFFER_BYTES)
            for timeout in (socket.SO_SNDTIMEO, socket.SO_RCVTIMEO):
                limit = struct.pack("ll", round(MAX_STOPPED_SECONDS), 0)
                ours.setsockopt(socket.SOL_SOCKET, timeout, limit)
            socket.send_fds(self._channel, [b"!"], [theirs.fileno()])
            worker.send(self._control, list(self._wanted_modules))
            forked = self._hear()
            if "error" in forked:
                raise CannotRun(with_any_cap(f"{self._name} cannot fork: {forked['error']}"))
            self._child, self._child_pid = Connection(ours.detach()), forked["pid"]
        return self._child

    def _end_child(self) -> int:
        """Returns its exit status."""
        child = self._child
        self._forget_child()
        if child is None:
            return 0
        with child, self._talking_to_the_supervisor():
            worker.send(self._control, "end it")
            return int(self._hear())

    def _forget_child(self) -> None:
        self._child, self._memory_at_start = None, 0
        self._seen_by_child.clear()

    def _start_supervisor(self) -> None:
        self._forget_child()
        self._greeting: dict[str, Any] | None = None
        self._channel, theirs = socket.socketpair()
        with theirs:
            try:
                self._supervisor = subprocess.Popen(
                    [self._python or sys.executable, worker.__file__, str(theirs.fileno())],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,  # LAPACK and glibc print their complaints
                    stderr=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    env=self._environment,
                    start_new_session=True,  # Ctrl-C is for the driver; the group is ours to kill
                )
            except OSError as error:
                self._channel.close()
                raise CannotRun(f"{self._name} does not start: {error.strerror}") from None
        self._control = Connection(os.dup(self._channel.fileno()))
        with contextlib.suppress(OSError):  # `greeting` reports a worker that is already gone
            worker.send(self._control, self._start)

    def _await_greeting(self) -> dict[str, Any]:
        if self._greeting is None:
            with self._talking_to_the_supervisor():
                self._greeting = dict(self._hear())
        if error := self._greeting.get("error"):
            stage = self._greeting["stage"]
            raise CannotRun(with_any_cap(f"{self._name} does not {stage}: {error}"))
        return self._greeting

    def _hear(self) -> Any:
        pid = self._supervisor.pid
        for _ in range(STARTUP_SECONDS // STEP_SECONDS):
            if answers_within(self._control, pid, STEP_SECONDS):
                return worker.receive(self._control)
            if (cap := memory_cap(pid)) and cap.spare < STUCK_BYTES:
                raise CannotRun(f"{self._name} is stuck as it starts; {cap}")
        raise CannotRun(with_any_cap(f"{self._name} took over {STARTUP_SECONDS} s to start"))

    @contextlib.contextmanager
    def _talking_to_the_supervisor(self) -> Iterator[None]:
        """If it has gone, start another, unless it could not even import its library."""
        try:
            yield
        except (EOFError, OSError) as error:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._supervisor.wait(1)  # its sockets close before it has quite ended
            self.close()
            status = self._supervisor.returncode
            cause = error if isinstance(error, Stopped) else outside_cause(status)
            if not (cause or self._greeting):
                death = f"the process of {self._name} died as it started ({cause_of_death(status)})"
                need = memory_cap() or "it takes Python 3.7 or later, with NumPy"
                raise CannotRun(f"{death}; {need}") from None
            self._start_supervisor()
            raise _Interrupted(cause or f"died between calls ({cause_of_death(status)})") from None
