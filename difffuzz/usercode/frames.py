"""Telling the user's code from that of Python, of installed packages and of difffuzz."""

import os
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import FrameType

_OTHERS = (sysconfig.get_path("stdlib") + os.sep, str(Path(__file__).parent.parent) + os.sep)
_USERS: list[str] = []


def count_as_user_code(paths: Iterable[str]) -> None:
    """These files and folders, wherever they are."""
    _USERS.extend(paths)
    is_user_code.cache_clear()


@cache
def is_user_code(file: str) -> bool:
    if any(map(Path(file).is_relative_to, _USERS)):
        return True
    is_installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    is_generated = file.startswith("<") and not file.startswith(("<string>", "<stdin>", "<ipython"))
    return not (is_installed or is_generated or file.startswith(_OTHERS))


def innermost_user_frame(frame: FrameType | None) -> FrameType | None:
    while frame and not is_user_code(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def place_text(file: str, line: int | None) -> str:
    path = Path(file)
    return f"{path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}:{line}"


def error_text(error: BaseException) -> str:
    """Its first line, and the last line of the user's that it came through."""
    first_line = str(error).strip().partition("\n")[0][:300]
    place, trace = "", error.__traceback__
    while trace:
        if is_user_code(file := trace.tb_frame.f_code.co_filename):
            place = f" at {place_text(file, trace.tb_lineno)}"
        trace = trace.tb_next
    return f"{type(error).__name__}{place}: {first_line}".removesuffix(": ")
