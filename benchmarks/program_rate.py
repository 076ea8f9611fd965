"""How many distinct programs does a CPU minute draw, run eagerly, compile and judge?

    python benchmarks/program_rate.py [--backend B]... [--seconds 60] [--seed 0]

First with programs of 5 steps, forward only and called once; then as a run has them, with all
lengths and checks. The compilers' caches start empty, but for Inductor's precompiled header. The
time is that of this process, the workers and the C++ compiler together, from after start-up.
Failures are not shrunk.
"""

import argparse
import os
import random
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from difffuzz.backends.dialects import compiled_backends
from difffuzz.backends.pool import Pool
from difffuzz.engine.plan import PROGRAM_DTYPES
from difffuzz.engine.program_loop import batch_size, drawn_calling
from difffuzz.model.outcome import Refused
from difffuzz.programs.draw import ProgramScope, draw_programs, ops_for
from difffuzz.programs.examine import examine
from difffuzz.registry import REGISTRY

STEPS = 5


def cpu_seconds() -> float:
    """Of this process and all below it, with the children that each has waited for."""
    stats = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            stats[int(path.parent.name)] = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
    family = [os.getpid()]
    for parent in family:
        family += [pid for pid, fields in stats.items() if int(fields[1]) == parent]
    return sum(int(x) for pid in family for x in stats[pid][11:15]) / os.sysconf("SC_CLK_TCK")


def measure(backend, label, next_scope, arguments) -> None:
    compiler, source = backend.dialect.compiler, random.Random(arguments.seed)
    texts, counts = set(), Counter()
    start, ends = cpu_seconds(), time.monotonic() + arguments.seconds
    while time.monotonic() < ends:
        scope, seed = next_scope(source), source.getrandbits(64)
        baselines = draw_programs(backend, scope, batch_size(compiler, scope.calling), seed)
        for each, outcome, comparison in examine(baselines):
            counts["failed"] += bool(comparison.mismatch)
            counts["refused"] += isinstance(outcome, Refused)
            if not isinstance(outcome, Refused):
                texts.add(tuple(each.traces[0].lines))
    minutes = (cpu_seconds() - start) / 60
    print(
        f"{backend.name}, {label}: {len(texts) / minutes:.0f} a CPU minute ({len(texts)} programs "
        f"of {sum(map(len, texts)) / len(texts):.1f} steps, of which {counts['failed']} failed; "
        f"{counts['refused']} more were refused)",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--backend", action="append")
    parser.add_argument("--seconds", type=float, default=60, help="for each figure")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--forward-only", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.backend or compiled_backends():
        with tempfile.TemporaryDirectory() as cache:
            os.environ |= {"TORCHINDUCTOR_CACHE_DIR": cache, "JAX_COMPILATION_CACHE_DIR": cache}
            with Pool([name]) as pool:
                measure_both(pool.get(name), arguments)


def measure_both(backend, arguments) -> None:
    scope = ProgramScope(ops_for(backend.dialect, tuple(REGISTRY.ops)), PROGRAM_DTYPES)

    def as_in_a_run(source):
        calling = drawn_calling(source, backend.dialect.compiler)
        return replace(scope, calling=calling, has_gradients=source.random() < 0.25)

    measure(
        backend,
        "forward only",
        lambda _: replace(scope, lengths=(STEPS,), max_steps=STEPS),
        arguments,
    )
    if not arguments.forward_only:
        measure(backend, "all checks", as_in_a_run, arguments)


if __name__ == "__main__":
    main()
