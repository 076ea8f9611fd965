"""Who gets the next turn."""

from collections import Counter
from dataclasses import replace

import pytest
from helpers import BROADCAST_BUG, CORPUS

from difffuzz.corpus.store import Corpus
from difffuzz.engine.plan import make_plan, shard_of
from difffuzz.engine.scheduler import Scheduler
from difffuzz.engine.timer import RunTimer
from difffuzz.investigate.known import KnownFailures
from difffuzz.investigate.writer import CorpusWriter
from difffuzz.model.verdict import Key
from difffuzz.ops.selection import select
from difffuzz.registry import REGISTRY

PLAIN = ["torch", "jax", "numpy"]
BUG = Corpus(CORPUS).find(BROADCAST_BUG)
LEAD = Lead("torch", False, BUG.case, BUG.mismatch)


def schedule_of(folder, names, checks=(), backends=PLAIN):
    plan = make_plan(select(names), [], [], 0, seconds=1e6, checks=checks)
    scheduler = Scheduler(plan, CorpusWriter(Corpus(folder), lambda _: None))
    scheduler.admit(backends, 1)
    return scheduler


def take(scheduler, backends=PLAIN, leads=(), notes=()):
    target, turn = scheduler.next_turn(backends, RunTimer(1e6), 1)
    spent = {"shrinking" if turn.leads else "drawn": 1.0}
    report = Report(turn.known.cache, list(notes), leads=list(leads), spent=spent)
    scheduler.finish(target, turn, report)
    return turn


def test_every_op_gets_a_first_look_before_any_gets_a_second(tmp_path):
    scheduler = schedule_of(tmp_path, ["*"])
    assert {take(scheduler).op for _ in REGISTRY.ops} == set(REGISTRY.ops)


def test_a_finding_does_not_wait_for_all_the_first_looks(tmp_path):
    scheduler = schedule_of(tmp_path, ["sparse_*"])
    take(scheduler, leads=[LEAD])
    scheduler.targets[0].mark.spent["shrinking"] = 0.01
    assert take(scheduler).leads


def test_time_goes_where_faults_are_still_found(tmp_path):
    scheduler, turns = schedule_of(tmp_path, ["sparse_mul", "sparse_neg"], ["value"]), Counter()
    for number in range(200):
        target, turn = scheduler.next_turn(PLAIN, RunTimer(1e6), 1)
        report = Report(turn.known.cache, [], spent={"drawn": 0 if turn.leads else 1.0})
        if turn.leads:
            key = replace(BUG.key, traits=frozenset({str(number)}))
            report.notes.append(replace(BUG, mismatch=replace(BUG.mismatch, key=key)))
        else:
            turns[turn.op] += 1
            report.leads += [LEAD] * (turn.op == "sparse_mul")
        scheduler.finish(target, turn, report)
    assert 2 * turns["sparse_neg"] < turns["sparse_mul"] < 3 * turns["sparse_neg"]


def test_a_long_compile_takes_no_time_from_the_quick_backends(tmp_path):
    scheduler = schedule_of(tmp_path, ["sparse_mul", "sparse_neg"], ["value"])
    scheduler.targets[0].mark.spent["compiled"] = 50.0
    turns = Counter(take(scheduler).op for _ in range(14))
    assert turns == {"sparse_mul": 6, "sparse_neg": 8}


def test_a_turn_of_so_many_cases_ends_though_all_are_avoided(pool):
    known, plan = KnownFailures([]), make_plan(select(["neg"]), [], [], 0, cases=5)
    hang = Key("numpy", "neg", "numpy.negative", "crash", "hang", frozenset())
    known.cache.hangs.add((hang, "numpy"))
    report = take_turn(Turn(plan, "neg", "value", ("numpy",), known, "", 1, cases=5), pool)
    assert (report.started, report.statistics.cases) == (5, 0)


def test_a_turn_that_is_over_still_uses_the_shape_that_it_has_compiled(pool):
    plan = make_plan(select(["cumsum"]), ["jax"], ["float32"], 0, seconds=1)
    dry = frozenset({"drawn", "sieved"})
    turns = (
        Turn(plan, "cumsum", "value", ("jax",), KnownFailures([]), x, 0, dry=dry) for x in "abc"
    )
    reports = [take_turn(turn, pool) for turn in turns]
    assert (
        sum(each.statistics.cases for each in reports) > sum(each.started for each in reports) == 3
    )


def test_a_lost_turn_gives_its_leads_back(tmp_path):
    scheduler = schedule_of(tmp_path, ["sparse_mul"], ["value"])
    take(scheduler, leads=[LEAD])
    scheduler.take_back(*scheduler.next_turn(PLAIN, RunTimer(1e6), 1))
    assert take(scheduler).leads == (LEAD,)


def test_gpu_work_goes_only_to_jobs_with_a_gpu(tmp_path):
    scheduler, with_gpu = schedule_of(tmp_path, ["sin"]), [*PLAIN, "torch:cuda"]
    scheduler.admit(with_gpu, 2)
    assert not any("torch:cuda" in take(scheduler).backends for _ in range(10))
    turns = [take(scheduler, with_gpu) for _ in range(10)]
    assert all("torch:cuda" in turn.backends for turn in turns)
    assert {turn.check for turn in turns} == {"value", "gradient"}


def test_shards_have_every_op_once():
    plan = make_plan(select(["*"]), [], [], 0, cases=1000)
    shards = [shard_of(plan, index, 7) for index in range(7)]
    assert sorted(op for shard in shards for op in shard.ops) == sorted(REGISTRY.ops)
    assert sum(shard.cases for shard in shards) == 1000


@pytest.mark.parametrize("exhaustive", [False, True])
@pytest.mark.parametrize("check", ["value", "gradient"])
def test_shards_of_one_op_share_its_opening_and_can_pause_in_it(check, exhaustive):
    op = REGISTRY.ops["sin"]
    plan = make_plan([op], [], ["float16"], 0, exhaustive=exhaustive, checks=[check])

    def cases(plan, done=0):
        judges = opening(op, check, plan, done)
        return [(x.case.operands[0].values.tobytes(), repr(x.case.derivatives)) for x in judges]

    parts = [case for index in range(3) for case in cases(shard_of(plan, index, 3))]
    assert sorted(parts) == sorted(cases(plan)) != []
    assert cases(plan, 2) == cases(plan)[2:]
