"""A step of a jaxpr, as the call of `jax.lax` that makes it."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from difffuzz.usercode.audit.record.capture import Call, signature_of
from difffuzz.usercode.audit.record.recorder import HookedFunction
from difffuzz.usercode.graphs.jax_graph import Equation

_FUNCTIONS = {
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor", "not")},
    **{name: f"linalg.{name}" for name in ("cholesky", "triangular_solve", "eigh", "lu", "qr")},
    "add_any": "add",
    "iota": "broadcasted_iota",
    **{f"scatter-{name}": f"scatter_{name}" for name in ("add", "sub", "mul", "min", "max")},
}
# The parameters that follow the arrays, by position. Any others go by keyword, if it has those.
_POSITIONAL = {
    "convert_element_type": "new_dtype",
    "bitcast_convert_type": "new_dtype",
    "iota": "dtype shape dimension",
    "pad": "padding_config",
    "transpose": "permutation",
    "reshape": "new_sizes",
}
_TAKE_A_LIST = ("concatenate", "stack")
_TAKE_LISTS = ("argmax", "argmin")  # of one axis
_OF_SPEED = ("precision", "out_sharding", "sharding", "accuracy")


def lax_call(equation: Equation, inputs: Sequence[Any]) -> Call:
    """Its callee is "" if `jax.lax` has no such function."""
    name, parameters = equation.name, dict(equation.source.params)
    path = f"jax.lax.{_FUNCTIONS.get(name, name)}"
    if not (function := _resolve(path)):
        return Call(path, "", inputs, {})
    args = [list(inputs)] if name in _TAKE_A_LIST else list(inputs)
    args += [parameters.pop(each) for each in _POSITIONAL.get(name, "").split()]
    if name in _TAKE_LISTS:
        parameters["axis"] = parameters["axes"][0]
    if name == "dynamic_slice":
        args[1:] = [np.array(args[1:])]
    if (fill := parameters.get("fill_value")) != fill:
        del parameters["fill_value"]  # NaN is the default
    if name == "cholesky":
        parameters["symmetrize_input"] = False
    return Call(path, path, args, _keywords(function, parameters))


def made(call: Call) -> Any:
    """The function may tidy up after its primitive, as `cholesky` does the upper triangle."""
    return _resolve(call.callee)(*call.args, **call.kwargs)  # type: ignore[misc]


@cache
def hooked(path: str, catalogued: str) -> HookedFunction:
    return HookedFunction(catalogued, path, cache(partial(signature_of, _resolve(path))))


def _resolve(path: str) -> Callable[..., Any] | None:
    *modules, name = path.split(".")
    return getattr(sys.modules[".".join(modules)], name, None)


def _keywords(function: Any, parameters: Mapping[str, Any]) -> dict[str, Any]:
    taken = _names_taken_by(function)
    return {name: _plain(x) for name, x in parameters.items() if name in taken}


@cache
def _names_taken_by(function: Any) -> set[str]:
    names = {x for each in signature_of(function) for x in (*each.positional, *each.defaults)}
    return names.difference(_OF_SPEED)


def _plain(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_plain, value))
    if type(value).__name__ == "GatherScatterMode":
        return value.name.lower().replace("fill_or_drop", "fill")
    return value.item() if isinstance(value, np.generic) else value
