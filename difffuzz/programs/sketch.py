"""A quick stand-in for a trace, for a library that compiles each eager step.

Running a JAX program eagerly takes several times as long as compiling it whole. So the library
only says what shape and dtype each step gives. The numbers come from another library where one has
the op, and else from the step alone, compiled with next to no optimisation. A compiled program that
agrees with those is right. One that does not is then run eagerly after all.
"""

from collections.abc import Sequence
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
        compiler, reads = self.backend.compiler, list(dict.fromkeys(step.reads))
        (like,) = self._alone(step, compiler.abstractly(line, reads, step.result))
        values = self._from_a_peer(call) if step.form == "call" else None
        if values is None or values.shape != like.values.shape:
            values = self._alone(step, compiler.unoptimised([line], [step.result]))[0].values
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

    def _alone(self, step: Step, lines: Sequence[str]) -> list[Observed]:
        """What the lines keep, given only the variables that the step needs."""
        writer = ProgramWriter(self.backend.dialect)
        sources = [each.source for each in self.program.inputs if each.source]
        inputs = [Input(x, (self.operands[x],)) for x in dict.fromkeys([*step.reads, *sources])]
        return self._kept(writer, [*writer.inputs(inputs, 0), *lines])
