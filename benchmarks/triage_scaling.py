"""Do the time and memory of `triage` and `report` grow faster than the corpus?

    python benchmarks/triage_scaling.py CORPUS [--times 10]

The larger corpus has each entry several times, each with other numbers and another key.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from difffuzz.corpus import codec
from difffuzz.corpus.store import Corpus
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import cast, is_inexact
from difffuzz.registry import REGISTRY


def varied(finding, number):
    def moved(operand):
        if type(operand) is not Dense or not is_inexact(operand.dtype):
            return operand
        with np.errstate(all="ignore"):
            return operand.with_values(cast(operand.values * (1 - number / 256), operand.dtype))

    key = replace(finding.key, traits=finding.key.traits | {f"copy-{number}"})
    case, op = finding.case, REGISTRY.ops.get(key.op)
    if (
        op
        and op.elementwise
        and op.is_valid(other := replace(case, operands=tuple(map(moved, case.operands))))
    ):
        case = other
    return replace(finding, mismatch=replace(finding.mismatch, key=key), case=case, same_as=None)


def cost(*words):
    """Seconds, and the command's peak memory in megabytes."""
    start = time.monotonic()
    process = subprocess.Popen(
        [sys.executable, "-m", "difffuzz", *words], stdout=subprocess.DEVNULL
    )
    usage = os.wait4(process.pid, 0)[2]
    return time.monotonic() - start, usage.ru_maxrss / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--times", type=int, default=10)
    arguments = parser.parse_args()
    findings = Corpus(arguments.corpus).load(print)
    for times in (1, arguments.times):
        with tempfile.TemporaryDirectory() as folder:
            for each in (varied(x, number) for x in findings for number in range(times)):
                Path(folder, f"{each.id}.json").write_bytes(codec.encode(each))
            for command in (["triage"], ["report", "--no-plots", "--out", f"{folder}/report"]):
                seconds, megabytes = cost(*command, "--corpus", folder)
                entries = len(findings) * times
                print(
                    f"{command[0]} {entries:7,} entries {seconds:6.1f} s {megabytes:6.0f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
