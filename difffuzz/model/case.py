"""One call to try: an op, its operands and its options."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from difffuzz.model.dtypes import Array, Shape, dtype_name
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

    def with_operand(self, place: int, operand: Operand) -> Self:
        operands = (*self.operands[:place], operand, *self.operands[place + 1 :])
        return replace(self, operands=operands)
