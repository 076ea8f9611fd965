"""The hook for torch's calls, a `TorchFunctionMode`.

A dispatch mode would see only the steps of a function such as `ndtr`, each of which is right.
"""

import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from difffuzz.usercode.audit.record.callers import THREAD, call_from, place_of
from difffuzz.usercode.audit.record.capture import Call
from difffuzz.usercode.audit.record.patching import replace
from difffuzz.usercode.audit.record.torch_hooks.calls import CallWatcher
from difffuzz.usercode.audit.record.torch_hooks.functions import Functions, Role
from difffuzz.usercode.audit.record.watchers import Watchers


def hook(torch: Any, watchers: Watchers, cleanup: ExitStack) -> None:
    function_of, calls = Functions(torch, watchers.hook_list).of, CallWatcher(torch, watchers)
    handler = torch.overrides.handle_torch_function.__code__

    class WatchingMode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            kwargs = kwargs or {}
            if torch.compiler.is_compiling() or THREAD.is_paused:
                return func(*args, **kwargs)
            function = function_of(func)
            if function.role is Role.IS_UNWATCHED or torch._C._get_tracing_state():
                return func(*args, **kwargs)
            if function.role is Role.HAS_STEPS:
                with self:
                    return torch.overrides.redispatch_function(func, types, args, kwargs)
            frame: Any = sys._getframe(1)
            if frame.f_code is handler:  # and the next is the function's own
                frame = frame.f_back.f_back
            make = partial(call_from, frame, func, args, kwargs)
            return calls.watch(frame, func, function, args, kwargs, make)

    watchers.is_compiling, watchers.torch_mode = torch.compiler.is_compiling, WatchingMode
    cleanup.enter_context(WatchingMode())
    _enter_in_new_threads(WatchingMode, cleanup)
    _hook_custom_functions(torch, calls, cleanup)
    has_other = partial(
        _has_other_torch_function, torch, WatchingMode, torch.overrides.has_torch_function
    )
    replace(cleanup, torch.overrides, "has_torch_function", has_other)


def _enter_in_new_threads(mode: Any, cleanup: ExitStack) -> None:
    """A mode belongs to one thread."""
    real = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def run_in_the_mode(thread: threading.Thread) -> None:
        with mode():
            real(thread)

    replace(cleanup, threading.Thread, "_bootstrap_inner", run_in_the_mode)


def _hook_custom_functions(torch: Any, calls: CallWatcher, cleanup: ExitStack) -> None:
    """No mode sees `apply`. The calls within `forward` are watched as any others are."""
    real = torch.autograd.Function.apply.__func__

    def apply(kind: Any, *args: Any, **kwargs: Any) -> Any:
        is_torchs = kind.__module__.startswith("torch.")
        if torch.compiler.is_compiling() or is_torchs or THREAD.is_paused:
            return real(kind, *args, **kwargs)
        if not (place := place_of(frame := sys._getframe(1))):
            return real(kind, *args, **kwargs)
        if not kwargs and torch.is_grad_enabled():
            calls.meet(kind, kind.__name__, kind, place, args)
        result = real(kind, *args, **kwargs)
        with torch._C.DisableTorchFunction():
            calls.label(Call(kind.__name__, "", args, kwargs), result, frame, place)
        return result

    replace(cleanup, torch.autograd.Function, "apply", classmethod(apply))


def _has_other_torch_function(
    torch: Any, ours: type, real: Callable[[Any], bool], arguments: Any
) -> bool:
    """A transformer leaves its fused path if it sees any mode, and that changes its bits."""
    modes = torch.overrides._get_current_function_mode_stack()
    if not (len(modes) == 1 and isinstance(modes[0], ours)):
        return real(arguments)
    with torch.overrides._pop_mode_temporarily():
        return real(arguments)
