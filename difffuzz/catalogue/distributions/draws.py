"""Drawing a distribution's parameters, and points in its body, in its tails and at its edges."""

from collections.abc import Sequence
from math import inf, nan
from typing import TypeVar

import numpy as np
from flint import arb, ctx
from numpy.random import Generator

from difffuzz.catalogue.distributions.distribution import Distribution
from difffuzz.catalogue.distributions.law import law_of
from difffuzz.catalogue.distributions.parameters import REAL, Parameter, above, whole
from difffuzz.exact.number import Undecided
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import Array, Shape, cast

T = TypeVar("T")

_LOC, _WHOLE_LOC, _SCALE = REAL, whole(-inf, (-4, 6)), above(0, (0.2, 6))
_TRIES = 40
_REGIONS = ("body",) * 6 + ("tails",) * 2 + ("edges",) * 2
_SORTS = ("ordinary",) * 16 + ("extreme",) * 3 + ("invalid",)


def choose(rng: Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


class Batch:
    """A few sets of parameters, along the last axis. Some parameters are the same in all."""

    def __init__(
        self,
        d: Drawing,
        rng: Generator,
        declared: Distribution,
        given: Sequence[str],
        size: int,
        *,
        is_tame: bool = False,
    ) -> None:
        """If it `is_tame`, the parameters are ordinary and the points are in the body."""
        self.d, self.rng, self.declared, self.given = d, rng, declared, given
        self._region = "body" if is_tame else choose(rng, _REGIONS)
        loc = _WHOLE_LOC if declared.is_discrete else _LOC
        placing = [loc if name == "loc" else _SCALE for name in given]
        self._domains: list[Parameter] = [*declared.parameters.values(), *placing]
        self._count = len(declared.parameters)
        sort, columns = "ordinary" if is_tame else choose(rng, _SORTS), len(self._domains)
        self._varies = np.full(columns, size > 1)
        if size > 1 and columns > 1 and self.rng.random() < 0.3:
            self._varies[self.rng.integers(columns)] = False
        first = self._row(sort == "extreme", None)
        self.rows = np.array(
            [first, *(self._row(sort == "extreme", first) for _ in range(size - 1))]
        )
        self._spoilt = self.rows.copy()
        if sort == "invalid" and columns:
            place = self.rng.integers(columns)
            self._spoilt[0, place] = self._domains[place].invalid(self.rng)

    def operands(self, *, as_logits: bool = False) -> tuple[list[Dense], dict[str, Dense]]:
        """The parameters, and `loc` and `scale` by name."""
        rows = self._spoilt.copy()
        if as_logits:
            with np.errstate(all="ignore"):
                chance = rows[:, self._count - 1]
                rows[:, self._count - 1] = np.clip(np.log(chance / (1 - chance)), -30, 30)
        columns = zip(rows.T, self._varies, strict=True)
        arrays = [self.d.holding(x if varies else x[0]) for x, varies in columns]
        return arrays[: self._count], dict(zip(self.given, arrays[self._count :], strict=True))

    def points(self, shape: Shape) -> Array:
        """Relative to each set's own distribution. The last axis is over the sets, if several."""
        region, count = self._region, int(np.prod(shape)) // len(self.rows)
        with np.errstate(all="ignore"), ctx.workprec(64):
            return np.array([self._points(x, region, count) for x in self.rows]).T.reshape(shape)

    def intervals(self, shape: Shape) -> tuple[Array, Array]:
        """Their lower ends and their upper ones. Many are narrow."""
        low, high = np.sort([self.points(shape), self.points(shape)], axis=0)
        share = 10 ** -self.rng.uniform(0, self.rng.choice([0, 0, 4, 14]), shape)
        with np.errstate(all="ignore"):
            return low, np.where(np.isfinite(high - low), low + (high - low) * share, high)

    def probabilities(self, shape: Shape) -> Array:
        rng, region = self.rng, self._region
        plain = np.asarray(rng.uniform(0.01, 0.99, shape))
        if region == "body":
            return plain
        if region == "edges":
            odd = rng.choice([0, 0, 1, 1, 0.5, 0.25, -0.5, 1.5, nan], shape)
        else:
            small = 10 ** -rng.uniform(2, rng.choice([6, 15, 30, 300]), shape)
            odd = np.where(rng.random(shape) < 0.7, small, 1 - 10 ** -rng.uniform(2, 15, shape))
        return np.where(rng.random(shape) < 0.7, odd, plain)

    def _row(self, is_extreme: bool, first: Array | None) -> Array:
        rng, declared = self.rng, self.declared
        for _ in range(_TRIES):
            # At an edge, a round parameter can turn a formula into 0 * inf.
            round_share = 0.8 if self._region == "edges" else 0.3
            row = np.array([x.ordinary(rng, round_share) for x in self._domains])
            if declared.draw:
                row[: self._count] = declared.draw(rng)
            if is_extreme and self._domains:
                place = rng.integers(len(row))
                row[place] = self._domains[place].extreme(rng)
            row = cast(cast(row, self.d.dtype), "float64")
            row = row if first is None else np.where(self._varies, row, first)
            if declared.allows([arb(x) for x in row[: self._count].tolist()]):
                return row
        return row if first is None else first

    def _points(self, row: Array, region: str, count: int) -> Array:
        rng, values = self.rng, row[: self._count].tolist()
        placing = dict(zip(self.given, row[self._count :], strict=True))
        if not self.declared.allows([arb(x) for x in values]):
            return np.ones(count)
        law, is_discrete = law_of(self.declared, values), self.declared.is_discrete
        try:
            centre, width = map(float, law.body)
        except Undecided:
            centre, width = 0, 1
        reach = 2 ** rng.uniform(0, 4, count) if region == "tails" else 0.9
        places = centre + np.clip(min(width, 1.2) * reach * rng.standard_normal(count), -40, 40)
        z = np.array([float(law.stretch.at(arb(u))[0]) for u in places.tolist()])
        z = np.floor(z) if is_discrete else z
        if region == "edges":
            marks = [float(x) for x in (law.low, law.high, *law.kinks)]
            edge = rng.choice([x for x in marks if abs(x) < inf] or [0.0], count)
            small = 0.5 if is_discrete else 10 ** -rng.uniform(2, 12, count)
            near = edge + rng.choice([-1, 1], count) * np.where(rng.random(count) < 0.5, small, 1)
            odd = rng.choice([inf, -inf, nan, 0], count)
            z = np.choose(rng.choice([0, 0, 0, 1, 1, 2, 2, 3], count), [edge, near, odd, z])
        return np.asarray(placing.get("loc", 0) + placing.get("scale", 1) * z)
