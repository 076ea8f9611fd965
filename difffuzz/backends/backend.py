"""A library, running in a worker process."""

import importlib
import os
import platform
import re
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from difffuzz.backends.caller import CONTROL_SECONDS, Caller
from difffuzz.backends.compile_cache import compile_cache
from difffuzz.backends.compiler import Compiler, compiler_of
from difffuzz.backends.exceptions import Halted, outcome_of
from difffuzz.backends.pace import Pace
from difffuzz.backends.packing import packed
from difffuzz.backends.process import WorkerProcess
from difffuzz.backends.script import Script, can_stand_in
from difffuzz.backends.spec import Spec
from difffuzz.machine.memory import Cap, with_any_cap
from difffuzz.model.case import Case
from difffuzz.model.clock import Clock
from difffuzz.model.dtypes import Array
from difffuzz.model.errors import CannotRun
from difffuzz.model.finding import Environment
from difffuzz.model.outcome import Crashed, Obstructed, Outcome, Refused
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op
from difffuzz.ops.stand_ins import StandIn
from difffuzz.registry import REGISTRY

# Thread pools only compete with the other workers.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

# No answer in this time is a hang. A sound call takes milliseconds, unless its arrays are vast.
HANG_SECONDS = 4.0
MAX_GPU_GROWTH_BYTES = 2**33  # those libraries alone take gigabytes
_IF_POSSIBLE = "try: {}\nexcept Exception: pass"  # another release may lack what the line needs
_PERTURB_MALLOC = "__import__('ctypes').CDLL(None).mallopt(-6, 0xA5)"  # M_PERTURB

if TYPE_CHECKING:
    from difffuzz.backends.pool import Pool


class Backend:
    """One library, run in one way, in a process of its own. A `Pool` starts them.

    `backend.run(api, case)` writes the case as a script, has the worker run it, and gives back
    what happened: `Returned`, `Refused` or `Crashed`. No library can take the driver down.
    """

    def __init__(
        self, spec: Spec, pool: "Pool", overrides: Mapping[str, str] | None = None
    ) -> None:
        """Starts its worker. A release has to be installed by now."""
        self.pool = pool
        dialect = spec.dialect
        self.spec, self.dialect, self.name = spec, dialect, spec.name
        environment = {**_ONE_THREAD, **dialect.environment, **os.environ, **dialect.required_env}
        environment |= {} if dialect.gpu else dialect.without_gpu(environment)
        environment |= overrides or {}
        if REGISTRY.folders:
            folders = [*REGISTRY.folders, *filter(None, [environment.get("PYTHONPATH")])]
            environment["PYTHONPATH"] = os.pathsep.join(folders)
        start = {
            "adapter": importlib.import_module(dialect.adapter).__file__,
            # Before the fork, nothing may run that could start CUDA. A setting or an import can.
            "preamble": dialect.import_lines() if dialect.gpu else dialect.preamble(),
            "compile_cache": str(compile_cache()) if dialect.compiles else None,
            "warm_up": "\n".join(dialect.warm_up),
            "versioned": dialect.versioned,
        }
        self._process = WorkerProcess(self.name, spec.interpreter, start, environment)
        if dialect.gpu:
            self._process.max_growth = MAX_GPU_GROWTH_BYTES
        self._each_child = dict.fromkeys(["\n".join(dialect.settings)] if dialect.gpu else [])
        self._twin: Backend | None = None  # without vectors
        self.pace = Pace()
        self._caller = Caller(self, self._process)

    @property
    def environment(self) -> Environment:
        """Waits until the library has started, and raises CannotRun if it does not."""
        if isinstance(self._environment, CannotRun):
            raise self._environment
        return self._environment

    @property
    def is_importing(self) -> bool:
        return self._process.is_importing

    @property
    def clock(self) -> Clock:
        return self.pool.clock

    @property
    def compiler(self) -> Compiler:
        """Raises InvalidCase unless it runs programs."""
        return compiler_of(self.dialect)

    @property
    def label(self) -> str:
        """Its name, unless that goes without saying."""
        return "" if self.name == self.dialect.name else self.name

    def apis(self, op: Op, case: Case | None = None) -> list[Api]:
        """The op's spellings in this library; given a case, those that can take it.

        Where the pool has stand-ins for the op, they are the ones to test.
        """
        stand_ins = [api for each in self.pool.stand_ins if (api := each.api_in(op))]
        libraries = self.dialect.libraries if self.dialect.has(op) else ()
        own = [api for api in stand_ins or op.apis if api.library in libraries]
        return own if case is None else [api for api in own if self._suits(op, api, case)]

    def takes(self, op: Op, api: Api, case: Case) -> bool:
        is_own = api.library in self.dialect.libraries and self.dialect.has(op)
        return is_own and self._suits(op, api, case)

    def stand_in(self, api: Api) -> StandIn | None:
        """None unless it is a user's function, and has been given."""
        return next((each for each in self.pool.stand_ins if each.is_called(api)), None)

    def is_supported(self, api: Api, case: Case) -> bool:
        """A library's function is for it to refuse. A user's may say beforehand what it takes."""
        if not api.original:
            return True
        given = self.stand_in(api)
        is_admitted = given and given.support.admits(REGISTRY.ops[case.op], api, case)
        return bool(is_admitted) and can_stand_in(self.dialect, api, case)

    def _suits(self, op: Op, api: Api, case: Case) -> bool:
        dialect, is_elementwise = self.dialect, bool(op.elementwise)
        return (
            (
                case.target != "in-place"
                or dialect.works_in_place(api, is_elementwise=is_elementwise)
            )
            and dialect.expresses(case)
            and api.spells(case)
            and dialect.answers_for(op, api, case)
            and self.is_supported(api, case)
        )

    def load(self, api: Api) -> Refused | Crashed | None:
        """Import what it needs beside the library, so that no call seems to hang. None if done."""
        return self._caller.load(api)

    def run(
        self, api: Api, case: Case, *, seconds: float = HANG_SECONDS, spelled_out: bool = False
    ) -> Outcome:
        """A derivative comes with the results of its lower orders.

        A crash may be the machine's doing. `difffuzz.execute.crashes` finds that out.
        """
        return self._caller.run(api, case, seconds, spelled_out)

    def has_compiled(self, op: Op, case: Case) -> bool:
        """Whether it has had calls with these shapes and options, and so would be quick."""
        return all(self._caller.has_compiled(api, case) for api in self.apis(op, case))

    def ask(
        self, request: Mapping[str, object], arrays: Sequence[Array], seconds: float
    ) -> dict[str, Any] | Halted:
        """Have the worker run some text, for which `load(arrays[i])` is one of these."""
        whole = {**request, "arrays": list(map(packed, arrays)), "once": list(self._each_child)}
        if gpu := self.dialect.gpu:
            whole["probe"] = "\n".join(gpu.probe)
        reply = self._process.ask(whole, seconds)
        if not isinstance(reply, dict):
            return Halted(reply)
        if "raised" not in reply:
            return reply
        outcome = outcome_of(self.dialect, reply["raised"], reply["message"], reply["stage"])
        is_poisoned = reply["poisoned"] or (gpu and gpu.poison in reply["message"])
        if is_poisoned or isinstance(outcome, Obstructed):
            self.refresh()
        return Halted(outcome, reply["message"])

    def public_functions(self) -> dict[str, str]:
        """Of its libraries, with their signatures. `add_` is left out, as `add`'s form in place."""
        _ = self.environment
        libraries = [REGISTRY.libraries[name] for name in self.dialect.libraries]
        request = {
            "modules": [x for each in libraries for x in each.modules],
            "of_classes": [x for each in libraries for x in each.modules_of_classes],
            "of_distributions": [x for each in libraries for x in each.modules_of_distributions],
        }
        reply = self._process.ask(request, CONTROL_SECONDS)
        if not isinstance(reply, dict):
            raise CannotRun(f"{self.name} could not list its functions: {reply.message}")
        found: dict[str, str] = reply["functions"]
        return {x: found[x] for x in found if not (x.endswith("_") and x[:-1] in found)}

    def refresh(self) -> None:
        """Run the next case in a process that has run nothing else."""
        self._process.drop_child()

    def as_in_a_snippet(self) -> AbstractContextManager[None]:
        """In a fresh process, and with no compiled code from earlier ones: that may be at fault."""
        return self._in_a_child_that_has_run(self.dialect.cache_off)

    def with_dirty_memory(self) -> AbstractContextManager[None]:
        """In a fresh process, in which glibc fills new memory so that none is zero by luck."""
        return self._in_a_child_that_has_run(_PERTURB_MALLOC)

    @contextmanager
    def _in_a_child_that_has_run(self, line: str) -> Iterator[None]:
        self.refresh()
        if not line:
            yield
            return
        self._each_child[line := _IF_POSSIBLE.format(line)] = None
        try:
            yield
        finally:
            del self._each_child[line]
            self.refresh()

    def compile_something_new(self) -> Outcome | None:
        """A harmless call may come from a cache, and so say nothing of the compiler's health."""
        if not (self.dialect.compiler_probe and self.dialect.compiles):
            return None
        line = self.dialect.compiler_probe.format(secrets.randbits(23))
        return self._caller.execute(Script([], [], [line], []), self.dialect.compiles.max_seconds)

    def memory_cap(self) -> Cap | None:
        """On the process that ran the last call."""
        return self._process.memory_cap()

    @property
    def incidents(self) -> Counter[str]:
        """What the machine has done to its worker, and how often."""
        return self._process.incidents

    @contextmanager
    def without_vectors(self) -> Iterator["Backend"]:
        """The same library with the CPU's vector instructions off. Raises CannotRun."""
        overrides = self.dialect.without_vectors(self.environment.vectors)
        if self.dialect.chooses_vectors_late and not self.spec.interpreter:
            with self._process.in_environment(overrides):
                yield self
        else:
            self._twin = self._twin or Backend(self.spec, self.pool, overrides)
            yield self._twin

    def close(self) -> None:
        self._process.close()
        if self._twin:
            self._twin.close()

    @cached_property
    def _environment(self) -> Environment | CannotRun:
        try:
            versions = self._process.greeting()["versions"]
            reply = self._process.ask({"vectors": True}, CONTROL_SECONDS)
            if not isinstance(reply, dict):
                raise self._cannot_work(reply)
            gpu = self._start_gpu()
            self._make_a_first_call()
            return Environment(self.name, versions, cpu_name(), reply["vectors"], gpu)
        except CannotRun as problem:
            return problem

    def _start_gpu(self) -> str:
        """Returns its name."""
        if not (gpu := self.dialect.gpu):
            return ""
        request = {"lines": "\n".join(gpu.start), "expression": gpu.name}
        reply = self._process.ask(request, CONTROL_SECONDS)
        if not isinstance(reply, dict) or "error" in reply:
            reason = reply["error"] if isinstance(reply, dict) else reply.message
            raise CannotRun(f"{self.name} has no CUDA device: {reason}")
        return str(reply["value"])

    def _make_a_first_call(self) -> None:
        """A library can import, and then lack the memory or the threads for any work."""
        setup = [f"a = {self.dialect.literal(np.ones(1, np.float32))}"]
        outcome = self._caller.execute(Script([], setup, ["result = a + a"], []), CONTROL_SECONDS)
        if isinstance(outcome, Crashed | Obstructed):
            raise self._cannot_work(outcome)

    def _cannot_work(self, outcome: Crashed | Obstructed) -> CannotRun:
        problem = f"{self.name} cannot work here: even 1 + 1 fails ({outcome.message})"
        return CannotRun(with_any_cap(problem))

    def preload(self, modules: tuple[str, ...]) -> None:
        if self.dialect.gpu:
            self._each_child |= {_IF_POSSIBLE.format(f"__import__({x!r})"): None for x in modules}
        else:
            self._process.preload(modules)


@cache
def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return f"{model[1]} ({platform.machine()})" if model else platform.machine()
