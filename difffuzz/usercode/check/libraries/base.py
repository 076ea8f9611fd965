from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from difffuzz.model.dtypes import DTYPES, Array, dtype_name
from difffuzz.usercode.check.inputs.trees import Path

# The user's function, from the arrays that it is differentiated by to its results.
Flat = Callable[..., Mapping[Path, Any]]


class Pullback(NamedTuple):
    results: Mapping[Path, Any]  # those that have a gradient
    pull: Callable[[Sequence[Any]], Sequence[Any]]  # None for an array that no gradient reaches


class Way(NamedTuple):
    """Another way to run a function, which ought to change nothing."""

    name: str
    wrap: Callable[[Flat], Flat]
    text: str  # that calls the function `call` in this way


class Library:
    name: ClassVar[str]
    has_gradients: ClassVar[bool] = True

    def owns(self, item: Any) -> bool:
        raise NotImplementedError

    def load(self, values: Array) -> Any:
        """A copy, for the function to do with as it likes."""
        raise NotImplementedError

    def unload(self, array: Any) -> Array:
        return np.array(array)

    def beside(self, array: Any) -> Self:
        """Loading arrays on the same device as this one."""
        return self

    def claims(self, function: Any) -> bool:
        """Whether it is an object of this library's."""
        return type(function).__module__.partition(".")[0] in (self.name, f"{self.name}lib")

    def precision(self, *, wide: bool, has_doubles: bool) -> AbstractContextManager[Any]:
        """With `wide`, all that the function makes or has captured becomes float64, if it can."""
        return nullcontext()

    def pullback(self, function: Flat, arrays: Sequence[Any]) -> Pullback:
        raise NotImplementedError

    def ways(self) -> Iterator[Way]:
        return iter(())

    def draws_from_a_key(self, function: Flat, arrays: Sequence[Any]) -> bool:
        return False

    def gradient_text(self, results: str, variable: str, cotangents: str) -> str:
        raise NotImplementedError


class NumPy(Library):
    name = "numpy"
    has_gradients = False

    def owns(self, item: Any) -> bool:
        is_plain = type(item) is np.ndarray or isinstance(item, np.generic)
        return is_plain and dtype_name(item.dtype) in DTYPES

    def load(self, values: Array) -> Any:
        return values.copy()
