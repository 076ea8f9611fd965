"""Reading a template backwards: from an argument's value to the options that spell it."""

import ast
from collections.abc import Container, Sequence
from typing import Any


def solved(node: ast.expr, value: Any, options: Container[str]) -> dict[str, Any]:
    """Those that can be told. `(axis % rank, n)` and `(1, 3)` give an axis of 1 and an n of 3."""
    match node:
        case ast.Name(name) if name in options:
            return {name: value}
        case ast.BinOp(left, ast.Mod(), ast.Name("rank")):
            return solved(left, value, options)
        case ast.ListComp(ast.BinOp(ast.Name(), ast.Mod()), [ast.comprehension(iter=source)]):
            return solved(source, value, options)
        case ast.BoolOp(ast.Or(), [first, _]):
            return solved(first, value, options)
        case ast.IfExp(body=ast.Constant(None), orelse=otherwise) if value is not None:
            return solved(otherwise, value, options)
        case ast.IfExp(ast.Compare(_, [ast.Is()], [ast.Constant(None)]), _, otherwise):
            return solved(otherwise, value, options)
    return _solved_in_a_sequence(node, value, options) if isinstance(value, tuple) else {}


def _solved_in_a_sequence(
    node: ast.expr, value: tuple[Any, ...], options: Container[str]
) -> dict[str, Any]:
    are_rows = all(isinstance(x, tuple) for x in value)
    match node:
        case ast.Tuple(parts) | ast.List(parts):
            return _each_solved(parts, value, options)
        case ast.Call(ast.Name("list"), [ast.Call(ast.Name("zip"), parts)]) if are_rows:
            return _each_solved(parts, tuple(zip(*value, strict=True)), options)
        case ast.Call(ast.Name("pairs"), [flat]) if are_rows:
            return solved(flat, sum(value, ()), options)
        case ast.Call(ast.Name("sum"), [rows, ast.Tuple([])]) if len(value) % 2 == 0:
            return solved(rows, tuple(zip(value[::2], value[1::2], strict=True)), options)
        case ast.Subscript(whole, ast.Slice(None, None, ast.UnaryOp(ast.USub(), ast.Constant(1)))):
            return solved(whole, value[::-1], options)
        case ast.Call(ast.Attribute(attr=name), parts, keywords) if name[0].isupper():
            return _each_solved([*parts, *(x.value for x in keywords)], value, options)  # a record
    return {}


def _each_solved(
    nodes: Sequence[ast.expr], values: Sequence[Any], options: Container[str]
) -> dict[str, Any]:
    pairs = zip(nodes, values, strict=True) if len(nodes) == len(values) else ()
    return {name: x for node, value in pairs for name, x in solved(node, value, options).items()}
