"""One call to try: an op, its operands, its options, and the derivatives to take of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from string import ascii_lowercase
from typing import Self

from difffuzz.model.derivative import Derivative, Mode, nesting_name
from difffuzz.model.dtypes import Array, Shape, dtype_name, is_inexact
from difffuzz.model.sparse import Sparse

# The dtypes that hold Python's own numbers.
SCALAR_DTYPES = {"float": "float64", "integer": "int64", "bool": "bool", "complex": "complex128"}


@dataclass(frozen=True, eq=False)
class Dense:
    values: Array

    @property
    def dtype(self) -> str:
        return dtype_name(self.values.dtype)

    @property
    def shape(self) -> Shape:
        return self.values.shape

    @property
    def size(self) -> int:
        return self.values.size

    def to_dense(self) -> Array:
        return self.values

    def with_values(self, values: Array) -> Self:
        return replace(self, values=values)


class Scalar(Dense):
    """A Python number, held as a 0-d array of one of SCALAR_DTYPES."""


Operand = Dense | Sparse
Option = bool | int | float | tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Case:
    op: str
    operands: tuple[Operand, ...]
    options: Mapping[str, Option] = field(default_factory=dict)
    derivatives: tuple[Derivative, ...] = ()  # the innermost first

    @property
    def arrays(self) -> list[Operand]:
        """The operands that are not Python numbers."""
        return [operand for operand in self.operands if not isinstance(operand, Scalar)]

    @property
    def sparse_operands(self) -> list[Sparse]:
        return [operand for operand in self.operands if isinstance(operand, Sparse)]

    @property
    def dtype(self) -> str:
        return self.arrays[0].dtype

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
    return list(ascii_lowercase[: len(case.operands)])
