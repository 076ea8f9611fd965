"""Lookups with `max_norm`, which shorten the rows that they read, in the table itself."""

from typing import Any

import numpy as np

from difffuzz.catalogue.networks.declare import (
    check,
    each_one_in_three,
)
from difffuzz.catalogue.networks.distances import length
from difffuzz.catalogue.networks.embeddings import PADDING_ROW, draw_table, is_padding
from difffuzz.catalogue.networks.statistics import can_be_written
from difffuzz.catalogue.networks.windows import layer
from difffuzz.exact.number import Number
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, Indices, check_size


@drawing
def table_and_indices(d: Drawing) -> Drawn:
    table = draw_table(d)
    indices = d.index(d.integers(2, 1, 3), table[0])
    return [d.array(table), indices], each_one_in_three(d, padding_idx=d.integer(0, table[0] - 1))


def looked_up(a: Array, b: Indices, *, padding_idx: int | None = None) -> Gathered:
    """A row of padding is looked up like any other."""
    is_padding(a, b, padding_idx)
    check_size(b.size * a.shape[1])
    rows = a[b]
    whole = np.broadcast_to(rows[..., None, :], (*rows.shape, a.shape[1]))
    return Gathered(rows.shape, [rows, whole], lambda at: (True,))


def table_afterwards(a: Array, b: Indices, *, padding_idx: int | None = None) -> Gathered:
    is_padding(a, b, padding_idx)
    table = looked_up(a, np.arange(len(a)))
    return table._replace(given=lambda at: (at[0] in b,))


def limited(
    is_read: bool, x: Number, row: Array, *, max_norm: float | None = None, norm_type: Any = 2
) -> Any:
    if max_norm is None or not is_read:
        return x
    norm = length(row, norm_type)
    check(not norm.value.contains(max_norm) or norm.value.is_exact(), "it is at the limit")
    return x * (max_norm / (norm + 1e-7)) if norm.value > max_norm else x  # torch's epsilon


def has_limit(case: Case) -> bool:
    return "max_norm" in case.options and can_be_written(case)


_LIMIT = "max_norm=max_norm, norm_type=norm_type, padding_idx=padding_idx"
_LIMITS = {"max_norm": (1.0, 5.0, 20.0), "norm_type": (1, 3, "inf")}

OPS = [
    layer(
        "limited_embedding",
        limited,
        f"F.embedding(b, a, {_LIMIT})",
        f"torch.embedding(a, b, {PADDING_ROW})",
        spelled(
            f'F.embedding_bag(b[..., None].flatten(0, -2), a, mode="sum", {_LIMIT})'
            ".reshape(shapes[1] + shapes[0][1:])",
            takes=lambda case: "padding_idx" not in case.options and bool(case.operands[1].shape),
        ),
        arguments=table_and_indices,
        gather=looked_up,
        requires=can_be_written,
        choices=_LIMITS,
        state=("a",),
    ),
    layer(
        "embedding_renorm",
        limited,
        spelled("torch.embedding_renorm_(a, b, max_norm, norm_type)", implies="padding_idx"),
        f"F.embedding(b, a, {_LIMIT}); a",
        f"F.embedding_bag(b, a, {_LIMIT}); a",
        arguments=table_and_indices,
        gather=table_afterwards,
        requires=has_limit,
        choices=_LIMITS,
        state=("a",),
    ),
]
