"""Holding a compiled graph to an eager run of it, and finding the first step at which they part.

A compiler may fuse, reassociate and keep more precision. So a difference counts only if it is far
larger than any that comes of rounding each eager step another way.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from difffuzz.model.dtypes import Array, dtype_name
from difffuzz.model.vectors import coarsest_eps, is_float, reals, size_of
from difffuzz.model.verdict import Severity
from difffuzz.usercode.graphs.graph import Graph, Step

NOISY_RUNS = 12  # at most
MARGIN = 16  # times the largest change in those
GROSS = 0.01  # of a result's largest number


@dataclass(frozen=True)
class Difference:
    got: float | str
    want: float | str
    dtype: str
    elements: int
    severity: Severity
    step: Step | None = None  # None if only the whole graph shows it

    @property
    def where(self) -> str:
        module = f" in {self.step.module}" if self.step and self.step.module else ""
        return f", first at {self.step.name}{module}" if self.step else ""


def first_difference(graph: Graph) -> Difference | None:
    with np.errstate(all="ignore"):
        if not (whole := _difference(graph, None)):
            return None
        agreeing, differing, first = 0, len(graph.steps) + 1, None
        while differing - agreeing > 1:
            middle = (agreeing + differing) // 2
            if found := _difference(graph, middle):
                differing, first = middle, found
            else:
                agreeing = middle
    return (
        replace(first, step=graph.steps[differing - 1], severity=whole.severity) if first else whole
    )


def _difference(graph: Graph, stop: int | None) -> Difference | None:
    eager, compiled = graph.eager(stop, None), graph.compiled(stop)
    for got, want in zip(compiled, eager, strict=True):
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            got_form, want_form = (f"{dtype_name(x.dtype)}{list(x.shape)}" for x in (got, want))
            return Difference(got_form, want_form, dtype_name(want.dtype), want.size, "wrong")
    gaps = _gaps(compiled, eager)
    allowed = np.array([is_float(x) * sqrt(coarsest_eps(x)) * size_of(reals(x)) for x in eager])
    rng = np.random.default_rng(0)
    for _ in range(NOISY_RUNS):
        if not (gaps > allowed).any():
            return None
        allowed = np.maximum(allowed, MARGIN * _gaps(graph.eager(stop, rng), eager))
    places = np.flatnonzero(gaps > allowed)
    return _described(compiled[places[0]], eager[places[0]]) if places.size else None


def _gaps(results: Sequence[Array], eager: Sequence[Array]) -> Array:
    pairs = zip(results, eager, strict=True)
    return np.array(
        [_errors(x, y).max(initial=0) if x.shape == y.shape else np.inf for x, y in pairs]
    )


def _errors(got: Array, want: Array) -> Array:
    """Where eager's number is not finite, one that was worked out in more precision may be."""
    errors = np.nan_to_num(np.abs(reals(got) - reals(want)), nan=np.inf, posinf=np.inf)
    return np.where(np.isfinite(reals(want)), errors, 0)


def _described(got: Array, want: Array) -> Difference:
    worst = int((errors := _errors(got, want)).argmax())
    is_gross = not is_float(want) or errors[worst] > GROSS * size_of(reals(want))
    numbers = float(reals(got)[worst]), float(reals(want)[worst])
    severity: Severity = "wrong" if is_gross else "precision"
    return Difference(*numbers, dtype_name(want.dtype), want.size, severity)
