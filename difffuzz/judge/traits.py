"""Coarse classes of input. Those that survive shrinking are what a fault needs, and name it.

The names go into fault ids, so a released one must keep its spelling and its meaning.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from difffuzz.judge.inputs import Input
from difffuzz.model.case import Case, Index, Scalar
from difffuzz.model.dtypes import (
    Array,
    cast,
    component,
    float_format,
    integer_range,
    is_inexact,
    kind,
)
from difffuzz.model.sparse import Sparse
from difffuzz.model.verdict import LIBRARY_TOO, ONLY_ON
from difffuzz.ops import gathers
from difffuzz.ops.op import Accuracy, Op

LONG = 8  # about where vector loops take over
MIDDLING = 32  # about where a function changes over to its asymptotic form

OF_VALUES = {
    "nan": "an input is NaN",
    "inf": "an input is infinite",
    "zero": "an input is zero",
    "negative": "an input is negative",
    "large": "an input is large",
    "small": "an input is small",
    "huge": "an input is so large that its square overflows",
    "tiny": "an input is so small that its square underflows",
}
# These class the input of elementwise functions only.
GRADES = frozenset({"large", "small"})
_BY_PRECEDENCE = ("nan", "inf", "zero", "huge", "tiny", "large", "small", "negative")
OF_STRUCTURE = {
    "broadcast-sparse": "the sparse operand is broadcast",
    "broadcast-dense": "the dense operand is broadcast",
    "several-sparse": "more than one operand is sparse",
    "scalar": "an operand is a Python number",
    "zero-dim": "an operand is 0-d",
    "empty": "an axis has length 0",
    "high-rank": "an operand has more than two axes",
    "long": f"an operand has {LONG} elements or more",
    "mixed-dtypes": "the operands' dtypes differ",
    "hybrid": "the sparse operand has dense axes",
    "blocks": "blocks are larger than 1x1",
    "nothing-stored": "a sparse operand stores nothing",
    "uncoalesced": "the entries are not marked as coalesced",
    "unsorted": "the indices are unsorted",
    "duplicates": "an index is repeated",
    "strided": "an operand is not contiguous",
    "strided-cotangent": "the cotangent is not contiguous",
    "out": "`out` is given",
    "strided-out": "`out` is not contiguous",
    "in-place": "the call is in place",
    "out-is-input": "`out` is one of the inputs",
    "method": "it is called as a method",
    "requires-grad": "an operand requires grad",
    "no-grad": "it runs under `no_grad`",
    "inference-mode": "it runs in inference mode",
    "dispatch-mode": "a dispatch mode is active",
    "where-mask": "`where` is given",
    "vmap": "it runs under `vmap`",
    "aliased": "operands share memory",
    "iterated": "the call is made more than once",
}
KINDS = ("integer", "bool", "complex")  # floats go without saying
OPTION = "option:"
# Of a derivative. Reverse mode, and the first operand, go without saying.
MODE = "mode:"
WRT = "wrt:"
# Of a function's error, and not of its input: it is under so many times the tolerance.
SLIGHT = "slight"
SLIGHT_FACTOR = 16
_KEPT_IF_SLIGHT = (SLIGHT, "complex", LIBRARY_TOO)


def of_structure(op: Op, case: Case) -> frozenset[str]:
    """Every trait of the case that is not about its numbers."""
    arrays = case.arrays
    dtypes = {array.dtype for array in arrays}
    # A real order beside a complex argument is how the op is called, and no mixture.
    has_own_dtypes = op.elementwise and any(each.dtypes for each in op.elementwise.operands)
    dtype_of = component if has_own_dtypes else str
    traits = {
        "several-sparse": len(case.sparse_operands) > 1,
        "scalar": any(isinstance(operand, Scalar) for operand in case.operands),
        "zero-dim": any(array.shape == () for array in arrays),
        "empty": any(0 in array.shape for array in arrays),
        "high-rank": any(len(array.shape) > 2 for array in arrays),
        "long": any(array.size >= LONG for array in arrays),
        "mixed-dtypes": len(set(map(dtype_of, dtypes))) > 1,
        **{name: any(kind(x) == name for x in {case.dtype, *dtypes}) for name in KINDS},
        "strided": bool(case.views),
        "strided-cotangent": case.has_a_strided_cotangent,
        "aliased": bool(case.aliases),
        "iterated": case.iterations > 1,
        "out": "out" in case.target,
        "out-is-input": case.target.startswith("out-is"),
        case.context.removesuffix("-first"): case.context != "plain",
        **{name: case.target == name for name in ("strided-out", "in-place")},
    }
    found = {name for name, applies in traits.items() if applies}
    found.update(_of_options(op, case))
    found.update(trait for each in case.sparse_operands for trait in _of_storage(each))
    if "forward" in case.mode:
        found.add(f"{MODE}{case.mode}")
    if any(each.wrt for each in case.derivatives):
        found.add(f"{WRT}{','.join(case.wrt)}")
    if op.gather is gathers.broadcast and arrays:
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        for array in arrays:
            if array.shape != shape and (array.shape or isinstance(array, Sparse)):
                found.add("broadcast-sparse" if isinstance(array, Sparse) else "broadcast-dense")
    return frozenset(found)


def of_first_order(held: frozenset[str]) -> Iterator[frozenset[str]]:
    """The traits that the first derivatives behind this second one may have."""
    rest = frozenset(trait for trait in held if not trait.startswith((MODE, WRT)))
    wrt = next((trait.removeprefix(WRT) for trait in held if trait.startswith(WRT)), "a")
    for name in wrt.split(","):
        by = rest if name == "a" else rest | {f"{WRT}{name}"}
        # At its fringe a fault comes and goes, so the shrinker may not have shed the sign.
        yield from (by, by - {"negative"})
        if any(trait.startswith(MODE) for trait in held):
            yield by | {f"{MODE}forward"}


def of_all_values(op: Op, case: Case) -> frozenset[str]:
    numbers = (x for x in case.operands if not isinstance(x, Index))
    found = {trait for x in numbers for trait in _of_array(x.repeating_unit, x.dtype, case)}
    return _graded_for(op, case, found)


def of_inputs(op: Op, case: Case, inputs: Iterable[Input]) -> frozenset[str]:
    by_dtype: dict[str, list[Any]] = {}
    for given in inputs:
        by_dtype.setdefault(given.dtype, []).extend(given.parts)
    arrays = ((np.array(parts), dtype) for dtype, parts in by_dtype.items())
    return _graded_for(op, case, {trait for each in arrays for trait in _of_array(*each, case)})


def coarsened(op: Op, held: frozenset[str]) -> frozenset[str]:
    """The class that names a shrunk fault.

    Slight errors are strewn over all classes of input, and are one report. Of several inputs'
    values only the oddest counts: their combinations are too many for any run, or any reader.
    """
    if SLIGHT in held:
        return frozenset(x for x in held if x in _KEPT_IF_SLIGHT or x.startswith(ONLY_ON))
    if not (op.is_sparse or op.elementwise):
        held -= {"zero", "negative"}  # among a whole axis of inputs, some always are
    elif not op.elementwise or len(op.elementwise.operands) == 1:
        return held
    oddest = [trait for trait in _BY_PRECEDENCE if trait in held][:1]
    return held.difference(OF_VALUES).union(oddest)


def ordinary_range(dtype: str) -> tuple[float, float]:
    """The magnitudes whose square the dtype can hold."""
    if is_inexact(dtype):
        return math.sqrt(float_format(dtype).tiny), math.sqrt(float_format(dtype).largest)
    return 0, math.inf if dtype == "bool" else math.sqrt(integer_range(dtype)[1])


def value_masks(values: Array, dtype: str) -> dict[str, Array]:
    """For each trait of values, which of these have it."""
    numbers = cast(values, "complex128")
    sizes = np.maximum(np.abs(numbers.real), np.abs(numbers.imag))
    low, high = ordinary_range(dtype)
    return {
        "nan": np.isnan(sizes),
        "inf": np.isinf(sizes),
        "zero": sizes == 0,
        "negative": numbers.real < 0,
        "large": np.isfinite(sizes) & (sizes > _middling(dtype)),
        "small": (sizes > 0) & (sizes < 1 / MIDDLING),
        "huge": np.isfinite(sizes) & (sizes > high),
        "tiny": (sizes > 0) & (sizes < low),
    }


def _of_options(op: Op, case: Case) -> Iterator[str]:
    """A word that chooses what the op does, such as a mode, is part of the trait."""
    yield from (f"{OPTION}{name}" for name in case.array_options)
    for name, value in case.options.items():
        if isinstance(value, str) and name != "dtype" and value != op.choices[name][0]:
            yield f"{OPTION}{name}={value}"
        if name in op.defaults:
            yield f"{OPTION}{name}"


def _middling(dtype: str) -> float:
    """Less in a narrow dtype, so that an overflow in `exp` is in one class whatever the dtype."""
    high = ordinary_range(dtype)[1]
    return min(MIDDLING, 1.8 * math.log(high) if is_inexact(dtype) else high)


def _graded_for(op: Op, case: Case, held: set[str]) -> frozenset[str]:
    is_graded = op.elementwise and op.accuracy_on(case) is Accuracy.FUNCTION
    return frozenset(held if is_graded else held - GRADES)


def _of_array(values: Array, dtype: str, case: Case) -> list[str]:
    # A Python number has no dtype of its own to be huge or tiny in.
    if all(array.dtype != dtype for array in case.arrays):
        dtype = case.dtype if is_inexact(case.dtype) or not is_inexact(dtype) else "float32"
    return [name for name, mask in value_masks(values, dtype).items() if mask.any()]


def _of_storage(array: Sparse) -> Iterator[str]:
    yield array.layout
    traits = {
        "hybrid": bool(array.dense_shape),
        "blocks": any(side > 1 for side in array.block),
        "nothing-stored": array.values.size == 0,
        "uncoalesced": not array.is_coalesced,
        "unsorted": not array.is_sorted,
        "duplicates": array.has_duplicates,
    }
    yield from (name for name, applies in traits.items() if applies)
