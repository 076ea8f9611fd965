"""What SciPy's docs warn of."""

from collections.abc import Callable

from difffuzz.judge.caveats import caveat, got_and_want
from difffuzz.model.case import Case
from difffuzz.model.verdict import Mismatch

# It computes in float64, and its Bessel functions report an overflow a little short of the end.
_OVERFLOW = 1e300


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


CAVEATS = [_nan_for_an_overflow]
