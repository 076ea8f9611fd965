"""What the declarations of ops that only move elements share."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from difffuzz.exact.number import Number
from difffuzz.generate.arguments import Arguments
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import SCALAR_DTYPES, Case, Dense, Index, Scalar
from difffuzz.model.dtypes import Array, Shape, cast, kind
from difffuzz.model.options import Option
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import Gathered, check_size, moving, need
from difffuzz.ops.op import Accuracy, Op, ResultDtype, Spelling, family, unchanged

indexing = family("indexing", accuracy=Accuracy.EXACT)


def move(
    name: str, arguments: Arguments, function: Callable[..., Any], *apis: Spelling, **details: Any
) -> Op:
    """`function` does the op on arrays of positions. With no spellings, all have it by its name."""
    apis = apis or (f"torch.{name}", f"xp.{name}")
    return indexing(name, unchanged, *apis, arguments=arguments, gather=moving(function), **details)


def method(text: str, name: str = "", *, implies: str = "", **details: Any) -> Api:
    """An attribute of torch's tensors: by default the first that `text` uses, `clone` aside."""
    name = name or re.findall(r"\.(?!clone\b)(\w+)", text)[0]
    options = dict.fromkeys(implies.split())
    return Api(f"torch.Tensor.{name}", template=text, options=options, **details)


def on_a_copy(call: str) -> str:
    """The template of a NumPy call that changes the array `written`, and returns nothing."""
    return f"written = a.copy(); {call}; written"


def or_else(x: Number, *, value: int = 0) -> Any:
    return x if x.stored else value


def listed(numbers: Array) -> Gathered:
    """A result that the gather works out itself, as it reads no operand's elements."""
    check_size(numbers.size)
    return Gathered(numbers.shape, [], lambda at: (numbers[at].item(),))


def check_range(indices: Array, end: int, start: int = 0) -> None:
    is_whole = indices.dtype.kind == "i"
    need(is_whole and ((start <= indices) & (indices < end)).all(), "an index is out of range")


def rarely(d: Drawing, **options: Option) -> dict[str, Option]:
    """Each of these, now and then: the APIs that lack it sit those cases out."""
    return {name: value for name, value in options.items() if d.sometimes()}


def mask(d: Drawing, shape: Shape) -> Index:
    return Index(np.asarray(d.rng().random(shape) < d.pick(0.5, 0.5, 0.8, 0.1, 1)))


def number(d: Drawing) -> Scalar:
    """A Python number that the case's dtype holds."""
    return Scalar(cast(d.array(()).values, SCALAR_DTYPES[kind(d.dtype)]))


def one_value(d: Drawing) -> Dense:
    return number(d) if d.flip() else d.array(())


def of_one_kind(case: Case) -> bool:
    """Each library has its own way to write a float into integers, or refuses to."""
    return len({kind(x.dtype) for x in case.operands if not isinstance(x, Index)}) == 1


def has_no_number(case: Case) -> bool:
    return not any(isinstance(x, Scalar) for x in case.operands)


def has_no_negative_index(case: Case) -> bool:
    return all((x.values >= 0).all() for x in case.operands if isinstance(x, Index))


def is_int(option: str) -> Callable[[Case], bool]:
    """For `takes`: the option is given, and is one number."""
    return lambda case: isinstance(case.options.get(option), int)


def writing(*scalars: str) -> dict[str, Any]:
    """The details of an op that writes into its first operand. These may be Python numbers."""
    return {"scalars": scalars, "requires": of_one_kind, "result_dtype": ResultDtype.FIRST}
