import math
import operator
import os
from fractions import Fraction

import numpy as np
import pytest
from flint import arb
from hypothesis import given, settings
from hypothesis import strategies as st

from difffuzz.exact.deadline import end_an_idle_child, with_deadline
from difffuzz.exact.number import Moved, Number, Undecided
from difffuzz.exact.rounding import evaluate, round_to
from difffuzz.model.dtypes import cast

OPERATIONS = st.sampled_from([operator.add, operator.sub, operator.mul, operator.truediv])


@settings(max_examples=1500)
@given(st.sampled_from([16, 32, 64]), OPERATIONS, st.data())
def test_exact_arithmetic_rounded_once_is_ieee_arithmetic(width, operation, data):
    dtype = f"float{width}"
    a, b = (data.draw(st.floats(width=width)) for _ in "ab")
    with np.errstate(all="ignore"):
        want = float(operation(cast(a, dtype), cast(b, dtype)))
    got = round_to(evaluate(lambda: operation(Number.of(a), Number.of(b))), dtype)
    assert got == want or (math.isnan(got) and math.isnan(want))


@given(st.floats(width=32, allow_nan=False))
def test_rounding_to_bfloat16(value):
    assert round_to(Number.of(value), "bfloat16") == float(cast(np.float32(value), "bfloat16"))


def test_rounding_happens_once():
    """By way of float64 this is a tie, and would go down to 1."""
    just_over_a_tie = evaluate(lambda: Number.of(1) + Number.of(2.0**-24) + Number.of(2.0**-90))
    assert round_to(just_over_a_tie, "float32") == 1 + 2.0**-23


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False, max_value=1e307, min_value=-1e307))
)
def test_a_sum_survives_any_cancellation(values):
    terms = [*values[:8], 1e-300, *(-value for value in values[:7])]
    total = evaluate(lambda: sum(map(Number.of, terms)))
    assert round_to(total, "float64") == float(sum(map(Fraction, terms)))


@given(st.integers(-(2**130), 2**130), st.sampled_from(["int8", "uint8", "int64", "uint64"]))
def test_integers_wrap(value, dtype):
    assert round_to(Number.of(value), dtype) == np.uint64(value % 2**64).astype(dtype)


def test_what_has_no_answer_is_undecided():
    with pytest.raises(Undecided):
        evaluate(lambda: Number(arb(0, 1)))
    with pytest.raises(Undecided):
        round_to(Number.of(0.5), "int8")
    with pytest.raises(Undecided):
        Number.of(1j) * Number.of(math.inf)


@given(st.floats(-1e300, 1e300), st.fractions(-9, 9) | st.floats(-9, 9), st.integers(-2000, 900))
def test_a_moved_input_knows_exactly_where_it_is(start, by, exponent):
    moved = Moved(Number.of(start), [(by, False, exponent)] * 2)
    assert moved.plain == Fraction(start) + 2 * Fraction(by) * Fraction(2) ** exponent


def test_no_input_is_moved_beyond_the_floats():
    assert Moved(Number.of(1.7e308 + 1j), [(1, False, 1023), (1, True, 0)]).plain == 1.7e308 + 2j


def test_the_child_that_guards_a_formula_lasts_while_it_is_used():
    process_of = with_deadline(lambda x: os.getpid())

    def after(rounds):
        for _ in range(rounds):
            end_an_idle_child()
        return process_of(Number.of(1e9)).plain

    assert os.getpid() != after(0) == after(1) == after(1) != after(2)


def test_a_forked_process_gets_a_guard_of_its_own():
    parent_of = with_deadline(lambda x: os.getppid())
    assert parent_of(Number.of(1e9)).plain == os.getpid()
    if not (pid := os.fork()):
        try:
            os._exit(parent_of(Number.of(1e9)).plain != os.getpid())
        finally:
            os._exit(2)
    assert os.waitpid(pid, 0)[1] == 0
