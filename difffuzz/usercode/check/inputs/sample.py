"""One set of arguments for the user's function, independent of any library."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from difffuzz.model.dtypes import WIDEST, Array, dtype_name
from difffuzz.model.vectors import is_float, reals, widened
from difffuzz.model.views import View
from difffuzz.usercode.check.inputs import trees
from difffuzz.usercode.check.inputs.domains import Domain
from difffuzz.usercode.check.inputs.trees import KeyPath

Stage = Literal["example", "near", "extreme", "drawn"]  # "drawn" is by a Hypothesis strategy
ARGUMENTS, PARAMETERS = 0, 1  # the first step of a path


@dataclass(frozen=True, eq=False)
class Leaf:
    """One array of a sample, and how it may be varied."""

    values: Array
    domain: Domain = field(default_factory=Domain)
    # Axes of one name keep one length, and one with no name keeps its own.
    axes: tuple[str | None, ...] = ()
    requires_grad: bool = False
    ranges: Mapping[str, range] = field(default_factory=dict)  # of the lengths of named axes

    def admits(self, values: Array) -> bool:
        """Whether it could have been drawn with these numbers."""
        if (values.dtype, values.ndim) != (self.values.dtype, self.values.ndim):
            return False
        sides = zip(self.axes, self.values.shape, values.shape, strict=False)
        fits = (new in self.ranges.get(x, [new]) if x else new == old for x, old, new in sides)
        numbers = reals(values) if is_float(values) else np.empty(0)
        return all(fits) and not ((numbers < self.domain.low) | (numbers > self.domain.high)).any()

    def with_values(self, values: Array) -> Self:
        return replace(self, values=values)

    def perturbed(self, change: Callable[[Array], Array]) -> Self:
        """With other real numbers, as far as its domain allows. Integers stay as they are."""
        if not is_float(self.values):
            return self
        return self.with_values(self.domain.conform(change(reals(self.values)), self.values))


@dataclass(frozen=True, eq=False)
class Sample:
    arguments: tuple[Any, ...]  # with a Leaf for each array
    stage: Stage
    parameters: Mapping[str, Leaf] = field(default_factory=dict)  # of a module; they never vary
    cotangent: tuple[float, ...] = (1.0,)  # it repeats until it fills each result
    view: View = "contiguous"  # of each input and cotangent, as far as its rank allows
    is_poisoned: bool = False  # memory around the inputs, and in fresh arrays, holds NaN
    is_long: bool = False  # it counts as extreme for its lengths, though its numbers are ordinary

    @cached_property
    def leaves(self) -> dict[KeyPath, Leaf]:
        everything = trees.leaves((self.arguments, self.parameters))
        return {path: x for path, x in everything if isinstance(x, Leaf)}

    @property
    def inputs(self) -> dict[KeyPath, Leaf]:
        return {path: x for path, x in self.leaves.items() if path[0] == ARGUMENTS}

    @property
    def elements(self) -> int:
        return sum(leaf.values.size for leaf in self.inputs.values())

    @property
    def is_ordinary(self) -> bool:
        """Whether its numbers are of the example's scale. A strategy's may be of any size."""
        return self.stage in ("example", "near")

    @property
    def plainly_laid_out(self) -> Self:
        return replace(self, view="contiguous", is_poisoned=False)

    def filled(self, fill: Callable[[KeyPath, Leaf], Any]) -> Any:
        """The arguments and the parameters, with something else for each array."""
        whole = (self.arguments, dict(self.parameters))
        return trees.map_with_path(
            lambda path, x: fill(path, x) if isinstance(x, Leaf) else x, whole
        )

    def with_leaves(self, change: Callable[[KeyPath, Leaf], Leaf]) -> Self:
        changed = dict.fromkeys(self.leaves)

        def fill(path: KeyPath, leaf: Leaf) -> Leaf:
            changed[path] = new = change(path, leaf)
            return new

        arguments, parameters = self.filled(fill)
        sample = replace(self, arguments=arguments, parameters=parameters)
        vars(sample)["leaves"] = changed  # this runs for each finite difference; flattening is slow
        return sample

    def with_inputs(self, change: Callable[[Leaf], Leaf]) -> Self:
        return self.with_leaves(lambda path, x: change(x) if path[0] == ARGUMENTS else x)

    def with_leaf(self, place: KeyPath, leaf: Leaf) -> Self:
        return self.with_leaves(lambda path, old: leaf if path == place else old)

    @cached_property
    def wide(self) -> Self:
        if not any(dtype_name(leaf.values.dtype) in WIDEST for leaf in self.leaves.values()):
            return self
        return self.with_leaves(lambda _, leaf: leaf.with_values(widened(leaf.values)))


def name_of(path: KeyPath) -> str:
    if path[0] == PARAMETERS:
        return f"parameter {path[1]}"
    return f"argument {path[1]}{trees.subscripts(path[2:])}"
