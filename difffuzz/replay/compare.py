"""Replays on several releases: between which a fault came or went, and what an upgrade changes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from difffuzz.backends.dialects import dialect_of
from difffuzz.backends.installer import announce_total, install
from difffuzz.backends.releases import Release
from difffuzz.backends.spec import Spec
from difffuzz.corpus.history import is_back
from difffuzz.model.errors import CannotRun
from difffuzz.model.finding import Finding
from difffuzz.replay.entries import Replayed, replay


class Transition(NamedTuple):
    """Two releases that differ on a fault, with none between them that says anything."""

    before: Replayed
    after: Replayed


class Upgrade(NamedTuple):
    before: str | None  # None for what the corpus records
    after: str
    fixes: list[str]  # ids
    breaks: list[str]


def on_releases(
    finding: Finding, releases: Sequence[Release], say: Callable[[str], None]
) -> Iterator[Replayed]:
    """Every one is tried, as a fault can come and go more than once."""
    dialect = dialect_of(finding.key.host, finding.key.variant)
    announce_total(releases, say, for_gpu=bool(dialect.gpu))
    for release in releases:
        spec = Spec(dialect, release=release)
        try:
            install(release, say, for_gpu=bool(dialect.gpu))
        except CannotRun as problem:
            yield Replayed(finding, spec, "cannot-run", str(problem))
        else:
            yield from replay([replace(finding, status="open", fixed_in=None)], [spec], say)


def transitions(results: Sequence[Replayed]) -> list[Transition]:
    pairs = pairwise(result for result in results if result.is_evidence)
    return [
        Transition(before, after) for before, after in pairs if before.is_faulty != after.is_faulty
    ]


def upgrades(results: Sequence[Replayed], backends: Sequence[Spec]) -> Iterator[Upgrade]:
    """From the first install of a library to each other. A lone one is set against the corpus."""
    installs = list(dict.fromkeys(spec.with_variant("") for spec in backends))
    for after in installs:
        first = next(spec for spec in installs if spec.dialect is after.dialect)
        is_alone = sum(spec.dialect is after.dialect for spec in installs) == 1
        if after != first:
            was = _faulty(results, first)
        elif is_alone and after.interpreter:
            own = (each for each in results if each.backend.with_variant("") == after)
            was = {each.finding.id: not is_back(each.finding, each.environment) for each in own}
        else:
            continue
        changed = [
            (id, now) for id, now in _faulty(results, after).items() if was.get(id, now) != now
        ]
        fixes, breaks = ([id for id, now in changed if now == x] for x in (False, True))
        yield Upgrade(None if is_alone else first.name, after.name, fixes, breaks)


def _faulty(results: Sequence[Replayed], install: Spec) -> dict[str, bool]:
    """By id, whether a fault shows there, where the replay says."""
    faulty: dict[str, bool] = {}
    for each in results:
        if each.backend.with_variant("") == install and (each.is_evidence or each.is_faulty):
            faulty[each.finding.id] = faulty.get(each.finding.id, False) or each.is_faulty
    return faulty
