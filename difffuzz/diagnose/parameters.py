"""Which of a function's parameters the catalogue's calls never give."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from difffuzz.backends.dialects import dialect_of
from difffuzz.ops.api import LEADING, POSITIONAL, Api, Form
from difffuzz.ops.op import Op
from difffuzz.ops.options import signature
from difffuzz.registry import REGISTRY

_OF_CALL_FORMS = ("out", "inplace")
_ANY_NUMBER = 99


class Passed(NamedTuple):
    """The arguments of one call of the function at `path`."""

    path: str
    positional: int
    keywords: frozenset[str]


def passed_by(op: Op, api: Api) -> Iterator[Passed]:
    forms = frozenset(_OF_CALL_FORMS if api.is_bare_call else ())
    if forms and op.elementwise and "where-mask" in dialect_of(api.library).contexts:
        forms |= {"where"}
    forms |= {"out"} if api.picks_a_result else set()
    if api.template is None:
        by_place = sum(x in (POSITIONAL, LEADING) for x in api.options.values())
        named = {*filter(None, api.options.values()), *api.fixed}
        yield Passed(api.path, _operands(op, api) + by_place, forms | named)
        return
    for call in (x for x in ast.walk(ast.parse(api.template)) if isinstance(x, ast.Call)):
        path = ast.unparse(call.func)
        is_method = path not in api.paths and path.endswith(f".{api.path.rpartition('.')[2]}")
        is_starred = any(isinstance(x, ast.Starred) for x in call.args)
        count = _ANY_NUMBER if is_starred else len(call.args)
        keywords = forms | {x.arg for x in call.keywords if x.arg}
        yield Passed(api.path if is_method else path, count + is_method, keywords)


def never_given(path: str, signature_text: str, calls: Iterable[Passed]) -> list[str]:
    positional, keyword_only = _parameters(signature_text)
    library, calls = REGISTRY.libraries[path.partition(".")[0]], list(calls)
    given = {name for call in calls for name in (*positional[: call.positional], *call.keywords)}
    given |= {library.keyword_aliases.get(name, name) for name in given} | library.inert_parameters
    return [name for name in (*positional, *keyword_only) if name not in given]


def _operands(op: Op, api: Api) -> int:
    if api.form is Form.LIST:
        return 1
    if op.elementwise:
        return len(op.elementwise.operands)
    return sum(x.kind is not x.KEYWORD_ONLY for x in signature(op.gather).parameters.values())


def _parameters(text: str) -> tuple[list[str], list[str]]:
    """Those that can be given by position, and the others. Docs may stray from Python's syntax."""
    text = text[1:-1]
    while (flat := re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", text)) != text:
        text = flat
    groups: tuple[list[str], list[str]] = ([], [])
    is_past_star = False
    for part in (each.strip().lstrip("\\") for each in text.split(",")):
        is_past_star |= part.startswith("*")
        if name := re.match(r"[^\W_]\w*", part):
            groups[is_past_star].append(name[0])
    return groups
