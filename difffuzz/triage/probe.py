"""Making an entry's call on other inputs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from difffuzz.backends.dialects import dialect_of
from difffuzz.backends.pool import Pool
from difffuzz.execute.implementation import Implementation
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import cast, kind
from difffuzz.model.errors import CannotRun, InvalidCase
from difffuzz.model.finding import Entry
from difffuzz.model.outcome import Crashed
from difffuzz.model.verdict import USER, Mismatch
from difffuzz.ops.selection import is_known
from difffuzz.registry import REGISTRY

SECONDS = 1.0  # a call that takes longer says nothing here
Point = Sequence[complex]  # one number for each operand


class Probed(NamedTuple):
    result: Literal["fails", "passes", "unknown"]
    mismatch: Mismatch | None = None  # None too where a lower order is what fails

    @property
    def fails(self) -> bool:
        return self.result == "fails"


UNKNOWN = Probed("unknown")


class Prober:
    """Starts each library when it is first needed."""

    def __init__(self, pool: Pool, on_missing: Callable[[CannotRun], None]) -> None:
        self._pool, self._on_missing = pool, on_missing
        self._missing: set[str] = set()

    def on_case(self, entry: Entry, case: Case) -> Probed:
        """With the entry's API, and in its way of running."""
        if (key := entry.key).library == USER:
            return UNKNOWN  # an entry never causes an import
        name = dialect_of(key.library, key.variant).full_name
        if name in self._missing:
            return UNKNOWN
        try:
            backend, judge = self._pool.get(name), CaseJudge(REGISTRY.ops[key.op], case, 16)
            calling = Implementation(
                backend, judge.op.api(key.api), SECONDS, confirms_crashes=False
            )
            outcome, verdict = calling.examine(judge)
        except InvalidCase:
            return UNKNOWN
        except CannotRun as problem:
            self._missing.add(name)
            self._on_missing(problem)
            return UNKNOWN
        if isinstance(outcome, Crashed) and key.check != "crash":
            return UNKNOWN
        if own := [x for x in verdict.all_mismatches if x.key.check == key.check]:
            own = [x.as_garbage() for x in own] if key.is_garbage else own
            return Probed("fails", max(own, key=entry.mismatch.has_symptom_of))
        if verdict.inherited and key.check == "gradient":
            return Probed("fails")
        return Probed("passes") if verdict.decided else UNKNOWN

    def at(self, entry: Entry, point: Point) -> Probed:
        """In the entry's own shapes, which a library has then compiled already."""
        operands = entry.case.operands
        if len(point) != len(operands):
            return UNKNOWN
        moved = []
        for operand, number in zip(operands, point, strict=True):
            is_complex = kind(operand.dtype) == "complex"
            with np.errstate(all="ignore"):
                values = cast(
                    np.full(operand.shape, number if is_complex else number.real), operand.dtype
                )
            if not _is_about(complex(values.item()), number):
                return UNKNOWN
            moved.append(operand.with_values(values))
        return self.on_case(entry, replace(entry.case, operands=tuple(moved)))


def inputs_of(entry: Entry) -> Point | None:
    """None unless each operand is one number."""
    operands = entry.case.operands
    if entry.case.program or not all(isinstance(x, Dense) and x.size == 1 for x in operands):
        return None
    return [complex(x.values.item()) for x in operands]


def point_of(entry: Entry) -> Point | None:
    """The inputs of a wrong number, where one can walk from them to others."""
    op = REGISTRY.ops.get(entry.key.op)
    is_pointwise = (
        op and is_known(entry.key) and (op.elementwise or op.api(entry.key.api).functions)
    )
    return inputs_of(entry) if is_pointwise and entry.key.is_numeric else None


def is_elementwise(entry: Entry) -> bool:
    return bool((op := REGISTRY.ops.get(entry.key.op)) and op.elementwise)


def is_at_zero(entry: Entry) -> bool:
    return 0 in (inputs_of(entry) or ())


def is_on_a_cut(entry: Entry) -> bool:
    """Whether it may need the sign of a zero to say on which side of a branch cut it lies."""
    point = point_of(entry) if "complex" in entry.key.traits else None
    return any(repr(part) == "-0.0" for x in point or () for part in (x.real, x.imag))


def size(number: complex) -> float:
    """Unlike `abs`, it cannot overflow."""
    return abs(number.real) + abs(number.imag)


def _is_about(held: complex, wanted: complex) -> bool:
    """A dtype may round a number, but not lose it."""
    ours, theirs = ([x.real, x.imag] for x in (held, wanted))
    with np.errstate(all="ignore"):
        return bool(np.allclose(ours, theirs, rtol=0.5, atol=0, equal_nan=True))
