"""Judging the recorded calls, and shrinking the wrong ones into findings."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from difffuzz.backends.pool import Pool
from difffuzz.campaign.confirm import Confirmer
from difffuzz.campaign.events import Event, Found, Trouble, Widened
from difffuzz.campaign.investigate import Inherited, Investigator, Unconfirmed
from difffuzz.campaign.registrar import Registrar
from difffuzz.campaign.search.supply import MOST_COST
from difffuzz.campaign.shrinking.candidates import Failure
from difffuzz.campaign.suspect import CHANCES, Suspect, is_same_symptom
from difffuzz.campaign.tally import Sighting
from difffuzz.corpus.store import Corpus
from difffuzz.generate.derivatives import direction
from difffuzz.judge.trial import MOST_REFEREED, Trial
from difffuzz.model.derivative import Derivative
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.errors import CannotRun, InvalidCase
from difffuzz.model.outcome import Outcome, Refused, Result, Returned
from difffuzz.model.verdict import SEVERITIES, Fault, Key, Verdict
from difffuzz.ops.left_out import reason_left_out
from difffuzz.report.terminal import warn
from difffuzz.usercode.audit import records
from difffuzz.usercode.audit.binding import Binding, Unbound, bindings
from difffuzz.usercode.audit.operands import cropped
from difffuzz.usercode.audit.records import Call, Ended, Totals
from difffuzz.usercode.frames import place_text

# The first call of each kind is always judged. Repeats get as long as the program ran, or this.
LEAST_SECONDS = 2.0
REFEREED = 16  # elements of a result that is not elementwise
REFEREED_OF_A_GRADIENT = 4
GRADIENT_CROPS = (2**6, 2**9, 2**12, 2**16)  # elements of each operand


class _ThisTime(Unbound):
    """Another call of its kind, with other numbers, may fare better."""


@dataclass(frozen=True)
class WrongCall:
    place: str
    got: str
    want: str


@dataclass
class Audit:
    found: dict[Key, Found] = field(default_factory=dict)
    wrong_calls: dict[Key, list[WrongCall]] = field(default_factory=lambda: defaultdict(list))
    calls: int = 0
    judged: int = 0  # the sample that stands for all but the unjudged
    gradients: int = 0
    unjudged: Counter[tuple[str, str]] = field(default_factory=Counter)  # by API and reason

    @property
    def ranked(self) -> list[Found]:
        return sorted(self.found.values(), key=lambda x: SEVERITIES.index(x.finding.fault.severity))

    @property
    def ok(self) -> bool:
        return all(each.finding.fault.severity == "precision" for each in self.found.values())


def judged(folder: Path, corpus: Corpus, seconds: float) -> Audit:
    """`seconds` is how long the program ran."""
    everything = list(records.read(folder))
    calls = sorted((x for x in everything if isinstance(x, Call)), key=lambda call: call.rank)
    ends = {x.number: x for x in everything if isinstance(x, Ended)}
    recorded = Totals(Counter(call.kind for call in calls))  # all that a crash leaves
    totals = next((x for x in everything if isinstance(x, Totals)), recorded)
    with Pool(list(dict.fromkeys(call.backend for call in calls))) as pool:
        return _Judge(pool, corpus).run(calls, ends, totals, max(seconds, LEAST_SECONDS))


class _Judge:
    def __init__(self, pool: Pool, corpus: Corpus) -> None:
        self._pool, self._corpus, self._audit = pool, corpus, Audit()
        self._sightings: list[tuple[Call, Suspect, Failure]] = []
        self._differentiable: dict[object, tuple[Call, Binding, int]] = {}

    def run(
        self, calls: Sequence[Call], ends: dict[int, Ended], totals: Totals, seconds: float
    ) -> Audit:
        audit, deadline = self._audit, None
        reasons: dict[int, tuple[str, str] | None] = {}  # by kind; None once one has been judged
        hopeless: set[int] = set()
        for call in calls:
            if call.rank and call.number in ends:
                deadline = deadline or time.monotonic() + seconds
                if time.monotonic() > deadline or call.kind in hopeless:
                    continue
            try:
                self._judge(call, ends.get(call.number))
                audit.judged, reasons[call.kind] = audit.judged + 1, None
            except (Unbound, CannotRun) as reason:
                reasons.setdefault(call.kind, (call.path, str(reason)))
                hopeless |= set() if isinstance(reason, _ThisTime) else {call.kind}
        for call, binding, place in self._differentiable.values():
            with suppress(CannotRun):
                self._judge_gradient(call, binding, place)
        self._sightings.sort(key=lambda each: SEVERITIES.index(each[2].fault.severity))
        for sighting in self._sightings:
            self._look_into(*sighting)

        audit.unjudged += {x: n for x, n in totals.unrecorded.items() if not reason_left_out(x[0])}
        audit.calls = audit.unjudged.total() + sum(totals.by_kind.values())
        for kind, count in totals.by_kind.items():
            if why := reasons.get(kind):
                audit.unjudged[why] += count
        return audit

    def _judge(self, call: Call, end: Ended | None) -> None:
        """Raises Unbound, if it cannot."""
        if end and end.raised:
            raise _ThisTime("it raised")
        candidates = bindings(call, end.results if end else {})
        if all(each.result is None for each in candidates):
            self._judge_afresh(call, candidates)
            return
        suspected = []
        for binding in candidates:
            if binding.result is None:
                continue
            trial = _trial(binding)
            verdict = trial.judge(binding.api, Returned(binding.result))
            if not verdict.faults:
                self._accept(call, binding, trial, verdict)
                return
            suspected.append((binding, trial, verdict.faults))
        if not any(self._is_reproduced(call, *each) for each in suspected):
            passed_over = ", ".join(candidates[0].passed_over)
            alone = "run on its own, the same call gives another result"
            raise Unbound(f"the op has no rule for its {passed_over}" if passed_over else alone)

    def _judge_afresh(self, call: Call, candidates: Sequence[Binding]) -> None:
        """With no result to tell whether a loose binding is the call, there must be a tight one."""
        if passed_over := ", ".join(candidates[0].passed_over):
            raise Unbound(f"the op has no rule for its {passed_over}")
        if candidates[0].is_guess and candidates[0].api.is_bare_call:
            raise Unbound("its options are not known")
        for binding in candidates:
            suspect, trial = self._suspect(call, binding), _trial(binding)
            outcome, verdict = suspect.examine(trial)
            if isinstance(outcome, Refused):
                raise Unbound("run on its own, the same call raises")
            self._sightings += [(call, suspect, Failure(trial, x)) for x in verdict.faults]
        if not verdict.faults:
            self._accept(call, binding, trial, verdict)

    def _is_reproduced(
        self, call: Call, binding: Binding, trial: Trial, faults: Sequence[Fault]
    ) -> bool:
        """The worker also knows the library's rules of promotion, which may clear the result."""
        suspect = self._suspect(call, binding)
        is_same = _is_same(trial, suspect.backend.run(binding.api, binding.case), binding.result)
        if not (is_same or binding.is_tight):
            return False
        # A fault may come and go, or give other garbage each time.
        _, verdict = replace(suspect, repeats=1 if is_same else CHANCES).examine(
            trial, faults[0].at
        )
        seen = [x for x in verdict.faults if is_same or any(_is_alike(x, y) for y in faults)]
        self._sightings += [(call, suspect, Failure(trial, fault)) for fault in seen]
        return is_same or bool(seen)

    def _accept(self, call: Call, binding: Binding, trial: Trial, verdict: Verdict) -> None:
        if not verdict.refereed - verdict.undecided and 0 not in trial.shape:
            raise _ThisTime("the referee finds no right value for it")
        for place in binding.variables if binding.op.is_differentiable else ():
            key = binding.api, call.file, call.line, place
            self._differentiable.setdefault(key, (call, binding, place))

    def _judge_gradient(self, call: Call, binding: Binding, place: int) -> None:
        """The program's own backward pass cannot be taken apart, so the call is made again."""
        derivative = Derivative("reverse", place, direction(random.Random(call.number)))
        whole = replace(binding.case, derivatives=(derivative,), target="new")
        for most in GRADIENT_CROPS:
            with suppress(InvalidCase):
                many = MOST_REFEREED // 4 if binding.op.elementwise else REFEREED_OF_A_GRADIENT
                trial = Trial(binding.op, cropped(whole, most), many)
                if trial.cost > MOST_COST:
                    return
                suspect = self._suspect(call, binding)
                _, verdict = suspect.examine(trial)
                self._audit.gradients += bool(verdict.refereed)
                self._sightings += [(call, suspect, Failure(trial, x)) for x in verdict.faults]
                return

    def _suspect(self, call: Call, binding: Binding) -> Suspect:
        return Suspect(self._pool.get(call.backend), binding.api)

    def _look_into(self, call: Call, suspect: Suspect, seen: Failure) -> None:
        backend, ledger = suspect.backend, self._registrar.ledger(seen.case.op)
        sighting = Sighting(suspect, seen).attributed(self._pool.plain(backend))
        investigator = Investigator(ledger, Confirmer([backend], DTYPES))
        result = investigator.investigate(*sighting)
        self._registrar.record(seen.case.op, ledger.muting, ledger.notes)
        if isinstance(result, Unconfirmed):
            self._audit.unjudged[call.path, "it looked wrong, but that was not confirmed"] += 1
        if isinstance(result, Unconfirmed | Inherited):
            return
        place, calls = place_text(call.file, call.line), self._audit.wrong_calls[result.key]
        if all(each.place != place for each in calls):
            calls.append(WrongCall(place, seen.fault.got, seen.fault.want))

    @cached_property
    def _registrar(self) -> Registrar:
        """Not before there is something to save, so that a clean program leaves no folder."""
        self._corpus.create()
        return Registrar(self._corpus, self._on)

    def _on(self, event: Event) -> None:
        found = self._audit.found
        match event:
            case Found(finding):
                found[finding.key] = event
            case Widened(finding):
                found[finding.key] = replace(found[finding.key], finding=finding)
            case Trouble(message):
                warn(message)


def _trial(binding: Binding) -> Trial:
    is_cheap = binding.op.elementwise or binding.op.is_sparse
    return Trial(binding.op, binding.case, MOST_REFEREED if is_cheap else REFEREED)


def _is_same(trial: Trial, outcome: Outcome, real: Result | None) -> bool:
    if not isinstance(outcome, Returned) or real is None:
        return False
    ours, theirs = trial.dense(outcome.result), trial.dense(real)
    if ours is None or theirs is None:
        return False
    return (ours.shape, ours.dtype, ours.tobytes()) == (
        theirs.shape,
        theirs.dtype,
        theirs.tobytes(),
    )


def _is_alike(left: Fault, right: Fault) -> bool:
    return is_same_symptom(left, right) and left.at == right.at
