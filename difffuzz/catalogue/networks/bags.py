"""`embedding_bag`, a fused kernel. It is judged by other ways to its result, and has no formula."""

import numpy as np

from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import FLOATS, Array
from difffuzz.ops.gathers import ArrayOption, Gathered, Indices, need
from difffuzz.ops.op import Op
from difffuzz.oracles.relation import SameAs


@drawing
def table_and_bags(d: Drawing) -> Drawn:
    rows, bags, mode = d.side(), d.shape([2], most=65, least=1), d.pick("mean", "sum", "max")
    weights = {"weights": d.array(bags)} if mode == "sum" and d.flip() else {}
    return [d.array((rows, *d.shape([1], most=65, least=1))), d.index(bags, rows)], {
        "mode": mode,
        **weights,
    }


def row_for_each_bag(a: Array, b: Indices, *, mode: str, weights: ArrayOption = None) -> Gathered:
    need(a.ndim == b.ndim == 2 and b.size and b.min() >= 0, "it takes a table and bags of rows")
    need(weights is None or (weights.shape, mode) == (b.shape, "sum"), "only a sum takes weights")
    columns = a[b].mT
    factors = [] if weights is None else [np.broadcast_to(weights[:, None], columns.shape)]
    return Gathered(columns.shape[:2], [columns, *factors])


OPS = [
    Op(
        "embedding_bag",
        "nn",
        table_and_bags,
        row_for_each_bag,
        spellings=["F.embedding_bag(b, a, mode=mode, per_sample_weights=weights)"],
        oracles=[
            SameAs(
                "a lookup and then a reduction",
                'F.embedding(b, a).mean(1) if mode == "mean" else '
                'F.embedding(b, a).sum(1) if mode == "sum" else F.embedding(b, a).amax(1)',
            ),
            SameAs(
                "a lookup and then a weighted sum",
                "(F.embedding(b, a) * weights.unsqueeze(-1)).sum(1)",
                implies="mode",
                takes=lambda case: "weights" in case.array_options,
            ),
            SameAs(
                "one bag at a time",
                "torch.cat([F.embedding_bag(bag, a, mode=mode) for bag in b.split(1)])",
            ),
        ],
        dtypes=FLOATS,
        choices={"mode": ("mean", "sum", "max")},
    )
]
