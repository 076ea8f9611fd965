"""Forms of the elementary functions that only `jax.lax` has."""

from dataclasses import replace
from math import inf

from difffuzz.catalogue.elementwise import elementary
from difffuzz.catalogue.elementwise.declare import elementwise, exact
from difffuzz.catalogue.elementwise.powers import power
from difffuzz.catalogue.lax_arguments import WIDE, widens
from difffuzz.exact.functions import Function, odd
from difffuzz.exact.number import Ball, Number
from difffuzz.generate.drawing import arrays
from difffuzz.model.dtypes import FLOATS, NUMBERS, REALS
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.op import Accuracy, Op, ResultDtype

WITH_ACCURACY = (
    *("exp", "exp2", "expm1", "log", "log1p"),
    *("sqrt", "rsqrt", "sin", "cos", "tan", "tanh"),
)


def most_accurate(op: Op) -> Op:
    call = f"jax.lax.{op.name}(a, accuracy=jax.lax.AccuracyMode.HIGHEST)"
    return replace(op, name=f"accurate_{op.name}", spellings=[call], dtypes=FLOATS)


def round_half_away(x: Ball) -> Ball:
    return (x - 0.5).ceil() if x < 0 else (x + 0.5).floor()


OPS = [
    *(most_accurate(op) for op in elementary.OPS if op.name in WITH_ACCURACY),
    elementwise(
        "integer_pow",
        lambda x, *, n: power(x, Number.of(n)),
        "jax.lax.integer_pow(a, n)",
        orders={"n": (2, 3, 0, 1, 4, 5, 6, 7, 11, 16, 33, -1, -2, -3, -6)},
        dtypes=NUMBERS,
        result_dtype=ResultDtype.COMMON,
    ),
    exact(
        "round_half_away",
        Function(round_half_away, odd(inf), keeps_sign=True),
        "jax.lax.round",
        dtypes=FLOATS,
    ),
    Op(
        "widening_mul",
        "linalg",
        arrays(2, most=65),
        gathers.same_shape,
        lambda a, b, *, dtype: a * b,
        Accuracy.STEPS,
        [spelled("jax.lax.mul(a, b, out_dtype=dtype)")],
        REALS,
        requires=widens,
        choices={"dtype": WIDE},
    ),
]
