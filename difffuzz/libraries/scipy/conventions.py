"""What SciPy does on purpose that differs from the exact result."""

from collections.abc import Iterator
from dataclasses import replace

from difffuzz.judge.inputs import Input
from difffuzz.model.dtypes import is_inexact
from difffuzz.oracles.referee.conventions import Stage, convention
from difffuzz.oracles.referee.expectation import Expectation, accumulator_for


@convention(
    "widened afterwards",
    "SciPy may upcast a result that was computed in the operands' common dtype.",
    "https://github.com/scipy/scipy/blob/main/scipy/sparse/_sputils.py",
    Stage.RESULT_DTYPE,
    libraries=("scipy",),
)
def _widened_afterwards(expectation: Expectation) -> Iterator[Expectation]:
    if (narrower := expectation.expected_dtype) != expectation.dtype:
        yield replace(expectation, dtype=narrower, accumulator=accumulator_for(narrower))
        if is_inexact(narrower):
            yield replace(expectation, accumulator=narrower)


@convention(
    "stored zero skipped",
    "SciPy's COO products skip a stored zero, and its DIA arrays drop one when converted.",
    "https://github.com/scipy/scipy/blob/main/scipy/sparse/sparsetools/coo.h",
    Stage.INPUTS,
    libraries=("scipy",),
)
def _stored_zero_skipped(expectation: Expectation) -> Iterator[Expectation]:
    def skipped(given: Input) -> Input:
        is_skipped = given.layout in ("coo", "dia") and given.value == 0
        return replace(given, parts=()) if is_skipped else given

    if expectation.case.sparse_operands:
        yield expectation.reread(skipped)


CONVENTIONS = [_widened_afterwards, _stored_zero_skipped]
