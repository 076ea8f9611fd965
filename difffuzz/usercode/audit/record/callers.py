"""Who made a call, and making it in their name."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from difffuzz.usercode.audit.records import Place
from difffuzz.usercode.frames import is_user_code

# Their frames lie between a model's code and its calls, and tell a reader nothing.
_GO_BETWEENS = (
    "difffuzz",
    "jax",
    "jaxlib",
    "torch/nn",
    "torch/utils",
    "torch/autograd",
    "torch/_dynamo",
)
_GO_BETWEEN_FILES = ("torch/_tensor.py", "torch/overrides.py", "torch/_jit_internal.py")
FORWARDER = "<call>"  # the name of a frame that stands in for the caller's


class Whereabouts(NamedTuple):
    place: Place
    module: str = ""


class _ThreadState(threading.local):
    step: Whereabouts | None = None  # of a compiled graph, while it is run eagerly
    is_tracing_only = False  # such a run is to find an origin, and none of its calls is recorded
    is_paused = False
    is_under_dynamo = False  # within a function that `torch.compile` has wrapped
    is_in_a_recorded_call = False  # of JAX, so that its steps need not be


THREAD = _ThreadState()


@contextmanager
def paused() -> Iterator[None]:
    """The calls that this thread makes meanwhile are ours, and not the program's."""
    before, THREAD.is_paused = THREAD.is_paused, True
    try:
        yield
    finally:
        THREAD.is_paused = before


def place_of(frame: FrameType | None) -> Place | None:
    """None if the user's code had no part in the call."""
    inner = None
    while frame:
        file = frame.f_code.co_filename
        if is_user_code(file):
            if inner is None:
                return Place(file, frame.f_lineno)
            return Place(file, frame.f_lineno, inner.f_code.co_filename, inner.f_lineno)
        if inner is None and not is_go_between(file):
            inner = frame
        frame = frame.f_back
    return None


def place_among(lines: Iterable[tuple[str, int]], outer: Place) -> Place:
    """Of a traceback, innermost first, that may end short of the user's line `outer`."""
    inner = None
    for file, line in lines:
        if is_user_code(file):
            return Place(file, line, *(inner or ()))
        inner = inner or (None if is_go_between(file) else (file, line))
    return Place(outer.file, outer.line, *inner) if inner else outer


@cache
def is_go_between(file: str) -> bool:
    is_installed = "-packages" in file
    name = file.rpartition(f"-packages{os.sep}")[2]
    folders = tuple(f"{each}/" for each in _GO_BETWEENS)
    is_listed = Path(name).as_posix().startswith(folders + _GO_BETWEEN_FILES)
    return is_listed or not is_installed


def call_from(frame: FrameType, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """A warning names the line that made the call, and is shown once for that line's module."""
    code = _forwarder_at(frame.f_code.co_filename, frame.f_lineno)
    return FunctionType(code, frame.f_globals)(function, args, kwargs)


@cache
def _forwarder_at(file: str, line: int | None) -> CodeType:
    code = (lambda function, args, kwargs: function(*args, **kwargs)).__code__
    return code.replace(co_filename=file, co_firstlineno=line or 1, co_name=FORWARDER)
