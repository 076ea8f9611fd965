"""Distinct values, membership, and the places of what is not zero."""

from typing import Any

import numpy as np

from difffuzz.exact.number import Number
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, arrays, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import DTYPES, REALS, Array, cast, float_format, is_inexact
from difffuzz.ops.gathers import Gathered, need, spread
from difffuzz.ops.op import Accuracy, Op, ResultDtype, family, unchanged


def has_no_subnormals(case: Case) -> bool:
    """JAX takes them for zeros, which here would change the result's shape."""
    sizes = np.abs(cast(case.operands[0].repeating_unit, "complex128").view(np.float64))
    return (
        not is_inexact(case.dtype)
        or not ((sizes > 0) & (sizes < float_format(case.dtype).tiny)).any()
    )


sets = family(
    "sorting",
    arguments=arrays(),
    accuracy=Accuracy.EXACT,
    dtypes=REALS,
    result_dtype=ResultDtype.WHOLE,
    requires=has_no_subnormals,
)


def each_distinct(a: Array, *, values: list[Array]) -> Gathered:
    numbers = values[0].ravel().tolist()
    need(all(x == x for x in numbers), "the libraries disagree on whether NaNs are distinct")
    shape = (len(set(numbers)),)
    return Gathered(shape, [spread(shape, a.ravel(), 1, 1)], lambda at: at)


def each_among_all(a: Array, *, values: list[Array]) -> Gathered:
    each_distinct(a, values=values)
    return Gathered(a.shape, [a, spread(a.shape, a.ravel(), 1, a.ndim)])


def distinct(numbers: Array) -> list[Any]:
    return sorted({x.plain for x in numbers})


def places_of(rank: int, numbers: Array) -> list[int]:
    value = distinct(numbers)[rank]
    return [place for place, x in enumerate(numbers) if x.plain == value]


def of_distinct(name: str, formula: Any, *apis: str, **details: Any) -> Op:
    return sets(name, formula, *apis, **{"gather": each_distinct, **details})


def inverse(x: Number, numbers: Array) -> int:
    return distinct(numbers).index(x.plain)


def nonzero_places(a: Array, *, values: list[Array]) -> Gathered:
    need(a.ndim, "the libraries disagree on an array with no axes")
    places = np.argwhere(cast(values[0], "complex128") != 0)
    return Gathered(places.shape, [], lambda at: (int(places[at]),))


@drawing
def members(d: Drawing) -> Drawn:
    a, b = d.array(d.shape(most=129)), d.array(d.shape([1, 1, 2], 129))
    if a.size:
        hits = d.rng().choice(a.values.ravel(), b.shape)
        b = b.with_values(np.where(d.rng().random(b.shape) < 0.5, hits, b.values))
    return [a, b], {}


PLACES: dict[str, Any] = {
    "arguments": arrays(ranks=WITH_AXES),
    "gather": nonzero_places,
    "dtypes": DTYPES,
}

OPS = [
    of_distinct(
        "unique",
        lambda rank, numbers: distinct(numbers)[rank],
        "torch.unique",
        "xp.unique",
        "ns.sort(xp.unique_values(a))",
        result_dtype=ResultDtype.COMMON,
        differentiable=False,
    ),
    of_distinct(
        "unique_counts",
        lambda rank, numbers: len(places_of(rank, numbers)),
        "torch.unique(a, return_counts=True)[1]",
        "xp.unique_counts(a).counts",
    ),
    of_distinct(
        "unique_indices",
        lambda rank, numbers: places_of(rank, numbers)[0],
        "xp.unique_all(a).indices",
    ),
    of_distinct(
        "unique_inverse",
        inverse,
        "torch.unique(a, return_inverse=True)[1]",
        "xp.unique_inverse(a).inverse_indices",
        gather=each_among_all,
    ),
    sets(
        "isin",
        lambda x, others, *, invert=False: any(x.plain == y.plain for y in others) != invert,
        "torch.isin(a, b, invert=invert)",
        "xp.isin(a, b, invert=invert)",
        arguments=members,
        gather=lambda a, b: Gathered(a.shape, [a, spread(a.shape, b.ravel(), 1, a.ndim)]),
        choices={"invert": (True,)},
        result_dtype=ResultDtype.BOOL,
    ),
    sets("nonzero", unchanged, "torch.nonzero", "ns.stack(xp.nonzero(a), -1)", **PLACES),
    sets("argwhere", unchanged, "torch.argwhere", "xp.argwhere", **PLACES),
]
