"""A task on programs: draw some, compile them together, and look into those that fail."""

import random
import time

from difffuzz.backends.backend import Backend
from difffuzz.backends.pool import Pool
from difffuzz.backends.spec import Spec
from difffuzz.engine.program_mix import draw_batch, screened_share
from difffuzz.engine.tasks import SearchTask, TaskResult
from difffuzz.investigate.investigator import Shared, Unconfirmed
from difffuzz.programs.draw import draw_programs, ops_for
from difffuzz.programs.examine import examine, screen
from difffuzz.programs.failure import ProgramFailure
from difffuzz.programs.investigate import ProgramInvestigator
from difffuzz.programs.variants import draw_variants, due_for_variants


def run_programs(task: SearchTask, pool: Pool, result: TaskResult) -> None:
    (backend,), clock, source = map(pool.get, task.backends), pool.clock, random.Random(task.seed)
    start = clock.now()
    failures = _search(task, backend, source, result)
    result.spent["random"] += task.budget.effort(result.cases_started, clock.now() - start)

    start, start_on_the_wall = clock.now(), time.monotonic()
    other_install = Spec.parse(task.plan.baseline) if task.plan.baseline else None
    investigator = ProgramInvestigator(task.known, other_install)
    deadline = clock.deadline(task.seconds_left)
    for failure in sorted(failures, key=lambda each: each.is_crash):
        if deadline.has_passed:
            result.statistics.unexamined[failure.key.api] += 1
        elif isinstance(conclusion := investigator.investigate(failure), Unconfirmed):
            result.statistics.unconfirmed[failure.key.api] += 1
        else:
            result.statistics.shared += isinstance(conclusion, Shared)
    result.spent["shrinking"] += clock.now() - start
    result.seconds_shrinking += time.monotonic() - start_on_the_wall


def _search(
    task: SearchTask, backend: Backend, source: random.Random, result: TaskResult
) -> list[ProgramFailure]:
    share = screened_share(task.check, task.spent.get("random", 0))
    layer = backend.compiler.screen if source.random() < share else None
    batch = draw_batch(source, backend.compiler, is_screened=bool(layer))
    ops = ops_for(backend.dialect, task.plan.ops)
    scope = batch.scope(ops, task.plan.dtypes, has_gradients=task.check == "gradient")
    count = int(min(batch.size, task.budget.cases))
    baselines = draw_programs(backend, scope, count, source.getrandbits(64))
    result.cases_started += len(baselines)

    failures = []
    if layer:
        passed, in_full, rewrites = screen(baselines, layer)
        due = due_for_variants(rewrites, task.known.cache.rewrites)
        variants = draw_variants(due, scope.dtypes, source.getrandbits(64))
        del variants[int(min(len(variants), task.budget.cases - len(baselines))) :]
        result.cases_started += len(variants)
        more = screen(variants, layer)
        passed, in_full = passed + more.passed, in_full + more.suspects
        for examined in passed:
            result.statistics.count_program(*examined, layer=layer)
    else:
        in_full = examine(baselines)
    for examined in in_full:
        if (failure := examined.failure) and failure.is_excused:
            examined.comparison.mismatch, examined.comparison.is_undefined = None, True
        elif failure:
            failures.append(failure)
        result.statistics.count_program(*examined)
    return failures
