"""Does a blind `difffuzz run --op API --seconds 60` report each publicly reported fault?

python benchmarks/recall.py [NAME]... [--seed 0] [--keep DIR]

With --compiled, the faults of `torch.compile`, for which a run searches for 120 s.
With --deep, those that need a rare option, form of call, size or order.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from deep_bugs import DEEP
from reported_bugs import BUGS, COMPILED, Bug, Seen

from difffuzz.backends.dialects import dialect_of
from difffuzz.backends.script import render
from difffuzz.corpus.store import Corpus
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model import numerals
from difffuzz.model.finding import Finding
from difffuzz.ops.selection import functions_named, select
from difffuzz.registry import REGISTRY

SECONDS = 60
SECONDS_COMPILED = 120
SUMMARY = "run.out"


def wrong_elements(finding: Finding) -> Iterator[Seen]:
    """What its report shows: the shrunk case, and the worst input in each dtype."""
    case, mismatch = finding.case, finding.mismatch
    api = REGISTRY.ops[case.op].api(finding.key.api)
    call = "\n".join(render(dialect_of(api.library), api, case).call)
    seen = partial(Seen, case.op, case=case, modes=finding.modes, call=call)
    if not mismatch.key.is_numeric:
        inputs = [x for operand in case.operands for x in operand.values.ravel().tolist()]
        yield seen(case.dtype, inputs, mismatch.got, mismatch.want)
        return
    got, want = (
        numerals.read(x, mismatch.result_dtype).item() for x in (mismatch.got, mismatch.want)
    )
    inputs = [
        each.value for each in CaseJudge(REGISTRY.ops[case.op], case).expected.reads(mismatch.at)
    ]
    yield seen(case.dtype, inputs, got, want)
    for extent in finding.extents:
        worst = extent.worst
        inputs, got, want = [*map(number, worst.inputs)], number(worst.got), number(worst.want)
        yield seen(extent.dtype, inputs, got, want)


def number(text: str) -> complex:
    for parse in (int, float, complex):
        with suppress(ValueError):
            return parse(text)
    return text == "True"


def shows(finding: Finding, bug: Bug) -> bool:
    key = finding.key
    if (key.api, key.order, key.variant) != (bug.api, bug.order, bug.backend.partition(":")[2]):
        return False
    for seen in wrong_elements(finding):
        with suppress(TypeError, ValueError):  # a fault of quite another kind
            if bug.is_shown_by(seen):
                return True
    return False


def run_of(bug: Bug) -> str:
    """APIs of the same ops get the very same run, so they share it. JAX's get another."""
    library = ["jax"] * bug.api.startswith("jax.")
    functions = (x for each in functions_named([bug.api]).values() for x in each)
    return "+".join([*(op.name for op in select([bug.api])), *functions, *library]) + bug.backend


def run(bugs: list[Bug], seed: int, corpus: Path) -> None:
    """It is stopped once it has reported them all, as nothing later could take that back."""
    first = bugs[0]
    how = f"{SECONDS_COMPILED} --backend {first.backend}" if first.backend else SECONDS
    flags = f"--op {first.api} --seconds {how} --seed {seed} --json --corpus".split()
    command = [sys.executable, "-m", "difffuzz", "run", *flags, str(corpus)]
    corpus.mkdir(parents=True)
    with (
        (corpus / SUMMARY).open("w") as summary,
        subprocess.Popen(command, stdout=summary, stderr=subprocess.PIPE) as process,
    ):
        while process.poll() is None:
            time.sleep(2)
            findings = Corpus(corpus).load(print)
            if all(any(shows(each, bug) for each in findings) for bug in bugs):
                process.terminate()
                return
        if process.returncode:
            sys.exit(process.stderr.read().decode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--compiled", action="store_true")
    parser.add_argument("--deep", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the corpora, to read or to reuse")
    arguments = parser.parse_args()
    named = [bug for bug in BUGS + COMPILED + DEEP if bug.name in arguments.names]
    bugs = named or (COMPILED if arguments.compiled else DEEP if arguments.deep else BUGS)
    found = expected = 0
    with tempfile.TemporaryDirectory() as scratch:
        for bug in bugs:
            start = time.monotonic()
            corpus = (arguments.keep or Path(scratch)) / f"{run_of(bug)}-{arguments.seed}"
            if not corpus.exists():
                run([x for x in bugs if run_of(x) == run_of(bug)], arguments.seed, corpus)
            findings = Corpus(corpus).load(print)
            same = [each.id for each in findings if shows(each, bug)]
            found += bool(same)
            if not same and bug.caveat and bug.caveat in (corpus / SUMMARY).read_text():
                same, expected = [f"counted as expected: {bug.caveat}"], expected + 1
            own = sum(each.key.api == bug.api for each in findings)
            facts = f"{bug.name:<32} {time.monotonic() - start:4.0f} s {own:3} findings"
            print(f"{facts}  {' '.join(same) or 'MISSED'}", flush=True)
    print(f"{found} of {len(bugs)} found, and {expected} more counted as expected")


if __name__ == "__main__":
    main()
