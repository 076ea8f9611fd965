"""The operands of such problems: small, of ordinary numbers, and mostly well conditioned."""

from collections.abc import Callable

import numpy as np

from difffuzz.generate import matrices as drawn
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import Array, Shape, kind
from difffuzz.model.options import Option

Options = dict[str, Option]


def side(d: Drawing, least: int = 1) -> int:
    is_large = not d.scope.is_small and d.sometimes() and d.flip()
    return max(d.pick(7, 10, 12) if is_large else d.pick(3, 2, 4, 3, 5, 4, 1), least)


def batch(d: Drawing) -> Shape:
    return d.pick((), (), (), (), (), (2,), (3,), (1,), (2, 1))


def normal(d: Drawing, *shape: int) -> Array:
    real, imag = d.rng().standard_normal((2, *shape))
    return np.asarray(real + 1j * imag if kind(d.dtype) == "complex" else real)


def varied(d: Drawing, *shape: int) -> Array:
    """Half of the time of a special kind, such as triangular or of a low rank."""
    if d.flip():
        return normal(d, *shape)
    return np.nan_to_num(drawn.draw_matrices(d, shape, is_scaled=False).values, nan=1, posinf=1)


def dominant(a: Array) -> Array:
    """With a diagonal that is large enough to make it regular, and definite if it is Hermitian."""
    return np.asarray(a + np.eye(*a.shape[-2:]) * (1 + abs(a).sum(-1).max()))


def definite(d: Drawing, *shape: int) -> Array:
    return np.asarray(drawn.definite(normal(d, *shape)) / shape[-1] + np.eye(shape[-1]))


def with_junk(d: Drawing, a: Array, *, lower: bool) -> Array:
    """Half of the time, with other numbers in the triangle that is not to be read."""
    junk = np.triu(normal(d, *a.shape), 1) * d.flip()
    return np.asarray(a + (junk if lower else junk.mT))


def right_side(d: Drawing, batch: Shape, rows: int) -> Array:
    is_vector = not batch and d.pick(False, True, False)
    return normal(d, rows) if is_vector else normal(d, *batch, rows, d.pick(2, 1, 3, rows))


def scaled(d: Drawing, a: Array) -> Array:
    return np.asarray(a * d.pick(1, 1, 1, 1, 1, 2.0**-12, 2.0**12))


def held(d: Drawing, *arrays: Array, **options: Option) -> Drawn:
    return [d.holding(x) for x in arrays], options


def squares(count: int = 1, entries: Callable[..., Array] = varied) -> Callable[..., Drawn]:
    def draw(d: Drawing) -> Drawn:
        shape = (*batch(d), *(side(d),) * 2)
        return held(d, *(entries(d, *shape) for _ in range(count)))

    return drawing(draw)


@drawing
def rectangles(d: Drawing) -> Drawn:
    return held(d, scaled(d, varied(d, *batch(d), side(d), side(d))))
