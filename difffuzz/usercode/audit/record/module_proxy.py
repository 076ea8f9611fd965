"""Hooks for NumPy, SciPy and JAX: the user's code calls their functions through proxies.

Other packages go on getting the real functions, which some of them tell apart by identity. So does
a file that `ast_rewrite` has changed, which finds the proxy only at the moment of a call.
"""

import dis
import operator
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from types import FrameType, ModuleType
from typing import Any

from difffuzz.usercode.audit.record.callers import THREAD
from difffuzz.usercode.audit.record.capture import signature_of
from difffuzz.usercode.audit.record.recorder import HookedFunction
from difffuzz.usercode.audit.record.watchers import Watchers
from difffuzz.usercode.frames import is_user_code

_LOOK_UPS = {
    code
    for name, code in dis.opmap.items()
    if name.startswith(("LOAD", "IMPORT", "CALL_INTRINSIC"))
}
REWRITTEN_FILES: set[str] = set()
PROXIES: dict[int, "FunctionProxy"] = {}  # by the `id` of the real function


class FunctionProxy:
    """Records calls to a function. Only `is` and `type` can tell it from the real one."""

    def __init__(self, real: Any, name: str, watchers: Watchers) -> None:
        self.__wrapped__, self.__doc__, self.__module__ = (
            real,
            real.__doc__,
            name.rpartition(".")[0],
        )
        path, self._watchers = watchers.hook_list.paths.get(name), watchers
        signatures = cache(partial(signature_of, real)) if path else None
        self._function = HookedFunction(path or name, name, signatures)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._watchers.is_compiling():
            return self.__wrapped__(*args, **kwargs)
        frame = sys._getframe(1)
        return self._watchers.call(frame, self._function, self.__wrapped__, args, kwargs)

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
        return operator.getitem, ((self.__wrapped__,), 0)  # so that a pickle names no proxy


def hook_module(
    module: ModuleType, watchers: Watchers, cleanup: ExitStack, on_submodule: Callable[[], None]
) -> None:
    prefix, look_up = f"{module.__name__}.", type(module).__getattribute__

    class HookedModule(type(module)):  # type: ignore[misc]
        def __getattribute__(self, name: str) -> Any:
            found, frame = look_up(self, name), sys._getframe(1)
            if not _is_asked_by_user(frame) or name.startswith("_") or THREAD.is_under_dynamo:
                return found
            if isinstance(found, ModuleType):
                on_submodule()  # it may have been imported just now
            if not callable(found) or isinstance(found, type):
                return found
            if id(found) not in PROXIES:
                PROXIES[id(found)] = FunctionProxy(found, prefix + name, watchers)
            return found if frame.f_code.co_filename in REWRITTEN_FILES else PROXIES[id(found)]

    cleanup.callback(PROXIES.clear)
    cleanup.callback(setattr, module, "__class__", type(module))
    module.__class__ = HookedModule


def hook_imported_names(names: dict[str, Any], watchers: Watchers, cleanup: ExitStack) -> None:
    """For functions that were imported by name before the hooks were installed."""
    paths = {}
    for path in watchers.hook_list.paths:
        home, _, name = path.rpartition(".")
        if not path.startswith("torch.") and (module := sys.modules.get(home)):
            paths[id(vars(module).get(name, path))] = path
    for name, real in list(names.items()):
        if callable(real) and id(real) in paths:
            names[name] = FunctionProxy(real, paths[id(real)], watchers)
            cleanup.callback(_put_back, names, name)


def _is_asked_by_user(frame: FrameType) -> bool:
    """False for a builtin that the user has called, as `pickle` insists on the real function."""
    code = frame.f_code
    return is_user_code(code.co_filename) and code.co_code[frame.f_lasti] in _LOOK_UPS


def _put_back(names: dict[str, Any], name: str) -> None:
    if type(names.get(name)) is FunctionProxy:
        names[name] = names[name].__wrapped__
