"""Judging the recorded calls, and shrinking the wrong ones into findings."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from difffuzz.backends.pool import Pool
from difffuzz.corpus.store import Corpus
from difffuzz.execute.failure import Failure
from difffuzz.execute.implementation import CHANCES, Implementation
from difffuzz.generate.derivatives import direction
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
from difffuzz.model.outcome import Outcome, Refused, Result, Returned
from difffuzz.model.verdict import SEVERITIES, Key, Mismatch, Verdict
from difffuzz.ops.left_out import reason_left_out
from difffuzz.report.terminal import warn
from difffuzz.usercode.audit import records
from difffuzz.usercode.audit.analyse.binding import Binding, Unbound, bindings
from difffuzz.usercode.audit.analyse.operands import cropped
from difffuzz.usercode.audit.records import Call, Ended, Totals
from difffuzz.usercode.frames import place_text

# The first call of each kind is always judged. Repeats get as long as the program ran, or this.
MIN_SECONDS = 2.0
REFEREED = 16  # elements of a result that is not elementwise
REFEREED_OF_A_GRADIENT = 4
GRADIENT_CROPS = (2**6, 2**9, 2**12, 2**16)  # elements of each operand


class _ThisTime(Unbound):
    """Another call of its kind, with other numbers, may fare better."""


@dataclass(frozen=True)
class WrongCall:
    place: str
    got: str
    want: str


@dataclass
class Audit:
    found: dict[Key, Found] = field(default_factory=dict)
    wrong_calls: dict[Key, list[WrongCall]] = field(default_factory=lambda: defaultdict(list))
    calls: int = 0
    judged: int = 0  # the sample that stands for all but the unjudged
    gradients: int = 0
    unjudged: Counter[tuple[str, str]] = field(default_factory=Counter)  # by API and reason

    @property
    def ranked(self) -> list[Found]:
        return sorted(
            self.found.values(), key=lambda x: SEVERITIES.index(x.finding.mismatch.severity)
        )

    @property
    def ok(self) -> bool:
        return all(each.finding.mismatch.severity == "precision" for each in self.found.values())


def judged(folder: Path, corpus: Corpus, seconds: float) -> Audit:
    """`seconds` is how long the program ran."""
    everything = list(records.read(folder))
    calls = sorted((x for x in everything if isinstance(x, Call)), key=lambda call: call.rank)
    ends = {x.number: x for x in everything if isinstance(x, Ended)}
    recorded = Totals(Counter(call.kind for call in calls))  # all that a crash leaves
    totals = next((x for x in everything if isinstance(x, Totals)), recorded)
    with Pool(list(dict.fromkeys(call.backend for call in calls))) as pool:
        return _Judge(pool, corpus).run(calls, ends, totals, max(seconds, MIN_SECONDS))


class _Judge:
    def __init__(self, pool: Pool, corpus: Corpus) -> None:
        self._pool, self._corpus, self._audit = pool, corpus, Audit()
        self._failures: list[tuple[Call, Failure]] = []
        self._differentiable: dict[object, tuple[Call, Binding, int]] = {}

    def run(
        self, calls: Sequence[Call], ends: dict[int, Ended], totals: Totals, seconds: float
    ) -> Audit:
        audit, deadline = self._audit, None
        reasons: dict[int, tuple[str, str] | None] = {}  # by kind; None once one has been judged
        hopeless: set[int] = set()
        for call in calls:
            if call.rank and call.number in ends:
                deadline = deadline or time.monotonic() + seconds
                if time.monotonic() > deadline or call.kind in hopeless:
                    continue
            try:
                self._judge(call, ends.get(call.number))
                audit.judged, reasons[call.kind] = audit.judged + 1, None
            except (Unbound, CannotRun) as reason:
                reasons.setdefault(call.kind, (call.path, str(reason)))
                hopeless |= set() if isinstance(reason, _ThisTime) else {call.kind}
        for call, binding, place in self._differentiable.values():
            with suppress(CannotRun):
                self._judge_gradient(call, binding, place)
        self._failures.sort(key=lambda each: SEVERITIES.index(each[1].mismatch.severity))
        for call, failure in self._failures:
            self._look_into(call, failure)

        audit.unjudged += {x: n for x, n in totals.unrecorded.items() if not reason_left_out(x[0])}
        audit.calls = audit.unjudged.total() + sum(totals.by_kind.values())
        for kind, count in totals.by_kind.items():
            if why := reasons.get(kind):
                audit.unjudged[why] += count
        return audit

    def _judge(self, call: Call, end: Ended | None) -> None:
        """Raises Unbound, if it cannot."""
        if end and end.raised:
            raise _ThisTime("it raised")
        candidates = bindings(call, end.results if end else {})
        if all(each.result is None for each in candidates):
            self._judge_afresh(call, candidates)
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
            passed_over = ", ".join(candidates[0].passed_over)
            alone = "run on its own, the same call gives another result"
            raise Unbound(f"the op has no rule for its {passed_over}" if passed_over else alone)

    def _judge_afresh(self, call: Call, candidates: Sequence[Binding]) -> None:
        """With no result to tell whether a loose binding is the call, there must be a tight one."""
        if passed_over := ", ".join(candidates[0].passed_over):
            raise Unbound(f"the op has no rule for its {passed_over}")
        if candidates[0].is_guess and candidates[0].api.is_bare_call:
            raise Unbound("its options are not known")
        for binding in candidates:
            implementation, judge = self._implementation(call, binding), _case_judge(binding)
            outcome, verdict = implementation.examine(judge)
            if isinstance(outcome, Refused):
                raise Unbound("run on its own, the same call raises")
            self._failures += [(call, Failure(judge, x, call.backend)) for x in verdict.mismatches]
        if not verdict.mismatches:
            self._accept(call, binding, judge, verdict)

    def _is_reproduced(
        self, call: Call, binding: Binding, judge: CaseJudge, mismatches: Sequence[Mismatch]
    ) -> bool:
        """The worker also knows the library's rules of promotion, which may clear the result."""
        implementation = self._implementation(call, binding)
        is_same = _is_same(
            judge, implementation.backend.run(binding.api, binding.case), binding.result
        )
        if not (is_same or binding.is_tight):
            return False
        # A fault may come and go, or give other garbage each time.
        _, verdict = replace(implementation, repeats=1 if is_same else CHANCES).examine(
            judge, mismatches[0].at
        )
        seen = [
            x for x in verdict.mismatches if is_same or any(_is_alike(x, y) for y in mismatches)
        ]
        self._failures += [(call, Failure(judge, mismatch, call.backend)) for mismatch in seen]
        return is_same or bool(seen)

    def _accept(self, call: Call, binding: Binding, judge: CaseJudge, verdict: Verdict) -> None:
        if not verdict.is_judged:
            raise _ThisTime("the referee finds no right value for it")
        for place in binding.variables if binding.op.is_differentiable else ():
            key = binding.api, call.file, call.line, place
            self._differentiable.setdefault(key, (call, binding, place))

    def _judge_gradient(self, call: Call, binding: Binding, place: int) -> None:
        """The program's own backward pass cannot be taken apart, so the call is made again."""
        derivative = Derivative("reverse", place, direction(random.Random(call.number)))
        whole = replace(binding.case, derivatives=(derivative,), target="new")
        for most in GRADIENT_CROPS:
            with suppress(InvalidCase):
                many = MAX_REFEREED // 4 if binding.op.elementwise else REFEREED_OF_A_GRADIENT
                judge = CaseJudge(binding.op, cropped(whole, most), many)
                if judge.expected.cost > MAX_DERIVATIVE_COST:
                    return
                implementation = self._implementation(call, binding)
                _, verdict = implementation.examine(judge)
                self._audit.gradients += bool(verdict.refereed or verdict.decided)
                self._failures += [
                    (call, Failure(judge, x, call.backend)) for x in verdict.mismatches
                ]
                return

    def _implementation(self, call: Call, binding: Binding) -> Implementation:
        return Implementation(self._pool.get(call.backend), binding.api)

    def _look_into(self, call: Call, seen: Failure) -> None:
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
        """Not before there is something to save, so that a clean program leaves no folder."""
        self._corpus.create()
        return CorpusWriter(self._corpus, self._on)

    def _on(self, event: CorpusEvent) -> None:
        found = self._audit.found
        match event:
            case Found(finding):
                found[finding.key] = event
            case Widened(finding):
                found[finding.key] = replace(found[finding.key], finding=finding)
            case Trouble(message):
                warn(message)


def _case_judge(binding: Binding) -> CaseJudge:
    is_cheap = binding.op.elementwise or binding.op.is_sparse
    return CaseJudge(binding.op, binding.case, MAX_REFEREED if is_cheap else REFEREED)


def _is_same(judge: CaseJudge, outcome: Outcome, real: Result | None) -> bool:
    if not isinstance(outcome, Returned) or real is None:
        return False
    ours, theirs = judge.dense(outcome.result), judge.dense(real)
    if ours is None or theirs is None:
        return False
    return (ours.shape, ours.dtype, ours.tobytes()) == (
        theirs.shape,
        theirs.dtype,
        theirs.tobytes(),
    )


def _is_alike(left: Mismatch, right: Mismatch) -> bool:
    return left.has_symptom_of(right) and left.at == right.at
