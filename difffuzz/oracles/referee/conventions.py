"""How a library's documented departures from the exact result enter a verdict."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import partial
from itertools import zip_longest
from typing import Any

from difffuzz.exact.number import Undecided, Unspecified
from difffuzz.judge.oracle import ConventionsUsed
from difffuzz.ops.api import Api
from difffuzz.oracles.referee.expectation import Expectation, Expectations
from difffuzz.registry import REGISTRY

Alternatives = Callable[[Expectation], Iterator[Expectation]]


class Stage(IntEnum):
    """What a convention changes. Conventions combine in this order, as a call goes through it."""

    RESULT_DTYPE = auto()
    CONVERSION = auto()
    INPUTS = auto()
    FORMULA = auto()


@dataclass(frozen=True)
class Convention:
    """Something that a library does on purpose, such as flushing subnormal numbers to zero.

    It does not loosen a check. Given what a result is held to, it offers alternatives: the other
    reading of the inputs, or the other way to compute, that the library documents. The result
    must then meet one of those as closely as it would have had to meet the first.
    """

    name: str
    reason: str
    link: str
    stage: Stage
    alternatives: Alternatives
    libraries: tuple[str, ...] = ()  # all, if none is named
    covers_derivatives: bool = False  # what it offers is another function, with its own derivative


def convention(
    name: str, reason: str, link: str, stage: Stage, **details: Any
) -> Callable[[Alternatives], Convention]:
    """A decorator for the function that yields the alternatives."""
    return partial(Convention, name, reason, link, stage, **details)


def conventions_of(api: Api) -> list[Convention]:
    library = REGISTRY.libraries[api.library]
    name = library.rules or library.host or library.name
    return [x for x in REGISTRY.conventions if not x.libraries or name in x.libraries]


def first_explanation(
    exact: Expectations,
    conventions: Iterable[Convention],
    is_explained: Callable[[Expectations], bool],
) -> ConventionsUsed | None:
    """The conventions that a number needs to be right, or None if none helps.

    Raises Undecided if it may be right under an alternative that has no exact value.
    """
    for each in exact:
        if (domain := each.api.domain) and not domain(*(x.value for x in each.element.inputs)):
            raise Unspecified("outside the domain that this API documents")
    doubt: Undecided | None = None
    for expectations, names in _combinations(exact, conventions):
        try:
            if is_explained(expectations):
                return names
        except Undecided as undecided:
            doubt = undecided
    if doubt:
        raise doubt
    return None


def _combinations(
    exact: Expectations, conventions: Iterable[Convention]
) -> Iterator[tuple[Expectations, ConventionsUsed]]:
    """The exact expectations, then what each combination of conventions makes of them."""
    so_far: list[tuple[Expectations, ConventionsUsed]] = [(exact, ())]
    yield so_far[0]
    for convention in conventions:
        for expectations, names in list(so_far):
            for offered in zip_longest(*map(convention.alternatives, expectations)):
                changed = [new or old for new, old in zip(offered, expectations, strict=True)]
                so_far.append((changed, (*names, convention.name)))
                yield so_far[-1]
