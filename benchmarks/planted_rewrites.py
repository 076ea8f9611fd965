"""Does a run of programs catch a wrong rewrite that was planted in Inductor without sight of it?

    python benchmarks/planted_rewrites.py [NUMBER]... [--seconds 300] [--jobs 2] [--seed 0]

Each plant gets `difffuzz run --programs --backend torch:compile`. It is caught if the run saves,
within that many seconds of its start, a finding that torch without the plant does not have. The
run is given the project's own program entries, as a user who tests a change to Inductor has them.
"""

import argparse
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from difffuzz.backends.pool import Pool
from difffuzz.backends.spec import chosen
from difffuzz.corpus import SHIPPED
from difffuzz.corpus.store import Corpus
from difffuzz.model.finding import Finding
from difffuzz.replay.entries import replay_in

REWRITES = Path(__file__).parent / "rewrites"
BACKEND = "torch:compile"


def caught(plant: str, corpus: Path, sound: Pool, arguments) -> Finding | None:
    corpus.mkdir()
    read = {Path(shutil.copy(path, corpus)).stem for path in SHIPPED.glob("program-*.json")}
    flags = [f"--{name}={getattr(arguments, name)}" for name in ("seconds", "jobs", "seed")]
    command = [
        sys.executable,
        "-m",
        "difffuzz",
        "run",
        "--programs",
        f"--backend={BACKEND}",
        *flags,
    ]
    environment = {**os.environ, "PYTHONPATH": str(REWRITES), "PLANT": plant}
    ends = time.monotonic() + arguments.seconds
    with subprocess.Popen(
        [*command, f"--corpus={corpus}"], env=environment, stdout=subprocess.DEVNULL
    ) as run:
        try:
            while time.monotonic() < ends and run.poll() is None:
                time.sleep(1)
                for id in {path.stem for path in corpus.glob("program-*.json")} - read:
                    read.add(id)
                    finding = Corpus(corpus).find(id)
                    if not any(x.is_faulty for x in replay_in(sound, finding, chosen([BACKEND]))):
                        return finding
        finally:
            run.terminate()
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("numbers", nargs="*", type=int, metavar="NUMBER", help="from 1 to 10")
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    plants = list(runpy.run_path(str(REWRITES / "sitecustomize.py"))["PLANTS"])
    numbers, count = arguments.numbers or range(1, len(plants) + 1), 0
    with tempfile.TemporaryDirectory() as scratch, Pool([BACKEND]) as sound:
        for number in numbers:
            start = time.monotonic()
            finding = caught(plants[number - 1], Path(scratch, str(number)), sound, arguments)
            count += bool(finding)
            verdict = finding.summary if finding else "MISSED"
            print(f"{number:2} {time.monotonic() - start:4.0f} s  {verdict}", flush=True)
    print(f"{count} of {len(numbers)} caught")


if __name__ == "__main__":
    main()
