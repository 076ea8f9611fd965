"""Which entries are near enough to each other to share a cause."""

import re
from collections.abc import Hashable
from typing import NamedTuple

from difffuzz.judge.caveats import finite_sizes
from difffuzz.model.finding import Entry
from difffuzz.registry import REGISTRY
from difffuzz.triage.facts import MODERATE

MECHANISM = "both fail"  # how evidence starts that says why
_ELEMENTARY = ("unary", "binary")


class Sign(NamedTuple):
    mark: Hashable  # entries of one library that share it have one cause
    evidence: str


def kin_of(entry: Entry) -> tuple[str, str, str]:
    """Only entries that have the same are ever joined across ops."""
    family = op.family if (op := REGISTRY.ops.get(entry.key.op)) else entry.key.op
    return entry.key.library, entry.key.variant, "unary" if family in _ELEMENTARY else family


def is_elementary(entry: Entry) -> bool:
    return kin_of(entry)[2] == "unary"


def stem(op: str) -> str:
    """What `i0` and `i1` share, or `expi` and `expn`."""
    return re.sub(r"\d", "", op)[:3]


def is_far_out(entry: Entry) -> bool:
    return any(0 < x < 1 / MODERATE or x > MODERATE for x in finite_sizes(entry.case).tolist())


def is_large(entry: Entry) -> bool:
    return bool(finite_sizes(entry.case).max(initial=0) > MODERATE)
