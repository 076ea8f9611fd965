"""The exact elements of a derivative, in any mode and order.

With <x, y> the real part of the sum of conj(x) * y, forward mode gives f'[t]. Reverse mode gives
the g for which <g, t> = <v, f'[t]> whatever t is. So each element, in every nesting, is one
derivative of f: along a tangent for each order, and weighted by a cotangent if any mode is
reverse. Where the last such mode is, the tangent is a step in the element's own input.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, product
from math import prod

from difffuzz.exact.differences import Move
from difffuzz.exact.number import Number, OutOfReach, Undecided
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.inputs import Input
from difffuzz.judge.oracle import Call, Comparator, Comparison, ExpectedResult
from difffuzz.model.dtypes import Array, Shape, cast
from difffuzz.model.outcome import RawSparse
from difffuzz.ops.directions import directions
from difffuzz.ops.gathers import NOTHING
from difffuzz.oracles.referee.conventions import conventions_of
from difffuzz.oracles.referee.derivatives.compare import DerivativeComparator
from difffuzz.oracles.referee.derivatives.terms import FEW, DerivativeElement, Term, units_of
from difffuzz.oracles.referee.derivatives.tolerance import DerivativeTolerance
from difffuzz.oracles.referee.element import Element
from difffuzz.oracles.referee.values import ExactValues

Part = tuple[Move, complex]  # of a tangent: a direction, and its weight
EVALUATIONS = 4  # of the formula, for one derivative
DERIVATIVE_DIGITS = 17
MAX_COST = 2**18  # of one element; a larger one would take minutes


class ExactDerivatives(ExpectedResult):
    def __init__(self, judge: CaseJudge, values: ExactValues) -> None:
        super().__init__(judge)
        case = self.case
        self._values, self._inputs = values, self.dependencies.inputs
        self._places = [each.wrt for each in case.derivatives]
        self._variables = [self._inputs.span(place) for place in case.variables]
        reverse = [level for level, each in enumerate(case.derivatives) if each.mode == "reverse"]
        # The first has the cotangent of the op's result, and the last gives the shape.
        self._first_reverse, self._own = min(reverse, default=None), max(reverse, default=None)
        self._derivatives: dict[Shape, DerivativeElement] = {}
        reads, shares = prod(values.shape) * values.cost, prod(self.shape) * len(case.operands)
        readers = max(reads // max(shares, 1), 1) if reverse else 1
        self.cost = EVALUATIONS * values.cost * readers
        self._is_in_reach = self.dependencies.is_searchable and self.cost <= MAX_COST

    def compare(self, call: Call) -> Comparison:
        api, value, case = call.api, call.outcome.undifferentiated, self.case
        dtypes = [value.dtype, *(array.dtype for array in case.arrays)]
        tolerance = DerivativeTolerance(
            case.order, self.op.accuracy_on(case), dtypes, self._variables
        )
        conventions = [each for each in conventions_of(api) if each.covers_derivatives]
        is_masked = isinstance(value.result, RawSparse)
        shared = self.op, case, call.outcome.dtype, conventions, tolerance, is_masked

        def comparator(at: Shape) -> Comparator:
            derivative = self.element(at)
            of_values = (self._values.expectation(api, value, x) for x in derivative.outputs)
            expectations = [replace(each, case=case) for each in of_values]
            return DerivativeComparator(*shared, derivative, expectations)

        return Comparison(comparator)

    def truth(self, at: Shape) -> Number:
        return self.element(at).truth

    def truth_text(self, at: Shape) -> str:
        try:
            truth, terms = self.truth(at).value, self.element(at).terms
        except Undecided as reason:
            return reason.text
        try:
            has_kink = any(term.kink(self._variables) is not None for term in terms)
        except Undecided as reason:
            return f"no right value: {reason}"
        text = "0" if truth.contains(0) else str(truth.mid().str(DERIVATIVE_DIGITS, radius=False))
        return f"a kink: any slope between its sides, whose mean is {text}" if has_kink else text

    def outputs(self, at: Shape) -> list[Shape]:
        return self.element(at).outputs if self._is_in_reach else []

    def reads(self, at: Shape) -> Sequence[Input]:
        return self.element(at).read if self._is_in_reach else []

    def element(self, at: Shape) -> DerivativeElement:
        if not self._is_in_reach:
            raise OutOfReach("the derivative reads too many inputs")
        if at not in self._derivatives:
            self._derivatives[at] = self._derivative(at)
        return self._derivatives[at]

    @cached_property
    def _directions(self) -> list[Array]:
        found = directions(self.op, self.case, self._values.shape)
        return [cast(each.to_dense(), "complex128") for each in found]

    def _derivative(self, at: Shape) -> DerivativeElement:
        own = None if self._own is None else self.own_input(self._places[self._own], at)
        outputs = [at] if own is None else self.dependencies.readers(own.position)
        elements = [self._values.element(output) for output in outputs]
        read = {x.position: x for element in elements for x in element.inputs}
        read.pop(NOTHING, None)
        read = read if own is None else read | {own.position: own}
        inputs = tuple(read[position] for position in sorted(read))
        if own is not None and not own.stored:
            return DerivativeElement((), inputs, is_left_out=True)
        terms = [list(self._terms(*each, own)) for each in zip(outputs, elements, strict=True)]
        still = tuple(x for x, its_terms in zip(elements, terms, strict=True) if not its_terms)
        return DerivativeElement(tuple(chain(*terms)), inputs, still)

    def _terms(self, output: Shape, element: Element, own: Input | None) -> Iterator[Term]:
        tangents = [self._tangent(level, element, own) for level in range(len(self._places))]
        cotangent = None
        if self._first_reverse is not None:
            cotangent = complex(self._directions[self._first_reverse][output])
        for parts in product(*tangents):
            moves, weights = zip(*parts, strict=True)
            yield Term(output, element, moves, weights, cotangent)

    def _tangent(self, level: int, element: Element, own: Input | None) -> list[Part]:
        if own is not None and level == self._own:
            return [((unit,), 1j if unit.imaginary else 1) for unit in units_of(own)]
        # Reverse over reverse: the outer cotangent serves as the inner tangent.
        array = self._directions[-1 if level == self._first_reverse else level]
        span = self._inputs.span(self._places[level])
        moving = {x.position: x for x in element.inputs if x.position in span and x.stored}
        parts = []
        for position, given in moving.items():
            number = array.item(position - span.start)
            parts += [(x, number.imag if x.imaginary else number.real) for x in units_of(given)]
        if len(parts) <= FEW:
            return [((unit,), weight) for unit, weight in parts]
        return [(tuple(unit._replace(by=weight) for unit, weight in parts), 1)]
