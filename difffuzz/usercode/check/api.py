"""`difffuzz.check` and `difffuzz.assert_correct`."""

import math
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from difffuzz.model.errors import BadInput
from difffuzz.model.verdict import CHECKS
from difffuzz.usercode.check.function.backends import dialects_named
from difffuzz.usercode.check.function.loading import function_from_object
from difffuzz.usercode.check.function.rng_state import RngState
from difffuzz.usercode.check.further import search_all
from difffuzz.usercode.check.result import CheckResult
from difffuzz.usercode.check.search import CheckRequest, SearchObserver

DEFAULT_SECONDS, DEFAULT_CASES = 10.0, 500


def check(
    function: Any,
    *,
    against: Any = None,
    example: Any = None,
    args: Sequence[Any] | None = None,
    checks: Collection[str] = CHECKS,
    seconds: float = DEFAULT_SECONDS,
    cases: int = DEFAULT_CASES,
    seed: int = 0,
    backends: Sequence[str] = (),
    order: int = 1,
    forward: bool = False,
    failures: str | os.PathLike[str] | None = None,
) -> CheckResult:
    """Check a torch, JAX or NumPy function, alone or against another one.

        result = difffuzz.check(my_port, against=original, args=["float32[n,d]", "float32[d,8]"])
        if not result.ok:
            print(result)  # each finding, with a script that reproduces it

    It checks that the function leaves its arguments alone, that its values agree with `against`
    and with a run in float64, and that its gradient agrees with finite differences.

    Give either `example`, a tuple of arguments, or `args`: specs such as "float32[n,3]",
    Hypothesis strategies and constants. It stops after `seconds` or `cases`, whichever is first.

    On request: `backends=["torch:compile"]` or `["jax:jit"]` compiles it, `order=2` checks second
    derivatives and `forward=True` forward mode. In the folder `failures` it keeps each failing
    input, and it tries those first.

    Raises BadInput for bad arguments, and CannotRun if the function raises on the example.
    """
    if not (checks and set(checks) <= set(CHECKS)):
        raise BadInput(f"checks must be a list of {' and '.join(map(repr, CHECKS))}, or of one")
    if not (0 < seconds < math.inf and cases >= 1):
        raise BadInput("seconds and cases must be positive and finite")
    if order not in (1, 2):
        raise BadInput("order must be 1 or 2")
    other = None if against is None else function_from_object(against)
    request = CheckRequest(
        *(function_from_object(function), other, example, args, checks, seconds, cases, seed),
        backends=dialects_named([backends] if isinstance(backends, str) else backends),
        order=order,
        forward=forward,
        failures=None if failures is None else Path(failures),
    )
    return _search_here(request)


def check_near(function: Any, name: str, example: Any, seconds: float, cases: int) -> CheckResult:
    """Only on inputs like the example, for a function that nobody has said takes any others."""
    named = function_from_object(function)._replace(name=name)
    request = CheckRequest(named, None, example, None, CHECKS, seconds, cases, 0, stays_near=True)
    return _search_here(request)


def assert_correct(function: Any, **options: Any) -> None:
    """As `check`, but raises AssertionError, with the report, on a finding above `precision`.

    In a test, it is all that is needed:

        def test_my_loss():
            difffuzz.assert_correct(MyLoss, example=(logits, labels))
    """
    __tracebackhide__ = True  # for pytest
    if not (result := check(function, **options)).ok:
        raise AssertionError(f"\n{result}")


def _search_here(request: CheckRequest) -> CheckResult:
    rng_state = RngState.now()
    try:
        return search_all(request, SearchObserver())
    finally:
        rng_state.restore()
