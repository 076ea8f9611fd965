"""Running sums, products and extremes; differences and their integrals."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from difffuzz.catalogue.reductions.extremes import extreme
from difffuzz.catalogue.reductions.sums import without_nan
from difffuzz.exact.terms import logsumexp, product, running_total, stored
from difffuzz.generate.drawing import MAX_LONG, WITH_AXES, Drawing, arrays
from difffuzz.model.dtypes import FLOATS, INEXACT, NUMBERS, REALS, Array
from difffuzz.ops import gathers
from difffuzz.ops.gathers import NOTHING, Gathered, need
from difffuzz.ops.op import Accuracy, Op, ResultDtype, family

scan = family(
    "scan",
    arguments=arrays(ranks=WITH_AXES, most=MAX_LONG, axis=Drawing.axis),
    accuracy=Accuracy.STEPS,
    result_dtype=ResultDtype.COMMON_IF_INEXACT,
)


def windows(a: Array, axis: int, length: int, before: int = 0) -> Array:
    """Each run of so many neighbours along the axis, after some padding."""
    widths = [(before * (i == axis % a.ndim), 0) for i in range(a.ndim)]
    return sliding_window_view(np.pad(a, widths, constant_values=NOTHING), length, axis)


def prefixes(a: Array, *, axis: int, reverse: bool = False) -> Gathered:
    if (side := a.shape[axis]) == 0:
        return Gathered(a.shape, [a[..., None]])
    turned: Any = (lambda x: np.flip(x, axis % a.ndim)) if reverse else np.asarray
    return Gathered(a.shape, [turned(windows(turned(a), axis, side, side - 1))])


def running(name: str, fold: Callable[[Array], Any], *apis: str, lax: str = "", **more: Any) -> Op:
    in_lax = [f"jax.lax.{lax}(a, axis % rank, reverse=reverse)"] if lax else []
    choices = {"reverse": (True,)} if lax else {}
    return scan(
        name, lambda x: fold(stored(x)), *apis, *in_lax, gather=prefixes, choices=choices, **more
    )


def neighbours(a: Array, *, axis: int, n: int = 1) -> Gathered:
    piece = windows(a, axis, n + 1)
    return Gathered(piece.shape[:-1], [piece])


def slope(place: int, y: Array, *, spacing: float = 1.0, edge_order: int = 1) -> Any:
    """Central inside, and one-sided at the ends."""
    if 0 < place < len(y) - 1:
        return (y[place + 1] - y[place - 1]) / (2 * spacing)
    sign, y = (-1, y[::-1]) if place else (1, y)
    if edge_order == 1:
        return (y[1] - y[0]) * sign / spacing
    return (y[1] * 4 - y[0] * 3 - y[2]) * sign / (2 * spacing)


def near_each(a: Array, *, axis: int, edge_order: int = 1) -> Gathered:
    side = a.shape[axis]
    need(side > edge_order, "the axis is too short")
    starts = np.clip(np.arange(side) - 1, 0, max(side - 3, 0))
    piece = np.take(windows(a, axis, min(side, 3)), starts, axis % a.ndim)
    return Gathered(a.shape, [piece], lambda at: (at[axis] - int(starts[at[axis]]),))


def area(y: Array, x: Array | None = None, *, dx: float = 1.0) -> Any:
    y, widths = stored(y), dx if x is None else np.diff(stored(x))
    return running_total((y[1:] + y[:-1]) * widths) / 2


def whole_curves(a: Array, b: Array | None = None, *, axis: int, dx: float = 1.0) -> Gathered:
    need(b is None or (b.shape == a.shape and dx == 1), "the points do not go with the values")
    return gathers.reductions(a, *([] if b is None else [b]), axis=axis)


def curves_so_far(a: Array, b: Array | None = None, *, axis: int, dx: float = 1.0) -> Gathered:
    need(whole_curves(a, b, axis=axis, dx=dx) and a.shape[axis], "there is no curve")
    rest = (*(slice(None),) * (axis % a.ndim), slice(1, None))
    pieces = [prefixes(x, axis=axis).pieces[0][rest] for x in (a, b) if x is not None]
    return Gathered(pieces[0].shape[:-1], pieces)


RUNNING_EXTREME: dict[str, Any] = {
    "accuracy": Accuracy.EXACT,
    "dtypes": REALS,
    "result_dtype": ResultDtype.COMMON,
}
CURVE: dict[str, Any] = {
    "arguments": arrays([1, 2], WITH_AXES, axis=Drawing.axis),
    "choices": {"dx": (0.5, 3.0, 0.1)},
    "dtypes": FLOATS,
    "finite_only": True,
}

OPS = [
    running(
        "cumsum",
        running_total,
        "torch.cumsum(a, axis)",
        "xp.cumsum(a, axis)",
        "xp.cumulative_sum(a, axis=axis)",
        lax="cumsum",
    ),
    running(
        "cumprod",
        product,
        "torch.cumprod(a, axis)",
        "xp.cumprod(a, axis)",
        "xp.cumulative_prod(a, axis=axis)",
        lax="cumprod",
    ),
    running(
        "nancumsum",
        lambda x: running_total(without_nan(x, 0)),
        "xp.nancumsum(a, axis)",
        dtypes=INEXACT,
    ),
    running(
        "cummax",
        lambda x: extreme(max, x),
        "torch.cummax(a, axis)[0]",
        lax="cummax",
        **RUNNING_EXTREME,
    ),
    running(
        "cummin",
        lambda x: extreme(min, x),
        "torch.cummin(a, axis)[0]",
        lax="cummin",
        **RUNNING_EXTREME,
    ),
    running(
        "logcumsumexp",
        lambda x: logsumexp(x, in_sequence=True),
        "torch.logcumsumexp(a, axis)",
        lax="cumlogsumexp",
        dtypes=FLOATS,
    ),
    scan(
        "diff",
        lambda run: np.diff(run, len(run) - 1)[0],
        "torch.diff(a, n=n, dim=axis)",
        "xp.diff(a, n=n, axis=axis)",
        gather=neighbours,
        dtypes=NUMBERS,
        result_dtype=ResultDtype.COMMON,
        choices={"n": (2, 3)},
    ),
    scan(
        "gradient",
        slope,
        "torch.gradient(a, spacing=spacing, dim=axis, edge_order=edge_order)[0]",
        "xp.gradient(a, spacing, axis=axis, edge_order=edge_order)",
        gather=near_each,
        dtypes=INEXACT,
        choices={"spacing": (0.5, 3.0), "edge_order": (2,)},
        finite_only=True,
    ),
    scan(
        "trapezoid",
        area,
        "torch.trapezoid(a, x=b, dx=dx, dim=axis)",
        "xp.trapezoid(a, x=b, dx=dx, axis=axis)",
        "scipy.integrate.trapezoid(a, x=b, dx=dx, axis=axis)",
        gather=whole_curves,
        **CURVE,
    ),
    scan(
        "cumulative_trapezoid",
        area,
        "torch.cumulative_trapezoid(a, x=b, dx=dx, dim=axis)",
        "scipy.integrate.cumulative_trapezoid(a, x=b, dx=dx, axis=axis)",
        gather=curves_so_far,
        **CURVE,
    ),
]
