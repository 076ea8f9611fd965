"""`difffuzz.check` and `difffuzz.assert_correct`."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from difffuzz.model.errors import BadInput
from difffuzz.model.verdict import CHECKS
from difffuzz.usercode.check.function.loading import named
from difffuzz.usercode.check.function.rng_state import Generators
from difffuzz.usercode.check.result import CheckResult
from difffuzz.usercode.check.search import Observer, Request, search

SECONDS, CASES = 10.0, 500


def check(
    function: Any,
    *,
    against: Any = None,
    example: Any = None,
    args: Sequence[Any] | None = None,
    checks: Collection[str] = CHECKS,
    seconds: float = SECONDS,
    cases: int = CASES,
    seed: int = 0,
) -> CheckResult:
    """Check a torch, JAX or NumPy function, alone or against another one.

    Give either `example`, a tuple of arguments, or `args`: specs such as "float32[n,3]",
    Hypothesis strategies and constants. It stops after `seconds` or `cases`, whichever is first.
    Raises BadInput for bad arguments, and CannotRun if the function raises on the example.
    """
    if not (checks and set(checks) <= set(CHECKS)):
        raise BadInput(f"checks must be a list of {' and '.join(map(repr, CHECKS))}, or of one")
    if not (0 < seconds < math.inf and cases >= 1):
        raise BadInput("seconds and cases must be positive and finite")
    other = None if against is None else named(against)
    request = Request(named(function), other, example, args, checks, seconds, cases, seed)
    generators = Generators.now()
    try:
        return search(request, Observer())
    finally:
        generators.restore()


def assert_correct(function: Any, **options: Any) -> None:
    """As `check`, but raises AssertionError, with the report, on a finding above `precision`."""
    __tracebackhide__ = True  # for pytest
    if not (result := check(function, **options)).ok:
        raise AssertionError(f"\n{result}")
