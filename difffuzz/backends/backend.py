"""A library, running in a worker process."""

import os
import platform
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from difffuzz.backends.dialects.base import Dialect
from difffuzz.backends.process import WorkerProcess
from difffuzz.backends.program import Program, operand_text, render
from difffuzz.backends.worker import Bits
from difffuzz.model.case import OPERAND_NAMES, Case, Dense, Index, Scalar
from difffuzz.model.derivative import Derivative
from difffuzz.model.dtypes import DTYPES, Array, Shape, dtype_name, is_inexact, numpy_dtype
from difffuzz.model.errors import CannotRun
from difffuzz.model.finding import Environment
from difffuzz.model.outcome import Crashed, Foreign, Outcome, Refused, Result, Returned, Stored
from difffuzz.ops import CATALOGUE
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op

# Thread pools only compete with the other workers.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

# No answer in this time is a hang. A sound call takes milliseconds, unless its arrays are vast.
HANG_SECONDS = 4.0
ELEMENTS_A_SECOND = 2**18
COMPILE_SECONDS = 10.0  # more, where a call may have to compile first
LISTING_SECONDS = 60.0

_DETACHED = re.compile("does not require grad|is not differentiable with respect to")


class Backend:
    def __init__(self, dialect: Dialect, overrides: Mapping[str, str] | None = None) -> None:
        self.dialect = dialect
        self.name = dialect.name
        environment = {**_ONE_THREAD, **dialect.environment, **os.environ, **(overrides or {})}
        self._process = WorkerProcess(dialect.name, "\n".join(dialect.preamble()), environment)
        self._common_dtypes: dict[tuple[object, ...], str | None] = {(): None}

    @cached_property
    def environment(self) -> Environment:
        """Waits until the library is imported, and raises CannotRun if it cannot be."""
        greeting = self._process.greeting()
        return Environment(self.name, greeting["versions"], _cpu_name(), greeting["vectors"])

    def apis(self, op: Op, case: Case | None = None) -> list[Api]:
        """The op's spellings in this library; given a case, those that can take it."""
        own = [api for api in op.apis if api.library in self.dialect.libraries]
        if case is None:
            return own
        if case.target == "in-place":
            is_elementwise = bool(op.elementwise)
            own = [x for x in own if self.dialect.works_in_place(x, is_elementwise=is_elementwise)]
        return [api for api in own if api.spells(case)] if self.dialect.expresses(case) else []

    def run(
        self, api: Api, case: Case, *, seconds: float = HANG_SECONDS, spelled_out: bool = False
    ) -> Outcome:
        """A derivative comes with the results of the orders beneath it."""
        _ = self.environment
        self._process.preload(self.dialect.needs(api))
        if not case.derivatives:
            return self._call(api, case, seconds + case.elements / ELEMENTS_A_SECOND, spelled_out)
        if "forward" in case.mode:
            self._process.preload(self.dialect.transforms_need)
        beneath = self.run(api, case.beneath, seconds=seconds, spelled_out=spelled_out)
        if not isinstance(beneath, Returned):
            return beneath
        outcome = self._detached(api, case, seconds) or self._call(api, case, seconds, spelled_out)
        return replace(outcome, beneath=beneath) if isinstance(outcome, Returned) else outcome

    def public_functions(self) -> list[str]:
        """Of the dialect's modules. A name that ends in `_` is another's form in place."""
        _ = self.environment
        reply = self._process.ask({"modules": self.dialect.modules}, LISTING_SECONDS)
        if isinstance(reply, Crashed):
            raise CannotRun(f"{self.name} could not list its functions: {reply.message}")
        return [path for path in reply["functions"] if not path.endswith("_")]

    def refresh(self) -> None:
        """Run the next case in a process that has run nothing else."""
        self._process.drop_child()

    def close(self) -> None:
        self._process.close()

    def _detached(self, api: Api, case: Case, seconds: float) -> Refused | None:
        """Where torch has no derivative its tape raises, while its transforms give zeros."""
        if not (self.dialect.has_tape and "forward" in case.mode):
            return None
        taped = replace(case, derivatives=(Derivative("reverse", case.derivatives[-1].wrt),))
        outcome = self._call(api, taped, seconds, spelled_out=False)
        return (
            outcome if isinstance(outcome, Refused) and _DETACHED.search(outcome.message) else None
        )

    def _call(self, api: Api, case: Case, seconds: float, spelled_out: bool) -> Outcome:
        if self.dialect.compiles and not self._is_compiled(api, case, spelled_out):
            seconds += COMPILE_SECONDS
        program = render(self.dialect, api, case, spelled_out=spelled_out)
        outcome = self._execute(program, seconds)
        if isinstance(outcome, Returned):
            return replace(outcome, promoted=self._common_dtype(case))
        return outcome

    def _is_compiled(self, api: Api, case: Case, spelled_out: bool) -> bool:
        """Rehearse the call on harmless numbers, so that a hang can be told from a compile."""
        if (
            (op := CATALOGUE[case.op]).is_sparse
            or op.peeks
            or any(isinstance(x, Index) for x in case.operands)
        ):
            return False  # what these compile depends on their numbers too
        harmless = tuple(x.with_values(_harmless(x.shape, x.dtype)) for x in case.operands)
        program = render(
            self.dialect, api, replace(case, operands=harmless), spelled_out=spelled_out
        )
        call = repr((program.setup, program.call, [(x.shape, x.dtype) for x in case.operands]))
        seen = self._process.seen_by_child
        if call not in seen:
            seen.add(call)
            self._execute(program, COMPILE_SECONDS)
        return call in seen  # not if the child has gone meanwhile

    def _execute(self, program: Program, seconds: float) -> Outcome:
        _ = self.environment
        job = {
            "operands": program.operands,
            "setup": "\n".join(program.setup),
            "call": "\n".join(program.call),
            "arrays": [Bits(dtype_name(x.dtype), x.shape, x.tobytes()) for x in program.arrays],
        }
        reply = self._process.ask(job, seconds)
        if isinstance(reply, Crashed):
            return reply
        if "raised" in reply:
            return self._exception(reply["raised"], reply["message"], reply["stage"])
        names = program.operands
        rewritten = {OPERAND_NAMES.index(names[i]): _unpack(x) for i, x in reply["rewritten"]}
        return Returned(_unpack(reply["result"]), rewritten=rewritten)

    def _common_dtype(self, case: Case) -> str | None:
        """Ask the library what it makes of dense operands of these dtypes."""
        numbers = (x for x in case.operands if not isinstance(x, Index))
        kinds = tuple((isinstance(x, Scalar), x.dtype, x.shape == ()) for x in numbers)
        if kinds not in self._common_dtypes:
            names = OPERAND_NAMES[: len(kinds)]
            setup = []
            for name, (is_scalar, dtype, is_0d) in zip(names, kinds, strict=True):
                one = np.ones(() if is_0d else 1, numpy_dtype(dtype))
                operand = Scalar(one) if is_scalar else Dense(one)
                text = operand_text(self.dialect, operand, self.dialect.literal)
                setup.append(f"{name} = {text}")
            call = [f"result = {self.dialect.common_dtype(names)}"]
            outcome = self._execute(Program([], setup, call, []), COMPILE_SECONDS)
            result = outcome.result if isinstance(outcome, Returned) else None
            common = dtype_name(result.dtype) if isinstance(result, np.ndarray) else None
            self._common_dtypes[kinds] = common
        return self._common_dtypes[kinds]

    def _exception(self, name: str, text: str, stage: str) -> Refused | Crashed:
        # Paths of the machine that built the library say nothing; the file's name does.
        first_line = re.sub(r"(?<![\w.])(/[\w.+-]+)+/", "", text.strip().partition("\n")[0])
        message = f"{name}: {first_line[:300]}".removesuffix(": ")
        marker = self.dialect.internal_marker
        if stage == "call" and (name == "AssertionError" or (marker and marker in text)):
            return Crashed("internal assertion", message)
        return Refused(message)


def _harmless(shape: Shape, dtype: str) -> Array:
    return np.full(shape, 0.5 if is_inexact(dtype) else 1, numpy_dtype(dtype))


def _unpack(exported: Bits | dict[str, Any]) -> Result:
    values = exported if isinstance(exported, Bits) else exported["values"]
    if values.dtype not in DTYPES:
        return Foreign(values.dtype)
    if isinstance(exported, Bits):
        return _array(exported)
    fields: dict[str, Any] = {
        name: _array(x) if isinstance(x, Bits) else tuple(x) if isinstance(x, list) else x
        for name, x in exported.items()
    }
    return Stored(**fields)


def _array(bits: Bits) -> Array:
    return np.frombuffer(bits.data, numpy_dtype(bits.dtype)).reshape(bits.shape)


@cache
def _cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return f"{model[1]} ({platform.machine()})" if model else platform.machine()
