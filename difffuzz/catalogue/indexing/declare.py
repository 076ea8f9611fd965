"""What the declarations of ops that only move elements share."""

from collections.abc import Callable
from typing import Any

from difffuzz.generate.arguments import Arguments
from difffuzz.ops.gathers import moving
from difffuzz.ops.op import Accuracy, Op, Spelling, family, unchanged

indexing = family("indexing", accuracy=Accuracy.EXACT)


def move(
    name: str, arguments: Arguments, function: Callable[..., Any], *apis: Spelling, **details: Any
) -> Op:
    """`function` does the op on arrays of positions. With no spellings, all have it by its name."""
    apis = apis or (f"torch.{name}", f"xp.{name}")
    return indexing(name, unchanged, *apis, arguments=arguments, gather=moving(function), **details)
