"""One differentiation of a call."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

Mode = Literal["reverse", "forward"]
MODES: tuple[Mode, ...] = ("reverse", "forward")  # plainest first
MAX_ORDER = 3
MAX_EXACT_ORDER = 2  # that the referee can work out


@dataclass(frozen=True)
class Derivative:
    """A vector-Jacobian product in reverse mode, and a Jacobian-vector product in forward mode.

    The direction is the cotangent or the tangent. Its numbers repeat until they fill the shape that
    is needed, so that it fits whatever the shrinker makes of the operands. In a real array, their
    imaginary parts are dropped.
    """

    mode: Mode
    wrt: int  # the place of the operand that varies
    direction: tuple[complex, ...] = (1,)


def nestings(order: int) -> list[tuple[Mode, ...]]:
    """Every way to take so many derivatives, plainest first. The innermost mode comes first."""
    return [modes[::-1] for modes in product(MODES, repeat=order)]


def nesting_name(modes: Sequence[Mode]) -> str:
    """Such as "reverse", or "forward-over-reverse"."""
    return "-over-".join(reversed(modes))
