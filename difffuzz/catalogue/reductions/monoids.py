"""The reductions of `jax.lax`, which stay in their operand's dtype and start from an identity."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

from difffuzz.catalogue.lax_arguments import check_axes, shuffled
from difffuzz.catalogue.reductions.extremes import extreme
from difffuzz.exact.terms import product, running_total
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import MAX_LONG, WITH_AXES, Drawing, drawing
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import INTEGERS, NUMBERS, REALS, Array, Shape, kind
from difffuzz.ops import gathers
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Accuracy, Op, family

BITS = (*INTEGERS, "bool")
# JAX has a kernel for each function that it knows, and a general one for any other.
OPAQUE = {"opaque": (True,)}

reduction = family("reduction")


class Monoid(NamedTuple):
    function: str  # in `jax.lax`
    identity: str  # as a template
    fold: Callable[[Array], Any]
    dtypes: tuple[str, ...]
    accuracy: Accuracy = Accuracy.EXACT

    @property
    def arguments(self) -> str:
        """What `jax.lax.reduce` and `reduce_window` take after the operand."""
        function = f"jax.lax.{self.function}"
        return f"{self.identity}, (lambda x, y: {function}(x, y)) if opaque else {function}"


def bitwise(operation: Callable[[int, int], int], identity: int) -> Callable[[Array], int]:
    return lambda numbers: reduce(operation, (int(x.plain) for x in numbers), identity)


def end_of_range(end: str, infinity: str) -> str:
    return f'ns.array(ns.iinfo(a.dtype).{end} if a.dtype.kind in "iu" else {infinity}, a.dtype)'


_ZERO, _ONE = "ns.zeros((), a.dtype)", "ns.ones((), a.dtype)"
MONOIDS = {
    "add": Monoid("add", _ZERO, running_total, NUMBERS, Accuracy.STEPS),
    "mul": Monoid("mul", _ONE, product, NUMBERS, Accuracy.STEPS),
    "max": Monoid("max", end_of_range("min", "-inf"), partial(extreme, max), REALS),
    "min": Monoid("min", end_of_range("max", "inf"), partial(extreme, min), REALS),
    "and": Monoid("bitwise_and", f"~{_ZERO}", bitwise(operator.and_, -1), BITS),
    "or": Monoid("bitwise_or", _ZERO, bitwise(operator.or_, 0), BITS),
    "xor": Monoid("bitwise_xor", _ZERO, bitwise(operator.xor, 0), BITS),
}


def draw_axes(d: Drawing, shape: Shape) -> Shape:
    count = 0 if d.sometimes() and d.sometimes() else d.integer(1, len(shape))
    return shuffled(d, range(len(shape)))[:count]


def with_axes(name: str) -> Arguments:
    def thinned(d: Drawing, a: Dense) -> Dense:
        """Among many random bits, `and` would always give zero, and `or` all ones."""
        sparse = a.values * (d.rng().random(a.shape) < 0.2)
        return d.holding(~d.holding(sparse).values if name == "and" else sparse)

    def draw(d: Drawing) -> Drawn:
        shape = d.shape(WITH_AXES, MAX_LONG)
        a = d.array(shape)
        is_thinned = name in ("and", "or") and kind(d.dtype) != "float" and d.flip()
        return [thinned(d, a) if is_thinned else a], {"axes": draw_axes(d, shape)}

    return drawing(draw)


def along(a: Array, *, axes: Shape) -> Gathered:
    check_axes(axes, a.ndim)
    return gathers.reduction(a, axis=axes) if axes else Gathered(a.shape, [a[..., None]])


def along_some(a: Array, *, axes: Shape) -> Gathered:
    need(all(a.shape[axis] for axis in axes), "there is nothing to reduce")
    return along(a, axes=axes)


def reducing(name: str, key: str) -> Op:
    monoid = MONOIDS[key]
    return reduction(
        f"reduce_{name}",
        lambda numbers: monoid.fold(numbers),
        f"jax.lax.reduce_{name}(a, axes)",
        f"jax.lax.reduce(a, {monoid.arguments}, axes)",
        arguments=with_axes(name),
        gather=along_some if key in ("max", "min") else along,
        accuracy=monoid.accuracy,
        dtypes=monoid.dtypes,
        choices=OPAQUE,
    )


@drawing
def in_pairs(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, least=1)
    return [d.array(shape), d.array(shape)], {"axes": draw_axes(d, shape)}


def along_one(a: Array, b: Array, *, axes: Shape, part: int) -> Gathered:
    need(a.shape == b.shape, "the shapes differ")
    return along_some((a, b)[part], axes=axes)


OPS = [
    reducing("sum", "add"),
    reducing("prod", "mul"),
    *(reducing(name, name) for name in ("max", "min", "and", "or", "xor")),
    reduction(
        "reduce_sum_and_max",
        lambda numbers, *, part: MONOIDS["max" if part else "add"].fold(numbers),
        f"jax.lax.reduce((a, b), ({_ZERO}, {MONOIDS['max'].identity}), "
        "lambda x, y: (x[0] + y[0], ns.maximum(x[1], y[1])), axes)[part]",
        arguments=in_pairs,
        gather=along_one,
        accuracy=lambda case: Accuracy.EXACT if case.options["part"] else Accuracy.STEPS,
        dtypes=REALS,
        choices={"part": (0, 1)},
    ),
]
