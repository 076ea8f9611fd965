"""One call of a program, run eagerly a step at a time.

Programs are drawn and shrunk on traces. So each step sees the real shapes, dtypes and numbers of
the values before it, and one that the library refuses or leaves undefined is never kept.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from difffuzz.backends.backend import Backend
from difffuzz.backends.program_script import ProgramWriter
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import ORDERED, Array, cast, is_inexact
from difffuzz.model.errors import InvalidCase
from difffuzz.model.outcome import Returned
from difffuzz.model.program import CONTROL_FORMS, Input, Program, Step
from difffuzz.ops.steps import call_of, has_a_fixed_shape, shape_after
from difffuzz.programs.observe import Observed, observe_eagerly
from difffuzz.registry import REGISTRY

# Compilers may reorder sums and keep more digits. On numbers of this size, that changes little.
MAX_ORDINARY = 2.0**20
MAX_ELEMENTS = 2**14  # of a step's result


class Executed(NamedTuple):
    """What one step did."""

    line: str
    call: Case  # with the numbers that its arguments then had
    result: Observed
    is_view: bool  # it writes nothing, and its result lies in an argument's memory


@dataclass(frozen=True, eq=False)
class Trace:
    backend: Backend
    program: Program = field(default_factory=Program)
    executed: tuple[Executed, ...] = ()
    arrays: Mapping[str, Observed] = field(default_factory=dict)  # each variable, as it now is

    @classmethod
    def of(cls, program: Program, backend: Backend) -> Self:
        """Of its first call. Raises InvalidCase."""
        trace = cls(backend, replace(program, steps=()))
        for step in program.steps:
            trace = trace.extended(step)
        return trace

    @property
    def lines(self) -> list[str]:
        return [each.line for each in self.executed]

    @cached_property
    def operands(self) -> Mapping[str, Dense]:
        """Each variable, as the next step would take it."""
        operands = {each.name: each.first for each in self.program.inputs}
        for name, array in self.arrays.items():
            operands[name] = type(operands.get(name, Dense(array.values)))(array.values)
        return operands

    def with_inputs(self, inputs: Sequence[Input]) -> Self:
        return replace(self, program=replace(self.program, inputs=(*self.program.inputs, *inputs)))

    def extended(self, step: Step) -> Self:
        """Raises InvalidCase unless the step is valid, and has a defined and ordinary result."""
        op, operands = REGISTRY.ops[step.op], self.operands
        if not set(step.reads) <= operands.keys():
            raise InvalidCase("it reads a variable that does not exist")
        if not all(each.first.dtype in ORDERED for each in self.program.inputs):
            raise InvalidCase("an input is not of real numbers")  # a step may read only its size
        call, api = call_of(step, operands), op.api(step.api)
        shape = shape_after(step, operands, op.plan(call).shape)
        if np.prod(shape) > MAX_ELEMENTS or not api.spells(call):
            raise InvalidCase(f"{api.name} does not take these arguments")
        if not has_a_fixed_shape(call):
            raise InvalidCase("the shape of its result depends on a mask or on counts")
        writer = ProgramWriter(self.backend.dialect)
        line = writer.line(self.program, step, call)
        self.backend.preload(api.needs)

        arrays = self._arrays_after(step, line, call)
        result, arguments = arrays[step.result], [x for x in step.arguments if x in arrays]
        if result.values.shape != shape or not _is_ordinary(result, call):
            raise InvalidCase("its result is not an ordinary one")
        if step.writes and _is_a_race(result, [arrays[name] for name in arguments], call):
            raise InvalidCase("its result depends on the order in which elements are written")
        given = (arrays[each.name] for each in self.program.inputs if each.name in arrays)
        if step.writes and not writer.compiler.keeps_memory and any(map(result.overlaps, given)):
            raise InvalidCase("the compiler makes no promise about an input that is written to")
        is_view = not step.writes and any(result.overlaps(arrays[name]) for name in arguments)
        program = replace(self.program, steps=(*self.program.steps, step))
        executed = (*self.executed, Executed(line, call, result, is_view))
        return replace(self, program=program, executed=executed, arrays=arrays)

    def is_vouched_for(self) -> bool:
        """Whether no oracle finds a step undefined, or its eager result grossly wrong. Either
        would excuse the compiler. This costs too much to ask of a program that does not fail."""
        return all(map(_is_vouched_for, self.program.steps, self.executed))

    def _arrays_after(self, step: Step, line: str, call: Case) -> dict[str, Observed]:
        """The worker keeps nothing between requests, so all the steps run again."""
        writer, inputs = ProgramWriter(self.backend.dialect), self.program.inputs
        steps = [*self.program.steps, step]
        given = [each.name for each in inputs if not each.is_number]
        names = list(dict.fromkeys([*given, *(each.result for each in steps)]))
        script = writer.inputs(inputs, 0)
        for each, text in zip(steps, [*self.lines, line], strict=True):
            script += writer.compiler.eagerly([each], [text])
        kept = self._kept(writer, [*script, f"keep({', '.join(names)})"])
        return dict(zip(names, kept, strict=True))

    def _kept(self, writer: ProgramWriter, script: list[str]) -> list[Observed]:
        self.backend.clock.charge(writer.compiler.typical_seconds / 100)
        return observe_eagerly(self.backend, script, writer.arrays)


def _is_ordinary(result: Observed, call: Case) -> bool:
    """An infinity may be passed on, as a mask's is, but not made."""
    if not all(x.dtype in ORDERED for x in (result, *call.operands)):
        return False
    sizes = np.abs(cast(result.values, "float64"))
    has_infinity = any(_has_infinity(x.values) for x in call.operands if is_inexact(x.dtype))
    return bool(((sizes <= MAX_ORDINARY) | (has_infinity & np.isinf(sizes))).all())


def _has_infinity(values: Array) -> bool:
    return bool(np.isinf(cast(values, "float64")).any())


def _is_a_race(target: Observed, arguments: Sequence[Observed], call: Case) -> bool:
    """An element may be read and then written by the same turn of an elementwise op's loop."""
    is_aligned = all(
        np.array_equal(x.addresses, target.addresses) for x in arguments if x.overlaps(target)
    )
    is_read_again = any(x.overlaps(target) for x in arguments[1:])
    is_read_again &= not REGISTRY.ops[call.op].elementwise
    return target.overlaps_itself or is_read_again or not is_aligned


def _is_vouched_for(step: Step, executed: Executed) -> bool:
    if step.form in CONTROL_FORMS or step.passed_options:
        return True  # its result is not that of the call
    op = REGISTRY.ops[step.op]
    verdict = CaseJudge(op, executed.call).verdict(
        op.api(step.api), Returned(executed.result.values)
    )
    is_wrong = any(x.key.is_numeric and x.severity == "wrong" for x in verdict.all_mismatches)
    return not (is_wrong or verdict.unspecified)
