"""Judging all that a program's processes recorded."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from difffuzz.backends.pool import Pool
from difffuzz.corpus.store import Corpus
from difffuzz.generate.draw import keep_hypothesis_out_of_the_users_folder
from difffuzz.model.errors import CannotRun
from difffuzz.report.terminal import in_progress, warn
from difffuzz.usercode.audit.analyse.binding import CannotJudge
from difffuzz.usercode.audit.analyse.calls import CallJudge, CannotJudgeThisCall
from difffuzz.usercode.audit.analyse.findings import FindingMaker
from difffuzz.usercode.audit.analyse.in_process import (
    observations,
)
from difffuzz.usercode.audit.analyse.nonfinite import nonfinite_places
from difffuzz.usercode.audit.analyse.recording import Recording
from difffuzz.usercode.audit.analyse.result import Audit, Nonfinite
from difffuzz.usercode.audit.records import RecordedCall, own_failure

# The first call of each group is always judged. Repeats get a share of the program's time.
REPEAT_SHARE, MIN_REPEAT_SECONDS = 0.02, 1.0
# The referee's time goes by the inputs that it reads. A program's groups share so many.
ALL_TERMS, MIN_TERMS = 2**18, 2**11
NOT_FINITE = ("nan", "inf", "-inf")


def judge_recording(folder: Path, corpus: Corpus, seconds: float) -> Audit:
    """`seconds` is how long the program ran."""
    keep_hypothesis_out_of_the_users_folder()  # it draws the harmless calls
    recording = Recording.read(folder)
    audit = Audit(observations=recording.observations)
    max_terms = max(ALL_TERMS // max(len(recording.firsts), 1), MIN_TERMS)
    with Pool(list(dict.fromkeys(call.backend for call in recording.firsts))) as pool:
        judge = CallJudge(pool, audit, max_terms)
        repeat_seconds = max(seconds * REPEAT_SHARE, MIN_REPEAT_SECONDS)
        reasons = _judge_calls(judge, recording, audit, repeat_seconds)

        has_higher_orders = any(each.has_higher_orders for each in recording.totals)
        suspects = list(judge.suspects.values())
        observed = observations(suspects, partial(judge.judge_gradients, has_higher_orders))
        for suspect, observation in zip(suspects, observed, strict=True):
            if observation:
                audit.judged += bool(reasons[suspect.call.group])
                audit.observations.append(observation)
                reasons[suspect.call.group] = ""

        places = nonfinite_places(recording.origins)
        audit.nonfinite = [_with_the_referees_word(x, judge, recording) for x in places]
        FindingMaker(pool, corpus, audit).investigate(judge.failures)
        for incident in pool.take_incidents():
            warn(incident)
    recording.count(audit, reasons)
    return audit


def _judge_calls(
    judge: CallJudge, recording: Recording, audit: Audit, repeat_seconds: float
) -> dict[str, str]:
    """By group, why none of its calls could be judged, or "" if one was."""
    reasons: dict[str, str] = {}
    unjudgeable: set[str] = set()

    def attempt(call: RecordedCall) -> None:
        try:
            judge.judge(call, recording.ends.get(call.number))
            audit.judged, reasons[call.group] = audit.judged + 1, ""
        except (CannotJudge, CannotRun) as reason:
            reasons.setdefault(call.group, str(reason))
            if not isinstance(reason, CannotJudgeThisCall):
                unjudgeable.add(call.group)
        except Exception as error:  # a program's arguments go far beyond those that an op draws
            reasons.setdefault(call.group, own_failure("judge", error))

    for call in in_progress(recording.firsts, "Judging calls"):
        attempt(call)
    deadline = time.monotonic() + repeat_seconds
    for call in in_progress(recording.repeats, "Judging repeats"):
        is_in_time = time.monotonic() < deadline and call.group not in unjudgeable
        if is_in_time or call.number not in recording.ends:
            attempt(call)
    return reasons


def _with_the_referees_word(place: Nonfinite, judge: CallJudge, recording: Recording) -> Nonfinite:
    """A NaN is the library's fault if there is a right number in its place."""
    origin, explanation = place
    shrunk = explanation.shrunk
    alike = (x for x in recording.firsts if shrunk and x.literal.callee == shrunk.callee)
    if not (shrunk and (like := next(alike, None))):
        return place
    before = len(judge.failures)
    with suppress(Exception):
        judge.judge(replace(like, place=origin.place, literal=shrunk, is_cropped=False), None)
    found = (failure.mismatch for _, failure in judge.failures[before:])
    if not (wrong := next((x for x in found if x.is_proven and x.got in NOT_FINITE), None)):
        return place
    why = f"a library's fault: it gives {wrong.got} where {wrong.want} is right"
    return Nonfinite(origin, explanation._replace(why=why))
