"""One case, run everywhere and judged element by element."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from difffuzz.backends.backend import Backend
from difffuzz.exact.number import Pole, SignedZero, Undecided, Unspecified
from difffuzz.judge.allowance import error_in_ulp
from difffuzz.judge.conditioning import condition_number
from difffuzz.judge.trial import Trial
from difffuzz.model import numerals
from difffuzz.model.dtypes import Shape, dtype_name, is_inexact
from difffuzz.model.outcome import Crashed, Outcome, Refused
from difffuzz.model.verdict import Ruling, Verdict
from difffuzz.ops.api import Api

TRUTH_DIGITS = 20


@dataclass(frozen=True)
class Ruled:
    api: str
    value: str
    ulps: float | None
    verdict: Ruling
    note: str = ""


@dataclass(frozen=True)
class Explained:
    """One element of the result."""

    inputs: tuple[str, ...]  # as the dtype holds them
    truth: str
    condition: float | None
    answers: tuple[Ruled, ...]


@dataclass(frozen=True)
class Explanation:
    trial: Trial
    elements: tuple[Explained, ...]


def explain(trial: Trial, backends: Sequence[Backend]) -> Explanation:
    outcomes = [
        (api, backend.run(api, trial.case))
        for backend in backends
        for api in backend.apis(trial.op, trial.case)
    ]
    inputs = tuple(text for x in trial.case.operands for text in numerals.write_all(x.values))
    elements = (
        Explained(
            inputs,
            _truth(trial, at),
            condition_number(trial.element(at)),
            tuple(_ruled(trial, at, *each) for each in outcomes),
        )
        for at in np.ndindex(*trial.shape)
    )
    return Explanation(trial, tuple(elements))


def _truth(trial: Trial, at: Shape) -> str:
    try:
        truth = trial.element(at).truth
    except Undecided as reason:
        return f"{'no right value' if isinstance(reason, Unspecified) else 'undecided'}: {reason}"
    if isinstance(truth, Pole):
        return "a pole: inf, -inf or nan"
    if isinstance(truth, SignedZero) or not truth.is_finite:
        return str(truth.plain if truth.is_finite else truth.value).strip("()")
    if not truth.is_complex and truth.value.is_integer() and abs(truth.value) <= 2**64:
        wrapped = None if is_inexact(trial.case.dtype) else trial.truth(at, trial.case.dtype)
        whole = int(truth.value.unique_fmpz())
        return str(whole) if wrapped in (None, whole) else f"{wrapped} (wrapped)"
    return str(truth.value.str(TRUTH_DIGITS, radius=False))


def _ruled(trial: Trial, at: Shape, api: Api, outcome: Outcome) -> Ruled:
    if isinstance(outcome, Refused):
        return Ruled(api.name, "", None, "refuses", outcome.message)
    if isinstance(outcome, Crashed):
        return Ruled(api.name, "", None, "wrong", f"crash: {outcome.message}")
    verdict = trial.judge(api, outcome, focus=at, alone=True)
    result = trial.dense(outcome.result)
    if result is None or result.shape != trial.shape:
        return Ruled(api.name, "", None, "wrong", _note(verdict))
    dtype = dtype_name(result.dtype)
    try:
        ulps = error_in_ulp(result[at].item(), trial.element(at).truth, dtype)
    except Undecided:
        ulps = None
    shown = numerals.shown(result[at], dtype)
    return Ruled(api.name, shown, ulps, verdict.ruling, _note(verdict))


def _note(verdict: Verdict) -> str:
    if verdict.faults:
        fault = verdict.faults[0]
        return f"{fault.key.symptom}, of severity {fault.severity}; {fault.want} is right"
    if verdict.excused:
        return f"by convention: {', '.join(verdict.excused)}"
    return "nothing is promised here" if verdict.unspecified else ""
