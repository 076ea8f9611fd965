"""Choosing what a step takes: a live array, a new input, or a Python number."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from hypothesis import strategies as st

from difffuzz.backends.backend import Backend
from difffuzz.generate.drawing import Drawing
from difffuzz.generate.forms import draw_view
from difffuzz.generate.scope import Scope
from difffuzz.model.case import Dense, Scalar
from difffuzz.model.dtypes import Shape, kind, numpy_dtype
from difffuzz.model.program import Formula, Input, Operator
from difffuzz.programs import inputs
from difffuzz.programs.baseline import quickest_trace

MAX_CONSTANT_ELEMENTS = 64
_AGES = (0, 0, 0, 0, 0, 0, 1, 1, 2, 3, 5, 8)  # of the value that a step takes; 0 is the newest
_WHOLE_NUMBERS = (2, 1, 0, 3, -1, 2, -2, 5, -3)
_FRACTIONS = (0.5, 2.0, 1.0, 0.0, -1.0, 1.5, 0.25, -0.5, 3.0, 0.1, -2.0, -1.5)
_OPERATORS: Sequence[Operator] = ("+", "-", "*", "/")
_WHOLE_OPERATORS: Sequence[Operator] = ("+", "-", "*", "//", "%")


class Variables(Drawing):
    """Those of a program in the making. Its methods take and give their names."""

    def __init__(self, draw: st.DrawFn, scope: Scope, backend: Backend) -> None:
        super().__init__(draw, scope)
        self.trace, self.compiler = quickest_trace(backend)(backend), backend.compiler
        self.is_resized = False  # later calls will have other sizes and Python numbers
        self._waiting: dict[str, Input] = {}  # inputs that no step has taken yet
        self._numbers = count(1)

    def value(self, name: str) -> Dense:
        return self._waiting[name].first if name in self._waiting else self.trace.operands[name]

    def arrays(self, where: Callable[[Dense], bool] = lambda x: True) -> list[str]:
        """The live ones, from the most recently made or written."""
        program, operands = self.trace.program, self.trace.operands
        names = [step.result for step in reversed(program.steps)] + program.names
        return [
            x for x in dict.fromkeys(names) if type(operands[x]) is Dense and where(operands[x])
        ]

    def live(self, where: Callable[[Dense], bool] = lambda x: True, rank: int | None = None) -> str:
        """An array, and most likely a recent one. If none will do, a new input of this rank."""
        if names := self.arrays(where):
            return names[self.pick(*_AGES) % len(names)]
        shape, dtypes = inputs.draw_shape(self, rank), (self.dtype, *self.scope.dtypes)
        fitting = (x for x in dtypes if where(Dense(np.zeros(shape, numpy_dtype(x)))))
        return self.fresh(shape, next(fitting, self.dtype))

    def like(self, shape: Shape, dtype: str, other_than: str = "") -> str:
        """An array of this shape and dtype, live or new."""
        names = self.arrays(lambda x: (x.shape, x.dtype) == (shape, dtype))
        names = [x for x in names if x != other_than or self.sometimes()]
        return self.pick(*names) if names and self.integer(0, 2) else self.fresh(shape, dtype)

    def fresh(self, shape: Shape, dtype: str | None = None) -> str:
        return self.given(Dense(inputs.draw_values(self, shape, dtype or self.dtype)))

    def given(self, operand: Dense) -> str:
        """A new input with these numbers. It may be a constant, have gaps, or outlive a call."""
        is_constant = operand.size <= MAX_CONSTANT_ELEMENTS and self.integer(0, 7) == 7
        if is_constant or not self.compiler.keeps_memory:
            return self._input(operand, is_constant=is_constant)
        if self.integer(0, 2) == 2:
            return self._input(replace(operand, view=draw_view(self.draw, operand)))
        return self._input(operand, is_updated=self.flip())

    def number(self, value: float | None = None, *, beside: str = "") -> str:
        """A Python number, of the kind of any dtype that it is `beside`."""
        is_whole = kind(beside) != "float" if beside else self.flip()
        is_free = value is None
        if value is None:
            value = self.pick(*(_WHOLE_NUMBERS if is_whole else _FRACTIONS))
        if not self.varies():
            return self._input(Scalar(np.array(value)), is_constant=True)
        return self.varying(value) if is_free else self._input(Scalar(np.array(value)))

    def varies(self) -> bool:
        """Whether the next number is to be one that the compiler cannot know."""
        return self.flip() if self.is_resized else self.sometimes()

    def varying(self, like: float) -> str:
        """An argument, an input's size or a number that the program already has, or else what
        Python works out from one of those. It is whole if `like` is."""
        given, is_whole = self.trace.program.inputs, isinstance(like, int)
        unknown = (x for x in given if x.is_number and not (x.is_constant or x.formula))
        numbers = [x.name for x in unknown if type(x.first.values.item()) is type(like)]
        sized = [x for x in (*given, *self._waiting.values()) if x.is_passed and x.first.shape]
        if numbers and self.integer(0, 2):
            name = self.pick(*numbers)
        elif is_whole and sized and self.integer(0, 2):
            array = self.pick(*sized)
            axis = self.integer(0, len(array.first.shape) - 1)
            size = Scalar(np.array(array.first.shape[axis]))
            name = self._input(size, size_of=(array.name, axis))
        else:
            name = self._input(Scalar(np.array(like)))
        if not (self.is_resized and self.flip()):
            return name
        operator = self.pick(*(_WHOLE_OPERATORS if is_whole else _OPERATORS))
        formula = Formula(name, operator, self.pick(*((2, 1, 3) if is_whole else (0.25, 2, 1))))
        return self._input(formula.of(self.value(name)), formula=formula)

    def _waiting_for(self, names: Iterable[str]) -> list[Input]:
        """Those of these that no step has taken yet, each after any that it comes from."""
        found: dict[str, Input] = {}
        for given in (self._waiting[name] for name in names if name in self._waiting):
            sources = self._waiting_for([given.source] if given.source else [])
            found |= {each.name: each for each in (*sources, given)}
        return list(found.values())

    def _input(self, operand: Dense, **details: Any) -> str:
        name = f"x{next(self._numbers)}"
        self._waiting[name] = Input(name, (operand,), **details)
        return name
