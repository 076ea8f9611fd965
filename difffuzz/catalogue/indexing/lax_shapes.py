"""The broadcasts, reshapes, padding and choice of `jax.lax`, which are not quite NumPy's."""

from math import prod

import numpy as np

from difffuzz.catalogue.indexing.declare import indexing, move
from difffuzz.catalogue.lax_arguments import check_axes, shuffled
from difffuzz.generate import shapes
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MATRICES, Drawing, arrays, drawing
from difffuzz.model.case import Index
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops import gathers
from difffuzz.ops.gathers import Gathered, Indices, check_size, need
from difffuzz.ops.op import ResultDtype, unchanged


def stretched(d: Drawing, shape: Shape) -> Shape:
    return tuple(1 if d.sometimes() else side for side in shape)


@drawing
def with_places(d: Drawing) -> Drawn:
    shape = d.shape(MATRICES, 129)
    places = shuffled(d, range(len(shape)))[d.pick(1, 0, 2) :]
    places = places if d.sometimes() else tuple(sorted(places))
    own = stretched(d, tuple(shape[i] for i in places))
    return [d.array(own)], {"shape": shape, "dimensions": places}


def broadcast_in_dim(a: Array, *, shape: Shape, dimensions: Shape) -> Array:
    check_axes(dimensions, len(shape))
    need(len(dimensions) == a.ndim, "each axis needs a place")
    with_more = a.reshape(a.shape + (1,) * (len(shape) - a.ndim))
    return np.broadcast_to(np.moveaxis(with_more, range(a.ndim), dimensions), shape)


@drawing
def with_larger(d: Drawing) -> Drawn:
    shape = d.shape(most=129)
    return [d.array(stretched(d, shape[d.integer(0, 2) :])), d.array(shape)], {}


def broadcast_to_rank(a: Array, *, ndim: int) -> Array:
    need(a.ndim <= ndim <= 16, "the rank is out of range")
    return a.reshape((1,) * (ndim - a.ndim) + a.shape)


@drawing
def with_run_of_axes(d: Drawing) -> Drawn:
    shape = d.shape((3, 4, 2, 5), 129)
    start = d.integer(0, len(shape) - 1)
    stop = d.integer(start, len(shape))
    start, stop = (x - len(shape) if x < len(shape) and d.sometimes() else x for x in (start, stop))
    return [d.array(shape)], {"start": start, **({} if d.sometimes() else {"stop": stop})}


def collapse(a: Array, *, start: int, stop: int | None = None) -> Array:
    before, after = a.shape[:start], () if stop is None else a.shape[stop:]
    need(len(before) + len(after) <= a.ndim, "the run ends before it starts")
    return a.reshape(*before, prod(a.shape[start:stop]), *after)


@drawing
def with_order_and_shape(d: Drawing) -> Drawn:
    shape = d.shape(MATRICES, 129, least=1)
    new = np.empty(shape).reshape(shapes.draw_reshaped(d.draw, shape)).shape
    return [d.array(shape)], {"shape": new, "dimensions": shuffled(d, range(len(shape)))}


def permuted_reshape(a: Array, *, shape: Shape, dimensions: Shape) -> Array:
    check_axes(dimensions, a.ndim)
    need(min(shape, default=0) >= 0, "a side is negative")
    return a.transpose(dimensions).reshape(shape)


@drawing
def with_gaps(d: Drawing) -> Drawn:
    shape = d.shape((1, 2, 2, 3), 33)
    low, high = (d.integers(len(shape), -2, 3) for _ in range(2))
    gaps = d.integers(len(shape), 0, 2)
    return [d.array(shape), d.array(())], {"low": low, "high": high, "interior": gaps}


def interior_pad(a: Array, b: Array, *, low: Shape, high: Shape, interior: Shape) -> Array:
    """A negative width cuts, once the gaps are in."""
    need(b.ndim == 0, "the padding is not one number")
    places = []
    for side, before, after, gap in zip(a.shape, low, high, interior, strict=True):
        length = before + side + max(side - 1, 0) * gap + after
        need(gap >= 0 and length >= 0, "it cuts more than there is")
        check_size(length)
        source, rest = np.divmod(np.arange(length) - before, gap + 1)
        places.append(np.where((rest == 0) & (source >= 0) & (source < side), source, side))
    check_size(prod(map(len, places)))
    return np.pad(a, (0, 1), constant_values=b)[np.ix_(*places)]


@drawing
def with_cases(d: Drawing) -> Drawn:
    shape, count = d.shape(most=65), d.pick(3, 2, 1, 4, 5, 7)
    which = d.index(() if d.sometimes() else shape, count)
    is_mask = count <= 2 and d.flip()
    cases = [d.array(shape) for _ in range(count)]
    return [Index(which.values.astype(bool)) if is_mask else which, *cases], {}


def select_n(a: Indices, *cases: Array) -> Gathered:
    need(len({x.shape for x in cases}) == 1 and a.shape in ((), cases[0].shape), "shapes differ")
    need(a.dtype != bool or len(cases) <= 2, "a mask chooses between two")
    return gathers.broadcast(np.asarray(np.choose(a.astype(np.int64), cases)))


OPS = [
    move(
        "broadcast_in_front",
        arrays(most=33, sizes=lambda d, _: d.shape((1, 2, 0), most=0)),
        lambda a, *, sizes: np.broadcast_to(a, sizes + a.shape),
        "jax.lax.broadcast(a, sizes)",
    ),
    move(
        "broadcast_in_dim",
        with_places,
        broadcast_in_dim,
        "jax.lax.broadcast_in_dim(a, shape, dimensions)",
    ),
    move(
        "broadcast_like",
        with_larger,
        lambda a, b: np.broadcast_to(a, b.shape),
        "jax.lax.broadcast_like",
        result_dtype=ResultDtype.FIRST,
    ),
    move(
        "broadcast_to_rank",
        arrays(most=33, ndim=lambda d, shape: len(shape) + d.integer(0, 3)),
        broadcast_to_rank,
        "jax.lax.broadcast_to_rank(a, ndim)",
    ),
    move("collapse", with_run_of_axes, collapse, "jax.lax.collapse(a, start, stop_dimension=stop)"),
    move(
        "permuted_reshape",
        with_order_and_shape,
        permuted_reshape,
        "jax.lax.reshape(a, shape, dimensions)",
    ),
    move(
        "interior_pad", with_gaps, interior_pad, "jax.lax.pad(a, b, list(zip(low, high, interior)))"
    ),
    indexing(
        "select_n", unchanged, "jax.lax.select_n(*arrays)", arguments=with_cases, gather=select_n
    ),
]
