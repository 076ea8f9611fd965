"""Runs a script as Python would, watched: `python -m ... FOLDER SCRIPT [ARG]...`."""

import sys
import traceback
from pathlib import Path
from types import ModuleType

from difffuzz.usercode.audit.record import ast_rewrite as rewriting
from difffuzz.usercode.audit.record.hooks import watching


def main(folder: str, script: str, *arguments: str) -> None:
    file = str(Path(script).absolute())
    program = ModuleType("__main__")
    vars(program).update(rewriting.HELPERS, __file__=file)
    sys.modules["__difffuzz_main__"], sys.modules["__main__"] = sys.modules["__main__"], program
    sys.argv, sys.path[0] = [script, *arguments], str(Path(script).resolve().parent)
    sys.meta_path.insert(0, rewriting.Finder)
    with watching(Path(folder)) as rewriting.recorder:
        try:
            exec(rewriting.compiled(Path(file).read_bytes(), file), vars(program))
        except Exception as error:
            _print_without_our_frames(error)
            sys.exit(1)


def _print_without_our_frames(error: Exception) -> None:
    report, ours = traceback.TracebackException.from_exception(error), str(Path(__file__).parent)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    sys.stderr.writelines(report.format())


if __name__ == "__main__":
    main(*sys.argv[1:])
