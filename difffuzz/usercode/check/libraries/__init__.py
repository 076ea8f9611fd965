"""The libraries, in the user's own process. None is imported unless the user's code has done so."""

import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

from difffuzz.usercode.check.libraries.base import Library, NumPy
from difffuzz.usercode.check.libraries.jax import Jax
from difffuzz.usercode.check.libraries.torch import Torch

__all__ = ["Library", "imported", "owner"]
_KINDS: dict[str, type[Library]] = {kind.name: kind for kind in (Torch, Jax, NumPy)}


def imported() -> Iterator[Library]:
    return (_started(name) for name in _KINDS if sys.modules.get(name))


def owner(item: Any) -> Library | None:
    """Of a dense array in one of our dtypes."""
    return next((library for library in imported() if library.owns(item)), None)


@cache
def _started(name: str) -> Library:
    return _KINDS[name]()
