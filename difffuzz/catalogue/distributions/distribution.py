"""What is declared of a distribution. `declare.py` explains each part."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from math import inf
from typing import Any

from numpy.random import Generator

from difffuzz.catalogue.distributions.parameters import Parameter

Part = Any  # a function of the parameters, as balls; or its result, if that is always the same
Curve = Callable[..., Any] | None  # a function of a point, and then of the parameters


@dataclass(frozen=True, eq=False)
class Distribution:
    name: str
    parameters: Mapping[str, Parameter]
    support: Part = (-inf, inf)
    _: KW_ONLY
    is_discrete: bool = False
    is_circular: bool = False  # its density repeats, and the support is one turn
    is_single: bool = False  # its parameters cannot be arrays
    placements: tuple[str, ...] = ("loc", "scale")
    where: Callable[..., Any] | None = None
    draw: Callable[[Generator], Sequence[float]] | None = None
    closed: bool = False
    kinks: Part = ()
    moments_below: Part = inf
    body: tuple[float, float] | None = None

    pdf: Curve = None
    logpdf: Curve = None
    cdf: Curve = None
    sf: Curve = None
    ppf: Curve = None
    isf: Curve = None
    moment: Curve = None

    mean: Part = None
    var: Part = None
    skew: Part = None
    kurtosis: Part = None
    entropy: Part = None
    median: Part = None
    mode: Part = None
    circular_var: Part = None

    def allows(self, values: Sequence[Any]) -> bool:
        """Of floats or balls."""
        pairs = zip(self.parameters.values(), values, strict=True)
        return all(x.allows(value) for x, value in pairs) and bool(
            self.where is None or self.where(*values)
        )
