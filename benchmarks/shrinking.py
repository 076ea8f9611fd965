"""Our shrinker beside Hypothesis's, from the same first failure of torch's broadcast bug."""

import random
import statistics

import hypothesis

from difffuzz.backends.pool import Pool
from difffuzz.execute.failure import Failure
from difffuzz.execute.implementation import Implementation
from difffuzz.generate.scope import Scope
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Case
from difffuzz.model.clock import NEVER
from difffuzz.model.dtypes import DTYPES, Shape
from difffuzz.model.verdict import Mismatch
from difffuzz.registry import REGISTRY
from difffuzz.shrink.shrinker import Shrinker

OP = REGISTRY.ops["sparse_mul"]
SEEDS = range(10)
SETTINGS = hypothesis.settings(
    max_examples=10**4, database=None, phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink]
)


def race(implementation: Implementation, seed: int) -> dict[str, tuple[int, int]]:
    """For each shrinker: the calls that it made, and the elements that it left."""
    calls = 0
    first: list[Failure] = []

    def mismatches(judge: CaseJudge, focus: Shape | None = None) -> list[Mismatch]:
        nonlocal calls
        calls += bool(first)
        found = implementation.mismatches(judge, focus)
        return [x for x in found if x.key.check == "value" and "several-sparse" not in x.key.traits]

    def fails(case: Case) -> bool:
        judge = CaseJudge(OP, case)
        found = [x for x in mismatches(judge) if "broadcast-sparse" in x.key.traits]
        if found and not first:
            first.append(Failure(judge, found[0], "torch"))
        return bool(found)

    strategy = OP.cases(Scope(DTYPES, implementation.backend.dialect.layouts))
    theirs = hypothesis.find(strategy, fails, settings=SETTINGS, random=random.Random(seed))
    their_calls, calls = calls, 0
    ours = Shrinker(first[0], mismatches, NEVER).shrink().case
    return {"Hypothesis": (their_calls, theirs.elements), "difffuzz": (calls, ours.elements)}


def main() -> None:
    with Pool(["torch"]) as pool:
        races = [
            race(Implementation(pool.get("torch"), OP.api("torch.mul")), seed) for seed in SEEDS
        ]
    for name in races[0]:
        calls, elements = zip(*(each[name] for each in races), strict=True)
        print(f"{name}: median {statistics.median(calls):g} calls, elements left {elements}")


if __name__ == "__main__":
    main()
