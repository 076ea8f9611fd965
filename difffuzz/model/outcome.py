"""What a library did with a case."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from difffuzz.model.dtypes import Array, Shape, dtype_name

Crash = Literal["died", "hang", "internal assertion", "compiler error"]
CRASHES = get_args(Crash)


@dataclass(frozen=True, eq=False)
class RawSparse:
    """A library's sparse array as it lies in memory, which may be malformed.

    `indices` is (*batch, entries, sparse axes) for COO. In a compressed layout it is
    (*batch, entries), and `starts` says where each row or column begins.
    """

    layout: str
    shape: Shape
    indices: Array
    values: Array
    starts: Array | None
    block: Shape
    claims_sorted: bool
    claims_unique: bool
    padded: bool  # entries out of range are unused slots, not errors

    @property
    def dtype(self) -> str:
        return dtype_name(self.values.dtype)


@dataclass(frozen=True)
class NonArray:
    """A result that is not an array of a dtype we know."""

    dtype: str


Result = Array | RawSparse | NonArray


@dataclass(frozen=True, eq=False)
class Returned:
    result: Result
    promoted: str | None = None  # the operands' common dtype, by the library's own rules
    rewritten: Mapping[int, Result] = field(default_factory=dict)  # by place
    lower_order: "Returned | None" = None  # of a derivative: what it gave for one order less
    uncompiled_dtype: str | None = None  # of a compiled call: what the same call gave uncompiled

    @property
    def dtype(self) -> str:
        result = self.result
        return (
            result.dtype if isinstance(result, RawSparse | NonArray) else dtype_name(result.dtype)
        )

    @property
    def undifferentiated(self) -> "Returned":
        return self.lower_order.undifferentiated if self.lower_order else self


@dataclass(frozen=True)
class Refused:
    """The library raised. That is its right, and no finding."""

    message: str


@dataclass(frozen=True)
class Obstructed(Refused):
    """The machine kept the call from running, as by a lack of memory. That says nothing of the
    library, not even that it refuses the call."""


@dataclass(frozen=True)
class Crashed:
    how: Crash
    message: str


Outcome = Returned | Refused | Crashed


def is_hang(outcome: Outcome | None) -> bool:
    return isinstance(outcome, Crashed) and outcome.how == "hang"
