"""The answers to a case, and its truth, in words."""

from functools import partial
from math import prod

import numpy as np

from difffuzz.backends.literals import nested_text, number_text
from difffuzz.execute.implementation import Implementation
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape, dtype_name, numpy_dtype
from difffuzz.model.finding import Answer
from difffuzz.model.outcome import Crashed, Outcome, RawSparse, Refused
from difffuzz.model.verdict import Mismatch, Verdict

MAX_SHOWN = 16  # elements of a result; of a larger one, only the wrong element is shown


def answer(
    implementation: Implementation,
    judge: CaseJudge,
    mismatch: Mismatch,
    outcome: Outcome,
    verdict: Verdict,
) -> Answer:
    given = partial(Answer, implementation.api.name, backend=implementation.backend.label)
    if isinstance(outcome, Refused):
        return given(outcome.message, "refuses")
    if isinstance(outcome, Crashed):
        return given(outcome.message, verdict.ruling)
    ruling = verdict.ruling
    dense = judge.dense(outcome.result)
    if dense is None:
        return given(verdict.all_mismatches[-1].got, ruling)
    text = array_text(dense, mismatch.at if dense.shape == judge.shape else None)
    if mismatch.key.check == "dtype":
        text = f"{text} as {dtype_name(dense.dtype)}"
    for each in verdict.mismatches:
        if each.key.check == "structure" and isinstance(outcome.result, RawSparse):
            text = f"{text} with {each.key.symptom}: {each.got}"
        elif each.key.check == "mutation":
            text = f"{text}, and in the input {each.want} became {each.got}"
    return given(text, ruling)


def truth(judge: CaseJudge, mismatch: Mismatch) -> str:
    """What the mismatch's own oracle expects. Of an estimate, only one element is kept."""
    if mismatch.oracle != "exact" and mismatch.at is not None:
        return f"{mismatch.want} at {list(mismatch.at)}" if mismatch.at else mismatch.want
    dtype = mismatch.result_dtype or (mismatch.want if mismatch.key.check == "dtype" else None)
    dtype = dtype or _wide_enough(judge.case)
    if prod(judge.shape) > MAX_SHOWN:
        return _element_text(judge.shape, mismatch.at, mismatch.want)
    values = [judge.truth(at, dtype) for at in np.ndindex(*judge.shape)]
    if None in values:
        return _element_text(judge.shape, mismatch.at, mismatch.want)
    return array_text(np.array(values, numpy_dtype(dtype)).reshape(judge.shape), None)


def _wide_enough(case: Case) -> str:
    """A dtype to show the truth in when the library gave no result to take one from."""
    is_complex = any(operand.dtype.startswith("complex") for operand in case.operands)
    return "complex128" if is_complex else "float64"


def array_text(array: Array, at: Shape | None) -> str:
    if 0 < array.size <= MAX_SHOWN:
        return nested_text(array)
    value = "" if at is None else number_text(array[at], dtype_name(array.dtype))
    return _element_text(array.shape, at, value)


def _element_text(shape: Shape, at: Shape | None, value: str) -> str:
    return f"an array of shape {shape}" + ("" if at is None else f" with {value} at {list(at)}")
