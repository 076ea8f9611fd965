"""Running sums, products and extremes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from difffuzz.catalogue.reductions.declare import ANY_DTYPE, converts_soundly, without_nan
from difffuzz.catalogue.reductions.extremes import Choose, extreme
from difffuzz.catalogue.reductions.operands import Fill, fill_for, one_array
from difffuzz.catalogue.reductions.selection import Fold
from difffuzz.exact.order import place_of
from difffuzz.exact.terms import logsumexp, product, running_total, stored
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import MAX_LONG, MAX_SHORT, WITH_AXES, Drawing, arrays, drawing
from difffuzz.model.dtypes import FLOATS, ORDERED, Array
from difffuzz.ops.gathers import NOTHING, Gathered, need
from difffuzz.ops.op import Accuracy, Op, ResultDtype, family


def windows(a: Array, axis: int, length: int, before: int = 0) -> Array:
    """Each run of so many neighbours along the axis, after some padding."""
    widths = [(before * (i == axis % a.ndim), 0) for i in range(a.ndim)]
    return sliding_window_view(np.pad(a, widths, constant_values=NOTHING), length, axis)


def prefixes(a: Array, *, axis: int) -> Gathered:
    side = a.shape[axis]
    return Gathered(a.shape, [windows(a, axis, side, side - 1) if side else a[..., None]])


def from_either_end(a: Array, *, axis: int, reverse: bool = False) -> Gathered:
    if not reverse:
        return prefixes(a, axis=axis)
    (piece,) = prefixes(np.flip(a, axis), axis=axis).pieces
    return Gathered(a.shape, [np.flip(piece, axis % a.ndim)])


def perhaps_from_nothing(
    a: Array, *, axis: int, reverse: bool = False, include_initial: bool = False
) -> Gathered:
    if include_initial:
        need(not reverse, "no library has both")
        a = np.insert(a, 0, NOTHING, axis)
    return from_either_end(a, axis=axis, reverse=reverse)


scan = family(
    "scan",
    arguments=arrays(ranks=WITH_AXES, most=MAX_LONG, axis=Drawing.axis),
    gather=prefixes,
    accuracy=Accuracy.STEPS,
    result_dtype=ResultDtype.COMMON_IF_INEXACT,
)


def along_axis(fill: Fill, *rare: str) -> Arguments:
    """Now and then with one of these options, each of which few APIs have."""

    def draw(d: Drawing) -> Drawn:
        shape = d.shape(WITH_AXES, MAX_LONG)
        is_switched = d.pick(False, False, True)
        switches = {d.pick(*rare): True} if rare and is_switched else {}
        return [fill(d, shape)], {"axis": d.axis(shape), **switches}

    return drawing(draw)


def in_lax(name: str) -> str:
    return f"jax.lax.{name}(a, axis % rank, reverse=reverse)"


def of_stored(fold: Fold) -> Callable[[Array], Any]:
    return lambda numbers: fold(stored(numbers))


def accumulations(word: str, fold: Fold) -> list[Op]:
    name, details = f"cum{word}", dict[str, Any](choices=ANY_DTYPE, requires=converts_soundly)
    folds = {name: of_stored(fold), f"nan{name}": of_stored(lambda x: fold(without_nan(x)))}
    return [
        scan(
            name,
            folds[name],
            f"torch.{name}(a, axis, dtype=dtype)",
            f"xp.{name}(a, axis, dtype=dtype)",
            f"xp.cumulative_{word}(a, axis=axis, dtype=dtype, include_initial=include_initial)",
            in_lax(name),
            arguments=along_axis(Drawing.array, "reverse", "include_initial"),
            gather=perhaps_from_nothing,
            **details,
        ),
        scan(
            f"nan{name}",
            folds[f"nan{name}"],
            f"xp.nan{name}(a, axis, dtype=dtype)",
            arguments=along_axis(fill_for("nan")),
            **details,
        ),
        *(
            scan(
                f"{each}_flat",
                formula,
                f"xp.{each}(a, dtype=dtype)",
                arguments=one_array(fill_for(each), lambda d, shape: None, most=MAX_SHORT),
                gather=lambda a: prefixes(a.ravel(), axis=0),
                **details,
            )
            for each, formula in folds.items()
        ),
    ]


def running_extremes(choose: Choose) -> list[Op]:
    name = f"cum{choose.__name__}"
    details: dict[str, Any] = {"accuracy": Accuracy.EXACT, "dtypes": ORDERED}
    return [
        scan(
            name,
            of_stored(lambda x: extreme(choose, x)),
            f"torch.{name}(a, axis)[0]",
            in_lax(name),
            gather=from_either_end,
            choices={"reverse": (True,)},
            result_dtype=ResultDtype.COMMON,
            **details,
        ),
        scan(
            f"{name}_indices",
            of_stored(lambda x: place_of(extreme(choose, x), x)),
            f"torch.{name}(a, axis)[1]",
            result_dtype=ResultDtype.WHOLE,
            **details,
        ),
    ]


OPS = [
    *accumulations("sum", running_total),
    *accumulations("prod", product),
    *running_extremes(max),
    *running_extremes(min),
    scan(
        "logcumsumexp",
        of_stored(lambda x: logsumexp(x, in_sequence=True)),
        "torch.logcumsumexp(a, axis)",
        in_lax("cumlogsumexp"),
        gather=from_either_end,
        choices={"reverse": (True,)},
        dtypes=FLOATS,
    ),
]
