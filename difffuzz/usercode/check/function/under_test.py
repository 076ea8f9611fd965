"""The user's function, called on samples."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from difffuzz.backends.dialect import POISONED
from difffuzz.backends.dialects import dialects
from difffuzz.backends.runtime import ExecutionMode, FlatFunction, Runtime
from difffuzz.model.dtypes import Array
from difffuzz.model.vectors import coarsest_eps, is_float, like, reals
from difffuzz.usercode.check.function.rng_state import RngState
from difffuzz.usercode.check.function.runtimes import runtime_of
from difffuzz.usercode.check.inputs import trees
from difffuzz.usercode.check.inputs.layouts import view_of
from difffuzz.usercode.check.inputs.sample import ARGUMENTS, Leaf, Sample
from difffuzz.usercode.check.inputs.trees import KeyPath
from difffuzz.usercode.frames import error_text
from difffuzz.usercode.graphs.compare import Difference, first_difference
from difffuzz.usercode.graphs.tracing import graphs_of

Results = dict[KeyPath, Array]


class FunctionRaised(Exception):
    """The user's function raised. The message says what, and on which line."""


class BackwardRaised(FunctionRaised):
    """The call succeeded, and its backward pass raised."""


class NamedFunction(NamedTuple):
    function: Any
    name: str
    source: Sequence[str]  # lines that import it; the last is an expression for it


class Gradient(NamedTuple):
    by: Mapping[KeyPath, Array | None]  # None where none arrives
    cotangents: Results  # of the results that have a gradient
    changed_cotangent: bool


class FunctionUnderTest:
    """Takes samples and returns NumPy arrays, in any library. Calls may raise FunctionRaised."""

    def __init__(
        self, named: NamedFunction, runtime: Runtime, before_call: Callable[[], None]
    ) -> None:
        self.name, self.source, self.runtime = named.name, named.source, runtime
        self.rng_state: RngState | None = None  # if it is random, each call starts from this
        self._callable, self._before_call = named.function, before_call
        self._is_module = runtime.is_module(self._callable)
        if self._is_module:
            with suppress(Exception):  # so that its running statistics stay as they are
                self._callable = copy.deepcopy(self._callable)
        self._wrapped: dict[tuple[object, ...], FlatFunction] = {}
        self._dialect = dialects()[runtime.name]
        self._names: dict[str, Any] = {}  # of the scripts that lay arrays out in memory
        self.is_compiled = False  # by us
        self.opaque: dict[str, None] = {}  # the types of results that could not be looked into

    def compile(self) -> None:
        self._callable, self.is_compiled = self.runtime.compiled(self._callable), True
        self._wrapped.clear()

    def parameters(self) -> dict[str, Leaf]:
        named = self.runtime.parameters(self._callable) if self._is_module else {}
        return {name: Leaf(self.runtime.unload(x)) for name, x in named.items()}

    def results(self, sample: Sample, *, wide: bool = False) -> Results:
        with self._running(sample, wide):
            sample = sample.wide if wide else sample
            return _unloaded(self._flat(sample)(*self._loaded(sample)))

    def results_and_inputs(self, sample: Sample) -> tuple[Mapping[KeyPath, Any], Results]:
        """The results as the library's own arrays, and the inputs as they are after the call."""
        with self._running(sample, wide=False):
            arrays = self._loaded(sample)
            results = self._flat(sample)(*arrays)
            return results, dict(zip(sample.leaves, map(self.runtime.unload, arrays), strict=True))

    def results_in(self, mode: ExecutionMode, sample: Sample) -> Results:
        # A compiled function is kept for as long as the constants stay the same.
        key = mode.name, *((path, id(x)) for path, x in trees.leaves(sample.filled(lambda *_: 0)))
        with self._running(sample, wide=False):
            wrapped = self._wrapped.setdefault(key, mode.wrap(self._flat(sample)))
            return _unloaded(wrapped(*self._loaded(sample)))

    def call_within(self, sample: Sample, context_for: Callable[[Sequence[Any]], Any]) -> None:
        """`context_for` gets the loaded arrays, and gives the context to make the call in."""
        with self._running(sample, wide=False), context_for(arrays := self._loaded(sample)):
            self._flat(sample)(*arrays)

    def first_compiled_difference(self, sample: Sample) -> Difference | None:
        with self._running(sample, wide=False):
            graphs = graphs_of(self.runtime.name, self._flat(sample), self._loaded(sample))
            return next(filter(None, map(first_difference, graphs)), None)

    def draws_from_a_key(self, sample: Sample) -> bool:
        with self._running(sample, wide=False):
            return self.runtime.draws_from_a_key(self._flat(sample), self._loaded(sample))

    def gradient(
        self,
        sample: Sample,
        variables: Sequence[KeyPath],
        *,
        wide: bool = False,
        factor: float | Results = 1,
    ) -> Gradient:
        """The cotangent is the sample's, times `factor`: a number, or an array for each result."""
        runtime = self.runtime
        with self._running(sample, wide):
            sample = sample.wide if wide else sample
            arrays = dict(zip(sample.leaves, self._loaded(sample), strict=True))

            def of_variables(*moving: Any) -> Mapping[KeyPath, Any]:
                given = {**arrays, **dict(zip(variables, moving, strict=True))}
                return self._flat(sample)(*given.values())

            results, pull = runtime.pullback(of_variables, [arrays[x] for x in variables])
            cotangents = {
                path: _cotangent(
                    runtime.unload(x),
                    sample.cotangent,
                    factor[path] if isinstance(factor, dict) else factor,
                )
                for path, x in results.items()
            }
            sent = [self._laid_out(x, sample) for x in cotangents.values()]
            try:
                pulled = pull(sent) if sent else [None] * len(variables)
                found = [x if x is None else runtime.unload(x) for x in pulled]
            except Exception as error:
                raise BackwardRaised(error_text(error)) from error
            after = [runtime.unload(x).tobytes() for x in sent]
        changed = after != [x.tobytes() for x in cotangents.values()]
        return Gradient(dict(zip(variables, found, strict=True)), cotangents, changed)

    @contextmanager
    def _running(self, sample: Sample, wide: bool) -> Iterator[None]:
        self._before_call()
        if self.rng_state:
            self.rng_state.restore()
        floats = [x.values for x in sample.leaves.values() if is_float(x.values)]
        has_doubles = any(coarsest_eps(x) < 2.0**-50 for x in floats)
        try:
            with self.runtime.precision(wide=wide, has_doubles=has_doubles), self._memory(sample):
                yield
        except FunctionRaised:
            raise
        except (Exception, SystemExit) as error:
            raise FunctionRaised(error_text(error)) from error

    def _loaded(self, sample: Sample) -> list[Any]:
        return [
            self._laid_out(x.values, sample)
            if path[0] == ARGUMENTS
            else self.runtime.load(x.values)
            for path, x in sample.leaves.items()
        ]

    def layout_lines(self, name: str, values: Array, sample: Sample) -> list[str]:
        """That move the array of this name to where the sample has it in memory."""
        dialect, view = self._dialect, view_of(values, sample.view)
        moves = [dialect.restrided(name, view, values.ndim)] if view != "contiguous" else []
        moves += [f"{POISONED}({name})"] if self.poisoning(sample) and values.size else []
        return [f"{name} = {move}" for move in moves if dialect.has_strides]

    def poisoning(self, sample: Sample) -> Sequence[str]:
        """A compiled function would be compiled again for it."""
        return self._dialect.poisoning if sample.is_poisoned and not self.is_compiled else ()

    def _laid_out(self, values: Array, sample: Sample) -> Any:
        self._names["x"] = self.runtime.load(values)
        for line in self.layout_lines("x", values, sample):
            exec(line, self._names)
        return self._names.pop("x")

    @contextmanager
    def _memory(self, sample: Sample) -> Iterator[None]:
        if not self._names:
            exec(
                "\n".join(self._dialect.import_lines([f"{self._dialect.namespace}."])), self._names
            )
        lines = self.poisoning(sample)
        with self.runtime.poisoning() if lines else nullcontext():
            exec("\n".join(lines), self._names)
            yield

    def _flat(self, sample: Sample) -> FlatFunction:
        def call(*arrays: Any) -> dict[KeyPath, Any]:
            given = dict(zip(sample.leaves, arrays, strict=True))
            arguments, parameters = sample.filled(lambda path, _: given[path])
            if self._is_module and parameters:
                result = self.runtime.call_module(self._callable, parameters, arguments)
            else:
                result = self._callable(*arguments)
            leaves = dict(trees.leaves(result, opens_dataclasses=True))
            others = (
                x for x in leaves.values() if not (_is_numeric(x) or isinstance(x, str | None))
            )
            self.opaque |= dict.fromkeys(type(each).__name__ for each in others)
            return {path: x for path, x in leaves.items() if _is_numeric(x)}

        return call


def _is_numeric(item: Any) -> bool:
    return isinstance(item, Number) or bool(runtime_of(item)) or hasattr(item, "is_sparse")


def _unloaded(results: Mapping[KeyPath, Any]) -> Results:
    def unload(item: Any) -> Array:
        item = item.to_dense() if hasattr(item, "is_sparse") else item
        return runtime.unload(item) if (runtime := runtime_of(item)) else np.asarray(item)

    return {path: unload(item) for path, item in results.items()}


def _cotangent(result: Array, pattern: Sequence[float], factor: float | Array) -> Array:
    """The pattern, repeated to fill the result's shape, and zero where that is not finite."""
    numbers = reals(result)
    filled = np.resize(pattern, numbers.size) * factor * np.isfinite(numbers)
    return like(result, filled)
