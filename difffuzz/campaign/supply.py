"""Where an op's cases come from: first those that no seed changes, then drawn ones."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from hypothesis.errors import Unsatisfiable

from difffuzz.backends.backend import Backend
from difffuzz.campaign.plan import Plan
from difffuzz.generate import derivatives, sweeps
from difffuzz.generate.draw import RUN_LENGTH, examples
from difffuzz.generate.refill import refilled, rescaled
from difffuzz.generate.scope import Scope
from difffuzz.generate.values import VAST
from difffuzz.judge.trial import MOST_REFEREED, Trial
from difffuzz.model.case import Case, Dense
from difffuzz.model.derivative import MODES
from difffuzz.model.dtypes import float_format, is_inexact, numpy_dtype
from difffuzz.model.errors import InvalidCase
from difffuzz.model.sparse import LAYOUTS
from difffuzz.ops.gathers import MOST_GATHERED
from difffuzz.ops.op import MOST_LISTED, Op

MOST_FRUITLESS_RUNS = 20
HALF_PORTION = 4096  # values of a half type in one case, all of which are refereed
MOST_COST = 2**15  # inputs that the referee reads for one element of a derivative


class Supply:
    """For one check of one op."""

    def __init__(
        self, op: Op, check: str, plan: Plan, backends: Sequence[Backend], seed: int
    ) -> None:
        self.op, self.check, self._plan = op, check, plan
        self._random = random.Random(seed)
        self._differentiates = check == "gradient"
        self.backends = [
            each
            for each in backends
            if each.apis(op) and (each.dialect.transforms or not self._differentiates)
        ]
        self._dtypes = tuple(
            dtype
            for dtype in plan.dtypes
            if dtype in op.dtypes and (is_inexact(dtype) or not self._differentiates)
        )
        index, count = plan.share
        fixed = self._every_value() if plan.exhaustive else self._opening()
        fixed = self._with_derivatives(fixed) if self._differentiates else fixed
        self.is_opening = True
        self.fixed = self._to_the_end(islice(fixed, index, None, count))
        self.drawn = self._drawn(self.backends)
        self.refills = self._refills()

    @property
    def portions(self) -> int:
        """How many cases an exhaustive run has, over all jobs."""
        each = len(MODES) if self._differentiates else 1
        return each * sum(_portions(dtype)[1] for dtype in self._dtypes)

    def _to_the_end(self, fixed: Iterator[Trial]) -> Iterator[Trial]:
        yield from fixed
        self.is_opening = False

    def _with_derivatives(self, trials: Iterator[Trial]) -> Iterator[Trial]:
        if self._plan.exhaustive:
            for turn, trial in enumerate(trials):
                yield from map(trial.of, derivatives.first_order(trial.case, turn))
            return
        stages: tuple[list[Trial], ...] = ([], [], [], [])
        seen: Counter[str] = Counter()
        for turn, trial in enumerate(trials):
            seen[trial.case.dtype] += 1
            # Each dtype gets an early look: at its special values, and at one blend.
            is_early, is_first_dtype = seen[trial.case.dtype] <= 2, len(seen) == 1
            for case in derivatives.in_rotation(trial.case, turn):
                if is_early and is_first_dtype:
                    stages[case.order - 1].append(trial.of(case))
                else:
                    stages[2 if is_early and case.order == 1 else 3].append(trial.of(case))
        for stage in stages:
            while stage:  # let go of each, with all that the referee has worked out for it
                yield stage.pop(0)

    def _opening(self) -> Iterator[Trial]:
        arguments = self.op.elementwise
        for operands, options in sweeps.opening(arguments, self._dtypes) if arguments else ():
            case = Case(self.op.name, tuple(operands), options)
            try:
                trial = Trial(self.op, case, sweeps.OPENING_LENGTH)
            except InvalidCase:
                continue
            if self._is_taken(case, self.backends):
                yield trial

    def _every_value(self) -> Iterator[Trial]:
        options = self.op.elementwise.first_orders if self.op.elementwise else {}
        for dtype in self._dtypes:
            length, count = _portions(dtype)
            most = length if float_format(dtype).is_half else MOST_REFEREED
            for part in range(count):
                # An odd stride visits each part once, and spreads a run that is cut short.
                values = sweeps.every_value(dtype, length, part * 2531 % count)
                yield Trial(self.op, Case(self.op.name, (Dense(values),), options), most)

    def _drawn(self, backends: Sequence[Backend]) -> Iterator[Trial]:
        dialects = [backend.dialect for backend in backends]
        layouts = tuple(name for name in LAYOUTS if any(name in each.layouts for each in dialects))
        strategy = self.op.cases(Scope(self._dtypes, layouts, is_small=self._differentiates))
        if self._differentiates:
            strategy = strategy.filter(_is_differentiable).flatmap(derivatives.differentiated)
        fruitless = 0
        while fruitless < MOST_FRUITLESS_RUNS and backends and not self._plan.exhaustive:
            try:
                cases = examples(strategy, RUN_LENGTH - 1, self._random.getrandbits(64))
            except Unsatisfiable:
                cases = []
            trials = self._trials(x for x in cases if self._is_taken(x, backends))
            fruitless += 1
            for trial in trials:
                fruitless = 0
                yield trial

    def _refills(self) -> Iterator[Trial]:
        """For backends that compile: each case, then other contents for its shapes."""
        slow = {each: each.dialect.compiles for each in self.backends if each.dialect.compiles}
        for trial in self._drawn(list(slow)):
            yield trial
            count = max(compiles.refills for compiles in slow.values())
            cases = islice(self._like(trial.case), count)
            yield from self._trials(derivatives.redirected(x, self._random) for x in cases)

    def _like(self, case: Case) -> Iterator[Case]:
        op = self.op
        domains = op.elementwise.domains if op.elementwise else ()
        while case.arrays and case.elements < VAST and (op.is_refillable or op.is_scalable):
            if op.is_refillable:
                yield refilled(case, self._random, domains)
            else:
                yield rescaled(case, self._random)

    def _trials(self, cases: Iterable[Case]) -> Iterator[Trial]:
        """Of those that are valid, and that the referee can afford."""
        is_tamed = self._differentiates and not (self.op.elementwise or self.op.is_sparse)
        for case in cases:
            try:
                trial = Trial(self.op, derivatives.tamed(case) if is_tamed else case)
            except InvalidCase:
                continue
            if not self._differentiates or trial.cost <= MOST_COST:
                yield trial

    def _is_taken(self, case: Case, backends: Sequence[Backend]) -> bool:
        return any(backend.apis(self.op, case) for backend in backends)


def _is_differentiable(case: Case) -> bool:
    return bool(case.variables) and case.elements <= MOST_LISTED


def _portions(dtype: str) -> tuple[int, int]:
    """The length of each, and their number."""
    length = HALF_PORTION if float_format(dtype).is_half else MOST_GATHERED
    return length, 256 ** numpy_dtype(dtype).itemsize // length
