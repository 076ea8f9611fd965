"""A whole check: the example, then samples near it, then extreme ones."""

import hashlib
import random
import time
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from difffuzz.backends.runtime import Runtime
from difffuzz.generate.derivatives import direction
from difffuzz.model.dtypes import dtype_name
from difffuzz.model.errors import CannotRun
from difffuzz.model.vectors import is_float
from difffuzz.model.verdict import SEVERITIES
from difffuzz.usercode.check.checks.diagnosis import diagnose
from difffuzz.usercode.check.checks.failure import Failure
from difffuzz.usercode.check.checks.run import (
    AGAINST,
    FLOAT64,
    GRADIENTS,
    MODES,
    MUTATION,
    CheckGroup,
    Checks,
)
from difffuzz.usercode.check.function.detect import in_its_library, likely_runtimes
from difffuzz.usercode.check.function.under_test import (
    FunctionRaised,
    FunctionUnderTest,
    NamedFunction,
)
from difffuzz.usercode.check.inputs.sample import Sample
from difffuzz.usercode.check.inputs.sources import SampleSource, sample_source
from difffuzz.usercode.check.result import CheckFinding, CheckResult
from difffuzz.usercode.check.shrink import shrunk, shrunk_by_hypothesis
from difffuzz.usercode.check.snippet import snippet_of

NEAR_SHARE = 0.4  # of the time, and of the cases
MIN_SAMPLES_PER_STAGE = 4  # however slow the function is
# On extreme samples, values fail most often, and cost a tenth as much to check as gradients.
GRADIENTS_EVERY = 4
MAX_FIRST_TRIES = 20  # to draw a sample on which the function does not raise


@dataclass(frozen=True)
class CheckRequest:
    function: NamedFunction
    against: NamedFunction | None
    example: Any
    arguments: Sequence[Any] | None
    checks: Collection[str]
    seconds: float
    cases: int
    seed: int
    # By stage, how many samples an earlier process had begun when it ended. These come again.
    repeats: Mapping[str, int] = field(default_factory=dict)


class SearchObserver:
    """Hooks that let a supervisor know what was running if the function hangs or crashes."""

    def before_call(self) -> None:
        pass

    def was_suspended(self) -> bool:
        """Since it was last asked, as by Ctrl-Z."""
        return False

    def before_sample(
        self, function: FunctionUnderTest, sample: Sample, so_far: CheckResult
    ) -> None:
        pass


def search(request: CheckRequest, observer: SearchObserver) -> CheckResult:
    """Raises BadInput and CannotRun."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return _Search(request, observer).run()


class _Search:
    def __init__(self, request: CheckRequest, observer: SearchObserver) -> None:
        self._request, self._observer = request, observer
        self._directions = random.Random(request.seed)
        rng = np.random.default_rng(self._directions.getrandbits(64))
        self._source = source = sample_source(request.example, request.arguments, rng)
        candidates = [source.runtime, *likely_runtimes(request.function.function)]
        self._function, first = self._first_call(request.function, candidates, source)
        self._parameters = self._function.parameters()
        other = None
        if request.against:
            candidates = [*likely_runtimes(request.against.function), self._function.runtime]
            against = request.against
            if against.name == request.function.name:
                against = against._replace(name="the other function")
            other = in_its_library(against, candidates, first, observer.before_call)
        self._first = self._completed(first)
        try:
            self._checks = Checks(self._function, other, self._first, request.checks)
        except FunctionRaised as error:
            raise CannotRun(f"a second call with the same arguments raises {error}") from error
        self._findings: dict[CheckGroup, CheckFinding] = {}
        self._cases: Counter[str] = Counter()
        self._first_error = ""

    def run(self) -> CheckResult:
        for index, sample in enumerate(self._samples()):
            groups = [x for x in self._checks.groups if self._is_open(x)]
            if not groups:
                break
            if sample.stage == "extreme" and index % GRADIENTS_EVERY and len(groups) > 2:
                groups = [x for x in groups if x is not GRADIENTS]
            self._cases[sample.stage] += 1
            self._observer.before_sample(self._function, sample, self._result)
            try:
                failures = self._checks.failures(sample, groups)
            except FunctionRaised as error:
                self._cases["raised"] += 1
                self._first_error = self._first_error or str(error)
                continue
            start = time.monotonic()
            for failure in failures:
                self._record(failure)
            self._start += time.monotonic() - start  # shrinking is not search time
        return self._result

    def _first_call(
        self, named: NamedFunction, candidates: Sequence[Runtime | None], source: SampleSource
    ) -> tuple[FunctionUnderTest, Sample]:
        """The function in its library, and the first sample on which it does not raise."""
        tries = MAX_FIRST_TRIES if source.strategy else 0
        for sample in (source.first, *(source.near() for _ in range(tries))):
            try:
                return in_its_library(named, candidates, sample, self._observer.before_call), sample
            except CannotRun as problem:
                last = problem
        raise last

    def _samples(self) -> Iterator[Sample]:
        self._start, request = time.monotonic(), self._request
        yield self._first
        if self._observer.was_suspended():
            self._start = time.monotonic()
        count = 1
        stages = {"near": (self._source.near, NEAR_SHARE), "extreme": (self._source.extreme, 1)}
        for stage, (draw, share) in stages.items():
            minimum = count + max(MIN_SAMPLES_PER_STAGE, request.repeats.get(stage, 0))
            # Each sample follows from those before it, so a finished stage has to be as long again.
            seconds = 0 if stage == "near" and "extreme" in request.repeats else request.seconds
            while count < request.cases * share:
                if count >= minimum and time.monotonic() - self._start >= seconds * share:
                    break
                count, searched = count + 1, time.monotonic() - self._start
                yield self._completed(draw())
                if self._observer.was_suspended():
                    self._start = time.monotonic() - searched

    def _completed(self, sample: Sample) -> Sample:
        """With the module's parameters, and a cotangent of its own."""
        cotangent = tuple(x.real for x in direction(self._directions) if x)
        return replace(sample, parameters=self._parameters, cotangent=cotangent)

    def _is_open(self, group: CheckGroup) -> bool:
        """Whether to go on running it. After a loss of precision, there may be worse to find."""
        return group not in self._findings or self._findings[group].severity == "precision"

    def _record(self, first: Failure) -> None:
        checks, strategy = self._checks, self._source.strategy
        group = checks.group_of(first)
        if group in self._findings and first.severity == "precision":
            return
        is_overflow = first.kind == "float64" and not first.may_be_spurious
        if is_overflow and AGAINST in self._findings:
            return  # the other function has shown it already
        if strategy:
            failure = shrunk_by_hypothesis(first, checks.reproduce, strategy)
        else:
            failure = shrunk(first, checks.reproduce)
        arrays = [leaf.values for leaf in failure.sample.inputs.values()]
        key = repr((self._function.name, failure.kind, failure.variable[:2])).encode()
        self._findings[group] = CheckFinding(
            id=f"{failure.kind}-{hashlib.sha256(key).hexdigest()[:8]}",
            summary=f"{self._function.name}: {diagnose(first, failure, checks)}",
            check=failure.check,
            severity=failure.severity,
            inputs=first.sample.stage,
            got=failure.got,
            want=failure.want,
            dtype=dtype_name(next(filter(is_float, arrays), arrays[0]).dtype),
            elements=failure.sample.elements,
            snippet=snippet_of(failure, self._function, checks.other),
            oracle=failure.oracle,
        )

    @property
    def _result(self) -> CheckResult:
        checks, notes = self._checks, list(self._checks.notes)
        if raised := self._cases["raised"]:
            notes.append(f"It raised on {raised:,} of the inputs, first {self._first_error}")
        if checks.counts["undecided"] > checks.counts["refereed"]:
            notes.append("Most finite differences did not converge, so a wrong gradient may pass.")
        words = {
            MUTATION: "inputs unchanged",
            AGAINST: f"values against {checks.other and checks.other.name}",
            FLOAT64: "float64",
            MODES: "compiled against eager",
            GRADIENTS: "gradients",
        }
        return CheckResult(
            self._function.name,
            self._function.runtime.name,
            self._request.seed,
            sorted(self._findings.values(), key=lambda each: SEVERITIES.index(each.severity)),
            notes,
            [words[group] for group in checks.groups],
            dict(+self._cases),
        )
