"""Millions of values of an elementwise op, on which the libraries screen each other.

Hypothesis draws windows, and is steered toward those in which the libraries draw apart. Only the
inputs on which they differ most, and a few others, go on to the referee.
"""

import math
import random
import time
from collections.abc import Sequence

import numpy as np
from hypothesis import strategies as st

from difffuzz.campaign.lane import Call, Lane, widened
from difffuzz.campaign.suspect import Suspect
from difffuzz.campaign.tally import Tally
from difffuzz.generate.domains import anywhere
from difffuzz.generate.draw import climb
from difffuzz.generate.elementwise import Elementwise
from difffuzz.generate.sweeps import OPENING_LENGTH
from difffuzz.generate.windows import Window, windows
from difffuzz.judge import traits
from difffuzz.judge.allowance import FUNCTION_ULPS
from difffuzz.judge.screen import ulps_apart
from difffuzz.judge.trial import Trial
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import FULL_FLOATS, Array, cast, float_format
from difffuzz.model.errors import CannotRun
from difffuzz.model.outcome import Crashed, Returned
from difffuzz.ops.op import Op

LENGTH = 2**17  # longer arrays would leave the CPU's cache
WINDOWS = 48  # in one climb
PICKS = OPENING_LENGTH // WINDOWS  # from each, which makes a shape that has been compiled
GROSS_ULPS = FUNCTION_ULPS * traits.SLIGHT_FACTOR  # a gap that need grow no further
REFEREED_IN_PLACE = 16  # of the worst window
MOST_SECONDS = 1.0  # for one climb; a slow function gets fewer windows


def sieved_dtypes(op: Op, dtypes: Sequence[str]) -> list[str]:
    """The half types have too few values to need it, and `--exhaustive` tries them all."""
    arguments = op.elementwise.operands if op.elementwise else ()
    return [
        dtype
        for dtype in dtypes
        if dtype in FULL_FLOATS and arguments
        if all(not each.dtypes or dtype in each.dtypes(dtype) for each in arguments)
    ]


class Sieve:
    """One climb, in one dtype and one API of each library."""

    def __init__(
        self,
        op: Op,
        arguments: Elementwise,
        dtype: str,
        lanes: Sequence[Lane],
        source: random.Random,
    ) -> None:
        self._op, self._arguments, self._dtype, self._source = op, arguments, dtype, source
        self._rng = np.random.default_rng(source.getrandbits(64))
        self._options = {name: source.choice(tried) for name, tried in arguments.orders.items()}
        example = self._case([np.ones(1, dtype)] * len(arguments.operands))
        taken = ((lane, lane.backend.apis(op, example)) for lane in lanes)
        self._apis = {lane: source.choice(apis) for lane, apis in taken if apis}
        self._picks: list[Array] = []  # a row for each operand
        self._worst: tuple[float, Case, list[Call]] | None = None
        self._lost: CannotRun | None = None
        self._ends = math.inf
        # By the sign and octave of the first operand: a gross gap has been picked there.
        self._is_spent = np.zeros(2**12, bool)
        self.has_hung = False

    def run(self, tally: Tally) -> tuple[Trial | None, tuple[Trial, list[Call]] | None]:
        """A case of the picks; and the worst window, since a fault may need a long array."""
        strategy = st.tuples(*[windows(self._dtype)] * len(self._arguments.operands))
        climb(
            strategy, lambda drawn: self._score(drawn, tally), WINDOWS, self._source.getrandbits(64)
        )
        if self._lost:
            raise self._lost
        picked = worst = None
        if self._picks:
            rows = np.concatenate(self._picks, axis=1)
            case = self._case([np.resize(row, OPENING_LENGTH) for row in rows])
            picked = Trial(self._op, case, OPENING_LENGTH)
        if self._worst:
            _, case, calls = self._worst
            worst = Trial(self._op, case, REFEREED_IN_PLACE), calls
        return picked, worst

    def _score(self, drawn: Sequence[Window], tally: Tally) -> float:
        if time.monotonic() > self._ends:
            return 0
        operands = [self._filled(window, place) for place, window in enumerate(drawn)]
        case = self._case(operands)
        try:
            calls, results = self._ask(case)
        except CannotRun as problem:  # Hypothesis would take it for a failure, and try again
            self._lost, self._ends = problem, -math.inf
            return 0
        self._ends = min(self._ends, time.monotonic() + MOST_SECONDS)
        if any(isinstance(call.outcome, Crashed) for call in calls):
            # So long an array may be merely slow. Hangs are for the shorter cases to find.
            self.has_hung, self._ends = any(call.hung for call in calls), -math.inf
            self._keep(math.inf, case, [call for call in calls if not call.hung], tally, 0)
            return 0
        if len(results) < 2:
            self._ends = -math.inf
            return 0
        gaps = ulps_apart(results)
        score = self._pick(operands, gaps)
        self._keep(int(gaps.max()), case, calls, tally, LENGTH)
        return score

    def _keep(self, gap: float, case: Case, calls: list[Call], tally: Tally, values: int) -> None:
        """The worst window is counted when it is judged."""
        if self._worst:
            tally.cases += 1
            tally.values += values
        if not self._worst or gap > self._worst[0]:
            self._worst = gap, case, calls

    def _filled(self, window: Window, place: int) -> Array:
        values, domain = (
            window.filled(self._rng, LENGTH, self._dtype),
            self._arguments.domains[place],
        )
        with np.errstate(all="ignore"):
            return values if domain is anywhere else cast(domain(self._rng, values), self._dtype)

    def _ask(self, case: Case) -> tuple[list[Call], list[Array]]:
        """Where one library alone answers, it is held against itself in a wider dtype."""
        calls = [
            Call(Suspect(lane.backend, api), lane.run(api, case))
            for lane, api in self._apis.items()
        ]
        outcomes = [call.outcome for call in calls]
        answering = [place for place, x in enumerate(outcomes) if isinstance(x, Returned)]
        if len(answering) == 1 and self._dtype == "float32":
            lane, api = list(self._apis.items())[answering[0]]
            outcomes.append(wider := lane.run(api, widened(case)))
            if isinstance(wider, Returned):
                calls[answering[0]] = calls[answering[0]]._replace(wider=wider)
        results = (x.result for x in outcomes if isinstance(x, Returned))
        arrays = (x for x in results if isinstance(x, np.ndarray) and x.shape == (LENGTH,))
        return calls, [x if x.dtype == self._dtype else cast(x, self._dtype) for x in arrays]

    def _pick(self, operands: Sequence[Array], gaps: Array) -> float:
        """Keep the inputs of the widest gap that is news, and of a few others. Returns a score."""
        wide = np.flatnonzero(gaps > FUNCTION_ULPS)
        fresh = gaps
        if len(wide):
            bits = operands[0].view(gaps.dtype)[wide]
            cells = bits >> (float_format(self._dtype).digits - 1)
            fresh = gaps.copy()
            fresh[wide[self._is_spent[cells]]] = 0
            self._is_spent[cells[gaps[wide] > GROSS_ULPS]] = True
        places = self._rng.integers(0, LENGTH, PICKS)
        places[0] = fresh.argmax()
        if len(wide):
            places[1 : PICKS // 2] = wide[self._rng.integers(0, len(wide), PICKS // 2 - 1)]
        self._picks.append(np.stack([values[places] for values in operands]))
        widest = int(fresh[places[0]])
        return math.log2(1 + widest) if widest <= GROSS_ULPS else 0

    def _case(self, operands: Sequence[Array]) -> Case:
        return Case(self._op.name, tuple(map(Dense, operands)), self._options)
