"""The dtypes, by name, and their limits."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
PyNumber = bool | int | float | complex
Kind = Literal["float", "integer", "bool", "complex"]

# Each group, and their sum, is listed plainest first: shrinking moves toward the front.
FLOATS = ("float32", "float64", "float16", "bfloat16")
INTEGERS = ("int64", "int32", "int16", "int8", "uint8", "uint16", "uint32", "uint64")
COMPLEXES = ("complex64", "complex128")
REALS = FLOATS + INTEGERS
INEXACT = FLOATS + COMPLEXES
NUMBERS = REALS + COMPLEXES
ORDERED = (*REALS, "bool")
DTYPES = ORDERED + COMPLEXES
FULL_FLOATS, HALVES = FLOATS[:2], FLOATS[2:]
FULL_PRECISION = FULL_FLOATS + COMPLEXES  # those that LAPACK and the FFT libraries have

# For each dtype that has one, the next with more digits; and the one with most.
WIDER = {
    "float16": "float32",
    "bfloat16": "float32",
    "float32": "float64",
    "complex64": "complex128",
}
WIDEST = {name: WIDER.get(wider, wider) for name, wider in WIDER.items()}

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(FLOATS, "float"),
    **dict.fromkeys(INTEGERS, "integer"),
    **dict.fromkeys(COMPLEXES, "complex"),
    "bool": "bool",
}
_COMPONENTS = {"complex64": "float32", "complex128": "float64"}


@dataclass(frozen=True)
class FloatFormat:
    digits: int  # binary digits of the significand
    eps: float  # the gap above 1
    tiny: float  # the smallest normal number
    smallest: float  # the smallest subnormal number
    largest: float

    @property
    def is_half(self) -> bool:
        return self.digits < 16


def kind(dtype: str) -> Kind:
    return _KINDS[dtype]


def is_inexact(dtype: str) -> bool:
    return _KINDS[dtype] in ("float", "complex")


def component(dtype: str) -> str:
    """The dtype of a complex dtype's real part; any other dtype itself."""
    return _COMPONENTS.get(dtype, dtype)


def as_complex(dtype: str) -> str:
    """The complex dtype that goes with this one."""
    return "complex128" if component(dtype) == "float64" else "complex64"


@cache
def numpy_dtype(dtype: str) -> np.dtype[Any]:
    return np.dtype(_ml_dtypes().bfloat16 if dtype == "bfloat16" else dtype)


@cache
def dtype_name(dtype: np.dtype[Any]) -> str:
    # NumPy works the name out anew on each access, which shows in profiles.
    return dtype.name


@cache
def float_format(dtype: str) -> FloatFormat:
    info = (_ml_dtypes() if dtype == "bfloat16" else np).finfo(numpy_dtype(component(dtype)))
    return FloatFormat(
        digits=info.nmant + 1,
        eps=float(info.eps),
        tiny=float(info.smallest_normal),
        smallest=float(info.smallest_subnormal),
        largest=float(info.max),
    )


def narrowest_format(dtypes: Iterable[str]) -> FloatFormat:
    """The fewest digits and the shortest range among the floats; float64's if there are none."""
    formats = [float_format(each) for each in (*dtypes, "float64") if is_inexact(each)]
    coarsest = min(formats, key=lambda each: each.digits)
    shortest = min(formats, key=lambda each: each.largest)
    return replace(shortest, digits=coarsest.digits, eps=coarsest.eps)


@cache
def integer_range(dtype: str) -> tuple[int, int]:
    info = np.iinfo(dtype)
    return int(info.min), int(info.max)


def cast(values: Any, dtype: str) -> Array:
    """Convert as C would, without warnings: overflow gives inf, and imaginary parts are dropped."""
    array = np.asarray(values)
    if array.dtype.kind == "c" and kind(dtype) != "complex":
        array = array.real
    with np.errstate(all="ignore"):
        return array.astype(numpy_dtype(dtype))


def repeated(values: Array, shape: Shape) -> Array:
    """As `np.resize`, which takes a second over a million copies."""
    size = math.prod(shape)
    return np.tile(values.ravel(), -(-size // max(values.size, 1)))[:size].reshape(shape)


def _ml_dtypes() -> Any:
    import ml_dtypes  # here, as it takes most of a second to import

    return ml_dtypes
