"""Several calls in a row, as data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import add, floordiv, mod, mul, sub, truediv
from typing import Literal, NamedTuple, Self

import numpy as np

from difffuzz.model.case import Case, Dense, Scalar
from difffuzz.model.options import Option

PROGRAM = "program"  # stands where a single call has its op's name
MAX_STEPS = 64
MAX_INPUTS = 128
MAX_CALLS = 4

StepForm = Literal[
    "call",
    "in-place",  # it overwrites its first argument
    "out",  # it overwrites the variable that is its `result`
    "foreach",  # as an optimiser calls it, on lists of arrays
    "foreach-in-place",
    "cond",  # if its `condition` is false, it gives its first argument
    "loop",  # a few times over, each on the last one's result
    "scan",  # once for each row of its second argument, with the first as the carry
]
WRITING_FORMS: tuple[StepForm, ...] = ("in-place", "out", "foreach-in-place")
CONTROL_FORMS: tuple[StepForm, ...] = ("cond", "loop", "scan")


Operator = Literal["+", "-", "*", "/", "//", "%"]
_OPERATORS = {"+": add, "-": sub, "*": mul, "/": truediv, "//": floordiv, "%": mod}


class Formula(NamedTuple):
    """Python's own arithmetic on a number among the inputs, as in `n // 2`."""

    number: str
    operator: Operator
    constant: int | float

    def of(self, value: Dense) -> Scalar:
        return Scalar(np.array(_OPERATORS[self.operator](value.values.item(), self.constant)))


@dataclass(frozen=True, eq=False)
class Input:
    """An array or a Python number that no step has made."""

    name: str
    values: tuple[Dense, ...]  # one for each call of the program
    is_constant: bool = False  # it is written in the function, and not passed to it
    size_of: tuple[str, int] | None = None  # it is read off this axis of this input
    needs_gradient: bool = False
    formula: Formula | None = None  # by which the function works it out
    is_updated: bool = False  # later calls pass the same array with new numbers, as with a weight

    @property
    def first(self) -> Dense:
        return self.values[0]

    @property
    def is_number(self) -> bool:
        return isinstance(self.first, Scalar)

    @property
    def is_passed(self) -> bool:
        return not (self.is_constant or self.source)

    @property
    def source(self) -> str | None:
        """The earlier input that it is read off or worked out from."""
        return self.size_of[0] if self.size_of else self.formula.number if self.formula else None

    def renamed(self, names: Mapping[str, str]) -> Self:
        return replace(
            self,
            name=names[self.name],
            size_of=self.size_of and (names[self.size_of[0]], self.size_of[1]),
            formula=self.formula and self.formula._replace(number=names[self.formula.number]),
        )


@dataclass(frozen=True)
class Step:
    """One line of a program: `result = api(*arguments, **options)`.

    Names are variables, as in Python. So a step that writes in place has its target as `result`.
    """

    result: str
    op: str
    api: str
    arguments: tuple[str, ...]
    options: Mapping[str, Option] = field(default_factory=dict)
    array_options: tuple[str, ...] = ()  # the names of its last arguments, as in a `Case`
    form: StepForm = "call"
    condition: str | None = None
    # By option, the Python number among the inputs that is passed in place of its value.
    passed_options: Mapping[str, str] = field(default_factory=dict)
    by_caller: bool = False  # it runs before the compiled function, whose inputs may then alias

    @property
    def writes(self) -> bool:
        return self.form in WRITING_FORMS

    @property
    def reads(self) -> list[str]:
        """Every variable that has to exist before it."""
        others = [self.condition, self.result if self.writes else None]
        return [*self.arguments, *self.passed_options.values(), *filter(None, others)]

    def renamed(self, names: Mapping[str, str]) -> Self:
        def new(name: str) -> str:
            return names.get(name, name)

        return replace(
            self,
            result=new(self.result),
            arguments=tuple(map(new, self.arguments)),
            condition=self.condition and new(self.condition),
            passed_options={option: new(x) for option, x in self.passed_options.items()},
        )


class Subject(NamedTuple):
    """An array that a call leaves behind: a result, an input, or the gradient by an input."""

    role: Literal["result", "input", "gradient"]
    name: str


@dataclass(frozen=True, eq=False)
class Program:
    """A function to compile, and the inputs of each call of it."""

    inputs: tuple[Input, ...] = ()
    steps: tuple[Step, ...] = ()
    outputs: tuple[str, ...] = ()
    is_dynamic: bool = False  # it is compiled for any sizes from the start

    @property
    def calls(self) -> int:
        return len(self.inputs[0].values) if self.inputs else 1

    @property
    def is_resized(self) -> bool:
        """Whether a compiler comes to have symbols for its sizes or its Python numbers."""
        seen = (
            {x.values.item() if each.is_number else x.shape for x in each.values}
            for each in self.inputs
        )
        return self.is_dynamic or any(len(each) > 1 for each in seen)

    @property
    def names(self) -> list[str]:
        """Of its variables, in the order in which they come to exist."""
        made = (step.result for step in self.steps)
        return list(dict.fromkeys([*(each.name for each in self.inputs), *made]))

    @property
    def compiled_steps(self) -> list[Step]:
        return [step for step in self.steps if not step.by_caller]

    @property
    def parameters(self) -> list[str]:
        """What the caller passes to the function."""
        used = {*self.outputs, *(name for step in self.compiled_steps for name in step.reads)}
        used |= {each.source for each in self.inputs if each.source}
        passed = [each.name for each in self.inputs if each.is_passed]
        return [x for x in passed + [x.result for x in self.steps if x.by_caller] if x in used]

    @property
    def differentiated(self) -> list[str]:
        return [each.name for each in self.inputs if each.needs_gradient]

    @property
    def subjects(self) -> list[Subject]:
        """All that is compared after a call."""
        arrays = [x.name for x in self.inputs if x.is_passed and not x.is_number]
        arrays += [step.result for step in self.steps if step.by_caller]
        return [
            *(Subject("result", name) for name in self.outputs),
            *(Subject("input", name) for name in arrays),
            *(Subject("gradient", name) for name in self.differentiated),
        ]

    @property
    def as_case(self) -> Case:
        """As a finding holds it. The operands are those of its first call."""
        return Case(PROGRAM, tuple(each.first for each in self.inputs), program=self)

    def input(self, name: str) -> Input | None:
        return next((each for each in self.inputs if each.name == name), None)

    def is_updated_for(self, call: int, given: Input) -> bool:
        """Whether the last call's array is to be used again, and can be."""
        if not (call and given.is_updated) or given.is_number:
            return False
        old, new = given.values[call - 1 : call + 1]
        is_alike = (old.shape, old.dtype) == (new.shape, new.dtype)
        is_written = any(step.result == given.name for step in self.steps)  # perhaps reshaped
        return is_alike and old.view == new.view == "contiguous" and not is_written

    def with_calls(self, calls: Sequence[int]) -> Self:
        """Only these of its calls, in this order."""
        inputs = (replace(x, values=tuple(x.values[i] for i in calls)) for x in self.inputs)
        return replace(self, inputs=tuple(inputs))

    def each_call(self) -> Iterator[Self]:
        return (self.with_calls([call]) for call in range(self.calls))

    def renamed(self, names: Mapping[str, str]) -> Self:
        return replace(
            self,
            inputs=tuple(each.renamed(names) for each in self.inputs),
            steps=tuple(step.renamed(names) for step in self.steps),
            outputs=tuple(names[name] for name in self.outputs),
        )
