"""Working out which library's arrays a function takes. Specs do not say, nor does `against`."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from difffuzz.backends.runtime import Runtime
from difffuzz.model.errors import CannotRun
from difffuzz.usercode.check.function.runtimes import imported_runtimes, runtime_of
from difffuzz.usercode.check.function.under_test import (
    FunctionRaised,
    FunctionUnderTest,
    NamedFunction,
)
from difffuzz.usercode.check.inputs.sample import Sample

MAX_DEPTH = 3  # of the user's helpers that are read for signs of a library


def in_its_library(
    named: NamedFunction,
    candidates: Sequence[Runtime | None],
    sample: Sample,
    before_call: Callable[[], None],
) -> FunctionUnderTest:
    """The function, in the first library whose arrays it accepts. Raises CannotRun if none.

    A JAX function accepts NumPy's arrays too, so the library of its results comes before that.
    """
    runtimes: dict[str, Runtime] = {}
    for runtime in (*filter(None, candidates), *imported_runtimes()):
        runtimes.setdefault(runtime.name, runtime)
    errors = []
    for runtime in runtimes.values():
        function = FunctionUnderTest(named, runtime, before_call)
        try:
            results, _ = function.results_and_inputs(sample)
        except FunctionRaised as error:
            errors.append(error)
            continue
        of_results = filter(None, map(runtime_of, results.values()))
        if other := next((x for x in of_results if x.name not in ("numpy", runtime.name)), None):
            with suppress(FunctionRaised):
                (native := FunctionUnderTest(named, other, before_call)).results(sample)
                return native
        return function
    where = "the example" if sample.stage == "example" else "its first arguments"
    raise CannotRun(f"on {where}, {named.name} raises {errors[0]}") from errors[0].__cause__


def likely_runtimes(function: Any) -> list[Runtime]:
    """Those of the libraries that its code, or that of its helpers, refers to."""
    named = set(_packages_named_by(function, MAX_DEPTH))
    named |= {"numpy"} if "scipy" in named else set()
    return [
        each for each in imported_runtimes() if each.name in named or each.owns_callable(function)
    ]


def _packages_named_by(item: Any, depth: int) -> Iterator[str]:
    home = item.__name__ if inspect.ismodule(item) else getattr(item, "__module__", None)
    for each in (home, type(item).__module__, type(getattr(item, "__self__", None)).__module__):
        yield str(each).partition(".")[0].replace("jaxlib", "jax")
    if depth and inspect.isfunction(item):
        with suppress(ValueError):  # a variable of its closure is not set yet
            found = inspect.getclosurevars(item)
            for used in (*found.globals.values(), *found.nonlocals.values()):
                yield from _packages_named_by(used, depth - 1)
