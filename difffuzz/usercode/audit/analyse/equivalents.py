"""A recorded call in the forms that the catalogue may know it by."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from difffuzz.backends.packing import array_of, packed
from difffuzz.backends.worker import Bits
from difffuzz.model.dtypes import cast
from difffuzz.registry import REGISTRY
from difffuzz.usercode.audit.records import CapturedArray, DtypeName, RecordedCall, Results

_CONVERSIONS = ("torch.Tensor.to", "torch.Tensor.type", "torch.Tensor.type_as")
_AUTOCAST_DTYPES = ("float16", "bfloat16", "float32")


class Arguments(NamedTuple):
    path: str
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]


def equivalents(call: RecordedCall, results: Results) -> Iterator[Arguments]:
    """The likeliest first."""
    literal, library = call.literal, REGISTRY.libraries[call.path.partition(".")[0]]
    args = literal.args[::-1] if call.is_reflected else literal.args
    kwargs = {
        library.keyword_aliases.get(name, name): item
        for name, item in literal.kwargs.items()
        if name == "out" or name not in (*library.inert_parameters, "inplace", "_stacklevel")
        if not (name == "return_indices" and item is False)
    }
    if is_for_each(call):
        args = tuple(x[0] if isinstance(x, tuple) else x for x in args)
        if len(args) == 4:  # only `addcmul` and `addcdiv`, whose plain forms take it by keyword
            args, kwargs = args[:-1], {"value": args[-1]}
    if call.path in _CONVERSIONS:
        yield _conversion(args, kwargs)
        return
    result = results.get(None)
    if call.path.endswith(".arange") and 0 < len(args) < 3 and "step" not in kwargs:
        args = (args[0] if len(args) == 2 else 0, args[-1], 1)
    if (
        call.path == "torch.cat" and args and isinstance(args[0], tuple)
    ):  # it skips any of shape (0,)
        args = (tuple(x for x in args[0] if _shape_of(x) != (0,)) or args[0], *args[1:])
    if library.name == "jax" and _dtype_of(result) == "float32" and not any(map(_dtype_of, args)):
        args = tuple(map(_in_float32, args))
    if literal.autocast and (dtype := _dtype_of(result) if result else literal.autocast):
        converted = {name: _cast(item, dtype) for name, item in kwargs.items()}
        yield Arguments(call.path, _cast(args, dtype), converted)
    yield Arguments(call.path, args, kwargs)


def is_for_each(call: RecordedCall) -> bool:
    return "._foreach_" in call.literal.callee


def _conversion(args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Arguments:
    """It may name a device too, or a tensor to be like."""
    named = (x if isinstance(x, DtypeName) else _dtype_of(x) for x in (*args[1:], *kwargs.values()))
    return Arguments(_CONVERSIONS[0], (args[0], next(filter(None, named), _dtype_of(args[0]))), {})


def _shape_of(item: Any) -> tuple[int, ...] | None:
    return tuple(item.exported.shape) if _dtype_of(item) else None


def _dtype_of(item: Any) -> str | None:
    is_dense = isinstance(item, CapturedArray) and isinstance(item.exported, Bits)
    return item.exported.dtype if is_dense else None


def _cast(item: Any, dtype: str) -> Any:
    """As autocast does to the inputs of the functions on its lists."""
    if isinstance(item, tuple):
        return tuple(_cast(each, dtype) for each in item)
    if _dtype_of(item) in _AUTOCAST_DTYPES and dtype in _AUTOCAST_DTYPES:
        values = cast(array_of(item.exported), dtype)
        return replace(item, exported=packed(values))
    return item


def _in_float32(item: Any) -> Any:
    """As JAX takes a Python number while x64 is off. A worker has that on."""
    return CapturedArray(packed(cast(np.array(item), "float32"))) if type(item) is float else item
