"""Reductions and scans of the unmasked elements. With none to reduce, the result is masked."""

from collections.abc import Callable
from functools import wraps
from math import inf
from typing import Any

import numpy as np

from difffuzz.catalogue.masked.declare import IN_FLOAT64, MASKED, Plain, fact, is_masked, masked
from difffuzz.catalogue.masked.drawing import last_array, masked_array, one_array, with_mask
from difffuzz.catalogue.reductions.declare import KEEPDIMS, NUMPY_AXES, of_some
from difffuzz.catalogue.reductions.extremes import Choose, extreme, first_extreme
from difffuzz.exact.number import NAN, Number, Unspecified
from difffuzz.exact.order import ranked
from difffuzz.exact.terms import mean, product, running_total, sqrt, squared, stored, total
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import (
    MAX_LONG,
    WITH_AXES,
    Drawing,
    drawing,
    perhaps_axes,
    perhaps_axis,
)
from difffuzz.model.dtypes import (
    FLOATS,
    INEXACT,
    NUMBERS,
    REALS,
    Array,
    Shape,
    float_format,
    integer_range,
    is_inexact,
)
from difffuzz.ops import gathers
from difffuzz.ops.gathers import Gathered, fibres, need
from difffuzz.ops.op import Accuracy, Formula, Op

ALONG_AXES = one_array(most=MAX_LONG, axis=perhaps_axes)
ALONG_AN_AXIS = one_array(axis=perhaps_axis)
FILL_VALUES = {"fill_value": (2, 0, 7)}
STEPWISE: dict[str, Any] = {"accuracy": Accuracy.STEPS, "choices": KEEPDIMS | IN_FLOAT64}
_OVERFLOW_MARGIN = 8


def of_unmasked(formula: Formula) -> Formula:
    @wraps(formula)
    def reduced(numbers: Array, *others: Any, **options: Any) -> Any:
        present = stored(numbers)
        return formula(present, *others, **options) if present.size else MASKED

    return reduced


def reduction(name: str, formula: Formula, *names: str, more: str, **details: Any) -> Op:
    calls = (f"ma.{each}(x, {NUMPY_AXES}, {more}, out=buffer)" for each in (name, *names))
    details = {"choices": KEEPDIMS, **details}
    return masked(name, ALONG_AXES, of_some, of_unmasked(formula), *calls, **details)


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
    check_divisible(numbers if centre is None else np.append(numbers, centre), 2)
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


def filled(numbers: Array, fill_value: Any) -> list[Number]:
    return [x if x.stored else Number.of(fill_value) for x in numbers]


def ends_of(dtype: str) -> tuple[Any, Any]:
    return (-inf, inf) if is_inexact(dtype) else integer_range(dtype)


def bounding(choose: Choose) -> Callable[..., Any]:
    def formula(numbers: Array, *, fill_value: int | None = None) -> Any:
        if not (present := stored(numbers)).size:
            return MASKED
        return extreme(choose, present if fill_value is None else filled(numbers, fill_value))

    return formula


def peak_to_peak(numbers: Array, *, fill_value: int | None = None) -> Any:
    high, low = (bounding(choose)(numbers, fill_value=fill_value) for choose in (max, min))
    return high - low if high.stored else MASKED


def extremes(choose: Choose) -> list[Op]:
    name, details = choose.__name__, {"dtypes": REALS, "choices": KEEPDIMS | FILL_VALUES}

    def place(numbers: Array, *, fill_value: int | None = None) -> Any:
        """The docs have it that a masked element counts as the far end of the dtype."""
        far_end = ends_of(numbers[0].dtype)[choose is min]
        return first_extreme(choose, filled(numbers, far_end if fill_value is None else fill_value))

    call = f"{name}(x, {NUMPY_AXES}, fill_value=fill_value"
    alias = f"ma.a{name}(x, {NUMPY_AXES})"
    return [
        masked(
            name, ALONG_AXES, of_some, bounding(choose), f"ma.{call}, out=buffer)", alias, **details
        ),
        masked(f"arg{name}", ALONG_AN_AXIS, of_some, place, f"ma.arg{call})", **details),
    ]


def truth_tests(test: Choose, synonym: str) -> list[Op]:
    def formula(numbers: Array) -> Any:
        return test(x.plain for x in numbers)

    def along_the_first(a: Array, *, axis: int = 0) -> Gathered:
        return of_some(a, axis=axis)

    def mostly_alike(**options: Any) -> Any:
        """Mostly true for `all`, and mostly false for `any`, so that one element decides."""

        def draw(d: Drawing) -> Drawn:
            shape = d.shape(WITH_AXES, least=1)
            is_true = d.rng().random(shape) < (0.8 if test is all else 0.2)
            array = d.holding(np.where(is_true, d.array(shape).values, 0))
            drawn = {name: choose(d, shape) for name, choose in options.items()}
            return with_mask(d, array), {name: x for name, x in drawn.items() if x is not None}

        return drawing(draw)

    name, tested = test.__name__, of_unmasked(formula)
    call, other = f"ma.{name}(x, {NUMPY_AXES}, out=buffer)", f"ma.{synonym}(x, axis=axis)"
    return [
        masked(name, mostly_alike(axis=perhaps_axes), of_some, tested, call, choices=KEEPDIMS),
        masked(synonym, mostly_alike(axis=perhaps_axis), along_the_first, tested, other),
    ]


def unmasked_count(a: Array, *, axis: int | Shape | None = None, keepdims: bool = False) -> Any:
    return np.sum(~is_masked(a), axis=axis, keepdims=keepdims)


def masked_count(a: Array, *, axis: int | Shape | None = None) -> Any:
    return np.sum(is_masked(a), axis=axis)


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


def so_far(a: Array, *, axis: int | None = None) -> Gathered:
    a, axis = (a.ravel(), 0) if axis is None else (a, axis)
    return Gathered(a.shape, [fibres(a, axis, a.shape[axis])[1]], lambda at: (at[axis],))


def scan(name: str, fold: Formula) -> Op:
    return masked(
        name,
        ALONG_AN_AXIS,
        so_far,
        lambda place, line: fold(stored(line[: place + 1])) if line[place].stored else MASKED,
        f"ma.{name}(x, axis=axis, dtype=dtype, out=buffer)",
        accuracy=Accuracy.STEPS,
        choices=IN_FLOAT64,
    )


OPS = [
    reduction("sum", lambda numbers: total(numbers), more="dtype=dtype", **STEPWISE),
    reduction("prod", product, "product", more="dtype=dtype", **STEPWISE),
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
    *extremes(max),
    *extremes(min),
    masked(
        "ptp",
        ALONG_AN_AXIS,
        of_some,
        peak_to_peak,
        f"ma.ptp(x, {NUMPY_AXES}, fill_value=fill_value, out=buffer)",
        dtypes=REALS,
        choices=KEEPDIMS | FILL_VALUES,
    ),
    *truth_tests(all, "alltrue"),
    *truth_tests(any, "sometrue"),
    fact("count", ALONG_AXES, unmasked_count, f"ma.count(x, {NUMPY_AXES})", choices=KEEPDIMS),
    fact("count_masked", ALONG_AXES, masked_count, "ma.count_masked(x, axis=axis)"),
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
    scan("cumsum", running_total),
    scan("cumprod", product),
]
