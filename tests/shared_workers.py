"""Workers that last the whole session, so that each library is imported once.

While `sharing()` lasts, every `Pool` in this process borrows them. A worker makes its calls in
a forked child. Each borrower gets children of its own, and only those are given its plant.
"""

import json
import os
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from difffuzz.backends import backend
from difffuzz.backends.process import WorkerProcess
from difffuzz.model.outcome import Crashed
from difffuzz.registry import REGISTRY

PLANTS = Path(__file__).parent / "planted" / "sitecustomize.py"
# These have to be in torch before it is used, so they need a worker of their own.
_AT_IMPORT = {"no_torch", "pretend_gpu", "compiler_gives_up"}
_WORKERS = {}
os.register_at_fork(after_in_child=_WORKERS.clear)  # a run's jobs need workers of their own


def planting(variables):
    """The lines that plant a fault in an interpreter that is already running."""
    own = {name: x for name, x in variables.items() if name.startswith(("PLANT", "PYTHONPATH"))}
    return f"import os, runpy; os.environ.update({own}); runpy.run_path({str(PLANTS)!r})\n"


@contextmanager
def sharing():
    try:
        with mock.patch.object(backend, "WorkerProcess", _borrow):
            yield
    finally:
        while _WORKERS:
            _, worker = _WORKERS.popitem()
            worker.borrower = None  # the plugin's pool is closed later still
            worker.close()


def _borrow(name, python, start, environment):
    plants = set(environment.get("PLANT", "").split(","))
    if python or name.endswith(":cuda") or (name.startswith("torch") and plants & _AT_IMPORT):
        return WorkerProcess(name, python, start, environment)
    obeyed = ("PYTHONPATH", *(x for each in REGISTRY.libraries.values() for x in each.variables))
    clean = {name: x for name, x in environment.items() if not name.startswith("PLANT")}
    if clean.get("PYTHONPATH") == str(PLANTS.parent):
        del clean["PYTHONPATH"]
    key = json.dumps([start, sorted(x for x in clean.items() if x[0].startswith(obeyed))])
    if key not in _WORKERS:
        _WORKERS[key] = _SharedWorker(name, python, start, clean)
    return _Loan(_WORKERS[key], planting(environment) if any(plants) else "")


class _SharedWorker(WorkerProcess):
    borrower = None

    def greeting(self):
        greeting = super().greeting()
        # Once, and not in each planted child.
        self.preload(("runpy", "pkgutil", *["scipy.special"] * ("scipy" in greeting["versions"])))
        return greeting

    def _ask_once(self, request, seconds):
        if self._child is None and self.borrower.planting:
            script = {"setup": self.borrower.planting, "definition": "", "call": "result = 0"}
            reply = super()._ask_once(
                script | {"operands": [], "arrays": []}, backend.CONTROL_SECONDS
            )
            assert not isinstance(reply, Crashed), reply
            assert "raised" not in reply, reply
        return super()._ask_once(request, seconds)


class _Loan:
    """What a `Backend` takes for its `WorkerProcess`."""

    def __init__(self, worker, planting):
        self._worker, self.planting = worker, planting

    def __getattr__(self, name):
        if self._worker.borrower is not self:
            self._worker.drop_child()
            self._worker.borrower = self
        return getattr(self._worker, name)

    def close(self):
        if self._worker.borrower is self:
            self._worker.drop_child()
