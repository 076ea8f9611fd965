"""Finding ops by the names that people type."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase

from difffuzz.model.errors import BadInput
from difffuzz.model.program import PROGRAM
from difffuzz.model.verdict import Key, StandInName
from difffuzz.ops.op import Op
from difffuzz.registry import REGISTRY

MAX_NAME_LENGTH = 200
MIN_LIKENESS = 0.8  # of a name that is suggested; any less, and it is another function


def families() -> list[str]:
    return list(dict.fromkeys(op.family for op in REGISTRY.ops.values()))


def aliases() -> dict[str, str]:
    """The other names that libraries have for APIs, each with the name in the catalogue."""
    return {name: x for each in REGISTRY.libraries.values() for name, x in each.aliases.items()}


def is_known(key: Key) -> bool:
    """False where its op or its API is a plug-in's that has not been loaded."""
    op, of_user = REGISTRY.ops.get(key.op), StandInName.parse(key.api)
    return key.op == PROGRAM or bool(op and (of_user.api if of_user else key.api) in op.names)


def select(patterns: Iterable[str], family_names: Iterable[str] = ()) -> list[Op]:
    """The ops with these names (ours, a library's, or a glob), and all of these families."""
    chosen = [op for typed in patterns for name in meant_by(typed) for op in _named(name)]
    for family in family_names:
        if (name := family.strip().lower()) not in families():
            raise BadInput(f"no family is called {family!r}. There are: {', '.join(families())}")
        chosen += [op for op in REGISTRY.ops.values() if op.family == name]
    return list(dict.fromkeys(chosen))


def functions_named(
    patterns: Iterable[str], family_names: Iterable[str] = ()
) -> dict[str, list[str]]:
    """By op, where only some of the functions that it holds are meant, as by `gamma.cdf`."""
    whole, meant = set(select((), family_names)), defaultdict[Op, set[str]](set)
    for name in (name for typed in patterns for name in meant_by(typed)):
        for op in _named(name):
            is_its_own = fnmatchcase(op.name, name)
            apis = [] if is_its_own else [x for x in op.apis if fnmatchcase(x.name, name)]
            if apis and all(api.functions for api in apis):
                meant[op].update(x for api in apis for x in api.functions)
            else:
                whole.add(op)
    return {op.name: sorted(functions) for op, functions in meant.items() if op not in whole}


def meant_by(typed: str) -> list[str]:
    """The catalogue's names for what a person typed, such as "numpy.asin" for "np.arcsin()"."""
    if len(typed) > MAX_NAME_LENGTH:
        raise BadInput(f"an op's name has at most {MAX_NAME_LENGTH} characters")
    spellings = list(_respelled(typed.strip().removesuffix("()")))
    for spelling in spellings:
        names = [x for x in (spelling, aliases().get(spelling, "")) if _called(x)]
        if names or _named(spelling):
            return names or [spelling]
    for spelling in spellings:
        if names := _loosely_named(spelling):
            return names
    raise BadInput(
        f"no op matches {typed!r}. {_suggestion(spellings[0])}`difffuzz ops` lists them all, "
        "and `difffuzz check` tests a function that has no op."
    )


def _respelled(text: str) -> Iterator[str]:
    """It, and what each library's rules make of it, and of that in turn."""
    yield text
    for library in REGISTRY.libraries.values():
        for pattern, replacements in library.respellings.items():
            if match := re.fullmatch(pattern, text, re.IGNORECASE):
                for replacement in replacements:
                    yield from _respelled(match.expand(replacement))


def _called(pattern: str) -> list[Op]:
    if pattern in REGISTRY.ops:  # no API has such a name, so their spellings need not be read
        return [REGISTRY.ops[pattern]]
    if not set(pattern) & set("*?["):
        return [op for op in REGISTRY.ops.values() if pattern in op.names]
    return [op for op in REGISTRY.ops.values() if any(fnmatchcase(x, pattern) for x in op.names)]


def _named(pattern: str) -> list[Op]:
    """Failing that, those whose calls use this function on the way."""
    ops = REGISTRY.ops.values()
    return _called(pattern) or [op for op in ops if any(pattern in x.paths for x in op.apis)]


def _loosely_named(text: str) -> list[str]:
    """Whatever the case and the underscores: an op's own name, or else the end of a path."""
    wanted = _folded(text)
    if own := [name for name in REGISTRY.ops if _folded(name) == wanted]:
        return own
    ending = {p: x for p, x in _paths().items() if f".{_folded(p)}".endswith(f".{wanted}")}
    return list(dict.fromkeys(x for path, x in ending.items() if _one_up(path) not in ending))


def _one_up(path: str) -> str:
    """A bare name means `numpy.sin`, and not `numpy.ma.sin` too."""
    *modules, name = path.split(".")
    return ".".join([*modules[:-1], name])


def _paths() -> dict[str, str]:
    """Each with its name in the catalogue."""
    apis = (api for op in REGISTRY.ops.values() for api in op.apis)
    return {api.path: api.path for api in apis if not api.transform} | aliases()


def _folded(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).lower()


def _suggestion(typed: str) -> str:
    """For a slip of the keys, a part of a name, or the right function in the wrong module."""
    module, _, wanted = typed.lower().rpartition(".")
    names = sorted({*REGISTRY.ops, *(path.rpartition(".")[2] for path in _paths())})
    near = [name for name in names if name == wanted]
    near = near or get_close_matches(wanted, names, cutoff=MIN_LIKENESS)
    near = near or [name for name in names if sorted(name) == sorted(wanted)]
    near = near or [name for name in REGISTRY.ops if typed.lower() in name.split("_")]
    near = [path if (path := f"{module}.{name}") in _paths() else name for name in near]
    return f"Did you mean {' or '.join(near[:3])}? " if near else ""
