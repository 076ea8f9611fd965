"""The indices of a whole grid, of a triangle or of a diagonal."""

from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.creation.declare import SIDES, creation
from difffuzz.catalogue.indexing.declare import listed
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import Shape
from difffuzz.ops.gathers import Gathered, check_size, need
from difffuzz.ops.op import Accuracy, Op, ResultDtype, unchanged

INDEX_DTYPES = {"dtype": ("int32", "int64")}
LENGTHS = (3, 1, 0, 2, *range(4, 25))


def grid(name: str, gather: Any, *apis: str, **details: Any) -> Op:
    return creation(
        name,
        unchanged,
        *apis,
        gather=gather,
        accuracy=Accuracy.EXACT,
        dtypes=("int64", "int32"),
        result_dtype=ResultDtype.WHOLE,
        **{"arguments": drawing(lambda d: ([], {})), **details},
    )


def triangle(name: str) -> Op:
    def gather(*, rows: int, columns: int, k: int = 0) -> Gathered:
        return listed(np.array(getattr(np, name)(rows, k, columns)))

    return grid(
        name,
        gather,
        f"torch.{name}(rows, columns, k, dtype=dtype)",
        f"ns.stack(xp.{name}(rows, k, columns))",
        f"ns.stack(xp.{name}_from(ns.zeros((rows, columns)), k))",
        choices={**SIDES, **INDEX_DTYPES},
    )


def mask_indices(*, n: int, upper: bool = False, k: int = 0, size: int | None = None) -> Gathered:
    """With a `size`, they are cut to it or filled up with zeros."""
    places = np.array((np.triu_indices if upper else np.tril_indices)(n, k))
    return listed(places if size is None else np.pad(places, [(0, 0), (0, size)])[:, :size])


@drawing
def with_dimensions(d: Drawing) -> Drawn:
    shape = d.shape((2, 3, 1, 4), 129)
    return [], {"shape": shape, **d.some(part=d.integer(0, len(shape) - 1))}


def indices(*, shape: Shape, part: int | None = None) -> Gathered:
    """With a `part`, that of the sparse grid."""
    need(shape, "the grid has no axes")
    check_size(prod(shape) * len(shape))
    return listed(np.indices(shape) if part is None else np.indices(shape, sparse=True)[part])


_MASK = "mask_indices(n, ns.triu if upper else ns.tril, k=k"

OPS = [
    triangle("tril_indices"),
    triangle("triu_indices"),
    grid(
        "mask_indices",
        mask_indices,
        f"ns.stack(jax.numpy.{_MASK}, size=size))",
        f"ns.stack(numpy.{_MASK}))",
        choices={"n": LENGTHS, "upper": (True,), "k": (1, -1, 3, -2), "size": (4, 9, 30)},
    ),
    grid(
        "diag_indices",
        lambda *, n, ndim=2: listed(np.tile(np.arange(n), (ndim, 1))),
        "ns.stack(xp.diag_indices(n, ndim=ndim))",
        "ns.stack(xp.diag_indices_from(ns.zeros((n,) * ndim)))",
        choices={"n": LENGTHS, "ndim": (3, 4, 2)},
    ),
    grid(
        "indices",
        indices,
        "xp.indices(shape, dtype=dtype) if part is None"
        " else xp.indices(shape, dtype=dtype, sparse=True)[part]",
        arguments=with_dimensions,
        choices=INDEX_DTYPES,
    ),
]
