import gc
import random

import numpy as np
import pytest
from helpers import EVERYTHING, any_case
from hypothesis import given, settings
from hypothesis import strategies as st

from difffuzz.corpus.case_codec import encode_operand
from difffuzz.generate.draw import RUN_LENGTH, examples
from difffuzz.generate.edge_cases import edge_arguments
from difffuzz.generate.refill import refilled, rescaled
from difffuzz.generate.scope import Scope
from difffuzz.generate.sparsity import pattern_mask
from difffuzz.judge import traits
from difffuzz.judge.inputs import Inputs
from difffuzz.model.case import Case, Dense, Scalar
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.sparse import LAYOUTS, Sparse
from difffuzz.model.views import CONTEXTS
from difffuzz.registry import REGISTRY

MUL = REGISTRY.ops["sparse_mul"]


def contents(cases):
    return [[encode_operand(operand) for operand in case.operands] for case in cases]


def test_a_seed_gives_the_same_cases():
    first, again, other = (contents(examples(MUL.cases(EVERYTHING), 30, s)) for s in (1, 1, 2))
    assert first == again != other


def test_drawing_keeps_nothing_of_a_run():
    def objects_after(runs, seed):
        examples(st.integers(), runs * (RUN_LENGTH - 1), seed)
        gc.collect()
        return len(gc.get_objects())

    before = objects_after(50, seed=0)
    assert objects_after(100, seed=1) - before < 100


def test_a_short_run_reaches_every_trait_dtype_and_pairing():
    cases = [case for seed in range(15) for case in examples(MUL.cases(EVERYTHING), 60, seed)]
    seen = set().union(*(traits.of_structure(MUL, c) | traits.of_all_values(MUL, c) for c in cases))
    of_dense_ops = {*traits.GRADES, "strided", "out", "strided-out", "in-place"}
    of_dense_ops |= {"aliased", "iterated", "out-is-input", "strided-cotangent", *CONTEXTS}
    assert seen == {*traits.OF_STRUCTURE, *traits.OF_VALUES, *traits.KINDS, *LAYOUTS} - of_dense_ops
    assert {case.dtype for case in cases} == set(DTYPES)
    pairings = {tuple(type(operand).__name__ for operand in case.operands) for case in cases}
    assert len(pairings) == 5  # sparse with dense, sparse and scalar, on either side
    assert any(array.batch_shape for case in cases for array in case.sparse_operands)


def test_the_scope_is_kept():
    cases = examples(MUL.cases(Scope(("int8",), ("coo", "csr"))), 100, 0)
    assert {array.dtype for case in cases for array in case.arrays} == {"int8"}
    assert {array.layout for case in cases for array in case.sparse_operands} == {"coo", "csr"}


@settings(max_examples=400)
@given(any_case)
def test_cases_are_valid_and_have_one_meaning(case):
    op = REGISTRY.ops[case.op]
    for each in (case, refilled(case, random.Random(0)))[: 1 + op.is_refillable]:
        op.plan(each)
        if any(array.has_duplicates for array in each.sparse_operands):
            inputs = Inputs(each).pick(np.arange(each.elements))
            assert not any(element.is_ambiguous for element in inputs)


def test_a_rescaled_matrix_keeps_its_structure_and_reaches_far_both_ways():
    a = np.array([[2, 1], [1, 3]], np.float32)
    source = random.Random(0)
    cases = [rescaled(Case("cholesky", (Dense(a),)), source) for _ in range(50)]
    factors = [case.operands[0].values / a for case in cases]
    assert all(len(np.unique(each)) == 1 and each.dtype == np.float32 for each in factors)
    assert min(map(np.min, factors)) < 2**-40 < 2**40 < max(map(np.max, factors))


@given(any_case)
def test_a_refill_needs_no_new_compile(case):
    for old, new in zip(case.operands, refilled(case, random.Random(0)).operands, strict=True):
        assert (old.dtype, old.shape, old.values.shape) == (new.dtype, new.shape, new.values.shape)
        if isinstance(old, Sparse) and old.layout == "coo":
            assert old.is_coalesced == new.is_coalesced
        assert not isinstance(old, Scalar) or old is new


@pytest.mark.parametrize(
    ("name", "stored"), [("empty", 0), ("full", 20), ("one entry", 1), ("diagonal", 4)]
)
def test_patterns_fill_each_batch_alike(name, stored):
    mask = pattern_mask(name, np.random.default_rng(0), (3, 4, 5), batch_axes=1)
    assert mask.sum(axis=(1, 2)).tolist() == [stored] * 3


def test_the_edge_cases_of_integers_include_arrays_that_no_library_would_refuse():
    drawn = edge_arguments(REGISTRY.ops["remainder"].elementwise, ["int32"])
    lasts = [set(operands[-1].values.tolist()) for operands, _ in drawn]
    assert any(0 in each for each in lasts)
    assert any(0 not in each and {-1, -(2**31)} <= each for each in lasts)
    assert any(min(each) == 1 and 2**31 - 1 in each for each in lasts)


def test_a_nearly_equal_array_can_be_drawn_beside_the_largest_integer():
    cases = examples(REGISTRY.ops["array_equiv"].cases(Scope(("uint64",), ())), 400, 0)
    assert any((case.operands[0].values == 2**64 - 1).any() for case in cases)
