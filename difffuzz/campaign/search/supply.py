"""Drawn cases for one check of one op."""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from hypothesis.errors import Unsatisfiable

from difffuzz.backends.backend import Backend
from difffuzz.generate import derivatives
from difffuzz.generate.draw import RUN_LENGTH, examples
from difffuzz.generate.refill import refilled, rescaled
from difffuzz.generate.scope import Scope
from difffuzz.generate.values import VAST
from difffuzz.judge.trial import Trial
from difffuzz.model.case import Case
from difffuzz.model.errors import InvalidCase
from difffuzz.model.sparse import LAYOUTS
from difffuzz.ops.op import MOST_LISTED, Op

MOST_FRUITLESS_RUNS = 20
MOST_COST = 2**15  # inputs that the referee reads for one element of a derivative


class Supply:
    def __init__(self, op: Op, check: str, dtypes: tuple[str, ...], source: random.Random) -> None:
        self._op, self._dtypes, self._random = op, dtypes, source
        self._differentiates = check == "gradient"

    def drawn(self, backends: Sequence[Backend]) -> Iterator[Trial]:
        """Cases that one of these backends can take. It ends if there seem to be none."""
        dialects = [backend.dialect for backend in backends]
        layouts = tuple(name for name in LAYOUTS if any(name in each.layouts for each in dialects))
        strategy = self._op.cases(Scope(self._dtypes, layouts, is_small=self._differentiates))
        if self._differentiates:
            strategy = strategy.filter(_is_differentiable).flatmap(derivatives.differentiated)
        fruitless = 0
        while fruitless < MOST_FRUITLESS_RUNS and backends:
            try:
                cases = examples(strategy, RUN_LENGTH - 1, self._random.getrandbits(64))
            except Unsatisfiable:
                cases = []
            taken = (x for x in cases if any(each.apis(self._op, x) for each in backends))
            fruitless += 1
            for trial in self._trials(taken):
                fruitless = 0
                yield trial

    def refills(self, case: Case, count: int) -> Iterator[Trial]:
        """Other contents for its shapes."""
        cases = islice(self._like(case), count)
        return self._trials(derivatives.redirected(each, self._random) for each in cases)

    def _like(self, case: Case) -> Iterator[Case]:
        op = self._op
        domains = op.elementwise.domains if op.elementwise else ()
        while case.arrays and case.elements < VAST and (op.is_refillable or op.is_scalable):
            if op.is_refillable:
                yield refilled(case, self._random, domains)
            else:
                yield rescaled(case, self._random)

    def _trials(self, cases: Iterable[Case]) -> Iterator[Trial]:
        """Of those that are valid, and that the referee can afford."""
        is_tamed = self._differentiates and not (self._op.elementwise or self._op.is_sparse)
        for case in cases:
            try:
                trial = Trial(self._op, derivatives.tamed(case) if is_tamed else case)
            except InvalidCase:
                continue
            if not self._differentiates or trial.cost <= MOST_COST:
                yield trial


def _is_differentiable(case: Case) -> bool:
    return bool(case.variables) and case.elements <= MOST_LISTED
