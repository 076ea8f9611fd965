"""Choosing the checks that suit a function, and running them on a sample."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from difffuzz.backends.dialects import dialects
from difffuzz.backends.runtime import ExecutionMode
from difffuzz.model.dtypes import WIDEST, dtype_name
from difffuzz.model.errors import CannotRun
from difffuzz.model.vectors import is_float, reals, size_of
from difffuzz.usercode.check.checks import values
from difffuzz.usercode.check.checks.failure import Failure, FailureKind
from difffuzz.usercode.check.checks.gradients import gradient_failures
from difffuzz.usercode.check.checks.mutation import changed_inputs
from difffuzz.usercode.check.checks.observation import Observation, distance, shapes_of
from difffuzz.usercode.check.function.rng_state import RngState
from difffuzz.usercode.check.function.under_test import (
    BackwardRaised,
    FunctionRaised,
    FunctionUnderTest,
)
from difffuzz.usercode.check.inputs import variation
from difffuzz.usercode.check.inputs.sample import PARAMETERS, Sample, name_of
from difffuzz.usercode.check.inputs.trees import KeyPath

REPEATS = 4  # of the first call, to see whether its result varies
# A failure that may be spurious counts if it also shows on 2 of 3 slightly different samples.
MIN_CONFIRMATIONS, NEARBY_SAMPLES = 2, 3
MAX_VARIABLES = 8  # arrays whose gradient is checked on one sample

# Checks that share their work. A group has one finding at most, and is then no longer run.
CheckGroup = tuple[FailureKind, ...]
MUTATION: CheckGroup = ("mutation",)
AGAINST: CheckGroup = ("against", "shape")
FLOAT64: CheckGroup = ("float64",)
MODES: CheckGroup = ("way",)
LAYOUT: CheckGroup = ("layout",)
MASK: CheckGroup = ("mask",)
GRADIENTS: CheckGroup = ("backward", "cotangent", "linearity", "slope", "gradients")


class Checks:
    """Tries each check on the first sample. It keeps those that run, and has notes on the rest."""

    def __init__(
        self,
        function: FunctionUnderTest,
        other: FunctionUnderTest | None,
        first: Sample,
        selected: Collection[str],
    ) -> None:
        self.function, self.other = function, other
        self.notes: list[str] = []
        self.counts: Counter[str] = Counter()
        self.groups = [MUTATION]
        observed = Observation(function, first, {})
        self._first_sizes = {path: observed.size(path) for path in observed.results}
        self._modes: list[ExecutionMode] = []
        self._excluded: set[KeyPath] = set()  # arrays that the function cannot be differentiated by
        self._samples_seen = 0
        self._compares_gradients = False
        arrays = [*(leaf.values for leaf in first.leaves.values()), *observed.results.values()]
        self.has_narrow_floats = any(dtype_name(each.dtype) in WIDEST for each in arrays)
        if not observed.results:
            if not any(changed_inputs(function, first)):
                raise CannotRun(f"{function.name} returns no array and no number")
            return
        is_random, is_repeatable = self._randomness(function, first)
        if "value" in selected and not is_random:
            self._plan_values(first)
        if "gradient" in selected and is_repeatable and function.runtime.has_gradients:
            self._plan_gradients(first)

    def failures(self, sample: Sample, groups: Sequence[CheckGroup]) -> list[Failure]:
        """The first confirmed failure of each group. Raises FunctionRaised."""
        observed = Observation(self.function, sample, self._first_sizes)
        self._samples_seen += 1
        confirmed = (filter(self._is_confirmed, self._run_group(observed, x)) for x in groups)
        return [first for failures in confirmed if (first := next(failures, None))]

    def reproduce(self, failure: Failure, sample: Sample) -> Failure | None:
        """The same fault on another sample, if it shows there."""
        return next(filter(self._is_confirmed, self._same_faults(failure, sample)), None)

    def group_of(self, failure: Failure) -> CheckGroup:
        return MODES if failure.mode else next(x for x in self.groups if failure.kind in x)

    def _same_faults(self, failure: Failure, sample: Sample) -> Iterator[Failure]:
        with suppress(FunctionRaised):
            observed = Observation(self.function, sample, self._first_sizes)
            failures = self._run_group(observed, self.group_of(failure), failure.variable)
            yield from filter(failure.is_same_fault, failures)

    def _is_confirmed(self, failure: Failure) -> bool:
        if not failure.may_be_spurious:
            return True
        rng = np.random.default_rng(0)
        jitter = partial(
            variation.jittered_alike if failure.is_at_a_tie else variation.jittered, rng
        )
        nearby = (
            failure.sample.with_inputs(lambda leaf: leaf.perturbed(jitter))
            for _ in range(NEARBY_SAMPLES)
        )
        hits = (sample for sample in nearby if any(self._same_faults(failure, sample)))
        return all(next(hits, None) for _ in range(MIN_CONFIRMATIONS))

    def _run_group(
        self, observed: Observation, group: CheckGroup, only: KeyPath = ()
    ) -> Iterator[Failure]:
        try:
            if group is MUTATION:
                yield from changed_inputs(self.function, observed.sample)
            elif group is AGAINST and self.other:
                sample = replace(observed.sample.plainly_laid_out, parameters={})
                theirs = Observation(self.other, sample, self._first_sizes)
                yield from values.against(observed, theirs)
            elif group is FLOAT64:
                yield from values.against_float64(observed)
            elif group is MODES:
                for mode in self._modes:
                    results = self.function.results_in(mode, observed.sample)
                    yield from values.against_mode(observed, mode, results)
            elif group is LAYOUT:
                self.counts["strided"] += observed.sample.view != "contiguous"
                yield from values.against_plain_layout(observed)
            elif group is MASK:
                yield from values.against_a_finite_mask(observed)
            elif variables := self._variables_to_check(observed.sample, only):
                other = self.other if self._compares_gradients else None
                failures = gradient_failures(observed, variables, self.counts, other)
                yield from (x for x in failures if not self._follows_from_values(observed, x))
        except FunctionRaised:
            self.counts["other raised"] += group is AGAINST

    def _follows_from_values(self, observed: Observation, failure: Failure) -> bool:
        """Two functions whose values differ have different gradients too, which is no new fault."""
        is_comparable = failure.kind == "gradients" and AGAINST in self.groups
        return is_comparable and any(self._run_group(observed, AGAINST))

    def _variables_to_check(self, sample: Sample, only: KeyPath) -> list[KeyPath]:
        """Where there are too many for one sample, each sample takes the next few."""
        variables = self._variables(sample)
        if only:
            return [x for x in variables if x[:2] == only[:2]]
        start = self._samples_seen * MAX_VARIABLES % max(len(variables), 1)
        is_few = len(variables) <= MAX_VARIABLES
        return variables if is_few else (variables * 2)[start : start + MAX_VARIABLES]

    def _variables(self, sample: Sample) -> list[KeyPath]:
        """If the example marks any array as requiring a gradient, the others are left out."""
        is_any_marked = any(leaf.requires_grad for leaf in sample.leaves.values())
        return [
            path
            for path, leaf in sample.leaves.items()
            if is_float(leaf.values) and path not in self._excluded
            if leaf.requires_grad or path[0] == PARAMETERS or not is_any_marked
        ]

    def _randomness(self, function: FunctionUnderTest, first: Sample) -> tuple[bool, bool]:
        """Whether it is random, and whether it can be made to repeat itself."""
        start = RngState.now()
        is_deterministic = _is_deterministic(function, first)
        if is_deterministic and not start.has_changed and not function.draws_from_a_key(first):
            return False, True
        function.rng_state = start
        is_repeatable = is_deterministic or _is_deterministic(function, first)
        unchecked = "values are" if is_repeatable else "values and gradients are"
        self.notes.append(f"{function.name} is random, so its {unchecked} not checked.")
        return True, is_repeatable

    def _plan_values(self, first: Sample) -> None:
        name = self.function.name
        if self.other and not self._randomness(self.other, replace(first, parameters={}))[0]:
            self.groups.append(AGAINST)
        if self._can(lambda: self.function.results(first, wide=True), f"run {name} in float64"):
            self.groups.append(FLOAT64)
        for mode in self.function.runtime.execution_modes(partial(self.function.results, first)):
            if self._can(partial(self.function.results_in, mode, first), f"run {name} {mode.name}"):
                self._modes.append(mode)
        self.groups += [MODES] if self._modes else []
        self.groups += [LAYOUT] if dialects()[self.function.runtime.name].has_strides else []
        self.groups += [] if AGAINST in self.groups else [MASK]

    def _plan_gradients(self, first: Sample) -> None:
        def attempt(variables: list[KeyPath]) -> bool:
            with suppress(BackwardRaised):
                return bool(self.function.gradient(first, variables).cotangents)
            return True

        try:
            has_gradient = bool(self._variables(first)) and attempt(self._variables(first))
        except FunctionRaised:
            for path in self._variables(first):
                if not self._can(partial(attempt, [path]), f"differentiate by {name_of(path)}"):
                    self._excluded.add(path)
            has_gradient = bool(self._variables(first))
        if has_gradient:
            self.groups.append(GRADIENTS)
            other = self.other if self.other and self.other.runtime.has_gradients else None
            is_steady = other and not (other.rng_state or self.function.rng_state)
            self._compares_gradients = bool(is_steady)
        elif not self._excluded:
            self.notes.append(f"No result of {self.function.name} has a gradient.")

    def _can(self, attempt: Callable[[], object], what: str) -> bool:
        try:
            attempt()
        except FunctionRaised as error:
            self.notes.append(f"Could not {what}: {error}")
            return False
        return True


def _is_deterministic(function: FunctionUnderTest, sample: Sample) -> bool:
    """Whether repeated calls agree, apart from the order in which threads add."""
    observed = Observation(function, sample, {})
    for results in (function.results(sample) for _ in range(REPEATS)):
        if shapes_of(results) != shapes_of(observed.results):
            return False
        for path, result in results.items():
            rounding = observed.eps * size_of(reals(result)) * is_float(result)
            if distance(result, observed.results[path]) > values.BETWEEN_FUNCTIONS * rounding:
                return False
    return True
