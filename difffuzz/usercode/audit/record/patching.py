"""Replacing an attribute for as long as the hooks are installed."""

from contextlib import ExitStack
from typing import Any


def replace(cleanup: ExitStack, owner: Any, name: str, replacement: Any) -> None:
    cleanup.callback(setattr, owner, name, vars(owner)[name])
    setattr(owner, name, replacement)
