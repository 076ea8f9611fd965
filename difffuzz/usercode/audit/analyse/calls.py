"""Judging one recorded call, and its derivatives."""

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from difffuzz.backends.packing import unpacked
from difffuzz.backends.pool import Pool
from difffuzz.exact.rounding import ulp
from difffuzz.execute.crashes import CHANCES
from difffuzz.execute.failure import Failure
from difffuzz.execute.implementation import Implementation
from difffuzz.generate.derivatives import direction
from difffuzz.judge.case_judge import MAX_DERIVATIVE_COST, MAX_REFEREED, CaseJudge
from difffuzz.model.derivative import MAX_ORDER, Derivative, Mode
from difffuzz.model.dtypes import float_format
from difffuzz.model.errors import InvalidCase
from difffuzz.model.outcome import Obstructed, Outcome, Refused, Result, Returned
from difffuzz.model.verdict import Mismatch, Verdict
from difffuzz.report.terminal import in_progress
from difffuzz.usercode.audit.analyse import indexing
from difffuzz.usercode.audit.analyse.binding import Binding, CannotJudge, bindings
from difffuzz.usercode.audit.analyse.in_process import (
    Suspect,
    gross_difference,
    observation,
)
from difffuzz.usercode.audit.analyse.operands import cropped
from difffuzz.usercode.audit.analyse.result import Audit
from difffuzz.usercode.audit.records import RecordedCall, RecordedResult, Results
from difffuzz.usercode.frames import place_text

TERMS_OF_AN_ELEMENT = 32  # what it costs the referee, beside the inputs that it reads
LAST_PLACES = 2  # an error of so many ULP explains nothing that a program does
MAX_REFEREED_OF_A_VALUE = 16  # elements of a result that is not elementwise
MAX_REFEREED_OF_A_GRADIENT = 4
GRADIENT_CROPS = (2**6, 2**9, 2**12, 2**16)  # elements of each operand


class CannotJudgeThisCall(CannotJudge):
    """Another call of its group, with other numbers, may fare better."""


class CallJudge:
    """It keeps what looks wrong, and what is left to do, for later."""

    def __init__(self, pool: Pool, audit: Audit, max_terms: int) -> None:
        self._pool, self._audit, self._max_terms = pool, audit, max_terms
        self.failures: list[tuple[RecordedCall, Failure]] = []
        self.suspects: dict[str, Suspect] = {}  # by group
        self._differentiable: dict[object, tuple[RecordedCall, Binding, int]] = {}

    def judge(self, call: RecordedCall, end: RecordedResult | None) -> None:
        """Raises CannotJudge."""
        if end and end.raised:
            raise CannotJudgeThisCall("it raised")
        results = end.results if end else {}
        if call.path in indexing.PATHS:
            self._judge_indexing(call, results)
            return
        candidates = bindings(call, results, self._max_terms)
        if all(each.result is None for each in candidates):
            failures = len(self.failures)
            self._judge_by_rerunning(call, candidates)
            if results and len(self.failures) == failures:
                self.suspects.setdefault(call.group, Suspect(call, results))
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
            self.suspects.setdefault(call.group, Suspect(call, results, judged))
            ignored = ", ".join(candidates[0].ignored)
            alone = "run on its own, the same call gives another result"
            raise CannotJudge(f"the op has no rule for its {ignored}" if ignored else alone)

    def judge_gradients(self, has_higher_orders: bool) -> None:
        """Each order up to the program's, in its own modes."""
        for call, binding, place in in_progress(
            [*self._differentiable.values()], "Judging gradients"
        ):
            modes = [*binding.variables[place]][:MAX_ORDER]
            modes += ["reverse"] * (has_higher_orders and len(modes) == 1)
            for order in range(len(modes)):
                with suppress(Exception):  # it is then not among the gradients that are counted
                    self._judge_gradient(call, binding, place, modes[: order + 1])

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
                raise CannotJudgeThisCall(outcome.message)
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
            raise CannotJudgeThisCall(outcome.message)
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
                raise CannotJudgeThisCall("the referee finds no right value for it")
            raise CannotJudgeThisCall("it has no formula, and no other oracle can say")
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
        self.failures += [(call, Failure(judge, each, call.backend)) for each in kept]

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
