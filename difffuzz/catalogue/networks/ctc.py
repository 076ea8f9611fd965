"""Connectionist temporal classification."""

from math import inf
from typing import Any

import numpy as np

from difffuzz.catalogue.networks.declare import each_one_in_three
from difffuzz.catalogue.networks.reducing import BY_NUMBER, REDUCTIONS, loss, reduced
from difffuzz.exact import terms
from difffuzz.exact.number import Number
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Index
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import Gathered, Indices, need

Transcript = tuple[list[int], int]  # its labels, and the number of steps that emit them


@drawing
def with_transcripts(d: Drawing) -> Drawn:
    count, classes, length = d.integer(1, 3), d.integer(2, 4), d.integer(1, 3)
    steps = max(2 * length + d.integer(-2, 2), 1)
    options = each_one_in_three(
        d,
        blank=d.integer(1, classes - 1),
        input_lengths=d.integers(count, 1, steps),
        target_lengths=d.integers(count, 0, length),
        zero_infinity=True,
        concatenated=True,
    )
    labels = d.index((count, length), classes, start=1).values
    labels = labels - (labels <= options.get("blank", 0)).astype(labels.dtype)
    return [d.holding(d.rng().standard_normal((steps, count, classes))), Index(labels)], options


def transcribed(
    a: Array,
    b: Indices,
    *,
    reduction: str = "mean",
    blank: int = 0,
    input_lengths: Shape | None = None,
    target_lengths: Shape | None = None,
    concatenated: bool = False,
) -> Gathered:
    """With `concatenated`, the call gets the transcripts in one row, without their padding."""
    need(a.ndim == 3 and b.ndim == 2 and b.size and len(b) == a.shape[1], "the shapes differ")
    need(((b >= 0) & (b < a.shape[2]) & (b != blank)).all(), "a label is out of range")
    steps, lengths = input_lengths or (len(a),) * len(b), target_lengths or b.shape[1:] * len(b)
    need(0 < min(steps) <= max(steps) <= len(a) and 0 <= blank < a.shape[2], "it is out of range")
    need(0 <= min(lengths) <= max(lengths) <= b.shape[1], "a transcript is too long")
    lists = [(row[:n], x) for row, n, x in zip(b.tolist(), lengths, steps, strict=True)]
    by_sample = a.swapaxes(0, 1)
    if reduction != "none":
        return Gathered((), [by_sample], lambda at: (reduction, lists))
    return Gathered(b.shape[:1], [by_sample[:, None]], lambda at: (reduction, [lists[at[0]]]))


def ctc(
    reduction: str,
    transcripts: list[Transcript],
    samples: Array,
    *,
    blank: int = 0,
    zero_infinity: bool = False,
) -> Any:
    """By the forward recursion of Graves et al., on scores that the call first normalises."""

    def each(transcript: Transcript, scores: Array) -> Any:
        labels, steps = transcript
        if steps < len(labels) + np.count_nonzero(np.diff(labels) == 0):  # no path gives it
            return Number.of(0 if zero_infinity else inf)
        states = [blank, *(x for label in labels for x in (label, blank))]
        paths: list[Any] = [1] + [0] * (len(states) - 1)
        for row in scores[:steps]:
            chances = terms.exp(row - terms.logsumexp(row))
            before = [0, 0, *paths]
            skips = [i > 1 and label != states[i - 2] for i, label in enumerate(states)]
            reached = (sum(before[i + 1 - skip : i + 3]) for i, skip in enumerate(skips))
            paths = [chances[label] * x for label, x in zip(states, reached, strict=True)]
        return -terms.log(sum(paths[-2:])) / (max(len(labels), 1) if reduction == "mean" else 1)

    return reduced(np.array(list(map(each, transcripts, samples))), reduction)


_STEPS = "(input_lengths or shapes[0][:1] * shapes[1][0])"
_LENGTHS = "(target_lengths or shapes[1][1:] * shapes[1][0])"
_LABELS = f"torch.cat([row[:n] for row, n in zip(b, {_LENGTHS})]) if concatenated else b"
_CALL = f"a.log_softmax(-1), {_LABELS}, {_STEPS}, {_LENGTHS}, blank=blank"

OPS = [
    # Its gradient is that of the loss only once it has passed back through `log_softmax`.
    loss(
        "ctc_loss",
        ctc,
        f"F.ctc_loss({_CALL}, reduction=reduction, zero_infinity=zero_infinity)",
        f"torch.ctc_loss({_CALL}, reduction={BY_NUMBER}, zero_infinity=zero_infinity)",
        arguments=with_transcripts,
        gather=transcribed,
        choices=REDUCTIONS,
        is_structured=True,
    )
]
