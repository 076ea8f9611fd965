"""The search loop, under both kinds of budget, and what it counts."""

import itertools
import json
import time

import pytest
from helpers import BROADCAST_BUG, cli, dense, document, judge_of, run_script
from search_tasks import only, search_task

from difffuzz.backends.backend import Backend
from difffuzz.corpus.store import Corpus
from difffuzz.corpus.tried import read_tried
from difffuzz.engine.budget import CaseBudget, TimeBudget
from difffuzz.engine.runner import run_task
from difffuzz.engine.search import Search
from difffuzz.engine.search_loop import run_search
from difffuzz.engine.tasks import TaskResult
from difffuzz.investigate.known import KnownFailures
from difffuzz.model.clock import WorkClock
from difffuzz.model.verdict import Key


def results_of_calls(pool, judge, backends):
    task = search_task(judge.op.name, backends, CaseBudget(1), dtype=judge.case.dtype)
    search = Search(task, pool, result := TaskResult(task.known.cache, []))
    search.run(judge, search.runners)
    return {how for *_, how in result.statistics.calls}


@pytest.mark.parametrize(
    ("divisors", "result"), [([0], "unjudged"), ([0, 1], "right"), ([], "right")]
)
def test_a_call_is_right_only_if_some_of_it_was_judged(pool, divisors, result):
    operands = dense([1] * len(divisors), "int64"), dense(divisors, "int64")
    assert results_of_calls(pool, judge_of("floor_divide", *operands), ["numpy"]) == {result}


def test_an_op_on_which_no_oracle_could_rule_is_not_called_clean(tmp_path):
    """NumPy is the peer of `unwrap`, and float64 has no wider dtype."""
    flags = "--op unwrap --backend numpy --dtype float64 --cases 9 --seed 1"
    done = cli("run", *flags.split(), "--corpus", tmp_path)
    assert done.returncode == 3
    assert "no oracle could rule" in done.stderr
    (calls,) = read_tried(Corpus(tmp_path)).values()
    assert calls["unjudged"] > calls["right"] == 0


def test_a_task_of_so_many_cases_ends_though_all_are_avoided(pool):
    known = KnownFailures([])
    hang = Key("numpy", "neg", "numpy.negative", "crash", "hang", frozenset())
    known.cache.slow.add((hang, "numpy"))
    result = run_task(search_task("neg", ["numpy"], CaseBudget(5), known=known), pool)
    assert (result.cases_started, result.statistics.cases) == (5, 0)


def timed_search(pool, *arguments, **details):
    """On a clock that only its work advances, so that the machine's speed decides nothing."""
    task = search_task(*arguments, **details)
    with pool.timed_by(WorkClock()):
        run_search(task, pool, result := TaskResult(task.known.cache, []))
    return result


def test_a_timed_task_stops_when_its_time_is_up(pool):
    short, long = (timed_search(pool, "flip", ["numpy"], TimeBudget(x)) for x in (0.1, 0.4))
    assert 0.1 <= short.spent["random"] < 0.4 <= long.spent["random"]
    assert 0 < short.statistics.cases < long.statistics.cases


def test_a_timed_task_starts_with_the_edge_cases_and_goes_on_from_where_the_last_stopped(pool):
    first = timed_search(pool, "neg", ["numpy"], TimeBudget(0.01), edge_cases_done=0)
    assert first.edge_cases_done == first.cases_started == 1
    second = timed_search(pool, "neg", ["numpy"], TimeBudget(0.4), edge_cases_done=1)
    assert "edge cases" in second.exhausted
    assert all(second.spent[source] > 0 for source in ("edge cases", "random", "targeted"))


@pytest.mark.parametrize("budget", [TimeBudget(0.8), CaseBudget(4)], ids=["timed", "counted"])
def test_only_a_timed_run_keeps_most_cases_from_a_backend_that_compiles(pool, budget):
    result = timed_search(pool, "cumsum", ["numpy", "jax"], budget)
    calls = {"numpy.cumsum": 0, "jax.numpy.cumsum": 0}
    for (_, api, *_), count in result.statistics.calls.items():
        calls[api] = calls.get(api, 0) + count
    assert calls["jax.numpy.cumsum"] > 0
    assert (calls["jax.numpy.cumsum"] < calls["numpy.cumsum"]) == budget.counts_time


def test_a_backend_that_compiles_says_which_shapes_it_has_had(pool):
    jax, small, large = (
        pool.get("jax"),
        *(judge_of("cumsum", dense([1] * n), axis=0) for n in (3, 41)),
    )
    for api in jax.apis(small.op, small.case):
        jax.run(api, small.case)
    assert jax.has_compiled(small.op, judge_of("cumsum", dense([4, 5, 6]), axis=0).case)
    assert not jax.has_compiled(large.op, large.case)


def test_a_task_that_is_over_still_uses_the_shape_that_it_has_compiled(pool):
    arguments = pool, "cumsum", ["jax"], TimeBudget(0)
    results = [timed_search(*arguments, seed=x, exhausted=only("compiled")) for x in "abc"]
    assert sum(each.statistics.cases for each in results) > 3


def test_a_timed_run_finds_shrinks_and_saves(tmp_path):
    flags = "--op exp2 --backend numpy --dtype float32 --seconds 1"
    run = document("run", *flags.split(), "--corpus", tmp_path, plant="exp2_halved")
    assert run["searched"] >= 1
    assert run["findings"]
    assert {x["id"] for x in run["findings"]} == {x.stem for x in tmp_path.glob("*.json")}


def calls_and_summary(folder, monkeypatch, flags):
    real, calls = Backend.run, []

    def run(backend, api, case, **how):
        calls.append((api.name, case.options, [x.values.tobytes() for x in case.operands]))
        return real(backend, api, case, **how)

    with monkeypatch.context() as patch:
        patch.setattr(Backend, "run", run)
        summary = document("run", *flags.split(), "--corpus", folder)
    return calls, {name: x for name, x in summary.items() if name not in ("seconds", "searched")}


@pytest.mark.parametrize(
    ("flags", "finds"),
    [
        ("--op sparse_mul --backend torch --check value --cases 120", BROADCAST_BUG),
        ("--op erfc --op cumsum --backend numpy --dtype float32 --cases 40", ""),
    ],
    ids=["shrinking", "targeted"],
)
def test_a_run_of_so_many_cases_is_the_same_on_a_slow_machine(tmp_path, monkeypatch, flags, finds):
    quick = calls_and_summary(tmp_path / "quick", monkeypatch, f"{flags} --seed 3")
    # Each look at the clock finds a minute gone. The wait for a worker's answer stays real.
    minutes = itertools.count(time.monotonic(), 60)
    monkeypatch.setattr("difffuzz.model.clock.Clock.now", lambda _: next(minutes))
    slow = calls_and_summary(tmp_path / "slow", monkeypatch, f"{flags} --seed 3")
    assert quick[0] == slow[0]
    assert json.dumps(quick[1]).replace("quick", "slow") == json.dumps(slow[1])
    assert finds in json.dumps(quick[1])


DRAW_ALL = """
import hashlib, sys
from difffuzz.generate.draw import examples
from difffuzz.generate.scope import Scope
from difffuzz.generate.windows import windows
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.sparse import LAYOUTS
from difffuzz.registry import REGISTRY

def digests():
    yield repr(examples(windows("float64"), 100, 0))
    for seed, op in enumerate(list(REGISTRY.ops.values())[::8]):
        cases = examples(op.cases(Scope(DTYPES, LAYOUTS, is_small=not seed % 4)), 10, seed)
        drawn = [(x.options, [y.values.tobytes()[:99] for y in x.operands]) for x in cases]
        yield op.name + hashlib.sha256(repr(drawn).encode()).hexdigest()

before = list(digests())
sys.path.append({folder!r})
import users_module
print([a[:30] for a, b in zip(before, digests()) if a != b])
"""


@pytest.mark.slow
def test_a_seed_draws_the_same_whatever_code_lies_beside(tmp_path):
    """Hypothesis collects the constants of each module that is not in site-packages."""
    numbers = [*range(-1200, 1200), *(2**bits + 5 for bits in range(64)), 0.123, -7.5, 1e-20]
    (tmp_path / "users_module.py").write_text(f"NUMBERS = {numbers}")
    done = run_script(DRAW_ALL.format(folder=str(tmp_path)))
    assert done.stdout == "[]\n", done.stderr
