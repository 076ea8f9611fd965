"""An op and then its inverse, which compilers cancel. A step between them may forbid that."""

from collections.abc import Callable
from functools import partial

import numpy as np

from difffuzz.catalogue.motifs import groups
from difffuzz.catalogue.motifs.chains import start
from difffuzz.catalogue.motifs.values import any_dtype, cast, step
from difffuzz.programs.builder import Builder
from difffuzz.programs.motif import Motif

Trip = tuple[str, Callable[[str], str]]  # the first op's result, and how to add the inverse

_FUNCTIONS = (("exp", "log"), ("square", "sqrt"), ("neg", "neg"), ("reciprocal", "reciprocal"))


def reshaped(b: Builder, array: str) -> Trip:
    there = step(b, ("reshape", "reshape", "reshape", "flatten", "expand_dims"), array)
    return there, lambda x: b.call("reshape", x, shape=b.value(array).shape)


def converted(b: Builder, array: str) -> Trip:
    return cast(b, array, any_dtype(b)), partial(cast, b, dtype=b.value(array).dtype)


def permuted(b: Builder, array: str) -> Trip:
    """The same order again is the inverse only of some."""
    shape = b.value(array).shape
    axes = tuple(axis % len(shape) for axis in b.axes(shape, len(shape)))
    back = b.pick(tuple(np.argsort(axes).tolist()), axes)
    return b.call("permute", array, axes=axes), lambda x: b.call("permute", x, axes=back)


def shifted(b: Builder, array: str) -> Trip:
    axis, by = b.axis(b.value(array).shape), b.pick(1, 2)
    other = b.pick(axis, b.axis(b.value(array).shape))
    if b.flip():
        return b.call("flip", array, axes=(axis,)), lambda x: b.call("flip", x, axes=(other,))
    there = b.call("roll", array, shift=by, axis=axis)
    return there, lambda x: b.call("roll", x, shift=-by, axis=other)


def extended(b: Builder, array: str) -> Trip:
    """What is cut out again may be another stretch of the same length."""
    there, old = step(b, ("pad", "concatenate", "tile"), array), b.value(array).shape
    axis = int(np.argmax(np.subtract(b.value(there).shape[-len(old) :], old))) - len(old)
    first = b.pick(0, b.integer(0, b.value(there).shape[axis] - old[axis]))
    return there, lambda x: b.call("narrow", x, axis=axis, start=first, length=old[axis])


def computed(b: Builder, array: str) -> Trip:
    if b.flip():
        there, back = b.pick(*_FUNCTIONS, *(pair[::-1] for pair in _FUNCTIONS))
        return b.call(there, array), partial(b.call, back)
    there, back = b.pick(("add", "sub"), ("mul", "div"), ("div", "mul"), ("floor_divide", "mul"))
    other = b.number() if b.flip() else b.like(b.value(array).shape, b.value(array).dtype, array)
    return b.call(there, array, other), lambda x: b.call(back, x, other)


def round_trip(b: Builder) -> str:
    trip = b.pick(*(reshaped, converted, computed) * 2, permuted, shifted, extended)
    there, back = trip(b, start(b))
    if b.flip():
        there = step(b, b.pick(groups.TRANSPOSES, groups.TRANSPOSES + groups.ELEMENTWISE), there)
    return back(there)


MOTIFS = [Motif(round_trip, 3, themes={"rewrites": 20, "symbols": 2})]
