"""How much an entry matters, and why. docs/triage.md lists the same rules."""

import math
import sys
from collections.abc import Callable
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from difffuzz.judge.caveats import got_and_want
from difffuzz.judge.traits import MODE, SLIGHT
from difffuzz.model.case import Index
from difffuzz.model.dtypes import Array, cast
from difffuzz.model.finding import Entry
from difffuzz.model.verdict import USER, ZERO_SIGN
from difffuzz.ops.rarity import SPECIALISED, rarity
from difffuzz.registry import REGISTRY
from difffuzz.triage.probe import is_on_a_cut, size

Level = Literal["high", "normal", "low", "expected"]
LEVELS: tuple[Level, ...] = ("high", "normal", "low", "expected")

# Numbers from 1 / this to this, and 0, are plain, or else moderate.
PLAIN, MODERATE = 1e3, 1e6
# Losing fewer digits than this is no more than a formula of several steps is apt to.
_NOTICEABLE_ERROR = {"float64": 1e-12, "complex128": 1e-12, "float32": 1e-3, "complex64": 1e-3}
# A user's function may state a lower precision, so less is noticeable in one that has not.
_NOTICEABLE_IN_A_KERNEL = {**_NOTICEABLE_ERROR, "float32": 1e-4, "float16": 2e-3, "bfloat16": 16e-3}
# Traits of calls that few programs make.
_RARE = frozenset(
    {
        *("complex", "empty", "mixed-dtypes", "nothing-stored", "zero-dim", "hybrid", "blocks"),
        *("bsr", "bsc", "out", "strided-out", "out-is-input", "aliased", "where-mask", "vmap"),
        *("dispatch-mode", "inference-mode", "duplicates", "unsorted"),
    }
)
_COMMON_DTYPES = ("float32", "float64", "int32", "int64", "complex64", "complex128")


class Priority(NamedTuple):
    priority: Level
    why: str


class _Facts:
    def __init__(self, entry: Entry) -> None:
        self.mismatch, self.key, self._case = entry.mismatch, entry.key, entry.case
        self.dtype = entry.case.dtype
        numbers: tuple[complex, complex] = got_and_want(entry.mismatch) or (1, 1)
        self.got, self.want = numbers

    @cached_property
    def reach(self) -> float:
        """How far from 1 its inputs are, as a factor. Infinite if one is not finite."""
        return _reach_of(self._numbers)

    @cached_property
    def _numbers(self) -> Array:
        operands = [x for x in self._case.operands if not isinstance(x, Index)]
        values = [cast(x.repeating_unit, "complex128").ravel() for x in operands]
        return np.concatenate([[1], *values])

    @property
    def is_the_users(self) -> bool:
        return self.key.library == USER

    @property
    def is_on_a_mask(self) -> bool:
        """Whether -inf is its only odd input, along an axis, and the truth is no NaN."""
        is_hidden, op = self._numbers == -math.inf, REGISTRY.ops.get(self.key.op)
        is_masked = op and not op.elementwise and is_hidden.any() and self.want == self.want
        return bool(is_masked) and _reach_of(self._numbers[~is_hidden]) <= MODERATE

    @property
    def is_lost_digits(self) -> bool:
        return self.mismatch.severity == "precision"

    @property
    def is_noticeable(self) -> bool:
        """Of lost digits: they are of an ordinary result, and many."""
        table = _NOTICEABLE_IN_A_KERNEL if self.is_the_users else _NOTICEABLE_ERROR
        least = table.get(str(self.mismatch.result_dtype), math.inf)
        largest = MODERATE if self.is_the_users else PLAIN  # a long sum is large
        is_ordinary = 1 / PLAIN <= size(self.want) <= largest and SLIGHT not in self.key.traits
        return is_ordinary and size(self.got - self.want) >= least * size(self.want)

    @property
    def is_out_of_range(self) -> bool:
        """Whether the truth is no number, or one that is all but too large or small to have."""
        is_far_out = size(self.want) > MODERATE**2 or 0 < size(self.want) < MODERATE**-2
        is_log_of_nothing = self.got == -math.inf and self.want.real < -80
        return self.want != self.want or is_far_out or is_log_of_nothing

    @property
    def mistreats_a_nan(self) -> bool:
        is_real_nan = self.key.traits & {"nan", "inf", "complex"} == {"nan"}
        return is_real_nan and (self.got != self.got) != (self.want != self.want)

    @property
    def leaks_a_nan(self) -> bool:
        is_clean = not self.key.traits & {"nan", "inf", "huge", "tiny"}  # in what the element reads
        return self.key.symptom == "nan" and self.reach == math.inf and is_clean

    @property
    def is_in_range_but_for_a_step(self) -> bool:
        return self.mismatch.severity == "range" and self.reach <= 10 * PLAIN > size(self.want)

    @property
    def is_silent_number(self) -> bool:
        return self.key.is_numeric and math.isfinite(size(self.got) + size(self.want))


def _reach_of(numbers: Array) -> float:
    if not np.isfinite(sizes := np.abs(numbers)).all():
        return math.inf
    return max(float(sizes.max()), 1 / max(float(sizes[sizes > 0].min()), sys.float_info.min))


class _Rule(NamedTuple):
    place: int  # in the ranking
    level: Level
    why: str
    applies: Callable[[_Facts], object]


# The first that applies.
RULES = (
    _Rule(14, "low", "The library's own function has it too.", lambda x: x.key.library_has_it),
    _Rule(
        13,
        "low",
        "Two libraries differ, and neither is proven wrong.",
        lambda x: not x.mismatch.is_proven,
    ),
    _Rule(12, "low", "Only the sign of a zero is wrong.", lambda x: x.key.symptom == ZERO_SIGN),
    _Rule(
        4,
        "normal",
        "An ordinary result loses many digits, on ordinary numbers.",
        lambda x: x.is_lost_digits and x.reach <= PLAIN and x.is_noticeable,
    ),
    _Rule(
        10,
        "low",
        "The error is small beside the op's ordinary outputs.",
        lambda x: x.is_lost_digits,
    ),
    _Rule(
        3,
        "normal",
        "Your function fails on a mask of -inf, and the library's does not.",
        lambda x: x.is_the_users and x.key.is_numeric and x.is_on_a_mask,
    ),
    _Rule(
        3,
        "normal",
        "Your function leaves the range of float16, and the library's does not.",
        lambda x: x.is_the_users and x.dtype == "float16" and x.is_in_range_but_for_a_step,
    ),
    _Rule(
        3,
        "normal",
        "In your function, an inf or NaN reaches a result that does not depend on it.",
        lambda x: x.is_the_users and x.leaks_a_nan,
    ),
    _Rule(
        6,
        "normal",
        "A NaN is silently lost, or kept where it should not be.",
        lambda x: x.mistreats_a_nan,
    ),
    _Rule(11, "low", "It needs an infinity or a NaN.", lambda x: x.reach == math.inf),
    _Rule(
        9,
        "low",
        "It needs a number near the dtype's limits.",
        lambda x: x.mismatch.severity == "range" or x.key.traits & {"huge", "tiny"},
    ),
    _Rule(
        1,
        "high",
        "The process dies, on ordinary numbers.",
        lambda x: x.key.symptom == "died" and x.reach <= PLAIN,
    ),
    _Rule(
        5,
        "normal",
        "The call fails or does not return, but not silently.",
        lambda x: x.key.check == "crash" and not (x.key.is_hang and "large" in x.key.traits),
    ),
    _Rule(
        2,
        "normal",
        "The numbers are right, but the dtype or the sparse structure is not.",
        lambda x: x.key.check in ("dtype", "structure"),
    ),
    _Rule(
        8,
        "low",
        "The true result is no number, or lies far out.",
        lambda x: x.is_out_of_range and x.key.symptom in ("nan", "inf"),
    ),
    _Rule(
        0, "high", "It is a silent, gross error on ordinary numbers.", lambda x: x.reach <= PLAIN
    ),
    _Rule(
        3,
        "normal",
        "It is a silent, gross error, but needs a large or a small number.",
        lambda x: x.reach <= MODERATE or (x.is_silent_number and not x.is_out_of_range),
    ),
    _Rule(7, "low", "It needs a very large or a very small number.", lambda x: True),
)


def priority(entry: Entry) -> Priority:
    if caveat := entry.mismatch.caveat:
        return Priority("expected", str(caveat))
    rule = _rule_for(_Facts(entry))
    return Priority(rule.level, rule.why)


def rank(entry: Entry) -> tuple[int, ...]:
    """The least is the most worth reading."""
    facts = _Facts(entry)
    rule = _rule_for(facts)
    return (
        2 if entry.mismatch.caveat else entry.status != "open",
        LEVELS.index(rule.level),
        rule.place,
        _rarity_of_the_function(entry) + _rarity_of_the_call(entry, facts) + _mildness(facts),
        len(entry.key.traits),
    )


def _rule_for(facts: _Facts) -> _Rule:
    return next(rule for rule in RULES if rule.applies(facts))


def _mildness(facts: _Facts) -> int:
    """NaN and inf at least get noticed. Memory that was never written could hold anything."""
    if facts.key.is_garbage or facts.key.traits & {"out", "strided-out"} == {"out"}:
        return -1
    if not facts.key.is_numeric or facts.is_lost_digits:
        return int(facts.key.check == "shape")
    is_close = size(facts.got - facts.want) < size(facts.want) / 10
    is_at_a_pole = not math.isfinite(size(facts.want))
    return 2 * is_close if facts.is_silent_number else 1 + is_at_a_pole


def _rarity_of_the_call(entry: Entry, facts: _Facts) -> int:
    key, case = entry.key, entry.case
    is_forward = any(trait.startswith(MODE) for trait in key.traits)
    of_derivatives = max(2 * key.order - 1, 0) + is_forward
    of_programs = min(max(len(case.steps) - 2, 0), 2)
    of_numbers = (facts.reach >= PLAIN / 10) + 2 * (is_on_a_cut(entry) or _is_singular(entry))
    of_traits = len(key.traits & _RARE) + 2 * (case.dtype not in _COMMON_DTYPES)
    return of_traits + of_numbers + of_derivatives + of_programs


def _is_singular(entry: Entry) -> bool:
    """Maintainers promise little for such a matrix."""
    op, operands = REGISTRY.ops.get(entry.key.op), entry.case.operands
    if not (op and op.family == "linalg" and operands and len(operands[0].shape) > 1):
        return False
    matrix = cast(operands[0].values, "complex128")
    is_readable = matrix.size and np.abs(matrix).max() < MODERATE
    return bool(is_readable and (np.linalg.matrix_rank(matrix) < min(matrix.shape[-2:])).any())


def _rarity_of_the_function(entry: Entry) -> int:
    if not (op := REGISTRY.ops.get(entry.key.op)):  # a program's, or a plug-in's
        return 1
    is_negative = "negative" in entry.key.traits and len(entry.case.operands) > 1
    return rarity(op) + (op.family in SPECIALISED and is_negative)
