"""Zeros, infinities, NaN, poles and branch cuts."""

import cmath
import math
from math import inf, nan, pi

import numpy as np
import pytest
from helpers import dense, judge_of, verdict_on

from difffuzz.generate.edge_cases import special_values

REALS = special_values("float64").tolist()


def z(real, imag):
    return complex(real, imag)


def judged(op, inputs, got, **options):
    dtypes = ["complex128" if isinstance(x, complex) else "float64" for x in (*inputs, got)]
    judge = judge_of(op, *(dense([x], d) for x, d in zip(inputs, dtypes, strict=False)), **options)
    return verdict_on(judge, judge.op.apis[-1].library, [got], dtypes[-1])


@pytest.mark.parametrize(
    ("op", "inputs", "right", "wrong"),
    [
        ("sqrt", [-0.0], [-0.0], [0.0, nan]),
        ("ceil", [-0.5], [-0.0], [0.0]),
        ("abs", [-0.0], [0.0], [-0.0]),
        ("add", [-0.0, -0.0], [-0.0], [0.0]),
        ("sub", [1.0, 1.0], [0.0], [-0.0]),
        ("remainder", [0.0, -3.0], [-0.0], [0.0]),
        ("remainder", [-1.0, inf], [inf], [-1.0, nan]),
        ("relu", [-0.0], [0.0, -0.0], [nan]),
        ("rsqrt", [-0.0], [-inf], [inf, nan]),
        ("pow", [-inf, 0.5], [inf], [nan]),
        ("pow", [-0.0, -3.0], [-inf], [inf]),
        ("pow", [nan, 0.0], [1.0], [nan]),
        ("hypot", [nan, -inf], [inf], [nan]),
        ("logaddexp", [-inf, -inf], [-inf], [nan]),
        ("sign", [nan], [nan], [0.0]),
        ("silu", [-inf], [0.0, -0.0], [nan]),
        ("digamma", [-0.0], [inf], [-inf, nan]),
        ("digamma", [-2.0], [nan, inf, -inf], [1e300]),
        ("gammaln", [-2.0], [inf], [nan, -inf]),
        ("gammainc", [nan, 0.0], [nan], [0.0]),
        ("gammainc", [3.0, inf], [1.0], [nan]),
        ("xlogy", [0.0, inf], [0.0], [nan]),
        ("xlogy", [0.0, nan], [nan], [0.0]),
        ("i0", [711.5], [1.4976931400353646e307], [inf]),
        ("exp", [1000.0], [inf], [5.0, 1e308]),
        ("jv", [1.0, 1e-306], [5e-307], [0.0]),
        ("hyp2f1", [120.0, 110.0, 330.0, -0.5], [2.2206220118808273e-08], [5.54e-08]),
        ("sqrt", [z(-4, -0.0)], [-2j], [2j]),
        ("log", [z(-1, -0.0)], [z(0, -pi)], [z(0, pi)]),
        ("acosh", [z(-0.0, -0.0)], [z(0, -pi / 2)], [z(0, pi / 2)]),
        ("reciprocal", [0j], [z(inf, nan), z(inf, 0), z(nan, -inf)], [z(nan, nan), 0j]),
        ("exp", [z(inf, 0)], [z(inf, 0)], [z(inf, nan), z(-inf, 0)]),
        ("exp", [z(-inf, 1)], [0j], [z(nan, nan)]),
        ("exp", [z(1000, 1)], [z(inf, inf), z(inf, nan)], [z(nan, nan), 1e308 + 0j]),
        ("log", [z(inf, inf)], [z(inf, pi / 4)], [z(inf, 0)]),
        ("add", [z(inf, 1), z(1, 2)], [z(inf, 3)], [z(inf, nan)]),
        ("abs", [z(nan, inf)], [inf], [nan]),
    ],
)
def test_what_the_standards_and_limits_decide(op, inputs, right, wrong):
    verdicts = [judged(op, inputs, got) for got in right + wrong]
    assert [x.ruling for x in verdicts] == ["right"] * len(right) + ["wrong"] * len(wrong)


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("mul", [z(inf, 1), 1j]),
        ("floor_divide", [inf, 2.0]),
        ("frac", [inf]),
        ("gammainc", [0.0, 0.0]),
        ("digamma", [-inf]),
        ("loggamma", [z(-2.5, -0.0)]),
        ("zeta", [0.5, 1.0]),
        ("poch", [nan, 0.0]),
    ],
)
def test_what_nothing_decides_is_no_finding(op, inputs):
    verdict = judged(op, inputs, 7j if isinstance(inputs[0], complex) else 7.0)
    assert (verdict.mismatches, verdict.refereed, verdict.unspecified) == ([], set(), {0})


@pytest.mark.parametrize(
    "op",
    [
        "exp",
        "log",
        "sqrt",
        "sin",
        "cos",
        "tan",
        "asin",
        "acos",
        "atan",
        "sinh",
        "cosh",
        "tanh",
        "asinh",
        "acosh",
        "atanh",
    ],
)
def test_cpython_is_right_on_every_pair_of_special_parts(op):
    """Its finite results, signed branch cuts included, owe nothing to ours."""
    for point in (z(real, imag) for real in REALS for imag in REALS):
        try:
            got = getattr(cmath, op)(point)
        except (ValueError, OverflowError):
            continue
        assert judged(op, [point], got).ruling == "right", point


@pytest.mark.parametrize(
    "op",
    [
        "add",
        "sub",
        "mul",
        "div",
        "pow",
        "atan2",
        "hypot",
        "fmod",
        "remainder",
        "copysign",
        "nextafter",
        "fmax",
        "minimum",
    ],
)
def test_c_is_right_on_every_pair_of_special_values(op):
    a, b = (column.ravel() for column in np.meshgrid(REALS, REALS))
    judge = judge_of(op, dense(a, "float64"), dense(b, "float64"))
    judge.max_refereed = len(a)
    path = next(api.path for api in judge.op.apis if api.library == "numpy")
    with np.errstate(all="ignore"):
        verdict = verdict_on(judge, "numpy", getattr(np, path.partition(".")[2])(a, b))
    assert verdict.mismatches == []
    assert len(verdict.refereed) >= len(a) - math.isqrt(len(a))
