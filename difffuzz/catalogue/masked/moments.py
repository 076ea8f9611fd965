"""Means, medians and variances of the unmasked elements."""

from typing import Any

import numpy as np

from difffuzz.catalogue.masked.declare import IN_FLOAT64, MASKED, Plain, masked
from difffuzz.catalogue.masked.drawing import last_array, masked_array, one_array
from difffuzz.catalogue.masked.reductions import ALONG_AN_AXIS, STEPWISE, of_unmasked, reduction
from difffuzz.catalogue.reductions.declare import KEEPDIMS, NUMPY_AXES, of_some
from difffuzz.exact.number import NAN, Number, Unspecified
from difffuzz.exact.order import ranked
from difffuzz.exact.terms import mean, sqrt, squared, stored, total
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import (
    WITH_AXES,
    Drawing,
    drawing,
    perhaps_axes,
)
from difffuzz.model.dtypes import (
    FLOATS,
    INEXACT,
    NUMBERS,
    REALS,
    Array,
    Shape,
    float_format,
    is_inexact,
)
from difffuzz.ops import gathers
from difffuzz.ops.gathers import Gathered, fibres, need
from difffuzz.ops.op import Accuracy, Formula, Op

_OVERFLOW_MARGIN = 8


def check_divisible(terms: Array, power: int = 1) -> None:
    """That the sum of these powers stays finite. A masked division masks what does not."""
    if not all(x.is_finite for x in terms):
        raise Unspecified("a quotient that is not finite may be masked")
    dtype = terms[0].dtype
    size = sum(abs(x.value) ** power for x in terms) * _OVERFLOW_MARGIN
    if is_inexact(dtype) and not size < float_format(dtype).largest:
        raise Unspecified("a sum may overflow, and its quotient be masked")


def masked_mean(numbers: Array) -> Any:
    check_divisible(numbers)
    return mean(numbers)


def variance(numbers: Array, centre: Number | None = None, *, ddof: int = 0) -> Any:
    check_divisible(numbers if centre is None else np.array([*numbers, centre]), 2)
    if len(numbers) <= ddof:
        raise Unspecified("no degrees of freedom")
    spread = numbers - (mean(numbers) if centre is None else centre)
    return total(squared(spread)) / (len(numbers) - ddof)


def deviation(numbers: Array, centre: Number | None = None, *, ddof: int = 0) -> Any:
    return sqrt(variance(numbers, centre, ddof=ddof))


@drawing
def with_centres(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, least=1)
    axis = d.axis(shape)
    centres = d.array(gathers.reduction(np.empty(shape), axis=axis, keepdims=True).shape)
    return [*masked_array(d, shape), centres], {"axis": axis}


def about_centres(a: Array, centres: Plain, *, axis: int, keepdims: bool = False) -> Gathered:
    need(centres.shape == of_some(a, axis=axis, keepdims=True).shape, "the means do not fit")
    shape, pieces, _ = of_some(a, axis=axis, keepdims=keepdims)
    return Gathered(shape, [*pieces, centres.reshape(shape)])


def moments(name: str, formula: Formula) -> list[Op]:
    ddof = {"ddof": (1, 2)}
    return [
        reduction(
            name,
            formula,
            more="ddof=ddof, dtype=dtype",
            accuracy=Accuracy.STEPS,
            dtypes=NUMBERS,
            choices=KEEPDIMS | IN_FLOAT64 | ddof,
        ),
        masked(
            f"{name}_about",
            with_centres,
            about_centres,
            of_unmasked(formula),
            f"ma.{name}(x, {NUMPY_AXES}, ddof=ddof, mean=c)",
            accuracy=Accuracy.STEPS,
            dtypes=INEXACT,
            choices=KEEPDIMS | ddof,
        ),
    ]


def median(numbers: Array) -> Any:
    if any(x.is_nan for x in numbers):
        return NAN
    low, high = ranked(numbers, (len(numbers) - 1) // 2, len(numbers) // 2)
    check_divisible(np.array([low, high]))
    return (low + high) / 2


@drawing
def weighted(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, least=1)
    axis = perhaps_axes(d, shape)
    options = {} if axis is None else {"axis": axis}
    if d.sometimes():
        return masked_array(d, shape), options
    own = shape if axis is None or d.flip() else tuple(shape[i] for i in np.atleast_1d(axis))
    return [*masked_array(d, shape), *last_array(d, d.array(own, np.abs))], options


def with_weights(
    a: Array, b: Array | None = None, *, axis: int | Shape | None = None, keepdims: bool = False
) -> Gathered:
    need(a.size, "there is nothing to average")
    if b is not None and b.shape != a.shape:
        need(axis is not None, "the shapes differ")
        axes = np.atleast_1d(axis or 0).tolist()
        need(b.shape == tuple(a.shape[i] for i in axes), "the weights do not fit the axes")
        b = np.moveaxis(b.reshape(b.shape + (1,) * (a.ndim - b.ndim)), range(b.ndim), axes)
    return gathers.reductions(a, *([] if b is None else [b]), axis=axis, keepdims=keepdims)


def average(numbers: Array, weights: Array | None = None, *, returned: bool = False) -> Any:
    """With `returned`, the sum of the weights."""
    counted = [x.stored and (weights is None or weights[i].stored) for i, x in enumerate(numbers)]
    if not any(counted):
        if returned:
            raise Unspecified("no weights may add up to 0, or be masked")
        return MASKED
    numbers = numbers[counted]
    if weights is None:
        return len(numbers) if returned else masked_mean(numbers)
    check_divisible(np.append(numbers, weights := weights[counted]), 2)
    if returned:
        return total(weights)
    if not abs((whole := total(weights)).value) > float_format("float16").tiny:
        raise Unspecified("weights that add up to next to nothing")
    return total(numbers * weights) / whole


def with_its_line(a: Array, *, axis: int | None = None) -> Gathered:
    if axis is None:
        return Gathered(a.shape, [gathers.spread(a.shape, a.ravel(), 1, a.ndim), a])
    return Gathered(a.shape, [fibres(a, axis, a.shape[axis])[1], a])


def anomaly(line: Array, x: Number) -> Any:
    return x - masked_mean(stored(line)) if x.stored else MASKED


OPS = [
    reduction("mean", masked_mean, more="dtype=dtype", **STEPWISE),
    *moments("var", variance),
    *moments("std", deviation),
    masked(
        "median",
        one_array(axis=perhaps_axes),
        of_some,
        of_unmasked(median),
        f"ma.median(x.copy() if overwrite else x, {NUMPY_AXES}, overwrite_input=overwrite, "
        "out=buffer)",
        accuracy=Accuracy.STEPS,
        dtypes=REALS,
        choices={**KEEPDIMS, "overwrite": (True,)},
    ),
    masked(
        "average",
        weighted,
        with_weights,
        average,
        f"r = ma.average(x, weights=y, {NUMPY_AXES}, returned=returned); "
        "r = r[1] if returned else r",
        accuracy=Accuracy.STEPS,
        dtypes=(*FLOATS, "int64", "int32", "uint8"),
        choices={**KEEPDIMS, "returned": (True,)},
    ),
    masked(
        "anom",
        ALONG_AN_AXIS,
        with_its_line,
        anomaly,
        "ma.anom(x, axis=axis, dtype=dtype)",
        "ma.anomalies(x, axis=axis, dtype=dtype)",
        accuracy=Accuracy.STEPS,
        dtypes=NUMBERS,
        choices=IN_FLOAT64,
    ),
]
