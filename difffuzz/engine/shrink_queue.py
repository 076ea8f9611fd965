"""Failures that wait to be shrunk."""

import pickle
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, Self

from difffuzz.execute.failure import Failure
from difffuzz.judge import traits
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.verdict import SEVERITIES, Key, Mismatch
from difffuzz.registry import REGISTRY

MAX_ALIKE = 3  # are kept, as the first may not show again

Likeness = tuple[Key, str, str]


class QueuedFailure(NamedTuple):
    """Thousands may wait, and only the job that shrinks one has to read its case."""

    mismatch: Mismatch
    backend: str
    likeness: Likeness
    pickled_case: bytes

    @classmethod
    def of(cls, failure: Failure) -> Self:
        return cls(failure.mismatch, failure.backend, likeness(failure), pickle.dumps(failure.case))

    def restored(self) -> Failure:
        case = pickle.loads(self.pickled_case)
        return Failure(CaseJudge(REGISTRY.ops[case.op], case), self.mismatch, self.backend)


class ShrinkQueue:
    def __init__(self, slow_backends: Collection[str] = ()) -> None:
        self._waiting: list[QueuedFailure] = []
        self._slow_backends = slow_backends

    def __len__(self) -> int:
        return len(self._waiting)

    def __iter__(self) -> Iterator[QueuedFailure]:
        """The most urgent first."""
        return iter(self._waiting)

    @property
    def has_only_slight(self) -> bool:
        return all(traits.SLIGHT in each.mismatch.key.traits for each in self._waiting)

    def add(self, failures: Iterable[QueuedFailure]) -> None:
        counts: Counter[Likeness] = Counter()
        kept = []
        for failure in (*self._waiting, *failures):
            counts[failure.likeness] += 1
            kept += [failure] if counts[failure.likeness] <= MAX_ALIKE else []
        self._waiting = sorted(kept, key=self._urgency)

    def take_all(self) -> tuple[QueuedFailure, ...]:
        taken, self._waiting = self._waiting, []
        return tuple(taken)

    def _urgency(self, failure: QueuedFailure) -> tuple[int, ...]:
        """Quick shrinks first, so that the first report comes soon; then the worst and plainest.

        Derivatives have many minor faults, which must not keep a slow backend waiting.
        """
        key, severity = failure.mismatch.key, SEVERITIES.index(failure.mismatch.severity)
        is_slight, is_slow = traits.SLIGHT in key.traits, failure.backend in self._slow_backends
        is_minor = key.order > 1 and severity > SEVERITIES.index("wrong")
        return is_slight, is_minor, is_slow, key.is_hang, key.order, severity, len(key.traits)


def likeness(failure: Failure) -> Likeness:
    """What failures that will most likely shrink to one finding have in common."""
    return failure.mismatch.key, failure.case.dtype, failure.backend
