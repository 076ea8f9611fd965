"""What the declarations of special functions share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from difffuzz.catalogue.elementwise.declare import elementwise
from difffuzz.catalogue.elementwise.special.limits import Limits
from difffuzz.exact.deadline import with_deadline
from difffuzz.exact.number import NAN, Number, Unsettled, Unspecified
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


def of_finite(limits: Limits) -> Callable[[Formula], Formula]:
    """For a formula of several numbers that needs finite ones. `limits` is for the infinite."""

    def guard(formula: Formula) -> Formula:
        @wraps(formula)
        def guarded(*numbers: Number, **options: Any) -> Any:
            if all(each.is_finite for each in numbers):
                return formula(*numbers, **options)
            if any(each.is_complex for each in numbers):
                raise Unsettled("a complex infinity or NaN")
            if any(each.is_nan for each in numbers):
                return _beside_nan([each for each in numbers if not each.is_nan])
            if (limit := limits(*numbers, **options)) is None:
                raise Unsettled("no limit at infinity")
            return limit

        return guarded

    return guard


def _beside_nan(others: list[Number]) -> Number:
    """Another argument may make the function constant, as 0 and 1 do for C99's pow."""
    if not all(each.is_finite and each.plain > 0 and each.plain != 1 for each in others):
        raise Unsettled("a NaN that another argument may make irrelevant")
    return NAN


def require(condition: object) -> None:
    """For the domain that the libraries' docs give."""
    if not condition:
        raise Unspecified("outside the function's domain")


def defined_if(condition: object) -> None:
    """For inputs at which the function has no one value, though no docs rule them out."""
    if not condition:
        raise Unsettled("outside the function's domain")
