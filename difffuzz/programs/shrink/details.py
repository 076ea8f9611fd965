"""Edits that make steps plainer, and inputs plainer and smaller."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from difffuzz.model.case import Dense, Index, Scalar
from difffuzz.model.dtypes import DTYPES, FLOATS, Array, cast, kind, repeated
from difffuzz.model.options import Option
from difffuzz.model.program import Program, Step, StepForm
from difffuzz.model.views import fits
from difffuzz.programs.editing import as_a_constant, with_each_value, with_input, with_step
from difffuzz.programs.failure import ProgramFailure
from difffuzz.programs.shrink.order import first_api, stand_ins
from difffuzz.programs.shrink.structure import Edit
from difffuzz.registry import REGISTRY

_PERIOD = 7  # of a long array's numbers, once they are plain
_MAX_LISTED = 12
_PLAINER_FORMS: dict[StepForm, StepForm] = {
    "foreach-in-place": "in-place",
    "foreach": "call",
    "cond": "call",
    "loop": "call",
}


def plainer_steps(failure: ProgramFailure) -> Iterator[Edit]:
    for step in failure.program.steps:
        for new in _plainer(step, failure.backend.dialect.name):
            yield partial(with_step, old=step, new=new)


def plainer_inputs(failure: ProgramFailure) -> Iterator[Edit]:
    program = failure.program
    for dtype in sorted({x.first.dtype for x in program.inputs if type(x.first) is Dense}):
        for plain in dict.fromkeys([DTYPES[0], "int64" if kind(dtype) != "float" else FLOATS[0]]):
            yield partial(_converted, old=dtype, new=plain)
    for given in program.inputs:
        edit = partial(with_input, name=given.name)
        yield partial(edit, change=partial(with_each_value, change=_contiguous))
        yield partial(edit, change=partial(replace, needs_gradient=False))
        yield partial(edit, change=partial(replace, is_updated=False))
        if given.is_number:
            yield partial(edit, change=as_a_constant)
            if given.formula:
                yield partial(edit, change=partial(replace, formula=None))
        else:
            yield partial(edit, change=partial(replace, is_constant=False))


def smaller_inputs(failure: ProgramFailure) -> Iterator[Edit]:
    """A side is cut wherever it is found, as the arrays of a program have to fit each other."""
    shapes = [value.shape for given in failure.program.inputs for value in given.values]
    for side in sorted({side for shape in shapes for side in shape}, reverse=True):
        for smaller in sorted({1, 2, 3, side // 2, side - 8, side - 1}):
            if 0 < smaller < side:
                yield partial(_cropped, side=side, smaller=smaller)
        if side > 2:
            yield partial(_cropped, side=side, smaller=side - 1, start=1)
    for given in failure.program.inputs:
        for axis, side in enumerate(given.first.shape):
            if side > 1:
                change = partial(with_each_value, change=partial(_first_along, axis=axis))
                yield partial(with_input, name=given.name, change=change)
    if rank := max(map(len, shapes), default=0):
        yield partial(_without_first_axis, rank=rank)


def rounder_numbers(failure: ProgramFailure) -> Iterator[Edit]:
    arrays = [
        x for x in failure.program.inputs if type(x.first) is Dense and x.first.dtype != "bool"
    ]
    for start, given in enumerate(arrays, 1):
        for change in (partial(_counting, start=start), _rounded):
            yield partial(
                with_input, name=given.name, change=partial(with_each_value, change=change)
            )


def _plainer(step: Step, library: str) -> Iterator[Step]:
    op = REGISTRY.ops[step.op]
    if step.form in _PLAINER_FORMS:
        yield replace(step, form=_PLAINER_FORMS[step.form], condition=None)
    yield replace(step, by_caller=False)
    yield replace(step, api=first_api(step))
    yield replace(step, passed_options={})
    for name in (x for x in step.options if x in op.defaults and x not in step.passed_options):
        yield replace(step, options={x: y for x, y in step.options.items() if x != name})
    if len(step.arguments) > 1 and not op.elementwise:
        yield replace(step, arguments=step.arguments[:-1], array_options=step.array_options[:-1])
    for stand_in in stand_ins():
        other = REGISTRY.ops[stand_in.op]
        api = next((x.name for x in other.apis if x.library == library), None)
        if api and len(step.arguments) >= stand_in.arguments:
            shared = {x: y for x, y in step.options.items() if x in other.options and x != "dtype"}
            arguments, options = step.arguments[: stand_in.arguments], stand_in.options | shared
            yield replace(
                step,
                op=other.name,
                api=api,
                arguments=arguments,
                options=options,
                array_options=(),
                passed_options={},
            )


def _contiguous(value: Dense) -> Dense:
    return replace(value, view="contiguous")


def _converted(program: Program, old: str, new: str) -> Program:
    def converted(value: Dense) -> Dense:
        is_meant = type(value) is Dense and value.dtype == old
        return value.with_values(cast(value.values, new)) if is_meant else value

    return _mapped(program, converted, lambda name, x: new if (name, x) == ("dtype", old) else x)


def _cropped(program: Program, side: int, smaller: int, start: int = 0) -> Program:
    def cropped(value: Dense) -> Dense:
        if isinstance(value, Scalar):
            return value
        kept = tuple(slice(start, start + smaller) if x == side else slice(x) for x in value.shape)
        values = np.asarray(value.values[kept])
        if isinstance(value, Index) and value.dtype != "bool" and values.max(initial=0) < side:
            values = np.asarray(np.clip(values, -smaller, smaller - 1))
        return _holding(value, values)

    def resized(name: str, option: Option) -> Option:
        if name == "shape" and isinstance(option, tuple):
            return tuple(smaller if x == side else x for x in option)
        return smaller if name == "stop" and option == side else option

    return _mapped(program, cropped, resized)


def _first_along(value: Dense, axis: int) -> Dense:
    return _holding(value, np.take(value.values, [0], axis)) if axis < len(value.shape) else value


def _without_first_axis(program: Program, rank: int) -> Program:
    def lower(value: Dense) -> Dense:
        return (
            _holding(value, value.values[0, ...])
            if len(value.shape) == rank and value.size
            else value
        )

    def shifted(name: str, option: Option) -> Option:
        if name.startswith("ax") and isinstance(option, tuple):
            return tuple(x - 1 if x > 0 else x for x in option if x not in (0, -rank))
        is_an_axis = name.startswith("axis")
        return option - 1 if is_an_axis and isinstance(option, int) and option > 0 else option

    return _mapped(program, lower, shifted)


def _mapped(
    program: Program, value: Callable[[Dense], Dense], option: Callable[[str, Option], Option]
) -> Program:
    """With every input changed, and every option to match."""
    steps = (
        replace(step, options={name: option(name, x) for name, x in step.options.items()})
        for step in program.steps
    )
    inputs = (with_each_value(each, value) for each in program.inputs)
    return replace(program, inputs=tuple(inputs), steps=tuple(steps))


def _holding(value: Dense, values: Array) -> Dense:
    view = value.view if fits(value.view, values.shape) else "contiguous"
    return replace(value, values=values.copy(), view=view)


def _counting(value: Dense, start: int) -> Dense:
    count = value.size if value.size <= _MAX_LISTED else _PERIOD
    return value.with_values(repeated(cast(np.arange(count) + start, value.dtype), value.shape))


def _rounded(value: Dense) -> Dense:
    first = value.values.ravel()[: value.size if value.size <= _MAX_LISTED else _PERIOD]
    return value.with_values(
        repeated(cast(np.round(cast(first, "float64")), value.dtype), value.shape)
    )
