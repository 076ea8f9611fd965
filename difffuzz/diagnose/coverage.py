"""The installed libraries' public functions, and which of them have no op."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from difffuzz.backends.backend import Backend
from difffuzz.ops.left_out import reason_left_out
from difffuzz.ops.op import Op
from difffuzz.ops.selection import aliases
from difffuzz.registry import REGISTRY


class PublicFunction(NamedTuple):
    path: str
    is_covered: bool
    reason: str | None  # why it is left out, if that is on purpose


def functions(backends: Sequence[Backend]) -> Iterator[PublicFunction]:
    """A run in float64 alone misses every fault of logic, so it does not cover a function."""
    judged = (x for x in REGISTRY.ops.values() if x.formula or _has_other_than_wider(x))
    covered, other_names = (
        {path for op in judged for api in op.apis for path in api.paths},
        aliases(),
    )
    for backend in backends:
        for path in backend.public_functions():
            is_covered = other_names.get(path, path) in covered
            yield PublicFunction(path, is_covered, None if is_covered else reason_left_out(path))


def _has_other_than_wider(op: Op) -> bool:
    return any(oracle.kind != "wider" for oracle in op.oracles)
