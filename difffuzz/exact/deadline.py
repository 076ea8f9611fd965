"""Evaluating a formula in a child process, as some calls into Arb never return.

No signal handler runs during such a call, so the child sets a timer that kills it.
"""

import copyreg
import math
import os
import signal
import socket
import threading
from collections.abc import Callable
from functools import wraps
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from flint import acb, arb, ctx

from difffuzz.exact.number import Ball, Number, OutOfReach, Undecided
from difffuzz.machine.processes import end_with_the_parent
from difffuzz.machine.waiting import answers_within

# Of CPU time, so that a busy machine decides the same values. Most take a thousandth of this.
MAX_CPU_SECONDS = 0.06
# Arb's work grows with the precision and with the size of the arguments. Within these it is
# quicker than the trip to the child.
TAME_PRECISION = 384
TAME_SIZE = 200

Formula = Callable[..., Any]


class _Helper:
    """The child knows the formulas from the fork, so a request names one by its place."""

    def __init__(self) -> None:
        self._formulas: list[Formula] = []
        self._child: tuple[int, Connection] | None = None
        self._parent = 0
        self._lock, self._was_asked = threading.Lock(), False

    def register(self, formula: Formula) -> int:
        self._end_child()
        self._formulas.append(formula)
        return len(self._formulas) - 1

    def ask(self, place: int, numbers: tuple[Any, ...], options: dict[str, Any]) -> Number:
        with self._lock:
            pid, connection = self._child = self._own_child() or self._fork()
            self._was_asked = True
            try:
                connection.send((place, ctx.prec, numbers, options))
                answers_within(connection, pid, math.inf)
                reply: Number | Exception = connection.recv()
            except BaseException as error:  # after Ctrl-C too, a late reply must not be read
                self._end_child()
                if isinstance(error, EOFError | OSError):
                    raise OutOfReach(f"no answer in {MAX_CPU_SECONDS:g} s") from None
                raise
        if isinstance(reply, Exception):
            raise reply
        return reply

    def end_if_idle(self) -> None:
        with self._lock:
            if not self._was_asked:
                self._end_child()
            self._was_asked = False

    def _own_child(self) -> tuple[int, Connection] | None:
        """A job that was forked from this process must leave its parent's alone."""
        return self._child if self._parent == os.getpid() else None

    def _fork(self) -> tuple[int, Connection]:
        self._parent = os.getpid()
        ours, theirs = socket.socketpair()
        with ours, theirs:
            if (pid := os.fork()) == 0:
                self._serve(theirs.detach())
            return pid, Connection(ours.detach())

    def _serve(self, descriptor: int) -> NoReturn:
        try:
            end_with_the_parent()
            # Workers and shells learn that the driver has ended when its pipes close.
            os.closerange(0, descriptor)
            os.closerange(descriptor + 1, os.sysconf("SC_OPEN_MAX"))
            connection = Connection(descriptor)
            while True:
                place, ctx.prec, numbers, options = connection.recv()
                signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
                reply: Number | Exception
                try:
                    reply = Number.of(self._formulas[place](*numbers, **options))
                except (Undecided, ArithmeticError, TypeError, ValueError) as error:
                    reply = error
                signal.setitimer(signal.ITIMER_PROF, 0)
                connection.send(reply)
        finally:
            os._exit(0)

    def _end_child(self) -> None:
        if child := self._own_child():
            (pid, connection), self._child = child, None
            connection.close()
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


_helper = _Helper()


def end_an_idle_child() -> None:
    """One that has had nothing to do since the last call. It holds a copy of our memory."""
    _helper.end_if_idle()


def with_deadline(formula: Formula) -> Formula:
    """The same formula, raising OutOfReach where it would stall."""
    place = _helper.register(formula)

    @wraps(formula, updated=())
    def guarded(*numbers: Number, **options: Any) -> Any:
        is_wild = (x.is_finite and abs(x.value) > TAME_SIZE for x in numbers)
        if ctx.prec <= TAME_PRECISION and not any(is_wild):
            return formula(*numbers, **options)
        return _helper.ask(place, numbers, options)

    return guarded


def _ball(*middle_and_radius: tuple[int, int]) -> Ball:
    return arb(*middle_and_radius) if middle_and_radius else arb.nan()


def _pickled(ball: Ball) -> tuple[Any, ...]:
    parts = (ball.mid(), ball.rad()) if ball.is_finite() else ()
    return _ball, tuple(tuple(map(int, part.man_exp())) for part in parts)


def _complex_ball(real: Ball, imag: Ball) -> Ball:
    return acb(real, imag)


copyreg.pickle(arb, _pickled)
copyreg.pickle(acb, lambda ball: (_complex_ball, (ball.real, ball.imag)))
