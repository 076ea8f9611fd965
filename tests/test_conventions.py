"""Each convention excuses what it is for, and nothing beside it."""

from dataclasses import replace
from math import inf, nan

import numpy as np
import pytest
from helpers import ROOT, dense, derivative_of, entries, judge_of, scalar, sparse, verdict_on

from difffuzz.model.dtypes import cast
from difffuzz.model.outcome import Returned
from difffuzz.registry import REGISTRY

CONVENTIONS = REGISTRY.conventions
TENTHS = np.full((20_000, 2), 0.1, np.float32)
ONE_BY_ONE = np.cumsum(TENTHS, axis=0)[-1]
BIG_AND_SMALL = np.float16([2048, *[1] * 8])
STORED_ZERO = entries((1,), [[0]], [0])
CSR_STORED_ZERO = replace(STORED_ZERO, layout="csr")
SPREAD = dense([5702.9, 5700])
THIRD = float(np.float32(1 / 3))


def example(op, *operands, library="torch", got, dtype=None, promoted=None, **options):
    return judge_of(op, *operands, **options), library, got, dtype, promoted


# For each: one that it excuses, then near misses that it must not.
EXAMPLES = {
    "widened afterwards": [
        example(
            "sparse_div",
            sparse([1]),
            scalar(3),
            library="scipy",
            got=[THIRD],
            dtype="float64",
            promoted="float32",
        ),
        example(
            "sparse_div",
            sparse([1], "float64"),
            scalar(3),
            library="scipy",
            got=[THIRD],
            promoted="float64",
        ),
        example(
            "sparse_div",
            sparse([1]),
            scalar(3),
            library="scipy",
            got=[0.3333],
            dtype="float64",
            promoted="float32",
        ),
    ],
    "promotion": [
        example("add", dense([-1]), scalar(1 + 1e-9), got=[0]),
        example("add", dense([-1], "float64"), scalar(1 + 1e-9), got=[0]),
        example("add", dense([-1]), scalar(1 + 1e-6), got=[0]),
        example("eq", dense([0.1]), scalar(0.10001), got=[1], dtype="bool", promoted="float32"),
        example("eq", dense([0.1]), scalar(0.1), got=[1], dtype="bool", promoted="float64"),
    ],
    "half accumulator": [
        example("sparse_sum", sparse(BIG_AND_SMALL, "float16"), got=2048),
        example("sum", dense(BIG_AND_SMALL, "float16"), got=2048),
        example("sparse_sum", sparse(BIG_AND_SMALL, "float16"), got=2000),
    ],
    "subnormals flushed": [
        example("add", dense([1e-40]), dense([1e-40]), library="jax", got=[0]),
        example("add", dense([1e-40]), dense([1e-40]), library="torch", got=[0]),
        example("add", dense([2e-38]), dense([2e-38]), library="jax", got=[0]),
    ],
    "bfloat16 flushed": [
        example("matmul", dense([1.2e-38], "bfloat16"), dense([0.5], "bfloat16"), got=0),
        example("matmul", dense([1.2e-38]), dense([0.5]), got=0),
        example("matmul", dense([1e-30], "bfloat16"), dense([0.5], "bfloat16"), got=0),
    ],
    "subnormal remainder": [
        example("remainder", dense([-2.5e-38]), dense([2e-38]), library="jax", got=[0]),
        example("remainder", dense([-2.5e-38]), dense([2e-38]), library="torch", got=[0]),
        example("remainder", dense([-2.5e-30]), dense([2e-30]), library="jax", got=[0]),
    ],
    "quotient rounded first": [
        example("floor_divide", dense([1], "float64"), scalar(0.1), got=[10]),
        example("floor_divide", dense([1], "float64"), scalar(0.1000001), got=[10]),
        example("floor_divide", dense([6]), dense([3]), got=[1]),
        example("remainder", dense([1], "float64"), scalar(0.1), got=[0]),
    ],
    "default float": [
        example(
            "norm_distribution",
            dense([0.9], dtype),
            quantity="ppf",
            library="jax",
            got=[got],
            dtype="float64",
        )
        for dtype, got in [("float32", 1.2815512), ("float32", 1.281), ("float64", 1.2815512)]
    ],
    "rounded mean": [
        example("standardize", SPREAD, axis=0, library="jax", got=[1.0001659, -0.99982923]),
        example("standardize", SPREAD, axis=0, library="jax", got=[1.0001659, -1.01]),
        example(
            "standardize", dense([2.9, 0]), axis=0, library="jax", got=[1.0001659, -0.99982923]
        ),
    ],
    "stored zero skipped": [
        example("sparse_mul", STORED_ZERO, dense([inf]), library="scipy", got=[0]),
        example("sparse_mul", STORED_ZERO, dense([inf]), library="torch", got=[0]),
        example("sparse_mul", dense([0]), sparse([inf]), library="scipy", got=[0]),
        example("sparse_mul", CSR_STORED_ZERO, dense([inf]), library="scipy", got=[0]),
    ],
    "unstored zero": [
        example("sparse_matmul", sparse([[0, 2]]), dense([inf, 4]), got=[8]),
        example("sparse_matmul", sparse([[0, 2]]), dense([inf, 4]), got=[0]),
        example("sparse_matmul", dense([[0, 2]]), sparse([inf, 4]), got=[8]),
        example("sparse_mul", entries((1,), [[0]], [0]), dense([inf]), got=[0]),
        example("sparse_add", sparse([0]), dense([inf]), got=[0]),
    ],
    "duplicates one by one": [
        example("sparse_mul", entries((1,), [[0], [0]], [2, -1]), dense([inf]), got=[nan]),
        example("sparse_mul", entries((1,), [[0], [0]], [2, 1]), dense([inf]), got=[nan]),
        example("sparse_mul", entries((1,), [[0], [0]], [2, -1]), dense([3]), got=[nan]),
    ],
    "sequential sum": [
        example("sum", dense(TENTHS), axis=0, library="numpy", got=ONE_BY_ONE),
        example("sum", dense(TENTHS), axis=0, library="torch", got=ONE_BY_ONE),
        example("sum", dense(TENTHS.T.copy()), axis=1, library="numpy", got=ONE_BY_ONE),
    ],
    "moments about zero": [
        example(f"{name}_summary", dense([c], "float64"), library="scipy", got=[x], quantity="var")
        for name, c, x in [
            ("loglaplace", 100, 0.00020013006002511 + 1e-14),
            ("loglaplace", 100, 0.00020013006002511 + 1e-11),
            ("erlang", 100, 100 + 1e-9),
        ]
    ],
    "open support": [
        example(
            "truncated_variable_distribution",
            *(dense([each], "float64") for each in (x, 0, 2)),
            library="scipy",
            got=[got],
            quantity="pdf",
        )
        for x, got in [(0, 0), (0, nan), (0, 1), (1e-3, 0)]
    ],
    "median as a quantile": [
        example("rdist_summary", dense([3], "float64"), library="scipy", got=[x], quantity="median")
        for x in (2.2e-16, 1e-14)
    ],
    "found numerically": [
        example(
            f"{name}_summary", dense([mu], "float64"), library="scipy", got=[x], quantity="entropy"
        )
        for name, mu, x in [
            ("poisson", 1, 1.30484224),
            ("poisson", 1, 1.30485),
            ("geom", 0.5, 1.38629436),
        ]
    ],
    "Sleef overflow": [
        example("sinh", dense([-89]), got=[-inf]),
        example("sinh", dense([-89]), got=[inf]),
        example("sinh", dense([88.7]), got=[inf]),
        example("cosh", dense([89]), library="jax", got=[inf]),
    ],
    "softplus threshold": [
        example("softplus", dense([21], "float64"), got=[21]),
        example("softplus", dense([21], "float64"), library="jax", got=[21]),
        example("softplus", dense([19], "float64"), got=[19]),
        example("softplus", dense([21], "float64"), got=[21], threshold=50.0),
        example("softplus", dense([21], "float64"), got=[21], beta=0.5),
    ],
}


@pytest.mark.parametrize(("window", "is_excused"), [([-1, 1], True), ([-1, 2], False)])
def test_lp_pooling_may_be_flat_only_where_its_sum_is_zero(window, is_excused):
    judge = derivative_of(judge_of("lp_pool1d", dense([[window]]), kernel=(2,), p=1))
    value = Returned(cast([[[sum(window)]]], "float32"))
    outcome = Returned(cast([[[0, 0]]], "float32"), lower_order=value)
    verdict = judge.verdict(judge.op.apis[0], outcome)
    assert ("flat at a zero power sum" in verdict.excused) == is_excused
    assert bool(verdict.mismatches) != is_excused


@pytest.mark.parametrize("name", [x.name for x in CONVENTIONS if not x.name.startswith("flat at")])
def test_a_convention_is_narrow(name):
    excused, *near_misses = (verdict_on(*each) for each in EXAMPLES[name])
    assert (excused.mismatches, name in excused.excused) == ([], True)
    assert [bool(verdict.mismatches) for verdict in near_misses] == [True] * len(near_misses)


@pytest.mark.parametrize("got", [0, nan])
@pytest.mark.parametrize("other", [inf, -inf, nan])
def test_unstored_zero_times_inf_is_right_either_way(other, got):
    for operands in [(sparse([0]), dense([other])), (dense([other]), sparse([0]))]:
        verdict = verdict_on(judge_of("sparse_mul", *operands), "torch", [got])
        assert (verdict.mismatches, verdict.undecided) == ([], set())


@pytest.mark.parametrize(
    "expected",
    [
        # https://github.com/pytorch/pytorch/issues/133677
        example("pow", dense([4], "int64"), dense([-1], "int64"), got=[0], promoted="int64"),
        # https://github.com/jax-ml/jax/issues/16200
        example("gt", dense([3e-41]), scalar(0), library="jax", got=[False], dtype="bool"),
        example("sub", *[dense([x], "float16") for x in (128, 65.3125)], alpha=3, got=[-68]),
        example("eq", dense([0.1]), scalar(0.1), got=[True], dtype="bool", promoted="float32"),
        example("lt", dense([2**24], "int64"), dense([2**24]), got=[False], dtype="bool"),
        example("floor_divide", dense([1], "int8"), dense([0], "int8"), got=[77]),
        example("pow", dense([1e-313], "float64"), scalar(0.5), library="jax", got=[1.57e-162]),
        example("maximum", dense([0.0]), dense([-0.0]), got=[-0.0]),
        example("hyp2f1", *[dense([x]) for x in (1, 2, 3, -0.5)], library="jax", got=[nan]),
    ],
    ids=lambda expected: expected[0].op.name,
)
def test_a_difference_that_is_no_bug_gets_no_finding(expected):
    verdict = verdict_on(*expected)
    assert (verdict.mismatches, verdict.undecided) == ([], set())


def test_xla_may_flush_a_step_of_a_function_but_not_an_ordinary_result():
    def is_faulty(library, x):
        return bool(verdict_on(judge_of("sin", dense([x])), library, [0]).mismatches)

    assert [is_faulty("jax", 3e-38), is_faulty("torch", 3e-38), is_faulty("jax", 1e-37)] == [
        0,
        1,
        1,
    ]


def test_the_manual_lists_every_convention():
    manual = (ROOT / "docs" / "verdicts.md").read_text("utf-8")
    for each in CONVENTIONS:
        assert f"| [{each.name}]({each.link}) | {each.reason} |" in manual
