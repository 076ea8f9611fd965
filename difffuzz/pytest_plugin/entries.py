"""One entry as a test. An open fault is an expected failure, and a regression fails."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from difffuzz.backends.dialects import plain_backends
from difffuzz.backends.pool import Pool
from difffuzz.backends.spec import Spec, chosen
from difffuzz.cli.shared import install_releases
from difffuzz.corpus.history import must_show_in
from difffuzz.corpus.store import read_entry
from difffuzz.model.errors import BadInput, CannotRun
from difffuzz.model.finding import Finding
from difffuzz.model.source import Source
from difffuzz.ops.stand_ins import parse_stand_ins
from difffuzz.registry import REGISTRY
from difffuzz.replay.entries import Replayed, replay_in
from difffuzz.report.text import plain

STRICT_RETRIES = 2  # a fault of memory can miss a call, though it missed none when it was found
_LIBRARIES = pytest.StashKey[tuple[Pool, list[Spec]]]()


class EntryFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        entry: Finding | BadInput
        _load_plugins(self.config)
        try:
            entry = read_entry(self.path)
        except BadInput as problem:  # as an error of collection, it would stop the other tests
            entry = problem
        name = entry.id if isinstance(entry, Finding) else "entry"
        yield EntryTest.from_parent(self, name=name, entry=entry)


class EntryTest(pytest.Item):
    def __init__(self, *, entry: Finding | BadInput, **how: Any) -> None:
        super().__init__(**how)
        self._entry = entry
        if isinstance(entry, Finding):
            key = entry.key
            facts = {"library": key.library, "api": key.api, "severity": entry.mismatch.severity}
            self.user_properties += facts.items()
            self.extra_keyword_matches |= {*facts.values(), key.check}

    def runtest(self) -> None:
        if isinstance(entry := self._entry, BadInput):
            pytest.fail(plain(entry), pytrace=False)
        pool, specs = _libraries(self.config)
        results, summary = list(replay_in(pool, entry, specs)), plain(entry.summary)
        self.user_properties += [("state", result.state) for result in results]
        for result in results:
            if result.is_regression:
                pytest.fail(f"it is back in {plain(result.backend.name)}: {summary}", pytrace=False)
        if self.config.getoption("difffuzz_strict"):
            for result in results:
                _insist_on_the_fault(pool, result)
        if all(result.state == "cannot-run" for result in results):
            pytest.skip(plain(results[0].note))
        for result in results:
            if result.is_expected:
                pytest.xfail(f"expected: {plain(result.note)}")
            if result.state in ("still-fails", "changed"):
                pytest.xfail(plain(result.note) if result.state == "changed" else summary)
        if entry.status == "open":  # it shows as XPASS
            is_news = any(x.recorded_in(entry).status != "open" for x in results)
            gone = "it is gone here; `difffuzz replay --update` records that"
            reason = gone if is_news else "it does not show here, but on another release or machine"
            self.add_marker(pytest.mark.xfail(reason=reason, strict=False))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _insist_on_the_fault(pool: Pool, result: Replayed) -> None:
    entry, where = result.finding, result.environment
    is_own = result.backend.dialect.variant == entry.key.variant
    if result.state == "still-fails" or not (where and is_own and must_show_in(entry, where)):
        return
    again = (x for _ in range(STRICT_RETRIES) for x in replay_in(pool, entry, [result.backend]))
    if not any(each.state == "still-fails" for each in again):
        release = f"{entry.key.library} {where.versions[entry.key.library]}"
        now = f"{result.state}: {result.note}" if result.note else result.state
        pytest.fail(plain(f"it was seen in this same {release}, and is now {now}"), pytrace=False)


@cache
def _load_plugins(config: pytest.Config) -> None:
    try:
        REGISTRY.load_plugins(map(Source.of_module, config.getoption("difffuzz_plugin")))
    except BadInput as problem:
        pytest.exit(plain(problem), pytest.ExitCode.USAGE_ERROR)


def _libraries(config: pytest.Config) -> tuple[Pool, list[Spec]]:
    """All tests share them. Each starts when an entry first needs it."""
    if _LIBRARIES not in config.stash:
        names = config.getoption("difffuzz_backend")
        try:
            specs = chosen(names or plain_backends())
            stand_ins = parse_stand_ins(config.getoption("difffuzz_impl"))
            install_releases(names)
        except (BadInput, CannotRun) as problem:
            pytest.exit(plain(problem), pytest.ExitCode.USAGE_ERROR)
        config.stash[_LIBRARIES] = (pool := Pool([], stand_ins)), specs
        config.add_cleanup(pool.close)
    return config.stash[_LIBRARIES]
