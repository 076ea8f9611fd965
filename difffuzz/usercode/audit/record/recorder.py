"""Counting a program's calls, and writing a sample of them down."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

from difffuzz.usercode.audit.cropping import crop_slices
from difffuzz.usercode.audit.record.callers import paused
from difffuzz.usercode.audit.record.capture import (
    MAX_ELEMENTS,
    Call,
    Unrecordable,
    capture_results,
)
from difffuzz.usercode.audit.record.journal import Journal
from difffuzz.usercode.audit.records import Place, RecordedCall, RecordedResult, Signature, Totals

FIRST_CALLS = 8  # of a group are recorded, and then the 16th, the 32nd and so on
MAX_SHAPES = 32  # for one function and place. Further ones count as one group
MAX_ELEMENTS_WHEN_FULL = 2**14  # of an array, once only each group's first call is recorded
LARGE_ELEMENTS = 2**13  # a group with such an array is recorded at the 1st call, the 256th, ...
NO_OP = "it has no op"


class HookedFunction(NamedTuple):
    path: str  # in the catalogue, or else its own
    callee: str  # as `LiteralCall` has it
    signatures: Callable[[], Sequence[Signature]] | None = None  # None unless it is catalogued
    is_reflected: bool = False  # as __rsub__ is


class _CallGroup:
    """The calls of one function, from one place, with the same shapes and dtypes."""

    __slots__ = ("calls", "name", "reason", "recorded")

    def __init__(self, name: str) -> None:
        self.name = name  # the same in every process
        self.calls = self.recorded = 0
        self.reason = ""  # why it cannot be recorded, if it cannot


class Recorder:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.reset()

    def reset(self) -> None:
        self.totals = Totals()
        self._sites: dict[tuple[str, Place], dict[object, _CallGroup]] = {}

    def record(
        self, function: HookedFunction, place: Place, call: Call, make: Callable[[], Any]
    ) -> Any:
        """`make` the call and return its result. Count it, and record it if it is sampled."""
        group = self._group_of(function.path, place, call.arrays)
        group.calls += 1
        if (group.calls > FIRST_CALLS and group.calls & (group.calls - 1)) or group.reason:
            return make()
        try:
            with paused():
                recorded = self._recorded(function, group, place, call)
        except Unrecordable as reason:
            group.reason, recorded = str(reason), None
        if not recorded:
            return make()
        group.recorded += 1
        self._journal.write(recorded)
        try:
            result = make()
        except BaseException:
            self._journal.write(RecordedResult(recorded.number, {}, raised=True))
            raise
        with paused():
            results = {} if recorded.is_cropped else capture_results(call.outputs(result))
        self._journal.write(RecordedResult(recorded.number, results))
        return result

    def count_unjudged(self, path: str, place: Place, reason: str = NO_OP) -> None:
        self.totals.unrecorded[path, place, reason] += 1

    def close(self) -> None:
        for (path, place), groups in list(self._sites.items()):
            for group in list(groups.values()):
                if group.reason and not group.recorded:
                    self.totals.unrecorded[path, place, group.reason] += group.calls
                else:
                    self.totals.by_group[group.name] += group.calls
        self._journal.write(self.totals)
        self.reset()

    def _group_of(self, path: str, place: Place, arrays: Sequence[Any]) -> _CallGroup:
        groups = self._sites.setdefault((path, place), {})
        try:
            key: object = tuple(
                [(type(x), x.shape, x.dtype, getattr(x, "is_sparse", 0)) for x in arrays]
            )
            if group := groups.get(key):
                return group
        except (RuntimeError, TypeError):  # a nested tensor has no shape, and a traced one no hash
            key = None
        key = key if len(groups) < MAX_SHAPES else None
        return groups.get(key) or groups.setdefault(key, _CallGroup(repr((path, place, key))))

    def _recorded(
        self, function: HookedFunction, group: _CallGroup, place: Place, call: Call
    ) -> RecordedCall | None:
        journal = self._journal
        if journal.is_closed or journal.was_full or (journal.is_full and group.recorded):
            return None
        try:
            largest = max((prod(x.shape) for x in call.arrays), default=0)
        except RuntimeError as error:
            raise Unrecordable("its arrays cannot be read") from error
        is_due = group.calls.bit_count() == 1 and group.calls.bit_length() % 8 == 1
        if largest > LARGE_ELEMENTS and not is_due:
            return None
        max_elements = MAX_ELEMENTS_WHEN_FULL if journal.is_full else MAX_ELEMENTS
        parts = _cropped(call.arrays, max_elements) if largest > max_elements else {}
        return RecordedCall(
            next(journal.numbers),
            group.name,
            _backend(function.path, call.arrays),
            place,
            call.literal(parts),
            function.signatures() if function.signatures else (),
            bool(parts),
            function.is_reflected,
        )


def _cropped(arrays: Sequence[Any], max_elements: int) -> Mapping[int, Any]:
    """Each cropped array, by the `id` of the whole one."""
    try:
        pairs = zip(
            arrays, crop_slices([tuple(x.shape) for x in arrays], max_elements), strict=True
        )
        return {id(array): array[slices] for array, slices in pairs}
    except Exception as error:
        raise Unrecordable("a sparse array is too large") from error


def _backend(path: str, arrays: Sequence[Any]) -> str:
    library = path.partition(".")[0].replace("scipy", "numpy")
    devices = (str(getattr(array, "device", "")) for array in arrays)
    return (
        f"{library}:cuda" if library != "numpy" and any("cuda" in x for x in devices) else library
    )
