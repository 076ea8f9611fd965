"""What the ops on whole sparse matrices share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from difffuzz.catalogue.sparse.declare import is_sparse
from difffuzz.catalogue.sparse.methods import FORMATS, call, draw_format
from difffuzz.generate.arguments import Arguments
from difffuzz.generate.drawing import Drawing
from difffuzz.generate.sparsity import PATTERN_NAMES, pattern_mask
from difffuzz.model.dtypes import FULL_PRECISION, Array, Shape, cast, is_inexact, kind
from difffuzz.model.sparse import CANONICAL_MATRICES, Sparse, arrange
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import need, reading_everything
from difffuzz.ops.op import Op, ResultDtype
from difffuzz.oracles.reference import Reference

LINALG = "scipy.sparse.linalg"
MAX_SIDE = 64
MAX_CONDITION = 1e3
# An iteration stops at a tolerance, well short of float64's last digits. So it is run in doubles,
# and its result is rounded to singles, all of whose digits it then owes.
ITERATIVE: dict[str, Any] = {
    "dtypes": ("float64", "complex128"),
    "result_dtype": ResultDtype.UNRULED,
}
IN_SINGLES = ".astype(ns.complex64)"


def linalg(name: str, template: str, implies: str = "", **details: Any) -> Api:
    """`{}` in the template stands for the function."""
    path = f"{LINALG}.{name}"
    return call(path, template.replace("{}", path), implies, needs=(LINALG,), **details)


def of_sparse_matrices(
    name: str,
    arguments: Arguments,
    shape: Callable[..., Shape],
    definition: Callable[..., Any],
    *apis: Api,
    **details: Any,
) -> Op:
    shared: dict[str, Any] = {
        "dtypes": FULL_PRECISION,
        "requires": is_sparse(0),
        "differentiable": False,
    }
    return Op(
        f"sparse_{name}",
        "sparse",
        arguments,
        reading_everything(shape),
        spellings=apis,
        oracles=[Reference(definition)],
        is_structured=True,
        **shared | details,
    )


def square(a: Array) -> Shape:
    need(a.ndim == 2 and 0 < a.shape[0] == a.shape[1] <= MAX_SIDE, "it is no small square matrix")
    return a.shape


def applied(a: Array, b: Array) -> Shape:
    need(b.ndim in (1, 2) and b.size and len(b) == square(a)[0], "the sides differ")
    return b.shape


def are_moderate(*arrays: Array) -> bool:
    """Tolerances within an iteration, and results in singles, are made for such numbers."""
    return all(1e-6 < np.abs(x).max(initial=0) < 1e6 for x in arrays)


def is_regular(a: Array) -> bool:
    return are_moderate(a) and bool(np.linalg.cond(a) < MAX_CONDITION)


def is_hermitian(a: Array) -> bool:
    return bool((a == a.conj().T).all())


def is_definite(a: Array) -> bool:
    return is_regular(a) and is_hermitian(a) and bool(np.linalg.eigvalsh(a)[0] > 0)


def draw_side(d: Drawing, least: int = 1) -> int:
    return max(d.pick(3, 4, 2, 5, 6, 8, 1, 7, 5 if d.scope.is_small else 24), least)


def entries(d: Drawing, *shape: int) -> Array:
    real, imag = d.rng().standard_normal((2, *shape))
    if not is_inexact(d.dtype):
        return np.asarray(np.round(2 * real))
    return np.asarray(real + 1j * imag if kind(d.dtype) == "complex" else real)


def scattered(d: Drawing, *shape: int) -> Array:
    """Ordinary numbers, in one of the patterns."""
    return np.asarray(entries(d, *shape) * pattern_mask(d.draw(PATTERN_NAMES), d.rng(), shape))


def dominant(d: Drawing, a: Array, *, is_positive: bool = False) -> Array:
    """With a diagonal that outweighs the rest, so that it is well conditioned."""
    rest, rng = a - np.diag(a.diagonal()), d.rng()
    weights = np.maximum(abs(rest).sum(0), abs(rest).sum(1)) + rng.uniform(0.5, 3, len(a))
    return np.asarray(
        rest + np.diag(weights if is_positive else weights * np.sign(a.diagonal() + 0.3))
    )


def stored(d: Drawing, matrix: Array, formats: Sequence[str] = FORMATS) -> Sparse:
    """In some format, and now and then with duplicates or out of order."""
    layout, rng = draw_format(d, formats), d.rng()
    coords = np.argwhere(matrix != 0)
    values, has_quirks = matrix[matrix != 0], layout not in CANONICAL_MATRICES
    if has_quirks and is_inexact(d.dtype) and d.sometimes():
        times = rng.integers(1, 3, len(values))
        coords, values = coords.repeat(times, axis=0), (values / times).repeat(times)
    order, block = rng.permutation(len(values)), (1, 1) * (layout == "bsr")
    values = cast(values[order].reshape(len(values), *block), d.dtype)
    is_sorted = not (has_quirks and d.sometimes())
    return arrange(layout, matrix.shape, coords[order], values, block, sort=is_sorted)
