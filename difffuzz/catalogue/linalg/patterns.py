"""Questions about a matrix's pattern: its bands, and whether it is its own mirror image."""

import numpy as np

from difffuzz.exact.number import Unspecified
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import FULL_PRECISION, Array, kind
from difffuzz.ops.api import spelled, when
from difffuzz.ops.gathers import Gathered, need, spread
from difffuzz.ops.op import Accuracy, ResultDtype, family

NEAR = 1e-3  # of a tolerance. Rounding decides a difference that is as near to it

asked = family("linalg", accuracy=Accuracy.EXACT, is_structured=True, finite_only=True)


def whole_numbers(d: Drawing, rows: int, columns: int) -> Array:
    shape = (2, *d.pick((), (), (), (2,), (2, 3)), rows, columns)
    real, imag = d.rng().integers(-4, 5, shape)
    return np.asarray(real + 1j * imag if kind(d.dtype) == "complex" else real)


def plain(x: Array) -> Array:
    return np.reshape([number.plain for number in x.flat], x.shape)


@drawing
def banded(d: Drawing) -> Drawn:
    a = whole_numbers(d, *d.integers(2, 1, 7))
    a = a * (d.rng().random(a.shape) < d.pick(1, 0.5, 0.15))
    return [d.holding(np.tril(np.triu(a, -d.integer(0, 6)), d.integer(0, 6)))], {}


def below_and_above(a: Array) -> Gathered:
    need(a.ndim > 1 and a.size, "there is no matrix")
    shape = (*a.shape[:-2], 2)
    return Gathered(shape, [spread(shape, a, 2, 1)], lambda at: (at[-1],))


def bandwidth(is_above: int, x: Array) -> int:
    rows, columns = np.nonzero(plain(x))
    return int((columns - rows if is_above else rows - columns).max(initial=0))


@drawing
def nearly_mirrored(d: Drawing) -> Drawn:
    side = d.integer(1, 5)
    a = whole_numbers(d, side, side)
    a = a + (a.mT.conj() if d.flip() else a.mT)
    slip = d.pick(0, 1, 3, 1j if kind(d.dtype) == "complex" else 1)
    a[..., d.integer(0, side - 1), d.integer(0, side - 1)] += slip
    return [d.holding(a)], {}


def whole_squares(a: Array) -> Gathered:
    need(a.ndim > 1 and a.size and a.shape[-1] == a.shape[-2], "the matrix is not square")
    return Gathered(a.shape[:-2], [a])


def is_mirrored(x: Array, *, hermitian: bool, atol: float = 0, rtol: float = 0) -> bool:
    a = plain(x)
    mirror = a.T.conj() if hermitian else a.T
    if not (atol or rtol):
        return bool((a == mirror).all())
    with np.errstate(all="ignore"):
        gaps, allowed = abs(a - mirror), atol + rtol * abs(mirror)
    if abs(a).max() > 1 / NEAR or (abs(gaps - allowed) < NEAR * allowed).any():
        raise Unspecified("rounding decides")
    return bool((gaps <= allowed).all())


OPS = [
    asked(
        "bandwidth",
        bandwidth,
        "ns.stack(scipy.linalg.bandwidth(a), -1)",
        arguments=banded,
        gather=below_and_above,
        dtypes=(*FULL_PRECISION, "int64", "int8", "uint16", "bool"),
        result_dtype=ResultDtype.WHOLE,
    ),
    asked(
        "is_mirrored",
        is_mirrored,
        *(
            spelled(
                f"ns.asarray(scipy.linalg.{name}(a, atol=atol, rtol=rtol))",
                implies="hermitian",
                takes=when(hermitian=name == "ishermitian"),
            )
            for name in ("issymmetric", "ishermitian")
        ),
        arguments=nearly_mirrored,
        gather=whole_squares,
        dtypes=(*FULL_PRECISION, "int64", "int32"),
        result_dtype=ResultDtype.BOOL,
        choices={"hermitian": (False, True), "atol": (1.5, 0.4), "rtol": (0.3, 0.07)},
    ),
]
