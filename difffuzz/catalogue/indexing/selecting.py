"""Reading and writing by indices. These are always in range, where all libraries agree."""

from collections.abc import Callable
from typing import Any

import numpy as np

from difffuzz.catalogue.indexing.declare import indexing, move
from difffuzz.catalogue.reductions.extremes import extreme
from difffuzz.exact.number import Number, Unspecified
from difffuzz.exact.terms import product, running_total, stored
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, drawing, with_side
from difffuzz.model.case import Index
from difffuzz.model.dtypes import NUMBERS, REALS, Array, Shape
from difffuzz.ops import gathers
from difffuzz.ops.gathers import NOTHING, Gathered, Indices, check_size, need
from difffuzz.ops.op import Accuracy, Op, ResultDtype, unchanged

OF_INDICES: dict[str, Any] = {"dtypes": ("int64",), "result_dtype": ResultDtype.WHOLE}


def check_range(indices: Array, end: int, start: int = 0) -> None:
    is_whole = indices.dtype.kind == "i"
    need(is_whole and ((start <= indices) & (indices < end)).all(), "an index is out of range")


def along_an_axis(
    index_shape: Callable[[Drawing, Shape, int], Shape], source: bool = False
) -> Arguments:
    """An array and indices into one of its axes; with `source`, also the numbers to write."""

    def draw(d: Drawing) -> Drawn:
        shape = d.shape(WITH_AXES, 129, least=1)
        axis = d.axis(shape)
        index = d.index(index_shape(d, shape, axis), shape[axis])
        written = [
            d.array(with_side(shape, axis, index.shape[axis if len(index.shape) > 1 else 0]))
        ]
        return [d.array(shape), index, *(written if source else [])], {"axis": axis}

    return drawing(draw)


def a_vector(d: Drawing, shape: Shape, axis: int) -> Shape:
    return d.shape([1], 33)


def alike(d: Drawing, shape: Shape, axis: int) -> Shape:
    return with_side(shape, axis, d.side(0))


@drawing
def flat_indices(d: Drawing) -> Drawn:
    a = d.array(d.shape(least=1))
    return [a, d.index(d.shape(most=65), a.size, -a.size if d.flip() else 0)], {}


def take(a: Array, b: Indices) -> Any:
    check_range(b, a.size, -a.size)
    return np.take(a, b)


def index_select(a: Array, b: Indices, *, axis: int) -> Any:
    check_range(b, a.shape[axis])
    need(b.ndim == 1, "the indices are not a vector")
    check_size(a.size * b.size // max(a.shape[axis], 1))
    return np.take(a, b, axis)


def embedding(a: Array, b: Indices) -> Any:
    check_range(b, len(a))
    need(a.ndim == 2, "the table is not a matrix")
    check_size(b.size * a.shape[1])
    return a[b]


def take_along_axis(a: Array, b: Indices, *, axis: int) -> Array:
    check_range(b, a.shape[axis])
    need(b.shape == with_side(a.shape, axis, b.shape[axis]), "the indices do not fit the array")
    return np.take_along_axis(a, b, axis)


@drawing
def masked(d: Drawing) -> Drawn:
    shape = d.shape()
    return [d.array(shape), Index(np.asarray(d.rng().random(shape) < d.pick(0.5, 0.1, 1)))], {}


def masked_select(a: Array, b: Indices) -> Any:
    need(b.dtype == bool and a.shape == b.shape, "the mask does not fit the array")
    return a[b]


@drawing
def with_stretch(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES)
    axis = d.axis(shape)
    start = d.integer(0, shape[axis])
    return [d.array(shape)], {
        "axis": axis,
        "start": start,
        "length": d.integer(0, shape[axis] - start),
    }


def narrow(a: Array, *, axis: int, start: int, length: int) -> Any:
    need(0 <= start <= start + length <= a.shape[axis], "the stretch is out of range")
    return np.take(a, np.arange(start, start + length), axis)


@drawing
def with_repeats(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 129)
    axis = d.axis(shape)
    return [d.array(shape), d.index(d.pick((), (shape[axis],)), 4)], {"axis": axis}


def repeat(a: Array, b: Indices, *, axis: int) -> Array:
    check_range(b, 8)
    return np.repeat(a, b, axis)


def scattered(a: Array, b: Indices, c: Array, *, axis: int) -> Gathered:
    """Each element, and the numbers that are written to it."""
    need(take_along_axis(a, b, axis=axis).shape == c.shape, "the source does not fit the indices")
    check_size(a.size * b.shape[axis])
    indices, sources = (gathers.fibres(x, axis, a.shape[axis])[1] for x in (b, c))
    own: Array = np.indices(a.shape, sparse=True)[axis][..., None]
    return Gathered(a.shape, [a, np.where(indices == own, sources, NOTHING)])


def scattered_slices(a: Array, b: Indices, c: Array, *, axis: int) -> Gathered:
    need(b.ndim == 1 and c.ndim == a.ndim, "the indices are not a vector")
    across = b.reshape(with_side((1,) * a.ndim, axis, b.size))
    return scattered(a, np.broadcast_to(across, c.shape), c, axis=axis)


def overwritten(x: Number, written: Array) -> Any:
    if len(written := stored(written)) > 1:
        raise Unspecified("any of several writes may come last")
    return written[0] if len(written) else x


def combined(x: Number, written: Array, *, reduce: str, include_self: bool = True) -> Any:
    if not len(numbers := stored(written)):
        return x
    numbers = np.append(numbers, np.array([x] * include_self, object))
    if reduce in ("amax", "amin"):
        return extreme(max if reduce == "amax" else min, numbers)
    return product(numbers) if reduce == "prod" else running_total(numbers)


def added(x: Number, written: Array) -> Any:
    return combined(x, written, reduce="sum")


def scattering(name: str, formula: Any, *apis: Any, **details: Any) -> Op:
    details = {"arguments": along_an_axis(alike, source=True), "gather": scattered, **details}
    return indexing(name, formula, *apis, **details)


def one_hot(a: Indices, *, classes: int) -> Gathered:
    check_range(a, classes)
    return Gathered((*a.shape, classes), [], lambda at: (int(a[at[:-1]] == at[-1]),))


def unravelled(a: Indices, *, shape: Shape) -> Gathered:
    places = np.stack(np.unravel_index(a, shape))
    return Gathered(places.shape, [], lambda at: (int(places[at]),))


@drawing
def with_classes(d: Drawing) -> Drawn:
    classes = d.pick(3, 1, 2, 17)
    return [d.index(d.shape(most=65), classes)], {"classes": classes}


@drawing
def into_a_shape(d: Drawing) -> Drawn:
    shape = d.pick(d.shape(WITH_AXES, least=1), (2**16, 2**14 + 1), (3, 2**20, 2**20))
    index = d.rng().integers(0, np.prod(shape), d.shape(most=65))
    return [Index(np.asarray(index))], {"shape": shape}


OPS = [
    move("take", flat_indices, take),
    move(
        "index_select",
        along_an_axis(a_vector),
        index_select,
        "torch.index_select(a, axis, b)",
        "xp.take(a, b, axis)",
    ),
    move(
        "embedding",
        drawing(
            lambda d: ([d.array((rows := d.side(), d.side())), d.index(d.shape(most=33), rows)], {})
        ),
        embedding,
        "F.embedding(b, a)",
    ),
    move(
        "take_along_axis",
        along_an_axis(alike),
        take_along_axis,
        "torch.take_along_dim(a, b, axis)",
        "torch.gather(a, axis, b)",
        "xp.take_along_axis(a, b, axis)",
    ),
    move("masked_select", masked, masked_select, "torch.masked_select", "xp.extract(b, a)"),
    move(
        "narrow",
        with_stretch,
        narrow,
        "torch.narrow(a, axis, start, length)",
        "jax.lax.slice_in_dim(a, start, start + length, axis=axis)",
    ),
    move(
        "repeat",
        with_repeats,
        repeat,
        "torch.repeat_interleave(a, b, axis)",
        "xp.repeat(a, b, axis)",
    ),
    scattering(
        "scatter",
        overwritten,
        "torch.scatter(a, axis, b, c)",
        "jax.numpy.put_along_axis(a, b, c, axis, inplace=False)",
        "written = a.copy(); numpy.put_along_axis(written, b, c, axis); written",
    ),
    scattering(
        "scatter_add",
        added,
        "torch.scatter_add(a, axis, b, c)",
        accuracy=Accuracy.STEPS,
        dtypes=NUMBERS,
    ),
    scattering(
        "scatter_reduce",
        combined,
        "torch.scatter_reduce(a, axis, b, c, reduce, include_self=include_self)",
        accuracy=Accuracy.STEPS,
        dtypes=REALS,
        choices={"reduce": ("sum", "prod", "amax", "amin"), "include_self": (False,)},
    ),
    scattering(
        "index_add",
        added,
        "torch.index_add(a, axis, b, c)",
        arguments=along_an_axis(a_vector, source=True),
        gather=scattered_slices,
        accuracy=Accuracy.STEPS,
        dtypes=NUMBERS,
    ),
    indexing(
        "one_hot",
        unchanged,
        "F.one_hot(a, classes)",
        "jax.nn.one_hot(a, classes)",
        arguments=with_classes,
        gather=one_hot,
        **OF_INDICES,
    ),
    indexing(
        "unravel_index",
        unchanged,
        "ns.stack(torch.unravel_index(a, shape))",
        "ns.stack(xp.unravel_index(a, shape))",
        arguments=into_a_shape,
        gather=unravelled,
        **OF_INDICES,
    ),
]
