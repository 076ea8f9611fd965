"""The Python interpreters that are installed on this machine."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

OLDEST = 7  # the minor version that the worker is written for
_NAME = re.compile(r"python3\.(\d+)")


@cache
def installed() -> dict[int, str]:
    """One CPython for each minor version of Python 3, oldest first: on PATH, pyenv's, or uv's."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv") / "versions"
    uv = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or Path.home() / ".local/share/uv/python")
    folders = [*pyenv.glob("*/bin"), *map(Path, os.get_exec_path()), *uv.glob("*/bin")]
    found = {sys.version_info.minor: sys.executable}
    for path in (path for folder in folders for path in sorted(folder.glob("python3.*"))):
        minor = int(name[1]) if (name := _NAME.fullmatch(path.name)) else 0
        if minor >= OLDEST and minor not in found and _can_make_environments(path):
            found[minor] = str(path)
    return dict(sorted(found.items()))


def _can_make_environments(python: Path) -> bool:
    """A version manager's stand-in may lead nowhere, and Debian packages `ensurepip` apart."""
    test = "import ensurepip, sys; assert sys.implementation.name == 'cpython'"
    with suppress(OSError, subprocess.TimeoutExpired):
        return not subprocess.run(
            [python, "-I", "-c", test], capture_output=True, timeout=30
        ).returncode
    return False
