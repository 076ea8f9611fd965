"""Products, differences and comparisons of whole masked arrays."""

from typing import Any

import numpy as np

from difffuzz.catalogue.convolution import MODES, overlap, sliding
from difffuzz.catalogue.masked.declare import IN_FLOAT64, MASKED, by_count, masked
from difffuzz.catalogue.masked.drawing import last_array, masked_array, one_array, with_mask
from difffuzz.catalogue.masked.elementwise import definition
from difffuzz.catalogue.masked.masks import TOLERANCES
from difffuzz.catalogue.masked.moves import OFFSETS, diagonal, with_diagonals
from difffuzz.exact.number import Number, Unspecified
from difffuzz.exact.terms import dot, product, running_total, stored
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, drawing, with_side
from difffuzz.model.dtypes import NUMBERS, REALS, Array, is_inexact
from difffuzz.ops import gathers
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Accuracy, Op

STEPWISE: dict[str, Any] = {"accuracy": Accuracy.STEPS, "dtypes": NUMBERS}


def factors(*, is_inner: bool) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        left, right = (d.shape([1, 2, 2, 2, 3], 33, least=1) for _ in range(2))
        right = with_side(right, -1 if is_inner else max(len(right) - 2, 0), left[-1])
        return [*masked_array(d, left), *last_array(d, d.array(right))], {}

    return drawing(draw)


def two_arrays(*ranks: int) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        left, right = (d.shape(ranks, 33, least=1) for _ in range(2))
        return [*masked_array(d, left), *last_array(d, d.array(right))], {}

    return drawing(draw)


def rows_by_rows(a: Array, b: Array) -> Gathered:
    need(a.size and b.size and a.shape[-1] == b.shape[-1], "the inner sides differ")
    pieces = np.broadcast_arrays(a.reshape(*a.shape[:-1], *(1,) * (b.ndim - 1), -1), b)
    return Gathered(pieces[0].shape[:-1], pieces)


def rows_by_columns(a: Array, b: Array) -> Gathered:
    return rows_by_rows(a, b.mT if b.ndim > 1 else b)


def each_by_each(a: Array, b: Array) -> Gathered:
    return gathers.broadcast(a.reshape(a.size, 1), b.ravel())


def sum_of_products(row: Array, column: Array, *, strict: bool = False) -> Any:
    counted = [x.stored and y.stored for x, y in zip(row, column, strict=True)]
    if not (all if strict else any)(counted):
        return MASKED
    return zero_filled_product(row, column)


def zero_filled_product(row: Array, column: Array) -> Any:
    """The docs have masked elements replaced by 0, so one beside an infinity gives NaN."""
    return dot(row, column)


def sliding_product(name: str) -> Op:
    def formula(place: int, a: Array, b: Array, *, propagate_mask: bool = True) -> Any:
        if name == "correlate":
            b = np.array([x.conjugate() if x.stored else x for x in b[::-1]])
        row, column = overlap(place, a, b)
        if not propagate_mask and not all(x.is_finite for x in (*row, *column)):
            raise Unspecified("a masked element beside an infinity may count as a zero")
        return sum_of_products(row, column, strict=propagate_mask)

    call = f"ma.{name}(x, y, mode=mode, propagate_mask=propagate_mask)"
    choices = {**MODES, "propagate_mask": (False,)}
    return masked(name, two_arrays(1), sliding(name), formula, call, choices=choices, **STEPWISE)


def diagonals(a: Array, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Gathered:
    return gathers.reduction(diagonal(a, offset=offset, axis1=axis1, axis2=axis2), axis=-1)


def trace(numbers: Array) -> Any:
    if not (present := stored(numbers)).size:
        raise Unspecified("the docs do not say whether it is 0 or masked")
    return running_total(present)


def powers(a: Array, *, n: int | None = None) -> Gathered:
    need(a.ndim == 1 and a.size <= 8, "it takes a short vector")
    shape = (a.size, a.size if n is None else n)
    return Gathered(shape, [np.broadcast_to(a[:, None], shape)], lambda at: (shape[1] - 1 - at[1],))


def vander(power: int, x: Number) -> Any:
    """The docs give a masked element a row of zeros."""
    return product(np.full(power, x)) if x.stored else 0


def with_ends(*, is_flat: bool) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        shape = d.shape([1, 1, 2] if is_flat else WITH_AXES, least=2)
        axis = 0 if is_flat else d.axis(shape)
        sides = [d.integer(1, 2) for _ in range(d.pick(0, 0, 1, 2))]
        ends = [(n,) if is_flat else with_side(shape, axis, n) for n in sides]
        arrays = [x for each in (shape, *ends) for x in masked_array(d, each)]
        return arrays, {} if is_flat else {"axis": axis}

    return drawing(draw)


def neighbours(
    a: Array, before: Array | None = None, after: Array | None = None, *, axis: int, n: int = 1
) -> Gathered:
    need(n or before is None, "the docs return the input as it is")
    whole = np.concatenate([x for x in (before, a, after) if x is not None], axis)
    piece = np.lib.stride_tricks.sliding_window_view(whole, n + 1, axis)
    return Gathered(piece.shape[:-1], [piece])


def difference(run: Array) -> Any:
    return np.diff(run, len(run) - 1)[0] if all(x.stored for x in run) else MASKED


def flat_neighbours(a: Array, before: Array | None = None, after: Array | None = None) -> Gathered:
    """Each element comes with the one before it, and each of the ends with itself."""
    first, last = (np.empty(0, int) if x is None else x.ravel() for x in (before, after))
    need(a.size, "there is nothing to subtract")
    pieces = [np.concatenate([first, x, last]) for x in (a.ravel()[:-1], a.ravel()[1:])]
    inner = range(first.size, first.size + a.size - 1)
    return Gathered(pieces[0].shape, pieces, lambda at: (at[0] in inner,))


def flat_difference(is_inner: bool, x: Number, y: Number) -> Any:
    return difference(np.array([x, y])) if is_inner else x


@drawing
def nearly_equal(d: Drawing) -> Drawn:
    first = d.array(d.shape(most=65, least=1))
    values = first.values.copy()
    if d.flip():
        place = d.integer(0, values.size - 1)
        by = 1 + d.pick(1e-6, 1e-4, 0.1) if is_inexact(d.dtype) else 0
        values.flat[place] = (
            d.holding(values.item(place) * by) if d.flip() else d.array(())
        ).values
    return [*with_mask(d, first), *last_array(d, first.with_values(values))], {}


def every_pair(a: Array, b: Array) -> Gathered:
    need(a.shape == b.shape, "the shapes differ")
    return gathers.reductions(a, b)


def allequal(a: Array, b: Array, *, fill_value: bool = True) -> bool:
    pairs = zip(a, b, strict=True)
    return all(x.plain == y.plain if x.stored and y.stored else fill_value for x, y in pairs)


def allclose(
    a: Array, b: Array, *, masked_equal: bool = True, rtol: float = 1e-5, atol: float = 1e-8
) -> bool:
    isclose = definition("isclose")
    return all(
        isclose(x, y, rtol=rtol, atol=atol) if x.stored and y.stored else masked_equal
        for x, y in zip(a, b, strict=True)
    )


OPS = [
    masked(
        "dot",
        factors(is_inner=False),
        rows_by_columns,
        sum_of_products,
        "ma.dot(x, y, strict=strict, out=buffer)",
        choices={"strict": (True,)},
        **STEPWISE,
    ),
    masked(
        "inner",
        factors(is_inner=True),
        rows_by_rows,
        zero_filled_product,
        "ma.inner(x, y)",
        "ma.innerproduct(x, y)",
        **STEPWISE,
    ),
    masked(
        "outer",
        two_arrays(1, 1, 2),
        each_by_each,
        lambda x, y: x * y if x.stored and y.stored else MASKED,
        "ma.outer(x, y)",
        "ma.outerproduct(x, y)",
        **STEPWISE,
    ),
    sliding_product("convolve"),
    sliding_product("correlate"),
    masked(
        "trace",
        with_diagonals,
        diagonals,
        trace,
        "ma.trace(x, offset=offset, axis1=axis1, axis2=axis2, dtype=dtype)",
        choices={"offset": OFFSETS, **IN_FLOAT64},
        **STEPWISE,
    ),
    masked(
        "vander",
        one_array([1], 8),
        powers,
        vander,
        "ma.vander(x, n=n)",
        gives_mask=False,
        choices={"n": (3, 1, 5)},
        **STEPWISE,
    ),
    masked(
        "diff",
        with_ends(is_flat=False),
        neighbours,
        difference,
        by_count(
            *(f"ma.diff(x, n=n, axis=axis, {x})" for x in ("", "prepend=y", "prepend=y, append=z"))
        ),
        choices={"n": (2, 3, 0)},
        **STEPWISE,
    ),
    masked(
        "ediff1d",
        with_ends(is_flat=True),
        flat_neighbours,
        flat_difference,
        "ma.ediff1d(x, to_begin=y, to_end=z)",
        **STEPWISE,
    ),
    masked(
        "allequal",
        nearly_equal,
        every_pair,
        allequal,
        "ma.allequal(x, y, fill_value=fill_value)",
        gives_mask=False,
        choices={"fill_value": (False,)},
    ),
    masked(
        "allclose",
        nearly_equal,
        every_pair,
        allclose,
        "ma.allclose(x, y, masked_equal=masked_equal, rtol=rtol, atol=atol)",
        gives_mask=False,
        dtypes=REALS,
        choices={"masked_equal": (False,), **TOLERANCES},
    ),
]
