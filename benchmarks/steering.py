"""Does Hypothesis's `target()` find more faults in structured ops than unsteered drawing does?

    python benchmarks/steering.py [--ops 40] [--cases 200] [--seed 0]

Both judge the values of as many cases of the same ops, in torch, NumPy and SciPy. The ops are drawn
at random from those that are not elementwise. The score is the largest error over its tolerance.
"""

import argparse
import math
import random
from collections import Counter
from contextlib import suppress

import numpy as np

from difffuzz.backends.pool import Pool
from difffuzz.exact.number import Undecided
from difffuzz.exact.rounding import round_to
from difffuzz.generate.draw import examples, maximise
from difffuzz.generate.scope import Scope
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.oracle import Call
from difffuzz.model.dtypes import FULL_FLOATS
from difffuzz.model.errors import InvalidCase
from difffuzz.ops.op import Accuracy
from difffuzz.registry import REGISTRY

SCORED = 4  # elements of a result
STEERED_RUN = 100  # examples; Hypothesis steers the later half


def error_over_tolerance(judge, call, positions) -> float:
    result, comparison = judge.dense(call.outcome.result), judge.expected.compare(call)
    worst = 0.0
    for position in positions:
        at = tuple(map(int, np.unravel_index(position, judge.shape)))
        with suppress(Undecided, OverflowError, ZeroDivisionError):
            comparator = comparison.comparator(at)
            error = abs(result.item(position) - round_to(comparator.want, "complex128"))
            ratio = error / comparator.printed_tolerance(math.inf)
            worst = max(worst, ratio if math.isfinite(ratio) else 0)
    return worst


class Trial:
    """The cases of one op, by one way of drawing them."""

    def __init__(self, op, backends, *, is_scored: bool) -> None:
        self.op, self.backends, self.is_scored = op, backends, is_scored
        self.faults, self.cases = set(), 0

    def score(self, case) -> float:
        try:
            judge = CaseJudge(self.op, case, max_refereed=16)
        except InvalidCase:
            return 0
        self.cases += 1
        worst = 0.0
        for backend in self.backends:
            for api in backend.apis(self.op, case)[:1]:
                outcome = backend.run(api, case)
                verdict = judge.verdict(api, outcome, backend)
                self.faults |= {(api.name, x.key.check, x.key.symptom) for x in verdict.mismatches}
                if self.is_scored and (scored := sorted(verdict.refereed)[:SCORED]):
                    call = Call(api, outcome, backend)
                    worst = max(worst, error_over_tolerance(judge, call, scored))
        return math.log2(1 + worst)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--ops", type=int, default=40)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    draw, totals = random.Random(arguments.seed), Counter()
    with Pool(["torch", "numpy"]) as pool:
        backends = pool.ready(print)
        ops = [
            op
            for op in REGISTRY.ops.values()
            if not (op.elementwise or op.is_sparse) and set(FULL_FLOATS) <= set(op.dtypes)
            if op.accuracy is not Accuracy.EXACT and any(x.apis(op) for x in backends)
        ]
        for op in draw.sample(ops, arguments.ops):
            strategy = op.cases(Scope(FULL_FLOATS, ()))
            plain, steered = (Trial(op, backends, is_scored=x) for x in (False, True))
            for case in examples(strategy, arguments.cases, draw.getrandbits(64)):
                plain.score(case)
            for _ in range(arguments.cases // STEERED_RUN):
                maximise(strategy, steered.score, STEERED_RUN, draw.getrandbits(64))
            totals.update(
                {
                    "cases unsteered": plain.cases,
                    "cases steered": steered.cases,
                    "faults of both": len(plain.faults & steered.faults),
                    "only unsteered": len(plain.faults - steered.faults),
                    "only steered": len(steered.faults - plain.faults),
                }
            )
            print(f"{op.name:<36} {len(plain.faults):3} {len(steered.faults):3}", flush=True)
    print(*(f"{name}: {count}" for name, count in totals.items()), sep="\n")


if __name__ == "__main__":
    main()
