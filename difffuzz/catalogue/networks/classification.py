"""Losses with a row of scores and a class, or a list of classes, for each sample."""

from collections.abc import Callable
from functools import wraps
from itertools import takewhile
from typing import Any

import numpy as np

from difffuzz.catalogue.networks.convolutions import affine
from difffuzz.catalogue.networks.declare import (
    draw_normal,
    draw_weights,
    each_one_in_three,
    or_nothing,
)
from difffuzz.catalogue.networks.losses import MARGINS
from difffuzz.catalogue.networks.reducing import (
    REDUCTIONS,
    WITH_FLAGS,
    draw_flags,
    loss,
    reduced,
    with_flags,
)
from difffuzz.exact import terms
from difffuzz.exact.number import Number
from difffuzz.exact.terms import relu, squared
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import MAX_LONG, Drawing, drawing
from difffuzz.model.case import Case, Index
from difffuzz.model.dtypes import Array
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import ArrayOption, Gathered, Indices, need, spread
from difffuzz.ops.op import Op

IGNORED = -100  # the class that torch ignores unless it is told another


def samples(reduction: str, *operands: Array) -> tuple[Any, list[Array]]:
    """The result's shape, and pieces with an axis over the samples that an element takes."""
    need(operands[0].ndim == 2 and operands[0].size, "the first operand is not a matrix")
    if reduction == "none":
        return operands[0].shape[:1], [x[:, None] for x in operands]
    return (), list(operands)


def draw_ignored(d: Drawing, labels: Array, classes: int) -> tuple[Array, dict[str, Any]]:
    """The class to ignore may be a real one, or lie beyond them."""
    options = each_one_in_three(d, ignore_index=d.pick(0, classes - 1, 255, -1))
    if options or d.sometimes():
        is_ignored = d.rng().random(labels.shape) < 0.3
        labels = np.where(is_ignored, options.get("ignore_index", IGNORED), labels)
    return labels.astype(np.int64), options


def with_classes(*, ignores: bool) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        count, classes = d.shape([2], MAX_LONG, least=1)
        labels = d.rng().integers(0, classes, count)
        labels, options = draw_ignored(d, labels, classes) if ignores else (labels, {})
        weights = [draw_weights(d, (classes,))] if d.flip() else []
        return [d.array((count, classes)), Index(labels), *weights], options | draw_flags(d)

    return drawing(draw)


def classified(
    a: Array,
    b: Indices,
    c: Array | None = None,
    *,
    reduction: str = "mean",
    ignore_index: int = IGNORED,
) -> Gathered:
    """The formula is told -1 for the class of a sample that is ignored."""
    shape, pieces = samples(reduction, a)
    need(b.shape == a.shape[:1] and (c is None or c.shape == a.shape[1:]), "the shapes differ")
    need((((b >= 0) & (b < a.shape[1])) | (b == ignore_index)).all(), "a class is out of range")
    weights = [] if c is None else [spread(shape, c, 1, len(shape))]
    labels = np.where(b == ignore_index, -1, b.astype(np.int64))
    return Gathered(shape, pieces + weights, lambda at: (reduction, np.ravel(labels[at]).tolist()))


def over_samples(each: Callable[..., Any], *, by_weight: bool = True) -> Callable[..., Any]:
    """`each` is the loss of a row of scores. A mean is over weights, or over samples."""

    @wraps(each)
    def formula(
        reduction: str, classes: list[int], rows: Array, weights: Any = None, **options: Any
    ) -> Any:
        weights = np.ones(rows.shape[1], object) if weights is None else weights
        counted = [(row, x) for row, x in zip(rows, classes, strict=True) if x >= 0]
        losses = np.array([each(row, x, weights, **options) for row, x in counted], object)
        shares = np.array([weights[x] if by_weight else 1 for _, x in counted], object)
        return reduced(losses, reduction, shares)

    return formula


def of_classes(
    name: str, each: Callable[..., Any], *, is_margin: bool = False, **choices: Any
) -> Op:
    """A margin loss ignores no class, and its mean is over samples."""
    options = "".join(f"{x}={x}, " for x in (*choices, *["ignore_index"] * (not is_margin)))
    return loss(
        name,
        over_samples(each, by_weight=not is_margin),
        f"F.{name}(a, b, weight=c, {options}{WITH_FLAGS})",
        arguments=with_classes(ignores=not is_margin),
        gather=with_flags(classified),
        choices={**REDUCTIONS, **choices},
    )


def negative_log_likelihood(scores: Array, target: int, weights: Array) -> Any:
    return -scores[target] * weights[target]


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
    return [d.array((count, classes)), Index(labels)], draw_flags(d)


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
def with_projection(d: Drawing) -> Drawn:
    count, classes, width = d.shape([3], 129, least=1)
    labels, options = draw_ignored(d, d.rng().integers(0, classes, count), classes)
    options |= d.some(chunk=d.integer(1, 3)) or d.some(label_smoothing=0.25)
    options |= {"bias": draw_normal(d, (classes,))} if d.flip() else {}
    options |= {"weight": draw_weights(d, (classes,))} if d.flip() else {}
    return [draw_normal(d, (x, width)) for x in (count, classes)] + [Index(labels)], options


def projected(
    a: Array,
    b: Array,
    c: Indices,
    *,
    bias: ArrayOption = None,
    weight: ArrayOption = None,
    reduction: str = "mean",
    ignore_index: int = IGNORED,
    chunk: int = 0,
) -> Gathered:
    """With `chunk`, the call takes so many samples at a time."""
    need(a.ndim == b.ndim == 2 and a.shape[1] == b.shape[1] and chunk >= 0, "the sides differ")
    need(bias is None or bias.shape == b.shape[:1], "not a bias for each class")
    scores = np.empty((len(a), len(b)), int)
    shape, (_, *weights), given = classified(
        scores, c, weight, reduction=reduction, ignore_index=ignore_index
    )
    matrix, biases = np.broadcast_to(b, (*shape, *b.shape)), or_nothing(bias, (*shape, len(b)))
    return Gathered(shape, [*samples(reduction, a)[1], matrix, biases, *weights], given)


def linear_cross_entropy(
    reduction: str,
    classes: list[int],
    rows: Array,
    matrix: Array,
    biases: Array,
    weights: Any = None,
    *,
    label_smoothing: float = 0.0,
) -> Any:
    scores = [[affine(row, *each) for each in zip(matrix, biases, strict=True)] for row in rows]
    return over_samples(cross_entropy)(
        reduction, classes, np.array(scores), weights, label_smoothing=label_smoothing
    )


def has_such_derivative(case: Case) -> bool:
    """Its docs give the chunked path a plain gradient alone."""
    return not (case.options.get("chunk") and case.derivatives) or case.mode == "reverse"


_CHUNKS = "torch.nn.LinearCrossEntropyOptions(batch_chunk_size=chunk, chunking_method=None)"

OPS = [
    loss(
        "linear_cross_entropy",
        linear_cross_entropy,
        spelled(
            "F.linear_cross_entropy(a, b, c, linear_bias=bias, weight=weight, reduction=reduction, "
            "ignore_index=ignore_index, label_smoothing=label_smoothing, "
            f"options={_CHUNKS} if chunk else omitted)",
            takes=has_such_derivative,
        ),
        arguments=with_projection,
        gather=projected,
        choices=REDUCTIONS,
        is_structured=True,
    ),
    loss(
        "multilabel_margin_loss",
        multilabel_margin,
        f"F.multilabel_margin_loss(a, b, {WITH_FLAGS})",
        arguments=with_label_lists,
        gather=with_flags(labelled),
        choices=REDUCTIONS,
    ),
    of_classes("nll_loss", negative_log_likelihood),
    of_classes("cross_entropy", cross_entropy, label_smoothing=(0.1, 0.5)),
    of_classes("multi_margin_loss", multi_margin, is_margin=True, p=(2,), margin=MARGINS),
]
