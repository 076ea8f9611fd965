"""Which target gets the next task."""

from collections import Counter
from dataclasses import replace

import pytest
from helpers import BROADCAST_BUG, CORPUS

from difffuzz.corpus.store import Corpus
from difffuzz.engine.checkpoint import CheckpointStore
from difffuzz.engine.plan import MIN_OPS_SURVEYED, make_plan, shard_of
from difffuzz.engine.promise import value_of
from difffuzz.engine.scheduler import START_SECONDS, Scheduler
from difffuzz.engine.shrink_queue import QueuedFailure
from difffuzz.engine.sources.edge_cases import edge_cases
from difffuzz.engine.target import MAX_FORGIVEN_SECONDS
from difffuzz.engine.tasks import ShrinkTask, TaskResult
from difffuzz.engine.timer import RunTimer
from difffuzz.execute.failure import Failure
from difffuzz.investigate.writer import CorpusWriter
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.finding import Environment
from difffuzz.ops.rarity import rarity
from difffuzz.ops.selection import select
from difffuzz.registry import REGISTRY

PLAIN = ["torch", "jax", "numpy"]
BUG = Corpus(CORPUS).find(BROADCAST_BUG)
JUDGE = CaseJudge(REGISTRY.ops["sparse_mul"], BUG.case)
FAILURE = QueuedFailure.of(Failure(JUDGE, BUG.mismatch, "torch"))
NUMPY = Environment("numpy", {"numpy": "2.4.6"}, "", "", "")
DISTRIBUTIONS = [op for op in REGISTRY.ops.values() if op.family == "distribution"]
RARE = max(DISTRIBUTIONS, key=rarity)
SURVEYED = ["cumsum", RARE.name, *(op.name for op in DISTRIBUTIONS[:MIN_OPS_SURVEYED])]


def scheduler_of(folder, names, checks=(), backends=PLAIN):
    plan = make_plan(select(names), [], [], 0, seconds=1e6, checks=checks)
    scheduler = Scheduler(plan, CorpusWriter(Corpus(folder), lambda _: None))
    scheduler.admit(backends, 1)
    return scheduler


def take(scheduler, backends=PLAIN, failures=(), seconds=1.0):
    target, task = scheduler.next_task(backends, RunTimer(1e6), 1)
    spent = {"shrinking" if isinstance(task, ShrinkTask) else "random": seconds}
    result = TaskResult(task.known.cache, [], failures=list(failures), spent=spent)
    scheduler.finish(target, task, result)
    return task


def test_every_op_gets_a_first_look_before_any_gets_a_second(tmp_path):
    scheduler = scheduler_of(tmp_path, SURVEYED, ["value"])
    assert {take(scheduler, seconds=9).op for _ in scheduler.targets} == set(SURVEYED)


def test_a_finding_does_not_wait_for_all_the_first_looks(tmp_path):
    scheduler = scheduler_of(tmp_path, ["sparse_*"])
    take(scheduler, failures=[FAILURE])
    scheduler.targets[0].state.spent["shrinking"] = 0.01
    assert isinstance(take(scheduler), ShrinkTask)


def test_time_goes_where_faults_are_still_found(tmp_path):
    scheduler, tasks = scheduler_of(tmp_path, ["sparse_mul", "sparse_neg"], ["value"]), Counter()
    for number in range(200):
        target, task = scheduler.next_task(PLAIN, RunTimer(1e6), 1)
        result = TaskResult(task.known.cache, [])
        if isinstance(task, ShrinkTask):
            key = replace(BUG.key, traits=frozenset({str(number)}))
            result.updates.append(replace(BUG, mismatch=replace(BUG.mismatch, key=key)))
        else:
            tasks[task.op] += 1
            result.spent["random"] = 1.0
            result.failures += [FAILURE] * (task.op == "sparse_mul")
        scheduler.finish(target, task, result)
    assert 1.5 * tasks["sparse_neg"] < tasks["sparse_mul"] < 3 * tasks["sparse_neg"]


def test_a_further_entry_of_an_api_is_worth_less_than_its_first():
    other = replace(BUG, mismatch=replace(BUG.mismatch, key=replace(BUG.key, traits=frozenset())))
    assert (value_of(BUG, [BUG]), value_of(other, [BUG])) == (1, 0.5)


def test_a_survey_gives_more_time_to_what_many_call(tmp_path):
    scheduler = scheduler_of(tmp_path, SURVEYED, ["value"])
    tasks = Counter(take(scheduler).op for _ in range(600))
    assert tasks["cumsum"] > 2 * tasks[RARE.name] > 0


def test_a_survey_goes_on_to_what_the_last_did_not_reach(tmp_path):
    first, store = scheduler_of(tmp_path, SURVEYED, ["value"]), CheckpointStore(tmp_path)
    reached = {take(first, seconds=9).op for _ in range(40)}
    plan = make_plan(select(SURVEYED), [], [], 1, seconds=1e6, checks=["value"])
    store.keep_surveyed(plan, [NUMPY], (x.state for x in first.targets))

    second = Scheduler(plan, CorpusWriter(Corpus(tmp_path), lambda _: None))
    second.admit(PLAIN, 1, store.surveyed(plan, [NUMPY]))
    assert not reached & {take(second, seconds=9).op for _ in range(40)}
    assert not store.surveyed(plan, [replace(NUMPY, versions={"numpy": "99"})])


def test_no_edge_case_runs_before_every_library_is_ready(tmp_path):
    scheduler = scheduler_of(tmp_path, ["sin"], ["value"], ["numpy"])
    _, early = scheduler.next_task(["numpy"], RunTimer(1e6), 1, pending=["torch"])
    assert (early.edge_cases_done, early.pending) == (None, ("torch",))
    assert take(scheduler).edge_cases_done == 0


def test_a_run_starts_without_compiles_unless_nothing_else_can_run(tmp_path):
    scheduler = scheduler_of(tmp_path, ["sparse_mul"])
    tasks = [take(scheduler, seconds=START_SECONDS / 2) for _ in range(3)]
    assert [(x.check, "compiled" in x.exhausted) for x in tasks] == [
        ("value", True),
        ("value", True),
        ("gradient", False),
    ]
    scheduler = scheduler_of(tmp_path, ["sparse_mul"], backends=["jax"])
    scheduler.targets[0].state.exhausted.add("random")
    assert "compiled" not in take(scheduler).exhausted


def test_a_long_compile_takes_no_time_from_the_quick_backends(tmp_path):
    scheduler = scheduler_of(tmp_path, ["sparse_mul", "sparse_neg"], ["value"])
    scheduler.targets[0].state.spent["compiled"] = 50.0
    tasks = Counter(take(scheduler).op for _ in range(14))
    assert tasks == {"sparse_mul": 6, "sparse_neg": 8}


def test_meeting_a_hang_costs_an_op_no_time_but_hanging_on_does(tmp_path):
    def tasks_after(hung):
        scheduler = scheduler_of(tmp_path, ["sparse_mul", "sparse_neg"], ["value"])
        scheduler.targets[0].state.spent |= {"random": hung, "hangs": hung}
        return sum(take(scheduler).op == "sparse_mul" for _ in range(14))

    assert tasks_after(MAX_FORGIVEN_SECONDS) == 7 > tasks_after(2 * MAX_FORGIVEN_SECONDS)


def test_a_lost_task_gives_its_failures_back(tmp_path):
    scheduler = scheduler_of(tmp_path, ["sparse_mul"], ["value"])
    take(scheduler, failures=[FAILURE])
    scheduler.take_back(*scheduler.next_task(PLAIN, RunTimer(1e6), 1))
    assert take(scheduler).failures == (FAILURE,)


def test_gpu_work_goes_only_to_jobs_with_a_gpu(tmp_path):
    scheduler, with_gpu = scheduler_of(tmp_path, ["sin"]), [*PLAIN, "torch:cuda"]
    scheduler.admit(with_gpu, 2)
    assert not any("torch:cuda" in take(scheduler).backends for _ in range(10))
    tasks = [take(scheduler, with_gpu) for _ in range(10)]
    assert all("torch:cuda" in task.backends for task in tasks)
    assert {task.check for task in tasks} == {"value", "gradient"}


@pytest.mark.parametrize(
    ("elapsed", "shrinking", "left", "is_grace_over"),
    [(10, 0, 10, False), (25, 10, 5, False), (25, 0, 0, False), (45, 40, 0, True)],
)
def test_shrinking_stops_the_clock_for_a_while(
    elapsed, shrinking, left, is_grace_over, monkeypatch
):
    monkeypatch.setattr("time.monotonic", lambda: 0)
    timer = RunTimer(20, elapsed, shrinking)
    assert (timer.left, not timer.left_to_shrink) == (left, is_grace_over)


@pytest.mark.parametrize(
    ("backends", "checks", "released"),
    [([], [], 4600), ([], ["value"], 2535), (["torch"], [], 4060)],
)
def test_the_whole_catalogue_takes_no_longer_than_it_did(backends, checks, released):
    assert (
        0.4 * released
        < make_plan(select(["*"]), backends, [], 0, checks=checks).seconds
        <= released
    )


def test_shards_have_every_op_once():
    plan = make_plan(select(["*"]), [], [], 0, cases=1000)
    shards = [shard_of(plan, index, 7) for index in range(7)]
    assert sorted(op for shard in shards for op in shard.ops) == sorted(REGISTRY.ops)
    assert sum(shard.cases for shard in shards) == 1000


@pytest.mark.parametrize("exhaustive", [False, True])
@pytest.mark.parametrize("check", ["value", "gradient"])
def test_shards_of_one_op_share_its_edge_cases_and_can_pause_in_them(check, exhaustive):
    op = REGISTRY.ops["sin"]
    plan = make_plan([op], [], ["float16"], 0, exhaustive=exhaustive, checks=[check])

    def cases(plan, done=0):
        judges = edge_cases(op, check, plan, done)
        return [(x.case.operands[0].values.tobytes(), repr(x.case.derivatives)) for x in judges]

    parts = [case for index in range(3) for case in cases(shard_of(plan, index, 3))]
    assert sorted(parts) == sorted(cases(plan)) != []
    assert cases(plan, 2) == cases(plan)[2:]


def test_each_dtype_has_its_gradient_tried_before_second_derivatives_go_through_their_modes():
    op = REGISTRY.ops["sin"]
    plan = make_plan([op], [], ["float32", "float16"], 0, seconds=1)
    kinds = ((x.case.dtype, x.case.mode) for x in edge_cases(op, "gradient", plan, 0))
    firsts = list(dict.fromkeys(kinds))
    is_second = ["over" in mode for _, mode in firsts]
    assert is_second[: firsts.index(("float16", "reverse"))] == [False, False, True, True]
    assert sum(is_second) >= 4
