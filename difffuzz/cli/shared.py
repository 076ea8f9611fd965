"""What the commands have in common."""

import json
import math
import random
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from difffuzz.corpus import SHIPPED
from difffuzz.model.errors import BadInput, CannotRun
from difffuzz.model.source import Source
from difffuzz.registry import REGISTRY
from difffuzz.report.text import count

if TYPE_CHECKING:
    from difffuzz.investigate.events import Found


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
    "torch==1.7.1 or jax==latest. May be repeated.  "
    "[default: the first three, and CUDA if there is a GPU]",
)
check_option = click.option(
    "--check",
    "checks",
    multiple=True,
    type=click.Choice(["value", "gradient"]),
    help="Only the calls themselves, or only their derivatives.  [default: both]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


impl_option = click.option(
    "--impl",
    "impls",
    multiple=True,
    metavar="API=FUNCTION",
    help="Put your own function in this API's place: torch.softmax=kernels.py:softmax.",
)


def _load_plugins(context: click.Context, _: click.Parameter, named: Sequence[str]) -> None:
    if not context.resilient_parsing:
        REGISTRY.load_plugins([Source.of_module(each) for each in named])


plugin_option = click.option(
    "--plugin",
    multiple=True,
    expose_value=False,
    callback=_load_plugins,
    metavar="MODULE",
    help="A module or a file that adds ops, APIs or libraries.",
)


def saved_corpus_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """For a command that reads a corpus: the user's, or the one that comes with difffuzz."""

    @corpus_option
    @plugin_option
    @click.option("--shipped", is_flag=True, help="Use the corpus that comes with difffuzz.")
    @wraps(command)
    def with_folder(folder: Path, shipped: bool, **others: Any) -> Any:
        if shipped and was_typed("folder"):
            raise BadInput("give --corpus or --shipped, not both")
        return command(folder=SHIPPED if shipped else folder, **others)

    return with_folder


def was_typed(parameter: str) -> bool:
    source = click.get_current_context().get_parameter_source(parameter)
    return source is click.core.ParameterSource.COMMANDLINE


def op_names(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    """For the shell to complete."""

    names = {name for op in REGISTRY.ops.values() for name in op.names if "(" not in name}
    return sorted(name for name in names if name.startswith(typed) and (typed or "." not in name))


def family_names(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    from difffuzz.ops.selection import families

    return [name for name in families() if name.startswith(typed)]


def require_finite(seconds: float | None) -> None:
    if seconds is not None and not math.isfinite(seconds):
        raise BadInput(f"--seconds must be a finite number, not {seconds}")


def require_saved(found: Sequence["Found"]) -> None:
    if unsaved := sum(each.path is None for each in found):
        raise CannotRun(f"{count(unsaved, 'finding')} could not be saved")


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
            install(spec.release, say, for_gpu=bool(spec.dialect.gpu))
