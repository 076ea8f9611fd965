"""One backend working through cases."""

import time
from collections.abc import Collection
from dataclasses import replace
from math import prod
from typing import NamedTuple

from difffuzz.backends.backend import Backend
from difffuzz.campaign.suspect import Suspect
from difffuzz.judge import traits
from difffuzz.judge.trial import Trial
from difffuzz.model.case import Case, Scalar
from difffuzz.model.dtypes import cast
from difffuzz.model.outcome import Crashed, Outcome, Returned
from difffuzz.model.verdict import Key
from difffuzz.ops.api import Api

# The search suspects a hang after this long. Confirming one takes longer.
PATIENCE_SECONDS = 1.0

_WIDER = {
    "float16": "float32",
    "bfloat16": "float32",
    "float32": "float64",
    "complex64": "complex128",
}


class Call(NamedTuple):
    suspect: Suspect
    outcome: Outcome | None  # None where a known hang was avoided
    wider: Outcome | None = None  # the same call in wider dtypes, to screen a large result

    @property
    def hung(self) -> bool:
        return _is_hang(self.outcome)


class Lane:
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

    def work(self, trial: Trial) -> list[Call]:
        calls: list[Call] = []
        for api in self.backend.apis(trial.op, trial.case):
            call = Call(Suspect(self.backend, api), None)
            if not self._avoids(api, trial):
                call = call._replace(outcome=self.run(api, trial.case))
                if isinstance(call.outcome, Returned) and not any(each.wider for each in calls):
                    call = call._replace(wider=self._run_wider(api, trial))
            calls.append(call)
        return calls

    def run(self, api: Api, case: Case) -> Outcome:
        start = time.monotonic()
        outcome = self.backend.run(api, case, seconds=PATIENCE_SECONDS)
        if _is_hang(outcome):
            self.seconds_hung += time.monotonic() - start
        return outcome

    def _run_wider(self, api: Api, trial: Trial) -> Outcome | None:
        case = trial.case
        is_screened = trial.op.elementwise and prod(trial.shape) > trial.most_refereed
        if not (self._widens and is_screened and case.dtype in _WIDER):
            return None
        outcome = self.run(api, widened(case))
        return outcome if isinstance(outcome, Returned) else None

    def _avoids(self, api: Api, trial: Trial) -> bool:
        op, case = trial.op, trial.case
        hangs = [
            key
            for key in self._hangs
            if (key.op, key.api) == (op.name, api.name) and key.order <= case.order
        ]
        if not hangs or self.seconds_hung < self._seconds_to_hang:
            return False
        held = traits.of_structure(op, case) | traits.of_all_values(op, case)
        return any(key.input_traits <= held for key in hangs)


def widened(case: Case) -> Case:
    operands = tuple(
        x if isinstance(x, Scalar) else x.with_values(cast(x.values, _WIDER.get(x.dtype, x.dtype)))
        for x in case.operands
    )
    return replace(case, operands=operands, target="new")


def _is_hang(outcome: Outcome | None) -> bool:
    return isinstance(outcome, Crashed) and outcome.how == "hang"
