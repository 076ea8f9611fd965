"""Second derivatives and forward mode, each as a check of a function made from the user's.

A second derivative is the gradient of the gradient. And a slope along one direction has to be the
same in forward mode as in reverse mode, which finite differences have checked already.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from difffuzz.backends.dialects import dialects
from difffuzz.backends.runtime import Runtime
from difffuzz.model.errors import CannotRun
from difffuzz.model.verdict import SEVERITIES
from difffuzz.usercode.check.checks.run import AGAINST, GRADIENTS
from difffuzz.usercode.check.function.runtimes import imported_runtimes
from difffuzz.usercode.check.function.under_test import NamedFunction
from difffuzz.usercode.check.result import CheckResult
from difffuzz.usercode.check.search import CheckRequest, SearchObserver, search


def search_all(request: CheckRequest, observer: SearchObserver) -> CheckResult:
    """Raises BadInput and CannotRun."""
    result = search(request, observer)
    runtime = next(each for each in imported_runtimes() if each.name == result.library)
    for what, further in _requests(request, runtime):
        observer.keep(result)
        try:
            found = search(further, observer) if further else None
        except CannotRun as problem:
            found, why = None, f": {problem}"
        else:
            why = ", as it has no gradient"
        result = _joined(result, what, found, why)
    return result


def _requests(request: CheckRequest, runtime: Runtime) -> Iterator[tuple[str, CheckRequest | None]]:
    function, name = request.function, request.function.name
    # At extreme inputs nearly every second derivative is lost in rounding.
    plain = replace(request, against=None, backends=(), repeats={}, stays_near=True)
    for what, is_asked in (
        ("second derivatives", request.order > 1),
        ("forward mode", request.forward),
    ):
        if is_asked and not runtime.has_gradients:
            yield what, None
        elif is_asked and what == "forward mode":
            forward = _made(runtime, "forward_slope_of", function, f"{name} in forward mode")
            reverse = _made(runtime, "reverse_slope_of", function, "reverse mode")
            yield (
                what,
                replace(plain, function=forward, against=reverse, only=AGAINST, checks=["value"]),
            )
        elif is_asked:
            gradient = _made(runtime, "gradient_of", function, f"the gradient of {name}")
            yield what, replace(plain, function=gradient, only=GRADIENTS, checks=["gradient"])


def _made(runtime: Runtime, maker: str, named: NamedFunction, name: str) -> NamedFunction:
    """It is made from source text, so that a snippet runs the same."""
    definition, names = runtime.makers[maker], dict[str, Any]()
    imports = dialects()[runtime.name].import_lines([definition])
    exec("\n".join([*imports, definition]), names)
    *lines, expression = named.source
    source = [*lines, *imports, definition, f"{maker}({expression})"]
    return NamedFunction(names[maker](named.function), name, source)


def _joined(result: CheckResult, what: str, found: CheckResult | None, why: str) -> CheckResult:
    """A derivative that raises is not offered, and so is no fault."""
    if found is not None:
        refusal = next((x for x in found.findings if x.id.startswith("backward")), None)
        found, why = (None, f": {refusal.got}") if refusal else (found, why)
    if found is None or not found.checked:
        return replace(result, notes=[*result.notes, f"Could not check {what}{why}"])
    findings = [replace(each, check="gradient", oracle="relation") for each in found.findings]
    findings = sorted([*result.findings, *findings], key=lambda x: SEVERITIES.index(x.severity))
    return replace(result, findings=findings, checked=[*result.checked, what])
