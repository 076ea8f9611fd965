"""Which `torch.nn.Module` is running, by its path from the outermost one."""

from types import FrameType
from typing import Any


def running_modules(frame: FrameType | None) -> list[Any]:
    """The innermost and the outermost, if there are any."""
    frames = []
    while frame:
        if frame.f_code.co_name == "_call_impl":
            frames.append(frame)
        frame = frame.f_back
    return [each.f_locals["self"] for each in frames[:1] + frames[-1:]]


def module_path(modules: list[Any]) -> str:
    if not modules:
        return ""
    inner, outer = modules
    name = next((name for name, each in outer.named_modules() if each is inner), None)
    root = type(outer).__name__
    return f"{root} > {type(inner).__name__}" if name is None else f"{root}.{name}".rstrip(".")
