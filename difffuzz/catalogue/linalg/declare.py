"""What the declarations of ops on whole matrices share.

Such an op is a function of python-flint matrices. It is judged normwise, by a `Scale` that is a
function of the same matrices.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from itertools import combinations
from typing import Any

import numpy as np
from flint import arb

from difffuzz.exact import matrices
from difffuzz.exact.matrices import Matrix, on_matrices, singular_values
from difffuzz.exact.number import Ball, Number, Unspecified
from difffuzz.generate import matrices as drawn
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_PRECISION, Array, Shape, float_format, kind
from difffuzz.ops.gathers import Gathered, need, spread
from difffuzz.ops.op import Accuracy, Op, Scale, Spelling, family
from difffuzz.ops.options import options_for

MAX_SIDE = 32
# Past this share of 1 / eps, a condition number leaves no digits to judge.
MAX_CONDITION = 2.0**-8
# Factors whose values lie closer than this share of the norm have no derivative worth the name.
MIN_GAP = 2.0**-7
NEARLY_SINGULAR = 1e-5
HERMITIAN = {"a": "(a + a.mT.conj()) / 2"}

_declare = family(
    "linalg",
    accuracy=Accuracy.NORMWISE,
    dtypes=FULL_PRECISION,
    finite_only=True,
    is_structured=True,
    is_scalable=True,
)


def of_matrices(
    name: str,
    function: Callable[..., Any],
    *apis: Spelling,
    shape: Callable[..., Shape],
    scale: Callable[..., Scale],
    **details: Any,
) -> Op:
    """`shape` gives the shape of one result from those of one matrix of each operand.

    `scale` may ask for the dtype's `eps`. An operand with one axis is a vector, with no batch.
    """
    whole, measured = on_matrices(function), on_matrices(scale)

    @wraps(function)
    def formula(at: Shape, *operands: Array, **options: Any) -> Number:
        return matrices.entry(whole(*operands, **options), at, operands)

    @wraps(scale)
    def scale_formula(at: Shape, *operands: Array, **options: Any) -> Any:
        eps = min((float_format(x.flat[0].dtype).eps for x in operands if x.size), default=0)
        return measured(*operands, **options, **options_for(scale, {"eps": eps}))

    @wraps(shape)
    def gather(*operands: Array, **options: Any) -> Gathered:
        need(operands[0].ndim > 1, "the first operand is not a matrix")
        cores = [x.shape[-2:] for x in operands]
        need(max(map(max, cores)) <= MAX_SIDE, f"a side is over {MAX_SIDE}")
        core = shape(*cores, **options)
        batch = np.broadcast_shapes(*(x.shape[:-2] for x in operands))
        pieces = [spread(batch + core, x, min(x.ndim, 2), len(core)) for x in operands]
        return Gathered(batch + core, pieces, lambda at: (at[len(batch) :],))

    return _declare(name, formula, *apis, gather=gather, scale=scale_formula, **details)


def square(a: Shape) -> Shape:
    need(len(a) == 2 and a[0] == a[1], "the matrix is not square")
    return a


def one_number(a: Shape) -> Shape:
    return square(a)[:0]


def mostly_regular(d: Drawing, then: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Shifts the diagonals of nearly singular matrices, which a library may only refuse."""

    def shifted(values: Array) -> Array:
        a = then(values)
        sizes = np.linalg.svdvals(a)[..., None, :]
        is_singular = sizes[..., -1:] <= sizes[..., :1] * NEARLY_SINGULAR
        return np.asarray(a + np.eye(*a.shape[-2:]) * is_singular / 4) if a.size else a

    return then if d.pick(False, False, True) else shifted


def squares(
    then: Callable[[Array], Array] = np.asarray, *, is_scaled: bool = True, to_invert: bool = False
) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        side = drawn.draw_side(d)
        shape = (*drawn.draw_batch(d, side), side, side)
        structure = mostly_regular(d, then) if to_invert else then
        return [drawn.draw_matrices(d, shape, structure, is_scaled=is_scaled)], {}

    return drawing(draw)


@drawing
def rectangles(d: Drawing) -> Drawn:
    rows = drawn.draw_side(d)
    columns = rows if d.flip() else drawn.draw_side(d)
    return [drawn.draw_matrices(d, (*drawn.draw_batch(d, rows), rows, columns))], {}


def is_hermitian(case: Case) -> bool:
    """The libraries read different triangles, so both have to say the same."""
    values = case.operands[0].values
    return bool(((values == drawn.adjoint(values)) | ~np.isfinite(values)).all())


SYMMETRIC: dict[str, Any] = {"requires": is_hermitian, "projections": HERMITIAN}


def converts_floats(case: Case) -> bool:
    return "dtype" not in case.options or kind(case.dtype) == "float"


def size_of(a: Matrix) -> Ball:
    """Its norm, times what a factorisation's backward error grows with."""
    return matrices.frobenius(a) * arb(max(a.nrows(), a.ncols())).sqrt()


def least_singular_value(a: Matrix, eps: float) -> Ball:
    """Raises Unspecified unless it is far enough from zero for a result to have digits."""
    values = singular_values(a) or [arb(1)]
    if not values[-1] * MAX_CONDITION > values[0] * eps:
        raise Unspecified("a matrix that is singular, or nearly so")
    return values[-1]


def gap(values: Sequence[Ball], a: Matrix) -> Ball:
    """The least distance between the values, or 0 if that is too small beside the matrix."""
    norm = matrices.frobenius(a)
    least = min((abs(x - y).mid() for x, y in combinations(values, 2)), default=norm)
    return least if least > norm * MIN_GAP else arb(0)
