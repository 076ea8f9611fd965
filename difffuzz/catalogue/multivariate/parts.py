"""The kinds of operand: how each is drawn, which numbers it may hold, and how it is read.

A call makes a matrix symmetric, a point sum to 1, or a count whole, before it uses it. So the
operand can be rounded, shrunk or differentiated by, and still be valid.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from difffuzz.catalogue.multivariate.algebra import lower, normalised, sum_of_squares
from difffuzz.exact.number import Number
from difffuzz.exact.terms import each, sqrt
from difffuzz.model.dtypes import Array, Shape

MAX_CONDITION = 1e3
MAX_COUNT = 2**10


class Setting(NamedTuple):
    """What the operands of one case share."""

    rng: np.random.Generator
    known: Mapping[str, Any]  # the options, and the length of each axis by its letter
    unit: float  # of length
    is_extreme: bool


class Part(NamedTuple):
    axes: str  # a letter for each axis of one event. Any before them are the batch
    draw: Callable[[Setting, Shape], Array]
    admits: Callable[[Array], Any] = np.isfinite
    text: str = "{0}"  # what the call makes of it,
    read: Callable[[Any], Any] = lambda x: x  # and the same on exact numbers

    def over(self, axes: str) -> "Part":
        return self._replace(axes=axes)


def _is_positive(x: Array) -> Any:
    return np.isfinite(x) & (x > 0)


def _are_weights(x: Array) -> Any:
    return np.isfinite(x).all() and (x >= 0).all() and (x.sum(-1) > 0).all()


def _is_definite(x: Array) -> Any:
    if not np.isfinite(x).all():
        return False
    values = np.linalg.eigvalsh(x / 2 + x.mT / 2)
    return values[..., 0] > abs(values[..., -1]) / MAX_CONDITION


def _locations(s: Setting, shape: Shape) -> Array:
    return s.rng.normal(size=shape) * s.unit * (s.rng.choice([1, 30]) if s.is_extreme else 1)


def _shapes(s: Setting, shape: Shape) -> Array:
    low, high = (-16, 16) if s.is_extreme else (-1.5, 3.5)
    return np.asarray(2 ** s.rng.uniform(low, high, shape))


def _weights(s: Setting, shape: Shape) -> Array:
    weights = s.rng.uniform(0.1, 2, shape)
    if s.is_extreme:
        weights *= s.rng.choice([1, 1, 1e-4, 1e-12, 0], shape)
    return weights


def _definite(s: Setting, shape: Shape) -> Array:
    roots, side = s.rng.normal(size=shape), shape[-1]
    return np.asarray((roots @ roots.mT / side + np.eye(side) / 2) * s.unit**2)


def _counts(s: Setting, shape: Shape) -> Array:
    """They add up to the option `n`, and now and then to one more."""
    chances = s.rng.dirichlet(np.full(shape[-1], 2))
    trials = s.known["n"] + s.is_extreme * s.rng.integers(0, 2, shape[:-1])
    return s.rng.multinomial(trials, chances)


def _lower(s: Setting, shape: Shape) -> Array:
    return np.tril(s.rng.normal(size=shape), -1) + np.eye(shape[-1]) * s.rng.uniform(0.5, 2, shape)


def _has_positive_diagonal(x: Array) -> Any:
    return np.isfinite(x).all() and (x.diagonal(0, -2, -1) > 0).all()


def _unit(vector: Array) -> Array:
    return np.asarray(vector / sqrt(sum_of_squares(vector)))


def _whole(x: Any) -> Any:
    return each(lambda count: Number.of(round(count.plain)), x)


def above(least: Callable[[Mapping[str, Any]], float]) -> Part:
    """A number over a bound that the sizes set. The quantity has to require that."""
    return POSITIVE._replace(draw=lambda s, shape: least(s.known) + _shapes(s, shape))


REAL = Part("", lambda s, shape: s.rng.normal(size=shape).clip(-3, 3) * 1.5)
LOCATION = Part("", _locations)
POSITIVE = Part("", _shapes, _is_positive)
SCALE = Part("", lambda s, shape: s.rng.uniform(0.4, 2.5, shape) * s.unit, _is_positive)
VARIANCE = SCALE._replace(draw=lambda s, shape: SCALE.draw(s, shape) ** 2)
SHARE = Part("", lambda s, shape: s.rng.uniform(0.02, 0.98, shape), lambda x: (x > 0) & (x < 1))

VECTOR = LOCATION.over("k")
WEIGHTS = Part("k", _weights, _are_weights)
POSITIVE_WEIGHTS = Part("k", lambda s, shape: s.rng.uniform(0.1, 2, shape), _is_positive)
SIMPLEX = WEIGHTS._replace(text="({0} / {0}.sum(-1, keepdims=True))", read=normalised)
OPEN_SIMPLEX = POSITIVE_WEIGHTS._replace(text=SIMPLEX.text, read=normalised)
DIRECTION = Part(
    "k",
    REAL.draw,
    lambda x: np.isfinite(x).all() and x.any(-1).all(),
    "({0} / ns.linalg.vector_norm({0}, axis=-1, keepdims=True))",
    _unit,
)
COUNTS = Part("k", _counts, lambda x: (x >= 0) & (x <= MAX_COUNT), "{0}.round()", _whole)

DEFINITE = Part("kk", _definite, _is_definite, "(({0} + {0}.mT) / 2)", lambda x: (x + x.T) / 2)
LOWER = Part("kk", _lower, _has_positive_diagonal, "{0}.tril()", lower)
CORRELATION_FACTOR = LOWER._replace(
    text="({0}.tril() / {0}.tril().norm(dim=-1, keepdim=True))",
    read=lambda x: np.array([_unit(row) for row in lower(x)]),
)
