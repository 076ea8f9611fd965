"""Hooks for NumPy, SciPy and JAX: their modules give proxies of functions to the user's code.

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
from difffuzz.usercode.audit.record.recorder import HookedFunction, Recorder
from difffuzz.usercode.frames import is_user_code

_LOOK_UPS = {
    code
    for name, code in dis.opmap.items()
    if name.startswith(("LOAD", "IMPORT", "CALL_INTRINSIC"))
}


class FunctionProxy:
    """Records calls to a function. Only `is` and `type` can tell it from the real one."""

    def __init__(self, real: Any, name: str, recorder: Recorder) -> None:
        self.__wrapped__, self.__doc__, self.__module__ = (
            real,
            real.__doc__,
            name.rpartition(".")[0],
        )
        self._name, self._recorder = name, recorder
        path = recorder.hook_list.paths.get(name)
        self._function = HookedFunction(path, cache(partial(signature_of, real))) if path else None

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


def hook_module(
    module: ModuleType, recorder: Recorder, cleanup: ExitStack, on_submodule: Callable[[], None]
) -> None:
    proxies: dict[str, FunctionProxy] = {}
    prefix, look_up = f"{module.__name__}.", type(module).__getattribute__

    class HookedModule(type(module)):  # type: ignore[misc]
        def __getattribute__(self, name: str) -> Any:
            found = look_up(self, name)
            if not _is_asked_by_user(sys._getframe(1)) or name.startswith("_"):
                return found
            if isinstance(found, ModuleType):
                on_submodule()  # it may have been imported just now
            if not callable(found) or isinstance(found, type):
                return found
            if name not in proxies or proxies[name].__wrapped__ is not found:
                proxies[name] = FunctionProxy(found, prefix + name, recorder)
            return proxies[name]

    cleanup.callback(setattr, module, "__class__", type(module))
    module.__class__ = HookedModule


def hook_imported_names(names: dict[str, Any], recorder: Recorder, cleanup: ExitStack) -> None:
    """For functions that were imported by name before the hooks were installed."""
    paths = {}
    for path in recorder.hook_list.paths:
        home, _, name = path.rpartition(".")
        if not path.startswith("torch.") and (module := sys.modules.get(home)):
            paths[id(vars(module).get(name, path))] = path
    for name, real in list(names.items()):
        if callable(real) and id(real) in paths:
            names[name] = FunctionProxy(real, paths[id(real)], recorder)
            cleanup.callback(_put_back, names, name)


def _is_asked_by_user(frame: FrameType) -> bool:
    """False for a builtin that the user has called, as `pickle` insists on the real function."""
    code = frame.f_code
    return is_user_code(code.co_filename) and code.co_code[frame.f_lasti] in _LOOK_UPS


def _put_back(names: dict[str, Any], name: str) -> None:
    if type(names.get(name)) is FunctionProxy:
        names[name] = names[name].__wrapped__


def _itself(function: Any) -> Any:
    return function
