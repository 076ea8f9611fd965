"""Faults that a call has only in the program's process, as when a kernel has been overridden."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from difffuzz.backends.packing import unpacked
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.dtypes import Array, dtype_name
from difffuzz.model.outcome import Returned
from difffuzz.model.vectors import coarsest_eps, is_float, reals, size_of
from difffuzz.model.verdict import Mismatch
from difffuzz.usercode.audit.analyse.binding import Binding
from difffuzz.usercode.audit.analyse.clean.expression import results_of
from difffuzz.usercode.audit.analyse.clean.process import in_a_clean_process
from difffuzz.usercode.audit.records import Observation, RecordedCall, Results

GROSS = 0.01  # of a result's largest number
GROSS_EPS = 16
_WHY = "in this program's process, and not in a clean one: see what it overrides or sets"


@dataclass(frozen=True)
class Suspect:
    """A recorded result that looks wrong, or that was too large for the referee."""

    call: RecordedCall
    results: Results
    judged: Sequence[tuple[Binding, CaseJudge, Mismatch]] = ()


def observations(
    suspects: Sequence[Suspect], meanwhile: Callable[[], object]
) -> list[Observation | None]:
    """The very call is made again, since a binding may have misread it."""
    tasks = [partial(results_of, each.call.literal) for each in suspects]
    answers = in_a_clean_process(tasks, meanwhile)
    return [_observed(x, y) if y else None for x, y in zip(suspects, answers, strict=True)]


def gross_difference(got: Array, want: Array) -> tuple[float, float] | None:
    """The two numbers that differ most, if rounding cannot be why."""
    if got.shape != want.shape or got.dtype != want.dtype or not got.size:
        return None
    ours, theirs = reals(got), reals(want)
    with np.errstate(all="ignore"):
        is_same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        errors = np.where(is_same, 0, np.nan_to_num(np.abs(ours - theirs), nan=np.inf))
    allowed = is_float(want) * max(GROSS, GROSS_EPS * coarsest_eps(want)) * size_of(theirs)
    worst = errors.argmax()
    return (float(ours[worst]), float(theirs[worst])) if errors[worst] > allowed else None


def observation(
    call: RecordedCall, summary: str, numbers: Sequence[float | str], result: Array, **details: str
) -> Observation:
    details = {"severity": "wrong", "oracle": "reference", **details}
    return Observation(
        *(call.path, call.place, f"{call.path} {summary}", "value"),
        *(details["severity"], details["oracle"], numbers[0], numbers[1]),
        *(dtype_name(result.dtype), result.size, call.path.partition(".")[0], call.backend),
    )


def _minds_the_layout(call: RecordedCall) -> bool:
    """The clean process gets contiguous copies."""
    arguments = (*call.literal.args, *call.literal.kwargs.values())
    is_in_memory_order = any(isinstance(x, str) and x in ("K", "A") for x in arguments)
    return is_in_memory_order or any(word in call.path for word in ("strided", "resize", ".set_"))


def _observed(suspect: Suspect, clean: Results) -> Observation | None:
    call = suspect.call
    if _minds_the_layout(call):
        return None
    for binding, judge, mismatch in suspect.judged:
        ours, theirs = binding.result, binding.result_in(clean)
        if not (isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray)):
            continue
        verdict = judge.verdict(binding.api, Returned(theirs), focus=mismatch.at, alone=True)
        if ours.dtype == theirs.dtype and verdict.is_judged and not verdict.all_mismatches:
            numbers, how = (mismatch.got, mismatch.want), mismatch.severity
            return observation(
                call, f"is wrong {_WHY}", numbers, ours, severity=how, oracle="exact"
            )
    if any(binding.op.has_exact() for binding, _, _ in suspect.judged):
        return None
    for key in suspect.results.keys() & clean.keys():
        ours, theirs = unpacked(suspect.results[key].exported), unpacked(clean[key].exported)
        is_dense = isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray)
        if is_dense and (differing := gross_difference(ours, theirs)):  # type: ignore[arg-type]
            return observation(call, f"gives another result {_WHY}", differing, ours)  # type: ignore[arg-type]
    return None
