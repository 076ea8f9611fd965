"""Finding ops by the names that people type."""

from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase

from difffuzz.model.errors import BadInput
from difffuzz.ops.op import Op
from difffuzz.registry import REGISTRY


def families() -> list[str]:
    return list(dict.fromkeys(op.family for op in REGISTRY.ops.values()))


def aliases() -> dict[str, str]:
    """The other names that libraries have for APIs, each with the name in the catalogue."""
    return {name: x for each in REGISTRY.libraries.values() for name, x in each.aliases.items()}


def select(patterns: Iterable[str], family_names: Iterable[str] = ()) -> list[Op]:
    """The ops with these names (ours, a library's, or a glob), and all of these families."""
    chosen = [op for pattern in patterns for op in _matching(pattern)]
    for family in family_names:
        if family not in families():
            raise BadInput(f"no family is called {family!r}. There are: {', '.join(families())}")
        chosen += [op for op in REGISTRY.ops.values() if op.family == family]
    return list(dict.fromkeys(chosen))


def _matching(pattern: str) -> list[Op]:
    ops, meant = REGISTRY.ops.values(), aliases().get(pattern)
    named = [op for op in ops if any(fnmatchcase(x, pattern) or x == meant for x in op.names)]
    if found := named or [op for op in ops if any(pattern in api.paths for api in op.apis)]:
        return found
    raise BadInput(f"no op matches {pattern!r}. {_suggestion(pattern)}")


def _suggestion(typed: str) -> str:
    names = {name for op in REGISTRY.ops.values() for name in op.names}
    near = get_close_matches(typed.lower(), sorted(names)) or [
        name for name in REGISTRY.ops if typed.lower() in name
    ]
    hint = f"Did you mean {' or '.join(near[:3])}? " if near else ""
    return f"{hint}`difffuzz ops` lists them all."
