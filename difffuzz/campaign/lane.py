"""One backend working through cases."""

import threading
import time
from concurrent.futures import Future
from dataclasses import replace
from math import prod
from typing import NamedTuple

from difffuzz.backends.backend import Backend
from difffuzz.campaign.suspect import Suspect
from difffuzz.judge import traits
from difffuzz.judge.trial import Trial
from difffuzz.model.case import Case, Scalar
from difffuzz.model.dtypes import cast
from difffuzz.model.errors import CannotRun
from difffuzz.model.outcome import Crashed, Outcome, Returned
from difffuzz.model.verdict import Key
from difffuzz.ops.api import Api

# The search suspects a hang after this long. Confirming one takes longer.
PATIENCE_SECONDS = 1.0
# Muting a hang does not stop it from costing time, so cases like it may cost only this share.
MOST_HANG_SHARE = 0.1

_WIDER = {
    "float16": "float32",
    "bfloat16": "float32",
    "float32": "float64",
    "complex64": "complex128",
}


class Call(NamedTuple):
    trial: Trial
    suspect: Suspect
    outcome: Outcome | None  # None where a known hang was avoided
    wider: Outcome | None = None  # the same call in wider dtypes, to screen a large result

    @property
    def hung(self) -> bool:
        return _is_hang(self.outcome)


class Lane:
    def __init__(self, backend: Backend, *, always_widens: bool = False) -> None:
        """A wider run costs a backend that compiles too much, unless its shapes never change."""
        self.backend = backend
        self.hangs: set[Key] = set()  # to steer away from
        self._widens = always_widens or not backend.dialect.compiles
        self._born = time.monotonic()
        self._seconds_hung = 0.0

    def work(self, trial: Trial) -> list[Call]:
        calls: list[Call] = []
        for api in self.backend.apis(trial.op, trial.case):
            call = Call(trial, Suspect(self.backend, api), None)
            if not self._avoids(api, trial):
                call = call._replace(outcome=self._run(api, trial.case))
                if isinstance(call.outcome, Returned) and not any(each.wider for each in calls):
                    call = call._replace(wider=self._run_wider(api, trial))
            calls.append(call)
        return calls

    def start(self, trial: Trial) -> Future[list[Call]]:
        """Work in a thread, one that does not hold up the driver's exit."""
        future: Future[list[Call]] = Future()

        def work() -> None:
            try:
                future.set_result(self.work(trial))
            except (CannotRun, OSError):
                future.set_exception(CannotRun(f"the {self.backend.name} worker was lost"))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return future

    def _run(self, api: Api, case: Case) -> Outcome:
        start = time.monotonic()
        outcome = self.backend.run(api, case, seconds=PATIENCE_SECONDS)
        if _is_hang(outcome):
            self._seconds_hung += time.monotonic() - start
        return outcome

    def _run_wider(self, api: Api, trial: Trial) -> Outcome | None:
        case = trial.case
        is_screened = trial.op.elementwise and prod(trial.shape) > trial.most_refereed
        if not (self._widens and is_screened and case.dtype in _WIDER):
            return None
        operands = tuple(
            x
            if isinstance(x, Scalar)
            else x.with_values(cast(x.values, _WIDER.get(x.dtype, x.dtype)))
            for x in case.operands
        )
        outcome = self._run(api, replace(case, operands=operands, target="new"))
        return outcome if isinstance(outcome, Returned) else None

    def _avoids(self, api: Api, trial: Trial) -> bool:
        op, case = trial.op, trial.case
        hangs = [
            key
            for key in self.hangs
            if (key.op, key.api) == (op.name, api.name) and key.order <= case.order
        ]
        if not hangs or self._seconds_hung < MOST_HANG_SHARE * (time.monotonic() - self._born):
            return False
        held = traits.of_structure(op, case) | traits.of_all_values(op, case)
        return any(key.input_traits <= held for key in hangs)


def _is_hang(outcome: Outcome | None) -> bool:
    return isinstance(outcome, Crashed) and outcome.how == "hang"
