"""Hooks for the operators and methods of NumPy's, SciPy's and JAX's arrays, and for printing them.

Their types cannot be patched, so the user's syntax tree is: `a * b` becomes a call of `binary`.
"""

import ast
import operator
import re
import sys
from functools import cache, partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from difffuzz.usercode.audit.record.callers import call_from
from difffuzz.usercode.audit.record.capture import Call, library_of, signature_of
from difffuzz.usercode.audit.record.module_proxy import PROXIES, REWRITTEN_FILES, FunctionProxy
from difffuzz.usercode.audit.record.recorder import HookedFunction
from difffuzz.usercode.audit.record.tracker import SHOWN
from difffuzz.usercode.audit.record.watchers import Watchers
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
_TRANSFORMS = ("grad", "value_and_grad", "jvp", "vjp")
_SHOW = ("print", "float", "str", "repr", "format")

watchers: Watchers | None = None  # None in a spawned process that runs a rewritten function


def binary(python_name: str, numpy_name: str, left: Any, right: Any) -> Any:
    real = getattr(operator, python_name)
    if not watchers or watchers.is_compiling():
        return real(left, right)
    libraries = library_of(left), library_of(right)
    if libraries == (None, None) or "torch" in libraries:
        return real(left, right)
    library = next(each for each in ("scipy", "jax", "numpy") if each in libraries)
    name, frame = f"__{python_name}__" if library == "scipy" else numpy_name, sys._getframe(1)
    if function := _function(library, name, f"operator.{python_name}"):
        return watchers.call(frame, function, real, (left, right), {})
    return call_from(frame, real, (left, right), {})


def augmented(python_name: str, numpy_name: str, target: Any, value: Any) -> Any:
    """It is followed for NaNs, and not judged."""
    real = getattr(operator, f"i{python_name}")
    if not watchers or watchers.is_compiling() or library_of(target) != "numpy":
        return real(target, value)
    call = Call(f"numpy.{numpy_name}", f"operator.{python_name}", (target, value), {})
    return watchers.write(sys._getframe(1), call, real)


def callee(function: Any) -> Any:
    """What to call in its place."""
    if not watchers or watchers.is_compiling():
        return function
    if id(function) in PROXIES:
        return PROXIES[id(function)]
    if type(function) is FunctionType and function.__qualname__ in _TRANSFORMS:
        is_jaxs = function.__module__.startswith("jax")
        return partial(_transform, function) if is_jaxs else function
    owner = function.__self__ if type(function) in (MethodType, BuiltinMethodType) else None
    if type(owner).__module__.startswith("scipy.stats.") and hasattr(owner, "shapes"):
        path = f"scipy.stats.{getattr(owner, 'name', '')}.{function.__name__}"  # a distribution's
        return FunctionProxy(function, path, watchers)
    if (library := library_of(owner)) not in _MODULES:
        return function
    name = function.__name__.lstrip("_")
    if not (hooked := _function(library, name, f".{name}")):
        return function

    def real(_: Any, /, *args: Any, **kwargs: Any) -> Any:
        return call_from(frame, function, args, kwargs)

    frame, call = sys._getframe(1), watchers.call
    return lambda *args, **kwargs: call(frame, hooked, real, (owner, *args), kwargs)


def _transform(transform: Any, /, *args: Any, **kwargs: Any) -> Any:
    """So that the call in `jax.grad(jnp.tanh)` is seen."""
    return transform(*(PROXIES.get(id(x), x) for x in args), **kwargs)


def shown(item: Any) -> Any:
    """torch's and JAX's arrays tell of that themselves."""
    if watchers and not watchers.is_compiling() and library_of(item) == "numpy":
        watchers.tracker.reach(SHOWN, item)
    return item


HELPERS = {f"__difffuzz_{each.__name__}__": each for each in (binary, augmented, callee, shown)}


@cache
def _function(library: str, name: str, spelling: str) -> HookedFunction | None:
    module = _MODULES[library]
    if not (watchers and (path := watchers.hook_list.paths.get(f"{module}.{name}"))):
        return None
    real = getattr(sys.modules.get(module), name, None)
    return HookedFunction(path, spelling, cache(partial(signature_of, real)))


def compiled(source: bytes, file: str) -> CodeType:
    """The code of a file, rewritten if that is safe. It needs HELPERS among its globals."""
    tree = ast.parse(source, file)
    if _NAMES_A_LIBRARY.search(source) and not _NAMES_A_BYTECODE_READER.search(source):
        tree = ast.fix_missing_locations(_Rewriter().visit(tree))
        REWRITTEN_FILES.add(file)
    return compile(tree, file, "exec", dont_inherit=True)


class _Rewriter(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        is_constant = all(
            isinstance(x, ast.Constant | ast.UnaryOp) for x in (node.left, node.right)
        )
        if type(node.op) not in _OPERATORS or (is_constant and not _has_names(node)):
            return node
        names = [ast.Constant(name) for name in _OPERATORS[type(node.op)]]
        return _helper("binary", node, *names, node.left, node.right)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if type(node.op) not in _OPERATORS or not isinstance(node.target, ast.Name):
            return node
        names = [ast.Constant(name) for name in _OPERATORS[type(node.op)]]
        value = _helper(
            "augmented", node.value, *names, ast.Name(node.target.id, ast.Load()), node.value
        )
        return ast.copy_location(ast.Assign([node.target], value), node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        if name in _SHOW:
            node.args = [
                x if isinstance(x, ast.Starred) else _helper("shown", x, x) for x in node.args
            ]
        elif name != "super":
            node.func = _helper("callee", node.func, node.func)
        return node

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        self.generic_visit(node)
        node.value = _helper("shown", node.value, node.value)
        return node


def _has_names(node: ast.expr) -> bool:
    return any(isinstance(each, ast.Name) for each in ast.walk(node))


def _helper(name: str, like: ast.expr, *arguments: ast.expr) -> ast.expr:
    function = ast.Name(f"__difffuzz_{name}__", ast.Load())
    return ast.copy_location(ast.Call(function, list(arguments), []), like)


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
