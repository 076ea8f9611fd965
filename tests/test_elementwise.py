"""Every elementwise op: its definition against mpmath, and its spellings on the real libraries."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest
from helpers import (
    benign_judges,
    correctly_rounded,
    dense,
    judge_of,
    mostly_slow,
    on_each_backend,
    operand_dtypes,
    plainest_options,
    run_script,
    scalar,
)
from hypothesis import given, settings
from real_libraries import assert_no_new_alarm
from references import REFERENCES, reference

from difffuzz.backends.backend import Backend
from difffuzz.backends.dialects import dialects
from difffuzz.backends.pool import Pool
from difffuzz.engine.budget import CaseBudget
from difffuzz.engine.plan import Plan
from difffuzz.engine.runner import run_task
from difffuzz.engine.tasks import SearchTask
from difffuzz.investigate.known import KnownFailures
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Case
from difffuzz.model.dtypes import DTYPES, kind
from difffuzz.model.finding import Environment
from difffuzz.model.outcome import Refused, Returned
from difffuzz.ops.selection import aliases
from difffuzz.registry import REGISTRY

OPS = [REGISTRY.ops[name] for name in REFERENCES]


@pytest.mark.parametrize("op", OPS, ids=REFERENCES)
def test_a_definition_agrees_with_mpmath(op):
    compared = []

    @settings(max_examples=20)
    @given(benign_judges(op))
    def compare(judge):
        at = (0,) * len(judge.shape)
        if (truth := judge.truth(at, "complex128")) is None:
            return
        pieces = judge.expected.element(at).pieces
        inputs = [[y.value for y in x] if isinstance(x, list) else x.value for x in pieces]
        try:
            with mpmath.workprec(120):
                want = complex(reference(op.name, inputs, judge.case.options))
        except ValueError:
            want = complex("nan")
        if truth != truth:
            assert want.imag != 0 or want != want  # outside the real domain
        else:
            assert truth == pytest.approx(want, rel=3e-16, abs=1e-30 * (truth == 0))
            compared.append(truth)

    compare()
    assert len(compared) >= 3


def ordinary_judges(op):
    """Numbers on which no library should go wrong, with each option that the op has."""
    columns = [
        [0.3, 0.6, 1.7, 2.0],
        [0.7, 0.45, 1.2, 0.9],
        [2.5, 0.8, 3.5, 0.5],
        [0.2, 0.1, 0.3, 0.4],
    ]
    options = {**op.elementwise.options, **op.choices} if op.elementwise else {}
    for dtype in (x for x in ("float64", "int64", "complex128") if x in op.dtypes):
        operands = [
            dense(np.ceil(np.array(column) * 3) if kind(own) == "integer" else column, own)
            for column, own in zip(columns, operand_dtypes(op, dtype), strict=False)
        ]
        extras = [{}, *({name: tried[0]} for name, tried in options.items())]
        cases = [Case(op.name, tuple(operands), plainest_options(op) | x) for x in extras]
        # A reflected operator takes a number first, and a layer may need channels and pixels.
        first = operands[0].values
        cases += [cases[0].with_operand(0, scalar(first[2].item()))]
        cases += [cases[0].with_operand(0, dense(first.reshape(4, 1, 1), operands[0].dtype))]
        yield from (CaseJudge(op, case) for case in cases if op.result_shape(case) is not None)


@on_each_backend(OPS, 4)
def test_each_api_means_the_op_and_is_caught_once_spoilt(op, backend):
    """This is what catches a misspelt API or option, or one with another meaning."""
    for api in backend.apis(op):
        untried = {name for name in api.options if name in op.defaults and op.elementwise}
        untried.add(None)
        for judge in ordinary_judges(op):
            option = next(iter(judge.case.options.keys() & untried), None)
            if option in untried and api in backend.apis(op, judge.case):
                outcome = backend.run(api, judge.case)
                if not isinstance(outcome, Refused):
                    check_right_and_spoilt(judge, backend, api, outcome)
                    untried.remove(option)
        assert not untried, api.name


def check_right_and_spoilt(judge, backend, api, outcome):
    verdict = judge.verdict(api, outcome)
    assert verdict.refereed
    assert_no_new_alarm(judge, backend, verdict)
    # An entry may explain a loss of digits on ordinary numbers, but never of most of them.
    for mismatch in verdict.mismatches:
        assert complex(mismatch.got) == pytest.approx(complex(mismatch.want), rel=1e-6), api.name
    result = outcome.result
    spoilt = ~result if result.dtype.kind in "biu" else result * 1.01 + 0.01
    mismatches = judge.verdict(api, replace(outcome, result=np.asarray(spoilt))).mismatches
    assert {mismatch.got for mismatch in mismatches} - {
        mismatch.got for mismatch in verdict.mismatches
    }, api.name


class CorrectlyRounded(Backend):
    """A library that gives the exact result, rounded once."""

    environment = Environment("torch", {}, "", "")

    def __init__(self, pool):
        self.dialect, self.name, self.pool = dialects()["torch"], "torch", pool

    def apis(self, op, case=None):
        return [op.apis[0]] if case is None or op.apis[0].spells(case) else []

    def run(self, api, case, **_):
        if case.elements > 1200:
            return Refused("it would take long")
        return Returned(correctly_rounded(CaseJudge(REGISTRY.ops[case.op], case)))


@pytest.mark.parametrize("op", mostly_slow(OPS, 10))
def test_a_correctly_rounded_backend_gets_no_finding(op):
    pool = Pool([])
    pool.get = lambda _: CorrectlyRounded(pool)
    plan = Plan((op.name,), ("torch",), DTYPES, 0, cases=3)
    task = SearchTask(plan, op.name, "value", ("torch",), KnownFailures([]), "0", CaseBudget(3), 0)
    result = run_task(task, pool)
    statistics = result.statistics
    assert statistics.refereed > 0
    assert {how for *_, how in statistics.calls} <= {"right", "refused", "unjudged"}
    assert not result.failures


@pytest.mark.parametrize(
    "op",
    [op for op in REGISTRY.ops.values() if op.family in ("unary", "binary")],
    ids=lambda op: op.name,
)
def test_every_convention_copes_with_a_wrong_answer_on_special_values(op):
    dtype = "float32" if "float32" in op.dtypes else op.dtypes[0]
    numbers = [0, -1e-40, 3e38, np.inf, np.nan] if dtype == "float32" else [0, -1, 5]
    dtypes = operand_dtypes(op, dtype)
    columns = np.meshgrid(*[numbers] * len(dtypes))
    operands = [dense(x.ravel(), own) for x, own in zip(columns, dtypes, strict=True)]
    judge = judge_of(op.name, *operands, **plainest_options(op))
    right = correctly_rounded(judge)
    wrong = ~right if right.dtype == bool else np.full_like(right, 77)
    for api in {api.library: api for api in op.apis}.values():
        assert judge.verdict(api, Returned(wrong, None)).mismatches


def test_each_alias_exists_and_names_an_api_of_the_catalogue():
    assert set(aliases().values()) <= {name for op in REGISTRY.ops.values() for name in op.names}
    imports = "import jax.scipy.special, numpy, scipy.special, torch"
    done = run_script("\n".join([imports, *aliases()]))
    assert done.returncode == 0, done.stderr
