"""Powers and exponentials of a sparse matrix, and their action on vectors."""

from typing import Any

import numpy as np
from flint import acb_mat, ctx

from difffuzz.catalogue.sparse.linalg.declare import (
    IN_SINGLES,
    ITERATIVE,
    LINALG,
    applied,
    are_moderate,
    entries,
    linalg,
    of_sparse_matrices,
    scattered,
    square,
    stored,
)
from difffuzz.catalogue.sparse.linalg.solves import has_dense_right_side
from difffuzz.catalogue.sparse.methods import SPMATRIX, as_matrix, call
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case, Operand
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import need

SIDES = (3, 2, 4, 5, 1, 8)
MAX_NORM = 200


def exponent(d: Drawing, *scales: float) -> Array:
    """The norm decides the degree of an approximant. Triangles have a way of their own."""
    side = d.pick(*SIDES)
    a = (scattered(d, side, side) + np.diag(entries(d, side)) * d.flip()) * d.pick(*scales)
    return np.asarray(d.pick(a, a, a, np.triu(a), (a + a.conj().T) / 2))


def exponential(a: Array) -> Any:
    if not np.abs(a).sum(0).max() < MAX_NORM:
        return None
    with ctx.workprec(256):
        result = np.array([complex(x) for x in acb_mat(a.tolist()).exp().entries()])
    return (result if np.iscomplexobj(a) else result.real).reshape(a.shape)


@drawing
def exponent_and_vectors(d: Drawing) -> Drawn:
    a = exponent(d, 1, 0.5, 0.05, 2)
    b = entries(d, len(a), *d.pick((), (), (2,), (1,)))
    operands: list[Operand] = [stored(d, a), d.holding(b)]
    if d.flip():
        return operands, {}
    times = {"start": d.pick(0, 1, -1, 3), "stop": d.pick(2, 4), "num": d.pick(3, 2, 5, 12)}
    if d.sometimes() and d.flip():
        del times["num"]
    return operands, {**times, **d.some(endpoint=d.flip())}


def at_times(
    a: Array,
    b: Array,
    *,
    start: int | None = None,
    stop: int | None = None,
    num: int = 50,
    endpoint: bool = True,
) -> Shape:
    if start is None or stop is None:
        need((start, stop, num, endpoint) == (None, None, 50, True), "the times lack an end")
        return applied(a, b)
    need(1 < num <= 50, "there are too few times, or too many")
    return (num, *applied(a, b))


def action(
    a: Array,
    b: Array,
    *,
    start: int | None = None,
    stop: int = 1,
    num: int = 50,
    endpoint: bool = True,
) -> Any:
    times = [1] if start is None else np.linspace(start, stop, num, endpoint=endpoint)
    exponentials = [exponential(time * a) for time in times]
    if any(x is None for x in exponentials):
        return None
    results = np.array(exponentials) @ b
    return (results[0] if start is None else results) if are_moderate(b, results) else None


def is_one_action(case: Case) -> bool:
    """A Krylov space needs room to grow."""
    return len(case.operands[1].shape) == 1 and case.operands[1].size > 1


OR_OPERATOR = f"{LINALG}.aslinearoperator(a) if operator else a"
TRACE = "traceA=a.trace() if operator else omitted"
TIMES = "start=start, stop=stop, num=num, endpoint=endpoint"

OPS = [
    of_sparse_matrices(
        "matrix_power",
        drawing(lambda d: ([stored(d, exponent(d, 1))], {})),
        lambda a, *, n: square(a),
        lambda a, *, n: np.linalg.matrix_power(a, n),
        linalg("matrix_power", "{}(a, n)"),
        call(f"{SPMATRIX}.__pow__", f"{as_matrix('a')} ** n"),
        choices={"n": (2, 3, 1, 0, 4, 5, 6, 7)},
    ),
    of_sparse_matrices(
        "expm",
        drawing(lambda d: ([stored(d, exponent(d, 1, 0.3, 0.05, 0.002, 3))], {})),
        square,
        exponential,
        linalg("expm", "{}(a)"),
    ),
    of_sparse_matrices(
        "expm_multiply",
        exponent_and_vectors,
        at_times,
        action,
        linalg(
            "expm_multiply",
            f"{{}}({OR_OPERATOR}, b, {TIMES}, {TRACE}){IN_SINGLES}",
        ),
        linalg(
            "funm_multiply_krylov",
            f"{{}}(scipy.linalg.expm, ({OR_OPERATOR}) / 2, b, t=2.0, rtol=1e-10){IN_SINGLES}",
            takes=is_one_action,
        ),
        requires=has_dense_right_side,
        choices={"operator": (True,)},
        **ITERATIVE,
    ),
]
