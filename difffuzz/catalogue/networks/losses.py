"""Losses that compare two arrays element by element."""

from collections.abc import Callable
from functools import partial, wraps
from math import tau
from typing import Any

import numpy as np

from difffuzz.catalogue.networks.declare import check, draw_weights, each_one_in_three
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
from difffuzz.exact.terms import exp, is_less, log, maximum, relu, softplus, squared
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_VAST, Drawing, drawing
from difffuzz.model.case import Case, Scalar
from difffuzz.model.dtypes import Array, cast
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import ArrayOption, Gathered, need
from difffuzz.ops.op import Op, Spelling
from difffuzz.ops.options import keywords

MARGINS = (1.0, 0.5, 0.0)
Domain = Callable[[Array], Any] | None
WEIGHTS = ("weight", "pos_weight")


def alike(*operands: Array, reduction: str = "mean") -> Gathered:
    need(len({x.shape for x in operands}) == 1, "the shapes differ")
    if reduction == "none":
        return Gathered(operands[0].shape, [x[..., None] for x in operands])
    return gathers.reductions(*operands)


def pointwise(
    name: str,
    each: Callable[..., Any],
    *domains: Domain,
    function: str = "",
    also: tuple[Spelling, ...] = (),
    weights: tuple[str, ...] = (),
    broadcasts: bool = False,
    has_flags: bool = True,
    averages_by_weight: bool = False,
    **choices: Any,
) -> Op:
    """`each` is the loss of one element of each operand, and of `pos_weight` if there is one.

    A domain moves an operand's numbers. `weights` names the array options that it has, which
    have the operands' shape unless it `broadcasts` them.
    """
    domains = domains or (None, None)

    def draw(d: Drawing) -> Drawn:
        shape = d.shape(most=MAX_VAST // (len(domains) + len(weights)))
        sides = {x: d.broadcastable(shape) if broadcasts else shape for x in weights if d.flip()}
        options = {x: draw_weights(d, side) for x, side in sides.items()}
        flags = draw_flags(d) if has_flags else {}
        return [d.array(shape, domain) for domain in domains], options | flags

    def gather(
        *operands: Array,
        reduction: str = "mean",
        weight: ArrayOption = None,
        pos_weight: ArrayOption = None,
    ) -> Gathered:
        need(len(operands) == len(domains), f"it takes {len(domains)} operands")
        shape = operands[0].shape
        more = [np.broadcast_to(x, shape) for x in (pos_weight, weight) if x is not None]
        gathered = alike(*operands, *more, reduction=reduction)
        batch = len(operands[0]) if shape and reduction == "batchmean" else 1
        return gathered._replace(given=lambda at: (reduction, batch, weight is not None))

    @wraps(each)
    def formula(reduction: str, batch: int, is_weighted: bool, *rows: Array, **options: Any) -> Any:
        losses = terms.each(partial(each, **options), *rows[: len(rows) - is_weighted])
        losses = losses * rows[-1] if is_weighted else losses
        whole = reduced(losses, reduction, rows[-1] if is_weighted and averages_by_weight else None)
        return whole if batch == 1 else whole / batch

    options = "".join(f"{x}={x}, " for x in (*weights, *keywords(each)))
    reduction = WITH_FLAGS if has_flags else "reduction=reduction"
    return loss(
        name,
        formula,
        f"F.{function or name}({', '.join('abc'[: len(domains)])}, {options}{reduction})",
        *also,
        arguments=drawing(draw),
        gather=with_flags(gather) if has_flags else gather,
        requires=lambda case: set(case.array_options) <= set(weights),
        choices={**REDUCTIONS, **choices},
        is_order_free=True,
        is_structured=any(domains),
    )


def probabilities(values: Array) -> Any:
    return np.where(np.abs(values) > 1, 1 / np.abs(values), np.abs(values))


def signs(values: Array) -> Any:
    return np.where(values * 7 % 2 < 1, -1, 1)


def sign_of(label: Number) -> int:
    check(label.plain in (1, -1), "a label that is neither 1 nor -1")
    return int(label.plain)


def huber(x: Number, y: Number, *, delta: float = 1.0) -> Any:
    size = abs(x - y)
    return size * size / 2 if is_less(size, delta) else (size - delta / 2) * delta


def smooth_l1(x: Number, y: Number, *, beta: float = 1.0) -> Any:
    return huber(x, y, delta=beta) / beta if beta else abs(x - y)


def binary_cross_entropy(p: Number, y: Number) -> Any:
    """Its docs cut the logarithms off at -100."""
    check(0 <= p.plain <= 1 and 0 <= y.plain <= 1, "not a probability")
    hit, miss = (
        -100 if p.plain == end else maximum(log(x), -100) for end, x in ((0, p), (1, 1 - p))
    )
    return -(y * hit + (1 - y) * miss)


def with_logits(x: Number, y: Number, pos_weight: Any = None) -> Any:
    check(0 <= y.plain <= 1, "not a probability")
    return (1 - y) * x + softplus(-x) * (1 if pos_weight is None else (pos_weight - 1) * y + 1)


def kl_div(x: Number, y: Number, *, log_target: bool = False) -> Any:
    if log_target:
        return exp(y) * (y - x)
    check(y.plain >= 0, "a negative probability")
    return y * log(y) - y * x if y.plain else Number.of(0)


def poisson(
    x: Number, y: Number, *, log_input: bool = True, full: bool = False, eps: float = 1e-8
) -> Any:
    check(log_input or x.plain > 0, "a rate that is not positive")
    value = exp(x) - y * x if log_input else x - y * log(x + eps)
    return value + (y * log(y) - y + log(y * tau) / 2) if full and y.plain > 1 else value


@drawing
def with_variances(d: Drawing) -> Drawn:
    """The last axis may share one, and so may all."""
    shape = d.shape(most=MAX_VAST // 3)
    sides = d.pick(shape, shape, shape[:-1], (*shape[:-1], 1)[: len(shape)])
    variance = Scalar(np.array(d.pick(0.75, 3.0))) if d.sometimes() else d.array(sides, np.abs)
    return [d.array(shape), d.array(shape), variance], each_one_in_three(
        d, full=True, eps=d.pick(2.0, 0.5)
    )


def with_its_variance(a: Array, b: Array, c: Array, *, reduction: str = "mean") -> Gathered:
    variance = c[..., None] if c.ndim == a.ndim - 1 else c
    gathered = alike(a, b, np.broadcast_to(variance, a.shape), reduction=reduction)
    return gathered._replace(given=lambda at: (reduction,))


def gaussian(reduction: str, *rows: Array, full: bool = False, eps: float = 1e-6) -> Any:
    def each(x: Number, y: Number, variance: Number) -> Any:
        check(variance.plain >= 0, "a negative variance")
        clamped = maximum(variance, Number.of(eps) * 1)  # the factor rounds it
        return (log(clamped) + squared(x - y) / clamped + (log(tau) if full else 0)) / 2

    return reduced(terms.each(each, *rows), reduction)


def has_true_derivative(case: Case) -> bool:
    """By its docs, the gradient takes no notice that a variance was clamped."""
    least = 2 * float(case.options.get("eps", 1e-6))  # type: ignore[arg-type]
    return "c" not in case.wrt or bool((cast(case.operands[2].values, "float64") > least).all())


OPS = [
    pointwise("l1_loss", lambda x, y: abs(x - y), weights=WEIGHTS[:1], averages_by_weight=True),
    pointwise(
        "mse_loss", lambda x, y: squared(x - y), weights=WEIGHTS[:1], averages_by_weight=True
    ),
    pointwise("smooth_l1_loss", smooth_l1, beta=(0.5, 2.0, 0.0)),
    pointwise(
        "huber_loss",
        huber,
        also=(
            spelled(
                "scipy.special.huber(delta, a - b)",
                implies="reduction",
                takes=lambda case: case.options.get("reduction") == "none",
            ),
        ),
        weights=WEIGHTS[:1],
        has_flags=False,
        delta=(0.5, 2.0),
    ),
    pointwise(
        "binary_cross_entropy",
        binary_cross_entropy,
        probabilities,
        probabilities,
        weights=WEIGHTS[:1],
        broadcasts=True,
    ),
    pointwise(
        "binary_cross_entropy_with_logits",
        with_logits,
        None,
        probabilities,
        also=(f"torch.binary_cross_entropy_with_logits(a, b, weight, pos_weight, {BY_NUMBER})",),
        weights=WEIGHTS,
        broadcasts=True,
    ),
    pointwise(
        "kl_div_loss",
        kl_div,
        None,
        probabilities,
        function="kl_div",
        also=(
            spelled(
                f"torch.kl_div(a, b, {BY_NUMBER}, log_target=log_target)",
                takes=lambda case: case.options.get("reduction") != "batchmean",
            ),
        ),
        log_target=(True,),
        reduction=(*REDUCTIONS["reduction"], "batchmean"),
    ),
    pointwise(
        "poisson_nll_loss",
        poisson,
        None,
        np.abs,
        also=(f"torch.poisson_nll_loss(a, b, log_input, full, eps, {BY_NUMBER})",),
        log_input=(False,),
        full=(True,),
        eps=(0.5,),
    ),
    loss(
        "gaussian_nll_loss",
        gaussian,
        "F.gaussian_nll_loss(a, b, c, full=full, eps=eps, reduction=reduction)",
        arguments=with_variances,
        gather=with_its_variance,
        requires=has_true_derivative,
        choices=REDUCTIONS,
        scalars=("c",),
        is_order_free=True,
        is_structured=True,
    ),
    pointwise("soft_margin_loss", lambda x, y: softplus(x * -sign_of(y)), None, signs),
    pointwise(
        "hinge_embedding_loss",
        lambda x, y, *, margin=1.0: x if sign_of(y) > 0 else relu(margin - x),
        None,
        signs,
        also=(f"torch.hinge_embedding_loss(a, b, margin, {BY_NUMBER})",),
        margin=MARGINS,
    ),
    pointwise(
        "margin_ranking_loss",
        lambda x1, x2, y, *, margin=0.0: relu((x2 - x1) * sign_of(y) + margin),
        None,
        None,
        signs,
        also=(f"torch.margin_ranking_loss(a, b, c, margin, {BY_NUMBER})",),
        margin=MARGINS,
    ),
]
