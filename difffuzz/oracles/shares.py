"""The share of a sampler's draws that lie at or below a point, against the true CDF."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from math import isnan, log, log1p, prod
from typing import NamedTuple

from flint import arb

from difffuzz.exact.number import Ball, Number, OutOfReach
from difffuzz.judge import traits
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.error import FLUSH_MARGIN, as_printed
from difffuzz.judge.numbers import MAX_STALLS
from difffuzz.judge.oracle import Call, Comparison, ConventionsUsed, ExpectedResult, Oracle
from difffuzz.judge.severity import Classification, gross_error
from difffuzz.model.case import Case, operand_names
from difffuzz.model.dtypes import PyNumber, Shape, float_format
from difffuzz.model.verdict import OracleKind
from difffuzz.ops.op import Op
from difffuzz.oracles.estimate import HALF_ROUNDINGS, ROUNDINGS

FALSE_ALARMS = 1e-9  # the most that one call of a sound sampler is blamed with
# A uniform number that is clamped to the least float still makes a draw that is likelier than this.
IMPOSSIBLE = arb((1, -2200))
_HALVINGS = 60

# Of a point, whether the mass above it is meant, and the parameters by name. Raises Undecided.
Tail = Callable[[float, bool, dict[str, float]], Ball]


def divergence(share: float, chance: float) -> float:
    """Kullback and Leibler's, of one coin from another."""
    heads = share * log(share / chance) if share else 0
    return heads + ((1 - share) * (log1p(-share) - log1p(-chance)) if share < 1 else 0)


def most_share(chance: float, count: int, risk: float) -> float:
    """By Chernoff's bound, a larger share of so many draws has a probability under `risk`."""
    low, high = chance, 1.0
    for _ in range(_HALVINGS if 0 < chance < 1 else 0):
        middle = (low + high) / 2
        is_likely = count * divergence(middle, chance) < -log(risk)
        low, high = (middle, high) if is_likely else (low, middle)
    return high if chance > 0 else 0.0


def rounding_of(dtype: str) -> float:
    """How far a sound draw may be off, as a share of its size; and its probability, outright."""
    limits = float_format(dtype)
    return limits.eps * (HALF_ROUNDINGS if limits.is_half else ROUNDINGS)


def reach_of(point: float, dtype: str, loc: float = 0, scale: float = 1) -> float:
    """How far rounding and underflow may have moved a draw that lies here."""
    underflow = FLUSH_MARGIN * float_format(dtype).tiny * max(scale, 1)
    return rounding_of(dtype) * abs(point) + rounding_of(dtype) * abs(loc) + underflow


class Shares(Oracle):
    """For an op whose operand `a` holds points, and whose option `count` says how many draws.

    The number of draws at or below a point is binomial. So each end of each element's band is
    passed with a probability that Chernoff's bound limits, and those add up to `FALSE_ALARMS`.
    """

    kind: OracleKind = "reference"
    name = "the distribution's CDF"

    def __init__(self, tail: Tail) -> None:
        self._tail = tail

    def applies_to(self, op: Op, case: Case) -> bool:
        return not case.derivatives

    def expected_result(self, judge: CaseJudge) -> ExpectedResult:
        return _ExpectedShares(judge, self._tail)


class _ExpectedShares(ExpectedResult):
    def __init__(self, judge: CaseJudge, tail: Tail) -> None:
        super().__init__(judge)
        self._tail, self._stalls = tail, 0
        self.count = int(self.case.options["count"])  # type: ignore[arg-type]
        self.risk = FALSE_ALARMS / (2 * prod(self.shape))
        self._comparator = cache(partial(_Comparator, self))

    def compare(self, call: Call) -> Comparison | None:
        return Comparison(partial(self._comparator, call.outcome.dtype))

    def tail(self, point: float, is_upper: bool, parameters: dict[str, float]) -> Ball:
        if self._stalls >= MAX_STALLS:
            raise OutOfReach("the CDF is slow at these parameters")
        try:
            return self._tail(point, is_upper, parameters)
        except OutOfReach:
            self._stalls += 1
            raise


class _Band(NamedTuple):
    least: float
    most: float


@dataclass(frozen=True)
class _Comparator:
    expected: _ExpectedShares
    dtype: str
    at: Shape

    @property
    def want(self) -> Number:
        return Number.of(self._chance)

    def accepts(self, got: PyNumber, *, with_conditioning: bool) -> ConventionsUsed | None:
        if isnan(share := got.real) or not 0 <= share <= 1:
            return None
        least, most = self._rounded if with_conditioning else self._exact
        return () if least <= share <= most else None

    def classify(self, got: PyNumber) -> Classification:
        expected = self.expected
        of_inputs = traits.of_inputs(expected.op, expected.case, expected.reads(self.at))
        return gross_error(got, self.want, self.dtype, of_inputs)

    def printed_tolerance(self, got: PyNumber) -> float:
        if isnan(got.real):
            return 1.0
        allowed = max(abs(end - self._chance) for end in self._rounded)
        return as_printed(arb(allowed), self.want, self.dtype, got)

    @cached_property
    def _inputs(self) -> tuple[float, dict[str, float]]:
        names, read = operand_names(self.expected.case), self.expected.reads(self.at)
        named = {name: float(x.value.real) for name, x in zip(names, read, strict=True)}
        return named.pop("a"), named

    def _tail(self, offset: float, *, is_upper: bool) -> Ball:
        point, parameters = self._inputs
        return self.expected.tail(point + offset, is_upper, parameters)

    @cached_property
    def _chance(self) -> float:
        return min(max(float(self._tail(0, is_upper=False)), 0), 1)

    @cached_property
    def _exact(self) -> _Band:
        """For a sampler that does not round. It lies within the other band, and takes less work."""
        return self._band([self._chance, 1 - self._chance])

    @cached_property
    def _rounded(self) -> _Band:
        (point, parameters), dtype = self._inputs, self.expected.case.dtype
        reach = reach_of(point, dtype, parameters.get("loc", 0), parameters.get("scale", 1))
        tails = self._tail(reach, is_upper=False), self._tail(-reach, is_upper=True)
        return self._band([0 if x < IMPOSSIBLE else float(x) + rounding_of(dtype) for x in tails])

    def _band(self, chances: Sequence[float]) -> _Band:
        """From the most that a draw can have of lying below the point, and above it."""
        below, above = (most_share(x, self.expected.count, self.expected.risk) for x in chances)
        return _Band(1 - above, below)
