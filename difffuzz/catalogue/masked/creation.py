"""New masked arrays, and the values that masked elements are filled with."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from difffuzz.catalogue.masked.declare import IN_FLOAT64, MASKED, fact, is_masked, masked
from difffuzz.catalogue.masked.drawing import masked_array, one_array
from difffuzz.catalogue.masked.elementwise import one
from difffuzz.catalogue.masked.moves import ANY_ARRAY, ORDERS
from difffuzz.catalogue.masked.reductions import ends_of
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, drawing
from difffuzz.model.dtypes import REALS, Array, Shape, kind
from difffuzz.ops.gathers import Gathered, need, spread
from difffuzz.ops.op import Op

FILL_VALUES = (2, 0, 7)
DEFAULT_FILL_VALUES = {"bool": True, "integer": 999999, "float": 1e20, "complex": 1e20}


def fresh(name: str, arguments: Arguments, of: Any, given: str, **choices: Any) -> Op:
    """A new array in the shape and dtype of the operand, whose mask shows what its options do.

    The new array gets that mask, and then its own numbers again. So a hard mask stays, and is
    filled with `fill_value`; a soft one goes.
    """
    call = (
        f"r = ma.{name}({given}, dtype=a.dtype, fill_value=fill_value, hardmask=hardmask); "
        "r[b] = ma.masked; r[...] = r.data.copy(); r.filled()"
    )
    choices |= {"fill_value": FILL_VALUES, "hardmask": (True,)}
    return fact(name, arguments, of, call, dtypes=REALS, choices=choices)


def holding(numbers: Callable[[Shape], Array]) -> Callable[..., Array]:
    def result(a: Array, *, fill_value: int, hardmask: bool = False) -> Array:
        made = numbers(a.shape)
        need(made.shape == a.shape, "the mask does not fit")
        return np.where(is_masked(a) & hardmask, fill_value, made)

    return result


def arange(a: Array, *, start: int, step: int, fill_value: int, hardmask: bool = False) -> Array:
    need(0 < a.size < 20, "it might not fit the dtype")
    steps = holding(lambda shape: start + step * np.arange(shape[0]))
    return steps(a, fill_value=fill_value, hardmask=hardmask)


def of_shape(draw_shape: Callable[[Drawing], Shape]) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        return masked_array(d, draw_shape(d)), {}

    return drawing(draw)


def grid_shape(d: Drawing) -> Shape:
    sides = d.shape([1, 2, 2, 3], 17, least=1)
    return len(sides), *sides


def like(name: str, number: int) -> Op:
    """Whether it keeps the operand's mask is not documented."""

    def numbers(a: Array, *, shape: Shape | None = None) -> Array:
        need(np.prod(shape or 0) < 2**12, "it is too large")
        return np.full(a.shape if shape is None else shape, number)

    arguments = one_array(shape=lambda d, _: d.shape(WITH_AXES) if d.sometimes() else None)
    return fact(
        name,
        arguments,
        numbers,
        f"ma.{name}(x, dtype=dtype, order=order, shape=shape).data",
        choices=IN_FLOAT64 | ORDERS,
    )


def of_dtype(name: str, value: Callable[[str], Any], **details: Any) -> Op:
    def any_element(a: Array) -> Gathered:
        return Gathered((), [spread((), a.ravel()[:1], 1, 0)])

    def formula(numbers: Array) -> Any:
        return {inf: 1, -inf: -1}.get(found := value(numbers[0].dtype), found)

    # An infinity is told by its sign, so that there is a number to judge.
    call = f"numpy.nan_to_num(ma.{name}(x), posinf=1, neginf=-1)"
    details |= {"gives_mask": False, "requires": lambda case: case.operands[0].size > 0}
    return masked(name, one_array(), any_element, formula, call, **details)


def common_fill_value(a: Array, *, first: int, second: int) -> int:
    return first if first == second else -1


_COMMON = "ma.common_fill_value(ma.array(x, fill_value=first), ma.array(a, fill_value=second))"

OPS = [
    fresh("ones", one_array(WITH_AXES), holding(np.ones), "shapes[0], order=order", **ORDERS),
    fresh("zeros", one_array(WITH_AXES), holding(np.zeros), "shapes[0], order=order", **ORDERS),
    fresh(
        "identity",
        of_shape(lambda d: (d.side(),) * 2),
        holding(lambda shape: np.identity(shape[0])),
        "shapes[0][0]",
    ),
    fresh(
        "indices",
        of_shape(grid_shape),
        holding(lambda shape: np.indices(shape[1:])),
        "shapes[0][1:]",
    ),
    fresh(
        "arange",
        one_array([1], 17),
        arange,
        "start, start + step * shapes[0][0], step",
        start=(0, 3, 40),
        step=(1, 2, 3),
    ),
    like("ones_like", 1),
    like("zeros_like", 0),
    masked(
        "masked_all",
        ANY_ARRAY,
        one,
        lambda x: MASKED,
        "ma.masked_all(x.shape, a.dtype)",
        "ma.masked_all_like(x)",
    ),
    fact(
        "make_mask_none", ANY_ARRAY, lambda a: np.zeros(a.shape, bool), "ma.make_mask_none(x.shape)"
    ),
    of_dtype("default_fill_value", lambda dtype: DEFAULT_FILL_VALUES[kind(dtype)]),
    of_dtype("maximum_fill_value", lambda dtype: ends_of(dtype)[0], dtypes=REALS),
    of_dtype("minimum_fill_value", lambda dtype: ends_of(dtype)[1], dtypes=REALS),
    fact(
        "common_fill_value",
        ANY_ARRAY,
        common_fill_value,
        f"r = {_COMMON}; numpy.array(-1 if r is None else r)",
        dtypes=REALS,
        choices={"first": FILL_VALUES, "second": FILL_VALUES},
    ),
]
