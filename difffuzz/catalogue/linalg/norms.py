"""Norms of vectors, and distances between them."""

from typing import Any

import numpy as np

from difffuzz.catalogue.reductions.declare import KEEPDIMS, NUMPY_AXES, TORCH_AXES
from difffuzz.exact import terms
from difffuzz.exact.number import Unspecified
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_VAST, Drawing, arrays, drawing, perhaps_axes, perhaps_axis
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_FLOATS, INEXACT, Array
from difffuzz.ops import gathers
from difffuzz.ops.api import of_ranks, spelled
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Accuracy, ResultDtype, family

ORDERS = (2, 1, "inf", "-inf", 0, 3, 0.5, -1)
POWERS = {"p": (2, 1, "inf", 3)}
# As a matrix product, torch's distances lose digits. Its docs offer this way out.
DIRECTLY = 'compute_mode="donot_use_mm_for_euclid_dist"'

norms = family(
    "linalg", accuracy=Accuracy.STEPS, dtypes=INEXACT, result_dtype=ResultDtype.COMPONENT
)


def vector_norm(numbers: Array, *, ord: Any = 2) -> Any:
    if ord == 0:
        if any(x.is_nan for x in numbers):
            raise Unspecified("whether NaN counts")
        return terms.total(terms.each(lambda x: int(x.plain != 0), numbers))
    if not numbers.size and (isinstance(ord, str) or ord < 0):
        raise Unspecified("the least or the largest of nothing")
    if isinstance(ord, str):
        return (terms.maximum if ord == "inf" else terms.minimum)(*abs(numbers))
    return terms.norm(numbers, ord)


def distance(x: Array, y: Array, *, p: Any = 2) -> Any:
    """No library scales it as a norm is scaled, so its powers count as steps."""
    sizes = abs(x - y)
    if p in (1, "inf"):
        return terms.running_total(sizes) if p == 1 else terms.maximum(0, *sizes)
    return terms.root(terms.running_total(np.prod([sizes] * p, axis=0)), p)


def pairs_between(a: Array, b: Array) -> Gathered:
    need(a.ndim > 1 and b.ndim > 1 and a.shape[-1], "these are not lists of points")
    return gathers.row_and_column(a, b.mT)


def pairs_within(a: Array) -> Gathered:
    need(a.ndim == 2 and a.size, "this is not a list of points")
    gathers.check_size(a.size * len(a))
    first, second = np.triu_indices(len(a), 1)
    return Gathered(first.shape, [a[first], a[second]])


@drawing
def two_sets(d: Drawing) -> Drawn:
    batch, length = d.pick((), (), (2,)), d.shape([1], 65, least=1)
    return [d.array((*batch, *d.shape([1], 33), *length)) for _ in range(2)], {}


def is_of_vectors(case: Case) -> bool:
    """With an order and no axis, a matrix would get a matrix norm."""
    if "axis" in case.options:
        return isinstance(case.options["axis"], int)
    return "ord" not in case.options or len(case.operands[0].shape) == 1


def in_scipy(name: str, operands: str) -> str:
    path = f"scipy.spatial.distance.{name}({operands}"
    return f'{path}) if p == 2 else {path}, "minkowski", p=p)'


NORM: dict[str, Any] = {
    "gather": gathers.reduction,
    "choices": {**KEEPDIMS, "ord": ORDERS},
    "is_order_free": True,
}
DISTANCE: dict[str, Any] = {"choices": POWERS, "dtypes": FULL_FLOATS, "finite_only": True}

OPS = [
    norms(
        "vector_norm",
        vector_norm,
        f"torch.linalg.vector_norm(a, ord=ord, {TORCH_AXES})",
        f"xp.linalg.vector_norm(a, ord=ord, {NUMPY_AXES})",
        arguments=arrays(most=MAX_VAST, axis=perhaps_axes),
        **NORM,
    ),
    norms(
        "norm",
        vector_norm,
        f"torch.linalg.norm(a, ord=ord, {TORCH_AXES})",
        f"xp.linalg.norm(a, ord=ord, {NUMPY_AXES})",
        f"scipy.linalg.norm(a, ord=ord, {NUMPY_AXES})",
        arguments=arrays(most=MAX_VAST, axis=perhaps_axis),
        requires=is_of_vectors,
        **NORM,
    ),
    norms(
        "cdist",
        distance,
        f"torch.cdist(a, b, p=p, {DIRECTLY})",
        spelled(in_scipy("cdist", "a, b"), takes=of_ranks(2, 2)),
        arguments=two_sets,
        gather=pairs_between,
        **DISTANCE,
    ),
    norms(
        "pdist",
        distance,
        "F.pdist(a, p=p)",
        in_scipy("pdist", "a"),
        arguments=arrays(ranks=[2], most=129, least=1),
        gather=pairs_within,
        **DISTANCE,
    ),
]
