"""Fractional max pooling, whose windows a random number sets. Here it is the option `sample`."""

from functools import partial
from typing import Any

import numpy as np

from difffuzz.catalogue.layers.declare import module, ordinary, perhaps_one_number
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import check_size, need
from difffuzz.ops.op import Op

# No window's start is near a whole number with these, where rounding would move it.
SAMPLES = (0.37, 0.81)


def sides_of(a: Array, kernel: Shape, size: Shape | None, ratio: float | None) -> Shape:
    need((size is None) != (ratio is None), "it takes a size or a ratio")
    return tuple(size or (int(side * (ratio or 0)) for side in a.shape[-len(kernel) :]))


def pooled(
    a: Array, *, kernel: Shape, sample: float, size: Shape | None = None, ratio: float | None = None
) -> Array | None:
    """Graham's pseudorandom windows. The last one ends where its axis does."""
    sides = sides_of(a, kernel, size, ratio)
    for axis, width, count in zip(range(-len(kernel), 0), kernel, sides, strict=True):
        room = a.shape[axis] - width
        places = (np.arange(count - 1) + sample) * room / max(count - 1, 1)
        if (np.abs(places - places.round()) < 1e-4).any():
            return None
        starts = np.append(places.astype(int) - places[:1].astype(int), room)
        a = a.take(starts[:, None] + np.arange(width), axis).max(axis)
    return a


def shape_of_pooled(
    count: int,
    a: Array,
    *,
    kernel: Shape,
    sample: float,
    size: Shape | None = None,
    ratio: float | None = None,
) -> Shape:
    need(len(kernel) == count and a.ndim - count in (1, 2) and a.size, "it takes images")
    check_size(a.size, 2**14)
    sides = sides_of(a, kernel, size, ratio)
    axes = zip(a.shape[-count:], kernel, sides, strict=True)
    need(all(min(k, n) > 0 and k + n <= side for side, k, n in axes), "the windows do not fit")
    need(0 < sample < 1, "the sample is out of range")
    return a.shape[:-count] + sides


def with_windows(count: int, d: Drawing) -> Drawn:
    kernel, sides = d.integers(count, 1, 3), d.integers(count, 6, 8 if count == 3 else 13)
    wanted: Any = d.pick({"size": d.integers(count, 1, 3)}, {"ratio": d.pick(0.5, 0.375)})
    return [ordinary(d, (*d.pick((1, 2), (2, 1), (2,)), *sides))], {"kernel": kernel, **wanted}


def fractional_pool(count: int) -> Op:
    samples = f"a.new_full(((1,) + shapes[0])[-{count + 2}:][:2] + ({count},), sample)"
    arguments = (
        f"{perhaps_one_number('kernel')}, output_size=size, "
        f"output_ratio=(ratio,) * {count} if ratio else omitted, _random_samples={samples}"
    )
    flat = f"flatten(-{count})"

    def both_ways(call: str) -> str:
        """`call` has a place for a further keyword. Indices are judged by what they point to."""
        indices = call.format(", return_indices=True")
        return f"""
if by_index:
    at = {indices}[1]
    a.{flat}.gather(-1, at.{flat}).view_as(at)
else:
    {call.format("")}{"[0]" * ("with_indices" in call)}
"""

    function = f"F.fractional_max_pool{count}d"
    calls = (
        f"torch.nn.FractionalMaxPool{count}d({arguments}{{}})(a)",
        f"{function}(a, {arguments}{{}})",
        f"{function}_with_indices(a, {arguments}{{}})",
    )
    return module(
        f"fractional_max_pool{count}d",
        pooled,
        partial(shape_of_pooled, count),
        *(spelled(both_ways(call)) for call in calls),
        arguments=drawing(partial(with_windows, count)),
        choices={"sample": SAMPLES, "by_index": (True,)},
        dtypes=FULL_FLOATS,
    )


OPS = [*map(fractional_pool, (2, 3))]
