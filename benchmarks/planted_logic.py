"""Does a run catch a fault of logic that was planted in an API without sight of the generator?

    python benchmarks/planted_logic.py [API]... [--plants common|scientific] [--seed 0] [--keep DIR]

Each API gets `difffuzz run --op API --seconds 30` in one job. The fault is caught if the run saves
a finding of that API, and the library without the plant does not have it.
"""

import argparse
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from difffuzz.backends.dialects import dialect_of, plain_backends
from difffuzz.backends.pool import Pool
from difffuzz.corpus.store import Corpus
from difffuzz.execute.implementation import Implementation
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.finding import Finding
from difffuzz.registry import REGISTRY

PLANTS = Path(__file__).parent / "plants"
SECONDS = 30


def is_the_plants(finding: Finding, sound: Pool) -> bool:
    backend = sound.get(dialect_of(finding.key.library).name)
    judge = CaseJudge(REGISTRY.ops[finding.key.op], finding.case)
    return not Implementation.of_entry(finding, backend).shows(judge, finding.mismatch)


def caught(api: str, plants: Path, seed: int, corpus: Path, sound: Pool) -> Finding | None:
    backend = dialect_of(api.partition(".")[0]).name
    flags = f"--op {api} --backend {backend} --seconds {SECONDS} --seed {seed} --jobs 1 --json"
    command = [sys.executable, "-m", "difffuzz", "run", *flags.split(), "--corpus", str(corpus)]
    environment = {**os.environ, "PYTHONPATH": str(plants), "PLANT": api}
    corpus.mkdir(parents=True)
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        read, is_running = set(), True
        while is_running:
            time.sleep(0.5)
            is_running = process.poll() is None
            for finding in (x for x in Corpus(corpus).load(print) if x.id not in read):
                read.add(finding.id)
                if finding.key.api == api and is_the_plants(finding, sound):
                    process.terminate()
                    return finding
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("apis", nargs="*", metavar="API")
    parser.add_argument("--plants", choices=["common", "scientific"], default="common")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the corpora")
    arguments = parser.parse_args()
    folder = PLANTS / arguments.plants
    plants = runpy.run_path(str(folder / "sitecustomize.py"))["PLANTS"]
    apis, count = arguments.apis or list(plants), 0
    with tempfile.TemporaryDirectory() as scratch, Pool(plain_backends()) as sound:
        for api in apis:
            start = time.monotonic()
            corpus = (arguments.keep or Path(scratch)) / api
            finding = caught(api, folder, arguments.seed, corpus, sound)
            count += bool(finding)
            verdict = finding.id if finding else f"MISSED: {plants[api].__doc__}"
            print(f"{api:<44} {time.monotonic() - start:3.0f} s  {verdict}", flush=True)
    print(f"{count} of {len(apis)} caught")


if __name__ == "__main__":
    main()
