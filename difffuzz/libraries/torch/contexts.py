"""The ways to make a call in torch that take it through other kernels, to the same result."""

import re
from collections.abc import Mapping
from functools import partial

from difffuzz.backends.contexts import InContext, PlainCall, indented, vmapped
from difffuzz.libraries.torch.aliases import TORCH_ALIASES
from difffuzz.model.case import operand_names
from difffuzz.model.views import Context

# `a.where` takes the condition second, and `a.cross` has another default axis than linalg's.
_UNLIKE_THEIR_FUNCTIONS = ("where", "cross")
_IDLE_MODE = (
    "from torch.utils._python_dispatch import TorchDispatchMode",
    "class Idle(TorchDispatchMode):",
    "    def __torch_dispatch__(self, function, types, args=(), kwargs=None):",
    "        return function(*args, **(kwargs or {}))",
)


def _as_method(call: PlainCall) -> list[str]:
    path = call.api.path.removeprefix("torch.")
    names = [path, *(alias for alias, name in TORCH_ALIASES.items() if name == path)]
    name = next((x for x in names if "." not in x and x not in _UNLIKE_THEIR_FUNCTIONS), None)
    on_a = re.compile(rf"(?<![\w.]){re.escape(call.function)}\(a(, |(?=\)))")
    return [on_a.sub(f"a.{name}(", line) for line in call.lines] if name else call.lines


def _on_tape(call: PlainCall) -> list[str]:
    names = operand_names(call.case)
    return [f"{names[place]}.requires_grad_()" for place in call.case.variables]


def _within(manager: str, call: PlainCall) -> list[str]:
    return [f"with {manager}:", *indented(call.lines)]


TORCH_CONTEXTS: Mapping[Context, InContext] = {
    "method": _as_method,
    "requires-grad": lambda call: _on_tape(call) + call.lines,
    "no-grad": lambda call: _on_tape(call) + _within("torch.no_grad()", call),
    "inference-mode": partial(_within, "torch.inference_mode()"),
    "dispatch-mode": lambda call: [*_IDLE_MODE, *_within("Idle()", call)],
    "vmap": partial(vmapped, "torch.vmap", "torch"),
    "vmap-first": partial(vmapped, "torch.vmap", "torch"),
}
