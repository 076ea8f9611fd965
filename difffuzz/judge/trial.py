"""Judging the outcomes of one case: crash, then inputs, shape, dtype, structure and values."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np

from difffuzz.exact.number import OutOfReach, Undecided, Unspecified
from difffuzz.exact.rounding import round_to
from difffuzz.judge import referee, screen, structure, traits
from difffuzz.judge.allowance import tolerance
from difffuzz.judge.inputs import Inputs
from difffuzz.judge.question import Element, Question, accumulator_for
from difffuzz.judge.referee import Wrong
from difffuzz.judge.result_dtype import due_dtype, is_acceptable
from difffuzz.model import numerals
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, PyNumber, Shape, dtype_name
from difffuzz.model.outcome import Crashed, Foreign, Outcome, Result, Returned, Stored
from difffuzz.model.verdict import Check, Fault, Key, Severity, Verdict
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op, options_for

# The referee's share of one result: so many elements, which read so many inputs in all.
MOST_REFEREED = 256
MOST_INPUTS_READ = 8192
# It leaves the rest of a result alone after so many values that are out of its reach, or once it
# has taken this long for each value of its share. Nearly all take a hundredth of that.
MOST_STALLS = 2
MOST_SECONDS_EACH = 0.01


class Trial:
    """One case. The exact values are worked out once, however many libraries are judged."""

    def __init__(self, op: Op, case: Case, most_refereed: int = MOST_REFEREED) -> None:
        self.op, self.case, self.most_refereed = op, case, most_refereed
        self.shape, self._pieces = op.plan(case)
        self.accuracy = op.accuracy_on(case)
        self._formula = partial(op.formula, **options_for(op.formula, case.options))
        self._elements: dict[Shape, Element] = {}
        self._inspections: dict[tuple[Stored, bool], structure.Inspection] = {}

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.case)

    def judge(
        self,
        api: Api,
        outcome: Outcome,
        others: Sequence[Outcome] = (),
        focus: Shape | None = None,
        *,
        alone: bool = False,
    ) -> Verdict:
        """`others` help to screen a large result. The element at `focus` is always refereed, and
        with `alone` no other is."""
        if isinstance(outcome, Crashed):
            fault = self._fault(api, "crash", outcome.how, outcome.message, "a result", "crash")
            return Verdict([fault])
        if not isinstance(outcome, Returned):
            return Verdict()
        verdict = Verdict(list(self._mutations(api, outcome)))
        due = due_dtype(self.op, api, self.case, outcome.promoted)
        if wrong_form := self._wrong_form(api, outcome.result, due):
            verdict.faults.append(wrong_form)
            return verdict

        if isinstance(outcome.result, Stored):
            verdict.faults += self._defects(api, outcome.result)
        if (result := self.dense(outcome.result)) is not None:
            layout = outcome.result.layout if isinstance(outcome.result, Stored) else None
            is_alone = alone and focus is not None
            positions = [] if is_alone else self._to_referee(result, others)
            if focus is not None:
                positions = list(dict.fromkeys([self.position(focus), *positions]))
            common = outcome.promoted if self.op.elementwise else None
            ask = partial(self._question, api, dtype_name(result.dtype), common, due)
            values = ((position, ask(position), result.item(position)) for position in positions)
            verdict.faults += self._wrong_values(values, layout, verdict)
        return verdict

    def dense(self, result: Result) -> Array | None:
        """What a result holds, if it has a meaning."""
        if isinstance(result, Stored):
            return self._inspect(result, must_be_canonical=False).dense
        return None if isinstance(result, Foreign) else result

    def element(self, at: Shape) -> Element:
        if at not in self._elements:
            pieces = tuple(self.inputs.pick(positions[at]) for positions in self._pieces)
            self._elements[at] = Element(self._formula, pieces)
        return self._elements[at]

    def position(self, at: Shape) -> int:
        """The flat position of an element of the result."""
        return int(np.ravel_multi_index(at, self.shape))

    def truth(self, at: Shape, dtype: str) -> PyNumber | None:
        """One element of the exact result, rounded; None where that is undecided."""
        try:
            return round_to(self.element(at).truth, dtype)
        except Undecided:
            return None

    def _wrong_form(self, api: Api, result: Result, due: str | None) -> Fault | None:
        if isinstance(result, Foreign):
            return self._fault(api, "dtype", "not numeric", result.dtype, due or self.case.dtype)
        if result.shape != self.shape:
            return self._fault(api, "shape", "wrong shape", str(result.shape), str(self.shape))
        dtype = result.dtype if isinstance(result, Stored) else dtype_name(result.dtype)
        if not is_acceptable(dtype, due, api, self.case):
            return self._fault(api, "dtype", "wrong dtype", dtype, str(due))
        return None

    def _defects(self, api: Api, result: Stored) -> Iterator[Fault]:
        want = "a well-formed sparse array"
        for symptom, seen in self._inspect(result, api.coalesces).defects.items():
            yield self._fault(api, "structure", symptom, seen, want, result_layout=result.layout)

    def _mutations(self, api: Api, outcome: Returned) -> Iterator[Fault]:
        """A library may tidy a sparse input in place, so long as it holds the same numbers."""
        for place, rewritten in outcome.rewritten.items():
            before, after = self.case.operands[place].to_dense(), self.dense(rewritten)
            if after is None or (after.shape, after.dtype) != (before.shape, before.dtype):
                got, want = "another shape or dtype", "the input unchanged"
            elif len(changed := np.argwhere((after != before) & ~_both_nan(after, before))):
                at, dtype = tuple(changed[0]), dtype_name(before.dtype)
                got, want = numerals.shown(after[at], dtype), numerals.shown(before[at], dtype)
            else:
                continue
            yield self._fault(api, "mutation", "input changed", got, want, operand=place)

    def _wrong_values(
        self, values: Iterable[tuple[int, Question, PyNumber]], layout: str | None, verdict: Verdict
    ) -> list[Fault]:
        """The first element with a key stands for the others. Counts go into `verdict`."""
        faults: dict[Key, Fault] = {}
        stalls, deadline = (
            0,
            time.monotonic() + MOST_SECONDS_EACH * max(self.most_refereed, MOST_REFEREED),
        )
        for position, question, got in values:
            try:
                excuses = referee.excuses(question, got, with_slack=False)
                if excuses is None:
                    wrong = referee.classify(self.op, question, got)
                    key = self._key(question.api, "value", wrong.symptom, wrong.traits)
                    if key in faults:
                        continue  # the slack is slow to work out, and could change nothing
                    if (excuses := referee.excuses(question, got)) is None:
                        at = self._at(position)
                        faults[key] = _value_fault(key, wrong, question, got, at, layout)
                verdict.excused.update(excuses or ())
            except Unspecified:
                verdict.unspecified.add(position)
                continue
            except Undecided as undecided:
                verdict.undecided.add(position)
                stalls += isinstance(undecided, OutOfReach)
            verdict.refereed.add(position)
            if stalls >= MOST_STALLS or time.monotonic() > deadline:
                break
        return list(faults.values())

    def _to_referee(self, result: Array, others: Sequence[Outcome]) -> list[int]:
        inputs_each = sum(prod(piece.shape[len(self.shape) :]) for piece in self._pieces)
        most = min(self.most_refereed, max(MOST_INPUTS_READ // max(inputs_each, 1), 1))
        comparable = [
            dense
            for other in (others if result.size > most else ())
            if isinstance(other, Returned) and getattr(other.result, "shape", None) == self.shape
            if (dense := self.dense(other.result)) is not None
        ]
        return screen.choose(result, comparable, most)

    def _at(self, position: int) -> Shape:
        if len(self.shape) == 1:
            return (position,)
        return tuple(map(int, np.unravel_index(position, self.shape)))

    def _question(
        self, api: Api, dtype: str, common: str | None, due: str | None, position: int
    ) -> Question:
        element, accumulator = self.element(self._at(position)), accumulator_for(dtype)
        return Question(
            self.case, api, common, due or dtype, dtype, element, self.accuracy, accumulator
        )

    def _fault(
        self,
        api: Api,
        check: Check,
        symptom: str,
        got: str,
        want: str,
        severity: Severity = "wrong",
        **details: Any,
    ) -> Fault:
        """A fault of the result as a whole."""
        key = self._key(api, check, symptom, traits.of_all_values(self.op, self.case))
        return Fault(key, severity, got, want, **details)

    def _key(self, api: Api, check: Check, symptom: str, of_values: frozenset[str]) -> Key:
        return Key(api.library, self.op.name, api.name, check, symptom, self._traits | of_values)

    @cached_property
    def _traits(self) -> frozenset[str]:
        return traits.of_structure(self.op, self.case)

    def _inspect(self, stored: Stored, must_be_canonical: bool) -> structure.Inspection:
        if (stored, must_be_canonical) not in self._inspections:
            inspection = structure.inspect(stored, must_be_canonical)
            self._inspections[stored, must_be_canonical] = inspection
        return self._inspections[stored, must_be_canonical]


def _value_fault(
    key: Key, wrong: Wrong, question: Question, got: PyNumber, at: Shape, layout: str | None
) -> Fault:
    dtype = question.dtype
    return Fault(
        key,
        wrong.severity,
        got=numerals.shown(got, dtype),
        want=numerals.shown(round_to(question.element.truth, dtype), dtype),
        at=at,
        allowed=tolerance(question, got),
        result_dtype=dtype,
        result_layout=layout,
    )


def _both_nan(left: Array, right: Array) -> Array:
    return np.asarray((left != left) & (right != right))
