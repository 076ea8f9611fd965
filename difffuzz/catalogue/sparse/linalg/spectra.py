"""A few eigenvalues or singular values of a sparse matrix.

They are sorted, and with `vectors` each has its residual added, which a true pair leaves at zero.
"""

from typing import Any

import numpy as np

from difffuzz.catalogue.sparse.linalg.declare import (
    ITERATIVE,
    MAX_SIDE,
    dominant,
    draw_side,
    entries,
    is_definite,
    is_regular,
    linalg,
    of_sparse_matrices,
    scattered,
    square,
    stored,
)
from difffuzz.catalogue.sparse.linalg.iterations import is_self_adjoint
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import need

MIN_GAP = 1e-2
# What each choice takes the largest of.
KEYS: dict[str, Any] = {
    "LM": np.abs,
    "SM": lambda x: -np.abs(x),
    "LR": np.real,
    "SR": lambda x: -np.real(x),
}
VECTORS = {"vectors": (True,)}


def connected(d: Drawing, rows: int, columns: int) -> Array:
    """A full band keeps its values apart."""
    return np.asarray(
        scattered(d, rows, columns) + np.tril(np.triu(entries(d, rows, columns), -1), 1)
    )


def how_many(d: Drawing, most: int) -> dict[str, int]:
    return {} if most >= 6 and d.flip() else {"k": d.integer(1, min(most, 3))}


@drawing
def eigenproblem(d: Drawing) -> Drawn:
    side = d.pick(5, 4, 8, 10, 16)
    a, b = connected(d, side, side), scattered(d, side, side)
    matrices = [a + a.conj().T if d.pick(True, True, False) else a]
    matrices += [dominant(d, b + b.conj().T, is_positive=True)] * d.sometimes()
    options = how_many(d, side - 2) | ({"sigma": d.pick(1, 0, -2)} if d.pick(0, 0, 1) else {})
    return [stored(d, x) for x in matrices], options


def some_eigenvalues(
    a: Array, b: Array | None = None, *, k: int = 6, sigma: int | None = None
) -> Shape:
    need(0 < k < square(a)[0] - 1 and (b is None or b.shape == a.shape), "there are not so many")
    return (k,)


def selected(values: Array, ranked: Array, k: int, which: str) -> Any:
    """None where an iteration may miss one: a repeated value, or a near tie for the last place."""
    keys = KEYS[which](ranked)
    order = np.argsort(-keys)
    gaps = np.abs(values[:, None] - values) + np.eye(len(values))
    if min(gaps.min(), keys[order[k - 1]] - keys[order[k]]) < MIN_GAP:
        return None
    return np.sort(values[order[:k]].real + values[order[:k]].imag / 2)


def eigenvalues(
    a: Array, b: Array | None = None, *, k: int = 6, sigma: int | None = None, which: str = "LM"
) -> Any:
    """With a shift, `which` goes by the reciprocals of the distances from it."""
    b = np.eye(len(a)) if b is None else b
    if not (is_definite(b) and is_regular(a) and is_regular(a - (sigma or 0) * b)):
        return None
    values = np.linalg.eigvals(np.linalg.solve(b, a))
    return selected(values, values if sigma is None else 1 / (values - sigma), k, which)


def from_pairs(making: str) -> str:
    residuals = "ns.linalg.norm(a @ v - (v if b is None else b @ v) * w, axis=0)"
    return f"w, v = {making}\n w = w + {residuals} / ns.linalg.norm(v, axis=0)"


def arpack(name: str, which: str, **details: Any) -> Api:
    text = f"{{}}(a, k=k, M=b, sigma=sigma, which={which}, rng=0"
    return linalg(
        name,
        f"if vectors:\n {from_pairs(f'{text})')}\nelse:\n w = {text}, return_eigenvectors=False)\n"
        "ns.sort(w.real + w.imag / 2).astype(ns.float32)",
        **details,
    )


def wants_an_end(case: Case) -> bool:
    return is_self_adjoint(case) and case.options.get("which") in ("LR", "SR")


@drawing
def rectangle(d: Drawing) -> Drawn:
    rows, columns = (min(draw_side(d, 3), 12) for _ in range(2))
    return [stored(d, connected(d, rows, columns))], how_many(d, min(rows, columns) - 2)


def some_singular_values(a: Array, *, k: int = 6) -> Shape:
    need(a.ndim == 2 and 0 < k < min(a.shape) - 1 and max(a.shape) <= MAX_SIDE, "there are too few")
    return (k,)


def singular_values(a: Array, *, k: int = 6, which: str = "LM") -> Any:
    return selected(values := np.linalg.svdvals(a), values, k, which) if is_regular(a) else None


START = "ns.random.default_rng(0).normal(size=(shapes[0][0], k)).astype(a.dtype)"
LOBPCG = f"{{}}(a, {START}, B=b, tol=1e-7, maxiter=500, largest=which == 'LR')[0]"
SVDS = "{}(a, k=k, which=which, solver=solver, rng=0"
TRIPLES = f"u, s, vh = {SVDS})\n s = s + ns.linalg.norm(a @ vh.conj().T - u * s, axis=0)"

OPS = [
    of_sparse_matrices(
        "eigenvalues",
        eigenproblem,
        some_eigenvalues,
        eigenvalues,
        arpack("eigs", "which"),
        arpack("eigsh", "which.replace('R', 'A') if which else omitted", takes=is_self_adjoint),
        linalg("lobpcg", f"ns.sort({LOBPCG}).astype(ns.float32)", "vectors", takes=wants_an_end),
        choices={"which": tuple(KEYS), **VECTORS},
        **ITERATIVE,
    ),
    of_sparse_matrices(
        "singular_values",
        rectangle,
        some_singular_values,
        singular_values,
        linalg(
            "svds",
            f"if vectors:\n {TRIPLES}\nelse:\n s = {SVDS}, return_singular_vectors=False)\n"
            "ns.sort(s).astype(ns.float32)",
        ),
        choices={"which": ("LM", "SM"), "solver": ("arpack", "lobpcg", "propack"), **VECTORS},
        **ITERATIVE,
    ),
]
