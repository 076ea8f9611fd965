"""One element of one result, as the referee is asked about it."""

from dataclasses import dataclass

from difffuzz.judge.element import Element
from difffuzz.model.case import Case
from difffuzz.model.dtypes import float_format, is_inexact
from difffuzz.ops.api import Api
from difffuzz.ops.op import Accuracy


@dataclass(frozen=True, eq=False)
class Question:
    """Conventions amend the fields from `dtype` on, to say what else a library may be computing."""

    case: Case
    api: Api
    common: str | None  # of an elementwise op: the operands' dtype, by the library's rules
    due: str  # the dtype that those rules call for; the result's may be wider
    dtype: str  # that the result is rounded to
    element: Element
    accuracy: Accuracy
    accumulator: str  # the dtype of partial results
    flushes: bool = False  # partial results below the smallest normal number become zero
    in_sequence: bool = False  # the terms of every sum are added one by one


def accumulator_for(dtype: str) -> str:
    return "float32" if is_inexact(dtype) and float_format(dtype).is_half else dtype
