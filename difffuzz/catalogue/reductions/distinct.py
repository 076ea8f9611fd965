"""The distinct numbers or slices of an array, their places and their counts."""

from collections.abc import Callable
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from difffuzz.catalogue.reductions.declare import given
from difffuzz.catalogue.reductions.operands import has_nan, has_no_subnormals, with_ties
from difffuzz.catalogue.reductions.padding import (
    PADDING,
    draw_padding,
    known,
    or_fill_value,
    padded_to,
)
from difffuzz.exact.number import AnyOf
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import ORDERED, Array
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.gathers import NOTHING, Gather, Gathered, need, spread
from difffuzz.ops.op import Accuracy, Op, ResultDtype, family

distinct = family(
    "sorting",
    accuracy=Accuracy.EXACT,
    dtypes=ORDERED,
    result_dtype=ResultDtype.WHOLE,
    requires=has_no_subnormals,
    differentiable=False,
)


class Groups(NamedTuple):
    """The places of equal items, group by group as the result has them."""

    members: list[list[int]]
    loose: range = range(0)  # the groups of one NaN each, which may come in any order


def repetitive(*, is_padded: bool, has_axes: bool = True) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        shape = d.shape()
        axis = d.axis(shape) if has_axes and shape and d.pick(False, False, True) else None
        return [with_ties(d, shape, axis)], given(axis=axis) | (
            draw_padding(d) if is_padded else {}
        )

    return drawing(draw)


def items_of(values: Array, axis: int | None) -> list[Any]:
    if axis is None:
        return list(values.ravel().tolist())
    need(values.size and (values == values).all(), "no docs compare such slices")
    return [tuple(x.ravel().tolist()) for x in np.moveaxis(values, axis, 0)[:, None]]


def sorted_groups(items: list[Any], equal_nan: bool) -> Groups:
    places = sorted((i for i, x in enumerate(items) if x == x), key=items.__getitem__)
    members = [list(run) for _, run in groupby(places, items.__getitem__)]
    nans = [i for i, x in enumerate(items) if x != x]
    if equal_nan:
        return Groups([*members, nans] if nans else members)
    return Groups([*members, *([i] for i in nans)], range(len(members), len(members) + len(nans)))


def runs(items: list[Any]) -> Groups:
    need(all(x == x for x in items), "no docs say whether NaNs are distinct")
    return Groups([list(run) for _, run in groupby(range(len(items)), items.__getitem__)])


def with_all_of(a: Array, answers: list[Any], shape: tuple[int, ...]) -> Gathered:
    """The gather has worked the answers out. The inputs still say what kind of case it is."""
    table = np.fromiter(answers, object, len(answers)).reshape(shape)
    return Gathered(shape, [spread(shape, a.ravel(), 1, len(shape))], lambda at: (table[at],))


def firsts(a: Array, groups: Groups, axis: int | None, size: int | None) -> Gathered:
    items = a.ravel() if axis is None else np.moveaxis(a, axis, 0)
    items = np.insert(items, len(items), NOTHING, 0)  # so that NOTHING, as an index, gives itself
    places = padded_to(size, [each[0] for each in groups.members], NOTHING)
    picked, least = (
        np.moveaxis(items[x], 0, axis or 0) for x in (places, places[:1] * len(places))
    )
    return Gathered(picked.shape, [picked, least, spread(picked.shape, a.ravel(), 1, picked.ndim)])


def counts(a: Array, groups: Groups, axis: int | None, size: int | None) -> Gathered:
    answers = padded_to(size, list(map(len, groups.members)), None)
    return with_all_of(a, answers, (len(answers),))


def first_places(a: Array, groups: Groups, axis: int | None, size: int | None) -> Gathered:
    nans = [groups.members[rank][0] for rank in groups.loose]
    places = [AnyOf(nans) if i in groups.loose else x[0] for i, x in enumerate(groups.members)]
    answers = padded_to(size, places, None)
    return with_all_of(a, answers, (len(answers),))


def ranks(a: Array, groups: Groups, axis: int | None, size: int | None) -> Gathered:
    answers: dict[int, Any] = {}
    for rank, members in enumerate(groups.members):
        answer = AnyOf(groups.loose) if rank in groups.loose else rank
        answers |= dict.fromkeys(members, answer if size is None or rank < size else None)
    shape = a.shape if axis is None else (a.shape[axis],)
    return with_all_of(a, [answers[place] for place in sorted(answers)], shape)


Output = Callable[[Array, Groups, int | None, int | None], Gathered]


def of_sorted(output: Output) -> Gather:
    def gather(
        a: Array,
        *,
        values: list[Array],
        axis: int | None = None,
        equal_nan: bool = True,
        size: int | None = None,
        fill_value: int | None = None,
    ) -> Gathered:
        need(a.size if size is not None else fill_value is None, "there is no padding")
        return output(a, sorted_groups(items_of(values[0], axis), equal_nan), axis, size)

    return gather


def of_runs(output: Output) -> Gather:
    def gather(a: Array, *, values: list[Array], axis: int | None = None) -> Gathered:
        return output(a, runs(items_of(values[0], axis)), axis, None)

    return gather


def value(x: Any, least: Any, numbers: Array, *, fill_value: int | None = None) -> Any:
    return or_fill_value(x, least if fill_value is None else fill_value)


def answer(worked_out: Any, numbers: Array) -> Any:
    return known(worked_out)


def keeps_nans_apart(case: Case) -> bool:
    return case.options.get("equal_nan") is False or not has_nan(case)


def in_standard(call: str, **details: Any) -> list[Api]:
    """Of the array API standard's functions, to which no NaN equals another."""
    return spelled(call, implies="equal_nan beside", takes=keeps_nans_apart, **details)


def fields(field: str, *names: str, **details: Any) -> list[list[Api]]:
    calls = (f"jax.numpy.{{}}(a, {PADDING}).{field}", f"numpy.{{}}(a).{field}")
    return [in_standard(call.format(name), **details) for name in names for call in calls]


def calls_of_unique(item: str, alone: str, flags: str, in_torch: str) -> list[Any]:
    """With `beside`, it is asked for all of its results, of which `item` is the op's."""
    all_flags = "return_inverse=True, return_counts=True"

    def call(head: str, every: str, place: str) -> str:
        return f"{head}, {every})[{place}] if beside else {head}, {flags}){alone}"

    heads = [f"jax.numpy.unique(a, axis=axis, equal_nan=equal_nan, {PADDING}"]
    heads.append("numpy.unique(a, axis=axis, equal_nan=equal_nan")
    apis: list[Any] = [call(head, f"return_index=True, {all_flags}", item) for head in heads]
    if in_torch:
        text = call("torch.unique(a, dim=axis", all_flags, in_torch)
        apis.insert(0, spelled(text, implies="equal_nan", takes=lambda case: not has_nan(case)))
    return apis


def sorted_op(name: str, output: Output, *apis: Any, **details: Any) -> Op:
    return distinct(
        name,
        value if output is firsts else answer,
        *apis,
        arguments=repetitive(is_padded=True),
        gather=of_sorted(output),
        choices={"equal_nan": (False,), "beside": (True,)},
        **details,
    )


def consecutive_op(name: str, output: Output, formula: Any, call: str, **details: Any) -> Op:
    return distinct(
        f"unique_consecutive{name}",
        formula,
        call,
        arguments=repetitive(is_padded=False),
        gather=of_runs(output),
        choices={"beside": (True,)},
        **details,
    )


CONSECUTIVE = "torch.unique_consecutive(a, dim=axis"
VALUES: dict[str, Any] = {"result_dtype": ResultDtype.COMMON}

OPS = [
    sorted_op(
        "unique",
        firsts,
        *calls_of_unique("0", "", "", in_torch="0"),
        in_standard(f"jax.numpy.unique_values(a, {PADDING})"),
        in_standard("ns.sort(numpy.unique_values(a))"),
        *fields("values", "unique_all", "unique_counts", "unique_inverse", is_secondary=True),
        **VALUES,
    ),
    sorted_op(
        "unique_counts",
        counts,
        *calls_of_unique("3", "[1]", "return_counts=True", in_torch="2"),
        *fields("counts", "unique_counts"),
        *fields("counts", "unique_all", is_secondary=True),
    ),
    sorted_op(
        "unique_indices",
        first_places,
        *calls_of_unique("1", "[1]", "return_index=True", in_torch=""),
        *fields("indices", "unique_all"),
    ),
    sorted_op(
        "unique_inverse",
        ranks,
        *calls_of_unique("2", "[1]", "return_inverse=True", in_torch="1"),
        *fields("inverse_indices", "unique_inverse", "unique_all"),
    ),
    distinct(
        "unique_unsorted",
        lambda x, least, numbers: x,
        spelled("ns.sort(torch.unique(a, sorted=False))[0]", takes=lambda case: not has_nan(case)),
        "ns.sort(xp.unique(a, sorted=False))",
        arguments=repetitive(is_padded=False, has_axes=False),
        gather=lambda a, *, values: of_sorted(firsts)(a, values=values),
        **VALUES,
    ),
    consecutive_op(
        "",
        firsts,
        lambda x, least, numbers: x,
        f"{CONSECUTIVE}, return_counts=True)[0] if beside else {CONSECUTIVE})",
        **VALUES,
    ),
    consecutive_op(
        "_counts", counts, answer, f"{CONSECUTIVE}, return_inverse=beside, return_counts=True)[-1]"
    ),
    consecutive_op(
        "_inverse", ranks, answer, f"{CONSECUTIVE}, return_inverse=True, return_counts=beside)[1]"
    ),
]
