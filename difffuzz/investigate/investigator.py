"""From a failure to a new finding, or to the entry that its fault already has."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from difffuzz.backends.backend import HANG_SECONDS, Backend
from difffuzz.backends.pool import Pool
from difffuzz.backends.spec import Spec
from difffuzz.execute.crashes import CHANCES
from difffuzz.execute.failure import Failure
from difffuzz.execute.implementation import Implementation, blamed
from difffuzz.investigate.confirm import Confirmer
from difffuzz.investigate.failing_range import failing_range
from difffuzz.investigate.inherited import is_inherited
from difffuzz.investigate.known import KnownFailures, Recurred, Reproduced
from difffuzz.judge import traits
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.clock import Deadline
from difffuzz.model.finding import Finding
from difffuzz.model.verdict import Key
from difffuzz.ops.op import Op
from difffuzz.registry import REGISTRY
from difffuzz.shrink.shrinker import Shrinker

SHRINK_SECONDS = 12.0
SHARE_IF_THE_LIBRARYS = 0.2  # of that, for a stand-in's fault that its user can do nothing about
MAX_UNCONFIRMED = 3  # failures with one key, before the rest are only counted
# The wait for each call while a failure is shrunk. A hang is then confirmed with a wait so much
# longer than a replay's that the replay cannot fail to see it.
PROMPT_SECONDS = 0.25
HANG_CONFIRMATION_SECONDS = 2 * HANG_SECONDS

ShrinkPath = Sequence[Failure]  # from a failure to what it shrank to


class Unconfirmed(NamedTuple):
    key: Key
    showed_again: bool = False  # in the same process, though not in a fresh one or not for long


class Inherited(NamedTuple):
    """A wrong derivative that follows from a fault of a lower order."""

    key: Key


class Shared(NamedTuple):
    """The run's baseline fails there too."""

    key: Key


Conclusion = Finding | Recurred | Unconfirmed | Inherited | Shared


class Investigator:
    """Settles what a failure is, and records that in `known`.

    A failure with a known key is settled at once. Any other is shrunk until it reaches a known key
    or can go no further, and every key on the way is remembered. So two failures count as one by
    experiment, and not by resemblance. What is left is confirmed in a fresh process.
    """

    def __init__(
        self, known: KnownFailures, pool: Pool, confirmer: Confirmer, baseline: Spec | None = None
    ) -> None:
        self._baseline = baseline
        self._known, self._pool, self._confirmer = known, pool, confirmer

    def investigate(self, failure: Failure, *, may_shrink: bool = True) -> Conclusion | None:
        """None if it would have to be shrunk, and may not be."""
        backend, cache = self._pool.get(failure.backend), self._known.cache
        self._known.set_aside_mended(partial(_still_fails, backend=backend))
        implementation, failure = blamed(failure, self._pool)
        if self._baseline:
            variant = self._baseline.dialect.variant or implementation.backend.dialect.variant
            baseline = self._pool.get(self._baseline.with_variant(variant).name)
            implementation = replace(implementation, baseline=baseline)
            if implementation.shared_with(baseline, failure.judge, failure.mismatch):
                return Shared(failure.mismatch.key)
        key, conclusion = failure.mismatch.key, self._recognise(implementation, failure)
        if conclusion is None and may_shrink:
            conclusion = self._experiment(implementation, failure)
            if isinstance(conclusion, Unconfirmed):
                cache.unconfirmed[key] = cache.unconfirmed.get(key, 0) + 1
        if isinstance(conclusion, Finding | Recurred):
            self._known.update(conclusion)
        if isinstance(conclusion, Recurred):
            self._try_entry(conclusion.key, backend)
        is_one_off = isinstance(conclusion, Unconfirmed) and not conclusion.showed_again
        if conclusion and key.is_hang and not is_one_off:
            cache.slow.add((conclusion.key, backend.name))
        return conclusion

    def _recognise(self, implementation: Implementation, failure: Failure) -> Conclusion | None:
        known, key = self._known, failure.mismatch.key
        if entry := known.entry_of(failure) or (key.is_hang and known.hang_like(key)):
            return Recurred(entry, implementation.backend.environment)
        if known.is_inherited(failure):
            return Inherited(key)
        return Unconfirmed(key) if known.cache.unconfirmed.get(key, 0) >= MAX_UNCONFIRMED else None

    def _experiment(self, implementation: Implementation, failure: Failure) -> Conclusion:
        key = failure.mismatch.key
        if (quick := _reproducing(implementation, failure)) is None:
            return Unconfirmed(key)
        compiles = implementation.backend.dialect.compiles
        patience = compiles.patience if compiles else 1
        patience *= 2 if key.is_hang else 1  # each step costs a wait and a process
        share = SHARE_IF_THE_LIBRARYS if key.library_has_it else 1
        deadline = self._pool.clock.deadline(SHRINK_SECONDS * patience * share)
        path = self._like_sibling(quick, failure) or self._shrink(quick, failure, deadline)
        is_new = not self._entry_for(path[-1])
        if is_new and self._is_inherited(quick, path[-1]):
            self._known.remember_as_inherited(path)
            return Inherited(key)
        if is_new and self._is_garbage(quick, path[-1]):
            # Which garbage comes out, if any does, says nothing about the cause: go on regardless.
            implementation = replace(implementation, gives_garbage=True)
            quick = replace(implementation, repeats=CHANCES)
            path += self._shrink(quick, _as_garbage(path[-1]), deadline)

        conclusion: Finding | Recurred | None
        if entry := self._entry_for(path[-1]):
            conclusion = _recurrence(quick, self._known.entries[entry], path)
        elif not (conclusion := self._first_confirmed(implementation, quick, path)):
            return Unconfirmed(path[-1].mismatch.key, showed_again=True)
        self._known.remember(path, conclusion.key)
        return conclusion

    def _try_entry(self, key: Key, backend: Backend) -> None:
        """Two faults can share a key, so an entry lists a backend only where its case fails."""
        entry, replayed = self._known.entries[key], self._known.cache.replayed
        if backend.environment not in entry.seen and (key, backend.name) not in replayed:
            replayed.add((key, backend.name))
            judge = CaseJudge(REGISTRY.ops[key.op], entry.case)
            if Implementation.of_entry(entry, backend).shows(judge, entry.mismatch):
                self._known.update(Reproduced(key, backend.environment))

    def _like_sibling(self, implementation: Implementation, failure: Failure) -> list[Failure]:
        """One API often calls another. It then gives the very same number on the other's entry."""
        entry = self._known.in_sibling(failure)
        if not entry or not entry.key.is_numeric or entry.is_intermittent:
            return []
        judge, key = (
            CaseJudge(failure.judge.op, entry.case),
            replace(entry.key, api=implementation.api.name),
        )
        for mismatch in implementation.mismatches(judge, entry.mismatch.at):
            shrunk = Failure(judge, mismatch, failure.backend)
            if mismatch.got == entry.mismatch.got and self._entry_key(shrunk, mismatch.key) == key:
                # The range in the failure's dtype is searched from the last step that has it.
                cut = Shrinker(
                    failure, implementation.mismatches, self._pool.clock.deadline(SHRINK_SECONDS)
                )
                cut.shrink(lambda each: each.case.elements <= entry.case.elements)
                return [*cut.path, shrunk]
        return []

    def _shrink(
        self, implementation: Implementation, start: Failure, deadline: Deadline
    ) -> list[Failure]:
        shrinker = Shrinker(start, implementation.mismatches, deadline)
        shrunk = shrinker.shrink(
            lambda each: bool(self._known.entry_of(each)) or self._known.is_inherited(each)
        )
        return [*shrinker.path, shrunk]

    def _entry_for(self, shrunk: Failure) -> Key | None:
        """An error may be the fringe of a known one in the same class of input."""
        keys = (
            self._entry_key(shrunk, key)
            for key in _grosser_first(shrunk.judge.op, shrunk.mismatch.key)
        )
        known = (key for key in keys if key in self._known.entries)
        return self._known.entry_of(shrunk) or next(known, None)

    def _entry_key(self, shrunk: Failure, key: Key) -> Key:
        return self._known.key_of_entry(shrunk.judge.op, key)

    def _first_confirmed(
        self, implementation: Implementation, quick: Implementation, path: ShrinkPath
    ) -> Finding | Recurred | None:
        candidates = [path[-1]]
        if path[-1].mismatch.key.is_hang:
            # It may have shrunk to a call that is merely slow.
            steps = list(dict.fromkeys(path))
            candidates += [steps[len(steps) // 2], steps[min(1, len(steps) - 1)]]
            implementation = replace(implementation, seconds=HANG_CONFIRMATION_SECONDS)
        for shrunk in dict.fromkeys(candidates):
            if (key := self._entry_key(shrunk, shrunk.mismatch.key)) in self._known.entries:
                return Recurred(key, implementation.backend.environment)
            if finding := self._confirmer.confirm(implementation, quick, shrunk, key):
                return _recurrence(quick, finding, path).applied_to(finding)
        return None

    def _is_inherited(self, implementation: Implementation, shrunk: Failure) -> bool:
        if self._known.is_inherited(shrunk):
            return True
        key = shrunk.mismatch.key
        own = (x for x in self._known.entries if (x.op, x.api) == (key.op, key.api))
        is_known = any(each.is_numeric and each.order < key.order for each in own)
        return is_inherited(implementation, shrunk, is_lower_order_faulty=is_known)

    def _is_garbage(self, implementation: Implementation, failure: Failure) -> bool:
        """Whether identical calls give different wrong values, or are known to."""
        mismatch = failure.mismatch
        if not mismatch.key.is_numeric:
            return False
        if not implementation.backend.dialect.compiles:
            # One process may hand out the same stale memory every time.
            implementation.backend.refresh()
        again = (
            each
            for _ in range(CHANCES)
            for each in implementation.mismatches(failure.judge, mismatch.at)
        )
        is_known = self._entry_for(_as_garbage(failure)) is not None
        return is_known or any(
            each.at == mismatch.at and each.got != mismatch.got for each in again
        )


def _still_fails(entry: Finding, backend: Backend) -> bool:
    """Or cannot be tried here."""
    implementation, op = Implementation.of_entry(entry, backend), REGISTRY.ops[entry.key.op]
    if entry.key.is_hang or not backend.takes(op, implementation.api, entry.case):
        return True
    return implementation.shows(CaseJudge(op, entry.case), entry.mismatch)


def _reproducing(implementation: Implementation, failure: Failure) -> Implementation | None:
    """The quickest way of calling that shows the fault again, if any does."""
    judge, mismatch = failure.judge, failure.mismatch
    implementation = replace(implementation, confirms_crashes=False)  # that is for the last step
    quick = replace(implementation, seconds=PROMPT_SECONDS)
    if all(quick.shows(judge, mismatch) for _ in range(1 if mismatch.key.is_hang else 2)):
        return quick
    persistent = replace(quick if mismatch.key.is_hang else implementation, repeats=CHANCES)
    return persistent if persistent.shows(judge, mismatch) else None


def _recurrence(implementation: Implementation, entry: Finding, path: ShrinkPath) -> Recurred:
    """What the dtype of the failure adds to the entry."""
    dtype, where = path[0].case.dtype, implementation.backend.environment
    plainest = next(each for each in reversed(path) if each.case.dtype == dtype)
    has_range = any(each.dtype == dtype for each in entry.extents)
    if has_range or not plainest.mismatch.has_symptom_of(entry.mismatch):
        return Recurred(entry.key, where)
    extent = None if entry.is_intermittent else failing_range(implementation, plainest)
    is_news = extent or dtype not in entry.dtypes
    return Recurred(entry.key, where, dtype if is_news else None, extent)


def _grosser_first(op: Op, key: Key) -> Iterator[Key]:
    """The key comes last. Before it, those of a gross error, and of an error in a lower order.

    The traits of a whole matrix or axis say too little for that last: a singular one has none.
    """
    gross = replace(key, traits=key.traits - {traits.SLIGHT})
    if key.order > 1 and key.is_numeric and (op.elementwise or op.is_sparse):
        for held in traits.of_first_order(key.traits):
            yield from _grosser_first(op, replace(key, order=1, traits=held))
    yield from (gross, key)


def _as_garbage(failure: Failure) -> Failure:
    return replace(failure, mismatch=failure.mismatch.as_garbage())
