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
from difffuzz.usercode.check.function.under_test import FunctionUnderTest
from difffuzz.usercode.check.inputs.sample import Sample
from difffuzz.usercode.check.result import CheckFinding, CheckResult
from difffuzz.usercode.check.search import CheckRequest, SearchObserver, search
from difffuzz.usercode.check.snippet import call_snippet
from difffuzz.usercode.frames import is_user_code, place_text

MAX_LOADING_SECONDS = 120
HANG_SECONDS = 20.0  # for one call, or the whole search's time if that is more
MAX_SNIPPET_ELEMENTS = 2**10  # of a sample whose snippet is written ahead, in case of a crash
_FRAME = re.compile(r'File "(.*)", line (\d+)')


class _Progress(NamedTuple):
    """Sent before each sample, so that the parent has a result if the child never answers."""

    so_far: CheckResult
    finding: CheckFinding  # to report in that case; the parent fills in what happened


def search_in_child(make_request: Callable[[], CheckRequest], seconds: float) -> CheckResult:
    """`make_request` runs in the child, as it loads the user's files."""
    timeout = max(HANG_SECONDS, seconds)
    context = multiprocessing.get_context("fork")  # no library has been imported yet
    ours, theirs = context.Pipe(duplex=False)
    with tempfile.TemporaryFile("w+", errors="replace") as dump:
        child = context.Process(target=_child_main, args=(make_request, theirs, dump, timeout))
        child.start()
        theirs.close()
        try:
            last = _last_message(ours)
            child.join()
        finally:
            child.kill()
        if isinstance(last, CheckResult):
            return last
        if isinstance(last, Exception):
            raise last
        dump.seek(0)
        event = _how_it_ended(dump.read(), child.exitcode or 0, timeout)
    if not isinstance(last, _Progress) or last.finding.inputs == "example":
        raise CannotRun(
            f"{last if isinstance(last, str) else 'on the example, the function'} {event}"
        )
    finding = replace(last.finding, summary=f"{last.so_far.function}: {event}", got=event)
    return replace(last.so_far, findings=[finding, *last.so_far.findings])


def _last_message(connection: Connection) -> object:
    last: object = "loading the files"
    while not isinstance(last, CheckResult | Exception):
        try:
            last = connection.recv()
        except (EOFError, OSError):
            break
    return last


def _how_it_ended(dump: str, status: int, timeout: float) -> str:
    """Whether it hung or crashed, and on which line, from what faulthandler wrote."""
    places = (
        place_text(file, int(line)) for file, line in _FRAME.findall(dump) if is_user_code(file)
    )
    at = next((f" at {place}" for place in places), "")
    if dump.startswith("Timeout"):
        return f"hangs{at}: no answer in {timeout:g} s, or in --seconds if that is more"
    return f"kills the process ({cause_of_death(status)}){at}"


def _child_main(
    make_request: Callable[[], CheckRequest], connection: Connection, dump: IO[str], timeout: float
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.dup2(2, 1)  # what the function prints must not get into a JSON document
    faulthandler.enable(dump)
    faulthandler.dump_traceback_later(MAX_LOADING_SECONDS, exit=True, file=dump)
    try:
        request = make_request()
        connection.send("on its first arguments, the function")
        connection.send(search(request, _Reporter(connection, dump, timeout)))
    except (BadInput, CannotRun) as problem:
        connection.send(type(problem)(str(problem)))
    except Exception as error:
        connection.send(RuntimeError("".join(traceback.format_exception(error))))
    sys.stdout.flush()
    os._exit(0)  # the user's threads are no reason to wait


class _Reporter(SearchObserver):
    def __init__(self, connection: Connection, dump: IO[str], timeout: float) -> None:
        self._connection, self._dump, self._timeout = connection, dump, timeout
        self._armed = -timeout

    def before_call(self) -> None:
        if time.monotonic() > self._armed + 1:  # each arming starts a thread
            self._armed = time.monotonic()
            faulthandler.dump_traceback_later(self._timeout + 1, exit=True, file=self._dump)

    def before_sample(
        self, function: FunctionUnderTest, sample: Sample, so_far: CheckResult
    ) -> None:
        arrays = [leaf.values for leaf in sample.leaves.values()]
        is_small = sum(array.size for array in arrays) <= MAX_SNIPPET_ELEMENTS
        snippet = call_snippet(function, sample) if is_small else "# too large to write out ahead\n"
        facts = dtype_name(arrays[0].dtype), sample.elements, snippet
        finding = CheckFinding("crash", "", "crash", "crash", sample.stage, "", "a result", *facts)
        self._connection.send(_Progress(so_far, finding))
