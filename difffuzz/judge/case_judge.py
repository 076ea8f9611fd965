"""Judging the outcomes of one case: crash, then inputs, shape, dtype, structure and numbers."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from difffuzz.backends.backend import Backend
from difffuzz.exact.number import Undecided
from difffuzz.exact.rounding import round_to
from difffuzz.judge import sparse_structure, stand_ins, traits
from difffuzz.judge.caveats import with_any_caveat
from difffuzz.judge.dependencies import Dependencies
from difffuzz.judge.numbers import NumberCheck
from difffuzz.judge.oracle import Call, ExpectedResult, Oracle
from difffuzz.judge.result_dtype import expected_dtype, is_acceptable
from difffuzz.model import numerals
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, PyNumber, Shape, dtype_name
from difffuzz.model.outcome import Crashed, NonArray, Outcome, RawSparse, Refused, Result, Returned
from difffuzz.model.verdict import (
    LIBRARY_TOO,
    ORACLE_KINDS,
    Check,
    Key,
    Mismatch,
    OracleKind,
    Severity,
    Verdict,
)
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op
from difffuzz.registry import REGISTRY

MAX_REFEREED = 256  # elements of one result, unless the judge is told otherwise
MAX_DERIVATIVE_COST = 2**15  # of one element; a case over it is not worth judging


class CaseJudge:
    """Says what is wrong with any API's outcome for one case.

        judge = CaseJudge(op, case)
        verdict = judge.verdict(api, backend.run(api, case), backend)
        for mismatch in verdict.mismatches: ...

    It checks what needs no oracle itself: crashes, changed inputs, the shape, the dtype and a
    sparse result's structure. The numbers go to its oracles: by default the op's own, and those
    in the registry that apply. What they work out is kept for the next API.

    Raises InvalidCase unless the case is one of the op's.
    """

    def __init__(
        self,
        op: Op,
        case: Case,
        max_refereed: int = MAX_REFEREED,
        oracles: Sequence[Oracle] | None = None,
        undifferentiated: "CaseJudge | None" = None,
    ) -> None:
        self.op, self.case, self.max_refereed = op, case, max_refereed
        self._offered = [*op.oracles, *REGISTRY.oracles] if oracles is None else oracles
        self._undifferentiated: CaseJudge | None = None
        self.dependencies: Dependencies
        if case.derivatives:
            self._undifferentiated = undifferentiated or CaseJudge(
                op, case.undifferentiated, max_refereed, oracles
            )
            self.dependencies = self._undifferentiated.dependencies
            op.plan(case)
        else:
            self.dependencies = Dependencies(op, case)
        place = case.gradient_by
        self.shape: Shape = self.dependencies.shape if place is None else case.operands[place].shape
        self.accuracy = op.accuracy_on(case)
        self._expected: dict[Oracle, ExpectedResult] = {}
        self._inspections: dict[tuple[RawSparse, bool], sparse_structure.Inspection] = {}

    @cached_property
    def usable_oracles(self) -> list[Oracle]:
        """The strongest first."""
        usable = (each for each in self._offered if each.applies_to(self.op, self.case))
        return sorted(usable, key=lambda each: ORACLE_KINDS.index(each.kind))

    @cached_property
    def oracles(self) -> list[Oracle]:
        """Those of them that can judge any API."""
        return [each for each in self.usable_oracles if not each.is_for_stand_ins]

    @cached_property
    def expected(self) -> ExpectedResult:
        """By its strongest oracle."""
        return self.expected_by(self.oracles[0]) if self.oracles else ExpectedResult(self)

    def expected_by(self, oracle: Oracle) -> ExpectedResult:
        if oracle not in self._expected:
            self._expected[oracle] = oracle.expected_result(self)
        return self._expected[oracle]

    def oracle_of(self, mismatch: Mismatch) -> Oracle | None:
        """None if this difffuzz has no such oracle for the case."""
        alike = (each for each in self.usable_oracles if each.kind == mismatch.oracle)
        return next((x for x in alike if mismatch.oracle_name in ("", x.name)), None)

    @property
    def undifferentiated(self) -> "CaseJudge":
        return self._undifferentiated or self

    @cached_property
    def lower_order(self) -> "CaseJudge":
        return self.of(self.case.lower_order)

    def of(self, case: Case) -> "CaseJudge":
        """The same call with other derivatives. The work on its values is shared."""
        if not case.derivatives:
            return self.undifferentiated
        return CaseJudge(self.op, case, self.max_refereed, self._offered, self.undifferentiated)

    def verdict(
        self,
        api: Api,
        outcome: Outcome,
        backend: Backend | None = None,
        *,
        others: Sequence[Outcome] = (),
        focus: Shape | None = None,
        alone: bool = False,
    ) -> Verdict:
        """Oracles that make further calls need the `backend`.

        A large result is sampled, first where it differs from the `others`. The element at
        `focus` is always judged, and with `alone` no other is.

        A stand-in is blamed only on a call that the library's own function takes.
        """
        verdict = self._verdict(api, outcome, backend, others, focus, alone)
        if not (verdict.mismatches and api.original and backend):
            return verdict
        if isinstance(its := backend.run(api.original, self.case), Refused):
            return Verdict()
        found, verdict.mismatches = verdict.mismatches, []
        library_error = stand_ins.worst_error(self, api, its, backend)
        for each in found:
            of_library = self._verdict(api, its, backend, (), each.at, alone=True)
            if not stand_ins.is_shared(each, of_library, library_error):
                verdict.add(each)
            elif each.at is None or each.oracle == "exact":
                verdict.add(each.with_trait(LIBRARY_TOO))
            else:  # where an estimate blames both, it is the likeliest of the three to be wrong
                verdict.set_aside(self.position(each.at))
        return verdict

    def _verdict(
        self,
        api: Api,
        outcome: Outcome,
        backend: Backend | None,
        others: Sequence[Outcome],
        focus: Shape | None,
        alone: bool,
    ) -> Verdict:
        if isinstance(outcome, Crashed):
            crash = self._mismatch(api, "crash", outcome.how, outcome.message, "a result", "crash")
            return Verdict.of([crash])
        if not isinstance(outcome, Returned):
            return Verdict()
        if outcome.lower_order and not self.lower_order._is_well_formed(api, outcome.lower_order):
            return Verdict()
        verdict = Verdict.of([] if self.case.derivatives else self._mutations(api, outcome))
        if verdict.all_mismatches and self.case.target != "new":
            return verdict  # the call that gave `out` its shape had changed the input already
        if wrong_form := self._wrong_form(api, outcome):
            verdict.add(wrong_form)
            return verdict

        if isinstance(outcome.result, RawSparse):
            for defect in self._defects(api, outcome.result):
                verdict.add(defect)
        if (result := self.dense(outcome.result)) is not None:
            verdict.is_empty = result.size == 0
            check = NumberCheck(self, Call(api, outcome, backend), result, verdict)
            check.run(others, focus, alone=alone)
        return verdict

    def dense(self, result: Result) -> Array | None:
        """What a result holds, if it has a meaning."""
        if isinstance(result, RawSparse):
            return self._inspect(result, must_be_canonical=False).dense
        return sparse_structure.dense(result)

    def position(self, at: Shape) -> int:
        """The flat position of an element of the result."""
        return int(np.ravel_multi_index(at, self.shape))

    def truth(self, at: Shape, dtype: str) -> PyNumber | None:
        """One element of the exact result, rounded; None where that is not known."""
        try:
            return round_to(self.expected.truth(at), dtype)
        except Undecided:
            return None

    def key(self, api: Api, check: Check, symptom: str, of_values: frozenset[str]) -> Key:
        held = self._traits | of_values
        return Key(api.owner, self.op.name, api.name, check, symptom, held, self.case.order)

    def _is_well_formed(self, api: Api, outcome: Returned) -> bool:
        """At this order and all below. Where it is not, a derivative adds nothing to the news."""
        if outcome.lower_order and not self.lower_order._is_well_formed(api, outcome.lower_order):
            return False
        return not self._wrong_form(api, outcome) and self.dense(outcome.result) is not None

    def _wrong_form(self, api: Api, outcome: Returned) -> Mismatch | None:
        result, dtype = outcome.result, expected_dtype(self.op, api, self.case, outcome)
        mismatch = partial(self._mismatch, api)
        if isinstance(result, NonArray):
            return mismatch("dtype", "not numeric", result.dtype, dtype or self.case.dtype)
        if result.shape != self.shape:
            return mismatch("shape", "wrong shape", str(result.shape), str(self.shape))
        if not is_acceptable(outcome.dtype, dtype, api, self.case):
            return mismatch("dtype", "wrong dtype", outcome.dtype, str(dtype))
        return None

    def _defects(self, api: Api, result: RawSparse) -> Iterator[Mismatch]:
        want = "a well-formed sparse array"
        for symptom, seen in self._inspect(result, api.coalesces).defects.items():
            yield self._mismatch(api, "structure", symptom, seen, want, result_layout=result.layout)

    def _mutations(self, api: Api, outcome: Returned) -> Iterator[Mismatch]:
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
            yield self._mismatch(api, "mutation", "input changed", got, want, operand=place)

    def _mismatch(
        self,
        api: Api,
        check: Check,
        symptom: str,
        got: str,
        want: str,
        severity: Severity = "wrong",
        **details: Any,
    ) -> Mismatch:
        """Of the result as a whole. That is held to the op's declaration, formula or not."""
        key = self.key(api, check, symptom, traits.of_all_values(self.op, self.case))
        oracle: OracleKind = "exact" if self.op.has_exact() else "reference"
        mismatch = Mismatch(key, severity, got, want, oracle=oracle, **details)
        return with_any_caveat(mismatch, lambda: self.case)

    @cached_property
    def _traits(self) -> frozenset[str]:
        return traits.of_structure(self.op, self.case)

    def _inspect(self, stored: RawSparse, must_be_canonical: bool) -> sparse_structure.Inspection:
        if (stored, must_be_canonical) not in self._inspections:
            inspection = sparse_structure.inspect(stored, must_be_canonical)
            self._inspections[stored, must_be_canonical] = inspection
        return self._inspections[stored, must_be_canonical]


def _both_nan(left: Array, right: Array) -> Array:
    return np.asarray((left != left) & (right != right))
