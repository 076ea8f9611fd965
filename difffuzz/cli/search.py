"""The commands that list ops and fuzz them."""

import os
import time
from pathlib import Path

import click

from difffuzz.cli.shared import (
    Exit,
    backend_option,
    check_option,
    corpus_option,
    install_releases,
    json_option,
    print_json,
    require_finite,
    seed_or_new,
)
from difffuzz.model.errors import BadInput, CannotRun

MOST_JOBS = 256


@click.command()
@click.option(
    "--missing", is_flag=True, help="List the installed libraries' functions that have no op."
)
@json_option
def ops(missing: bool, as_json: bool) -> None:
    """List the ops: their libraries, dtypes, layouts and gradients, and their names there."""
    from difffuzz.backends.pool import Pool
    from difffuzz.backends.spec import BACKENDS
    from difffuzz.campaign.coverage import functions
    from difffuzz.ops import CATALOGUE
    from difffuzz.report import catalogue_view as view
    from difffuzz.report.terminal import warn

    if missing:
        with Pool(BACKENDS) as pool:
            found = list(functions(pool.ready(warn)))
        if not found:
            raise CannotRun("no library is installed")
        document, lines = view.missing_document(found), view.missing_lines(found)
    else:
        document, lines = [*map(view.facts, CATALOGUE.values())], view.ops_lines(CATALOGUE.values())
    if as_json:
        print_json(document)
    else:
        click.echo("\n".join(lines))


@click.command()
@click.option(
    "--op", "names", multiple=True, metavar="NAME", help="Our name, a library's name, or a glob."
)
@click.option("--family", "families", multiple=True, metavar="NAME", help="Every op of a family.")
@click.option("--all", "everything", is_flag=True, help="Every op.")
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    metavar="S",
    help="Search this long.  [default: 5 for each check of each op, and 20 at least]",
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
    type=click.IntRange(1, MOST_JOBS),
    default=1,
    help="Search in N processes, each with its own workers.  [default: 1]",
    metavar="N",
)
@corpus_option
@click.option("--fail-on", type=click.Choice(["new", "any"]), help="Exit 1 on such a finding.")
@json_option
def run(
    names: tuple[str, ...],
    families: tuple[str, ...],
    everything: bool,
    seconds: float | None,
    cases: int | None,
    exhaustive: bool,
    seed: int | None,
    checks: tuple[str, ...],
    backends: tuple[str, ...],
    dtypes: tuple[str, ...],
    jobs: int,
    folder: Path,
    fail_on: str | None,
    as_json: bool,
) -> Exit:
    """Search for faults, shrink them and save them.

    --op, --family, --backend and --dtype may be repeated.
    """
    if everything == bool(names or families):
        raise BadInput("choose what to fuzz: --op NAME or --family NAME, or else --all")
    if seconds is not None and cases is not None:
        raise BadInput("give --seconds or --cases, not both")
    if exhaustive and cases is not None:
        raise BadInput("give --exhaustive or --cases, not both")
    require_finite(seconds)
    _keep_hypothesis_out_of_this_folder()

    from difffuzz.campaign.jobs import search_in_jobs
    from difffuzz.campaign.plan import make_plan
    from difffuzz.corpus.store import Corpus
    from difffuzz.ops import select
    from difffuzz.report.documents import run_document
    from difffuzz.report.summary import summary_lines
    from difffuzz.report.terminal import RunView, console

    seed = seed_or_new(seed)
    chosen = select(["*"] if everything else names, families)
    plan = make_plan(chosen, backends, dtypes, folder, seed, seconds, cases, exhaustive, checks)
    Corpus(folder).create()
    install_releases(plan.backends)

    out, start, interrupted = console(quiet=as_json), time.monotonic(), False
    with RunView(plan, out) as view:
        try:
            search_in_jobs(plan, jobs, view.on)
        except KeyboardInterrupt:
            interrupted = True
    elapsed = time.monotonic() - start
    if as_json:
        print_json(run_document(elapsed, seed, view.tally, view.found))
    else:
        lines = summary_lines(plan, elapsed, view.tally, view.found)
        out.print("\n".join(["Interrupted.\n", *lines] if interrupted else lines))

    if interrupted:
        return Exit.INTERRUPTED
    if not view.tally.judged_anything:
        raise CannotRun("nothing was judged: the libraries refused every case, or had none to run")
    # A fixed fault that has come back is news too.
    is_news = any(each.is_new or each.is_regression for each in view.found)
    fails = (fail_on == "any" and view.found) or (fail_on == "new" and is_news)
    return Exit.FAULTS if fails else Exit.DONE


def _keep_hypothesis_out_of_this_folder() -> None:
    from platformdirs import user_cache_path

    storage = user_cache_path("difffuzz") / "hypothesis"
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(storage))
