"""The exact elements of a derivative, in any mode and order.

With <x, y> the real part of the sum of conj(x) * y, forward mode gives f'[t]. Reverse mode gives
the g for which <g, t> = <v, f'[t]> whatever t is. So each element, in every nesting, is one
derivative of f: along a tangent for each order, and weighted by a cotangent if any mode is
reverse. Where the last such mode is, the tangent is a step in the element's own input.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, product
from math import prod

import numpy as np

from difffuzz.exact.differences import Move
from difffuzz.judge.element import Element
from difffuzz.judge.gradients.hearing import SlopeHearing
from difffuzz.judge.gradients.leeway import Leeway
from difffuzz.judge.gradients.terms import FEW, Slope, Term, units_of
from difffuzz.judge.inputs import Input
from difffuzz.judge.referee import Hearing
from difffuzz.judge.values import Values
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape, cast
from difffuzz.model.outcome import Returned, Stored
from difffuzz.ops.api import Api
from difffuzz.ops.directions import directions
from difffuzz.ops.gathers import NOTHING

Part = tuple[Move, complex]  # of a tangent: a direction, and its weight
EVALUATIONS = 4  # of the formula, for one derivative


class Slopes:
    def __init__(self, values: Values, case: Case) -> None:
        self._values, self._case = values, case
        self._places = [each.wrt for each in case.derivatives]
        reverse = [level for level, each in enumerate(case.derivatives) if each.mode == "reverse"]
        # The first has the cotangent of the op's result, and the last gives the shape.
        self._first_reverse, self._own = min(reverse, default=None), max(reverse, default=None)
        self._operand = None if self._own is None else case.operands[self._places[self._own]]
        self.shape = values.shape if self._operand is None else self._operand.shape
        self._slopes: dict[Shape, Slope] = {}

    @property
    def cost(self) -> int:
        """How many inputs the referee reads for one element."""
        each, readers = self._values.cost, 1
        if self._operand is not None:
            reads = prod(self._values.shape) * each
            readers = max(reads // max(self._operand.size * len(self._case.operands), 1), 1)
        return EVALUATIONS * each * readers

    def element(self, at: Shape) -> Slope:
        if at not in self._slopes:
            self._slopes[at] = self._slope(at)
        return self._slopes[at]

    def due(self, api: Api, outcome: Returned) -> str | None:
        """A cotangent comes back in its operand's dtype, and a tangent in the value's."""
        return outcome.undifferentiated.dtype if self._operand is None else self._operand.dtype

    def hearings(self, api: Api, outcome: Returned) -> Callable[[Shape], Hearing]:
        value, case = outcome.undifferentiated, self._case
        question = self._values.questions(api, value)
        dtypes = [value.dtype, *(array.dtype for array in case.arrays)]
        leeway = Leeway(
            case.order, self._values.op.accuracy_on(case), dtypes, self._values.variables
        )
        is_masked = isinstance(value.result, Stored)
        hear = partial(SlopeHearing, self._values.op, case, outcome.dtype, leeway, is_masked)

        def hearing(at: Shape) -> Hearing:
            slope = self.element(at)
            return hear(slope, [replace(question(output), case=case) for output in slope.outputs])

        return hearing

    def sources(self, at: Shape) -> list[Shape]:
        """The elements that this one is a derivative of, in the result of one order less."""
        slope, inner = self.element(at), self._case.derivatives[0]
        if len(self._places) == 1 or inner.mode == "forward":
            return slope.outputs
        if self._own == 0:
            return [at]
        span, shape = self._values.inputs.span(inner.wrt), self._case.operands[inner.wrt].shape
        offsets = [x.position - span.start for x in slope.inputs if x.position in span]
        return [tuple(map(int, np.unravel_index(offset, shape))) for offset in offsets]

    @cached_property
    def _directions(self) -> list[Array]:
        found = directions(self._values.op, self._case, self._values.shape)
        return [cast(each.to_dense(), "complex128") for each in found]

    def _slope(self, at: Shape) -> Slope:
        own = None if self._own is None else self._input_at(self._places[self._own], at)
        outputs = [at] if own is None else self._readers(own.position)
        elements = [self._values.element(output) for output in outputs]
        read = {x.position: x for element in elements for x in element.inputs}
        read.pop(NOTHING, None)
        read = read if own is None else read | {own.position: own}
        inputs = tuple(read[position] for position in sorted(read))
        if own is not None and not own.stored:
            return Slope((), inputs, is_left_out=True)
        terms = [list(self._terms(*each, own)) for each in zip(outputs, elements, strict=True)]
        still = tuple(x for x, its_terms in zip(elements, terms, strict=True) if not its_terms)
        return Slope(tuple(chain(*terms)), inputs, still)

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
        span = self._values.inputs.span(self._places[level])
        moving = {x.position: x for x in element.inputs if x.position in span and x.stored}
        parts = []
        for position, given in moving.items():
            number = array.item(position - span.start)
            parts += [(x, number.imag if x.imaginary else number.real) for x in units_of(given)]
        if len(parts) <= FEW:
            return [((unit,), weight) for unit, weight in parts]
        return [(tuple(unit._replace(by=weight) for unit, weight in parts), 1)]

    def _input_at(self, place: int, at: Shape) -> Input:
        inputs = self._values.inputs
        return inputs.at(inputs.span(place)[int(np.ravel_multi_index(at, self.shape))])

    def _readers(self, position: int) -> list[Shape]:
        """The elements of the op's result that read this input."""
        rank = len(self._values.shape)
        found = (np.argwhere(piece == position)[:, :rank] for piece in self._values.pieces)
        return list(dict.fromkeys(tuple(row) for rows in found for row in rows.tolist()))
