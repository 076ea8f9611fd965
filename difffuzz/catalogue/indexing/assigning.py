"""Writing to a whole array, to its diagonal, or by indices into its elements."""

from math import prod

import numpy as np

from difffuzz.catalogue.indexing.declare import (
    has_no_number,
    indexing,
    mask,
    method,
    move,
    number,
    on_a_copy,
    one_value,
    writing,
)
from difffuzz.catalogue.indexing.masks import fitted
from difffuzz.catalogue.indexing.scattering import ACCUMULATING
from difffuzz.catalogue.indexing.selecting import in_range
from difffuzz.catalogue.indexing.writes import added, overwritten, written
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.values import draw_dense
from difffuzz.model.case import Case, Index
from difffuzz.model.dtypes import Array, kind
from difffuzz.ops.api import spelled, when
from difffuzz.ops.gathers import Gathered, Indices, need


def fill(a: Array, b: Array) -> Array:
    need(not b.ndim, "the value is not one number")
    return np.broadcast_to(b, a.shape)


@drawing
def with_source(d: Drawing) -> Drawn:
    """Its dtype may be wider or narrower."""
    shape = d.shape()
    dtype = d.pick(*(x for x in d.scope.dtypes if kind(x) == kind(d.dtype)))
    source = draw_dense(d.draw, d.broadcastable(shape), d.pick(d.dtype, dtype))
    return [
        d.array(shape),
        source,
        *([mask(d, d.broadcastable(shape))] if d.sometimes() else []),
    ], {}


def copy_into(a: Array, b: Array, c: Indices | None = None) -> Array:
    source = np.broadcast_to(b, a.shape)
    return source if c is None else np.where(fitted(c, a.shape), source, a)


@drawing
def with_diagonal(d: Drawing) -> Drawn:
    shape = d.pick((d.side(), d.side()), (d.integer(3, 11), d.side()), (d.side(),) * 3)
    return [d.array(shape), number(d) if d.integer(0, 2) else d.array((d.side(),))], {}


def fill_diagonal(a: Array, b: Array, *, wrap: bool = False) -> Array:
    need(b.size, "there are no values")
    np.fill_diagonal(result := a.copy(), b, wrap)
    return result


@drawing
def to_distinct_places(d: Drawing) -> Drawn:
    """Too few values are repeated. With a mode, the indices may lie outside."""
    shape = d.shape(most=129, least=1)
    size, options = prod(shape), d.some(mode=d.pick("wrap", "clip"))
    places = d.rng().permutation(size)[: d.pick(2, 1, 4, 6, 17)]
    laps = d.rng().integers(-2, 2, places.shape) if options else -int(d.sometimes())
    index = places + size * laps * (d.rng().random(places.shape) < 0.5)
    index = index.reshape(2, -1) if places.size % 2 == 0 and d.flip() else index
    values = d.array((d.side(),) if d.sometimes() else d.pick(index.shape, places.shape))
    return [d.array(shape), Index(index), values], options


@drawing
def to_any_places(d: Drawing) -> Drawn:
    a, shape = d.array(d.shape(most=65, least=1)), d.shape(most=65)
    return [a, Index(d.rng().integers(-a.size, a.size, shape)), d.array(shape)], {}


def put(a: Array, b: Indices, c: Array, *, mode: str = "raise") -> Gathered:
    need(c.size or not b.size, "there are no values")
    return written(a, in_range(b, a.size, mode), np.resize(c, b.shape))


def put_each(a: Array, b: Indices, c: Array) -> Gathered:
    need(b.size == c.size, "the values do not match the indices")
    return put(a, b, c)


def has_a_value_each(case: Case) -> bool:
    return case.operands[1].size == case.operands[2].size


OPS = [
    move(
        "fill",
        drawing(lambda d: ([d.array(d.shape()), one_value(d)], {})),
        fill,
        "torch.fill(a, b)",
        method("a.clone().fill_(b)"),
        **writing("b"),
    ),
    move(
        "copy_into",
        with_source,
        copy_into,
        method("a.clone().copy_(b)"),
        on_a_copy('numpy.copyto(written, b, casting="unsafe", where=c)'),
        **writing(),
    ),
    move(
        "fill_diagonal",
        with_diagonal,
        fill_diagonal,
        method("a.clone().fill_diagonal_(b, wrap=wrap)", takes=lambda x: not has_no_number(x)),
        spelled("jax.numpy.fill_diagonal(a, b, wrap=wrap, inplace=False)", takes=when(wrap=False)),
        on_a_copy("numpy.fill_diagonal(written, b, wrap=wrap)"),
        choices={"wrap": (True,)},
        **writing("b"),
    ),
    indexing(
        "put",
        overwritten,
        spelled("torch.put(a, b, c)", takes=has_a_value_each),
        "jax.numpy.put(a, b, c, mode=mode, inplace=False)",
        on_a_copy("numpy.put(written, b, c, mode=mode)"),
        arguments=to_distinct_places,
        gather=put,
        choices={"mode": ("wrap", "clip")},
        **writing(),
    ),
    indexing(
        "put_add",
        added,
        "torch.put(a, b, c, accumulate=True)",
        arguments=to_any_places,
        gather=put_each,
        **ACCUMULATING,
    ),
]
