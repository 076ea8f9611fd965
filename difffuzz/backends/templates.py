"""Filling in a spelling that is written out as a call, such as `torch.var(a, dim=axis)`.

`a`, `b` and so on are the operands, and `arrays` is the list of them. An option goes by its name,
and `ns` is the library's main namespace. A keyword is left out if its value is an option or an
operand that the case lacks. Whatever depends only on options, on `rank` (of `a`) and on `shapes`
is worked out, so that a snippet shows plain numbers.

`c is None` asks whether the case lacks that operand. Of an `if` whose test is worked out, only the
branch taken is left. An argument or an item that comes to `omitted` is left out, as in
`attn_mask=omitted if mask is None else mask > 0`. So is a dict's entry for an operand that the
case lacks; anywhere else, such an operand is `None`. A template that is differentiated may have
only assignments before its result.
"""

import ast
import json
import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from difffuzz.backends.dialect import Dialect
from difffuzz.model.case import OPERAND_NAMES, Case, operand_names
from difffuzz.ops.api import ALL_OPERANDS
from difffuzz.ops.options import signature
from difffuzz.registry import REGISTRY

_HELPERS: dict[str, Any] = {
    **{x.__name__: x for x in (float, len, list, min, range, sorted, sum, tuple, zip, math.prod)},
    "pairs": lambda flat: list(zip(flat[::2], flat[1::2], strict=True)),
}
_OMITTED = "omitted"

Passed = Mapping[str, str]  # by option, an expression to write in place of its value
NONE_PASSED: Passed = MappingProxyType({})


def fill(
    template: str,
    dialect: Dialect,
    case: Case,
    operands: Sequence[str],
    passed: Passed = NONE_PASSED,
) -> list[str]:
    """Its lines, of which the last is the expression for the result."""
    tree = _Presence(case).visit(ast.parse(template))
    filled = _Filler(dialect, case, operands, passed).visit(tree)
    return ast.unparse(ast.fix_missing_locations(filled)).splitlines()


def option_text(dialect: Dialect, name: str, value: Any) -> str:
    if name == "dtype" and value is not None:
        return dialect.dtype(value)
    if value in ("inf", "-inf"):  # JSON has no such numbers
        return str(value)
    return json.dumps(value) if isinstance(value, str) else repr(value)


def _is_library_path(text: str) -> bool:
    words = text.split(".")
    return words[0] in REGISTRY.libraries and all(map(str.isidentifier, words))


class _Presence(ast.NodeTransformer):
    """It answers `c is None` and `c is not None`, of an operand."""

    def __init__(self, case: Case) -> None:
        self._operands = {*OPERAND_NAMES, *REGISTRY.ops[case.op].array_options}
        self._given = operand_names(case)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        match node:
            case ast.Compare(
                ast.Name(name), [ast.Is() | ast.IsNot() as test], [ast.Constant(None)]
            ) if name in self._operands:
                return ast.Constant((name in self._given) == isinstance(test, ast.IsNot))
        return self.generic_visit(node)


class _Filler(ast.NodeTransformer):
    def __init__(
        self, dialect: Dialect, case: Case, operands: Sequence[str], passed: Passed
    ) -> None:
        self._dialect, op = dialect, REGISTRY.ops[case.op]
        shapes = [operand.shape for operand in case.operands]
        self._known: Mapping[str, Any] = {
            **_HELPERS,
            "shapes": shapes,
            "rank": len(shapes[0]) if shapes else 0,
            **op.defaults,
            **case.options,
        }
        self._texts = dict(zip(operand_names(case), operands, strict=True))
        optional = {*op.defaults, *op.array_options, *OPERAND_NAMES}
        self._absent = optional - {*case.options, *self._texts}
        self._operands = {*OPERAND_NAMES, *op.array_options}
        lacking = self._absent & self._operands & signature(op.gather).parameters.keys()
        self._texts |= dict.fromkeys(lacking, "None")
        listed = f"[{', '.join(operands[: case.positional])}]"
        self._texts |= {"ns": dialect.namespace, ALL_OPERANDS: listed, **passed}

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.keyword(value=ast.Name(name)) if name in self._absent:
                return None
            case ast.keyword(value=value):
                filled = self.visit(value)
                return filled and ast.keyword(node.arg, filled)
            case ast.Name(name) if name == _OMITTED:
                return None
            case ast.Dict(keys, values) if not self._is_known(node):
                return self._dict(keys, values)
            case ast.Starred(ast.Name(name)) if name == ALL_OPERANDS:
                return ast.Name(self._texts[name][1:-1])
            case ast.Name(name, ast.Load()) if name in self._texts:
                return ast.Name(self._texts[name])
            case ast.IfExp(test, body, otherwise) if self._is_known(test):
                return self.visit(body if self._value(test) else otherwise)
            case ast.If(test, block, other_block) if self._is_known(test):
                taken = ast.Module(block if self._value(test) else other_block, [])
                return self.visit(taken).body
            case ast.Attribute() if _is_library_path(path := ast.unparse(node)):
                return ast.Name(self._dialect.shorten(path))
            case ast.Starred() | ast.Slice() | ast.Tuple(elts=[ast.Slice(), *_]):
                pass
            case ast.expr() if self._is_known(node):
                name = node.id if isinstance(node, ast.Name) else ""
                return ast.Name(option_text(self._dialect, name, self._value(node)))
        return self.generic_visit(node)

    def _dict(self, keys: Sequence[ast.expr | None], values: Sequence[ast.expr]) -> ast.Dict:
        filled = ast.Dict([], [])
        for key, value in zip(keys, values, strict=True):
            is_absent = isinstance(value, ast.Name) and value.id in self._absent & self._operands
            if not is_absent and (item := self.visit(value)):
                filled.keys.append(key and self.visit(key))
                filled.values.append(item)
        return filled

    def _is_known(self, node: ast.expr) -> bool:
        parts = list(ast.walk(node))
        if any(isinstance(x, ast.Constant) and x.value is ... for x in parts):
            return False
        names = {x.id for x in parts if isinstance(x, ast.Name)}
        if isinstance(node, ast.ListComp):
            targets = (x for loop in node.generators for x in ast.walk(loop.target))
            names -= {x.id for x in targets if isinstance(x, ast.Name)}
        return names <= self._known.keys() and not (
            isinstance(node, ast.Name) and node.id in _HELPERS
        )

    def _value(self, node: ast.expr) -> Any:
        # The text is the catalogue's. A case gives only the values of its names.
        return eval(ast.unparse(node), {"__builtins__": {}, **self._known})
