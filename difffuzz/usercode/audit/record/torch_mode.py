"""The hook for torch, a `TorchFunctionMode`.

A dispatch mode would see only the steps of a function such as `ndtr`, each of which is right.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial, reduce
from types import FunctionType
from typing import Any

from difffuzz.usercode.audit.record.capture import capture, signature_of
from difffuzz.usercode.audit.record.recorder import HookedFunction, Recorder
from difffuzz.usercode.audit.records import Signature

# Methods and operators whose function has another name.
_FUNCTIONS = {
    **dict.fromkeys(("truediv", "rtruediv", "rdiv"), "div"),
    **dict.fromkeys(("floordiv", "rfloordiv"), "floor_divide"),
    **dict.fromkeys(("mod", "rmod"), "remainder"),
    **{f"r{name}": name for name in ("add", "sub", "mul", "pow", "matmul")},
    "view": "reshape",
    "expand": "broadcast_to",
}
_DEFAULTS = {"correction": 1}  # where the schema says only None


def hook_torch(torch: Any, recorder: Recorder, cleanup: ExitStack) -> None:
    catalogued = _catalogued(torch, recorder)
    names: dict[Any, str] = {}

    @cache
    def function_of(func: Any) -> HookedFunction | None:
        return catalogued.get(func) or _method(torch, recorder, func)

    class RecordingMode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            kwargs = kwargs or {}
            if torch.compiler.is_compiling() or func.__name__ == "__get__":
                return func(*args, **kwargs)
            if function := function_of(func):
                return recorder.call(function, func, args, kwargs)
            if _can_be_entered(torch, func):
                with self:
                    return torch.overrides.redispatch_function(func, types, args, kwargs)
            result = func(*args, **kwargs)
            if isinstance(result, torch.Tensor):
                if func not in names:
                    names[func] = torch.overrides.resolve_name(func) or f"torch.{func.__name__}"
                recorder.uncatalogued[names[func]] += 1
            return result

    cleanup.enter_context(RecordingMode())
    real = torch.overrides.has_torch_function
    cleanup.callback(setattr, torch.overrides, "has_torch_function", real)
    torch.overrides.has_torch_function = partial(
        _has_other_torch_function, torch, RecordingMode, real
    )


def _has_other_torch_function(
    torch: Any, ours: type, real: Callable[[Any], bool], arguments: Any
) -> bool:
    """A transformer leaves its fused path if it sees any mode, and that changes its bits."""
    modes = torch.overrides._get_current_function_mode_stack()
    if not (len(modes) == 1 and isinstance(modes[0], ours)):
        return real(arguments)
    with torch.overrides._pop_mode_temporarily():
        return real(arguments)


def _can_be_entered(torch: Any, func: Any) -> bool:
    """Whether to record the calls inside it, as for multi-head attention, which has no op."""
    is_in_python = isinstance(func, FunctionType) and func.__module__ == "torch.nn.functional"
    return is_in_python and hasattr(torch.overrides, "redispatch_function")


def _catalogued(torch: Any, recorder: Recorder) -> dict[Any, HookedFunction]:
    found = {}
    for name, path in recorder.hook_list.paths.items():
        if name.startswith("torch.") and (func := _resolve(torch, name)):
            found[func] = HookedFunction(path, cache(partial(_signatures, torch, func)))
    return found


def _method(torch: Any, recorder: Recorder, func: Any) -> HookedFunction | None:
    """A method, an operator or an in-place form is recorded as the plain function."""
    name = func.__name__.strip("_")
    is_method = getattr(torch.Tensor, func.__name__, None) is func or "Tensor" in func.__qualname__
    if not (is_method or func.__name__.endswith("_")):
        return None
    plain = f"torch.{_FUNCTIONS.get(name, name)}"
    if not (path := recorder.hook_list.paths.get(plain)):
        return None
    signatures = cache(partial(_signatures, torch, _resolve(torch, plain)))
    return HookedFunction(
        path, signatures, is_reflected=name in _FUNCTIONS and name.startswith("r")
    )


def _resolve(torch: Any, path: str) -> Any:
    return reduce(lambda owner, name: getattr(owner, name, None), path.split(".")[1:], torch)


def _signatures(torch: Any, func: Any) -> list[Signature]:
    """A builtin has none of its own, but one for each overload of its ATen operator."""
    if isinstance(func, FunctionType) and (own := signature_of(func)) and own[0].positional:
        return own
    packet = getattr(torch.ops.aten, getattr(func, "__name__", ""), None)
    found = []
    for overload in packet.overloads() if packet else ():
        arguments = getattr(packet, overload)._schema.arguments
        names = [x.name.replace("self", "input") for x in arguments if not x.kwarg_only]
        defaults = {x.name: capture(x.default_value) for x in arguments if x.has_default_value()}
        defaults |= {name: x for name, x in _DEFAULTS.items() if name in defaults}
        if (signature := Signature(tuple(names), defaults)) not in found:
            found.append(signature)
    return found
