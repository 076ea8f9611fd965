"""The op's documented definition, written plainly."""

from collections.abc import Callable
from typing import Any

from difffuzz.judge.oracle import Call
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array
from difffuzz.model.verdict import OracleKind
from difffuzz.ops.options import options_for
from difffuzz.oracles.estimate import Estimator


class Reference(Estimator):
    """`Reference(function)` holds every API to a function of NumPy arrays.

    It gets the operands, with floats as float64, and those options that it has keywords for. It is
    blind only to the last digits of float64. It may return None where the docs leave the
    result open.
    """

    kind: OracleKind = "reference"
    name = "its definition"

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def estimate(self, call: Call, case: Case) -> Array | None:
        operands, by_keyword = case.as_arguments([x.to_dense().copy() for x in case.operands])
        options = options_for(self._function, {**case.keywords, **by_keyword})
        result: Array | None = self._function(*operands, **options)
        return result
