"""How a dense operand lies in memory, and where a call puts its result."""

from typing import Literal, get_args

from difffuzz.model.dtypes import Shape

View = Literal[
    "contiguous", "transposed", "sliced", "fortran", "channels-last", "expanded", "expanded-last"
]
VIEWS: tuple[View, ...] = get_args(View)  # plainest first
OutputMode = Literal["new", "out", "strided-out", "in-place"]
OUTPUT_MODES: tuple[OutputMode, ...] = get_args(OutputMode)

# The axis along which such a view has a stride of 0.
EXPANDED_AXES: dict[View, int] = {"expanded": 0, "expanded-last": -1}
_MIN_RANKS: dict[View, int] = {"contiguous": 0, "transposed": 2, "fortran": 3, "channels-last": 3}


def fits(view: View, shape: Shape) -> bool:
    if view in EXPANDED_AXES:
        return bool(shape) and shape[EXPANDED_AXES[view]] > 1
    return len(shape) >= _MIN_RANKS.get(view, 1)
