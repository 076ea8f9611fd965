"""What an exception in a worker means: a refusal, a crash, or trouble with the machine."""

import errno
import os
import re
from typing import NamedTuple

from difffuzz.backends.dialect import Dialect
from difffuzz.backends.pace import MAX_QUICK_ELEMENTS
from difffuzz.model.case import Case
from difffuzz.model.outcome import Crashed, Obstructed, Outcome, Refused
from difffuzz.ops.api import Api

# These may lie deep in a compiler's output. The last is GCC's, when the kernel has killed it.
_CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.EAGAIN, errno.EROFS)
_OF_THE_SYSTEM = (*map(os.strerror, _CODES), "Killed signal terminated program")


class Halted(NamedTuple):
    """A script that did not run to its end."""

    outcome: Refused | Crashed
    error: str = ""  # the whole text of any exception


def outcome_of(dialect: Dialect, name: str, text: str, stage: str) -> Refused | Crashed:
    """`stage` is how far the worker got: "start", "setup", "call" or "export"."""
    if name in dialect.compiler_errors:  # it wraps another, whose words say more
        text = _with_the_cause_first(text)
    # Paths of the machine that built the library say nothing; the file's name does.
    first_line = re.sub(r"(?<![\w.])(/[\w.+-]+)+/", "", text.strip().partition("\n")[0])
    message = f"{name}: {first_line[:300]}".removesuffix(": ")
    if name == "MemoryError" or any(marker in text.lower() for marker in dialect.memory_markers):
        return Obstructed(f"memory ran out: {message}")
    if problem := next((each for each in _OF_THE_SYSTEM if each in text), None):
        return Obstructed(f"{name}: {problem}")
    if stage == "start":
        return Obstructed(f"the device did not start: {message}")
    is_internal = any(marker in text for marker in dialect.internal_markers)
    if stage == "call" and name in dialect.compiler_errors:
        is_meant = re.search(dialect.compiler_refusal, message) and "AssertionError" not in message
        return (
            Refused(message) if is_meant and not is_internal else Crashed("compiler error", message)
        )
    is_unexplained = name == "AssertionError" and not (text and dialect.asserts_arguments)
    if stage == "call" and (is_unexplained or is_internal):
        return Crashed("internal assertion", message)
    return Refused(message)


def as_of_a_stand_in(outcome: Outcome, api: Api, case: Case) -> Outcome:
    """A kernel refuses a call by an assertion. And an interpreted one is slow on large arrays."""
    if not isinstance(outcome, Crashed):
        return outcome
    if outcome.how == "internal assertion" and outcome.message.startswith("AssertionError"):
        return Refused(outcome.message)
    if outcome.how == "hang" and case.elements > MAX_QUICK_ELEMENTS:
        return Obstructed(f"{api.function} was too slow to judge on a large array")
    return outcome


def _with_the_cause_first(text: str) -> str:
    """Of a C++ compiler's output, that is the first error."""
    first, _, rest = re.sub(r"\A.* raised:\n", "", text).partition("\n")
    of_cpp = re.search(r": error: (.*)", rest)
    return f"{first}: {of_cpp[1]}\n{rest}" if of_cpp else f"{first}\n{rest}"
