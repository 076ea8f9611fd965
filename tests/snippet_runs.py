"""Running an entry's snippet, to see whether it fails for the reason that the entry states."""

import multiprocessing
import warnings
from multiprocessing.connection import Connection

from difffuzz.model import numerals
from difffuzz.model.finding import Finding
from difffuzz.report.snippet import python_snippet

AS_STATED, PASSES = "fails as stated", "passes"
_SAYS = {"hang": "no answer in", "died": "the process died", "input changed": "changed from"}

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
    key, mismatch = finding.key, finding.mismatch
    if key.is_numeric:
        return (
            "got"
            if key.is_garbage
            else str(numerals.read(mismatch.got, mismatch.result_dtype).item())
        )
    return mismatch.got if key.check in ("shape", "dtype") else _SAYS.get(key.symptom, "")


def _run(script: str, parent: Connection) -> None:
    warnings.simplefilter("ignore")
    try:
        exec(script, {})
    except Exception as error:
        parent.send((type(error).__name__, str(error)))
    else:
        parent.send(("", ""))
