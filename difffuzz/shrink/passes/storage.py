"""Passes that keep the numbers, and hold them more plainly."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from difffuzz.execute.failure import Failure
from difffuzz.model.case import Case, Dense, Operand, Scalar
from difffuzz.model.dtypes import DTYPES, as_complex, cast, component, kind
from difffuzz.model.errors import InvalidCase
from difffuzz.model.sparse import LAYOUTS, Sparse
from difffuzz.model.views import OUTPUT_MODES, VIEWS, View
from difffuzz.shrink import edits
from difffuzz.shrink.candidates import all_then_each, chunks, edited, if_sparse

# The search meets an elementwise fault in every dtype anyway, and each try may cost a compile.
_PLAINEST = ("float32", "float64", "int64", "complex64")


def plainer_forms(failure: Failure) -> Iterator[Case]:
    """Toward one call, on separate and contiguous operands, with a new result."""
    case = failure.case

    def viewed(view: View, operand: Operand) -> Operand:
        if isinstance(operand, Dense) and operand.view != "contiguous":
            return replace(operand, view=view)
        return operand

    yield from (
        replace(case, target=target) for target in OUTPUT_MODES[: OUTPUT_MODES.index(case.target)]
    )
    if case.context != "plain":
        yield from (replace(case, context="plain"), replace(case, context="vmap"))
    yield from (replace(case, iterations=x) for x in (1, 2, 3) if x < case.iterations)
    if case.aliases:
        yield replace(case, aliases=())
    if case.cotangent_view != "contiguous":
        yield from (replace(case, cotangent_view=view) for view in ("contiguous", "transposed"))
    for view in VIEWS if case.views else ():
        yield from all_then_each(case, partial(viewed, view))


def tidy_entries(failure: Failure) -> Iterator[Case]:
    def unhybrid(array: Sparse) -> Sparse:
        return edits.in_layout(array, array.layout, hybrid=False)

    def unblock(array: Sparse) -> Sparse:
        return edits.in_layout(array, array.layout)

    def store_everything(array: Sparse) -> Operand:
        return array if len(array.coords) else edits.filled(array, array.shape)

    tidyings = (edits.canonical, edits.in_order, edits.without_duplicates)
    for edit in (*tidyings, unhybrid, unblock, store_everything):
        yield from all_then_each(failure.case, if_sparse(edit))


def plainer_layouts(failure: Failure) -> Iterator[Case]:
    for layout in LAYOUTS:
        for hybrid in (False, True):
            edit = if_sparse(edits.in_layout, layout, hybrid=hybrid)
            yield from all_then_each(failure.case, edit)


def plainer_kinds(failure: Failure) -> Iterator[Case]:
    """A dense array in place of a sparse one or a Python number."""
    case = failure.case
    for place, operand in reversed(list(enumerate(case.operands))):
        if isinstance(operand, Scalar):
            for dtype in dict.fromkeys([case.dtype, _in_precision(operand.dtype, case.dtype)]):
                yield case.with_operand(place, Dense(cast(operand.values, dtype).reshape(1)))
        elif isinstance(operand, Sparse):
            dense = operand.to_dense()
            yield case.with_operand(place, Dense(np.where(dense == 0, np.ones_like(dense), dense)))
            yield case.with_operand(place, Dense(dense))


def plainer_dtypes(failure: Failure) -> Iterator[Case]:
    if not failure.judge.op.elementwise:
        yield from edited(failure.case, lambda _, operand: _with_parts_added(operand))
    for dtype in _PLAINEST if failure.judge.op.elementwise else DTYPES:
        yield from all_then_each(failure.case, partial(edits.in_dtype, dtype=dtype))
        yield from edited(failure.case, partial(_with_precision, dtype))


def drop_entries(failure: Failure) -> Iterator[Case]:
    for place, operand in enumerate(failure.case.operands):
        if isinstance(operand, Sparse):
            for chunk in chunks(len(operand.coords)):
                with suppress(InvalidCase):
                    yield failure.case.with_operand(place, edits.without_entries(operand, chunk))


def _with_parts_added(operand: Operand) -> Operand:
    """Real, and still as large as it was, whichever part made it so."""
    if kind(operand.dtype) != "complex":
        return operand
    with np.errstate(all="ignore"):
        return operand.with_values(np.asarray(operand.values.real + operand.values.imag))


def _with_precision(like: str, _: int, operand: Operand) -> Operand:
    return edits.in_dtype(operand, _in_precision(operand.dtype, like))


def _in_precision(dtype: str, like: str) -> str:
    """Real or complex as `dtype` is, and as precise as `like`."""
    return as_complex(like) if kind(dtype) == "complex" else component(like)
