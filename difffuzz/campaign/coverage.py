"""The installed libraries' public functions, and which of them have no op."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from difffuzz.backends.backend import Backend
from difffuzz.ops import CATALOGUE
from difffuzz.ops.aliases import ALIASES
from difffuzz.ops.left_out import reason_left_out


class Function(NamedTuple):
    path: str
    is_covered: bool
    reason: str | None  # why it is left out, if that is on purpose


def functions(backends: Sequence[Backend]) -> Iterator[Function]:
    covered = {path for op in CATALOGUE.values() for api in op.apis for path in api.paths}
    for backend in backends:
        for path in backend.public_functions():
            is_covered = ALIASES.get(path, path) in covered
            yield Function(path, is_covered, None if is_covered else reason_left_out(path))
