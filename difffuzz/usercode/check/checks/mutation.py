"""Whether a function changes its arguments, and on which line."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

import numpy as np

from difffuzz.model.vectors import reals
from difffuzz.usercode.check.checks.failure import Failure
from difffuzz.usercode.check.function.under_test import FunctionRaised, FunctionUnderTest
from difffuzz.usercode.check.inputs.sample import Sample, name_of
from difffuzz.usercode.check.inputs.trees import KeyPath
from difffuzz.usercode.frames import is_user_code, place_text


def changed_inputs(function: FunctionUnderTest, sample: Sample) -> Iterator[Failure]:
    _, inputs = function.results_and_inputs(sample)
    for path, leaf in sample.inputs.items():
        cause = f"changes {name_of(path)} in place"
        got, want = reals(inputs[path]), reals(leaf.values)
        if inputs[path].shape != leaf.values.shape:
            shapes = (str(x.shape) for x in (inputs[path], leaf.values))
            yield Failure(
                "mutation", "wrong", cause, sample, next(shapes), next(shapes), variable=path
            )
        elif (is_changed := (got != want) & ~(np.isnan(got) & np.isnan(want))).any():
            at = int(is_changed.argmax())
            numbers = float(got[at]), float(want[at])
            yield Failure("mutation", "wrong", cause, sample, *numbers, variable=path, position=at)


def place_of_change(function: FunctionUnderTest, sample: Sample, path: KeyPath) -> str | None:
    """The line that changes the array, found by reading it after each of the user's lines."""
    places: list[str] = []

    @contextmanager
    def tracing(arrays: Sequence[Any]) -> Iterator[None]:
        array, last = arrays[list(sample.leaves).index(path)], ""

        def contents() -> tuple[object, ...]:
            values = function.runtime.unload(array)
            return values.shape, values.tobytes()

        def trace(frame: FrameType, event: str, _: Any) -> Any:
            nonlocal last
            if places or not is_user_code(frame.f_code.co_filename):
                return None
            if contents() != before:
                places.append(last)
            running = frame.f_back if event == "return" and frame.f_back else frame
            if is_user_code(running.f_code.co_filename):
                last = place_text(running.f_code.co_filename, running.f_lineno)
            return trace

        before, other = contents(), sys.gettrace()
        sys.settrace(trace)
        try:
            yield
        finally:
            sys.settrace(other)

    with suppress(FunctionRaised):
        function.call_within(sample, tracing)
    return next(filter(None, places), None)
