"""A program in the making, to which motifs add steps."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
from hypothesis import strategies as st

from difffuzz.backends.backend import Backend
from difffuzz.backends.compiler import apis_for_programs
from difffuzz.backends.program_script import ProgramWriter
from difffuzz.generate.scope import Scope
from difffuzz.model.case import Case, Dense, Index, Operand, Scalar
from difffuzz.model.dtypes import Array
from difffuzz.model.errors import InvalidCase
from difffuzz.model.options import Option
from difffuzz.model.program import Step, StepForm
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op
from difffuzz.ops.steps import call_of
from difffuzz.programs.editing import as_a_constant
from difffuzz.programs.observe import RefusedEagerly
from difffuzz.programs.trace import MAX_ELEMENTS
from difffuzz.programs.variables import Variables
from difffuzz.registry import REGISTRY

TRIES = 3  # at drawing an op's arguments, or at spelling it


class Builder(Variables):
    """A method that adds a step runs it at once, and raises InvalidCase if it is not sound."""

    def __init__(
        self, draw: st.DrawFn, scope: Scope, backend: Backend, ops: Collection[str], max_steps: int
    ) -> None:
        super().__init__(draw, scope, backend)
        self.ops, self._max_steps = ops, max_steps
        self.may_start_anew = True  # a step need not take any value that is there

    @property
    def last_step(self) -> Step:
        return self.trace.program.steps[-1]

    @property
    def is_full(self) -> bool:
        return len(self.trace.executed) >= self._max_steps

    def call(self, op: str, *arguments: str, form: StepForm = "call", **options: Option) -> str:
        """Add a step with just these arguments and options."""
        return self.add(Step("", op, "", arguments, options, form=form))

    def apply(self, op: str, to: str, form: StepForm = "call") -> str:
        """Add a step that takes this array, and whatever else the op draws for itself."""
        return self.add(replace(self.drawn(op, to), form=form))

    def drawn(self, name: str, to: str, prepare: Callable[[str], str] = lambda name: name) -> Step:
        """The step that `apply` would add. An op such as a convolution may draw a shape that the
        array lacks. It then starts from a new input, which goes through `prepare` first."""
        op, value = self._op(name), self.value(to)
        if value.dtype not in op.dtypes:
            raise InvalidCase(f"{name} does not take {value.dtype}")
        case, fitting = self._case_for(op, value)
        places = _places_like(case, value)
        taken = (fitting[0] if self.integer(0, 3) else self.pick(*fitting)) if fitting else None
        arguments = [
            to if place == taken else self._argument(op, operand, to)
            for place, operand in enumerate(case.operands)
        ]
        if places and not fitting and not op.is_structured:
            arguments[places[0]] = prepare(arguments[places[0]])
        return Step("", name, "", tuple(arguments), case.options, case.array_options)

    def add(self, step: Step) -> str:
        """Give it an API and, unless it writes, a name. Returns the name of its result."""
        if self.is_full:
            raise InvalidCase("the program is long enough")
        is_in_place = step.writes and step.form != "out"
        if is_in_place and not step.arguments:
            raise InvalidCase("there is nothing to write to")
        result = step.arguments[0] if is_in_place else step.result or f"y{next(self._numbers)}"
        for spelled in islice(self._spellings(replace(step, result=result)), TRIES):
            with suppress(RefusedEagerly):  # as torch.maximum does a number, which clamp takes
                self._run(self._with_passed_options(spelled))
                return result
        raise InvalidCase(f"no API of {step.op} takes these arguments")

    def with_effect(self, on: str, add: Callable[[], str]) -> str:
        """Add steps, and try again if they leave this array as it is or make it all one number.
        A transpose of an axis with itself tests nothing, and a product with 0 hides any error."""
        trace, waiting, before = self.trace, dict(self._waiting), self.value(on).values
        for _ in range(TRIES - 1):
            after = self.value(name := add()).values
            is_uniform = after.size != 1 and np.unique(after).size < 2
            is_same = before.dtype == after.dtype and np.array_equal(before, after)
            if not (is_uniform or is_same):
                return name
            self.trace, self._waiting = trace, dict(waiting)
        return add()

    def _run(self, step: Step) -> None:
        new = self._waiting_for(step.reads)
        if step.by_caller:
            new = [as_a_constant(x) if x.is_number else replace(x, is_constant=False) for x in new]
        self.trace = self.trace.with_inputs(new).extended(step)
        for each in new:
            del self._waiting[each.name]

    def _op(self, name: str) -> Op:
        if name not in self.ops:
            raise InvalidCase(f"{name} is not among this run's ops")
        return REGISTRY.ops[name]

    def _case_for(self, op: Op, value: Dense) -> tuple[Case, list[int]]:
        """A call that this library can make, and the places in it at which the array would do."""
        scope, spare = Scope((value.dtype,), (), is_small=True, shape=value.shape), None
        for _ in range(TRIES):
            case = op.draw_plain(self.draw, scope)
            spelled = (_as_spelled(op, api, case) for api in self._apis(op))
            if case.elements > MAX_ELEMENTS or not (call := next(filter(None, spelled), None)):
                continue
            places = _places_like(case, value)
            fitting = [i for i in places if op.is_valid(call.with_operand(i, Dense(value.values)))]
            if fitting or not places:
                return case, fitting
            spare = case
            if self.may_start_anew:
                break
        if not (spare and self.may_start_anew):
            raise InvalidCase(f"{op.name} does not take this array")
        return spare, []

    def _apis(self, op: Op) -> list[Api]:
        return apis_for_programs(self.trace.backend.dialect, op)

    def _argument(self, op: Op, drawn: Operand, beside: str) -> str:
        """What an op draws for itself is extreme, so only its kind and its shape are kept."""
        if isinstance(drawn, Scalar):
            if drawn.dtype == "bool":
                return self.number(bool(drawn.values))
            return self.number(beside="" if op.elementwise and self.flip() else drawn.dtype)
        if isinstance(drawn, Dense) and (isinstance(drawn, Index) or op.is_structured):
            return self.given(drawn)
        shape = drawn.shape
        if op.elementwise and drawn.dtype != "bool" and self.flip():
            others = self.arrays(lambda x: _broadcast(x.values, self.value(beside).values))
            if others := [x for x in others if x != beside or self.sometimes()]:
                return self.pick(*others)
            return self.fresh(shape, self.scope.draw_dtype_beside(self.draw, drawn.dtype))
        return self.like(shape, drawn.dtype, other_than=beside)

    def _spellings(self, step: Step) -> Iterator[Step]:
        """From its own API on, or mostly from the op's first. It loses options that one lacks."""
        op, writer = self._op(step.op), ProgramWriter(self.trace.backend.dialect)
        case, apis = call_of(step, {x: self.value(x) for x in step.arguments}), self._apis(op)
        first = 0 if self.integer(0, 2) else self.integer(0, len(apis) - 1)
        first = apis.index(op.api(step.api)) if step.api else first
        for api in apis[first:] + apis[:first]:
            if call := _as_spelled(op, api, case):
                spelled = replace(step, api=api.name, options=call.options)
                with suppress(InvalidCase):
                    writer.line(self.trace.program, spelled, call)
                    yield spelled

    def _with_passed_options(self, step: Step) -> Step:
        """Now and then, an option such as a slope or a fill value is a variable."""
        choices = REGISTRY.ops[step.op].choices
        passed = dict(step.passed_options)
        for option, value in step.options.items():
            is_real = any(isinstance(x, float) for x in (value, *choices.get(option, ())))
            if (
                is_real
                and isinstance(value, int | float)
                and option not in passed
                and self.varies()
            ):
                passed[option] = self.varying(value)
        return replace(step, passed_options=passed)


def _as_spelled(op: Op, api: Api, case: Case) -> Case | None:
    """Without the options that the API lacks, if it then takes the call."""
    options = {
        name: x for name, x in case.options.items() if api.has(name) or name not in op.defaults
    }
    call = replace(case, options=options)
    return call if op.is_valid(call) and api.spells(call) else None


def _places_like(case: Case, value: Dense) -> list[int]:
    operands = enumerate(case.operands)
    return [place for place, x in operands if type(x) is Dense and x.dtype == value.dtype]


def _broadcast(left: Array, right: Array) -> bool:
    sides = zip(left.shape[::-1], right.shape[::-1], strict=False)
    return all(x == y or 1 in (x, y) for x, y in sides)
