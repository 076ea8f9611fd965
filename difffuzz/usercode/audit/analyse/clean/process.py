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


def in_a_clean_process(
    tasks: Sequence[Callable[[], T]], meanwhile: Callable[[], object] = bool
) -> list[T | None]:
    """None for each that raises, or that a crash or a hang comes before."""
    answers: list[Any] = []
    if not tasks:
        meanwhile()
        return answers
    with tempfile.TemporaryDirectory(prefix="difffuzz-") as folder:
        Path(folder, "tasks").write_bytes(pickle.dumps(tasks))
        (file := Path(folder, "answers")).touch()
        command, silence = [sys.executable, "-P", "-m", __name__, folder], subprocess.DEVNULL
        with subprocess.Popen(command, stdout=silence, stderr=silence) as process:
            try:
                meanwhile()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(MAX_SECONDS)
            finally:
                process.kill()
        with file.open("rb") as written, suppress(EOFError, pickle.UnpicklingError):
            while True:
                answers.append(pickle.load(written))
    return answers + [None] * (len(tasks) - len(answers))


def main(folder: str) -> None:
    warnings.simplefilter("ignore")
    with Path(folder, "answers").open("wb", buffering=0) as answers:
        for task in pickle.loads(Path(folder, "tasks").read_bytes()):
            try:
                answer = task()
            except Exception:
                answer = None
            answers.write(pickle.dumps(answer))


if __name__ == "__main__":
    main(*sys.argv[1:])
