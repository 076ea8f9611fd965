"""A task on programs: draw some, compile them together, and look into those that fail."""

import random
import time
from collections.abc import Sequence

from difffuzz.backends.backend import Backend
from difffuzz.backends.compiler import Compiler
from difffuzz.backends.pool import Pool
from difffuzz.engine.tasks import SearchTask, TaskResult
from difffuzz.generate.draw import RUN_LENGTH
from difffuzz.investigate.investigator import Unconfirmed
from difffuzz.programs.draw import Calling, ProgramScope, draw_programs, ops_for
from difffuzz.programs.examine import examine, screen
from difffuzz.programs.failure import ProgramFailure
from difffuzz.programs.investigate import ProgramInvestigator

SCREENED_SHARE = 0.75  # of the packs
MIN_BATCH = RUN_LENGTH - 1  # Hypothesis draws so many at once
# Other values cost next to nothing, and other sizes a second compile.
_CALLINGS: Sequence[Calling] = ("other values",) * 5 + ("dynamic", "dynamic", "other sizes")


def run_programs(task: SearchTask, pool: Pool, result: TaskResult) -> None:
    (backend,), clock, source = map(pool.get, task.backends), pool.clock, random.Random(task.seed)
    start = clock.now()
    failures = _search(task, backend, source, result)
    result.spent["random"] += task.budget.effort(result.cases_started, clock.now() - start)

    start, start_on_the_wall = clock.now(), time.monotonic()
    investigator, deadline = ProgramInvestigator(task.known), clock.deadline(task.seconds_left)
    for failure in sorted(failures, key=lambda each: each.is_crash):
        if deadline.has_passed:
            result.statistics.unexamined[failure.key.api] += 1
        elif isinstance(investigator.investigate(failure), Unconfirmed):
            result.statistics.unconfirmed[failure.key.api] += 1
    result.spent["shrinking"] += clock.now() - start
    result.seconds_shrinking += time.monotonic() - start_on_the_wall


def drawn_calling(source: random.Random, compiler: Compiler) -> Calling:
    return source.choice(_CALLINGS) if compiler.has_dynamic_shapes else _CALLINGS[0]


def batch_size(compiler: Compiler, calling: Calling) -> int:
    is_resized = calling in ("other sizes", "dynamic")
    return max(compiler.resized_pack_size if is_resized else compiler.pack_size, MIN_BATCH)


def _search(
    task: SearchTask, backend: Backend, source: random.Random, result: TaskResult
) -> list[ProgramFailure]:
    compiler = backend.compiler
    calling = drawn_calling(source, compiler)
    ops = ops_for(backend.dialect, task.plan.ops)
    scope = ProgramScope(ops, task.plan.dtypes, calling, has_gradients=task.check == "gradient")
    count = int(min(batch_size(compiler, calling), task.budget.cases))
    baselines = draw_programs(backend, scope, count, source.getrandbits(64))
    result.cases_started += len(baselines)

    failures = []
    if compiler.screen and source.random() < SCREENED_SHARE:
        passed, in_full = screen(baselines, compiler.screen)
        for examined in passed:
            result.statistics.count_program(*examined, layer=compiler.screen)
    else:
        in_full = examine(baselines)
    for examined in in_full:
        if (failure := examined.failure) and failure.is_excused:
            examined.comparison.mismatch, examined.comparison.is_undefined = None, True
        elif failure:
            failures.append(failure)
        result.statistics.count_program(*examined)
    return failures
