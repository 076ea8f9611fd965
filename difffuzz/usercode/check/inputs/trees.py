"""Nested arguments and results, as optree's pytrees with the rules that `check` has released.

optree goes by exact types, and users have subclasses, such as a model's output class. So those are
converted to a plain dict or list, and handed to optree again.
"""

import copy
import dataclasses
from collections import UserDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import optree

KeyPath = tuple[Any, ...]  # the indices and keys that lead to a leaf

_NAMESPACE = "difffuzz"  # so that our settings do not reach other users of optree


class Field(str):
    """A step to a dataclass's field, and not to a key."""


def leaves(
    tree: Any, prefix: KeyPath = (), *, opens_dataclasses: bool = False
) -> Iterator[tuple[KeyPath, Any]]:
    """The leaves of any nest of mappings, lists and tuples. None is a leaf.

    Keys go in the order of their `repr`, as JAX does not keep the order of a dict that it returns.
    """
    if opens_dataclasses and _is_a_dataclass(tree):
        for field in dataclasses.fields(tree):
            item = getattr(tree, field.name, None)
            yield from leaves(item, (*prefix, Field(field.name)), opens_dataclasses=True)
        return
    if not _is_container(tree):
        yield prefix, tree
        return
    accessors, items, _ = optree.tree_flatten_with_accessor(tree, _is_leaf, none_is_leaf=True)
    for accessor, item in sorted(zip(accessors, items, strict=True), key=lambda x: _order(x[0])):
        yield from leaves(
            _without_subclass(item), prefix + accessor.path, opens_dataclasses=opens_dataclasses
        )


def map_with_path(change: Callable[[KeyPath, Any], Any], tree: Any, prefix: KeyPath = ()) -> Any:
    """A copy with `change(path, leaf)` for each leaf, called in the order that the user wrote.

    Any mapping but a `UserDict` comes back as a plain dict, which a snippet can write out. A
    subclass of list or tuple, such as `torch.Size`, is a leaf unless it is a named tuple.
    """

    def visit(path: KeyPath, item: Any) -> Any:
        if not isinstance(item, Mapping):
            return change(prefix + path, item)
        changed = map_with_path(change, dict(item), prefix + path)
        if not isinstance(item, UserDict):
            return changed
        (same_kind := copy.copy(item)).data = changed  # its keys may be attributes too
        return same_kind

    with optree.dict_insertion_ordered(True, namespace=_NAMESPACE):
        return optree.tree_map_with_path(
            visit, tree, is_leaf=_is_leaf, none_is_leaf=True, namespace=_NAMESPACE
        )


def subscripts(path: KeyPath) -> str:
    """Such as `[0]['mask']`."""
    return "".join(f".{step}" if isinstance(step, Field) else f"[{step!r}]" for step in path)


def keys_in(path: KeyPath) -> tuple[str, ...]:
    return tuple(step for step in path if type(step) is str)


def _is_a_dataclass(item: Any) -> bool:
    return dataclasses.is_dataclass(type(item)) and not _is_container(item)


def _is_container(item: Any) -> bool:
    return isinstance(item, Mapping | list | tuple)


def _is_leaf(item: Any) -> bool:
    """For optree, which would also open a deque, and keep an OrderedDict's type and order."""
    return not (type(item) in (dict, list, tuple) or optree.is_namedtuple_instance(item))


def _without_subclass(item: Any) -> Any:
    if isinstance(item, Mapping):
        return dict(item)
    return list(item) if isinstance(item, list | tuple) else item


def _order(accessor: optree.PyTreeAccessor) -> list[Any]:
    return [repr(x.entry) if isinstance(x, optree.MappingEntry) else x.entry for x in accessor]
