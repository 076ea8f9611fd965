"""What the commands have in common."""

import json
import math
import random
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

import click

from difffuzz.model.errors import BadInput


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
    help="torch, jax or numpy (with SciPy); a variant: torch:cuda, torch:compile, torch:scalar, "
    "jax:cuda or jax:jit; another interpreter: torch@PATH/TO/python; or another release: "
    "torch==1.7.1. May be repeated.  [default: the first three, and CUDA if there is a GPU]",
)
check_option = click.option(
    "--check",
    "checks",
    multiple=True,
    type=click.Choice(["value", "gradient"]),
    help="Only the calls themselves, or only their derivatives.  [default: both]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def require_finite(seconds: float | None) -> None:
    if seconds is not None and not math.isfinite(seconds):
        raise BadInput(f"--seconds must be a finite number, not {seconds}")


def seed_or_new(seed: int | None) -> int:
    return random.randrange(10**6) if seed is None else seed


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2, allow_nan=False))


def install_releases(backends: Sequence[str]) -> None:
    """Those that the backends need and the cache lacks."""
    from difffuzz.backends.installer import install
    from difffuzz.backends.spec import Spec
    from difffuzz.report.terminal import say

    for spec in map(Spec.parse, backends):
        if spec.release:
            install(spec.release, say)
