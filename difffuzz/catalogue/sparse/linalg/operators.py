"""The algebra of linear operators, and the Laplacian of a grid."""

from collections.abc import Callable
from typing import Any

import numpy as np

from difffuzz.catalogue.sparse.declare import is_sparse
from difffuzz.catalogue.sparse.linalg.declare import (
    LINALG,
    entries,
    linalg,
    of_sparse_matrices,
    scattered,
    stored,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import need
from difffuzz.ops.op import ResultDtype

# Of two operators of one shape, each with what it makes of their matrices.
EXPRESSIONS: dict[str, Callable[[Array, Array], Any]] = {
    "A": lambda a, b: a,
    "A.T": lambda a, b: a.T,
    "A.H": lambda a, b: a.conj().T,
    "A + B": lambda a, b: a + b,
    "A - B": lambda a, b: a - b,
    "-A / 4": lambda a, b: -a / 4,
    "(1 + 2j) * A": lambda a, b: (1 + 2j) * a,
    "(A * 3j + B).H": lambda a, b: (a * 3j + b).conj().T,
    "A @ B.T": lambda a, b: a @ b.T,
    "(A * B.H).T": lambda a, b: (a @ b.conj().T).T,
    "(A.T @ B) ** 2": lambda a, b: np.linalg.matrix_power(a.T @ b, 2),
    "((A @ B.H) ** 3).H": lambda a, b: np.linalg.matrix_power(b @ a.conj().T, 3),
}
SIDES = ("right", "adjoint", "left")
PADDINGS: dict[str, Any] = {"neumann": "edge", "dirichlet": "constant", "periodic": "wrap"}


@drawing
def operators_and_vectors(d: Drawing) -> Drawn:
    shape, expression, side = (d.side(), d.side()), d.pick(*EXPRESSIONS), d.pick(*SIDES)
    a, b = (scattered(d, *shape) + np.eye(*shape) for _ in range(2))
    rows, columns = EXPRESSIONS[expression](a, b).shape
    c = entries(d, columns if side == "right" else rows, *d.pick((), (), (2,), (1,), (3,)))
    operands = [stored(d, a), d.holding(b) if d.flip() else stored(d, b)]
    return [*operands, d.holding(c.T if side == "left" else c)], {"of": expression, "side": side}


def product(a: Array, b: Array, c: Array, *, of: str, side: str) -> Any:
    matrix = EXPRESSIONS[of](a, b)
    return c @ matrix if side == "left" else (matrix if side == "right" else matrix.conj().T) @ c


def shape_of_product(a: Array, b: Array, c: Array, *, of: str, side: str) -> Shape:
    need(a.ndim == 2 and a.shape == b.shape and c.ndim in (1, 2), "the shapes do not fit")
    need(0 < a.size <= 1000 and c.size, "they are not small matrices")
    return tuple(np.shape(product(a, b, c, of=of, side=side)))


def wrapped(name: str) -> str:
    """With `by_functions`, the class has to work out its other products from two."""
    functions = f"matvec={name}.dot, rmatvec={name}.conj().T.dot"
    own = f"{LINALG}.LinearOperator({name}.shape, {functions}, dtype={name}.dtype)"
    return f"{own} if by_functions else {LINALG}.aslinearoperator({name})"


def applying(name: str, text: str, side: str, ranks: tuple[int, ...] = (1, 2)) -> Api:
    def takes(case: Case) -> bool:
        return case.options["side"] == side and len(case.operands[2].shape) in ranks

    expression = "".join(f"{x} if of == {x!r} else " for x in EXPRESSIONS) + "None"
    making = f"A = {wrapped('a')}; B = {wrapped('b')}; operator = {expression}"
    return linalg(name, f"{making}; {text}", "side", takes=takes)


def method(name: str, side: str, *ranks: int) -> Api:
    return applying(f"LinearOperator.{name}", f"operator.{name}(c)", side, ranks)


def grid(a: Array) -> Shape:
    need(a.ndim and 0 < a.size <= 200, "it is no small grid")
    return (a.size,)


def laplacian(a: Array, *, boundary: str = "neumann") -> Any:
    widths = np.eye(a.ndim, dtype=int)[..., None].repeat(2, axis=-1)
    padded = (np.pad(a, width, PADDINGS[boundary]) for width in widths)
    result = np.ravel(sum(np.diff(x, 2, axis) for axis, x in enumerate(padded)))
    return result if result.any() else None  # or nothing measures the terms that cancel


def of_grid(name: str, matrix: str) -> Api:
    making = f"grid = {LINALG}.LaplacianNd(a.shape, boundary_conditions=boundary, dtype=a.dtype)"
    return linalg(f"LaplacianNd{name}", f"{making}; {matrix} @ a.ravel()")


FROM_SPECTRUM = "grid.eigenvectors() * grid.eigenvalues() @ grid.eigenvectors().T"

OPS = [
    of_sparse_matrices(
        "operator",
        operators_and_vectors,
        shape_of_product,
        product,
        applying("aslinearoperator", "operator @ c", "right"),
        applying("LinearOperator", "operator * c", "right"),
        applying("LinearOperator.__rmatmul__", "c @ operator", "left"),
        applying("LinearOperator.adjoint", "operator.adjoint() @ c", "adjoint"),
        applying("LinearOperator.transpose", "(operator.transpose() @ c.T).T", "left"),
        *(method(name, "right", 1, 2) for name in ("dot", "__call__")),
        method("matvec", "right", 1),
        method("matmat", "right", 2),
        method("rmatvec", "adjoint", 1),
        method("rmatmat", "adjoint", 2),
        result_dtype=ResultDtype.UNRULED,
        requires=lambda case: is_sparse(0)(case) and not is_sparse(2)(case),
        choices={"of": tuple(EXPRESSIONS), "side": SIDES, "by_functions": (True,)},
    ),
    of_sparse_matrices(
        "laplacian",
        drawing(lambda d: ([d.holding(entries(d, *d.shape([1, 2, 2, 3], 0, d.pick(2, 1))))], {})),
        grid,
        laplacian,
        of_grid("", "grid"),
        *(of_grid(f".{name}", f"grid.{name}()") for name in ("toarray", "tosparse")),
        *(of_grid(f".{name}", FROM_SPECTRUM) for name in ("eigenvalues", "eigenvectors")),
        dtypes=("float64",),
        requires=lambda case: not case.sparse_operands,
        choices={"boundary": tuple(PADDINGS)},
    ),
]
