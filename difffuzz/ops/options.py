"""An op's options: the keyword-only parameters of its gather and formula, and its choices."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from math import inf, isfinite
from typing import Any

from difffuzz.model.options import Option

Choices = Mapping[str, Sequence[Option]]  # the values that options can have, plainest first
# These keywords are no options. By the first, a gather asks to see the operands' numbers. By the
# second, a definition learns how many times the call is made.
SEES_VALUES = "values"
ITERATIONS = "iterations"

signature = cache(inspect.signature)


@cache
def keywords(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    parameters = signature(function).parameters.values()
    return {each.name: each for each in parameters if each.kind is each.KEYWORD_ONLY}


def options_for(function: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in keywords(function)}


def passive(name: str) -> inspect.Parameter:
    """An option that makes no difference in exact arithmetic, such as a choice of algorithm."""
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)


def can_be(value: Option, parameter: inspect.Parameter, choices: Sequence[Option] | None) -> bool:
    """Text has to be one of the choices, as it is written into scripts.

    Choices that are all floats only sample a range: the positive numbers, or else their own.
    """
    numbers = [each for each in choices or () if isinstance(each, float)]
    if isinstance(value, float) and choices and len(numbers) == len(choices):
        return 0 < value < inf if min(numbers) > 0 else min(numbers) <= value <= max(numbers)
    if choices is not None:
        return any(repr(value) == repr(choice) for choice in choices)
    if isinstance(value, float):
        return parameter.annotation in (float, float | None) and isfinite(value)
    return not isinstance(value, str) and isinstance(value, bool) == (
        isinstance(parameter.default, bool) or parameter.annotation is bool
    )
