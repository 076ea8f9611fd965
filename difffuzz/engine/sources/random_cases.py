"""Cases that Hypothesis draws, and further contents for their shapes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from hypothesis.errors import Unsatisfiable

from difffuzz.backends.backend import Backend
from difffuzz.backends.dialect import Compiles
from difffuzz.engine.search import Search
from difffuzz.execute.backend_runner import Attempt
from difffuzz.generate import derivatives
from difffuzz.generate.draw import RUN_LENGTH, examples
from difffuzz.generate.refill import refilled, rescaled
from difffuzz.generate.scope import Scope
from difffuzz.generate.values import VAST
from difffuzz.judge.case_judge import MAX_DERIVATIVE_COST, CaseJudge
from difffuzz.model.case import Case
from difffuzz.model.errors import InvalidCase
from difffuzz.model.outcome import Returned
from difffuzz.model.sparse import LAYOUTS
from difffuzz.model.views import View
from difffuzz.ops.op import MAX_LISTED

MAX_FRUITLESS_RUNS = 20
# Drawing a case of so few elements costs more than judging it, so it is used for a second time.
MAX_REFILLED = 64
_COTANGENT_VIEWS: tuple[View, ...] = (*("contiguous",) * 4, "transposed", "sliced")


def run_random(search: Search) -> Iterator[None]:
    """On the backends that can keep up, and on the others once they have compiled the like."""
    slow, cases = _slow_backends(search), RandomCases(search)
    for judge in cases.drawn([x.backend for x in search.runners if x.backend not in slow]):
        runners = [
            each
            for each in search.runners
            if each.backend not in slow or each.backend.has_compiled(judge.op, judge.case)
        ]
        attempts = search.run(judge, runners)
        yield
        is_cheap = judge.case.elements <= MAX_REFILLED and not judge.case.derivatives
        if is_cheap and search.task.budget.counts_time and _is_answered(attempts):
            for refill in cases.refills(judge.case, 1):
                search.run(refill, runners)
                yield


def run_compiled(search: Search) -> Iterator[None]:
    """For the slow backends: each case, then other contents for its shapes. All run these."""
    slow, cases, clock = _slow_backends(search), RandomCases(search), search.clock
    start = clock.now()
    for judge in cases.drawn(list(slow)):
        attempts = search.run(judge, search.runners)
        is_compiled = _is_answered(x for x in attempts if x.implementation.backend in slow)
        count = max(each.refills for each in slow.values()) if is_compiled else 0
        # The next task draws afresh, so refills get as long as the compile took before it can.
        deadline = clock.deadline(clock.now() - start)
        for refill in cases.refills(judge.case, count):
            if deadline.has_passed or search.has_hung:
                yield
            search.run(refill, search.runners)
        yield
        start = clock.now()


def _slow_backends(search: Search) -> dict[Backend, Compiles]:
    """Those that compile each new shape would take all of the time, if they ran every case."""
    backends = (runner.backend for runner in search.runners if search.task.budget.counts_time)
    return {backend: how for backend in backends if (how := backend.dialect.compiles)}


def _is_answered(attempts: Iterable[Attempt]) -> bool:
    return any(isinstance(attempt.outcome, Returned) for attempt in attempts)


class RandomCases:
    def __init__(self, search: Search) -> None:
        self._op, self._dtypes, self._random = search.op, search.dtypes, search.random
        self._differentiates = search.task.check == "gradient"
        self._functions = tuple(search.task.plan.functions.get(search.op.name, ()))
        given = ((each, each.api_in(search.op)) for each in search.task.plan.stand_ins)
        self._stand_in = next(((each, api) for each, api in given if api), None)

    def fitted(self, case: Case) -> Case:
        """To what a user's function supports, as far as that can be done."""
        if not self._stand_in:
            return case
        given, api = self._stand_in
        return given.support.fitted(self._op, api, case)

    def _for_a_stand_in(self, case: Case) -> Case:
        """autograd hands a backward pass whatever strides it has, whatever the inputs' were."""
        if self._stand_in and case.derivatives:
            case = replace(case, cotangent_view=self._random.choice(_COTANGENT_VIEWS))
        return self.fitted(case)

    def drawn(self, backends: Sequence[Backend]) -> Iterator[CaseJudge]:
        """Cases that one of these backends can take. It ends if there seem to be none."""
        dialects = [backend.dialect for backend in backends]
        layouts = tuple(name for name in LAYOUTS if any(name in each.layouts for each in dialects))
        scope = Scope(self._dtypes, layouts, self._differentiates, functions=self._functions)
        scope = replace(scope, favours_halves=bool(self._stand_in))
        strategy = self._op.cases(scope)
        if self._differentiates:
            strategy = strategy.filter(_is_differentiable).flatmap(derivatives.differentiated)
        fruitless = 0
        while fruitless < MAX_FRUITLESS_RUNS and backends:
            try:
                cases = examples(strategy, RUN_LENGTH - 1, self._random.getrandbits(64))
            except Unsatisfiable:
                cases = []
            taken = (
                x
                for x in map(self._for_a_stand_in, cases)
                if any(each.apis(self._op, x) for each in backends)
            )
            fruitless += 1
            for judge in self._judges(taken):
                fruitless = 0
                yield judge

    def refills(self, case: Case, count: int) -> Iterator[CaseJudge]:
        """Other contents for its shapes."""
        cases = islice(self._like(case), count)
        return self._judges(derivatives.redirected(each, self._random) for each in cases)

    def _like(self, case: Case) -> Iterator[Case]:
        op = self._op
        domains = op.elementwise.domains if op.elementwise else ()
        while case.arrays and case.elements < VAST and (op.is_refillable or op.is_scalable):
            if op.is_refillable:
                yield refilled(case, self._random, domains)
            else:
                yield rescaled(case, self._random)

    def _judges(self, cases: Iterable[Case]) -> Iterator[CaseJudge]:
        """Of those that are valid, and that the oracle can afford."""
        is_tamed = self._differentiates and not (self._op.elementwise or self._op.is_sparse)
        for case in cases:
            try:
                judge = CaseJudge(self._op, derivatives.tamed(case) if is_tamed else case)
            except InvalidCase:
                continue
            if not self._differentiates or _can_afford_its_derivative(judge):
                yield judge


def _can_afford_its_derivative(judge: CaseJudge) -> bool:
    return judge.dependencies.is_searchable and judge.expected.cost <= MAX_DERIVATIVE_COST


def _is_differentiable(case: Case) -> bool:
    return bool(case.variables) and case.elements <= MAX_LISTED
