"""Nested lists, tuples and dicts."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

Path = tuple[Any, ...]  # of indices and keys


def leaves(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """A dict goes by the order of its keys' text, as JAX hands one back sorted."""
    if isinstance(tree, Mapping):
        for key in sorted(tree, key=repr):
            yield from leaves(tree[key], (*path, key))
    elif isinstance(tree, list | tuple):
        for index, item in enumerate(tree):
            yield from leaves(item, (*path, index))
    else:
        yield path, tree


def mapped(change: Callable[[Path, Any], Any], tree: Any, path: Path = ()) -> Any:
    """A container of another type than these is left whole, unless it is a named tuple."""
    if isinstance(tree, dict):
        return {key: mapped(change, item, (*path, key)) for key, item in tree.items()}
    if type(tree) in (list, tuple) or hasattr(tree, "_make"):
        items = [mapped(change, item, (*path, index)) for index, item in enumerate(tree)]
        return getattr(tree, "_make", type(tree))(items)
    return change(path, tree)


def subscripts(path: Path) -> str:
    return "".join(f"[{step!r}]" for step in path)
