"""What the declarations of elementwise ops share."""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any

from difffuzz.catalogue.elementwise import rare_options
from difffuzz.exact.number import Number
from difffuzz.generate.domains import anywhere
from difffuzz.generate.elementwise import Argument, Elementwise
from difffuzz.generate.regions import Domain
from difffuzz.model.case import Case
from difffuzz.model.dtypes import DTYPES, cast, kind
from difffuzz.model.options import Option
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.gathers import broadcast
from difffuzz.ops.op import Accuracy, Formula, Op, ResultDtype

ONE, TWO, THREE = ((anywhere,) * count for count in (1, 2, 3))
ARRAY = Argument(may_be_number=False)


def elementwise(
    name: str,
    formula: Formula,
    *apis: Api | str,
    family: str | None = None,
    operands: Sequence[Domain | Argument] = ONE,
    options: Mapping[str, Sequence[Option]] | None = None,
    orders: Mapping[str, Sequence[int]] | None = None,
    accuracy: Accuracy | Callable[[Case], Accuracy] = Accuracy.FUNCTION,
    dtypes: tuple[str, ...] = DTYPES,
    result_dtype: ResultDtype = ResultDtype.COMMON_IF_INEXACT,
    requires: Callable[[Case], bool] = lambda case: True,
    differentiable: bool = True,
) -> Op:
    """`options` and `orders` list the values to try; an order is a whole number that it needs."""
    arguments = Elementwise(
        tuple(each if isinstance(each, Argument) else Argument(each) for each in operands),
        options or {},
        orders or {},
        on_floats=result_dtype is ResultDtype.COMMON_IF_INEXACT,
    )
    listed = (api for each in apis for api in (spelled(each) if isinstance(each, str) else [each]))
    spellings = [rare_options.with_rare_options(api, result_dtype) for api in listed]
    return rare_options.WithRareOptions(
        name,
        family or ("unary" if len(operands) == 1 else "binary"),
        arguments,
        broadcast,
        formula,
        accuracy,
        spellings,
        dtypes,
        result_dtype,
        lambda case: (
            not case.sparse_operands and rare_options.converts_soundly(case) and requires(case)
        ),
        differentiable,
        rare_options.rare_choices(spellings, dtypes),
    )


def exact(name: str, formula: Formula, *apis: Api | str, **details: Any) -> Op:
    """An op that rounds once at most, and gives its operands' common dtype."""
    details = {"accuracy": Accuracy.EXACT, "result_dtype": ResultDtype.COMMON, **details}
    return elementwise(name, formula, *apis, **details)


def named(name: str, *, torch: str = "", lax: str | None = "") -> list[str]:
    """The spellings of a NumPy function. torch and `jax.lax` may call it something else."""
    in_lax = [] if lax is None else [f"jax.lax.{lax or name}"]
    return [f"torch.{torch or name}", f"jax.numpy.{name}", *in_lax, f"numpy.{name}"]


def on_plain(formula: Formula) -> Formula:
    """A formula on Python's own numbers, for ops in which nothing has to be approximated.

    An input that has been moved, for a derivative, is a Fraction.
    """

    @wraps(formula)
    def lifted(*numbers: Number, **options: Option) -> Any:
        return formula(*(number.plain for number in numbers), **options)

    return lifted


def is_complex(case: Case) -> bool:
    return any(kind(operand.dtype) == "complex" for operand in case.operands)


def exact_if_real(case: Case) -> Accuracy:
    return Accuracy.FUNCTION if is_complex(case) else Accuracy.EXACT


def of_one_dtype(case: Case) -> bool:
    return len(case.arrays) == len(case.operands) and len({x.dtype for x in case.arrays}) == 1


def starts_with_an_array(case: Case) -> bool:
    return case.arrays[0] is case.operands[0]


def holds_its_options(case: Case) -> bool:
    """Whether the dtype holds each exactly. The docs do not say how a bound would be rounded."""
    return all(cast(x, case.dtype).item() == x for x in case.options.values())


def has_only_integers(case: Case) -> bool:
    return all(kind(operand.dtype) in ("integer", "bool") for operand in case.operands)
