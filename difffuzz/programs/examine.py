"""Compiling programs, and judging what they give."""

from collections.abc import Sequence
from typing import NamedTuple

from difffuzz.model.errors import InvalidCase
from difffuzz.programs.baseline import Baseline
from difffuzz.programs.compiling import ProgramOutcome, Rewrite, run_packed
from difffuzz.programs.failure import ProgramFailure
from difffuzz.programs.judge import Comparison, ProgramJudge


class Examined(NamedTuple):
    baseline: Baseline
    outcome: ProgramOutcome
    comparison: Comparison

    @property
    def failure(self) -> ProgramFailure | None:
        return ProgramFailure.shown_by(self.baseline, self.comparison)


def examine(baselines: Sequence[Baseline], layer: str | None = None) -> list[Examined]:
    """With the whole compiler, unless it is to stop at a layer."""
    if not baselines:
        return []
    layer = layer or baselines[0].backend.compiler.layers[-1]
    return list(map(_judged, baselines, run_packed(baselines, layer)))


class Screened(NamedTuple):
    passed: list[Examined]
    suspects: list[Examined]  # as the whole compiler has them
    rewrites: list[Rewrite]  # in those that have passed


def screen(baselines: Sequence[Baseline], layer: str) -> Screened:
    rewrites: list[Rewrite] = []
    screened = list(map(_judged, baselines, run_packed(baselines, layer, rewrites.append)))
    suspects = [each.baseline for each in screened if each.failure]
    return Screened(
        [each for each in screened if not each.failure],
        examine(suspects),
        [each for each in rewrites if each.baseline not in suspects],
    )


def _judged(baseline: Baseline, outcome: ProgramOutcome) -> Examined:
    comparison = ProgramJudge(baseline).compare(outcome)
    if baseline.is_sketched and (comparison.mismatch or comparison.undecided):
        try:
            return _judged(Baseline.of(baseline.program, baseline.backend), outcome)
        except InvalidCase:
            comparison = Comparison(compared=comparison.compared, is_undefined=True)
    return Examined(baseline, outcome, comparison)
