"""What the declarations of ops that make an array share."""

from functools import wraps
from typing import Any

from flint import arb

from difffuzz.generate.drawing import drawing
from difffuzz.ops.api import when
from difffuzz.ops.gathers import Gathered
from difffuzz.ops.op import Accuracy, Op, Scale, family

LENGTHS = (5, 4, 2, 1, 0, 3, 8, 17, 64, 101, 1000, 4097)
_SIDES = (3, 1, 0, 2, 5, 17, 4, 7, 10)
SIDES = {"rows": _SIDES, "columns": _SIDES, "k": (1, -1, 3, -4, 20, 2, -2)}
IN_FLOAT64: dict[str, Any] = {"implies": "dtype", "takes": when(dtype="float64")}

creation = family("creation", arguments=drawing(lambda d: ([], {"dtype": d.dtype})))


def made(name: str, formula: Any, *apis: Any, dtypes: Any, choices: Any, **details: Any) -> Op:
    """Its formula is told an element's index. With a `size`, it is judged against that."""
    if size := details.pop("size", None):
        details["scale"] = wraps(size)(
            lambda *at, **options: Scale(abs(arb(size(*at, **options))), arb(0))
        )
    return creation(
        name,
        formula,
        *apis,
        accuracy=Accuracy.NORMWISE if size else Accuracy.EXACT,
        dtypes=dtypes,
        choices={**choices, "dtype": dtypes},
        differentiable=False,
        **{"gather": of_length, **details},
    )


def indexed(*shape: int) -> Gathered:
    return Gathered(shape, [], lambda at: at)


def of_length(*, n: int, dtype: str) -> Gathered:
    return indexed(n)
