"""What the declarations of special functions share."""

from functools import wraps
from typing import Any

from difffuzz.catalogue.elementwise.declare import elementwise
from difffuzz.exact.deadline import with_deadline
from difffuzz.exact.number import NAN, Number, Unspecified
from difffuzz.model.dtypes import ORDERED
from difffuzz.ops.api import Api
from difffuzz.ops.op import Formula, Op

TORCH, JAX, SCIPY = "torch.special", "jax.scipy.special", "scipy.special"


def special(name: str, formula: Formula, *apis: Api | str, **details: Any) -> Op:
    details.setdefault("dtypes", ORDERED)
    return elementwise(name, with_deadline(formula), *apis, family="special", **details)


def in_all(name: str) -> list[str]:
    return [f"{TORCH}.{name}", *in_scipys(name)]


def in_scipys(name: str) -> list[str]:
    return [f"{JAX}.{name}", f"{SCIPY}.{name}"]


def of_finite(formula: Formula) -> Formula:
    """For a function of several numbers whose limits depend on how they are approached."""

    @wraps(formula)
    def guarded(*numbers: Number, **options: Any) -> Any:
        if all(each.is_finite for each in numbers):
            return formula(*numbers, **options)
        # Another argument may make the function constant, as 0 and 1 do for C99's pow.
        others = [each for each in numbers if not each.is_nan]
        if len(others) == len(numbers) or any(each.is_complex for each in numbers):
            raise Unspecified("an infinite argument")
        if not all(each.is_finite and each.plain > 0 and each.plain != 1 for each in others):
            raise Unspecified("a NaN that another argument may make irrelevant")
        return NAN

    return guarded


def require(condition: object) -> None:
    if not condition:
        raise Unspecified("outside the function's domain")
