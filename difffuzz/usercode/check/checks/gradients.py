"""Judging a gradient: that it can be taken, is linear in the cotangent, and is the true slope."""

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
from difffuzz.usercode.check.checks.differences import slopes_of
from difffuzz.usercode.check.checks.failure import Flaw
from difffuzz.usercode.check.checks.observation import Observation
from difffuzz.usercode.check.checks.values import GROSS, NOISE_RATIO, RANGE_MARGIN, severity_of_loss
from difffuzz.usercode.check.function.under_test import BackwardRaised, Gradient, Raised
from difffuzz.usercode.check.inputs.sample import name_of
from difffuzz.usercode.check.inputs.trees import Path

# Powers of two scale every step of a linear map exactly.
FACTORS, HALF_FACTORS = (-2.0, 2.0**10, 2.0**-20), (-2.0,)
MAX_SINGLY = 6  # elements that are each differenced. A larger array gets as many directions


def gradient_flaws(
    seen: Observation, variables: Sequence[Path], counts: Counter[str]
) -> Iterator[Flaw]:
    """The first flaw of a backward pass explains any others, so it comes alone."""
    sample = seen.sample
    try:
        gradient = seen.subject.gradient(sample, variables)
    except BackwardRaised as error:
        cause = f"backward raises {error}"
        flaw = Flaw("backward", "crash", cause, sample, str(error), "a gradient")
        yield replace(flaw, variable=variables[0])
        return
    if gradient.changed_cotangent:
        cause = "backward changes the incoming gradient in place"
        flaw = Flaw("cotangent", "wrong", cause, sample, "it changed", "it unchanged")
        yield replace(flaw, variable=variables[0], cotangents=gradient.cotangents)
    elif nonlinear := next(_nonlinear(seen, gradient), None):
        yield nonlinear
    elif gradient.cotangents:
        pair = _Pair(seen, gradient)
        for variable in variables:
            yield from _GradientCheck(pair, variable, counts).flaws()


def _nonlinear(seen: Observation, gradient: Gradient) -> Iterator[Flaw]:
    factors = HALF_FACTORS if seen.is_half or not seen.sample.is_ordinary else FACTORS
    for factor in factors:
        try:
            scaled = seen.subject.gradient(seen.sample, list(gradient.by), factor=factor)
        except Raised:
            continue
        for variable, plain in gradient.by.items():
            if plain is None or (other := scaled.by[variable]) is None:
                continue
            got, want = reals(other), factor * reals(plain)
            gaps = np.nan_to_num(np.abs(got - want), posinf=0)
            allowed = max(SURE, gradient_share(seen.eps)) * max(size_of(got), size_of(want))
            if size_of(gaps) > allowed + _underflow(plain) * (1 + abs(factor)):
                at = int(gaps.argmax())
                cause = _nonlinear_text(got, want / factor, factor, at)
                numbers = float(got[at]), float(want[at]), float(gaps[at] / 2)
                flaw = Flaw("linearity", "wrong", cause, seen.sample, *numbers, (), variable, at)
                yield replace(flaw, cotangents=gradient.cotangents, factor=factor)


def _underflow(gradient: Array) -> float:
    """Below this, a step toward it may have been subnormal."""
    limits = float_format(dtype_name(gradient.dtype))
    return limits.tiny if limits.is_half else limits.tiny / limits.eps


def _nonlinear_text(scaled: Array, plain: Array, factor: float, at: int) -> str:
    if np.array_equal(scaled, plain, equal_nan=True):
        return "backward ignores the incoming gradient"
    effect = f"{scaled[at] / plain[at]:.3g} times the gradient" if plain[at] else "another"
    return f"backward is not linear in the incoming gradient: {factor:g} times that gives {effect}"


class _Pair:
    """A gradient, and the same one in float64."""

    def __init__(self, seen: Observation, gradient: Gradient) -> None:
        self.seen, self.gradient = seen, gradient

    @cached_property
    def wide(self) -> Gradient | None:
        with suppress(Raised):
            if self.seen.wide:
                return self.seen.subject.gradient(
                    self.seen.sample, list(self.gradient.by), wide=True
                )
        return None


class _GradientCheck:
    """The gradient by one array, against its differences."""

    def __init__(self, pair: _Pair, variable: Path, counts: Counter[str]) -> None:
        self._pair, self._seen, self._variable, self._counts = pair, pair.seen, variable, counts
        self._leaf = pair.seen.sample.leaves[variable]
        self._differences = slopes_of(pair.seen, variable, pair.gradient.cotangents)
        # A random function draws other numbers in float64, so only that run can be differenced.
        self._is_random = pair.seen.subject.generators is not None
        self._got = self._vector(pair.wide or pair.gradient if self._is_random else pair.gradient)

    def flaws(self) -> Iterator[Flaw]:
        is_unreached = self._pair.gradient.by[self._variable] is None
        if not self._got.size or (is_unreached and self._leaf.domain.structure == "fixed"):
            return
        if not np.isfinite(self._got).all():
            yield from self._not_finite()
            return
        readings = [self._read(self._got, direction) for direction in self._directions()]
        if not (wrong := [each for each in readings if each.is_wrong]):
            return
        worst = max(wrong, key=lambda x: abs(x.got - x.want.value) / np.linalg.norm(x.direction))
        if not (reading := self._narrowed(worst)):
            return
        name, factor = name_of(self._variable), _common_factor(readings)
        cause = f"gradient by {name} is wrong"
        if self._is_right_in_float64(reading):
            if not self._is_gross(reading):
                return
            cause += f" in {dtype_name(self._leaf.values.dtype)}, though right in float64"
        elif not self._got.any():
            cause = f"no gradient reaches {name}, though the result depends on it"
        yield replace(self._flaw(reading, cause), factor=factor or None, may_be_chance=True)

    def _not_finite(self) -> Iterator[Flaw]:
        """That is right at a kink or a pole, and where the function is near overflow or past it."""
        results = [reals(x) for x in self._seen.results.values()]
        most = float_format(dtype_name(self._leaf.values.dtype)).largest / RANGE_MARGIN
        if not all((np.abs(x) < most).all() for x in results):
            return
        positions = np.flatnonzero(~np.isfinite(self._got))
        # One kink can put NaN everywhere, so the function has to be smooth in all its inputs.
        for variable in self._pair.gradient.by:
            differences = slopes_of(self._seen, variable, self._pair.gradient.cotangents)
            if not _is_smooth(differences):
                return
        direction = self._unit(positions[0])
        want, *others = self._differences.converged(direction)
        if others or not abs(want.value / direction.max()) + want.error < most:
            return
        got = self._got[positions[0]]
        cause = f"gradient by {name_of(self._variable)} is {got} where the function is smooth"
        flaw = self._flaw(SlopeCheck(direction, got, want, is_wrong=True), cause)
        allowed = max(flaw.allowed, GROSS * self._differences.natural_size)
        yield replace(flaw, severity=severity_of_loss(self._seen), allowed=allowed)

    def _directions(self) -> Iterator[Array]:
        scales = self._differences.scales
        if scales.size <= MAX_SINGLY:
            positions = list(range(scales.size))
        else:
            rng = np.random.default_rng(len(self._counts) + self._counts.total())
            yield from (scales * rng.choice([-1, 1], scales.size) for _ in range(MAX_SINGLY // 2))
            positions = [int(np.abs(self._got).argmax()), *rng.integers(scales.size, size=2)]
        yield from (self._unit(position) for position in positions if scales[position])

    def _unit(self, position: int) -> Array:
        return np.asarray(self._differences.scales * (np.arange(self._got.size) == position))

    def _read(self, gradient: Array, direction: Array) -> SlopeCheck:
        got = float(gradient @ direction)
        found = self._differences.check(got, direction, size_of(gradient), self._seen.eps)
        self._counts["refereed" if found.is_decided else "undecided"] += 1
        return found

    def _narrowed(self, reading: SlopeCheck) -> SlopeCheck | None:
        """To one element, by halves."""
        while (positions := np.flatnonzero(reading.direction)).size > 1:
            is_early = np.arange(self._got.size) < positions[positions.size // 2]
            halves = (self._read(self._got, reading.direction * x) for x in (is_early, ~is_early))
            if not (wrong := next((each for each in halves if each.is_wrong), None)):
                return None
            reading = wrong
        return reading

    def _is_right_in_float64(self, reading: SlopeCheck) -> bool:
        if self._is_random or not (wide := self._pair.wide):
            return False
        return not self._read(self._vector(wide), reading.direction).is_wrong

    def _is_gross(self, reading: SlopeCheck) -> bool:
        """Of an error of rounding. Most are small beside terms that have cancelled."""
        error = abs(reading.got - reading.want.value) / np.abs(reading.direction).max()
        size = size_of(self._vector(self._pair.wide or self._pair.gradient))
        is_large = error > max(GROSS * size, SURE * self._differences.natural_size)
        return self._seen.sample.is_ordinary and is_large and size > NOISE_RATIO * error

    def _vector(self, gradient: Gradient) -> Array:
        array = gradient.by[self._variable]
        return reals(np.zeros_like(self._leaf.values) if array is None else array)

    def _flaw(self, reading: SlopeCheck, cause: str) -> Flaw:
        position = int(np.abs(reading.direction).argmax())
        got, step = float(self._got[position]), reading.direction[position]
        want, error = reading.want.value / step, reading.want.error / abs(step)
        want = 0.0 if abs(want) <= error else float(f"{want:.7g}")
        allowed = abs(got - want) / 2 if math.isfinite(got) else 2 * error + SURE * abs(want)
        flaw = Flaw("slope", "wrong", cause, self._seen.sample, got, want, allowed)
        cotangents = self._pair.gradient.cotangents
        return replace(flaw, variable=self._variable, position=position, cotangents=cotangents)


def _is_smooth(differences: Slopes) -> bool:
    """At a kink or a pole, no step gives a slope with a small error."""
    scales = differences.scales
    direction = scales * np.random.default_rng(0).uniform(0.5, 1, scales.size)
    best, *others = differences.converged(direction)
    size = abs(best.value) + differences.natural_size * direction.sum()
    return not others and best.error <= SURE * size + np.finfo("float32").eps * (not size)


def _common_factor(readings: Sequence[SlopeCheck]) -> float | None:
    """Of the gradient over the truth, if all readings have one."""
    telling = [x for x in readings if abs(x.want.value) > x.want.error / SURE]
    factors = [each.got / each.want.value for each in telling]
    if factors and np.ptp(factors) <= 4 * SURE * abs(factors[0]):
        return float(np.median(factors))
    return None
