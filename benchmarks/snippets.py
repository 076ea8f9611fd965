"""Does every open entry's snippet fail, and for the reason that the entry states?

python benchmarks/snippets.py [CORPUS]
"""

import multiprocessing
import os
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path

from difffuzz.corpus import SHIPPED
from difffuzz.corpus.store import Corpus
from difffuzz.model import numerals
from difffuzz.model.finding import Finding
from difffuzz.report.snippet import python_snippet

AS_STATED, PASSES = "fails as stated", "passes"
_SAYS = {"hang": "no result in", "died": "the process died", "input changed": "changed from"}

# Each snippet gets a process of its own, without paying for the imports each time.
_FRESH = multiprocessing.get_context("forkserver")
_FRESH.set_forkserver_preload(
    [
        *("torch._dynamo", "torch._decomp.decompositions_for_jvp", "scipy.special", "scipy.linalg"),
        *("jax.experimental.sparse", "jax.scipy.special", __name__),
    ]
)


def outcome(finding: Finding, prelude: str = "") -> str:
    """AS_STATED, PASSES, or what else happened."""
    ours, theirs = _FRESH.Pipe(duplex=False)
    process = _FRESH.Process(target=_run, args=(prelude + python_snippet(finding), theirs))
    process.start()
    theirs.close()
    try:
        kind, message = ours.recv()
    except EOFError:
        kind, message = "death", ""
    process.join()
    if kind == "AssertionError" and _stated(finding) in message:
        return AS_STATED
    return f"{kind}: {message[:200]}" if kind else PASSES


def _stated(finding: Finding) -> str:
    """What the failure's message has to hold."""
    key, fault = finding.key, finding.fault
    if key.is_numeric:
        return "got" if key.is_garbage else str(numerals.read(fault.got, fault.result_dtype).item())
    return fault.got if key.check in ("shape", "dtype") else _SAYS.get(key.symptom, "")


def _run(script: str, parent: Connection) -> None:
    warnings.simplefilter("ignore")
    try:
        exec(script, {})
    except Exception as error:
        parent.send((type(error).__name__, str(error)))
    else:
        parent.send(("", ""))


def main(folder: Path = SHIPPED) -> None:
    findings = [each for each in Corpus(Path(folder)).load(print) if each.status == "open"]
    as_stated = 0
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        for finding, result in zip(findings, threads.map(outcome, findings), strict=True):
            as_stated += result == AS_STATED
            if result != AS_STATED:
                print(f"{finding.id}  {finding.summary}\n  {result}", flush=True)
    print(f"{as_stated} of {len(findings)} snippets fail as stated")


if __name__ == "__main__":
    main(*sys.argv[1:])
