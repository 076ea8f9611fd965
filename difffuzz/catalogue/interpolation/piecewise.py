"""Piecewise polynomials, of which every spline here is one."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from difffuzz.catalogue.interpolation.declare import column, solved
from difffuzz.model.dtypes import Array
from difffuzz.ops.gathers import need

MAX_DEGREE = 7
APART = 1e-3  # roots that are closer to each other or to a break may be counted either way


@dataclass(frozen=True)
class Piecewise:
    """Each piece includes the break that it starts at. The outer ones go on for ever."""

    breaks: Array  # increasing, or decreasing
    powers: Array  # by piece, by rising power of the step from its start, and by any other axes

    def __call__(self, x: Any, nu: int = 0) -> Array:
        x, sign = np.ravel(x), np.sign(self.breaks[-1] - self.breaks[0])
        piece = np.searchsorted(sign * self.breaks[1:-1], sign * x, "right")
        return _sums(x - self.breaks[piece], self.derivative(nu).powers[piece])

    def derivative(self, nu: int) -> Self:
        """A negative one is the antiderivative that is zero at the first break."""
        need(abs(nu) <= MAX_DEGREE, "the order is too high")
        if nu >= 0:
            return type(self)(
                self.breaks, np.polynomial.polynomial.polyder(self.powers, nu, axis=1)
            )
        powers = np.polynomial.polynomial.polyint(self.powers, axis=1)
        powers[1:, 0] = np.cumsum(_sums(np.diff(self.breaks), powers), 0)[:-1]
        return type(self)(self.breaks, powers).derivative(nu + 1)

    def combined(self, coefficients: Array) -> Self:
        """Of a basis, whose last axis is over its functions."""
        return type(self)(self.breaks, np.tensordot(self.powers, coefficients, 1))

    def is_outside(self, x: Array) -> Array:
        return np.asarray((x < self.breaks.min()) | (x > self.breaks.max()))

    def crossings(self, level: float, extrapolate: bool, with_jumps: bool) -> Array:
        need(self.powers.ndim == 2 and self.powers.dtype.kind == "f", "it is no real function")
        need(self.breaks[0] < self.breaks[-1] and self.powers.shape[1] > 1, "it has no slope")
        found, size = [], APART * np.abs(self.powers).max()
        for i, (start, end) in enumerate(pairwise(self.breaks)):
            need(abs(self.powers[i, -1]) > size, "a piece is of a lower degree")
            roots = start + np.roots(np.polysub(self.powers[i, ::-1], [level]))
            gaps = np.abs(roots[:, None] - np.append(roots, [start, end]))
            need((gaps > APART).sum() == gaps.size - len(roots), "a root is not simple")
            low = -np.inf if extrapolate and i == 0 else start
            high = np.inf if extrapolate and end == self.breaks[-1] else end
            found += [x.real for x in roots if x.imag == 0 and low < x.real < high]
        if with_jumps:
            before = _sums(np.diff(self.breaks), self.powers)[:-1]
            found += list(self.breaks[1:-1][(before - level) * (self.powers[1:, 0] - level) < 0])
        return np.sort(found)


def _sums(steps: Array, powers: Array) -> Array:
    terms = steps[:, None] ** np.arange(powers.shape[1])
    return np.asarray(np.einsum("pk,pk...->p...", terms, powers))


def b_splines(knots: Array, degree: int) -> Piecewise:
    """The basis on its base interval, by the recurrence of Cox and de Boor."""
    need(knots.ndim == 1 and (np.diff(knots) >= 0).all(), "the knots decrease")
    need(0 <= degree <= MAX_DEGREE and len(knots) > 2 * degree + 1, "there is no such degree")
    base = knots[degree : len(knots) - degree]
    need(base[0] < base[1] and base[-2] < base[-1], "the base interval has an empty end")
    breaks = np.unique(base)
    starts = breaks[:-1, None]
    basis = np.zeros((len(starts), degree + 1, len(knots) - 1))
    basis[:, 0] = (knots[:-1] <= starts) & (starts < knots[1:])
    for step in range(1, degree + 1):
        left, right = knots[:-step], knots[step:]
        scaled = basis / np.where(right > left, right - left, 1)
        raised = np.roll(scaled, 1, 1)
        rising = (starts - left)[:, None] * scaled + raised
        falling = (right - starts)[:, None] * scaled - raised
        basis = rising[..., :-1] + falling[..., 1:]
    return Piecewise(breaks, basis)


def clamped(ends: Any, inner: Any, degree: int) -> Piecewise:
    need(0 <= degree <= MAX_DEGREE, "there is no such degree")
    knots = np.concatenate([[ends[0]] * (degree + 1), inner, [ends[-1]] * (degree + 1)])
    return b_splines(knots, degree)


def not_a_knot(x: Array, degree: int) -> Array:
    """The inner knots of an interpolating spline: the places, or for even degrees their middles."""
    need(0 < degree < len(x), "there are too few places")
    candidates, dropped = x if degree % 2 else (x[:-1] + x[1:]) / 2, (degree + 1) // 2
    return np.asarray(candidates[dropped:-dropped])


def meeting(basis: Piecewise, x: Array, y: Array, *conditions: tuple[Array, Any]) -> Piecewise:
    """The spline through the data that also gives each further row of conditions its value."""
    rows = np.vstack([basis(x), *(row for row, _ in conditions)])
    right = np.concatenate([y, *(np.broadcast_to(x, y[:1].shape) for _, x in conditions)])
    need(rows.shape[0] == rows.shape[1], "the conditions are too many or too few")
    sizes = np.abs(rows).max(1)
    need(sizes.all(), "a condition says nothing")
    return basis.combined(solved(rows / sizes[:, None], right / column(sizes, right)))


def interpolating(x: Array, y: Array, degree: int) -> Piecewise:
    return meeting(clamped(x, not_a_knot(x, degree), degree), x, y)


def periodic(x: Array, y: Array, degree: int) -> Piecewise:
    """It takes the first value for the last."""
    need(degree > 0, "it cannot close")
    basis = clamped(x, x[1:-1] if degree % 2 else (x[:-2] + x[1:-1]) / 2, degree)
    seams = [(basis(x[0], nu) - basis(x[-1], nu), 0) for nu in range(1, degree)]
    return meeting(basis, x, np.concatenate([y[:-1], y[:1]]), *seams)


def fitted(basis: Piecewise, x: Array, y: Array, w: Array) -> Piecewise:
    return basis.combined(solved(w[:, None] * basis(x), column(w, y) * y, 100))


def hermite(x: Array, y: Array, slopes: Array) -> Piecewise:
    widths = column(np.diff(x), y)
    secants, first, last = np.diff(y, axis=0) / widths, slopes[:-1], slopes[1:]
    square, cube = (3 * secants - 2 * first - last) / widths, first + last - 2 * secants
    return Piecewise(x, np.stack([y[:-1], first, square, cube / widths**2], 1))
