"""Arrays to and from the form in which the worker's libraries load and export them."""

from typing import Any

import numpy as np

from difffuzz.backends.worker import Bits
from difffuzz.model.dtypes import DTYPES, Array, dtype_name, numpy_dtype
from difffuzz.model.outcome import NonArray, RawSparse, Result


def packed(array: Array) -> Bits:
    return Bits(dtype_name(array.dtype), array.shape, array.tobytes())


def unpacked(exported: Bits | dict[str, Any]) -> Result:
    values = exported if isinstance(exported, Bits) else exported["values"]
    if values.dtype not in DTYPES:
        return NonArray(values.dtype)
    if isinstance(exported, Bits):
        return array_of(exported)
    fields: dict[str, Any] = {
        name: array_of(x) if isinstance(x, Bits) else tuple(x) if isinstance(x, list) else x
        for name, x in exported.items()
    }
    return RawSparse(**fields)


def array_of(bits: Bits) -> Array:
    return np.frombuffer(bits.data, numpy_dtype(bits.dtype)).reshape(bits.shape)
