"""A distribution at given parameters, in its standard form. What is not declared is derived."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from itertools import count, pairwise
from math import comb, inf
from typing import Any

from flint import arb, ctx

from difffuzz.catalogue.distributions import numerics
from difffuzz.catalogue.distributions.balls import INFINITY, exp, log, square, xlogy
from difffuzz.catalogue.distributions.distribution import Distribution, Part
from difffuzz.exact.number import Ball, OutOfReach, Unspecified

Weighted = Callable[[Ball, Ball], Ball]  # of a point and the density there
_SHORT = 300  # a sum of so many masses is quick
_GOOD_BITS = 90
_UNSEEN_MASS = 2.0**-60
_MAX_PRECISION = 384  # more bits would not make an estimate better


class Law(ABC):
    def __init__(self, declared: Distribution, parameters: Sequence[Ball]) -> None:
        self.declared, self.parameters = declared, parameters
        self.low, self.high = map(arb, self.part(declared.support))
        self.kinks = [arb(x) for x in self.part(declared.kinks)]
        self.is_estimated = False  # whether a result has rested on `numerics`

    def part(self, part: Part) -> Any:
        return part(*self.parameters) if callable(part) else part

    def density(self, x: Ball) -> Ball:
        """Of a point in the support."""
        if pdf := self.declared.pdf:
            return arb(pdf(x, *self.parameters))
        return exp(self.log_density(x))

    def log_density(self, x: Ball) -> Ball:
        if logpdf := self.declared.logpdf:
            return arb(logpdf(x, *self.parameters))
        return log(self.density(x))

    def tail(self, x: Ball, upper: bool) -> Ball:
        """The probability of more than `x`, or else of no more."""
        is_below = x < self.low if self.declared.is_discrete else x <= self.low
        if is_below or x >= self.high:
            return arb(int(is_below == upper))
        own, other = (self.declared.cdf, self.declared.sf)[:: -1 if upper else 1]
        if own:
            return arb(own(x, *self.parameters))
        return 1 - arb(other(x, *self.parameters)) if other else self._derived_tail(x, upper)

    def log_tail(self, x: Ball, upper: bool) -> Ball:
        tail = self.tail(x, upper)
        return (-self.tail(x, not upper)).log1p() if tail > 0.999 else log(tail)

    def quantile(self, p: Ball, upper: bool) -> Ball:
        """The point whose tail is `p`, which is neither 0 nor 1."""
        own, other = (self.declared.ppf, self.declared.isf)[:: -1 if upper else 1]
        if own:
            return arb(own(p, *self.parameters))
        if other:
            return arb(other(1 - p, *self.parameters))
        return self._inverse(1 - p, not upper) if p > 0.5 else self._inverse(p, upper)

    def has_moment(self, order: int) -> bool:
        return bool(order == 0 or arb(self.part(self.declared.moments_below)) > order)

    def summary(self, name: str) -> Ball:
        """One of the parts of a `Distribution`, from `mean` on."""
        if (part := getattr(self.declared, name)) is not None:
            return arb(self.part(part))
        match name:
            case "mean":
                return self.moment(1)
            case "var":
                return self.central(2)
            case "skew" | "kurtosis":
                if (var := self.summary("var")).is_zero():
                    raise Unspecified("all of the mass is at one point")
                if name == "skew":
                    return self.central(3) / (var * var.sqrt())
                return self.central(4) / square(var) - 3
            case "entropy":
                return -self.expectation(lambda x, density: xlogy(density, density))
            case "median":
                return self.quantile(arb(0.5), upper=False)
        raise Unspecified(f"no {name} is declared")

    def moment(self, order: int) -> Ball:
        """About zero."""
        declared = self.declared
        if order == 0:
            return arb(1)
        if declared.moment:
            return arb(declared.moment(order, *self.parameters))
        known = [declared.mean, declared.var, declared.skew, declared.kurtosis][:order]
        if order > 4 or None in known:
            return self.expectation(lambda x, density: _power(x, order) * density)
        mean = self.summary("mean")
        terms = (
            comb(order, k) * self.central(k) * _power(mean, order - k) for k in range(2, order + 1)
        )
        return sum(terms, _power(mean, order))

    def central(self, order: int) -> Ball:
        declared = self.declared
        if order < 2:
            return arb(1 - order)
        if order <= 4 and (declared.var, declared.skew, declared.kurtosis)[order - 2] is not None:
            if (var := self.summary("var")).is_zero() or order == 2:
                return var
            if order == 3:
                return self.summary("skew") * var * var.sqrt()
            return (self.summary("kurtosis") + 3) * square(var)
        mean = self.summary("mean")
        if not declared.moment:
            return self.expectation(lambda x, density: _power(x - mean, order) * density)
        raw = enumerate(map(self.moment, range(order + 1)))
        return sum(comb(order, k) * moment * _power(-mean, order - k) for k, moment in raw)

    @cached_property
    def stretch(self) -> numerics.Stretch:
        return numerics.Stretch(self.low, self.high + int(self.declared.is_discrete))

    @cached_property
    def body(self) -> tuple[Ball, Ball]:
        """Roughly where on the stretch most of the mass is, and how widely it is spread."""
        centre, width = self.declared.body or _body(
            self.declared, tuple(map(float, self.parameters))
        )
        return arb(centre), arb(width)

    def _estimate(self) -> None:
        if ctx.prec > _MAX_PRECISION and not self.is_estimated:
            raise OutOfReach("more digits than an estimate has")
        self.is_estimated = True

    def expectation(self, weighted: Weighted) -> Ball:
        if not _is_all_reached(self.declared, tuple(map(float, self.parameters))):
            raise OutOfReach("an integral or a sum that misses some of the mass")
        return self.total(weighted)

    @abstractmethod
    def total(self, weighted: Weighted) -> Ball:
        """The integral or the sum over the support, as far as it is reached from the body."""

    @abstractmethod
    def _derived_tail(self, x: Ball, upper: bool) -> Ball: ...

    @abstractmethod
    def _inverse(self, p: Ball, upper: bool) -> Ball: ...


class ContinuousLaw(Law):
    def total(self, weighted: Weighted) -> Ball:
        return self._integral(lambda x: weighted(x, self.density(x)), self.low, self.high)

    def _derived_tail(self, x: Ball, upper: bool) -> Ball:
        centre, _ = self.stretch.at(self.body[0])
        is_high = bool(x > centre)
        outer = self._integral(self.density, *((x, self.high) if is_high else (self.low, x)))
        return outer if is_high == upper else 1 - outer

    def _integral(self, function: numerics.Function, low: Ball, high: Ball) -> Ball:
        self._estimate()
        centre, speed = self.stretch.at(self.body[0])
        marks = self.kinks + [centre.mid()] * all(
            abs(x - centre) > speed / 1024 for x in self.kinks
        )
        inner = sorted((x for x in marks if low < x < high), key=float)
        width = (speed * self.body[1]).mid()
        pieces = pairwise([low, *inner, high])
        return sum(numerics.integral(function, a, b, self._fading(a, b, width)) for a, b in pieces)

    def _fading(self, low: Ball, high: Ball, width: Ball) -> Ball:
        """The length in which the density fades toward an infinite end."""
        if low.is_finite() and high.is_finite():
            return width
        start, step = (low, width) if low.is_finite() else (high, -width)
        fall = self.log_density(start + step) - self.log_density(start + 2 * step)
        return (width / fall).mid().min(width + abs(start)).mid() if fall > 0 else width

    def _inverse(self, p: Ball, upper: bool) -> Ball:
        self._estimate()
        own, other = (self.declared.cdf, self.declared.sf)[:: -1 if upper else 1]
        cancelled = 0 if own or not other else min(int(-2 * float(p.log())), 4000)
        sign = -1 if upper else 1

        def rising(u: Ball) -> tuple[Ball, Ball]:
            x, speed = self.stretch.at(u)
            tail = self.tail(x, upper)
            if tail.contains(0) and abs(tail) < p:  # far past the root
                return arb(-sign), arb(0)
            return sign * (tail / p).log(), self.density(x) * speed / tail

        with ctx.workprec(ctx.prec + cancelled):
            if p == 0.5 and self.low < 0 < self.high and self.tail(arb(0), upper).overlaps(p):
                return arb(0)
            return self.stretch.at(numerics.root(rising, *self.body))[0]


class DiscreteLaw(Law):
    def total(self, weighted: Weighted) -> Ball:
        def term(k: int) -> Ball:
            return weighted(arb(k), self._mass(k))

        if self.high - self.low < _SHORT:
            return sum(map(term, range(_whole(self.low), _whole(self.high) + 1)))
        return self._outward(term, self._centre, -1) + self._outward(term, self._centre + 1, 1)

    @cached_property
    def _mass(self) -> Callable[[int], Ball]:
        return cache(lambda k: self.density(arb(k)))

    @cached_property
    def _centre(self) -> int:
        return _whole(self.stretch.at(self.body[0])[0])

    def _outward(self, term: Callable[[int], Ball], start: int, step: int) -> Ball:
        self._estimate()
        end = self.high if step > 0 else self.low
        places = range(start, _whole(end) + step, step) if end.is_finite() else count(start, step)
        return numerics.series(map(term, places))

    def _derived_tail(self, x: Ball, upper: bool) -> Ball:
        k = _whole(x)
        for is_high in (upper, not upper):
            first, last = (x + 1, self.high) if is_high else (self.low, x)
            if last - first < _SHORT:
                total = sum(map(self._mass, range(_whole(first), _whole(last) + 1)), arb(0))
                if is_high == upper:
                    return total
                if (1 - total).rel_accuracy_bits() > _GOOD_BITS:
                    return 1 - total
        is_high = k >= self._centre
        outer = self._outward(self._mass, k + is_high, 1 if is_high else -1)
        return outer if is_high == upper else 1 - outer

    def _inverse(self, p: Ball, upper: bool) -> Ball:
        @cache
        def is_reached(k: int) -> bool:
            tail = self.tail(arb(k), upper)
            if tail.overlaps(p):
                raise Unspecified("rounding could tip a quantile either way")
            return bool(tail < p if upper else tail > p)

        return arb(numerics.first_whole(is_reached, self._centre))


def law_of(declared: Distribution, parameters: Sequence[Any]) -> Law:
    kind = DiscreteLaw if declared.is_discrete else ContinuousLaw
    return kind(declared, [arb(x) for x in parameters])


@lru_cache(maxsize=256)
def _body(declared: Distribution, parameters: tuple[float, ...]) -> tuple[float, float]:
    @cache
    def height(u: float) -> float:
        x, speed = law.stretch.at(arb(u))
        found = law.log_density(x.mid().floor() if declared.is_discrete else x) + speed.log()
        return float(found) if found.is_finite() and abs(found) < INFINITY else -inf

    with ctx.workprec(128):
        law = law_of(declared, parameters)
        return numerics.peak(height)


@lru_cache(maxsize=256)
def _is_all_reached(declared: Distribution, parameters: tuple[float, ...]) -> bool:
    """A second peak can lie beyond the place where the first has faded."""
    with ctx.workprec(128):
        mass = law_of(declared, parameters).total(lambda x, density: density)
        return bool(numerics.about(mass, arb(_UNSEEN_MASS)).contains(1))


def _whole(x: Ball) -> int:
    if not abs(x) < 2.0**100:
        raise OutOfReach("a count that is too large")
    return int(x.mid().floor().unique_fmpz())


def _power(x: Ball, order: int) -> Ball:
    """Unlike `x**order`, it is finite for a ball that holds zero."""
    return x * _power(x, order - 1) if order else arb(1)
