"""Runs a user's JAX function for `difffuzz.check`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib import import_module
from typing import Any, Self

from difffuzz.backends.runtime import ExecutionMode, FlatFunction, Pullback, Runtime
from difffuzz.libraries.jax.makers import MAKERS
from difffuzz.model.dtypes import DTYPES, Array, is_inexact


class JaxRuntime(Runtime):
    name = "jax"
    makers = MAKERS

    def __init__(self) -> None:
        self._jax = import_module("jax")

    def owns(self, item: Any) -> bool:
        return isinstance(item, self._jax.Array) and item.dtype.name in DTYPES

    def load(self, values: Array) -> Any:
        return self._jax.device_put(values.copy())

    def precision(self, *, wide: bool, has_doubles: bool) -> AbstractContextManager[Any]:
        home = self._jax if hasattr(self._jax, "enable_x64") else self._jax.experimental
        return home.enable_x64(True) if wide or has_doubles else nullcontext()

    def pullback(self, function: FlatFunction, arrays: Sequence[Any]) -> Pullback:
        keys: list[Any] = []

        def floats(*variables: Any) -> list[Any]:
            results = {
                key: x
                for key, x in function(*variables).items()
                if self.owns(x) and is_inexact(x.dtype.name)
            }
            keys[:] = results
            return list(results.values())

        results, pull = self._jax.vjp(floats, *arrays)

        def pulled(cotangents: Sequence[Any]) -> list[Any]:
            return [x.conj() for x in pull([x.conj() for x in cotangents])]

        return Pullback(dict(zip(keys, results, strict=True)), pulled)

    def execution_modes(self, call: Callable[[], object]) -> Iterator[ExecutionMode]:
        yield ExecutionMode("under jax.jit", self._jitted, "jax.jit(call)")
        yield ExecutionMode(
            "under jax.disable_jit",
            self._jax.disable_jit(),
            "jax.disable_jit()(call)",
            is_eager=True,
        )

    def on_the_gpu(self) -> Self:
        self._jax.devices("gpu")  # it is the default device wherever there is one
        return self

    def compiled(self, function: Any) -> Any:
        """An argument with no array is static. Its text stands for it, as a list has no hash."""
        jitted: dict[tuple[int | None, ...], Any] = {}

        def call(*arguments: Any) -> Any:
            is_traced = [any(map(self.owns, self._jax.tree.leaves(x))) for x in arguments]
            pairs = list(zip(is_traced, arguments, strict=True))

            def of_arrays(*arrays: Any) -> Any:
                given = iter(arrays)
                return function(*(next(given) if traced else x for traced, x in pairs))

            key = tuple(None if traced else hash(repr(x)) for traced, x in pairs)
            return jitted.setdefault(key, self._jax.jit(of_arrays))(*(x for t, x in pairs if t))

        return call

    def compiled_text(self, function: str, arguments: Sequence[bool]) -> list[str]:
        static = [place for place, holds_arrays in enumerate(arguments) if not holds_arrays]
        return [f"{function} = jax.jit({function}{f', static_argnums={static}' * bool(static)})"]

    def draws_from_a_key(self, function: FlatFunction, arrays: Sequence[Any]) -> bool:
        """The same key gives other numbers in float64, so such a function counts as random."""
        with suppress(Exception):
            traced = self._jax.make_jaxpr(lambda *x: list(function(*x).values()))(*arrays)
            return "random_bits" in str(traced)
        return False

    def gradient_text(self, results: str, variable: str, cotangents: str) -> str:
        return f"jax.vjp(lambda {variable}: {results}, {variable})[1]({cotangents})[0]"

    def _jitted(self, function: FlatFunction) -> FlatFunction:
        keys: list[Any] = []

        def listed(*arrays: Any) -> list[Any]:
            keys[:] = results = function(*arrays)
            return list(results.values())

        jitted = self._jax.jit(listed)

        def call(*arrays: Any) -> dict[Any, Any]:
            results = jitted(*arrays)
            return dict(zip(keys, results, strict=True))

        return call
