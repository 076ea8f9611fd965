"""Whether two whole arrays are equal, or nearly."""

from typing import Any

import numpy as np

from difffuzz.catalogue.elementwise import logic
from difffuzz.catalogue.reductions.declare import reduction
from difffuzz.catalogue.reductions.operands import (
    are_comparable,
    dtype_beside,
    has_common_integer,
    perhaps_python,
    with_nans,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_LONG, Drawing, drawing
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import NUMBERS, Array, cast
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered
from difffuzz.ops.op import Accuracy, ResultDtype

isclose: Any = next(op.formula for op in logic.OPS if op.name == "isclose")


@drawing
def nearly_equal(d: Drawing) -> Drawn:
    """One is the other, broadcast, and mostly with a number changed."""
    shape = d.shape(most=MAX_LONG)
    fill = with_nans if d.flip() else Drawing.array
    first = fill(d, d.broadcastable(shape))
    values = np.broadcast_to(first.values, shape).copy()
    if values.size and d.pick(True, True, False):
        place = d.integer(0, values.size - 1)
        old, gap = values.item(place), d.pick(1e-6, 1e-4, 0.1, 0.3, 1)
        inward = old - gap if old.real > 0 else old + gap  # an integer stays in its range
        values.flat[place] = d.holding(d.pick(old * (1.0 + gap), inward)).values
    if d.sometimes() and d.flip():
        values = values.ravel()
    second = Dense(cast(values, dtype_beside(d)) if first.shape else values)
    return [perhaps_python(d, first), second][:: d.pick(1, -1)], {}


def pairs_if(fit: bool, a: Array, b: Array) -> Gathered:
    """The formula is told whether the shapes fit."""
    pieces = gathers.reductions(a, b).pieces if fit else [a.ravel()[:0]] * 2
    return Gathered((), pieces, lambda at: (fit,))


def pairs_if_broadcast(a: Array, b: Array) -> Gathered:
    sides = zip(a.shape[::-1], b.shape[::-1], strict=False)
    return pairs_if(all(m == n or 1 in (m, n) for m, n in sides), a, b)


def are_equal(fit: bool, a: Array, b: Array, *, equal_nan: bool = False) -> bool:
    pairs = zip(a, b, strict=True)
    return fit and all(
        x.plain == y.plain or (equal_nan and x.is_nan and y.is_nan) for x, y in pairs
    )


def allclose(
    a: Array, b: Array, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    pairs = zip(a, b, strict=True)
    return all(isclose(x, y, rtol=rtol, atol=atol, equal_nan=equal_nan) for x, y in pairs)


def has_two_alike(case: Case) -> bool:
    return [x.dtype for x in case.arrays] == [case.dtype] * 2


COMPARISON: dict[str, Any] = {
    "arguments": nearly_equal,
    "accuracy": Accuracy.EXACT,
    "result_dtype": ResultDtype.BOOL,
    "requires": are_comparable,
    "scalars": ("a", "b"),
}

OPS = [
    reduction(
        "array_equal",
        are_equal,
        "torch.equal",
        spelled("jax.numpy.array_equal(a, b, equal_nan=equal_nan)", takes=has_common_integer),
        "numpy.array_equal(a, b, equal_nan=equal_nan)",
        gather=lambda a, b: pairs_if(a.shape == b.shape, a, b),
        choices={"equal_nan": (True,)},
        **COMPARISON,
    ),
    reduction(
        "array_equiv",
        lambda fit, a, b: are_equal(fit, a, b),
        spelled("jax.numpy.array_equiv", takes=has_common_integer),
        "numpy.array_equiv",
        gather=pairs_if_broadcast,
        choices={},
        **COMPARISON,
    ),
    reduction(
        "allclose",
        allclose,
        spelled(
            "torch.allclose(a, b, rtol=rtol, atol=atol, equal_nan=equal_nan)", takes=has_two_alike
        ),
        "xp.allclose(a, b, rtol=rtol, atol=atol, equal_nan=equal_nan)",
        gather=lambda a, b: gathers.reductions(a, b),
        choices={"rtol": (0.25, 0.0, 0.001), "atol": (2.0, 0.0, 0.125), "equal_nan": (True,)},
        dtypes=NUMBERS,
        **COMPARISON,
    ),
]
