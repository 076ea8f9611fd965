"""Helpers for passes, which offer cases that may be simpler and need not be valid."""

import cmath
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from difffuzz.judge.trial import Trial
from difffuzz.model import numerals
from difffuzz.model.case import Case, Operand
from difffuzz.model.errors import InvalidCase
from difffuzz.model.sparse import Sparse
from difffuzz.model.verdict import Fault
from difffuzz.ops.gathers import NOTHING


@dataclass(frozen=True, eq=False)
class Failure:
    """A case, and the fault that it shows."""

    trial: Trial
    fault: Fault

    @property
    def case(self) -> Case:
        return self.trial.case

    @property
    def is_of_one_point(self) -> bool:
        """Whether it is a wrong number that depends on one element of each operand."""
        is_wrong_number = bool(self.trial.op.elementwise) and self.fault.at is not None
        return is_wrong_number and all(len(positions) == 1 for positions in self.reads())

    @property
    def got_and_want(self) -> tuple[complex, complex]:
        """Of a wrong number."""
        fault = self.fault
        got, want = (
            numerals.read(x, str(fault.result_dtype)).item() for x in (fault.got, fault.want)
        )
        return got, want

    @property
    def relative_error(self) -> float:
        got, want = self.got_and_want
        if not (cmath.isfinite(got) and cmath.isfinite(want)) or want == 0:
            return math.inf
        error = max(abs(got.real - want.real), abs(got.imag - want.imag))
        return error / max(abs(want.real), abs(want.imag))

    @property
    def margin(self) -> float:
        """Of lost digits: the error over its allowance. Any other fault is beyond doubt."""
        if self.fault.key.symptom != "inaccurate" or not self.fault.allowed:
            return math.inf
        got, want = self.got_and_want
        return max(abs(got.real - want.real), abs(got.imag - want.imag)) / self.fault.allowed

    def reads(self) -> list[list[int]]:
        """For each operand, the flat positions on which the wrong element depends."""
        positions: list[list[int]] = [[] for _ in self.case.operands]
        if self.fault.at is not None:
            for given in self.trial.element(self.fault.at).inputs:
                if given.position != NOTHING:
                    place, position = self.trial.values.inputs.locate(given.position)
                    positions[place].append(position)
        return positions


Edit = Callable[[Operand], Operand]
Pass = Callable[[Failure], Iterable[Case]]


def edited(case: Case, edit: Callable[[int, Operand], Operand]) -> Iterator[Case]:
    """The case with every operand put through `edit`, unless a layout cannot follow."""
    with suppress(InvalidCase):
        yield replace(case, operands=tuple(edit(*each) for each in enumerate(case.operands)))


def all_then_each(case: Case, edit: Edit) -> Iterator[Case]:
    yield from edited(case, lambda _, operand: edit(operand))
    for place in range(len(case.operands) if len(case.operands) > 1 else 0):
        with suppress(InvalidCase):
            yield case.with_operand(place, edit(case.operands[place]))


def if_sparse(edit: Callable[..., Operand], *args: object, **options: object) -> Edit:
    """An edit that leaves dense operands as they are."""
    return lambda x: edit(x, *args, **options) if isinstance(x, Sparse) else x


def chunks(length: int, sizes: Iterable[int] = ()) -> Iterator[range]:
    """Stretches to try deleting, longest first; of many alike, only those near the ends."""
    halved = {-(-length // 2**power) for power in range(1, length.bit_length() + 1)}
    for size in sorted({*halved, *sizes}, reverse=True):
        starts = range(0, length, size)[::-1]
        for start in starts if len(starts) <= 8 else (starts[0], starts[1], starts[-1]):
            if size < length:
                yield range(start, min(start + size, length))
