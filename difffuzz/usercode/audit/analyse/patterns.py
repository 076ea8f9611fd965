"""The call within each API's spelling, as a pattern to match recorded calls against."""

import ast
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

from difffuzz.model.case import OPERAND_NAMES
from difffuzz.ops.api import ALL_OPERANDS, LEADING, POSITIONAL, Api, Form
from difffuzz.ops.op import Op
from difffuzz.ops.selection import aliases
from difffuzz.registry import REGISTRY
from difffuzz.usercode.audit.records import HookList

SAMPLERS = "sampler"  # a family that is judged by many draws, and not by one call


class Pattern(NamedTuple):
    op: Op
    api: Api
    call: ast.Call
    item: ast.expr | None = None  # which of the call's results is the op's
    is_direct: bool = True  # false where the op's result is worked out from the call's


def hook_list() -> HookList:
    apis = (api for op in REGISTRY.ops.values() if op.family != SAMPLERS for api in op.apis)
    paths = {api.path: api.path for api in apis}
    paths |= {
        alias: path for alias, path in aliases().items() if path in paths and alias not in paths
    }
    modules = {x for library in REGISTRY.libraries.values() for x in library.modules}
    words = [path.split(".") for path in paths]
    modules |= {".".join(each[:length]) for each in words for length in range(2, len(each))}
    return HookList(sorted(modules), paths)


_aliases = cache(aliases)


@cache
def patterns(path: str, operands: int) -> list[Pattern]:
    """`operands` is how many there may be, for an API that does not say."""
    return [
        pattern
        for op in REGISTRY.ops.values()
        for api in op.apis
        if api.path in (path, _aliases().get(path))
        and api.form is not Form.IN_PLACE
        and not api.transform
        for pattern in (_of_template(op, api) if api.template else _of_form(op, api, operands))
    ]


def _of_template(op: Op, api: Api) -> Iterator[Pattern]:
    tree = ast.parse(api.template or "")
    last = tree.body[-1]
    ends = list(_branches(last.value)) if len(tree.body) == 1 and isinstance(last, ast.Expr) else []
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and (call := _as_a_call_of(api.path, node)):
            items = [_item(end) for end in ends if node in (end, getattr(end, "value", None))]
            for each in _with_each_keyword_once(call):
                yield Pattern(op, api, each, items[0] if items else None, is_direct=bool(items))


def _as_a_call_of(path: str, node: ast.Call) -> ast.Call | None:
    """A method's array is its first argument."""
    match node.func:
        case function if ast.unparse(function) == path:
            return node
        case ast.Attribute(owner, name) if path.endswith(f"Tensor.{name}"):
            is_a_copy = ast.unparse(owner) == "a.clone()"
            return ast.Call(
                node.func, [ast.Name("a") if is_a_copy else owner, *node.args], node.keywords
            )
    return None


def _with_each_keyword_once(call: ast.Call) -> Iterator[ast.Call]:
    """A template may offer two values for one, as `attn_mask=bias, attn_mask=d` does."""
    names = dict.fromkeys(each.arg for each in call.keywords)
    for keywords in product(*([x for x in call.keywords if x.arg == name] for name in names)):
        yield ast.Call(call.func, call.args, list(keywords))


def _branches(node: ast.expr) -> Iterator[ast.expr]:
    if isinstance(node, ast.IfExp):
        yield from (*_branches(node.body), *_branches(node.orelse))
    else:
        yield node


def _item(node: ast.expr) -> ast.expr | None:
    if isinstance(node, ast.Attribute):
        return ast.Constant(node.attr)
    return node.slice if isinstance(node, ast.Subscript) else None


def _of_form(op: Op, api: Api, max_operands: int) -> Iterator[Pattern]:
    def named(keyword: str) -> list[str]:
        return [name for name, each in api.options.items() if each == keyword]

    keywords = [
        *(f"{x}={name}" for name, x in api.options.items() if x not in (None, LEADING, POSITIONAL)),
        *(f"{name}={value!r}" for name, value in api.fixed.items()),
    ]
    counts = [len(op.elementwise.operands)] if op.elementwise else range(max_operands, 0, -1)
    for count in counts:
        names = list(OPERAND_NAMES[:count])[:: -1 if api.form is Form.REVERSED else 1]
        operands = [ALL_OPERANDS] if api.form is Form.LIST else names
        text = ", ".join([*named(LEADING), *operands, *named(POSITIONAL), *keywords])
        call = ast.parse(f"f({text})", mode="eval").body
        if isinstance(call, ast.Call):
            yield Pattern(op, api, call, None if api.item is None else ast.Constant(api.item))
