"""The flags by which `run` is given a user's function, and told what that supports."""

from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from difffuzz.cli.shared import impl_option, was_typed
from difffuzz.model.errors import BadInput

_NARROWING = {
    "ranks": "--rank",
    "contiguous": "--contiguous",
    "options": "--option",
    "precision": "--precision",
    "order": "--order",
    "forward": "--forward",
}


def stand_in_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command gets them all as `stand_ins`."""

    @impl_option
    @click.option(
        "--rank",
        "ranks",
        multiple=True,
        type=click.IntRange(0),
        metavar="N",
        help="Give your function a first array with only so many axes.",
    )
    @click.option("--contiguous", is_flag=True, help="Give it only contiguous arrays.")
    @click.option(
        "--option",
        "options",
        multiple=True,
        metavar="NAME=VALUE",
        help="Give it only these values of an option, such as dim=-1. None leaves it out.",
    )
    @click.option(
        "--precision", metavar="P", help="It rounds to tf32, bfloat16, float16 or float32."
    )
    @click.option(
        "--order",
        type=click.IntRange(1, 3),
        default=1,
        metavar="N",
        help="Check its derivatives up to this order.  [default: 1]",
    )
    @click.option("--forward", is_flag=True, help="Check them in forward mode too.")
    @wraps(command)
    def with_stand_ins(
        impls: tuple[str, ...],
        ranks: tuple[int, ...],
        contiguous: bool,
        options: tuple[str, ...],
        precision: str | None,
        order: int,
        forward: bool,
        **others: Any,
    ) -> Any:
        if not impls:
            if stray := [flag for name, flag in _NARROWING.items() if was_typed(name)]:
                raise BadInput(f"{stray[0]} is about a function of yours, so give --impl too")
            return command(stand_ins=(), **others)

        from difffuzz.ops.stand_ins import Support, narrowed, parse_option, parse_stand_ins

        values = defaultdict[str, tuple[Any, ...]](tuple)
        for name, value in map(parse_option, options):
            values[name] += (value,)
        support = Support(others["dtypes"], ranks, contiguous, values, order, forward)
        return command(stand_ins=narrowed(parse_stand_ins(impls), support, precision), **others)

    return with_stand_ins
