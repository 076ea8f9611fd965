"""The search loop: take steps from the sources of cases, in their shares, until the budget ends."""

from collections.abc import Callable, Iterator

from difffuzz.backends.pool import Pool
from difffuzz.engine.budget import SOURCES, SourceName
from difffuzz.engine.search import Search
from difffuzz.engine.sources.edge_cases import run_edge_cases
from difffuzz.engine.sources.random_cases import run_compiled, run_random
from difffuzz.engine.sources.stretched import run_stretched
from difffuzz.engine.sources.targeted import WINDOWS, run_targeted
from difffuzz.engine.tasks import SearchTask, TaskResult
from difffuzz.execute.failure import Failure

# Each runs and judges some cases for every step that is taken from it.
_SOURCES: dict[SourceName, Callable[[Search], Iterator[None]]] = {
    "edge cases": run_edge_cases,
    "random": run_random,
    "compiled": run_compiled,
    "targeted": run_targeted,
    "stretched": run_stretched,
}
# A step cannot be cut short, and one could use up a short task. So so many cases, or so many
# seconds, are counted against its source in advance.
_LONG_STEPS: dict[SourceName, tuple[int, float]] = {"compiled": (1, 0.1), "targeted": (WINDOWS, 0)}
# A survey has a second or two for an op, and a first compile and a round take most of one.
_IN_A_SURVEY: dict[SourceName, tuple[int, float]] = {"compiled": (1, 0.3), "targeted": (1, 1.0)}


def run_search(task: SearchTask, pool: Pool, result: TaskResult) -> list[Failure]:
    search, budget, clock = Search(task, pool, result), task.budget, pool.clock
    if task.plan.exhaustive:  # it has every value among its edge cases
        result.exhausted |= set(SOURCES) - {"edge cases"}
    skipped = {*task.exhausted, *result.exhausted}
    skipped |= {"edge cases"} if task.edge_cases_done is None else set()
    sources = {name: source(search) for name, source in _SOURCES.items() if name not in skipped}
    long_steps = _IN_A_SURVEY if task.plan.is_a_survey else _LONG_STEPS

    def excess(name: SourceName) -> float:
        """How far a source is ahead of its share. The edge cases come before all else."""
        spent = task.spent.get(name, 0) + result.spent[name]
        ahead = budget.effort(*long_steps.get(name, (0, 0)))
        return (spent + ahead) / budget.shares[name] if name in budget.shares else -1

    start = clock.now()
    while sources:
        name = min(sources, key=excess)
        cases_before, seconds_before = result.cases_started, clock.now()
        try:
            next(sources[name])
        except StopIteration:
            result.exhausted.add(name)
            del sources[name]
        cases, seconds = result.cases_started - cases_before, clock.now() - seconds_before
        result.spent[name] += budget.effort(cases, seconds)
        # A hang has to be shrunk, and so avoided, before it costs more.
        if search.has_hung or budget.share_used(result.cases_started, clock.now() - start) >= 1:
            break
    result.spent["hangs"] = sum(runner.seconds_hung for runner in search.runners)
    return search.failures
