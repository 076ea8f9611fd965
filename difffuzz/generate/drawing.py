"""What it takes to write, in a few lines, how the arguments of a dense op are drawn."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, TypeVar

import numpy as np
from hypothesis import strategies as st

from difffuzz.generate import shapes
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.primitives import SEEDS, integers
from difffuzz.generate.scope import Scope
from difffuzz.generate.values import draw_values, sometimes
from difffuzz.model.case import Dense, Index
from difffuzz.model.dtypes import Array, Shape, cast
from difffuzz.model.options import Option

T = TypeVar("T")

WITH_AXES = (1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 5, 7)
ANY_RANK = (*WITH_AXES, 0)
MATRICES = (2, 2, 2, 3, 4)

# Elements in an operand, at most. The referee reads each input of an element, unless the op is
# order-free, so only those ops can afford vast arrays.
MAX_SHORT = 2**9 + 1
MAX_LONG = 2**12 + 1
MAX_VAST = 2**22 + 1
_MAX_IF_SMALL = 33


class Drawing:
    """One case in the making. All of its arrays have one dtype."""

    def __init__(self, draw: st.DrawFn, scope: Scope) -> None:
        self.draw, self.scope, self.dtype = draw, scope, scope.draw_dtype(draw)

    def pick(self, *choices: T) -> T:
        return self.draw(st.sampled_from(choices))

    def integer(self, low: int, high: int) -> int:
        return self.draw(integers(low, max(low, high)))

    def integers(self, count: int, low: int, high: int) -> Shape:
        return tuple(self.integer(low, high) for _ in range(count))

    def flip(self) -> bool:
        return self.draw(st.booleans())

    def sometimes(self) -> bool:
        return sometimes(self.draw)

    def some(self, **options: Option) -> dict[str, Option]:
        """Each of these, half of the time."""
        return {name: value for name, value in options.items() if self.flip()}

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.draw(SEEDS))

    def side(self, least: int = 1) -> int:
        return max(self.draw(shapes.SIDES), least)

    def shape(
        self, ranks: Sequence[int] = ANY_RANK, most: int = MAX_SHORT, least: int = 0
    ) -> Shape:
        if self.scope.shape is not None and len(self.scope.shape) in ranks:
            return tuple(max(side, least) for side in self.scope.shape)
        if self.scope.is_small:
            ranks, most = [x for x in ranks if x <= 3] or ranks, min(most, _MAX_IF_SMALL)
        is_long = most > MAX_SHORT and self.sometimes()
        shape = shapes.draw_shape(self.draw, ranks, most, long=is_long)
        return tuple(max(side, least) for side in shape)

    def broadcastable(self, shape: Shape) -> Shape:
        return shapes.draw_broadcastable(self.draw, shape)

    def axis(self, shape: Shape) -> int:
        return shapes.draw_axis(self.draw, len(shape))

    def axes(self, shape: Shape, count: int = 0) -> Shape:
        """Distinct ones: so many, or any number but none."""
        order = self.draw(st.permutations(range(len(shape))))
        chosen = order[: count or self.integer(1, len(shape))]
        return tuple(axis - len(shape) if self.sometimes() else axis for axis in chosen)

    def array(self, shape: Shape, then: Callable[[Array], Any] | None = None) -> Dense:
        """`then` moves its numbers, as float64, to where the op wants them."""
        values = draw_values(self.draw, shape, self.dtype)
        with np.errstate(all="ignore"):
            return self.holding(then(cast(values, "float64")) if then else values)

    def holding(self, values: Any) -> Dense:
        return Dense(cast(values, self.dtype))

    def index(self, shape: Shape, end: int, start: int = 0) -> Index:
        values = self.rng().integers(start, max(end, start + 1), prod(shape)).reshape(shape)
        return Index(cast(values, "int32" if self.sometimes() else "int64"))


def drawing(function: Callable[[Drawing], Drawn]) -> Arguments:
    return lambda draw, scope: function(Drawing(draw, scope))


def arrays(
    count: int | Sequence[int] = 1,
    ranks: Sequence[int] = ANY_RANK,
    most: int = MAX_SHORT,
    least: int = 0,
    **options: Callable[[Drawing, Any], Option | None],
) -> Arguments:
    """Arrays of one shape, with no side under `least`. Each option is drawn given that shape."""

    def draw(d: Drawing) -> Drawn:
        shape = d.shape(ranks, most, least)
        drawn = {name: choose(d, shape) for name, choose in options.items()}
        operands = [
            d.array(shape) for _ in range(count if isinstance(count, int) else d.pick(*count))
        ]
        return operands, {name: x for name, x in drawn.items() if x is not None}

    return drawing(draw)


def perhaps_axis(d: Drawing, shape: Shape) -> int | None:
    return d.axis(shape) if shape and not d.sometimes() else None


def perhaps_axes(d: Drawing, shape: Shape) -> int | Shape | None:
    return shapes.draw_axes(d.draw, len(shape)) if shape and d.integer(0, 2) else None


def with_side(shape: Shape, axis: int, side: int) -> Shape:
    return tuple(side if i == axis % len(shape) else old for i, old in enumerate(shape))
