"""The lines that a script needs first, where it calls a function from outside its library."""

from collections.abc import Sequence
from typing import NamedTuple

from difffuzz.backends.dialect import POISONED, Dialect
from difffuzz.backends.script import STAND_IN
from difffuzz.model.source import Source
from difffuzz.ops.api import Api
from difffuzz.registry import REGISTRY


class Prelude(NamedTuple):
    lines: Sequence[str]
    names: Sequence[str]  # that they define, and the script uses

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def prelude_of(
    dialect: Dialect, api: Api, source: Source | None, pickle: bytes = b""
) -> Prelude | None:
    """`source` is a stand-in's. In a snippet, one that cannot be imported is left to fill in."""
    is_guest = api.library in REGISTRY.libraries.keys() - dialect.own_libraries
    if not api.original:
        modules = REGISTRY.libraries[api.library].modules if is_guest else ()
        return Prelude([f"import {name}" for name in modules], [api.library]) if modules else None
    *imports, function = ["...  # your function"]
    if pickle:
        imports, function = ["import pickle"], f"pickle.loads({pickle!r})"
    elif source and (source.module or source.file):
        *imports, function = source.lines()
    lines = [*dialect.poisoning, *imports, f"{STAND_IN} = {function}"]
    return Prelude(lines, [STAND_IN, POISONED] if dialect.poisoning else [STAND_IN])
