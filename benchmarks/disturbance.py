"""Does a run blame a library for what the machine does? Its workers are killed and frozen.

    python benchmarks/disturbance.py FOLDER [--seconds 1200] [--times 100] [--jobs 2] [--seed 1]
    python benchmarks/disturbance.py FOLDER --times 0 --cap 2.5

`--cap` is `ulimit -v`, in GB. FOLDER has to be new. It exits 1 if there is

- a false entry: one that does not fail when it is replayed in peace, with no cap
- a lost one: it was announced and cannot be read, or its op was given up
- an orphan: a process that outlives the run
"""

import argparse
import json
import os
import random
import re
import resource
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from difffuzz.corpus.store import Corpus

DIFFFUZZ = [sys.executable, "-m", "difffuzz"]
MARK = "DISTURBED_RUN"  # in the environment of all its processes
ACTS = {"kill": 40, "terminate": 10, "freeze": 35, "freeze for good": 5, "freeze all": 10}
FREEZE_SECONDS = (2, 12)  # a hang takes 1 s to suspect, and 8 s to confirm


def send(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def victim(run: psutil.Process, chance: random.Random) -> list[psutil.Process]:
    """A job, a worker or a child of either. Half of the time, one that is at work just now."""
    statuses = {}
    for process in run.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            statuses[process] = process.status()
    live = [x for x in statuses if statuses[x] not in ("zombie", "stopped")]
    busy = [x for x in live if statuses[x] == "running"]
    return chance.sample(busy if busy and chance.random() < 0.5 else live, bool(live))


def disturb(run: psutil.Popen, seconds: float, times: int, seed: int) -> Counter[str]:
    chance, start, done = random.Random(seed), time.monotonic(), Counter()
    for moment in sorted(chance.uniform(0, seconds) for _ in range(times)):
        time.sleep(max(start + moment - time.monotonic(), 0))
        while run.poll() is None and not (victims := victim(run, chance)):
            time.sleep(0.1)
        if run.poll() is not None:
            break
        (act,) = chance.choices(list(ACTS), list(ACTS.values()))
        victims = [run, *run.children(recursive=True)] if act == "freeze all" else victims
        send(
            victims, {"kill": signal.SIGKILL, "terminate": signal.SIGTERM}.get(act, signal.SIGSTOP)
        )
        if act in ("freeze", "freeze all"):
            threading.Timer(
                chance.uniform(*FREEZE_SECONDS), send, [victims, signal.SIGCONT]
            ).start()
        done[act] += 1
    return done


def orphans(folder: Path) -> list[psutil.Process]:
    time.sleep(max(FREEZE_SECONDS) + 1)
    every = psutil.process_iter(["environ"])
    return [each for each in every if (each.info["environ"] or {}).get(MARK) == str(folder)]


def false_entries(corpus: Path) -> list[str]:
    replay = subprocess.run(
        [*DIFFFUZZ, "replay", "--json", "--corpus", corpus], stdout=subprocess.PIPE
    )
    entries = json.loads(replay.stdout)["entries"]
    return [f"{x['id']} ({x['state']}) {x['note']}" for x in entries if x["state"] != "still-fails"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--seconds", type=float, default=1200)
    parser.add_argument("--times", type=int, default=100)
    parser.add_argument("--cap", type=float)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    folder, corpus = arguments.folder, arguments.folder / "corpus"
    folder.mkdir()
    flags = [f"--{name}={getattr(arguments, name)}" for name in ("seconds", "jobs", "seed")]

    def cap() -> None:
        if arguments.cap:
            resource.setrlimit(resource.RLIMIT_AS, (int(arguments.cap * 1e9),) * 2)

    with (folder / "output.txt").open("w") as output:
        run = psutil.Popen(
            [*DIFFFUZZ, "run", "--all", *flags, f"--corpus={corpus}"],
            stdout=output,
            stderr=output,
            env={**os.environ, MARK: str(folder), "XDG_CACHE_HOME": str(folder / "cache")},
            preexec_fn=cap,
        )
        done = disturb(run, arguments.seconds, arguments.times, arguments.seed)
        status = run.wait()
    left, said = orphans(folder), (folder / "output.txt").read_text()
    entries = Corpus(corpus).load(print)
    announced = set(re.findall(r"^\w+  (\w+-[0-9a-f]{8})  \(", said, re.MULTILINE))
    lost = [*announced - {entry.id for entry in entries}, *re.findall(r"giving up on .*", said)]
    print(f"The run exited with {status}, after {done.total()} disturbances: {dict(done)}")
    print(*re.findall(r"^Tried .*|^Trouble with.*(?:\n  .*)*", said, re.MULTILINE), sep="\n")
    print(f"{len(entries)} entries, of which these are crashes or hangs:")
    print(*(f"  {x.id}  {x.summary}" for x in entries if x.key.check == "crash"), sep="\n")
    problems = {"false": false_entries(corpus), "lost": lost, "orphans": left}
    for name, found in problems.items():
        print(f"{name}: {len(found)}", *found, sep="\n  ")
    send(left, signal.SIGKILL)
    sys.exit(bool(status or any(problems.values())))


if __name__ == "__main__":
    main()
