"""The answers to a case, and its truth, in words."""

from functools import partial
from math import prod

import numpy as np

from difffuzz.backends.literals import nested_text, number_text
from difffuzz.campaign.suspect import Suspect
from difffuzz.judge.trial import Trial
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape, dtype_name, numpy_dtype
from difffuzz.model.finding import Answer
from difffuzz.model.outcome import Crashed, Outcome, Refused, Stored
from difffuzz.model.verdict import Fault, Verdict

MOST_SHOWN = 16  # elements of a result; of a larger one, only the wrong element is shown


def answer(
    suspect: Suspect, trial: Trial, fault: Fault, outcome: Outcome, verdict: Verdict
) -> Answer:
    given = partial(Answer, suspect.api.name, backend=suspect.backend.label)
    if isinstance(outcome, Refused):
        return given(outcome.message, "refuses")
    if isinstance(outcome, Crashed):
        return given(outcome.message, "wrong")
    ruling = verdict.ruling
    dense = trial.dense(outcome.result)
    if dense is None:
        return given(verdict.faults[-1].got, ruling)
    text = _array_text(dense, fault.at if dense.shape == trial.shape else None)
    if fault.key.check == "dtype":
        text = f"{text} as {dtype_name(dense.dtype)}"
    for each in verdict.faults:
        if each.key.check == "structure" and isinstance(outcome.result, Stored):
            text = f"{text} with {each.key.symptom}: {each.got}"
        elif each.key.check == "mutation":
            text = f"{text}, and in the input {each.want} became {each.got}"
    return given(text, ruling)


def truth(trial: Trial, fault: Fault) -> str:
    dtype = fault.result_dtype or (fault.want if fault.key.check == "dtype" else None)
    dtype = dtype or _wide_enough(trial.case)
    if prod(trial.shape) > MOST_SHOWN:
        return _element_text(trial.shape, fault.at, fault.want)
    values = [trial.truth(at, dtype) for at in np.ndindex(*trial.shape)]
    if None in values:
        return _element_text(trial.shape, fault.at, fault.want)
    return _array_text(np.array(values, numpy_dtype(dtype)).reshape(trial.shape), None)


def _wide_enough(case: Case) -> str:
    """A dtype to show the truth in when the library gave no result to take one from."""
    is_complex = any(operand.dtype.startswith("complex") for operand in case.operands)
    return "complex128" if is_complex else "float64"


def _array_text(array: Array, at: Shape | None) -> str:
    if 0 < array.size <= MOST_SHOWN:
        return nested_text(array)
    value = "" if at is None else number_text(array[at], dtype_name(array.dtype))
    return _element_text(array.shape, at, value)


def _element_text(shape: Shape, at: Shape | None, value: str) -> str:
    return f"an array of shape {shape}" + ("" if at is None else f" with {value} at {list(at)}")
