"""SciPy's hints, such as `overwrite_a` and `check_finite`, which must not change a result."""

import re
from dataclasses import replace
from typing import Any

from difffuzz.model.case import OPERAND_NAMES
from difffuzz.ops.api import Api, spelled

# `overwrite` is the memory order of the copies that a call may destroy.
HINTS: dict[str, tuple[Any, ...]] = {"overwrite": ("F", "C"), "check_finite": (False,)}
MAY_OVERWRITE = "omitted if overwrite is None else True"


def scratch(operand: str) -> str:
    return f"({operand} if overwrite is None or {operand} is None else {operand}.copy(overwrite))"


def hinted(text: str, overwrites: str = "", *, checks: bool = True, **details: Any) -> list[Api]:
    """Adds the hints to the first call of the API's function.

    `overwrites` names its keywords: "ab b" stands for `overwrite_ab` and `overwrite_b`.
    """
    keywords = [f"overwrite_{name}={MAY_OVERWRITE}" for name in overwrites.split()]
    keywords += ["check_finite=check_finite"] * checks

    def with_hints(api: Api) -> Api:
        before, call, rest = str(api.template).partition(f"{api.path}(")
        arguments, after = rest[: (end := _closing_bracket(rest))], rest[end:]
        if overwrites and api.library == "scipy":
            arguments = re.sub(rf"\b[{OPERAND_NAMES}]\b(?!=)", lambda x: scratch(x[0]), arguments)
        return replace(api, template=f"{before}{call}{', '.join([arguments, *keywords])}{after}")

    return [with_hints(api) for api in spelled(text, **details)]


def _closing_bracket(text: str) -> int:
    end = text.index(")")
    while text.count("(", 0, end) > text.count(")", 0, end):
        end = text.index(")", end + 1)
    return end
