"""Samplers, and the bound that holds them to a CDF."""

from dataclasses import replace
from fractions import Fraction
from math import comb, nan

import numpy as np
import pytest
from helpers import assert_only_the_plant_fails, dense, findings_of

from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Case
from difffuzz.model.dtypes import cast
from difffuzz.model.outcome import Returned
from difffuzz.ops.steps import can_be_a_step
from difffuzz.oracles.shares import most_share
from difffuzz.registry import REGISTRY

COUNT = 2**16
GAMMA = REGISTRY.ops["gamma_sample"]
POINTS = [-1e-3, 1e-4, 0.1, 0.5, 1, 2, 4, 8, 200]


def gamma_judge(shape, dtype="float64", points=POINTS):
    operands = dense(points, dtype), dense(shape, dtype)
    return CaseJudge(GAMMA, Case(GAMMA.name, operands, {"seed": 0, "count": COUNT}))


def symptoms(judge, draws):
    points = cast(judge.case.operands[0].values, "float64")
    shares = (cast(draws, "float64")[:, None] <= points).mean(0)
    result = np.full_like(shares, nan) if np.isnan(draws).any() else shares
    verdict = judge.verdict(GAMMA.api("torch.distributions.Gamma.sample"), Returned(result))
    assert verdict.decided
    return {each.key.symptom for each in verdict.mismatches}


def gamma_draws(shape):
    return np.random.default_rng(0).gamma(shape, size=COUNT)


@pytest.mark.parametrize("chance", [1e-9, 1e-3, 0.3, 0.5, 0.9])
def test_the_bound_is_passed_less_often_than_it_says(chance):
    count, risk, p = 200, 1e-11, Fraction(chance)
    most = most_share(chance, count, risk)
    beyond = (k for k in range(count + 1) if k / count > most)
    assert sum(comb(count, k) * p**k * (1 - p) ** (count - k) for k in beyond) < risk


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
@pytest.mark.parametrize("shape", [2**-10, 2, 2**10])
def test_rounding_and_underflow_raise_no_alarm(shape, dtype):
    judge = gamma_judge(shape, dtype, [0, *POINTS, 1000, 1024, 1056])
    assert not symptoms(judge, cast(gamma_draws(shape), dtype))


@pytest.mark.parametrize(
    ("fault", "symptom"),
    [
        (lambda x: x * 1.05, "wrong number"),
        (lambda x: np.minimum(x, 7.9), "wrong number"),
        (lambda x: np.append(x[1:], -0.5), "wrong number"),
        (lambda x: np.append(x[1:], nan), "nan"),
    ],
    ids=["stretched", "its tail cut off", "one outside the support", "one NaN"],
)
def test_mass_in_the_wrong_place_does(fault, symptom):
    assert symptoms(gamma_judge(2), fault(gamma_draws(2))) == {symptom}


def test_a_planted_bias_is_found_and_its_snippet_stands_alone(tmp_path):
    flags, plant = "--op poisson_sample --backend torch --cases 12 --seed 1", "poisson_biased"
    finding, *_ = findings_of(tmp_path, f"{flags} --dtype float64", plant)
    assert finding["oracle"] == "reference"
    assert_only_the_plant_fails(tmp_path, finding["id"], plant)


def test_a_call_is_repeatable_and_leaves_the_global_seed_alone(pool):
    torch, api = pool.get("torch"), GAMMA.api("torch.distributions.Gamma.sample")
    case = gamma_judge(2).case
    case = Case.of(GAMMA.name, case.operands, {**case.options, "scale": dense(1, "float64")})
    state = replace(api, template="torch.get_rng_state()")
    before, first, second, after = (torch.run(x, case).result for x in (state, api, api, state))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(before, after)


def test_no_sampler_is_differentiated_or_put_in_a_program():
    samplers = [op for op in REGISTRY.ops.values() if op.family == "sampler"]
    assert samplers
    assert not any(op.is_differentiable or can_be_a_step(op) for op in samplers)
