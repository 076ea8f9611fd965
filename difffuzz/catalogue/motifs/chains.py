"""Common ops in a row, which is what a compiler's algebraic rewrites look for.

A rewrite mostly merges two ops of one kind, or moves a cheap op past a costly one. Each step of a
chain makes one more such pair, so a long chain tries the most for what it costs to compile.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from difffuzz.catalogue.motifs import groups
from difffuzz.catalogue.motifs.links import AVG_POOL, CAST, CONV, MAX_POOL, SLICE, link, sibling
from difffuzz.catalogue.motifs.values import one_of, step
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import FULL_FLOATS
from difffuzz.model.errors import InvalidCase
from difffuzz.programs.builder import Builder
from difffuzz.programs.motif import Motif

_LINEAR = ("add", "sub", "mul", "div", "neg")
_POWERS = ("pow", "pow", "pow", "sqrt", "sqrt", "rsqrt", "square", "reciprocal", "abs")
_EXPONENTIALS = ("exp", "exp", "log", "log", "log1p", "expm1", "sigmoid", "tanh", "softmax")
_BOUNDS = ("relu", "maximum", "minimum", "clamp", "abs", "neg", "sign")
_ROUNDINGS = ("floor", "ceil", "round", "floor_divide", "floor_divide", CAST, CAST, CAST)
_REMAINDERS = ("remainder", "remainder", "fmod", "floor_divide")
_LOGIC = ("gt", "lt", "ge", "le", "eq", "logical_not", "where", "where", "where", "masked_fill")
_ORDERS = ("swapaxes", "permute", "permute", "reshape", "reshape", "expand_dims", "same_tensor")
_SHIFTS = ("flip", "flip", "roll", "roll", "tril", "triu", "sort", "as_strided")
_PIECES = (*[SLICE] * 4, "narrow", "select_index", "index_select", "slice_scatter", *groups.BOXES)
_EXTENSIONS = ("concatenate", "concatenate", "stack", "pad", "pad", "expand", "tile", SLICE, SLICE)
_REDUCTIONS = ("sum", "sum", "mean", "mean", "amax", "amin", "argmax", "cumsum", "var", "prod")
_LAYERS = ("matmul", "matmul", "linear", CONV, "layer_norm", "batch_norm", MAX_POOL, AVG_POOL)
_KINDS = (
    *(_LINEAR, _POWERS, _EXPONENTIALS, _BOUNDS, _ROUNDINGS, _REMAINDERS, _LOGIC),
    *(_ORDERS, _SHIFTS, _PIECES, _EXTENSIONS, _REDUCTIONS, _LAYERS),
)
_CHEAP = (
    *("mul", "mul", "add", "add", SLICE, "permute") * 2,
    *("div", "sub", "pad", "concatenate", CAST) * 2,
    *("neg", "swapaxes", "reshape", "expand", "flip", "relu", "select_index", "index_select"),
)
_COSTLY = (
    *("sum", "sum", "mean", "amax", "softmax", "cumsum", "matmul", "linear", CONV) * 2,
    *("mean", "amin", "argmax", "argmin", "var", "log_softmax", "sort"),
    *("layer_norm", "batch_norm", MAX_POOL, AVG_POOL),
)
_LENGTHS = (6, 5, 4, 7, 3)
_TRIES = 4  # at finding an op that takes the array


def start(b: Builder, dtype: str | None = None) -> str:
    """An array in which a wrong axis or a wrong number would show."""
    b.may_start_anew = False
    if b.arrays(_has_room) and b.flip():
        return b.live(_has_room)
    rank = b.pick(3, 2, 4, 3, 4, 2)
    sides = [b.pick(4, 3, 5, 2, 6, 3, 4, 8) for _ in range(rank)]
    if not b.integer(0, 2):  # a mix-up of equal axes leaves the shape right
        sides[-3:] = [min(sides[-1], 4)] * min(rank, 3)
    return b.fresh(tuple(sides), dtype or _dtype_among(b, FULL_FLOATS if b.integer(0, 2) else ()))


def _dtype_among(b: Builder, wanted: Sequence[str]) -> str:
    return b.pick(*[x for x in wanted if x in b.scope.dtypes] or [b.dtype])


def _has_room(array: Dense) -> bool:
    return array.dtype != "bool" and sum(side > 1 for side in array.shape) > 1


def _one_of_any(b: Builder, *kinds: Sequence[str]) -> str:
    return b.pick(*b.pick(*kinds))


def _after(b: Builder, op: str, *, is_second: bool) -> str:
    """The first op is as likely to be of a rare kind as of a common one. Its own kind is then the
    likeliest to follow. Further on, the common ops prevail."""
    related = ["same op", "same kind"] * (4 if is_second else 1)
    match b.pick(*related, *["other cost"] * (2 if is_second else 10), "any", "any"):
        case "same op":
            return op
        case "same kind" if kinds := [kind for kind in _KINDS if op in kind]:
            return _one_of_any(b, *kinds)
        case "any":
            return _one_of_any(b, *_KINDS)
    return _one_of_any(b, _COSTLY if op in _CHEAP else _CHEAP)


def _linked(b: Builder, op: str, array: str, *, is_repeated: bool) -> str:
    """The second of two like steps may well have no effect, as with a looser bound."""
    if is_repeated or op == "same_tensor" or b.sometimes():
        return link(b, op, array)
    return b.with_effect(array, partial(link, b, op, array))


def _next_link(
    b: Builder, array: str, ops: list[str], first_kind: Sequence[str]
) -> tuple[str, str] | None:
    """An op that takes the array after these, and its result."""
    for _ in range(_TRIES):
        op = _after(b, ops[-1], is_second=len(ops) == 1) if ops else b.pick(*first_kind)
        with suppress(InvalidCase):
            return op, _linked(b, op, array, is_repeated=[op] == ops[-1:])
    return None


def chain(b: Builder) -> str:
    kind = b.pick(*_KINDS)
    is_whole = kind in (_ROUNDINGS, _REMAINDERS) and b.flip()
    array, ops = start(b, _dtype_among(b, ("int64", "int32")) if is_whole else None), list[str]()
    for _ in range(b.pick(*_LENGTHS)):
        is_last = b.value(array).size <= 1
        if not (linked := _next_link(b, array, ops, kind)):
            break
        op, array = linked
        ops.append(op)
        if is_last or b.is_full:
            break
    return array


def alike_and_joined(b: Builder) -> str:
    """As in `exp(a) * exp(b)` or `a * c + b * c`: both operands come from the same op."""
    array, op = start(b), _one_of_any(b, *_KINDS, _PIECES, _CHEAP, _COSTLY)
    first = _linked(b, op, array, is_repeated=False)
    second = sibling(b, first) if b.flip() else link(b, op, array)
    join = one_of(b, (*_LINEAR[:4], "add", "mul", "maximum", "matmul", "concatenate", "gt"))
    if join == "concatenate":
        return b.call(join, first, second, axis=b.axis(b.value(first).shape or (1,)))
    return b.call(join, first, second)


def used_twice(b: Builder) -> str:
    """An array's gradient is then the sum of two."""
    array, op = start(b), _one_of_any(b, _PIECES, _CHEAP, _COSTLY)
    link(b, op, array)
    return link(b, op if b.flip() else b.pick(*_CHEAP), array)


def with_a_stopped_gradient(b: Builder) -> str:
    """As in a straight-through estimator, or beside a target that is held fixed."""
    array = start(b)
    held = b.apply("detached", link(b, b.pick(*_CHEAP, *_COSTLY), array) if b.flip() else array)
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
    Motif(chain, 10, themes={"rewrites": 170, "loops": 8, "symbols": 12, "gradients": 20}),
    Motif(alike_and_joined, 3, themes={"rewrites": 16, "gradients": 3}),
    Motif(used_twice, themes={"rewrites": 4, "gradients": 8}),
    Motif(with_a_stopped_gradient, 1, themes={"gradients": 6}),
    Motif(around_a_no_op, 2, themes={"rewrites": 4, "memory": 8}),
]
