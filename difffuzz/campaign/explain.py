"""One case, run everywhere and judged element by element."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from difffuzz.backends.backend import Backend
from difffuzz.backends.spec import BACKENDS
from difffuzz.campaign.suspect import Suspect
from difffuzz.exact.number import Pole, SignedZero, Undecided, Unspecified
from difffuzz.judge.allowance import error_in_ulp
from difffuzz.judge.conditioning import condition_number
from difffuzz.judge.gradients.terms import Slope
from difffuzz.judge.trial import Trial
from difffuzz.model import numerals
from difffuzz.model.case import Case
from difffuzz.model.derivative import MOST_ORDER, Derivative, nestings
from difffuzz.model.dtypes import Shape, dtype_name, is_inexact
from difffuzz.model.outcome import Crashed, Outcome, Refused
from difffuzz.model.verdict import Ruling, Verdict

TRUTH_DIGITS = 20
SLOPE_DIGITS = 17
_WORST_FIRST = ("wrong", "undecided", "right", "refuses")


@dataclass(frozen=True)
class Ruled:
    api: str
    value: str
    ulps: float | None
    verdict: Ruling
    note: str = ""
    backend: str = ""

    @property
    def label(self) -> str:
        return self.api if self.backend in BACKENDS else f"{self.api} on {self.backend}"


@dataclass(frozen=True)
class Explained:
    """One element of the result."""

    truth: str
    condition: float | None
    answers: tuple[Ruled, ...]


@dataclass(frozen=True)
class Differentiated:
    """One derivative, in one mode. Its texts are lists where it has several elements."""

    case: Case
    truth: str
    answers: tuple[Ruled, ...]


@dataclass(frozen=True)
class Explanation:
    trial: Trial
    inputs: tuple[str, ...]  # as the dtype holds them
    elements: tuple[Explained, ...]
    derivatives: tuple[Differentiated, ...]


def explain(trial: Trial, backends: Sequence[Backend], checks: Sequence[str]) -> Explanation:
    inputs = tuple(text for x in trial.case.operands for text in numerals.write_all(x.values))
    run = _Runner(backends)
    outcomes = run(trial) if "value" in checks else []
    elements = (
        Explained(
            _truth(trial, at),
            condition_number(trial.values.element(at)),
            tuple(_ruled(trial, at, *each) for each in outcomes),
        )
        for at in (np.ndindex(*trial.shape) if outcomes else ())
    )
    cases = _derivatives(trial) if "gradient" in checks and trial.op.is_differentiable else ()
    derivatives = (_differentiated(trial.of(case), run) for case in cases)
    return Explanation(trial, inputs, tuple(elements), tuple(x for x in derivatives if x.answers))


class _Runner:
    """An API that has crashed or hung is not asked again: each derivative would wait for it."""

    def __init__(self, backends: Sequence[Backend]) -> None:
        self._backends = backends
        self._crashed: set[Suspect] = set()

    def __call__(self, trial: Trial) -> list[tuple[Suspect, Outcome]]:
        suspects = (Suspect(x, api) for x in self._backends for api in x.apis(trial.op, trial.case))
        outcomes = [
            (x, x.backend.run(x.api, trial.case)) for x in suspects if x not in self._crashed
        ]
        self._crashed.update(x for x, outcome in outcomes if isinstance(outcome, Crashed))
        return outcomes


def _derivatives(trial: Trial) -> Iterator[Case]:
    """Each direction is 1, 2, 3 and so on, as far as its array goes."""
    counting = tuple(range(1, trial.case.elements + 1))
    for order in range(1, MOST_ORDER + 1):
        for places in combinations_with_replacement(trial.case.variables, order):
            for modes in nestings(order):
                derivatives = (Derivative(*x, counting) for x in zip(modes, places, strict=True))
                yield replace(trial.case, derivatives=tuple(derivatives))


def _differentiated(trial: Trial, run: _Runner) -> Differentiated:
    places = list(np.ndindex(*trial.shape))

    def listed(texts: Sequence[str]) -> str:
        return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"

    def ruled(suspect: Suspect, outcome: Outcome) -> Ruled:
        rulings = [_ruled(trial, at, suspect, outcome) for at in places]
        worst = min(rulings, key=lambda each: (_WORST_FIRST.index(each.verdict), -(each.ulps or 0)))
        return replace(worst, value=worst.value and listed([each.value for each in rulings]))

    answers = tuple(ruled(*each) for each in run(trial))
    truths = [_truth(trial, at) for at in (places if answers else ())]
    return Differentiated(trial.case, listed(truths), answers)


def _truth(trial: Trial, at: Shape) -> str:
    try:
        truth = (element := trial.element(at)).truth
    except Undecided as reason:
        return f"{'no right value' if isinstance(reason, Unspecified) else 'undecided'}: {reason}"
    if isinstance(element, Slope):
        return _slope_text(element, trial)
    if isinstance(truth, Pole):
        return "a pole: inf, -inf or nan"
    if isinstance(truth, SignedZero) or not truth.is_finite:
        return str(truth.plain if truth.is_finite else truth.value).strip("()")
    if not truth.is_complex and truth.value.is_integer() and abs(truth.value) <= 2**64:
        wrapped = None if is_inexact(trial.case.dtype) else trial.truth(at, trial.case.dtype)
        whole = int(truth.value.unique_fmpz())
        return str(whole) if wrapped in (None, whole) else f"{wrapped} (wrapped)"
    return str(truth.value.str(TRUTH_DIGITS, radius=False))


def _slope_text(slope: Slope, trial: Trial) -> str:
    try:
        has_kink = any(term.kink(trial.values.variables) is not None for term in slope.terms)
    except Undecided as reason:
        return f"no right value: {reason}"
    truth = slope.truth.value
    text = "0" if truth.contains(0) else str(truth.mid().str(SLOPE_DIGITS, radius=False))
    return f"a kink: any slope between its sides, whose mean is {text}" if has_kink else text


def _ruled(trial: Trial, at: Shape, suspect: Suspect, outcome: Outcome) -> Ruled:
    ruled = partial(Ruled, suspect.api.name, backend=suspect.backend.name)
    if isinstance(outcome, Refused):
        return ruled("", None, "refuses", outcome.message)
    if isinstance(outcome, Crashed):
        return ruled("", None, "wrong", f"crash: {outcome.message}")
    verdict = trial.judge(suspect.api, outcome, focus=at, alone=True)
    result = trial.dense(outcome.result)
    if result is None or result.shape != trial.shape:
        return ruled("", None, "wrong", _note(verdict))
    dtype = dtype_name(result.dtype)
    try:
        ulps = error_in_ulp(result[at].item(), trial.element(at).truth, dtype)
    except Undecided:
        ulps = None
    shown = numerals.shown(result[at], dtype)
    return ruled(shown, ulps, verdict.ruling, _note(verdict))


def _note(verdict: Verdict) -> str:
    if verdict.faults:
        fault = verdict.faults[0]
        return f"{fault.key.symptom}, of severity {fault.severity}; {fault.want} is right"
    if verdict.inherited:
        return "it is off where a lower order is already wrong"
    if verdict.excused:
        return f"by convention: {', '.join(verdict.excused)}"
    return "nothing is promised here" if verdict.unspecified else ""
