"""What the judge allows an op of many steps, and what it does not."""

from math import inf, nan

import numpy as np
import pytest
from helpers import dense, judge_of, verdict_on
from hypothesis import given
from hypothesis import strategies as st

from difffuzz.model.dtypes import repeated
from difffuzz.ops.op import MAX_LISTED

RNG = np.random.default_rng(0)


def ruling(judge, result, library="torch", dtype=None):
    return verdict_on(judge, library, result, dtype).ruling


def test_the_mean_of_an_image_may_be_added_in_pairs_but_not_in_sequence():
    a, b = (repeated(np.float32(RNG.integers(0, 256, 251) / 255), (3, 256, 256)) for _ in "ab")
    judge, errors = judge_of("l1_loss", dense(a), dense(b)), np.abs(a - b).ravel()
    assert ruling(judge, errors.mean()) == "right"
    assert ruling(judge, errors.cumsum()[-1] / errors.size) == "wrong"


def test_a_variance_may_take_two_passes_but_not_one():
    x = np.float32(1e4 + RNG.standard_normal(100))
    judge = judge_of("var", dense(x), ddof=0)
    assert ruling(judge, x.var()) == "right"
    assert ruling(judge, (x * x).mean() - x.mean() ** 2) == "wrong"


def test_a_sum_may_overflow_on_the_way_and_a_norm_may_not():
    assert ruling(judge_of("mean", dense([3e38, 3e38])), inf) == "right"
    (mismatch,) = verdict_on(
        judge_of("vector_norm", dense([3 * 2.0**80, 4 * 2.0**80])), "jax", inf
    ).mismatches
    assert (mismatch.severity, np.float32(mismatch.want)) == ("range", 5 * 2.0**80)


def test_only_numpy_may_add_a_slow_axis_in_sequence():
    x = np.full((300_000, 2), 0.1, "float32")
    judge = judge_of("mean", dense(x), axis=0)
    assert [ruling(judge, x.mean(0), library) for library in ("numpy", "torch")] == [
        "right",
        "wrong",
    ]


@pytest.mark.parametrize(("small", "verdict"), [(1, "wrong"), (1e-3, "right"), (1e-7, "undecided")])
def test_an_inverse_may_be_off_by_its_condition_number(small, verdict):
    a = np.float32([[1, 0], [0, small]])
    assert ruling(judge_of("inv", dense(a)), np.linalg.inv(a) * 1.0002) == verdict


def test_a_transform_is_judged_against_its_norm():
    judge, off = judge_of("fft", dense(np.ones(64))), np.eye(64)[5]
    exact = np.fft.fft(np.ones(64))
    assert ruling(judge, exact + 1e-5 * off, dtype="complex64") == "right"
    assert ruling(judge, exact + 1e-2 * off, dtype="complex64") == "wrong"


@pytest.mark.parametrize(
    ("stable", "places", "verdict"),
    [
        (True, [1, 0, 2], "right"),
        (True, [1, 2, 0], "wrong"),
        (False, [1, 2, 0], "right"),
        (False, [0, 1, 2], "wrong"),
    ],
)
def test_ties_may_come_in_any_order_unless_the_sort_is_stable(stable, places, verdict):
    judge = judge_of("argsort", dense([5, 1, 5]), axis=0, stable=stable)
    assert ruling(judge, places, dtype="int64") == verdict


@pytest.mark.parametrize(
    ("name", "numbers", "options", "want"),
    [
        ("quantile", [1, inf, 8], {"q": 0.5}, 8),
        ("amin", [1] * 5000 + [nan], {}, nan),
        ("argmax", [1, nan, 7, nan], {}, 1),
        ("lower_nanmedian", [nan, 4, 1, 9, 6], {}, 4),
        ("prod", [-1, 1] * 3001, {}, -1),
        ("det", [[1, 2], [2, 4]], {}, 0),
        ("matrix_rank", [[1, 2], [2, 4]], {}, 1),
        ("matrix_norm", [[2, 0], [0, -2]], {"ord": "nuc"}, 4),
    ],
)
def test_right_values(name, numbers, options, want):
    np.testing.assert_equal(judge_of(name, dense(numbers), **options).truth((), "float32"), want)


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=7), st.integers(1, 99))
def test_a_long_array_is_counted_to_the_same_result(repeating_unit, more):
    x = repeated(np.float64(repeating_unit), (MAX_LISTED + more,))
    y = repeated(np.float64([1, -2, 5]), x.shape)
    assert judge_of("dot", dense(x), dense(y)).truth((), "float64") == x @ y
    assert judge_of("var", dense(x), ddof=1).truth((), "float64") == pytest.approx(x.var(ddof=1))
