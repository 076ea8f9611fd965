"""Convolutions, correlations and differences of vectors."""

from typing import Any

import numpy as np

from difffuzz.exact.terms import dot
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_LONG, Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import NUMBERS, Array, kind
from difffuzz.ops.gathers import NOTHING, ArrayOption, Gather, Gathered, need, spread
from difffuzz.ops.op import Accuracy, Op, ResultDtype, family

MODES = {"mode": ("full", "same", "valid")}

signal = family("signal", dtypes=NUMBERS, result_dtype=ResultDtype.COMMON_IF_INEXACT)


@drawing
def two_vectors(d: Drawing) -> Drawn:
    shapes = [d.shape([1], MAX_LONG, least=1), d.shape([1], 33, least=1)]
    return [d.array(shape) for shape in (shapes[::-1] if d.sometimes() else shapes)], {}


def sliding(name: str) -> Gather:
    """Each element gets its place in the full convolution, and both vectors."""

    def gather(a: Array, b: Array, *, mode: str = "full" if name == "convolve" else "valid") -> Any:
        need(a.ndim == b.ndim == 1 and a.size and b.size, "it takes two vectors")
        short, long = sorted([a.size, b.size])
        # With an even length there are two middles. Both libraries centre the shorter vector.
        middle = (short - 1 + (name == "correlate" and a.size < b.size)) // 2
        start, length = {
            "full": (0, long + short - 1),
            "same": (middle, long),
            "valid": (short - 1, long - short + 1),
        }[mode]
        pieces = [spread((length,), x, 1, 1) for x in (a, b)]
        return Gathered((length,), pieces, lambda at: (start + at[0],))

    return gather


def overlap(place: int, a: Array, b: Array) -> tuple[Array, Array]:
    """The elements of each whose places add up to this one."""
    places = np.arange(max(place - len(b) + 1, 0), min(place + 1, len(a)))
    return a[places], b[place - places]


def convolve(place: int, a: Array, b: Array) -> Any:
    return dot(*overlap(place, a, b))


def correlate(place: int, a: Array, b: Array) -> Any:
    row, column = overlap(place, a, b[::-1])
    return dot(row, np.conjugate(column))


def sliding_product(name: str, formula: Any) -> Op:
    return signal(
        name,
        formula,
        f"jax.numpy.{name}(a, b, mode=mode, precision=precision, preferred_element_type=dtype)",
        f"numpy.{name}(a, b, mode=mode)",
        arguments=two_vectors,
        gather=sliding(name),
        choices={**MODES, "precision": ("highest",), "dtype": ("float64",)},
        requires=lambda case: "dtype" not in case.options or kind(case.dtype) == "float",
        finite_only=True,  # the zeros that pad one vector may meet an infinity in the other
    )


@drawing
def with_ends(d: Drawing) -> Drawn:
    ends = {
        name: d.array(d.pick((), (1,), (3,), (2, 2))) for name in ("to_end", "to_begin") if d.flip()
    }
    return [d.array(d.shape())], ends


def flat_neighbours(
    a: Array, *, to_begin: ArrayOption = None, to_end: ArrayOption = None
) -> Gathered:
    """Each element comes with the one before it, and each of the ends with nothing."""
    first, last = (np.empty(0, int) if x is None else x.ravel() for x in (to_begin, to_end))
    later = np.concatenate([first, a.ravel()[1:], last])
    earlier = np.pad(a.ravel()[:-1], (first.size, last.size), constant_values=NOTHING)
    return Gathered(later.shape, [later, earlier])


def has_one_dtype(case: Case) -> bool:
    return len({array.dtype for array in case.arrays}) == 1


OPS = [
    sliding_product("convolve", convolve),
    sliding_product("correlate", correlate),
    signal(
        "ediff1d",
        lambda later, earlier: later - earlier,
        "xp.ediff1d(a, to_end=to_end, to_begin=to_begin)",
        arguments=with_ends,
        gather=flat_neighbours,
        accuracy=Accuracy.EXACT,
        result_dtype=ResultDtype.COMMON,
        requires=has_one_dtype,
    ),
]
