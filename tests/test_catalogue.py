"""Each op's exact definition and spellings, against independent arithmetic and the libraries."""

import sys
from dataclasses import replace
from functools import cache
from math import inf, nan
from types import ModuleType

import mpmath
import numpy as np
import pytest
from helpers import dense, entries, judge_of, on_each_backend, sparse
from real_libraries import assert_no_new_alarm

from difffuzz.generate.draw import examples
from difffuzz.generate.scope import Scope
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Case
from difffuzz.model.errors import BadInput, InvalidCase
from difffuzz.model.outcome import Returned
from difffuzz.model.sparse import LAYOUTS
from difffuzz.ops.selection import select
from difffuzz.registry import REGISTRY, Registry
from difffuzz.shrink.passes.values import counted

MPMATH = {
    "sparse_deg2rad": mpmath.radians,
    "sparse_rad2deg": mpmath.degrees,
    "sparse_round": mpmath.nint,
    "sparse_trunc": int,
    "sparse_relu": lambda x: max(x, 0),
    "sparse_abs": abs,
    "sparse_square": lambda x: x * x,
    **{
        f"sparse_{name}": getattr(mpmath, name)
        for name in [
            "sign",
            "erf",
            "ceil",
            "floor",
            "sqrt",
            "expm1",
            "log1p",
            "sin",
            "tan",
            "asin",
            "atan",
            "sinh",
            "tanh",
            "asinh",
            "atanh",
        ]
    },
}
POINTS = [-30.25, -2.5, -0.75, -1e-9, 3e-200, 0.5, 0.999, 1.5, 2.5, 700.0]

# torch has no sparse reshape. It stays in the catalogue so that one is judged on arrival.
ALWAYS_REFUSED = {("sparse_reshape", "torch.reshape")}


@pytest.mark.parametrize("name", MPMATH)
def test_functions_agree_with_mpmath(name):
    judge = judge_of(name, sparse(POINTS, "float64"))
    with mpmath.workprec(300):
        wants = [MPMATH[name](mpmath.mpf(x)) for x in POINTS]
    wants = [nan if isinstance(want, mpmath.mpc) else float(want) for want in wants]
    truths = [judge.truth((i,), "float64") for i in range(len(POINTS))]
    np.testing.assert_array_equal(truths, wants)


@pytest.mark.parametrize(
    ("name", "x", "want"),
    [
        ("ndtr", -inf, 0),
        ("ndtr", -1e308, 0),
        ("softplus", 1e308, 1e308),
        ("softplus", nan, nan),
        ("sparse_atanh", -1, -inf),
        ("sparse_log1p", -1, -inf),
        ("sparse_atan", inf, np.pi / 2),
        ("sparse_sin", inf, nan),
        ("sparse_sinh", -1e308, -inf),
        ("sparse_sqrt", -inf, nan),
        ("sparse_round", 2.0**52 + 1, 2.0**52 + 1),
    ],
)
def test_limits_poles_and_extremes(name, x, want):
    build = sparse if name.startswith("sparse") else dense
    np.testing.assert_equal(judge_of(name, build([x], "float64")).truth((0,), "float64"), want)


def softmax_of_stored(a, stored, axis):
    weights = np.exp(a) * stored
    return weights / np.maximum(weights.sum(axis, keepdims=True), 1e-300)


def reduced_product(a, b, reduce):
    rows = [getattr(np, reduce)((x[:, None] * b)[x != 0], 0) if x.any() else 0 for x in a]
    return np.array([np.broadcast_to(x, b.shape[1]) for x in rows]).reshape(len(a), b.shape[1])


def resized(a, shape, clear=False):
    return np.zeros(shape) if clear else np.pad(a, [(0, x) for x in np.subtract(shape, a.shape)])


def from_diagonals(a, offsets, shape, layout=None):
    padded = np.pad(a, [(0, 0), (0, shape[1])])[:, : shape[1]]
    return sum(np.eye(*shape, k) * x for k, x in zip(offsets, padded, strict=True))


NUMPY = {
    "sparse_mul": np.multiply,
    "sparse_add": lambda a, b, alpha=1: a + alpha * b,
    "sparse_sub": lambda a, b, alpha=1: a - alpha * b,
    "sparse_div": np.divide,
    "sparse_sum": np.sum,
    "sparse_softmax": lambda a, axis, dtype=None: softmax_of_stored(a, a != 0, axis),
    "sparse_log_softmax": lambda a, axis, dtype=None: np.log(
        softmax_of_stored(a, a != 0, axis) + (a == 0)
    ),
    "sparse_reduced_product": reduced_product,
    "sparse_resize": resized,
    "sparse_from_diagonals": from_diagonals,
    "sparse_matmul": np.matmul,
    "sparse_addmm": lambda c, a, b, alpha=1, beta=1: beta * c + alpha * a @ b,
    "sparse_sampled_addmm": lambda c, a, b, alpha=1, beta=1: beta * c + alpha * (a @ b) * (c != 0),
    "sparse_transpose": np.swapaxes,
    "sparse_permute": np.transpose,
    "sparse_reshape": lambda a, shape: a.reshape(shape),
    "sparse_index_select": lambda a, axis, index: np.take(a, np.array(index, int), axis),
    "sparse_cat": lambda *arrays, axis: np.concatenate(arrays, axis),
    "sparse_mask": lambda a, mask: a * (mask != 0),
    "sparse_neg": np.negative,
    "sparse_conj": np.conj,
    **dict.fromkeys(["sparse_coalesce", "sparse_parts", "sparse_convert"], np.asarray),
    "sparse_to_dense": lambda a, masked_grad=True: a,
    "sparse_to_blocks": lambda a, block: a,
}


@cache
def benign_cases(op, count, seed=0):
    """Generated shapes and patterns, holding 1 to 9."""
    return [counted(case) for case in examples(op.cases(Scope(("float64",), LAYOUTS)), count, seed)]


def test_no_two_ops_share_a_name(monkeypatch):
    plugin = ModuleType("second_sin")
    plugin.OPS = [replace(REGISTRY.ops["cos"], name="sin")]
    monkeypatch.setitem(sys.modules, plugin.__name__, plugin)
    with pytest.raises(ValueError, match="a second 'sin'"):
        Registry().load(plugin.__name__)


@pytest.mark.parametrize("name", NUMPY)
def test_definitions_agree_with_dense_numpy(name):
    for case in benign_cases(REGISTRY.ops[name], 40):
        want = NUMPY[name](*(operand.to_dense() for operand in case.operands), **case.options)
        judge = CaseJudge(REGISTRY.ops[name], case)
        assert judge.shape == np.shape(want)
        for at, _ in zip(np.ndindex(*judge.shape), range(40), strict=False):
            assert judge.truth(at, "float64") == pytest.approx(np.asarray(want)[at], rel=1e-12)


@on_each_backend(REGISTRY.ops[name] for name in [*MPMATH, *NUMPY])
def test_every_api_is_judged_right_on_some_case_and_wrong_once_spoilt(op, backend):
    """This is what catches a misspelt API, or one whose meaning is not the op's."""
    for api in backend.apis(op):
        if (op.name, api.name) not in ALWAYS_REFUSED:
            judge, outcome = first_right_answer(op, backend, api)
            result = judge.dense(outcome.result)
            spoilt = np.where(np.isfinite(result), result * 1.0001 + 0.0001, 0)
            assert judge.verdict(api, replace(outcome, result=spoilt)).mismatches


def first_right_answer(op, backend, api):
    for seed in range(50):
        for case in benign_cases(op, 20, seed):
            if 3 < case.elements < 60 and api in backend.apis(op, case):
                judge, outcome = CaseJudge(op, case), backend.run(api, case)
                verdict = judge.verdict(api, outcome)
                assert_no_new_alarm(judge, backend, verdict)
                if len(verdict.refereed) > 1 and not verdict.mismatches:
                    return judge, outcome
    pytest.fail(f"{api.name} was never judged right")


def test_sparse_softmax_leaves_out_only_what_is_unstored():
    judge = judge_of("sparse_softmax", entries((3,), [[0], [2]], [0, 0]), axis=0)
    assert [judge.truth((i,), "float32") for i in range(3)] == [0.5, 0, 0.5]


def test_addmm_ignores_its_addend_when_beta_is_zero():
    judge = judge_of("sparse_addmm", dense([[nan]]), sparse([[2]]), dense([[3]]), beta=0)
    assert not judge.verdict(judge.op.apis[0], Returned(np.float32([[6]]))).mismatches


@pytest.mark.parametrize(
    "case",
    [
        Case("sparse_mul", (dense([1]), dense([1]))),
        Case("sparse_mul", (sparse([1, 2]), dense([1, 2, 3]))),
        Case("sparse_mul", (sparse([1]),)),
        Case("add", (sparse([1]), dense([1]))),
        Case("add", (dense(np.ones((2000, 1))), dense(np.ones(2000)))),
        Case("ndtr", (dense([1], "complex64"),)),
        Case("polygamma", (dense([1]),)),
        Case("polygamma", (dense([1]),), {"n": -1}),
        Case("polygamma", (dense([1]),), {"n": 1.5}),
        Case("hermite_polynomial_h", (dense([1]),), {"n": 10**6}),
        Case("elu", (dense([1]),), {"alpha": nan}),
        Case("elu", (dense([1]),), {"alpha": (1,)}),
        Case("sum", (dense([1]),), {"axis": 0.0}),
        Case("jv", (dense([1], "complex64"), dense([1]))),
        Case("sum", (dense([1]),), {"axis": 1}),
        Case("sum", (dense([1]),), {"axis": False}),
        Case("sum", (dense([1]),), {"out": 1}),
        Case("sparse_index_select", (sparse([1]),), {"axis": 0, "index": (1,)}),
    ],
)
def test_invalid_cases_are_refused(case):
    with pytest.raises(InvalidCase):
        REGISTRY.ops[case.op].plan(case)


def test_ops_are_selected_by_name_glob_api_or_family():
    def names(*arguments):
        return [op.name for op in select(*arguments)]

    assert names(["torch.special.ndtr", "ndtr"]) == ["ndtr"]
    assert names(["jax.numpy.arcsinh"]) == ["asinh"]
    assert names(["torch.div"]) == ["sparse_div", "div", "floor_divide", "trunc_divide"]
    assert names(["sparse_m*l"]) == ["sparse_mul", "sparse_matmul"]
    assert names(["torch.add"]) == ["sparse_add", "add"]
    assert names(["sum"], ["scan"])[:2] == ["sum", "cumsum"]
    assert names(["torch.linalg.ldl_factor"]) == ["ldl_solve"]
    with pytest.raises(BadInput, match="Did you mean sparse_mul"):
        select(["sparse_mull"])
