"""A library, running in a worker process."""

import importlib
import os
import platform
import re
import secrets
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from packaging.version import Version

from difffuzz.backends.compile_cache import compile_cache
from difffuzz.backends.compiler import Compiler, compiler_of
from difffuzz.backends.dialect import Dialect
from difffuzz.backends.exceptions import Halted, as_of_a_stand_in, outcome_of
from difffuzz.backends.pace import Pace
from difffuzz.backends.packing import packed, unpacked
from difffuzz.backends.prelude import Prelude, prelude_of
from difffuzz.backends.process import WorkerProcess
from difffuzz.backends.script import Script, can_stand_in, operand_text, render
from difffuzz.backends.spec import Spec
from difffuzz.machine.memory import Cap, with_any_cap
from difffuzz.model.case import OPERAND_NAMES, Case, Dense, Index, Operand, Scalar, operand_names
from difffuzz.model.clock import Clock
from difffuzz.model.derivative import Derivative
from difffuzz.model.dtypes import Array, cast, dtype_name, is_inexact, numpy_dtype
from difffuzz.model.errors import CannotRun
from difffuzz.model.finding import Environment
from difffuzz.model.outcome import Crashed, Obstructed, Outcome, Refused, Returned, is_hang
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op
from difffuzz.ops.stand_ins import StandIn
from difffuzz.registry import REGISTRY

# Thread pools only compete with the other workers.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

# No answer in this time is a hang. A sound call takes milliseconds, unless its arrays are vast.
HANG_SECONDS = 4.0
ELEMENTS_A_SECOND = 2**18
# More, for the first call of a kind on a GPU, which loads the libraries and kernels that it needs.
LOADING_SECONDS = 30.0
STAND_IN_SECONDS = 5.0  # more, for a user's function, which may compile or be interpreted
IMPORT_SECONDS = 300.0  # for the user's module, which may build an extension
CONTROL_SECONDS = 60.0  # for a job that is not a call under test
MAX_GPU_GROWTH_BYTES = 2**33  # those libraries alone take gigabytes

# What a clock that counts work is charged for a call.
TYPICAL_CALL_SECONDS = 0.001
TYPICAL_ELEMENTS_A_SECOND = 2**24

_LIKE_TRANSFORMS = ("dispatch-mode", "vmap", "vmap-first")  # in what they import
_IF_POSSIBLE = "try: {}\nexcept Exception: pass"  # another release may lack what the line needs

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
        self._common_dtypes: dict[tuple[object, ...], str | None] = {(): None}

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

    def load(self, api: Api) -> Refused | Crashed | None:
        """Import what it needs beside the library, so that no call seems to hang. None if done."""
        prelude = self._prelude(api)
        if not prelude or self._process.is_known_to_child(prelude.text):
            return None
        self.preload(self.dialect.poisoning_needs if api.original else ())
        outcome = self._execute(Script([], [], ["result = 0"], []), IMPORT_SECONDS, "", prelude)
        if not isinstance(outcome, Returned):
            return outcome
        self._process.is_new_to_child(prelude.text)
        return None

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

    def _prelude(self, api: Api) -> Prelude | None:
        if given := self.stand_in(api):
            return prelude_of(self.dialect, api, given.source, given.pickle)
        return prelude_of(self.dialect, api, None)

    def run(
        self, api: Api, case: Case, *, seconds: float = HANG_SECONDS, spelled_out: bool = False
    ) -> Outcome:
        """A derivative comes with the results of its lower orders.

        A crash may be the machine's doing. `difffuzz.execute.crashes` finds that out.
        """
        versions, since = self.environment.versions, self.dialect.meanings_since.get(api.name)
        if since and Version(versions[api.library]).release < Version(since).release:
            return Refused(f"it meant something else before {api.library} {since}")
        self.preload((*self.dialect.needs(api), *api.needs))
        if case.derivatives:
            self.preload(self.dialect.tape_needs)
        is_transformed = "forward" in case.mode or case.context in _LIKE_TRANSFORMS
        if is_transformed or (case.derivatives and self.dialect.uncompiled):
            self.preload(self.dialect.transforms_need)
        if problem := self.load(api):
            return Obstructed(f"{api.name} cannot be imported: {problem.message}")
        if api.original:
            seconds += STAND_IN_SECONDS + LOADING_SECONDS * bool(self.dialect.gpu)
        run = partial(self._run, api=api, case=case, seconds=seconds, spelled_out=spelled_out)
        outcome = run(self.dialect.uncompiled or self.dialect)
        if self.dialect.uncompiled and not isinstance(outcome, Refused):
            uncompiled, outcome = outcome, run(self.dialect)
            if isinstance(uncompiled, Returned) and isinstance(outcome, Returned):
                outcome = replace(outcome, uncompiled_dtype=uncompiled.dtype)
        self.clock.charge(seconds if is_hang(outcome) else 0)
        return as_of_a_stand_in(outcome, api, case) if api.original else outcome

    def has_compiled(self, op: Op, case: Case) -> bool:
        """Whether it has had calls with these shapes and options, and so would be quick."""
        signatures = (
            _signature(render(self.dialect, x, case), x, case) for x in self.apis(op, case)
        )
        return all(map(self._process.is_known_to_child, signatures))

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

    @contextmanager
    def as_in_a_snippet(self) -> Iterator[None]:
        """In a fresh process, and with no compiled code from earlier ones: that may be at fault."""
        self.refresh()
        if not (line := self.dialect.cache_off):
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
        return self._execute(Script([], [], [line], []), self.dialect.compiles.max_seconds)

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
        outcome = self._execute(Script([], setup, ["result = a + a"], []), CONTROL_SECONDS)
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

    def _run(
        self, dialect: Dialect, api: Api, case: Case, seconds: float, spelled_out: bool
    ) -> Outcome:
        if not case.derivatives:
            seconds += case.elements / ELEMENTS_A_SECOND
            return self._call(dialect, api, case, seconds, spelled_out)
        lower_order = self._run(dialect, api, case.lower_order, seconds, spelled_out)
        if not isinstance(lower_order, Returned):
            return lower_order
        outcome = self._detached(dialect, api, case, seconds) or self._call(
            dialect, api, case, seconds, spelled_out
        )
        return (
            replace(outcome, lower_order=lower_order) if isinstance(outcome, Returned) else outcome
        )

    def _detached(self, dialect: Dialect, api: Api, case: Case, seconds: float) -> Refused | None:
        """Where an op has no derivative the tape raises, while the transforms give zeros."""
        if not (dialect.has_tape and "forward" in case.mode):
            return None
        taped = replace(case, derivatives=(Derivative("reverse", case.derivatives[-1].wrt),))
        outcome = self._call(dialect, api, taped, seconds, spelled_out=False)
        if not isinstance(outcome, Refused):
            return None
        is_detached = any(marker in outcome.message for marker in dialect.no_derivative_markers)
        return outcome if is_detached or isinstance(outcome, Obstructed) else None

    def _call(
        self, dialect: Dialect, api: Api, case: Case, seconds: float, spelled_out: bool
    ) -> Outcome:
        script = render(dialect, api, case, spelled_out=spelled_out)
        signature = _signature(script, api, case)
        if dialect.compiles and not self._is_compiled(dialect, api, case, signature):
            seconds += dialect.compiles.max_seconds
        if dialect.gpu and self._process.is_new_to_child(f"{api.name} {case.dtype} {case.mode}"):
            seconds += LOADING_SECONDS
        start = time.monotonic()
        outcome = self._execute(script, seconds, signature, self._prelude(api))
        is_timed = api.original and not (isinstance(outcome, Refused) or dialect.compiles)
        if is_timed and not self._process.is_new_to_child(f"{api.name} {case.mode}"):  # it warms up
            self.pace.record(api, case, time.monotonic() - start)
        self.clock.charge(TYPICAL_CALL_SECONDS + case.elements / TYPICAL_ELEMENTS_A_SECOND)
        if dialect.compiles:
            self.clock.charge(dialect.compiles.typical_seconds, once_for=signature)
        if isinstance(outcome, Returned):
            names = operand_names(case)
            rewritten = {names.index(script.operands[i]): x for i, x in outcome.rewritten.items()}
            if isinstance(common := self._common_dtype(case), Obstructed):
                return common
            return Returned(outcome.result, common, rewritten)
        return outcome

    def _is_compiled(self, dialect: Dialect, api: Api, case: Case, signature: str) -> bool:
        """Rehearse the call on harmless numbers, so that a hang can be told from a compile."""
        op = REGISTRY.ops[case.op]
        if (
            op.is_sparse
            or op.has_data_dependent_shape
            or any(isinstance(x, Index) for x in case.operands)
        ):
            return False  # what these compile depends on their numbers too
        if not self._process.is_new_to_child(signature):
            return True
        operands = tuple(
            x if dialect.uncompiled and isinstance(x, Scalar) else x.with_values(harmless(x))
            for x in case.operands
        )
        script = render(dialect, api, replace(case, operands=operands))
        max_seconds = dialect.compiles.max_seconds if dialect.compiles else 0
        self._execute(script, max_seconds, signature, self._prelude(api))
        return not self._process.is_new_to_child(signature)  # it is, if the child has gone

    def _execute(
        self, script: Script, seconds: float, signature: str = "", prelude: Prelude | None = None
    ) -> Outcome:
        request = {
            **({"prelude": {"lines": prelude.text, "names": prelude.names}} if prelude else {}),
            "operands": script.operands,
            "setup": "\n".join(script.setup),
            "definition": "\n".join(script.definition),
            "signature": signature,
            "call": "\n".join(script.call),
        }
        reply = self.ask(request, script.arrays, seconds)
        if isinstance(reply, Halted):
            return reply.outcome
        rewritten = {place: unpacked(x) for place, x in reply["rewritten"]}
        return Returned(unpacked(reply["result"]), rewritten=rewritten)

    def _common_dtype(self, case: Case) -> str | Obstructed | None:
        """Ask the library what it makes of dense operands of these dtypes."""
        numbers = (x for x in case.operands if not isinstance(x, Index))
        kinds = tuple((isinstance(x, Scalar), x.dtype, x.shape == ()) for x in numbers)
        if kinds not in self._common_dtypes:
            ones = {
                name: (Scalar if is_scalar else Dense)(cast(1 if is_0d else [1], dtype))
                for name, (is_scalar, dtype, is_0d) in zip(OPERAND_NAMES, kinds, strict=False)
            }
            write = partial(operand_text, self.dialect, write=self.dialect.literal)
            setup = [f"{name} = {write(one)}" for name, one in ones.items()]
            call = [f"result = {self.dialect.common_dtype(ones)}"]
            outcome = self._execute(Script([], setup, call, []), CONTROL_SECONDS)
            if isinstance(outcome, Crashed | Obstructed):  # without it, a right result looks wrong
                return Obstructed(f"asking for a dtype failed: {outcome.message}")
            result = outcome.result if isinstance(outcome, Returned) else None
            common = dtype_name(result.dtype) if isinstance(result, np.ndarray) else None
            self._common_dtypes[kinds] = common
        return self._common_dtypes[kinds]


def _signature(script: Script, api: Api, case: Case) -> str:
    """All that a compiler sees of a call. To a compiled function, a Python number is a constant."""
    is_constant = bool(script.definition)
    operands = [
        (x.values.tobytes(), x.dtype)
        if is_constant and isinstance(x, Scalar)
        else (type(x), x.shape, x.dtype, isinstance(x, Dense) and x.view)
        for x in case.operands
    ]
    return repr((script.definition, script.call, operands)) + api.function


def harmless(operand: Operand) -> Array:
    dtype = operand.dtype
    return np.full(operand.values.shape, 0.5 if is_inexact(dtype) else 1, numpy_dtype(dtype))


@cache
def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return f"{model[1]} ({platform.machine()})" if model else platform.machine()
