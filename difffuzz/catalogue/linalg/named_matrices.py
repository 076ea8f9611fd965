"""Matrices that follow from their order alone."""

from collections.abc import Callable
from math import comb
from typing import Any

from flint import acb, arb, fmpq

from difffuzz.exact.number import Ball
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import COMPLEXES
from difffuzz.ops.api import spelled, when
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Accuracy, ResultDtype, family

MAX_ORDER = 64
SIGNED = ("float32", "float64", "int8", "int32", "int64", "complex64")

named = family(
    "linalg",
    accuracy=Accuracy.FUNCTION,
    dtypes=("int64",),  # that of a case with no operand
    result_dtype=ResultDtype.UNRULED,
    differentiable=False,
)


def orders(most: int, order: Callable[[int], int] = int) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        highest = d.pick(most, min(most, 8), most)
        return [], {"n": order(int(d.rng().integers(highest)) + 1)}

    return drawing(draw)


def places(*, n: int) -> Gathered:
    need(0 < n <= MAX_ORDER, "the order is out of range")
    return Gathered((n, n), [], lambda at: at)


def hilbert(i: int, j: int, *, n: int, inverse: bool) -> Ball:
    if not inverse:
        return 1 / arb(i + j + 1)
    size = comb(n + i, n - j - 1) * comb(n + j, n - i - 1) * comb(i + j, i) ** 2
    return arb((-1) ** (i + j) * (i + j + 1) * size)


def pascal(i: int, j: int, *, n: int, inverse: bool, kind: str = "symmetric") -> Ball:
    """The symmetric one is the lower times the upper, and those invert by a change of signs."""
    if kind != "symmetric":
        size = comb(i, j) if kind == "lower" else comb(j, i)
    else:
        size = sum(comb(k, i) * comb(k, j) for k in range(n)) if inverse else comb(i + j, i)
    return arb(size * (-1) ** ((i + j) * inverse))


def contrasts(*, n: int, full: bool = False) -> Gathered:
    rows = places(n=n).shape[0] - (not full)
    return Gathered((rows, n), [], lambda at: (at[0] + (not full), at[1]))


def helmert(i: int, j: int, *, n: int) -> Ball:
    if i == 0:
        return 1 / arb(n).sqrt()
    return (1 if j < i else -i if j == i else 0) / arb(i * (i + 1)).sqrt()


def doubled(*, n: int) -> Gathered:
    need(n.bit_count() == 1, "the order is not a power of two")
    return places(n=n)


def dft(i: int, j: int, *, n: int, scale: str | None = None) -> Ball:
    sine, cosine = arb.sin_cos_pi_fmpq(fmpq(-2 * i * j, n))
    return acb(cosine, sine) / {None: 1, "n": n, "sqrtn": arb(n).sqrt()}[scale]


def inverted(is_inverse: bool, ignored: str = "") -> dict[str, Any]:
    return {"implies": f"inverse {ignored}", "takes": when(inverse=is_inverse)}


# Past 64 bits an exact result holds Python's integers.
AS_FLOATS = ".astype(float)"

OPS = [
    named(
        "hilbert_matrix",
        hilbert,
        spelled("sp.linalg.hilbert(n)", **inverted(False, "exact")),
        spelled(f"scipy.linalg.invhilbert(n, exact=exact){AS_FLOATS}", **inverted(True)),
        spelled("jax.scipy.linalg.invhilbert(n)", **inverted(True, "exact")),
        arguments=orders(40),
        gather=places,
        choices={"inverse": (False, True), "exact": (True,)},
    ),
    named(
        "pascal_matrix",
        pascal,
        *(
            api
            for name, is_inverse in (("pascal", False), ("invpascal", True))
            for api in (
                spelled(
                    f"scipy.linalg.{name}(n, kind=kind, exact=exact){AS_FLOATS}",
                    **inverted(is_inverse),
                ),
                spelled(f"jax.scipy.linalg.{name}(n, kind=kind)", **inverted(is_inverse, "exact")),
            )
        ),
        arguments=orders(38),
        gather=places,
        choices={
            "inverse": (False, True),
            "kind": ("lower", "upper", "symmetric"),
            "exact": (False,),
        },
    ),
    named(
        "helmert_matrix",
        helmert,
        "sp.linalg.helmert(n, full=full)",
        arguments=orders(24),
        gather=contrasts,
        choices={"full": (True,)},
    ),
    named(
        "hadamard_matrix",
        lambda i, j: (-1) ** (i & j).bit_count(),
        "sp.linalg.hadamard(n, dtype=dtype)",
        arguments=orders(7, lambda doublings: 2 ** (doublings - 1)),
        gather=doubled,
        accuracy=Accuracy.EXACT,
        dtypes=SIGNED,
        choices={"dtype": SIGNED},
    ),
    named(
        "dft_matrix",
        dft,
        "scipy.linalg.dft(n, scale=scale)",
        "jax.scipy.linalg.dft(n, scale=scale, dtype=dtype)",
        arguments=orders(20),
        gather=places,
        dtypes=("int64", *COMPLEXES),
        choices={"scale": ("sqrtn", "n"), "dtype": COMPLEXES},
    ),
]
