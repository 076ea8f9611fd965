"""Losses with a row of scores, or of coordinates, for each sample."""

from collections.abc import Callable
from functools import wraps
from itertools import takewhile
from typing import Any

import numpy as np

from difffuzz.catalogue.linalg.norms import distance
from difffuzz.catalogue.networks.losses import (
    MARGINS,
    REDUCTIONS,
    check,
    loss,
    probabilities,
    reduced,
    sign_of,
    signs,
)
from difffuzz.exact import terms
from difffuzz.exact.number import Number
from difffuzz.exact.terms import relu, softplus, squared
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_LONG, Drawing, drawing
from difffuzz.model.case import Index
from difffuzz.model.dtypes import Array
from difffuzz.ops.gathers import Gathered, Indices, need, spread
from difffuzz.ops.op import Op

IGNORED = -100  # the class that torch ignores unless it is told another


def samples(reduction: str, *operands: Array) -> tuple[Any, list[Array]]:
    """The result's shape, and pieces with an axis over the samples that an element takes."""
    need(operands[0].ndim == 2 and operands[0].size, "the first operand is not a matrix")
    if reduction == "none":
        return operands[0].shape[:1], [x[:, None] for x in operands]
    return (), list(operands)


def by_rows(
    name: str, each: Callable[..., Any], ranks: tuple[int, ...], last: Any, **choices: Any
) -> Op:
    """`each` is the loss of one sample. `last` moves the numbers of the last operand."""

    def draw(d: Drawing) -> Drawn:
        shape = d.shape([2], least=1)
        return [*(d.array(shape) for _ in ranks[1:]), d.array(shape[: ranks[-1]], last)], {}

    def gather(*operands: Array, reduction: str = "mean") -> Gathered:
        shapes = [operands[0].shape[:rank] for rank in ranks]
        need([x.shape for x in operands] == shapes, "the shapes differ")
        return Gathered(*samples(reduction, *operands), lambda at: (reduction,))

    @wraps(each)
    def formula(reduction: str, *operands: Array, **options: Any) -> Any:
        return reduced(
            np.array([each(*x, **options) for x in zip(*operands, strict=True)]), reduction
        )

    options = "".join(f"{option}={option}, " for option in choices)
    return loss(
        name,
        formula,
        f"F.{name}({', '.join('abc'[: len(ranks)])}, {options}reduction=reduction)",
        arguments=drawing(draw),
        gather=gather,
        choices={**REDUCTIONS, **choices},
        is_structured=True,
    )


def triplet(anchor: Array, near: Array, far: Array, *, margin: float = 1.0, p: int = 2) -> Any:
    return relu(distance(anchor + 1e-6, near, p=p) - distance(anchor + 1e-6, far, p=p) + margin)


def cosine_embedding(x: Array, y: Array, label: Number, *, margin: float = 0.0) -> Any:
    lengths = [terms.total(squared(each)) for each in (x, y)]
    check(
        all(each.value > 1e-3 for each in lengths), "torch adds an epsilon that its docs leave out"
    )
    cosine = terms.dot(x, y) / terms.sqrt((lengths[0] + 1e-12) * (lengths[1] + 1e-12))
    return 1 - cosine if sign_of(label) > 0 else relu(cosine - margin)


def multilabel(x: Array, y: Array) -> Any:
    return terms.mean(y * softplus(-x) + (1 - y) * softplus(x))


@drawing
def with_classes(d: Drawing) -> Drawn:
    count, classes = d.shape([2], MAX_LONG, least=1)
    target = d.index((count,), classes).values.astype(np.int64)
    if d.sometimes():
        target[d.rng().random(count) < 0.3] = IGNORED
    weights = [d.holding(d.rng().integers(1, 9, classes) / 4)] if d.flip() else []
    return [d.array((count, classes)), Index(target), *weights], {}


def classified(
    a: Array, b: Indices, c: Array | None = None, *, reduction: str = "mean"
) -> Gathered:
    shape, pieces = samples(reduction, a)
    need(b.shape == a.shape[:1] and (c is None or c.shape == a.shape[1:]), "the shapes differ")
    need((((b >= 0) & (b < a.shape[1])) | (b == IGNORED)).all(), "a class is out of range")
    weights = [] if c is None else [spread(shape, c, 1, len(shape))]
    return Gathered(shape, pieces + weights, lambda at: (reduction, np.ravel(b[at]).tolist()))


def of_classes(
    name: str, each: Callable[..., Any], *, by_weight: bool = True, **choices: Any
) -> Op:
    """`each` is the loss of a row of scores. A mean is over weights, or over samples."""

    @wraps(each)
    def formula(
        reduction: str, classes: list[int], rows: Array, weights: Any = None, **options: Any
    ) -> Any:
        weights = np.ones(rows.shape[1], object) if weights is None else weights
        counted = [(row, x) for row, x in zip(rows, classes, strict=True) if x != IGNORED]
        losses = np.array([each(row, x, weights, **options) for row, x in counted], object)
        if reduction != "mean":
            return terms.total(losses)
        whole = terms.total(np.array([weights[x] if by_weight else 1 for _, x in counted], object))
        check(whole.value > 0, "a mean with no weight")
        return terms.total(losses) / whole

    options = "".join(f"{option}={option}, " for option in choices)
    return loss(
        name,
        formula,
        f"F.{name}(a, b, weight=c, {options}reduction=reduction)",
        arguments=with_classes,
        gather=classified,
        choices={**REDUCTIONS, **choices},
    )


def cross_entropy(
    scores: Array, target: int, weights: Array, *, label_smoothing: float = 0.0
) -> Any:
    losses = (terms.logsumexp(scores) - scores) * weights
    if not label_smoothing:
        return losses[target]
    return losses[target] * (1 - Number.of(label_smoothing)) + terms.mean(losses) * label_smoothing


def multi_margin(
    scores: Array, target: int, weights: Array, *, p: int = 1, margin: float = 1.0
) -> Any:
    hinges = relu(np.delete(scores, target) - scores[target] + margin)
    return (
        terms.running_total(hinges if p == 1 else squared(hinges)) * weights[target] / len(scores)
    )


@drawing
def with_label_lists(d: Drawing) -> Drawn:
    count, classes = d.shape([2], most=65, least=1)
    rng = d.rng()
    labels = np.array([rng.permutation(classes) for _ in range(count)])
    labels[rng.random(labels.shape) < 0.4] = -1
    return [d.array((count, classes)), Index(labels)], {}


def labelled(a: Array, b: Indices, *, reduction: str = "mean") -> Gathered:
    """A sample's labels end at its first -1."""
    shape, pieces = samples(reduction, a)
    need(a.shape == b.shape and ((b >= -1) & (b < a.shape[1])).all(), "a label is out of range")
    lists = [list(takewhile((-1).__ne__, row)) for row in b.tolist()]
    need(all(len(set(each)) == len(each) for each in lists), "a label is repeated")
    return Gathered(shape, pieces, lambda at: (reduction, [lists[at[0]]] if at else lists))


def multilabel_margin(reduction: str, lists: list[list[int]], rows: Array) -> Any:
    def each(labels: list[int], scores: Array) -> Any:
        hinges = relu(1 - np.subtract.outer(scores[labels], np.delete(scores, labels)))
        return terms.running_total(hinges) / len(scores)

    return reduced(np.array(list(map(each, lists, rows))), reduction)


@drawing
def with_transcripts(d: Drawing) -> Drawn:
    count, classes, length = d.integer(1, 2), d.integer(2, 4), d.integer(1, 3)
    scores = d.rng().standard_normal((2 * length + d.integer(-1, 2), count, classes))
    return [d.holding(scores), d.index((count, length), classes, start=1)], {}


def transcribed(a: Array, b: Indices, *, reduction: str = "mean") -> Gathered:
    need(a.ndim == 3 and b.ndim == 2 and b.size and len(b) == a.shape[1], "the shapes differ")
    need(((b > 0) & (b < a.shape[2])).all() and len(a) >= 2 * b.shape[1] - 1, "no path gives it")
    by_sample, lists = a.swapaxes(0, 1), b.tolist()
    if reduction != "none":
        return Gathered((), [by_sample], lambda at: (reduction, lists))
    return Gathered(b.shape[:1], [by_sample[:, None]], lambda at: (reduction, [lists[at[0]]]))


def ctc(reduction: str, transcripts: list[list[int]], samples: Array) -> Any:
    """By the forward recursion of Graves et al., on scores that the call first normalises."""

    def each(labels: list[int], scores: Array) -> Any:
        states = [0, *(x for label in labels for x in (label, 0))]
        paths: list[Any] = [1] + [0] * (len(states) - 1)
        for row in scores:
            chances = terms.exp(row - terms.logsumexp(row))
            before = [0, 0, *paths]
            skips = [i > 1 and label != states[i - 2] for i, label in enumerate(states)]
            reached = (sum(before[i + 1 - skip : i + 3]) for i, skip in enumerate(skips))
            paths = [chances[label] * x for label, x in zip(states, reached, strict=True)]
        return -terms.log(paths[-1] + paths[-2]) / (len(labels) if reduction == "mean" else 1)

    return reduced(np.array(list(map(each, transcripts, samples))), reduction)


_LENGTHS = "shapes[0][:1] * shapes[1][0], shapes[1][1:] * shapes[1][0]"

OPS = [
    loss(
        "multilabel_margin_loss",
        multilabel_margin,
        "F.multilabel_margin_loss(a, b, reduction=reduction)",
        arguments=with_label_lists,
        gather=labelled,
        choices=REDUCTIONS,
    ),
    # Its gradient is that of the loss only once it has passed back through `log_softmax`.
    loss(
        "ctc_loss",
        ctc,
        f"F.ctc_loss(a.log_softmax(-1), b, {_LENGTHS}, reduction=reduction)",
        arguments=with_transcripts,
        gather=transcribed,
        choices=REDUCTIONS,
        is_structured=True,
    ),
    of_classes("nll_loss", lambda scores, target, weights: -scores[target] * weights[target]),
    of_classes("cross_entropy", cross_entropy, label_smoothing=(0.1, 0.5)),
    of_classes("multi_margin_loss", multi_margin, by_weight=False, p=(2,), margin=MARGINS),
    by_rows("multilabel_soft_margin_loss", multilabel, (2, 2), probabilities),
    by_rows("triplet_margin_loss", triplet, (2, 2, 2), None, margin=MARGINS[:2], p=(1, 3)),
    by_rows("cosine_embedding_loss", cosine_embedding, (2, 2, 1), signs, margin=MARGINS[1:]),
]
