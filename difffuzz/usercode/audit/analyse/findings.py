"""Shrinking the wrong calls into findings, as a run does."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from difffuzz.backends.pool import Pool
from difffuzz.corpus.store import Corpus
from difffuzz.execute.failure import Failure
from difffuzz.investigate.confirm import Confirmer
from difffuzz.investigate.events import CorpusEvent, Found, Trouble, Widened
from difffuzz.investigate.investigator import Investigator, Unconfirmed
from difffuzz.investigate.known import Recurred
from difffuzz.investigate.writer import CorpusWriter
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.errors import BadInput, CannotRun
from difffuzz.model.finding import Finding
from difffuzz.model.verdict import SEVERITIES
from difffuzz.report.terminal import in_progress, warn
from difffuzz.usercode.audit.analyse.result import Audit, WrongCall
from difffuzz.usercode.audit.records import RecordedCall, own_failure
from difffuzz.usercode.frames import place_text


class FindingMaker:
    def __init__(self, pool: Pool, corpus: Corpus, audit: Audit) -> None:
        self._pool, self._corpus, self._audit = pool, corpus, audit

    def investigate(self, failures: Sequence[tuple[RecordedCall, Failure]]) -> None:
        ranked = sorted(failures, key=lambda each: SEVERITIES.index(each[1].mismatch.severity))
        for call, failure in in_progress(ranked, "Shrinking failures"):
            try:
                self._investigate(call, failure)
            except CannotRun as problem:
                self._audit.unjudged[call.path, f"it looked wrong, but {problem}"] += 1
            except BadInput:
                raise
            except Exception as error:
                reason = f"it looked wrong, but {own_failure('shrink', error)}"
                self._audit.unjudged[call.path, reason] += 1

    def _investigate(self, call: RecordedCall, seen: Failure) -> None:
        known, backend = self._writer.known(seen.case.op), self._pool.get(call.backend)
        result = Investigator(known, self._pool, Confirmer(lambda: [backend], DTYPES)).investigate(
            seen
        )
        self._writer.record(seen.case.op, known.cache, known.updates)
        if isinstance(result, Unconfirmed):
            self._audit.unjudged[call.path, "it looked wrong, but that was not confirmed"] += 1
        if not isinstance(result, Finding | Recurred):
            return
        place, calls = place_text(*call.place[:2]), self._audit.wrong_calls[result.key]
        if all(each.place != place for each in calls):
            calls.append(WrongCall(place, seen.mismatch.got, seen.mismatch.want))

    @cached_property
    def _writer(self) -> CorpusWriter:
        """Made only when there is something to save, so that a clean program leaves no folder."""
        self._corpus.create()
        return CorpusWriter(self._corpus, self._on_event)

    def _on_event(self, event: CorpusEvent) -> None:
        found = self._audit.found
        match event:
            case Found(finding):
                found[finding.key] = event
            case Widened(finding, path):
                found[finding.key] = replace(found[finding.key], finding=finding, path=path)
            case Trouble(message):
                warn(message)
