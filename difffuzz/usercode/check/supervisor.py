"""A check in a child process, so that a function that hangs or crashes can be reported."""

import faulthandler
import multiprocessing
import os
import re
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import IO, NamedTuple

from difffuzz.backends.process import cause_of_death
from difffuzz.model.dtypes import dtype_name
from difffuzz.model.errors import BadInput, CannotRun
from difffuzz.usercode.check.function.under_test import Subject
from difffuzz.usercode.check.inputs.sample import Sample
from difffuzz.usercode.check.result import CheckFinding, CheckResult
from difffuzz.usercode.check.search import Observer, Request, search
from difffuzz.usercode.check.snippet import call_snippet
from difffuzz.usercode.frames import is_users, place_text

LOADING_SECONDS = 120
PATIENCE_SECONDS = 20.0  # for one call, or the whole search's time if that is more
MAX_WRITTEN = 2**10  # elements of a sample that is written out ahead, in case of a crash
_FRAME = re.compile(r'File "(.*)", line (\d+)')


class _Trying(NamedTuple):
    so_far: CheckResult
    finding: CheckFinding  # all but what happened


def supervised(make_request: Callable[[], Request], seconds: float) -> CheckResult:
    """`make_request` runs in the child, as it loads the user's files."""
    patience = max(PATIENCE_SECONDS, seconds)
    context = multiprocessing.get_context("fork")  # no library has been imported yet
    ours, theirs = context.Pipe(duplex=False)
    with tempfile.TemporaryFile("w+", errors="replace") as dump:
        child = context.Process(target=_work, args=(make_request, theirs, dump, patience))
        child.start()
        theirs.close()
        try:
            last = _last_word(ours)
            child.join()
        finally:
            child.kill()
        if isinstance(last, CheckResult):
            return last
        if isinstance(last, Exception):
            raise last
        dump.seek(0)
        event = _event(dump.read(), child.exitcode or 0, patience)
    if not isinstance(last, _Trying) or last.finding.inputs == "example":
        raise CannotRun(
            f"{last if isinstance(last, str) else 'on the example, the function'} {event}"
        )
    finding = replace(last.finding, summary=f"{last.so_far.function}: {event}", got=event)
    return replace(last.so_far, findings=[finding, *last.so_far.findings])


def _last_word(connection: Connection) -> object:
    last: object = "loading the files"
    while not isinstance(last, CheckResult | Exception):
        try:
            last = connection.recv()
        except (EOFError, OSError):
            break
    return last


def _event(dump: str, status: int, patience: float) -> str:
    """From what faulthandler wrote."""
    places = (place_text(file, int(line)) for file, line in _FRAME.findall(dump) if is_users(file))
    at = next((f" at {place}" for place in places), "")
    if dump.startswith("Timeout"):
        return f"hangs{at}: no answer in {patience:g} s, or in --seconds if that is more"
    return f"kills the process ({cause_of_death(status)}){at}"


def _work(
    make_request: Callable[[], Request], connection: Connection, dump: IO[str], patience: float
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.dup2(2, 1)  # what the function prints must not get into a JSON document
    faulthandler.enable(dump)
    faulthandler.dump_traceback_later(LOADING_SECONDS, exit=True, file=dump)
    try:
        request = make_request()
        connection.send("on its first arguments, the function")
        connection.send(search(request, _Reporter(connection, dump, patience)))
    except (BadInput, CannotRun) as problem:
        connection.send(type(problem)(str(problem)))
    except Exception as error:
        connection.send(RuntimeError("".join(traceback.format_exception(error))))
    sys.stdout.flush()
    os._exit(0)  # the user's threads are no reason to wait


class _Reporter(Observer):
    def __init__(self, connection: Connection, dump: IO[str], patience: float) -> None:
        self._connection, self._dump, self._patience = connection, dump, patience
        self._armed = -patience

    def before_call(self) -> None:
        if time.monotonic() > self._armed + 1:  # each arming starts a thread
            self._armed = time.monotonic()
            faulthandler.dump_traceback_later(self._patience + 1, exit=True, file=self._dump)

    def before_sample(self, subject: Subject, sample: Sample, so_far: CheckResult) -> None:
        arrays = [leaf.values for leaf in sample.leaves.values()]
        is_small = sum(array.size for array in arrays) <= MAX_WRITTEN
        snippet = call_snippet(subject, sample) if is_small else "# too large to write out ahead\n"
        facts = dtype_name(arrays[0].dtype), sample.elements, snippet
        finding = CheckFinding("crash", "", "crash", "crash", sample.stage, "", "a result", *facts)
        self._connection.send(_Trying(so_far, finding))
