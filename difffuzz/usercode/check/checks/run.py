"""Every test that suits a function, on one sample."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from difffuzz.model.errors import CannotRun
from difffuzz.model.vectors import is_float, reals, size_of
from difffuzz.usercode.check.checks import values
from difffuzz.usercode.check.checks.failure import Flaw, Test
from difffuzz.usercode.check.checks.gradients import gradient_flaws
from difffuzz.usercode.check.checks.mutation import changed_inputs
from difffuzz.usercode.check.checks.observation import Observation, distance, shapes_of
from difffuzz.usercode.check.function.rng_state import Generators
from difffuzz.usercode.check.function.under_test import BackwardRaised, Raised, Subject
from difffuzz.usercode.check.inputs import variation
from difffuzz.usercode.check.inputs.sample import PARAMETERS, Sample, name_of
from difffuzz.usercode.check.inputs.trees import Path
from difffuzz.usercode.check.libraries.base import Way

REPEATS = 4  # of the first call, to see whether its result varies
JITTERS, PERSISTENT = 3, 2  # a flaw has to show on so many of so many samples close by
MAX_VARIABLES = 8  # that are differenced on one sample

# The tests that share their work. Once one has a finding, they are all left out.
Group = tuple[Test, ...]
MUTATION: Group = ("mutation",)
AGAINST: Group = ("against", "shape")
FLOAT64: Group = ("float64",)
WAYS: Group = ("way",)
GRADIENTS: Group = ("backward", "cotangent", "linearity", "slope")


class Examiner:
    """Learns from the first sample what can be asked of the function, and notes what cannot."""

    def __init__(
        self, subject: Subject, other: Subject | None, first: Sample, checks: Collection[str]
    ) -> None:
        self.subject, self.other = subject, other
        self.notes: list[str] = []
        self.counts: Counter[str] = Counter()
        self.groups = [MUTATION]
        seen = Observation(subject, first, {})
        self._usual = {path: seen.size(path) for path in seen.results}
        self._ways: list[Way] = []
        self._excluded: set[Path] = set()  # arrays that the function cannot be differentiated by
        self._turn = 0
        if not seen.results:
            if not any(changed_inputs(subject, first)):
                raise CannotRun(f"{subject.name} returns no array and no number")
            return
        is_random, is_repeatable = self._chance(subject, first)
        if "value" in checks and not is_random:
            self._plan_values(first)
        if "gradient" in checks and is_repeatable and subject.library.has_gradients:
            self._plan_gradients(first)

    def flaws(self, sample: Sample, groups: Sequence[Group]) -> list[Flaw]:
        """The first of each group that is not owed to chance. Raises Raised."""
        seen = Observation(self.subject, sample, self._usual)
        self._turn += 1
        found = (next(filter(self._persists, self._tests(seen, x)), None) for x in groups)
        return [flaw for flaw in found if flaw]

    def again(self, flaw: Flaw, sample: Sample) -> Flaw | None:
        """The same fault on another sample, if it shows there."""
        return next(filter(self._persists, self._like(flaw, sample)), None)

    def group_of(self, flaw: Flaw) -> Group:
        return WAYS if flaw.way else next(x for x in self.groups if flaw.test in x)

    def _like(self, flaw: Flaw, sample: Sample) -> Iterator[Flaw]:
        with suppress(Raised):
            seen = Observation(self.subject, sample, self._usual)
            yield from filter(flaw.continues, self._tests(seen, self.group_of(flaw), flaw.variable))

    def _persists(self, flaw: Flaw) -> bool:
        rng = np.random.default_rng(0)
        close_by = (
            flaw.sample.with_inputs(lambda x: x.moved(lambda y: variation.jittered(rng, y)))
            for _ in range(JITTERS)
        )
        hits = (sample for sample in close_by if any(self._like(flaw, sample)))
        return not flaw.may_be_chance or all(next(hits, None) for _ in range(PERSISTENT))

    def _tests(self, seen: Observation, group: Group, only: Path = ()) -> Iterator[Flaw]:
        with suppress(Raised):
            if group is MUTATION:
                yield from changed_inputs(self.subject, seen.sample)
            elif group is AGAINST and self.other:
                sample = replace(seen.sample, parameters={})
                yield from values.against(seen, Observation(self.other, sample, self._usual))
            elif group is FLOAT64:
                yield from values.against_float64(seen)
            elif group is WAYS:
                for way in self._ways:
                    yield from values.against_way(
                        seen, way, self.subject.results_by(way, seen.sample)
                    )
            elif variables := self._due(seen.sample, only):
                yield from gradient_flaws(seen, variables, self.counts)

    def _due(self, sample: Sample, only: Path) -> list[Path]:
        """Of many variables, each has its turn."""
        variables = self._variables(sample)
        if only:
            return [x for x in variables if x[:2] == only[:2]]
        start = self._turn * MAX_VARIABLES % max(len(variables), 1)
        is_few = len(variables) <= MAX_VARIABLES
        return variables if is_few else (variables * 2)[start : start + MAX_VARIABLES]

    def _variables(self, sample: Sample) -> list[Path]:
        """If the example marks any array as requiring a gradient, the others are left out."""
        is_any_marked = any(leaf.requires_grad for leaf in sample.leaves.values())
        return [
            path
            for path, leaf in sample.leaves.items()
            if is_float(leaf.values) and path not in self._excluded
            if leaf.requires_grad or path[0] == PARAMETERS or not is_any_marked
        ]

    def _chance(self, subject: Subject, first: Sample) -> tuple[bool, bool]:
        """Whether it is random, and whether it can be made to repeat itself."""
        start = Generators.now()
        is_steady = _is_steady(subject, first)
        if is_steady and not start.have_moved and not subject.draws_from_a_key(first):
            return False, True
        subject.generators = start
        is_repeatable = is_steady or _is_steady(subject, first)
        unchecked = "values are" if is_repeatable else "values and gradients are"
        self.notes.append(f"{subject.name} is random, so its {unchecked} not checked.")
        return True, is_repeatable

    def _plan_values(self, first: Sample) -> None:
        name = self.subject.name
        if self.other and not self._chance(self.other, replace(first, parameters={}))[0]:
            self.groups.append(AGAINST)
        if self._can(lambda: self.subject.results(first, wide=True), f"run {name} in float64"):
            self.groups.append(FLOAT64)
        for way in self.subject.library.ways():
            if self._can(partial(self.subject.results_by, way, first), f"run {name} {way.name}"):
                self._ways.append(way)
        self.groups += [WAYS] if self._ways else []

    def _plan_gradients(self, first: Sample) -> None:
        def attempt(variables: list[Path]) -> bool:
            with suppress(BackwardRaised):
                return bool(self.subject.gradient(first, variables).cotangents)
            return True

        try:
            has_gradient = bool(self._variables(first)) and attempt(self._variables(first))
        except Raised:
            for path in self._variables(first):
                if not self._can(partial(attempt, [path]), f"differentiate by {name_of(path)}"):
                    self._excluded.add(path)
            has_gradient = bool(self._variables(first))
        if has_gradient:
            self.groups.append(GRADIENTS)
        elif not self._excluded:
            self.notes.append(f"No result of {self.subject.name} has a gradient.")

    def _can(self, attempt: Callable[[], object], what: str) -> bool:
        try:
            attempt()
        except Raised as error:
            self.notes.append(f"Could not {what}: {error}")
            return False
        return True


def _is_steady(subject: Subject, sample: Sample) -> bool:
    """Up to the order in which threads add."""
    seen = Observation(subject, sample, {})
    for results in (subject.results(sample) for _ in range(REPEATS)):
        if shapes_of(results) != shapes_of(seen.results):
            return False
        for path, result in results.items():
            noise = values.BETWEEN_FUNCTIONS * seen.eps * size_of(reals(result)) * is_float(result)
            if distance(result, seen.results[path]) > noise:
                return False
    return True
