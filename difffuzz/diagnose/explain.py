"""One case, run everywhere and judged element by element."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from difffuzz.backends.backend import Backend
from difffuzz.backends.dialects import plain_backends
from difffuzz.exact.number import Undecided
from difffuzz.execute.implementation import Implementation
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.error import error_in_ulp
from difffuzz.model import numerals
from difffuzz.model.case import Case
from difffuzz.model.derivative import MAX_EXACT_ORDER, Derivative, nestings
from difffuzz.model.dtypes import Shape, dtype_name
from difffuzz.model.outcome import Crashed, Obstructed, Outcome, Refused
from difffuzz.model.verdict import Ruling, Verdict

_WORST_FIRST = ("wrong", "differs", "expected", "undecided", "right", "refuses")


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
        return self.api if self.backend in plain_backends() else f"{self.api} on {self.backend}"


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
    judge: CaseJudge
    inputs: tuple[str, ...]  # as the dtype holds them
    elements: tuple[Explained, ...]
    derivatives: tuple[Differentiated, ...]


def explain(judge: CaseJudge, backends: Sequence[Backend], checks: Sequence[str]) -> Explanation:
    inputs = tuple(text for x in judge.case.operands for text in numerals.write_all(x.values))
    run = _Runner(backends)
    outcomes = run(judge) if "value" in checks else []
    elements = (
        Explained(
            judge.expected.truth_text(at),
            judge.expected.condition_number(at),
            tuple(_ruled(judge, at, *each) for each in outcomes),
        )
        for at in (np.ndindex(*judge.shape) if outcomes else ())
    )
    cases = _derivatives(judge) if "gradient" in checks and judge.op.is_differentiable else ()
    derivatives = (_differentiated(judge.of(case), run) for case in cases)
    return Explanation(judge, inputs, tuple(elements), tuple(x for x in derivatives if x.answers))


class _Runner:
    """An API that has crashed or hung is not asked again: each derivative would wait for it."""

    def __init__(self, backends: Sequence[Backend]) -> None:
        self._backends = backends
        self._crashed: set[Implementation] = set()

    def __call__(self, judge: CaseJudge) -> list[tuple[Implementation, Outcome]]:
        implementations = (
            Implementation(x, api) for x in self._backends for api in x.apis(judge.op, judge.case)
        )
        outcomes = [(x, x.run(judge.case)) for x in implementations if x not in self._crashed]
        self._crashed.update(x for x, outcome in outcomes if isinstance(outcome, Crashed))
        return outcomes


def _derivatives(judge: CaseJudge) -> Iterator[Case]:
    """Each direction is 1, 2, 3 and so on, as far as its array goes."""
    counting = tuple(range(1, judge.case.elements + 1))
    for order in range(1, MAX_EXACT_ORDER + 1):
        for places in combinations_with_replacement(judge.case.variables, order):
            for modes in nestings(order):
                derivatives = (Derivative(*x, counting) for x in zip(modes, places, strict=True))
                yield replace(judge.case, derivatives=tuple(derivatives))


def _differentiated(judge: CaseJudge, run: _Runner) -> Differentiated:
    places = list(np.ndindex(*judge.shape))

    def listed(texts: Sequence[str]) -> str:
        return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"

    def ruled(implementation: Implementation, outcome: Outcome) -> Ruled:
        rulings = [_ruled(judge, at, implementation, outcome) for at in places]
        worst = min(rulings, key=lambda each: (_WORST_FIRST.index(each.verdict), -(each.ulps or 0)))
        return replace(worst, value=worst.value and listed([each.value for each in rulings]))

    answers = tuple(ruled(*each) for each in run(judge))
    truths = [judge.expected.truth_text(at) for at in (places if answers else ())]
    return Differentiated(judge.case, listed(truths), answers)


def _ruled(judge: CaseJudge, at: Shape, implementation: Implementation, outcome: Outcome) -> Ruled:
    ruled = partial(Ruled, implementation.api.name, backend=implementation.backend.name)
    if isinstance(outcome, Refused):
        ruling: Ruling = "undecided" if isinstance(outcome, Obstructed) else "refuses"
        return ruled("", None, ruling, outcome.message)
    verdict = judge.verdict(
        implementation.api, outcome, implementation.backend, focus=at, alone=True
    )
    if isinstance(outcome, Crashed):
        note = _note(verdict) if verdict.expected else f"crash: {outcome.message}"
        return ruled("", None, verdict.ruling, note)
    result = judge.dense(outcome.result)
    if result is None or result.shape != judge.shape:
        return ruled("", None, verdict.ruling, _note(verdict))
    dtype = dtype_name(result.dtype)
    try:
        ulps = error_in_ulp(result[at].item(), judge.expected.truth(at), dtype)
    except Undecided:
        ulps = None
    shown = numerals.shown(result[at], dtype)
    return ruled(shown, ulps, verdict.ruling, _note(verdict))


def _note(verdict: Verdict) -> str:
    if verdict.mismatches:
        mismatch = verdict.mismatches[0]
        name, number = mismatch.oracle_name, mismatch.want
        want = f"{name} gives {number}" if name else f"{number} is right"
        return f"{mismatch.key.symptom}, of severity {mismatch.severity}; {want}"
    if verdict.expected:
        return f"{verdict.expected[0].key.symptom}. {verdict.expected[0].caveat}"
    if verdict.inherited:
        return "it is off where a lower order is already wrong"
    if verdict.excused:
        return f"by convention: {', '.join(verdict.excused)}"
    if kinds := [kind for kind, ruled in verdict.estimated.items() if ruled]:
        return f"oracle: {', '.join(kinds)}"
    if verdict.inconclusive or not (verdict.refereed or verdict.unspecified or verdict.is_empty):
        return "no oracle can say"
    return "nothing is promised here" if verdict.unspecified else ""
