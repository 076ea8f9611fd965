"""The interpolators that stop iterating long before float64's last digit."""

from collections.abc import Callable

import numpy as np

from difffuzz.judge.caveats import caveat, got_and_want
from difffuzz.model.case import Case
from difffuzz.model.verdict import Mismatch

# They stop at a residual of 1e-5 or 1e-6, which a derivative or an extrapolation magnifies.
_SHARE = 1e-3
# By op: the methods that iterate, and the option with which they go on to the end.
_ITERATIVE = {
    "grid_interpolant": (("slinear", "cubic", "quintic"), "direct"),
    "scattered_interpolant": (("cubic",), "converged"),
}


@caveat(
    "iterative fit",
    "By default, SciPy finds a spline on a grid, and the gradients of a Clough-Tocher cubic, by "
    "iterating to a tolerance. `solver=` and `tol=` give more digits.",
    link="https://docs.scipy.org/doc/scipy/reference/generated/"
    "scipy.interpolate.RegularGridInterpolator.html",
    libraries=("scipy",),
)
def _iterative_fit(mismatch: Mismatch, case: Callable[[], Case]) -> bool:
    if mismatch.key.op not in _ITERATIVE or (numbers := got_and_want(mismatch)) is None:
        return False
    (methods, exact), call = _ITERATIVE[mismatch.key.op], case()
    if call.options.get("method") not in methods or call.options.get(exact):
        return False
    got, want = numbers
    return bool(abs(got - want) <= _SHARE * max(np.abs(call.operands[1].values).max(), abs(want)))


CAVEATS = [_iterative_fit]
