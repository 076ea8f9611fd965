"""What a corpus folder remembers of its runs: how far they got, and what failures shrank to.

None of it is part of the corpus. A file that another release wrote, or that is damaged, is ignored.
"""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from difffuzz import __version__
from difffuzz.engine.plan import Plan
from difffuzz.engine.statistics import Statistics
from difffuzz.engine.target import TargetState
from difffuzz.investigate.known import DedupCache, DedupKey
from difffuzz.model.finding import Environment
from difffuzz.model.verdict import USER, Key

FOLDER = ".difffuzz"

T = TypeVar("T")


@dataclass
class Checkpoint:
    plan: Plan
    elapsed: float = 0
    stopped: float = 0
    targets: list[TargetState] = field(default_factory=list)
    reported: list[tuple[Key, bool]] = field(default_factory=list)  # and whether each was new
    totals: dict[str, int] = field(default_factory=dict)
    counters: dict[str, list[tuple[str | tuple[str, ...], int]]] = field(default_factory=dict)

    @property
    def statistics(self) -> Statistics:
        counters = {name: Counter(dict(items)) for name, items in self.counters.items()}
        parts: dict[str, Any] = {**self.totals, **counters}
        return Statistics(**parts)

    def with_statistics(self, statistics: Statistics) -> "Checkpoint":
        parts = vars(statistics).items()
        totals = {name: x for name, x in parts if not isinstance(x, Counter)}
        counters = {name: list(x.items()) for name, x in parts if isinstance(x, Counter)}
        return replace(self, totals=totals, counters=counters)


class CheckpointStore:
    def __init__(self, corpus: Path) -> None:
        self._folder = corpus / FOLDER

    def interrupted(self, like: Plan | None) -> Checkpoint | None:
        """The run with this plan, whatever its seed; or else the last one that was interrupted."""
        with suppress(OSError):
            paths = [self._path_of(like)] if like else self._folder.glob("run-*.json")
            for path in sorted(paths, key=lambda each: -each.stat().st_mtime):
                if checkpoint := _read(path, Checkpoint):
                    return checkpoint
        return None

    def keep(self, checkpoint: Checkpoint) -> None:
        self._write(self._path_of(checkpoint.plan), checkpoint)

    def forget(self, plan: Plan) -> None:
        with suppress(OSError):
            self._path_of(plan).unlink()

    def shrank_to(self, environments: Sequence[Environment]) -> list[tuple[DedupKey, Key]]:
        """What earlier runs' failures shrank to. That holds for these libraries alone."""
        return _read(self._path("shrunk", environments), list[tuple[DedupKey, Key]]) or []

    def keep_shrank_to(
        self, environments: Sequence[Environment], caches: Mapping[str, DedupCache]
    ) -> None:
        pairs = (each for cache in caches.values() for each in cache.shrank_to.items())
        if shrank_to := [(failure, key) for failure, key in pairs if key.library != USER]:
            self._write(self._path("shrunk", environments), shrank_to)

    def surveyed(self, plan: Plan, environments: Sequence[Environment]) -> list[TargetState]:
        """How far earlier surveys of these libraries got."""
        return _read(self._survey_path(plan, environments), list[TargetState]) or []

    def keep_surveyed(
        self, plan: Plan, environments: Sequence[Environment], states: Iterable[TargetState]
    ) -> None:
        every = [*self.surveyed(plan, environments), *(x.for_the_next_run() for x in states)]
        latest = {state.name: state for state in every}
        self._write(self._survey_path(plan, environments), list(latest.values()))

    def _survey_path(self, plan: Plan, environments: Sequence[Environment]) -> Path:
        subject = environments, plan.dtypes, plan.functions, plan.baseline, plan.plugins
        return self._path("surveyed", subject)

    def _path_of(self, plan: Plan) -> Path:
        return self._path("run", replace(plan, seed=0))

    def _path(self, kind: str, subject: object) -> Path:
        digest = hashlib.sha256(msgspec.json.encode(subject, order="deterministic")).hexdigest()
        return self._folder / f"{kind}-{digest[:16]}.json"

    def _write(self, path: Path, contents: object) -> None:
        partial = path.with_suffix(f".{os.getpid()}")
        with suppress(OSError):  # the findings matter, and saving one reports the problem
            self._folder.mkdir(exist_ok=True)
            (self._folder / ".gitignore").write_text("*\n")
            try:
                partial.write_bytes(msgspec.json.encode([__version__, contents]))
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)


def _read(path: Path, kind: type[T]) -> T | None:
    with suppress(OSError, msgspec.DecodeError):
        version, contents = msgspec.json.decode(path.read_bytes(), type=tuple[str, msgspec.Raw])
        return msgspec.json.decode(contents, type=kind) if version == __version__ else None
    return None
