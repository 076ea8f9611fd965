"""How a dense operand lies in memory, where a call puts its result, and what surrounds it."""

from typing import Literal, get_args

from difffuzz.model.dtypes import Shape

View = Literal[
    "contiguous",
    "transposed",
    "sliced",
    "fortran",
    "channels-last",
    "expanded",
    "expanded-last",
    "narrowed",
    "swapped",
]
VIEWS: tuple[View, ...] = get_args(View)  # plainest first
OutputMode = Literal["new", "out", "strided-out", "in-place", "out-is-a", "out-is-b", "out-is-c"]
OUTPUT_MODES: tuple[OutputMode, ...] = get_args(OutputMode)
BUFFERED: tuple[OutputMode, ...] = ("out", "strided-out")  # these write to a new array
# The place of the operand that such a call writes its result over.
OVERWRITTEN: dict[OutputMode, int] = {"in-place": 0, "out-is-a": 0, "out-is-b": 1, "out-is-c": 2}

# Ways to make a call that must not change its result. A library that lacks one calls plainly.
Context = Literal[
    "plain",
    "method",
    "requires-grad",
    "no-grad",
    "inference-mode",
    "dispatch-mode",
    "where-mask",
    "vmap",
    "vmap-first",
]
CONTEXTS: tuple[Context, ...] = get_args(Context)  # plainest first

# The axis along which such a view has a stride of 0.
EXPANDED_AXES: dict[View, int] = {"expanded": 0, "expanded-last": -1}
_MIN_RANKS: dict[View, int] = {
    "contiguous": 0,
    "transposed": 2,
    "narrowed": 2,
    "swapped": 3,
    "fortran": 3,
    "channels-last": 3,
}


def fits(view: View, shape: Shape) -> bool:
    if view in EXPANDED_AXES:
        return bool(shape) and shape[EXPANDED_AXES[view]] > 1
    return len(shape) >= _MIN_RANKS.get(view, 1)
