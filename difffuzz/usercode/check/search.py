"""A whole check: the example, then samples near it, then extreme ones."""

import hashlib
import random
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from difffuzz.backends.dialect import Dialect
from difffuzz.backends.runtime import Runtime
from difffuzz.generate.derivatives import direction
from difffuzz.model.dtypes import dtype_name
from difffuzz.model.errors import BadInput, CannotRun
from difffuzz.model.vectors import is_float
from difffuzz.model.verdict import SEVERITIES
from difffuzz.report.text import count
from difffuzz.usercode.check.checks.claims import caveats_of, claims_of
from difffuzz.usercode.check.checks.diagnosis import diagnose
from difffuzz.usercode.check.checks.failure import Failure
from difffuzz.usercode.check.checks.run import (
    AGAINST,
    GRADIENTS,
    LAYOUT,
    MASK,
    MUTATION,
    CheckGroup,
    Checks,
)
from difffuzz.usercode.check.function.backends import runtimes_for
from difffuzz.usercode.check.function.detect import in_its_library, likely_runtimes
from difffuzz.usercode.check.function.under_test import (
    FunctionRaised,
    FunctionUnderTest,
    NamedFunction,
)
from difffuzz.usercode.check.inputs.layouts import laid_out, masked, masks_of
from difffuzz.usercode.check.inputs.sample import Sample
from difffuzz.usercode.check.inputs.sources import SampleSource, sample_source
from difffuzz.usercode.check.result import CheckFinding, CheckResult
from difffuzz.usercode.check.saved import SavedInputs
from difffuzz.usercode.check.shrink import shrunk, shrunk_by_hypothesis
from difffuzz.usercode.check.snippet import snippet_of
from difffuzz.usercode.frames import error_text

NEAR_SHARE = 0.4  # of the time, and of the cases
MIN_SAMPLES_PER_STAGE = 4  # however slow the function is
# On extreme samples, values fail most often, and cost a tenth as much to check as gradients.
GRADIENTS_EVERY = 4
MAX_FIRST_TRIES = 20  # to draw a sample on which the function does not raise
LAID_OUT_SHARE, MASKED_SHARE = 0.2, 0.1  # of the samples near the example, and of the extreme ones
LONG_SHARE = 0.3  # of the time and the cases, at most, unless an axis was given a range
# An axis grows no further once a call takes this long. Differences take a hundred calls.
MAX_LONG_CALL_SECONDS, MAX_DIFFERENCED_SECONDS = 0.03, 0.004
MAX_COMPILED_SAMPLE_SECONDS = 0.2  # any more is taken to have gone on compiling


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
    backends: Sequence[Dialect] = ()
    order: int = 1  # of the highest derivative to check
    forward: bool = False  # whether to check forward mode
    failures: Path | None = None  # a folder for failing inputs
    only: CheckGroup | None = None  # of the checks
    stays_near: bool = False  # to the example, and draws nothing extreme


class SearchObserver:
    """Hooks that let a supervisor know what was running if the function hangs or crashes."""

    def before_call(self) -> None:
        pass

    def keep(self, so_far: CheckResult) -> None:
        """Another search follows, of a function that is made from the user's."""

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
        self._layouts = rng.spawn(1)[0]
        asked = runtimes_for(request.backends)
        candidates = [source.runtime, *likely_runtimes(request.function.function)]
        candidates = [*(asked.get(x.name, x) for x in candidates if x), *asked.values()]
        self._function, first = self._first_call(request.function, candidates, source)
        self._parameters = self._function.parameters()
        other = None
        if request.against:
            likely = (asked.get(x.name, x) for x in likely_runtimes(request.against.function))
            candidates = [*likely, self._function.runtime]
            against = request.against
            if against.name == request.function.name:
                against = against._replace(name="the other function")
            other = in_its_library(against, candidates, first, observer.before_call)
        self._first = self._completed(first)
        self._findings: dict[CheckGroup, CheckFinding] = {}
        self._cases: Counter[str] = Counter()
        self._lengths: dict[str, int] = {}
        self._first_error = ""
        self._saved = request.failures and SavedInputs(request.failures, self._function.name)
        if self._saved and source.strategy:
            raise BadInput(
                "failing inputs cannot be kept for strategies, which alone say what is valid"
            )
        self._compile_if_asked()
        try:
            self._checks = Checks(self._function, other, self._first, request.checks)
        except FunctionRaised as error:
            raise CannotRun(f"a second call with the same arguments raises {error}") from error
        if request.only:
            self._checks.groups = [x for x in self._checks.groups if x is request.only]

    def run(self) -> CheckResult:
        for index, (sample, is_differenced) in enumerate(self._samples()):
            groups = [x for x in self._checks.groups if self._is_open(x)]
            if not groups:
                break
            is_due = sample.stage != "extreme" or index % GRADIENTS_EVERY == 0 or sample.is_long
            is_alone = not set(groups) - {MUTATION, GRADIENTS, LAYOUT, MASK}
            if not (is_differenced and (is_due or is_alone)):
                groups = [x for x in groups if x is not GRADIENTS]
            self._cases[sample.stage] += 1
            self._observer.before_sample(self._function, sample, self._result)
            start = time.monotonic()
            try:
                failures = self._checks.failures(sample, groups)
            except FunctionRaised as error:
                self._cases["raised"] += 1
                self._first_error = self._first_error or str(error)
                continue
            finally:
                if self._function.is_compiled:
                    self._start += max(time.monotonic() - start - MAX_COMPILED_SAMPLE_SECONDS, 0)
            self._note_lengths(sample)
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

    def _compile_if_asked(self) -> None:
        """It has run eagerly. If it raises only when compiled, that is a finding of its own."""
        named, eager = self._request.function, self._function
        own = [x for x in self._request.backends if x.name == eager.runtime.name]
        if self._request.backends and not own:
            asked = self._request.backends[0].full_name
            raise BadInput(
                f"{named.name} takes the arrays of {eager.runtime.name}, so {asked} cannot run it"
            )
        if not any(each.uncompiled for each in own):
            return
        compiled = FunctionUnderTest(named, eager.runtime, self._observer.before_call)
        compiled.compile()
        try:
            compiled.results(self._first)
            self._function = compiled
        except FunctionRaised as error:
            _require_a_compiler(eager.runtime)
            cause = f"raises when it is compiled: {error}"
            failure = Failure("compile", "crash", cause, self._first, str(error), "a result")
            self._findings["compile",] = _finding(failure, failure, cause, compiled, None)

    def _note_lengths(self, sample: Sample) -> None:
        for leaf in sample.inputs.values():
            for name, length in zip(leaf.axes, leaf.values.shape, strict=False):
                if name and name.isidentifier():
                    self._lengths[name] = max(length, self._lengths.get(name, 0))

    def _samples(self) -> Iterator[tuple[Sample, bool]]:
        """Each with whether its gradient can be differenced."""
        self._start, request = time.monotonic(), self._request
        for saved in self._saved.like(self._first) if self._saved else ():
            yield saved, not masks_of(saved)
        yield self._first, True
        if self._observer.was_suspended():
            self._start = time.monotonic()
        self._count = 1
        yield from self._stage("near", self._near, 1 if request.stays_near else NEAR_SHARE)
        if not request.stays_near:
            yield from self._long_samples()
            yield from self._stage("extreme", self._extreme, 1)

    def _stage(
        self, stage: str, draw: Callable[[], Sample], share: float
    ) -> Iterator[tuple[Sample, bool]]:
        request = self._request
        repeats = request.repeats.get(stage, 0) - (self._cases[stage] if stage == "extreme" else 0)
        minimum = self._count + max(MIN_SAMPLES_PER_STAGE, repeats)
        # Each sample follows from those before it, so a finished stage has to be as long again.
        seconds = 0 if stage == "near" and "extreme" in request.repeats else request.seconds
        while self._count < request.cases * share:
            if self._count >= minimum and time.monotonic() - self._start >= seconds * share:
                break
            self._count, searched = self._count + 1, time.monotonic() - self._start
            yield (sample := self._completed(draw())), not masks_of(sample)
            if self._observer.was_suspended():
                self._start = time.monotonic() - searched

    def _near(self) -> Sample:
        sample = self._source.near()
        return (
            laid_out(sample, self._layouts) if self._layouts.random() < LAID_OUT_SHARE else sample
        )

    def _extreme(self) -> Sample:
        is_masked = not self._source.strategy and self._layouts.random() < MASKED_SHARE
        return (
            masked(self._source.near(), self._layouts) if is_masked else None
        ) or self._source.extreme()

    def _long_samples(self) -> Iterator[tuple[Sample, bool]]:
        """The axes take turns to grow, each for as long as a call stays quick."""
        request, ladders = self._request, deque(self._source.ladders())
        ends = time.monotonic() - self._start + request.seconds * LONG_SHARE
        most = self._count + request.cases * LONG_SHARE
        while ladders and self._count < min(most, request.cases):
            if not (drawn := next(ladder := ladders.popleft(), None)):
                continue
            sample = replace(drawn, parameters=self._parameters, cotangent=self._first.cotangent)
            seconds = self._seconds_for(sample)
            self._count += 1
            yield sample, seconds < MAX_DIFFERENCED_SECONDS and not masks_of(sample)
            is_in_time = seconds < MAX_LONG_CALL_SECONDS and time.monotonic() - self._start < ends
            if is_in_time or any(leaf.ranges for leaf in sample.inputs.values()):
                ladders.append(ladder)

    def _seconds_for(self, sample: Sample) -> float:
        """Of a second call, as the first may compile. One that raises costs nothing."""
        self._observer.before_sample(self._function, sample, self._result)
        with suppress(FunctionRaised):
            self._function.results(sample)
            start = time.process_time()
            self._function.results(sample)
            return time.process_time() - start
        return 0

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
        cause = diagnose(first, failure, checks)
        finding = _finding(first, failure, cause, self._function, checks.other)
        self._findings[group] = finding
        if self._saved:
            is_whole = failure.sample.inputs.keys() == self._first.inputs.keys()
            self._saved.keep(finding.id, (failure if is_whole else first).sample)

    @property
    def _result(self) -> CheckResult:
        checks, notes = self._checks, [*self._checks.notes, *caveats_of(self._checks)]
        if raised := self._cases["raised"]:
            notes.append(f"It raised on {raised:,} of the inputs, first {self._first_error}")
        if self._saved and self._saved.unusable:
            unusable = count(self._saved.unusable, "saved input")
            notes.append(f"Left out {unusable} that the arguments no longer allow.")
        return CheckResult(
            self._function.name,
            self._function.runtime.name,
            self._request.seed,
            sorted(self._findings.values(), key=lambda each: SEVERITIES.index(each.severity)),
            notes,
            claims_of(checks, self._findings),
            dict(+self._cases),
            lengths=dict(self._lengths),
        )


def _finding(
    first: Failure,
    shrunk: Failure,
    cause: str,
    function: FunctionUnderTest,
    other: FunctionUnderTest | None,
) -> CheckFinding:
    arrays = [leaf.values for leaf in shrunk.sample.inputs.values()]
    key = repr((function.name, shrunk.kind, shrunk.variable[:2])).encode()
    return CheckFinding(
        id=f"{shrunk.kind}-{hashlib.sha256(key).hexdigest()[:8]}",
        summary=f"{function.name}: {cause}",
        check=shrunk.check,
        severity=shrunk.severity,
        inputs=first.sample.stage,
        got=shrunk.got,
        want=shrunk.want,
        dtype=dtype_name(next(filter(is_float, arrays), arrays[0]).dtype),
        elements=shrunk.sample.elements,
        snippet=snippet_of(shrunk, function, other),
        oracle=shrunk.oracle,
    )


def _require_a_compiler(runtime: Runtime) -> None:
    try:
        runtime.compiled(lambda x: x + 1)(runtime.load(np.ones(2, np.float32)))
    except Exception as error:
        raise CannotRun(f"the compiler cannot work here: {error_text(error)}") from None
