"""The requests that one call of an API takes: imports, a rehearsal, lower orders and itself."""

import time
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from packaging.version import Version

from difffuzz.backends.dialect import Dialect
from difffuzz.backends.exceptions import Halted, as_of_a_stand_in
from difffuzz.backends.packing import unpacked
from difffuzz.backends.prelude import Prelude, prelude_of
from difffuzz.backends.process import WorkerProcess
from difffuzz.backends.script import Script, operand_text, render
from difffuzz.model.case import OPERAND_NAMES, Case, Dense, Index, Operand, Scalar, operand_names
from difffuzz.model.derivative import Derivative
from difffuzz.model.dtypes import Array, cast, dtype_name, is_inexact, numpy_dtype
from difffuzz.model.outcome import Crashed, Obstructed, Outcome, Refused, Returned, is_hang
from difffuzz.ops.api import Api
from difffuzz.registry import REGISTRY

if TYPE_CHECKING:
    from difffuzz.backends.backend import Backend

# A call may take a second more for so many elements.
ELEMENTS_A_SECOND = 2**18
# More, for the first call of a kind on a GPU, which loads the libraries and kernels that it needs.
LOADING_SECONDS = 30.0
STAND_IN_SECONDS = 5.0  # more, for a user's function, which may compile or be interpreted
IMPORT_SECONDS = 300.0  # for the user's module, which may build an extension
CONTROL_SECONDS = 60.0  # for a job that is not a call under test

# What a clock that counts work is charged for a call.
TYPICAL_CALL_SECONDS = 0.001
TYPICAL_ELEMENTS_A_SECOND = 2**24

_LIKE_TRANSFORMS = ("dispatch-mode", "vmap", "vmap-first")  # in what they import


class Caller:
    """The part of a `Backend` that runs cases."""

    def __init__(self, backend: "Backend", process: WorkerProcess) -> None:
        self._backend, self._dialect, self._process = backend, backend.dialect, process
        self._common_dtypes: dict[tuple[object, ...], str | None] = {(): None}

    def run(self, api: Api, case: Case, seconds: float, spelled_out: bool) -> Outcome:
        versions = self._backend.environment.versions
        since = self._dialect.meanings_since.get(api.name)
        if since and Version(versions[api.library]).release < Version(since).release:
            return Refused(f"it meant something else before {api.library} {since}")
        self._preload_for(api, case)
        if problem := self.load(api):
            return Obstructed(f"{api.name} cannot be imported: {problem.message}")
        if api.original:
            seconds += STAND_IN_SECONDS + LOADING_SECONDS * bool(self._dialect.gpu)
        run = partial(self._run, api=api, case=case, seconds=seconds, spelled_out=spelled_out)
        outcome = run(self._dialect.uncompiled or self._dialect)
        if self._dialect.uncompiled and not isinstance(outcome, Refused):
            uncompiled, outcome = outcome, run(self._dialect)
            if isinstance(uncompiled, Returned) and isinstance(outcome, Returned):
                outcome = replace(outcome, uncompiled_dtype=uncompiled.dtype)
        self._backend.clock.charge(seconds if is_hang(outcome) else 0)
        return as_of_a_stand_in(outcome, api, case) if api.original else outcome

    def has_compiled(self, api: Api, case: Case) -> bool:
        script = render(self._dialect, api, case)
        return self._process.is_known_to_child(_signature(script, api, case))

    def load(self, api: Api) -> Refused | Crashed | None:
        prelude = self._prelude(api)
        if not prelude or self._process.is_known_to_child(prelude.text):
            return None
        self._backend.preload(self._dialect.poisoning_needs if api.original else ())
        outcome = self.execute(Script([], [], ["result = 0"], []), IMPORT_SECONDS, "", prelude)
        if not isinstance(outcome, Returned):
            return outcome
        self._process.is_new_to_child(prelude.text)
        return None

    def execute(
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
        reply = self._backend.ask(request, script.arrays, seconds)
        if isinstance(reply, Halted):
            return reply.outcome
        rewritten = {place: unpacked(x) for place, x in reply["rewritten"]}
        return Returned(unpacked(reply["result"]), rewritten=rewritten)

    def _preload_for(self, api: Api, case: Case) -> None:
        self._backend.preload((*self._dialect.needs(api), *api.needs))
        if case.derivatives:
            self._backend.preload(self._dialect.tape_needs)
        is_transformed = "forward" in case.mode or case.context in _LIKE_TRANSFORMS
        if is_transformed or (case.derivatives and self._dialect.uncompiled):
            self._backend.preload(self._dialect.transforms_need)

    def _prelude(self, api: Api) -> Prelude | None:
        if given := self._backend.stand_in(api):
            return prelude_of(self._dialect, api, given.source, given.pickle)
        return prelude_of(self._dialect, api, None)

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
        outcome = self.execute(script, seconds, signature, self._prelude(api))
        is_timed = api.original and not (isinstance(outcome, Refused) or dialect.compiles)
        if is_timed and not self._process.is_new_to_child(f"{api.name} {case.mode}"):  # it warms up
            self._backend.pace.record(api, case, time.monotonic() - start)
        self._backend.clock.charge(TYPICAL_CALL_SECONDS + case.elements / TYPICAL_ELEMENTS_A_SECOND)
        if dialect.compiles:
            self._backend.clock.charge(dialect.compiles.typical_seconds, once_for=signature)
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
        self.execute(script, max_seconds, signature, self._prelude(api))
        return not self._process.is_new_to_child(signature)  # it is, if the child has gone

    def _common_dtype(self, case: Case) -> str | Obstructed | None:
        """Ask the library what it makes of dense operands of these dtypes."""
        numbers = (x for x in case.operands if not isinstance(x, Index))
        kinds = tuple((isinstance(x, Scalar), x.dtype, x.shape == ()) for x in numbers)
        if kinds not in self._common_dtypes:
            ones = {
                name: (Scalar if is_scalar else Dense)(cast(1 if is_0d else [1], dtype))
                for name, (is_scalar, dtype, is_0d) in zip(OPERAND_NAMES, kinds, strict=False)
            }
            write = partial(operand_text, self._dialect, write=self._dialect.literal)
            setup = [f"{name} = {write(one)}" for name, one in ones.items()]
            call = [f"result = {self._dialect.common_dtype(ones)}"]
            outcome = self.execute(Script([], setup, call, []), CONTROL_SECONDS)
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
