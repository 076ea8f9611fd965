"""A whole check: the example, then samples near it, then extreme ones."""

import hashlib
import random
import time
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from difffuzz.generate.derivatives import direction
from difffuzz.model.dtypes import dtype_name
from difffuzz.model.errors import CannotRun
from difffuzz.model.vectors import is_float
from difffuzz.model.verdict import SEVERITIES
from difffuzz.usercode.check.checks import run as tests
from difffuzz.usercode.check.checks.diagnosis import cause_of
from difffuzz.usercode.check.checks.failure import CHECKS, Flaw
from difffuzz.usercode.check.checks.run import Examiner, Group
from difffuzz.usercode.check.function.under_test import Named, Raised, Subject, likely_libraries
from difffuzz.usercode.check.inputs.sample import Sample
from difffuzz.usercode.check.inputs.sources import Source, source_of
from difffuzz.usercode.check.libraries import Library, imported, owner
from difffuzz.usercode.check.result import CheckFinding, CheckResult
from difffuzz.usercode.check.shrink import shrunk, shrunk_by_hypothesis
from difffuzz.usercode.check.snippet import snippet_of

NEAR_SHARE = 0.4  # of the time, and of the cases
MIN_OF_EACH = 4  # kind of sample, however slow the function is
# Among extreme samples, values are what goes wrong most, and cost a tenth of a gradient's check.
GRADIENTS_EVERY = 4
MAX_FIRST_TRIES = 20  # for a drawn sample that the function takes


@dataclass(frozen=True)
class Request:
    function: Named
    against: Named | None
    example: Any
    arguments: Sequence[Any] | None
    checks: Collection[str]
    seconds: float
    cases: int
    seed: int


class Observer:
    """Told what goes on, for the sake of a process that has to outlive the function."""

    def before_call(self) -> None:
        pass

    def before_sample(self, subject: Subject, sample: Sample, so_far: CheckResult) -> None:
        pass


def search(request: Request, observer: Observer) -> CheckResult:
    """Raises BadInput and CannotRun."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return _Search(request, observer).run()


class _Search:
    def __init__(self, request: Request, observer: Observer) -> None:
        self._request, self._observer = request, observer
        self._directions = random.Random(request.seed)
        rng = np.random.default_rng(self._directions.getrandbits(64))
        self._source = source = source_of(request.example, request.arguments, rng)
        likely = likely_libraries(request.function.function)
        self._subject, first = self._started(request.function, [source.library, *likely], source)
        self._parameters = self._subject.parameters()
        other = None
        if request.against:
            likely = likely_libraries(request.against.function)
            candidates = [*likely, self._subject.library]
            against = request.against
            if against.name == request.function.name:
                against = against._replace(name="the other function")
            other = _subject(against, candidates, first, observer.before_call)
        self._first = self._completed(first)
        try:
            self._examiner = Examiner(self._subject, other, self._first, request.checks)
        except Raised as error:
            raise CannotRun(f"a second call with the same arguments raises {error}") from error
        self._findings: dict[Group, CheckFinding] = {}
        self._cases: Counter[str] = Counter()
        self._refusal = ""

    def run(self) -> CheckResult:
        for turn, sample in enumerate(self._samples()):
            groups = [x for x in self._examiner.groups if self._is_open(x)]
            if not groups:
                break
            if sample.stage == "extreme" and turn % GRADIENTS_EVERY and len(groups) > 2:
                groups = [x for x in groups if x is not tests.GRADIENTS]
            self._observer.before_sample(self._subject, sample, self._result)
            self._cases[sample.stage] += 1
            try:
                flaws = self._examiner.flaws(sample, groups)
            except Raised as error:
                self._cases["raised"] += 1
                self._refusal = self._refusal or str(error)
                continue
            start = time.monotonic()
            for flaw in flaws:
                self._record(flaw)
            self._start += time.monotonic() - start
        return self._result

    def _started(
        self, named: Named, candidates: Sequence[Library | None], source: Source
    ) -> tuple[Subject, Sample]:
        """With the first sample that the function takes."""
        tries = MAX_FIRST_TRIES if source.strategy else 0
        for sample in (source.first, *(source.near() for _ in range(tries))):
            try:
                return _subject(named, candidates, sample, self._observer.before_call), sample
            except CannotRun as problem:
                last = problem
        raise last

    def _samples(self) -> Iterator[Sample]:
        self._start, request = time.monotonic(), self._request
        yield self._first
        count = 1
        for draw, share in ((self._source.near, NEAR_SHARE), (self._source.extreme, 1)):
            least = count + MIN_OF_EACH
            while count < request.cases * share:
                if count >= least and time.monotonic() - self._start > request.seconds * share:
                    break
                count += 1
                yield self._completed(draw())

    def _completed(self, sample: Sample) -> Sample:
        cotangent = tuple(x.real for x in direction(self._directions) if x)
        return replace(sample, parameters=self._parameters, cotangent=cotangent)

    def _is_open(self, group: Group) -> bool:
        """Lost digits do not end the search for worse."""
        return group not in self._findings or self._findings[group].severity == "precision"

    def _record(self, first: Flaw) -> None:
        examiner, strategy = self._examiner, self._source.strategy
        group = examiner.group_of(first)
        if group in self._findings and first.severity == "precision":
            return
        is_overflow = first.test == "float64" and not first.may_be_chance
        if is_overflow and tests.AGAINST in self._findings:
            return  # the other function has shown it already
        if strategy:
            flaw = shrunk_by_hypothesis(first, examiner.again, strategy)
        else:
            flaw = shrunk(first, examiner.again)
        arrays = [leaf.values for leaf in flaw.sample.inputs.values()]
        key = repr((self._subject.name, flaw.test, flaw.variable[:2])).encode()
        self._findings[group] = CheckFinding(
            id=f"{flaw.test}-{hashlib.sha256(key).hexdigest()[:8]}",
            summary=f"{self._subject.name}: {cause_of(first, flaw, examiner)}",
            check=CHECKS[flaw.test],
            severity=flaw.severity,
            inputs=first.sample.stage,
            got=flaw.got,
            want=flaw.want,
            dtype=dtype_name(next(filter(is_float, arrays), arrays[0]).dtype),
            elements=flaw.sample.elements,
            snippet=snippet_of(flaw, self._subject, examiner.other),
        )

    @property
    def _result(self) -> CheckResult:
        examiner, notes = self._examiner, list(self._examiner.notes)
        if raised := self._cases["raised"]:
            notes.append(f"It raised on {raised:,} of the inputs, first {self._refusal}")
        if examiner.counts["undecided"] > examiner.counts["refereed"]:
            notes.append("Most finite differences did not converge, so a wrong gradient may pass.")
        words = {
            tests.MUTATION: "inputs unchanged",
            tests.AGAINST: f"values against {examiner.other and examiner.other.name}",
            tests.FLOAT64: "float64",
            tests.WAYS: "compiled against eager",
            tests.GRADIENTS: "gradients",
        }
        return CheckResult(
            self._subject.name,
            self._subject.library.name,
            self._request.seed,
            sorted(self._findings.values(), key=lambda each: SEVERITIES.index(each.severity)),
            notes,
            [words[group] for group in examiner.groups],
            dict(+self._cases),
        )


def _subject(
    named: Named,
    candidates: Sequence[Library | None],
    sample: Sample,
    before_call: Callable[[], None],
) -> Subject:
    """In the first library whose arrays it takes; or in that of its results, if that is another."""
    libraries: dict[str, Library] = {}
    for library in (*filter(None, candidates), *imported()):
        libraries.setdefault(library.name, library)
    errors = []
    for library in libraries.values():
        subject = Subject(named, library, before_call)
        try:
            results, _ = subject.results_and_inputs(sample)
        except Raised as error:
            errors.append(error)
            continue
        owners = filter(None, map(owner, results.values()))
        if theirs := next((x for x in owners if x.name not in ("numpy", library.name)), None):
            with suppress(Raised):
                (native := Subject(named, theirs, before_call)).results(sample)
                return native
        return subject
    where = "the example" if sample.stage == "example" else "its first arguments"
    raise CannotRun(f"on {where}, {named.name} raises {errors[0]}") from errors[0].__cause__
