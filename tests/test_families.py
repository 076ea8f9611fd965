"""Every op that has a formula and no reference of its own, in every API of the real libraries.

Three libraries that agree with a definition are its independent check.
"""

from dataclasses import replace
from itertools import islice

import pytest
import real_libraries
from helpers import ARRAY_OPS, EXACT_OPS, committed, dense, judge_of, mostly_slow, on_each_backend
from real_libraries import is_judged, small_judges
from references import REFERENCES
from test_catalogue import MPMATH, NUMPY

from difffuzz.exact.number import Undecided
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.derivative import Derivative
from difffuzz.model.errors import InvalidCase
from difffuzz.registry import REGISTRY

# Each is wrong, or short of digits, on all or nearly all inputs.
SELDOM_RIGHT = {
    *("torch.distributions.Kumaraswamy.mode", "scipy.stats.invwishart.entropy"),
    *(f"scipy.special.{x}" for x in ("ker", "kei", "kerp", "keip", "itairy", "it2i0k0")),
    *(f"scipy.special.{x}" for x in ("ncfdtridfn", "ncfdtridfd", "ncfdtrinc")),
    *("scipy.special.nctdtridf", "scipy.special.nctdtrinc"),
}
SPARSE_OPS = [op for op in EXACT_OPS if op.is_sparse and op.name not in MPMATH | NUMPY]


@on_each_backend([*ARRAY_OPS, *SPARSE_OPS], 12)
def test_every_api_is_judged_right_and_caught_once_spoilt(op, backend):
    for api in (x for x in backend.apis(op) if x.name not in SELDOM_RIGHT):
        taken = (x for x in small_judges(op) if api in backend.apis(op, x.case))
        judged = (x for x in taken if is_judged(x, backend, api))
        wanted = 1 if backend.dialect.compiles else 3
        assert len(list(islice(judged, wanted))) == wanted, api.name


def assert_is_checked_independently(op, pool):
    """An op in one of the tables has a test that compares it with its row."""
    if op.name in MPMATH.keys() | NUMPY.keys() | REFERENCES.keys():
        return
    having_it = (each for each in pool.ready(pytest.fail) if each.apis(op))
    backends = sorted(having_it, key=lambda each: bool(each.dialect.compiles))
    assert any(
        is_judged(judge, backend, api)
        for backend in backends
        for judge in small_judges(op)
        for api in backend.apis(op, judge.case)
    ), f"no library has confirmed the formula of {op.name}"


@pytest.mark.parametrize("op", mostly_slow(EXACT_OPS, 12))
def test_every_formula_has_an_independent_check(op, pool):
    assert_is_checked_independently(op, pool)


def undecided(numbers):
    raise Undecided("it never knows")


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("cumsum", {"spellings": ()}, "no library has confirmed the formula of cumsum"),
        ("cumsum", {"formula": undecided}, "no library has confirmed the formula of cumsum"),
        ("cumsum", {"formula": REGISTRY.ops["cumprod"].formula}, "no entry of cumsum explains"),
    ],
    ids=["no library", "never decided", "wrong"],
)
def test_a_formula_that_nothing_confirms_is_named(name, changes, message, pool, monkeypatch):
    monkeypatch.setattr(real_libraries, "TRIES", 30)
    with pytest.raises(AssertionError, match=message):
        assert_is_checked_independently(replace(REGISTRY.ops[name], **changes), pool)


def test_an_entry_excuses_its_own_fault_and_no_other_in_its_api(pool, planted_pool):
    entry = committed()["quantile-bfa7691b"]
    op = REGISTRY.ops[entry.key.op]
    api, ordinary = op.api(entry.key.api), judge_of(op.name, dense([1, 3]), **entry.case.options)
    assert not is_judged(CaseJudge(op, entry.case), pool.get("numpy"), api)
    assert is_judged(ordinary, pool.get("numpy"), api)
    with pytest.raises(AssertionError, match="no entry of quantile explains"):
        is_judged(ordinary, planted_pool("quantile_halved").get("numpy"), api)


# torch has no derivative for these.
NOT_DIFFERENTIATED = {"ldl_solve"}
# Its gradient by the first operand is never right: as_strided_scatter-33a622e4.
NOT_DIFFERENTIATED |= {"as_strided_scatter"}
IN_TORCH = [
    op
    for op in ARRAY_OPS
    if op.is_differentiable and op.name not in NOT_DIFFERENTIATED
    if any(api.library == "torch" for api in op.apis)
]


@pytest.mark.parametrize("op", mostly_slow(IN_TORCH, 12))
def test_its_gradient_is_judged_right_and_caught_once_spoilt(op, pool):
    def reverse(case):
        # A distribution's first operand may be a count.
        by = len(case.operands) - 1 if op.family == "distribution" else 0
        return Derivative("reverse", by, (1, -2, 0.5))

    torch = pool.get("torch")
    small = (x for x in small_judges(op) if 0 < x.case.operands[0].size <= 40)
    judges = (x.of(replace(x.case, derivatives=(reverse(x.case),))) for x in small)
    assert any(is_judged(x, torch, api) for x in judges for api in torch.apis(op, x.case)[:1])


def test_numpy_is_not_given_out_beside_s():
    resized = replace(judge_of("fft2", dense([[1]]), s=(2, 1)).case, target="out")
    torch, numpy = (REGISTRY.ops["fft2"].api(f"{x}.fft.fft2") for x in ("torch", "numpy"))
    assert torch.spells(resized)
    assert not numpy.spells(resized)
    assert numpy.spells(replace(resized, options={}))


def test_torch_linalg_is_not_given_what_its_docs_let_it_crash_on(pool):
    def is_given(op, library, number):
        judge = judge_of(op, dense([[2, 2], [number, 4]]))
        return bool(pool.get(library).apis(judge.op, judge.case))

    assert not is_given("det", "torch", float("nan"))
    assert is_given("det", "torch", 1)
    assert is_given("det", "numpy", float("nan"))
    assert is_given("vector_norm", "torch", float("nan"))


def test_residuals_are_asked_for_only_at_full_rank():
    """NumPy and torch document an empty result otherwise."""
    side = dense([[1], [2], [4]])
    assert judge_of("lstsq_with_cut_off", dense([[1, 2], [2, 5], [3, 6]]), side, part=1).shape
    with pytest.raises(InvalidCase):
        judge_of("lstsq_with_cut_off", dense([[1, 2], [2, 4], [3, 6]]), side, part=1)


def test_a_slope_between_complex_points_has_no_right_value():
    points = dense([1, 2j, 3], "complex64")
    assert judge_of("gradient", points, points, axis=0).truth((1,), "complex64") is None
