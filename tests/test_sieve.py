"""Long arrays, on which the libraries screen each other."""

import random

import numpy as np
import pytest
from helpers import environment
from hypothesis import given
from hypothesis import strategies as st

from difffuzz.backends.pool import Pool
from difffuzz.engine.statistics import Statistics
from difffuzz.execute.backend_runner import BackendRunner
from difffuzz.generate.draw import examples, maximise
from difffuzz.generate.windows import windows
from difffuzz.judge.sampling import ulps_apart
from difffuzz.registry import REGISTRY

NDTR = REGISTRY.ops["ndtr"]


def sightings(monkeypatch, plant, climbs):
    """SciPy in float32, screened by itself in float64 or by torch."""
    for name, value in environment(plant).items():
        monkeypatch.setenv(name, value)
    statistics, found = Statistics(), []
    with Pool(["numpy", "torch"]) as pool:
        runners = [BackendRunner(backend) for backend in pool.ready(pytest.fail)]
        for seed in range(climbs):
            sieve = TargetedSearch(NDTR, NDTR.elementwise, "float32", runners, random.Random(seed))
            picked, worst = sieve.run(statistics)
            found += statistics.judge(
                picked, [call for runner in runners for call in runner.work(picked)]
            )
            found += statistics.judge(*worst)
    assert statistics.values > climbs * LENGTH
    return [failure for implementation, failure in found if implementation.api.library == "scipy"]


def test_a_fault_in_a_few_hundred_floats_reaches_the_referee(monkeypatch):
    failures = sightings(monkeypatch, "needle", 4)
    inputs = [each.case.operands[0].values[each.mismatch.at] for each in failures]
    assert inputs == pytest.approx([1.2345] * len(inputs), abs=1e-4)
    assert inputs


def test_a_fault_of_very_long_arrays_is_judged_in_one(monkeypatch):
    failures = sightings(monkeypatch, "very_long_arrays", 1)
    assert {each.case.elements for each in failures} == {LENGTH}


def test_a_target_steers_the_windows():
    def misses(aim, seed):
        seen = []

        def nearness(window):
            seen.append(abs(window.centre - aim))
            return -seen[-1]

        maximise(windows("float32"), nearness, 48, seed)
        return min(seen), min(abs(x.centre - aim) for x in examples(windows("float32"), 48, seed))

    steered, blind = zip(*map(misses, np.linspace(-5.1, 4.91, 14), range(14)), strict=True)
    assert 2 * np.median(steered) < np.median(blind)


@given(st.data(), st.sampled_from(["float32", "float64"]))
def test_a_window_holds_finite_numbers_of_its_sign_and_size(data, dtype):
    window = data.draw(windows(dtype))
    values = window.filled(np.random.default_rng(0), 50, dtype)
    assert values.dtype == dtype
    assert np.isfinite(values).all()
    assert (np.signbit(values) == window.is_negative).all()
    normal = np.abs(values[np.abs(values) >= np.finfo(dtype).tiny]).astype(float)
    assert (abs(np.log2(normal) - window.centre) <= window.reach + 1).all()


def test_gaps_count_floats_and_nans_agree():
    left = np.array([1, 1, np.nan, np.nan, 2], "float32")
    right = np.array([1, 1 + 3 * 2.0**-23, -np.nan, 1, -2], "float32")
    gaps = ulps_apart([left, right, left])
    assert gaps[:3].tolist() == [0, 3, 0]
    assert (gaps[3:] > 2**24).all()
