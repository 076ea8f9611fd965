"""How much more work two jobs do than one, in the same time.

python benchmarks/scaling.py [--seconds 60] [--seed 0]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile

# Ops of several families with next to no faults, so that both runs spend their time on searching.
OPS = ("sin", "erf", "cumsum", "matmul", "conv1d", "take", "fft", "sparse_transpose")
COUNTS = ("cases", "refereed", "values")


def work(jobs: int, seconds: float, seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        flags = [*(f"--op={op}" for op in OPS), f"--jobs={jobs}", f"--seconds={seconds}"]
        flags += [f"--seed={seed}", f"--corpus={folder}/corpus", "--json"]
        cold = {**os.environ, "XDG_CACHE_HOME": folder}
        command = [sys.executable, "-m", "difffuzz", "run", *flags]
        return json.loads(subprocess.check_output(command, env=cold))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    one, two = (work(jobs, arguments.seconds, arguments.seed) for jobs in (1, 2))
    for name in ("seconds", *COUNTS):
        print(f"{name:<9} {one[name]:>13,.0f} {two[name]:>13,.0f} {two[name] / one[name]:5.2f}")


if __name__ == "__main__":
    main()
