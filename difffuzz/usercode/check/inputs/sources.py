"""Where a check's samples come from: an example, specs, or Hypothesis strategies."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.errors import HypothesisException
from numpy.random import Generator

from difffuzz.backends.runtime import Runtime
from difffuzz.generate.draw import RUN_LENGTH, examples
from difffuzz.generate.primitives import SEEDS
from difffuzz.model.errors import BadInput
from difffuzz.model.vectors import is_float
from difffuzz.usercode.check.function.runtimes import runtime_of
from difffuzz.usercode.check.inputs import layouts, specs, trees, variation
from difffuzz.usercode.check.inputs.domains import Domain
from difffuzz.usercode.check.inputs.sample import Leaf, Sample
from difffuzz.usercode.check.inputs.specs import ArraySpec

# Lengths that differ tell the axes apart, and show which one a factor comes from.
FIRST_LENGTHS = (5, 7, 3, 6, 4, 2)
LENGTHS = (2, 3, 4, 5, 7, 8, 17, 64)
SHAPES, SAMPLES_PER_SHAPE = 6, 12  # a shape is reused, because JAX compiles for each
MAX_USUAL_ELEMENTS = 2**14  # of one argument, above which lengths are halved
# On both sides of kernels' blocks. None is over about four times the last, so time grows gently.
LONG_LENGTHS = (129, 256, 1025, 4100, 16385, 40000)
MAX_LONG_ELEMENTS = 2**18  # of one argument, unless its axis was given a range


class SampleSource(ABC):
    first: Sample
    runtime: Runtime | None = None  # of the arrays that the user gave
    strategy: st.SearchStrategy[Sample] | None = None  # if only Hypothesis knows what is valid

    @abstractmethod
    def near(self) -> Sample: ...

    @abstractmethod
    def extreme(self) -> Sample: ...

    def ladders(self) -> Iterator[Iterator[Sample]]:
        """For each axis that can grow, samples in which it is ever longer."""
        return iter(())


class Example(SampleSource):
    def __init__(self, arguments: Any, rng: Generator) -> None:
        arguments = arguments if isinstance(arguments, tuple) else (arguments,)
        self.first = Sample(_with_leaves(arguments, infer=True), "example")
        self.runtime, self._rng = _runtime_of_arguments(arguments), rng

    def near(self) -> Sample:
        return variation.near(self.first, self._rng)

    def extreme(self) -> Sample:
        return variation.extreme(self.near(), self._rng)


class Specs(SampleSource):
    def __init__(self, arguments: Sequence[Any], rng: Generator) -> None:
        self._arguments, self._rng = tuple(arguments), rng
        self._specs = [x for _, x in trees.leaves(self._arguments) if isinstance(x, ArraySpec)]
        names = [*dict.fromkeys(x for each in self._specs for x in each.axes if isinstance(x, str))]
        for bound in {each.domain.bound for each in self._specs} - {"", *names}:
            raise BadInput(f"a range ends at <{bound[:40]}, but no spec has an axis of that name")
        self._ranges = _ranges_of(self._specs)
        drawn = (rng.choice(LENGTHS, len(names)).tolist() for _ in range(SHAPES - 1))
        self._lengths = [
            self._affordable(
                {x: self._in_range(x, y) for x, y in zip(names, lengths, strict=False)}
            )
            for lengths in (FIRST_LENGTHS * len(names), *drawn)
        ]
        self._upcoming_lengths = cycle(
            [each for each in self._lengths for _ in range(SAMPLES_PER_SHAPE)]
        )
        self.first = self.near()
        self._seed = int(rng.spawn(1)[0].integers(2**63))

    def draw(self, lengths: dict[str, int], rng: Generator) -> Sample:
        def fill(_: trees.KeyPath, item: Any) -> Any:
            is_spec = isinstance(item, ArraySpec)
            return replace(item, ranges=self._ranges).draw(lengths, rng) if is_spec else item

        return Sample(trees.map_with_path(fill, self._arguments), "near")

    def near(self) -> Sample:
        return self.draw(next(self._upcoming_lengths), self._rng)

    def extreme(self) -> Sample:
        if self._lengths[0] and self._rng.random() < 0.05:
            name = self._rng.choice(list(self._lengths[0]))
            shortest = {**self._lengths[0], name: self._ranges.get(name, [1])[0]}
            return replace(self.draw(shortest, self._rng), stage="extreme")
        return variation.extreme(self.near(), self._rng)

    def ladders(self) -> Iterator[Iterator[Sample]]:
        return (self._ladder(name, place) for place, name in enumerate(self._lengths[0]))

    def _ladder(self, name: str, seed: int) -> Iterator[Sample]:
        """How far it gets depends on the time, so it has a generator of its own."""
        rng, given = np.random.default_rng([self._seed, seed]), self._ranges.get(name)
        ends = {given[-1], max(given[-1] - 1, given[0])} if given else set()
        for length in sorted(ends.union(x for x in LONG_LENGTHS if not given or x in given)):
            lengths = {**self._lengths[0], name: length}
            if self._size(lengths) > (specs.MAX_ARGUMENT_ELEMENTS if given else MAX_LONG_ELEMENTS):
                return
            plain, other, masked = (self.draw(lengths, rng) for _ in range(3))
            for sample in (plain, layouts.with_long_rows(other, rng), layouts.masked(masked, rng)):
                if sample:
                    yield replace(sample, stage="extreme", is_long=True, is_poisoned=True)

    def _in_range(self, name: str, length: int) -> int:
        given = self._ranges.get(name)
        return length if not given or length in given else given[length % len(given)]

    def _size(self, lengths: dict[str, int]) -> int:
        """Of the largest argument that has a named axis."""
        named = (spec.axes for spec in self._specs if lengths.keys() & set(spec.axes))
        sizes = (math.prod(x if isinstance(x, int) else lengths[x] for x in axes) for axes in named)
        return max(sizes, default=0)

    def _affordable(self, lengths: dict[str, int]) -> dict[str, int]:
        while (size := self._size(lengths)) > MAX_USUAL_ELEMENTS:
            min_length = 1 if size > specs.MAX_ARGUMENT_ELEMENTS else 3
            free = [x for x in lengths if min_length < lengths[x] > self._ranges.get(x, [0])[0]]
            if not (longest := max(free, key=lengths.__getitem__, default=None)):
                break
            lengths[longest] = max(lengths[longest] // 2, self._ranges.get(longest, [0])[0])
        if size > specs.MAX_ARGUMENT_ELEMENTS:
            raise BadInput(f"an argument has over {specs.MAX_ARGUMENT_ELEMENTS:,} elements")
        return lengths


def _ranges_of(given: Sequence[ArraySpec]) -> dict[str, range]:
    ranges: dict[str, range] = {}
    for name, lengths in (each for spec in given for each in spec.ranges.items()):
        if ranges.setdefault(name, lengths) != lengths:
            raise BadInput(f"the axis {name[:40]} is given two ranges")
    return ranges


class Strategies(SampleSource):
    """Only a strategy knows what is valid, so nothing is varied. Specs among them keep a shape."""

    def __init__(self, arguments: Sequence[Any], rng: Generator) -> None:
        self._specs, self._seeds = Specs(arguments, rng), random.Random(int(rng.integers(2**63)))
        self.strategy = st.composite(self._draw)()
        self._samples = self._drawn(self.strategy)
        self.first = next(self._samples)

    def near(self) -> Sample:
        return next(self._samples)

    def extreme(self) -> Sample:
        return self.near()

    def _draw(self, draw: st.DrawFn) -> Sample:
        def fill(_: trees.KeyPath, item: Any) -> Any:
            return draw(item) if isinstance(item, st.SearchStrategy) else item

        lengths = {
            name: length
            for leaf in self._specs.first.leaves.values()
            for name, length in zip(leaf.axes, leaf.values.shape, strict=True)
            if name
        }
        rng = np.random.default_rng(draw(SEEDS))
        arguments = trees.map_with_path(fill, self._specs.draw(lengths, rng).arguments)
        self.runtime = self.runtime or _runtime_of_arguments(arguments)
        return Sample(_with_leaves(arguments, infer=False), "drawn")

    def _drawn(self, strategy: st.SearchStrategy[Sample]) -> Iterator[Sample]:
        while True:
            try:
                yield from examples(strategy, RUN_LENGTH - 1, self._seeds.getrandbits(64))
            except HypothesisException as error:
                raise BadInput(f"a strategy gives no examples: {str(error)[:200]}") from None


def sample_source(example: Any, arguments: Sequence[Any] | None, rng: Generator) -> SampleSource:
    if (example is None) == (arguments is None):
        raise BadInput("give either an example or specs of the arguments")
    source: SampleSource
    if arguments is None:
        source = Example(example, rng)
    else:
        listed = tuple(arguments) if isinstance(arguments, list | tuple) else (arguments,)
        parsed = trees.map_with_path(
            lambda _, x: specs.parse(x) if isinstance(x, str) else x, listed
        )
        if any(isinstance(x, st.SearchStrategy) for _, x in trees.leaves(parsed)):
            source = Strategies(parsed, rng)
        else:
            source = Specs(_with_leaves(parsed, infer=True), rng)
    if not source.first.leaves:
        raise BadInput("the arguments hold no dense array of torch, JAX or NumPy")
    if max(leaf.values.size for leaf in source.first.leaves.values()) > specs.MAX_ARGUMENT_ELEMENTS:
        raise BadInput(f"an argument has over {specs.MAX_ARGUMENT_ELEMENTS:,} elements")
    return source


def _with_leaves(arguments: tuple[Any, ...], *, infer: bool) -> tuple[Any, ...]:
    """With a Leaf for each array. Axes of one length are taken to be the same dimension."""

    def to_leaf(_: trees.KeyPath, item: Any) -> Any:
        if not (runtime := runtime_of(item)):
            return item
        values = runtime.unload(item)
        domain = Domain.around(values) if infer else Domain()
        requires_grad = is_float(values) and bool(getattr(item, "requires_grad", False))
        return Leaf(values, domain, tuple(map(str, values.shape)), requires_grad)

    return tuple(trees.map_with_path(to_leaf, arguments))


def _runtime_of_arguments(arguments: Any) -> Runtime | None:
    found = ((runtime_of(x), x) for _, x in trees.leaves(arguments))
    return next((runtime.on_device_of(x) for runtime, x in found if runtime), None)
