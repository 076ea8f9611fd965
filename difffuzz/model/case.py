"""One call to try: an op, its operands, its options, and the derivatives to take of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from string import ascii_lowercase
from typing import Self

import numpy as np

from difffuzz.model import numerals
from difffuzz.model.derivative import Derivative, Mode, nesting_name
from difffuzz.model.dtypes import Array, Shape, dtype_name, is_inexact
from difffuzz.model.sparse import Sparse
from difffuzz.model.views import EXPANDED_AXES, Target, View, fits

# The dtypes that hold Python's own numbers.
SCALAR_DTYPES = {"float": "float64", "integer": "int64", "bool": "bool", "complex": "complex128"}
OPERAND_NAMES = ascii_lowercase[:8]


@dataclass(frozen=True, eq=False)
class Dense:
    values: Array
    view: View = "contiguous"

    def __post_init__(self) -> None:
        if self.view in EXPANDED_AXES and fits(self.view, self.shape):
            first = np.take(self.values, [0], EXPANDED_AXES[self.view])
            object.__setattr__(self, "values", np.broadcast_to(first, self.shape).copy())

    @property
    def dtype(self) -> str:
        return dtype_name(self.values.dtype)

    @property
    def shape(self) -> Shape:
        return self.values.shape

    @property
    def size(self) -> int:
        return self.values.size

    @cached_property
    def motif(self) -> Array:
        """The run of numbers that it repeats, which may be all of them."""
        flat = self.values.ravel()
        return flat[: numerals.period(flat)]

    def to_dense(self) -> Array:
        return self.values

    def with_values(self, values: Array) -> Self:
        return replace(self, values=values)


class Scalar(Dense):
    """A Python number, held as a 0-d array of one of SCALAR_DTYPES."""


class Index(Dense):
    """Indices, counts or a mask: it says where the numbers go, and takes no part in promotion."""


Operand = Dense | Sparse
Option = bool | int | float | str | tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Case:
    op: str
    operands: tuple[Operand, ...]
    options: Mapping[str, Option] = field(default_factory=dict)
    derivatives: tuple[Derivative, ...] = ()  # the innermost first
    target: Target = "new"

    @property
    def arrays(self) -> list[Operand]:
        """The operands that are neither Python numbers nor indices."""
        return [operand for operand in self.operands if not isinstance(operand, Scalar | Index)]

    @property
    def views(self) -> list[View]:
        """Those of its operands that are not contiguous."""
        dense = (operand for operand in self.operands if isinstance(operand, Dense))
        return [operand.view for operand in dense if operand.view != "contiguous"]

    @property
    def sparse_operands(self) -> list[Sparse]:
        return [operand for operand in self.operands if isinstance(operand, Sparse)]

    @property
    def dtype(self) -> str:
        """The first array's. An op that has none is told which to give, or gives indices."""
        return self.arrays[0].dtype if self.arrays else str(self.options.get("dtype", "int64"))

    @property
    def elements(self) -> int:
        return sum(operand.size for operand in self.operands)

    @property
    def variables(self) -> list[int]:
        """The places that a derivative can be taken by. Repeated entries have no one gradient."""
        return [
            place
            for place, x in enumerate(self.operands)
            if is_inexact(x.dtype) and not isinstance(x, Scalar)
            if not (isinstance(x, Sparse) and x.has_duplicates)
        ]

    @property
    def order(self) -> int:
        return len(self.derivatives)

    @property
    def mode(self) -> str:
        return nesting_name([each.mode for each in self.derivatives])

    @property
    def wrt(self) -> list[str]:
        """The name of the operand that varies in each derivative."""
        return [operand_names(self)[each.wrt] for each in self.derivatives]

    @property
    def beneath(self) -> Self:
        """The case that this one is the derivative of."""
        return replace(self, derivatives=self.derivatives[:-1])

    @property
    def undifferentiated(self) -> Self:
        return replace(self, derivatives=()) if self.derivatives else self

    @property
    def swapped(self) -> Self:
        last = len(self.operands) - 1
        derivatives = tuple(replace(each, wrt=last - each.wrt) for each in self.derivatives)
        return replace(self, operands=self.operands[::-1], derivatives=derivatives)

    def in_modes(self, modes: Sequence[Mode]) -> Self:
        pairs = zip(self.derivatives, modes, strict=True)
        return replace(self, derivatives=tuple(replace(each, mode=mode) for each, mode in pairs))

    def with_operand(self, place: int, operand: Operand) -> Self:
        operands = (*self.operands[:place], operand, *self.operands[place + 1 :])
        return replace(self, operands=operands)


def operand_names(case: Case) -> list[str]:
    return list(OPERAND_NAMES[: len(case.operands)])
