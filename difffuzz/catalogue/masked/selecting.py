"""Taking and putting masked elements, by their indices or by a condition."""

from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.masked.drawing import last_array, mask, masked_array
from difffuzz.catalogue.masked.moves import move
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import (
    WITH_AXES,
    Drawing,
    drawing,
    perhaps_axis,
)
from difffuzz.model.case import Index
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import NOTHING, Indices, check_size, need, wrappable

MODES = {"mode": ("raise", "wrap", "clip")}


def draw_places(d: Drawing, shape: Shape, side: int) -> tuple[Index, dict[str, Any]]:
    mode = d.pick(*MODES["mode"])
    reach = side if mode == "raise" else 2 * side + 1
    return d.index(shape, reach, -reach), {"mode": mode}


@drawing
def with_places(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 65, least=1)
    axis = perhaps_axis(d, shape)
    side = prod(shape) if axis is None else shape[axis]
    places, options = draw_places(d, d.shape([1, 1, 2, 0], 17), side)
    return [*masked_array(d, shape), places], options | ({} if axis is None else {"axis": axis})


def check_places(places: Array) -> None:
    need(places.dtype != bool, "they are no indices")
    check_size(int(np.abs(places.astype(float)).max(initial=0)))  # wrapping takes that many steps


def take(a: Array, places: Indices, *, axis: int | None = None, mode: str = "raise") -> Any:
    check_places(places)
    return np.take(a, wrappable(places), axis, mode=mode)  # type: ignore[call-overload]


@drawing
def with_places_and_numbers(d: Drawing) -> Drawn:
    shape, count = d.shape(WITH_AXES, 65, least=1), d.side()
    places, options = draw_places(d, (count,), prod(shape))
    numbers = d.array(d.pick((count,), (count,), (d.integer(1, count),), ()))
    return [*masked_array(d, shape), places, *last_array(d, numbers)], options


def put(a: Array, places: Indices, b: Array, *, mode: str = "raise") -> Array:
    check_places(places)
    need(a.size and b.size and places.ndim == 1, "there is nothing to put")
    np.put(a := a.copy(), wrappable(places), b, mode)  # type: ignore[arg-type]
    return a


@drawing
def with_condition_and_numbers(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, least=1)
    condition = Index(d.rng().random(shape) < 0.5)
    return [*masked_array(d, shape), condition, *last_array(d, d.array(d.pick(shape, ())))], {}


def putmask(a: Array, condition: Indices, b: Array) -> Array:
    need(condition.shape == a.shape and b.shape in (a.shape, ()), "the shapes differ")
    return np.where(condition, b, a)


@drawing
def with_condition(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, least=1)
    axis = perhaps_axis(d, shape)
    side = (prod(shape) if axis is None else shape[axis]) - d.sometimes()
    condition = [
        Index(d.rng().random(side) < 0.7),
        mask(d, (side,)) if d.sometimes() else Index(np.zeros(side, bool)),
    ]
    return [*masked_array(d, shape), *condition], {} if axis is None else {"axis": axis}


def compress(a: Array, condition: Indices, hidden: Indices, *, axis: int | None = None) -> Array:
    """Its docs count a masked condition as false."""
    need(condition.shape == hidden.shape, "the mask does not fit")
    return np.compress(np.logical_and(condition, ~hidden.astype(bool)), a, axis)


@drawing
def with_choices(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, least=1)
    mode = d.pick(*MODES["mode"])
    places = d.index(shape, *((3,) if mode == "raise" else (6, -3)))
    arrays = [x for _ in range(3) for x in masked_array(d, shape)]
    return [*arrays, places, mask(d, shape)], {"mode": mode}


def choose(
    a: Array, b: Array, c: Array, places: Indices, hidden: Indices, *, mode: str = "raise"
) -> Array:
    check_places(places)
    need(a.shape == b.shape == c.shape == places.shape == hidden.shape, "the shapes differ")
    chosen = np.choose(wrappable(places), [a, b, c], mode=mode)  # type: ignore[call-overload]
    return np.where(hidden, NOTHING, chosen)


OPS = [
    move(
        "take", with_places, take, "ma.take(x, c, axis=axis, mode=mode, out=buffer)", choices=MODES
    ),
    move(
        "put",
        with_places_and_numbers,
        put,
        "r = x.copy(); ma.put(r, c, y, mode=mode)",
        choices=MODES,
    ),
    move("putmask", with_condition_and_numbers, putmask, "r = x.copy(); ma.putmask(r, c, y)"),
    move(
        "compress",
        with_condition,
        compress,
        "ma.compress(ma.array(c, mask=d), x, axis=axis, out=buffer)",
    ),
    move(
        "choose",
        with_choices,
        choose,
        "ma.choose(ma.array(g, mask=h), [x, y, z], mode=mode, out=buffer)",
        choices=MODES,
    ),
]
