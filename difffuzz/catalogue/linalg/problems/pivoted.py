"""Triangular factorisations, in each of the forms that their pivots are given in."""

import numpy as np

from difffuzz.catalogue.hints import hinted
from difffuzz.catalogue.linalg.problems import drawings
from difffuzz.catalogue.linalg.problems.declare import (
    Invariant,
    Sides,
    decomposition,
    one_matrix,
    one_square,
    the_matrix,
    zeros,
)
from difffuzz.catalogue.linalg.problems.drawings import held, with_junk
from difffuzz.catalogue.linalg.problems.storage import mirrored
from difffuzz.generate import matrices as drawn
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import when


@drawing
def indefinite(d: Drawing) -> Drawn:
    """A small diagonal calls for pivots of two rows."""
    side, options = drawings.side(d), d.some(lower=False, hermitian=False)
    a = drawings.varied(d, *drawings.batch(d), side, side) * (1 - np.eye(side) * d.pick(0, 0.9, 1))
    a = a + a.mT if "hermitian" in options else drawn.hermitian(a)
    return held(d, with_junk(d, a, lower="lower" not in options), **options)


def ldl_sides(a: Shape, *, lower: bool = True, hermitian: bool = True) -> Sides:
    return one_square(a)


def as_read(a: Array, *, lower: bool = True, hermitian: bool = True) -> Array:
    return mirrored(a, lower=lower, hermitian=hermitian)


def unit_rows(a: Array) -> Array:
    return np.eye(len(a), min(a.shape))


FEWER = "min(shapes[0][-2:])"
PERMUTED = "ns.take_along_axis(low, p[0][..., None], -2) if p_indices else p[0] @ low"
PRODUCT = f"(low if permute_l else {PERMUTED}) @ up"
UNIT = f"ns.eye(shapes[0][-2], {FEWER}, dtype=a.dtype)"
IN_ORDER = "ns.take_along_axis(outer, order[..., None], -2)"

OPS = [
    decomposition(
        "lu_arranged",
        [
            hinted(
                "*p, low, up = scipy.linalg.lu(a, permute_l=permute_l, p_indices=p_indices)", "a"
            ),
            hinted(
                "*p, low, up = jax.scipy.linalg.lu(a, permute_l=permute_l)",
                "a",
                takes=when(p_indices=False),
            ),
            # Its pivots are judged by way of `lu_solve`.
            hinted(
                "packed = sp.linalg.lu_factor(a)[0]; p = sp.linalg.lu(a)[:1]; "
                f"low = ns.tril(packed, -1)[..., :{FEWER}] + {UNIT}; "
                f"up = ns.triu(packed)[..., :{FEWER}, :]",
                "a",
                takes=when(p_indices=False, permute_l=False),
            ),
        ],
        {
            "product": the_matrix(PRODUCT, "mn"),
            "triangle": zeros("ns.tril(up, -1)"),
            "unit": Invariant("ns.triu(low)", unit_rows, "mk"),
        },
        arguments=drawings.rectangles,
        sides=one_matrix,
        requires=lambda case: not ("permute_l" in case.options and when(invariant="unit")(case)),
        choices={"permute_l": (True,), "p_indices": (True,)},
    ),
    decomposition(
        "ldl_as_read",
        [
            hinted(
                "outer, blocks, order = scipy.linalg.ldl(a, lower=lower, hermitian=hermitian)", "a"
            )
        ],
        {
            "product": Invariant(
                "outer @ blocks @ (outer.mT.conj() if hermitian else outer.mT)", as_read, "nn"
            ),
            "unit": Invariant(f"(ns.triu if lower else ns.tril)({IN_ORDER})", unit_rows, "nn"),
            "blocks": zeros("ns.tril(blocks, -2) + ns.triu(blocks, 2)"),
        },
        arguments=indefinite,
        sides=ldl_sides,
    ),
]
