"""Finite differences and their error bounds, on functions whose slopes are known."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from difffuzz.oracles.slopes import Slopes

EPS = float(np.finfo("float32").eps)
HEIGHTS = st.floats(-3, 0).map(lambda exponent: 10**exponent)


def checked(function, got, size, at=0.0):
    point, one = np.array([at]), np.ones(1)
    slopes = Slopes(function, point, function(point), one, one, float(np.finfo("float64").eps))
    return slopes.check(got * slopes.scales[0], slopes.scales, size, EPS)


@given(height=HEIGHTS, exponent=st.integers(-14, 0), size=HEIGHTS)
def test_a_true_slope_is_not_blamed_however_short_the_rise(height, exponent, size):
    width = 10.0**exponent

    def normalised(x):
        return height * x / np.maximum(np.abs(x), width)

    assert not checked(normalised, height / width, max(height, size) / width).is_wrong


@given(height=HEIGHTS, at=st.floats(0.1, 1))
def test_of_a_smooth_function_only_a_wrong_slope_is_blamed(height, at):
    def sine(x):
        return height * np.sin(x)

    slope = height * np.cos(at)
    assert not checked(sine, slope, slope, at).is_wrong
    assert checked(sine, 1.1 * slope, slope, at).is_wrong
