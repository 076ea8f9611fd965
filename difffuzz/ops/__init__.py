"""The catalogue: each op is one declaration, in the file of its family."""

from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase

from difffuzz.model.errors import BadInput
from difffuzz.ops import (
    creation,
    elementwise,
    fourier,
    indexing,
    linalg,
    networks,
    reductions,
    sparse,
)
from difffuzz.ops.aliases import ALIASES
from difffuzz.ops.op import Op

_MODULES = (sparse, elementwise, reductions, indexing, linalg, fourier, networks, creation)

DECLARED = [op for module in _MODULES for op in module.OPS]
CATALOGUE: dict[str, Op] = {op.name: op for op in DECLARED}
FAMILIES = tuple(dict.fromkeys(op.family for op in CATALOGUE.values()))


def select(patterns: Iterable[str], families: Iterable[str] = ()) -> list[Op]:
    """The ops with these names (ours, a library's, or a glob), and all of these families."""
    chosen: dict[str, Op] = {}
    for pattern in patterns:
        matches = {
            op.name: op
            for op in CATALOGUE.values()
            if any(fnmatchcase(name, pattern) or name == ALIASES.get(pattern) for name in op.names)
        } or {op.name: op for op in CATALOGUE.values() if any(pattern in x.paths for x in op.apis)}
        if not matches:
            names = {name for op in CATALOGUE.values() for name in op.names}
            raise BadInput(f"no op matches {pattern!r}. {_suggestion(pattern, names)}")
        chosen |= matches
    for family in families:
        if family not in FAMILIES:
            raise BadInput(f"no family is called {family!r}. There are: {', '.join(FAMILIES)}")
        chosen |= {op.name: op for op in CATALOGUE.values() if op.family == family}
    return list(chosen.values())


def _suggestion(typed: str, names: set[str]) -> str:
    near = get_close_matches(typed.lower(), sorted(names)) or [
        name for name in CATALOGUE if typed.lower() in name
    ]
    hint = f"Did you mean {' or '.join(near[:3])}? " if near else ""
    return f"{hint}`difffuzz ops` lists them all."
