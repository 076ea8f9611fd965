"""Arguments that many functions of `jax.lax` take alike."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Case, Index
from difffuzz.model.dtypes import Shape, cast, integer_range, kind, numpy_dtype
from difffuzz.ops.gathers import need

WIDE_REALS = ("float32", "float64", "int32", "int64")
WIDE = (*WIDE_REALS, "complex128")
PRECISION = {"precision": ("highest",)}  # any other lets a GPU drop digits
PREFERRED = "precision=precision, preferred_element_type=dtype"
_INDEX_DTYPES = ("int32", "int64") * 3 + ("int16", "int8", "uint8", "uint32", "uint64")


def widens(case: Case) -> bool:
    """Whether the `dtype` that it asks for, if any, has room for its operands' numbers."""
    dtype = str(case.options.get("dtype", case.dtype))
    stays_real = (kind(dtype) == "complex") == (kind(case.dtype) == "complex")
    return stays_real and np.can_cast(numpy_dtype(case.dtype), numpy_dtype(dtype))


# For an op that takes PREFERRED.
ACCUMULATING: dict[str, Any] = {"choices": {**PRECISION, "dtype": WIDE}, "requires": widens}


def shuffled(d: Drawing, items: Iterable[int]) -> Shape:
    return tuple(d.rng().permutation(list(items)).tolist())


def check_axes(axes: Shape, rank: int) -> None:
    """Where `jax.lax` takes several axes, none counts from the end."""
    need(len(set(axes)) == len(axes) and all(0 <= x < rank for x in axes), "an axis is off")


def draw_starts(d: Drawing, shape: Shape, low: Any, high: Any, *, may_stray: bool) -> Index:
    """Of any integer dtype, from `low` to `high`. A stray is just outside, or at a dtype's end."""
    rng, dtype = d.rng(), d.pick(*_INDEX_DTYPES)
    least, most = integer_range(dtype)
    starts = np.array(rng.integers(low, high, shape, endpoint=True), object)
    if may_stray:
        below, above = np.array(np.subtract(low, 1), object), np.array(np.add(high, 1), object)
        ends = [np.array(x, object) for x in (least, most) if d.sometimes()]
        for stray in (below, above, below - 2, above + 3, *ends):
            starts = np.where(rng.random(shape) < 0.25 / max(np.size(high), 2), stray, starts)
    held = [min(max(x, least), most) for x in starts.ravel().tolist()]
    return Index(cast(np.array(held, object), dtype).reshape(shape))
