"""What follows from singular vectors: subspaces, pseudo-inverses and nearest unitary matrices."""

from typing import Any

import numpy as np

from difffuzz.catalogue.hints import hinted
from difffuzz.catalogue.linalg import cut_offs
from difffuzz.catalogue.linalg.problems import drawings
from difffuzz.catalogue.linalg.problems.declare import (
    MARGIN,
    Invariant,
    Sides,
    choosing,
    decomposition,
    norm,
    one_matrix,
    orthonormal,
    problem,
    provided,
    regular,
    sides_of,
    sizeable,
    the_matrix,
)
from difffuzz.catalogue.linalg.problems.drawings import held, normal, with_junk
from difffuzz.catalogue.linalg.problems.storage import mirrored
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.matrices import adjoint
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import spelled, when
from difffuzz.ops.gathers import need
from difffuzz.ops.op import ResultDtype

CUT_OFFS = (0.2, 0.5, 0.08)
DRIVERS = ("gesvd", "gesdd")


def truncated(a: Array, atol: float = 0, rtol: float = 0) -> tuple[Array, Array, Array]:
    """The SVD without the values under the cut-off. By default, zero lines alone cost rank."""
    u, values, vh = np.linalg.svd(a, full_matrices=False)
    cut_off, gap = atol + rtol * values[0], values[0] * MARGIN
    rank = (values > cut_off).sum() if cut_off else min(a.any(0).sum(), a.any(1).sum())
    provided(not cut_off or (abs(values - cut_off) > gap / 8).all())
    provided(not rank or values[rank - 1] - np.append(values, 0)[rank] > gap)
    return u[:, :rank], values[:rank], vh[:rank]


def graded(d: Drawing, batch: Shape, rows: int, columns: int, *, hermitian: bool = False) -> Array:
    a = cut_offs.graded(d, batch, rows, columns, hermitian=hermitian).values
    if d.sometimes():
        kept = np.arange(columns) != d.integer(0, columns - 1)
        return np.asarray(a * kept * (kept[:, None] if hermitian else 1))
    return a


@drawing
def spanning(d: Drawing) -> Drawn:
    return held(d, graded(d, d.pick((), (), (), (), (1,), (2,)), *d.integers(2, 1, 5)))


def subspace_shape(a: Shape, *, space: str) -> Shape:
    return (sides_of("mn", a)["m" if space == "range" else "n"],) * 2


def projector(a: Array, *, space: str, rcond: float = 0) -> Array:
    u, _, vh = truncated(a, rtol=rcond)
    if space == "range":
        return np.asarray(u @ adjoint(u))
    return np.asarray((np.eye(a.shape[1]) - adjoint(vh) @ vh) * (len(vh) < a.shape[1]))


@drawing
def to_be_inverted(d: Drawing) -> Drawn:
    batch, (rows, columns) = drawings.batch(d), d.integers(2, 1, 4)
    if d.flip():
        return held(d, graded(d, batch, rows, columns))
    options = d.some(lower=False)
    a = with_junk(d, graded(d, batch, rows, rows, hermitian=True), lower=not options)
    return held(d, a, hermitian=True, **options)


def inverted_sides(a: Shape, *, hermitian: bool = False, lower: bool = True) -> Sides:
    return sides_of("nn", a) | one_matrix(a) if hermitian else one_matrix(a)


def pseudo_inverse(
    a: Array, *, atol: float = 0, rtol: float = 0, hermitian: bool = False, lower: bool = True
) -> Array:
    # By default, an eigenvalue that is zero in theory may come out on either side of the cut-off.
    a = mirrored(a, lower=lower) if hermitian else a
    u, values, vh = truncated(a, atol, rtol)
    provided(not hermitian or atol or rtol or len(values) == len(a))
    return adjoint(u / values @ vh)


def kept_rank(
    a: Array, *, atol: float = 0, rtol: float = 0, hermitian: bool = False, lower: bool = True
) -> Any:
    inverse = pseudo_inverse(a, atol=atol, rtol=rtol, hermitian=hermitian, lower=lower)
    return np.linalg.matrix_rank(inverse, rtol=MARGIN / 8)


def same_rows(*, is_tall: bool = False, is_alike: bool = False) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        batch, first = drawings.batch(d), d.integer(1, 4)
        second = first if is_alike else d.integer(1, 4)
        rows = max(first, second) + d.integer(0, 4) if is_tall else d.integer(1, 6)
        return held(d, normal(d, *batch, rows, first), normal(d, *batch, rows, second))

    return drawing(draw)


def fitting_sides(a: Shape, b: Shape) -> Sides:
    return sides_of("mn mr", a, b) | one_matrix(a)


def fitted(a: Array, b: Array, *, cond: float = 0) -> Array:
    inverse = pseudo_inverse(a, rtol=cond)
    provided(cond or len(truncated(a)[1]) == min(a.shape))
    return sizeable(inverse @ b, norm(inverse) * norm(b))


def residues(a: Array, b: Array, *, cond: float = 0) -> Any:
    provided(len(a) > a.shape[1] == kept_rank(a, rtol=cond))
    return sizeable(np.sum(abs(a @ fitted(a, b, cond=cond) - b) ** 2), norm(b) ** 2)


def fitted_rank(a: Array, b: Array, *, cond: float = 0) -> Any:
    fitted(a, b, cond=cond)
    return kept_rank(a, rtol=cond)


def suits_its_driver(case: Case) -> bool:
    """One works by a pivoted QR. It cuts off by another measure, and has no singular values."""
    is_plain = "cond" not in case.options and case.options["invariant"] in ("solution", "rank")
    return is_plain or case.options.get("driver") != "gelsy"


def angles_shape(a: Shape, b: Shape) -> Shape:
    sides = sides_of("mn mk", a, b)
    need(sides["m"] >= max(a[1], b[1]), "the columns are dependent")
    return (min(a[1], b[1]),)


def has_full_rank(case: Case) -> bool:
    """Otherwise there are fewer angles."""
    arrays = [x.values for x in case.operands]
    return all(np.isfinite(x).all() and (np.linalg.cond(x) < 1 / MARGIN).all() for x in arrays)


def angles(a: Array, b: Array) -> Array:
    few, many = sorted((np.linalg.qr(x)[0] for x in (a, b)), key=np.size)
    inside = adjoint(many) @ few
    sines, cosines = np.linalg.svdvals(few - many @ inside), np.linalg.svdvals(inside)[::-1]
    return sizeable(np.arctan2(sines, cosines), 1)


def nearest_unitary(a: Array, beside: float = 0) -> Array:
    u, _, vh = np.linalg.svd(regular(a, beside=beside), full_matrices=False)
    return np.asarray(u @ vh)


def stretch(a: Array, *, side: str = "right") -> Array:
    u = nearest_unitary(a)
    return np.asarray(adjoint(u) @ a if side == "right" else a @ adjoint(u))


def polar_sides(a: Shape, *, side: str = "right") -> Sides:
    return one_matrix(a) | {"p": a[side == "right"]}


def suits_its_method(case: Case) -> bool:
    """JAX's iteration is for a tall matrix from the right, and a wide one from the left."""
    rows, columns = case.operands[0].shape[-2:]
    return case.options.get("method") == "svd" or when(side="right")(case) == (rows >= columns)


def total_stretch(a: Array, b: Array) -> Any:
    return sizeable(np.linalg.svdvals(adjoint(a) @ b).sum(), norm(a) * norm(b))


FEWER = "min(shapes[0][-2:])"
CUT = 'atol=atol, rtol=rtol, return_rank=True if with_rank or invariant == "rank" else omitted'
UNPACKED = 'x, count = x if with_rank or invariant == "rank" else (x, None)'

OPS = [
    decomposition(
        "svd_by_driver",
        [
            hinted(
                "s = sp.linalg.svd(a, full_matrices=full_matrices, lapack_driver=driver, "
                'compute_uv=False if invariant == "values" else omitted); '
                'u, s, vh = (None, s, None) if invariant == "values" else s',
                "a",
            ),
            hinted(
                "s = scipy.linalg.svdvals(a)",
                "a",
                implies="driver full_matrices",
                takes=when(invariant="values"),
            ),
        ],
        {
            "values": Invariant("s", lambda a: np.linalg.svdvals(a), "k"),
            "product": the_matrix(
                f"u[..., :{FEWER}] * s[..., None, :] @ vh[..., :{FEWER}, :]", "mn"
            ),
            "left": orthonormal("u", f"{FEWER} if full_matrices is False else shapes[0][-2]"),
            "right": orthonormal("vh.mT", f"{FEWER} if full_matrices is False else shapes[0][-1]"),
        },
        arguments=drawings.rectangles,
        sides=one_matrix,
        choices={"driver": DRIVERS, "full_matrices": (False,)},
    ),
    problem(
        "subspace",
        projector,
        # The basis is free, so the projector is judged. Only an orthonormal one gives it.
        spelled(
            "q = scipy.linalg.orth(a, rcond=rcond); q @ q.mT.conj()",
            implies="space driver",
            takes=when(space="range"),
        ),
        hinted(
            "q = scipy.linalg.null_space(a, rcond=rcond, lapack_driver=driver); q @ q.mT.conj()",
            "a",
            **choosing("space", "null"),
        ),
        arguments=spanning,
        shape=subspace_shape,
        choices={"space": ("range", "null"), "rcond": CUT_OFFS, "driver": DRIVERS},
    ),
    decomposition(
        "pinv_with_rank",
        [
            hinted(f"x = scipy.linalg.pinv(a, {CUT}); {UNPACKED}", **choosing("hermitian", None)),
            hinted(
                f"x = scipy.linalg.pinvh(a, lower=lower, {CUT}); {UNPACKED}",
                **choosing("hermitian", True),
            ),
        ],
        {
            "inverse": Invariant("x", pseudo_inverse, "nm"),
            "rank": Invariant("ns.asarray(count)", kept_rank, ""),
        },
        arguments=to_be_inverted,
        sides=inverted_sides,
        choices={"atol": CUT_OFFS, "rtol": CUT_OFFS, "with_rank": (True,)},
    ),
    decomposition(
        "lstsq_in_full",
        [
            hinted(
                "x, left, count, s = scipy.linalg.lstsq(a, b, cond=cond, lapack_driver=driver)",
                "a b",
            )
        ],
        {
            "solution": Invariant("x", fitted, "nr"),
            "residues": Invariant("left.sum(-1)", residues, ""),
            "rank": Invariant("ns.asarray(count)", fitted_rank, ""),
            "values": Invariant("s", lambda a, b: np.linalg.svdvals(a), "k"),
        },
        arguments=same_rows(),
        sides=fitting_sides,
        requires=suits_its_driver,
        choices={"cond": CUT_OFFS, "driver": ("gelss", "gelsy", "gelsd")},
    ),
    problem(
        "subspace_angles",
        angles,
        "scipy.linalg.subspace_angles(a, b)",
        arguments=same_rows(is_tall=True),
        shape=angles_shape,
        requires=has_full_rank,
        result_dtype=ResultDtype.COMPONENT,
    ),
    decomposition(
        "polar_decomposition",
        [
            spelled("u, p = scipy.linalg.polar(a, side=side)", implies="method patient"),
            spelled(
                "u, p = jax.scipy.linalg.polar(a, side=side, method=method, "
                "eps=float(ns.finfo(a.dtype).eps) if patient else omitted, "
                "max_iterations=20 if patient else omitted)",
                takes=suits_its_method,
            ),
        ],
        {
            "unitary": Invariant("u", nearest_unitary, "mn"),
            "definite": Invariant("p", stretch, "pp"),
        },
        arguments=drawings.rectangles,
        sides=polar_sides,
        choices={
            "side": ("left", "right"),
            "method": ("svd", "qdwh"),
            "patient": (False, False, True),
        },
    ),
    decomposition(
        "orthogonal_procrustes",
        [hinted("r, total = scipy.linalg.orthogonal_procrustes(a, b)")],
        {
            "rotation": Invariant(
                "r", lambda a, b: nearest_unitary(adjoint(a) @ b, norm(a) * norm(b)), "nn"
            ),
            "scale": Invariant("ns.asarray(total)", total_stretch, ""),
        },
        arguments=same_rows(is_tall=True, is_alike=True),
        sides=lambda a, b: sides_of("mn mn", a, b),
    ),
]
