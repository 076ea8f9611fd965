"""Motifs of a step or two, which make new values from the live ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

from difffuzz.catalogue.motifs import groups
from difffuzz.model.dtypes import is_inexact
from difffuzz.model.errors import InvalidCase
from difffuzz.programs.builder import Builder
from difffuzz.programs.motif import Motif, StandIn
from difffuzz.registry import REGISTRY


def one_of(b: Builder, ops: Sequence[str]) -> str:
    """Of those that this run and this library have."""
    if not (usable := [name for name in ops if name in b.ops]):
        raise InvalidCase("none of these ops is at hand")
    return usable[b.integer(0, len(usable) - 1)]


def step(b: Builder, ops: Sequence[str], to: str | None = None) -> str:
    name = one_of(b, ops)
    to = to or b.live(lambda x: x.dtype in REGISTRY.ops[name].dtypes)
    return b.add(b.drawn(name, to, prepare=lambda fresh: perhaps_changed(b, fresh)))


def perhaps_changed(b: Builder, name: str) -> str:
    """The array, or another of its shape that a compiler may fuse with what follows."""
    if b.flip() and set(groups.ARITHMETIC) <= set(b.ops):
        return b.call(b.pick("mul", "add", "sub"), name, b.number(beside="int64"))
    return name


def with_number(b: Builder) -> str:
    array = b.live()
    arguments = [array, b.number()]
    return b.call(
        one_of(b, ("add", "sub", "mul", "div", "pow")),
        *(arguments[::-1] if b.sometimes() else arguments),
    )


def any_op(b: Builder) -> str:
    """Each family is as likely as the square root of its size."""
    families = _by_family(tuple(b.ops))
    weighted = [ops for ops in families for _ in range(round(len(ops) ** 0.5))]
    return step(b, weighted[b.integer(0, len(weighted) - 1)])


@cache
def _by_family(ops: tuple[str, ...]) -> list[list[str]]:
    def family(name: str) -> str:
        return REGISTRY.ops[name].family

    return [list(names) for _, names in groupby(sorted(ops, key=family), family)]


def cast(b: Builder) -> str:
    dtype = b.scope.draw_dtype(b.draw)
    return b.call("astype_inexact" if is_inexact(dtype) else "astype", b.live(), dtype=dtype)


def constant(b: Builder) -> str:
    """An array that the compiler can work out for itself, mostly joined with one that it cannot."""
    array = b.live()
    shape, dtype = b.value(array).shape, b.pick(b.value(array).dtype, b.scope.draw_dtype(b.draw))
    match b.pick("full", "like", "range"):
        case "full":
            known = b.call("full", shape=shape, dtype=dtype, value=b.pick(100, 0, -2.5))
        case "like":
            known = b.apply(b.pick("zeros_like", "ones_like", "full_like"), array)
        case "range":
            known = b.call("arange", start=0, stop=(shape or (1,))[-1], step=1, dtype=dtype)
    if b.flip():
        known = step(b, groups.ELEMENTWISE + groups.REDUCTIONS, known)
    op = one_of(b, groups.ARITHMETIC if b.flip() else groups.BINARY)
    return b.call(op, *b.pick((array, known), (known, array), (known, known)))


def same_op_again(b: Builder) -> str:
    """Compilers merge two of a kind, such as a slice of a slice or a cast of a cast."""
    if not b.trace.executed:
        step(b, groups.VIEWS + groups.COPIES + groups.BOXES + groups.SCATTERS)
    last = b.trace.program.steps[-1]
    return b.apply(last.op, last.result)


def written_into_a_view(b: Builder) -> str:
    """An op that writes into a copy, which a compiler may not make."""
    return step(b, groups.SCATTERS, step(b, (*groups.VIEWS, "expand", "broadcast_to")))


def twin(b: Builder) -> str:
    """An earlier step again, or nearly. Compilers compute only once what they take for equal."""
    if not (steps := [x for x in b.trace.program.compiled_steps if x.arguments and not x.writes]):
        raise InvalidCase("there is no step to repeat")
    earlier = b.pick(*steps)
    if b.flip():
        return b.apply(earlier.op, earlier.arguments[0])
    return b.add(replace(earlier, result=""))


def joined_with_itself(b: Builder) -> str:
    """An array and a function of it, as in a residual connection or a gate."""
    array = b.live()
    other = step(b, groups.ACTIVATIONS + groups.REORDERINGS + groups.TRANSPOSES, array)
    return b.call(one_of(b, groups.ARITHMETIC), *b.pick((array, other), (other, array)))


def reduction_of_a_view(b: Builder) -> str:
    reduced = step(b, groups.REDUCTIONS, step(b, groups.TRANSPOSES + groups.VIEWS))
    return step(b, groups.REDUCTIONS, reduced) if b.sometimes() else reduced


def of(*ops: str, weight: int, stand_ins: Sequence[StandIn] = ()) -> Motif:
    return Motif(lambda b: step(b, ops), weight, stand_ins=stand_ins)


MOTIFS = [
    of(
        *groups.ELEMENTWISE,
        weight=8,
        stand_ins=[StandIn("neg"), StandIn("add", 2), StandIn("mul", 2)],
    ),
    of(
        *groups.VIEWS,
        *groups.BOXES,
        weight=10,
        stand_ins=[StandIn("swapaxes", 1, {"axis1": 0, "axis2": -1})],
    ),
    of(
        *groups.COPIES,
        weight=6,
        stand_ins=[StandIn("flip", 1, {"axes": (axis,)}) for axis in (0, -1)],
    ),
    of(*groups.REDUCTIONS, weight=6, stand_ins=[StandIn("sum")]),
    of(*groups.GATHERS, *groups.SCATTERS, weight=6),
    Motif(any_op, 40),
    Motif(with_number, 4),
    Motif(cast, 4),
    Motif(constant, 4),
    Motif(same_op_again, 5),
    Motif(written_into_a_view, 3),
    Motif(twin, 2),
    Motif(joined_with_itself, 2),
    Motif(reduction_of_a_view, 3),
]
