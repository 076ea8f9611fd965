"""Watching NumPy, SciPy and JAX, whose modules hand stand-ins to the user's code alone.

Other packages go on getting the real functions, which some of them tell apart by identity.
"""

import dis
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from types import FrameType, ModuleType
from typing import Any

from difffuzz.usercode.audit.record.capture import signature_of
from difffuzz.usercode.audit.record.recorder import Function, Recorder
from difffuzz.usercode.frames import is_users

_LOOK_UPS = {
    code
    for name, code in dis.opmap.items()
    if name.startswith(("LOAD", "IMPORT", "CALL_INTRINSIC"))
}


class StandIn:
    """Passes for a function in all but identity."""

    def __init__(self, real: Any, name: str, recorder: Recorder) -> None:
        self.__wrapped__, self.__doc__, self.__module__ = (
            real,
            real.__doc__,
            name.rpartition(".")[0],
        )
        self._name, self._recorder = name, recorder
        path = recorder.watchlist.paths.get(name)
        self._function = Function(path, cache(partial(signature_of, real))) if path else None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._function:
            return self._recorder.call(self._function, self.__wrapped__, args, kwargs)
        self._recorder.uncatalogued[self._name] += 1
        return self.__wrapped__(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> tuple[Any, ...]:
        return _itself, (self.__wrapped__,)


def watch_module(
    module: ModuleType, recorder: Recorder, undoing: ExitStack, on_submodule: Callable[[], None]
) -> None:
    stand_ins: dict[str, StandIn] = {}
    prefix, look_up = f"{module.__name__}.", type(module).__getattribute__

    class Watched(type(module)):  # type: ignore[misc]
        def __getattribute__(self, name: str) -> Any:
            found = look_up(self, name)
            if not _is_asked_by_user(sys._getframe(1)) or name.startswith("_"):
                return found
            if isinstance(found, ModuleType):
                on_submodule()  # it may have been imported just now
            if not callable(found) or isinstance(found, type):
                return found
            if name not in stand_ins or stand_ins[name].__wrapped__ is not found:
                stand_ins[name] = StandIn(found, prefix + name, recorder)
            return stand_ins[name]

    undoing.callback(setattr, module, "__class__", type(module))
    module.__class__ = Watched


def watch_names(names: dict[str, Any], recorder: Recorder, undoing: ExitStack) -> None:
    """For functions that were imported by name before the watch began."""
    paths = {}
    for path in recorder.watchlist.paths:
        home, _, name = path.rpartition(".")
        if not path.startswith("torch.") and (module := sys.modules.get(home)):
            paths[id(vars(module).get(name, path))] = path
    for name, real in list(names.items()):
        if callable(real) and id(real) in paths:
            names[name] = StandIn(real, paths[id(real)], recorder)
            undoing.callback(_put_back, names, name)


def _is_asked_by_user(frame: FrameType) -> bool:
    """And not by a builtin that the user has called: `pickle` insists on the real function."""
    code = frame.f_code
    return is_users(code.co_filename) and code.co_code[frame.f_lasti] in _LOOK_UPS


def _put_back(names: dict[str, Any], name: str) -> None:
    if type(names.get(name)) is StandIn:
        names[name] = names[name].__wrapped__


def _itself(function: Any) -> Any:
    return function
