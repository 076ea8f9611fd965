"""A fault in words."""

from collections.abc import Sequence
from functools import partial
from math import prod

import numpy as np

from difffuzz.backends.literals import nested_text, number_text
from difffuzz.campaign.suspect import Suspect
from difffuzz.judge import traits
from difffuzz.judge.trial import Trial
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape, dtype_name, numpy_dtype
from difffuzz.model.finding import Answer
from difffuzz.model.outcome import Crashed, Outcome, Refused, Stored
from difffuzz.model.verdict import GARBAGE, ONLY_ON, Fault, Verdict

MOST_SHOWN = 16  # elements of a result; of a larger one, only the wrong element is shown
_VARIANTS = {
    "cuda": "it runs on CUDA",
    "compile": "it is compiled",
    "jit": "it is jitted",
    "scalar": "it runs in the scalar kernels",
}


def summary(fault: Fault, case: Case, needs: Sequence[str]) -> str:
    key, got = fault.key, GARBAGE if fault.key.is_garbage else fault.got
    match key.check, key.symptom:
        case "value", _:
            what = f"gives {got} where {fault.want} is right"
        case "gradient", _:
            what = f"is {got} where {fault.want} is right"
        case "shape" | "dtype", _:
            what = f"returns {key.check} {fault.got} instead of {fault.want}"
        case "structure", symptom:
            what = f"returns a malformed {fault.result_layout} array ({symptom})"
        case "mutation", _:
            what = "changes its input"
        case _, "died":
            what = f"kills the process ({fault.got})"
        case _, "hang":
            what = "hangs"
        case _, "compiler error":
            what = "makes the compiler fail"
        case _:
            what = "fails an internal assertion"
    subject = f"{key.api}'s {derivative_name(case)}" if case.derivatives else key.api
    subject += f", in {case.mode} mode," if case.derivatives else ""
    return f"{subject} {what}" + (f" when {listing(needs, 'and')}" if needs else "")


def derivative_name(case: Case) -> str:
    name = "gradient" if case.order == 1 else "second derivative"
    by = listing(list(dict.fromkeys(case.wrt)), "and")
    return name if len(case.operands) == 1 else f"{name} by {by}"


def listing(items: Sequence[str], conjunction: str) -> str:
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if items[1:] else items[0]


def conditions(fault: Fault, case: Case) -> list[str]:
    """What the traits that shrinking could not remove say, layouts aside."""
    largest = max((operand.size for operand in case.operands), default=0)
    phrases = {
        **{ONLY_ON + variant: phrase for variant, phrase in _VARIANTS.items()},
        **traits.OF_STRUCTURE,
        **traits.OF_VALUES,
        "zero": traits.OF_VALUES["zero"] + (" (a stored one)" if case.sparse_operands else ""),
        "long": f"an operand has as many as {largest} elements",
        **{name: f"a dtype is {name}" for name in traits.KINDS},
        "strided": f"an operand is {listing(case.views or ['strided'], 'and')}",
        **{f"{traits.OPTION}{name}": f"{name} is given" for name in case.options},
        **{f"{traits.OPTION}{name}={x}": f"{name} is {x}" for name, x in case.options.items()},
    }
    held = set(fault.key.traits)
    held -= {trait.partition("=")[0] for trait in held if "=" in trait}
    if "strided-out" in held:
        held.discard("out")
    if held & {"duplicates", "unsorted"}:
        held.discard("uncoalesced")
    if "huge" in held:
        held.discard("large")
    if "tiny" in held:
        held.discard("small")
    if "empty" in held:
        held.discard("nothing-stored")
    weighted = {
        "cotangent" if each.mode == "reverse" else "tangent": None
        for each in case.derivatives
        if each.direction != (1,)
    }
    return [
        *(phrase for trait, phrase in phrases.items() if trait in held),
        *(f"the {name} is not all ones" for name in weighted),
    ]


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
