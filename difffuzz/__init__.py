"""A differential fuzzer for array libraries, refereed by exact arithmetic.

From Python, fuzz a kernel of your own in the place of a library's function:

    difffuzz.assert_implements(my_softmax, "torch.softmax", options={"dim": -1})

Test any function:

    difffuzz.assert_correct(my_softmax, against=torch.nn.Softmax(-1), args=["float32[n,d]"])

Or find out whether a library gives your program a wrong number:

    with difffuzz.audit() as result:
        train_step()

A plug-in adds ops and libraries with `define_op`, `define_library` and `define_array_api`.

The public surface is the `difffuzz` command and the names in `__all__`. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from difffuzz.model.errors import BadInput, CannotRun
    from difffuzz.plugins.array_api import define_array_api
    from difffuzz.plugins.libraries import define_library
    from difffuzz.plugins.ops import define_op
    from difffuzz.usercode.audit.api import AuditResult, audit
    from difffuzz.usercode.check.api import assert_correct, check
    from difffuzz.usercode.check.result import CheckFinding, CheckResult
    from difffuzz.usercode.implements import assert_implements

__version__ = "0.2.0"
__all__ = [
    "AuditResult",
    "BadInput",
    "CannotRun",
    "CheckFinding",
    "CheckResult",
    "__version__",
    "assert_correct",
    "assert_implements",
    "audit",
    "check",
    "define_array_api",
    "define_library",
    "define_op",
]

# Each is imported on first use, so that the command starts quickly.
_HOMES = {
    **dict.fromkeys(("BadInput", "CannotRun"), "model.errors"),
    **dict.fromkeys(("audit", "AuditResult"), "usercode.audit.api"),
    **dict.fromkeys(("check", "assert_correct"), "usercode.check.api"),
    **dict.fromkeys(("CheckFinding", "CheckResult"), "usercode.check.result"),
    "assert_implements": "usercode.implements",
    "define_array_api": "plugins.array_api",
    "define_library": "plugins.libraries",
    "define_op": "plugins.ops",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'difffuzz' has no attribute {name!r}")
    return getattr(import_module(f"difffuzz.{_HOMES[name]}"), name)
