"""How a common op takes an array in a model. An op's own arguments are drawn to try its corners."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from difffuzz.catalogue.motifs import groups
from difffuzz.catalogue.motifs.values import cast, one_of
from difffuzz.generate.drawing import with_side
from difffuzz.model.errors import InvalidCase
from difffuzz.model.program import Step
from difffuzz.programs.builder import Builder

# Each stands for one of several ops.
CAST, SLICE, CONV, MAX_POOL, AVG_POOL = "cast", "slice", "conv", "max_pool", "avg_pool"

_OF_TWO = (*groups.ARITHMETIC, "floor_divide", "remainder", "fmod", "gt", "lt", "ge", "le")
_SIGNED = (-2, 3, -0.5, -1, 2.5, -3)  # a rewrite may be right for a positive factor alone


def link(b: Builder, op: str, array: str) -> str:
    """Add a step of this op that takes the array."""
    if op not in _LINKS and op not in _OF_TWO:
        return b.apply(op, array)
    if op in b.ops and b.sometimes() and b.flip():
        return b.apply(op, array)
    return _LINKS.get(op, _with_an_operand)(b, op, array)


def maker_of(b: Builder, array: str) -> Step | None:
    steps = reversed(b.trace.program.compiled_steps)
    return next((x for x in steps if x.result == array and x.arguments and not x.writes), None)


def sibling(b: Builder, array: str) -> str:
    """Made by the same op: of another array, as in `exp(a) * exp(b)`, or with other options."""
    if not (maker := maker_of(b, array)):
        raise InvalidCase("no step has made it")
    source = maker.arguments[0]
    if maker.options and b.flip():
        return b.apply(maker.op, source)
    value = b.value(source)
    other = b.like(value.shape, value.dtype, other_than=source)
    return b.add(replace(maker.renamed({source: other}), result=""))


def _operand(b: Builder, array: str) -> str:
    """Neighbouring steps often share one, as in `(a + c) - c` or `a * sigmoid(a)`."""
    value, maker = b.value(array), maker_of(b, array)
    shape, kinds = value.shape, ["number"] * 7 + ["broadcast"] * 5 + ["like", "like", "0-d"]
    kinds += ["shared", "shared", "sibling", "sibling"] * bool(maker) + ["size"] * 5 * b.is_resized
    match b.pick(*kinds):
        case "number":
            return b.number() if b.flip() else b.number(b.pick(*_SIGNED))
        case "size":
            return b.varying(2)
        case "shared" if maker:
            return b.pick(*maker.arguments)
        case "sibling":
            return sibling(b, array)
        case "0-d":
            single = b.fresh((), value.dtype)
            return b.apply(one_of(b, groups.OF_ONE), single) if b.flip() else single
        case "broadcast" if shape:  # a bias, or one number for each row
            axis = b.pick(len(shape) - 1, b.integer(0, len(shape) - 1))
            shape = b.pick(*[with_side(shape, axis, 1)] * 2, shape[-1:])
    return b.like(shape, value.dtype, other_than=array)


def _with_an_operand(b: Builder, op: str, array: str) -> str:
    arguments = [array, _operand(b, array)]
    return b.call(op, *(arguments[::-1] if b.sometimes() else arguments))


def _power(b: Builder, op: str, array: str) -> str:
    return b.call(op, array, b.number(b.pick(2, 0.5, 2, 0.5, 3, -1, -2, 1.5, 4)))


def _remainder(b: Builder, op: str, array: str) -> str:
    return b.call(op, array, b.number(b.pick(2, 3, 4, 5, 7, -2, -3, 1.5)))


def _bound(b: Builder, op: str, array: str) -> str:
    other = b.number(beside=b.value(array).dtype) if b.integer(0, 2) else _operand(b, array)
    return b.call(op, array, other)


def _clamp(b: Builder, op: str, array: str) -> str:
    low = b.pick(0, -1, -2, 1)
    return b.call(op, array, b.number(low), b.number(low + b.pick(1, 2, 6)))


def _choice(b: Builder, op: str, array: str) -> str:
    """The array is the condition, or else a branch. Two choices often share a condition."""
    value = b.value(array)
    if value.dtype == "bool":
        mask, array = array, b.like(value.shape, b.dtype)
    else:
        mask = b.like(value.shape, "bool")
    like = b.value(array)
    if op == "masked_fill":
        return b.call(op, array, b.number(beside=like.dtype), mask)
    other = b.number(beside=like.dtype) if b.flip() else b.like(like.shape, like.dtype, array)
    return b.call(op, *b.pick((array, other), (other, array)), mask)


def _cast(b: Builder, op: str, array: str) -> str:
    """After a cast, mostly back again."""
    maker = maker_of(b, array)
    is_back = maker and maker.op.startswith("astype") and b.integer(0, 2)
    return cast(b, array, b.value(maker.arguments[0]).dtype if maker and is_back else None)


def _slice(b: Builder, op: str, array: str) -> str:
    """As in `a[:, 1:-1:2]`, and mostly along the same axis as the last step."""
    shape = (*b.value(array).shape, 1, 1)
    sides = {"s": shape[0], ":, s": shape[1], "..., s": shape[max(len(shape) - 3, 0)]}
    key = b.pick(*sides, max(sides, key=sides.__getitem__))
    last = b.last_step.options.get("key") if b.trace.executed else None
    key = last if isinstance(last, str) and last in sides and b.integer(0, 2) else key
    first = b.pick(1, 1, 0, b.integer(0, sides[key] // 2))
    ends: dict[str, Any] = b.some(stop=b.pick(-1, b.integer(first + 1, sides[key]), sides[key] + 1))
    return b.call("getitem", array, key=key, start=first, step=b.pick(1, 1, 2, 2, 3), **ends)


def _pad(b: Builder, op: str, array: str) -> str:
    axes = b.pick(1, 2, b.integer(1, len(b.value(array).shape)))
    widths = b.pick((b.integer(1, 2),) * 2 * axes, *[b.integers(2 * axes, 0, 2)] * 2)
    value: dict[str, Any] = {"value": b.pick(1, 3)} if b.sometimes() else {}
    return b.call(op, array, widths=widths, mode="constant", **value)


def _concatenate(b: Builder, op: str, array: str) -> str:
    value = b.value(array)
    axis = b.axis(value.shape or (1,))
    shape = [
        b.pick(x, 1, 3) if i == axis % len(value.shape) else x for i, x in enumerate(value.shape)
    ]
    is_alike = maker_of(b, array) and not b.integer(0, 2)
    other = sibling(b, array) if is_alike else b.like(tuple(shape), value.dtype, array)
    return b.call(op, *b.pick((array, other), (other, array)), axis=axis)


def _reduction(b: Builder, op: str, array: str) -> str:
    """Of one axis, or of all."""
    shape = b.value(array).shape
    if not shape or not b.integer(0, 3):
        return b.call(op, array)
    return b.call(op, array, axis=b.axis(shape), keepdims=b.flip())


def _matmul(b: Builder, op: str, array: str) -> str:
    value = b.value(array)
    if len(value.shape) < 2:
        raise InvalidCase("it is no matrix")
    *batch, rows, columns = value.shape
    if rows == columns and maker_of(b, array) and b.flip():
        return b.call(op, array, sibling(b, array))
    lead, width = b.pick((), tuple(batch)), b.pick(3, columns)
    match b.pick("right", "transposed", "left"):
        case "right":
            return b.call(op, array, b.like((*lead, columns, width), value.dtype, array))
        case "transposed":
            weight = b.like((*lead, width, columns), value.dtype, array)
            return b.call(op, array, b.call("swapaxes", weight, axis1=-2, axis2=-1))
    return b.call(op, b.like((*lead, b.pick(3, rows), rows), value.dtype, array), array)


def _linear(b: Builder, op: str, array: str) -> str:
    value = b.value(array)
    inner = (1, *value.shape)[-1]
    rows = b.pick(3, inner)
    bias = [b.like((rows,), value.dtype)] * (not b.sometimes())
    return b.call(op, array, b.like((rows, inner), value.dtype), *bias)


def _on_images(b: Builder, op: str, array: str) -> str:
    return b.apply(f"{op}{len(b.value(array).shape) - 2}d", array)


_LINKS: dict[str, Callable[[Builder, str, str], str]] = {
    CAST: _cast,
    SLICE: _slice,
    **dict.fromkeys((CONV, MAX_POOL, AVG_POOL), _on_images),
    **dict.fromkeys(("maximum", "minimum"), _bound),
    **dict.fromkeys(("remainder", "fmod", "floor_divide"), _remainder),
    **dict.fromkeys(("where", "masked_fill"), _choice),
    **dict.fromkeys(("sum", "mean", "amax", "amin", "argmax", "argmin", "prod"), _reduction),
    "pow": _power,
    "clamp": _clamp,
    "pad": _pad,
    "concatenate": _concatenate,
    "matmul": _matmul,
    "linear": _linear,
}
