"""Ops that one plain function declares: their options, valid cases, shapes and right values."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, get_args

import numpy as np

from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_PRECISION, WIDEST, Array, Shape, cast, dtype_name
from difffuzz.ops.api import Api, spelled, when
from difffuzz.ops.gathers import check_size, need, reading_everything
from difffuzz.ops.op import Op, ResultDtype
from difffuzz.ops.options import SEES_VALUES, Choices, keywords, options_for, passive, signature
from difffuzz.oracles.reference import Reference

Definition = Callable[..., Any]
F = TypeVar("F", bound=Definition)

# A definition runs on any case that is loaded, so these bound what one can cost.
MAX_OPERAND = 2**12
MAX_OPTION = 400


def _signed(function: F, like: Definition, more: Sequence[inspect.Parameter] = ()) -> F:
    own = inspect.signature(like).parameters
    kept = {name: x for name, x in own.items() if x.kind is not x.VAR_KEYWORD}
    added = {x.name: x for x in more if x.name not in kept}
    vars(function)["__signature__"] = inspect.Signature([*kept.values(), *added.values()])
    return function


def _is_as_annotated(value: Any, annotation: Any) -> bool:
    """Shrinking tries a number for a tuple, which a template could not loop over."""
    kinds = (annotation, *(() if annotation == Shape else get_args(annotation)))
    return Shape in kinds if isinstance(value, tuple) else Shape not in kinds or int in kinds


def with_options_of(*others: Definition) -> Callable[[F], F]:
    """For a definition that hands its `**options` on to these."""
    return lambda function: _signed(
        function, function, [x for other in others for x in keywords(other).values()]
    )


def given(option: str, value: str = "") -> str:
    """In a template, a keyword's value that is left out where the case lacks the option."""
    return f"omitted if {option} is None else {value or option}"


def defined(
    name: str,
    family: str,
    definition: Definition,
    draw: Callable[[Drawing], Drawn],
    apis: Sequence[Api],
    *,
    shape: Callable[..., Shape] | None = None,
    flags: Sequence[str] = (),
    **details: Any,
) -> Op:
    """The definition is a reference that raises ValueError where the docs give no one result.

    Such a case is not valid. `flags` are options that only change how the call is written. The
    result's shape is found by running the definition, unless `shape` gives it from the operands'
    shapes, as an op needs if it is to be compiled or differentiated.
    """

    @np.errstate(all="ignore")
    def reference(*operands: Array, **options: Any) -> Array:
        arrays = [*operands, *(x for x in options.values() if isinstance(x, np.ndarray))]
        check_size(max((x.size for x in arrays), default=0), MAX_OPERAND)
        need(all(x.size for x in arrays), "an operand is empty")
        whole = (x for x in options.values() if isinstance(x, int | tuple))
        need(all(np.all(np.abs(x) <= MAX_OPTION) for x in whole), "an option is too large")
        options, parameters = options_for(definition, options), keywords(definition)
        is_typed = (_is_as_annotated(x, parameters[name].annotation) for name, x in options.items())
        need(all(is_typed), "an option is of another type")
        return np.asarray(definition(*operands, **options))

    def shape_of(*positions: Array, values: Sequence[Array] = (), **options: Any) -> Shape:
        if shape:
            return shape(*positions)
        wide = (cast(x, WIDEST.get(dtype_name(x.dtype), dtype_name(x.dtype))) for x in values)
        operands = [next(wide) for _ in positions]
        options |= {name: next(wide) for name, x in options.items() if isinstance(x, np.ndarray)}
        return reference(*operands, **options).shape

    def is_defined(case: Case) -> bool:
        operands, arrays = case.as_arguments([x.values for x in case.in_dtypes(WIDEST).operands])
        return reference(*operands, **case.options, **arrays) is not None

    extras = [passive(x).replace(default=False) for x in flags]
    if shape:
        details["requires"] = is_defined
    else:
        extras.append(passive(SEES_VALUES))
    vars(reference)["__signature__"] = signature(definition)
    usual: dict[str, Any] = {"dtypes": FULL_PRECISION, "result_dtype": ResultDtype.UNRULED}
    return Op(
        name,
        family,
        arguments=drawing(draw),
        gather=reading_everything(_signed(shape_of, definition, extras)),
        spellings=apis,
        oracles=[Reference(reference)],
        differentiable=bool(shape),
        is_structured=True,
        **usual | details,
    )


def several(
    module: str,
    family: str,
    name: str,
    definition: Definition,
    draw: Callable[[Drawing, str], Drawn],
    templates: Mapping[str, str],
    choices: Choices | None = None,
    *,
    implies: str = "",
    **details: Any,
) -> Op:
    """An op for related functions, of which the option `function` names one.

    A key of `templates` lists functions that are called alike, with FUNCTION for the path.
    `implies` names the options that the definition holds to one value where a template lacks them.
    """
    texts = {x: text for names, text in templates.items() for x in names.split()}

    def draw_one(d: Drawing) -> Drawn:
        function = d.pick(*d.scope.among(texts))
        operands, options = draw(d, function)
        return operands, {"function": function, **options}

    apis = [
        api
        for function, text in texts.items()
        for api in spelled(
            text.replace("FUNCTION", f"{module}.{function}"),
            path=f"{module}.{function}",
            implies=f"function {implies}",
            takes=when(function=function),
            functions=(function,),
        )
    ]
    choices = {"function": tuple(texts), **(choices or {})}
    return defined(name, family, definition, draw_one, apis, choices=choices, **details)
