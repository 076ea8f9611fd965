"""The commands that list ops and fuzz them."""

import gc
import re
import time
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import click

from difffuzz.cli.shared import (
    Exit,
    backend_option,
    check_option,
    corpus_option,
    family_names,
    install_releases,
    json_option,
    op_names,
    plugin_option,
    print_json,
    require_finite,
    require_saved,
    seed_or_new,
    was_typed,
)
from difffuzz.cli.stand_ins import stand_in_options
from difffuzz.corpus import is_the_projects_own
from difffuzz.model.errors import BadInput, CannotRun
from difffuzz.registry import REGISTRY

if TYPE_CHECKING:
    from difffuzz.corpus.store import Corpus
    from difffuzz.engine.executors.base import Executor
    from difffuzz.engine.plan import Plan
    from difffuzz.investigate.events import Found
    from difffuzz.ops.stand_ins import StandIn
    from difffuzz.triage.priority import Level

MAX_JOBS = 256


@click.command()
@click.option(
    "--missing", is_flag=True, help="List the installed libraries' functions that have no op."
)
@click.option("--parameters", is_flag=True, help="List only the parameters that a run never gives.")
@plugin_option
@json_option
def ops(missing: bool, parameters: bool, as_json: bool) -> None:
    """List the ops: their libraries, dtypes, layouts and gradients, and their names there."""
    from difffuzz.backends.dialects import plain_backends
    from difffuzz.backends.pool import Pool
    from difffuzz.diagnose.coverage import functions
    from difffuzz.report import catalogue_view as view
    from difffuzz.report.terminal import warn

    if missing or parameters:
        with Pool(plain_backends()) as pool:
            found = list(functions(pool.ready(warn)))
        if not found:
            raise CannotRun("no library is installed")
        document, lines = view.missing_document(found), view.missing_lines(found)
        if parameters:
            document, lines = view.parameters_document(found), view.parameters_lines(found)
    else:
        document, lines = (
            [*map(view.facts, REGISTRY.ops.values())],
            view.ops_lines(REGISTRY.ops.values()),
        )
    if as_json:
        print_json(document)
    else:
        click.echo("\n".join(lines))


@click.command()
@click.option(
    "--op",
    "names",
    multiple=True,
    shell_complete=op_names,
    metavar="NAME",
    help="Our name, a library's name, or a glob.",
)
@click.option(
    "--family",
    "families",
    multiple=True,
    shell_complete=family_names,
    metavar="NAME",
    help="Every op of a family.",
)
@click.option("--all", "everything", is_flag=True, help="Every op.")
@click.option(
    "--programs",
    is_flag=True,
    help="Run programs of several ops, eagerly and compiled. --op and --family narrow their ops.",
)
@stand_in_options
@plugin_option
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    metavar="S",
    help="Search this long.  "
    "[default: 5 for each check of each op, and 20 at least; 300 for programs]",
)
@click.option("--cases", type=click.IntRange(1), metavar="N", help="Or run exactly N cases.")
@click.option(
    "--exhaustive",
    is_flag=True,
    help="Or give unary ops every float16 and bfloat16; with --dtype float32, every float32.",
)
@click.option("--seed", type=int, metavar="N", help="The random seed.  [default: a new one]")
@check_option
@backend_option
@click.option("--dtype", "dtypes", multiple=True, metavar="D", help="Draw only these dtypes.")
@click.option(
    "--jobs",
    type=click.IntRange(1, MAX_JOBS),
    envvar="DIFFFUZZ_JOBS",
    help="Search in N processes, each with its own workers.  [default: one for each core]",
    metavar="N",
)
@click.option("--scheduler", metavar="ADDRESS", help="Or on the workers of this Dask scheduler.")
@click.option("--shard", metavar="I/N", help="Run part I of N, as on one of N machines.")
@click.option("--resume", is_flag=True, help="Go on with this run, if it was interrupted.")
@corpus_option
@click.option(
    "--update",
    is_flag=True,
    help="Add to known entries in difffuzz's own corpus too, as in any other.",
)
@click.option(
    "--baseline",
    metavar="B",
    help="Report only the faults that this backend does not have, such as torch==2.12.1.",
)
@click.option(
    "--min-priority",
    type=click.Choice(["high", "normal", "low"]),
    default="low",
    show_default=True,
    help="Save lesser findings, but neither show them nor fail on them.",
)
@click.option("--fail-on", type=click.Choice(["new", "any"]), help="Exit 1 on such a finding.")
@json_option
def run(
    names: tuple[str, ...],
    families: tuple[str, ...],
    everything: bool,
    programs: bool,
    stand_ins: Sequence["StandIn"],
    seconds: float | None,
    cases: int | None,
    exhaustive: bool,
    seed: int | None,
    checks: tuple[str, ...],
    backends: tuple[str, ...],
    dtypes: tuple[str, ...],
    jobs: int | None,
    scheduler: str | None,
    shard: str | None,
    resume: bool,
    folder: Path,
    update: bool,
    baseline: str | None,
    min_priority: "Level",
    fail_on: str | None,
    as_json: bool,
) -> Exit:
    """Search for faults, shrink them and save them.

    --op, --family, --backend and --dtype may be repeated.
    """
    everything |= programs and not (names or families)
    is_last_run = resume and not (everything or names or families or stand_ins)
    if programs and stand_ins:
        raise BadInput("give --programs or --impl, not both")
    if everything == bool(names or families) and not (is_last_run or (stand_ins and not names)):
        raise BadInput(
            "choose what to fuzz: --op NAME or --family NAME, or else --all or --programs"
        )
    if seconds is not None and cases is not None:
        raise BadInput("give --seconds or --cases, not both")
    if jobs and scheduler and was_typed("jobs"):
        raise BadInput("give --jobs or --scheduler, not both: a cluster has a job for each thread")
    if exhaustive and (cases is not None or programs):
        raise BadInput(f"give --exhaustive or --{'programs' if programs else 'cases'}, not both")
    if is_last_run and any((seconds, cases, exhaustive, checks, backends, dtypes, shard, baseline)):
        raise BadInput("give --resume alone, or with the whole command that was interrupted")
    require_finite(seconds)
    part = _parsed_shard(shard or "1/1")
    _load_the_engine()

    from difffuzz.backends.pool import Pool
    from difffuzz.backends.spec import Spec
    from difffuzz.corpus.store import Corpus
    from difffuzz.engine.checkpoint import Checkpoint, CheckpointStore
    from difffuzz.engine.coordinator import search
    from difffuzz.engine.plan import (
        aimed,
        make_plan,
        make_program_plan,
        shard_of,
        with_baseline,
        with_stand_ins,
    )
    from difffuzz.engine.sorter import Sorter
    from difffuzz.ops.selection import select
    from difffuzz.report.documents import run_document
    from difffuzz.report.summary import corpus_flag, nothing_was_judged, summary_lines
    from difffuzz.report.terminal import RunView, console, warn

    asked = None
    if not is_last_run:
        chosen = select(["*"] if everything else names, families)
        chosen = list(dict.fromkeys([*chosen, *(op for each in stand_ins for op in each.ops())]))
        how = (chosen, backends, dtypes, seed_or_new(seed), seconds, cases)
        whole = make_program_plan(*how, checks) if programs else make_plan(*how, exhaustive, checks)
        whole = with_stand_ins(aimed(whole, names, families), stand_ins)
        asked = shard_of(with_baseline(whole, baseline), *part)
    start = CheckpointStore(folder).interrupted(asked) if resume else None
    if not start or seed not in (None, start.plan.seed):
        if not asked:
            raise BadInput(f"{folder} has no interrupted run to resume")
        if resume:
            warn("this run was not interrupted, so it starts from the beginning")
        start = Checkpoint(asked)
    plan = start.plan
    if not asked and (plan.stand_ins or set(plan.plugins) - set(REGISTRY.plugins)):
        raise BadInput("that run imports code of yours, so give --resume with its whole command")
    corpus = Corpus(folder, only_grows=is_the_projects_own(folder) and not update)
    corpus.create()
    baselines = [plan.baseline] if plan.baseline else []
    install_releases([*(() if scheduler else plan.backends), *baselines])

    out, began, interrupted = console(quiet=as_json), time.monotonic(), False
    with Pool(baselines, plan.stand_ins) as pool:
        for name in baselines:  # without it, every finding would be unknown
            pool.get(name)
        sorter = Sorter(corpus, pool, min_priority, next(map(Spec.parse, baselines), None), warn)
        with _executor(plan, jobs, scheduler) as executor, RunView(plan, out, sorter) as view:
            try:
                search(start, corpus, executor, view.on)
            except KeyboardInterrupt:
                interrupted = True
    sorter.save_links()
    _record_the_newest(corpus, view.found, backends)
    elapsed = start.elapsed + time.monotonic() - began
    if as_json:
        print_json(run_document(elapsed, view.searched, plan.seed, view.statistics, view.found))
    else:
        if interrupted:
            command = f"difffuzz run --resume{corpus_flag(folder)}"
            out.print(f"Interrupted. To go on: {'add --resume' if stand_ins else command}\n")
        out.print("\n".join(summary_lines(plan, folder, elapsed, view.statistics, view.found)))

    if interrupted:
        return Exit.INTERRUPTED
    require_saved(view.found)
    if problem := nothing_was_judged(plan, view.statistics):
        raise CannotRun(problem)
    return Exit.FAULTS if any(_fails(each, fail_on) for each in view.found) else Exit.DONE


def _load_the_engine() -> None:
    """Imports make no garbage, and looking for it would take a quarter of their time."""
    gc.disable()
    try:
        import_module("difffuzz.engine.coordinator")
        import_module("difffuzz.report.terminal")
        assert REGISTRY.ops
        gc.freeze()
        gc.unfreeze()  # which leaves it all in the oldest generation, where it is seldom looked at
    finally:
        gc.enable()


def _fails(found: "Found", fail_on: str | None) -> bool:
    decision = found.decision
    if not found.is_a_fault:
        return False
    if fail_on == "any":
        return not (decision and decision.kind == "false")
    # A fixed fault that has come back is news too.
    return fail_on == "new" and (found.is_new or found.is_regression) and not decision


def _record_the_newest(corpus: "Corpus", found: Sequence["Found"], backends: Sequence[str]) -> None:
    from difffuzz.backends.spec import newest_among

    for release in newest_among(backends):
        for finding in (each.finding for each in found if each.path):
            library, version = finding.key.library, str(release.version)
            releases = (each.versions.get(library, "").partition("+")[0] for each in finding.seen)
            if library == release.package and version in releases:
                corpus.save(
                    finding, partial(type(finding).tried_on_the_newest, version=version, fails=True)
                )


def _parsed_shard(text: str) -> tuple[int, int]:
    """Its place, counted from 0, and how many there are."""
    parts = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text, re.ASCII)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise BadInput(f"--shard takes I/N with I from 1 to N, such as 1/4, and not {text[:40]!r}")
    return int(parts[1]) - 1, int(parts[2])


def _executor(plan: "Plan", jobs: int | None, scheduler: str | None) -> "Executor":
    from difffuzz.machine.processes import require_fork

    require_fork()  # the executors import what only such a system has
    from difffuzz.engine.executors.dask import DaskExecutor
    from difffuzz.engine.executors.local import local_executor
    from difffuzz.report.terminal import warn

    return local_executor(plan, jobs, warn) if scheduler is None else DaskExecutor(scheduler)
