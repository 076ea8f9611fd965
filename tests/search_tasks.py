"""Tasks for a runner, as the scheduler would make them."""

from difffuzz.engine.budget import SOURCES
from difffuzz.engine.plan import make_plan
from difffuzz.engine.tasks import SearchTask
from difffuzz.investigate.known import KnownFailures
from difffuzz.ops.selection import select


def only(source):
    """For `exhausted`, so that no other source of cases is used."""
    return frozenset(SOURCES) - {source}


def search_task(op, backends, budget, *, known=None, seed="0", dtype="float32", **details):
    amount = {"seconds": 1} if budget.counts_time else {"cases": 1}
    plan = make_plan(select([op]), backends, [dtype], 0, **amount)
    known = known or KnownFailures([])
    return SearchTask(plan, op, "value", tuple(backends), known, seed, budget, **details)
