"""From a shrunk case to a finding: see it again in a fresh process, and learn what it needs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from difffuzz.backends.backend import HANG_SECONDS, Backend
from difffuzz.execute.crashes import CHANCES
from difffuzz.execute.failure import Failure
from difffuzz.execute.implementation import Implementation
from difffuzz.investigate import answers, title
from difffuzz.investigate.failing_range import failing_range
from difffuzz.investigate.generalise import Generaliser
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.errors import CannotRun
from difffuzz.model.finding import Finding
from difffuzz.model.outcome import Obstructed, Outcome, Refused, Returned
from difffuzz.model.verdict import Key, Verdict
from difffuzz.registry import REGISTRY
from difffuzz.shrink.shrinker import Shrinker

GENERALISE_SECONDS = 4.0  # for trying the shrunk case in other dtypes and layouts
CONFIRMATIONS = 5


class Confirmer:
    def __init__(self, backends: Callable[[], Sequence[Backend]], dtypes: Sequence[str]) -> None:
        """`backends` gives those whose answers a finding shows. It may have to wait for them."""
        self._backends, self._dtypes = backends, dtypes

    def confirm(
        self, implementation: Implementation, quick: Implementation, shrunk: Failure, key: Key
    ) -> Finding | None:
        """Run the snippet's own text in a fresh process, and write up what it shows."""
        backend = implementation.backend
        generaliser = Generaliser(
            Shrinker(shrunk, quick.mismatches, backend.clock.deadline(GENERALISE_SECONDS))
        )
        layouts, ranks = generaliser.layouts(), generaliser.rank()
        needs = [*generaliser.order(), *ranks]
        modes = generaliser.modes()
        by_dtype = generaliser.dtypes(self._dtypes_to_try(implementation, shrunk))
        if shrunk.case.dtype not in self._dtypes:
            asked_for = (by_dtype[name] for name in self._dtypes if name in by_dtype)
            shrunk = next(
                (x for x in asked_for if x.mismatch.has_symptom_of(shrunk.mismatch)), shrunk
            )
        judge, at = shrunk.judge, shrunk.mismatch.at

        literally = replace(implementation, spelled_out=True, has_hung=key.is_hang)
        calls = range(1 if key.is_hang else CONFIRMATIONS * quick.repeats)
        with backend.as_in_a_snippet():
            every = [literally.examine(judge, at) for _ in calls]
        obstacles = (outcome for outcome, _ in every if isinstance(outcome, Obstructed))
        backend.incidents.update(f"{backend.name}: {each.message}" for each in obstacles)
        results = _unobstructed(every)
        tries = len(results)
        hits = [
            (replace(mismatch, key=key), outcome, verdict)
            for outcome, verdict in results
            for mismatch in verdict.mismatches
            if mismatch.has_symptom_of(shrunk.mismatch) and mismatch.at == at
        ]
        if not hits:
            return None
        mismatch, outcome, verdict = hits[0]
        is_steady = len(hits) == tries and not implementation.gives_garbage
        others = list(self._others(implementation, Failure(judge, mismatch)))
        sharing = (
            other.backend.environment
            for other, _, its in others
            if other.api is implementation.api
            and any(x.has_symptom_of(mismatch) for x in its.mismatches)
        )
        return Finding(
            mismatch,
            judge.case,
            summary=title.summary(mismatch, judge.case, layouts, ranks),
            truth=answers.truth(judge, mismatch),
            answers=(
                answers.answer(implementation, judge, mismatch, outcome, verdict),
                *(
                    answers.answer(other, judge, mismatch, its, ruled)
                    for other, its, ruled in others
                ),
            ),
            needs=(*title.conditions(mismatch, judge.case), *needs, *layouts),
            dtypes=tuple(name for name in DTYPES if name in by_dtype),
            seen=(backend.environment, *sharing),
            hits=len(hits),
            tries=tries,
            modes=modes,
            extents=(extent,) if is_steady and (extent := failing_range(quick, shrunk)) else (),
            source=given.source if (given := backend.stand_in(implementation.api)) else None,
            plugin=REGISTRY.plugin_behind(judge.op.name, implementation.api.path),
            needs_vectors=is_steady and _needs_vectors(implementation, shrunk),
        )

    def _dtypes_to_try(self, implementation: Implementation, shrunk: Failure) -> list[str]:
        """Those asked for come first. Where each costs a compile, the search has to find them."""
        is_costly = implementation.backend.dialect.compiles and shrunk.judge.op.elementwise
        if is_costly and shrunk.case.dtype in self._dtypes:
            return []
        return list(dict.fromkeys([*self._dtypes, *(() if is_costly else DTYPES)]))

    def _others(
        self, guilty: Implementation, failure: Failure
    ) -> Iterator[tuple[Implementation, Outcome, Verdict]]:
        """What every other API and backend makes of the case; or a stand-in's original."""
        judge, at = failure.judge, failure.mismatch.at
        if original := guilty.api.original:
            own = Implementation(guilty.backend, original, confirms_crashes=False)
            outcome = own.run(judge.case)
            yield own, outcome, judge.verdict(guilty.api, outcome, guilty.backend, focus=at)
            return
        for backend in dict.fromkeys(filter(None, [guilty.plain, *self._backends()])):
            is_own = backend is guilty.backend
            apis = [
                x for x in backend.apis(judge.op, judge.case) if not (is_own and x is guilty.api)
            ]
            if backend.label and guilty.api.library in backend.dialect.libraries:
                apis = [api for api in apis if api is guilty.api]
            implementations = (Implementation(backend, api, HANG_SECONDS / 2) for api in apis)
            results = [
                (implementation, *result)
                for implementation in implementations
                for result in _unobstructed([implementation.examine(judge, at)])
            ]
            # One refusal says enough, and none is needed beside an answer.
            given = [result for result in results if not isinstance(result[1], Refused)]
            yield from given or results[: not is_own]


def _unobstructed(results: Iterable[tuple[Outcome, Verdict]]) -> list[tuple[Outcome, Verdict]]:
    return [result for result in results if not isinstance(result[0], Obstructed)]


def _needs_vectors(implementation: Implementation, failure: Failure) -> bool:
    """Only a wrong value may: faults of memory come and go for reasons of their own."""
    dialect = implementation.backend.dialect
    is_of_a_library = failure.mismatch.key.is_numeric and not implementation.api.original
    if not is_of_a_library or dialect.gpu or dialect.required_env:
        return False
    try:
        with implementation.backend.without_vectors() as backend:
            scalar = Implementation(backend, implementation.api, repeats=CHANCES)
            outcome, verdict = scalar.examine(failure.judge, failure.mismatch.at)
    except CannotRun:
        return False
    return isinstance(outcome, Returned) and not verdict.all_mismatches
