"""The stable distributions, by Zolotarev's integrals over an angle."""

from collections.abc import Callable
from math import inf

from flint import arb

from difffuzz.catalogue.distributions import numerics
from difffuzz.catalogue.distributions.affordable import up_to_the_fourth_moment
from difffuzz.catalogue.distributions.balls import exp, gamma, log, normal_pdf, normal_sf, pi, sqrt
from difffuzz.catalogue.distributions.declare import continuous
from difffuzz.catalogue.distributions.kinship import normal_moment
from difffuzz.catalogue.distributions.parameters import Parameter, between
from difffuzz.catalogue.distributions.workings import estimated
from difffuzz.exact.number import Ball, Unspecified

Function = Callable[[Ball], Ball]
_ROUNDED = 0.005  # SciPy's docs: an `alpha` so near 1, or an `x` so near 0, is taken to be that
_MARGIN = 2.0**-100  # which keeps an angle clear of the poles at its ends
_SATURATED = 2**12


def _peak(log_g: Ball) -> Ball:
    return exp(log_g - exp(log_g))


def _fall(log_g: Ball) -> Ball:
    return exp(-exp(log_g))


def _rise(log_g: Ball) -> Ball:
    return -(-exp(log_g)).expm1()


def _over_angles(kernel: Function, log_g: Function, start: Ball) -> Ball:
    """The integral up to a right angle, over pi. It is split where the monotonic g passes 1."""
    first, last = (start + _MARGIN).mid(), (pi() / 2 - _MARGIN).mid()
    if not first < last:
        return arb(0)
    low, high, quarter = first, last, (last - first) / 4
    is_rising = log_g(first + quarter) < log_g(last - quarter)
    for _ in range(30):
        split = ((low + high) / 2).mid()
        low, high = (split, high) if (log_g(split) < 0) == is_rising else (low, split)

    def integrand(angle: Ball) -> Ball:
        return kernel(log_g(angle).min(_SATURATED))

    return (
        sum(numerics.integral(integrand, *ends, arb(1)) for ends in ((first, split), (split, last)))
        / pi()
    )


def _landau(kernel: Function, x: Ball) -> Ball:
    def log_g(angle: Ball) -> Ball:
        turn = pi() / 2 + angle
        return log(2 * turn / (pi() * angle.cos())) + turn * angle.tan() - pi() * x / 2

    return _over_angles(kernel, log_g, -pi() / 2)


def _tilt(x: Ball, alpha: Ball, beta: Ball) -> Ball:
    if abs(alpha - 1) < _ROUNDED:
        raise Unspecified("`scale` also moves it if `alpha` is 1")
    if 0 < abs(x) < _ROUNDED * alpha ** (1 / alpha):
        raise Unspecified("SciPy rounds it to zero")
    return (beta * (alpha / 2).tan_pi()).atan() / alpha


def _stable(kernel: Function, x: Ball, alpha: Ball, beta: Ball) -> Ball:
    """Of a positive `x`."""
    tilt = _tilt(x, alpha, beta)
    constant = (alpha * log(x) + log((alpha * tilt).cos())) / (alpha - 1)

    def log_g(angle: Ball) -> Ball:
        cos, turn = angle.cos(), alpha * (tilt + angle)
        return (
            constant + alpha / (alpha - 1) * log(cos / turn.sin()) + log((turn - angle).cos() / cos)
        )

    return _over_angles(kernel, log_g, -tilt)


@estimated
def _stable_pdf(x: Ball, alpha: Ball, beta: Ball) -> Ball:
    if alpha == 2:
        return normal_pdf(x / sqrt(2)) / sqrt(2)
    if alpha == 1 and beta == 0:
        return 1 / (pi() * (1 + x * x))
    if x == 0:
        tilt = _tilt(x, alpha, beta)
        return gamma(1 + 1 / alpha) * tilt.cos() * (alpha * tilt).cos() ** (1 / alpha) / pi()
    return alpha / abs((alpha - 1) * x) * _stable(_peak, abs(x), alpha, beta if x > 0 else -beta)


@estimated
def _stable_sf(x: Ball, alpha: Ball, beta: Ball) -> Ball:
    if alpha == 2:
        return normal_sf(x / sqrt(2))
    if alpha == 1 and beta == 0:
        return 0.5 - x.atan() / pi()
    if x == 0:
        return 0.5 + _tilt(x, alpha, beta) / pi()
    outer = _stable(_fall if alpha > 1 else _rise, abs(x), alpha, beta if x > 0 else -beta)
    return outer if x > 0 else 1 - outer


OPS = [
    # The stable law with alpha = beta = 1, as the docs' rule for `loc` and `scale` has it. The
    # integral that they show is Landau's own, whose scale is pi / 2.
    *continuous(
        "landau",
        {},
        pdf=estimated(lambda x: pi() / 2 * _landau(_peak, x)),
        cdf=estimated(lambda x: _landau(_fall, x)),
        sf=estimated(lambda x: _landau(_rise, x)),
        moments_below=1,
        lacks="entropy",
    ),
    *up_to_the_fourth_moment(
        continuous(
            "levy_stable",
            {"alpha": Parameter(0, 2, (0.5, 2), "(]"), "beta": between(-1, 1, "[]")},
            pdf=_stable_pdf,
            cdf=lambda x, alpha, beta: _stable_sf(-x, alpha, -beta),
            sf=_stable_sf,
            moment=lambda n, alpha, beta: 2 ** (n // 2) * normal_moment(n),
            moments_below=lambda alpha, beta: inf if alpha == 2 else alpha,
            is_single=True,
            lacks="entropy",
        )
    ),
]
