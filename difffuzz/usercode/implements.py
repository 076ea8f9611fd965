"""`difffuzz.assert_implements`: a run with `--impl`, as one assertion."""

import math
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cloudpickle

from difffuzz.backends.pool import Pool
from difffuzz.corpus.store import Corpus
from difffuzz.engine.checkpoint import Checkpoint
from difffuzz.engine.coordinator import search
from difffuzz.engine.executors.local import ProcessExecutor
from difffuzz.engine.plan import make_plan, with_stand_ins
from difffuzz.engine.sorter import Sorter
from difffuzz.model.errors import BadInput, CannotRun
from difffuzz.model.source import Source, is_dotted_name
from difffuzz.model.verdict import CHECKS
from difffuzz.ops.stand_ins import StandIn, Support, narrowed, replaceable_api
from difffuzz.registry import REGISTRY
from difffuzz.report.finding_view import finding_view
from difffuzz.report.summary import nothing_was_judged, summary_lines
from difffuzz.report.terminal import RunView, console, warn
from difffuzz.triage.priority import LEVELS, Level
from difffuzz.usercode.frames import is_user_code

DEFAULT_SECONDS = 20.0


def assert_implements(
    function: Any,
    api: str,
    *,
    dtypes: Sequence[str] = (),
    ranks: Sequence[int] = (),
    contiguous: bool = False,
    options: Mapping[str, Any] | None = None,
    precision: str | None = None,
    backend: str | None = None,
    checks: Sequence[str] = CHECKS,
    order: int = 1,
    forward: bool = False,
    seconds: float | None = None,
    cases: int | None = None,
    seed: int = 0,
    min_priority: Level = "normal",
    corpus: str | os.PathLike[str] | None = None,
) -> None:
    """Fuzz a function in the place of a library's, and raise AssertionError if it has a fault.

        def test_softmax():
            difffuzz.assert_implements(my_softmax, "torch.softmax", ranks=[2], options={"dim": -1})

    It is called as that API is, in a worker process. `dtypes`, `ranks`, `contiguous` and `options`
    narrow the calls to what it supports; an option has one value or a list of them. `precision`,
    such as "tf32", is what it rounds its steps to. Gradients are checked up to `order`, and with
    `forward` in forward mode too. Findings are kept if `corpus` names a folder.

    A fault that the library's own function shares is no failure, nor is one under `min_priority`.
    Raises BadInput for bad arguments, and CannotRun if the function refuses every call.
    """
    __tracebackhide__ = True  # for pytest
    if not (checks and set(checks) <= set(CHECKS)) or min_priority not in LEVELS[:-1]:
        raise BadInput(f"checks are among {CHECKS}, and min_priority among {LEVELS[:-1]}")
    seconds = DEFAULT_SECONDS if seconds is None and cases is None else seconds
    if (seconds is None) == (cases is None) or not 0 < (seconds or cases or 0) < math.inf:
        raise BadInput("give either seconds or cases, as a positive number")
    REGISTRY.load_plugins(())
    listed = {x: tuple(y) if isinstance(y, list) else (y,) for x, y in (options or {}).items()}
    dtypes = tuple(map(str, dtypes))
    support = Support(dtypes, tuple(ranks), contiguous, listed, order, forward)
    (stand_in,) = narrowed([_stand_in(function, replaceable_api(api))], support, precision)
    backends = [backend] if backend else []
    whole = make_plan(stand_in.ops(), backends, dtypes, seed, seconds, cases, checks=checks)
    # What the function imports has to be found as it is here, where pytest may have added folders.
    plan = replace(with_stand_ins(whole, [stand_in]), folders=tuple(filter(is_user_code, _path())))

    with tempfile.TemporaryDirectory() as scratch, Pool([]) as pool:
        store = Corpus(Path(corpus or scratch))
        store.create()
        view = RunView(plan, console(quiet=True), Sorter(store, pool, min_priority, None, warn))
        with ProcessExecutor(1, 1) as executor:  # so that this process stays as it is
            search(Checkpoint(plan), store, executor, view.on)
        faults = [x for x in view.found if x.is_a_fault and not x.decision]
    if faults:
        views = (finding_view(x.finding, "new" if x.is_new else "known").plain for x in faults)
        tried = summary_lines(plan, store.folder, view.searched, view.statistics, None)
        raise AssertionError("\n".join(["", *views, *tried]))
    if problem := nothing_was_judged(plan, view.statistics):
        raise CannotRun(problem)


def _path() -> list[str]:
    return [f"{Path(folder).resolve()}{os.sep}" for folder in sys.path if Path(folder).is_dir()]


def _stand_in(function: Any, api: str) -> StandIn:
    """The worker imports the function if it can, and else gets it pickled, as for a closure."""
    if not callable(function):
        raise BadInput(f"the function cannot be called: its type is {type(function).__name__}")
    name = str(getattr(function, "__name__", type(function).__name__)).strip("<>")
    name = name if is_dotted_name(name) else "function"
    home = str(getattr(function, "__module__", ""))
    file = getattr(module := sys.modules.get(home), "__file__", None)
    if file and home != "__main__" and getattr(module, name, None) is function:
        is_installed = not is_user_code(file)
        return StandIn(
            api, replace(Source(home) if is_installed else Source.of_module(file), name=name)
        )
    try:
        pickle = cloudpickle.dumps(function)
    except Exception as error:
        problem = f"{name} cannot be sent to a worker ({error})"
        raise BadInput(f"{problem}. Define it at the top level of a module") from None
    return StandIn(api, Source("", name), pickle=pickle)
