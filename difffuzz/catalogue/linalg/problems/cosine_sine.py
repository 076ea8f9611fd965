"""The cosine-sine decomposition of a unitary matrix, which the call makes from its operand."""

from difffuzz.catalogue.linalg.problems import drawings
from difffuzz.catalogue.linalg.problems.declare import (
    Sides,
    decomposition,
    has_no_batch,
    nearly_zeros,
    one_square,
    orthonormal,
    zeros,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import Shape
from difffuzz.ops.gathers import need


@drawing
def partitioned(d: Drawing) -> Drawn:
    side = drawings.side(d, 2) + d.flip()
    p, q = d.integers(2, 1, side - 1)
    return drawings.held(d, drawings.normal(d, *drawings.batch(d), side, side), p=p, q=q)


def sides(a: Shape, *, p: int, q: int) -> Sides:
    need(min(p, q) > 0 and max(p, q) < a[0], "a block is empty")
    return one_square(a)


def gram(text: str) -> str:
    return f"({text}) @ ({text}).mT.conj()"


def spread(block: str, left: str, right: str) -> str:
    """Only where the factors make a block diagonal do its magnitudes add up to so little."""
    total = f"abs({left}.mT.conj() @ {block} @ {right}.mT.conj()).sum((-2, -1))"
    return f"({total} - ns.linalg.svdvals({block}).sum(-1))[..., None, None] / shapes[0][-1]"


SEPARATE = ("angles", "first", "last")  # its parts differ in shape, so a batch cannot stack them
FIRST, LAST = "x[..., :p, :q]", "x[..., p:, q:]"
BLOCKS = f"[{FIRST}, x[..., :p, q:], x[..., p:, :q], {LAST}]"
IN_ROWS, IN_COLUMNS = (f"(ns.arange(shapes[0][-1]) < {x})" for x in "pq")
NEGATIVE = f"({IN_ROWS}[:, None] {{}} {IN_COLUMNS})"
SIGNS = f"1 - 2 * ({NEGATIVE.format('<')} if swap_sign else {NEGATIVE.format('>')})"
COSINES = f"ns.linalg.svdvals({FIRST})[..., ::-1][..., :cs.shape[-1]]"

OPS = [
    decomposition(
        "cossin",
        [
            "x = ns.linalg.qr(a)[0]; "
            f"u, cs, vh = scipy.linalg.cossin({BLOCKS} if in_blocks else x, "
            "p=omitted if in_blocks else p, q=omitted if in_blocks else q, swap_sign=swap_sign, "
            f"separate=True if invariant in {SEPARATE} else omitted, "
            'compute_u=False if invariant == "without u" else omitted, '
            'compute_vh=False if invariant == "without vh" else omitted)'
        ],
        {
            "product": nearly_zeros("u @ cs @ vh - x"),
            "left-unitary": orthonormal("u"),
            "right-unitary": orthonormal("vh"),
            "left-blocks": zeros(f"u * ({IN_ROWS}[:, None] != {IN_ROWS})"),
            "right-blocks": zeros(f"vh * ({IN_COLUMNS}[:, None] != {IN_COLUMNS})"),
            "signs": nearly_zeros(f"cs - abs(cs) * ({SIGNS}).astype(cs.dtype)"),
            "without u": nearly_zeros(
                f"{gram('(cs @ vh)[..., :p, :].mT')} - {gram('x[..., :p, :].mT')} + u.size"
            ),
            "without vh": nearly_zeros(
                f"{gram('(u @ cs)[..., :q]')} - {gram('x[..., :q]')} + vh.size"
            ),
            "angles": nearly_zeros(f"(ns.sort(ns.cos(cs)) - {COSINES})[..., None]"),
            "first": nearly_zeros(spread(FIRST, "u[0]", "vh[0]")),
            "last": nearly_zeros(spread(LAST, "u[1]", "vh[1]")),
        },
        arguments=partitioned,
        sides=sides,
        requires=lambda case: has_no_batch(case) or case.options["invariant"] not in SEPARATE,
        choices={"swap_sign": (True,), "in_blocks": (True,)},
    )
]
