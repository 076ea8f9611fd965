"""The true derivative, against mpmath, and what the judge makes of a library's."""

import random
from dataclasses import replace
from math import inf, nan

import mpmath
import numpy as np
import pytest
from helpers import benign_judges, dense, derivative_of, entries, judge_of, scalar, sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_derivatives import derivative
from references import REFERENCES

from difffuzz.generate.derivatives import differentiated, direction
from difffuzz.model.derivative import Derivative, nestings
from difffuzz.model.dtypes import cast
from difffuzz.model.errors import InvalidCase
from difffuzz.model.outcome import Returned
from difffuzz.registry import REGISTRY

DIFFERENTIABLE = [name for name in REFERENCES if REGISTRY.ops[name].is_differentiable]
# mpmath's quadrature and series take seconds here.
SLOW = {"owens_t", "hyp2f1", "kv", "kve", "yv"}
ALL_WAYS = [*nestings(1), *nestings(2)]


def assert_agrees_with_mpmath(judge):
    """Says whether there was anything to compare."""
    truths = [judge.truth(at, "complex128") for at in np.ndindex(*judge.shape)]
    if None in truths:
        return False
    with mpmath.workprec(210):
        wants = [complex(x) for x in derivative(judge.case).ravel()]
    exact = judge.undifferentiated.expected
    values = (exact.element(at).truth.value for at in np.ndindex(*judge.dependencies.shape))
    scale = max(abs(complex(value)) for value in values)
    assert truths == pytest.approx(wants, rel=1e-14, abs=1e-17 * scale + 1e-30)
    return True


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_a_derivative_agrees_with_mpmath(name):
    compared = []

    @settings(max_examples=4 if name in SLOW else 8)
    @given(benign_judges(REGISTRY.ops[name]), st.data())
    def compare(judge, data):
        case = data.draw(differentiated(judge.case))
        compared.append(
            assert_agrees_with_mpmath(
                judge.of(case.lower_order if name in SLOW and case.order > 1 else case)
            )
        )

    compare()
    if name == "owens_t":  # its quadrature is too coarse for a derivative, unless h * a is large
        judge = judge_of(name, dense([3.1], "float64"), dense([15], "float64"))
        compared.append(assert_agrees_with_mpmath(derivative_of(judge)))
    assert any(compared)


@pytest.mark.parametrize("modes", ALL_WAYS, ids=str)
@pytest.mark.parametrize(
    "judge",
    [
        judge_of("div", dense([[1 + 2j], [3 - 1j]], "complex64"), dense([2j, 1, -3], "complex64")),
        judge_of("mul", dense([2, 3]), dense([1 + 1j, 2j], "complex64")),
        judge_of("abs", dense([3 + 4j], "complex64")),
        judge_of("softmax", dense([[1, 2, 3, 0.5, -1, 0], [0, 0, 1, 1, 2, 4]]), axis=1),
    ],
    ids=["broadcast complex", "mixed", "not holomorphic", "many inputs"],
)
def test_every_nesting_is_what_a_library_would_compose(judge, modes):
    source = random.Random(0)
    for places in ([0, -1], [-1, 0]):
        variables = [judge.case.variables[place] for place in places]
        taken = [Derivative(*x, direction(source)) for x in zip(modes, variables, strict=False)]
        assert assert_agrees_with_mpmath(judge.of(replace(judge.case, derivatives=tuple(taken))))


@pytest.mark.parametrize(
    ("name", "inputs", "order", "want"),
    [
        ("softplus", [-50], 1, 1.9287498479639178e-22),
        ("tan", [1e21], 1, 1.8019619675072325),
        ("i0", [1e-300], 1, 5e-301),
        ("sinc", [0], 2, -3.289868133696453),
        ("asinh", [1e300], 1, 1e-300),
        ("gamma", [-3 + 2**-51], 1, 2.0**102 / 6),
        ("remainder", [1e300, 7], 1, 1),
        ("floor_divide", [1e300, 7], 1, 0),
        ("maximum", [0, 1e-300], 1, 0),
        ("pow", [0, 3], 1, 0),
        ("logaddexp", [1, -inf], 1, 1),
        ("frexp", [12], 1, 1 / 16),
    ],
)
def test_hard_points(name, inputs, order, want):
    judge = derivative_of(judge_of(name, *(dense([x], "float64") for x in inputs)), order)
    assert judge.truth((0,), "float64") == pytest.approx(want, rel=1e-14, abs=0)


def verdict_on(judge, *results):
    """`results` are of the highest orders. The lower orders are correctly rounded."""
    outcome = None
    for order in range(judge.case.order + 1):
        lower = judge.of(replace(judge.case, derivatives=judge.case.derivatives[:order]))
        given = order - judge.case.order - 1 + len(results)
        numbers = [lower.truth(at, "complex128") or 0 for at in np.ndindex(*lower.shape)]
        numbers = np.reshape(results[given] if given >= 0 else numbers, lower.shape)
        outcome = Returned(cast(numbers, judge.case.dtype), lower_order=outcome)
    return judge.verdict(judge.op.apis[0], outcome)


def ruling_on(line, *results, order=1, dtype="float32"):
    name, *inputs = line.split()
    judge = judge_of(name, *(dense([float(x)], dtype) for x in inputs))
    return verdict_on(derivative_of(judge, order), *results).ruling


@pytest.mark.parametrize(
    ("line", "right", "wrong"),
    [
        ("abs 0", [-1, 0, 0.3, 1, nan], [1.1, -2]),
        ("relu 0", [0, 0.5, 1, nan], [-0.1, 2]),
        ("maximum 2 2", [0, 0.5, 1], [2, -1]),
        ("clamp 1 1 1", [0, 0.25, 1], [5]),
        ("hypot 0 0", [0, 1, nan], [3]),
        ("relu 1e-30", [1], [0, 0.5, nan]),
        ("sinc 0", [0], [nan, 0.1]),
        ("softsign 0", [1], [nan, 0]),
        ("softplus -50", [1.92875e-22], [0, 1.93e-22]),
        ("softplus 25", [1], [0.999]),
        ("exp 1", [2.7182817], [2.7182817 * 1.0005, inf, nan]),
        ("sigmoid -200", [0], [nan]),
        ("logaddexp 1 -inf", [1], [nan, 0]),
    ],
)
def test_a_kink_allows_any_derivative_between_its_sides_and_a_smooth_point_one(line, right, wrong):
    assert {ruling_on(line, x) for x in right} == {"right"}
    assert {ruling_on(line, x) for x in wrong} == {"wrong"}


@pytest.mark.parametrize(
    "line",
    [
        *("reciprocal 0", "log 0", "sqrt 0", "gamma -3", "digamma 0", "atanh 1", "asin 1"),
        *("floor 2", "sign 0", "log -1", "tanh inf", "exp nan", "atan2 0 -1", "xlogy 0 0"),
        *("exp 100", "reciprocal 1e-30", "div 1 inf", "sin 1e-42"),
    ],
)
@pytest.mark.parametrize("order", [1, 2])
def test_nothing_is_wrong_at_a_pole_a_jump_an_edge_or_an_overflow(line, order):
    assert "wrong" not in {ruling_on(line, x, order=order) for x in (0, 7, nan, inf)}


def test_an_infinite_value_of_nothing_has_no_derivative():
    judge = derivative_of(judge_of("logsumexp", dense([]), axis=0), mode="forward")
    assert not verdict_on(judge, -inf, nan).mismatches
    assert verdict_on(derivative_of(judge_of("sum", dense([])), mode="forward"), nan).mismatches


def test_a_second_derivative_may_take_either_side_of_its_own_jump():
    rulings = [ruling_on("elu 0", x, order=2) for x in (0, 1, 2)]
    assert rulings == ["right", "right", "wrong"]


def test_a_derivative_that_swings_within_an_ulp_convicts_nobody():
    assert {ruling_on("tan 1e21", x) for x in (1, 3, 1e4)} <= {"right", "undecided"}


def test_the_rounding_of_terms_that_cancel_is_no_fault():
    judge = derivative_of(judge_of("softmax", dense(range(9)), axis=0), 2, "forward")
    assert verdict_on(judge, [1e-9] * 9).ruling == "right"
    assert verdict_on(judge, [0.01] * 9).ruling == "wrong"


def test_what_is_measured_from_the_mean_is_as_uncertain_as_the_spread_is_small():
    def ruling(other):
        judge = derivative_of(judge_of("std", dense([1, other]), ddof=1), 2, "forward")
        return verdict_on(judge, -(2.0**23)).ruling  # as torch gives for the first

    assert (ruling(1 + 2**-23), ruling(2)) == ("right", "wrong")


def test_a_distance_divides_its_derivatives_by_itself_so_that_much_has_to_cancel():
    judge = derivative_of(judge_of("cdist", dense([[1.25]]), dense([[1]])), 2)
    (term,) = judge.expected.element((0, 0)).terms
    assert float(term.natural_size) == pytest.approx(4)


def test_what_follows_from_a_lower_order_is_no_second_fault():
    assert ruling_on("exp 1", 5.4) == "wrong"
    assert ruling_on("exp 1", 5.4, 5.4) == "undecided"
    assert ruling_on("tanh 12", 0, order=2) == "wrong"
    assert ruling_on("tanh 12", 0, 0, order=2) == "undecided"


@pytest.mark.parametrize(
    ("line", "got", "severity"),
    [("digamma -19.67", -0.05, "wrong"), ("tanh 12", 0, "precision"), ("atan 1e20", nan, "range")],
)
def test_severity(line, got, severity):
    name, x = line.split()
    (mismatch,) = verdict_on(derivative_of(judge_of(name, dense([float(x)]))), got).mismatches
    assert (mismatch.key.check, mismatch.key.order, mismatch.severity) == ("gradient", 1, severity)


def test_a_sparse_gradient_may_be_masked_but_what_is_stored_must_be_right():
    judge = derivative_of(judge_of("sparse_mul", sparse([0, 2]), dense([3, 4])))
    assert not verdict_on(judge, [0, 4]).mismatches
    assert not verdict_on(judge, [3, 4]).mismatches
    assert verdict_on(judge, [3, 0]).mismatches


@pytest.mark.parametrize(
    ("judge", "place"),
    [
        (judge_of("lt", dense([1]), dense([2])), 0),
        (judge_of("nextafter", dense([1]), dense([2])), 0),
        (judge_of("add", dense([1], "int64"), dense([2])), 0),
        (judge_of("add", dense([1]), scalar(2.0)), 1),
        (judge_of("exp", dense([1])), 1),
        (judge_of("sparse_neg", entries((1,), [[0], [0]], [1, 2])), 0),
    ],
)
def test_derivatives_that_do_not_exist_are_refused(judge, place):
    with pytest.raises(InvalidCase, match="no such derivative"):
        derivative_of(judge, wrt=place)


def test_a_kink_that_takes_two_of_many_inputs_to_show_is_a_kink():
    judge = derivative_of(judge_of("vector_norm", dense([1, 0, 1, 0, 1]), ord=-1))
    assert not verdict_on(judge, 0, [0, nan, 0, nan, 0]).mismatches


@pytest.mark.parametrize(("got", "ruling"), [(1.3e-5, "right"), (0.1, "wrong")])
def test_a_gradient_by_a_factor_of_zero_is_rounded_as_by_any_other(got, ruling):
    """It is the normalised input, whose error the value does not show at a weight of 0."""
    judge = judge_of("layer_norm", dense([1.51]), dense([0]), count=1, eps=1e-5)
    value, gradient = (np.float32([x]) for x in (0, got))
    outcome = Returned(gradient, lower_order=Returned(value))
    assert derivative_of(judge, wrt=1).verdict(judge.op.apis[0], outcome).ruling == ruling
