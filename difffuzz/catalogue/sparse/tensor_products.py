"""Kronecker products and sums, and contractions of sparse arrays with any number of axes."""

from string import ascii_letters

import numpy as np

from difffuzz.catalogue.linalg.products import contracted, kron, tensordot
from difffuzz.catalogue.sparse.declare import SCIPY, are_matrices, is_sparse, method
from difffuzz.catalogue.sparse.methods import (
    FORMATS,
    IN_A_FORMAT,
    SPMATRIX,
    as_matrix,
    call,
    draw_array,
    draw_sides,
    in_format,
    scipy_op,
)
from difffuzz.exact.terms import dot
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case, Dense, Operand
from difffuzz.model.dtypes import NUMBERS, Array, Shape
from difffuzz.ops.gathers import NOTHING, Gathered, broadcast, check_size, need
from difffuzz.ops.op import Accuracy

MAX_FACTOR = 40
COO = "scipy.sparse.coo_array"


def pair(
    d: Drawing, left: Shape, right: Shape, formats: tuple[str, ...] = FORMATS
) -> list[Operand]:
    """The second is dense now and then."""
    a, b = draw_array(d, left, formats), draw_array(d, right)
    return [a, Dense(b.to_dense()) if d.pick(False, False, True) else b]


@drawing
def two_factors(d: Drawing) -> Drawn:
    left, right = (draw_sides(d, (2,) * 6 + (1, 3), MAX_FACTOR) for _ in range(2))
    return pair(d, left, right)[:: d.pick(1, 1, -1)], {}


@drawing
def two_squares(d: Drawing) -> Drawn:
    return pair(d, (d.side(),) * 2, (d.side(),) * 2), {}


def kronecker_sum(a: Array, b: Array) -> Gathered:
    need(a.shape == (len(a),) * 2 and b.shape == (len(b),) * 2, "they are not square")
    check_size(a.size * b.size)
    left, right = np.eye(len(b), dtype=int), np.eye(len(a), dtype=int)
    return broadcast(np.kron(left, a - NOTHING) + NOTHING, np.kron(b - NOTHING, right) + NOTHING)


@drawing
def with_one_shared_axis(d: Drawing) -> Drawn:
    left, right = (d.shape([2, 3, 1], MAX_FACTOR, least=1) for _ in range(2))
    return pair(d, left, (*right[:-2], left[-1], *right[1:][-1:]), ("coo",)), {}


def last_with_second_to_last(a: Array, b: Array) -> Gathered:
    need(a.ndim and b.ndim, "a factor has no axes")
    return over_pairs(a, b, axes1=(-1,), axes2=(max(b.ndim - 2, 0),))


@drawing
def with_shared_axes(d: Drawing) -> Drawn:
    shared = d.shape([1, 2, 2], 0, least=1)
    left, right = (d.shape([1, 0, 1], 0, least=1) for _ in range(2))
    if d.flip():
        options = {} if len(shared) == 2 and d.flip() else {"count": len(shared)}
        return pair(d, left + shared, shared + right, ("coo",)), options
    shapes, axes = [], []
    for sides in (shared + left, shared + right):
        order = d.rng().permutation(len(sides))
        shapes.append(tuple(sides[i] for i in order))
        places = np.argsort(order)[: len(shared)] - len(sides) * d.sometimes()
        axes.append(tuple(places.tolist()))
    return pair(d, shapes[0], shapes[1], ("coo",)), {"axes1": axes[0], "axes2": axes[1]}


def over_pairs(
    a: Array, b: Array, *, count: int = 2, axes1: Shape | None = None, axes2: Shape | None = None
) -> Gathered:
    if axes1 is None and axes2 is None:
        return tensordot(a, b, axes=count)
    left, right = list(ascii_letters[: a.ndim]), list(ascii_letters[a.ndim : a.ndim + b.ndim])
    for first, second in zip(axes1 or (), axes2 or (), strict=True):
        right[second] = left[first]
    need(axes1 and len({*left} & {*right}) == len(axes1), "an axis is repeated")
    kept = [x for x in left + right if (x in left) != (x in right)]
    return contracted(f"{''.join(left)},{''.join(right)}->{''.join(kept)}", a, b)


def has_no_batch(case: Case) -> bool:
    return is_sparse(0)(case) and all(len(x.shape) <= 2 for x in case.operands)


def keeps_its_zeros(case: Case) -> bool:
    """`kron` makes a dense factor sparse first, and then its zeros meet no inf or NaN."""
    drops_zeros = any(isinstance(x, Dense) and not x.values.all() for x in case.operands)
    return not drops_zeros or all(np.isfinite(x.values).all() for x in case.operands)


AXES = "axes=(axes1, axes2) if axes1 else omitted if count == 2 else count"

OPS = [
    scipy_op(
        "kron",
        two_factors,
        kron,
        call(
            "scipy.sparse.kron",
            in_format("scipy.sparse.kron(a, b, format=format)"),
            takes=keeps_its_zeros,
        ),
        formula=lambda a, b: a * b,
        accuracy=Accuracy.PRODUCTS,
        requires=lambda case: bool(case.sparse_operands) and all(x.shape for x in case.operands),
        choices=IN_A_FORMAT,
    ),
    scipy_op(
        "kronsum",
        two_squares,
        kronecker_sum,
        call("scipy.sparse.kronsum", in_format("scipy.sparse.kronsum(a, b, format=format)")),
        formula=lambda a, b: a + b,
        accuracy=Accuracy.PRODUCTS,
        choices=IN_A_FORMAT,
    ),
    scipy_op(
        "dot",
        with_one_shared_axis,
        last_with_second_to_last,
        call(f"{COO}.dot", "a.dot(b)"),
        formula=dot,
        accuracy=Accuracy.PRODUCTS,
        dtypes=NUMBERS,
        requires=is_sparse(0, "coo"),
    ),
    scipy_op(
        "tensordot",
        with_shared_axes,
        over_pairs,
        call(f"{COO}.tensordot", f"a.tensordot(b, {AXES})"),
        formula=dot,
        accuracy=Accuracy.PRODUCTS,
        dtypes=NUMBERS,
        requires=is_sparse(0, "coo"),
    ),
]

APIS = {
    "sparse_matmul": [
        method(f"{SCIPY}.dot", takes=has_no_batch),
        call(
            f"{SPMATRIX}.__mul__",
            f"{as_matrix('a')} * b",
            takes=lambda case: is_sparse(0)(case) and are_matrices(case),
        ),
    ]
}
