"""Judging the outcomes of one case: crash, then inputs, shape, dtype, structure and values."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from difffuzz.exact.number import OutOfReach, Undecided, Unspecified
from difffuzz.exact.rounding import round_to
from difffuzz.judge import screen, structure, traits
from difffuzz.judge.element import Element
from difffuzz.judge.gradients import Slopes
from difffuzz.judge.gradients.terms import Slope
from difffuzz.judge.result_dtype import is_acceptable
from difffuzz.judge.values import Values
from difffuzz.model import numerals
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, PyNumber, Shape, dtype_name
from difffuzz.model.outcome import Crashed, Foreign, Outcome, Result, Returned, Stored
from difffuzz.model.verdict import Check, Fault, Key, Severity, Verdict
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op

# The referee's share of one result: so many elements, which read so many inputs in all.
MOST_REFEREED = 256
MOST_INPUTS_READ = 8192
# It leaves the rest of a result alone after so many values that are out of its reach, or once it
# has taken this long for each value of its share. Nearly all take a hundredth of that.
MOST_STALLS = 2
MOST_STALLS_IN_A_DERIVATIVE = 24  # it needs more bits, so more are out of reach, most of them soon
MOST_SECONDS_EACH = 0.01
MOST_SOURCES = 16  # of a wrong derivative, that are checked for being wrong themselves


class Trial:
    """One case. Trials of the same call, whatever their derivatives, can share its `values`."""

    def __init__(
        self, op: Op, case: Case, most_refereed: int = MOST_REFEREED, values: Values | None = None
    ) -> None:
        self.op, self.case, self.most_refereed = op, case, most_refereed
        self.values = values or Values(op, case.undifferentiated)
        self._subject: Values | Slopes = self.values
        if case.derivatives:
            op.plan(case)
            self._subject = Slopes(self.values, case)
        self.shape = self._subject.shape
        self.accuracy = op.accuracy_on(case)
        self._inspections: dict[tuple[Stored, bool], structure.Inspection] = {}

    @property
    def cost(self) -> int:
        """How many inputs the referee reads for one element."""
        return self._subject.cost

    def of(self, case: Case) -> "Trial":
        """The same call, with other derivatives."""
        return Trial(self.op, case, self.most_refereed, self.values)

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
        if outcome.beneath and not self._beneath._is_well_formed(api, outcome.beneath):
            return Verdict()
        verdict = Verdict([] if self.case.derivatives else list(self._mutations(api, outcome)))
        if verdict.faults and self.case.target != "new":
            return verdict  # the call that gave `out` its shape had changed the input already
        if wrong_form := self._wrong_form(api, outcome):
            verdict.faults.append(wrong_form)
            return verdict

        if isinstance(outcome.result, Stored):
            verdict.faults += self._defects(api, outcome.result)
        if (result := self.dense(outcome.result)) is not None:
            is_alone = alone and focus is not None
            positions = [] if is_alone else self._to_referee(result, others)
            if focus is not None:
                positions = list(dict.fromkeys([self.position(focus), *positions]))
            numbers = ((position, result.item(position)) for position in positions)
            verdict.faults += self._wrong_numbers(api, outcome, numbers, verdict)
        return verdict

    def dense(self, result: Result) -> Array | None:
        """What a result holds, if it has a meaning."""
        if isinstance(result, Stored):
            return self._inspect(result, must_be_canonical=False).dense
        return None if isinstance(result, Foreign) else result

    def element(self, at: Shape) -> Element | Slope:
        return self._subject.element(at)

    def position(self, at: Shape) -> int:
        """The flat position of an element of the result."""
        return int(np.ravel_multi_index(at, self.shape))

    def truth(self, at: Shape, dtype: str) -> PyNumber | None:
        """One element of the exact result, rounded; None where that is undecided."""
        try:
            return round_to(self.element(at).truth, dtype)
        except Undecided:
            return None

    @cached_property
    def _beneath(self) -> "Trial":
        return self.of(self.case.beneath)

    def _is_well_formed(self, api: Api, outcome: Returned) -> bool:
        """At this order and all below. Where it is not, a derivative adds nothing to the news."""
        if outcome.beneath and not self._beneath._is_well_formed(api, outcome.beneath):
            return False
        return not self._wrong_form(api, outcome) and self.dense(outcome.result) is not None

    def _wrong_form(self, api: Api, outcome: Returned) -> Fault | None:
        result, due = outcome.result, self._subject.due(api, outcome)
        if isinstance(result, Foreign):
            return self._fault(api, "dtype", "not numeric", result.dtype, due or self.case.dtype)
        if result.shape != self.shape:
            return self._fault(api, "shape", "wrong shape", str(result.shape), str(self.shape))
        if not is_acceptable(outcome.dtype, due, api, self.case):
            return self._fault(api, "dtype", "wrong dtype", outcome.dtype, str(due))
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

    def _wrong_numbers(
        self, api: Api, outcome: Returned, numbers: Iterable[tuple[int, PyNumber]], verdict: Verdict
    ) -> list[Fault]:
        """The first element with a key stands for the others. Counts go into `verdict`."""
        faults: dict[Key, Fault] = {}
        check: Check = "gradient" if self.case.derivatives else "value"
        hearing_at, stalls = self._subject.hearings(api, outcome), 0
        is_value = not (self.case.derivatives or api.domain)
        most_stalls = MOST_STALLS_IN_A_DERIVATIVE if self.case.derivatives else MOST_STALLS
        deadline = time.monotonic() + MOST_SECONDS_EACH * max(self.most_refereed, MOST_REFEREED)
        for position, got in numbers:
            at = self._at(position)
            if stalls >= most_stalls or (verdict.refereed and time.monotonic() > deadline):
                break
            if is_value and self.values.is_plainly_right(at, got, outcome.dtype):
                verdict.refereed.add(position)
                continue
            hearing = hearing_at(at)
            try:
                if (excuses := hearing.excuses(got, with_slack=False)) is None:
                    wrong = hearing.classify(got)
                    key = self._key(api, check, wrong.symptom, wrong.traits)
                    if key in faults:
                        continue  # the slack is slow to work out, and could change nothing
                    if self._is_inherited(api, outcome, at):
                        verdict.inherited.add(position)
                    elif (excuses := hearing.excuses(got)) is None:
                        details = self._details(outcome, at, got)
                        faults[key] = Fault(
                            key, wrong.severity, allowed=hearing.tolerance(got), **details
                        )
                verdict.excused.update(excuses or ())
            except Unspecified:
                verdict.unspecified.add(position)
                continue
            except Undecided as undecided:
                verdict.undecided.add(position)
                stalls += isinstance(undecided, OutOfReach)
            verdict.refereed.add(position)
        return list(faults.values())

    def _is_inherited(self, api: Api, outcome: Returned, at: Shape) -> bool:
        """Whether this element is the derivative of one that is wrong itself, at any order."""
        if not (isinstance(self._subject, Slopes) and outcome.beneath):
            return False
        lower, given = self._beneath, outcome.beneath
        return any(
            lower._is_inherited(api, given, source)
            or any(x.at == source for x in lower.judge(api, given, focus=source, alone=True).faults)
            for source in self._subject.sources(at)[:MOST_SOURCES]
        )

    def _details(self, outcome: Returned, at: Shape, got: PyNumber) -> dict[str, Any]:
        """What a fault says of a wrong number."""
        dtype, result = outcome.dtype, outcome.result
        return {
            "got": numerals.shown(got, dtype),
            "want": numerals.shown(round_to(self.element(at).truth, dtype), dtype),
            "at": at,
            "result_dtype": dtype,
            "result_layout": result.layout if isinstance(result, Stored) else None,
        }

    def _to_referee(self, result: Array, others: Sequence[Outcome]) -> list[int]:
        most = min(self.most_refereed, max(MOST_INPUTS_READ // max(self.cost, 1), 1))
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
        held = self._traits | of_values
        return Key(api.library, self.op.name, api.name, check, symptom, held, self.case.order)

    @cached_property
    def _traits(self) -> frozenset[str]:
        return traits.of_structure(self.op, self.case)

    def _inspect(self, stored: Stored, must_be_canonical: bool) -> structure.Inspection:
        if (stored, must_be_canonical) not in self._inspections:
            inspection = structure.inspect(stored, must_be_canonical)
            self._inspections[stored, must_be_canonical] = inspection
        return self._inspections[stored, must_be_canonical]


def _both_nan(left: Array, right: Array) -> Array:
    return np.asarray((left != left) & (right != right))
