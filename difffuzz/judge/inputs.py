"""The elements of a case's operands, by the positions that gathers work on."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, combinations
from typing import Any

import numpy as np

from difffuzz.exact.number import OutOfReach
from difffuzz.exact.terms import Counted
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, PyNumber, Shape, cast, integer_range
from difffuzz.model.sparse import Sparse
from difffuzz.ops.gathers import NOTHING

_MAX_DUPLICATES = 6  # every subset of them is tried
_MAX_COUNTED = 2**15  # distinct rows of inputs


@dataclass(frozen=True, slots=True)
class Input:
    position: int
    dtype: str
    parts: tuple[Any, ...]  # none if it is not stored, several if it is stored more than once
    layout: str | None = None  # of its array, if that is sparse

    @property
    def stored(self) -> bool:
        return bool(self.parts)

    @property
    def is_ambiguous(self) -> bool:
        """Whether adding up its duplicates, in some order, would round or overflow."""
        if len(self.parts) < 2:
            return False
        if len(self.parts) > _MAX_DUPLICATES:
            return True
        counts = range(2, len(self.parts) + 1)
        subsets = (subset for count in counts for subset in combinations(self.parts, count))
        return not all(_adds_exactly(subset, self.dtype) for subset in subsets)

    @property
    def value(self) -> PyNumber:
        total: PyNumber = sum(self.parts[1:], self.parts[0]) if self.parts else 0
        return total


class Block(list[Input]):
    """An array of inputs. With `counts`, each stands for so many equal ones."""

    def __init__(self, inputs: Iterable[Input], shape: Shape, counts: Sequence[int] = ()) -> None:
        super().__init__(inputs)
        self._shape, self._counts = shape, counts

    def changed(self, change: Callable[[Input], Input]) -> "Block":
        return Block(map(change, self), self._shape, self._counts)

    def lifted(self, lift: Callable[[Input], Any]) -> Array:
        array = np.fromiter(map(lift, self), object, len(self)).reshape(self._shape)
        if not self._counts:
            return array
        counted = array.view(Counted)
        counted.counts = list(self._counts)
        return counted


class Inputs:
    def __init__(self, case: Case) -> None:
        self._nothing = Input(NOTHING, case.dtype, ())
        self._operands = case.operands
        self._starts = [0, *accumulate(operand.size for operand in case.operands)]
        self._parts: dict[int, list[PyNumber]] = defaultdict(list)
        for start, operand in zip(self._starts, case.operands, strict=False):
            if isinstance(operand, Sparse):
                values = operand.values.ravel().tolist()
                for position, value in zip(operand.element_positions.tolist(), values, strict=True):
                    self._parts[start + position].append(value)

    def locate(self, position: int) -> tuple[int, int]:
        """The operand's place, and the flat position in it."""
        place = bisect_right(self._starts, position) - 1
        return place, position - self._starts[place]

    def span(self, place: int) -> range:
        """The positions of an operand's elements."""
        return range(self._starts[place], self._starts[place + 1])

    def pick(self, positions: Array) -> Input | Block:
        """The input at one position, or those at an array of them."""
        if positions.ndim == 0:
            return self.at(int(positions))
        return Block(map(self.at, positions.ravel().tolist()), positions.shape)

    def count(self, rows: Sequence[Array]) -> tuple[Block, ...]:
        """As `pick` for each row, with equal columns taken once. Long arrays repeat themselves."""
        places = [self.locate(int(row[0]))[0] for row in rows]
        periods = [len(self._operands[place].repeating_unit) for place in places]
        starts = [self._starts[place] for place in places]
        phases = [(row - x) % n for row, x, n in zip(rows, starts, periods, strict=True)]
        keys, counts = np.unique(np.ravel_multi_index(phases, periods), return_counts=True)
        if len(keys) > _MAX_COUNTED:
            raise OutOfReach(f"more than {_MAX_COUNTED:,} distinct terms")
        return tuple(
            Block(map(self.at, (phase + start).tolist()), keys.shape, counts.tolist())
            for phase, start in zip(np.unravel_index(keys, periods), starts, strict=True)
        )

    def at(self, position: int) -> Input:
        if position == NOTHING:
            return self._nothing
        place, offset = self.locate(position)
        operand = self._operands[place]
        if isinstance(operand, Sparse):
            return Input(
                position, operand.dtype, tuple(self._parts.get(position, ())), operand.layout
            )
        return Input(position, operand.dtype, (operand.values.item(offset),))


def _adds_exactly(parts: tuple[Any, ...], dtype: str) -> bool:
    if not all(np.isfinite(complex(part)) for part in parts):
        return True
    if isinstance(parts[0], int):
        low, high = (0, 1) if dtype == "bool" else integer_range(dtype)
        return bool(low <= sum(parts) <= high)
    held = complex(cast(sum(parts), dtype))
    return bool(np.isfinite(held)) and all(
        Fraction(getattr(held, side)) == sum(Fraction(getattr(part, side)) for part in parts)
        for side in ("real", "imag")
    )
