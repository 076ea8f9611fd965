"""A case as a few lines of Python. The worker runs this text, and snippets print it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from difffuzz.backends.contexts import PlainCall
from difffuzz.backends.derivatives import DIRECTION_NAMES, differentiated
from difffuzz.backends.dialect import POISONED, Dialect, Write
from difffuzz.backends.literals import number_text
from difffuzz.backends.templates import NONE_PASSED, Passed, fill, option_text
from difffuzz.model.case import Case, Dense, Operand, Scalar, operand_names
from difffuzz.model.dtypes import Array
from difffuzz.model.sparse import Sparse
from difffuzz.model.views import BUFFERED, EXPANDED_AXES, OVERWRITTEN
from difffuzz.ops.api import LEADING, POSITIONAL, Api, Form
from difffuzz.registry import REGISTRY

_INFIX = {"__add__": "+", "__sub__": "-", "__mul__": "*", "__truediv__": "/", "__matmul__": "@"}
_PREFIX = {"__neg__": "-{}", "__abs__": "abs({})"}
STAND_IN = "impl"  # what a script calls the user's function, whose own name might be an operand's


@dataclass(frozen=True)
class Script:
    operands: list[str]  # the names of those that the call must leave as they are
    setup: list[str]  # lines that build the operands
    call: list[str]  # lines that set `result`
    arrays: list[Array]  # what `load(arrays[i])` in the text stands for
    definition: Sequence[str] = ()  # of the function `compiled`, which the call uses

    @property
    def preparation(self) -> list[str]:
        return [*self.setup, *self.definition]


def render(dialect: Dialect, api: Api, case: Case, *, spelled_out: bool = False) -> Script:
    """With `spelled_out` the arrays are literals; without, they travel beside the text."""
    arrays: list[Array] = []

    def by_reference(array: Array) -> str:
        arrays.append(array)
        return dialect.loaded(len(arrays) - 1)

    write = dialect.literal if spelled_out else by_reference
    names = operand_names(case)
    shared = {alias.operand: alias for alias in case.aliases}
    setup = []
    for place, (name, operand) in enumerate(zip(names, case.operands, strict=True)):
        if alias := shared.get(place):
            setup.append(f"{name} = {names[alias.base]}{'.mT' * (alias.how == 'transposed')}")
            continue
        setup += operand_lines(dialect, name, operand, write)
        if api.original and dialect.poisoning and _can_be_moved(operand):
            setup.append(f"{name} = {POISONED}({name})")
    variables = [x for x, y in zip(names, case.operands, strict=True) if not isinstance(y, Scalar)]
    if case.derivatives:
        more, call = differentiated(dialect, case, partial(_expression, dialect, api, case), write)
        setup, variables = setup + more, [*variables, *DIRECTION_NAMES[: case.order]]
    elif case.context in dialect.contexts and not dialect.uncompiled:
        plain = partial(_call_lines, dialect, api, case)
        call = dialect.contexts[case.context](
            PlainCall(api, case, dialect.shorten(api.path), plain)
        )
    else:
        call = _call_lines(dialect, api, case, names)
    if dialect.uncompiled and case.target in BUFFERED:  # the caller makes the buffer
        making, writing, *picking = call
        setup, variables = [*setup, making], [*variables, making.partition(" = ")[0]]
        call = [writing, *(picking or ["result = result"])]
    definition, call = dialect.enclosed(call, variables)
    if case.iterations > 1:
        call = [f"for _ in range({case.iterations}):", *(f"    {line}" for line in call)]
    return Script(_unwritten(case), setup, call, arrays, definition)


def _can_be_moved(operand: Operand) -> bool:
    """To other memory, with the strides that it has."""
    is_array = isinstance(operand, Dense) and not isinstance(operand, Scalar)
    return is_array and operand.size > 0 and getattr(operand, "view", "") not in EXPANDED_AXES


def can_stand_in(dialect: Dialect, api: Api, case: Case) -> bool:
    """Some forms of a call name another function, for which no stand-in was given."""
    call = f"{dialect.shorten(api.path)}(a)"
    is_renamed = case.target == "in-place" and not dialect.in_place(call, "a").startswith(call[:-1])
    return not (is_renamed or case.context == "method")


def _with_any_stand_in(dialect: Dialect, api: Api, text: str) -> str:
    if not api.original:
        return text
    return re.sub(rf"(?<![\w.]){re.escape(dialect.shorten(api.path))}(?=\()", STAND_IN, text)


def _unwritten(case: Case) -> list[str]:
    """The operands that share no memory with what the call may write to."""
    names = operand_names(case)
    memory = dict(zip(names, names, strict=True))
    for alias in sorted(case.aliases, key=lambda each: each.operand):
        memory[names[alias.operand]] = memory[names[alias.base]]
    place = OVERWRITTEN.get(case.target)
    written = REGISTRY.ops[case.op].state if place is None else [names[place]]
    return [name for name in names if memory[name] not in map(memory.get, written)]


def _call_lines(dialect: Dialect, api: Api, case: Case, names: Sequence[str]) -> list[str]:
    return [_with_any_stand_in(dialect, api, x) for x in _to_target(dialect, api, case, names)]


def _to_target(dialect: Dialect, api: Api, case: Case, names: Sequence[str]) -> list[str]:
    if api.form is Form.IN_PLACE:
        return [f"result = {names[0]}.copy()", *statements(dialect, api, case, ["result"])]
    *before, value = statements(dialect, api, case, names)
    if case.target == "in-place":
        return [dialect.in_place(value, names[0]), f"result = {names[0]}"]
    if case.target in OVERWRITTEN:
        name = names[OVERWRITTEN[case.target]]
        return [f"{value[:-1]}, out={name})", f"result = {name}"]
    buffer = partial(dialect.buffer, strided=case.target == "strided-out")
    if case.target in BUFFERED and api.picks_a_result:
        call, _, item = value.rpartition("[")
        buffers = f"tuple({buffer('x')} for x in {call})"
        return [f"out = {buffers}", f"{call[:-1]}, out=out)", f"result = out[{item}"]
    if case.target in BUFFERED:
        return [f"result = {buffer(value)}", f"{value[:-1]}, out=result)"]
    return [*before, f"result = {value}"]


def operand_text(dialect: Dialect, operand: Operand, write: Write) -> str:
    if isinstance(operand, Sparse):
        return dialect.sparse(operand, write)
    if isinstance(operand, Scalar):
        return number_text(operand.values, operand.dtype)
    return write(operand.values)


def operand_lines(dialect: Dialect, name: str, operand: Operand, write: Write) -> list[str]:
    if isinstance(operand, Sparse) or operand.view == "contiguous" or not dialect.has_strides:
        return [f"{name} = {operand_text(dialect, operand, write)}"]
    if operand.view in EXPANDED_AXES:
        first = write(np.take(operand.values, [0], EXPANDED_AXES[operand.view]))
        return [f"{name} = {dialect.namespace}.broadcast_to({first}, {operand.shape})"]
    restrided = dialect.restrided(name, operand.view, len(operand.shape))
    return [f"{name} = {write(operand.values)}", f"{name} = {restrided}  # {operand.view}"]


def _expression(dialect: Dialect, api: Api, case: Case, operands: Sequence[str]) -> str:
    """The call as one expression, that can be differentiated."""
    projections = REGISTRY.ops[case.op].projections
    restored = [
        fill(projections[name], dialect, case, operands)[0] if name in projections else text
        for name, text in zip(operand_names(case), operands, strict=True)
    ]
    *unpacking, value = statements(dialect, api, case, restored)
    for statement in reversed(unpacking):
        results, _, call = statement.partition(" = ")
        value = f"(lambda {results}: {value})({'*' * (',' in results)}{call})"
    return _with_any_stand_in(dialect, api, value)


def statements(
    dialect: Dialect, api: Api, case: Case, operands: Sequence[str], passed: Passed = NONE_PASSED
) -> list[str]:
    """The call, of operands that are written in these ways. The last gives the result."""
    if api.template:
        return fill(api.template, dialect, case, operands, passed)
    return [_call_text(dialect, api, case, list(operands), passed)]


def _call_text(
    dialect: Dialect, api: Api, case: Case, names: list[str], passed: Passed = NONE_PASSED
) -> str:
    if api.transform:
        return _transformed(dialect, api, case, api.transform, names)
    positional, arrays = case.as_arguments(names)
    names = list(positional)
    options = arrays | {
        # An index is an array to every library; it is an option here because it sets the shape.
        name: dialect.literal(np.array(value, np.int64))
        if name == "index"
        else passed.get(name, option_text(dialect, name, value))
        for name, value in case.options.items()
    }
    extras = [
        options[name] if keyword == POSITIONAL else f"{keyword}={options[name]}"
        for name, keyword in api.options.items()
        if name in options and keyword not in (None, LEADING)
    ]
    extras += [f"{name}={option_text(dialect, name, x)}" for name, x in api.fixed.items()]
    leading = [options[name] for name, keyword in api.options.items() if keyword == LEADING]
    function, method = dialect.shorten(api.path), api.path.rpartition(".")[2]
    match api.form:
        case Form.FUNCTION:
            value = _call(function, leading + names + extras)
        case Form.REVERSED:
            value = _call(function, names[::-1] + extras)
        case Form.LIST:
            value = _call(function, [_listed(names), *extras])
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


def _transformed(dialect: Dialect, api: Api, case: Case, transform: str, names: list[str]) -> str:
    letters, function = operand_names(case), dialect.shorten(api.path)
    inner = _call_text(dialect, replace(api, transform=None), case, letters)
    if inner != _call(function, letters):  # a transform traces every argument, options too
        function = f"lambda {', '.join(letters)}: {inner}"
    return _call(f"{dialect.shorten(transform)}({function})", names)
