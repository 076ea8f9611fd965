"""Putting the numbers of one result to the oracles."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from difffuzz.exact.number import OutOfReach, Undecided, Unsettled, Unspecified
from difffuzz.exact.rounding import round_to
from difffuzz.judge import sampling, stand_ins
from difffuzz.judge.caveats import with_any_caveat
from difffuzz.judge.oracle import Call, Comparator, Comparison, ExpectedResult, Oracle
from difffuzz.model import numerals
from difffuzz.model.clock import WALL_CLOCK
from difffuzz.model.dtypes import Array, PyNumber, Shape
from difffuzz.model.outcome import Outcome, Returned
from difffuzz.model.verdict import Check, Key, Mismatch, Verdict

if TYPE_CHECKING:
    from difffuzz.judge.case_judge import CaseJudge

MAX_INPUTS_READ = 8192  # by one oracle, for all the elements that it judges of one result
# An oracle leaves the rest of a result alone after so many values that are out of its reach, or
# once it has taken this long for each value of its share. Nearly all take a hundredth of that.
MAX_STALLS = 2
MAX_STALLS_IN_A_DERIVATIVE = 24  # it needs more bits, so more are out of reach, most of them soon
MAX_SECONDS_EACH = 0.01
MIN_SECONDS_FOR_A_RESULT = 2.5
MAX_EXPECTED = 2  # mismatches with one key and a caveat, before the like are left unjudged
MAX_SOURCES = 16  # of a wrong derivative, that are checked for being wrong themselves
# What a clock that counts work is charged for an element.
TYPICAL_ELEMENT_SECONDS = 1e-4
TYPICAL_INPUT_SECONDS = 2e-5
TYPICAL_COST_IF_OFF = 10  # times as much


class NumberCheck:
    """It adds what it finds, and what it could not judge, to the verdict."""

    def __init__(self, judge: "CaseJudge", call: Call, result: Array, verdict: Verdict) -> None:
        self._judge, self._call, self._result, self._verdict = judge, call, result, verdict
        self._clock = call.backend.clock if call.backend else WALL_CLOCK
        self._wrong: set[Key] = set()  # the first mismatch with a key stands for the others
        self._expected: Counter[Key] = Counter()
        self._settled: set[int] = set()  # as wrong or as having no right value
        self._unsettled: list[int] = []  # of the latter, those on which libraries should agree

    def run(self, others: Sequence[Outcome], focus: Shape | None, *, alone: bool) -> None:
        judge, has_ruled = self._judge, False
        first = [] if focus is None else [judge.position(focus)]
        if not self._result.size:
            return
        asked = stand_ins.Questions(judge.oracles)
        if self._call.api.original:
            asked = stand_ins.questions(judge, self._call, self._result)
            first += [] if alone and first else asked.first
            others = [*asked.screen, *others]
        for oracle in asked.oracles:
            if has_ruled and not (oracle.kind == "relation" or asked.asks_all):
                continue
            expected = judge.expected_by(oracle)
            if (comparison := expected.compare(self._call)) is None:
                continue
            has_ruled = True
            sample = [] if alone and first else self._sample(expected, comparison, others)
            positions = [x for x in dict.fromkeys(first + sample) if x not in self._settled]
            self._ask(oracle, expected, comparison, positions)
        if self._unsettled:
            self._ask_peers()
        if self._verdict.inconclusive:
            self._verdict.inconclusive -= self._verdict.decided

    def _ask_peers(self) -> None:
        places = [self._at(position) for position in self._unsettled]
        for oracle in (each for each in self._judge.oracles if each.kind == "peer"):
            expected = self._judge.expected_by(oracle)
            if comparison := expected.compare_unsettled(self._call, places):
                self._ask(oracle, expected, comparison, self._unsettled)

    def _sample(
        self, expected: ExpectedResult, comparison: Comparison, others: Sequence[Outcome]
    ) -> list[int]:
        judge = self._judge
        inputs = stand_ins.MAX_INPUTS_READ if self._call.api.original else MAX_INPUTS_READ
        most = min(judge.max_refereed, max(inputs // max(expected.cost, 1), 1))
        results = [
            judge.dense(other.result)
            for other in (others if self._result.size > most else ())
            if isinstance(other, Returned) and getattr(other.result, "shape", None) == judge.shape
        ]
        comparable = [each for each in (comparison.estimate, *results) if each is not None]
        return sampling.choose(self._result, comparable, most)

    def _ask(
        self,
        oracle: Oracle,
        expected: ExpectedResult,
        comparison: Comparison,
        positions: Sequence[int],
    ) -> None:
        judge, verdict, is_exact = self._judge, self._verdict, oracle.kind == "exact"
        ruled = verdict.refereed if is_exact else verdict.estimated.setdefault(oracle.kind, set())
        stalls_left = MAX_STALLS_IN_A_DERIVATIVE if judge.case.derivatives else MAX_STALLS
        seconds = max(MAX_SECONDS_EACH * judge.max_refereed, MIN_SECONDS_FOR_A_RESULT)
        deadline = self._clock.deadline(seconds)
        typical = TYPICAL_ELEMENT_SECONDS + TYPICAL_INPUT_SECONDS * expected.cost
        for position in positions:
            if not stalls_left or (ruled and deadline.has_passed):
                break
            at, got = self._at(position), self._result.item(position)
            self._clock.charge(typical)
            try:
                comparator = comparison.comparator(at)
                if (used := comparator.accepts(got, with_conditioning=False)) is None:
                    self._clock.charge(typical * TYPICAL_COST_IF_OFF)
                    if not self._look_closer(oracle, expected, comparator, at, got):
                        continue
                elif used:
                    verdict.excused.update(used)
            except Undecided as undecided:
                if not is_exact:
                    verdict.inconclusive.add(position)
                    continue
                if isinstance(undecided, Unspecified):
                    verdict.unspecified.add(position)
                    self._settled.add(position)
                    self._unsettled += [position] * isinstance(undecided, Unsettled)
                    continue
                verdict.undecided.add(position)
                stalls_left -= isinstance(undecided, OutOfReach)
            ruled.add(position)

    def _look_closer(
        self,
        oracle: Oracle,
        expected: ExpectedResult,
        comparator: Comparator,
        at: Shape,
        got: PyNumber,
    ) -> bool:
        """At a number that rounding alone does not explain. Returns whether it was ruled on."""
        judge, outcome, position = self._judge, self._call.outcome, self._judge.position(at)
        wrong = comparator.classify(got)
        check: Check = "gradient" if judge.case.derivatives else "value"
        key = judge.key(self._call.api, check, wrong.symptom, wrong.traits)
        if key in self._wrong or self._expected[key] >= MAX_EXPECTED:
            return False  # its conditioning is slow to work out, and could change nothing
        if _is_inherited(judge, expected, self._call, at):
            self._verdict.inherited.add(position)
        elif (used := comparator.accepts(got, with_conditioning=True)) is not None:
            self._verdict.excused.update(used)
            return True
        else:
            mismatch = Mismatch(
                key,
                wrong.severity,
                numerals.shown(got, outcome.dtype),
                numerals.shown(round_to(comparator.want, outcome.dtype), outcome.dtype),
                at,
                comparator.printed_tolerance(got),
                result_dtype=outcome.dtype,
                result_layout=getattr(outcome.result, "layout", None),
                oracle=oracle.kind,
                oracle_name="" if oracle.kind == "exact" else oracle.name,
            )
            self._verdict.add(mismatch := with_any_caveat(mismatch, lambda: judge.case))
            if mismatch.caveat:
                self._expected[key] += 1
            else:
                self._wrong.add(key)
        self._settled.add(position)
        return True

    def _at(self, position: int) -> Shape:
        shape = self._judge.shape
        return (
            (position,) if len(shape) == 1 else tuple(map(int, np.unravel_index(position, shape)))
        )


def _is_inherited(judge: "CaseJudge", expected: ExpectedResult, call: Call, at: Shape) -> bool:
    """Whether this element is the derivative of one that is wrong itself, at any order."""
    if not (outcome := call.outcome.lower_order):
        return False
    lower = judge.lower_order

    def is_wrong(source: Shape) -> bool:
        verdict = lower.verdict(call.api, outcome, call.backend, focus=source, alone=True)
        return any(each.at == source for each in verdict.all_mismatches)

    if call.api.original and not stand_ins.is_affordable(judge):
        # Its sources are too many to judge one by one.
        verdict = lower.verdict(call.api, outcome, call.backend)
        return any(each.severity != "precision" for each in verdict.all_mismatches)
    return any(
        _is_inherited(lower, lower.expected, replace(call, outcome=outcome), x) or is_wrong(x)
        for x in expected.sources(at)[:MAX_SOURCES]
    )
