"""Numbers as the shortest text that reads back to the same bits."""

import re
from typing import Any

import numpy as np

from difffuzz.model.dtypes import Array, cast, component, dtype_name, kind, numpy_dtype

_FLOAT = r"(?:inf|nan(?::0x[0-9a-f]{4,16})?|[0-9]{1,40}(?:\.[0-9]{0,40})?(?:e[+-]?[0-9]{1,4})?)"
_REAL = re.compile(rf"-?{_FLOAT}")
_COMPLEX = re.compile(rf"(-?{_FLOAT})([+-]{_FLOAT})j")
LONGEST_PERIOD = 2**13
_INTEGER = re.compile(r"-?[0-9]{1,20}")


def write(value: Any, dtype: str) -> str:
    """The text of one element. A NaN other than the usual one spells out its bits."""
    match kind(dtype):
        case "bool":
            return str(bool(value))
        case "integer":
            return str(int(value))
        case "float":
            return _write_float(cast(value, dtype), dtype)
        case "complex":
            number = cast(value, dtype)
            real = _write_float(number.real, component(dtype))
            imag = _write_float(number.imag, component(dtype))
            return f"{real}{'' if imag.startswith('-') else '+'}{imag}j"


def shown(value: Any, dtype: str) -> str:
    """For people, to whom one NaN is like another."""
    return re.sub(":0x[0-9a-f]+", "", write(value, dtype))


def write_all(array: Array) -> list[str]:
    return [write(value, dtype_name(array.dtype)) for value in array.ravel()]


def read(text: str, dtype: str) -> Array:
    """The 0-d array that `write` gave this text for. Raises ValueError on any other text."""
    match kind(dtype):
        case "bool" if text in ("True", "False"):
            return np.array(text == "True")
        case "integer" if _INTEGER.fullmatch(text):
            limits = np.iinfo(dtype)
            if limits.min <= int(text) <= limits.max:
                return np.array(int(text), dtype)
        case "float" if _REAL.fullmatch(text):
            return _read_float(text, dtype)
        case "complex" if parts := _COMPLEX.fullmatch(text):
            pair = np.stack([_read_float(part, component(dtype)) for part in parts.groups()])
            return pair.view(dtype).reshape(())
    raise ValueError(f"{text[:40]!r} is not a {dtype} value")


def _write_float(value: Array, dtype: str) -> str:
    bits = value.tobytes()
    with np.errstate(all="ignore"):
        number = float(value)
    if number != number:
        if bits == cast(np.nan, dtype).tobytes():
            return "nan"
        return f"nan:{int(value.view(f'u{len(bits)}')):#x}"
    if dtype == "float64" or (number.is_integer() and abs(number) < 1e7):
        return repr(number)
    for digits in range(1, 18):
        short = float(f"{number:.{digits}g}")
        # torch reaches half precision by way of float32, and must land on the same bits.
        if cast(short, dtype).tobytes() == bits == cast(cast(short, "float32"), dtype).tobytes():
            return repr(short)
    return repr(number)


def _read_float(text: str, dtype: str) -> Array:
    if ":" not in text:
        return cast(float(text), dtype)
    size = numpy_dtype(dtype).itemsize
    bits = int(text.partition(":")[2], 16)
    if bits >> 8 * size == 0:
        value = np.array(bits, f"u{size}").view(numpy_dtype(dtype))
        with np.errstate(all="ignore"):
            if np.isnan(value):
                return value
    raise ValueError(f"{text!r} is not a {dtype} NaN")


def period(array: Array) -> int:
    """The length of the shortest run of elements whose repetition fills the array.

    Only the first LONGEST_PERIOD lengths are tried.
    """
    data, width = array.tobytes(), array.itemsize
    elements = np.frombuffer(data, f"V{width}")[: LONGEST_PERIOD + 1]
    view = memoryview(data)
    for length in np.flatnonzero(elements == elements[:1])[1:].tolist():
        if data.startswith(view[length * width :]):
            return int(length)
    return array.size
