"""A check in a child process, so that a function that hangs or crashes can be reported.

That follows the rule of `difffuzz.execute.crashes`. The first arguments are the harmless call, and
a crash counts once a fresh process has met it too.
"""

import faulthandler
import multiprocessing
import os
import re
import signal
import tempfile
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import IO, NamedTuple

from difffuzz.machine.memory import Cap, memory_cap, with_any_cap
from difffuzz.machine.processes import (
    MAX_INTERRUPTIONS,
    NOT_FOR_LACK_OF_MEMORY,
    cause_of_death,
    end_with_the_parent,
    leaving_no_process,
    outside_cause,
    require_fork,
)
from difffuzz.machine.waiting import Stopped, answers_within
from difffuzz.model.dtypes import dtype_name
from difffuzz.model.errors import BadInput, CannotRun
from difffuzz.usercode.check.function.under_test import FunctionUnderTest
from difffuzz.usercode.check.further import search_all
from difffuzz.usercode.check.inputs.sample import Sample
from difffuzz.usercode.check.result import CheckFinding, CheckResult
from difffuzz.usercode.check.search import CheckRequest, SearchObserver
from difffuzz.usercode.check.snippet import call_snippet
from difffuzz.usercode.frames import is_user_code, place_text

MAX_LOADING_SECONDS = 120
HANG_SECONDS = 20.0  # for one call, or the whole search's time if that is more
HEARTBEAT_SECONDS = 1.0
MAX_SNIPPET_ELEMENTS = 2**10  # of a sample whose snippet is written ahead, in case of a crash
_LOADING, _FIRST_CALL = "loading the files", "on its first arguments, the function"
_FRAME = re.compile(r'File "(.*)", line (\d+)')


class _Progress(NamedTuple):
    """Sent before each sample, so that the parent has a result if the child never answers."""

    so_far: CheckResult
    finding: CheckFinding  # to report in that case; the parent fills in what happened
    cap: Cap | None


@dataclass(frozen=True)
class _Ending:
    """Of a child that gave no result."""

    how: str  # "hang", "outside", or a cause of death such as "SIGSEGV"
    event: str  # in words, such as "kills the process (SIGSEGV) at model.py:7"
    last: _Progress | str

    @property
    def reached(self) -> Mapping[str, int]:
        """How many samples it had begun, by stage."""
        return self.last.so_far.cases if isinstance(self.last, _Progress) else {}

    @property
    def note(self) -> str:
        what = f"The process {self.event}" if self.how == "outside" else f"Once, it {self.event}"
        return f"{what}. The same inputs ran in a fresh process, so that is no finding."


def search_in_child(make_request: Callable[[], CheckRequest], seconds: float) -> CheckResult:
    """`make_request` runs in the child, as it loads the user's files."""
    require_fork()
    endings: list[_Ending] = []
    reached: Mapping[str, int] = {}
    for _ in range(MAX_INTERRUPTIONS):
        with leaving_no_process():
            ending = _attempt(make_request, reached, max(HANG_SECONDS, seconds))
        if isinstance(ending, CheckResult):
            return replace(ending, notes=[*ending.notes, *dict.fromkeys(x.note for x in endings)])
        alike = [each for each in endings if each.how == ending.how != "outside"]
        # A fault of memory strikes at another sample each time, but spares no process.
        if any(x.reached == ending.reached for x in alike) or len(alike) == MAX_INTERRUPTIONS - 1:
            return _with_the_crash(ending)
        endings.append(ending)
        reached = max(reached, ending.reached, key=lambda counts: sum(counts.values()))
    events = "; ".join(dict.fromkeys(ending.event for ending in endings))
    raise CannotRun(with_any_cap(f"none of {len(endings)} processes finished the check: {events}"))


def _with_the_crash(ending: _Ending) -> CheckResult:
    last, event = ending.last, ending.event
    if isinstance(last, str) or last.finding.inputs == "example":
        doing = last if isinstance(last, str) else "on the example, the function"
        raise CannotRun(with_any_cap(f"{doing} {event}"))
    may_lack_memory = ending.how not in NOT_FOR_LACK_OF_MEMORY
    if may_lack_memory and last.cap and last.cap.is_tight_for(last.finding.elements):
        raise CannotRun(f"the function {event}, perhaps only because {last.cap}")
    finding = replace(last.finding, summary=f"{last.so_far.function}: {event}", got=event)
    return replace(last.so_far, findings=[finding, *last.so_far.findings])


def _attempt(
    make_request: Callable[[], CheckRequest], reached: Mapping[str, int], timeout: float
) -> CheckResult | _Ending:
    context = multiprocessing.get_context("fork")  # no library has been imported yet
    ours, theirs = context.Pipe(duplex=False)
    last: _Progress | str = _LOADING
    with ours, tempfile.TemporaryFile("w+", errors="replace") as dump:
        child = context.Process(target=_child_main, args=(make_request, reached, theirs, dump))
        child.start()
        theirs.close()
        pid, wait = int(child.pid or 0), float(MAX_LOADING_SECONDS)
        try:
            while answers_within(ours, pid, wait + HEARTBEAT_SECONDS):
                if isinstance(message := ours.recv(), CheckResult):
                    return message
                if isinstance(message, Exception):
                    raise message
                last, wait = message or last, timeout
            os.kill(pid, signal.SIGABRT)  # for faulthandler to write where it is
            child.join(HEARTBEAT_SECONDS)
            longer = "; a larger --seconds waits longer" * (last != _LOADING)
            event = f"hangs{_place(dump)}: no answer in {wait:g} s{longer}"
            return _Ending("hang", event, last)
        except Stopped as stopped:
            return _Ending("outside", str(stopped), last)
        except (EOFError, OSError):
            child.join()
            if cause := outside_cause(status := child.exitcode or 0):
                return _Ending("outside", cause, last)
            how = cause_of_death(status)
            return _Ending(how, f"kills the process ({how}){_place(dump)}", last)
        finally:
            child.kill()
            child.join()


def _place(dump: IO[str]) -> str:
    """The user's line that was running, from what faulthandler wrote."""
    dump.seek(0)
    frames = ((file, int(line)) for file, line in _FRAME.findall(dump.read()) if is_user_code(file))
    return next((f" at {place_text(*frame)}" for frame in frames), "")


def _child_main(
    make_request: Callable[[], CheckRequest],
    reached: Mapping[str, int],
    connection: Connection,
    dump: IO[str],
) -> None:
    end_with_the_parent()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.dup2(2, 1)  # what the function prints must not get into a JSON document
    faulthandler.enable(dump)
    ending: CheckResult | Exception
    try:
        request = replace(make_request(), repeats=reached)
        connection.send(_FIRST_CALL)
        ending = search_all(request, _Reporter(connection))
    except (BadInput, CannotRun) as problem:
        ending = type(problem)(str(problem))
    except Exception as error:
        ending = RuntimeError("".join(traceback.format_exception(error)))
    print(end="", flush=True)
    connection.send(ending)
    os._exit(0)  # the user's threads are no reason to wait


class _Reporter(SearchObserver):
    def __init__(self, connection: Connection) -> None:
        self._connection, self._last_heartbeat = connection, 0.0
        self._earlier: CheckResult | None = None
        self._resumptions: list[int] = []
        signal.signal(signal.SIGCONT, lambda number, _: self._resumptions.append(number))

    def keep(self, so_far: CheckResult) -> None:
        self._earlier = so_far

    def was_suspended(self) -> bool:
        resumptions, self._resumptions = self._resumptions, []
        return bool(resumptions)

    def before_call(self) -> None:
        if time.monotonic() > self._last_heartbeat + HEARTBEAT_SECONDS:
            self._last_heartbeat = time.monotonic()
            self._connection.send(None)

    def before_sample(
        self, function: FunctionUnderTest, sample: Sample, so_far: CheckResult
    ) -> None:
        arrays = [leaf.values for leaf in sample.leaves.values()]
        is_small = sum(array.size for array in arrays) <= MAX_SNIPPET_ELEMENTS
        snippet = call_snippet(function, sample) if is_small else "# too large to write out ahead\n"
        facts = dtype_name(arrays[0].dtype), sample.elements, snippet
        finding = CheckFinding("crash", "", "crash", "crash", sample.stage, "", "a result", *facts)
        if self._earlier is not None:
            so_far = replace(self._earlier, cases=so_far.cases)
        self._connection.send(_Progress(so_far, finding, memory_cap()))
