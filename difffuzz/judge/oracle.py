"""What the judge, the shrinker and the reports may ask of an oracle.

An oracle says what a result should be. There are three steps, so that work can be shared:

    Oracle           declared once, by an op or in the registry
    ExpectedResult   made for one case, and used for every API that is given that case
    Comparator       made for one number that one API returned

Most oracles can work out a whole array in floats. Those subclass `oracles.estimate.Estimator`,
which needs one method and supplies the rest.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from difffuzz.backends.backend import HANG_SECONDS, Backend
from difffuzz.backends.dialects import dialect_of
from difffuzz.exact.number import Number, Undecided
from difffuzz.judge.inputs import Input
from difffuzz.judge.severity import Classification
from difffuzz.judge.sparse_structure import dense
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, PyNumber, Shape
from difffuzz.model.errors import CannotRun
from difffuzz.model.outcome import Returned
from difffuzz.model.verdict import OracleKind
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import NOTHING
from difffuzz.ops.op import Op

if TYPE_CHECKING:
    from difffuzz.judge.case_judge import CaseJudge

ConventionsUsed = tuple[str, ...]  # their names


class Oracle(Protocol):
    """The judge asks the strongest oracle that has something to say, and then every relation."""

    kind: OracleKind
    name: str  # it completes "... gives 2.0 where NAME gives 3.0"
    is_for_stand_ins: bool = False  # it says nothing of a library's own functions

    def applies_to(self, op: Op, case: Case) -> bool: ...

    def expected_result(self, judge: "CaseJudge") -> "ExpectedResult": ...

    def other_way(self, api: Api, case: Case) -> Api | None:
        """A call in the same library that a snippet should compare with, and not a constant."""
        return None


@dataclass(frozen=True)
class Call:
    """What one API returned for a case, and the means to make further calls."""

    api: Api
    outcome: Returned
    backend: Backend | None  # None for a result that was recorded elsewhere

    def run(self, api: Api, case: Case, *, seconds: float = HANG_SECONDS) -> Array | None:
        """A dense result, or None if that API does not give one here.

        An API of the same library runs in the same backend, and any other in its plain one.
        """
        if (backend := self._backend_for(api.library)) is None:
            return None
        is_spelled = api.spells(case) and backend.dialect.expresses(case)
        if not (is_spelled and backend.is_supported(api, case)):
            return None
        outcome = backend.run(api, case, seconds=seconds)
        return dense(outcome.result) if isinstance(outcome, Returned) else None

    def _backend_for(self, library: str) -> Backend | None:
        if self.backend is None or library in self.backend.dialect.libraries:
            return self.backend
        with suppress(CannotRun):
            return self.backend.pool.get(dialect_of(library).name)
        return None


class Comparator(Protocol):
    """An oracle's view of one element. Each method raises Undecided where it cannot say."""

    @property
    def want(self) -> Number: ...

    def accepts(self, got: PyNumber, *, with_conditioning: bool) -> ConventionsUsed | None:
        """None if `got` is wrong. Else the conventions that it needs to be right: mostly none.

        The effect of moving the inputs by a few ULP is slow to work out. So the judge asks
        without it first, and with it only about a number that it would otherwise report.
        """

    def classify(self, got: PyNumber) -> Classification:
        """How a wrong number is wrong."""

    def printed_tolerance(self, got: PyNumber) -> float:
        """For a snippet: a distance from `want` that a sound result is within, and `got` is not."""


class Comparison(NamedTuple):
    """An oracle's view of one API's result."""

    comparator: Callable[[Shape], Comparator]
    estimate: Array | None = None  # of the whole result, to pick elements of a large one by


class ExpectedResult:
    """What one oracle expects of one case. On its own, it knows only what each element reads."""

    cost = 1  # of judging one element, in inputs read; the judge samples fewer if it is high

    def __init__(self, judge: "CaseJudge") -> None:
        self.op, self.case, self.shape = judge.op, judge.case, judge.shape
        self.dependencies = judge.dependencies

    def compare(self, call: Call) -> Comparison | None:
        """None if the oracle has nothing to say about this API's result."""
        return None

    def compare_unsettled(self, call: Call, places: Sequence[Shape]) -> Comparison | None:
        """As `compare`, for a peer, of elements that the referee has found `Unsettled`."""
        return None

    def truth(self, at: Shape) -> Number:
        """The exact value of an element. Raises Undecided, as only the referee knows it."""
        raise Undecided("there is no exact formula for it")

    def truth_text(self, at: Shape) -> str:
        """As `truth`, for people."""
        return "unknown: there is no exact formula for it"

    def condition_number(self, at: Shape) -> float | None:
        return None

    def outputs(self, at: Shape) -> list[Shape]:
        """The elements of the op's own result that this one is, or is a derivative of."""
        if (place := self.case.gradient_by) is None:
            return [at]
        return self.dependencies.readers(self.own_input(place, at).position)

    def reads(self, at: Shape) -> Sequence[Input]:
        """The inputs that an element depends on."""
        if (place := self.case.gradient_by) is None:
            return self.dependencies.reads(at)
        read = [x for output in self.outputs(at) for x in self.dependencies.reads(output)]
        by_position = {x.position: x for x in (*read, self.own_input(place, at))}
        return [by_position[x] for x in sorted(by_position) if x != NOTHING]

    def sources(self, at: Shape) -> list[Shape]:
        """The elements one order down that would make this one wrong, if they were wrong."""
        if not self.case.derivatives:
            return []
        if (place := self.case.lower_order.gradient_by) is None:
            return self.outputs(at)
        if self.case.derivatives[-1].mode == "forward":
            return [at]
        span, shape = self.dependencies.inputs.span(place), self.case.operands[place].shape
        offsets = [x.position - span.start for x in self.reads(at) if x.position in span]
        return [tuple(map(int, np.unravel_index(offset, shape))) for offset in offsets]

    def own_input(self, place: int, at: Shape) -> Input:
        """Of a gradient by that operand: the input that this element stands for."""
        inputs = self.dependencies.inputs
        return inputs.at(inputs.span(place)[int(np.ravel_multi_index(at, self.shape))])
