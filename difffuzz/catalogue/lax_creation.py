"""The counting and constant arrays of `jax.lax`."""

import numpy as np

from difffuzz.catalogue.lax_arguments import WIDE, widens
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_LONG, WITH_AXES, Drawing, drawing
from difffuzz.model.dtypes import NUMBERS, Array, Shape, integer_range, kind
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, broadcast, need
from difffuzz.ops.op import Accuracy, ResultDtype, family, unchanged

MAX_FILLING = 127  # every dtype holds it

creation = family("creation", accuracy=Accuracy.EXACT)


@drawing
def with_counted_axis(d: Drawing) -> Drawn:
    shape = d.shape((1, *WITH_AXES), MAX_LONG)
    return [], {"shape": shape, "dimension": d.integer(0, len(shape) - 1), "dtype": d.dtype}


def iota(*, shape: Shape, dimension: int, dtype: str) -> Gathered:
    need(0 <= dimension < len(shape) and min(shape) >= 0, "there is no such axis")
    fits = kind(dtype) != "integer" or shape[dimension] <= integer_range(dtype)[1] + 1
    need(fits, "the dtype cannot count so far")
    return Gathered(shape, [], lambda at: (at[dimension],))


def sides(*, shape: Shape) -> Gathered:
    need(min(shape, default=0) >= 0, "a side is negative")
    return Gathered((len(shape),), [], lambda at: (shape[at[0]],))


@drawing
def with_filling(d: Drawing) -> Drawn:
    return [], {"shape": d.shape(most=33), "filling": d.integer(0, MAX_FILLING), "dtype": d.dtype}


def filled(*, shape: Shape, filling: int, dtype: str) -> Gathered:
    need(min(shape, default=0) >= 0 and 0 <= filling <= MAX_FILLING, "a number is out of range")
    return Gathered(shape, [], lambda at: (filling,))


def filled_like(a: Array, b: Array, *, shape: Shape | None = None) -> Gathered:
    need(b.ndim == 0, "the filling is not one number")
    return broadcast(np.broadcast_to(b, a.shape if shape is None else shape))


OPS = [
    creation(
        "iota",
        unchanged,
        "jax.lax.broadcasted_iota(dtype, shape, dimension)",
        spelled(
            "jax.lax.iota(dtype, shape[0])",
            implies="dimension",
            takes=lambda case: np.size(case.options["shape"]) == 1,
        ),
        arguments=with_counted_axis,
        gather=iota,
        dtypes=NUMBERS,
        choices={"dtype": NUMBERS},
        differentiable=False,
    ),
    creation(
        "shape_as_value",
        unchanged,
        "jax.lax.shape_as_value(shape)",
        arguments=drawing(
            lambda d: ([], {"shape": d.integers(d.integer(1, 5), 0, d.pick(9, 999, 2**40))})
        ),
        gather=sides,
        dtypes=("int64",),
        result_dtype=ResultDtype.WHOLE,
    ),
    creation(
        "full_of",
        unchanged,
        "jax.lax.full(shape, filling, dtype)",
        arguments=with_filling,
        gather=filled,
        dtypes=NUMBERS,
        choices={"dtype": NUMBERS},
        differentiable=False,
    ),
    creation(
        "full_like_of",
        unchanged,
        "jax.lax.full_like(a, b, dtype=dtype, shape=shape)",
        arguments=drawing(
            lambda d: ([d.array(d.shape(most=33)), d.array(())], d.some(shape=d.shape(most=33)))
        ),
        gather=filled_like,
        choices={"dtype": WIDE},
        requires=widens,
    ),
]
