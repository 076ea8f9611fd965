"""What NumPy's docs warn of."""

import math
from collections.abc import Callable

import numpy as np

from difffuzz.judge.caveats import caveat, has_finite_truth
from difffuzz.model.case import Case
from difffuzz.model.dtypes import cast, float_format
from difffuzz.model.verdict import Mismatch

# Those whose docstrings have the warning.
_MOMENTS = ("numpy.std", "numpy.var", "numpy.nanstd", "numpy.nanvar")


@caveat(
    "moments in the input's precision",
    "NumPy computes a variance in its input's own dtype, so squares that the dtype cannot hold "
    "are lost. Its docs advise a wider `dtype`.",
    libraries=("numpy",),
)
def _moments_in_the_inputs_precision(mismatch: Mismatch, case: Callable[[], Case]) -> bool:
    key = mismatch.key
    if key.api not in _MOMENTS or not has_finite_truth(mismatch):
        return False
    if key.symptom != "inf":
        return "tiny" in key.traits
    sizes = np.abs(cast(case().operands[0].values, "complex128"))
    largest = float_format(str(mismatch.result_dtype)).largest
    return math.hypot(*sizes[np.isfinite(sizes)]) > math.sqrt(largest) / 2


CAVEATS = [_moments_in_the_inputs_precision]
