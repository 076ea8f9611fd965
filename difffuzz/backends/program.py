"""A case as a few lines of Python. The worker runs this text, and snippets print it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from difffuzz.backends.derivatives import differentiated
from difffuzz.backends.dialects.base import Dialect, Write
from difffuzz.backends.literals import number_text
from difffuzz.model.case import Case, Operand, Scalar, operand_names
from difffuzz.model.dtypes import Array
from difffuzz.model.sparse import Sparse
from difffuzz.ops.api import LEADING, POSITIONAL, Api, Form

_INFIX = {"__add__": "+", "__sub__": "-", "__mul__": "*", "__truediv__": "/", "__matmul__": "@"}
_PREFIX = {"__neg__": "-{}", "__abs__": "abs({})"}


@dataclass(frozen=True)
class Program:
    operands: list[str]  # their names
    setup: list[str]  # lines that build the operands
    call: list[str]  # lines that set `result`
    arrays: list[Array]  # what `load(arrays[i])` in the text stands for


def render(dialect: Dialect, api: Api, case: Case, *, spelled_out: bool = False) -> Program:
    """With `spelled_out` the arrays are literals; without, they travel beside the text."""
    arrays: list[Array] = []

    def by_reference(array: Array) -> str:
        arrays.append(array)
        return f"load(arrays[{len(arrays) - 1}])"

    write = dialect.literal if spelled_out else by_reference
    names = operand_names(case)
    setup = [
        f"{name} = {operand_text(dialect, operand, write)}"
        for name, operand in zip(names, case.operands, strict=True)
    ]
    call = partial(_call_text, dialect, api, case)
    if case.derivatives:
        lines = differentiated(dialect, case, call, write)
        return Program(names, setup + lines.setup, lines.call, arrays)
    if api.form is Form.IN_PLACE:
        return Program(names, setup, [f"result = {names[0]}.copy()", call(["result"])], arrays)
    return Program(names, setup, [f"result = {call(names)}"], arrays)


def operand_text(dialect: Dialect, operand: Operand, write: Write) -> str:
    if isinstance(operand, Sparse):
        return dialect.sparse(operand, write)
    if isinstance(operand, Scalar):
        return number_text(operand.values, operand.dtype)
    return write(operand.values)


def _call_text(dialect: Dialect, api: Api, case: Case, operands: Sequence[str]) -> str:
    """The call, of operands that are written in these ways."""
    names, letters = list(operands), operand_names(case)
    options = {
        # An index is an array to every library; it is an option here because it sets the shape.
        name: dialect.literal(np.array(value, np.int64)) if name == "index" else repr(value)
        for name, value in case.options.items()
    }
    extras = [
        options[name] if keyword == POSITIONAL else f"{keyword}={options[name]}"
        for name, keyword in api.options.items()
        if name in options and keyword not in (None, LEADING)
    ]
    extras += [f"{keyword}={value!r}".replace("'", '"') for keyword, value in api.fixed.items()]
    leading = [options[name] for name, keyword in api.options.items() if keyword == LEADING]
    function, method = dialect.shorten(api.path), api.path.rpartition(".")[2]
    match api.form:
        case Form.FUNCTION if api.template:
            value = api.template.format(
                f=function, **dict(zip(letters, names, strict=True)), **options
            )
        case Form.FUNCTION:
            value = _call(function, leading + names + extras)
        case Form.REVERSED:
            value = _call(function, names[::-1] + extras)
        case Form.LIST:
            value = _call(function, [_listed(names), *extras])
        case Form.SPARSIFIED:
            value = _call(_sparsified(function, letters, letters, extras), names)
        case Form.SPARSIFIED_LIST:
            value = _call(_sparsified(function, letters, [_listed(letters)], extras), names)
        case Form.METHOD if method in _INFIX:
            value = f" {_INFIX[method]} ".join(names)
        case Form.METHOD if method in _PREFIX:
            value = _PREFIX[method].format(*names)
        case Form.METHOD if method == "__getitem__":
            axis = int(options["axis"]) % len(case.operands[0].shape)
            value = f"{names[0]}[{':, ' * axis}{options['index']}]"
        case Form.METHOD | Form.IN_PLACE:
            value = _call(f"{names[0]}.{method}", names[1:] + extras)
    return value if api.item is None else f"{value}[{api.item}]"


def _listed(names: list[str]) -> str:
    return f"[{', '.join(names)}]"


def _call(function: str, arguments: list[str]) -> str:
    return f"{function}({', '.join(arguments)})"


def _sparsified(function: str, names: list[str], arguments: list[str], extras: list[str]) -> str:
    # sparsify traces every argument, so options have to be closed over.
    if extras:
        function = f"lambda {', '.join(names)}: {_call(function, arguments + extras)}"
    return f"sparse.sparsify({function})"
