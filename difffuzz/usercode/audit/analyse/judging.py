"""Judging the recorded calls, and shrinking the wrong ones into findings."""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from difffuzz.backends.packing import unpacked
from difffuzz.backends.pool import Pool
from difffuzz.corpus.store import Corpus
from difffuzz.exact.rounding import ulp
from difffuzz.execute.crashes import CHANCES
from difffuzz.execute.failure import Failure
from difffuzz.execute.implementation import Implementation
from difffuzz.generate.derivatives import direction
from difffuzz.generate.draw import keep_hypothesis_out_of_the_users_folder
from difffuzz.investigate.confirm import Confirmer
from difffuzz.investigate.events import CorpusEvent, Found, Trouble, Widened
from difffuzz.investigate.investigator import Investigator, Unconfirmed
from difffuzz.investigate.known import Recurred
from difffuzz.investigate.writer import CorpusWriter
from difffuzz.judge.case_judge import MAX_DERIVATIVE_COST, MAX_REFEREED, CaseJudge
from difffuzz.model.derivative import MAX_ORDER, Derivative, Mode
from difffuzz.model.dtypes import DTYPES, float_format
from difffuzz.model.errors import CannotRun, InvalidCase
from difffuzz.model.finding import Finding
from difffuzz.model.outcome import Obstructed, Outcome, Refused, Result, Returned
from difffuzz.model.verdict import SEVERITIES, Mismatch, Verdict
from difffuzz.report.terminal import in_progress, warn
from difffuzz.usercode.audit.analyse import indexing
from difffuzz.usercode.audit.analyse.binding import Binding, CannotJudge, bindings
from difffuzz.usercode.audit.analyse.in_process import (
    Suspect,
    gross_difference,
    observation,
    observations,
)
from difffuzz.usercode.audit.analyse.nonfinite import nonfinite_places
from difffuzz.usercode.audit.analyse.operands import cropped
from difffuzz.usercode.audit.analyse.recording import Recording
from difffuzz.usercode.audit.analyse.result import Audit, Nonfinite, WrongCall
from difffuzz.usercode.audit.records import RecordedCall, RecordedResult, Results
from difffuzz.usercode.frames import place_text

# The first call of each group is always judged. Repeats get a share of the program's time.
REPEAT_SHARE, MIN_REPEAT_SECONDS = 0.05, 1.0
# The referee's time goes by the inputs that it reads. A program's groups share so many.
ALL_TERMS, MIN_TERMS, TERMS_OF_AN_ELEMENT = 2**18, 2**11, 32
LAST_PLACES = 2  # an error of so many ULP explains nothing that a program does
NOT_FINITE = ("nan", "inf", "-inf")
MAX_REFEREED_OF_A_VALUE = 16  # elements of a result that is not elementwise
MAX_REFEREED_OF_A_GRADIENT = 4
GRADIENT_CROPS = (2**6, 2**9, 2**12, 2**16)  # elements of each operand


class _CannotJudgeThisCall(CannotJudge):
    """Another call of its group, with other numbers, may fare better."""


def judge_recording(folder: Path, corpus: Corpus, seconds: float) -> Audit:
    """`seconds` is how long the program ran."""
    keep_hypothesis_out_of_the_users_folder()  # it draws the harmless calls
    recording = Recording.read(folder)
    audit = Audit(
        observations=recording.observations, nonfinite=nonfinite_places(recording.origins)
    )
    with Pool(list(dict.fromkeys(call.backend for call in recording.firsts))) as pool:
        judge = _Judge(
            pool, corpus, audit, max(ALL_TERMS // max(len(recording.firsts), 1), MIN_TERMS)
        )
        reasons = judge.judge_calls(recording, max(seconds * REPEAT_SHARE, MIN_REPEAT_SECONDS))
        has_higher_orders = any(each.has_higher_orders for each in recording.totals)
        judge.judge_suspects(reasons, partial(judge.judge_gradients, has_higher_orders))
        judge.judge_origins(recording)
        judge.investigate()
    recording.count(audit, reasons)
    return audit


class _Judge:
    def __init__(self, pool: Pool, corpus: Corpus, audit: Audit, max_terms: int) -> None:
        self._max_terms = max_terms
        self._pool, self._corpus, self._audit = pool, corpus, audit
        self._failures: list[tuple[RecordedCall, Failure]] = []
        self._suspects: dict[str, Suspect] = {}  # by group
        self._differentiable: dict[object, tuple[RecordedCall, Binding, int]] = {}

    def judge_calls(self, recording: Recording, seconds: float) -> dict[str, str]:
        """By group, why none of its calls could be judged, or "". Repeats get `seconds`."""
        reasons: dict[str, str] = {}
        unjudgeable: set[str] = set()

        def judge(call: RecordedCall) -> None:
            try:
                self._judge(call, recording.ends.get(call.number))
                self._audit.judged, reasons[call.group] = self._audit.judged + 1, ""
            except (CannotJudge, CannotRun) as reason:
                reasons.setdefault(call.group, str(reason))
                if not isinstance(reason, _CannotJudgeThisCall):
                    unjudgeable.add(call.group)

        for call in in_progress(recording.firsts, "Judging calls"):
            judge(call)
        deadline = time.monotonic() + seconds
        for call in in_progress(recording.repeats, "Judging repeats"):
            is_in_time = time.monotonic() < deadline and call.group not in unjudgeable
            if is_in_time or call.number not in recording.ends:
                judge(call)
        return reasons

    def judge_suspects(self, reasons: dict[str, str], meanwhile: Callable[[], None]) -> None:
        suspects = list(self._suspects.values())
        for suspect, found in zip(suspects, observations(suspects, meanwhile), strict=True):
            if found:
                self._audit.judged += bool(reasons[suspect.call.group])
                self._audit.observations.append(found)
                reasons[suspect.call.group] = ""

    def judge_gradients(self, has_higher_orders: bool) -> None:
        """Each order up to the program's, in its own modes."""
        for call, binding, place in in_progress(
            [*self._differentiable.values()], "Judging gradients"
        ):
            modes = [*binding.variables[place]][:MAX_ORDER]
            modes += ["reverse"] * (has_higher_orders and len(modes) == 1)
            for order in range(len(modes)):
                with suppress(CannotRun):
                    self._judge_gradient(call, binding, place, modes[: order + 1])

    def judge_origins(self, recording: Recording) -> None:
        """A NaN is the library's fault if the referee finds a number there."""
        for place, (origin, explanation) in enumerate(self._audit.nonfinite):
            shrunk = explanation.shrunk
            alike = (x for x in recording.firsts if shrunk and x.literal.callee == shrunk.callee)
            if not (shrunk and (like := next(alike, None))):
                continue
            before = len(self._failures)
            call = replace(like, place=origin.place, literal=shrunk, is_cropped=False)
            with suppress(CannotJudge, CannotRun):
                self._judge(call, None)
            found = (failure.mismatch for _, failure in self._failures[before:])
            if wrong := next((x for x in found if x.is_proven and x.got in NOT_FINITE), None):
                why = f"a library's fault: it gives {wrong.got} where {wrong.want} is right"
                self._audit.nonfinite[place] = Nonfinite(origin, explanation._replace(why=why))

    def investigate(self) -> None:
        self._failures.sort(key=lambda each: SEVERITIES.index(each[1].mismatch.severity))
        for call, failure in in_progress(self._failures, "Shrinking failures"):
            try:
                self._investigate(call, failure)
            except CannotRun as problem:
                self._audit.unjudged[call.path, f"it looked wrong, but {problem}"] += 1
        for incident in self._pool.take_incidents():
            warn(incident)

    def _judge(self, call: RecordedCall, end: RecordedResult | None) -> None:
        """Judge the recorded result, and keep any failure for later. Raises CannotJudge."""
        if end and end.raised:
            raise _CannotJudgeThisCall("it raised")
        results = end.results if end else {}
        if call.path in indexing.PATHS:
            self._judge_indexing(call, results)
            return
        candidates = bindings(call, results, self._max_terms)
        if all(each.result is None for each in candidates):
            failures = len(self._failures)
            self._judge_by_rerunning(call, candidates)
            if results and len(self._failures) == failures:
                self._suspects.setdefault(call.group, Suspect(call, results))
            return
        suspected = []
        for binding in candidates:
            if binding.result is None:
                continue
            judge = self._case_judge(binding)
            backend = None if binding.op.has_exact() else self._pool.get(call.backend)
            verdict = judge.verdict(binding.api, Returned(binding.result), backend)
            if all(map(_is_in_the_last_places, verdict.mismatches)):
                self._accept(call, binding, judge, verdict)
                return
            suspected.append((binding, judge, verdict.mismatches))
        if not any(self._is_reproduced(call, *each) for each in suspected):
            judged = [(binding, judge, found[0]) for binding, judge, found in suspected]
            self._suspects.setdefault(call.group, Suspect(call, results, judged))
            ignored = ", ".join(candidates[0].ignored)
            alone = "run on its own, the same call gives another result"
            raise CannotJudge(f"the op has no rule for its {ignored}" if ignored else alone)

    def _judge_indexing(self, call: RecordedCall, results: Results) -> None:
        got = unpacked(results[None].exported) if None in results else None
        if not isinstance(got, np.ndarray):
            raise CannotJudge("it is too large, or not dense")
        alike = [x for x in indexing.readings(call.literal) if x.shape == got.shape]
        if any(each.tobytes() == got.tobytes() for each in alike):
            return
        numbers = gross_difference(got, alike[0]) if alike else None
        if not (numbers and indexing.has_one_reading(call.literal)):
            raise CannotJudge("NumPy does not read its index in the same way")
        summary = "gives another result than NumPy does for the same index"
        self._audit.observations.append(observation(call, summary, numbers, got))

    def _judge_by_rerunning(self, call: RecordedCall, candidates: Sequence[Binding]) -> None:
        """With no recorded result to tell whether a loose binding fits, it takes a strict one."""
        if ignored := ", ".join(candidates[0].ignored):
            raise CannotJudge(f"the op has no rule for its {ignored}")
        if candidates[0].is_guess and candidates[0].api.is_bare_call:
            raise CannotJudge("its options are not known")
        passed, is_taken = None, False
        for binding in candidates:
            implementation, judge = self._implementation(call, binding), self._case_judge(binding)
            outcome, verdict = implementation.examine(judge)
            if isinstance(outcome, Obstructed):
                raise _CannotJudgeThisCall(outcome.message)
            if not isinstance(outcome, Refused):
                self._keep(call, judge, verdict.mismatches)
                passed, is_taken = None if verdict.mismatches else (binding, judge, verdict), True
        if not is_taken:
            raise CannotJudge("run on its own, the same call raises")
        if passed:
            self._accept(call, *passed)

    def _is_reproduced(
        self, call: RecordedCall, binding: Binding, judge: CaseJudge, mismatches: Sequence[Mismatch]
    ) -> bool:
        """Whether a worker gives the same result, so that its verdict holds for the real call.

        It knows the library's rules of promotion, so it may find the result right after all.
        """
        implementation = self._implementation(call, binding)
        if isinstance(outcome := implementation.run(binding.case), Obstructed):
            raise _CannotJudgeThisCall(outcome.message)
        is_same = _is_same(judge, outcome, binding.result)
        if not (is_same or binding.is_strict):
            return False
        # A fault may come and go, or give other garbage each time.
        _, verdict = replace(implementation, repeats=1 if is_same else CHANCES).examine(
            judge, mismatches[0].at
        )
        seen = [
            x for x in verdict.mismatches if is_same or any(_is_alike(x, y) for y in mismatches)
        ]
        self._keep(call, judge, seen)
        return is_same or bool(seen)

    def _accept(
        self, call: RecordedCall, binding: Binding, judge: CaseJudge, verdict: Verdict
    ) -> None:
        if verdict.expected:
            caveat = verdict.expected[0].caveat
            self._audit.expected[place_text(*call.place[:2]), call.path] = str(caveat)
        if not verdict.is_judged:
            if binding.op.has_exact():
                raise _CannotJudgeThisCall("the referee finds no right value for it")
            raise _CannotJudgeThisCall("it has no formula, and no other oracle can say")
        for place in binding.variables if binding.op.is_differentiable else ():
            key = binding.pattern.api, call.place, place
            self._differentiable.setdefault(key, (call, binding, place))

    def _judge_gradient(
        self, call: RecordedCall, binding: Binding, place: int, modes: Sequence[Mode]
    ) -> None:
        """The program's own backward pass cannot be taken apart, so the call is made again."""
        rng = random.Random(call.number % 2**32)
        derivatives = tuple(Derivative(mode, place, direction(rng)) for mode in modes)
        whole = replace(binding.case, derivatives=derivatives, target="new")
        for max_elements in GRADIENT_CROPS:
            with suppress(InvalidCase):
                max_refereed = (
                    MAX_REFEREED // 4 if binding.op.elementwise else MAX_REFEREED_OF_A_GRADIENT
                )
                judge = CaseJudge(binding.op, cropped(whole, max_elements), max_refereed)
                if judge.expected.cost > MAX_DERIVATIVE_COST:
                    return
                implementation = self._implementation(call, binding)
                _, verdict = implementation.examine(judge)
                self._audit.gradients += bool(verdict.refereed or verdict.decided)
                self._keep(call, judge, verdict.mismatches)
                return

    def _keep(self, call: RecordedCall, judge: CaseJudge, mismatches: Sequence[Mismatch]) -> None:
        kept = (each for each in mismatches if not _is_in_the_last_places(each))
        self._failures += [(call, Failure(judge, each, call.backend)) for each in kept]

    def _case_judge(self, binding: Binding) -> CaseJudge:
        op = binding.op
        most = MAX_REFEREED if op.elementwise or op.is_sparse else MAX_REFEREED_OF_A_VALUE
        judge = CaseJudge(op, binding.case, most)
        affordable = self._max_terms // (
            judge.dependencies.inputs_per_element + TERMS_OF_AN_ELEMENT
        )
        judge.max_refereed = min(most, max(affordable, 2))
        return judge

    def _implementation(self, call: RecordedCall, binding: Binding) -> Implementation:
        return Implementation(self._pool.get(call.backend), binding.api)

    def _investigate(self, call: RecordedCall, seen: Failure) -> None:
        known, backend = self._writer.known(seen.case.op), self._pool.get(call.backend)
        result = Investigator(known, self._pool, Confirmer([backend], DTYPES)).investigate(seen)
        self._writer.record(seen.case.op, known.cache, known.updates)
        if isinstance(result, Unconfirmed):
            self._audit.unjudged[call.path, "it looked wrong, but that was not confirmed"] += 1
        if not isinstance(result, Finding | Recurred):
            return
        place, calls = place_text(*call.place[:2]), self._audit.wrong_calls[result.key]
        if all(each.place != place for each in calls):
            calls.append(WrongCall(place, seen.mismatch.got, seen.mismatch.want))

    @cached_property
    def _writer(self) -> CorpusWriter:
        """Made only when there is something to save, so that a clean program leaves no folder."""
        self._corpus.create()
        return CorpusWriter(self._corpus, self._on_event)

    def _on_event(self, event: CorpusEvent) -> None:
        found = self._audit.found
        match event:
            case Found(finding):
                found[finding.key] = event
            case Widened(finding, path):
                found[finding.key] = replace(found[finding.key], finding=finding, path=path)
            case Trouble(message):
                warn(message)


def _is_in_the_last_places(mismatch: Mismatch) -> bool:
    if mismatch.severity != "precision" or not mismatch.result_dtype:
        return False
    got, want = complex(mismatch.got), complex(mismatch.want)
    return abs(got - want) <= LAST_PLACES * ulp(abs(want), float_format(mismatch.result_dtype))


def _is_same(judge: CaseJudge, outcome: Outcome, real: Result | None) -> bool:
    if not isinstance(outcome, Returned) or real is None:
        return False
    ours, theirs = judge.dense(outcome.result), judge.dense(real)
    if ours is None or theirs is None:
        return False
    has_same_form = (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    return has_same_form and ours.tobytes() == theirs.tobytes()


def _is_alike(left: Mismatch, right: Mismatch) -> bool:
    return left.has_symptom_of(right) and left.at == right.at
