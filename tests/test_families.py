"""Every dense op that is not elementwise, in every API of the real libraries.

Three libraries that agree with a definition are its independent check.
"""

import re
from dataclasses import replace
from functools import cache
from itertools import islice

import pytest
from helpers import ARRAY_OPS, committed, dense, judge_of

from difffuzz.generate.draw import examples
from difffuzz.generate.scope import Scope
from difffuzz.judge import traits
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Dense
from difffuzz.model.derivative import Derivative
from difffuzz.model.dtypes import cast
from difffuzz.model.outcome import Refused, Returned
from difffuzz.registry import REGISTRY

MISSPELT = re.compile("^(Name|Attribute|Syntax)Error|unexpected keyword|multiple values")
KNOWN_FAULTY = {(x.key.api, x.key.order) for x in committed().values()}
TRIES = 400


@cache
def drawn(op, seed):
    dtypes = tuple(x for x in ("float64", "complex128") if x in op.dtypes) or op.dtypes
    dtypes += ("float32",) * (op.name == "attention")  # JAX has it in no wider dtype
    return examples(op.cases(Scope(dtypes, (), is_small=True)), 10, seed)


def benign_judges(op):
    """Small, contiguous and of ordinary numbers, with something in the result."""
    for case in (case for seed in range(TRIES // 10) for case in drawn(op, seed)):
        operands = (
            replace(x, view="contiguous") if isinstance(x, Dense) else x for x in case.operands
        )
        judge = CaseJudge(
            op, replace(case, operands=tuple(operands), target="new"), max_refereed=16
        )
        is_odd = traits.of_all_values(op, case) & {"nan", "inf", "huge", "tiny"}
        if not is_odd and 0 not in judge.shape and case.elements != 1:
            yield judge


def spoilt(outcome):
    result = outcome.result
    if result.dtype == bool:
        return replace(outcome, result=~result)
    off = result + 1 if result.dtype.kind in "iu" else result * 1.001 + 0.001
    return replace(outcome, result=cast(off, result.dtype.name))


def is_judged(judge, backend, api):
    """Whether its answer is right and would be caught if it were a little off."""
    outcome = backend.run(api, judge.case)
    assert not (isinstance(outcome, Refused) and MISSPELT.search(outcome.message)), outcome
    verdict = judge.verdict(api, outcome)
    if (api.name, judge.case.order) not in KNOWN_FAULTY:
        assert not verdict.mismatches, (judge.case, verdict.mismatches)
    is_right = isinstance(outcome, Returned) and verdict.ruling == "right"
    return is_right and bool(judge.verdict(api, spoilt(outcome)).mismatches)


@pytest.mark.parametrize("op", ARRAY_OPS, ids=lambda op: op.name)
def test_every_api_is_judged_right_and_caught_once_spoilt(op, pool):
    for backend in pool.ready(pytest.fail):
        for api in backend.apis(op):
            taken = (x for x in benign_judges(op) if api in backend.apis(op, x.case))
            judged = (x for x in taken if is_judged(x, backend, api))
            wanted = 1 if backend.dialect.compiles else 3
            assert len(list(islice(judged, wanted))) == wanted, api.name


# torch has no derivative for these.
NOT_DIFFERENTIATED = {"ldl_solve"}
IN_TORCH = [
    op
    for op in ARRAY_OPS
    if op.is_differentiable and op.name not in NOT_DIFFERENTIATED
    if any(api.library == "torch" for api in op.apis)
]


@pytest.mark.parametrize("op", IN_TORCH, ids=lambda op: op.name)
def test_its_gradient_is_judged_right_and_caught_once_spoilt(op, pool):
    torch, reverse = pool.get("torch"), Derivative("reverse", 0, (1, -2, 0.5))
    small = (x for x in benign_judges(op) if 0 < x.case.operands[0].size <= 40)
    judges = (x.of(replace(x.case, derivatives=(reverse,))) for x in small)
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
