"""Judging the recorded calls, and shrinking the wrong ones into findings."""

import random
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from difffuzz.backends.pool import Pool
from difffuzz.corpus.store import Corpus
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
from difffuzz.model.derivative import Derivative
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.errors import CannotRun, InvalidCase
from difffuzz.model.finding import Finding
from difffuzz.model.outcome import Obstructed, Outcome, Refused, Result, Returned
from difffuzz.model.verdict import SEVERITIES, Mismatch, Verdict
from difffuzz.ops.left_out import reason_left_out
from difffuzz.report.terminal import warn
from difffuzz.usercode.audit import records
from difffuzz.usercode.audit.analyse.binding import Binding, CannotJudge, bindings
from difffuzz.usercode.audit.analyse.operands import cropped
from difffuzz.usercode.audit.analyse.result import Audit, WrongCall
from difffuzz.usercode.audit.records import RecordedCall, RecordedResult, Totals
from difffuzz.usercode.frames import place_text

# The first call of each group is always judged. Repeats get as long as the program ran, or this.
MIN_REPEAT_SECONDS = 2.0
MAX_REFEREED_OF_A_VALUE = 16  # elements of a result that is not elementwise
MAX_REFEREED_OF_A_GRADIENT = 4
GRADIENT_CROPS = (2**6, 2**9, 2**12, 2**16)  # elements of each operand


class _CannotJudgeThisCall(CannotJudge):
    """Another call of its group, with other numbers, may fare better."""


def judge_recording(folder: Path, corpus: Corpus, seconds: float) -> Audit:
    """`seconds` is how long the program ran."""
    keep_hypothesis_out_of_the_users_folder()  # it draws the harmless calls
    everything = list(records.read(folder))
    calls = sorted(
        (x for x in everything if isinstance(x, RecordedCall)), key=lambda call: call.index_in_group
    )
    ends = {x.number: x for x in everything if isinstance(x, RecordedResult)}
    recorded = Totals(Counter(call.group for call in calls))  # all that a crash leaves
    totals = next((x for x in everything if isinstance(x, Totals)), recorded)
    with Pool(list(dict.fromkeys(call.backend for call in calls))) as pool:
        return _Judge(pool, corpus).run(calls, ends, totals, max(seconds, MIN_REPEAT_SECONDS))


class _Judge:
    def __init__(self, pool: Pool, corpus: Corpus) -> None:
        self._pool, self._corpus, self._audit = pool, corpus, Audit()
        self._failures: list[tuple[RecordedCall, Failure]] = []
        self._differentiable: dict[object, tuple[RecordedCall, Binding, int]] = {}

    def run(
        self,
        calls: Sequence[RecordedCall],
        ends: dict[int, RecordedResult],
        totals: Totals,
        seconds: float,
    ) -> Audit:
        audit, deadline = self._audit, None
        reasons: dict[int, tuple[str, str] | None] = {}  # by group; None once one has been judged
        unjudgeable: set[int] = set()
        for call in calls:
            if call.index_in_group and call.number in ends:
                deadline = deadline or time.monotonic() + seconds
                if time.monotonic() > deadline or call.group in unjudgeable:
                    continue
            try:
                self._judge(call, ends.get(call.number))
                audit.judged, reasons[call.group] = audit.judged + 1, None
            except (CannotJudge, CannotRun) as reason:
                reasons.setdefault(call.group, (call.path, str(reason)))
                unjudgeable |= set() if isinstance(reason, _CannotJudgeThisCall) else {call.group}
        for call, binding, place in self._differentiable.values():
            with suppress(CannotRun):
                self._judge_gradient(call, binding, place)
        self._failures.sort(key=lambda each: SEVERITIES.index(each[1].mismatch.severity))
        for call, failure in self._failures:
            try:
                self._investigate(call, failure)
            except CannotRun as problem:
                audit.unjudged[call.path, f"it looked wrong, but {problem}"] += 1
        for incident in self._pool.take_incidents():
            warn(incident)

        audit.unjudged += {x: n for x, n in totals.unrecorded.items() if not reason_left_out(x[0])}
        audit.calls = audit.unjudged.total() + sum(totals.by_group.values())
        for group, count in totals.by_group.items():
            if why := reasons.get(group):
                audit.unjudged[why] += count
        return audit

    def _judge(self, call: RecordedCall, end: RecordedResult | None) -> None:
        """Judge the recorded result, and keep any failure for later. Raises CannotJudge."""
        if end and end.raised:
            raise _CannotJudgeThisCall("it raised")
        candidates = bindings(call, end.results if end else {})
        if all(each.result is None for each in candidates):
            self._judge_by_rerunning(call, candidates)
            return
        suspected = []
        for binding in candidates:
            if binding.result is None:
                continue
            judge = _case_judge(binding)
            backend = None if binding.op.has_exact() else self._pool.get(call.backend)
            verdict = judge.verdict(binding.api, Returned(binding.result), backend)
            if not verdict.mismatches:
                self._accept(call, binding, judge, verdict)
                return
            suspected.append((binding, judge, verdict.mismatches))
        if not any(self._is_reproduced(call, *each) for each in suspected):
            ignored = ", ".join(candidates[0].ignored)
            alone = "run on its own, the same call gives another result"
            raise CannotJudge(f"the op has no rule for its {ignored}" if ignored else alone)

    def _judge_by_rerunning(self, call: RecordedCall, candidates: Sequence[Binding]) -> None:
        """With no recorded result to tell whether a loose binding fits, it takes a strict one."""
        if ignored := ", ".join(candidates[0].ignored):
            raise CannotJudge(f"the op has no rule for its {ignored}")
        if candidates[0].is_guess and candidates[0].api.is_bare_call:
            raise CannotJudge("its options are not known")
        for binding in candidates:
            implementation, judge = self._implementation(call, binding), _case_judge(binding)
            outcome, verdict = implementation.examine(judge)
            if isinstance(outcome, Obstructed):
                raise _CannotJudgeThisCall(outcome.message)
            if isinstance(outcome, Refused):
                raise CannotJudge("run on its own, the same call raises")
            self._keep(call, judge, verdict.mismatches)
        if not verdict.mismatches:
            self._accept(call, binding, judge, verdict)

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
            self._audit.expected[place_text(call.file, call.line), call.path] = str(caveat)
        if not verdict.is_judged:
            if binding.op.has_exact():
                raise _CannotJudgeThisCall("the referee finds no right value for it")
            raise _CannotJudgeThisCall("it has no formula, and no other oracle can say")
        for place in binding.variables if binding.op.is_differentiable else ():
            key = binding.api, call.file, call.line, place
            self._differentiable.setdefault(key, (call, binding, place))

    def _judge_gradient(self, call: RecordedCall, binding: Binding, place: int) -> None:
        """The program's own backward pass cannot be taken apart, so the call is made again."""
        derivative = Derivative("reverse", place, direction(random.Random(call.number)))
        whole = replace(binding.case, derivatives=(derivative,), target="new")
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
        self._failures += [(call, Failure(judge, each, call.backend)) for each in mismatches]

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
        place, calls = place_text(call.file, call.line), self._audit.wrong_calls[result.key]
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


def _case_judge(binding: Binding) -> CaseJudge:
    is_cheap = binding.op.elementwise or binding.op.is_sparse
    return CaseJudge(
        binding.op, binding.case, MAX_REFEREED if is_cheap else MAX_REFEREED_OF_A_VALUE
    )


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
