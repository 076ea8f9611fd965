"""The throughput of this difffuzz over that of another install, such as the last release.

python benchmarks/side_by_side.py OTHER/bin/python [OP]... [--seconds 10] [--seed 0]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from statistics import geometric_mean

OPS = ("exp", "tanh", "pow", "ndtr", "digamma", "sparse_mul", "cumsum", "matmul", "conv2d")
GRADIENT_OPS = ("sigmoid", "softmax")
COUNTS = ("cases", "values", "refereed")


def rates(python: str, flags: str) -> list[float]:
    """For each second of search, with an empty corpus and no compiled code."""
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-m", "difffuzz", "run", "--jobs=1", "--json", *flags.split()]
        cold = {**os.environ, "XDG_CACHE_HOME": folder}
        run = json.loads(subprocess.check_output(command, cwd=folder, env=cold))
    return [run[name] / run["searched"] for name in COUNTS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("other", type=os.path.abspath)
    parser.add_argument("ops", nargs="*", metavar="OP", default=[*OPS, *GRADIENT_OPS])
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(f"{'a second, and the ratio':<24}", *(f"{name:>18}" for name in COUNTS))
    ratios = []
    for place, op in enumerate(arguments.ops):
        check = "gradient" if op in GRADIENT_OPS else "value"
        flags = f"--op {op} --check {check} --seconds {arguments.seconds} --seed {arguments.seed}"
        pythons = [sys.executable, arguments.other]
        order = pythons[:: 1 if place % 2 else -1]  # each goes first for half of the ops
        measured = {python: rates(python, flags) for python in order}
        ours, theirs = map(measured.get, pythons)
        ratios.append([a / b for a, b in zip(ours, theirs, strict=True)])
        cells = (f"{rate:12,.0f} {x:5.2f}" for rate, x in zip(ours, ratios[-1], strict=True))
        print(f"{op:<14}{check:<10}", *cells, flush=True)
    means = map(geometric_mean, zip(*ratios, strict=True))
    print(f"{'geometric mean':<24}", *(f"{mean:18.2f}" for mean in means))


if __name__ == "__main__":
    main()
