"""Classifying each pixel of an image: few classes, and more samples than a half type can count."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from difffuzz.catalogue.networks.classification import (
    IGNORED,
    cross_entropy,
    draw_ignored,
    negative_log_likelihood,
)
from difffuzz.catalogue.networks.declare import PERIOD, draw_normal, draw_weights
from difffuzz.catalogue.networks.reducing import REDUCTIONS, loss, reduced
from difffuzz.exact import terms
from difffuzz.exact.number import Number
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Index
from difffuzz.model.dtypes import Array, repeated
from difffuzz.ops.gathers import ArrayOption, Gathered, Indices, need
from difffuzz.ops.op import Op

MAX_CLASSES = 32
LONG = ((4099,), (2, 2051), (3, 40, 50), (70001,), (1, 70001), (2, 190, 191))


@drawing
def scores_and_labels(d: Drawing) -> Drawn:
    is_long = not d.scope.is_small and d.pick(False, False, True)
    samples = d.pick(*LONG) if is_long else d.shape([3, 2, 3, 4, 1, 0], 129, least=1)
    classes = d.integer(2, 3 if is_long else 5)
    labels, options = draw_ignored(d, d.rng().integers(0, classes, PERIOD), classes)
    shape = (*samples[:1], classes, *samples[1:])
    scores = draw_normal(d, shape) if is_long or d.flip() else d.array(shape)
    options |= {"weight": draw_weights(d, (classes,))} if d.flip() else {}
    return [scores, Index(repeated(labels, samples))], options


def by_class(
    a: Array,
    b: Indices,
    *,
    weight: ArrayOption = None,
    reduction: str = "mean",
    ignore_index: int = IGNORED,
) -> Gathered:
    """A piece for each class, with the label's own first. Then the same for any weights."""
    scores = np.moveaxis(a, min(1, a.ndim - 1), -1)
    classes, is_counted = scores.shape[-1], b != ignore_index
    need(a.size and scores.shape[:-1] == b.shape and classes <= MAX_CLASSES, "the shapes differ")
    need(weight is None or weight.shape == (classes,), "not a weight for each class")
    need((((b >= 0) & (b < classes)) | ~is_counted).all(), "a class is out of range")
    order = (b[..., None] + np.arange(classes)) % classes
    rows = np.take_along_axis(scores, order, -1)
    rows = rows if weight is None else np.concatenate([rows, weight[order]], -1)
    if reduction != "none":
        return Gathered((), list(rows[is_counted].T), lambda at: (reduction, classes, True))
    pieces = list(np.moveaxis(rows, -1, 0)[..., None])
    return Gathered(b.shape, pieces, lambda at: (reduction, classes, is_counted[at]))


def of_pixels(name: str, each: Callable[..., Any], **choices: Any) -> Op:
    @wraps(each)
    def formula(
        reduction: str, classes: int, is_counted: bool, *rows: Array, **options: Any
    ) -> Any:
        def of_one(*numbers: Number) -> Any:
            weights = np.array(numbers[classes:] or [1] * classes, object)
            return each(np.array(numbers[:classes]), 0, weights, **options)

        if not is_counted:
            return Number.of(0)
        weights = rows[classes] if len(rows) > classes else terms.each(lambda _: 1, rows[0])
        return reduced(terms.each(of_one, *rows), reduction, weights)

    options = "".join(f", {x}={x}" for x in ("weight", "ignore_index", "reduction", *choices))
    return loss(
        f"pixelwise_{name}",
        formula,
        f"F.{name}(a, b{options})",
        arguments=scores_and_labels,
        gather=by_class,
        choices={**REDUCTIONS, **choices},
        is_order_free=True,
    )


OPS = [
    of_pixels("nll_loss", negative_log_likelihood),
    of_pixels("cross_entropy", cross_entropy, label_smoothing=(0.1, 0.5)),
]
