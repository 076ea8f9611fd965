"""A recorded call's arguments as operands and options."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from difffuzz.backends.packing import unpacked
from difffuzz.judge.sparse_structure import coords_of
from difffuzz.model import views
from difffuzz.model.case import Case, Dense, Index, Operand, Scalar
from difffuzz.model.dtypes import DTYPES, Array, dtype_name
from difffuzz.model.errors import InvalidCase
from difffuzz.model.options import Option
from difffuzz.model.outcome import NonArray, RawSparse
from difffuzz.model.sparse import Sparse
from difffuzz.ops.op import Op
from difffuzz.usercode.audit.cropping import crop_slices
from difffuzz.usercode.audit.records import CapturedArray


def operand_candidates(op: Op, arguments: Sequence[Any]) -> Iterator[tuple[Operand, ...]]:
    """Python numbers as such, then as arrays, then as arrays of floats. Raises InvalidCase."""
    operands = [_operand(x, place in op.index_places) for place, x in enumerate(arguments)]
    yield tuple(operands)
    for dtype in (None, "float64") if any(isinstance(x, Scalar) for x in operands) else ():
        yield tuple(
            Dense(x.values.astype(dtype) if dtype and x.dtype == "int64" else x.values)
            if isinstance(x, Scalar)
            else x
            for x in operands
        )


def option_candidates(value: Any) -> list[Option]:
    """As it was given, and then in the other forms that mean the same."""
    if isinstance(value, CapturedArray):
        array = unpacked(value.exported)
        value = array.tolist() if isinstance(array, np.ndarray) and array.size <= 64 else None
    match value:
        case bool():
            return [value, int(value)]
        case str():
            return [value]
        case int():
            return [value, float(value), (value,), (value,) * 2, (value,) * 3]
        case float() if math.isinf(value):
            return [str(value)]
        case float():
            return [value, int(value)] if value.is_integer() else [value]
        case [int(only)]:
            return [(only,), only, (only,) * 2, (only,) * 3]
        case [_, *_] if all(isinstance(each, int) for each in value):
            return [tuple(value)]
    return []


def cropped(case: Case, max_elements: int) -> Case:
    if case.sparse_operands:
        return case
    shapes = [x.shape for x in case.operands]
    parts = [
        x.values[y] for x, y in zip(case.operands, crop_slices(shapes, max_elements), strict=True)
    ]
    lengths = (zip(x, y.shape, strict=True) for x, y in zip(shapes, parts, strict=True))
    shortest = min((new for pairs in lengths for old, new in pairs if new < old), default=0)

    def with_part(operand: Any, part: Array) -> Operand:
        """An index has to stay within an axis that was cut."""
        has_places = isinstance(operand, Index) and part.dtype.kind in "iu" and shortest
        values = np.where(part > 0, part % shortest, part) if has_places else np.array(part)
        return operand.with_values(values)  # type: ignore[no-any-return]

    return replace(case, operands=tuple(map(with_part, case.operands, parts)))


def _operand(argument: Any, is_index: bool) -> Operand:
    if not isinstance(argument, CapturedArray):
        values = _array_of(argument)
        return Index(values) if is_index else Dense(values) if values.ndim else Scalar(values)
    match array := unpacked(argument.exported):
        case NonArray(dtype):
            raise InvalidCase(f"it has the dtype {dtype}")
        case RawSparse():
            return _sparse(array)
    if is_index:
        return Index(array)
    view = next(each for each in views.VIEWS if each == argument.view)
    return Dense(array, view if views.fits(view, array.shape) else "contiguous")


def _array_of(argument: Any) -> Any:
    try:
        values = np.array(argument)
    except (ValueError, OverflowError):
        raise InvalidCase("an argument is not an array") from None
    if dtype_name(values.dtype) not in DTYPES:
        raise InvalidCase("an argument is not an array")
    return values


def _sparse(stored: RawSparse) -> Sparse:
    coords, values = coords_of(stored), stored.values
    if len(coords) != len(values):
        raise InvalidCase("it takes a batch of sparse arrays")
    array = Sparse(stored.layout, stored.shape, coords, values, stored.block)
    is_untold = stored.layout == "coo" and array.is_canonical and not stored.claims_unique
    return replace(array, uncoalesced=is_untold)
