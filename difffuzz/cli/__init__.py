"""The command line. Commands import what they need when they run, so that --help is quick."""

import io
import sys
from typing import NoReturn

import click

from difffuzz import __version__
from difffuzz.cli.entries import bisect, list_entries, replay, show, snippet
from difffuzz.cli.explain import explain
from difffuzz.cli.report import report
from difffuzz.cli.search import ops, run
from difffuzz.cli.setup import doctor, envs
from difffuzz.cli.shared import Exit
from difffuzz.cli.usercode import audit, check
from difffuzz.model.errors import BadInput, CannotRun
from difffuzz.report.text import plain


@click.group(
    commands=[
        ops,
        run,
        explain,
        list_entries,
        show,
        snippet,
        replay,
        bisect,
        report,
        check,
        audit,
        doctor,
        envs,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="difffuzz")
def cli() -> None:
    """Find wrong numbers in torch, JAX, NumPy and SciPy. Exact arithmetic says who is wrong.

    \b
    Start with:
      difffuzz run --op sparse_mul
    """


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an entry may hold any character
    try:
        status = cli.main(prog_name="difffuzz", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = Exit.BAD_INPUT
    except click.ClickException as error:
        status = _fail(error.format_message(), Exit.BAD_INPUT)
    except BadInput as error:
        status = _fail(error, Exit.BAD_INPUT)
    except CannotRun as error:
        status = _fail(error, Exit.CANNOT_RUN)
    except click.Abort:
        status = Exit.INTERRUPTED
    sys.exit(status)


def _fail(message: object, status: Exit) -> Exit:
    click.echo(f"Error: {plain(message)}", err=True)
    return status
