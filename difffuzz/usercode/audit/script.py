"""Auditing a script, which runs in a process of its own."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from difffuzz.corpus.store import Corpus
from difffuzz.usercode.audit.analyse.judging import judge_recording
from difffuzz.usercode.audit.analyse.patterns import hook_list
from difffuzz.usercode.audit.analyse.result import Audit


def audit_script(program: Sequence[str], corpus: Corpus, *, may_print: bool) -> tuple[Audit, int]:
    """The audit, and the exit status of `program`, which is what would follow `python`.

    Unless it `may_print`, it prints to stderr.
    """
    with tempfile.TemporaryDirectory(prefix="difffuzz-") as folder:
        command = [sys.executable, "-m", f"{__package__}.record.launch", folder, *program]
        start = time.monotonic()
        with subprocess.Popen(command, stdout=None if may_print else 2) as process:
            try:
                _save_the_hook_list(Path(folder), process)
                process.wait()
            except KeyboardInterrupt:  # the script got Ctrl-C too; judge what it did so far
                process.wait()
        return judge_recording(Path(folder), corpus, time.monotonic() - start), process.returncode


def _save_the_hook_list(folder: Path, process: subprocess.Popen[bytes]) -> None:
    try:
        hook_list().save(folder)
    except BaseException:
        process.kill()  # or it would wait for that for ever
        raise
