"""The loop that tries each pass until none gives a simpler case with the same fault."""

import time
from collections.abc import Callable, Iterator
from math import prod

from difffuzz.campaign.shrinking import (
    derivative_passes,
    element_passes,
    shape_passes,
    storage_passes,
    value_passes,
)
from difffuzz.campaign.shrinking.candidates import Failure, Pass
from difffuzz.campaign.shrinking.connection import Test, are_connected
from difffuzz.campaign.shrinking.simplicity import complexity, demands
from difffuzz.generate.values import VAST
from difffuzz.judge.traits import OF_VALUES, SLIGHT
from difffuzz.judge.trial import MOST_REFEREED, Trial
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import Shape
from difffuzz.model.errors import InvalidCase
from difffuzz.model.verdict import SEVERITIES
from difffuzz.ops.op import Accuracy, Op

IsKnown = Callable[[Failure], bool]

GLANCE = 24  # elements of a result. More are refereed only where the wrong one has been lost
# An error that has grown with an array stays so many times its allowance, or it would not convince.
CLEAR_MARGIN = 4
_ALL_DIGITS = 0.5  # a relative error

# Passes that shed traits come first: they settle the key, and a known key ends the work.
PASSES: tuple[Pass, ...] = (
    derivative_passes.lower_order,
    storage_passes.plainer_forms,
    element_passes.few_elements,
    derivative_passes.plainer_modes,
    derivative_passes.constant_directions,
    shape_passes.isolate,
    derivative_passes.earlier_operands,
    value_passes.plain_numbers,
    element_passes.plainer_class,
    storage_passes.tidy_entries,
    storage_passes.plainer_layouts,
    storage_passes.plainer_kinds,
    storage_passes.plainer_dtypes,
    shape_passes.ordinary_shapes,
    shape_passes.flatten,
    shape_passes.plainer_options,
    shape_passes.folded_options,
    shape_passes.drop_operands,
    value_passes.repetition,
    shape_passes.drop_axes,
    shape_passes.crop,
    storage_passes.drop_entries,
    derivative_passes.plainer_directions,
    value_passes.rounder_numbers,
)
# Each try on a vast case is costly, and its entry can be saved only once it is a short formula.
FIRST_IF_VAST: tuple[Pass, ...] = (
    storage_passes.plainer_forms,
    shape_passes.isolate,
    value_passes.repetition,
    shape_passes.crop,
)


class Shrinker:
    def __init__(self, start: Failure, test: Test, deadline: float) -> None:
        self.best = start
        self.path = [start]  # each step on the way
        self._test, self._deadline = test, deadline
        self._op = start.trial.op
        self._complexity = complexity(self._op, start.case)
        self._tried: set[str] = set()

    def shrink(self, is_known: IsKnown = lambda _: False) -> Failure:
        """Stops early at a known fault, or at the deadline (by `time.monotonic`)."""
        self._descend(is_known)
        if not is_known(self.best):
            self._try_swapped(is_known)
        if not is_known(self.best):
            self._count_up()
            self._lose_every_digit()
        return self.best

    def vary(self, case: Case, op: Op | None = None) -> Failure | None:
        """The same fault on another case, if it shows there."""
        try:
            trial = Trial(op or self._op, case, GLANCE)
        except InvalidCase:
            return None
        focus = self.best.fault.at if trial.shape == self.best.trial.shape else None
        failure = self._continued(trial, focus)
        if (
            failure
            or focus is not None
            or self.best.fault.at is None
            or prod(trial.shape) <= GLANCE
        ):
            return failure
        trial.most_refereed = MOST_REFEREED
        return self._continued(trial, focus)

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def _continued(self, trial: Trial, focus: Shape | None) -> Failure | None:
        failures = [Failure(trial, fault) for fault in self._test(trial, focus)]
        same = [each for each in failures if _continues(self.best, each, focus)]
        return min(same, key=lambda each: len(each.fault.key.traits), default=None)

    def _descend(self, is_known: IsKnown) -> None:
        progress = True
        while progress:
            progress = False
            for shrink_pass in (
                *(FIRST_IF_VAST if self.best.case.elements > VAST else ()),
                *PASSES,
            ):
                while not is_known(self.best) and self._step(shrink_pass):
                    progress = True

    def _try_swapped(self, is_known: IsKnown) -> None:
        """Swapping two operands makes nothing simpler, but may open a way further down."""
        case = self.best.case
        is_function = self.best.trial.accuracy is Accuracy.FUNCTION  # its operands have roles
        if len(case.operands) != 2 or is_function or self.is_out_of_time:
            return
        if start := self.vary(case.swapped):
            other = Shrinker(start, self._test, self._deadline)
            other._descend(is_known)
            if other._complexity < self._complexity:
                self.best, self._complexity = other.best, other._complexity
                self.path += other.path

    def _step(self, shrink_pass: Pass) -> bool:
        for case in self._candidates(shrink_pass):
            if self.is_out_of_time:
                return False
            if (fingerprint := _fingerprint(case)) in self._tried:
                continue
            self._tried.add(fingerprint)
            if self._op.result_shape(case) is None:
                continue
            if not (simpler := complexity(self._op, case)) < self._complexity:
                continue
            if (failure := self.vary(case)) and are_connected(self.best, failure, self._test):
                self.best, self._complexity = failure, simpler
                self.path.append(failure)
                return True
        return False

    def _candidates(self, shrink_pass: Pass) -> Iterator[Case]:
        """Numbers can agree by chance and hide the fault, so each gets a second try with others."""
        is_cheap = self.best.case.elements <= VAST
        any_numbers_do = is_cheap and not self.best.fault.key.traits & OF_VALUES.keys()
        for case in shrink_pass(self.best):
            yield case
            if any_numbers_do:
                yield value_passes.counted(case)

    def _count_up(self) -> None:
        """Among equally plain numbers, distinct ones show best where a result came from."""
        counted = value_passes.counted(self.best.case)
        if self.is_out_of_time or complexity(self._op, counted).rank > self._complexity.rank:
            return
        if (failure := self.vary(counted)) and failure.fault.key == self.best.fault.key:
            self.best = failure

    def _lose_every_digit(self) -> None:
        """Shrinking ends where a fault only just shows. It is plainer to see further in."""
        if self.best.fault.key.symptom != "inaccurate" or self.best.relative_error >= _ALL_DIGITS:
            return
        for case in element_passes.further_out(self.best):
            failure = None if self.is_out_of_time else self.vary(case)
            is_same = failure and failure.fault.key == self.best.fault.key
            if failure and is_same and failure.relative_error >= _ALL_DIGITS:
                self.best = failure
                return


def _continues(old: Failure, new: Failure, focus: Shape | None) -> bool:
    """Whether the new fault is the old one, seen on another case, and not some other fault."""
    before, after = old.fault.key, new.fault.key
    worsening = SEVERITIES.index(old.fault.severity) - SEVERITIES.index(new.fault.severity)
    is_alike = after.symptom == before.symptom
    if after.check != before.check:
        return False
    if not before.is_numeric:
        return is_alike
    if SLIGHT in after.traits - before.traits:
        return False
    if after.symptom == "inaccurate" and not new.got_and_want[1] and old.got_and_want[1]:
        return False  # lost digits of a zero would read as a false alarm
    if (
        is_alike
        and new.trial.accuracy is not Accuracy.FUNCTION
        and new.margin < min(old.margin, CLEAR_MARGIN)
    ):
        return False
    had, has = (demands(key.traits & frozenset(OF_VALUES)) for key in (before, after))
    if new.fault.at != focus:
        is_same_error = (new.fault.got, new.fault.want) == (old.fault.got, old.fault.want)
        is_plainer = has < had and is_same_error and new.trial.accuracy is Accuracy.FUNCTION
        return is_alike and (has == had or is_plainer) and worsening >= 0
    # A misplaced NaN and a misplaced 3 are one fault. So the same element may change its symptom
    # where its inputs got plainer, or where only other elements' inputs changed.
    if not is_alike and _own_inputs(old) == _own_inputs(new) and old.case.dtype == new.case.dtype:
        return new.fault.severity != "precision"
    return has <= had and worsening >= 0 and (is_alike or has < had or worsening > 0)


def _own_inputs(failure: Failure) -> str:
    return repr([given.parts for given in failure.trial.element(failure.fault.at or ()).inputs])


def _fingerprint(case: Case) -> str:
    contents = [(type(x), x.dtype, x.shape, hash(x.motif.tobytes())) for x in case.operands]
    views = [x.view for x in case.operands if isinstance(x, Dense)]
    storage = [
        (x.layout, x.values.shape, x.coords.tobytes(), x.uncoalesced) for x in case.sparse_operands
    ]
    return repr((contents, storage, case.options, case.derivatives, views, case.target))
