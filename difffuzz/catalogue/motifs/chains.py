"""Two or three common ops in a row, which is what a compiler's algebraic rewrites look for.

A rewrite mostly merges two ops of one kind, cancels one against another, or moves one past another.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from difffuzz.catalogue.motifs import groups
from difffuzz.catalogue.motifs.values import cast, one_of, step
from difffuzz.model.case import Dense
from difffuzz.programs.builder import Builder
from difffuzz.programs.motif import Motif

_CAST, _SLICE = "cast", "slice"  # each stands for one of several ops
_LINEAR = ("add", "sub", "mul", "div", "neg")
_POWERS = ("pow", "pow", "sqrt", "rsqrt", "square", "reciprocal", "exp", "log", "abs", "div")
_SIGNS = ("neg", "abs", "relu", "maximum", "minimum", "clamp", "sign")
_CURVES = ("sigmoid", "tanh", "exp", "log", "log1p", "expm1", "sin", "cos", "softmax", "neg")
_ROUNDINGS = ("floor", "ceil", "round", "trunc", "floor_divide", "remainder", _CAST, _CAST, _CAST)
_LOGIC = ("gt", "lt", "ge", "le", "eq", "ne", "logical_not", "where", "where", "masked_fill")
_ORDERS = (
    *("swapaxes", "permute", "permute", "flip", "roll", "reshape", "reshape", "expand_dims"),
    *("squeeze", "same_tensor", "tril", "triu", "sort", "as_strided"),
)
_PIECES = (
    *[_SLICE] * 5,
    *("narrow", "select_index", "split", "concatenate", "concatenate", "stack", "pad", "pad"),
    *("expand", "tile", "index_select", "slice_scatter", *groups.BOXES),
)
_REDUCTIONS = (
    *("sum", "sum", "mean", "amax", "amin", "argmax", "argmin", "cumsum", "var", "prod"),
    *("softmax", "log_softmax"),
)
_PRODUCTS = ("matmul", "matmul", "linear", "linear", "swapaxes", "add", "mul")
_LAYERS = ("linear", "linear", "conv2d", "layer_norm", "batch_norm", "max_pool2d", "avg_pool2d")
_KINDS = (
    *[_LINEAR] * 5,
    *(_ORDERS, _PIECES, _REDUCTIONS) * 4,
    *(_POWERS, _SIGNS, _PRODUCTS) * 2,
    *(_CURVES, _ROUNDINGS, _LOGIC, _LAYERS),
)
_CHEAP = ("mul", "mul", "div", "add", "sub", "neg", "permute", "swapaxes", "pad", _SLICE, _CAST)
_COSTLY = (*_REDUCTIONS, *_LAYERS, "matmul", "addmm", "bmm", "sort", "amax", "amin")
_JOINS = (*_LINEAR[:4], "add", "mul", "maximum", "minimum", "matmul", "concatenate", "gt")


def start(b: Builder) -> str:
    """An array in which a wrong axis or a wrong number would show."""
    b.may_start_anew = False
    if b.arrays(_has_room) and not b.sometimes():
        return b.live(_has_room)
    sides = (b.pick(2, 3, 4, 3, 4, 5, 6, 8) for _ in range(b.pick(2, 2, 3, 3, 3, 4)))
    return b.fresh(tuple(sides))


def _has_room(array: Dense) -> bool:
    return array.dtype != "bool" and sum(side > 1 for side in array.shape) > 1


def link(b: Builder, op: str, array: str) -> str:
    if op == _CAST:
        return cast(b, array)
    if b.value(array).dtype == "bool" and op in ("where", "masked_fill"):
        shape = b.value(array).shape
        other = b.like(shape, b.dtype) if op == "where" else b.number(beside=b.dtype)
        return b.call(op, b.like(shape, b.dtype), other, array)
    if b.sometimes():  # a rewrite may be of a step with no effect
        return _applied(b, op, array)
    return b.with_effect(array, lambda: _applied(b, op, array))


def _applied(b: Builder, op: str, array: str) -> str:
    """With the operands that models give it. For arithmetic that is often a number."""
    shape, dtype = b.value(array).shape, b.value(array).dtype
    if op == _SLICE:
        return sliced(b, array)
    if op == "linear" and shape:
        rows = b.pick(3, shape[-1])
        bias = [b.like((rows,), dtype)] * (not b.sometimes())
        return b.call(op, array, b.like((rows, shape[-1]), dtype), *bias)
    if op in _LINEAR[:4] and shape and not b.integer(0, 2):  # a bias, or one number for each row
        axis = b.pick(len(shape) - 1, b.integer(0, len(shape) - 1))
        sides = b.pick((*shape[:axis], 1, *shape[axis + 1 :]), shape[-1:], (*shape[:-1], 1))
        return b.call(op, array, b.like(sides, dtype, other_than=array))
    if op in (*groups.ARITHMETIC, "floor_divide", "remainder") and b.integer(0, 3):
        arguments = [array, b.number()]
        return b.call(op, *(arguments[::-1] if b.sometimes() else arguments))
    return b.apply(op, array)


def sliced(b: Builder, array: str) -> str:
    """As in `a[:, 1:-1:2]`, and mostly along the same axis as the last step."""
    shape = (*b.value(array).shape, 1, 1)
    sides = {"s": shape[0], ":, s": shape[1], "..., s": shape[max(len(shape) - 3, 0)]}
    key = b.pick(*sides, max(sides, key=sides.__getitem__))
    last = b.last_step.options.get("key") if b.trace.executed else None
    key = last if isinstance(last, str) and last in sides and b.integer(0, 2) else key
    first = b.pick(1, 0, b.integer(0, sides[key] // 2))
    ends: dict[str, Any] = b.some(stop=b.pick(-1, b.integer(first + 1, sides[key]), sides[key] + 1))
    return b.call("getitem", array, key=key, start=first, step=b.pick(1, 1, 2, 2, 3), **ends)


def op_of(b: Builder, kind: Sequence[str]) -> str:
    return one_of(b, kind) if (op := b.pick(*kind)) not in (_CAST, _SLICE) else op


def chain(b: Builder) -> str:
    array, kind = start(b), b.pick(*_KINDS)
    op, b.may_start_anew = op_of(b, kind), kind is _LAYERS
    for _ in range(b.pick(2, 3, 3)):
        array, b.may_start_anew = link(b, op, array), False
        match b.pick("any", "any", "same kind", "same op"):
            case "any":
                op = op_of(b, kind := b.pick(*_KINDS))
            case "same kind":
                op = op_of(b, kind)
    return array


def cheap_beside_costly(b: Builder) -> str:
    """The cheap one may be folded into the other, or moved to its smaller side."""
    array, cheap, costly = start(b), op_of(b, _CHEAP), op_of(b, _COSTLY)
    if b.flip():
        b.may_start_anew = True
        array, b.may_start_anew = link(b, costly, array), False
        return link(b, cheap, array)
    return link(b, costly, link(b, cheap, array))


def alike_and_joined(b: Builder) -> str:
    """As in `exp(a) * exp(b)` or `a * c + b * c`: both operands come from the same op."""
    array = start(b)
    first = link(b, op := op_of(b, b.pick(*_KINDS, _PIECES, _PIECES)), array)
    made, value = b.last_step, b.value(array)
    if b.flip():
        other = b.like(value.shape, value.dtype, other_than=array)
        second = b.add(replace(made.renamed({array: other}), result=""))
    else:
        second = link(b, op, array)
    join = one_of(b, _JOINS)
    if join == "concatenate":
        return b.call(join, first, second, axis=b.axis(b.value(first).shape or (1,)))
    return b.call(join, first, second)


def one_kind_twice(b: Builder) -> str:
    """The likeliest pairs to be merged. Each kind has the same share, however rare it is."""
    kind = b.pick(*dict.fromkeys(_KINDS))
    array = link(b, first := op_of(b, kind), start(b))
    return link(b, first if b.flip() else op_of(b, kind), array)


def with_a_stopped_gradient(b: Builder) -> str:
    """As in a straight-through estimator, or beside a target that is held fixed."""
    array = start(b)
    held = b.apply("detached", link(b, op_of(b, _CURVES), array) if b.flip() else array)
    other = array if b.flip() else b.like(b.value(held).shape, b.value(held).dtype, held)
    return b.call(one_of(b, groups.ARITHMETIC), *b.pick((other, held), (held, other)))


def around_a_no_op(b: Builder) -> str:
    """A compiler drops a step that changes no number, though it may change a layout or a dtype."""
    array = step(b, groups.VIEWS) if b.flip() else b.live()
    if b.flip():
        array = b.apply("same_tensor", array)
    else:
        op, neutral = b.pick(("add", 0), ("sub", 0), ("mul", 1), ("div", 1), ("pow", 1))
        array = b.call(op, array, b.number(b.pick(neutral, float(neutral))))
    return step(b, (*groups.RESHAPES, *groups.STORAGE_VIEWS), array) if b.flip() else array


MOTIFS = [
    Motif(chain, 10, themes={"rewrites": 60, "loops": 10, "symbols": 8}),
    Motif(cheap_beside_costly, 3, themes={"rewrites": 40, "loops": 4}),
    Motif(alike_and_joined, 3, themes={"rewrites": 16}),
    Motif(one_kind_twice, 3, themes={"rewrites": 40}),
    Motif(with_a_stopped_gradient, 1, themes={"rewrites": 4}),
    Motif(around_a_no_op, 2, themes={"rewrites": 4, "memory": 8}),
]
