"""Which inputs each element of an op's result reads, by its gather."""

from contextlib import suppress
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from difffuzz.exact.number import OutOfReach
from difffuzz.judge.inputs import Block, Input, Inputs
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Shape
from difffuzz.ops.gathers import MAX_GATHERED
from difffuzz.ops.op import MAX_LISTED, Op


class Dependencies:
    """Of one call. Raises InvalidCase unless the case is one of the op's."""

    def __init__(self, op: Op, case: Case) -> None:
        self.op, self.case = op, case
        self.shape, self._pieces, self._given = op.plan(case)

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.case)

    @property
    def inputs_per_element(self) -> int:
        return sum(prod(piece.shape[len(self.shape) :]) for piece in self._pieces)

    @property
    def is_searchable(self) -> bool:
        """Whether it is small enough to find the elements that read an input, for a derivative."""
        is_counted = self.op.is_order_free and max(x.shape[-1] for x in self._pieces) > MAX_LISTED
        return not is_counted and sum(piece.size for piece in self._pieces) <= MAX_GATHERED

    def given(self, at: Shape) -> tuple[Any, ...]:
        """What the gather tells a formula about this element, before its inputs."""
        return self._given(at) if self._given else ()

    def pieces(self, at: Shape) -> tuple[Input | Block, ...]:
        """An element's inputs, as the gather has grouped them. Raises OutOfReach."""
        rows = [positions[at] for positions in self._pieces]
        is_counted = self.op.is_order_free and rows[0].size > MAX_LISTED
        return self.inputs.count(rows) if is_counted else tuple(map(self.inputs.pick, rows))

    def reads(self, at: Shape) -> list[Input]:
        """As `pieces`, in one list. It is empty if they are too many to list."""
        with suppress(OutOfReach):
            pieces = self.pieces(at)
            return [x for piece in pieces for x in (piece if isinstance(piece, Block) else [piece])]
        return []

    def readers(self, position: int) -> list[Shape]:
        """The elements that read the input at this position. None, unless it is searchable."""
        if not self.is_searchable:
            return []
        found = (np.argwhere(piece == position)[:, : len(self.shape)] for piece in self._pieces)
        return list(dict.fromkeys(tuple(row) for rows in found for row in rows.tolist()))
