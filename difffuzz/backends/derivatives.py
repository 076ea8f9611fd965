"""The lines that differentiate a call. Every dialect gives the same derivative, as torch has it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from difffuzz.backends.dialect import Dialect, Write
from difffuzz.model.case import Case, Operand, operand_names
from difffuzz.model.derivative import Derivative
from difffuzz.model.dtypes import kind
from difffuzz.model.sparse import Sparse
from difffuzz.ops.directions import directions, evident_dtype
from difffuzz.registry import REGISTRY

DIRECTION_NAMES = "vwu"
_ORDER_NAMES = ("first", "second")


class Lines(NamedTuple):
    setup: list[str]
    call: list[str]


class _Level(NamedTuple):
    """One derivative, by the names that the script has for its parts."""

    derivative: Derivative
    operand: Operand
    name: str
    direction: Operand
    direction_name: str


def differentiated(
    dialect: Dialect, case: Case, call: Callable[[Sequence[str]], str], write: Write
) -> Lines:
    """`call` gives the op's own expression, of operands that are written in these ways."""
    op, names = REGISTRY.ops[case.op], operand_names(case)
    arrays = directions(op, case, op.gathered(case).shape)
    levels = [
        _Level(each, case.operands[each.wrt], names[each.wrt], array, name)
        for each, array, name in zip(case.derivatives, arrays, DIRECTION_NAMES, strict=False)
    ]

    def value(operands: Sequence[str]) -> str:
        return dialect.densified(call(operands)) if op.is_sparse else call(operands)

    setup = [f"{x.direction_name} = {_direction_text(dialect, x.direction, write)}" for x in levels]
    cotangents = [x.direction_name for x in levels if x.derivative.mode == "reverse"]
    if cotangents and not evident_dtype(op, case):
        setup.append(f"{cotangents[0]} = {dialect.converted(cotangents[0], value(names))}")
    rank = len(levels[0].direction.shape)
    if case.has_a_strided_cotangent and dialect.has_strides and rank:
        name, view = levels[0].direction_name, case.cotangent_view if rank > 1 else "sliced"
        setup.append(f"{name} = {dialect.restrided(name, view, rank)}  # {view}")
    if dialect.has_tape and len(cotangents) == len(levels):
        return Lines(setup, _on_tape(dialect, levels, value(names)))
    return Lines(setup, _by_transforms(dialect, levels, names, value))


def _direction_text(dialect: Dialect, direction: Operand, write: Write) -> str:
    if isinstance(direction, Sparse):
        return dialect.sparse_tangent(direction, write)
    return write(direction.values)


def _on_tape(dialect: Dialect, levels: Sequence[_Level], value: str) -> list[str]:
    """As `backward` goes about it. This takes every sparse layout, and works in old releases."""
    lines = [dialect.put_on_tape(name) for name in dict.fromkeys(x.name for x in levels)]
    is_sparse = any(isinstance(level.operand, Sparse) for level in levels)
    for level, target in zip(levels, [*_ORDER_NAMES[: len(levels) - 1], "result"], strict=True):
        is_last = level is levels[-1]
        text = dialect.gradient_on_tape(value, level.name, level.direction_name, is_last=is_last)
        lines.append(f"{target} = {dialect.to_dense(text) if is_sparse else text}")
        value = target
    return lines


def _by_transforms(
    dialect: Dialect,
    levels: Sequence[_Level],
    names: Sequence[str],
    value: Callable[[Sequence[str]], str],
) -> list[str]:
    lines: list[str] = []
    operands, variables = list(names), {level.name: level.name for level in levels}
    for level in levels:
        name, rebuilt = level.name, dialect.with_values(level.name, "data")
        if isinstance(level.operand, Sparse) and rebuilt and variables[name] == name:
            variables[name] = f"{name}_data"
            operands[level.derivative.wrt] = f"like_{name}({name}_data)"
            lines += [f"{name}_data, like_{name} = {name}.data, lambda data: {rebuilt}"]

    expression = value(operands)
    for order, level in enumerate(levels):
        variable = variables[level.name]
        function = f"lambda {variable}: {expression}"
        # On a line of its own, it would not see what a later level varies.
        if order and all(later.name == level.name for later in levels[order:]):
            lines.append(f"{_ORDER_NAMES[order - 1]} = {function}")
            function = _ORDER_NAMES[order - 1]
        expression = _transformed(dialect, level, function, variable)
    return [*lines, f"result = {expression}"]


def _transformed(dialect: Dialect, level: _Level, function: str, variable: str) -> str:
    if level.derivative.mode == "forward":
        return f"{dialect.transforms}.jvp({function}, ({variable},), ({level.direction_name},))[1]"

    def conjugated(text: str, like: Operand) -> str:
        is_needed = dialect.conjugates_gradients and kind(like.dtype) == "complex"
        return f"{text}.conj()" if is_needed else text

    cotangent = conjugated(level.direction_name, level.direction)
    gradient = f"{dialect.transforms}.vjp({function}, {variable})[1]({cotangent})[0]"
    gradient = conjugated(gradient, level.operand)
    if not isinstance(level.operand, Sparse):
        return gradient
    return dialect.to_dense(
        gradient if variable == level.name else f"like_{level.name}({gradient})"
    )
