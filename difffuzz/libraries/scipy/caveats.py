"""What SciPy's docs warn of."""

from collections.abc import Callable

import numpy as np

from difffuzz.judge.caveats import caveat, got_and_want
from difffuzz.model.case import Case
from difffuzz.model.verdict import Mismatch

# It computes in float64, and its Bessel functions report an overflow a little short of the end.
_OVERFLOW = 1e300
_DOCUMENTED: dict[str, Callable[[float], bool]] = {
    "scipy.special.betaln": lambda x: not x <= 0,
    "scipy.special.comb": float.is_integer,
}


@caveat(
    "NaN for an overflow",
    "SciPy's special functions report an error, such as a result that overflows, by returning NaN. "
    "`scipy.special.errstate` makes them raise.",
    link="https://docs.scipy.org/doc/scipy/reference/special.html#error-handling",
    libraries=("scipy",),
)
def _nan_for_an_overflow(mismatch: Mismatch, case: Callable[[], Case]) -> bool:
    key = mismatch.key
    if not (key.api.startswith("scipy.special.") and key.symptom == "nan"):
        return False
    if not (numbers := got_and_want(mismatch)) or "integer" in key.traits:
        return False
    size = max(abs(numbers[1].real), abs(numbers[1].imag))
    is_extreme = key.traits & {"large", "huge", "small", "tiny"}  # else an infinity is a pole
    return size > _OVERFLOW and bool(is_extreme) and not key.traits & {"inf", "nan"}


@caveat(
    "undocumented argument",
    "The function's docs ask for another kind of number: `betaln` for positive ones, and `comb` "
    "for whole ones.",
    libraries=("scipy",),
)
def _undocumented_argument(mismatch: Mismatch, case: Callable[[], Case]) -> bool:
    if not (is_documented := _DOCUMENTED.get(mismatch.key.api)) or mismatch.at is None:
        return False
    operands = np.broadcast_arrays(*(each.values for each in case().operands))
    position = np.ravel_multi_index(mismatch.at, operands[0].shape)
    return not all(is_documented(float(each.item(position).real)) for each in operands)


@caveat(
    "empty batch",
    "SciPy's docs say that its linear algebra does not support a batch of no matrices.",
    link="https://docs.scipy.org/doc/scipy/tutorial/linalg_batch.html",
    libraries=("scipy",),
)
def _empty_batch(mismatch: Mismatch, case: Callable[[], Case]) -> bool:
    key = mismatch.key
    if not key.api.startswith("scipy.linalg.") or key.check not in ("shape", "dtype"):
        return False
    return any(0 in each.shape[:-2] for each in case().operands)


CAVEATS = [_nan_for_an_overflow, _undocumented_argument, _empty_batch]
