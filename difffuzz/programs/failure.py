"""A program that its compiler gets wrong, and what tells one such fault from another."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from difffuzz.backends.backend import Backend
from difffuzz.model.dtypes import HALVES, kind
from difffuzz.model.program import Program, Step
from difffuzz.model.verdict import ONLY_ON, Key, Mismatch
from difffuzz.programs.baseline import Baseline
from difffuzz.programs.compiling import ProgramOutcome
from difffuzz.programs.judge import PAIRS, Comparison, ProgramJudge
from difffuzz.programs.slopes import sides_with_the_compiler
from difffuzz.programs.trace import Executed
from difffuzz.registry import REGISTRY

STEP = "step:"  # with an op's name, the trait of a program that has such a step
VIEW = "view"  # in place of that name: to a compiler, views are much alike
_PARTICULARS = re.compile(
    r"\b(p\d+_)?[a-z_]*\d[\w.]*|'[^']*'|\u2018[^\u2019]*\u2019|\(.*|\[.*"
)  # of an error's message


@dataclass(frozen=True, eq=False)
class ProgramFailure:
    baseline: Baseline
    mismatch: Mismatch
    call: int  # in which it shows

    @classmethod
    def of(cls, baseline: Baseline, outcome: ProgramOutcome, pairs: int = PAIRS) -> Self | None:
        return cls.shown_by(baseline, ProgramJudge(baseline, pairs).compare(outcome))

    @classmethod
    def shown_by(cls, baseline: Baseline, comparison: Comparison) -> Self | None:
        return cls(baseline, comparison.mismatch, comparison.call) if comparison.mismatch else None

    @property
    def program(self) -> Program:
        return self.baseline.program

    @property
    def backend(self) -> Backend:
        return self.baseline.backend

    @property
    def is_crash(self) -> bool:
        return self.mismatch.key.check == "crash"

    @cached_property
    def is_excused(self) -> bool:
        """Whether the eager run is undefined, or itself wrong."""
        traces, is_gradient = self.baseline.traces, self.mismatch.key.check == "gradient"
        if is_gradient and sides_with_the_compiler(traces[self.call], self.mismatch):
            return True
        return not all(trace.is_vouched_for() for trace in traces)

    @cached_property
    def key(self) -> Key:
        """Once it is shrunk, all of a program is what the fault needs. An error's own words say
        more of its cause than that does."""
        key = self.mismatch.key
        if key.symptom in ("compiler error", "internal assertion"):
            traits = {"says:" + " ".join(_PARTICULARS.sub("", self.mismatch.got).split())[:100]}
        elif key.check == "aliasing":  # one rewrite that drops a copy serves many ops
            *earlier, last = self.program.steps
            if last.writes:
                traits = {"written-back"}
            elif any(step.writes for step in earlier):
                traits = {"after-a-write"}
            else:
                traits = {STEP + REGISTRY.ops[last.op].family}
        else:
            traits = self.traits if len(self.program.steps) == 1 else self.outline
        return replace(key, traits=frozenset({ONLY_ON + self.backend.dialect.variant, *traits}))

    @cached_property
    def outline(self) -> set[str]:
        """Its ops, and how it is called."""
        program, steps = self.program, zip(self.program.steps, self._executed, strict=True)
        facts = {
            "dynamic": program.is_dynamic or program.calls > 1,
            "aliased-inputs": any(step.by_caller for step in program.steps),
        }
        return {STEP + _name(*each) for each in steps} | {x for x, holds in facts.items() if holds}

    @cached_property
    def traits(self) -> set[str]:
        """One op has many faults, which its options and dtypes tell apart."""
        traits = set(self.outline)
        for step, executed in zip(self.program.steps, self._executed, strict=True):
            optional = step.options.keys() & REGISTRY.ops[step.op].defaults
            dtypes = [x.dtype for x in executed.call.arrays]
            traits |= {f"op:{step.op}", *(f"option:{name}" for name in optional)}
            traits |= {"half" if x in HALVES else kind(x) for x in dtypes} - {"float"}
        return traits

    @property
    def _executed(self) -> tuple[Executed, ...]:
        return self.baseline.traces[0].executed

    def is_like(self, other: "ProgramFailure") -> bool:
        """Whether a shrink may take it for the other. A wrong gradient may become a wrong value."""
        if self.is_crash or other.is_crash:
            says = [{x for x in y.key.traits if x.startswith("says:")} for y in (self, other)]
            return self.mismatch.key.symptom == other.mismatch.key.symptom and says[0] == says[1]
        ours, theirs = self.mismatch.key, other.mismatch.key
        is_same_check = ours.check in (theirs.check, "value" if theirs.is_numeric else None)
        return is_same_check and ours.symptom in (theirs.symptom, "wrong")


def _name(step: Step, executed: Executed) -> str:
    if executed.is_view:
        return VIEW
    return step.op if step.form == "call" else f"{step.op}:{step.form}"
