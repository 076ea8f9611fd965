"""From a law to the formula of an op: `loc` and `scale`, edges, NaN and infinities."""

from collections.abc import Sequence
from fractions import Fraction
from math import comb, inf, prod
from typing import Any

from flint import acb, arb

from difffuzz.catalogue.distributions.balls import INFINITY, exp, log
from difffuzz.catalogue.distributions.distribution import Distribution
from difffuzz.catalogue.distributions.law import Law, law_of
from difffuzz.exact.functions import logistic
from difffuzz.exact.number import NAN, POLE, Ball, Number, OutOfReach, Unspecified
from difffuzz.model.dtypes import float_format
from difffuzz.model.options import Option

DENSITIES = ("pdf", "logpdf")
TAILS = ("cdf", "sf", "logcdf", "logsf")
QUANTILES = ("ppf", "isf", "interval_low", "interval_high")
LOG_QUANTILES = ("ilogcdf", "ilogsf")
OF_A_POINT = (*DENSITIES, *TAILS, *QUANTILES, *LOG_QUANTILES)
ORDERS = {"mean": 1, "var": 2, "std": 2, "skew": 3, "kurtosis": 4}  # of the moment that each needs

LEAST_CONFIDENCE = 2.0**-6
_ESTIMATED_BITS = 52  # 128 times as good as a function of float64s has to be
_EDGE_ULPS = 8


class Placed:
    """A law that is stretched by `scale`, and then moved by `loc`."""

    def __init__(self, law: Law, loc: Ball, scale: Ball) -> None:
        self.law, self.loc, self.scale = law, loc, scale
        self.is_open = False  # whether the ends of its support count as outside it

    def at(self, x: Number, quantity: str) -> Ball | Number:
        if x.is_nan:
            return NAN
        if quantity in QUANTILES:
            return self._quantile(x.value, quantity) if 0 <= x.value <= 1 else NAN
        if quantity in LOG_QUANTILES:
            return self._log_quantile(arb(x.value), quantity == "ilogsf") if x.value <= 0 else NAN
        z = self.standardised(x)
        if quantity in DENSITIES:
            return self._density(z, x, is_log=quantity == "logpdf")
        if self.law.declared.is_circular and not self.law.low < z < self.law.high:
            raise Unspecified("a CDF beyond one turn")
        if quantity.startswith("log"):
            self._keep_off_the_edges(z, x)
        tail = self.law.log_tail if quantity.startswith("log") else self.law.tail
        return tail(z.floor() if self._is_stepped(z) else z, quantity.endswith("sf"))

    def between(self, x: Number, y: Number, quantity: str) -> Ball | Number:
        """The probability of the interval, or for an `sf` of all else."""
        if x.is_nan or y.is_nan:
            return NAN
        low, high, tail = self.standardised(x), self.standardised(y), self.law.tail
        if low > high:
            raise Unspecified("an interval that runs backward")
        for z, end in ((low, x), (high, y)) if quantity.startswith("log") else ():
            self._keep_off_the_edges(z, end)
        if x.identity == y.identity:
            inside, outside = arb(0), arb(1)
        else:
            upper = bool(tail(low, False) > 0.5)
            inside = abs(tail(high, upper) - tail(low, upper))
            outside = tail(low, False) + tail(high, True)
        own, other = (outside, inside) if quantity.endswith("sf") else (inside, outside)
        if not quantity.startswith("log"):
            return own
        return (-other).log1p() if own > 0.5 else log(own)

    def summary(
        self,
        quantity: str,
        order: int = 1,
        kind: str = "raw",
        convention: str = "non-excess",
        **_: Option,
    ) -> Ball | Number:
        """The other options choose among ways to the same result."""
        law, scale = self.law, self.scale
        if not law.has_moment(order if quantity == "moment" else ORDERS.get(quantity, 0)):
            return POLE
        match quantity:
            case "low" | "high":
                return self._placed(getattr(law, quantity))
            case "mode" if self.is_open and any(law.summary("mode") == x for x in self._edges):
                return NAN
            case "mean" | "median" | "mode":
                return self._placed(law.summary(quantity))
            case "var":
                return law.summary("var") * scale * scale
            case "std":
                return law.summary("var").sqrt() * scale
            case "entropy":
                return law.summary("entropy") + scale.log()
            case "perplexity":
                return exp(law.summary("entropy")) * scale
            case "logentropy":
                entropy = law.summary("entropy") + scale.log()
                return Number(acb(entropy).log() if entropy != 0 else complex(-inf))
            case "pearson_kurtosis":
                return law.summary("kurtosis") + (0 if convention == "excess" else 3)
            case "moment" if kind != "raw":
                unit = scale if kind == "central" else 1 / law.summary("var").sqrt()
                return law.central(order) * prod([unit] * order)
            case "moment":
                return sum(
                    comb(order, k) * prod([scale] * k + [self.loc] * (order - k)) * law.moment(k)
                    for k in range(order if self.loc.is_zero() else 0, order + 1)
                )
        return law.summary(quantity)

    def standardised(self, x: Number) -> Ball:
        if not x.is_finite:
            return arb(x.value)
        z = (x.value - self.loc) / self.scale
        if self.law.declared.is_discrete:
            hold_still(x)
            if not self.loc.is_zero() and self._is_near(z, (z.mid() + 0.5).floor(), x):
                raise Unspecified("rounding could make a whole number of it")
        return z

    def _is_stepped(self, z: Ball) -> bool:
        return self.law.declared.is_discrete and z.is_finite()

    def _placed(self, z: Ball) -> Ball:
        return z if abs(z) == INFINITY else self.loc + self.scale * z

    def _is_near(self, z: Ball, point: Ball, x: Number) -> bool:
        """Whether rounding could take it to the point or past it, though it is not there."""
        size = abs(point) + (abs(x.value) + abs(self.loc)) / self.scale
        slack = size * float_format(x.dtype or "float64").eps * _EDGE_ULPS
        return bool(not (z - point).is_zero() and abs(z - point) < slack)

    @property
    def _edges(self) -> list[Ball]:
        law = self.law
        return [] if law.declared.is_discrete else [x for x in (law.low, law.high) if x.is_finite()]

    def _keep_off_the_edges(self, z: Ball, x: Number) -> None:
        """For what jumps there, or is infinite. Rounding cannot change a sign, so 0 is safe."""
        if x.is_finite and any(edge != 0 and self._is_near(z, edge, x) for edge in self._edges):
            raise Unspecified("rounding could take it past the edge of the support")

    def _density(self, z: Ball, x: Number, *, is_log: bool) -> Ball:
        law, declared = self.law, self.law.declared
        nothing = -INFINITY if is_log else arb(0)
        if declared.is_circular:
            if not z.is_finite():
                raise Unspecified("an infinite angle")
            return law.log_density(z) if is_log else law.density(z)
        if not z.is_finite():
            return nothing
        self._keep_off_the_edges(z, x)
        if z < law.low or z > law.high or (declared.is_discrete and not z.is_integer()):
            return nothing
        found = law.log_density(z) if is_log else law.density(z)
        if any(z == edge for edge in self._edges):
            if found.is_nan():
                raise Unspecified("its formula gives no limit at the edge of the support")
            if self.is_open and not declared.closed:
                return nothing
        if abs(found) == INFINITY:
            return found
        return found - self.scale.log() if is_log else found / self.scale

    def _quantile(self, p: Ball, quantity: str) -> Ball:
        law, upper = self.law, quantity in ("isf", "interval_high")
        if quantity.startswith("interval"):
            if 0 < p < LEAST_CONFIDENCE:
                raise Unspecified("its docs define it by tails, whose rounding swamps it")
            p = (1 - p) / 2
        if p == 0 or p == 1:
            if law.declared.is_circular:
                raise Unspecified("a circle has no end")
            # SciPy's discrete quantile of 0 is the last point at which the CDF is 0.
            lowest = law.low - int(law.declared.is_discrete)
            return self._placed(law.high if (p == 0) == upper else lowest)
        return self._placed(law.quantile(p, upper))

    def _log_quantile(self, log_p: Ball, upper: bool) -> Ball:
        p, upper = (-log_p.expm1(), not upper) if log_p > -0.5 else (exp(log_p), upper)
        return self._quantile(p, "isf" if upper else "ppf")


def hold_still(count: Number) -> None:
    """No rounding moves a count. If it did, the jumps there would excuse any result."""
    if isinstance(count.plain, Fraction):
        raise Unspecified("it is no smooth function of a count")


def placed(
    declared: Distribution,
    numbers: Sequence[Number],
    given: Sequence[str],
    logits: bool,
) -> Placed | None:
    """`numbers` are the parameters, and then those of `loc` and `scale` that are `given`.

    With `logits`, the last parameter is given by its logit. None if any is outside its domain.
    """
    if any(x.is_nan for x in numbers[: len(declared.parameters)]):
        return None
    if not all(x.is_finite for x in numbers):
        raise Unspecified("a parameter that is not finite")
    named = dict(zip([*declared.parameters, *given], numbers, strict=True))
    values = [named[name].value for name in declared.parameters]
    values[-1:] = map(logistic, values[-1:]) if logits else values[-1:]
    loc, scale = (named[x].value if x in given else arb(y) for x, y in (("loc", 0), ("scale", 1)))
    counts = [name for name, x in declared.parameters.items() if x.is_whole]
    for name in [*counts, *(given if declared.is_discrete else ())]:
        hold_still(named[name])
        if not named[name].value.is_integer():
            raise Unspecified("a count that is not whole")
    if not (declared.allows(values) and scale > 0):
        if logits and abs(numbers[len(values) - 1].value) > 1:
            raise OutOfReach("a probability too near to 0 or 1")
        return None
    return Placed(law_of(declared, values), loc, scale)


def settled(result: Any, *, is_estimated: bool) -> Number:
    if isinstance(result, Number):
        return result
    if abs(result := arb(result)) == INFINITY:
        return Number.of(inf if result > 0 else -inf)
    if not (is_estimated and result.is_finite()):
        return Number(result)
    if result.rel_accuracy_bits() < _ESTIMATED_BITS:
        raise OutOfReach("an estimate with too few digits")
    return Number(result.mid())


def point_value(
    declared: Distribution,
    x: Number,
    *numbers: Number,
    given: Sequence[str],
    quantity: str,
    logits: bool = False,
    is_open: bool = False,
    **_: Option,
) -> Number:
    """Among the `given` may be `y`, the upper end of an interval."""
    rest = list(numbers)
    y = rest.pop(len(declared.parameters)) if "y" in given else None
    found = placed(declared, rest, [x for x in given if x != "y"], logits)
    if found is None:
        return NAN
    found.is_open = is_open
    result = found.at(x, quantity) if y is None else found.between(x, y, quantity)
    return settled(result, is_estimated=found.law.is_estimated)


def summary_value(
    declared: Distribution,
    *numbers: Number,
    given: Sequence[str],
    logits: bool = False,
    is_open: bool = False,
    **options: Any,
) -> Number:
    if (found := placed(declared, numbers, given, logits)) is None:
        return NAN
    found.is_open = is_open
    result = found.summary(**options)
    return settled(result, is_estimated=found.law.is_estimated)
