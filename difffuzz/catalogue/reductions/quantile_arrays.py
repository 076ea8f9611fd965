"""Quantiles with a second array: of several probabilities, or of weights."""

from fractions import Fraction
from typing import Any

import numpy as np

from difffuzz.catalogue.reductions.declare import (
    KEEPDIMS,
    NUMPY_AXES,
    given,
    laid_along,
    of_some,
    reduction,
)
from difffuzz.catalogue.reductions.operands import Fill, fill_for, one_in_four
from difffuzz.catalogue.reductions.quantiles import (
    METHODS,
    SHARES,
    minding_nan,
    quantile,
    quantile_apis,
)
from difffuzz.exact.number import NAN, Undecided, Unspecified
from difffuzz.exact.order import order, ranked
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import MAX_LONG, Drawing, drawing, perhaps_axes
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_FLOATS, REALS, Array, Shape, cast, float_format, is_inexact
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, need, spread
from difffuzz.ops.op import Accuracy, Op, ResultDtype, Spelling

PARTS = 16  # of a whole: a probability is so many, and so gives an exact rank
MAX_WHOLE_WEIGHT = 2**10  # a sum of such weights is exact in float32


def with_shares(fill: Fill) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        shape = d.shape(least=1)
        shares = d.holding(d.rng().integers(0, PARTS + 1, d.shape([1, 1, 1, 0], 5)) / PARTS)
        options = given(axis=perhaps_axes(d, shape), overwrite_input=d.sometimes() or None)
        return [fill(d, shape), shares], options

    return drawing(draw)


def for_each_share(
    a: Array,
    b: Array,
    *,
    axis: int | Shape | None = None,
    keepdims: bool = False,
    overwrite_input: bool = False,
) -> Gathered:
    need(b.ndim <= 1, "the probabilities are not a vector")
    inner, (rows,), _ = of_some(a, axis=axis, keepdims=keepdims)
    shape = (*b.shape, *inner)
    every_row = np.broadcast_to(rows, (*b.shape, *rows.shape))
    return Gathered(shape, [every_row, spread(shape, b, 0, len(inner))])


def has_exact_shares(case: Case) -> bool:
    return bool(np.isin(case.operands[1].values, np.arange(PARTS + 1) / PARTS).all())


def with_weights(fill: Fill) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        shape = d.shape(most=MAX_LONG, least=1)
        a, axis = fill(d, shape), perhaps_axes(d, shape)
        if axis is not None and d.flip():
            shape = tuple(shape[i] for i in np.atleast_1d(axis))
        if one_in_four(d):
            return [a, d.array(shape, lambda x: np.abs(np.nan_to_num(x)))], given(axis=axis)
        return [a, d.holding(d.rng().choice([0, 1, 1, 2, 3, 9], shape))], given(axis=axis)

    return drawing(draw)


def numbers_and_weights(
    a: Array, b: Array, *, axis: int | Shape | None = None, keepdims: bool = False
) -> Gathered:
    each = [of_some(x, axis=axis, keepdims=keepdims) for x in (a, laid_along(b, a.shape, axis))]
    return Gathered(each[0].shape, [x.pieces[0] for x in each])


def has_sound_weights(case: Case) -> bool:
    weights = cast(case.operands[1].values, "float64")
    return bool(((weights >= 0) & np.isfinite(weights)).all())


def weighted_quantile(numbers: Array, weights: Array, q: float) -> Any:
    """The least number at which the weights so far are that share of all."""
    places = [place for place in order(numbers) if not numbers[place].is_nan]
    amounts = [Fraction(weights[place].plain) for place in places]
    limits = float_format(weights[0].dtype if is_inexact(weights[0].dtype) else "float32")
    whole = sum(amounts)
    if not limits.tiny / limits.eps < whole < limits.largest / 2 or not (q or amounts[0]):
        raise Unspecified("no weight to speak of, or more than the dtype holds")
    are_exact = all(x.denominator == 1 and x <= MAX_WHOLE_WEIGHT for x in amounts)
    doubt, missing = (len(amounts) + 1) * Fraction(limits.eps) * whole, whole * Fraction(q)
    for rank, amount in enumerate(amounts[:-1]):
        missing -= amount
        if abs(missing) <= doubt and not are_exact:
            raise Undecided("rounding decides where the weights reach that share")
        if missing <= 0:
            return ranked(numbers, rank)[0]
    return ranked(numbers, len(amounts) - 1)[0]


def weighted_apis(name: str, q: str) -> list[Spelling]:
    """JAX takes weights only if they have the dtype of `q`."""
    rest = f'{NUMPY_AXES}, method="inverted_cdf", weights=b'
    in_jax = f"jax.numpy.{name}(a, ns.asarray({q}, b.dtype), {rest})"
    return [
        spelled(in_jax, takes=lambda case: all(x.dtype in FULL_FLOATS for x in case.arrays)),
        f"numpy.{name}(a, {q}, {rest})",
    ]


def by_arrays(nan: str) -> list[Op]:
    """`nan` is the prefix of those that skip NaN, or empty."""
    one_quantile = minding_nan(quantile, skips=bool(nan))

    def of_share(numbers: Array, q: Any, *, method: str = "linear") -> Any:
        if not 0 <= q.plain <= 1:
            raise Unspecified("that is no probability")
        return one_quantile(numbers, q=q.plain, method=method)

    def of_weighted(numbers: Array, weights: Array, *, q: float) -> Any:
        is_lost = not nan and any(x.is_nan for x in numbers)
        return NAN if is_lost else weighted_quantile(numbers, weights, q)

    details: dict[str, Any] = {"result_dtype": ResultDtype.UNRULED, "is_order_free": False}
    overwritten = "a.copy() if overwrite_input else a"
    return [
        reduction(
            f"{nan}quantiles",
            of_share,
            *quantile_apis(nan, "b", overwritten, "overwrite_input=overwrite_input"),
            arguments=with_shares(fill_for(nan)),
            gather=for_each_share,
            dtypes=FULL_FLOATS,
            choices={**KEEPDIMS, "method": METHODS},
            requires=has_exact_shares,
            is_structured=True,
            **details,
        ),
        reduction(
            f"weighted_{nan}quantile",
            of_weighted,
            *weighted_apis(f"{nan}quantile", "q"),
            *weighted_apis(f"{nan}percentile", "100 * q"),
            arguments=with_weights(fill_for(nan)),
            gather=numbers_and_weights,
            accuracy=Accuracy.EXACT,
            dtypes=REALS,
            choices={**KEEPDIMS, "q": SHARES},
            requires=has_sound_weights,
            is_structured=True,
            **details,
        ),
    ]


OPS = [*by_arrays(""), *by_arrays("nan")]
