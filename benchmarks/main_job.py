"""How soon and how surely `difffuzz run --op sparse_mul` reports torch's broadcast bug."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from difffuzz.corpus.store import Corpus

DIFFFUZZ = str(Path(sys.executable).with_name("difffuzz"))
BUG = "sparse_mul-3fd69808"
SEEDS = range(10)


def seconds_for(*command: str) -> float:
    """The median of five runs."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main_job(seed: int) -> tuple[float, float]:
    """Seconds to the first report and to the bug's, in an empty folder. The run ends there."""
    command = [DIFFFUZZ, "run", "--op", "sparse_mul", "--seed", str(seed)]
    with tempfile.TemporaryDirectory() as folder:
        start, reports = time.perf_counter(), {}
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as run:
            for line in run.stdout or ():
                if "(new, in " in line:
                    reports[line.split()[1]] = time.perf_counter() - start
                if BUG in reports:
                    run.terminate()
                    break
        times = min(reports.values()), reports[BUG]
        elements = Corpus(Path(folder, "corpus")).find(BUG).case.elements
    others = " ".join(sorted(id[-8:] for id in reports if id != BUG))
    print(seed, *(f"{each:5.1f}" for each in times), f"{elements:8}", others, sep="  ", flush=True)
    return times


def main() -> None:
    print("   first    bug  elements  earlier findings")
    columns = zip(*map(main_job, SEEDS), strict=True)
    imports = seconds_for(sys.executable, "-c", "import torch, jax, scipy.sparse")
    print(f"importing the libraries: {imports:.1f} s")
    for name, times in zip(("first report", "the bug's report"), columns, strict=True):
        median, worst = statistics.median(times), max(times)
        print(
            f"{name}: median {median:.1f} s ({median / imports:.2f} imports), worst {worst:.1f} s"
        )
    bare, helped = seconds_for(sys.executable, "-c", "pass"), seconds_for(DIFFFUZZ, "--help")
    print(f"--help: {helped:.2f} s ({helped / bare:.1f} bare starts of Python)")


if __name__ == "__main__":
    main()
