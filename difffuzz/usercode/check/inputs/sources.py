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

from difffuzz.generate.draw import RUN_LENGTH, examples
from difffuzz.model.errors import BadInput
from difffuzz.model.vectors import is_float
from difffuzz.usercode.check.inputs import specs, trees, variation
from difffuzz.usercode.check.inputs.domains import Domain
from difffuzz.usercode.check.inputs.sample import Leaf, Sample
from difffuzz.usercode.check.inputs.specs import ArraySpec
from difffuzz.usercode.check.libraries import Library, owner

# Lengths that differ tell the axes apart, and show which one a factor comes from.
FIRST_LENGTHS = (5, 7, 3, 6, 4, 2)
LENGTHS = (2, 3, 4, 5, 7, 8, 17, 64)
SETS_OF_LENGTHS, RUN = 6, 12  # each set serves for a run of samples, as JAX compiles for it
USUAL_ELEMENTS = 2**14  # of one argument, above which lengths are halved


class Source(ABC):
    first: Sample
    library: Library | None = None  # of the arrays that the user gave
    strategy: st.SearchStrategy[Sample] | None = None  # if only Hypothesis knows what is valid

    @abstractmethod
    def near(self) -> Sample: ...

    @abstractmethod
    def extreme(self) -> Sample: ...


class Example(Source):
    def __init__(self, arguments: Any, rng: Generator) -> None:
        arguments = arguments if isinstance(arguments, tuple) else (arguments,)
        self.first = Sample(_held(arguments, infer=True), "example")
        self.library, self._rng = _library_of(arguments), rng

    def near(self) -> Sample:
        return variation.near(self.first, self._rng)

    def extreme(self) -> Sample:
        return variation.extreme(self.near(), self._rng)


class Specs(Source):
    def __init__(self, arguments: Sequence[Any], rng: Generator) -> None:
        self._arguments, self._rng = tuple(arguments), rng
        self._specs = [x for _, x in trees.leaves(self._arguments) if isinstance(x, ArraySpec)]
        names = [*dict.fromkeys(x for each in self._specs for x in each.axes if isinstance(x, str))]
        for bound in {each.domain.bound for each in self._specs} - {"", *names}:
            raise BadInput(f"a range ends at <{bound[:40]}, but no spec has an axis of that name")
        drawn = (rng.choice(LENGTHS, len(names)).tolist() for _ in range(SETS_OF_LENGTHS - 1))
        self._lengths = [
            self._affordable(dict(zip(names, lengths, strict=False)))
            for lengths in (FIRST_LENGTHS * len(names), *drawn)
        ]
        self._turns = cycle([each for each in self._lengths for _ in range(RUN)])
        self.first = self.near()

    def draw(self, lengths: dict[str, int], rng: Generator) -> Sample:
        def fill(_: trees.Path, item: Any) -> Any:
            return item.draw(lengths, rng) if isinstance(item, ArraySpec) else item

        return Sample(trees.mapped(fill, self._arguments), "near")

    def near(self) -> Sample:
        return self.draw(next(self._turns), self._rng)

    def extreme(self) -> Sample:
        if self._lengths[0] and self._rng.random() < 0.05:
            name = self._rng.choice(list(self._lengths[0]))
            return replace(self.draw({**self._lengths[0], name: 1}, self._rng), stage="extreme")
        return variation.extreme(self.near(), self._rng)

    def _affordable(self, lengths: dict[str, int]) -> dict[str, int]:
        def size(spec: ArraySpec) -> int:
            return math.prod(x if isinstance(x, int) else lengths[x] for x in spec.axes)

        while sizes := [size(x) for x in self._specs if lengths.keys() & set(x.axes)]:
            longest = max(lengths, key=lengths.__getitem__)
            least = 1 if max(sizes) > specs.MAX_ARGUMENT_ELEMENTS else 3
            if max(sizes) <= USUAL_ELEMENTS or lengths[longest] <= least:
                break
            lengths[longest] //= 2
        return lengths


class Strategies(Source):
    """They alone know what is valid, so nothing is varied. Specs beside them have one shape."""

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
        def fill(_: trees.Path, item: Any) -> Any:
            return draw(item) if isinstance(item, st.SearchStrategy) else item

        lengths = {
            name: length
            for leaf in self._specs.first.leaves.values()
            for name, length in zip(leaf.axes, leaf.values.shape, strict=True)
            if name
        }
        rng = np.random.default_rng(draw(st.integers(0, 2**32)))
        arguments = trees.mapped(fill, self._specs.draw(lengths, rng).arguments)
        self.library = self.library or _library_of(arguments)
        return Sample(_held(arguments, infer=False), "drawn")

    def _drawn(self, strategy: st.SearchStrategy[Sample]) -> Iterator[Sample]:
        while True:
            try:
                yield from examples(strategy, RUN_LENGTH - 1, self._seeds.getrandbits(64))
            except HypothesisException as error:
                raise BadInput(f"a strategy gives no examples: {str(error)[:200]}") from None


def source_of(example: Any, arguments: Sequence[Any] | None, rng: Generator) -> Source:
    if (example is None) == (arguments is None):
        raise BadInput("give either an example or specs of the arguments")
    source: Source
    if arguments is None:
        source = Example(example, rng)
    else:
        listed = tuple(arguments) if isinstance(arguments, list | tuple) else (arguments,)
        parsed = trees.mapped(lambda _, x: specs.parse(x) if isinstance(x, str) else x, listed)
        if any(isinstance(x, st.SearchStrategy) for _, x in trees.leaves(parsed)):
            source = Strategies(parsed, rng)
        else:
            source = Specs(_held(parsed, infer=True), rng)
    if not source.first.leaves:
        raise BadInput("the arguments hold no dense array of torch, JAX or NumPy")
    if max(leaf.values.size for leaf in source.first.leaves.values()) > specs.MAX_ARGUMENT_ELEMENTS:
        raise BadInput(f"an argument has over {specs.MAX_ARGUMENT_ELEMENTS:,} elements")
    return source


def _held(arguments: tuple[Any, ...], *, infer: bool) -> tuple[Any, ...]:
    """With a Leaf for each array. Axes of one length are taken to be the same dimension."""

    def hold(_: trees.Path, item: Any) -> Any:
        if not (library := owner(item)):
            return item
        values = library.unload(item)
        domain = Domain.around(values) if infer else Domain()
        requires_grad = is_float(values) and bool(getattr(item, "requires_grad", False))
        return Leaf(values, domain, tuple(map(str, values.shape)), requires_grad)

    return tuple(trees.mapped(hold, arguments))


def _library_of(arguments: Any) -> Library | None:
    found = ((owner(x), x) for _, x in trees.leaves(arguments))
    return next((library.beside(x) for library, x in found if library), None)
