"""Arrays of any dtype as plain vectors of float64, and their sizes."""

import numpy as np

from difffuzz.model.dtypes import Array, cast, dtype_name, float_format, is_inexact, kind

# float64 results of two sound programs differ by far more than its eps.
MIN_EPS = 2.0**-36


def is_float(array: Array) -> bool:
    """Or complex."""
    return is_inexact(dtype_name(array.dtype))


def is_complex(array: Array) -> bool:
    return kind(dtype_name(array.dtype)) == "complex"


def widened(array: Array) -> Array:
    return (
        cast(array, "complex128" if is_complex(array) else "float64") if is_float(array) else array
    )


def reals(array: Array) -> Array:
    """A complex number takes two places."""
    flat = np.ascontiguousarray(array).ravel()
    return cast(flat, "complex128").view("float64") if is_complex(flat) else cast(flat, "float64")


def like(array: Array, vector: Array) -> Array:
    """The inverse of `reals`."""
    numbers = np.ascontiguousarray(vector, "float64")
    numbers = numbers.view("complex128") if is_complex(array) else numbers
    return cast(numbers, dtype_name(array.dtype)).reshape(array.shape)


def size_of(vector: Array) -> float:
    """The largest of its finite numbers."""
    return float(np.abs(vector[np.isfinite(vector)]).max(initial=0))


def typical(vector: Array) -> float:
    sizes = np.abs(vector[np.isfinite(vector) & (vector != 0)])
    return float(np.median(sizes)) if sizes.size else 1.0


def coarsest_eps(*arrays: Array) -> float:
    formats = (float_format(dtype_name(x.dtype)) for x in arrays if is_float(x))
    return max((each.eps for each in formats), default=float_format("float64").eps)
