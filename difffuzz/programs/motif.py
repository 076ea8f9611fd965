"""What the catalogue declares, for programs to be built from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from difffuzz.model.options import Option
from difffuzz.model.program import StepForm
from difffuzz.programs.builder import Builder

# The part of a compiler that a motif tries: its rewriting of graphs, its account of what is stored
# where, the loops that it generates, its symbols for sizes and Python numbers, or its gradients.
Theme = Literal["rewrites", "memory", "loops", "symbols", "gradients"]


@dataclass(frozen=True)
class StandIn:
    """A plain op, which the shrinker tries in place of others. So one cause gets one entry."""

    op: str
    arguments: int = 1
    options: dict[str, Option] = field(default_factory=dict)  # unless the step has its own


@dataclass(frozen=True)
class Motif:
    """A way to add a step or a few to a program.

        Motif(lambda b: b.call("sum", b.call("exp", b.live()), axis=-1), weight=2)

    It may raise InvalidCase at any point. The steps that it has added by then stay.
    """

    add: Callable[[Builder], object]
    weight: int = 1
    form: StepForm = "call"  # that the compiler has to have for it
    stand_ins: Sequence[StandIn] = ()
    # A program with a theme draws mostly that theme's motifs, which then have these weights.
    themes: Mapping[Theme, int] = field(default_factory=dict)
