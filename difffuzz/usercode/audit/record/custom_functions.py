"""The functions with a gradient of their own that a program calls, to `check` when it has ended."""

import io
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from typing import Any, NamedTuple

from difffuzz.usercode.audit.record.callers import paused
from difffuzz.usercode.audit.record.journal import Journal
from difffuzz.usercode.audit.record.recorder import Recorder
from difffuzz.usercode.audit.records import Observation, Place

MAX_FUNCTIONS = 20
MAX_EXAMPLE_ELEMENTS = 2**8  # of each array, once it is cropped
MAX_WHOLE_ELEMENTS = 2**20
SECONDS, CASES = 2.0, 60  # for each function


def needs_a_whole_example(elements: int) -> bool:
    """Beside the cropped one, which a function that counts on its shapes will refuse."""
    return MAX_EXAMPLE_ELEMENTS < elements <= MAX_WHOLE_ELEMENTS


class _Met(NamedTuple):
    name: str
    function: Any
    place: Place
    examples: list[tuple[Any, ...]]  # to try in turn, until one is taken


class CustomFunctions:
    def __init__(self, journal: Journal, recorder: Recorder) -> None:
        self._journal, self._recorder = journal, recorder
        self._met: dict[object, _Met] = {}

    def meet(
        self,
        key: object,
        name: str,
        function: Any,
        place: Place,
        examples: Callable[[], list[tuple[Any, ...]]],
    ) -> None:
        if key in self._met:
            return
        if len(self._met) == MAX_FUNCTIONS:
            self._recorder.count_unjudged(
                name, place, f"only {MAX_FUNCTIONS} functions are checked"
            )
            return
        self._met[key] = _Met(name, function, place, [])
        with paused(), suppress(Exception):  # it is then counted as not checked
            self._met[key] = _Met(name, function, place, examples())

    def check_all(self) -> None:
        for met in list(self._met.values()):
            with paused(), redirect_stdout(io.StringIO()):
                problem = self._check(met)
            if problem:
                self._recorder.count_unjudged(met.name, met.place, problem)
            else:
                self._recorder.totals.checked.append(met.name)
        self._met.clear()

    def _check(self, met: _Met) -> str:
        """Why it could not be checked, if it could not."""
        # Here, since it imports NumPy and the catalogue, which few programs need to wait for.
        from difffuzz.usercode.check.api import check_near

        problem = "its arguments cannot be copied"
        for example in met.examples:
            try:
                result = check_near(met.function, met.name, example, SECONDS, CASES)
            except Exception as error:  # whatever it is, the program has not failed
                problem = f"it could not be checked: {error}"
                continue
            for each in result.findings:
                seen = each.check, each.severity, each.oracle, each.got, each.want, each.dtype
                whose = "user", result.library, each.snippet
                self._journal.write(
                    Observation(met.name, met.place, each.summary, *seen, each.elements, *whose)
                )
            return "" if result.checked else "nothing of it could be checked"
        return problem
