"""One call to try: an op, its operands, its options, and the derivatives to take of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from string import ascii_lowercase
from typing import TYPE_CHECKING, Literal, Self, TypeVar

import numpy as np

from difffuzz.model import numerals
from difffuzz.model.derivative import Derivative, Mode, nesting_name
from difffuzz.model.dtypes import Array, Shape, cast, dtype_name, is_inexact
from difffuzz.model.options import Option
from difffuzz.model.sparse import Sparse
from difffuzz.model.views import EXPANDED_AXES, Context, OutputMode, View, fits

if TYPE_CHECKING:
    from difffuzz.model.program import Program

# The dtypes that hold Python's own numbers.
SCALAR_DTYPES = {"float": "float64", "integer": "int64", "bool": "bool", "complex": "complex128"}
OPERAND_NAMES = ascii_lowercase[:8]
MAX_ITERATIONS = 1000

T = TypeVar("T")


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
    def repeating_unit(self) -> Array:
        """The shortest run of numbers that it repeats, which may be all of them."""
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


@dataclass(frozen=True)
class Alias:
    """An operand that is passed in the memory of an earlier one, as in `f(a, a.mT)`."""

    operand: int
    base: int
    how: Literal["same", "transposed"] = "same"

    def fits(self, operands: Sequence[Operand]) -> bool:
        """Whether both are dense arrays, and the base has the axes for it."""
        if not 0 <= self.base < self.operand < len(operands):
            return False
        own, base = operands[self.operand], operands[self.base]
        return type(own) is type(base) is Dense and (self.how == "same" or len(base.shape) > 1)


@dataclass(frozen=True, eq=False)
class Case:
    """The input of one test: an op's name and its arguments, in no library's terms.

    `Case("sum", (Dense(x),), {"axis": 0})` becomes `torch.sum(a, dim=0)` in one backend and
    `np.sum(a, axis=0)` in another. Operands are called `a`, `b` and so on, by their place.

    With `derivatives`, the case's result is that derivative of the call. So the search, the
    shrinker and the corpus treat a gradient as they treat any other result.
    """

    op: str
    operands: tuple[Operand, ...]
    options: Mapping[str, Option] = field(default_factory=dict)
    derivatives: tuple[Derivative, ...] = ()  # the innermost first
    target: OutputMode = "new"
    array_options: tuple[str, ...] = ()  # the names of its last operands, which go by keyword
    aliases: tuple[Alias, ...] = ()
    iterations: int = 1  # of a call that updates its operands
    program: "Program | None" = None  # several calls in place of one; the operands are its inputs
    context: Context = "plain"
    cotangent_view: View = "contiguous"  # of its first derivative, where the rank allows

    def __post_init__(self) -> None:
        """An operand that shares memory takes its base's numbers, so it follows any edit."""
        operands = list(self.operands) if self.aliases else []
        for alias in (each for each in self.aliases if each.fits(operands)):
            values = operands[alias.base].values
            shared = values.mT.copy() if alias.how == "transposed" else values
            operands[alias.operand] = Dense(shared)
            object.__setattr__(self, "operands", tuple(operands))

    @classmethod
    def of(
        cls, op: str, operands: Sequence[Operand], options: Mapping[str, Option | Operand]
    ) -> Self:
        """From a call's arguments. An option that is an array or a `Scalar` joins the operands."""
        arrays = {name: x for name, x in options.items() if isinstance(x, Dense | Sparse)}
        plain = {name: x for name, x in options.items() if not isinstance(x, Dense | Sparse)}
        return cls(op, (*operands, *arrays.values()), plain, array_options=tuple(arrays))

    @property
    def positional(self) -> int:
        """How many of its operands are no options."""
        return len(self.operands) - len(self.array_options)

    @property
    def steps(self) -> list[str]:
        """The APIs that its program calls, in order."""
        return [step.api for step in self.program.steps] if self.program else []

    @property
    def keywords(self) -> dict[str, Option]:
        """What an op's definition may ask for by name, arrays aside."""
        return {**self.options, "iterations": self.iterations}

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
    def has_a_strided_cotangent(self) -> bool:
        return self.cotangent_view != "contiguous" and self.mode == "reverse"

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
    def longest_side(self) -> int:
        return max((side for operand in self.operands for side in operand.shape), default=0)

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
    def gradient_by(self) -> int | None:
        """The operand whose shape its result has, if any derivative is in reverse mode."""
        return next((x.wrt for x in reversed(self.derivatives) if x.mode == "reverse"), None)

    @property
    def lower_order(self) -> Self:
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

    @property
    def as_plain_call(self) -> Self:
        """It has the same result, in a new array, from contiguous operands that share nothing."""
        operands = (
            replace(x, view="contiguous") if isinstance(x, Dense) else x for x in self.operands
        )
        plain = replace(
            self, target="new", aliases=(), context="plain", cotangent_view="contiguous"
        )
        return replace(plain, operands=tuple(operands))

    def in_dtypes(self, dtypes: Mapping[str, str]) -> Self:
        """With each array converted, if its dtype is among the keys."""
        operands = (
            x.with_values(cast(x.values, dtypes[x.dtype])) if x.dtype in dtypes else x
            for x in self.operands
        )
        return replace(self, operands=tuple(operands))

    def in_modes(self, modes: Sequence[Mode]) -> Self:
        pairs = zip(self.derivatives, modes, strict=True)
        return replace(self, derivatives=tuple(replace(each, mode=mode) for each, mode in pairs))

    def with_operand(self, place: int, operand: Operand) -> Self:
        operands = (*self.operands[:place], operand, *self.operands[place + 1 :])
        return replace(self, operands=operands)

    def without_operand(self, place: int) -> Self:
        """No derivative may be by that operand or a later one."""
        options = enumerate(self.array_options, self.positional)
        return replace(
            self,
            operands=self.operands[:place] + self.operands[place + 1 :],
            array_options=tuple(name for own, name in options if own != place),
            aliases=tuple(alias for alias in self.aliases if alias.operand < place),
        )

    def as_arguments(self, items: Sequence[T]) -> tuple[Sequence[T], dict[str, T]]:
        """Split one item for each operand into those passed by position and by keyword."""
        by_keyword = zip(self.array_options, items[self.positional :], strict=True)
        return items[: self.positional], dict(by_keyword)


def operand_names(case: Case) -> list[str]:
    return [*OPERAND_NAMES[: case.positional], *case.array_options]
