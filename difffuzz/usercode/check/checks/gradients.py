"""Checking a gradient: it can be taken, is linear in the cotangent, and matches differences."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from difffuzz.model.dtypes import Array, dtype_name, float_format
from difffuzz.model.vectors import reals, size_of
from difffuzz.oracles.slopes import SURE, SlopeCheck, Slopes, gradient_share
from difffuzz.usercode.check.checks.differences import slopes_of, smooth_results
from difffuzz.usercode.check.checks.failure import Failure
from difffuzz.usercode.check.checks.observation import Observation
from difffuzz.usercode.check.checks.values import (
    GROSS,
    NOISE_RATIO,
    RANGE_MARGIN,
    severity_of_nonfinite,
)
from difffuzz.usercode.check.function.under_test import (
    BackwardRaised,
    FunctionRaised,
    FunctionUnderTest,
    Gradient,
    Results,
)
from difffuzz.usercode.check.inputs.sample import name_of
from difffuzz.usercode.check.inputs.trees import KeyPath

# Powers of two scale every step of a linear map exactly.
FACTORS, HALF_FACTORS = (-2.0, 2.0**10, 2.0**-20), (-2.0,)
MAX_DIRECTIONS = 6  # to difference in: one for each element, or random ones for a larger array
MAX_TIED_ELEMENTS = 2**10  # a longer array has ties by chance


def gradient_failures(
    observed: Observation,
    variables: Sequence[KeyPath],
    counts: Counter[str],
    other: FunctionUnderTest | None,
) -> Iterator[Failure]:
    """A backward pass that fails one check would fail the later ones, so those are skipped.

    Where `other` has a gradient, that is the one to have, even if it is cut or replaced on purpose.
    """
    sample = observed.sample
    try:
        gradient = observed.function.gradient(sample, variables)
    except BackwardRaised as error:
        cause = f"backward raises {error}"
        failure = Failure("backward", "crash", cause, sample, str(error), "a gradient")
        yield replace(failure, variable=variables[0])
        return
    if gradient.changed_cotangent:
        cause = "backward changes the incoming gradient in place"
        failure = Failure("cotangent", "wrong", cause, sample, "it changed", "it unchanged")
        yield replace(failure, variable=variables[0], cotangents=gradient.cotangents)
    elif nonlinear := next(_nonlinear(observed, gradient), None):
        yield nonlinear
    elif gradient.cotangents:
        gradients = _Gradients(observed, gradient, other)
        for variable in variables:
            yield from _GradientCheck(gradients, variable, counts).failures()
        for variable in variables:
            yield from _at_ties(observed, variable, other)


def _at_ties(
    observed: Observation, variable: KeyPath, other: FunctionUnderTest | None
) -> Iterator[Failure]:
    """Where numbers are equal, some results have a kink, which would hide a fault in the others."""
    numbers = reals(observed.sample.leaves[variable].values)
    has_ties = np.unique(numbers).size < numbers.size <= MAX_TIED_ELEMENTS
    is_its_own = observed.function.rng_state is None and other is None  # and not held to another's
    if not (has_ties and is_its_own and (smooth := smooth_results(observed, variable))):
        return
    gradient = observed.function.gradient(observed.sample, [variable], factor=smooth)
    check = _GradientCheck(_Gradients(observed, gradient, None, smooth), variable, Counter())
    for failure in check.failures():
        if failure.may_be_spurious:
            yield replace(failure, cause=f"{failure.cause} where numbers tie", is_at_a_tie=True)


def _nonlinear(observed: Observation, gradient: Gradient) -> Iterator[Failure]:
    factors = HALF_FACTORS if observed.is_half or not observed.sample.is_ordinary else FACTORS
    for factor in factors:
        try:
            scaled = observed.function.gradient(observed.sample, list(gradient.by), factor=factor)
        except FunctionRaised:
            continue
        for variable, plain in gradient.by.items():
            if plain is None or (other := scaled.by[variable]) is None:
                continue
            got, want = reals(other), factor * reals(plain)
            gaps = np.nan_to_num(np.abs(got - want), posinf=0)
            allowed = max(SURE, gradient_share(observed.eps)) * max(size_of(got), size_of(want))
            if size_of(gaps) > allowed + _underflow(plain) * (1 + abs(factor)):
                at = int(gaps.argmax())
                cause = _nonlinear_text(got, want / factor, factor, at)
                numbers = float(got[at]), float(want[at]), float(gaps[at] / 2)
                failure = Failure(
                    "linearity", "wrong", cause, observed.sample, *numbers, (), variable, at
                )
                yield replace(failure, cotangents=gradient.cotangents, factor=factor)


def _underflow(gradient: Array) -> float:
    """A gradient below this may have passed through subnormal numbers, and lost digits."""
    limits = float_format(dtype_name(gradient.dtype))
    return limits.tiny if limits.is_half else limits.tiny / limits.eps


def _nonlinear_text(scaled: Array, plain: Array, factor: float, at: int) -> str:
    if np.array_equal(scaled, plain, equal_nan=True):
        return "backward ignores the incoming gradient"
    effect = f"{scaled[at] / plain[at]:.3g} times the gradient" if plain[at] else "another"
    return f"backward is not linear in the incoming gradient: {factor:g} times that gives {effect}"


class _Gradients:
    """A gradient, the same one in float64, and the other function's."""

    def __init__(
        self,
        observed: Observation,
        gradient: Gradient,
        other: FunctionUnderTest | None,
        factor: float | Results = 1,
    ) -> None:
        self.observed, self.gradient, self.other, self._factor = observed, gradient, other, factor

    @cached_property
    def theirs(self) -> Gradient | None:
        """In float64 if it runs so."""
        sample = replace(self.observed.sample.plainly_laid_out, parameters={})
        variables = [path for path in self.gradient.by if path in sample.leaves]
        if not (self.other and variables):
            return None
        for wide in (True, False):
            with suppress(FunctionRaised):
                found = self.other.gradient(sample, variables, wide=wide)
                return found if found.cotangents else None
        return None

    @cached_property
    def wide(self) -> Gradient | None:
        with suppress(FunctionRaised):
            if self.observed.wide:
                return self.observed.function.gradient(
                    self.observed.sample, list(self.gradient.by), wide=True, factor=self._factor
                )
        return None


class _GradientCheck:
    """The gradient by one array, against its differences."""

    def __init__(self, gradients: _Gradients, variable: KeyPath, counts: Counter[str]) -> None:
        self._gradients, self._observed, self._variable, self._counts = (
            gradients,
            gradients.observed,
            variable,
            counts,
        )
        self._leaf = gradients.observed.sample.leaves[variable]
        self._differences = slopes_of(gradients.observed, variable, gradients.gradient.cotangents)
        # A random function draws other numbers in float64, so only that run can be differenced.
        self._is_random = gradients.observed.function.rng_state is not None
        self._got = self._vector(
            gradients.wide or gradients.gradient if self._is_random else gradients.gradient
        )

    def failures(self) -> Iterator[Failure]:
        is_unreached = self._gradients.gradient.by[self._variable] is None
        if not self._got.size or (is_unreached and self._leaf.domain.structure == "fixed"):
            return
        if not np.isfinite(self._got).all():
            yield from self._not_finite()
            return
        comparisons = [self._compare(self._got, direction) for direction in self._directions()]
        if not (wrong := [x for x in comparisons if x.is_wrong and not self._is_as_theirs(x)]):
            yield from self._against_theirs()
            return
        worst = max(wrong, key=lambda x: abs(x.got - x.want.value) / np.linalg.norm(x.direction))
        if not (comparison := self._narrowed(worst)):
            return
        name, factor = name_of(self._variable), _common_factor(comparisons)
        cause = f"gradient by {name} is wrong"
        if self._is_right_in_float64(comparison):
            if not self._is_gross(comparison):
                return
            cause += f" in {dtype_name(self._leaf.values.dtype)}, though right in float64"
        elif not self._got.any():
            cause = f"no gradient reaches {name}, though the result depends on it"
        yield replace(self._failure(comparison, cause), factor=factor or None, may_be_spurious=True)

    @cached_property
    def _theirs(self) -> Array | None:
        theirs = self._gradients.theirs
        if not theirs or self._variable not in theirs.by:
            return None
        self._counts["against"] += 1
        return vector if np.isfinite(vector := self._vector(theirs)).all() else None

    def _allowed_gap(self, theirs: Array) -> float:
        """Between two gradients that mean the same, in one element."""
        sizes = max(size_of(self._got), size_of(theirs), self._differences.natural_size)
        return max(SURE, gradient_share(self._observed.eps)) * sizes

    def _is_as_theirs(self, comparison: SlopeCheck) -> bool:
        """Whether the other function departs from the differences in the same way."""
        if self._theirs is None or not self._compare(self._theirs, comparison.direction).is_wrong:
            return False
        self._counts["departs"] += 1
        return True

    def _against_theirs(self) -> Iterator[Failure]:
        """At a kink each library has its own slope, so the differences have to converge."""
        if (theirs := self._theirs) is None or not (other := self._gradients.other):
            return
        gaps = np.abs(self._vector(self._gradients.wide or self._gradients.gradient) - theirs)
        direction = self._unit(position := int(np.nan_to_num(gaps, posinf=0).argmax()))
        if not gaps[position] > self._allowed_gap(theirs):
            return
        ours, its = (self._compare(each, direction) for each in (self._got, theirs))
        if its.is_wrong and ours.is_decided:
            cause = f"gradient by {name_of(self._variable)} differs from that of {other.name}"
            got, want = float(self._got[position]), float(f"{theirs[position]:.7g}")
            yield replace(
                self._failure(ours, cause),
                kind="gradients",
                want=want,
                allowed=abs(got - want) / 2,
                may_be_spurious=True,
            )

    def _not_finite(self) -> Iterator[Failure]:
        """An inf or NaN is no failure at a kink or a pole, or where the function nears overflow."""
        results = [reals(x) for x in self._observed.results.values()]
        limit = float_format(dtype_name(self._leaf.values.dtype)).largest / RANGE_MARGIN
        if not all((np.abs(x) < limit).all() for x in results):
            return
        positions = np.flatnonzero(~np.isfinite(self._got))
        # One kink can put NaN everywhere, so the function has to be smooth in all its inputs.
        for variable in self._gradients.gradient.by:
            differences = slopes_of(self._observed, variable, self._gradients.gradient.cotangents)
            if not _is_smooth(differences):
                return
        direction = self._unit(positions[0])
        want, *others = self._differences.converged(direction)
        if others or not abs(want.value / direction.max()) + want.error < limit:
            return
        got = self._got[positions[0]]
        cause = f"gradient by {name_of(self._variable)} is {got} where the function is smooth"
        failure = self._failure(SlopeCheck(direction, got, want, is_wrong=True), cause)
        allowed = max(failure.allowed, GROSS * self._differences.natural_size)
        yield replace(failure, severity=severity_of_nonfinite(self._observed), allowed=allowed)

    def _directions(self) -> Iterator[Array]:
        scales = self._differences.scales
        if scales.size <= MAX_DIRECTIONS:
            positions = list(range(scales.size))
        else:
            rng = np.random.default_rng(len(self._counts) + self._counts.total())
            yield from (
                scales * rng.choice([-1, 1], scales.size) for _ in range(MAX_DIRECTIONS // 2)
            )
            positions = [int(np.abs(self._got).argmax()), *rng.integers(scales.size, size=2)]
        yield from (self._unit(position) for position in positions if scales[position])

    def _unit(self, position: int) -> Array:
        return np.asarray(self._differences.scales * (np.arange(self._got.size) == position))

    def _compare(self, gradient: Array, direction: Array) -> SlopeCheck:
        got = float(gradient @ direction)
        found = self._differences.check(got, direction, size_of(gradient), self._observed.eps)
        self._counts["refereed" if found.is_decided else "undecided"] += 1
        return found

    def _narrowed(self, comparison: SlopeCheck) -> SlopeCheck | None:
        """Bisect a wrong direction down to one element."""
        while (positions := np.flatnonzero(comparison.direction)).size > 1:
            is_early = np.arange(self._got.size) < positions[positions.size // 2]
            halves = (
                self._compare(self._got, comparison.direction * x) for x in (is_early, ~is_early)
            )
            if not (wrong := next((each for each in halves if each.is_wrong), None)):
                return None
            comparison = wrong
        return comparison

    def _is_right_in_float64(self, comparison: SlopeCheck) -> bool:
        if self._is_random or not (wide := self._gradients.wide):
            return False
        return not self._compare(self._vector(wide), comparison.direction).is_wrong

    def _is_gross(self, comparison: SlopeCheck) -> bool:
        """Whether a rounding error is large enough to report. Most come from cancellation."""
        error = abs(comparison.got - comparison.want.value) / np.abs(comparison.direction).max()
        size = size_of(self._vector(self._gradients.wide or self._gradients.gradient))
        is_large = error > max(GROSS * size, SURE * self._differences.natural_size)
        return self._observed.sample.is_ordinary and is_large and size > NOISE_RATIO * error

    def _vector(self, gradient: Gradient) -> Array:
        array = gradient.by[self._variable]
        return reals(np.zeros_like(self._leaf.values) if array is None else array)

    def _failure(self, comparison: SlopeCheck, cause: str) -> Failure:
        position = int(np.abs(comparison.direction).argmax())
        got, step = float(self._got[position]), comparison.direction[position]
        slope = comparison.want.per(step)
        want, error = float(f"{slope.value_or_zero:.7g}"), slope.error
        allowed = abs(got - want) / 2 if math.isfinite(got) else 2 * error + SURE * abs(want)
        failure = Failure("slope", "wrong", cause, self._observed.sample, got, want, allowed)
        cotangents = self._gradients.gradient.cotangents
        return replace(failure, variable=self._variable, position=position, cotangents=cotangents)


def _is_smooth(differences: Slopes) -> bool:
    """At a kink or a pole, no step gives a slope with a small error."""
    scales = differences.scales
    direction = scales * np.random.default_rng(0).uniform(0.5, 1, scales.size)
    best, *others = differences.converged(direction)
    size = abs(best.value) + differences.natural_size * direction.sum()
    return not others and best.error <= SURE * size + np.finfo("float32").eps * (not size)


def _common_factor(comparisons: Sequence[SlopeCheck]) -> float | None:
    """The ratio of the gradient to the truth, if it is the same in every direction."""
    precise = [x for x in comparisons if abs(x.want.value) > x.want.error / SURE]
    factors = [each.got / each.want.value for each in precise]
    if factors and np.ptp(factors) <= 4 * SURE * abs(factors[0]):
        return float(np.median(factors))
    return None
