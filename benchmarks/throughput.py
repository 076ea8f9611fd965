"""On one core: difffuzz, the obvious fuzzer, and the limit of the libraries and nothing else.

python benchmarks/throughput.py [OP]... [--seconds 20] [--seed 0]
"""

import argparse
import gc
import json
import os
import subprocess
import sys
import tempfile
import time
from statistics import median

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # before any library counts the cores

import baseline
import numpy as np

from difffuzz.engine.sources.targeted import WINDOW_LENGTH
from difffuzz.generate.draw import examples
from difffuzz.generate.scope import Scope
from difffuzz.generate.windows import windows
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.sparse import LAYOUTS
from difffuzz.registry import REGISTRY

SPARSE = "sparse_mul"


def rates(op: str, seconds: float, seed: int, *flags: str) -> dict[str, float]:
    """Of a run on an empty corpus, for each second of search: without start-up and shrinking."""
    with tempfile.TemporaryDirectory() as folder:
        how = f"--op {op} --check value --jobs 1 --seconds {seconds} --seed {seed} --json".split()
        command = [sys.executable, "-m", "difffuzz", "run", *how, *flags, "--corpus", folder]
        run = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {name: run[name] / run["searched"] for name in ("cases", "values", "refereed")}


def limit(op: str, seed: int) -> float:
    """Values a second, on arrays like those of the targeted search, once JAX has compiled."""
    rng, domain = np.random.default_rng(seed), REGISTRY.ops[op].elementwise.domains[0]
    arrays = [
        domain(rng, window.filled(rng, WINDOW_LENGTH, dtype))
        for dtype in baseline.TOLERANCES
        for window in examples(windows(dtype), 40, seed)
    ]
    for array in (arrays[0], arrays[-1]):
        baseline.results(op, array)
    start = time.monotonic()
    for array in arrays:
        baseline.results(op, array)
    return len(arrays) * WINDOW_LENGTH / (time.monotonic() - start)


def drawn_a_second(op: str, seed: int, count: int = 2000) -> float:
    start = time.monotonic()
    examples(REGISTRY.ops[op].cases(Scope(DTYPES, LAYOUTS)), count, seed)
    return count / (time.monotonic() - start)


def compare(ops: list[str], seconds: float, seed: int) -> None:
    print("a second        values  refereed  cases  baseline       limit  x baseline  of limit")
    gains, refereed, shares = [], [], []
    for op in ops:
        ours = rates(op, seconds, seed, "--dtype=float32", "--dtype=float64")
        theirs, most = baseline.values_a_second(op, seconds / 4, seed), limit(op, seed)
        gains.append(ours["values"] / theirs)
        refereed.append(ours["refereed"])
        shares += [ours["values"] / most] if op in baseline.SPECIAL else []
        print(
            f"{op:<10} {ours['values']:>11,.0f} {ours['refereed']:>9,.0f} {ours['cases']:>6,.0f} "
            f"{theirs:>9,.0f} {most:>11,.0f} {gains[-1]:>11,.0f} {ours['values'] / most:>9.1%}",
            flush=True,
        )
    print(f"median: {median(gains):,.0f} times the baseline, {median(refereed):,.0f} refereed")
    if shares:
        print(f"special functions: {median(shares):.1%} of the limit; least {min(shares):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("ops", nargs="*", metavar="OP", default=[*baseline.OPS, SPARSE])
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    gc.freeze()  # the collector must not slow the others down for the libraries' objects
    if dense := [op for op in arguments.ops if op != SPARSE]:
        compare(dense, arguments.seconds, arguments.seed)
    if SPARSE in arguments.ops:
        ran = rates(SPARSE, arguments.seconds, arguments.seed)["cases"]
        drawn = drawn_a_second(SPARSE, arguments.seed)
        print(f"{SPARSE}: {ran:.0f} cases a second, {ran / drawn:.0%} of Hypothesis's {drawn:.0f}")


if __name__ == "__main__":
    main()
