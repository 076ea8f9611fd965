"""What an op is: its arguments, its exact definition, and its spelling in each library."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property
from math import isfinite, prod
from typing import Any

import numpy as np
from hypothesis import strategies as st

from difffuzz.generate.arguments import Arguments
from difffuzz.generate.elementwise import Elementwise
from difffuzz.generate.scope import Scope
from difffuzz.model.case import Case, Option
from difffuzz.model.derivative import MOST_ORDER
from difffuzz.model.dtypes import DTYPES, Array, Shape, is_inexact
from difffuzz.model.errors import InvalidCase
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import Gather, Gathered

# In a case's inputs, and in its result. It bounds the time and memory that an entry can cost.
MOST_ELEMENTS = 2**20

Formula = Callable[..., Any]


class Accuracy(Enum):
    """How much rounding may explain. judge/allowance.py has the bounds."""

    EXACT = auto()
    QUOTIENT = auto()
    PRODUCTS = auto()
    SUMMATION = auto()
    FUNCTION = auto()


class Yields(Enum):
    """The dtype of the result, given the operands' common dtype by the library's own rules."""

    COMMON = auto()
    COMMON_IF_INEXACT = auto()  # for integers each library has its own idea
    COMPONENT = auto()  # the real counterpart
    FIRST = auto()  # the first operand's
    BOOL = auto()
    UNRULED = auto()  # the libraries state no rule


@dataclass(frozen=True, eq=False)
class Op:
    """`gather` says which inputs each element of the result depends on; `formula`, how.

    Each gets the options that it has keywords for. The formula gets, for one element of the
    result, an exact number or an array of them from each of the gathered pieces.
    """

    name: str
    family: str
    arguments: Arguments
    gather: Gather
    formula: Formula
    accuracy: Accuracy | Callable[[Case], Accuracy]
    spellings: Sequence[Api | str]
    dtypes: tuple[str, ...] = DTYPES
    yields: Yields = Yields.COMMON
    requires: Callable[[Case], bool] = lambda case: not case.sparse_operands
    on_reals: bool = True  # false where it is about a dtype's bits, and so has no derivative

    @cached_property
    def apis(self) -> tuple[Api, ...]:
        return tuple(Api(api) if isinstance(api, str) else api for api in self.spellings)

    @property
    def names(self) -> list[str]:
        return [self.name, *(api.name for api in self.apis)]

    @cached_property
    def options(self) -> dict[str, inspect.Parameter]:
        return _keywords(self.gather) | _keywords(self.formula)

    @cached_property
    def defaults(self) -> dict[str, Option | None]:
        """The options that a case may leave out."""
        return {name: x.default for name, x in self.options.items() if x.default is not x.empty}

    @property
    def elementwise(self) -> Elementwise | None:
        """Its arguments, if each element of its result is a function of one from each operand."""
        return self.arguments if isinstance(self.arguments, Elementwise) else None

    @property
    def is_differentiable(self) -> bool:
        return (
            self.on_reals and self.yields is not Yields.BOOL and any(map(is_inexact, self.dtypes))
        )

    def accuracy_on(self, case: Case) -> Accuracy:
        if case.derivatives and self.elementwise:
            return Accuracy.FUNCTION  # no standard says how to round a derivative
        return self.accuracy if isinstance(self.accuracy, Accuracy) else self.accuracy(case)

    def api(self, name: str) -> Api:
        for api in self.apis:
            if api.name == name:
                return api
        raise InvalidCase(f"{self.name} has no API called {name[:80]!r}")

    def cases(self, scope: Scope) -> st.SearchStrategy[Case]:
        scope = Scope(tuple(name for name in scope.dtypes if name in self.dtypes), scope.layouts)

        @st.composite
        def case(draw: st.DrawFn) -> Case:
            operands, options = self.arguments(draw, scope)
            return Case(self.name, tuple(operands), options)

        return case().filter(self.requires)

    def gathered(self, case: Case) -> Gathered:
        """Gather the inputs' positions, which count on through the operands."""
        positions: list[Array] = []
        for operand in case.operands:
            start = sum(earlier.size for earlier in positions)
            positions.append(np.arange(start, start + operand.size).reshape(operand.shape))
        return self.gather(*positions, **options_for(self.gather, case.options))

    def plan(self, case: Case) -> Gathered:
        """As `gathered`, but raises InvalidCase unless the case is one of this op's."""
        self._check_options(case.options)
        if not case.arrays or any(array.dtype not in self.dtypes for array in case.arrays):
            raise InvalidCase(f"{self.name} is not defined for these dtypes")
        _check_size(case.elements)
        try:
            gathered = self.gathered(case)
            _signature(self.formula).bind(
                *gathered.pieces, **options_for(self.formula, case.options)
            )
            fits = self.requires(case) and (not self.elementwise or self.elementwise.admits(case))
        except (ValueError, TypeError, IndexError, OverflowError) as error:
            shapes = ", ".join(str(operand.shape) for operand in case.operands)
            raise InvalidCase(f"{self.name} does not take shapes {shapes}: {error}") from None
        if not fits:
            raise InvalidCase(f"{self.name} does not take operands or options of these kinds")
        _check_size(prod(gathered.shape))
        if case.derivatives:
            self._check_derivatives(case, gathered)
        return gathered

    def result_shape(self, case: Case) -> Shape | None:
        """None if the case is not one of this op's."""
        try:
            return self.plan(case).shape
        except InvalidCase:
            return None

    def _check_derivatives(self, case: Case, gathered: Gathered) -> None:
        variables = case.variables if self.is_differentiable else []
        if case.order > MOST_ORDER or any(each.wrt not in variables for each in case.derivatives):
            raise InvalidCase(f"{self.name} has no such derivative")
        _check_size(sum(piece.size for piece in gathered.pieces))  # reverse mode searches them

    def _check_options(self, options: Mapping[str, Option]) -> None:
        if unknown := options.keys() - self.options.keys():
            raise InvalidCase(f"{self.name} has no option {min(unknown)[:40]!r}")
        if missing := self.options.keys() - self.defaults.keys() - options.keys():
            raise InvalidCase(f"{self.name} needs the option {min(missing)}")
        for name, value in options.items():
            default = self.defaults.get(name)
            takes_floats = self.options[name].annotation in (float, float | None)
            is_sound = isinstance(value, bool) == isinstance(default, bool) and (
                not isinstance(value, float) or (takes_floats and isfinite(value))
            )
            if not is_sound or (isinstance(value, tuple) and self.elementwise):
                raise InvalidCase(f"the option {name} of {self.name} cannot be {value}")


def options_for(function: Callable[..., Any], options: Mapping[str, Option]) -> dict[str, Option]:
    return {name: value for name, value in options.items() if name in _keywords(function)}


_signature = cache(inspect.signature)


@cache
def _keywords(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    parameters = _signature(function).parameters.values()
    return {each.name: each for each in parameters if each.kind is each.KEYWORD_ONLY}


def _check_size(elements: int) -> None:
    if elements > MOST_ELEMENTS:
        raise InvalidCase(f"{elements:,} elements are more than the limit of {MOST_ELEMENTS:,}")
