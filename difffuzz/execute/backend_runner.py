"""One backend working through cases."""

from collections.abc import Collection, Iterable
from functools import partial
from math import prod
from typing import NamedTuple

from difffuzz.backends.backend import Backend
from difffuzz.execute.crashes import confirmed
from difffuzz.execute.implementation import Implementation
from difffuzz.judge import traits
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Case
from difffuzz.model.dtypes import WIDER
from difffuzz.model.outcome import Crashed, Outcome, Returned, is_hang
from difffuzz.model.verdict import Key, Mismatch
from difffuzz.ops.api import Api

# The search suspects a hang after this long. Confirming one takes longer.
PATIENCE_SECONDS = 1.0


class Attempt(NamedTuple):
    """One API's call on one case, before it is judged."""

    implementation: Implementation
    outcome: Outcome | None  # None where a known hang, or a slow call, was avoided
    wider: Outcome | None = None  # the same call in wider dtypes, to screen a large result

    @property
    def hung(self) -> bool:
        return is_hang(self.outcome)


class BackendRunner:
    def __init__(
        self,
        backend: Backend,
        crashes: Iterable[Mismatch] = (),
        hangs: Collection[Key] = (),
        seconds_to_hang: float = 0,
        *,
        always_widens: bool = False,
        keeps_pace: bool = False,
    ) -> None:
        """It takes known crashes and hangs on trust, and confirms any other. Once hangs have taken
        that long, it avoids cases like the known ones.

        A wider run costs a backend that compiles too much, unless its shapes never change.
        If it `keeps_pace`, it avoids the calls on which a user's function would be slow.
        """
        self.backend = backend
        self.seconds_hung, self._keeps_pace = 0.0, keeps_pace
        self._hangs, self._seconds_to_hang = hangs, seconds_to_hang
        self._trusted = {(each.key.api, each.got) for each in crashes}
        self._trusted |= {(key.api, "hang") for key in hangs}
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

    def run(self, api: Api, case: Case, *, may_be_slow: bool = False) -> Outcome:
        """Where a call `may_be_slow`, a hang is no failure, and so is not confirmed."""
        start = self.backend.clock.now()
        call = partial(self.backend.run, api, case, seconds=PATIENCE_SECONDS)
        outcome = call()
        is_timeout = may_be_slow and is_hang(outcome)
        if isinstance(outcome, Crashed) and not (
            is_timeout or self._is_trusted(api, outcome, case)
        ):
            outcome = confirmed(outcome, self.backend, api, case, call)
            if isinstance(outcome, Crashed):
                self._trusted.add(_kind_of(api, outcome))
        if is_hang(outcome):
            self.seconds_hung += self.backend.clock.now() - start
        return outcome

    def _is_trusted(self, api: Api, crash: Crashed, case: Case) -> bool:
        """Under a tight cap, a crash like a known one may well have another cause."""
        cap = self.backend.memory_cap()
        is_tight = cap and cap.is_tight_for(case.elements)
        return _kind_of(api, crash) in self._trusted and not is_tight

    def _run_wider(self, api: Api, judge: CaseJudge) -> Outcome | None:
        case = judge.case
        is_screened = judge.op.elementwise and prod(judge.shape) > judge.max_refereed
        if api.original or not (self._widens and is_screened and case.dtype in WIDER):
            return None
        outcome = self.run(api, case.as_plain_call.in_dtypes(WIDER))
        return outcome if isinstance(outcome, Returned) else None

    def _avoids(self, api: Api, judge: CaseJudge) -> bool:
        op, case = judge.op, judge.case
        is_paced = self._keeps_pace and api.original and not self.backend.dialect.compiles
        if is_paced and not self.backend.pace.allows(api, case):
            return True
        hangs = [
            key
            for key in self._hangs
            if (key.op, key.api) == (op.name, api.name) and key.order <= case.order
        ]
        if not hangs or self.seconds_hung < self._seconds_to_hang:
            return False
        held = traits.of_structure(op, case) | traits.of_all_values(op, case)
        would_be_expected = judge.verdict(api, Crashed("hang", "")).expected
        return bool(would_be_expected) or any(key.input_traits <= held for key in hangs)


def _kind_of(api: Api, crash: Crashed) -> tuple[str, str]:
    return api.name, "hang" if is_hang(crash) else crash.message
