"""The installed libraries' public functions, and which of them have no op."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from difffuzz.backends.backend import Backend
from difffuzz.diagnose.parameters import Passed, never_given, passed_by
from difffuzz.ops.left_out import reason_left_out
from difffuzz.ops.op import Op
from difffuzz.ops.selection import aliases
from difffuzz.registry import REGISTRY


class PublicFunction(NamedTuple):
    path: str
    is_covered: bool
    reason: str | None  # why it is left out, if that is on purpose
    untried: Sequence[str] = ()  # of one that is covered: the parameters that no call gives


def functions(backends: Sequence[Backend]) -> Iterator[PublicFunction]:
    """A run in float64 alone misses every fault of logic, so it does not cover a function."""
    judged = [x for x in REGISTRY.ops.values() if x.formula or _has_other_than_wider(x)]
    apis = [(op, api) for op in judged for api in op.apis]
    covered, other_names = {path for _, api in apis for path in api.paths}, aliases()
    covered |= _distributions_of(covered)
    own = {api.path for _, api in apis}
    calls: dict[str, list[Passed]] = defaultdict(list)
    for passed in (x for op, api in apis for x in passed_by(op, api)):
        calls[passed.path].append(passed)

    for backend in backends:
        for path, signature in backend.public_functions().items():
            function = backend.dialect.function_of(path)
            if path in own:
                yield PublicFunction(path, True, None, never_given(path, signature, calls[path]))
            elif covered & {path, function, other_names.get(path), other_names.get(function)}:
                yield PublicFunction(path, True, None)
            else:
                yield PublicFunction(path, False, reason_left_out(path))


def _distributions_of(paths: set[str]) -> set[str]:
    """A distribution is covered if any of its methods is."""
    modules = {x for each in REGISTRY.libraries.values() for x in each.modules_of_distributions}
    owners = {path.rpartition(".")[0] for path in paths}
    return {owner for owner in owners if owner.rpartition(".")[0] in modules}


def _has_other_than_wider(op: Op) -> bool:
    return any(oracle.kind != "wider" for oracle in op.oracles)
