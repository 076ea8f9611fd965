"""How to call a user's function with one library's arrays, in the user's own process.

A `Dialect` writes source text for a worker to run. A `Runtime` makes the calls itself, because a
function that `difffuzz.check` is given may have no source text.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from difffuzz.model.dtypes import Array

# The user's function with its nesting removed: arrays in, and a flat mapping of arrays out.
FlatFunction = Callable[..., Mapping[Any, Any]]


class Pullback(NamedTuple):
    results: Mapping[Any, Any]  # those that have a gradient
    # From a cotangent for each result to a gradient for each input, or None where none arrives.
    pull: Callable[[Sequence[Any]], Sequence[Any]]


class ExecutionMode(NamedTuple):
    """Another way to run a function, such as under `jax.jit`, which should change nothing."""

    name: str  # it completes "gives another result ..."
    wrap: Callable[[FlatFunction], FlatFunction]
    text: str  # the source of `wrap(call)`, for a snippet
    is_eager: bool = False  # so it is the one to trust


class Runtime(ABC):
    """It is created only once the user has imported the library, so `__init__` may import it."""

    name: ClassVar[str]
    has_gradients: ClassVar[bool] = True
    # By name, the source of `gradient_of(f)`, `forward_slope_of(f)` and `reverse_slope_of(f)`. Each
    # gives a function of the same arguments: a derivative of the sum of the sines of f's results.
    makers: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def owns(self, item: Any) -> bool:
        """Whether it is a dense array of this library, in a dtype that difffuzz knows."""

    @abstractmethod
    def load(self, values: Array) -> Any:
        """A copy as this library's array, which the function is free to change."""

    def unload(self, array: Any) -> Array:
        return np.array(array)

    def on_device_of(self, array: Any) -> Self:
        """A runtime that loads arrays onto the device that this array is on."""
        return self

    def on_the_gpu(self) -> Self:
        """Raises if there is none."""
        raise NotImplementedError

    def poisoning(self) -> AbstractContextManager[Any]:
        """Within it, the lines of the dialect's `poisoning` may run. It undoes what they set."""
        return nullcontext()

    def owns_callable(self, function: Any) -> bool:
        """Whether it is one of this library's objects, such as a jitted function or a module."""
        return type(function).__module__.partition(".")[0] in (self.name, f"{self.name}lib")

    def precision(self, *, wide: bool, has_doubles: bool) -> AbstractContextManager[Any]:
        """With `wide`, all that the function makes or has captured becomes float64, if it can."""
        return nullcontext()

    def execution_modes(self, call: Callable[[], object]) -> Iterator[ExecutionMode]:
        """Those that would change how this call of the user's function runs."""
        return iter(())

    def compiled(self, function: Any) -> Any:
        """Only for a library that has a compiler. A module keeps its parameters' names."""
        raise NotImplementedError

    def compiled_text(self, function: str, arguments: Sequence[bool]) -> list[str]:
        """Lines that compile the function of this name. Each argument holds arrays, or does not."""
        raise NotImplementedError

    def rng_state(self) -> Any:
        """The state of the library's global generators. Equal states pickle to equal bytes."""
        return None

    def set_rng_state(self, state: Any) -> None:
        return None

    def draws_from_a_key(self, function: FlatFunction, arrays: Sequence[Any]) -> bool:
        """Whether it draws random numbers without a global generator."""
        return False

    # Only for a library that has gradients:

    def pullback(self, function: FlatFunction, arrays: Sequence[Any]) -> Pullback:
        raise NotImplementedError

    def gradient_text(self, results: str, variable: str, cotangents: str) -> str:
        raise NotImplementedError

    # Only for a library whose callables can hold parameters:

    def is_module(self, function: Any) -> bool:
        return False

    def parameters(self, module: Any) -> Mapping[str, Any]:
        """Those that are trained, by name."""
        raise NotImplementedError

    def call_module(self, module: Any, parameters: Mapping[str, Any], arguments: Any) -> Any:
        """Call it with these parameters in place of its own."""
        raise NotImplementedError

    def call_module_text(self, module: str, parameters: str, arguments: str) -> str:
        raise NotImplementedError
