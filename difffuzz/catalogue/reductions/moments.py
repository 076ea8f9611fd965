"""Variances and standard deviations."""

from collections.abc import Callable
from functools import partial
from typing import Any

from difffuzz.catalogue.reductions.declare import (
    FLOAT_DTYPE,
    KEEPDIMS,
    NUMPY_AXES,
    converts_soundly,
    given,
    in_torch,
    is_of_floats,
    minds_gaps,
    reduction,
    with_gaps,
    without_nan,
)
from difffuzz.catalogue.reductions.operands import Fill, fill_for, summands
from difffuzz.catalogue.reductions.selection import WHERE, draw_mask, selected, where_true
from difffuzz.exact import terms
from difffuzz.exact.number import Number, Unspecified
from difffuzz.exact.terms import count, sqrt, squared, total
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import MAX_VAST, Drawing, drawing, perhaps_axes
from difffuzz.model.case import Case
from difffuzz.model.dtypes import DTYPES, REALS, Array, Shape, is_inexact
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import ArrayOption, Gathered, Indices, need
from difffuzz.ops.op import Op, ResultDtype, Spelling

Spread = Callable[[Array, float], Any]  # of the deviations, and the degrees of freedom


def shape_of_mean(shape: Shape, axis: int | Shape | None) -> Shape:
    axes = range(len(shape)) if axis is None else (axis,) if isinstance(axis, int) else axis
    return tuple(1 if {i, i - len(shape)} & {*axes} else side for i, side in enumerate(shape))


def samples(fill: Fill) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        operands = [summands(d, fill, MAX_VAST)]
        shape = operands[0].shape
        options: dict[str, Any] = given(axis=(axis := perhaps_axes(d, shape)))
        if d.flip():  # torch has none of these
            operands += [draw_mask(d, shape)] if d.flip() else []
            if is_inexact(d.dtype) and d.flip():
                options["mean"] = d.array(shape_of_mean(shape, axis))
            if d.sometimes():
                options |= {"ddof": 0, "correction": d.pick(1, 2, 0.5)}
        return operands, options

    return drawing(draw)


def about_mean(
    a: Array,
    b: Indices | None = None,
    *,
    axis: int | Shape | None = None,
    keepdims: bool = False,
    mean: ArrayOption = None,
) -> Gathered:
    shape, (numbers, *masks), _ = where_true(a, b, axis=axis, keepdims=keepdims)
    if mean is not None:
        need(mean.shape == shape_of_mean(a.shape, axis), "the mean has another shape")
        mean = gathers.reductions(a, mean, axis=axis, keepdims=keepdims).pieces[1]
    return with_gaps(shape, numbers, masks[0] if masks else None, mean)


def has_sound_options(case: Case) -> bool:
    """`correction` is another name for `ddof`, and a mean is one that the library could give."""
    options: Any = case.options
    is_corrected_once = "correction" not in options or options["correction"] > options["ddof"] == 0
    has_one_dtype = is_inexact(case.dtype) and all(x.dtype == case.dtype for x in case.arrays)
    return (
        is_corrected_once and (has_one_dtype or not case.array_options) and converts_soundly(case)
    )


def variance(deviations: Array, freedom: float) -> Any:
    return total(squared(deviations)) / freedom


def deviation(deviations: Array, freedom: float) -> Any:
    """It is a norm, so its squares may no more leave the dtype's range than a norm's."""
    return terms.norm(deviations) * sqrt(Number.of(1) / freedom)


def moment(name: str, spread: Spread) -> Op:
    skips_nan = name.startswith("nan")

    @minds_gaps
    def formula(
        numbers: Array, mask: Any, means: Any, *, ddof: float, correction: float = 0
    ) -> Any:
        numbers = without_nan(selected(numbers, mask)) if skips_nan else selected(numbers, mask)
        if (freedom := count(numbers) - ddof - correction) <= 0:
            raise Unspecified("no degrees of freedom")
        return spread(numbers - (terms.mean(numbers) if means is None else means[0]), freedom)

    call = f"{name}(a, {NUMPY_AXES}, ddof=ddof, dtype=dtype, {WHERE}, mean=mean"
    corrected = f"{call}, correction=correction)"
    if skips_nan:
        apis: list[Spelling] = [f"jax.numpy.{call})", f"numpy.{corrected}"]
    else:
        alone, with_mean = (in_torch(x, "correction=ddof") for x in (name, f"{name}_mean"))
        of_floats = partial(spelled, takes=is_of_floats)
        apis = [of_floats(alone), f"xp.{corrected}", of_floats(f"{with_mean}[0]")]
    return reduction(
        name,
        formula,
        *apis,
        arguments=samples(fill_for(name)),
        gather=about_mean,
        dtypes=REALS if skips_nan else DTYPES,
        result_dtype=ResultDtype.COMPONENT,
        choices={**KEEPDIMS, "ddof": (0, 1, 2, 0.5), **FLOAT_DTYPE},
        requires=has_sound_options,
    )


OPS = [
    moment("var", variance),
    moment("std", deviation),
    moment("nanvar", variance),
    moment("nanstd", deviation),
]
