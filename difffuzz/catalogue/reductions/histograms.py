"""Histograms, in equal bins or between given edges. A matrix has a point in each row."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from difffuzz.catalogue.reductions.bins import bin_between, content, ends_of, equal_bin, equal_edge
from difffuzz.catalogue.reductions.declare import MAX_PAST_HALF, minds_gaps, with_gaps
from difffuzz.catalogue.reductions.operands import nans_replaced, one_in_four, with_hits
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_LONG, Drawing, drawing
from difffuzz.generate.values import draw_dense
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import FLOATS, FULL_FLOATS, REALS, Array, Shape, is_inexact
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.gathers import ArrayOption, Gathered, need, spread
from difffuzz.ops.op import Accuracy, ResultDtype, family

BINS = (4, 1, 8, 7, 10)
SPANS = ((0, 8), (-4, 4), (-1, 10), (0, 256))
MAX_BINS, MAX_END = 16, 256
TORCH_WEIGHTS = "weight=weights, density=density"
NUMPY_WEIGHTS = "weights=weights, density=density"
SPAN_PAIRS = "pairs(span) if span else None"


def accuracy_of(case: Case) -> Accuracy:
    return Accuracy.STEPS if case.array_options or "density" in case.options else Accuracy.EXACT


def has_sound_dtypes(case: Case) -> bool:
    """Weights are floats, as NumPy warns that it adds them up in their own dtype."""
    positional, options = case.as_arguments(case.operands)
    wanted = case.dtype if is_inexact(case.dtype) else "float64"
    return all(x.dtype == case.dtype for x in positional) and all(
        x.dtype == wanted for x in options.values()
    )


counting = family(
    "reduction",
    accuracy=accuracy_of,
    dtypes=REALS,
    result_dtype=ResultDtype.WHOLE,
    requires=has_sound_dtypes,
    is_order_free=True,
)


def draw_weighting(d: Drawing, shape: Shape) -> dict[str, Any]:
    options: dict[str, Any] = {"density": True} if one_in_four(d) else {}
    dtype = d.dtype if is_inexact(d.dtype) else "float64"
    if dtype in d.scope.dtypes and d.pick(False, False, True):
        options["weights"] = draw_dense(d.draw, shape, dtype)
    return options


@drawing
def numbers(d: Drawing) -> Drawn:
    shape = d.shape([1, 1, 1, 2, 3], MAX_PAST_HALF)
    return [d.array(shape)], draw_weighting(d, shape)


@drawing
def points(d: Drawing) -> Drawn:
    shape = d.shape([1], 65)
    return [d.array((*shape, d.pick(2, 1, 3)))], draw_weighting(d, shape)


def draw_grid(d: Drawing) -> tuple[Dense, dict[str, Any]]:
    axes = d.pick(2, 1, 1, 2, 3)
    length = d.shape([1], MAX_PAST_HALF if axes < 3 else 65, least=3)[0]
    options: dict[str, Any] = {"bins": tuple(d.pick(2, 3, 4, 1, 5, 8) for _ in range(axes))}
    if d.flip():
        options["span"] = tuple(end for _ in range(axes) for end in d.pick(*SPANS))
    return d.array((length, axes)), options


@drawing
def points_on_grid(d: Drawing) -> Drawn:
    a, options = draw_grid(d)
    return [a], options | draw_weighting(d, a.shape[:1])


@drawing
def one_side_of_grid(d: Drawing) -> Drawn:
    a, options = draw_grid(d)
    return [a], options | {"column": d.integer(0, a.shape[1] - 1)}


@drawing
def points_and_edges(d: Drawing) -> Drawn:
    shape = d.shape([1], MAX_LONG, least=3)
    drawn = [nans_replaced(d.array((d.integer(3, 7),))) for _ in range(d.pick(1, 2))]
    edges = [d.holding(sorted(set(x.values.tolist()))) for x in drawn]
    columns = [with_hits(d, shape, x, d.dtype).values for x in edges]
    return [Dense(np.stack(columns, -1)), *edges], draw_weighting(d, shape)


def in_cells(shape: Shape, table: Array, weights: Array | None, *edges: Array) -> Gathered:
    need(table.ndim == 2 and 1 <= len(shape) == table.shape[1] <= 3, "these are not points")
    need(weights is None or weights.shape == table.shape[:1], "one weight for each point")
    rows = (None if x is None else spread(shape, x, 1, len(shape)) for x in (*table.T, *edges))
    for_each_cell = None if weights is None else spread(shape, weights, 1, len(shape))
    return with_gaps(shape, for_each_cell, *rows, told=lambda at: (at,))


def of_numbers(a: Array, *, bins: int, weights: ArrayOption = None) -> Gathered:
    need(a.ndim and (weights is None or weights.shape == a.shape), "one weight for each number")
    return in_cells((bins,), a.reshape(-1, 1), None if weights is None else weights.ravel())


def of_points(a: Array, *, bins: int, weights: ArrayOption = None) -> Gathered:
    return in_cells((bins,) * a.shape[1], a, weights)


def on_grid(
    a: Array, *, bins: Shape, span: Shape | None = None, weights: ArrayOption = None
) -> Gathered:
    need(all(1 <= x <= MAX_BINS for x in bins), "too few bins, or too many")
    if span is not None:
        need(len(span) == 2 * len(bins), "each axis has two ends")
        ends = zip(span[::2], span[1::2], strict=True)
        need(all(-MAX_END <= low < high <= MAX_END for low, high in ends), "no such range")
    return in_cells(bins, a, weights)


def along_one_side(a: Array, *, bins: Shape, column: int, span: Shape | None = None) -> Gathered:
    need(on_grid(a, bins=bins, span=span) and column >= 0, "there is no such column")
    shape = (bins[column] + 1,)
    return Gathered(shape, [spread(shape, a[:, column], 1, 1)], lambda at: at)


def between_edges(
    a: Array, b: Array, c: Array | None = None, *, weights: ArrayOption = None
) -> Gathered:
    edges = [x for x in (b, c) if x is not None]
    need(all(x.ndim == 1 and len(x) > 1 for x in edges), "there are no bins")
    return in_cells(tuple(len(x) - 1 for x in edges), a, weights, *edges)


def has_rising_edges(case: Case) -> bool:
    edges = (x.values for x in case.operands[1 : case.positional])
    return has_sound_dtypes(case) and all((x[1:] > x[:-1]).all() for x in edges)


@minds_gaps
def in_equal_bins(
    at: Shape, weights: Any, *columns: Array, bins: int, span: Shape, density: bool = False
) -> Any:
    cell = [equal_bin(place, bins, x, span) for place, x in zip(at, columns, strict=True)]
    return content(cell, columns, weights, density=density)


@minds_gaps
def in_grid(
    at: Shape,
    weights: Any,
    *columns: Array,
    bins: Shape,
    span: Shape | None = None,
    density: bool = False,
) -> Any:
    cell = [equal_bin(at[i], bins[i], x, ends_on(i, span)) for i, x in enumerate(columns)]
    return content(cell, columns, weights, density=density)


@minds_gaps
def in_given_bins(at: Shape, weights: Any, *rows: Array, density: bool = False) -> Any:
    columns, edges = rows[: len(at)], rows[len(at) :]
    return content(list(map(bin_between, at, edges)), columns, weights, density=density)


def edge(place: int, numbers: Array, *, bins: Shape, column: int, span: Shape | None = None) -> Any:
    return equal_edge(place, bins[column], *ends_of(numbers, ends_on(column, span)))


def ends_on(axis: int, span: Shape | None) -> Sequence[int] | None:
    return span and span[2 * axis : 2 * axis + 2]


def call(text: str, axes: int = 0) -> list[Api]:
    """Of points with so many coordinates, if it matters. torch has kernels for few dtypes."""
    dtypes = FLOATS if "histc" in text else FULL_FLOATS if text.startswith("torch") else REALS
    return spelled(
        text, takes=lambda case: case.dtype in dtypes and axes in (0, case.operands[0].shape[-1])
    )


def grid_calls(weights: bool, then: Callable[[str], str]) -> list[list[Api]]:
    """`then` says which part of the result to take, given the function's name."""
    in_torch, in_numpy = (TORCH_WEIGHTS, NUMPY_WEIGHTS) if weights else ("", "")
    calls = [
        ("torch.histogram", f"a[:, 0], bins[0], range=span, {in_torch}", 1),
        ("xp.histogram", f"a[:, 0], bins[0], range=span, {in_numpy}", 1),
        ("xp.histogram2d", f"a[:, 0], a[:, 1], bins, range={SPAN_PAIRS}, {in_numpy}", 2),
        ("torch.histogramdd", f"a, bins, range=span, {in_torch}", 0),
        ("xp.histogramdd", f"a, bins, range={SPAN_PAIRS}, {in_numpy}", 0),
    ]
    return [call(f"{path}({text}){then(path)}", axes) for path, text, axes in calls]


def edges_from(path: str) -> str:
    return "[1][column]" if path.endswith("dd") else "[1 + column]"


EQUAL_BINS = {"bins": BINS, "span": SPANS}
ALL_EDGES = "[b] if shapes[0][1] == 1 else [b, c]"

OPS = [
    counting(
        "histogram",
        in_equal_bins,
        call(f"torch.histogram(a, bins, range=span, {TORCH_WEIGHTS})[0]"),
        f"xp.histogram(a, bins, range=span, {NUMPY_WEIGHTS})[0]",
        call("torch.histc(a, bins, span[0], span[1])"),
        arguments=numbers,
        gather=of_numbers,
        choices=EQUAL_BINS,
    ),
    counting(
        "histogramdd",
        in_equal_bins,
        call(
            "torch.histogramdd(a, [bins] * shapes[0][1], range=span * shapes[0][1], "
            f"{TORCH_WEIGHTS})[0]"
        ),
        f"xp.histogramdd(a, bins, range=[span] * shapes[0][1], {NUMPY_WEIGHTS})[0]",
        arguments=points,
        gather=of_points,
        choices=EQUAL_BINS,
    ),
    counting(
        "histogram_on_grid",
        in_grid,
        *grid_calls(True, lambda path: "[0]"),
        call("torch.histc(a[:, 0], bins[0], span[0] if span else 0, span[1] if span else 0)", 1),
        arguments=points_on_grid,
        gather=on_grid,
    ),
    counting(
        "histogram_bin_edges",
        edge,
        "xp.histogram_bin_edges(a[:, column], bins[column], pairs(span)[column] if span else None)",
        *grid_calls(False, edges_from),
        arguments=one_side_of_grid,
        gather=along_one_side,
        accuracy=Accuracy.STEPS,
        result_dtype=ResultDtype.UNRULED,
        differentiable=False,
    ),
    counting(
        "histogram_by_edges",
        in_given_bins,
        call(f"torch.histogram(a[:, 0], b, {TORCH_WEIGHTS})[0]", 1),
        call(f"xp.histogram(a[:, 0], b, {NUMPY_WEIGHTS})[0]", 1),
        call(f"xp.histogram2d(a[:, 0], a[:, 1], [b, c], {NUMPY_WEIGHTS})[0]", 2),
        call(f"torch.histogramdd(a, {ALL_EDGES}, {TORCH_WEIGHTS})[0]"),
        call(f"xp.histogramdd(a, {ALL_EDGES}, {NUMPY_WEIGHTS})[0]"),
        arguments=points_and_edges,
        gather=between_edges,
        requires=has_rising_edges,
        is_order_free=False,
        is_structured=True,
    ),
]
