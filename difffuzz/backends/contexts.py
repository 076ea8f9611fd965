"""Lines that make a call in a context, such as under `vmap`. Each dialect names those it has."""

from collections.abc import Callable, Sequence
from textwrap import indent
from typing import NamedTuple

from difffuzz.model.case import Case, Dense, Scalar, operand_names
from difffuzz.ops.api import Api
from difffuzz.registry import REGISTRY


class PlainCall(NamedTuple):
    api: Api
    case: Case
    function: str  # what the script calls the API
    lines_for: Callable[[Sequence[str]], list[str]]  # that set `result`, of operands written so

    @property
    def lines(self) -> list[str]:
        return self.lines_for(operand_names(self.case))


InContext = Callable[[PlainCall], list[str]]


def indented(lines: Sequence[str]) -> list[str]:
    return [indent(line, "    ") for line in lines]


def vmapped(vmap: str, namespace: str, call: PlainCall) -> list[str]:
    """The call is the second of a batch of two. The first has other numbers, if any will do.

    "vmap" batches every array, along a new first axis. "vmap-first" batches one, along its last.
    """
    is_first_alone = call.case.context == "vmap-first"
    named = zip(operand_names(call.case), call.case.operands, strict=True)
    arrays = [(name, x) for name, x in named if not isinstance(x, Scalar)]
    batched = dict(arrays[:1] if is_first_alone else arrays)

    def batch(name: str) -> str:
        is_free = type(batched[name]) is Dense and REGISTRY.ops[call.case.op].is_refillable
        other = f"{namespace}.ones_like({name})" if is_free else name
        return f"{namespace}.stack([{other}, {name}]{', -1' * is_first_alone})"

    return [
        f"def call({', '.join(batched)}):",
        *indented([*call.lines[:-1], call.lines[-1].replace("result = ", "return ", 1)]),
        f"result = {vmap}(call{', -1' * is_first_alone})({', '.join(map(batch, batched))})[1]",
    ]
