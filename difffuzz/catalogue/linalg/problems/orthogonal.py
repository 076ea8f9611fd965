"""Factorisations with a unitary factor, and the updates of one."""

from typing import Any

import numpy as np

from difffuzz.catalogue.hints import hinted
from difffuzz.catalogue.linalg.problems import drawings
from difffuzz.catalogue.linalg.problems.declare import (
    Invariant,
    Sides,
    choosing,
    decomposition,
    norm,
    one_matrix,
    orthonormal,
    provided,
    regular,
    sizeable,
    the_matrix,
    zeros,
)
from difffuzz.catalogue.linalg.problems.drawings import Options, held, normal, rectangles
from difffuzz.catalogue.linalg.problems.schur import ROOMY
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.matrices import adjoint
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import need

MODES = ("economic", "r", "full")


def first_pivot(a: Array, *, pivoting: bool = False) -> Any:
    lengths = np.linalg.norm(a, axis=0)
    return lengths.max() if pivoting else lengths[0]


@drawing
def matrices_and_factors(d: Drawing) -> Drawn:
    batch, rows, columns = drawings.batch(d), drawings.side(d), drawings.side(d)
    mode = d.pick("left", "right")
    factor = drawings.right_side(d, batch, min(rows, columns) if mode == "left" else rows)
    options: Options = {"mode": mode} if mode == "left" or d.flip() else {}
    factor = factor.mT if mode == "right" and factor.ndim > 1 else factor
    return held(d, normal(d, *batch, rows, columns), factor, **options)


def multiplied_sides(a: Shape, b: Shape, *, mode: str = "right") -> Sides:
    sides = one_matrix(a)
    is_left = mode == "left"
    need(b[0] == sides["k"] if is_left else b[-1] == sides["m"], "the sides differ")
    others = (sides["m"], *b[1:]) if is_left else (*b[:-1], sides["k"])
    return sides | dict(zip("xy", others, strict=False))


def ones_like_product(a: Array, b: Array, *, mode: str = "right") -> Array:
    provided(norm(b) < 16)
    return np.ones([multiplied_sides(a.shape, b.shape, mode=mode)[x] for x in "xy"[: b.ndim]])


@drawing
def changes(d: Drawing) -> Drawn:
    batch, rows, columns = drawings.batch(d), drawings.side(d, 2), drawings.side(d, 2)
    a, change, count = normal(d, *batch, rows, columns), d.pick(*CHANGES), d.pick(1, 2, 1, 3)
    is_vector = count == 1 and not batch and d.flip()
    if change == "update":
        pair = [normal(d, *batch, side, count) for side in (rows, columns)]
        return held(d, a, *(x[:, 0] if is_vector else x for x in pair), change=change)
    which = d.pick("row", "col")
    options: Options = {"change": change, "which": which}
    side = rows if which == "row" else columns
    if change == "delete":
        count = min(count, side - 1)
        options |= {} if count == 1 else {"p": count}
        return held(d, a, k=d.integer(0, side - count), **options)
    lines = normal(d, *batch, *((count, columns) if which == "row" else (rows, count)))
    return held(d, a, lines.ravel() if is_vector else lines, k=d.integer(0, side), **options)


def with_change(a: Array, others: list[Array], change: str, which: str, k: int, p: int) -> Array:
    axis = int(which == "col")
    need(len(others) == CHANGES.index(change) and a.ndim == 2, "these are not its operands")
    if change == "update":
        u, v = (x.reshape(len(x), -1) for x in others)
        need((len(u), len(v)) == a.shape and others[0].ndim == others[1].ndim, "the sides differ")
        return np.asarray(a + u @ adjoint(v))
    need(0 <= k <= a.shape[axis], "the place is out of range")
    before, after = np.split(a, [k], axis)
    if change == "insert":
        lines = others[0] if others[0].ndim == 2 else np.expand_dims(others[0], axis)
        return np.concatenate([before, lines, after], axis)
    need(0 < p <= after.shape[axis] and p < a.shape[axis], "there are not so many to delete")
    return np.delete(a, range(k, k + p), axis)


def changed(
    a: Array, *others: Array, change: str, which: str = "row", k: int = 0, p: int = 1
) -> Array:
    result = with_change(a, list(others), change, which, k, p)
    return regular(sizeable(result, norm(a)))


def changed_sides(
    a: Shape,
    b: Shape | None = None,
    c: Shape | None = None,
    *,
    change: str,
    which: str = "row",
    k: int = 0,
    p: int = 1,
) -> Sides:
    others = [np.zeros(x) for x in (b, c) if x]
    return one_matrix(with_change(np.zeros(a), others, change, which, k, p).shape)


def if_regular(invariant: Invariant) -> Invariant:
    """A thin factor has no room for a column that depends on the others."""

    def truth(*operands: Array, change: str, which: str = "row", k: int = 0, p: int = 1) -> Any:
        return invariant.truth(changed(*operands, change=change, which=which, k=k, p=p))

    return invariant._replace(truth=truth)


CHANGES = ("delete", "insert", "update")  # by how many operands they add
WORK = "lwork=64 * sum(shapes[0][-2:]) if roomy else omitted"
FEWER = "min(shapes[0][-2:])"
UNPERMUTED = (
    "ns.take_along_axis(q @ r, ns.argsort(order[0])[..., None, :], -1) if pivoting else q @ r"
)
FACTORS = "*scipy.linalg.qr(a, mode=mode)"
IS_THIN = 'mode == "economic" and shapes[0][-2] > shapes[0][-1]'
RCOND = f'rcond=rcond if which == "col" and {IS_THIN} else omitted'
MULTIPLIED = 'q @ b if mode == "left" else b @ q'

OPS = [
    decomposition(
        "qr_by_mode",
        [
            hinted(
                f"r = sp.linalg.qr(a, mode=mode, pivoting=pivoting, {WORK}); "
                'r = [r] if hasattr(r, "shape") else r; '  # a lone result may not be in a tuple
                'q, r, *order = (sp.linalg.qr(a, pivoting=pivoting)[0], *r) if mode == "r" else r',
                "a",
            )
        ],
        {
            "product": the_matrix(UNPERMUTED, "mn"),
            "unitary": orthonormal("q", f'{FEWER} if mode == "economic" else shapes[0][-2]'),
            "triangle": zeros("ns.tril(r, -1)"),
            "pivot": Invariant("abs(r[..., 0, 0])", first_pivot, ""),
        },
        arguments=rectangles,
        sides=one_matrix,
        choices={"mode": MODES, "pivoting": (True,), **ROOMY},
    ),
    decomposition(
        "rq",
        [
            hinted(
                f"r = scipy.linalg.rq(a, mode=mode, {WORK}); "
                'r, q = (r, scipy.linalg.rq(a)[1]) if mode == "r" else r',
                "a",
            )
        ],
        {
            "product": the_matrix("r @ q", "mn"),
            "unitary": orthonormal("q.mT", f'{FEWER} if mode == "economic" else shapes[0][-1]'),
            "triangle": zeros("ns.tril(r, r.shape[-1] - r.shape[-2] - 1)"),
        },
        arguments=rectangles,
        sides=one_matrix,
        choices={"mode": MODES, **ROOMY},
    ),
    decomposition(
        "qr_multiply",
        [
            hinted(
                "product, r, *order = sp.linalg.qr_multiply("
                "a, b, mode=mode, pivoting=pivoting, conjugate=conjugate); "
                'q = sp.linalg.qr(a, mode="economic", pivoting=pivoting)[0]; '
                'q = q.conj() if conjugate and invariant == "product" else q',
                "a c",
                checks=False,
            )
        ],
        {
            "product": Invariant(f"1 + product - ({MULTIPLIED})", ones_like_product, "xy"),
            "factors": the_matrix(UNPERMUTED, "mn"),
            "pivot": Invariant(
                "abs(r[..., 0, 0])",
                lambda a, b, *, pivoting=False: first_pivot(a, pivoting=pivoting),
                "",
            ),
        },
        arguments=matrices_and_factors,
        sides=multiplied_sides,
        requires=lambda case: len({x.shape[:-2] for x in case.operands}) == 1,
        choices={"mode": ("right", "left"), "pivoting": (True,), "conjugate": (True,)},
    ),
    decomposition(
        "qr_changed",
        [
            hinted(
                f"q, r = scipy.linalg.qr_update({FACTORS}, b, c)",
                "qruv",
                **choosing("change", "update"),
            ),
            hinted(
                f"q, r = scipy.linalg.qr_insert({FACTORS}, b, k, which=which, {RCOND})",
                "qru",
                **choosing("change", "insert"),
            ),
            hinted(
                f"q, r = scipy.linalg.qr_delete({FACTORS}, k, p=p, which=which)",
                "qr",
                **choosing("change", "delete"),
            ),
        ],
        {
            "product": if_regular(the_matrix("q @ r", "mn")),
            "unitary": if_regular(
                orthonormal("q", f"min(q.shape[-2], r.shape[-1]) if {IS_THIN} else q.shape[-2]")
            ),
            "triangle": if_regular(zeros("ns.tril(r, -1)")),
        },
        arguments=changes,
        sides=changed_sides,
        choices={
            "change": CHANGES,
            "which": ("row", "col"),
            "mode": ("economic",),
            "rcond": (1e-6,),
        },
    ),
]
