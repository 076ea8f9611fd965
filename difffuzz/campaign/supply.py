"""Where an op's cases come from: first those that no seed changes, then drawn ones."""

import random
from collections.abc import Iterator, Sequence
from itertools import islice

from hypothesis.errors import Unsatisfiable

from difffuzz.backends.backend import Backend
from difffuzz.campaign.plan import Plan
from difffuzz.generate import sweeps
from difffuzz.generate.draw import RUN_LENGTH, examples
from difffuzz.generate.refill import refilled
from difffuzz.generate.scope import Scope
from difffuzz.judge.trial import MOST_REFEREED, Trial
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import float_format, numpy_dtype
from difffuzz.model.errors import InvalidCase
from difffuzz.model.sparse import LAYOUTS
from difffuzz.ops.op import MOST_ELEMENTS, Op

REFILLS = 10  # about a tenth of the time that a compile takes
MOST_FRUITLESS_RUNS = 20
HALF_PORTION = 4096  # values of a half type in one case, all of which are refereed


class Supply:
    def __init__(self, op: Op, plan: Plan, backends: Sequence[Backend], seed: int) -> None:
        self._op, self._plan, self._backends = op, plan, backends
        self._random = random.Random(seed)
        self._dtypes = tuple(dtype for dtype in plan.dtypes if dtype in op.dtypes)
        index, count = plan.share
        fixed = self._every_value() if plan.exhaustive else self._opening()
        self.fixed = islice(fixed, index, None, count)
        self.drawn = self._drawn(backends)
        self.refills = self._refills()

    @property
    def portions(self) -> int:
        """How many cases an exhaustive run has, over all jobs."""
        return sum(_portions(dtype)[1] for dtype in self._dtypes)

    def _opening(self) -> Iterator[Trial]:
        arguments = self._op.elementwise
        for operands, options in sweeps.opening(arguments, self._dtypes) if arguments else ():
            case = Case(self._op.name, tuple(operands), options)
            try:
                trial = Trial(self._op, case, sweeps.OPENING_LENGTH)
            except InvalidCase:
                continue
            if self._is_taken(case, self._backends):
                yield trial

    def _every_value(self) -> Iterator[Trial]:
        options = self._op.elementwise.first_orders if self._op.elementwise else {}
        for dtype in self._dtypes:
            length, count = _portions(dtype)
            most = length if float_format(dtype).is_half else MOST_REFEREED
            for part in range(count):
                # An odd stride visits each part once, and spreads a run that is cut short.
                values = sweeps.every_value(dtype, length, part * 2531 % count)
                yield Trial(self._op, Case(self._op.name, (Dense(values),), options), most)

    def _drawn(self, backends: Sequence[Backend]) -> Iterator[Trial]:
        dialects = [backend.dialect for backend in backends]
        layouts = tuple(name for name in LAYOUTS if any(name in each.layouts for each in dialects))
        strategy = self._op.cases(Scope(self._dtypes, layouts))
        fruitless = 0
        while fruitless < MOST_FRUITLESS_RUNS and backends and not self._plan.exhaustive:
            try:
                cases = examples(strategy, RUN_LENGTH - 1, self._random.getrandbits(64))
            except Unsatisfiable:
                cases = []
            cases = [case for case in cases if self._is_taken(case, backends)]
            fruitless = 0 if cases else fruitless + 1
            yield from (Trial(self._op, case) for case in cases)

    def _refills(self) -> Iterator[Trial]:
        """For backends that compile: each case, then other contents for its shapes."""
        domains = self._op.elementwise.domains if self._op.elementwise else ()
        for trial in self._drawn([each for each in self._backends if each.dialect.compiles]):
            yield trial
            for _ in range(REFILLS):
                yield Trial(self._op, refilled(trial.case, self._random, domains))

    def _is_taken(self, case: Case, backends: Sequence[Backend]) -> bool:
        return any(backend.apis(self._op, case) for backend in backends)


def _portions(dtype: str) -> tuple[int, int]:
    """The length of each, and their number."""
    length = HALF_PORTION if float_format(dtype).is_half else MOST_ELEMENTS
    return length, 256 ** numpy_dtype(dtype).itemsize // length
