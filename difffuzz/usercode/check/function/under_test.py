"""The user's function, called on samples."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from difffuzz.model.dtypes import Array
from difffuzz.model.vectors import coarsest_eps, is_float, like, reals
from difffuzz.usercode.check.function.rng_state import Generators
from difffuzz.usercode.check.inputs import trees
from difffuzz.usercode.check.inputs.sample import Leaf, Sample
from difffuzz.usercode.check.inputs.trees import Path
from difffuzz.usercode.check.libraries import Library, imported, owner
from difffuzz.usercode.check.libraries.base import Flat, Way
from difffuzz.usercode.frames import error_text

Results = dict[Path, Array]
MAX_DEPTH = 3  # of the user's helpers that are read for signs of a library


class Raised(Exception):
    """The function did. The text says what and where."""


class BackwardRaised(Raised):
    pass


class Named(NamedTuple):
    function: Any
    name: str
    source: Sequence[str]  # lines that import it; the last is an expression for it


class Gradient(NamedTuple):
    by: Mapping[Path, Array | None]  # None where none arrives
    cotangents: Results  # of the results that have a gradient
    changed_cotangent: bool


class Subject:
    def __init__(self, named: Named, library: Library, before_call: Callable[[], None]) -> None:
        self.name, self.source, self.library = named.name, named.source, library
        self.generators: Generators | None = None  # of a random one: where each call starts
        self._function, self._before_call = named.function, before_call
        self.is_module = library.claims(self._function) and hasattr(self._function, "state_dict")
        if self.is_module:
            with suppress(Exception):  # so that its running statistics stay as they are
                self._function = copy.deepcopy(self._function)
        self._wrapped: dict[tuple[object, ...], Flat] = {}

    def parameters(self) -> dict[str, Leaf]:
        named = self._function.named_parameters() if self.is_module else ()
        return {name: Leaf(self.library.unload(x)) for name, x in named if x.requires_grad}

    def results(self, sample: Sample, *, wide: bool = False) -> Results:
        with self._running(sample, wide):
            sample = sample.wide if wide else sample
            return _unloaded(self._flat(sample)(*self._loaded(sample)))

    def results_and_inputs(self, sample: Sample) -> tuple[Mapping[Path, Any], Results]:
        """As the function has left them."""
        with self._running(sample, wide=False):
            arrays = self._loaded(sample)
            results = self._flat(sample)(*arrays)
            return results, dict(zip(sample.leaves, map(self.library.unload, arrays), strict=True))

    def results_by(self, way: Way, sample: Sample) -> Results:
        # A compiled function is kept for as long as the constants stay the same.
        key = way.name, *((path, id(x)) for path, x in trees.leaves(sample.filled(lambda *_: 0)))
        with self._running(sample, wide=False):
            wrapped = self._wrapped.setdefault(key, way.wrap(self._flat(sample)))
            return _unloaded(wrapped(*self._loaded(sample)))

    def call_with(self, sample: Sample, watch: Callable[[Sequence[Any]], Any]) -> None:
        """`watch` gets the arrays, and gives the context in which the call is made."""
        with self._running(sample, wide=False), watch(arrays := self._loaded(sample)):
            self._flat(sample)(*arrays)

    def draws_from_a_key(self, sample: Sample) -> bool:
        with self._running(sample, wide=False):
            return self.library.draws_from_a_key(self._flat(sample), self._loaded(sample))

    def gradient(
        self, sample: Sample, variables: Sequence[Path], *, wide: bool = False, factor: float = 1
    ) -> Gradient:
        """The cotangent is the sample's, times `factor`."""
        library = self.library
        with self._running(sample, wide):
            sample = sample.wide if wide else sample
            arrays = dict(zip(sample.leaves, self._loaded(sample), strict=True))

            def of_variables(*moving: Any) -> Mapping[Path, Any]:
                given = {**arrays, **dict(zip(variables, moving, strict=True))}
                return self._flat(sample)(*given.values())

            results, pull = library.pullback(of_variables, [arrays[x] for x in variables])
            cotangents = {
                path: _cotangent(library.unload(x), sample.cotangent, factor)
                for path, x in results.items()
            }
            sent = [library.load(x) for x in cotangents.values()]
            try:
                pulled = pull(sent) if sent else [None] * len(variables)
                found = [x if x is None else library.unload(x) for x in pulled]
            except Exception as error:
                raise BackwardRaised(error_text(error)) from error
            after = [library.unload(x).tobytes() for x in sent]
        changed = after != [x.tobytes() for x in cotangents.values()]
        return Gradient(dict(zip(variables, found, strict=True)), cotangents, changed)

    @contextmanager
    def _running(self, sample: Sample, wide: bool) -> Iterator[None]:
        self._before_call()
        if self.generators:
            self.generators.restore()
        floats = [x.values for x in sample.leaves.values() if is_float(x.values)]
        has_doubles = any(coarsest_eps(x) < 2.0**-50 for x in floats)
        try:
            with self.library.precision(wide=wide, has_doubles=has_doubles):
                yield
        except Raised:
            raise
        except (Exception, SystemExit) as error:
            raise Raised(error_text(error)) from error

    def _loaded(self, sample: Sample) -> list[Any]:
        return [self.library.load(leaf.values) for leaf in sample.leaves.values()]

    def _flat(self, sample: Sample) -> Flat:
        def call(*arrays: Any) -> dict[Path, Any]:
            given = dict(zip(sample.leaves, arrays, strict=True))
            arguments, parameters = sample.filled(lambda path, _: given[path])
            if self.is_module and parameters:
                from torch.func import functional_call

                result = functional_call(self._function, parameters, arguments)
            else:
                result = self._function(*arguments)
            return {path: x for path, x in trees.leaves(result) if _is_numeric(x)}

        return call


def likely_libraries(function: Any) -> list[Library]:
    """Those that its code, or that of its helpers, names."""
    named = set(_packages_named_by(function, MAX_DEPTH))
    named |= {"numpy"} if "scipy" in named else set()
    return [each for each in imported() if each.name in named or each.claims(function)]


def _packages_named_by(item: Any, depth: int) -> Iterator[str]:
    home = item.__name__ if inspect.ismodule(item) else getattr(item, "__module__", None)
    for each in (home, type(item).__module__, type(getattr(item, "__self__", None)).__module__):
        yield str(each).partition(".")[0].replace("jaxlib", "jax")
    if depth and inspect.isfunction(item):
        with suppress(ValueError):  # a variable of its closure is not set yet
            found = inspect.getclosurevars(item)
            for used in (*found.globals.values(), *found.nonlocals.values()):
                yield from _packages_named_by(used, depth - 1)


def _is_numeric(item: Any) -> bool:
    return isinstance(item, Number) or bool(owner(item)) or hasattr(item, "is_sparse")


def _unloaded(results: Mapping[Path, Any]) -> Results:
    def unload(item: Any) -> Array:
        item = item.to_dense() if hasattr(item, "is_sparse") else item
        return library.unload(item) if (library := owner(item)) else np.asarray(item)

    return {path: unload(item) for path, item in results.items()}


def _cotangent(result: Array, pattern: Sequence[float], factor: float) -> Array:
    """Zero where the result is not finite."""
    numbers = reals(result)
    filled = np.resize(pattern, numbers.size) * factor * np.isfinite(numbers)
    return like(result, filled)
