"""Every elementwise op: its definition against mpmath, and its spellings on the real libraries."""

from dataclasses import replace
from types import SimpleNamespace

import mpmath
import numpy as np
import pytest
from helpers import (
    benign_trials,
    correctly_rounded,
    dense,
    operand_dtypes,
    plainest_options,
    run_script,
    trial_of,
)
from hypothesis import given, settings
from references import REFERENCES, reference

from difffuzz.backends.backend import Backend
from difffuzz.backends.dialects import DIALECTS
from difffuzz.campaign.ledger import Ledger
from difffuzz.campaign.plan import Plan
from difffuzz.campaign.search.runner import take_turn
from difffuzz.campaign.search.turn import Turn
from difffuzz.judge.trial import Trial
from difffuzz.model.case import Case
from difffuzz.model.dtypes import DTYPES, kind
from difffuzz.model.finding import Environment
from difffuzz.model.outcome import Refused, Returned
from difffuzz.ops import CATALOGUE
from difffuzz.ops.aliases import ALIASES

each_op = pytest.mark.parametrize("op", [CATALOGUE[name] for name in REFERENCES], ids=REFERENCES)


@each_op
def test_a_definition_agrees_with_mpmath(op):
    compared = []

    @settings(max_examples=20)
    @given(benign_trials(op))
    def compare(trial):
        at = (0,) * len(trial.shape)
        if (truth := trial.truth(at, "complex128")) is None:
            return
        pieces = trial.element(at).pieces
        inputs = [[y.value for y in x] if isinstance(x, list) else x.value for x in pieces]
        try:
            with mpmath.workprec(120):
                want = complex(reference(op.name, inputs, trial.case.options))
        except ValueError:
            want = complex("nan")
        if truth != truth:
            assert want.imag != 0 or want != want  # outside the real domain
        else:
            assert truth == pytest.approx(want, rel=3e-16, abs=1e-30 * (truth == 0))
            compared.append(truth)

    compare()
    assert len(compared) >= 3


def ordinary_trials(op):
    """Numbers on which no library should go wrong, with each option that the op has."""
    columns = [
        [0.3, 0.6, 1.7, 2.0],
        [0.7, 0.45, 1.2, 0.9],
        [2.5, 0.8, 3.5, 0.5],
        [0.2, 0.1, 0.3, 0.4],
    ]
    options = op.elementwise.options if op.elementwise else {}
    for dtype in (x for x in ("float64", "int64", "complex128") if x in op.dtypes):
        operands = [
            dense(np.ceil(np.array(column) * 3) if kind(own) == "integer" else column, own)
            for column, own in zip(columns, operand_dtypes(op, dtype), strict=False)
        ]
        for extra in [{}, *({name: tried[0]} for name, tried in options.items())]:
            case = Case(op.name, tuple(operands), plainest_options(op) | extra)
            if op.result_shape(case) is not None:
                yield Trial(op, case)


@each_op
def test_each_api_means_the_op_and_is_caught_once_spoilt(op, pool):
    """This is what catches a misspelt API or option, or one with another meaning."""
    for backend in pool.ready(pytest.fail):
        for api in backend.apis(op):
            untried = {name for name in api.options if name in op.defaults and op.elementwise}
            untried.add(None)
            for trial in ordinary_trials(op):
                option = next(iter(trial.case.options.keys() & untried), None)
                if option in untried and api in backend.apis(op, trial.case):
                    outcome = backend.run(api, trial.case)
                    if not isinstance(outcome, Refused):
                        check_right_and_spoilt(trial, api, outcome)
                        untried.remove(option)
            assert not untried, api.name


def check_right_and_spoilt(trial, api, outcome):
    verdict = trial.judge(api, outcome)
    assert verdict.refereed
    # Some do lose digits on ordinary numbers, but never most of them.
    for fault in verdict.faults:
        assert complex(fault.got) == pytest.approx(complex(fault.want), rel=1e-6), api.name
    result = outcome.result
    spoilt = ~result if result.dtype.kind in "biu" else result * 1.01 + 0.01
    faults = trial.judge(api, replace(outcome, result=np.asarray(spoilt))).faults
    assert {fault.got for fault in faults} - {fault.got for fault in verdict.faults}, api.name


class CorrectlyRounded(Backend):
    """A library that gives the exact result, rounded once."""

    environment = Environment("torch", {}, "", "")

    def __init__(self):
        self.dialect, self.name = DIALECTS["torch"], "torch"

    def apis(self, op, case=None):
        return [op.apis[0]] if case is None or op.apis[0].spells(case) else []

    def run(self, api, case, **_):
        if case.elements > 1200:
            return Refused("it would take long")
        return Returned(correctly_rounded(Trial(CATALOGUE[case.op], case)))


@each_op
def test_a_correctly_rounded_backend_gets_no_finding(op):
    pool = SimpleNamespace(get=lambda _: CorrectlyRounded(), plain=lambda _: None)
    plan = Plan((op.name,), ("torch",), DTYPES, 0)
    turn = Turn(plan, op.name, "value", ("torch",), Ledger([]), "0", 1, cases=3, opened=0)
    report = take_turn(turn, pool)
    tally = report.tally
    assert tally.refereed > 0
    assert {how for *_, how in tally.calls} <= {"right", "refused"}
    assert not report.leads


@pytest.mark.parametrize(
    "op",
    [op for op in CATALOGUE.values() if op.family in ("unary", "binary")],
    ids=lambda op: op.name,
)
def test_every_convention_copes_with_a_wrong_answer_on_special_values(op):
    dtype = "float32" if "float32" in op.dtypes else op.dtypes[0]
    numbers = [0, -1e-40, 3e38, np.inf, np.nan] if dtype == "float32" else [0, -1, 5]
    dtypes = operand_dtypes(op, dtype)
    columns = np.meshgrid(*[numbers] * len(dtypes))
    operands = [dense(x.ravel(), own) for x, own in zip(columns, dtypes, strict=True)]
    trial = trial_of(op.name, *operands)
    right = correctly_rounded(trial)
    wrong = ~right if right.dtype == bool else np.full_like(right, 77)
    for api in {api.library: api for api in op.apis}.values():
        assert trial.judge(api, Returned(wrong, None)).faults


def test_each_alias_exists_and_names_an_api_of_the_catalogue():
    assert set(ALIASES.values()) <= {name for op in CATALOGUE.values() for name in op.names}
    imports = "import jax.scipy.special, numpy, scipy.special, torch"
    done = run_script("\n".join([imports, *ALIASES]))
    assert done.returncode == 0, done.stderr
