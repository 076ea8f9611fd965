"""The targeted search: long arrays, on which the libraries screen each other."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from search_tasks import only, search_task

from difffuzz.backends.backend import Backend
from difffuzz.engine.budget import CaseBudget
from difffuzz.engine.runner import run_task
from difffuzz.engine.search import Search
from difffuzz.engine.search_loop import run_search
from difffuzz.engine.sources.targeted import MAX_TIMEOUTS, WINDOW_LENGTH, WINDOWS, TargetedRound
from difffuzz.engine.tasks import ShrinkTask, TaskResult
from difffuzz.execute import crashes
from difffuzz.generate.draw import examples, maximise
from difffuzz.generate.windows import Window, windows
from difffuzz.investigate.known import KnownFailures
from difffuzz.judge.sampling import ulps_apart
from difffuzz.model.clock import WorkClock
from difffuzz.model.outcome import Crashed


def rounds_of_ndtr(rounds, backends=("numpy", "torch"), known=None):
    budget = CaseBudget(rounds * (WINDOWS + 1))
    return search_task("ndtr", backends, budget, known=known, exhausted=only("targeted"))


def failures_in_scipy(pool, rounds):
    """In float32, screened by torch."""
    task = rounds_of_ndtr(rounds)
    with pool.timed_by(WorkClock()):
        failures = run_search(task, pool, result := TaskResult(task.known.cache, []))
    assert result.statistics.values > rounds * WINDOW_LENGTH
    return [each for each in failures if each.mismatch.key.library == "scipy"]


def test_a_fault_in_a_few_hundred_floats_reaches_the_referee(planted_pool):
    failures = failures_in_scipy(planted_pool("needle"), 4)
    inputs = [each.case.operands[0].values[each.mismatch.at] for each in failures]
    assert inputs == pytest.approx([1.2345] * len(inputs), abs=1e-4)
    assert inputs


def test_a_fault_of_very_long_arrays_is_judged_in_one(planted_pool):
    failures = failures_in_scipy(planted_pool("very_long_arrays"), 1)
    assert {each.case.elements for each in failures} == {WINDOW_LENGTH}


def test_options_that_limit_each_other_are_drawn_so_that_they_fit(pool):
    task = search_task("sph_harm_y", ("numpy",), CaseBudget(1))
    search = Search(task, pool, TaskResult(task.known.cache, []))
    rounds = [TargetedRound(search, search.op.elementwise, "float32") for _ in range(30)]
    assert all(abs(each._options["m"]) <= each._options["n"] for each in rounds)


def stall(monkeypatch, times, shortest):
    """So many of torch's calls on arrays so long give no answer. Returns who has answered since."""
    real, left, answered = Backend.run, iter(range(times)), set()

    def run(backend, api, case, **how):
        is_prone = backend.name == "torch" and case.elements >= shortest
        if is_prone and next(left, None) is not None:
            answered.clear()
            return Crashed("hang", "no answer")
        answered.update([backend.name] * (case.elements == WINDOW_LENGTH))
        return real(backend, api, case, **how)

    monkeypatch.setattr(Backend, "run", run)
    return answered


def test_a_hang_that_does_not_show_again_leaves_it_on(pool, monkeypatch):
    answered, known = stall(monkeypatch, 2, 0), KnownFailures([])
    task = search_task("ndtr", ["torch"], CaseBudget(1), known=known, exhausted=only("random"))
    monkeypatch.setattr(crashes, "obstacle", lambda *_: None)  # it hangs twice, and then no more
    (hang,) = run_task(task, pool).failures
    shrink = ShrinkTask(task.plan, task.op, task.check, task.backends, known, (hang,))
    assert run_task(shrink, pool).statistics.unconfirmed == {"torch.special.ndtr": 1}
    run_task(rounds_of_ndtr(0.1, known=known), pool)
    assert answered == {"numpy", "torch"}


@pytest.mark.parametrize(
    ("times", "going_on"), [(1, {"numpy", "torch"}), (MAX_TIMEOUTS, {"numpy"})]
)
def test_only_a_backend_that_keeps_timing_out_is_left_out(pool, monkeypatch, times, going_on):
    answered, known = stall(monkeypatch, times, WINDOW_LENGTH), KnownFailures([])
    failures = run_task(rounds_of_ndtr(0.2, known=known), pool).failures
    assert not any(each.mismatch.key.is_hang for each in failures)
    answered.clear()
    run_task(rounds_of_ndtr(0.1, known=known), pool)
    assert answered == going_on


def test_a_target_steers_the_windows():
    def misses(aim, seed):
        seen = []

        def nearness(window):
            seen.append(abs(window.centre - aim))
            return -seen[-1]

        maximise(windows("float32"), nearness, 48, seed)
        blind = [abs(x.centre - aim) for x in examples(windows("float32"), 48, seed)]
        return np.median(seen[24:]), np.median(blind[24:])

    steered, blind = zip(*map(misses, np.linspace(-5.1, 4.91, 14), range(14)), strict=True)
    assert 4 * np.median(steered) < np.median(blind)


@given(st.data(), st.sampled_from(["float32", "float64"]))
def test_a_window_holds_finite_numbers_of_its_sign_and_size(data, dtype):
    window = data.draw(windows(dtype))
    values = window.filled(np.random.default_rng(0), 50, dtype)
    assert values.dtype == dtype
    assert np.isfinite(values).all()
    assert (np.signbit(values) == window.is_negative).all()
    normal = np.abs(values[np.abs(values) >= np.finfo(dtype).tiny]).astype(float)
    assert (abs(np.log2(normal) - window.centre) <= window.reach + 1).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_window_leaves_no_wide_gap_and_varies_the_last_bits(dtype):
    values = Window(False, 0, 2).filled(np.random.default_rng(0), 4096, dtype)
    assert np.diff(np.log2(np.sort([0.25, *values, 4]))).max() < 0.002
    assert len(set(values.view(f"u{values.itemsize}") % 256)) == 256


def test_gaps_count_floats_and_nans_agree():
    left = np.array([1, 1, np.nan, np.nan, 2], "float32")
    right = np.array([1, 1 + 3 * 2.0**-23, -np.nan, 1, -2], "float32")
    gaps = ulps_apart([left, right, left])
    assert gaps[:3].tolist() == [0, 3, 0]
    assert (gaps[3:] > 2**24).all()
