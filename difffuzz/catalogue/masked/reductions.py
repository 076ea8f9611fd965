"""Reductions and scans of the unmasked elements. With none to reduce, the result is masked."""

from collections.abc import Callable
from functools import wraps
from math import inf
from typing import Any

import numpy as np

from difffuzz.catalogue.masked.declare import IN_FLOAT64, MASKED, fact, is_masked, masked
from difffuzz.catalogue.masked.drawing import one_array, with_mask
from difffuzz.catalogue.reductions.declare import KEEPDIMS, NUMPY_AXES, of_some
from difffuzz.catalogue.reductions.extremes import Choose, extreme, first_extreme
from difffuzz.exact.number import Number
from difffuzz.exact.terms import product, running_total, stored, total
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
    REALS,
    Array,
    Shape,
    integer_range,
    is_inexact,
)
from difffuzz.ops.gathers import Gathered, fibres
from difffuzz.ops.op import Accuracy, Formula, Op

ALONG_AXES = one_array(most=MAX_LONG, axis=perhaps_axes)
ALONG_AN_AXIS = one_array(axis=perhaps_axis)
FILL_VALUES = {"fill_value": (2, 0, 7)}
STEPWISE: dict[str, Any] = {"accuracy": Accuracy.STEPS, "choices": KEEPDIMS | IN_FLOAT64}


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
    name = choose.__name__
    details: dict[str, Any] = {"dtypes": REALS, "choices": KEEPDIMS | FILL_VALUES}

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
    scan("cumsum", running_total),
    scan("cumprod", product),
]
