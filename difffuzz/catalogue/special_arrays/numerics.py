"""Derivatives, roots and eigenvectors, to the working precision."""

from collections.abc import Callable, Sequence
from math import comb
from typing import Any, NamedTuple

import numpy as np
from flint import arb, ctx

from difffuzz.exact.number import Ball

OfBall = Callable[[Ball], Ball]
MAX_STEPS = 60
GUESSED_ROWS = 32  # of an eigenproblem, for a first guess in float64


def negligible() -> Ball:
    return arb((1, -ctx.prec))


def derivative(function: OfBall, x: Ball, order: int = 1) -> Ball:
    """By central differences, whose error goes as the square of the step."""
    if not order:
        return function(x)
    step, error = arb((1, -ctx.prec // 2 - 16)), arb(0, (1, -ctx.prec))
    with ctx.workprec(ctx.prec + order * (ctx.prec // 2 + 16)):
        terms = (
            (-1) ** k * comb(order, k) * function(x + (order / 2 - k) * step)
            for k in range(order + 1)
        )
        return sum(terms) / step**order + error


def with_slope(function: Callable[..., Ball]) -> Callable[..., Ball]:
    """The formula of a routine that also gives its derivative by its last argument."""
    return lambda *x, item: derivative(lambda last: function(*x[:-1], last), x[-1], item)


def root_between(function: OfBall, low: Ball, high: Ball) -> Ball:
    """By Ridders' method. It is NaN unless the sign is seen to change across the ball."""
    radius = arb((1, -ctx.prec * 3 // 4))
    at_low, at_high, root = function(low).mid(), function(high).mid(), low
    for _ in range(MAX_STEPS):
        middle, last = ((low + high) / 2).mid(), root
        at_middle = function(middle).mid()
        share = at_middle * at_low.sgn() / (at_middle**2 - at_low * at_high).sqrt()
        root = (middle + (middle - low) * share).mid()
        if (at_root := function(root)).contains(0) or abs(root - last) < radius / 16:
            break
        points = [(low, at_low), (middle, at_middle), (root, at_root.mid()), (high, at_high)]
        low, at_low = max((x for x in points if x[1] * at_low > 0), key=lambda x: x[0])
        high, at_high = min((x for x in points if not x[1] * at_low > 0), key=lambda x: x[0])
    is_bracketed = function(root - radius) * function(root + radius) < 0
    return root + arb(0, radius) if is_bracketed else arb.nan()


def root_near(function: OfBall, guess: Ball) -> Ball:
    """By the secant method, from a guess that is close already."""
    last, root = guess, (guess + 2.0**-30).mid()
    at_last = function(last).mid()
    for _ in range(MAX_STEPS):
        at_root = function(root).mid()
        step = at_root * (root - last) / (at_root - at_last)
        last, at_last, root = root, at_root, (root - step).mid()
        if abs(step) < (1 + abs(root)) * arb((1, -ctx.prec * 5 // 8)):
            return root
    return guess * arb.nan()


class Row(NamedTuple):
    """Of a tridiagonal matrix."""

    before: Any
    diagonal: Any
    after: Any


def eigenpair(rows: Sequence[Row], index: int) -> tuple[Ball, list[Ball]]:
    """Counting up from the least eigenvalue.

    The ratios of neighbouring elements are continued fractions, which are stable from either end
    toward the largest. So even the smallest elements have all their digits.
    """
    before, diagonal, after = np.array([list(map(float, x)) for x in rows[:GUESSED_ROWS]]).T
    matrix = np.diag(diagonal) + np.diag(before[1:], -1) + np.diag(after[:-1], 1)
    values, vectors = np.linalg.eig(matrix)
    chosen = np.argsort(values.real)[index]
    peak = int(np.argmax(abs(vectors[:, chosen])))
    sides = rows[:peak], [Row(*reversed(x)) for x in rows[:peak:-1]]

    def residual(value: Ball) -> Ball:
        below, above = (_ratios(side, value)[-1] for side in sides)
        return rows[peak].before * below + rows[peak].diagonal - value + rows[peak].after * above

    value = root_near(residual, arb(float(values[chosen].real)))
    vector = [arb(1)]
    for side in sides:
        vector.reverse()
        for ratio in _ratios(side, value)[:0:-1]:
            vector.append(vector[-1] * ratio)
    return value, vector


def _ratios(rows: Sequence[Row], value: Ball) -> list[Ball]:
    """Of each element to the next, after a 0."""
    ratios = [arb(0)]
    for row in rows:
        ratios.append(row.after / (value - row.diagonal - row.before * ratios[-1]))
    return ratios


def bessel_ladder(kind: int, x: Ball, first: float, count: int) -> list[Ball]:
    """Of the orders from `first` on: J by recurrence downward, or Y upward."""
    orders = [first + k for k in range(count)][:: -1 if kind == 1 else 1]
    values = [(x.bessel_j if kind == 1 else x.bessel_y)(order) for order in orders[:2]]
    for order in orders[1:-1]:
        values.append(2 * order / x * values[-1] - values[-2])
    return values[::-1] if kind == 1 else values
