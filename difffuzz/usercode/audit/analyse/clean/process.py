"""Starting the clean process, and its main function."""

import pickle
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
MAX_SECONDS = 300


def in_a_clean_process(tasks: Sequence[Callable[[], T]]) -> list[T | None]:
    """None for each that raises, or that a crash or a hang comes before."""
    if not tasks:
        return []
    answers: list[Any] = []
    with tempfile.TemporaryDirectory(prefix="difffuzz-") as folder:
        (file := Path(folder, "answers")).touch()
        command, given = [sys.executable, "-P", "-m", __name__, str(file)], pickle.dumps(tasks)
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(command, input=given, capture_output=True, timeout=MAX_SECONDS)
        with file.open("rb") as written, suppress(EOFError, pickle.UnpicklingError):
            while True:
                answers.append(pickle.load(written))
    return answers + [None] * (len(tasks) - len(answers))


def main(file: str) -> None:
    warnings.simplefilter("ignore")
    with Path(file).open("wb", buffering=0) as answers:
        for task in pickle.load(sys.stdin.buffer):
            try:
                answer = task()
            except Exception:
                answer = None
            answers.write(pickle.dumps(answer))


if __name__ == "__main__":
    main(*sys.argv[1:])
