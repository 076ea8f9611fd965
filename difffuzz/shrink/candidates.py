"""Helpers for passes, which offer cases that may be simpler and need not be valid."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from difffuzz.execute.failure import Failure
from difffuzz.model.case import Case, Operand
from difffuzz.model.errors import InvalidCase
from difffuzz.model.sparse import Sparse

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
