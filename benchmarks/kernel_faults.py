"""Does `run --impl` catch the faults of kernels that were written without sight of it?

    python benchmarks/kernel_faults.py [NUMBER]... [--set kernels] [--seconds 30] [--peers]

A kernel is flagged if, within that many seconds of the command's start, the run saves a finding of
normal or high priority. That is also what `assert_implements` fails on. A right kernel is searched
for the whole time, and its lesser findings are counted too. Whether a finding is of the kernel's
fault is for the reader to see, so both are printed.
"""

import argparse
import importlib
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from kernels import peers

from difffuzz.corpus.store import Corpus
from difffuzz.ops.stand_ins import keywords_of, parse_stand_ins
from difffuzz.triage.priority import priority


def flags_of(kernel) -> list[str]:
    """What its author says that it supports."""
    function = kernel.function
    impl = f"{kernel.api}={sys.modules[function.__module__].__file__}:{function.__name__}"
    (stand_in,) = parse_stand_ins([impl])
    drawn = {name for op in stand_in.ops() for name in keywords_of(op, stand_in.api_in(op))}
    options = ((x, value) for x, values in kernel.options.items() if x in drawn for value in values)
    return [
        f"--impl={impl}",
        *(f"--dtype={dtype}" for dtype in kernel.dtypes),
        *(f"--rank={rank}" for rank in kernel.ranks),
        *(f"--option={name}={value}" for name, value in options),
        *["--contiguous"] * kernel.contiguous,
        *[f"--precision={kernel.precision}"] * bool(kernel.precision),
    ]


def findings(kernel, corpus: Path, arguments) -> tuple[list, float]:
    """Those that matter come first."""
    corpus.mkdir(parents=True)
    flags = [f"--{name}={getattr(arguments, name)}" for name in ("seconds", "jobs", "seed")]
    command = [sys.executable, "-m", "difffuzz", "run", *flags_of(kernel), *flags]
    start, found, is_over = time.monotonic(), [], False
    with (corpus / "output.txt").open("w") as output:
        run = subprocess.Popen([*command, f"--corpus={corpus}"], stdout=output, stderr=output)
        while not is_over:
            time.sleep(0.5)
            is_over, seconds = run.poll() is not None, time.monotonic() - start
            found = sorted(Corpus(corpus).headings(print), key=matters, reverse=True)
            if kernel.fault:
                is_over |= any(map(matters, found)) or seconds >= arguments.seconds
        run.terminate()
        if run.wait() > 0:
            print(f"   the run exited with {run.returncode}")
    return found, seconds


def matters(entry) -> bool:
    return priority(entry).priority in ("high", "normal")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("numbers", nargs="*", type=int, metavar="NUMBER", help="from 1 to 30")
    parser.add_argument("--set", choices=["kernels", "more_kernels"], default="more_kernels")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peers", action="store_true", help="try allclose and opcheck too")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the corpora")
    arguments = parser.parse_args()
    kernels = importlib.import_module(f"{arguments.set}.manifest").KERNELS
    flagged, total = Counter(), Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for number in arguments.numbers or range(1, len(kernels) + 1):
            kernel = kernels[number - 1]
            found, seconds = findings(
                kernel, Path(arguments.keep or scratch, str(number)), arguments
            )
            kind, is_flagged = "faulty" if kernel.fault else "right", any(map(matters, found))
            total[kind] += 1
            flagged["difffuzz", kind] += is_flagged
            if arguments.peers:
                flagged["allclose", kind] += peers.caught_by_allclose(kernel)
                flagged["opcheck", kind] += peers.caught_by_opcheck(kernel)
            verdict = (
                found[0].summary if is_flagged else f"passes, with {len(found)} lesser findings"
            )
            print(f"{number:2} {kind:<6} {seconds:3.0f} s  {verdict}", flush=True)
            print(f"{'':16}The fault: {kernel.fault}\n" * bool(kernel.fault), end="")
    for (tool, kind), count in sorted(flagged.items()):
        print(f"{tool:<8} flags {count:2} of {total[kind]} {kind} kernels")


if __name__ == "__main__":
    main()
