"""The exact elements of an op's result, and the questions that the referee is asked about them."""

import cmath
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from math import prod
from typing import NoReturn

from difffuzz.exact.number import OutOfReach, Undecided, Unspecified
from difffuzz.exact.rounding import round_to
from difffuzz.judge.allowance import FUNCTION_ULPS
from difffuzz.judge.element import Element
from difffuzz.judge.inputs import Inputs
from difffuzz.judge.question import Question, accumulator_for
from difffuzz.judge.referee import Hearing, ValueHearing
from difffuzz.judge.result_dtype import due_dtype
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_FLOATS, PyNumber, Shape, float_format
from difffuzz.model.outcome import Returned
from difffuzz.ops.api import Api
from difffuzz.ops.op import MOST_LISTED, Accuracy, Op
from difffuzz.ops.options import options_for


class Values:
    """Each is worked out once, however many libraries and derivatives are judged."""

    def __init__(self, op: Op, case: Case) -> None:
        self.op, self.case = op, case
        self.shape, self.pieces, self._given = op.plan(case)
        self.accuracy = op.accuracy_on(case)
        self._formula = partial(op.formula, **options_for(op.formula, case.options))
        self._scale = op.scale and partial(op.scale, **options_for(op.scale, case.options))
        self._elements: dict[Shape, Element] = {}
        self._rounded: dict[tuple[Shape, str], PyNumber | None] = {}

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.case)

    @property
    def variables(self) -> list[range]:
        """The positions of the inputs that a derivative can be taken by."""
        return [self.inputs.span(place) for place in self.case.variables]

    @property
    def cost(self) -> int:
        """How many inputs the referee reads for one element."""
        return sum(prod(piece.shape[len(self.shape) :]) for piece in self.pieces)

    def element(self, at: Shape) -> Element:
        if at not in self._elements:
            self._elements[at] = self._element(at)
        return self._elements[at]

    def is_plainly_right(self, at: Shape, got: PyNumber, dtype: str) -> bool:
        """Most values are, and need no hearing. Zeros get one, for their signs."""
        if (at, dtype) not in self._rounded:
            try:
                self._rounded[at, dtype] = round_to(self.element(at).truth, dtype)
            except Undecided:
                self._rounded[at, dtype] = None
        want = self._rounded[at, dtype]
        if got == want:
            return bool(got or self.case.sparse_operands or isinstance(got, int))
        is_function = self.accuracy is Accuracy.FUNCTION and dtype in FULL_FLOATS
        if not (is_function and want and cmath.isfinite(want)):
            return False
        return abs(got - want) <= abs(want) * float_format(dtype).eps * FUNCTION_ULPS / 4

    def due(self, api: Api, outcome: Returned) -> str | None:
        return due_dtype(self.op, api, self.case, outcome.promoted) or outcome.eager_dtype

    def questions(self, api: Api, outcome: Returned) -> Callable[[Shape], Question]:
        dtype = outcome.dtype
        common = outcome.promoted if self.op.elementwise else None
        due, accumulator = self.due(api, outcome) or dtype, accumulator_for(dtype)
        return lambda at: Question(
            self.case, api, common, due, dtype, self.element(at), self.accuracy, accumulator
        )

    def hearings(self, api: Api, outcome: Returned) -> Callable[[Shape], Hearing]:
        question = self.questions(api, outcome)
        return lambda at: ValueHearing(self.op, question(at))

    def _element(self, at: Shape) -> Element:
        given = self._given(at) if self._given else ()
        formula = partial(self._formula, *given)
        rows = [positions[at] for positions in self.pieces]
        try:
            is_counted = self.op.is_order_free and rows[0].size > MOST_LISTED
            pieces = self.inputs.count(rows) if is_counted else tuple(map(self.inputs.pick, rows))
        except OutOfReach as reason:
            return Element(partial(_refuse, reason), ())
        element = Element(
            formula, pieces, scale_formula=self._scale and partial(self._scale, *given)
        )
        if self.op.finite_only and not all(cmath.isfinite(x.value) for x in element.inputs):
            problem = Unspecified("each algorithm makes something else of an inf or NaN")
            return replace(element, formula=partial(_refuse, problem))
        return element


def _refuse(reason: Undecided, *_: object) -> NoReturn:
    raise reason.with_traceback(None)
