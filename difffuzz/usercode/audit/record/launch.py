"""Runs a script as Python would, with hooks: `python -m ... FOLDER SCRIPT [ARG]...`."""

import sys
import traceback
from pathlib import Path
from types import ModuleType

from difffuzz.usercode.audit.record import ast_rewrite
from difffuzz.usercode.audit.record.hooks import hooks_installed


def main(folder: str, script: str, *arguments: str) -> None:
    file = str(Path(script).absolute())
    program = ModuleType("__main__")
    vars(program).update(ast_rewrite.HELPERS, __file__=file)
    sys.modules["__difffuzz_main__"], sys.modules["__main__"] = sys.modules["__main__"], program
    sys.argv, sys.path[0] = [script, *arguments], str(Path(script).resolve().parent)
    sys.meta_path.insert(0, ast_rewrite.Finder)
    with hooks_installed(Path(folder)) as ast_rewrite.recorder:
        try:
            exec(ast_rewrite.compiled(Path(file).read_bytes(), file), vars(program))
        except Exception as error:
            _print_without_our_frames(error)
            sys.exit(1)


def _print_without_our_frames(error: Exception) -> None:
    report, ours = traceback.TracebackException.from_exception(error), str(Path(__file__).parent)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    sys.stderr.writelines(report.format())


if __name__ == "__main__":
    main(*sys.argv[1:])
