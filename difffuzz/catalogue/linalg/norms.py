"""Norms of vectors, and distances between them."""

from typing import Any

import numpy as np

from difffuzz.catalogue.linalg.declare import converts_floats
from difffuzz.catalogue.linalg.products import in_shapes
from difffuzz.catalogue.reductions.declare import KEEPDIMS, NUMPY_AXES, TORCH_AXES
from difffuzz.exact import terms
from difffuzz.exact.number import Number, Unspecified
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_VAST, Drawing, arrays, drawing, perhaps_axes, perhaps_axis
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_FLOATS, INEXACT, Array, Shape
from difffuzz.ops import gathers
from difffuzz.ops.api import of_ranks, spelled, when
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Accuracy, ResultDtype, family

ORDERS = (2, 1, "inf", "-inf", 0, 3, 0.5, -1)
POWERS = {"p": (2, 1, "inf", 3, 0, 0.5, 1.5)}
# As a matrix product, torch's distances lose digits. Its docs offer this way out.
DIRECTLY = 'compute_mode="donot_use_mm_for_euclid_dist"'
RENORM_GUARD = 1e-7  # torch adds it to the norm, so that the new one is under the limit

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
    if p == 0:
        return norm_of_difference(x, y, ord=0)
    sizes = abs(x - y)
    if p in (1, "inf"):
        return terms.running_total(sizes) if p == 1 else terms.maximum(0, *sizes)
    factors = [sizes] * p if isinstance(p, int) else [terms.each(terms.sqrt, sizes)] * int(2 * p)
    return terms.root(terms.running_total(np.prod(factors, axis=0)), p)


def distance_by_products(x: Array, y: Array) -> Any:
    """The squares cancel, and their rounding errors stay."""
    return terms.sqrt(terms.running_total(np.concatenate([x * x, y * y, x * y * -2])))


def norm_of_difference(x: Array, y: Array, *, ord: Any = 2) -> Any:
    if ord == 0:
        return terms.total(terms.each(lambda left, right: int(left.plain != right.plain), x, y))
    return vector_norm(x - y, ord=ord)


def renormed(x: Number, others: Array, *, ord: Any, limit: float) -> Any:
    size = vector_norm(others, ord=ord)
    return x * (limit / (size + RENORM_GUARD)) if terms.is_less(limit, size) else x


def across(a: Array, *, axis: int = 0) -> Gathered:
    """A row for each index of the axis, in a shape that broadcasts to the array's."""
    need(a.size and -a.ndim <= axis < a.ndim, "there is no such axis, or nothing along it")
    others = tuple(i for i in range(a.ndim) if i != axis % a.ndim)
    rows = gathers.reduction(a[..., None], axis=(*others, a.ndim), keepdims=True)
    return Gathered(rows.shape[:-1], [rows.pieces[0][..., 0, :]])


def across_or_whole(a: Array, *, axis: int = 0) -> Gathered:
    """`weight_norm` passes -1 for the norm of everything, and no other negative axis."""
    need(axis >= -1, "the axis is negative")
    return gathers.reduction(a) if axis == -1 else across(a, axis=axis)


def with_its_slice(a: Array, *, axis: int) -> Gathered:
    (rows,) = across(a, axis=axis).pieces
    return Gathered(a.shape, [a, np.broadcast_to(rows, (*a.shape, rows.shape[-1]))])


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
    batch, length = d.pick((), (), (2,), (2, 3)), d.shape([1], 65, least=1)
    return [d.array((*d.broadcastable(batch), *d.shape([1], 33), *length)) for _ in range(2)], {}


def broadcast_shapes(d: Drawing) -> list[Shape]:
    shape = d.shape()
    return [d.broadcastable(shape) for _ in range(2)]


def keeps_given_axes(case: Case) -> bool:
    """The docs of `torch.norm` say that it ignores `keepdim` unless it has `dim`."""
    return "axis" in case.options or "keepdims" not in case.options


def is_of_one_or_two_axes(case: Case) -> bool:
    return when(ord=2)(case) and np.size(case.options.get("axis", ())) in (1, 2)


def is_of_vectors(case: Case) -> bool:
    """With an order and no axis, a matrix would get a matrix norm."""
    if "axis" in case.options:
        return isinstance(case.options["axis"], int)
    return "ord" not in case.options or len(case.operands[0].shape) == 1


def is_a_power(case: Case) -> bool:
    return case.options.get("p") != 0


def in_scipy(name: str, operands: str) -> str:
    path = f"scipy.spatial.distance.{name}({operands}"
    return f'{path}) if p == 2 else {path}, "minkowski", p=p)'


NORM: dict[str, Any] = {
    "gather": gathers.reduction,
    "choices": {**KEEPDIMS, "ord": ORDERS, "dtype": ("float64",)},
    "is_order_free": True,
}
DISTANCE: dict[str, Any] = {"choices": POWERS, "dtypes": FULL_FLOATS, "finite_only": True}

OPS = [
    norms(
        "vector_norm",
        vector_norm,
        f"torch.linalg.vector_norm(a, ord=ord, {TORCH_AXES}, dtype=dtype)",
        f"xp.linalg.vector_norm(a, ord=ord, {NUMPY_AXES})",
        spelled(f"torch.norm(a, p=ord, {TORCH_AXES}, dtype=dtype)", takes=keeps_given_axes),
        spelled(
            f"torch.frobenius_norm(a, {TORCH_AXES})", implies="ord", takes=is_of_one_or_two_axes
        ),
        arguments=arrays(most=MAX_VAST, axis=perhaps_axes),
        requires=converts_floats,
        **NORM,
    ),
    norms(
        "norm",
        vector_norm,
        f"torch.linalg.norm(a, ord=ord, {TORCH_AXES}, dtype=dtype)",
        f"xp.linalg.norm(a, ord=ord, {NUMPY_AXES})",
        f"scipy.linalg.norm(a, ord=ord, {NUMPY_AXES})",
        arguments=arrays(most=MAX_VAST, axis=perhaps_axis),
        requires=lambda case: is_of_vectors(case) and converts_floats(case),
        **NORM,
    ),
    norms(
        "norm_except_dim",
        vector_norm,
        "torch.norm_except_dim(a, pow=ord, dim=axis)",
        arguments=arrays(ranks=[2, 3, 4, 1], least=1, axis=lambda d, x: d.integer(-1, len(x) - 1)),
        gather=across_or_whole,
        choices={"ord": (2, 1, 3)},
    ),
    norms(
        "renorm",
        renormed,
        "torch.renorm(a, ord, axis, limit)",
        arguments=arrays(ranks=[2, 2, 3, 4], most=129, least=1, axis=Drawing.axis),
        gather=with_its_slice,
        # No plain numbers have these for a norm, at which the result jumps by the guard.
        choices={"ord": (2, 1, 3, 0.5, "inf"), "limit": (1.37, 0.31, 9.13)},
        result_dtype=ResultDtype.COMMON,
        finite_only=True,
    ),
    norms(
        "dist",
        norm_of_difference,
        "torch.dist(a, b, p=ord)",
        arguments=in_shapes(broadcast_shapes),
        gather=lambda a, b: gathers.reductions(a, b),
        choices={"ord": ORDERS},
        finite_only=True,
    ),
    norms(
        "cdist",
        distance,
        f"torch.cdist(a, b, p=p, {DIRECTLY})",
        spelled(
            in_scipy("cdist", "a, b"), takes=lambda case: of_ranks(2, 2)(case) and is_a_power(case)
        ),
        arguments=two_sets,
        gather=pairs_between,
        **DISTANCE,
    ),
    norms(
        "cdist_by_products",
        distance_by_products,
        "torch.cdist(a, b, compute_mode=mode)",
        arguments=two_sets,
        gather=pairs_between,
        **DISTANCE | {"choices": {"mode": ("use_mm_for_euclid_dist",)}},
    ),
    norms(
        "pdist",
        distance,
        "F.pdist(a, p=p)",
        spelled(in_scipy("pdist", "a"), takes=is_a_power),
        arguments=arrays(ranks=[2], most=129, least=1),
        gather=pairs_within,
        **DISTANCE,
    ),
]
