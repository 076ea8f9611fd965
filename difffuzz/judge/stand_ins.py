"""What is particular to judging a user's function in the place of an API."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from difffuzz.backends.backend import Backend
from difffuzz.judge.caveats import got_and_want
from difffuzz.judge.oracle import Call, Oracle
from difffuzz.model.dtypes import Array, cast
from difffuzz.model.outcome import Outcome, Returned
from difffuzz.model.vectors import coarsest_eps, size_of
from difffuzz.model.verdict import Mismatch, Verdict
from difffuzz.ops.api import Api
from difffuzz.ops.op import Accuracy

if TYPE_CHECKING:
    from difffuzz.judge.case_judge import CaseJudge

# Costs of one element, in inputs read. Up to the first, the referee is asked about a few elements.
# Up to the second, it is asked about a value that is further from the library's than it need be.
MAX_USUAL_COST, MAX_COST = 2**7, 2**15
MAX_INPUTS_READ = 2**9  # for one result; fewer than a library's, as the screen has seen all of it
MAX_FUNCTION_INPUTS = 66  # the conditioning of a function of n inputs takes n * n evaluations
# Within so many eps of the largest number, there is nothing that the referee could blame.
CLOSE_EPS, CLOSE_HALF_EPS = 8, 1
LIBRARY_ERRORS = 4  # an error within so many of the library's own is no worse


class Questions(NamedTuple):
    """Whom to ask about a result, and about what."""

    oracles: Sequence[Oracle]
    first: Sequence[int] = ()  # flat positions
    screen: Sequence[Outcome] = ()
    asks_all: bool = False  # of the oracles, though an earlier one has ruled


def questions(judge: "CaseJudge", call: Call, result: Array) -> Questions:
    """The library's own function, in float64, screens the whole result."""
    original, estimate = _screen(judge, call)
    if original is None or estimate is None:
        return Questions(judge.oracles if is_affordable(judge) else [])
    gaps = _gaps(result, estimate)
    worst, screen = [int(gaps.argmax())], [Returned(estimate)]
    if call.api.precision or not is_affordable(judge):
        return Questions([original], worst)
    if judge.expected.cost <= MAX_USUAL_COST or judge.case.derivatives:
        return Questions(judge.usable_oracles, worst, screen)
    eps = coarsest_eps(result)
    close = eps * (CLOSE_HALF_EPS if eps > 2.0**-16 else CLOSE_EPS)
    if gaps.max() <= close * size_of(np.abs(estimate)):
        return Questions([original], worst)
    # The referee bounds a long sum by its worst case, in which a lost term could hide.
    exact = [x for x in judge.oracles if x.kind == "exact"]
    return Questions([*exact, original], worst, screen, asks_all=True)


def is_shared(mismatch: Mismatch, of_library: Verdict, library_error: float) -> bool:
    """Whether the library's own function fails alike, or is about as far off somewhere."""
    alike = (x for x in of_library.all_mismatches if x.key.check == mismatch.key.check)
    if any(x.at == mismatch.at and x.severity == mismatch.severity for x in alike):
        return True
    got, want = got_and_want(mismatch) or (math.inf, 0)
    return mismatch.oracle != "exact" and abs(got - want) <= LIBRARY_ERRORS * library_error


def worst_error(judge: "CaseJudge", api: Api, its: Outcome, backend: Backend) -> float:
    """Of the library's own function, in the case's dtype, from the same in float64."""
    if not isinstance(its, Returned) or judge.op.elementwise:
        return 0
    result, (_, estimate) = judge.dense(its.result), _screen(judge, Call(api, its, backend))
    if result is None or estimate is None or result.shape != estimate.shape:
        return 0
    return size_of(_gaps(result, estimate))


def _screen(judge: "CaseJudge", call: Call) -> tuple[Oracle | None, Array | None]:
    original = next((x for x in judge.usable_oracles if x.is_for_stand_ins), None)
    comparison = original and judge.expected_by(original).compare(call)
    return original, comparison.estimate if comparison else None


def is_affordable(judge: "CaseJudge") -> bool:
    inputs, case = judge.dependencies.inputs_per_element, judge.case
    if not judge.op.has_exact(case.order):
        return True
    if judge.accuracy is Accuracy.FUNCTION and inputs > MAX_FUNCTION_INPUTS:
        return False
    if case.derivatives:
        return judge.dependencies.is_searchable and judge.expected.cost <= 4 * MAX_USUAL_COST
    return judge.op.is_order_free or inputs <= MAX_COST


@np.errstate(all="ignore")
def _gaps(result: Array, estimate: Array) -> Array:
    """Infinite where the estimate is a number and the result is not."""
    got, want = (cast(each, "complex128").ravel() for each in (result, estimate))
    gaps = np.nan_to_num(np.abs(got - want), nan=np.inf, posinf=np.inf)
    return np.asarray(np.where(np.isfinite(want), gaps, 0))
