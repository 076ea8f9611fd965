"""Running saved cases again, against today's libraries and today's oracles."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from difffuzz.backends.backend import Backend
from difffuzz.backends.dialects import dialect_of
from difffuzz.backends.pool import Pool
from difffuzz.backends.releases import Release
from difffuzz.backends.spec import Spec
from difffuzz.corpus.history import (
    can_be_fixed_in,
    is_a_regression,
    is_back,
    may_be_down_to_the_cpu,
)
from difffuzz.execute.crashes import obstacle_to_compiling
from difffuzz.execute.implementation import Implementation
from difffuzz.generate.draw import keep_hypothesis_out_of_the_users_folder
from difffuzz.investigate import title
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.errors import CannotRun, InvalidCase
from difffuzz.model.finding import Environment, Finding
from difffuzz.model.outcome import Crashed, Obstructed, Refused
from difffuzz.model.program import Program
from difffuzz.model.verdict import USER
from difffuzz.ops.selection import is_known
from difffuzz.ops.stand_ins import StandIn
from difffuzz.programs.baseline import Baseline
from difffuzz.programs.compiling import run_alone
from difffuzz.programs.describe import what_happens
from difffuzz.programs.judge import ProgramJudge
from difffuzz.registry import REGISTRY

State = Literal["still-fails", "fixed", "regressed", "changed", "cannot-run"]

_VECTORS = "it depends on the CPU's vector width"


@dataclass(frozen=True)
class Replayed:
    finding: Finding
    backend: Spec
    state: State
    note: str = ""
    is_faulty: bool = False  # some fault showed, the recorded one or another
    environment: Environment | None = None
    is_expected: bool = False  # all that showed has a caveat

    @property
    def is_blameworthy(self) -> bool:
        return self.is_faulty and not self.is_expected

    @property
    def is_regression(self) -> bool:
        return self.is_blameworthy and is_a_regression(self.finding, self.environment)

    @property
    def is_evidence(self) -> bool:
        """Whether it says if the fault is there. A call that a release lacks does not."""
        return self.state in ("still-fails", "regressed", "fixed")

    def recorded_in(self, entry: Finding, newest: Collection[Release] = ()) -> Finding:
        """The entry, brought up to date. Only the variant that its fault needs moves its status."""
        if not (self.is_evidence and (here := self.environment)):
            return entry
        is_own = self.backend.dialect.variant == entry.key.variant
        if is_own and (release := self.backend.release):
            entry = entry if self.is_faulty else entry.also_passing(here)
            if release in newest and release.package == entry.key.library:
                entry = entry.tried_on_the_newest(str(release.version), fails=self.is_faulty)
        if self.is_faulty:
            entry = entry.also_seen(here)
            is_open_again = is_own and is_back(entry, here)
            return replace(entry, status="open", fixed_in=None) if is_open_again else entry
        if is_own and entry.status == "open" and can_be_fixed_in(entry, here):
            return replace(entry, status="fixed", fixed_in=here)
        return entry


def replay(
    findings: Sequence[Finding],
    backends: Sequence[Spec],
    warn: Callable[[str], None],
    stand_ins: Sequence[StandIn] = (),
) -> Iterator[Replayed]:
    """Each entry on each backend of its library. A plain one stands in for any of its variants."""
    keep_hypothesis_out_of_the_users_folder()  # it draws the harmless calls
    runnable = (each for each in findings if not what_it_lacks(each, stand_ins))
    needed = {spec.name: None for each in runnable for spec in _backends_for(each, backends)}
    with Pool(list(needed), stand_ins) as pool:
        for finding in findings:
            yield from replay_in(pool, finding, backends)
            for incident in pool.take_incidents():
                warn(f"{incident}; {finding.id} was tried again")


def replay_in(pool: Pool, finding: Finding, backends: Sequence[Spec]) -> Iterator[Replayed]:
    if lacking := what_it_lacks(finding, pool.stand_ins):
        spec = next(iter(_backends_for(finding, backends)), backends[0])
        yield Replayed(finding, spec, "cannot-run", f"it needs {lacking}")
        return
    if not (specs := _backends_for(finding, backends)):
        own = Spec(dialect_of(finding.key.host, finding.key.variant))
        yield Replayed(finding, own, "cannot-run", f"it needs the {own.name} backend")
    for spec in specs:
        try:
            backend, program = pool.get(spec.name), finding.case.program
            replayed = (
                _replay_program(finding, program, backend) if program else _replay(finding, backend)
            )
        except CannotRun as problem:
            replayed = Replayed(finding, spec, "cannot-run", str(problem))
        yield replayed


def what_it_lacks(finding: Finding, stand_ins: Sequence[StandIn]) -> str:
    """The flag without which it cannot run. An entry never causes an import."""
    key = finding.key
    if not is_known(key):
        return f"--plugin {finding.plugin}"
    if key.library != USER:
        return ""
    api = REGISTRY.ops[key.op].api(key.api)
    is_given = any(each.is_called(api) for each in stand_ins)
    return "" if is_given else f"--impl {api.path}=FILE:{api.function}"


def _backends_for(finding: Finding, backends: Sequence[Spec]) -> list[Spec]:
    key = finding.key
    own = [spec for spec in backends if key.host in spec.dialect.libraries]
    if key.variant:
        own = [x.with_variant(key.variant) for x in own if x.dialect.variant in ("", key.variant)]
    return list(dict.fromkeys(own))


def _replay(finding: Finding, backend: Backend) -> Replayed:
    mismatch, here = finding.mismatch, backend.environment
    result = partial(Replayed, finding, backend.spec, environment=here)
    op = REGISTRY.ops[mismatch.key.op]
    if not backend.takes(op, op.api(mismatch.key.api), finding.case):
        return result("cannot-run", f"{backend.name} takes no such call")
    if not backend.dialect.compiles:
        backend.refresh()  # the last entry may have left memory corrupted
    judge = CaseJudge(op, finding.case)
    examine = partial(Implementation.of_entry(finding, backend).examine, judge, mismatch.at)
    outcome, verdict = examine()
    if finding.key.is_garbage and not verdict.all_mismatches:
        with backend.with_dirty_memory():
            outcome, verdict = examine()

    if isinstance(outcome, Obstructed):
        return result("cannot-run", outcome.message)
    note = _VECTORS if finding.needs_vectors else ""
    if any(mismatch.has_symptom_of(each) for each in verdict.mismatches):
        return result(_failing(finding, here), note, True)
    if verdict.mismatches:
        return result("changed", f"now {title.summary(verdict.mismatches[0], judge.case)}", True)
    if verdict.expected:
        is_same = any(mismatch.has_symptom_of(each) for each in verdict.expected)
        state: State = "still-fails" if is_same else "changed"
        return result(state, str(verdict.expected[0].caveat), True, is_expected=True)
    if verdict.inherited:
        return result("changed", "now it follows from a fault of a lower order", True)
    if isinstance(outcome, Refused):
        return _refused(finding, backend, outcome)
    # Another oracle does not make a relation's other call, which may be the wrong one.
    if mismatch.oracle == "relation" and not judge.oracle_of(mismatch):
        return result("cannot-run", "this difffuzz lacks its oracle")
    if mismatch.at is not None and judge.position(mismatch.at) not in verdict.decided:
        who = "the referee" if mismatch.oracle == "exact" else "its oracle"
        return result("cannot-run", f"{who} cannot decide this value")
    return _passed(finding, backend)


def _replay_program(finding: Finding, program: Program, backend: Backend) -> Replayed:
    here = backend.environment
    result = partial(Replayed, finding, backend.spec, environment=here)
    backend.refresh()  # the last entry may have left memory corrupted
    try:
        baseline = Baseline.of(program, backend)
    except InvalidCase as problem:
        return result("cannot-run", f"it does not run eagerly: {problem}")
    judge, layer = ProgramJudge(baseline), backend.compiler.layers[-1]
    for _ in range(finding.repeats_needed if finding.is_intermittent else 1):
        comparison = judge.compare(outcome := run_alone(baseline, layer, spelled_out=True))
        if comparison.mismatch:
            break

    obstacle = obstacle_to_compiling(backend) if isinstance(outcome, Crashed) else outcome
    if isinstance(obstacle, Obstructed):
        return result("cannot-run", obstacle.message)
    if mismatch := comparison.mismatch:
        if mismatch.has_symptom_of(finding.mismatch):
            return result(_failing(finding, here), "", True)
        return result("changed", f"now {what_happens(program, mismatch)}", True)
    if isinstance(outcome, Refused):
        return _refused(finding, backend, outcome)
    if comparison.undecided:
        return result("cannot-run", "it differs from eager, but rounding may explain that")
    return _passed(finding, backend)


def _failing(finding: Finding, here: Environment) -> State:
    return "regressed" if is_a_regression(finding, here) else "still-fails"


def _refused(finding: Finding, backend: Backend, refusal: Refused) -> Replayed:
    """A clean refusal is the cure for a crash. Where there was a result, it is a change."""
    here = backend.environment
    is_cure = finding.key.check == "crash" and can_be_fixed_in(finding, here)
    note = f"now it raises {refusal.message}"
    return Replayed(
        finding, backend.spec, "fixed" if is_cure else "changed", note, environment=here
    )


def _passed(finding: Finding, backend: Backend) -> Replayed:
    here, note = backend.environment, _VECTORS if finding.needs_vectors else ""
    result = partial(Replayed, finding, backend.spec, environment=here)
    if may_be_down_to_the_cpu(finding, here):
        seen_with = ", ".join(sorted({each.vectors for each in finding.seen}))
        cause = note or "it may depend on the CPU"
        return result("cannot-run", f"{cause}: seen with {seen_with}; this one has {here.vectors}")
    return result("fixed", note)
