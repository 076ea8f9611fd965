"""`difffuzz.audit`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from difffuzz.model.errors import CannotRun
from difffuzz.usercode.audit.analyse.patterns import hook_list
from difffuzz.usercode.audit.record.hooks import install_hooks
from difffuzz.usercode.frames import innermost_user_frame


@dataclass
class AuditResult:
    """Filled in when the `with` block ends. Its fields are those of `difffuzz audit --json`."""

    calls: int = 0
    judged: int = 0
    gradients: int = 0
    unjudged: list[dict[str, Any]] = field(default_factory=list)
    findings: list[dict[str, Any]] = field(default_factory=list)
    _report: str = field(default="", repr=False)
    expected: list[dict[str, Any]] = field(default_factory=list)
    nonfinite: list[dict[str, Any]] = field(default_factory=list)
    pairs: dict[str, int] = field(default_factory=dict)
    compared: int = 0
    checked: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether it has no finding above `precision`. A peer's do not say who is wrong."""
        return all(x["severity"] == "precision" for x in self.findings if x.get("oracle") != "peer")

    def __str__(self) -> str:
        return self._report


@contextmanager
def audit(
    *, corpus: str | os.PathLike[str] | None = None, quiet: bool = False
) -> Iterator[AuditResult]:
    """Judge the calls to torch, JAX, NumPy and SciPy in a `with` block, when it ends.

        with difffuzz.audit() as result:
            train_step()
        assert result.ok, result  # or see result.findings, each with its file and line
        assert not result.nonfinite  # the lines on which a NaN or inf that matters began

    The report goes to stderr unless `quiet`, and findings are saved if a `corpus` folder is given.
    The operators and methods of NumPy's, SciPy's and JAX's arrays are not seen.
    """
    result, caller = AuditResult(), innermost_user_frame(sys._getframe())
    with tempfile.TemporaryDirectory(prefix="difffuzz-") as folder:
        hook_list().save(Path(folder))
        start = time.monotonic()
        with ExitStack() as cleanup:
            watchers = install_hooks(Path(folder), cleanup, caller.f_globals if caller else None)
            cleanup.callback(watchers.close)
            yield result
            watchers.custom_functions.check_all()
        seconds = str(time.monotonic() - start)
        # The referee forks, which a process with JAX's threads in it must not.
        command = [sys.executable, "-m", f"{__package__}.analyse.judge_main", folder, seconds]
        done = subprocess.run(
            [*command, *([corpus] if corpus else [])], capture_output=True, text=True
        )
    if done.returncode:
        raise CannotRun(f"the calls could not be judged: {done.stderr.strip().splitlines()[-1]}")
    vars(result).update(json.loads(done.stdout))
    if not quiet:
        print(result, file=sys.stderr)
