"""What the declarations of ops on masked arrays share.

A masked array is two operands: its numbers, and then its mask. A declaration sees them as one:

- Its gather gets one array of positions, in which a masked element is NOTHING. So its formula
  never learns what lies under a mask, and tells a masked number by `stored`.
- Its formula returns MASKED where the result is masked.
- Its calls name the masked arrays `x`, `y` and `z`. Other operands go by their letters.

A case judges the result's numbers, with 0 for those that are masked, or with `of_mask` its mask.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import wraps
from inspect import Parameter, Signature
from typing import Annotated, Any

import numpy as np

from difffuzz.exact.number import Number
from difffuzz.generate.arguments import Arguments
from difffuzz.model.case import OPERAND_NAMES, Case, Index
from difffuzz.model.dtypes import Array, kind
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.gathers import NOTHING, Gather, Gathered, Indices, need
from difffuzz.ops.op import Accuracy, Formula, Op, ResultDtype, unchanged
from difffuzz.ops.options import keywords, signature

MASKED = Number.of(0, stored=False)
Plain = Annotated[Array, "in a gather, an operand that has no mask"]

# No other dtype could be checked, as the constant `numpy.ma.masked` is always a float64.
IN_FLOAT64 = {"dtype": ("float64",)}
_OUT = "out=buffer"
_BUFFERS = {"buffer": ("unmasked", "masked")}
_NUMBERS_OR_MASK = "numpy.ma.getmaskarray(r) if of_mask else numpy.ma.filled(r, 0)"


def masked(
    name: str,
    arguments: Arguments,
    gather: Gather,
    formula: Formula = unchanged,
    *calls: str,
    gives_mask: bool = True,
    **details: Any,
) -> Op:
    """The op `ma_NAME`. In its calls, `ma.` stands for `numpy.ma.`, and the first such is the API.

    A call is an expression, or statements that leave the result in `r`. One that ends
    in `out=buffer` is also tried with a masked array to write to.
    """
    choices: dict[str, Any] = {"nomask": (True,), **({"of_mask": (True,)} if gives_mask else {})}
    choices |= _BUFFERS if _OUT in calls[0] else {}
    op = Op(
        f"ma_{name}",
        "masked",
        arguments,
        with_masks(gather),
        _number_or_mask(formula) if gives_mask else formula,
        spellings=[_spelled(call, gather, gives_mask) for call in calls],
        result_dtype=ResultDtype.UNRULED,
        differentiable=False,
        **{"accuracy": Accuracy.EXACT, **details, "choices": choices | details.get("choices", {})},
    )
    return replace(op, requires=lambda case: _has_sound_dtypes(case) and op.requires(case))


def fact(name: str, arguments: Arguments, of: Callable[..., Any], *calls: str, **more: Any) -> Op:
    """An op whose result, such as a count or a list of places, its gather can work out."""

    def gather(*operands: Array, **options: Any) -> Gathered:
        result = np.asarray(of(*operands, **options))
        return Gathered(result.shape, [], lambda at: (result[at].item(),))

    return masked(name, arguments, wraps(of)(gather), unchanged, *calls, gives_mask=False, **more)


def is_masked(positions: Array) -> Array:
    return np.asarray(positions == NOTHING)


def numbers_at(positions: Array, values: list[Array]) -> list[Any]:
    """For a gather that sees the operands' values: these, in a row, with None for a masked one."""
    numbers = [x for operand in values for x in operand.ravel().tolist()]
    return [None if at == NOTHING else numbers[at] for at in positions.ravel().tolist()]


def by_count(*calls: str) -> str:
    """A call of one masked array, one of two, and so on."""
    *fewer, most = calls
    return "".join(f"{x} if len(shapes) <= {2 * n} else " for n, x in enumerate(fewer, 1)) + most


def with_masks(gather: Gather) -> Gather:
    """The gather that takes each of this one's masked arrays as two operands."""
    places = list(_places(gather))

    def of_operands(*operands: Array, **options: Any) -> Gathered:
        whole.bind(*operands, **options)
        arrays = [
            _hidden(*operands[at : at + 2]) if has_mask else operands[at]
            for at, _, has_mask in places
            if at < len(operands)
        ]
        return gather(*arrays, **options)

    parameters = []
    for at, parameter, has_mask in places:
        parameters.append(parameter.replace(name=OPERAND_NAMES[at]))
        if has_mask:  # a last operand with none is a plain array, or a Python number
            default = None if at and at == places[-1][0] else parameter.default
            parameters.append(
                parameter.replace(name=OPERAND_NAMES[at + 1], annotation=Indices, default=default)
            )
    whole = Signature([*parameters, *keywords(gather).values()])
    return _signed(of_operands, whole)


def _signed(function: Callable[..., Any], its_signature: Signature) -> Callable[..., Any]:
    """An op reads its operands and options off the signatures of its gather and formula."""
    function.__signature__ = its_signature  # type: ignore[attr-defined]
    return function


def _places(gather: Gather) -> Iterator[tuple[int, Parameter, bool]]:
    """Each of its arrays, with its place among the operands, and whether a mask follows it."""
    at = 0
    for parameter in signature(gather).parameters.values():
        if parameter.kind is not Parameter.KEYWORD_ONLY:
            has_mask = parameter.annotation not in (Plain, Indices, Indices | None)
            yield at, parameter, has_mask
            at += 1 + has_mask


def _hidden(positions: Array, mask: Array | None = None) -> Array:
    if mask is None:
        return positions
    need(mask.shape == positions.shape and mask.dtype == bool, "a mask does not fit its array")
    return np.where(mask, NOTHING, positions)


def _number_or_mask(formula: Formula) -> Formula:
    def shown(*pieces: Any, of_mask: bool = False, **options: Any) -> Any:
        result = formula(*pieces, **options)
        is_hidden = not getattr(result, "stored", True)
        return is_hidden if of_mask else 0 if is_hidden else result

    pieces = Parameter("pieces", Parameter.VAR_POSITIONAL)
    of_mask = Parameter("of_mask", Parameter.KEYWORD_ONLY, default=False)
    return _signed(shown, Signature([pieces, of_mask, *keywords(formula).values()]))


def _spelled(call: str, gather: Gather, gives_mask: bool) -> list[Api]:
    text = re.sub(r"(?<![\w.])ma\.", "numpy.ma.", _with_buffer(call))
    path = re.findall(r"numpy\.ma\.\w+(?=[(.])", text)[0]
    pairs = (at for at, _, has_mask in _places(gather) if has_mask)
    for name, at in zip("xyz", pairs, strict=False):
        text = re.sub(rf"\b{name}\b(?!=)", _constructed(at), text)
    if gives_mask:
        text = f"{text if ' = ' in text else f'r = {text}'}; {_NUMBERS_OR_MASK}"
    return spelled(text, path=path)


def _with_buffer(call: str) -> str:
    """A first call gives the shape and dtype of the masked array that a second one writes to."""
    if _OUT not in call:
        return call
    first = call.replace(_OUT, "")
    buffer = f"ma.array(numpy.ones_like(ma.getdata({first})), mask=buffer == 'masked')"
    return f"{call.replace(_OUT, f'out={buffer}')} if buffer else {first}"


def _constructed(at: int) -> str:
    """With `nomask`, a mask that hides nothing is not stored, and NumPy takes other paths."""
    numbers, mask = OPERAND_NAMES[at], OPERAND_NAMES[at + 1]
    array = f"numpy.ma.array({numbers}, mask={mask})"
    lacking = f"None if len(shapes) <= {at} else {numbers} if len(shapes) == {at + 1}"
    return f"({lacking} else {array}.shrink_mask() if nomask else {array})"


def _has_sound_dtypes(case: Case) -> bool:
    if "dtype" in case.options and (kind(case.dtype) != "float" or "of_mask" in case.options):
        return False
    is_numeric = not isinstance(case.operands[0], Index)
    return not is_numeric or len({array.dtype for array in case.arrays}) == 1
