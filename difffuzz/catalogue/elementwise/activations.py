"""The activation functions of neural networks."""

import math
from collections.abc import Callable
from math import inf
from typing import Any

from flint import arb

from difffuzz.catalogue.elementwise.declare import elementwise, holds_its_options
from difffuzz.exact.functions import Function, log_add_exp, logistic, normal_cdf, odd
from difffuzz.exact.number import Ball, Number, Unspecified
from difffuzz.generate.domains import positive
from difffuzz.model.case import Case
from difffuzz.model.dtypes import ORDERED, REALS, is_inexact
from difffuzz.ops.api import Api
from difffuzz.ops.op import Accuracy, Formula, Op, ResultDtype

TORCH = "torch.nn.functional"
RAMP = {-inf: 0, inf: inf}
STEP = {-inf: 0, inf: 1}
# From Klambauer et al., "Self-Normalizing Neural Networks", as both libraries give them.
SELU_SCALE = "1.0507009873554804934193349852946"
SELU_ALPHA = "1.6732632423543772848170429916717"

sigmoid = Function(logistic, STEP)


def activation(name: str, formula: Formula, *apis: Api | str, **details: Any) -> Op:
    details = {"dtypes": REALS, "requires": has_positive_options, **details}
    return elementwise(name, formula, *apis, family="activation", **details)


def in_both(name: str, in_jax: str = "", *options: str) -> list[Api]:
    keywords = {option: option for option in options}
    return [Api(path, options=keywords) for path in (f"{TORCH}.{name}", f"jax.nn.{in_jax or name}")]


def has_positive_options(case: Case) -> bool:
    return all(isinstance(value, int | float) and value > 0 for value in case.options.values())


def between(x: Ball, low: float, high: float) -> Ball:
    return arb(low) if x < low else arb(high) if x > high else x


def below_zero(x: Number, on_ball: Callable[[Ball], Ball], limit: Any) -> Number:
    """The identity for positive numbers."""
    return Function(lambda y: y if y >= 0 else on_ball(y), {inf: inf, -inf: limit})(x)


def elu(x: Number, *, alpha: float = 1.0) -> Number:
    return below_zero(x, lambda y: alpha * y.expm1(), -alpha)


def celu(x: Number, *, alpha: float = 1.0) -> Number:
    return below_zero(x, lambda y: alpha * (y / alpha).expm1(), -alpha)


def selu(x: Number) -> Number:
    negative = below_zero(x, lambda y: arb(SELU_ALPHA) * y.expm1(), lambda: -arb(SELU_ALPHA))
    return negative * Number(arb(SELU_SCALE))


def leaky_relu(x: Number, *, negative_slope: float = 0.01) -> Number:
    if negative_slope == 0 and x.plain == -inf:
        raise Unspecified("its limit is 0, and the formula in the docs gives NaN")
    return below_zero(x, lambda y: negative_slope * y, math.copysign(inf, -negative_slope))


def hardtanh(x: Number, *, min_val: float = -1.0, max_val: float = 1.0) -> Number:
    if min_val > max_val:
        raise Unspecified("the bounds are the wrong way round")
    return Function(lambda y: between(y, min_val, max_val), {-inf: min_val, inf: max_val})(x)


def softplus(x: Number, *, beta: float = 1.0, threshold: float = 20.0) -> Number:
    """`threshold` is torch's leave to approximate: see the conventions."""
    return Function(lambda y: log_add_exp(y * beta, arb(0)) / beta, RAMP)(x)


def squareplus(x: Number, *, b: float = 4.0) -> Number:
    def on_ball(y: Ball) -> Ball:
        root = (y * y + b).sqrt()
        return (y + root) / 2 if y > 0 else b / (root - y) / 2

    return Function(on_ball, RAMP)(x)


def gelu_tanh(x: Ball) -> Ball:
    return x * logistic(2 * (2 / arb.pi()).sqrt() * (x + arb("0.044715") * x**3))


def log1mexp(x: Ball) -> Ball:
    return (-(-x).exp()).log1p() if x > 1 else (-(-x).expm1()).log()


relu = Function(lambda x: between(x, 0, inf), RAMP)
PIECEWISE: dict[str, Any] = {"accuracy": Accuracy.EXACT, "dtypes": REALS}

OPS = [
    activation(
        "sigmoid",
        sigmoid,
        "torch.sigmoid",
        "jax.nn.sigmoid",
        "jax.scipy.special.expit",
        "scipy.special.expit",
        dtypes=ORDERED,
    ),
    activation(
        "logsigmoid",
        Function(lambda x: -log_add_exp(-x, arb(0)), {-inf: -inf, inf: 0}),
        *in_both("logsigmoid", "log_sigmoid"),
        "scipy.special.log_expit",
    ),
    activation(
        "softplus",
        softplus,
        Api(f"{TORCH}.softplus", options={"beta": "beta", "threshold": "threshold"}),
        "jax.nn.softplus",
        "scipy.special.softplus",
        options={"beta": (2.0, 0.5, 10.0), "threshold": (50.0, 5.0)},
    ),
    activation("relu", relu, *in_both("relu"), **PIECEWISE),
    activation(
        "relu6",
        Function(lambda x: between(x, 0, 6), {-inf: 0, inf: 6}),
        *in_both("relu6"),
        **PIECEWISE,
    ),
    activation(
        "hardtanh",
        hardtanh,
        Api(f"{TORCH}.hardtanh", options={"min_val": "min_val", "max_val": "max_val"}),
        "jax.nn.hard_tanh",
        options={"min_val": (-2.0, 0.0, 0.5), "max_val": (3.0, 0.75)},
        accuracy=Accuracy.EXACT,
        requires=lambda case: is_inexact(case.dtype) or holds_its_options(case),
    ),
    activation(
        "leaky_relu",
        leaky_relu,
        *in_both("leaky_relu", "", "negative_slope"),
        options={"negative_slope": (0.2, 0.5, 2.0, -0.5, 0.0)},
        requires=lambda case: True,
    ),
    activation(
        "elu",
        elu,
        *in_both("elu", "", "alpha"),
        options={"alpha": (0.5, 2.0, 0.1, -0.5)},
        requires=lambda case: True,
    ),
    activation("celu", celu, *in_both("celu", "", "alpha"), options={"alpha": (0.5, 2.0, 0.1)}),
    activation("selu", selu, *in_both("selu")),
    activation(
        "gelu",
        Function(lambda x: x * normal_cdf(x), RAMP),
        f"{TORCH}.gelu",
        Api("jax.nn.gelu", fixed={"approximate": False}),
    ),
    activation(
        "gelu_tanh",
        Function(gelu_tanh, RAMP),
        Api(f"{TORCH}.gelu", fixed={"approximate": "tanh"}),
        "jax.nn.gelu",
    ),
    activation("silu", Function(lambda x: x * logistic(x), RAMP), *in_both("silu")),
    activation(
        "mish", Function(lambda x: x * log_add_exp(x, arb(0)).tanh(), RAMP), *in_both("mish")
    ),
    activation(
        "hardsigmoid",
        Function(lambda x: between(x + 3, 0, 6) / 6, STEP),
        *in_both("hardsigmoid", "hard_sigmoid"),
    ),
    activation(
        "hardswish",
        Function(lambda x: x * between(x + 3, 0, 6) / 6, RAMP),
        *in_both("hardswish", "hard_swish"),
    ),
    activation(
        "softsign", Function(lambda x: x / (1 + abs(x)), odd(1)), *in_both("softsign", "soft_sign")
    ),
    activation(
        "sparseplus",
        Function(lambda x: x if x > 1 else between(x + 1, 0, 2) ** 2 / 4, RAMP),
        "jax.nn.sparse_plus",
    ),
    activation(
        "sparsesigmoid", Function(lambda x: between(x + 1, 0, 2) / 2, STEP), "jax.nn.sparse_sigmoid"
    ),
    activation(
        "squareplus",
        squareplus,
        Api("jax.nn.squareplus", options={"b": "b"}),
        options={"b": (1.0, 0.25)},
    ),
    activation(
        "log1mexp",
        Function(log1mexp, {0: -inf, inf: 0}, (0, inf)),
        Api("jax.nn.log1mexp", domain=lambda x: not x < 0),
        operands=(positive,),
    ),
    activation(
        "identity", lambda x: x, "jax.nn.identity", result_dtype=ResultDtype.COMMON, **PIECEWISE
    ),
]
