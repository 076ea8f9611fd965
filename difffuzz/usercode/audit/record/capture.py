"""Copying a call's arguments and results out of their library."""

import dataclasses
import importlib
import inspect
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import cache
from math import prod
from typing import Any

from difffuzz.usercode.audit.records import (
    CapturedArray,
    DtypeName,
    LiteralCall,
    NamedArgument,
    Opaque,
    Results,
    Signature,
)

MAX_DEPTH = 5  # of nested lists
MAX_ELEMENTS = 2**22  # of an array that is copied whole
MAX_RESULTS = 8


class Unrecordable(Exception):
    """The message says why."""


def library_of(item: Any) -> str | None:
    """The library of an array, dense or sparse. None for anything else."""
    kind: type = type(item)
    return _library_of_type(kind)


@cache
def _library_of_type(kind: type) -> str | None:
    if not hasattr(kind, "shape") or _is_a_dtype(kind):
        return None
    packages = (base.__module__.partition(".")[0].removesuffix("lib") for base in kind.__mro__)
    return next((x for x in packages if x in ("torch", "jax", "numpy", "scipy")), None)


def _is_a_dtype(kind: type) -> bool:
    return any(base.__name__ == "dtype" for base in kind.__mro__)


def arrays_in(items: Any) -> list[Any]:
    found = []
    for item in items:
        kind: type = type(item)
        if _library_of_type(kind):
            found.append(item)
        elif (kind is list or kind is tuple) and item and type(item[0]) not in (int, float):
            found += filter(library_of, item)
    return found


class Call:
    """A call that is being made, with the library's own arrays."""

    __slots__ = ("args", "arrays", "autocast", "callee", "kwargs", "path", "variables", "writes")

    def __init__(
        self, path: str, callee: str, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        self.path, self.callee, self.args, self.kwargs = path, callee, args, kwargs
        self.autocast, self.writes = "", False  # whether its result is its first argument
        self.variables: Sequence[int] = ()  # the arguments that a gradient is taken by, if untold
        self.arrays = arrays_in(args)
        if kwargs:
            self.arrays += arrays_in([x for name, x in kwargs.items() if name != "out"])

    def outputs(self, result: Any) -> Any:
        out = self.kwargs.get("out")
        return self.args[0] if self.writes else result if out is None else out

    def replaced(self, arrays: Mapping[int, Any]) -> "Call":
        """With other arrays in place of those that have these `id`s."""

        def replace(item: Any) -> Any:
            if type(item) in (list, tuple):
                return type(item)(arrays.get(id(x), x) for x in item)
            return arrays.get(id(item), item)

        kwargs = {name: replace(item) for name, item in self.kwargs.items()}
        call = Call(self.path, self.callee, [replace(x) for x in self.args], kwargs)
        call.autocast, call.writes, call.variables = self.autocast, self.writes, self.variables
        return call

    def frozen(self) -> "Call":
        """With copies of the arrays that the program could still write to."""
        copies = {id(x): x.detach().clone() for x in self.arrays if library_of(x) == "torch"}
        copies |= {id(x): x.copy() for x in self.arrays if library_of(x) == "numpy"}
        return self.replaced(copies)

    def literal(self, arrays: Mapping[int, Any] | None = None) -> LiteralCall:
        """Raises Unrecordable."""
        call = self.replaced(arrays) if arrays else self
        kwargs = {name: capture(item) for name, item in call.kwargs.items()}
        args = tuple(
            dataclasses.replace(x, modes=("reverse",)) if place in self.variables else x
            for place, x in enumerate(capture(call.args))
        )
        return LiteralCall(self.path, self.callee, args, kwargs, self.autocast)


def capture(item: Any, depth: int = MAX_DEPTH) -> Any:
    """A copy that can be unpickled without its library. Raises Unrecordable."""
    if library := library_of(item):
        return _capture_array(item, library)
    if item is None or item is ... or type(item) in (bool, int, float, complex, str):
        return item
    if type(item).__name__.endswith("DimensionNumbers"):
        named = NamedArgument(capture(tuple(item), depth))
        named.name = f"jax.lax.{type(item).__name__}"
        return named
    if isinstance(item, list | tuple | range) and depth:
        return tuple(capture(each, depth - 1) for each in item)
    if isinstance(item, slice):
        return slice(*capture((item.start, item.stop, item.step)))
    if isinstance(item, type) or _is_a_dtype(type(item)):
        name = item.__name__ if isinstance(item, type) else str(item)
        return DtypeName(name.removeprefix("torch."))
    return Opaque(type(item).__name__)


def capture_results(result: Any) -> Results:
    if isinstance(result, tuple | list):
        fields = getattr(result, "_fields", None) or getattr(result, "__match_args__", ())
        items: list[tuple[Any, Any]] = [*enumerate(result), *zip(fields, result, strict=False)]
    else:
        items = [(None, result)]
    try:
        return {
            key: capture(item)
            for key, item in items[:MAX_RESULTS]
            if library_of(item) and prod(item.shape) <= MAX_ELEMENTS
        }
    except (Unrecordable, RuntimeError):
        return {}


def signature_of(function: Any) -> list[Signature]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    positional = tuple(x.name for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD)
    defaults = {x.name: capture(x.default) for x in parameters if x.default is not x.empty}
    # Such as NumPy's `_NoValue`, which means that it is left out.
    return [Signature(positional, {x: y for x, y in defaults.items() if type(y) is not Opaque})]


def untraced(array: Any) -> tuple[Any, tuple[Any, ...]]:
    """The array within any transforms, or None if it has no numbers yet, and their derivatives."""
    modes: list[str] = []
    if library_of(array) == "torch":
        functorch = sys.modules["torch"]._C._functorch
        while functorch.is_gradtrackingtensor(array):
            transforms = {x.level(): x.key().name for x in functorch.get_interpreter_stack() or ()}
            is_forward = transforms.get(functorch.maybe_get_level(array)) == "Jvp"
            modes += ["forward"] if is_forward else ["reverse"] * array.requires_grad
            array = functorch.get_unwrapped(array)
        return array, (*modes, *["reverse"] * array.requires_grad)
    while (kind := type(array).__name__).endswith("Tracer"):
        if not hasattr(array, "primal"):
            return None, ()
        modes.append("forward" if kind == "JVPTracer" else "reverse")
        array = array.primal
    return array, tuple(modes)


def _capture_array(given: Any, library: str) -> CapturedArray:
    array, modes = untraced(given)
    is_a_number = library == "jax" and array is not given and type(array).__name__ != "ArrayImpl"
    if is_a_number or type(array).__name__ == "TypedNdArray":  # JAX's own constants
        array = sys.modules["numpy"].asarray(array, given.dtype)
        library = "numpy"
    kind = type(array).__name__
    if library != "scipy" and kind not in ("Tensor", "Parameter", "ndarray", "ArrayImpl"):
        is_number = library == "numpy" and not isinstance(array, sys.modules["numpy"].ndarray)
        if not (is_number or kind in ("BCOO", "BCSR")):
            raise Unrecordable(f"it takes a {kind}")
    try:
        with sys.modules["torch"]._C._DisableFuncTorch() if library == "torch" else nullcontext():
            exported = _exporter(library).export(array)
    except Exception as error:
        raise Unrecordable("its arrays cannot be read") from error
    return CapturedArray(exported, _view_of(array), modes)


@cache
def _exporter(library: str) -> Any:
    name = "numpy" if library == "scipy" else library
    return importlib.import_module(f"difffuzz.libraries.{name}.adapter").Adapter()


def _view_of(array: Any) -> str:
    """Of the memory layouts that a case can have, the one nearest to this array's."""
    if hasattr(array, "flags"):
        strides = [each // array.itemsize if array.itemsize else 0 for each in array.strides]
    elif str(getattr(array, "layout", "")) == "torch.strided":
        strides = list(array.stride())
    else:
        return "contiguous"
    axes = list(range(len(strides)))

    def is_packed(order: list[int]) -> bool:
        expected_stride = 1
        for axis in reversed(order):
            if array.shape[axis] > 1 and strides[axis] != expected_stride:
                return False
            expected_stride *= array.shape[axis]
        return True

    orders = {"contiguous": axes, "transposed": axes[:-2] + axes[-2:][::-1], "fortran": axes[::-1]}
    orders["channels-last"] = axes[:1] + axes[2:] + axes[1:2]
    if found := next((name for name, order in orders.items() if is_packed(order)), None):
        return found
    ends = {"expanded": 0, "expanded-last": -1}
    return next((x for x, i in ends.items() if not strides[i] and array.shape[i] > 1), "sliced")
