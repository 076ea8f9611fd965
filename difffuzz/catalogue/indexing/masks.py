"""Reading and writing where a mask says, and the masks that numbers make."""

from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.indexing.declare import (
    indexing,
    listed,
    mask,
    move,
    on_a_copy,
    one_value,
    or_else,
    writing,
)
from difffuzz.exact.number import Number
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, drawing
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import INTEGERS, NUMBERS, Array, Shape, cast, float_format, is_inexact
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import NOTHING, Gathered, Indices, check_size, moving, need
from difffuzz.ops.op import ResultDtype, unchanged

BIT_ORDERS = {"bitorder": ("little", "big")}


def fitted(mask: Array, shape: Shape) -> Array:
    need(mask.dtype == bool, "the mask holds numbers")
    return np.broadcast_to(mask, shape)


def has_whole_mask(case: Case) -> bool:
    return case.operands[0].shape == case.operands[-1].shape


def with_length(x: Array, size: int | None, axis: int = 0) -> Array:
    """Cut or filled up to the size that a compiler has to know."""
    if size is None:
        return x
    need(0 <= size <= 2**10, "no such size")
    widths = [(0, size * (each == axis % x.ndim)) for each in range(x.ndim)]
    return np.take(np.pad(x, widths, constant_values=NOTHING), np.arange(size), axis)


def static_size(d: Drawing) -> dict[str, Any]:
    return {"size": d.integer(0, 9), **d.some(value=d.pick(3, 1))} if d.integer(0, 2) == 2 else {}


@drawing
def masked(d: Drawing) -> Drawn:
    shape = d.shape()
    if d.sometimes():
        return [d.array(d.broadcastable(shape)), mask(d, d.broadcastable(shape))], {}
    return [d.array(shape), mask(d, shape)], static_size(d)


def masked_select(a: Array, b: Indices, *, size: int | None = None) -> Any:
    shape = np.broadcast_shapes(a.shape, b.shape)
    check_size(prod(shape))
    return with_length(np.broadcast_to(a, shape)[fitted(b, shape)], size)


@drawing
def with_condition(d: Drawing) -> Drawn:
    """It may stop short of the end."""
    shape = d.shape(WITH_AXES, 129)
    axis = d.axis(shape)
    options = {} if d.sometimes() else {"axis": axis}
    side = shape[axis] if options else prod(shape)
    return [d.array(shape), mask(d, (max(side - d.pick(0, 0, 1, 2), 0),))], options | static_size(d)


def compress(a: Array, b: Indices, *, axis: int | None = None, size: int | None = None) -> Array:
    need(len(fitted(b, b.shape)) <= (a.size if axis is None else a.shape[axis]), "it is too long")
    return with_length(np.compress(b, a, axis), size, axis or 0)


@drawing
def with_two_conditions(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 129)
    choices = [d.array(shape), d.array(d.broadcastable(shape))]
    conditions = [mask(d, d.broadcastable(shape)) for _ in choices]
    default = [d.array(d.broadcastable(shape))] if d.flip() else []
    return [*choices, *conditions, *default], {}


def first_that_holds(a: Array, b: Array, c: Indices, d: Indices, e: Any = NOTHING) -> Array:
    return np.select([c, d], [a, b], e)


def with_mask(values: Any) -> Arguments:
    """`values` draws those to write, given how many places the mask has."""

    def draw(d: Drawing) -> Drawn:
        shape = d.shape(most=129)
        where = mask(d, d.broadcastable(shape))
        count = int(fitted(where.values, shape).sum())
        return [d.array(shape), values(d, count), where], {}

    return drawing(draw)


def a_supply(d: Drawing, count: int) -> Dense:
    return d.array(d.pick((count + 2,), (max(count, 1),), (2, count // 2 + 1), (d.side(),)))


def masked_fill(a: Array, b: Array, c: Indices) -> Array:
    need(not b.ndim, "the value is not one number")
    return np.where(fitted(c, a.shape), b, a)


def masked_scatter(a: Array, b: Array, c: Indices) -> Array:
    """The values go in one after the other. NumPy repeats too few, and torch refuses them."""
    need(b.size and b.ndim, "there are no values")
    np.place(result := a.copy(), fitted(c, a.shape), b)
    return result


def putmask(a: Array, b: Array, c: Indices) -> Array:
    need(b.size and a.shape == c.shape, "the mask or the values do not fit")
    return np.where(fitted(c, a.shape), np.resize(b, a.shape), a)


def with_zeros(d: Drawing, shape: Shape) -> Dense:
    a = d.array(shape)
    return a.with_values(np.where(mask(d, shape).values, a.values, np.zeros_like(a.values)))


def has_no_subnormal(case: Case) -> bool:
    """XLA takes one for a zero."""
    if not is_inexact(case.dtype):
        return True
    numbers = cast(case.operands[0].values, "complex128")
    sizes = np.abs([numbers.real, numbers.imag])
    return not ((sizes > 0) & (sizes < float_format(case.dtype).tiny)).any()


def flatnonzero(
    a: Array, *, size: int | None = None, value: int = 0, values: list[Array]
) -> Gathered:
    places = with_length(np.flatnonzero(values[0] != 0), size)
    return listed(np.where(places == NOTHING, value, places))


def nonzero_static(a: Array, *, size: int, value: int = -1, values: list[Array]) -> Gathered:
    places = with_length(np.argwhere(values[0] != 0), size)
    return listed(np.where(places == NOTHING, value, places))


def along(a: Array, axis: int | None) -> tuple[Array, int]:
    return (a.ravel(), 0) if axis is None else (np.moveaxis(a, axis, -1), axis % a.ndim)


def in_octets(a: Array, *, axis: int | None = None) -> Gathered:
    lines, place = along(a, axis)
    count = -(-lines.shape[-1] // 8)
    octets = with_length(lines, 8 * count, -1).reshape(*lines.shape[:-1], count, 8)
    octets = np.moveaxis(octets, -2, place)
    return Gathered(octets.shape[:-1], [octets])


def packed(bits: Array, *, bitorder: str = "big") -> int:
    lowest_first = bits[::-1] if bitorder == "big" else bits
    return sum(bool(bit.plain) << place for place, bit in enumerate(lowest_first))


def bit_by_bit(a: Array, *, axis: int | None = None, count: int | None = None) -> Gathered:
    """A negative `count` is how many to leave off."""
    lines, place = along(a, axis)
    bits = np.repeat(lines, 8, -1)
    length = count if count is None or count >= 0 else bits.shape[-1] + count
    bits = np.moveaxis(with_length(bits, length, -1), -1, place)
    return Gathered(bits.shape, [bits], lambda at: (at[place] % 8,))


def unpacked(place: int, octet: Number, *, bitorder: str = "big") -> Any:
    return octet.plain >> (7 - place if bitorder == "big" else place) & 1


@drawing
def bits_to_pack(d: Drawing) -> Drawn:
    shape = (*d.shape([0, 1, 2], 0), d.integer(0, 19))
    return [with_zeros(d, shape)], d.some(axis=d.axis(shape))


@drawing
def octets_to_unpack(d: Drawing) -> Drawn:
    shape = d.shape((1, 2, 3), 33)
    return [d.array(shape)], d.some(axis=d.axis(shape), count=d.integer(-8, 30))


_STATIC = "size=size, fill_value=value"
WHOLE: dict[str, Any] = {"result_dtype": ResultDtype.WHOLE}

OPS = [
    indexing(
        "masked_select",
        or_else,
        "torch.masked_select",
        spelled(f"jax.numpy.extract(b, a, {_STATIC})", takes=has_whole_mask),
        spelled("numpy.extract(b, a)", takes=has_whole_mask),
        arguments=masked,
        gather=moving(masked_select),
    ),
    indexing(
        "compress",
        or_else,
        f"jax.numpy.compress(b, a, axis=axis, {_STATIC})",
        "numpy.compress(b, a, axis=axis)",
        arguments=with_condition,
        gather=moving(compress),
    ),
    move(
        "select_first",
        with_two_conditions,
        first_that_holds,
        "xp.select([c, d], [a, b], default=e)",
        dtypes=NUMBERS,  # the default is the number 0
    ),
    move(
        "masked_fill",
        with_mask(lambda d, _: one_value(d)),
        masked_fill,
        "torch.masked_fill(a, c, b)",
        **writing("b"),
    ),
    move(
        "masked_scatter",
        with_mask(a_supply),
        masked_scatter,
        "torch.masked_scatter(a, c, b)",
        spelled("jax.numpy.place(a, c, b, inplace=False)", takes=has_whole_mask),
        spelled(on_a_copy("numpy.place(written, c, b)"), takes=has_whole_mask),
        **writing(),
    ),
    move(
        "putmask",
        with_mask(a_supply),
        putmask,
        on_a_copy("numpy.putmask(written, c, b)"),
        **writing(),
    ),
    indexing(
        "flatnonzero",
        unchanged,
        spelled(f"jax.numpy.flatnonzero(a, {_STATIC})", takes=has_no_subnormal),
        "numpy.flatnonzero(a)",
        arguments=drawing(lambda d: ([with_zeros(d, d.shape())], static_size(d))),
        gather=flatnonzero,
        **WHOLE,
    ),
    indexing(
        "nonzero_static",
        unchanged,
        f"torch.nonzero_static(a, {_STATIC})",
        arguments=drawing(
            lambda d: (
                [with_zeros(d, d.shape(WITH_AXES, 65))],
                {"size": d.integer(0, 20), **d.some(value=d.integer(-3, 9))},
            )
        ),
        gather=nonzero_static,
        **WHOLE,
    ),
    indexing(
        "packbits",
        packed,
        "xp.packbits(a, axis=axis, bitorder=bitorder)",
        arguments=bits_to_pack,
        gather=in_octets,
        dtypes=("bool", *INTEGERS),
        choices=BIT_ORDERS,
        **WHOLE,
    ),
    indexing(
        "unpackbits",
        unpacked,
        "xp.unpackbits(a, axis=axis, count=count, bitorder=bitorder)",
        arguments=octets_to_unpack,
        gather=bit_by_bit,
        dtypes=("uint8",),
        choices=BIT_ORDERS,
    ),
]
