"""Motifs that write to arrays, or give a program inputs that share memory."""

from dataclasses import replace

from hypothesis import strategies as st

from difffuzz.catalogue.motifs import groups
from difffuzz.catalogue.motifs.values import one_of, step
from difffuzz.model.errors import InvalidCase
from difffuzz.model.program import StepForm
from difffuzz.programs.builder import Builder
from difffuzz.programs.motif import Motif, StandIn

_IN_PLACE = (
    *("add", "sub", "mul", "div", "pow") * 3,
    *("copy_into", "fill") * 2,
    *("neg", "relu", "clamp", "sigmoid", "lerp", "addcmul", "tril", "cumsum"),
    *groups.SCATTERS,
)
_OF_THE_LAYOUT = ("swapaxes", "expand_dims", "squeeze", "as_strided")


def any_array(b: Builder) -> str:
    """What a program writes to is often an input, or something else that it has read before."""
    written = [step.result for step in b.trace.program.steps if step.writes]
    return b.pick(*arrays) if (arrays := b.arrays() + written) and b.flip() else b.live()


def write(b: Builder, target: str | None = None) -> str:
    target = target or any_array(b)
    if b.integer(0, 7) == 7:
        return b.apply(one_of(b, tuple(b.ops)), target, "in-place")
    return b.apply(one_of(b, _IN_PLACE), target, "in-place")


def new_layout(b: Builder) -> str:
    """Dynamo does not trace that of an input."""
    made = step(b, b.pick(groups.ELEMENTWISE, groups.TRANSPOSES))
    return b.apply(one_of(b, _OF_THE_LAYOUT), made, "in-place")


def read_and_then_written(b: Builder) -> str:
    """As a running mean or a cache is. What has read it has to keep the old numbers."""
    array = b.live()
    state = b.fresh(b.value(array).shape, b.value(array).dtype)
    read = step(b, b.pick(groups.ELEMENTWISE, groups.REORDERINGS, groups.VIEWS), state)
    result = b.call(one_of(b, ("mul", *groups.ARITHMETIC)), array, read)
    write(b, state)
    return result


def write_through_a_view(b: Builder) -> str:
    base = b.live()
    write(b, step(b, groups.VIEWS, base))
    return step(b, groups.ELEMENTWISE + groups.REDUCTIONS, base) if b.flip() else base


def write_to_a_copy(b: Builder) -> str:
    """A compiler leaves out a copy that seems idle. What was copied has to stay as it is."""
    base = b.live()
    source = step(b, b.pick(groups.VIEWS, groups.VIEWS, groups.ELEMENTWISE), base)
    return write(b, b.call("same_tensor", b.pick(source, source, base)))


def written_twice(b: Builder) -> str:
    """Through two views of one kind. The first write is dead only where the second covers it."""
    base, view = step(b, groups.ELEMENTWISE), one_of(b, ("select_index", "narrow", *groups.VIEWS))
    for _ in range(2):
        b.apply(b.pick("fill", "copy_into"), b.apply(view, base), "in-place")
    return base


def update(b: Builder) -> str:
    """An array is overwritten with, or by means of, something that was computed from it."""
    state = any_array(b)
    if b.sometimes():
        write(b, state)
    new = step(b, b.pick(groups.ELEMENTWISE, groups.REORDERINGS, groups.SCATTERS), state)
    forms: list[StepForm] = [x for x in ("in-place", "foreach-in-place") if x in b.compiler.forms]
    op = b.pick("copy_into", "copy_into", "add", "mul", "sub")
    return b.call(op, state, new, form="in-place" if op == "copy_into" else b.pick(*forms))


def into_an_array(b: Builder) -> str:
    drawn = b.drawn(one_of(b, groups.ELEMENTWISE + groups.REORDERINGS), source := b.live())
    target = b.like(b.value(source).shape, b.value(source).dtype)
    return b.add(replace(drawn, form="out", result=target))


def on_lists(b: Builder) -> str:
    op = one_of(b, groups.ARITHMETIC + groups.FUNCTIONS)
    return b.apply(op, b.live(), b.pick("foreach", "foreach-in-place"))


def aliased_inputs(b: Builder) -> str:
    """The caller passes views of one array, and perhaps that array too."""
    if b.trace.executed or not b.compiler.keeps_memory:
        raise InvalidCase("the caller's steps come first")
    base = b.live()
    views = [
        b.add(replace(b.drawn(one_of(b, groups.VIEWS), base), by_caller=True))
        for _ in range(b.pick(1, 2))
    ]
    written, *others = b.draw(st.permutations([base, *views]))
    write(b, written)
    return step(b, groups.ELEMENTWISE, others[0])


MOTIFS = [
    Motif(write, 10, "in-place", [StandIn("copy_into", 2)], {"memory": 10, "symbols": 1}),
    Motif(new_layout, 1, "in-place", themes={"memory": 1}),
    Motif(read_and_then_written, 2, "in-place", themes={"memory": 5, "gradients": 6}),
    Motif(
        write_through_a_view, 6, "in-place", themes={"memory": 10, "rewrites": 2, "gradients": 2}
    ),
    Motif(write_to_a_copy, 2, "in-place", themes={"memory": 5, "rewrites": 6}),
    Motif(written_twice, 1, "in-place", themes={"memory": 4, "rewrites": 9}),
    Motif(update, 8, "in-place", themes={"memory": 24, "rewrites": 1}),
    Motif(into_an_array, 1, "out", themes={"memory": 1}),
    Motif(on_lists, 3, "foreach", themes={"memory": 3}),
    Motif(aliased_inputs, 6, "in-place", themes={"memory": 8, "symbols": 1}),
]
