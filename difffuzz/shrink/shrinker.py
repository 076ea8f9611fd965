"""The loop that tries each pass until none gives a simpler case with the same fault."""

from collections.abc import Callable, Iterator
from math import prod

from difffuzz.execute.failure import Failure
from difffuzz.generate.blocks import MAX_UNREPEATED
from difffuzz.generate.values import VAST
from difffuzz.judge.case_judge import MAX_REFEREED, CaseJudge
from difffuzz.judge.traits import OF_VALUES
from difffuzz.model.case import Case, Dense
from difffuzz.model.clock import Deadline
from difffuzz.model.dtypes import Shape
from difffuzz.model.errors import InvalidCase
from difffuzz.model.verdict import USER
from difffuzz.ops.op import Accuracy, Op
from difffuzz.shrink.candidates import Pass
from difffuzz.shrink.order import complexity
from difffuzz.shrink.passes import derivatives, elements, shapes, storage, values
from difffuzz.shrink.same_failure import FindMismatches, are_connected, is_same_failure

IsKnown = Callable[[Failure], bool]

GLANCE = 24  # elements of a result. More are refereed only where the wrong one has been lost
_ALL_DIGITS = 0.5  # a relative error

# Passes that shed traits come first: they settle the key, and a known key ends the work.
PASSES: tuple[Pass, ...] = (
    derivatives.lower_order,
    storage.plainer_forms,
    elements.few_elements,
    derivatives.plainer_modes,
    derivatives.constant_directions,
    shapes.isolate,
    derivatives.earlier_operands,
    values.plain_numbers,
    elements.plainer_class,
    storage.tidy_entries,
    storage.plainer_layouts,
    storage.plainer_kinds,
    storage.plainer_dtypes,
    shapes.ordinary_shapes,
    shapes.flatten,
    shapes.plainer_options,
    shapes.folded_options,
    shapes.drop_operands,
    values.repetition,
    shapes.drop_axes,
    shapes.crop,
    storage.drop_entries,
    derivatives.plainer_directions,
    values.rounder_numbers,
)
# Each try on a vast case is costly, and its entry can be saved only once it is a short formula.
FIRST_IF_VAST: tuple[Pass, ...] = (
    storage.plainer_forms,
    shapes.isolate,
    values.repetition,
    shapes.crop,
)
# A user's function is given long arrays on purpose, and may be slow on them.
FIRST_IF_A_STAND_IN: tuple[Pass, ...] = (shapes.truncate, storage.plainer_forms, values.repetition)
MIN_STRETCHED = 2**6  # elements


class Shrinker:
    """Makes a failure as simple as it can while it stays the same failure.

        simplest = Shrinker(failure, implementation.mismatches, deadline).shrink()

    Each pass offers cases. One is kept if it is simpler by `order.complexity`, and `test` finds a
    mismatch on it that `is_same_failure` accepts. The passes repeat until none makes progress.
    """

    def __init__(self, start: Failure, test: FindMismatches, deadline: Deadline) -> None:
        self.best = start
        self.path = [start]  # each step on the way
        self._test, self._deadline = test, deadline
        self._op = start.judge.op
        self._complexity = complexity(self._op, start.case)
        self._tried: set[str] = set()

    def shrink(self, is_known: IsKnown = lambda _: False) -> Failure:
        """Stops early at a known fault, or at the deadline."""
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
            judge = CaseJudge(op or self._op, case, GLANCE)
        except InvalidCase:
            return None
        focus = self.best.mismatch.at if judge.shape == self.best.judge.shape else None
        failure = self._continued(judge, focus)
        if (
            failure
            or focus is not None
            or self.best.mismatch.at is None
            or prod(judge.shape) <= GLANCE
        ):
            return failure
        judge.max_refereed = MAX_REFEREED
        return self._continued(judge, focus)

    @property
    def is_out_of_time(self) -> bool:
        return self._deadline.has_passed

    def _continued(self, judge: CaseJudge, focus: Shape | None) -> Failure | None:
        failures = [Failure(judge, each, self.best.backend) for each in self._test(judge, focus)]
        same = [each for each in failures if is_same_failure(self.best, each, focus)]
        return min(same, key=lambda each: len(each.mismatch.key.traits), default=None)

    def _descend(self, is_known: IsKnown) -> None:
        progress = True
        while progress:
            progress = False
            size, is_a_stand_in = self.best.case.elements, self.best.mismatch.key.library == USER
            for shrink_pass in (
                *(FIRST_IF_A_STAND_IN if is_a_stand_in and size > MIN_STRETCHED else ()),
                *(FIRST_IF_VAST if size > VAST else ()),
                *PASSES,
            ):
                while not is_known(self.best) and self._step(shrink_pass):
                    progress = True

    def _try_swapped(self, is_known: IsKnown) -> None:
        """Swapping two operands makes nothing simpler, but may open a way further down."""
        case = self.best.case
        is_function = self.best.judge.accuracy is Accuracy.FUNCTION  # its operands have roles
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
            if not self._op.is_valid(case):
                continue
            if _numbers_to_save(case) > max(MAX_UNREPEATED, _numbers_to_save(self.best.case)):
                continue  # a cut has spoilt the way in which a long array repeats itself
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
        any_numbers_do = is_cheap and not self.best.mismatch.key.traits & OF_VALUES.keys()
        for case in shrink_pass(self.best):
            yield case
            if any_numbers_do:
                yield values.counted(case)

    def _count_up(self) -> None:
        """Among equally plain numbers, distinct ones show best where a result came from."""
        counted = values.counted(self.best.case)
        if self.is_out_of_time or complexity(self._op, counted).rank > self._complexity.rank:
            return
        if (failure := self.vary(counted)) and failure.mismatch.key == self.best.mismatch.key:
            self.best = failure

    def _lose_every_digit(self) -> None:
        """Shrinking ends where a fault only just shows. It is plainer to see further in."""
        if (
            self.best.mismatch.key.symptom != "inaccurate"
            or self.best.relative_error >= _ALL_DIGITS
        ):
            return
        for case in elements.further_out(self.best):
            failure = None if self.is_out_of_time else self.vary(case)
            is_same = failure and failure.mismatch.key == self.best.mismatch.key
            if failure and is_same and failure.relative_error >= _ALL_DIGITS:
                self.best = failure
                return


def _fingerprint(case: Case) -> str:
    contents = [
        (type(x), x.dtype, x.shape, hash(x.repeating_unit.tobytes())) for x in case.operands
    ]
    views = [x.view for x in case.operands if isinstance(x, Dense)]
    stored = [
        (x.layout, x.values.shape, x.coords.tobytes(), x.uncoalesced) for x in case.sparse_operands
    ]
    form = views, case.target, case.context, case.array_options, case.aliases, case.iterations
    return repr((contents, stored, case.options, case.derivatives, case.cotangent_view, form))


def _numbers_to_save(case: Case) -> int:
    return sum(operand.repeating_unit.size for operand in case.operands)
