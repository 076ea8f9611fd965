"""Several steps of arithmetic in one call."""

from typing import Any

from difffuzz.catalogue.elementwise.declare import ARRAY, exact
from difffuzz.exact.number import Number, Unspecified
from difffuzz.generate.domains import probability
from difffuzz.generate.elementwise import Argument
from difffuzz.model.case import Case
from difffuzz.model.dtypes import INEXACT, NUMBERS, is_inexact
from difffuzz.ops.op import Accuracy, Formula, Op


def lerp(start: Number, end: Number, weight: Number) -> Any:
    numbers = [x for x in (start, end, weight) if isinstance(x, Number)]  # and not magnitudes
    if not all(x.is_finite for x in numbers) and not any(x.is_nan for x in numbers):
        raise Unspecified("working from one end gives inf - inf, and from the other inf")
    return start + weight * (end - start)


def addcmul(a: Number, b: Number, c: Number, *, value: float = 1) -> Any:
    return a + b * value * c


def addcdiv(a: Number, b: Number, c: Number, *, value: float = 1) -> Any:
    return a + b * value / c


def has_sound_factor(case: Case) -> bool:
    return is_inexact(case.dtype) or isinstance(case.options.get("value", 1), int)


def scaled_and_added(formula: Formula, dtypes: tuple[str, ...]) -> Op:
    return exact(
        formula.__name__,
        formula,
        f"torch.{formula.__name__}(a, b, c, value=value)",
        operands=(ARRAY,) * 3,
        options={"value": (2, -1, 0.5, 3, -0.25, 0)},
        accuracy=Accuracy.PRODUCTS,
        dtypes=dtypes,
        requires=has_sound_factor,
    )


OPS = [
    exact(
        "lerp",
        lerp,
        "torch.lerp",
        operands=(ARRAY, ARRAY, Argument(probability)),
        accuracy=Accuracy.PRODUCTS,
        dtypes=INEXACT,
    ),
    scaled_and_added(addcmul, NUMBERS),
    scaled_and_added(addcdiv, INEXACT),
]
