"""How many distinct programs does a CPU minute draw, run eagerly, compile and judge?

    python benchmarks/program_rate.py [--backend B]... [--seconds 60] [--seed 0]

First with programs of 5 steps, forward only and called once; then as a run has them, with all
lengths and checks; then as it screens them. The compilers' caches start empty, but for Inductor's
precompiled header. The time is that of this process, the workers and the C++ compiler together,
from after start-up. Failures are not shrunk.
"""

import argparse
import os
import random
import tempfile
import time
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from difffuzz.backends.dialects import compiled_backends
from difffuzz.backends.pool import Pool
from difffuzz.engine.plan import PROGRAM_DTYPES
from difffuzz.engine.program_mix import draw_batch
from difffuzz.model.outcome import Refused
from difffuzz.programs.draw import ProgramScope, draw_programs, ops_for
from difffuzz.programs.examine import examine
from difffuzz.registry import REGISTRY

STEPS = 5
WARM_UP = 20  # programs, which start the workers and have them import what they need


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


def measure(backend, label, next_batch, arguments) -> None:
    source, texts, counts = random.Random(arguments.seed), set(), Counter()
    start, ends = cpu_seconds(), time.monotonic() + arguments.seconds
    while time.monotonic() < ends:
        (scope, size, layer), seed = next_batch(source), source.getrandbits(64)
        for each, outcome, comparison in examine(draw_programs(backend, scope, size, seed), layer):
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
                measure_each(pool.get(name), arguments)


def measure_each(backend, arguments) -> None:
    compiler = backend.compiler
    scope = ProgramScope(ops_for(backend.dialect, tuple(REGISTRY.ops)), PROGRAM_DTYPES)
    examine(draw_programs(backend, scope, WARM_UP, seed=-1))

    def forward_only(source):
        return replace(scope, lengths=(STEPS,), max_steps=STEPS), compiler.pack_size, None

    def as_in_a_run(source, is_screened):
        batch = draw_batch(source, compiler, is_screened)
        layer = compiler.screen if is_screened else None
        return batch.scope(scope.ops, scope.dtypes, source.random() < 0.25), batch.size, layer

    measure(backend, "forward only", forward_only, arguments)
    if not arguments.forward_only:
        measure(backend, "all checks", partial(as_in_a_run, is_screened=False), arguments)
    if not arguments.forward_only and compiler.screen:
        measure(backend, "all checks, screened", partial(as_in_a_run, is_screened=True), arguments)


if __name__ == "__main__":
    main()
