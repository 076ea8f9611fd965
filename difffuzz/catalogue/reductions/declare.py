"""What the declarations of reductions share."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import numpy as np

from difffuzz.exact.terms import Counted
from difffuzz.generate.drawing import MAX_VAST, arrays, perhaps_axes
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape, is_inexact, kind
from difffuzz.model.options import Option
from difffuzz.ops import gathers
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Accuracy, Formula, ResultDtype, family

MAX_PAST_HALF = 2**17 + 1  # elements: more than float16 can count, and still quick to sort
KEEPDIMS = {"keepdims": (True,)}
FLOAT_DTYPE = {"dtype": ("float64", "float32")}
ANY_DTYPE = {"dtype": ("float64", "float32", "int64", "int16")}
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


def in_torch(name: str, more: str = "") -> str:
    return f"torch.{name}(a, {TORCH_AXES}, {more})"


def in_numpy(name: str, more: str = "") -> str:
    return f"xp.{name}(a, {NUMPY_AXES}, {more})"


def in_all(name: str, more: str = "") -> list[str]:
    return [in_torch(name, more), in_numpy(name, more)]


def given(**options: Any) -> dict[str, Option]:
    """Those that are not None."""
    return {name: x for name, x in options.items() if x is not None}


def has_one_axis(case: Case) -> bool:
    return isinstance(case.options.get("axis"), int)


def has_one_axis_at_most(case: Case) -> bool:
    return not isinstance(case.options.get("axis"), tuple)


def is_of_floats(case: Case) -> bool:
    """Or of complex numbers, or told to convert to floats."""
    return is_inexact(str(case.options.get("dtype", case.dtype)))


def converts_soundly(case: Case) -> bool:
    """`dtype=` drops no fraction and no imaginary part."""
    if "dtype" not in case.options:
        return True
    kinds = {kind(x.dtype) for x in case.arrays}
    return "complex" not in kinds and kinds & {"float"} <= {kind(str(case.options["dtype"]))}


def of_some(a: Array, *, axis: int | Shape | None = None, keepdims: bool = False) -> Gathered:
    """For a reduction that has no value for no terms."""
    gathered = gathers.reduction(a, axis=axis, keepdims=keepdims)
    need(gathered.pieces[0].shape[-1], "there is nothing to reduce")
    return gathered


def laid_along(weights: Array, shape: Shape, axis: int | Shape | None) -> Array:
    """In that shape, from one for each element, or one for each place along the axes."""
    if weights.shape == shape:
        return weights
    axes = [] if axis is None else np.atleast_1d(axis).tolist()
    need(axes and weights.shape == tuple(shape[i] for i in axes), "the shapes do not fit")
    with_all_axes = weights.reshape(*weights.shape, *(1,) * (len(shape) - len(axes)))
    return np.broadcast_to(np.moveaxis(with_all_axes, range(len(axes)), axes), shape)


def with_gaps(
    shape: Shape, *pieces: Array | None, told: Callable[[Shape], tuple[Any, ...]] = lambda at: ()
) -> Gathered:
    """For a formula that `minds_gaps`: the piece of an operand that a case lacks is None."""
    are_there = [x is not None for x in pieces]
    return Gathered(shape, [x for x in pieces if x is not None], lambda at: (are_there, told(at)))


def minds_gaps(formula: Formula) -> Formula:
    """It gets what the gather has `told`, and then every piece."""

    @wraps(formula)
    def minding(are_there: list[bool], told: tuple[Any, ...], *pieces: Any, **options: Any) -> Any:
        rest = iter(pieces)
        return formula(*told, *(next(rest) if x else None for x in are_there), **options)

    return minding


def kept(numbers: Array, flags: Iterable[Any]) -> Array:
    """Those whose flags are true. Each stands for as many as it did."""
    places = [place for place, flag in enumerate(flags) if flag]
    some = numbers[places]
    if isinstance(some, Counted) and isinstance(numbers, Counted):
        some.counts = [numbers.counts[place] for place in places]
    return some


def without_nan(numbers: Array) -> Array:
    return kept(numbers, (not x.is_nan for x in numbers))
