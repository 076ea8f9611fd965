"""The dtype in which a product adds up its terms, whichever function is asked for the product."""

from collections.abc import Iterable
from typing import Any

from difffuzz.catalogue.linalg.products import products
from difffuzz.exact.terms import dot, total
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.values import MAX_DISTINCT_IF_VAST
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FLOATS, HALVES, Shape, repeated
from difffuzz.ops import gathers
from difffuzz.ops.api import Api, of_ranks, spelled
from difffuzz.ops.op import Accuracy

# Past where a half type can add a term to the sum, and past the largest count that float16 holds.
LONG_SIDES = (4097, 4097, 8200, 66_000, 300, 2049)
WIDER = {
    **dict.fromkeys(HALVES, ("float32", "float64")),
    "float32": ("float64",),
    **dict.fromkeys(("int8", "uint8", "int16"), ("int32", "int64")),
    "int32": ("int64",),
    "float64": ("float64",),
}
PREFERRED = 'precision="highest", preferred_element_type=dtype'


def factor_shapes(d: Drawing, rows: int, inner: int, columns: int) -> tuple[Shape, Shape]:
    matrices = (rows, inner), (inner, columns)
    return d.pick(matrices, matrices, ((rows, inner), (inner,)), ((inner,), (inner,)))


@drawing
def long_factors(d: Drawing) -> Drawn:
    """The terms have one sign, so that a sum which stops growing is far off."""
    if (halves := d.scope.within(HALVES)).dtypes and not d.sometimes():
        d.dtype = halves.draw_dtype(d.draw)
    inner = d.side() if d.scope.is_small else d.pick(*LONG_SIDES)
    shapes = factor_shapes(d, d.integer(1, 3), inner, d.integer(1, 3))
    units = d.rng().uniform(0.25, 0.75, (2, MAX_DISTINCT_IF_VAST))
    return [d.holding(repeated(x, shape)) for x, shape in zip(units, shapes, strict=True)], {}


@drawing
def narrow_factors(d: Drawing) -> Drawn:
    operands = [d.array(shape) for shape in factor_shapes(d, *d.shape([3]))]
    return operands, {"dtype": d.pick(*WIDER[d.dtype])}


def widens(case: Case) -> bool:
    return all(case.options.get("dtype") in WIDER[x.dtype] for x in case.operands)


def by_ranks(calls: dict[tuple[int, int], Iterable[str]]) -> list[list[Api]]:
    return [spelled(x, takes=of_ranks(*ranks)) for ranks, texts in calls.items() for x in texts]


LONG_CALLS: dict[tuple[int, int], Any] = {
    (2, 2): (
        *(f"{x}.{name}" for x in ("torch", "xp") for name in ("matmul(a, b)", "inner(a, b.mT)")),
        *(f"{x}.tensordot(a, b, 1)" for x in ("torch", "xp")),
        *(f"{x}.linalg.multi_dot([a, b])" for x in ("torch", "numpy")),
        'jax.numpy.linalg.multi_dot([a, b], precision="highest")',
        *(f'{x}.einsum("ij,jk->ik", a, b)' for x in ("torch", "jax.numpy")),
        "torch.mm",
        "torch.bmm(a[None], b[None])[0]",
        "torch.addmm(a.new_zeros(()), a, b)",
        "torch.baddbmm(a.new_zeros(()), a[None], b[None])[0]",
        "torch.addbmm(a.new_zeros(()), a[None], b[None])",
        "xp.dot",
        "jax.lax.dot",
    ),
    (2, 1): (
        "torch.mv",
        "torch.addmv(a.new_zeros(()), a, b)",
        "torch.linalg.vecdot",
        "xp.matvec",
        "xp.vecmat(b, a.mT)",
        "xp.vecdot",
    ),
    (1, 1): ("torch.dot", "torch.vdot", "xp.vdot"),
}
WIDENED_CALLS: dict[tuple[int, int], Any] = {
    (2, 2): (
        *(f"jax.{x}(a, b, {PREFERRED})" for x in ("numpy.matmul", "numpy.linalg.matmul")),
        *(f"jax.{x}(a, b, {PREFERRED})" for x in ("numpy.dot", "lax.dot")),
        *(f"jax.numpy.{x}(a, b, axes=1, {PREFERRED})" for x in ("tensordot", "linalg.tensordot")),
        f"jax.numpy.inner(a, b.mT, {PREFERRED})",
        f'jax.numpy.einsum("ij,jk->ik", a, b, {PREFERRED})',
        'numpy.einsum("ij,jk->ik", a, b, dtype=dtype)',
        "numpy.matmul(a.mT, b, axes=[(1, 0), (0, 1), (0, 1)], dtype=dtype)",
    ),
    (2, 1): (
        *(f"jax.numpy.{x}(a, b, {PREFERRED})" for x in ("vecdot", "linalg.vecdot")),
        "numpy.vecdot(a.mT, b, axes=[0, 0], dtype=dtype)",
        "numpy.matvec(a.mT, b, axes=[(1, 0), 0, 0], dtype=dtype)",
        "numpy.vecmat(b, a, axes=[0, (1, 0), 0], dtype=dtype)",
    ),
    (1, 1): (f"jax.numpy.vdot(a, b, {PREFERRED})",),
}

OPS = [
    # A half type may round each product, but the libraries add those up in float32.
    products(
        "long_product",
        lambda row, column: total(row * column),
        *by_ranks(LONG_CALLS),
        arguments=long_factors,
        gather=gathers.row_and_column,
        accuracy=lambda case: Accuracy.STEPS if case.dtype in HALVES else Accuracy.PRODUCTS,
        dtypes=FLOATS,
        is_order_free=True,
        is_structured=True,
    ),
    products(
        "widened_product",
        dot,
        *by_ranks(WIDENED_CALLS),
        arguments=narrow_factors,
        gather=gathers.row_and_column,
        dtypes=tuple(WIDER),
        choices={"dtype": ("float64", "float32", "int64", "int32")},
        requires=widens,
    ),
]
