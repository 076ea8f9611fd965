"""Hooks for the operators and methods of NumPy's, SciPy's and JAX's arrays.

Their types cannot be patched, so the user's syntax tree is: `a * b` becomes a call of `binary`.
"""

import ast
import operator
import re
import sys
from functools import cache, partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from difffuzz.usercode.audit.record.capture import library_of, signature_of
from difffuzz.usercode.audit.record.recorder import HookedFunction, Recorder
from difffuzz.usercode.frames import is_user_code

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
_NAMES_A_LIBRARY = re.compile(rb"\b(numpy|jax|scipy)\b")
# These read a function's bytecode, and would fail on the rewritten one.
_NAMES_A_BYTECODE_READER = re.compile(rb"\b(numba|triton|taichi|torch\.(compile|export|fx))\b")

recorder: Recorder | None = None  # None in a child process that runs a rewritten function


def binary(python_name: str, numpy_name: str, left: Any, right: Any) -> Any:
    libraries = library_of(left), library_of(right)
    real = getattr(operator, python_name)
    if libraries == (None, None) or "torch" in libraries or not recorder:
        return real(left, right)
    library = next(each for each in ("scipy", "jax", "numpy") if each in libraries)
    function = _function(library, f"__{python_name}__" if library == "scipy" else numpy_name)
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
def _function(library: str, name: str) -> HookedFunction | None:
    module = _MODULES[library]
    if not (recorder and (path := recorder.hook_list.paths.get(f"{module}.{name}"))):
        return None
    return HookedFunction(
        path, cache(partial(signature_of, getattr(sys.modules.get(module), name, None)))
    )


def compiled(source: bytes, file: str) -> CodeType:
    """The code of a file, rewritten if that is safe. It needs HELPERS among its globals."""
    tree = ast.parse(source, file)
    if recorder and _NAMES_A_LIBRARY.search(source) and not _NAMES_A_BYTECODE_READER.search(source):
        paths = (x.rpartition(".") for x in recorder.hook_list.paths)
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
    """Rewrites the user's own modules as they are imported, and caches no bytecode of that."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if not (spec and spec.origin and type(spec.loader) is SourceFileLoader):
            return None
        if not is_user_code(spec.origin) or name in sys.builtin_module_names:
            return None
        spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compiled(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(HELPERS)
        super().exec_module(module)
