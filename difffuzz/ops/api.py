"""How a library spells an op. A spelling is data; backends/ turns it into text."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

from difffuzz.model.case import Case, operand_names
from difffuzz.model.options import Option
from difffuzz.model.verdict import USER, StandInName
from difffuzz.model.views import BUFFERED
from difffuzz.registry import REGISTRY

# In `Api.options`, in place of a keyword: the option comes after the operands, or before them.
POSITIONAL = ""
LEADING = "^"
ALL_OPERANDS = "arrays"  # in a template


class Form(Enum):
    FUNCTION = auto()  # f(a, b)
    REVERSED = auto()  # f(b, a)
    LIST = auto()  # f([a, b])
    METHOD = auto()  # a.f(b), or an operator where f is the name of one
    IN_PLACE = auto()  # a.f(), on a copy, which is the result


@dataclass(frozen=True, eq=False)
class Api:
    """One library function that computes an op, and how to call it.

    Most are written as text, which `spelled` reads: a path such as "torch.cumsum", or a call such
    as "xp.var(a, axis=axis, ddof=ddof)", where `xp` stands for both `jax.numpy` and `numpy`.
    """

    path: str
    form: Form = Form.FUNCTION
    # The keyword for each option that it has, or None where its name implies the option.
    # It sits out the cases that have any other.
    options: Mapping[str, str | None] = field(default_factory=dict)
    # Where its docs give it the op's meaning. What it merely refuses needs no mention here.
    takes: Callable[[Case], bool] = lambda case: True
    # The inputs to one element for which its docs promise a result, if fewer than the op's.
    domain: Callable[..., bool] | None = None
    fixed: Mapping[str, Option] = field(default_factory=dict)  # keywords that it always gets
    item: int | None = None  # which of its results is the op's
    template: str | None = None  # the call written out, as backends/templates.py describes
    transform: str | None = None  # a function that wraps it first, as `sparsify(f)(a, b)` does
    promotes: bool = True  # false where operands of different dtypes have no defined result
    is_secondary: bool = False  # its name alone means another op, as `clip` is not `maximum`
    coalesces: bool = False  # its result must have sorted, distinct entries
    # Where its op holds several functions, such as a distribution's methods: those that it is for.
    functions: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()  # modules that its first call imports, so slowly as to seem to hang
    # Of a stand-in: the API in whose place it is, the user's name for it, and any stated precision.
    original: "Api | None" = None
    function: str = ""
    precision: str = ""

    @property
    def name(self) -> str:
        if self.original:
            return str(StandInName(self.function, self.path, self.precision))
        return f"{self.transform}({self.path})" if self.transform else self.path

    @property
    def library(self) -> str:
        """Whose arrays and rules it goes by."""
        return self.path.partition(".")[0]

    @property
    def owner(self) -> str:
        """Who is to blame for its faults."""
        return USER if self.original else self.library

    @property
    def can_be_replaced(self) -> bool:
        """Whether its call names it, so that another function can be named instead."""
        if self.template:
            return self.path in _called_paths(self.template)
        return not (self.transform or self.form is Form.IN_PLACE)

    def replaced(self, function: str, precision: str) -> "Api":
        """A function of the user's, that is called as this one is."""
        form = Form.FUNCTION if self.form is Form.METHOD else self.form
        return replace(self, form=form, original=self, function=function, precision=precision)

    @cached_property
    def paths(self) -> set[str]:
        """Of every function of the library that it calls."""
        return {self.path, *_called_paths(self.template or "")}

    @cached_property
    def passed(self) -> list[str]:
        """The operands and options that a template gives the function itself, in that order."""
        return re.findall(r"\b\w+\b(?!=)", ast.unparse(self._own_call))

    @cached_property
    def converted(self) -> set[str]:
        """Of those, the ones that it does arithmetic on: the function gets other numbers."""
        sums = (x for x in ast.walk(self._own_call) if isinstance(x, ast.BinOp))
        return {x.id for each in sums for x in ast.walk(each) if isinstance(x, ast.Name)}

    @property
    def _own_call(self) -> ast.AST:
        """A method is called on an object, and what that was made from counts too."""
        whole = ast.parse(self.template or "")
        calls = (x for x in ast.walk(whole) if isinstance(x, ast.Call))
        return next((x for x in calls if ast.unparse(x.func) == self.path), whole)

    @cached_property
    def is_bare_call(self) -> bool:
        """Whether its result is the op's as it stands, so that it can be given a target."""
        if self.template is None:
            is_function = self.form in (Form.FUNCTION, Form.LIST) and not self.transform
            return is_function and self.item is None
        match ast.parse(self.template).body:
            case [ast.Expr(ast.Call(function))]:
                return ast.unparse(function) == self.path
        return False

    @cached_property
    def picks_a_result(self) -> bool:
        """Whether it is a bare call but for taking one of several results, as in `f(a)[1]`."""
        if self.template is None:
            return self.item is not None and replace(self, item=None).is_bare_call
        match ast.parse(self.template).body:
            case [ast.Expr(ast.Subscript(ast.Call(function), ast.Constant(int())))]:
                return ast.unparse(function) == self.path
        return False

    def has(self, option: str) -> bool:
        return option in self._names

    def spells(self, case: Case) -> bool:
        has_buffers = self.picks_a_result and case.target in BUFFERED
        if case.target != "new" and not (self.is_bare_call or has_buffers):
            return False
        last = operand_names(case)[: case.positional][-1:]  # an optional operand comes last
        has_operands = not (self.template and last) or self._names & {ALL_OPERANDS, *last}
        has_options = self._names.issuperset([*case.options, *case.array_options])
        return bool(has_operands) and has_options and self.takes(case)

    @cached_property
    def _names(self) -> set[str]:
        """Of the options that it has, and the operands that its template mentions."""
        nodes = ast.walk(ast.parse(self.template or ""))
        return {*self.options, *(node.id for node in nodes if isinstance(node, ast.Name))}


def spelled(text: str, *, implies: str = "", **details: Any) -> list[Api]:
    """The APIs of a path or a template. `implies` names options that `takes` sees to."""
    for shorthand, modules in _shorthands().items():
        if shorthand in text and (pattern := re.compile(rf"(?<![\w.]){shorthand}\.")).search(text):
            texts = (pattern.sub(f"{module}.", text) for module in modules)
            return [api for x in texts for api in spelled(x, implies=implies, **details)]
    template = text if "(" in text else None
    details = {"path": next(iter(_called_paths(text)), text), "template": template, **details}
    return [Api(options=dict.fromkeys(implies.split()), **details)]


def _shorthands() -> dict[str, list[str]]:
    """One that several libraries share stands for the same call in each."""
    modules = defaultdict(list)
    for library in REGISTRY.libraries.values():
        for shorthand, module in library.shorthands.items():
            modules[shorthand].append(module)
    return modules


def _called_paths(text: str) -> list[str]:
    paths = re.findall(r"(?<![\w.])\w+(?:\.\w+)+(?=\()", text)
    return [path for path in paths if path.partition(".")[0] in REGISTRY.libraries]


def when(**wanted: Any) -> Callable[[Case], bool]:
    """For `takes`: each of these options has this value, or is not given."""
    return lambda case: all(case.options.get(name, x) == x for name, x in wanted.items())


def of_ranks(*ranks: int) -> Callable[[Case], bool]:
    """For `takes`: the operands have these ranks."""
    return lambda case: tuple(len(x.shape) for x in case.operands) == ranks
