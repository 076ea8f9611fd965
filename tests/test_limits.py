"""The limits of functions of several numbers, against mpmath at a large number."""

from itertools import product
from math import copysign, inf, isinf

import mpmath
import pytest
from helpers import dense, judge_of
from references import reference

NUMBERS = (-inf, -2.5, -1.5, -1.0, 0.0, 0.5, 1.0, 3.0, inf)
# What stands in for infinity. mpmath sums the series of the later ones term by term.
LARGE = {
    **dict.fromkeys(["beta", "betaln", "poch", "comb", "zeta", "owens_t"], 1e12),
    **dict.fromkeys(["rel_entr", "kl_div", "boxcox", "boxcox1p"], 1e12),
    **dict.fromkeys(["betainc", "hyp1f1"], 5000.25),
    "hyp2f1": 100_000.25,
    **dict.fromkeys(["jv", "yv", "iv", "kv", "jve", "yve", "ive", "kve"], 900.0),
    **dict.fromkeys(["hankel1", "hankel2"], 900.0),
}
OPERANDS = {"betainc": 3, "hyp1f1": 3, "hyp2f1": 4}


@pytest.mark.parametrize("op", LARGE)
def test_a_limit_is_what_the_function_tends_to(op):
    numbers = (-inf, 0.0, 0.5, 3.0, inf) if op in OPERANDS else NUMBERS
    points = [x for x in product(numbers, repeat=OPERANDS.get(op, 2)) if any(map(isinf, x))]
    judge = judge_of(op, *(dense(column, "float64") for column in zip(*points, strict=True)))
    limits = {x: judge.truth((i,), "float64") for i, x in enumerate(points)}
    limits = {x: limit for x, limit in limits.items() if limit is not None and limit == limit}
    assert len(limits) > 2
    for point, limit in limits.items():
        near = [copysign(LARGE[op], x) if isinf(x) else x for x in point]
        with mpmath.workprec(120):
            value = mpmath.chop(reference(op, near, {}))
        if isinf(limit):
            assert value * copysign(1, limit) > 10, point
        else:
            assert abs(value - limit) < 0.06, point
