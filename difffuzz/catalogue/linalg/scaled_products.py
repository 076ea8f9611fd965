"""A product times `alpha`, plus an addend times `beta`."""

from typing import Any

import numpy as np

from difffuzz.catalogue.linalg.products import (
    MAX_FACTOR,
    contracted,
    in_shapes,
    matvec_shapes,
    products,
)
from difffuzz.catalogue.sparse.products import addmm, has_sound_factors
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import FULL_FLOATS, NUMBERS, Array, Shape
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Accuracy, Op

FACTORS = {"alpha": (2, -1, 0, 0.5), "beta": (2, -1, 0, -1.5)}
SCALED = "alpha=alpha, beta=beta"


def with_addend(name: str, equation: str, factor_shapes: Any, **details: Any) -> Op:
    """`factor_shapes` draws those of the product and of its two factors."""

    def gather(addend: Array, a: Array, b: Array) -> Gathered:
        shape, factors, _ = contracted(equation, a, b)
        return Gathered(shape, [np.broadcast_to(addend, shape), *factors])

    def shapes(d: Drawing) -> list[Shape]:
        whole, *factors = factor_shapes(d)
        return [d.broadcastable(whole), *factors]

    call = f"torch.{name}(a, b, c, {SCALED})"
    return products(
        name, addmm, call, arguments=in_shapes(shapes), gather=gather, **ADDING, **details
    )


def addmm_shapes(d: Drawing) -> list[Shape]:
    rows, inner, columns = d.shape([3], MAX_FACTOR)
    batch = d.pick((), (), (d.side(),))
    return [
        d.broadcastable((*batch, rows, columns)),
        (*batch, rows, inner),
        (*batch, inner, columns),
    ]


def addmv_shapes(d: Drawing) -> list[Shape]:
    rows, inner = d.shape([2])
    return [(rows,), (rows, inner), (inner,)]


def addr_shapes(d: Drawing) -> list[Shape]:
    rows, columns = d.shape([2])
    return [(rows, columns), (rows,), (columns,)]


def addbmm_shapes(d: Drawing) -> list[Shape]:
    count, rows, inner, columns = d.shape([4])
    return [(rows, columns), (count, rows, inner), (count, inner, columns)]


def symmetric_shapes(d: Drawing) -> list[Shape]:
    shape = matvec_shapes(d)[0]
    return [shape, (*shape[:-1], shape[-2])]


def rows_and_mirrored(a: Array, b: Array, *, whole: bool = False) -> Gathered:
    shape, rows, _ = gathers.row_and_column(a, a.mT)
    need(b.shape == shape, "the addend has another shape than the product")
    return Gathered(shape, [b, b.mT, *rows], lambda at: (whole or at[-2] >= at[-1],))


def symmetric_product(
    is_kept: bool, x: Any, mirrored: Any, *rows: Array, alpha: int = 1, beta: int = 0
) -> Any:
    return addmm(x + mirrored, *rows, alpha=alpha, beta=beta) if is_kept else 0


ADDING: dict[str, Any] = {"dtypes": NUMBERS, "choices": FACTORS, "requires": has_sound_factors}
SYMMETRIC_PRODUCT = f"jax.lax.linalg.symmetric_product(a, b + b.mT, {SCALED}"

OPS = [
    products(
        "addmm",
        addmm,
        spelled(
            f"torch.addmm(a, b, c, {SCALED})", takes=lambda case: len(case.operands[1].shape) == 2
        ),
        spelled(
            f"torch.baddbmm(a, b, c, {SCALED})", takes=lambda case: len(case.operands[1].shape) == 3
        ),
        arguments=in_shapes(addmm_shapes),
        gather=gathers.addend_row_and_column,
        **ADDING,
    ),
    with_addend("addmv", "ij,j->i", addmv_shapes),
    # These two round to the dtype on the way: each product, or the sum after each matrix.
    with_addend("addr", "i,j->ij", addr_shapes, accuracy=Accuracy.STEPS),
    with_addend("addbmm", "bij,bjk->ik", addbmm_shapes, accuracy=Accuracy.STEPS),
    products(
        "symmetric_product",
        symmetric_product,
        # Only the lower triangle is promised, unless it is asked to fill in the other.
        f"{SYMMETRIC_PRODUCT}, symmetrize_output=True) if whole else ns.tril({SYMMETRIC_PRODUCT}))",
        arguments=in_shapes(symmetric_shapes),
        gather=rows_and_mirrored,
        accuracy=Accuracy.STEPS,
        dtypes=FULL_FLOATS,
        choices={**FACTORS, "whole": (True,)},
        finite_only=True,
    ),
]
