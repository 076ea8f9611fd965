"""Long cases for a user's function, which has no faults of blocks on short ones."""

from collections.abc import Iterator

import numpy as np

from difffuzz.engine.search import Search
from difffuzz.engine.sources.random_cases import RandomCases
from difffuzz.generate.stretching import Stretcher
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.errors import InvalidCase
from difffuzz.model.outcome import Returned

MAX_BASE_ELEMENTS = 2**10
STRETCHES = 4  # of one case
MAX_FRUITLESS = 200  # cases in a row, before it is taken that none of the op's can grow


def run_stretched(search: Search) -> Iterator[None]:
    backends = [x.backend for x in search.runners]
    if search.op.is_sparse or not any(
        x.original for each in backends for x in each.apis(search.op)
    ):
        return
    rng, fruitless = np.random.default_rng(search.random.getrandbits(64)), 0
    cases = RandomCases(search)
    for base in (judge.case for judge in cases.drawn(backends)):
        if (fruitless := fruitless + 1) > MAX_FRUITLESS:
            return
        if base.elements > MAX_BASE_ELEMENTS or not all(x.size for x in base.operands):
            continue
        stretcher = Stretcher(base, search.op.is_valid, rng, is_structured=search.op.is_structured)
        for case in filter(None, (stretcher.stretched() for _ in range(STRETCHES))):
            try:
                judge = CaseJudge(search.op, cases.fitted(case))
            except InvalidCase:
                continue
            attempts, fruitless = search.run(judge, search.runners), 0
            yield
            if any(x.outcome and not isinstance(x.outcome, Returned) for x in attempts):
                break  # its options are likelier to be refused again than its lengths
