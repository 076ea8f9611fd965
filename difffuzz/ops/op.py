"""What an op is: its arguments, its definition, and its spelling in each library."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

from difffuzz.exact.number import Ball
from difffuzz.generate import forms
from difffuzz.generate.arguments import Arguments
from difffuzz.generate.elementwise import Elementwise
from difffuzz.generate.scope import Scope
from difffuzz.model.case import Case, Index, Scalar, operand_names
from difffuzz.model.derivative import MAX_EXACT_ORDER, MAX_ORDER
from difffuzz.model.dtypes import DTYPES, Array, Shape, is_inexact
from difffuzz.model.errors import InvalidCase, TooLarge
from difffuzz.model.options import Option
from difffuzz.model.verdict import StandInName
from difffuzz.ops import options
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.call_forms import check_form
from difffuzz.ops.gathers import ArrayOption, Gather, Gathered, check_size, index_places
from difffuzz.ops.options import ITERATIONS, SEES_VALUES, Choices, keywords, options_for

if TYPE_CHECKING:
    from difffuzz.judge.oracle import Oracle

# In a case's inputs. It bounds the time and memory that an entry can cost.
MAX_ELEMENTS = 2**23
# A longer row of inputs is counted, where the op allows, and then cannot be differentiated by.
MAX_LISTED = 2**12

Formula = Callable[..., Any]
Spelling = Api | str | Sequence[Api]


def unchanged(x: Any) -> Any:
    return x


class Scale(NamedTuple):
    """What the errors of a result are measured against."""

    size: Ball  # a sound result is off by a few eps of this, conditioning included
    length: Ball  # how far the inputs can move before its derivative changes; 0 where it has none


class Accuracy(Enum):
    """How much rounding may explain. oracles/referee/tolerance.py has the bounds."""

    EXACT = auto()
    QUOTIENT = auto()
    PRODUCTS = auto()
    SUMMATION = auto()
    FUNCTION = auto()
    STEPS = auto()
    NORMWISE = auto()


class ResultDtype(Enum):
    """The dtype of the result, given the operands' common dtype by the library's own rules."""

    COMMON = auto()
    COMMON_IF_INEXACT = auto()  # for integers each library has its own idea
    COMPONENT = auto()  # the real counterpart
    COMPLEX = auto()  # the complex counterpart
    FIRST = auto()  # the first operand's
    BOOL = auto()
    WHOLE = auto()  # indices or counts, in a dtype of the library's choice
    UNRULED = auto()  # the libraries state no rule


@dataclass(frozen=True, eq=False)
class Op:
    """One mathematical operation, such as `cumsum`, whatever each library calls it.

        Op(
            "mean",
            "reduction",
            arguments=arrays(axis=perhaps_axes),  # how to draw operands and options
            gather=gathers.reduction,  # which inputs each element of the result reads
            formula=lambda numbers: total(numbers) / count(numbers),  # what it makes of them
            spellings=["torch.mean(a, dim=axis)", "xp.mean(a, axis=axis)"],
        )

    The gather only moves elements about, so it runs on arrays of positions. That gives the
    result's shape, says whether a case is valid, and tells the shrinker what it may cut away.

    The formula gets exact numbers: one, or an array of them, from each piece that was gathered.
    With it, the referee can judge any element. An op with no formula names `oracles` instead.

    The op's options are the keyword-only parameters of those two, and the keys of `choices`.
    """

    name: str
    family: str
    arguments: Arguments
    gather: Gather
    formula: Formula | None = None
    accuracy: Accuracy | Callable[[Case], Accuracy] = Accuracy.STEPS
    spellings: Sequence[Spelling] = ()
    dtypes: tuple[str, ...] = DTYPES
    result_dtype: ResultDtype = ResultDtype.COMMON
    requires: Callable[[Case], bool] = lambda case: True
    differentiable: bool = True  # false where it is about a dtype's bits, and so has no derivative
    choices: Choices = field(default_factory=dict)
    open_choices: tuple[str, ...] = ()  # the options that may be any other whole numbers too
    scale: Callable[..., Scale] | None = None  # for NORMWISE: of the same arguments as the formula
    finite_only: bool = False  # an element that reads an inf or NaN has no right value
    is_order_free: bool = False  # the formula minds only how often each row of inputs comes
    is_structured: bool = False  # other numbers in the same shapes would not make a useful case
    is_scalable: bool = False  # but the same ones, times a power of two, would
    # By operand, a template that gives it back its structure once a derivative has moved it.
    projections: Mapping[str, str] = field(default_factory=dict)
    oracles: Sequence["Oracle"] = ()  # its own, beside those that the registry offers every op
    scalars: tuple[str, ...] = ()  # the operands, by name, that may be Python numbers
    state: tuple[str, ...] = ()  # the operands, by name, that a call updates, as an optimiser does

    @cached_property
    def apis(self) -> tuple[Api, ...]:
        groups = (spelled(x) if isinstance(x, str) else x for x in self.spellings)
        return tuple(api for x in groups for api in ([x] if isinstance(x, Api) else x))

    @cached_property
    def names(self) -> list[str]:
        return [self.name, *(api.name for api in self.apis)]

    @cached_property
    def options(self) -> dict[str, inspect.Parameter]:
        found = {name: options.passive(name) for name in self.choices}
        found |= keywords(self.gather) | (keywords(self.formula) if self.formula else {})
        others = (SEES_VALUES, ITERATIONS, *self.array_options)
        return {name: x for name, x in found.items() if name not in others}

    @cached_property
    def array_options(self) -> list[str]:
        """The options that are operands. A case may leave out any of them."""
        return [name for name, x in keywords(self.gather).items() if x.annotation == ArrayOption]

    @cached_property
    def defaults(self) -> dict[str, Option | None]:
        """The options that a case may leave out."""
        return {name: x.default for name, x in self.options.items() if x.default is not x.empty}

    @property
    def elementwise(self) -> Elementwise | None:
        """Its arguments, if each element of its result is a function of one from each operand."""
        return self.arguments if isinstance(self.arguments, Elementwise) else None

    @property
    def is_sparse(self) -> bool:
        return self.family == "sparse"

    @property
    def has_data_dependent_shape(self) -> bool:
        """Whether the shape of its result depends on its numbers."""
        return SEES_VALUES in keywords(self.gather)

    @property
    def is_refillable(self) -> bool:
        """Whether any numbers will do in the arrays of one of its cases."""
        return not (self.is_structured or self.has_data_dependent_shape)

    @property
    def is_differentiable(self) -> bool:
        gives_numbers = self.result_dtype not in (ResultDtype.BOOL, ResultDtype.WHOLE)
        is_function = self.differentiable and not self.state
        return is_function and gives_numbers and any(map(is_inexact, self.dtypes))

    @property
    def keeps_dtype(self) -> bool:
        """Whether floats of one dtype give a result in that dtype."""
        rules = (ResultDtype.COMMON, ResultDtype.COMMON_IF_INEXACT, ResultDtype.FIRST)
        return self.result_dtype in rules

    def has_exact(self, order: int = 0) -> bool:
        """Whether the referee can work out its values, or its derivatives of this order."""
        return self.formula is not None and order <= MAX_EXACT_ORDER

    def accuracy_on(self, case: Case) -> Accuracy:
        if case.derivatives and self.elementwise:
            return Accuracy.FUNCTION  # no standard says how to round a derivative
        return self.accuracy if isinstance(self.accuracy, Accuracy) else self.accuracy(case)

    def api(self, name: str) -> Api:
        """One of its own, or a stand-in for one. That takes nothing but the name."""
        for api in self.apis:
            if api.name == name:
                return api
        if (of_user := StandInName.parse(name)) and self.api(of_user.api).can_be_replaced:
            stand_in = self.api(of_user.api).replaced(of_user.function, of_user.precision)
            return self._stand_ins.setdefault(name, stand_in)
        raise InvalidCase(f"{self.name} has no API called {name[:80]!r}")

    @cached_property
    def _stand_ins(self) -> dict[str, Api]:
        """Those that have been asked for, as APIs are told apart by identity."""
        return {}

    def cases(self, scope: Scope) -> st.SearchStrategy[Case]:
        scope = scope.within(self.dtypes)

        @st.composite
        def case(draw: st.DrawFn) -> Case | None:
            plain = self.draw_plain(draw, scope)
            if self.is_sparse:
                return plain if self.is_valid(plain) else None
            if not self.elementwise and (overlap := forms.draw_overlap(draw, plain, self.is_valid)):
                return overlap
            formed = forms.draw_form(draw, plain, may_alias=self.is_refillable)
            return next(filter(self.is_valid, dict.fromkeys([formed, plain])), None)

        return case().filter(bool)  # type: ignore[return-value]

    def draw_plain(self, draw: st.DrawFn, scope: Scope) -> Case:
        """Its operands and options, in no call form. It may not be valid."""
        operands, given = self.arguments(draw, scope)
        drawn = dict(given)
        for name, choices in self.choices.items():
            if name not in drawn and (name not in self.defaults or draw(st.booleans())):
                drawn[name] = draw(st.sampled_from(choices))
        return Case.of(self.name, operands, drawn)

    def gathered(self, case: Case) -> Gathered:
        """Gather the inputs' positions, which count on through the operands."""
        arrays: list[Array] = []
        start = 0
        for x in case.operands:
            positions = np.arange(start, start := start + x.size).reshape(x.shape)
            arrays.append(x.values if isinstance(x, Index) else positions)
        positional, by_keyword = case.as_arguments(arrays)
        given = {**case.options, **by_keyword, SEES_VALUES: [x.values for x in case.operands]}
        return self.gather(*positional, **options_for(self.gather, given))

    def plan(self, case: Case) -> Gathered:
        """As `gathered`, but raises InvalidCase unless the case is one of this op's."""
        self.check_options(case)
        self._check_extras(case)
        if case.dtype not in self.dtypes or any(x.dtype not in self.dtypes for x in case.arrays):
            raise InvalidCase(f"{self.name} is not defined for these dtypes")
        check_size(case.elements, MAX_ELEMENTS)
        try:
            gathered = self.gathered(case)
            if self.formula and not gathered.given:
                chosen = options_for(self.formula, case.keywords)
                options.signature(self.formula).bind(*gathered.pieces, **chosen)
            fits = self._takes_kinds_of(case) and self.requires(case)
        except TooLarge:
            raise
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            shapes = ", ".join(str(operand.shape) for operand in case.operands)
            raise InvalidCase(f"{self.name} does not take shapes {shapes}: {error}") from None
        if not fits:
            raise InvalidCase(f"{self.name} does not take operands or options of these kinds")
        check_size(prod(gathered.shape))
        check_form(self, case, gathered.shape)
        if case.derivatives:
            self._check_derivatives(case)
        return gathered

    def result_shape(self, case: Case) -> Shape | None:
        """None if the case is not one of this op's."""
        try:
            return self.plan(case).shape
        except InvalidCase:
            return None

    def is_valid(self, case: Case) -> bool:
        return self.result_shape(case) is not None

    def _takes_kinds_of(self, case: Case) -> bool:
        places = {place for place, x in enumerate(case.operands) if isinstance(x, Index)}
        if places != {place for place in self.index_places if place < case.positional}:
            return False
        if self.is_sparse or self.elementwise:
            is_admitted = not self.elementwise or self.elementwise.admits(case)
            return is_admitted and bool(case.arrays)
        named = zip(operand_names(case), case.operands, strict=True)
        scalars = {name for name, x in named if isinstance(x, Scalar)}
        return scalars.issubset(self.scalars) and not case.sparse_operands

    @cached_property
    def index_places(self) -> list[int]:
        return index_places(self.gather)

    def _check_extras(self, case: Case) -> None:
        if case.program:
            raise InvalidCase(f"{self.name} is one call, and has no steps")
        if case.iterations > 1 and not self.state:
            raise InvalidCase(f"{self.name} updates nothing, so it is called once")
        if self.state and case.target != "new":
            raise InvalidCase(f"{self.name} updates its operands, and takes no target")
        if not all(alias.fits(case.operands) for alias in case.aliases):
            raise InvalidCase("only dense arrays can share memory, and only matrices transposed")

    def _check_derivatives(self, case: Case) -> None:
        variables = case.variables if self.is_differentiable and not case.aliases else []
        if case.order > MAX_ORDER or any(each.wrt not in variables for each in case.derivatives):
            raise InvalidCase(f"{self.name} has no such derivative")

    def can_have(self, option: str, value: Option) -> bool:
        is_open = option in self.open_choices and type(value) is type(self.choices[option][0])
        return is_open or options.can_be(value, self.options[option], self.choices.get(option))

    def check_options(self, case: Case) -> None:
        """Raises InvalidCase. Those that pass are safe to write into a script."""
        given = case.options
        if unknown := set(case.array_options).difference(self.array_options):
            raise InvalidCase(f"{self.name} has no array option {min(unknown)[:40]!r}")
        if unknown := given.keys() - self.options.keys():
            raise InvalidCase(f"{self.name} has no option {min(unknown)[:40]!r}")
        if missing := self.options.keys() - self.defaults.keys() - given.keys():
            raise InvalidCase(f"{self.name} needs the option {min(missing)}")
        for name, value in given.items():
            if not self.can_have(name, value) or (isinstance(value, tuple) and self.elementwise):
                known = ", ".join(map(str, self.choices.get(name, ())))
                problem = f"the option {name} of {self.name} cannot be {str(value)[:40]}"
                raise InvalidCase(f"{problem}. It can be: {known}" if known else problem)


def family(name: str, **shared: Any) -> Callable[..., Op]:
    """A function that declares its ops from a name, a formula and spellings."""

    def declare(op: str, formula: Formula | None, *spellings: Spelling, **details: Any) -> Op:
        return Op(op, name, formula=formula, spellings=spellings, **{**shared, **details})

    return declare
