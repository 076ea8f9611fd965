"""The runtimes of the libraries that the user has imported. difffuzz imports no other."""

import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

from difffuzz.backends.runtime import Runtime
from difffuzz.registry import REGISTRY


def imported_runtimes() -> Iterator[Runtime]:
    for library in REGISTRY.libraries.values():
        if library.runtime and sys.modules.get(library.name):
            yield _instance(library.runtime)


def runtime_of(item: Any) -> Runtime | None:
    """None unless it is a dense array in a dtype that difffuzz knows."""
    return next((runtime for runtime in imported_runtimes() if runtime.owns(item)), None)


@cache
def _instance(kind: type[Runtime]) -> Runtime:
    return kind()
