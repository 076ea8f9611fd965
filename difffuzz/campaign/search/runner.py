"""A job's side of a search: it takes one turn after another."""

import gc
import os

from platformdirs import user_cache_path

from difffuzz.backends.installer import install
from difffuzz.backends.pool import Pool
from difffuzz.backends.spec import Spec, has_gpu
from difffuzz.campaign.plan import Plan
from difffuzz.campaign.search.inquiry import Inquiry
from difffuzz.campaign.search.sweep import Sweep
from difffuzz.campaign.search.turn import Greeting, Lost, Reply, Report, Request, Turn
from difffuzz.model.dtypes import numpy_dtype
from difffuzz.model.errors import BadInput, CannotRun


class Runner:
    """It keeps its libraries running between turns, and nothing else."""

    def __init__(self) -> None:
        self._pool = Pool([])
        storage = user_cache_path("difffuzz") / "hypothesis"  # and not the user's own folder
        os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(storage))
        gc.freeze()  # the catalogue never becomes garbage

    def answer(self, request: Request) -> Reply:
        """Raises Lost."""
        if isinstance(request, Plan):
            return self._start(request)
        try:
            return take_turn(request, self._pool)
        except CannotRun as problem:
            self.close()
            raise Lost(str(problem)) from None

    def close(self) -> None:
        self._pool.close()

    def _start(self, plan: Plan) -> Greeting:
        names, problems = [], []
        for name in plan.backends:
            try:
                spec = Spec.parse(name)
                if spec.release:
                    install(spec.release, lambda _: None)
                if not (spec.dialect.gpu and plan.on_any_gpu) or has_gpu():
                    names.append(name)
            except (BadInput, CannotRun) as problem:
                problems.append(str(problem))
        self.close()
        self._pool = Pool(names)
        for dtype in plan.dtypes:  # bfloat16 takes a second to import, which no op should pay for
            numpy_dtype(dtype)
        backends = self._pool.ready(lambda problem: problems.append(str(problem)))
        return Greeting([backend.environment for backend in backends], problems)


def take_turn(turn: Turn, pool: Pool) -> Report:
    report = Report(turn.ledger.muting, turn.ledger.notes)
    backends = [pool.get(name) for name in turn.backends]
    inquiry = Inquiry(turn, pool, backends, report)
    if turn.leads:
        inquiry.follow_up()
    else:
        inquiry.sort_out(Sweep(turn, backends, report).run())
    return report
