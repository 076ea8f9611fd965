"""A program as Python text. The worker runs it, and a snippet prints it."""

import re
from collections.abc import Mapping, Sequence
from textwrap import indent

import numpy as np

from difffuzz.backends.compiler import compiler_of
from difffuzz.backends.dialect import Dialect
from difffuzz.backends.script import operand_lines, operand_text, statements
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape, repeated
from difffuzz.model.errors import InvalidCase
from difffuzz.model.program import Input, Program, Step, Subject
from difffuzz.ops.steps import plan
from difffuzz.registry import REGISTRY

_PART = re.compile(r"\w+ = ([^;]+\))(\[\d+\])")


class ProgramWriter:
    """Writes the parts of a script. Unless they are `spelled_out`, it collects their arrays."""

    def __init__(self, dialect: Dialect, *, spelled_out: bool = False) -> None:
        self.dialect, self._spelled_out = dialect, spelled_out
        self.compiler = compiler_of(dialect)
        self.arrays: list[Array] = []

    def array(self, values: Array) -> str:
        if self._spelled_out:
            return self.dialect.literal(values)
        self.arrays.append(values)
        return self.dialect.loaded(len(self.arrays) - 1)

    def line(self, program: Program, step: Step, call: Case) -> str:
        """Raises InvalidCase if the step cannot be written."""
        api = REGISTRY.ops[step.op].api(step.api)
        if api.library in self.dialect.libraries and step.form in self.compiler.forms:
            arguments = [self._mention(program, name) for name in step.arguments]
            passed = {x: self._mention(program, name) for x, name in step.passed_options.items()}
            *before, text = statements(self.dialect, api, call, arguments, passed)
            if not before and (line := self.compiler.line(self.dialect, step, api, text)):
                return line
        raise InvalidCase(f"{api.name} cannot be written as a step in the form {step.form}")

    def lines(self, program: Program) -> list[str]:
        """One for each step. Raises InvalidCase."""
        calls = zip(program.steps, plan(program).calls, strict=True)
        return [self.line(program, step, call) for step, call in calls]

    def definition(self, program: Program, lines: Sequence[str]) -> list[str]:
        """Of the function `program`, given its steps' lines."""
        constants = [x for x in program.inputs if x.is_constant and not x.is_number]
        body = [f"{x.name} = {self.dialect.literal(x.first.values)}" for x in constants]
        body += _with_shared_calls(lines, program.steps)
        body.append(f"return [{', '.join(program.outputs)}]")
        return [f"def program({', '.join(program.parameters)}):", *indented(body)]

    def inputs(self, inputs: Sequence[Input], call: int) -> list[str]:
        made = (operand_lines(self.dialect, x.name, x.values[call], self.array) for x in inputs)
        return [line for lines in made for line in lines]

    def call(
        self,
        program: Program,
        lines: Sequence[str],
        function: str,
        call: int,
        shapes: Mapping[str, Shape],
    ) -> list[str]:
        """Lines that build the inputs of one call, make it, and take any gradients."""
        setup = []
        for given in (each for each in program.inputs if each.is_passed):
            if self.compiler.keeps_memory and program.is_updated_for(call, given):
                setup += self.compiler.updating(given.name, self.array(given.values[call].values))
            else:
                setup += self.inputs([given], call)
        if self.compiler.has_tape:
            setup += map(self.dialect.put_on_tape, program.differentiated)
        setup += [x for x, step in zip(lines, program.steps, strict=True) if step.by_caller]
        text = f"{function}({', '.join(program.parameters)})"
        if not program.differentiated:
            return [*setup, f"results = {text}"]
        weights = (self.array(loss_weights(shapes[name])) for name in program.outputs)
        loss = " + ".join(f"(results[{place}] * {x}).sum()" for place, x in enumerate(weights))
        return [*setup, *self.compiler.with_gradients(text, loss, program.differentiated)]

    def _mention(self, program: Program, name: str) -> str:
        """A number that is not passed is written where they are used."""
        given = program.input(name)
        if not (given and given.is_number) or given.is_passed:
            return name
        if given.size_of:
            return f"{given.size_of[0]}.shape[{given.size_of[1]}]"
        if formula := given.formula:
            number = self._mention(program, formula.number)
            return f"({number} {formula.operator} {formula.constant!r})"
        return operand_text(self.dialect, given.first, self.array)


def loss_weights(shape: Shape) -> Array:
    """Of a result's elements. They differ, so that a gradient in the wrong place shows."""
    return repeated(np.array([1, 2, 3, 5, 4], np.float32), shape)


def _with_shared_calls(lines: Sequence[str], steps: Sequence[Step]) -> list[str]:
    """The lines of the compiled steps. Those that each take another part of what one call gives,
    such as the pieces of a split, make it once."""
    written: list[str] = []
    firsts: dict[str, tuple[int, str, list[str]]] = {}  # by call: its line, result and parts
    for line, step in zip(lines, steps, strict=True):
        if step.writes:
            firsts.clear()
        if step.by_caller:
            continue
        if match := _PART.fullmatch(line):
            call, part = match.groups()
            place, result, parts = firsts.setdefault(call, (len(written), step.result, []))
            if parts and part not in parts:
                written[place] = f"{result}_parts = {call}\n{result} = {result}_parts{parts[0]}"
                line = f"{step.result} = {result}_parts{part}"
            parts.append(part)
        written.append(line)
    return "\n".join(written).splitlines()


def subject_text(program: Program, subject: Subject) -> str:
    """An expression for it, once a call has been made."""
    if subject.role == "result":
        return f"results[{program.outputs.index(subject.name)}]"
    if subject.role == "gradient":
        return f"gradients[{program.differentiated.index(subject.name)}]"
    return subject.name


def indented(lines: Sequence[str]) -> list[str]:
    return [indent(line, "    ") for line in lines]
