"""Losses that compare two arrays element by element."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np

from difffuzz.exact import terms
from difffuzz.exact.number import Number, Unspecified
from difffuzz.exact.terms import exp, is_less, log, maximum, relu, softplus, squared
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_VAST, Drawing, drawing
from difffuzz.model.dtypes import FLOATS, Array
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Accuracy, Op, Spelling, family

REDUCTIONS = {"reduction": ("mean", "sum", "none")}
MARGINS = (1.0, 0.5, 0.0)
Domain = Callable[[Array], Any] | None

loss = family("loss", accuracy=Accuracy.STEPS, dtypes=FLOATS, finite_only=True)


def reduced(losses: Array, reduction: str) -> Any:
    return terms.mean(losses) if reduction == "mean" else terms.total(losses)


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
    **choices: Any,
) -> Op:
    """`each` is the loss of one element of each operand. A domain moves an operand's numbers."""
    domains = domains or (None, None)

    def draw(d: Drawing) -> Drawn:
        shape = d.shape(most=MAX_VAST // len(domains))
        return [d.array(shape, domain) for domain in domains], {}

    def gather(*operands: Array, reduction: str = "mean") -> Gathered:
        need(len(operands) == len(domains), f"it takes {len(domains)} operands")
        gathered = alike(*operands, reduction=reduction)
        return gathered._replace(given=lambda at: (reduction,))

    @wraps(each)
    def formula(reduction: str, *rows: Array, **options: Any) -> Any:
        return reduced(terms.each(partial(each, **options), *rows), reduction)

    options = "".join(f"{option}={option}, " for option in choices)
    return loss(
        name,
        formula,
        f"F.{function or name}({', '.join('abc'[: len(domains)])}, {options}reduction=reduction)",
        *also,
        arguments=drawing(draw),
        gather=gather,
        choices={**REDUCTIONS, **choices},
        is_order_free=True,
        is_structured=any(domains),
    )


def probabilities(values: Array) -> Any:
    return np.where(np.abs(values) > 1, 1 / np.abs(values), np.abs(values))


def signs(values: Array) -> Any:
    return np.where(values * 7 % 2 < 1, -1, 1)


def check(condition: Any, otherwise: str) -> None:
    if not condition:
        raise Unspecified(otherwise)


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


def with_logits(x: Number, y: Number) -> Any:
    check(0 <= y.plain <= 1, "not a probability")
    return (1 - y) * x + softplus(-x)


def kl_div(x: Number, y: Number, *, log_target: bool = False) -> Any:
    if log_target:
        return exp(y) * (y - x)
    check(y.plain >= 0, "a negative probability")
    return y * log(y) - y * x if y.plain else Number.of(0)


def poisson(x: Number, y: Number, *, log_input: bool = True) -> Any:
    check(log_input or x.plain > 0, "a rate that is not positive")
    return exp(x) - y * x if log_input else x - y * log(x + 1e-8)


def gaussian(x: Number, y: Number, variance: Number) -> Any:
    check(variance.plain > 2e-6, "its docs clamp a variance this small, but not in the gradient")
    return (log(variance) + squared(x - y) / variance) / 2


OPS = [
    pointwise("l1_loss", lambda x, y: abs(x - y)),
    pointwise("mse_loss", lambda x, y: squared(x - y)),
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
        delta=(0.5, 2.0),
    ),
    pointwise("binary_cross_entropy", binary_cross_entropy, probabilities, probabilities),
    pointwise("binary_cross_entropy_with_logits", with_logits, None, probabilities),
    pointwise("kl_div_loss", kl_div, None, probabilities, function="kl_div", log_target=(True,)),
    pointwise("poisson_nll_loss", poisson, None, np.abs, log_input=(False,)),
    pointwise("gaussian_nll_loss", gaussian, None, None, np.abs),
    pointwise("soft_margin_loss", lambda x, y: softplus(x * -sign_of(y)), None, signs),
    pointwise(
        "hinge_embedding_loss",
        lambda x, y, *, margin=1.0: x if sign_of(y) > 0 else relu(margin - x),
        None,
        signs,
        margin=MARGINS,
    ),
    pointwise(
        "margin_ranking_loss",
        lambda x1, x2, y, *, margin=0.0: relu((x2 - x1) * sign_of(y) + margin),
        None,
        None,
        signs,
        margin=MARGINS,
    ),
]
