"""Similarity transformations, and the eigenproblems of general matrices and of pairs of them."""

from typing import Any

import numpy as np

from difffuzz.catalogue.hints import hinted
from difffuzz.catalogue.linalg.problems import drawings
from difffuzz.catalogue.linalg.problems.declare import (
    MARGIN,
    Invariant,
    Sides,
    decomposition,
    norm,
    one_square,
    orthonormal,
    provided,
    regular,
    sides_of,
    sizeable,
    the_matrix,
    zeros,
)
from difffuzz.catalogue.linalg.problems.drawings import held, normal, squares, varied
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.matrices import adjoint
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape
from difffuzz.ops.api import spelled, when

REGIONS = ("lhp", "rhp", "iuc", "ouc")  # the half planes, and in and out of the unit circle
OUTPUTS = ("complex", "real")
POWERS = 4


def diagonalised(a: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eig(a)
    return values, regular(vectors, 1 / MARGIN)


def quotient(a: Array, b: Array | None) -> Array:
    """The matrix that has the pair's eigenvalues and right eigenvectors."""
    return a if b is None else np.linalg.solve(regular(b, 1 / MARGIN), a)


def power_sums(a: Array, b: Array | None = None) -> Array:
    """Of the eigenvalues, whose order is free."""
    matrix = quotient(a, b)
    sums = np.array([np.trace(np.linalg.matrix_power(matrix, n)) for n in range(POWERS)])
    return sizeable(sums + 0j, norm(matrix) ** (POWERS - 1))


def leading_projector(a: Array, b: Array | None = None, *, sort: str = "lhp") -> Array:
    """Onto the eigenvectors whose values lie in the region."""
    values, vectors = diagonalised(matrix := quotient(a, b))
    beyond = values.real if sort in ("lhp", "rhp") else abs(values) - 1
    provided((abs(beyond) > norm(matrix) * MARGIN / 2).all())
    basis = np.linalg.qr(vectors[:, (beyond < 0) == (sort in ("lhp", "iuc"))])[0]
    return np.asarray(basis @ adjoint(basis) + 0j)


def if_diagonalisable(a: Array) -> Array:
    diagonalised(a)
    return a


def if_a_regular_pair(a: Array, b: Array | None = None) -> Array:
    quotient(a, b)
    return a + 0j


def quasi_triangular(matrix: str) -> Invariant:
    """A real form is real, and keeps a block of two rows for each pair of complex eigenvalues."""
    is_real = 'output != "complex" and not ns.iscomplexobj(a)'
    real_form = f"abs(ns.tril({matrix}, -2)) + abs({matrix}.imag)"
    return zeros(f"{real_form} if {is_real} else ns.tril({matrix}, -1)")


def one_or_two_squares(a: Shape, b: Shape | None = None) -> Sides:
    return sides_of("nn nn", a, b) | {"p": POWERS}


def two_squares(a: Shape, b: Shape) -> Sides:
    return one_or_two_squares(a, b)


def pairs(*counts: int) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        batch, side = drawings.batch(d), drawings.side(d)
        a = varied(d, *batch, side, side)
        b = normal(d, *d.pick(batch, batch, ()), side, side) / side + np.eye(side) * d.pick(
            2, -1, 1
        )
        return held(d, *[a, b][: d.pick(*counts)])

    return drawing(draw)


def has_invariant(*names: str) -> Any:
    return lambda case: case.options["invariant"] in names


def is_real_made_complex(case: Case) -> bool:
    return case.dtype in FULL_FLOATS and case.options.get("output") == "complex"


def is_ordered(case: Case) -> bool:
    return case.options["invariant"] != "leading" or "sort" in case.options


def balancing_sides(
    a: Shape, *, permute: bool = True, scale: bool = True, separate: bool = False
) -> Sides:
    return one_square(a)


@drawing
def unbalanced(d: Drawing) -> Drawn:
    side, invariant = drawings.side(d), d.pick(*BALANCING)
    a, order = normal(d, *drawings.batch(d), side, side), d.rng().permutation(side)
    if invariant != "balanced":
        a = np.triu(a) if invariant == "isolated" else a * (d.rng().random(a.shape) < 0.6)
    weights = 2.0 ** d.rng().integers(-5, 6, side)
    options = d.some(permute=d.flip(), scale=d.flip(), separate=True)
    options |= {"unscaled": {"scale": False}, "unpermuted": {"permute": False}}.get(invariant, {})
    options |= {"balanced": {"scale": True}, "isolated": {"permute": True}}.get(invariant, {})
    a = (a * weights / weights[:, None])[..., order, :][..., order]
    return held(d, a, invariant=invariant, **options)


def if_unscaled(a: Array, *, scale: bool = True) -> Array:
    provided(not scale)
    return np.ones(len(a))


def if_unpermuted(a: Array, *, permute: bool = True) -> Array:
    provided(not permute)
    return np.eye(len(a))


def if_balanced(a: Array, *, scale: bool = True) -> Array:
    provided(scale and a.all() and abs(a).max() < abs(a).min() * 2**30)
    return np.ones(len(a))


def if_isolated(a: Array, *, permute: bool = True) -> Array:
    """Without a cycle among its other elements, some order makes it triangular."""
    links = (a != 0) * (1 - np.eye(len(a)))
    provided(permute and not np.linalg.matrix_power(links, len(a)).any())
    return np.zeros(a.shape)


ROWS, COLUMNS = (f"ns.linalg.norm(balanced, axis={axis})" for axis in (-1, -2))
BALANCING = {
    "product": the_matrix("t @ balanced @ ns.linalg.inv(t)"),
    "unscaled": Invariant("abs(t).sum(-1)", if_unscaled, "n"),
    "unpermuted": Invariant("ns.sign(t)", if_unpermuted, "nn"),
    "balanced": Invariant(f"1.0 * (abs(ns.log2({ROWS} / {COLUMNS})) < 2)", if_balanced, "n"),
    "isolated": Invariant("ns.tril(balanced, -1)", if_isolated, "nn"),
}
FROM_PARTS = "ns.eye(shapes[0][-1])[t[..., 1, :].astype(int)].mT * t[..., :1, :]"

WORK = "lwork=64 * shapes[0][-1] if roomy else omitted"
ROOMY = {"roomy": (True,)}
POWER_SUMS = Invariant(
    f"(w[..., None] ** ns.arange({POWERS})).sum(-2).astype(w.dtype)", power_sums, "p"
)
IN_REGION = (
    'w.real > 0 if sort == "rhp" else abs(w) < 1 if sort == "iuc" else '
    'abs(w) > 1 if sort == "ouc" else w.real < 0'
)
FROM_HOMOGENEOUS = "w = w[..., 0, :] / w[..., 1, :] if homogeneous else w"
PENCIL = "(a @ v - (v if b is None else b @ v) * w[..., None, :])"
LEFT_PENCIL = "(u @ a - (u if b is None else u @ b) * w[..., None])"
UNIT_ROWS = "(u / ns.linalg.norm(u, axis=-2, keepdims=True)).mT.conj()"
SIDES_WANTED = (
    'left=True if invariant == "left" or both else omitted, '
    'right=False if invariant in ("left", "powers") and not both else omitted'
)
UNPACKED = (
    'w, u, v = w if both else (w, None, None) if invariant == "powers" else (w[0], w[1], w[1])'
)

OPS = [
    decomposition(
        "schur_sorted",
        [
            hinted(
                f"t, z, *count = scipy.linalg.schur(a, output=output, sort=sort, {WORK})",
                "a",
                takes=is_ordered,
            ),
            spelled(
                "t, z = jax.scipy.linalg.schur(a, output=output)",
                implies="roomy sort",
                takes=has_invariant("product", "unitary", "triangle"),
            ),
            hinted(
                "t, z = sp.linalg.rsf2csf(*sp.linalg.schur(a))",
                implies="roomy sort",
                takes=lambda case: (
                    is_real_made_complex(case) and not has_invariant("leading")(case)
                ),
            ),
        ],
        {
            "product": Invariant("z @ t @ z.mT.conj() + 0j", if_a_regular_pair, "nn"),
            "unitary": orthonormal("z"),
            "triangle": quasi_triangular("t"),
            "leading": Invariant(
                "z * (ns.arange(shapes[0][-1]) < ns.array(count[0])[..., None, None]) "
                "@ z.mT.conj() + 0j",
                leading_projector,
                "nn",
            ),
        },
        arguments=squares(),
        sides=one_square,
        choices={"output": OUTPUTS, "sort": REGIONS, **ROOMY},
    ),
    decomposition(
        "qz",
        [
            hinted(
                f"s, t, q, z = scipy.linalg.qz(a, b, output=output, {WORK})",
                "a b",
                implies="sort",
                takes=lambda case: not has_invariant("powers", "leading")(case),
            ),
            hinted(
                "s, t, alpha, beta, q, z = scipy.linalg.ordqz(a, b, sort=sort, output=output); "
                "w = alpha / beta + 0j",
                "a b",
                implies="roomy",
            ),
        ],
        {
            "first": Invariant("q @ s @ z.mT.conj() + 0j", lambda a, b: a + 0j, "nn"),
            "second": Invariant("q @ t @ z.mT.conj() + 0j", lambda a, b: b + 0j, "nn"),
            "left-unitary": orthonormal("q"),
            "right-unitary": orthonormal("z"),
            "first-triangle": quasi_triangular("s"),
            "second-triangle": zeros("ns.tril(t, -1)"),
            "powers": POWER_SUMS,
            "leading": Invariant(
                f"z * ({IN_REGION})[..., None, :] @ z.mT.conj() + 0j", leading_projector, "nn"
            ),
        },
        arguments=pairs(2),
        sides=two_squares,
        choices={"output": OUTPUTS, "sort": REGIONS, **ROOMY},
    ),
    decomposition(
        "eig_generalised",
        [
            hinted(
                f"w = scipy.linalg.eig(a, b=b, {SIDES_WANTED}, homogeneous_eigvals=homogeneous); "
                f"{UNPACKED}; {FROM_HOMOGENEOUS}; "
                f'u = {UNIT_ROWS} if invariant == "left" else u',
                "a b",
            ),
            hinted(
                "w = scipy.linalg.eigvals(a, b=b, homogeneous_eigvals=homogeneous); "
                + FROM_HOMOGENEOUS,
                "a",
                implies="both",
                takes=when(invariant="powers"),
            ),
        ],
        {
            "powers": POWER_SUMS,
            # A residual is added to the matrix, whose size it is measured against.
            "right": Invariant(f"a + {PENCIL}", if_a_regular_pair, "nn"),
            "left": Invariant(f"a + {LEFT_PENCIL}", if_a_regular_pair, "nn"),
            "unit": Invariant(
                "ns.linalg.norm(v, axis=-2)", lambda a, b=None: np.ones(len(quotient(a, b))), "n"
            ),
        },
        arguments=pairs(2, 1),
        sides=one_or_two_squares,
        choices={"homogeneous": (True,), "both": (True,)},
    ),
    decomposition(
        "hessenberg_form",
        [
            hinted(
                "form = sp.linalg.hessenberg(a, calc_q=omitted if alone else True); "
                "form, q = (form, sp.linalg.hessenberg(a, calc_q=True)[1]) if alone else form",
                "a",
            )
        ],
        {
            "product": the_matrix("q @ form @ q.mT.conj()"),
            "unitary": orthonormal("q"),
            "triangle": zeros("ns.tril(form, -2)"),
        },
        arguments=squares(),
        sides=one_square,
        choices={"alone": (True,)},
    ),
    decomposition(
        "real_block_diagonal",
        ["w, v = scipy.linalg.cdf2rdf(*ns.linalg.eig(a))"],
        {
            "product": Invariant(
                "v.real @ w.real @ ns.linalg.inv(v.real)", if_diagonalisable, "nn"
            ),
            "blocks": zeros("abs(ns.tril(w, -2) + ns.triu(w, 2)) + abs(w.imag) + abs(v.imag)"),
        },
        arguments=squares(entries=normal),
        sides=one_square,
        dtypes=FULL_FLOATS,
    ),
    decomposition(
        "matrix_balance",
        [
            hinted(
                "balanced, t = scipy.linalg.matrix_balance(a, permute=permute, scale=scale, "
                "separate=separate); t = ns.asarray(t); "
                f"t = {FROM_PARTS} if separate else t; t = t.astype(a.real.dtype)",
                "a",
                checks=False,
            )
        ],
        BALANCING,
        arguments=unbalanced,
        sides=balancing_sides,
    ),
]
