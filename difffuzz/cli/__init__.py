"""The command line. Commands import what they need when they run, so that --help is quick."""

import errno
import io
import os
import sys
from contextlib import suppress
from typing import NoReturn, TextIO

import click

from difffuzz import __version__
from difffuzz.cli.entries import bisect, list_entries, replay, show, snippet
from difffuzz.cli.explain import explain
from difffuzz.cli.report import report
from difffuzz.cli.search import ops, run
from difffuzz.cli.setup import doctor, envs
from difffuzz.cli.shared import Exit
from difffuzz.cli.triage import mark, triage
from difffuzz.cli.usercode import audit, check
from difffuzz.machine.memory import memory_cap, size_text
from difffuzz.model.errors import BadInput, CannotRun
from difffuzz.report.text import plain

MIN_MEMORY_BYTES = 250_000_000
# For what is written, or for more open files or processes.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE, errno.EAGAIN)


@click.group(
    commands=[
        ops,
        run,
        explain,
        list_entries,
        triage,
        mark,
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
    # Without room for its threads, the BLAS in NumPy ends the process as it is imported.
    if cap := memory_cap():
        if cap.size < MIN_MEMORY_BYTES:
            raise CannotRun(f"difffuzz needs at least {size_text(MIN_MEMORY_BYTES)}, and {cap}")
        if click.get_current_context().invoked_subcommand not in (check.name, audit.name):
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an entry may hold any character
    spare = bytearray(2**22)  # to be able to say so, if memory runs out
    try:
        status = cli.main(prog_name="difffuzz", standalone_mode=False)
        print(end="", flush=True)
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
    except Exception as error:
        del spare
        if not (problem := _trouble_with_the_machine(error)):
            raise
        status = _fail(problem, Exit.CANNOT_RUN)
        _discard(sys.stdout)
    sys.exit(status)


def _trouble_with_the_machine(error: Exception) -> str | None:
    """A lack of memory shows in many ways, such as an import or a thread that fails."""
    lacks_a_folder = isinstance(error, FileNotFoundError) and "temporary directory" in str(error)
    if isinstance(error, OSError) and (error.errno in _NO_ROOM or lacks_a_folder):
        return f"cannot go on: {error.strerror}"
    if (cap := memory_cap()) and cap.is_tight_for(0):
        return f"difffuzz ran out of memory ({type(error).__name__}); {cap}"
    return "difffuzz ran out of memory" if isinstance(error, MemoryError) else None


def _fail(message: object, status: Exit) -> Exit:
    try:
        click.echo(f"Error: {plain(message)}", err=True)
    except OSError:
        _discard(sys.stderr)
    return status


def _discard(stream: TextIO | None) -> None:
    """Or Python would try again to write what is left, and change the exit status."""
    if stream:
        with suppress(OSError):
            stream.close()
