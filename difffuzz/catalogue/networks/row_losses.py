"""Losses that compare rows of numbers: embeddings, or scores with a probability for each."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np

from difffuzz.catalogue.networks.classification import samples
from difffuzz.catalogue.networks.declare import check, draw_weights
from difffuzz.catalogue.networks.distances import pairwise_distance
from difffuzz.catalogue.networks.losses import MARGINS, probabilities, sign_of, signs
from difffuzz.catalogue.networks.reducing import (
    BY_NUMBER,
    REDUCTIONS,
    WITH_FLAGS,
    draw_flags,
    loss,
    reduced,
    with_flags,
)
from difffuzz.exact import terms
from difffuzz.exact.number import Number
from difffuzz.exact.terms import relu, softplus, squared
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import Array
from difffuzz.ops.gathers import ArrayOption, Gathered, need
from difffuzz.ops.op import Op, Spelling


def by_rows(
    name: str,
    each: Callable[..., Any],
    ranks: tuple[int, ...],
    last: Any,
    *also: Spelling,
    function: str = "",
    has_weight: bool = False,
    **choices: Any,
) -> Op:
    """`each` is the loss of one sample. `last` moves the numbers of the last operand."""

    def draw(d: Drawing) -> Drawn:
        shape = d.shape([2], least=1)
        weight = {"weight": draw_weights(d, shape[1:])} if has_weight and d.flip() else {}
        operands = [*(d.array(shape) for _ in ranks[1:]), d.array(shape[: ranks[-1]], last)]
        return operands, weight | draw_flags(d)

    def gather(*operands: Array, reduction: str = "mean", weight: ArrayOption = None) -> Gathered:
        shapes = [operands[0].shape[:rank] for rank in ranks]
        need([x.shape for x in operands] == shapes, "the shapes differ")
        need(weight is None or (has_weight and weight.shape == shapes[0][1:]), "no such weight")
        weights = [] if weight is None else [np.broadcast_to(weight, shapes[0])]
        return Gathered(*samples(reduction, *operands, *weights), lambda at: (reduction,))

    @wraps(each)
    def formula(reduction: str, *operands: Array, **options: Any) -> Any:
        return reduced(
            np.array([each(*x, **options) for x in zip(*operands, strict=True)]), reduction
        )

    options = "".join(f"{x}={x}, " for x in (*["weight"] * has_weight, *choices))
    return loss(
        name,
        formula,
        f"F.{function or name}({', '.join('abc'[: len(ranks)])}, {options}{WITH_FLAGS})",
        *also,
        arguments=drawing(draw),
        gather=with_flags(gather),
        choices={**REDUCTIONS, **choices},
        is_structured=True,
    )


def triplet(
    anchor: Array,
    near: Array,
    far: Array,
    *,
    margin: float = 1.0,
    p: int = 2,
    eps: float = 1e-6,
    swap: bool = False,
) -> Any:
    apart = partial(pairwise_distance, p=p, eps=eps)
    negative = terms.minimum(*(apart(x, far) for x in ([anchor, near] if swap else [anchor])))
    return relu(apart(anchor, near) - negative + margin)


def cosine_embedding(x: Array, y: Array, label: Number, *, margin: float = 0.0) -> Any:
    lengths = [terms.total(squared(each)) for each in (x, y)]
    check(
        all(each.value > 1e-3 for each in lengths), "torch adds an epsilon that its docs leave out"
    )
    cosine = terms.dot(x, y) / terms.sqrt((lengths[0] + 1e-12) * (lengths[1] + 1e-12))
    return 1 - cosine if sign_of(label) > 0 else relu(cosine - margin)


def multilabel(x: Array, y: Array, weights: Any = None) -> Any:
    losses = y * softplus(-x) + (1 - y) * softplus(x)
    return terms.mean(losses if weights is None else losses * weights)


def soft_cross_entropy(
    x: Array, y: Array, weights: Any = 1, *, label_smoothing: float = 0.0
) -> Any:
    smoothing = Number.of(label_smoothing)
    targets = y * (1 - smoothing) + smoothing / len(y)
    return terms.total((terms.logsumexp(x) - x) * targets * weights)


_DISTANCE = "omitted if (p, eps) == (2, 1e-6) else lambda x, y: F.pairwise_distance(x, y, p, eps)"

OPS = [
    by_rows("multilabel_soft_margin_loss", multilabel, (2, 2), probabilities, has_weight=True),
    by_rows(
        "soft_cross_entropy",
        soft_cross_entropy,
        (2, 2),
        probabilities,
        function="cross_entropy",
        has_weight=True,
        label_smoothing=(0.1, 0.5),
    ),
    by_rows(
        "triplet_margin_loss",
        triplet,
        (2, 2, 2),
        None,
        f"torch.triplet_margin_loss(a, b, c, margin, p, eps, swap, {BY_NUMBER})",
        f"F.triplet_margin_with_distance_loss(a, b, c, distance_function={_DISTANCE}, "
        "margin=margin, swap=swap, reduction=reduction)",
        margin=MARGINS[:2],
        p=(1, 3),
        eps=(0.25,),
        swap=(True,),
    ),
    by_rows(
        "cosine_embedding_loss",
        cosine_embedding,
        (2, 2, 1),
        signs,
        f"torch.cosine_embedding_loss(a, b, c, margin, {BY_NUMBER})",
        margin=MARGINS[1:],
    ),
]
