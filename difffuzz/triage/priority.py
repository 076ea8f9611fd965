"""How much an entry matters, and why. docs/triage.md lists the same rules."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from difffuzz.judge.traits import MODE
from difffuzz.model.dtypes import HALVES, cast
from difffuzz.model.finding import Entry
from difffuzz.model.verdict import ZERO_SIGN
from difffuzz.ops.rarity import SPECIALISED, rarity
from difffuzz.registry import REGISTRY
from difffuzz.triage.facts import MODERATE, PLAIN, Facts
from difffuzz.triage.probe import is_elementwise, size

Level = Literal["high", "normal", "low", "expected"]
LEVELS: tuple[Level, ...] = ("high", "normal", "low", "expected")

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


class _Rule(NamedTuple):
    place: int  # in the ranking
    level: Level
    why: str
    applies: Callable[[Facts], object]


# The first that applies.
RULES = (
    _Rule(16, "low", "The library's own function has it too.", lambda x: x.key.library_has_it),
    _Rule(
        15,
        "low",
        "Two libraries differ, and neither is proven wrong.",
        lambda x: not x.mismatch.is_proven,
    ),
    _Rule(14, "low", "Only the sign of a zero is wrong.", lambda x: x.key.symptom == ZERO_SIGN),
    _Rule(10, "low", "It needs a negative zero, on a branch cut.", lambda x: x.is_on_a_cut),
    _Rule(
        4,
        "normal",
        "An ordinary result loses many digits, on ordinary numbers.",
        lambda x: x.is_lost_digits and x.reach <= PLAIN and x.is_noticeable,
    ),
    _Rule(
        9, "low", "The error is small beside the op's ordinary outputs.", lambda x: x.is_lost_digits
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
        3,
        "normal",
        "On an infinity or a NaN, the result is garbage, or depends on a length or a layout.",
        lambda x: x.reach == math.inf and x.is_of_one_code_path,
    ),
    _Rule(
        6,
        "normal",
        "A NaN is silently lost, or kept where it should not be.",
        lambda x: x.mistreats_a_nan,
    ),
    _Rule(11, "low", "It needs an infinity or a NaN.", lambda x: x.reach == math.inf),
    _Rule(
        13,
        "low",
        "It needs a number near the dtype's limits.",
        lambda x: (
            (x.mismatch.severity == "range" or x.key.traits & {"huge", "tiny"})
            and not x.wraps_inside
        ),
    ),
    _Rule(
        1,
        "high",
        "The process dies, on ordinary numbers.",
        lambda x: x.key.symptom == "died" and x.reach <= PLAIN,
    ),
    _Rule(
        7,
        "normal",
        "The call fails or does not return, but not silently.",
        lambda x: x.key.check == "crash" and not (x.key.is_hang and "large" in x.key.traits),
    ),
    _Rule(
        9,
        "low",
        "A derivative is right, but for its dtype.",
        lambda x: x.key.check == "dtype" and x.key.order and not x.is_the_users,
    ),
    _Rule(
        2,
        "normal",
        "The numbers are right, but the dtype, a unit axis or the sparse structure is not.",
        lambda x: x.key.check in ("dtype", "structure") or x.is_off_by_unit_axes,
    ),
    _Rule(
        12,
        "low",
        "The true result is no number, or lies far out.",
        lambda x: (x.is_out_of_range and x.key.symptom in ("nan", "inf")) or x.is_at_a_pole,
    ),
    _Rule(
        0, "high", "It is a silent, gross error on ordinary numbers.", lambda x: x.reach <= PLAIN
    ),
    _Rule(
        5,
        "normal",
        "It is a silent, gross error, but needs a large or a small number.",
        lambda x: x.reach <= MODERATE or (x.is_silent_number and not x.is_out_of_range),
    ),
    _Rule(8, "low", "It needs a very large or a very small number.", lambda x: True),
)


def priority(entry: Entry) -> Priority:
    if caveat := entry.mismatch.caveat:
        return Priority("expected", str(caveat))
    rule = _rule_for(Facts(entry))
    return Priority(rule.level, rule.why)


def rank(entry: Entry) -> tuple[int, ...]:
    """The least is the most worth reading."""
    facts = Facts(entry)
    rule = _rule_for(facts)
    return (
        2 if entry.mismatch.caveat else entry.status != "open",
        LEVELS.index(rule.level),
        rule.place,
        _rarity_of_the_function(entry) + _rarity_of_the_call(entry, facts) + _mildness(facts),
        len(entry.key.traits),
    )


def _rule_for(facts: Facts) -> _Rule:
    return next(rule for rule in RULES if rule.applies(facts))


def _mildness(facts: Facts) -> int:
    """NaN and inf at least get noticed. Memory that was never written could hold anything."""
    if facts.key.is_garbage or facts.key.traits & {"out", "strided-out"} == {"out"}:
        return -1
    if not facts.key.is_numeric or facts.is_lost_digits:
        return int(facts.key.check == "shape")
    is_close = size(facts.got - facts.want) < size(facts.want) / 10
    return 2 * is_close if facts.is_silent_number else 1 + (facts.want != facts.want)


def _rarity_of_the_call(entry: Entry, facts: Facts) -> int:
    key, case = entry.key, entry.case
    is_forward = any(trait.startswith(MODE) for trait in key.traits)
    of_derivatives = max(2 * key.order - 1, 0) + is_forward
    of_programs = min(max(len(case.steps) - 2, 0), 2)
    of_numbers = (facts.reach >= PLAIN / 10) + 2 * _is_singular(entry)
    of_traits = len(key.traits & _RARE) + 2 * (case.dtype not in _COMMON_DTYPES)
    of_traits += case.dtype in HALVES and "long" not in key.traits
    of_traits += 2 * ("out-is-input" in key.traits and not is_elementwise(entry))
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
