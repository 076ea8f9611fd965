"""The transforms of `torch.distributions`: each way, and the volume that they change by."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from difffuzz.catalogue.multivariate.algebra import (
    as_one_step,
    cholesky,
    identity,
    log_two_pi,
    lower,
    normal_cdf,
    softmax,
)
from difffuzz.catalogue.multivariate.calls import TORCH, Call
from difffuzz.catalogue.multivariate.declare import Quantity, law
from difffuzz.catalogue.multivariate.parts import (
    CORRELATION_FACTOR,
    DEFINITE,
    LOWER,
    OPEN_SIMPLEX,
    POSITIVE,
    POSITIVE_WEIGHTS,
    REAL,
    SHARE,
    Part,
    Setting,
)
from difffuzz.exact import terms
from difffuzz.exact.number import Number
from difffuzz.exact.terms import each, exp, log, sqrt, total
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.op import Op

Function = Callable[..., Any]
tanh, atanh = as_one_step(lambda x: x.tanh()), as_one_step(lambda x: x.atanh())
expm1 = as_one_step(lambda x: x.expm1())
normal_quantile = as_one_step(lambda x: (2 * x - 1).erfinv() * type(x)(2).sqrt(), floor=1)
_precise_softplus = as_one_step(lambda x: x.exp().log1p())


class Transform(NamedTuple):
    """Its functions are of its parameters, and then of a point."""

    name: str
    domain: Part
    codomain: Part
    forward: Function
    inverse: Function
    log_det: Function | None = None
    parameters: tuple[Part, ...] = ()
    arguments: str = ""


def _far_out(s: Setting, shape: Shape) -> Array:
    x = REAL.draw(s, shape)
    return np.asarray(np.sign(x) * s.rng.uniform(40, 80, shape) if s.is_extreme else x)


# Between 10 and 40, the threshold of torch's softplus may show. Past 80, its sigmoid is clipped.
_WIDE = Part("", _far_out, lambda x: (abs(x) < 10) | ((abs(x) >= 40) & (abs(x) <= 80)))
_TAME = REAL._replace(admits=lambda x: abs(x) < 5)
_NOT_ZERO = REAL._replace(admits=lambda x: np.isfinite(x) & (x != 0))
_WITHIN_ONE = Part("", lambda s, shape: s.rng.uniform(-1, 1, shape), lambda x: abs(x) < 1)
_MILD = POSITIVE_WEIGHTS.over("")


def sigmoid(x: Any) -> Any:
    return 1 / (1 + exp(-x))


def logit(y: Any) -> Any:
    return log(y) - log(1 - y)


def log_sigmoid_slope(x: Any) -> Any:
    return -each(terms.softplus, x) - each(terms.softplus, -x)


def log_tanh_slope(x: Any) -> Any:
    return 2 * (log(2) - x - each(terms.softplus, -2 * x))


def _breaks(x: Array) -> Any:
    """The logit of each share of what is left. At zero, all pieces are equal."""
    return x - log(np.arange(float(len(x)), 0, -1))


def broken(x: Array) -> Array:
    pieces, left = [], Number.of(1)
    for share in sigmoid(_breaks(x)):
        pieces.append(left * share)
        left = left * (1 - share)
    return np.array([*pieces, left])


def unbroken(y: Array) -> Array:
    return np.asarray(log(y[:-1]) - log(1 - y[:-1].cumsum()) - _breaks(y[:-1] * 0))


def stick_log_det(x: Array) -> Any:
    left = broken(x)[:-1] / sigmoid(_breaks(x))
    return total(log(left) + log_sigmoid_slope(_breaks(x)))


def _correlation_factor(x: Array) -> Array:
    """Each number is a partial correlation, through `tanh`. They go by rows."""
    k = next(side for side in range(len(x) + 2) if side * (side - 1) == 2 * len(x))
    factor = identity(k)
    for i, j, share in zip(*np.tril_indices(k, -1), tanh(x), strict=True):
        factor[i, j], factor[i, i] = factor[i, i] * share, factor[i, i] * sqrt(1 - share * share)
    return factor


def _left_of_rows(factor: Array) -> Array:
    """For each place under the diagonal, what the squares before it leave of 1."""
    places = zip(*np.tril_indices(len(factor), -1), strict=True)
    return np.array([1 - total(factor[i, :j] * factor[i, :j]) for i, j in places])


def _partial_correlations(factor: Array) -> Any:
    share = factor[np.tril_indices(len(factor), -1)] / each(sqrt, _left_of_rows(factor))
    return atanh(share)


def _correlation_log_det(x: Array) -> Any:
    return total(log(_left_of_rows(_correlation_factor(x))) / 2 + log_tanh_slope(x))


def _on_the_diagonal(function: Function, matrix: Array) -> Array:
    result = lower(matrix)
    np.fill_diagonal(result, function(matrix.diagonal()))
    return result


def _definite(x: Array) -> Any:
    factor = _on_the_diagonal(exp, x)
    return factor @ factor.T


def _by_place(*functions: Function) -> Function:
    return lambda x: np.array([f(y) for f, y in zip(functions, x, strict=True)])


def _same(x: Any) -> Any:
    return x


def _has_one_shape(case: Case) -> bool:
    """`log_abs_det_jacobian` is of x and y in one batch."""
    shapes = [x.shape for x in case.operands]
    return np.broadcast_shapes(*shapes) == shapes[-1]


def transforms(name: str, *members: Transform, least: int = 1) -> Op:
    quantities, calls = {}, []
    for x in members:
        path, point = f"{TORCH}.{x.name}Transform", f"{{{len(x.parameters)}}}"
        made = f"{path}({', '.join(filter(None, [x.arguments, 'cache_size=cache_size']))})"
        given, images = (*x.parameters, x.domain), (*x.parameters, x.codomain)
        quantities[x.name] = Quantity(x.forward, x.codomain.axes, given)
        quantities[f"{x.name} inverse"] = Quantity(x.inverse, x.domain.axes, images)
        calls += [
            Call(path, x.name, f"{made}({point})"),
            Call(f"{path}.inv", f"{x.name} inverse", f"{made}.inv({point})"),
        ]
        if x.log_det:
            axes = x.domain.axes if x.name in _BY_PLACE else ""
            quantities[quantity := f"{x.name} log_det"] = Quantity(x.log_det, axes, given)
            template = f"t = {made}\nt.log_abs_det_jacobian({point}, t({point}))"
            method = f"{path}.log_abs_det_jacobian"
            calls.append(Call(method, quantity, template, takes=_has_one_shape))
    return law(name, (), quantities, *calls, choices={"cache_size": (1,)}, least=least)


def _listed(*names: str) -> str:
    return f"[{', '.join(f'{TORCH}.{x}Transform()' for x in names)}]"


def _of_three(name: str, arguments: str, functions: Sequence[Sequence[Function]]) -> Transform:
    forward, inverse, log_det = (_by_place(*x) for x in zip(*functions, strict=True))
    return Transform(
        name, _TAME.over("3"), SHARE.over("3"), forward, inverse, log_det, (), arguments
    )


_BY_PLACE = ("Cat", "Stack")  # their determinants are of single numbers
_EXP, _SIGMOID = (exp, log, _same), (sigmoid, logit, log_sigmoid_slope)
_TANH = (tanh, atanh, log_tanh_slope)

OPS = [
    transforms(
        "elementwise_transform",
        Transform("Exp", _WIDE, POSITIVE, *_EXP),
        Transform("Sigmoid", _WIDE, SHARE, *_SIGMOID),
        Transform("Tanh", _WIDE, _WITHIN_ONE, *_TANH),
        Transform("Abs", REAL, POSITIVE, abs, _same),
        Transform(
            "Softplus",
            _WIDE,
            POSITIVE,
            _precise_softplus,
            lambda y: y + log(-expm1(-y)),
            lambda x: -_precise_softplus(-x),
        ),
        Transform(
            "Power",
            POSITIVE,
            POSITIVE,
            lambda power, x: exp(power * log(x)),
            lambda power, y: exp(log(y) / power),
            lambda power, x: log(abs(power * exp(power * log(x)) / x)),
            (_NOT_ZERO,),
            "{0}",
        ),
        Transform(
            "Affine",
            REAL,
            REAL,
            lambda shift, factor, x: shift + factor * x,
            lambda shift, factor, y: (y - shift) / factor,
            lambda shift, factor, x: log(abs(factor)),
            (REAL, _NOT_ZERO),
            "{0}, {1}",
        ),
    ),
    transforms(
        "event_transform",
        Transform("Softmax", _WIDE.over("k"), OPEN_SIMPLEX, softmax, log),
        Transform("StickBreaking", _TAME.over("j"), OPEN_SIMPLEX, broken, unbroken, stick_log_det),
        Transform(
            "CorrCholesky",
            _TAME.over("t")._replace(draw=_WITHIN_ONE.draw),
            CORRELATION_FACTOR,
            _correlation_factor,
            _partial_correlations,
            _correlation_log_det,
        ),
        Transform(
            "LowerCholesky",
            REAL.over("kk"),
            LOWER,
            lambda x: _on_the_diagonal(exp, x),
            lambda y: _on_the_diagonal(log, y),
        ),
        Transform(
            "PositiveDefinite",
            REAL.over("kk"),
            DEFINITE,
            _definite,
            lambda y: _on_the_diagonal(log, cholesky(y)),
        ),
        least=2,
    ),
    transforms(
        "compound_transform",
        Transform(
            "Compose",
            _TAME,
            _MILD._replace(draw=lambda s, shape: s.rng.uniform(0.4, 2.7, shape)),
            lambda x: exp(tanh(x)),
            lambda y: atanh(log(y)),
            lambda x: log_tanh_slope(x) + tanh(x),
            arguments=_listed("Tanh", "Exp"),
        ),
        Transform(
            "Independent",
            _TAME.over("mk"),
            SHARE.over("mk"),
            sigmoid,
            logit,
            lambda x: total(log_sigmoid_slope(x)),
            arguments=f"{TORCH}.SigmoidTransform(), 2",
        ),
        Transform(
            "Reshape",
            REAL.over("23"),
            REAL.over("32"),
            lambda x: x.reshape(3, 2),
            lambda y: y.reshape(2, 3),
            lambda x: Number.of(0),
            arguments="(2, 3), (3, 2)",
        ),
        _of_three("Cat", f"{_listed('Exp', 'Tanh')}, -1, [2, 1]", [_EXP, _EXP, _TANH]),
        _of_three("Stack", f"{_listed('Tanh', 'Exp', 'Sigmoid')}, -1", [_TANH, _EXP, _SIGMOID]),
        Transform(
            "CumulativeDistribution",
            REAL,
            SHARE,
            lambda scale, x: (1 + (2 * normal_cdf(x / scale) - 1)) / 2,
            lambda scale, y: normal_quantile(y) * scale,
            lambda scale, x: -(x * x / (scale * scale) + log_two_pi()) / 2 - log(scale),
            (_MILD,),
            f"{TORCH}.Normal(0, {{0}})",
        ),
    ),
]
