"""Whether an array of any library holds a NaN or an infinity, found as cheaply as can be."""

import math
import sys
from collections.abc import Sequence
from typing import Any

from difffuzz.usercode.audit.record.capture import library_of

# Flags, as plain numbers: an enum's operators take longer than a small array's sum.
FINITE, MINUS_INFINITY, PLUS_INFINITY, NAN = 0, 1, 2, 4


def state_of(item: Any) -> int:
    """FINITE too for whatever has no floats that can be read, such as a sharded tensor."""
    if type(item) is float:
        return _state_between(item, item)
    if (library := library_of(item)) == "torch":
        return _state_of_tensor(item)
    if not (library in ("numpy", "jax") and has_floats(item)):
        return FINITE
    np = sys.modules["numpy"]
    if np.isfinite(values := np.asarray(item)).all():
        return FINITE
    values = np.abs(values) if values.dtype.kind == "c" else values.astype(float)
    return _state_between(float(values.min()), float(values.max()))


def has_floats(array: Any) -> bool:
    dtype, name = array.dtype, type(array).__name__
    if library_of(array) == "torch":
        return bool(dtype.is_floating_point or dtype.is_complex)
    if name == "ArrayImpl":
        is_readable = not array.is_deleted() and array.is_fully_addressable
    else:
        is_readable = name == "ndarray" or isinstance(array, sys.modules["numpy"].generic)
    return is_readable and (dtype.kind in "fc" or dtype.name == "bfloat16")


def has_a_masked_row(array: Any) -> bool:
    """One whose numbers are all -inf."""
    return bool(library_of(array) and array.ndim and (array == -math.inf).all(-1).any())


def memory_of(array: Any) -> Any:
    """What it shares with its views."""
    if library_of(array) == "torch":
        return _dense_part(array).untyped_storage()
    base = getattr(array, "base", None)
    return base if type(base) is type(array) else array


def is_readable_tensor(tensor: Any) -> bool:
    """A subclass may run code of its own for a sum, and a DTensor would wait for other ranks."""
    torch = sys.modules["torch"]
    return type(tensor) is torch.Tensor or type(tensor) is torch.nn.Parameter


def is_a_view_of(tensor: Any, others: Sequence[Any]) -> bool:
    """So it holds no new number. A result may also be a view of one that its call has made."""
    base = tensor if tensor._base is None else tensor._base
    return any(base is x or base is getattr(x, "_base", None) for x in others)


def _dense_part(tensor: Any) -> Any:
    functorch = sys.modules["torch"]._C._functorch
    while functorch.is_functorch_wrapped_tensor(tensor):
        tensor = functorch.get_unwrapped(tensor)
    return tensor._values() if tensor.is_sparse else tensor


def _state_of_tensor(tensor: Any) -> int:
    if not (is_readable_tensor(tensor) and has_floats(tensor)):
        return FINITE
    if tensor.is_cuda and sys.modules["torch"].cuda.is_current_stream_capturing():
        return FINITE
    try:
        values = _dense_part(tensor).detach()
        values = values.abs() if values.dtype.is_complex else values
        if math.isfinite(values.sum().item()):
            return FINITE
        low, high = values.aminmax()
        return _state_between(low.item(), high.item())
    except RuntimeError:  # it has no numbers yet, or a layout that cannot be summed
        return FINITE


def _state_between(low: float, high: float) -> int:
    if math.isnan(low):
        return NAN
    return MINUS_INFINITY * (low == -math.inf) | PLUS_INFINITY * (high == math.inf)
