"""The one rule for a crash or a hang, in every command.

It is the library's fault only if it shows again in a fresh process, and a harmless call to the
same API succeeds in one, with memory to spare. Otherwise the machine is to blame.
"""

from collections.abc import Callable, Container, Iterable, Iterator

from difffuzz.backends.backend import Backend
from difffuzz.execute.harmless import harmless_cases
from difffuzz.machine.memory import with_any_cap
from difffuzz.machine.processes import NOT_FOR_LACK_OF_MEMORY
from difffuzz.model.case import Case
from difffuzz.model.outcome import Crashed, Obstructed, Outcome, Returned, is_hang
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op
from difffuzz.registry import REGISTRY

CHANCES = 8  # for a fault to show again; one that misses them all is counted, not reported
# One call that was meant to be harmless may meet the very fault. So many may crash, or hang.
MAX_HARMLESS_CRASHES = 6
MAX_HARMLESS_HANGS = 2


def confirmed(
    crash: Crashed, backend: Backend, api: Api, case: Case, call: Callable[[], Outcome]
) -> Outcome:
    """What to make of a call that has crashed: the crash again, the result that the call gave in
    its place, or what is wrong with the machine."""
    if obstructed := obstacle(crash, backend, api, case):
        return obstructed
    backend.refresh()
    for _ in range(1 if is_hang(crash) else CHANCES):
        outcome = call()
        if isinstance(outcome, Obstructed) or _is_like(outcome, crash):
            return outcome
    if isinstance(outcome, Crashed):
        return Obstructed(f"{api.name} failed in two ways ({crash.message}; {outcome.message})")
    backend.incidents[f"{api.name} failed once ({crash.message}), and not again"] += 1
    return outcome


def _is_like(outcome: Outcome, crash: Crashed) -> bool:
    return isinstance(outcome, Crashed) and outcome.how == crash.how


def obstacle(crash: Crashed, backend: Backend, api: Api, case: Case) -> Obstructed | None:
    """What is wrong with the machine, if that could explain the crash."""
    backend.refresh()
    if failure := _failure_of_harmless_calls(backend, REGISTRY.ops[case.op], api):
        problem = f"{api.name} cannot work here: even a harmless call fails ({failure.message})"
        return Obstructed(with_any_cap(problem))
    if obstructed := obstacle_to_compiling(backend):
        return obstructed
    cap = backend.memory_cap()
    if cap and cap.is_tight_for(case.elements) and crash.message not in NOT_FOR_LACK_OF_MEMORY:
        return Obstructed(f"a call failed ({crash.how}), perhaps only because {cap}")
    return None


def obstacle_to_compiling(backend: Backend) -> Obstructed | None:
    if isinstance(compiled := backend.compile_something_new(), Crashed | Obstructed):
        return Obstructed(with_any_cap(f"the compiler cannot work here ({compiled.message})"))
    return None


def _failure_of_harmless_calls(backend: Backend, op: Op, api: Api) -> Crashed | Obstructed | None:
    """None if one returns. Or if all are refused, which also takes a process that works."""
    failures: list[Crashed | Obstructed] = []
    failed_dtypes: set[str] = set()
    for case in _in_other_dtypes_first(harmless_cases(backend, op, api), failed_dtypes):
        outcome = backend.run(api, case)
        if isinstance(outcome, Returned):
            return None
        if isinstance(outcome, Crashed | Obstructed):
            failures.append(outcome)
            failed_dtypes.add(case.dtype)
        hangs = sum(map(is_hang, failures))
        if len(failures) >= MAX_HARMLESS_CRASHES or hangs >= MAX_HARMLESS_HANGS:
            break
    return next(iter(failures), None)


def _in_other_dtypes_first(cases: Iterable[Case], failed: Container[str]) -> Iterator[Case]:
    """An API may be broken in all of one dtype. `failed` grows while the cases are tried."""
    put_off = []
    for case in cases:
        if case.dtype in failed:
            put_off.append(case)
        else:
            yield case
    yield from put_off
