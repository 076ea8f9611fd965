"""What the declarations of reductions share."""

from difffuzz.generate.drawing import MAX_VAST, arrays, perhaps_axes
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops import gathers
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Accuracy, ResultDtype, family

KEEPDIMS = {"keepdims": (True,)}
TORCH_AXES = "dim=axis, keepdim=keepdims"
NUMPY_AXES = "axis=axis, keepdims=keepdims"

reduction = family(
    "reduction",
    arguments=arrays(most=MAX_VAST, axis=perhaps_axes),
    gather=gathers.reduction,
    accuracy=Accuracy.STEPS,
    result_dtype=ResultDtype.COMMON_IF_INEXACT,
    choices=KEEPDIMS,
    is_order_free=True,
)


def in_all(name: str, more: str = "") -> list[str]:
    return [f"torch.{name}(a, {TORCH_AXES}, {more})", in_numpy(name, more)]


def in_numpy(name: str, more: str = "") -> str:
    return f"xp.{name}(a, {NUMPY_AXES}, {more})"


def of_some(a: Array, *, axis: int | Shape | None = None, keepdims: bool = False) -> Gathered:
    """For a reduction that has no value for no terms."""
    gathered = gathers.reduction(a, axis=axis, keepdims=keepdims)
    need(gathered.pieces[0].shape[-1], "there is nothing to reduce")
    return gathered
