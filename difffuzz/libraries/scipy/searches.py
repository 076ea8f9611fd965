"""The inverses that SciPy finds by a search, which stops short of float64's digits."""

from collections.abc import Callable

from difffuzz.judge.caveats import caveat, got_and_want
from difffuzz.model.case import Case
from difffuzz.model.verdict import Mismatch

_TOLERANCE = 1e-10
_SEARCHED = frozenset(
    f"scipy.special.{name}"
    for name in (
        *("bdtrik", "bdtrin", "nbdtrik", "nbdtrin", "fdtridfd", "stdtridf"),
        *("ncfdtridfd", "ncfdtridfn", "ncfdtrinc", "nctdtridf", "nctdtrinc"),
    )
)


@caveat(
    "search tolerance",
    "CDFLIB's search for a parameter stops once it is within 1e-10 of it, relatively.",
    link="https://github.com/scipy/scipy/blob/main/scipy/special/cdflib.c",
    libraries=("scipy",),
)
def _search_tolerance(mismatch: Mismatch, case: Callable[[], Case]) -> bool:
    if mismatch.key.api not in _SEARCHED or not (numbers := got_and_want(mismatch)):
        return False
    got, want = numbers
    return mismatch.key.symptom == "inaccurate" and abs(got - want) <= _TOLERANCE * abs(want)


CAVEATS = [_search_tolerance]
