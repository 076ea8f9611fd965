"""Millions of values of an elementwise op, on which the libraries screen each other.

Hypothesis draws windows of the floats, and its `target()` steers toward those in which the
libraries draw apart. Only the inputs on which they differ most, and a few others, are judged.
"""

import math
from collections.abc import Iterator, Sequence
from math import inf

import numpy as np
from hypothesis import strategies as st

from difffuzz.backends.backend import Backend
from difffuzz.engine.search import Search
from difffuzz.execute.backend_runner import Attempt
from difffuzz.execute.implementation import Implementation
from difffuzz.generate.domains import anywhere
from difffuzz.generate.draw import maximise
from difffuzz.generate.edge_cases import EDGE_CASE_LENGTH
from difffuzz.generate.elementwise import Elementwise
from difffuzz.generate.windows import Window, windows
from difffuzz.judge import traits
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.sampling import ulps_apart
from difffuzz.model.case import Case, Dense
from difffuzz.model.clock import Deadline
from difffuzz.model.dtypes import FULL_FLOATS, WIDER, Array, cast, float_format
from difffuzz.model.errors import CannotRun
from difffuzz.model.outcome import Crashed, Returned
from difffuzz.ops.api import Api

WINDOW_LENGTH = 2**17  # longer arrays would leave the CPU's cache
WINDOWS = 48  # in one round
PICKS = EDGE_CASE_LENGTH // WINDOWS  # from each, which makes a shape that has been compiled
WIDE_ULPS = 256  # a gap that is worth a look
GROSS_ULPS = WIDE_ULPS * traits.SLIGHT_FACTOR  # and one that need grow no further
REFEREED_IN_PLACE = 16  # of the worst window
MAX_ROUND_SECONDS = 1.0  # a slow function gets fewer windows
MAX_OPTION_DRAWS = 20
MAX_TIMEOUTS = 2  # of one API, before it is taken to be too slow for such arrays


def run_targeted(search: Search) -> Iterator[None]:
    """A step is one round. The half types have too few values to need it."""
    arguments = search.op.elementwise
    if not arguments or search.task.check != "value":
        return
    dtypes = [
        dtype
        for dtype in search.dtypes
        if dtype in FULL_FLOATS
        if all(not each.dtypes or dtype in each.dtypes(dtype) for each in arguments.operands)
    ]
    while dtypes:
        dtype = search.random.choice(dtypes)
        if not TargetedRound(search, arguments, dtype).run():
            dtypes.remove(dtype)
        if dtypes:
            yield


class TargetedRound:
    """One run of Hypothesis, in one dtype and one API of each library."""

    def __init__(self, search: Search, arguments: Elementwise, dtype: str) -> None:
        self._search, self._arguments, self._dtype = search, arguments, dtype
        choose = search.random.choice
        self._rng = np.random.default_rng(search.random.getrandbits(64))
        for _ in range(MAX_OPTION_DRAWS):  # one option may limit another
            self._options = {name: choose(tried) for name, tried in arguments.orders.items()}
            example = self._case([np.ones(1, dtype)] * len(arguments.operands))
            if is_valid := search.op.is_valid(example):
                break
        usable = ((runner, self._usable_apis(runner.backend, example)) for runner in search.runners)
        self._apis = {runner: choose(apis) for runner, apis in usable if apis and is_valid}
        self._picks: list[Array] = []  # a row for each operand
        self._worst: tuple[float, Case, list[Attempt]] | None = None
        self._lost: CannotRun | None = None
        self._deadline: Deadline | None = None  # from the end of the first window, and its compile
        self._is_over = self._timed_out = False
        # By the sign and octave of the first operand: a gross gap has been picked there.
        self._is_spent = np.zeros(2**12, bool)

    def run(self) -> bool:
        """Returns whether another round in this dtype is worth it."""
        search = self._search
        strategy = st.tuples(*[windows(self._dtype)] * len(self._arguments.operands))
        count = int(max(min(WINDOWS, search.cases_left - 1), 1))
        maximise(strategy, self._score, count, search.random.getrandbits(64))
        if self._lost:
            raise self._lost
        if self._worst:  # a fault may need a long array
            _, case, attempts = self._worst
            search.record(CaseJudge(search.op, case, REFEREED_IN_PLACE), attempts)
        if self._picks and search.cases_left:
            rows = np.concatenate(self._picks, axis=1)
            case = self._case([np.resize(row, EDGE_CASE_LENGTH) for row in rows])
            search.run(CaseJudge(search.op, case, EDGE_CASE_LENGTH), search.runners)
        return bool(self._picks) or self._timed_out

    def _usable_apis(self, backend: Backend, example: Case) -> list[Api]:
        """So long an array would nearly always meet a hang that an API is known to have."""
        cache = self._search.task.known.cache
        hanging = {key.api for key, name in cache.slow if name == backend.name and not key.order}
        return [
            api
            for api in backend.apis(self._search.op, example)
            if api.name not in hanging
            and cache.timeouts.get((api.name, backend.name), 0) < MAX_TIMEOUTS
        ]

    def _score(self, drawn: Sequence[Window]) -> float:
        search = self._search
        is_last_case = self._worst and search.cases_left <= 2
        if self._is_over or is_last_case or (self._deadline and self._deadline.has_passed):
            return 0
        operands = [self._filled(window, place) for place, window in enumerate(drawn)]
        case = self._case(operands)
        try:
            attempts, results = self._ask(case)
        except CannotRun as problem:  # Hypothesis would take it for a failure, and try again
            self._lost, self._is_over = problem, True
            return 0
        self._deadline = self._deadline or search.clock.deadline(MAX_ROUND_SECONDS)
        has_crashed = any(isinstance(attempt.outcome, Crashed) for attempt in attempts)
        self._is_over = has_crashed or len(results) < 2
        if has_crashed:
            self._keep(inf, case, self._without_timeouts(attempts), 0)
        if self._is_over:
            return 0
        gaps = ulps_apart(results)
        self._keep(int(gaps.max()), case, attempts, WINDOW_LENGTH)
        return self._pick(operands, gaps)

    def _without_timeouts(self, attempts: Sequence[Attempt]) -> list[Attempt]:
        """So long an array may be merely slow. Hangs are for the shorter cases to find."""
        timeouts = self._search.task.known.cache.timeouts
        for implementation in (attempt.implementation for attempt in attempts if attempt.hung):
            name = implementation.api.name, implementation.backend.name
            timeouts[name], self._timed_out = timeouts.get(name, 0) + 1, True
        return [attempt for attempt in attempts if not attempt.hung]

    def _keep(self, gap: float, case: Case, attempts: list[Attempt], values: int) -> None:
        """Each window is a case. The worst is counted when it is judged."""
        result = self._search.result
        if self._worst:
            result.cases_started += 1
            result.statistics.cases += 1
            result.statistics.values += values
        if not self._worst or gap > self._worst[0]:
            self._worst = gap, case, attempts

    def _filled(self, window: Window, place: int) -> Array:
        values = window.filled(self._rng, WINDOW_LENGTH, self._dtype)
        domain = self._arguments.domains[place]
        with np.errstate(all="ignore"):
            return values if domain is anywhere else cast(domain(self._rng, values), self._dtype)

    def _ask(self, case: Case) -> tuple[list[Attempt], list[Array]]:
        """Where one library alone answers, it is held against itself in a wider dtype. A stand-in
        is held against its original."""
        attempts = [
            Attempt(Implementation(runner.backend, api), runner.run(api, case, may_be_slow=True))
            for runner, api in self._apis.items()
        ]
        outcomes = [attempt.outcome for attempt in attempts]
        answering = [place for place, x in enumerate(outcomes) if isinstance(x, Returned)]
        runner, api = list(self._apis.items())[answering[0]] if answering else (None, None)
        if runner and api and len(answering) == 1 and (self._dtype == "float32" or api.original):
            wide = case.in_dtypes(WIDER)
            outcomes.append(wider := runner.run(api.original or api, wide, may_be_slow=True))
            if isinstance(wider, Returned):
                attempts[answering[0]] = attempts[answering[0]]._replace(wider=wider)
        results = (x.result for x in outcomes if isinstance(x, Returned))
        arrays = (x for x in results if isinstance(x, np.ndarray) and x.shape == (WINDOW_LENGTH,))
        return attempts, [x if x.dtype == self._dtype else cast(x, self._dtype) for x in arrays]

    def _pick(self, operands: Sequence[Array], gaps: Array) -> float:
        """Keep the inputs of the widest gap that is news, and of a few others. Returns a score."""
        wide = np.flatnonzero(gaps > WIDE_ULPS)
        fresh = gaps
        if len(wide):
            bits = operands[0].view(gaps.dtype)[wide]
            cells = bits >> (float_format(self._dtype).digits - 1)
            fresh = gaps.copy()
            fresh[wide[self._is_spent[cells]]] = 0
            self._is_spent[cells[gaps[wide] > GROSS_ULPS]] = True
        places = self._rng.integers(0, WINDOW_LENGTH, PICKS)
        places[0] = fresh.argmax()
        if len(wide):
            places[1 : PICKS // 2] = wide[self._rng.integers(0, len(wide), PICKS // 2 - 1)]
        self._picks.append(np.stack([values[places] for values in operands]))
        widest = int(fresh[places[0]])
        return math.log2(1 + widest) if widest <= GROSS_ULPS else 0

    def _case(self, operands: Sequence[Array]) -> Case:
        return Case(self._search.op.name, tuple(map(Dense, operands)), self._options)
