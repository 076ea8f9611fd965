"""Operators and methods of NumPy's and JAX's arrays, which only a change to the source can show."""

import ast
import operator
import re
import sys
from functools import cache, partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from difffuzz.usercode.audit.record.capture import library_of, signature_of
from difffuzz.usercode.audit.record.recorder import Function, Recorder
from difffuzz.usercode.frames import is_users

# Python's name for each, and NumPy's.
_OPERATORS: dict[type, tuple[str, str]] = {
    ast.Add: ("add", "add"),
    ast.Sub: ("sub", "subtract"),
    ast.Mult: ("mul", "multiply"),
    ast.Div: ("truediv", "divide"),
    ast.FloorDiv: ("floordiv", "floor_divide"),
    ast.Mod: ("mod", "remainder"),
    ast.Pow: ("pow", "power"),
    ast.MatMult: ("matmul", "matmul"),
}
_MODULES = {"numpy": "numpy", "jax": "jax.numpy", "scipy": "scipy.sparse.sparray"}
_WORTHWHILE = re.compile(rb"\b(numpy|jax|scipy)\b")
# These read a function's bytecode, and would stumble over ours.
_UNSAFE = re.compile(rb"\b(numba|triton|taichi|torch\.(compile|export|fx))\b")

recorder: Recorder | None = None  # None in a process to which a function was only sent


def binary(ours: str, numpys: str, left: Any, right: Any) -> Any:
    libraries = library_of(left), library_of(right)
    real = getattr(operator, ours)
    if libraries == (None, None) or "torch" in libraries or not recorder:
        return real(left, right)
    library = next(each for each in ("scipy", "jax", "numpy") if each in libraries)
    function = _function(library, f"__{ours}__" if library == "scipy" else numpys)
    return recorder.call(function, real, (left, right), {}) if function else real(left, right)


def method(bound: Any) -> Any:
    owner = getattr(bound, "__self__", None)
    if not recorder or (library := library_of(owner)) not in _MODULES:
        return bound
    if not (function := _function(library, bound.__name__.lstrip("_"))):
        return bound

    def real(_: Any, *args: Any, **kwargs: Any) -> Any:
        return bound(*args, **kwargs)

    return lambda *args, **kwargs: recorder.call(function, real, (owner, *args), kwargs)


HELPERS = {"__difffuzz_binary__": binary, "__difffuzz_method__": method}


@cache
def _function(library: str, name: str) -> Function | None:
    module = _MODULES[library]
    if not (recorder and (path := recorder.watchlist.paths.get(f"{module}.{name}"))):
        return None
    return Function(
        path, cache(partial(signature_of, getattr(sys.modules.get(module), name, None)))
    )


def compiled(source: bytes, file: str) -> CodeType:
    """It needs HELPERS among its globals."""
    tree = ast.parse(source, file)
    if recorder and _WORTHWHILE.search(source) and not _UNSAFE.search(source):
        paths = (x.rpartition(".") for x in recorder.watchlist.paths)
        methods = {name for module, _, name in paths if module in _MODULES.values()}
        tree = ast.fix_missing_locations(_Rewriter(methods).visit(tree))
    return compile(tree, file, "exec", dont_inherit=True)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, methods: set[str]) -> None:
        self._methods = methods

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        is_constant = all(
            isinstance(x, ast.Constant | ast.UnaryOp) for x in (node.left, node.right)
        )
        if type(node.op) not in _OPERATORS or (is_constant and not _has_names(node)):
            return node
        names = [ast.Constant(name) for name in _OPERATORS[type(node.op)]]
        return _helper("__difffuzz_binary__", node, *names, node.left, node.right)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr in self._methods:
            node.func = _helper("__difffuzz_method__", node.func, node.func)
        return node


def _has_names(node: ast.expr) -> bool:
    return any(isinstance(each, ast.Name) for each in ast.walk(node))


def _helper(name: str, like: ast.expr, *arguments: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), list(arguments), []), like)


class Finder:
    """Gives the user's own modules the same treatment, and leaves no compiled file of it."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if not (spec and spec.origin and type(spec.loader) is SourceFileLoader):
            return None
        if not is_users(spec.origin) or name in sys.builtin_module_names:
            return None
        spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compiled(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(HELPERS)
        super().exec_module(module)
