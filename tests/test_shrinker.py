"""The shrinker, against model libraries with one made-up fault each."""

import math
import time

import numpy as np
import pytest
from helpers import ARRAY_OPS, EVERYTHING, any_case, dense, trial_of
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from difffuzz.campaign.probe import Probe
from difffuzz.campaign.shrinking import edits
from difffuzz.campaign.shrinking.candidates import Failure
from difffuzz.campaign.shrinking.shrinker import Shrinker
from difffuzz.campaign.shrinking.simplicity import complexity
from difffuzz.generate.derivatives import differentiated
from difffuzz.generate.draw import examples
from difffuzz.generate.scope import Scope
from difffuzz.judge import traits
from difffuzz.judge.trial import Trial
from difffuzz.model.dtypes import cast
from difffuzz.model.errors import InvalidCase
from difffuzz.model.outcome import Crashed, Refused, Returned
from difffuzz.model.sparse import LAYOUTS
from difffuzz.ops import CATALOGUE

MUL = CATALOGUE["sparse_mul"]


@pytest.fixture(scope="module")
def trials_of_mul():
    return [Trial(MUL, case) for case in examples(MUL.cases(EVERYTHING), 400, 0)]


def library(outcome_of):
    def test(trial, focus):
        with np.errstate(all="ignore"):
            outcome = outcome_of(trial)
        return trial.judge(trial.op.apis[0], outcome, focus=focus).faults

    return test


def crashes_if(condition):
    return library(lambda trial: Crashed("died", "") if condition(trial) else Refused(""))


def shrunk(trial, test, which=0, deadline=math.inf, known=()):
    return Shrinker(Failure(trial, test(trial, None)[which]), test, deadline).shrink(
        lambda failure: failure.fault.key in known
    )


@settings(max_examples=150)
@given(st.one_of([op.cases(EVERYTHING) for op in CATALOGUE.values() if op not in ARRAY_OPS]))
def test_a_fault_that_needs_nothing_shrinks_to_almost_nothing(case):
    op = CATALOGUE[case.op]
    best = shrunk(Trial(op, case), crashes_if(lambda trial: True))
    unavoidable = {"coo", "several-sparse", "zero-dim", "scalar"}
    unavoidable |= {"integer"} if "float32" not in op.dtypes else set()
    unavoidable |= {"bool", "mixed-dtypes"} if op.name == "where" else set()
    assert best.fault.key.traits <= unavoidable
    assert all(operand.size == 1 for operand in best.case.operands)
    assert complexity(op, best.case).rank <= complexity(op, case).rank


@settings(max_examples=60)
@given(st.one_of([op.cases(EVERYTHING) for op in ARRAY_OPS]))
def test_an_op_of_whole_arrays_keeps_only_the_axes_and_options_that_it_needs(case):
    op = CATALOGUE[case.op]
    best = shrunk(Trial(op, case), crashes_if(lambda trial: True))
    assert (best.case.views, best.case.target) == ([], "new")
    assert not best.fault.key.traits & {"nan", "inf", "huge", "tiny"}
    assert best.case.elements <= 27


@settings(max_examples=60)
@given(any_case, st.data())
def test_a_derivative_keeps_only_the_order_and_mode_that_its_fault_needs(case, data):
    op = CATALOGUE[case.op]
    assume(op.is_differentiable and case.variables and case.elements < 500)
    case = data.draw(differentiated(case))
    assume(op.result_shape(case) is not None)
    is_forward = "forward" in case.mode
    test = crashes_if(lambda x: x.case.order and ("forward" in x.case.mode or not is_forward))
    best = shrunk(Trial(op, case), test).case
    assert {each.direction for each in best.derivatives} == {(1,)}
    assert best.mode == ("forward" if is_forward else "reverse")


@pytest.mark.parametrize(
    "trait", ["broadcast-sparse", "duplicates", "hybrid", "nothing-stored", "nan", "csc", "integer"]
)
def test_every_sighting_of_one_fault_ends_at_one_key(trait, trials_of_mul):
    def has_trait(trial):
        return trait in traits.of_structure(MUL, trial.case) | traits.of_all_values(MUL, trial.case)

    sightings = [trial for trial in trials_of_mul if has_trait(trial)][:10]
    results = [shrunk(trial, crashes_if(has_trait)) for trial in sightings]
    implied = {"duplicates": {"coo", "uncoalesced"}, "csc": set()}.get(trait, {"coo"})
    assert len(results) >= 5
    assert {best.fault.key.traits for best in results} == {frozenset({trait, *implied})}
    assert max(best.case.elements for best in results) <= 4


@settings(max_examples=40)
@given(MUL.cases(Scope(("float32", "float64"), LAYOUTS)))
def test_a_misplaced_value_is_one_fault_whatever_the_value(case):
    def reverses_its_result(trial):
        a, b = (cast(operand.to_dense(), trial.case.dtype) for operand in trial.case.operands)
        return Returned(np.asarray(np.flip(a * b)))

    trial, test = Trial(MUL, case), library(reverses_its_result)
    assume(test(trial, None))
    best = shrunk(trial, test)
    assert (best.fault.key.symptom, best.fault.severity) == ("wrong number", "wrong")
    assert best.fault.key.traits & traits.OF_VALUES.keys() == set()
    assert best.case.elements <= 4


def softplus_with(change):
    def outcome(trial):
        x = trial.case.operands[0].values
        right = np.logaddexp(cast(x, "float64"), 0)
        return Returned(cast(change(x, right), trial.case.dtype))

    return library(outcome)


def test_two_faults_in_one_array_are_kept_apart():
    test = softplus_with(lambda x, y: np.where(x > 30, np.nan, np.where(x < 5, 2 * y, y)))
    trial = trial_of("softplus", dense([3.7, 41.53]))
    first, second = (shrunk(trial, test, which) for which in (0, 1))
    assert (first.fault.key.symptom, first.case.operands[0].values) == ("wrong number", [1])
    assert (second.fault.key.symptom, second.case.operands[0].values) == ("nan", [40])


def test_a_shrink_makes_neither_a_subnormal_input_nor_a_slight_error():
    test = softplus_with(
        lambda x, y: np.where((x > 0) & (x < 1.5e-38) & (x.itemsize == 4), np.nan, y)
    )
    assert shrunk(trial_of("softplus", dense([1.3e-38])), test).case.operands[0].values > 1.17e-38
    test = softplus_with(lambda x, y: y * (1 + 2e-5 * x))
    assert "slight" not in shrunk(trial_of("softplus", dense([31.7])), test).fault.key.traits


def test_a_fault_of_long_arrays_keeps_its_length_and_nothing_else():
    test = softplus_with(lambda x, y: y + (x.size >= 777))
    values = np.random.default_rng(0).standard_normal((3, 1365))
    (array,) = shrunk(trial_of("softplus", dense(values, "float64")), test).case.operands
    assert (array.shape, array.dtype) == ((777,), "float32")
    assert len(np.unique(array.values)) == 1


@pytest.mark.parametrize("op", CATALOGUE.values(), ids=CATALOGUE)
def test_any_op_can_be_probed(op):
    (case,) = examples(op.cases(Scope(op.dtypes[:1], ("coo",))), 1, 0)
    test = crashes_if(lambda trial: [api.spells(trial.case) for api in op.apis])
    probe = Probe(Shrinker(shrunk(Trial(op, case), test), test, math.inf))
    found = probe.dtypes(op.dtypes).keys()
    assert found == set(op.dtypes) or len(found) > 1 or not case.arrays
    assert probe.order() == probe.rank() == []
    assert all("dense operands show it too" in need for need in probe.layouts())


def test_shrinking_stops_at_its_deadline_and_at_a_known_key():
    trial, test = trial_of("softplus", dense([1.5, -7, 3])), softplus_with(lambda x, y: y + 1)
    assert shrunk(trial, test, deadline=time.monotonic()).case is trial.case
    assert shrunk(trial, test, known={test(trial, None)[0].key}).case is trial.case
    assert shrunk(trial, test).case.elements == 1


@given(CATALOGUE["sparse_to_dense"].cases(Scope(("int64",), LAYOUTS)))
def test_edits_of_a_sparse_array_match_those_of_the_dense_one(case):
    (array,) = case.operands
    whole = array.to_dense()
    attempts = [
        *((lambda layout=layout: edits.in_layout(array, layout), whole) for layout in LAYOUTS),
        (lambda: edits.canonical(array), whole),
        (lambda: edits.with_leading_axis(array), whole[None]),
    ]
    for axis, side in enumerate(array.shape):
        keep = [side - 1, 0, 0] if side else []
        attempts.append((lambda a=axis, k=keep: edits.take(array, a, k), whole.take(keep, axis)))
        if side == 1:
            attempts.append((lambda a=axis: edits.without_axis(array, a), whole.squeeze(axis)))
    for edit, want in attempts:
        try:
            got = edit().to_dense()
        except InvalidCase:
            continue
        np.testing.assert_array_equal(got, want, strict=True)
