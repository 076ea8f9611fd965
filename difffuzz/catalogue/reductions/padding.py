"""JAX's `size=` and `fill_value=`, for a result whose length depends on the numbers."""

from typing import Any

from difffuzz.catalogue.reductions.operands import one_in_four
from difffuzz.exact.number import Number, Unspecified
from difffuzz.generate.drawing import Drawing
from difffuzz.model.options import Option
from difffuzz.ops.gathers import need

PADDING = "size=size, fill_value=fill_value"
MAX_SIZE = 1024


def draw_padding(d: Drawing) -> dict[str, Option]:
    return (
        {"size": d.pick(5, 2, 12, 1), **d.some(fill_value=d.pick(7, 100))} if one_in_four(d) else {}
    )


def padded_to(size: int | None, items: list[Any], filler: Any) -> list[Any]:
    need(size is None or 0 < size <= MAX_SIZE, "there is no such size")
    return items if size is None else (items + [filler] * size)[:size]


def known(answer: Any) -> Any:
    if answer is None:
        raise Unspecified("no docs say what stands in the padding")
    return answer


def or_fill_value(x: Number, fill_value: Any) -> Any:
    return x if x.stored else known(fill_value)
