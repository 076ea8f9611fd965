"""How likely each target is to give a new cause that matters, beside the others."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

from difffuzz.engine.target import FuzzTarget
from difffuzz.model.finding import Finding
from difffuzz.ops.rarity import rarity
from difffuzz.registry import REGISTRY
from difffuzz.triage.priority import Level, priority

MAX_PROMISE = 2.5
# An elementwise op has several times as many faults as another, and most show in its edge cases.
DURING_EDGE_CASES, AFTER_EDGE_CASES = 3.0, 0.6
PRIOR_FINDS = 2  # a family starts as if it had found so much, at the usual rate
_VALUES: dict[Level, float] = {"high": 1, "normal": 0.5, "low": 0.15, "expected": 0}


def value_of(finding: Finding, entries: Iterable[Finding]) -> float:
    """1 for the first gross error of an API. Its later entries often share a cause."""
    key = finding.key
    others = sum(x.key != key and (x.key.api, x.key.check) == (key.api, key.check) for x in entries)
    return _VALUES[priority(finding).priority] / (1 + others)


@cache
def popularity(op: str) -> float:
    """1 for what many call, and half as much for each degree of rarity."""
    return 0.5 ** rarity(REGISTRY.ops[op])


def promise_of(targets: Sequence[FuzzTarget]) -> dict[FuzzTarget, float]:
    """How well the same check has paid in each one's family, beside all that draw at random.

    One op's finds are too few to go by.
    """
    ops = {target: REGISTRY.ops[target.state.op] for target in targets}
    families = {x: (op.family, x.state.check) for x, op in ops.items() if not op.elementwise}
    finds, seconds = defaultdict[object, float](float), defaultdict[object, float](float)
    for target, family in families.items():
        finds[family] += target.state.finds
        seconds[family] += target.searched
    rate = sum(finds.values()) / max(sum(seconds.values()), 1)
    ratios = {x: (finds[x] + PRIOR_FINDS) / (seconds[x] * rate + PRIOR_FINDS) for x in seconds}

    def promise(target: FuzzTarget) -> float:
        if target not in families:
            return DURING_EDGE_CASES if target.has_edge_cases else AFTER_EDGE_CASES
        return min(max(ratios[families[target]], 1 / MAX_PROMISE), MAX_PROMISE)

    return {target: promise(target) for target in targets}
