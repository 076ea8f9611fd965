"""Arrays as sets of numbers, and the places of what is not zero."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from difffuzz.catalogue.reductions.distinct import distinct
from difffuzz.catalogue.reductions.operands import (
    are_comparable,
    has_common_integer,
    has_nan,
    has_no_subnormals,
    nans_replaced,
    one_in_four,
    with_hits,
    with_ties,
    with_zeros,
    without_repeats,
)
from difffuzz.catalogue.reductions.padding import (
    PADDING,
    draw_padding,
    known,
    or_fill_value,
    padded_to,
)
from difffuzz.catalogue.reductions.searching import is_as_assumed, is_sorted, sortable
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import DTYPES, REALS, Array, cast
from difffuzz.ops.gathers import NOTHING, Gather, Gathered, need
from difffuzz.ops.op import Op, ResultDtype, unchanged

Combine = Callable[[Any, Any], Any]  # an operator of Python's sets


def overlapping(*, may_be_unique: bool) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        a = nans_replaced(with_ties(d, d.shape([1, 1, 1, 2], 129)))
        b = nans_replaced(with_hits(d, d.shape([1, 1, 1, 2], 129), a))
        if not (may_be_unique and one_in_four(d)):
            return [a, b], draw_padding(d)
        a, b = without_repeats(d, a), without_repeats(d, b)
        a = d.holding(np.sort(sortable(a.values))) if d.flip() else a
        return [a, b], {"assume_unique": True, **draw_padding(d)}

    return drawing(draw)


def first_positions(positions: Array, values: Array) -> dict[Any, int]:
    """Of each distinct number."""
    return dict(zip(values.ravel().tolist()[::-1], positions.ravel().tolist()[::-1], strict=True))


def combining(combine: Combine) -> Gather:
    def gather(a: Array, b: Array, *, values: list[Array], size: int | None = None) -> Gathered:
        ours, theirs = map(first_positions, (a, b), values)
        found = theirs | ours
        places = [found[x] for x in sorted(combine(ours.keys(), theirs.keys()))]
        # JAX's docs say of which numbers the least is the padding, except in a difference.
        least = places[0] if places and combine is not operator.sub else NOTHING
        piece = np.array(padded_to(size, places, NOTHING), int)
        return Gathered(piece.shape, [piece, np.full_like(piece, least)])

    return gather


def member(x: Any, least: Any, *, fill_value: int | None = None) -> Any:
    return or_fill_value(x, least if fill_value is None and least.stored else fill_value)


def assuming(
    x: Any, least: Any, *, fill_value: int | None = None, assume_unique: bool = False
) -> Any:
    return member(x, least, fill_value=fill_value)


def places_in_common(
    a: Array,
    b: Array,
    *,
    values: list[Array],
    of_second: bool = False,
    assume_unique: bool = False,
    size: int | None = None,
    fill_value: int | None = None,
) -> Gathered:
    ours, theirs = (first_positions(np.arange(x.size), x) for x in values)
    places = [(theirs if of_second else ours)[x] for x in sorted(ours.keys() & theirs.keys())]
    answers = padded_to(size, places, None)
    return Gathered((len(answers),), [], lambda at: (answers[at[0]],))


def are_sets(case: Case) -> bool:
    """Numbers that promotion made equal would change the result's shape, as would NaNs."""
    are_plain = has_no_subnormals(case) and has_common_integer(case) and not has_nan(case)
    return are_plain and are_comparable(case) and is_as_assumed(case) and has_sound_padding(case)


def has_sound_padding(case: Case) -> bool:
    return "size" in case.options or "fill_value" not in case.options


def gives_sorted_difference(case: Case) -> bool:
    """Told that they are distinct, it keeps the numbers in their order."""
    is_kept = case.options.get("assume_unique") and not is_sorted(case.operands[0].values.ravel())
    return are_sets(case) and not is_kept


SETS: dict[str, Any] = {
    "arguments": overlapping(may_be_unique=True),
    "dtypes": REALS,
    "requires": are_sets,
}


def of_two_sets(name: str, combine: Combine, **details: Any) -> Op:
    assumed = "" if combine is operator.or_ else "assume_unique=assume_unique, "
    return distinct(
        name,
        assuming if assumed else member,
        f"jax.numpy.{name}(a, b, {assumed}{PADDING})",
        f"numpy.{name}(a, b, {assumed})",
        gather=combining(combine),
        **SETS
        | {
            "arguments": overlapping(may_be_unique=bool(assumed)),
            "result_dtype": ResultDtype.COMMON,
        }
        | details,
    )


@drawing
def partly_zero(d: Drawing) -> Drawn:
    return [with_zeros(d, d.shape(WITH_AXES))], draw_padding(d)


def nonzero_places(
    a: Array, *, values: list[Array], size: int | None = None, fill_value: int = 0
) -> Gathered:
    need(a.ndim, "the libraries disagree on an array with no axes")
    found = np.argwhere(cast(values[0], "complex128") != 0).tolist()
    places = np.array(padded_to(size, found, [fill_value] * a.ndim), int).reshape(-1, a.ndim)
    return Gathered(places.shape, [], lambda at: (int(places[at]),))


COMMON_PLACES = "intersect1d(a, b, assume_unique=assume_unique, return_indices=True"
PLACES: dict[str, Any] = {
    "arguments": partly_zero,
    "gather": nonzero_places,
    "dtypes": DTYPES,
    "requires": lambda case: has_no_subnormals(case) and has_sound_padding(case),
}

OPS = [
    of_two_sets("union1d", operator.or_),
    of_two_sets("intersect1d", operator.and_),
    of_two_sets("setxor1d", operator.xor),
    of_two_sets(
        "setdiff1d", operator.sub, result_dtype=ResultDtype.FIRST, requires=gives_sorted_difference
    ),
    distinct(
        "intersect1d_indices",
        known,
        f"jax.numpy.{COMMON_PLACES}, {PADDING})[1 + of_second]",
        f"numpy.{COMMON_PLACES})[1 + of_second]",
        gather=places_in_common,
        choices={"of_second": (True,)},
        **SETS,
    ),
    distinct(
        "nonzero",
        unchanged,
        "torch.nonzero",
        f"ns.stack(jax.numpy.nonzero(a, {PADDING}), -1)",
        "ns.stack(numpy.nonzero(a), -1)",
        "ns.stack(torch.where(a), -1)",
        f"ns.stack(jax.numpy.where(a, {PADDING}), -1)",
        "ns.stack(numpy.where(a), -1)",
        **PLACES,
    ),
    distinct(
        "argwhere",
        unchanged,
        "torch.argwhere",
        f"jax.numpy.argwhere(a, {PADDING})",
        "numpy.argwhere",
        "ns.stack(torch.nonzero(a, as_tuple=True), -1)",
        **PLACES,
    ),
]
