"""Runs a program as Python would, with hooks. It takes FOLDER (SCRIPT | -m MODULE) [ARG]..."""

import atexit
import runpy
import sys
import traceback
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from difffuzz.usercode import frames
from difffuzz.usercode.audit.record import ast_rewrite
from difffuzz.usercode.audit.record.callers import FORWARDER
from difffuzz.usercode.audit.record.hooks import install_hooks


def main(folder: str, *command: str) -> None:
    program = ModuleType("__main__")
    vars(program).update(ast_rewrite.HELPERS)
    sys.modules["__difffuzz_main__"], sys.modules["__main__"] = sys.modules["__main__"], program
    sys.meta_path.insert(0, ast_rewrite.Finder)
    watchers = ast_rewrite.watchers = install_hooks(Path(folder), ExitStack())
    atexit.register(watchers.close)  # once the program's threads and exit handlers have ended
    try:
        if command[0] == "-m":
            _run_module(*command[1:])
        else:
            _run_script(program, *command)
    except Exception as error:
        _print_without_our_frames(error)
        watchers.tracker.close(has_failed=True)
        sys.exit(1)
    finally:
        watchers.custom_functions.check_all()


def _run_script(program: ModuleType, script: str, *arguments: str) -> None:
    program.__file__ = file = str(Path(script).absolute())
    sys.argv, sys.path[0] = [script, *arguments], str(Path(script).resolve().parent)
    exec(ast_rewrite.compiled(Path(file).read_bytes(), file), vars(program))


def _run_module(module: str, *arguments: str) -> None:
    """The package that the user names is theirs, even if it is installed."""
    package = module.partition(".")[0]
    if (spec := find_spec(package)) and package not in ("torch", "jax", "numpy", "scipy"):
        frames.count_as_user_code(spec.submodule_search_locations or [spec.origin or ""])
    sys.argv = ["-m", *arguments]
    runpy._run_module_as_main(module)  # type: ignore[attr-defined]  # as `python -m` does


def _print_without_our_frames(error: Exception) -> None:
    report, ours = traceback.TracebackException.from_exception(error), str(Path(__file__).parent)
    report.stack[:] = [
        frame
        for frame in report.stack
        if not (frame.filename.startswith(ours) or frame.name == FORWARDER)
    ]
    sys.stderr.writelines(report.format())


if __name__ == "__main__":
    main(*sys.argv[1:])
