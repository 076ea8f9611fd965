"""What NumPy's docs warn of."""

import math
from collections.abc import Callable

from difffuzz.judge.caveats import caveat, finite_sizes, has_finite_truth
from difffuzz.judge.traits import ordinary_range
from difffuzz.model import numerals
from difffuzz.model.case import Case
from difffuzz.model.verdict import Mismatch

# Those whose docstrings have the warning, or refer to one that has.
_MOMENTS = (
    "numpy.std",
    "numpy.var",
    "numpy.nanstd",
    "numpy.nanvar",
    "numpy.ma.std",
    "numpy.ma.var",
)


@caveat(
    "moments in the input's precision",
    "NumPy computes a variance in its input's own dtype, so squares that the dtype cannot hold "
    "are lost. Its docs advise a wider `dtype`.",
    libraries=("numpy",),
)
def _moments_in_the_inputs_precision(mismatch: Mismatch, case: Callable[[], Case]) -> bool:
    key, dtype = mismatch.key, str(mismatch.result_dtype)
    if key.api not in _MOMENTS or not has_finite_truth(mismatch):
        return False
    if key.symptom != "inf":
        want = abs(numerals.read(mismatch.want, dtype).item())
        spread = want if key.api.endswith("std") else math.sqrt(want)
        return spread < ordinary_range(dtype)[0] and "tiny" in key.traits
    return math.hypot(*finite_sizes(case())) > ordinary_range(dtype)[1] / 2


CAVEATS = [_moments_in_the_inputs_precision]
