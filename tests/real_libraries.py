"""Holding a formula to what the real libraries answer."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
from helpers import committed

from difffuzz.corpus.history import is_back
from difffuzz.execute.failure import Failure
from difffuzz.generate.draw import examples
from difffuzz.generate.scope import Scope
from difffuzz.investigate.confirm import Confirmer
from difffuzz.investigate.investigator import Investigator
from difffuzz.investigate.known import KnownFailures, Recurred
from difffuzz.judge import sparse_structure, traits
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.clock import WorkClock
from difffuzz.model.dtypes import cast
from difffuzz.model.outcome import Refused, Returned
from difffuzz.model.sparse import LAYOUTS

MISSPELT = re.compile("^(Name|Attribute|Syntax)Error|unexpected keyword|multiple values")
TRIES = 400
# Most of these functions have only their first zero right, so few of their calls are sound.
MORE_TRIES = {"kelvin_zeros": 2000}
# A library has these in no wider dtype, or has no more digits there.
IN_FLOAT32 = ("attention", "genpareto_distribution", "vonmises_distribution", "vonmises_summary")
# In floats, rounding could break a tie between samples, so a disagreement is inconclusive.
IN_INT64 = ("find_peaks", "peak_measures")


@cache
def drawn(op, seed):
    dtypes = tuple(x for x in ("float64", "complex128") if x in op.dtypes) or op.dtypes
    dtypes += ("float32",) * (op.name in IN_FLOAT32) + ("int64",) * (op.name in IN_INT64)
    return examples(op.cases(Scope(dtypes, LAYOUTS, is_small=True, is_ordinary=True)), 10, seed)


def small_judges(op):
    """Contiguous and of ordinary numbers, with something in the result. One number comes last."""
    seeds = range(MORE_TRIES.get(op.name, TRIES) // 10)
    for seed, case in ((x, case) for x in seeds for case in drawn(op, x)):
        judge = CaseJudge(op, case.as_plain_call, max_refereed=16)
        is_odd = traits.of_all_values(op, case) & {"nan", "inf", "huge", "tiny"}
        if not is_odd and 0 not in judge.shape and (case.elements != 1 or seed in seeds[-5:]):
            yield judge


def spoilt(outcome):
    result = sparse_structure.dense(outcome.result)
    if result.dtype == bool:
        return replace(outcome, result=~result)
    is_whole = result.dtype.kind in "iu"
    off = result + 1 if is_whole else np.where(np.isfinite(result), result * 1.001 + 0.001, 1)
    return replace(outcome, result=cast(off, result.dtype.name))


def is_judged(judge, backend, api):
    """Whether the referee finds its answer right, and would catch it if it were a little off."""
    outcome = backend.run(api, judge.case)
    assert not (isinstance(outcome, Refused) and MISSPELT.search(outcome.message)), outcome
    verdict = judge.verdict(api, outcome)
    assert_no_new_alarm(judge, backend, verdict)
    if not (isinstance(outcome, Returned) and verdict.ruling == "right" and verdict.refereed):
        return False
    return any(x.oracle == "exact" for x in judge.verdict(api, spoilt(outcome)).mismatches)


def assert_no_new_alarm(judge, backend, verdict):
    """A search has to put each mismatch down to an entry that is unfixed here."""
    for mismatch in verdict.mismatches:
        entries = (x for x in committed().values() if not is_back(x, backend.environment))
        known = KnownFailures(x for x in entries if x.key.op == judge.op.name)
        investigator = Investigator(
            known, backend.pool, Confirmer(lambda: [backend], [judge.case.dtype])
        )
        with backend.pool.timed_by(WorkClock()):
            conclusion = investigator.investigate(Failure(judge, mismatch, backend.name))
        assert isinstance(conclusion, Recurred), (
            f"no entry of {judge.op.name} explains {mismatch} on {judge.case}: {conclusion}"
        )
