"""What JAX's docs warn of."""

from collections.abc import Callable

from difffuzz.judge.caveats import caveat, got_and_want
from difffuzz.model.case import Case
from difffuzz.model.dtypes import float_format
from difffuzz.model.verdict import Mismatch

_MAX_FACTOR = 2**10  # an exponential underflows float64 at an input of about this size


@caveat(
    "flushed on the way",
    "XLA flushes subnormal numbers to zero. That includes a factor which an input would have "
    "brought back into range, as the sigmoid in `silu`.",
    link="https://docs.jax.dev/en/latest/notebooks/Common_Gotchas_in_JAX.html",
    libraries=("jax",),
)
def _flushed_on_the_way(mismatch: Mismatch, case: Callable[[], Case]) -> bool:
    dtype, numbers = str(mismatch.result_dtype), got_and_want(mismatch)
    if not numbers or mismatch.key.order or dtype == "float16":  # whose steps are in float32
        return False
    got, want = numbers
    factor = max(abs(want.real), abs(want.imag)) / float_format(dtype).tiny
    return got == 0 and 1 <= factor < _MAX_FACTOR and not mismatch.key.traits & {"huge", "tiny"}


CAVEATS = [_flushed_on_the_way]
