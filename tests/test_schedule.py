"""Who gets the next turn."""

from collections import Counter
from dataclasses import replace

import pytest
from helpers import BROADCAST_BUG, CORPUS

from difffuzz.campaign.ledger import Ledger
from difffuzz.campaign.plan import make_plan, shard_of
from difffuzz.campaign.registrar import Registrar
from difffuzz.campaign.search.backlog import Lead
from difffuzz.campaign.search.clock import Clock
from difffuzz.campaign.search.opening import opening
from difffuzz.campaign.search.runner import take_turn
from difffuzz.campaign.search.schedule import Schedule
from difffuzz.campaign.search.turn import Report, Turn
from difffuzz.corpus.store import Corpus
from difffuzz.model.verdict import Key
from difffuzz.ops import CATALOGUE, select

PLAIN = ["torch", "jax", "numpy"]
BUG = Corpus(CORPUS).find(BROADCAST_BUG)
LEAD = Lead("torch", False, BUG.case, BUG.fault)


def schedule_of(folder, names, checks=(), backends=PLAIN):
    plan = make_plan(select(names), [], [], 0, seconds=1e6, checks=checks)
    schedule = Schedule(plan, Registrar(Corpus(folder), lambda _: None))
    schedule.admit(backends, 1)
    return schedule


def take(schedule, backends=PLAIN, leads=(), notes=()):
    strand, turn = schedule.next_turn(backends, Clock(1e6), 1)
    spent = {"shrinking" if turn.leads else "drawn": 1.0}
    report = Report(turn.ledger.muting, list(notes), leads=list(leads), spent=spent)
    schedule.finish(strand, turn, report)
    return turn


def test_every_op_gets_a_first_look_before_any_gets_a_second(tmp_path):
    schedule = schedule_of(tmp_path, ["*"])
    assert {take(schedule).op for _ in CATALOGUE} == set(CATALOGUE)


def test_a_finding_does_not_wait_for_all_the_first_looks(tmp_path):
    schedule = schedule_of(tmp_path, ["sparse_*"])
    take(schedule, leads=[LEAD])
    schedule.strands[0].mark.spent["shrinking"] = 0.01
    assert take(schedule).leads


def test_time_goes_where_faults_are_still_found(tmp_path):
    schedule, turns = schedule_of(tmp_path, ["sparse_mul", "sparse_neg"], ["value"]), Counter()
    for number in range(200):
        strand, turn = schedule.next_turn(PLAIN, Clock(1e6), 1)
        report = Report(turn.ledger.muting, [], spent={"drawn": 0 if turn.leads else 1.0})
        if turn.leads:
            key = replace(BUG.key, traits=frozenset({str(number)}))
            report.notes.append(replace(BUG, fault=replace(BUG.fault, key=key)))
        else:
            turns[turn.op] += 1
            report.leads += [LEAD] * (turn.op == "sparse_mul")
        schedule.finish(strand, turn, report)
    assert 2 * turns["sparse_neg"] < turns["sparse_mul"] < 3 * turns["sparse_neg"]


def test_a_long_compile_takes_no_time_from_the_quick_backends(tmp_path):
    schedule = schedule_of(tmp_path, ["sparse_mul", "sparse_neg"], ["value"])
    schedule.strands[0].mark.spent["compiled"] = 50.0
    turns = Counter(take(schedule).op for _ in range(14))
    assert turns == {"sparse_mul": 6, "sparse_neg": 8}


def test_a_turn_of_so_many_cases_ends_though_all_are_avoided(pool):
    ledger, plan = Ledger([]), make_plan(select(["neg"]), [], [], 0, cases=5)
    hang = Key("numpy", "neg", "numpy.negative", "crash", "hang", frozenset())
    ledger.muting.hangs.add((hang, "numpy"))
    report = take_turn(Turn(plan, "neg", "value", ("numpy",), ledger, "", 1, cases=5), pool)
    assert (report.started, report.tally.cases) == (5, 0)


def test_a_turn_that_is_over_still_uses_the_shape_that_it_has_compiled(pool):
    plan = make_plan(select(["cumsum"]), ["jax"], ["float32"], 0, seconds=1)
    dry = frozenset({"drawn", "sieved"})
    turns = (Turn(plan, "cumsum", "value", ("jax",), Ledger([]), x, 0, dry=dry) for x in "abc")
    reports = [take_turn(turn, pool) for turn in turns]
    assert sum(each.tally.cases for each in reports) > sum(each.started for each in reports) == 3


def test_a_lost_turn_gives_its_leads_back(tmp_path):
    schedule = schedule_of(tmp_path, ["sparse_mul"], ["value"])
    take(schedule, leads=[LEAD])
    schedule.take_back(*schedule.next_turn(PLAIN, Clock(1e6), 1))
    assert take(schedule).leads == (LEAD,)


def test_gpu_work_goes_only_to_jobs_with_a_gpu(tmp_path):
    schedule, with_gpu = schedule_of(tmp_path, ["sin"]), [*PLAIN, "torch:cuda"]
    schedule.admit(with_gpu, 2)
    assert not any("torch:cuda" in take(schedule).backends for _ in range(10))
    turns = [take(schedule, with_gpu) for _ in range(10)]
    assert all("torch:cuda" in turn.backends for turn in turns)
    assert {turn.check for turn in turns} == {"value", "gradient"}


def test_shards_have_every_op_once():
    plan = make_plan(select(["*"]), [], [], 0, cases=1000)
    shards = [shard_of(plan, index, 7) for index in range(7)]
    assert sorted(op for shard in shards for op in shard.ops) == sorted(CATALOGUE)
    assert sum(shard.cases for shard in shards) == 1000


@pytest.mark.parametrize("exhaustive", [False, True])
@pytest.mark.parametrize("check", ["value", "gradient"])
def test_shards_of_one_op_share_its_opening_and_can_pause_in_it(check, exhaustive):
    op = CATALOGUE["sin"]
    plan = make_plan([op], [], ["float16"], 0, exhaustive=exhaustive, checks=[check])

    def cases(plan, done=0):
        trials = opening(op, check, plan, done)
        return [(x.case.operands[0].values.tobytes(), repr(x.case.derivatives)) for x in trials]

    parts = [case for index in range(3) for case in cases(shard_of(plan, index, 3))]
    assert sorted(parts) == sorted(cases(plan)) != []
    assert cases(plan, 2) == cases(plan)[2:]
