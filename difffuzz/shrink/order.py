"""The one order of simplicity. Every step of a shrink goes down it, so every shrink ends."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from difffuzz.judge import traits
from difffuzz.model import numerals
from difffuzz.model.case import Case, Operand
from difffuzz.model.derivative import nestings
from difffuzz.model.dtypes import DTYPES, PyNumber, cast, float_format, is_inexact
from difffuzz.model.options import Option
from difffuzz.model.sparse import LAYOUTS, Sparse
from difffuzz.model.views import CONTEXTS, OUTPUT_MODES, VIEWS
from difffuzz.ops.op import Op

# A case has some layout and some kind of dtype, and a sparse operand made dense stays broadcast.
_TRADEABLE = frozenset({*LAYOUTS, *traits.KINDS, "broadcast-dense"})
_PLAINER = {"inf": {"nan", "huge", "large"}, "tiny": {"zero"}}
MAX_READ_SINGLY = 32  # values of one operand; beyond that only their number matters


@dataclass(frozen=True)
class Complexity:
    traits: frozenset[str]
    rank: tuple[int, ...]

    def __lt__(self, other: "Complexity") -> bool:
        """A step may not bring in a trait, lest it slip to another fault that needs that one."""
        return self.traits <= other.traits and self.rank < other.rank


def binding_traits(held: frozenset[str]) -> frozenset[str]:
    """The traits that a step can only lose. Some may be traded for plainer ones."""
    held = frozenset(trait for trait in held if not trait.startswith((traits.MODE, traits.WRT)))
    return held.union(*(_PLAINER[trait] for trait in held & _PLAINER.keys())) - _TRADEABLE


def complexity(op: Op, case: Case) -> Complexity:
    every = traits.of_structure(op, case) | traits.of_all_values(op, case)
    # Maintainers close reports that need a subnormal number, so none is brought in.
    fixed = binding_traits(every) | (
        {"subnormal"} if any(map(_has_subnormal, case.operands)) else set()
    )
    rank = (
        case.order,
        OUTPUT_MODES.index(case.target) + CONTEXTS.index(case.context),
        sum(map(VIEWS.index, [*case.views, case.cotangent_view])),
        nestings(case.order).index(tuple(each.mode for each in case.derivatives)),
        len(fixed),
        sum(each.wrt * (case.order - level) for level, each in enumerate(case.derivatives)),
        len(case.sparse_operands),
        sum(LAYOUTS.index(array.layout) for array in case.sparse_operands),
        "broadcast-dense" in every,
        len(case.operands),
        len(case.aliases) + case.iterations,
        case.elements,
        sum(len(operand.shape) for operand in case.operands),
        sum(sum(operand.shape) for operand in case.operands),
        sum(DTYPES.index(operand.dtype) for operand in case.operands),
        sum(array.values.size + sum(array.block) for array in case.sparse_operands),
        sum(_option_cost(x, op.choices.get(name, ())) for name, x in case.options.items()),
        sum(_direction_cost(each.direction) for each in case.derivatives),
        sum(map(_values_cost, case.operands)),
        not any(isinstance(operand, Sparse) for operand in case.operands[:1]),
    )
    return Complexity(fixed, rank)


def _has_subnormal(operand: Operand) -> bool:
    if not is_inexact(operand.dtype):
        return False
    sizes = np.abs(cast(operand.repeating_unit, "complex128").view(np.float64))
    return bool(((sizes > 0) & (sizes < float_format(operand.dtype).tiny)).any())


def _option_cost(value: Option, choices: Sequence[Option] = ()) -> int:
    if isinstance(value, str) or choices:  # a program's own call may have any number
        return 1 + (choices.index(value) if value in choices else len(choices))
    if isinstance(value, tuple):
        return 1 + sum(4 + _option_cost(each) for each in value)
    return 1 + 2 * math.ceil(abs(value)) + 3 * (value < 0)


def _direction_cost(numbers: tuple[complex, ...]) -> int:
    costs = (2 * _number_cost(x.real, "float32") + 3 * bool(x.imag) + (x != 1) for x in numbers)
    return sum(costs)


def _values_cost(operand: Operand) -> int:
    values = (
        operand.repeating_unit if operand.values.size > MAX_READ_SINGLY else operand.values.ravel()
    )
    if values.size > MAX_READ_SINGLY:
        return 100 * values.size
    return sum(_number_cost(value, operand.dtype) for value in values.tolist())


@lru_cache(4096, typed=True)
def _number_cost(value: PyNumber, dtype: str) -> int:
    """1 to 9 are the plainest numbers; after them, the shorter to write and the nearer 1."""
    if value.real in range(1, 10) and value.imag in range(10):
        return 1
    exponent = abs(math.frexp(value.real)[1])
    return 1 + len(numerals.write(value, dtype)) + exponent.bit_length()
