"""The commands for the user's own code."""

from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

import click

from difffuzz.cli.shared import (
    Exit,
    check_option,
    corpus_option,
    json_option,
    print_json,
    require_finite,
    require_saved,
    seed_or_new,
)
from difffuzz.corpus import is_the_projects_own
from difffuzz.model.errors import BadInput, CannotRun


@click.command()
@click.argument("function", metavar="FUNCTION")
@click.option(
    "--against", metavar="FUNCTION", help="One that should give the same values and gradients."
)
@click.option("--example", metavar="FUNCTION", help="One that returns example arguments.")
@click.option(
    "--arg",
    "specs",
    multiple=True,
    metavar="SPEC",
    help="Or each argument: float32[n,3], float32[n=1..99]:0..1, int64[n]:0..<k, or a literal.",
)
@check_option
@click.option(
    "--order",
    type=click.IntRange(1, 2),
    default=1,
    metavar="N",
    help="With 2, check second derivatives too.",
)
@click.option("--forward", is_flag=True, help="Check forward mode too.")
@click.option(
    "--backend",
    "backends",
    multiple=True,
    metavar="B",
    help="torch:compile or jax:jit compiles the function; torch:cuda runs it on the GPU.",
)
@click.option(
    "--failures",
    type=click.Path(path_type=Path, readable=False),
    metavar="DIR",
    help="Keep failing inputs in this folder, and try those first.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    metavar="S",
    help="Search this long at most.  [default: 10]",
)
@click.option(
    "--cases",
    type=click.IntRange(1),
    metavar="N",
    help="And N inputs at most.  [default: 500, unless --seconds is given]",
)
@click.option("--seed", type=int, metavar="N", help="The random seed.  [default: a new one]")
@json_option
def check(
    function: str,
    against: str | None,
    example: str | None,
    specs: tuple[str, ...],
    checks: tuple[str, ...],
    order: int,
    forward: bool,
    backends: tuple[str, ...],
    failures: Path | None,
    seconds: float | None,
    cases: int | None,
    seed: int | None,
    as_json: bool,
) -> Exit:
    """Check your own torch, JAX or NumPy function: its values, its gradients, and its inputs.

    A FUNCTION is path/file.py:name or package.module:name.
    """
    if bool(example) == bool(specs):
        raise BadInput("give either --example FILE:FUNC, or --arg SPEC for each argument")
    require_finite(seconds)

    from difffuzz.model.source import Source
    from difffuzz.model.verdict import CHECKS
    from difffuzz.usercode.check import api
    from difffuzz.usercode.check.function.backends import dialects_named
    from difffuzz.usercode.check.function.loading import (
        load_example,
        load_function,
    )
    from difffuzz.usercode.check.inputs.specs import parse
    from difffuzz.usercode.check.result import check_document
    from difffuzz.usercode.check.search import CheckRequest
    from difffuzz.usercode.check.supervisor import search_in_child

    for reference in filter(None, (function, against, example)):
        Source.of_function(reference)
    for spec in specs:
        parse(spec)
    budget = (
        seconds or api.DEFAULT_SECONDS,
        cases or (api.DEFAULT_CASES if seconds is None else 10**9),
    )
    chosen_seed, dialects = seed_or_new(seed), dialects_named(backends)

    def request() -> CheckRequest:
        functions = load_function(function), load_function(against) if against else None
        arguments = load_example(example) if example else None
        return CheckRequest(
            *functions,
            arguments,
            specs or None,
            checks or CHECKS,
            *budget,
            chosen_seed,
            backends=dialects,
            order=order,
            forward=forward,
            failures=failures,
        )

    compiling = (
        each.compiles.max_seconds for each in dialects if each.compiles and each.uncompiled
    )
    result = search_in_child(request, max([budget[0], *compiling]))
    if as_json:
        print_json(check_document(result))
    else:
        click.echo(result)
    return Exit.DONE if result.ok else Exit.FAULTS


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("script", metavar="SCRIPT")
@click.argument("arguments", nargs=-1, metavar="[ARG]...", type=click.UNPROCESSED)
@click.option("-m", "is_module", is_flag=True, help="SCRIPT is a module, as for `python -m`.")
@click.option(
    "--fail-on",
    type=click.Choice(["nonfinite"]),
    help="Exit 1 if a NaN or inf that matters began, too.",
)
@corpus_option
@json_option
def audit(
    script: str,
    arguments: tuple[str, ...],
    is_module: bool,
    fail_on: str | None,
    folder: Path,
    as_json: bool,
) -> Exit:
    """Run a script unchanged. Say where a NaN began, and which calls gave a wrong number.

    Options come before SCRIPT; what follows it is the script's own.
    """
    if not is_module:
        click.Path(exists=True, dir_okay=False)(script)
    elif not (all(map(str.isidentifier, script.split("."))) and _is_importable(script)):
        raise BadInput(f"there is no module called {script}. `-m` takes a name such as pkg.train")

    from difffuzz.corpus.store import Corpus
    from difffuzz.machine.processes import cause_of_death
    from difffuzz.report.terminal import console, warn
    from difffuzz.usercode.audit.document import audit_document
    from difffuzz.usercode.audit.report import audit_view
    from difffuzz.usercode.audit.script import audit_script

    if folder.exists():
        Corpus(folder).create()  # to learn that it cannot be written before the script runs
    corpus = Corpus(folder, only_grows=is_the_projects_own(folder))
    result, status = audit_script(
        ["-m"] * is_module + [script, *arguments], corpus, may_print=not as_json
    )
    if as_json:
        print_json(audit_document(result) | {"status": status})
    else:
        console().print(audit_view(result, is_saved=True))
    failure = f"{script} ended with {cause_of_death(status)}" if status else None
    require_saved(result.ranked)
    if not result.ok or (fail_on and result.nonfinite):
        if failure:
            warn(failure)
        return Exit.FAULTS
    if failure:
        raise CannotRun(failure)
    if not (result.judged or result.checked):
        why = "".join(f": {reason}" for (_, reason), _ in result.unjudged.most_common(1))
        raise CannotRun(f"{script} made no call that could be judged{why}")
    return Exit.DONE


def _is_importable(module: str) -> bool:
    """By its first name alone, as finding a submodule would run the package."""
    package = module.partition(".")[0]
    return bool(find_spec(package) or PathFinder.find_spec(package, [str(Path.cwd())]))
