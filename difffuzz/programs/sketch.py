"""A quick stand-in for a trace, for a library that compiles each eager step.

Running a JAX program eagerly takes several times as long as compiling it whole. So the library
only says what shape and dtype each step gives. The numbers come from another library where one has
the op, and else from the step alone, compiled with next to no optimisation. A compiled program that
agrees with those is right. One that does not is then run eagerly after all.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

from difffuzz.backends.dialects import dialects
from difffuzz.backends.program_script import ProgramWriter
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, cast
from difffuzz.model.errors import CannotRun
from difffuzz.model.outcome import NonArray, RawSparse, Returned
from difffuzz.model.program import Input, Step
from difffuzz.programs.observe import Observed
from difffuzz.programs.trace import Trace
from difffuzz.registry import REGISTRY


class Sketch(Trace):
    def _arrays_after(self, step: Step, line: str, call: Case) -> dict[str, Observed]:
        (like,) = self._alone(step, line, self.backend.compiler.abstractly)
        values = self._from_a_peer(call) if step.form == "call" else None
        if values is None or values.shape != like.values.shape:
            values = self._alone(step, line, self.backend.compiler.unoptimised)[0].values
        given = {x.name: Observed(x.first.values) for x in self.program.inputs if not x.is_number}
        return {**given, **self.arrays, step.result: Observed(cast(values, like.dtype))}

    def _from_a_peer(self, call: Case) -> Array | None:
        quick = (x for x in dialects().values() if not (x.variant or x.compiles or x.transforms))
        with suppress(CannotRun):
            for peer in (self.backend.pool.get(each.name) for each in quick):
                for api in peer.apis(REGISTRY.ops[call.op], call)[:1]:
                    outcome = peer.run(api, call)
                    if isinstance(outcome, Returned) and not isinstance(
                        outcome.result, RawSparse | NonArray
                    ):
                        return outcome.result
        return None

    def _alone(
        self, step: Step, line: str, how: Callable[[Sequence[str], Sequence[str]], list[str]]
    ) -> list[Observed]:
        writer = ProgramWriter(self.backend.dialect)
        numbers = [each for each in self.program.inputs if each.is_number]
        sized = [each.size_of[0] for each in numbers if each.size_of]
        names = dict.fromkeys([*step.reads, *sized])
        inputs = [Input(name, (self.operands[name],)) for name in names]
        return self._kept(writer, [*writer.inputs(inputs, 0), *how([line], [step.result])])
