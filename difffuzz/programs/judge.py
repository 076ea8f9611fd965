"""Comparing a compiled program with its eager self."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from difffuzz.model import numerals
from difffuzz.model.dtypes import Array, cast, is_inexact
from difffuzz.model.errors import InvalidCase
from difffuzz.model.outcome import Crashed, Refused
from difffuzz.model.program import PROGRAM, Subject
from difffuzz.model.verdict import Check, Key, Mismatch, Severity
from difffuzz.programs import rounding
from difffuzz.programs.baseline import Baseline, Observation
from difffuzz.programs.compiling import ProgramOutcome
from difffuzz.programs.observe import Observed
from difffuzz.programs.rounding import NOISE, largest

PAIRS = 3  # of disturbed runs, in a search
MANY_PAIRS = 24  # before anything is reported: one of several tied values may seldom come up
MARGIN = 4  # times the most that any of those runs has moved an element
MAX_STEADY = 0.25  # of an array's largest number: a wider tolerance means that the runs jump
GROSS = 0.01  # of the right value
ORACLE_NAME = "the eager run"


@dataclass
class Comparison:
    mismatch: Mismatch | None = None  # the first; its key has no traits yet
    call: int = 0  # in which that shows
    compared: int = 0  # elements
    undecided: int = 0  # of those, they differ, and rounding or a tie may explain that
    is_undefined: bool = False  # it differs, but an eager step is undefined or wrong itself


class ProgramJudge:
    """Says what is wrong with an outcome: a crash, a shape, a dtype, a number, or what shares
    memory with what. Results that agree closely cost nothing more. For the others it finds out
    what rounding can do, as `rounding` describes."""

    def __init__(self, baseline: Baseline, pairs: int = PAIRS) -> None:
        self._baseline, self._pairs = baseline, pairs
        self._subjects = baseline.program.subjects
        self._compiler = baseline.backend.compiler
        self._runs: dict[int, Sequence[Observation]] = {}  # by call; the first is not disturbed

    def compare(self, outcome: ProgramOutcome) -> Comparison:
        if isinstance(outcome, Crashed):
            return Comparison(self._mismatch("crash", outcome.how, outcome.message, "a result"))
        comparison = Comparison()
        for call, observation in enumerate(() if isinstance(outcome, Refused) else outcome):
            comparison.call = call
            comparison.mismatch = next(self._mismatches(observation, comparison), None)
            if comparison.mismatch:
                break
        return comparison

    def _mismatches(self, compiled: Observation, comparison: Comparison) -> Iterator[Mismatch]:
        eager = self._baseline.eager[comparison.call]
        for subject in self._subjects:
            got, want = compiled[subject], eager[subject]
            found = partial(self._mismatch, operand=self._subjects.index(subject))
            comparison.compared += want.values.size
            if got.values.shape != want.values.shape:
                yield found("shape", "shape", str(got.values.shape), str(want.values.shape))
            elif got.dtype != want.dtype:
                yield found("dtype", "dtype", got.dtype, want.dtype)
            elif (suspect := ~_are_close(got, want)).any():
                yield from self._wrong_number(subject, got, suspect, comparison)
        if self._compiler.keeps_memory:
            yield from self._wrong_aliasing(compiled, eager)

    def _wrong_number(
        self, subject: Subject, got: Observed, suspect: Array, comparison: Comparison
    ) -> Iterator[Mismatch]:
        want = self._baseline.eager[comparison.call][subject]
        allowed = self._tolerance(subject, comparison.call)
        with np.errstate(all="ignore"):
            errors = np.abs(cast(got.values, "float64") - cast(want.values, "float64"))
        is_wrong = suspect & np.isfinite(allowed) & ~(errors <= allowed)
        comparison.undecided += int((suspect & ~np.isfinite(allowed)).sum())
        if not is_wrong.any():
            return
        worst = np.where(is_wrong, np.nan_to_num(errors, nan=np.inf), -1).argmax()
        at = tuple(map(int, np.unravel_index(worst, errors.shape)))
        is_gross = not (is_inexact(want.dtype) and errors[at] < GROSS * abs(float(want.values[at])))
        yield self._mismatch(
            "gradient" if subject.role == "gradient" else "value",
            "wrong" if is_gross else "inaccurate",
            *(numerals.shown(x.values[at], want.dtype) for x in (got, want)),
            at=at,
            allowed=float(f"{allowed[at]:.2g}"),
            operand=self._subjects.index(subject),
            result_dtype=want.dtype,
        )

    def _tolerance(self, subject: Subject, call: int) -> Array:
        """For each element, from its eager value. It is infinite where none can be given."""
        eager = self._baseline.eager[call][subject]
        runs = [cast(run[subject].values, "float64") for run in self._disturbed(call)]
        want = cast(eager.values, "float64")
        if not runs or any(run.shape != want.shape for run in runs):
            return np.full(want.shape, np.inf)
        with np.errstate(all="ignore"):
            moved = np.max([np.where(run == want, 0, np.abs(run - want)) for run in runs], axis=0)
        if not is_inexact(eager.dtype):
            return np.where(moved == 0, 0.0, np.inf)
        scale = max(largest(want), 1)
        allowed = MARGIN * (moved + NOISE[eager.dtype] * scale)
        return np.where(allowed <= MAX_STEADY * scale, allowed, np.inf)

    def _disturbed(self, call: int) -> Sequence[Observation]:
        if self._baseline.is_sketched:
            return []  # it has to be run eagerly before anything can be called wrong
        if call not in self._runs:
            trace = self._baseline.traces[call]
            try:
                runs = [rounding.in_float64(trace), *rounding.disturbed_runs(trace, self._pairs)]
            except InvalidCase:  # as where a disturbed number has become an index out of range
                runs = []
            self._runs[call] = runs
        return self._runs[call]

    def _wrong_aliasing(self, compiled: Observation, eager: Observation) -> Iterator[Mismatch]:
        """A later write to one would change the other, or fail to."""
        places = [(i, x) for i, x in enumerate(self._subjects) if x.role != "gradient"]
        for (place, left), (other, right) in combinations(places, 2):
            got, want = (each[left].overlaps(each[right]) for each in (compiled, eager))
            if got != want:
                texts = ["shared memory" if x else "separate memory" for x in (got, want)]
                yield self._mismatch("aliasing", texts[0], *texts, operand=place, shared_with=other)

    def _mismatch(
        self, check: Check, symptom: str, got: str, want: str, **details: Any
    ) -> Mismatch:
        library, order = self._baseline.backend.dialect.name, int(check == "gradient")
        key = Key(library, PROGRAM, self._compiler.api, check, symptom, frozenset(), order)
        severity: Severity = "precision" if symptom == "inaccurate" else "wrong"
        severity = "crash" if check == "crash" else severity
        return Mismatch(
            key, severity, got, want, oracle="relation", oracle_name=ORACLE_NAME, **details
        )


def _are_close(got: Observed, want: Observed) -> Array:
    if not is_inexact(want.dtype):
        return np.asarray(got.values == want.values)
    left, right = (cast(x.values, "float64") for x in (got, want))
    allowed = NOISE[want.dtype] * max(largest(right), 1)
    return np.asarray(np.isclose(left, right, 0, allowed, equal_nan=True))
