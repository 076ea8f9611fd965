"""Ranks, pseudo-inverses and least squares, with a cut-off that drops singular values."""

from collections.abc import Callable
from typing import Any

import numpy as np

from difffuzz.catalogue.linalg.declare import is_hermitian
from difffuzz.generate import matrices as drawn
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import FULL_PRECISION, Array, Shape, cast, kind
from difffuzz.ops.api import of_ranks, spelled
from difffuzz.ops.gathers import need, reading_everything
from difffuzz.ops.op import ResultDtype, family
from difffuzz.oracles.reference import Reference

CUT_OFFS = (0.2, 0.6, 0.03)
NEAR = 0.02  # of the cut-off. A singular value as near to it may fall on either side
LEAST_SHARE = 1e-3  # of the largest. Each library's default cut-off is far under it
SOLUTION, RESIDUALS, RANK, VALUES = range(4)

# The libraries' derivatives take the values that are dropped to be zeros.
truncating = family(
    "linalg", dtypes=FULL_PRECISION, finite_only=True, is_structured=True, differentiable=False
)


def kept(a: Array, atol: float, rtol: float) -> Array | None:
    """Which singular values count. None where rounding or a default decides."""
    if not np.isfinite(a).all():
        return None
    values = np.linalg.svdvals(a)
    cut_off = np.maximum(atol, rtol * values[..., :1])
    is_kept = values > cut_off
    is_in_doubt = is_kept & (values < LEAST_SHARE * values[..., :1])
    return None if (is_in_doubt | (abs(values - cut_off) <= NEAR * cut_off)).any() else is_kept


def rank(a: Array, *, atol: float = 0, rtol: float = 0, rcond: float = 0) -> Array | None:
    is_kept = kept(a, atol, rtol or rcond)
    return None if is_kept is None else is_kept.sum(-1)


def pinv(a: Array, *, atol: float = 0, rtol: float = 0, rcond: float = 0) -> Array | None:
    if (is_kept := kept(a, atol, rtol or rcond)) is None:
        return None
    u, values, vh = np.linalg.svd(a, full_matrices=False)
    return drawn.adjoint(u * np.where(is_kept, 1 / values, 0)[..., None, :] @ vh)


def lstsq(a: Array, b: Array, *, part: int, rcond: float = 0) -> Array | None:
    if (inverse := pinv(a, rcond=rcond)) is None:
        return None
    residuals = (abs(a @ inverse @ b - b) ** 2).sum(-2)
    return (inverse @ b, residuals, rank(a, rcond=rcond), np.linalg.svdvals(a))[part]


def with_cut_off(shape_of: Callable[[Shape], Shape]) -> Any:
    def shape(
        a: Array, *, atol: float = 0, rtol: float = 0, rcond: float = 0, hermitian: bool = False
    ) -> Shape:
        need(a.ndim > 1 and min(a.shape[-2:]), "the matrix is empty")
        need(min(atol, rtol, rcond) >= 0, "a cut-off is negative")
        need(not (rcond and (atol or rtol)), "`rcond` stands in for the others")
        return shape_of(a.shape)

    return reading_everything(shape)


def lstsq_shape(
    a: Array, b: Array, *, part: int, rcond: float = 0, as_numpy: bool = False
) -> Shape:
    *batch, rows, columns = a.shape
    need(a.shape[:-1] == b.shape[:-1] and rows * columns * b.shape[-1], "the sides differ")
    need(rcond >= 0, "the cut-off is negative")
    need(part != RESIDUALS or (rows > columns and not rcond), "there are no residuals")
    cores = ((columns, b.shape[-1]), b.shape[-1:], (), (min(rows, columns),))
    return (*batch, *cores[part])


def graded(d: Drawing, batch: Shape, rows: int, columns: int, *, hermitian: bool = False) -> Dense:
    """Singular values on both sides of each cut-off, whether that is relative or absolute."""
    rng, count = d.rng(), min(rows, columns)

    def unitary(side: int) -> Array:
        real, imag = rng.standard_normal((2, *batch, side, count))
        return np.linalg.qr(real + 1j * imag if kind(d.dtype) == "complex" else real)[0]

    values = 2 ** (rng.uniform(-6, 0, (*batch, 1, count)) + rng.uniform(-1, 4, (*batch, 1, 1)))
    left = unitary(rows)
    if not hermitian:
        return d.holding(left * values @ drawn.adjoint(unitary(columns)))
    signed = values * rng.choice([-0.5, 0.5], values.shape)
    return d.holding(drawn.hermitian(left * signed @ drawn.adjoint(left)))


@drawing
def matrices_and_cut_offs(d: Drawing) -> Drawn:
    rows, hermitian = d.integer(1, 5), d.pick(False, False, True)
    columns = rows if hermitian else d.integer(1, 5)
    names = d.pick(("rtol",), ("rcond",), ("atol",), ("atol", "rtol"), ("rtol",), ("rcond",), ())
    options = {name: d.pick(*CUT_OFFS) for name in names}
    a = graded(d, drawn.draw_batch(d, rows), rows, columns, hermitian=hermitian)
    return [a], {**options, "hermitian": True} if hermitian else options


@drawing
def systems_and_cut_offs(d: Drawing) -> Drawn:
    part, columns = d.pick(SOLUTION, SOLUTION, RESIDUALS, RANK, VALUES), d.integer(1, 4)
    rows = d.integer(columns + 1 if part == RESIDUALS else 1, 5)
    batch = d.pick((), (), (), (2,))
    operands = [graded(d, batch, rows, n) for n in (columns, d.integer(1, 3))]
    options = d.some(as_numpy=True) if part == RESIDUALS else d.some(rcond=d.pick(*CUT_OFFS))
    return operands, {"part": part, **options}


def is_as_claimed(case: Case) -> bool:
    a = case.operands[0]
    return not case.options.get("hermitian") or (a.shape[-1] == a.shape[-2] and is_hermitian(case))


def has_its_part(case: Case) -> bool:
    """The libraries give no residuals for a matrix of less than full rank."""
    if case.options["part"] != RESIDUALS:
        return True
    return kept(cast(case.operands[0].values, "complex128"), 0, 0) is not None


def suits_the_driver(case: Case) -> bool:
    """Only those that work by the SVD give every part, and cut off by singular values."""
    is_plain = case.options["part"] == SOLUTION and "rcond" not in case.options
    return is_plain or case.options.get("driver") in ("gelsd", "gelss")


HERMITIAN = "hermitian=hermitian"
ONE_MATRIX: dict[str, Any] = {"arguments": matrices_and_cut_offs, "requires": is_as_claimed}

OPS = [
    truncating(
        "pinv_with_cut_off",
        None,
        f"torch.linalg.pinv(a, atol=atol, rtol=rtol, rcond=rcond, {HERMITIAN})",
        f"xp.linalg.pinv(a, rtol=rtol, rcond=rcond, {HERMITIAN})",
        "torch.pinverse(a, rcond=rcond)",
        gather=with_cut_off(lambda a: (*a[:-2], a[-1], a[-2])),
        oracles=[Reference(pinv)],
        **ONE_MATRIX,
    ),
    truncating(
        "rank_with_cut_off",
        None,
        f"torch.linalg.matrix_rank(a, atol=atol, rtol=rtol, {HERMITIAN})",
        f"jax.numpy.linalg.matrix_rank(a, rtol=rtol, tol=rcond, {HERMITIAN})",
        spelled(
            f"numpy.linalg.matrix_rank(a, tol=atol, rtol=rtol, {HERMITIAN})",
            takes=lambda case: not {"atol", "rtol"} <= case.options.keys(),
        ),
        gather=with_cut_off(lambda a: a[:-2]),
        oracles=[Reference(rank)],
        result_dtype=ResultDtype.WHOLE,
        **ONE_MATRIX,
    ),
    truncating(
        "lstsq_with_cut_off",
        None,
        spelled(
            "torch.linalg.lstsq(a, b, rcond=rcond, driver=driver)[part]", takes=suits_the_driver
        ),
        spelled("numpy.linalg.lstsq(a, b, rcond=rcond)[part]", takes=of_ranks(2, 2)),
        spelled(
            "jax.numpy.linalg.lstsq(a, b, rcond=rcond, numpy_resid=as_numpy)[part]",
            takes=of_ranks(2, 2),
        ),
        arguments=systems_and_cut_offs,
        gather=reading_everything(lstsq_shape),
        requires=has_its_part,
        oracles=[Reference(lstsq)],
        result_dtype=ResultDtype.UNRULED,
        choices={
            "part": (SOLUTION, RESIDUALS, RANK, VALUES),
            "driver": ("gelsd", "gelss", "gelsy", "gels"),
        },
    ),
]
