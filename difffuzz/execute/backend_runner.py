"""One backend working through cases."""

from collections.abc import Collection
from math import prod
from typing import NamedTuple

from difffuzz.backends.backend import Backend
from difffuzz.execute.implementation import Implementation
from difffuzz.judge import traits
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Case
from difffuzz.model.dtypes import WIDER
from difffuzz.model.outcome import Outcome, Returned, is_hang
from difffuzz.model.verdict import Key
from difffuzz.ops.api import Api

# The search suspects a hang after this long. Confirming one takes longer.
PATIENCE_SECONDS = 1.0


class Attempt(NamedTuple):
    """One API's call on one case, before it is judged."""

    implementation: Implementation
    outcome: Outcome | None  # None where a known hang was avoided
    wider: Outcome | None = None  # the same call in wider dtypes, to screen a large result

    @property
    def hung(self) -> bool:
        return is_hang(self.outcome)


class BackendRunner:
    def __init__(
        self,
        backend: Backend,
        hangs: Collection[Key] = (),
        seconds_to_hang: float = 0,
        *,
        always_widens: bool = False,
    ) -> None:
        """Once hangs have taken that long, it avoids cases like these.

        A wider run costs a backend that compiles too much, unless its shapes never change.
        """
        self.backend = backend
        self.seconds_hung = 0.0
        self._hangs, self._seconds_to_hang = hangs, seconds_to_hang
        self._widens = always_widens or not backend.dialect.compiles

    def attempts(self, judge: CaseJudge) -> list[Attempt]:
        attempts: list[Attempt] = []
        for api in self.backend.apis(judge.op, judge.case):
            attempt = Attempt(Implementation(self.backend, api), None)
            if not self._avoids(api, judge):
                attempt = attempt._replace(outcome=self.run(api, judge.case))
                if isinstance(attempt.outcome, Returned) and not any(
                    each.wider for each in attempts
                ):
                    attempt = attempt._replace(wider=self._run_wider(api, judge))
            attempts.append(attempt)
        return attempts

    def run(self, api: Api, case: Case) -> Outcome:
        start = self.backend.clock.now()
        outcome = self.backend.run(api, case, seconds=PATIENCE_SECONDS)
        if is_hang(outcome):
            self.seconds_hung += self.backend.clock.now() - start
        return outcome

    def _run_wider(self, api: Api, judge: CaseJudge) -> Outcome | None:
        case = judge.case
        is_screened = judge.op.elementwise and prod(judge.shape) > judge.max_refereed
        if not (self._widens and is_screened and case.dtype in WIDER):
            return None
        outcome = self.run(api, case.as_plain_call.in_dtypes(WIDER))
        return outcome if isinstance(outcome, Returned) else None

    def _avoids(self, api: Api, judge: CaseJudge) -> bool:
        op, case = judge.op, judge.case
        hangs = [
            key
            for key in self._hangs
            if (key.op, key.api) == (op.name, api.name) and key.order <= case.order
        ]
        if not hangs or self.seconds_hung < self._seconds_to_hang:
            return False
        held = traits.of_structure(op, case) | traits.of_all_values(op, case)
        return any(key.input_traits <= held for key in hangs)
