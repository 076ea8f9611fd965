"""Motifs of a step or two, which make new values from the live ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby

from difffuzz.catalogue.motifs import groups
from difffuzz.model.dtypes import is_inexact
from difffuzz.model.errors import InvalidCase
from difffuzz.model.program import Step
from difffuzz.programs.builder import Builder
from difffuzz.programs.motif import Motif, StandIn, Theme
from difffuzz.registry import REGISTRY


def one_of(b: Builder, ops: Sequence[str]) -> str:
    """Of those that this run and this library have."""
    if not (usable := [name for name in ops if name in b.ops]):
        raise InvalidCase("none of these ops is at hand")
    return usable[b.integer(0, len(usable) - 1)]


def step(b: Builder, ops: Sequence[str], to: str | None = None) -> str:
    name = one_of(b, ops)
    to = to or b.live(lambda x: x.dtype in REGISTRY.ops[name].dtypes)
    prepare = partial(perhaps_changed, b)
    return b.with_effect(to, lambda: b.add(b.drawn(name, to, prepare)))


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


def any_dtype(b: Builder) -> str:
    """Half of the time, the rare ones are as likely as the others."""
    return b.scope.draw_dtype(b.draw) if b.flip() else b.pick(*b.scope.dtypes)


def cast(b: Builder, array: str | None = None, dtype: str | None = None) -> str:
    array, dtype = array or b.live(), dtype or any_dtype(b)
    return b.call("astype_inexact" if is_inexact(dtype) else "astype", array, dtype=dtype)


def with_an_option(b: Builder) -> str:
    """A number is an operand, and then an op's slope, margin or the like."""
    number = b.varying(b.pick(0.5, 1.5, 2.0))
    array = b.call(one_of(b, ("mul", "add", "sub", "div")), b.live(), number)
    op = one_of(b, tuple(groups.REAL_OPTIONS))
    drawn, option = b.drawn(op, array), groups.REAL_OPTIONS[op]
    passed = {option: b.varying(0.5)}
    return b.add(replace(drawn, options={**drawn.options, option: 0.5}, passed_options=passed))


def constant(b: Builder) -> str:
    """An array that the compiler can work out for itself, mostly joined with one that it cannot."""
    array = b.live()
    shape, dtype = b.value(array).shape, b.pick(b.value(array).dtype, any_dtype(b))
    match b.pick("full", "like", "range", "itself"):
        case "itself":
            same = step(b, groups.COMPARISONS, array) if b.flip() else array
            known = cast(b, b.call(one_of(b, ("logical_xor", "ne", "sub", "eq")), same, same))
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
    return b.apply(b.last_step.op, b.last_step.result)


def written_into_a_view(b: Builder) -> str:
    """An op that writes into a copy, which a compiler may not make."""
    array = perhaps_changed(b, b.live())
    return step(
        b, groups.SCATTERS, step(b, b.pick(groups.VIEWS, ("expand", "broadcast_to")), array)
    )


def with_another_option(b: Builder, earlier: Step) -> str:
    op, drawn = REGISTRY.ops[earlier.op], b.drawn(earlier.op, earlier.arguments[0])
    listed = ((name, x) for name, choices in op.choices.items() for x in choices)
    options = (x for x in (*drawn.options.items(), *listed) if op.api(earlier.api).has(x[0]))
    if not (changed := [x for x in options if x not in earlier.options.items()]):
        return b.add(drawn)
    others = dict([*earlier.options.items(), b.pick(*changed)])
    return b.add(replace(earlier, result="", options=others, passed_options={}))


def twin(b: Builder) -> str:
    """An earlier step again, or nearly. Compilers compute only once what they take for equal."""
    steps = [x for x in b.trace.program.compiled_steps if x.arguments and not x.writes]
    if not steps or b.flip():
        ops = b.pick(groups.ELEMENTWISE, groups.REDUCTIONS, groups.COPIES, groups.WITH_KEYWORDS)
        step(b, ops)
        steps = [b.last_step]
    earlier = b.pick(*steps)
    match b.pick("one other option", "one other option", "after a write", "after a write", ""):
        case "one other option":
            return b.with_effect(earlier.result, partial(with_another_option, b, earlier))
        case "after a write" if "in-place" in b.compiler.forms:
            target = b.pick(earlier.arguments[0], earlier.arguments[0], earlier.result)
            target = step(b, groups.VIEWS, target) if b.flip() else target
            b.apply(one_of(b, ("add", "mul", "neg")), target, "in-place")
    return b.add(replace(earlier, result=""))


def joined_with_itself(b: Builder) -> str:
    """An array and a function of it, as in a residual connection or a gate."""
    array = b.live()
    other = step(b, groups.ACTIVATIONS + groups.REORDERINGS + groups.TRANSPOSES, array)
    return b.call(one_of(b, groups.ARITHMETIC), *b.pick((array, other), (other, array)))


def reduction_of_a_view(b: Builder) -> str:
    """A compiler picks the order of its loops by how the elements lie."""
    array = step(b, b.pick(groups.TRANSPOSES, groups.VIEWS), b.live(lambda x: len(x.shape) > 1))
    if b.flip():
        array = step(b, b.pick(groups.ELEMENTWISE, groups.REDUCTIONS, groups.COPIES), array)
    return step(b, (*groups.REDUCTIONS, "matmul", "matmul"), array)


def of(*ops: str, weight: int, stand_ins: Sequence[StandIn] = ()) -> Motif:
    themes: dict[Theme, int] = {"loops": weight // 2, "memory": weight // 4, "symbols": 1}
    return Motif(lambda b: step(b, ops), weight, stand_ins=stand_ins, themes=themes)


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
    Motif(any_op, 60, themes={"loops": 10, "symbols": 4}),
    Motif(with_number, 4, themes={"symbols": 10}),
    Motif(with_an_option, 1, themes={"symbols": 8}),
    Motif(cast, 4, themes={"loops": 3, "symbols": 2}),
    Motif(constant, 4, themes={"rewrites": 6, "loops": 3, "symbols": 12}),
    Motif(same_op_again, 5, themes={"rewrites": 2}),
    Motif(written_into_a_view, 3, themes={"memory": 8}),
    Motif(twin, 2, themes={"rewrites": 20, "memory": 4}),
    Motif(joined_with_itself, 2, themes={"rewrites": 4, "loops": 2, "gradients": 2}),
    Motif(reduction_of_a_view, 3, themes={"loops": 16, "symbols": 2}),
]
