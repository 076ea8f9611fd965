"""Indexing takes more forms of key than an op can draw. As in an op's gather, NumPy is the rule."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from difffuzz.backends.packing import unpacked
from difffuzz.model.dtypes import Array
from difffuzz.usercode.audit.records import CapturedArray, LiteralCall

PATHS = ("torch.Tensor.__getitem__", "torch.Tensor.__setitem__")


def readings(call: LiteralCall) -> Iterator[Array]:
    """What it may give, or leave in its array. A recorded list cannot be told from a tuple."""
    array, key, *written = map(_plain, call.args)
    for each in (key, list(key)) if isinstance(key, tuple) else (key,):
        with suppress(IndexError, ValueError, TypeError, AttributeError):
            if written:
                (result := array.copy())[each] = written[0]
            yield result if written else np.asarray(array[each])


def has_one_reading(call: LiteralCall) -> bool:
    """Beside an array, torch and NumPy place a number's axis differently. And where an index
    repeats, either value may be written."""
    array, key, *written = map(_plain, call.args)
    parts = key if isinstance(key, tuple) else (key,)
    arrays = sum(not isinstance(x, int | slice | None) and x is not ... for x in parts)
    has_numbers = any(isinstance(x, int) for x in parts)
    is_bytes = any(getattr(x, "dtype", None) == np.uint8 for x in parts)  # a mask, to torch
    is_plain = isinstance(array, np.ndarray) and not is_bytes
    return is_plain and not (arrays and (has_numbers or written))


def _plain(item: Any) -> Any:
    if isinstance(item, tuple):
        return tuple(map(_plain, item))
    return unpacked(item.exported) if isinstance(item, CapturedArray) else item
