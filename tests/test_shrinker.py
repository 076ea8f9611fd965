"""The shrinker, against model libraries with one made-up fault each."""

import numpy as np
import pytest
from helpers import (
    ARRAY_OPS,
    EVERYTHING,
    EXACT_OPS,
    any_case,
    dense,
    given_few_or_many,
    judge_of,
    mostly_slow,
    slow,
)
from hypothesis import assume, given
from hypothesis import strategies as st

from difffuzz.execute.failure import Failure
from difffuzz.generate.derivatives import differentiated
from difffuzz.generate.draw import examples
from difffuzz.generate.scope import Scope
from difffuzz.investigate.generalise import Generaliser
from difffuzz.judge import traits
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.clock import NEVER, WorkClock
from difffuzz.model.dtypes import cast
from difffuzz.model.errors import InvalidCase
from difffuzz.model.outcome import Crashed, Refused, Returned
from difffuzz.model.sparse import LAYOUTS
from difffuzz.registry import REGISTRY
from difffuzz.shrink import edits
from difffuzz.shrink.order import complexity
from difffuzz.shrink.shrinker import Shrinker

MUL = REGISTRY.ops["sparse_mul"]
# The layouts, dtypes and options that these ops need. A resize needs `clear` to drop elements.
REQUIRED_TRAITS = {
    "where": {"bool", "mixed-dtypes"},
    "sparse_reduced_product": {"csr"},
    "sparse_lookup": {"dok"},
    "sparse_diags": {"option:offsets", "option:shape"},
    "sparse_block": {"option:grid"},
    "sparse_getitem": {"option:key"},
    "sparse_setitem": {"option:key"},
    "sparse_resize": {"option:clear"},
    "sparse_tensordot": {"option:axes1", "option:axes2"},
}
# glu halves an axis. An array that is subscripted may keep elements beside the one that is picked.
MOST_ELEMENTS = {"glu": 2, "sparse_getitem": 27, "sparse_setitem": 27}


@pytest.fixture(scope="module")
def judges_of_mul():
    return [CaseJudge(MUL, case) for case in examples(MUL.cases(EVERYTHING), 400, 0)]


def library(outcome_of):
    def test(judge, focus):
        with np.errstate(all="ignore"):
            outcome = outcome_of(judge)
        return judge.verdict(judge.op.apis[0], outcome, focus=focus).mismatches

    return test


def crashes_if(condition):
    return library(lambda judge: Crashed("died", "") if condition(judge) else Refused(""))


def shrunk(judge, test, which=0, deadline=NEVER, known=()):
    return Shrinker(Failure(judge, test(judge, None)[which]), test, deadline).shrink(
        lambda failure: failure.mismatch.key in known
    )


@given_few_or_many(
    40, 150, st.one_of([op.cases(EVERYTHING) for op in EXACT_OPS if op not in ARRAY_OPS])
)
def test_a_fault_that_needs_nothing_shrinks_to_almost_nothing(case):
    op = REGISTRY.ops[case.op]
    judge, test = CaseJudge(op, case), crashes_if(lambda judge: True)
    assume(test(judge, None))  # a caveat may cover the call
    best = shrunk(judge, test)
    unavoidable = {"coo", "several-sparse", "zero-dim", "scalar"}
    unavoidable |= {"integer"} if "float32" not in op.dtypes else set()
    unavoidable |= REQUIRED_TRAITS.get(op.name, set())
    assert {trait.partition("=")[0] for trait in best.mismatch.key.traits} <= unavoidable
    assert all(1 <= each.size <= MOST_ELEMENTS.get(op.name, 1) for each in best.case.operands)
    assert complexity(op, best.case).rank <= complexity(op, case).rank


@given_few_or_many(25, 60, st.one_of([op.cases(EVERYTHING) for op in ARRAY_OPS]))
def test_an_op_of_whole_arrays_keeps_only_the_axes_and_options_that_it_needs(case):
    op = REGISTRY.ops[case.op]
    judge, test = CaseJudge(op, case), crashes_if(lambda judge: True)
    assume(test(judge, None))  # else a caveat covers it
    best = shrunk(judge, test)
    assert (best.case.views, best.case.target) == ([], "new")
    assert not best.mismatch.key.traits & {"nan", "inf", "huge", "tiny"}
    assert best.case.elements <= 27


@given_few_or_many(25, 60, any_case, st.data())
def test_a_derivative_keeps_only_the_order_and_mode_that_its_fault_needs(case, data):
    op = REGISTRY.ops[case.op]
    assume(op.is_differentiable and case.variables and case.elements < 500)
    case = data.draw(differentiated(case))
    assume(op.result_shape(case) is not None)
    is_forward = "forward" in case.mode
    test = crashes_if(lambda x: x.case.order and ("forward" in x.case.mode or not is_forward))
    best = shrunk(CaseJudge(op, case), test).case
    assert {each.direction for each in best.derivatives} == {(1,)}
    assert best.mode == ("forward" if is_forward else "reverse")


@pytest.mark.parametrize(
    "trait",
    [
        "broadcast-sparse",
        *map(slow, ["duplicates", "hybrid", "nothing-stored", "nan", "csc", "integer"]),
    ],
)
def test_every_failure_of_one_fault_ends_at_one_key(trait, judges_of_mul):
    def has_trait(judge):
        return trait in traits.of_structure(MUL, judge.case) | traits.of_all_values(MUL, judge.case)

    failing = [judge for judge in judges_of_mul if has_trait(judge)][:10]
    results = [shrunk(judge, crashes_if(has_trait)) for judge in failing]
    implied = {"duplicates": {"coo", "uncoalesced"}, "csc": set()}.get(trait, {"coo"})
    assert len(results) >= 5
    assert {best.mismatch.key.traits for best in results} == {frozenset({trait, *implied})}
    assert max(best.case.elements for best in results) <= 4


@given_few_or_many(10, 40, MUL.cases(Scope(("float32", "float64"), LAYOUTS)))
def test_a_misplaced_value_is_one_fault_whatever_the_value(case):
    def reverses_its_result(judge):
        a, b = (cast(operand.to_dense(), judge.case.dtype) for operand in judge.case.operands)
        return Returned(np.asarray(np.flip(a * b)))

    judge, test = CaseJudge(MUL, case), library(reverses_its_result)
    assume(test(judge, None))
    best = shrunk(judge, test)
    assert (best.mismatch.key.symptom, best.mismatch.severity) == ("wrong number", "wrong")
    assert best.mismatch.key.traits & traits.OF_VALUES.keys() == set()
    assert best.case.elements <= 4


def softplus_with(change):
    def outcome(judge):
        x = judge.case.operands[0].values
        right = np.logaddexp(cast(x, "float64"), 0)
        return Returned(cast(change(x, right), judge.case.dtype))

    return library(outcome)


def test_two_faults_in_one_array_are_kept_apart():
    test = softplus_with(lambda x, y: np.where(x > 30, np.nan, np.where(x < 5, 2 * y, y)))
    judge = judge_of("softplus", dense([3.7, 41.53]))
    first, second = (shrunk(judge, test, which) for which in (0, 1))
    assert (first.mismatch.key.symptom, first.case.operands[0].values) == ("wrong number", [1])
    assert (second.mismatch.key.symptom, second.case.operands[0].values) == ("nan", [40])


def test_a_shrink_makes_neither_a_subnormal_input_nor_a_slight_error():
    test = softplus_with(
        lambda x, y: np.where((x > 0) & (x < 1.5e-38) & (x.itemsize == 4), np.nan, y)
    )
    assert shrunk(judge_of("softplus", dense([1.3e-38])), test).case.operands[0].values > 1.17e-38
    test = softplus_with(lambda x, y: y * (1 + 2e-5 * x))
    assert "slight" not in shrunk(judge_of("softplus", dense([31.7])), test).mismatch.key.traits


def test_a_fault_of_long_arrays_keeps_its_length_and_nothing_else():
    test = softplus_with(lambda x, y: y + (x.size >= 777))
    values = np.random.default_rng(0).standard_normal((3, 1365))
    (array,) = shrunk(judge_of("softplus", dense(values, "float64")), test).case.operands
    assert (array.shape, array.dtype) == ((777,), "float32")
    assert len(np.unique(array.values)) == 1


@pytest.mark.parametrize("op", mostly_slow(REGISTRY.ops.values(), 28))
def test_any_op_can_be_generalised(op):
    (case,) = examples(op.cases(Scope(op.dtypes[:1], ("coo",))), 1, 0)
    test = crashes_if(lambda judge: [api.spells(judge.case) for api in op.apis])
    generaliser = Generaliser(Shrinker(shrunk(CaseJudge(op, case), test), test, NEVER))
    found = generaliser.dtypes(op.dtypes).keys()
    assert found == set(op.dtypes) or len(found) > 1 or not case.arrays
    assert generaliser.order() == generaliser.rank() == []
    assert all("dense operands show it too" in need for need in generaliser.layouts())


def test_shrinking_stops_at_its_deadline_and_at_a_known_key():
    judge, test = judge_of("softplus", dense([1.5, -7, 3])), softplus_with(lambda x, y: y + 1)
    assert shrunk(judge, test, deadline=WorkClock().deadline(-1)).case is judge.case
    assert shrunk(judge, test, known={test(judge, None)[0].key}).case is judge.case
    assert shrunk(judge, test).case.elements == 1


@given(REGISTRY.ops["sparse_to_dense"].cases(Scope(("int64",), LAYOUTS)))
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
