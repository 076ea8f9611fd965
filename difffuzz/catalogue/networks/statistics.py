"""Normalising by statistics that the caller gives, and keeping running ones."""

from typing import Any

import numpy as np

from difffuzz.catalogue.networks.declare import (
    check,
    draw_normal,
    draw_weights,
    each_one_in_three,
    in_float32_range,
    or_nothing,
    or_one,
)
from difffuzz.catalogue.networks.normalisations import (
    EPS,
    by_channel,
    draw_input,
    grouped,
    standardised,
)
from difffuzz.catalogue.networks.windows import layer
from difffuzz.exact import terms
from difffuzz.exact.number import Number
from difffuzz.exact.terms import running_total, sqrt, squared, stored
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import MAX_LONG, WITH_AXES, Drawing, arrays, drawing
from difffuzz.model.case import Case, Index
from difffuzz.model.dtypes import Array, Shape
from difffuzz.model.views import EXPANDED_AXES
from difffuzz.ops import gathers
from difffuzz.ops.gathers import NOTHING, ArrayOption, Gathered, Indices, need
from difffuzz.ops.op import Op

RANKS = (3, 4, 2, 5)


@drawing
def with_statistics(d: Drawing) -> Drawn:
    shape = d.shape(RANKS, least=1)
    channels = shape[1:2]
    variance = d.array(channels, np.abs) if d.sometimes() else draw_weights(d, channels)
    affine = {name: d.array(channels) for name in ("weight", "bias") if d.flip()}
    return [d.array(shape), d.array(channels), variance], affine


def with_its_channel(
    a: Array, b: Array, c: Array, *, weight: ArrayOption = None, bias: ArrayOption = None
) -> Gathered:
    need(a.ndim > 1 and a.size, "it has no channels")
    return gathers.broadcast(
        a, *(or_nothing(x, a.shape) for x in by_channel(a, b, c, weight, bias))
    )


@in_float32_range()
def frozen(x: Number, mean: Number, variance: Number, weight: Any, bias: Any, *, eps: float) -> Any:
    """A kernel may fold all but the input into one factor and one addend."""
    check(variance.plain >= 0, "a negative variance")
    factor = or_one(weight) / sqrt(variance + eps)
    return x * factor + (bias - mean * factor)


def moments(group: Array, ddof: int) -> tuple[Any, Any]:
    centre = running_total(group) / len(group)
    return centre, running_total(squared(group - centre)) / (len(group) - ddof)


def by_channel_and_sample(a: Array) -> Array:
    need(a.ndim > 1 and a.size, "it has no channels")
    return a.swapaxes(0, 1).reshape(a.shape[1], len(a), -1)


def statistics_of_batch(a: Array) -> Gathered:
    groups = by_channel_and_sample(a).reshape(a.shape[1], -1)
    return Gathered(a.shape[1:2], [groups])


@in_float32_range()
def batch_statistic(group: Array, *, part: int) -> Any:
    return moments(group, 0)[part]


def with_running(*, is_by_sample: bool, is_affine: bool = False) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        *leading, last = d.shape([3, 4, 5] if is_by_sample else RANKS, MAX_LONG, least=1)
        shape = (*leading, max(last, 2))
        running = [draw_normal(d, shape[1:2]), draw_weights(d, shape[1:2])]
        affine = {
            x: draw_normal(d, shape[1:2]) for x in ("weight", "bias") if is_affine and d.flip()
        }
        return [draw_input(d, shape), *running], affine

    return drawing(draw)


def tracking(name: str, call: str, *, is_by_sample: bool) -> Op:
    """In training, the running statistics have no say in the result."""

    def gather(
        a: Array, b: Array, c: Array, *, weight: ArrayOption = None, bias: ArrayOption = None
    ) -> Gathered:
        *affine, _, _ = by_channel(a, weight, bias, b, c)
        axes = (*[0] * (not is_by_sample), *range(2, a.ndim))
        return grouped(a, axes, *(or_nothing(x, a.shape) for x in affine))

    return layer(
        name,
        standardised,
        call,
        arguments=with_running(is_by_sample=is_by_sample, is_affine=True),
        gather=gather,
        requires=can_be_written,
        choices=EPS,
        state=("b", "c"),
    )


def updating(name: str, *spellings: str, is_by_sample: bool) -> Op:
    """Its result is the running mean and then the running variance, after the call."""

    def gather(a: Array, b: Array, c: Array) -> Gathered:
        groups = by_channel_and_sample(a)
        groups = groups if is_by_sample else groups.reshape(len(groups), 1, -1)
        need(b.shape == c.shape == a.shape[1:2], "not one for each channel")
        need(groups.shape[-1] > 1, "one number has no variance")
        pieces = [np.stack([b, c]), np.broadcast_to(groups, (2, *groups.shape))]
        return Gathered((2, len(b)), pieces, lambda at: at[:1])

    return layer(
        name,
        updated,
        *(f"{call}; torch.stack([b, c])" for call in spellings),
        arguments=with_running(is_by_sample=is_by_sample),
        gather=gather,
        requires=can_be_written,
        choices={"momentum": (0.25, 1.0, 0.0)},
        state=("b", "c"),
        is_structured=True,
    )


@in_float32_range()
def updated(
    part: int, running: Any, groups: Array, *, momentum: float = 0.1, iterations: int = 1
) -> Any:
    """Here the variance is the unbiased one."""
    seen = running_total(np.array([moments(x, 1)[part] for x in groups])) / len(groups)
    for _ in range(iterations):
        running = running * (1 - Number.of(momentum)) + seen * momentum
    return running


def can_be_written(case: Case) -> bool:
    return not case.aliases and not any(view in EXPANDED_AXES for view in case.views)


@drawing
def with_mask_or_moments(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 129, least=1)
    axes = d.axes(shape)
    kept = gathers.reduction(np.zeros(shape), axis=axes, keepdims=True).shape
    given = each_one_in_three(
        d, mean=draw_normal(d, kept), variance=draw_weights(d, kept), epsilon=0.25
    )
    mask = [Index(np.asarray(d.rng().random(d.broadcastable(shape)) < 0.7))] if d.flip() else []
    return [d.array(shape), *mask], {"axis": axes, **given}


def among_those_chosen(
    a: Array,
    b: Indices | None = None,
    *,
    axis: Shape,
    mean: ArrayOption = None,
    variance: ArrayOption = None,
) -> Gathered:
    need(b is None or b.dtype == bool, "the mask is not boolean")
    chosen = a if b is None else np.where(np.broadcast_to(b, a.shape), a, NOTHING)
    group = grouped(chosen, axis).pieces[1]
    return Gathered(a.shape, [a, group, or_nothing(mean, a.shape), or_nothing(variance, a.shape)])


def standardize(
    x: Number,
    group: Array,
    mean: Number,
    variance: Number,
    *,
    epsilon: float = 1e-5,
    algorithm: str = "fast",
) -> Any:
    """By its docs, a variance that is not given is `x.var()`, whatever the mean."""
    check(len(group := stored(group)), "nothing is chosen")
    centre, spread = moments(group, 0)
    if algorithm == "fast":
        spread = terms.relu(running_total(squared(group)) / len(group) - centre * centre)
    spread = (variance if variance.stored else spread) + Number.of(epsilon) * 1
    check(spread.value > 0, "a variance that may not be positive")
    return (x - (mean if mean.stored else centre)) / sqrt(spread)


_GIVEN = "a, b, c, weight=weight, bias=bias"
_IN_ORDER = "a, weight, bias, b, c, False, 0.1, eps, False"
_TRAINING = "a, None, None, b, c, True, momentum, 1e-5, False"

OPS = [
    layer(
        "frozen_batch_norm",
        frozen,
        f"F.batch_norm({_GIVEN}, training=False, eps=eps)",
        f"F.instance_norm({_GIVEN}, use_input_stats=False, eps=eps)",
        f"torch.batch_norm({_IN_ORDER})",
        f"torch.instance_norm({_IN_ORDER})",
        arguments=with_statistics,
        gather=with_its_channel,
        choices=EPS,
        is_structured=True,
    ),
    layer(
        "batch_statistics",
        batch_statistic,
        "torch.batch_norm_update_stats(a, None, None, 0.1)[part]",
        arguments=arrays(ranks=RANKS, most=MAX_LONG, least=1),
        gather=statistics_of_batch,
        choices={"part": (0, 1)},
        differentiable=False,
    ),
    tracking(
        "tracking_batch_norm", f"F.batch_norm({_GIVEN}, training=True, eps=eps)", is_by_sample=False
    ),
    tracking("tracking_instance_norm", f"F.instance_norm({_GIVEN}, eps=eps)", is_by_sample=True),
    updating(
        "batch_norm_update",
        "F.batch_norm(a, b, c, training=True, momentum=momentum)",
        f"torch.batch_norm({_TRAINING})",
        "torch.batch_norm_update_stats(a, b, c, momentum)",
        is_by_sample=False,
    ),
    updating(
        "instance_norm_update",
        "F.instance_norm(a, b, c, use_input_stats=True, momentum=momentum)",
        f"torch.instance_norm({_TRAINING})",
        is_by_sample=True,
    ),
    layer(
        "standardize_where",
        standardize,
        "jax.nn.standardize(a, axis, mean=mean, variance=variance, epsilon=epsilon, where=b, "
        "algorithm=algorithm)",
        arguments=with_mask_or_moments,
        gather=among_those_chosen,
        choices={"algorithm": ("fast", "stable")},
        is_structured=True,
    ),
]

LEFT_OUT = {
    "a step of `SyncBatchNorm`, which has a kernel for GPUs alone": [
        f"torch.batch_norm_{name}"
        for name in (
            *("stats", "gather_stats", "gather_stats_with_counts"),
            *("elemt", "backward_reduce", "backward_elemt"),
        )
    ]
}
