"""The answers to `ops` and `ops --missing`."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from difffuzz.backends.dialects import dialect_of
from difffuzz.diagnose.coverage import PublicFunction
from difffuzz.model.dtypes import COMPLEXES, FLOATS, INTEGERS
from difffuzz.model.sparse import LAYOUTS
from difffuzz.ops.op import Op
from difffuzz.report.text import plain

_GROUPS = {"float": FLOATS, "integer": INTEGERS, "complex": COMPLEXES}
_WIDTH = 100


def facts(op: Op) -> dict[str, Any]:
    """What a run tries. A library may still refuse some of it."""
    libraries = list(dict.fromkeys(api.library for api in op.apis))
    dialects = [dialect_of(library) for library in libraries]
    layouts = [x for x in LAYOUTS if op.is_sparse and any(x in each.layouts for each in dialects)]
    if not op.is_sparse:
        is_strided = op.family != "creation" and any(each.has_strides for each in dialects)
        layouts = ["contiguous", "strided"] if is_strided else ["contiguous"]
    return {
        "name": op.name,
        "family": op.family,
        "apis": [api.name for api in op.apis],
        "libraries": libraries,
        "dtypes": list(op.dtypes),
        "layouts": layouts,
        "gradients": op.is_differentiable and any(each.transforms for each in dialects),
        "options": [*op.options, *op.array_options],
        "oracles": list(dict.fromkeys(["exact"] * op.has_exact() + [x.kind for x in op.oracles])),
    }


def ops_lines(ops: Iterable[Op]) -> Iterator[str]:
    rows = [["op", "family", "libraries", "dtypes", "layouts", "gradients", "oracles", "apis"]]
    for each in map(facts, ops):
        layouts = "strided" if "strided" in each["layouts"] else " ".join(each["layouts"])
        cells = [" ".join(each["libraries"]), _dtypes_text(each["dtypes"]), layouts]
        gradients = "yes" if each["gradients"] else "no"
        last = [gradients, " ".join(each["oracles"]), ", ".join(each["apis"])]
        rows.append([each["name"], each["family"], *cells, *last])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *cells, apis in rows:
        yield "  ".join([*map(str.ljust, cells, widths), apis])


def missing_document(functions: Iterable[PublicFunction]) -> list[dict[str, Any]]:
    return [{"api": x.path, "reason": x.reason} for x in functions if not x.is_covered]


def parameters_document(functions: Iterable[PublicFunction]) -> list[dict[str, Any]]:
    return [{"api": x.path, "parameters": list(x.untried)} for x in functions if x.untried]


def parameters_lines(functions: Iterable[PublicFunction]) -> Iterator[str]:
    yield "Parameters that are never tried"
    yield from (plain(f"  {x.path}: {' '.join(x.untried)}") for x in functions if x.untried)


def missing_lines(functions: Sequence[PublicFunction]) -> Iterator[str]:
    groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for each in sorted(functions, key=lambda x: x.reason or ""):
        module, _, name = plain(each.path).rpartition(".")
        if not each.is_covered:
            groups[f"Left out ({each.reason})" if each.reason else "No op yet"][module].append(name)
    for heading, modules in groups.items():
        yield heading
        for module, names in modules.items():
            text = f"{module}: {' '.join(names)}"
            yield textwrap.fill(text, _WIDTH, initial_indent="  ", subsequent_indent="    ")
        yield ""
    yield from parameters_lines(functions)
    yield ""
    covered, left_out = sum(x.is_covered for x in functions), sum(bool(x.reason) for x in functions)
    yield (
        f"Of {len(functions):,} public functions, {covered:,} are covered, {left_out:,} are left "
        f"out on purpose, and {len(functions) - covered - left_out:,} have no op yet."
    )


def _dtypes_text(dtypes: Sequence[str]) -> str:
    """A whole group goes by its name."""
    names = list(dtypes)
    for name, group in _GROUPS.items():
        if set(group) <= set(names):
            names = list(dict.fromkeys(name if x in group else x for x in names))
    return "all" if len(names) == len(_GROUPS) + 1 and "bool" in names else " ".join(names)
