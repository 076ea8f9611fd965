"""SciPy's newer classes, such as `scipy.stats.Normal`, and what makes one from another."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

from flint import arb

from difffuzz.catalogue.distributions import formulas
from difffuzz.catalogue.distributions.assembly import Choices, Questions, op_of
from difffuzz.catalogue.distributions.balls import (
    exp,
    log,
    log_beta,
    lower_beta,
    normal_pdf,
    normal_sf,
    pi,
    square,
    xlogy,
)
from difffuzz.catalogue.distributions.bells import normal_mass
from difffuzz.catalogue.distributions.declare import DECLARED
from difffuzz.catalogue.distributions.distribution import Distribution
from difffuzz.catalogue.distributions.parameters import (
    POSITIVE,
    REAL,
    Parameter,
    above,
    between,
    real,
    whole,
)
from difffuzz.catalogue.distributions.scipy_methods import in_float64, method
from difffuzz.catalogue.distributions.twins import is_allowed
from difffuzz.exact.functions import logistic, normal_cdf
from difffuzz.exact.number import Ball
from difffuzz.model.case import OPERAND_NAMES
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op

# By quantity: the call, and the values of `method` beside "formula".
_OF_A_POINT = {
    "pdf": ("pdf(a)", "logexp"),
    "logpdf": ("logpdf(a)", "logexp"),
    "cdf": ("cdf(a, Y)", "logexp complement quadrature subtraction"),
    "logcdf": ("logcdf(a, Y)", "logexp complement quadrature subtraction"),
    "sf": ("ccdf(a, Y)", "logexp complement quadrature addition"),
    "logsf": ("logccdf(a, Y)", "logexp complement quadrature addition"),
    "ppf": ("icdf(a)", "complement inversion"),
    "isf": ("iccdf(a)", "complement inversion"),
    "ilogcdf": ("ilogcdf(a)", "complement inversion"),
    "ilogsf": ("ilogccdf(a)", "complement inversion"),
}
_SUMMARIES = {
    "mean": ("mean()", "transform quadrature"),
    "var": ("variance()", "transform normalize quadrature"),
    "std": ("standard_deviation()", "transform normalize quadrature"),
    "skew": ("skewness()", "transform normalize"),
    "pearson_kurtosis": ("kurtosis(convention=convention)", "transform normalize"),
    "moment": ("moment(order, kind=kind)", "transform normalize quadrature"),
    "median": ("median()", "icdf"),
    "mode": ("mode()", "optimization"),
    "entropy": ("entropy()", "logexp quadrature"),
    "logentropy": ("logentropy()", "logexp quadrature"),
    "low": ("support()[1 if quantity == 'high' else 0]", ""),
    "high": ("support()[1 if quantity == 'high' else 0]", ""),
}
_CALLS = {**_OF_A_POINT, **_SUMMARIES}


def _options(quantity: str, *, with_methods: bool) -> Choices:
    by_quantity: dict[str, Choices] = {
        "moment": {"order": (1, 2, 3, 4, 5, 0), "kind": (None, "raw", "central", "standardized")},
        "pearson_kurtosis": {"convention": (None, None, "excess", "non-excess")},
    }
    options = by_quantity.get(quantity, {})
    if with_methods and (others := _CALLS[quantity][1].split()):
        return {
            **options,
            "method": (
                *[None] * (4 if quantity in _SUMMARIES else 2) * len(others),
                "formula",
                *others,
            ),
        }
    return options


def _call(declared: Distribution, quantity: str, *, with_methods: bool) -> str:
    call = _CALLS[quantity][0].replace("Y", "omitted if y is None else y")
    if declared.is_discrete:
        call = call.replace("pdf", "pmf").replace(", omitted if y is None else y", "")
    if with_methods and call.endswith(")"):
        return f"{call[:-1]}, method=method)".replace("(, ", "(")
    return call


def _made(declared: Distribution, making: str, has_point: bool) -> str:
    return making.format(**dict(zip(declared.parameters, OPERAND_NAMES[has_point:], strict=False)))


def _methods(declared: Distribution, making: str, questions: Questions) -> Iterator[Api]:
    """One for each method of a class."""
    made = _made(declared, making, questions.has_point)
    for quantity in (x for x in questions.quantities if x != "high"):
        call = _call(declared, quantity, with_methods=True)
        path = f"{making.partition('(')[0]}.{call.partition('(')[0]}"
        api = method(path, f"{made}.{call}", quantity.replace("low", "low high"), in_float64)
        if declared.is_discrete and quantity in ("ppf", "isf", *formulas.LOG_QUANTILES):
            # At the ends it has another convention than the older objects.
            api = replace(api, domain=lambda q, *_: q not in (0, 1, -inf))
        yield api


def _maker(declared: Distribution, making: str, path: str, questions: Questions) -> Iterator[Api]:
    """One for a function, with all the methods of what it makes."""
    branches = (
        f"x.{_call(declared, each, with_methods=False)} if quantity == {each!r} else "
        for each in questions.quantities
    )
    template = f"x = {_made(declared, making, questions.has_point)}\n{''.join(branches)}None"
    allowed = partial(is_allowed, declared, questions.has_point)
    yield method(path, template, " ".join(questions.quantities), allowed)


def variable(
    declared: Distribution, making: str, *, path: str = "", lacks: str = ""
) -> Iterator[Op]:
    """`making` is a call of a class, or else of the function at `path`."""
    options = partial(_options, with_methods=not path)
    for calls in (
        (_OF_A_POINT, _SUMMARIES) if declared.parameters or declared.placements else [_OF_A_POINT]
    ):
        quantities = tuple(
            x
            for x in calls
            if x not in lacks.split() and (x != "mode" or declared.mode is not None)
        )
        has_point = calls is _OF_A_POINT
        asked = Questions(quantities, has_point, options, has_point and not declared.is_discrete)
        apis = (
            partial(_maker, declared, making, path, asked)
            if path
            else partial(_methods, declared, making, asked)
        )
        yield op_of(declared, asked, apis)


def _like(name: str, new_name: str, **changes: Any) -> Distribution:
    return replace(DECLARED[name], name=new_name, **{"placements": (), **changes})


def _unplaced(
    name: str, parameters: dict[str, Parameter], support: Any, **parts: Any
) -> Distribution:
    return Distribution(name, parameters, support, placements=(), **parts)


def _mixed(
    curve: Callable[[Ball], Ball], x: Ball, mu: Ball, sigma: Ball, weight: Ball, power: int = 0
) -> Ball:
    return weight * curve((x - mu) / sigma) / sigma**power + (1 - weight) * curve(x)


def _order_pdf(x: Ball, r: Ball, n: Ball) -> Ball:
    return exp(
        xlogy(r - 1, normal_cdf(x)) + xlogy(n - r, normal_sf(x)) - log_beta(r, n - r + 1)
    ) * normal_pdf(x)


_INTERVAL = {"a": above(0, (0.3, 4)), "b": POSITIVE}
_NORMAL = {"mu": real((-2, 2)), "sigma": above(0, (0.3, 1.5))}

OPS = [
    *variable(
        _like("norm", "normal_variable", placements=("loc", "scale")),
        "scipy.stats.Normal(mu=loc, sigma=scale)",
    ),
    *variable(_like("logistic", "logistic_variable"), "scipy.stats.Logistic()"),
    *variable(
        _like("uniform_between", "uniform_variable", closed=True),
        "scipy.stats.Uniform(a={low}, b={high})",
    ),
    *variable(
        _like("binom", "binomial_variable", parameters={"n": whole(1), "p": between(0, 1)}),
        "scipy.stats.Binomial(n={n}, p={p})",
    ),
    *variable(
        _like("gamma", "made_variable", closed=False, mode=None),
        "scipy.stats.make_distribution(scipy.stats.gamma)(a={a})",
        path="scipy.stats.make_distribution",
    ),
    *variable(
        _like("truncnorm", "truncated_variable", closed=False),
        "scipy.stats.truncate(scipy.stats.Normal(), lb={a}, ub={b})",
        path="scipy.stats.truncate",
    ),
    *variable(
        _unplaced(
            "scaled_variable",
            {"factor": REAL, "shift": REAL},
            (-inf, inf),
            where=lambda factor, shift: factor != 0,
            pdf=lambda x, k, c: logistic((x - c) / k) * logistic((c - x) / k) / abs(k),
            cdf=lambda x, k, c: logistic((x - c) / abs(k)),
            sf=lambda x, k, c: logistic((c - x) / abs(k)),
            ppf=lambda q, k, c: c + abs(k) * log(q / (1 - q)),
            mean=lambda k, c: c,
            mode=lambda k, c: c,
            var=lambda k, c: square(k * pi()) / 3,
            skew=0,
            kurtosis=lambda k, c: arb(6) / 5,
            entropy=lambda k, c: 2 + log(abs(k)),
        ),
        "scipy.stats.Logistic() * {factor} + {shift}",
        path="scipy.stats.Logistic.__mul__",
    ),
    *variable(
        _unplaced(
            "folded_variable",
            _NORMAL,
            (0, inf),
            pdf=lambda x, mu, s: (normal_pdf((x - mu) / s) + normal_pdf((x + mu) / s)) / s,
            cdf=lambda x, mu, s: normal_mass((-x - mu) / s, (x - mu) / s),
            sf=lambda x, mu, s: normal_sf((x - mu) / s) + normal_sf((x + mu) / s),
        ),
        "scipy.stats.abs(scipy.stats.Normal(mu={mu}, sigma={sigma}))",
        path="scipy.stats.abs",
    ),
    *variable(
        _unplaced(
            "exp_variable",
            _NORMAL,
            (0, inf),
            pdf=lambda x, mu, s: normal_pdf((log(x) - mu) / s) / (s * x),
            cdf=lambda x, mu, s: normal_cdf((log(x) - mu) / s),
            sf=lambda x, mu, s: normal_sf((log(x) - mu) / s),
            moment=lambda n, mu, s: exp(n * mu + square(n * s) / 2),
        ),
        "scipy.stats.exp(scipy.stats.Normal(mu={mu}, sigma={sigma}))",
        path="scipy.stats.exp",
    ),
    *variable(
        _unplaced(
            "log_variable",
            _INTERVAL,
            lambda a, b: (log(a), log(b)),
            where=lambda a, b: a < b,
            pdf=lambda x, a, b: exp(x) / (b - a),
            cdf=lambda x, a, b: (exp(x) - a) / (b - a),
            ppf=lambda q, a, b: log(a + q * (b - a)),
        ),
        "scipy.stats.log(scipy.stats.Uniform(a={a}, b={b}))",
        path="scipy.stats.log",
    ),
    *variable(
        _unplaced(
            "reciprocal_variable",
            _INTERVAL,
            lambda a, b: (1 / b, 1 / a),
            where=lambda a, b: a < b,
            pdf=lambda x, a, b: 1 / (x * x * (b - a)),
            cdf=lambda x, a, b: (b - 1 / x) / (b - a),
            ppf=lambda q, a, b: 1 / (b - q * (b - a)),
        ),
        "1 / scipy.stats.Uniform(a={a}, b={b})",
        path="scipy.stats.Uniform.__rtruediv__",
    ),
    *variable(
        _unplaced(
            "order_variable",
            {"r": whole(1, (1, 6)), "n": whole(1, (2, 12))},
            (-inf, inf),
            where=lambda r, n: r <= n,
            pdf=_order_pdf,
            cdf=lambda x, r, n: lower_beta(r, n - r + 1, normal_cdf(x)),
            sf=lambda x, r, n: lower_beta(n - r + 1, r, normal_sf(x)),
        ),
        "scipy.stats.order_statistic(scipy.stats.Normal(), r={r}, n={n})",
        path="scipy.stats.order_statistic",
    ),
    *variable(
        _unplaced(
            "mixture_variable",
            {**_NORMAL, "weight": between(0, 1, "[]")},
            (-inf, inf),
            is_single=True,
            pdf=partial(_mixed, normal_pdf, power=1),
            cdf=partial(_mixed, normal_cdf),
            sf=partial(_mixed, normal_sf),
        ),
        "scipy.stats.Mixture([scipy.stats.Normal(mu={mu}, sigma={sigma}), scipy.stats.Normal()], "
        "weights=[{weight}, 1 - {weight}])",
        path="scipy.stats.Mixture",
        lacks="pearson_kurtosis",
    ),
]
