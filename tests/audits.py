"""Running `difffuzz audit` in a test."""

import io
import json
import os
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from difffuzz.cli import main


class Outcome(NamedTuple):
    status: int
    stdout: str
    stderr: str
    folder: Path

    @property
    def document(self):
        return json.loads(self.stdout)


def command(*arguments, folder, variables=None):
    """Runs `difffuzz audit` in this process, which has imported the catalogue already."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["difffuzz", "audit", *map(str, arguments)]),
        mock.patch.dict(os.environ, variables or {}),
        chdir(folder),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    return Outcome(ending.value.code, stdout.getvalue(), stderr.getvalue(), folder)


def audited(folder, source, variables=None, **neighbours):
    for name, text in {"program": source, **neighbours}.items():
        (folder / f"{name}.py").write_text(text)
    return command("--json", "program.py", folder=folder, variables=variables)


def line_of(source, mark):
    """The one that ends in this comment."""
    (number,) = [i for i, x in enumerate(source.splitlines(), 1) if x.endswith(f"# {mark}")]
    return number
