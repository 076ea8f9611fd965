"""One search shared out among processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from typing import cast

from difffuzz.campaign.events import Emit, Event, Found, Progress, Started, Trouble, Widened
from difffuzz.campaign.plan import Plan
from difffuzz.campaign.search import search
from difffuzz.campaign.tally import Tally
from difffuzz.model.errors import BadInput, CannotRun


def search_in_jobs(plan: Plan, jobs: int, emit: Emit) -> None:
    """Each job has its own workers and seed. They share only the corpus folder."""
    shares = _shares(plan, jobs)
    if len(shares) == 1:
        search(plan, emit)
        return
    context = multiprocessing.get_context("spawn")
    processes = {}
    try:
        with _deaf_to_ctrl_c():  # which the jobs inherit: stopping them is for us to do
            for share in shares:
                ours, theirs = context.Pipe(duplex=False)
                processes[ours] = context.Process(target=_job, args=(share, theirs), daemon=True)
                processes[ours].start()
                theirs.close()
        _relay(list(processes), emit)
    finally:
        for process in processes.values():
            if process.is_alive():
                process.kill()
                process.join()


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _shares(plan: Plan, jobs: int) -> list[Plan]:
    jobs = min(jobs, plan.cases or jobs)
    return [
        replace(
            plan,
            ops=plan.ops[job::jobs] if len(plan.ops) >= jobs else plan.ops,
            share=(0, 1) if len(plan.ops) >= jobs else (job, jobs),
            seed=plan.seed + (job << 64),
            cases=plan.cases and len(range(job, plan.cases, jobs)),
        )
        for job in range(jobs)
    ]


def _job(plan: Plan, parent: Connection) -> None:
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    try:
        search(plan, parent.send)
    except (BadInput, CannotRun) as problem:
        parent.send(problem)
    else:
        parent.send(None)


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _relay(connections: list[Connection], emit: Emit) -> None:
    """Pass the jobs' events on as those of one search."""
    progress = dict.fromkeys(connections, Progress(0, "", Tally()))
    told: set[str] = set()
    problems: list[Exception] = []
    while connections:
        for connection in cast(list[Connection], wait(connections)):
            message: Event | Exception | None
            try:
                message = connection.recv()
            except EOFError:
                message = CannotRun("a job ended before its time")
            if message is None or isinstance(message, Exception):
                connections.remove(connection)
                problems += [message] if message else []
            elif isinstance(message, Progress):
                progress[connection] = message
                done = sum(each.done for each in progress.values()) / len(progress)
                tally = sum((each.tally for each in progress.values()), Tally())
                emit(Progress(done, message.doing, tally))
            elif isinstance(message, Widened):
                emit(message)
            elif (subject := _subject(message)) not in told:
                told.add(subject)
                emit(message)
    if len(problems) == len(progress):
        raise problems[0]
    for problem in problems:
        emit(Trouble(str(problem)))


def _subject(event: Started | Found | Trouble) -> str:
    match event:
        case Started():
            return "started"
        case Found():
            return event.finding.id
        case Trouble():
            return event.message
