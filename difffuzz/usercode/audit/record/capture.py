"""Copying a call's arguments and results out of their library."""

import importlib
import inspect
import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

from difffuzz.usercode.audit.records import CapturedArray, Opaque, Signature

MAX_DEPTH = 4  # of nested lists


class Unrecordable(Exception):
    """The message says why."""


def library_of(item: Any) -> str | None:
    """The library of an array, dense or sparse. None for anything else."""
    kind: type = type(item)
    return _library_of_type(kind)


@cache
def _library_of_type(kind: type) -> str | None:
    if not hasattr(kind, "shape"):
        return None
    packages = (base.__module__.partition(".")[0].removesuffix("lib") for base in kind.__mro__)
    found = next((x for x in packages if x in ("torch", "jax", "numpy", "scipy")), None)
    return None if "DType" in kind.__name__ else found


def arrays_in(items: Any) -> Iterator[Any]:
    for item in items:
        if library_of(item):
            yield item
        elif type(item) in (list, tuple) and item and library_of(item[0]):
            yield from filter(library_of, item)


def capture(item: Any, depth: int = MAX_DEPTH) -> Any:
    """A copy that can be unpickled without its library. Raises Unrecordable."""
    if library := library_of(item):
        return _capture_array(item, library)
    if item is None or type(item) in (bool, int, float, complex, str):
        return item
    if isinstance(item, list | tuple | range) and depth:
        return tuple(capture(each, depth - 1) for each in item)
    name = getattr(item, "__name__", None) if isinstance(item, type) else str(item)
    is_dtype = isinstance(item, type) or "dtype" in type(item).__name__.lower()
    return str(name).removeprefix("torch.") if is_dtype else Opaque(type(item).__name__)


def signature_of(function: Any) -> list[Signature]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    positional = tuple(x.name for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD)
    defaults = {x.name: capture(x.default) for x in parameters if x.default is not x.empty}
    return [Signature(positional, defaults)]


def _capture_array(array: Any, library: str) -> CapturedArray:
    kind = type(array).__name__
    if library == "jax" and isinstance(
        getattr(array, "data", array), sys.modules["jax"].core.Tracer
    ):
        raise Unrecordable("it is traced by jit, grad or vmap")
    if library != "scipy" and kind not in ("Tensor", "Parameter", "ndarray", "ArrayImpl"):
        is_number = library == "numpy" and not isinstance(array, sys.modules["numpy"].ndarray)
        if not (is_number or kind in ("BCOO", "BCSR")):
            raise Unrecordable(f"it takes a {kind}")
    try:
        exported = _exporter(library).export(array)
    except Exception as error:
        raise Unrecordable("its arrays cannot be read") from error
    return CapturedArray(exported, _view_of(array), bool(getattr(array, "requires_grad", False)))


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
