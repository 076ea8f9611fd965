"""What one element of one API's result is held to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from difffuzz.judge.inputs import Input
from difffuzz.model.case import Case
from difffuzz.model.dtypes import float_format, is_inexact
from difffuzz.ops.api import Api
from difffuzz.ops.op import Accuracy, Formula
from difffuzz.oracles.referee.element import Element


@dataclass(frozen=True, eq=False)
class Expectation:
    """A convention changes the fields from `dtype` on, to say what else a library may compute."""

    case: Case
    api: Api
    common: str | None  # of an elementwise op: the operands' dtype, by the library's rules
    expected_dtype: str  # the dtype that those rules call for; the result's may be wider
    dtype: str  # that the result is rounded to
    element: Element
    accuracy: Accuracy
    accumulator: str  # the dtype of partial results
    flushes: bool = False  # partial results below the smallest normal number become zero
    in_sequence: bool = False  # the terms of every sum are added one by one

    def reread(self, change: Callable[[Input], Input]) -> Self:
        """The same, of changed inputs."""
        return replace(self, element=self.element.reread(change))

    def with_formula(self, formula: Formula) -> Self:
        return replace(self, element=replace(self.element, formula=formula))


# A value has one, and a derivative has one for each value that it is of.
Expectations = Sequence[Expectation]


def accumulator_for(dtype: str) -> str:
    return "float32" if is_inexact(dtype) and float_format(dtype).is_half else dtype
