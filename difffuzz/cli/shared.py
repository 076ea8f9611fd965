"""What the commands have in common."""

import json
from enum import IntEnum
from pathlib import Path

import click


class Exit(IntEnum):
    DONE = 0
    FAULTS = 1
    BAD_INPUT = 2
    CANNOT_RUN = 3
    INTERRUPTED = 130


corpus_option = click.option(
    "--corpus",
    "folder",
    type=click.Path(path_type=Path, readable=False),
    default="corpus",
    metavar="DIR",
    help="The folder of findings.  [default: ./corpus]",
)
backend_option = click.option(
    "--backend",
    "backends",
    multiple=True,
    metavar="B",
    help="torch, jax, or numpy (with SciPy). May be repeated.  [default: all]",
)
check_option = click.option(
    "--check",
    "checks",
    multiple=True,
    type=click.Choice(["value", "gradient"]),
    help="Only the calls themselves, or only their derivatives.  [default: both]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2, allow_nan=False))
